"""Keeps a fix to a recipe from changing a sound model that no finding or record shows."""

from __future__ import annotations

from headlint.core.document import Change, ConfigInCode, Document, Key
from headlint.engine.contents import Reader
from headlint.engine.rule_runner import RuleRunner
from headlint.geometry import joined, other_layers, overlays
from headlint.geometry.attention import Attention
from headlint.geometry.spellings import SIZING_ROLES
from headlint.source.index import keys, overrides
from headlint.workspace.files import Workspace

_MOST_OVERLAYS = 16


def changes_a_sound_model(runner: RuleRunner, old: Document, new: Document) -> bool:
    """Return whether a number that differs in `new` may be part of a model that works."""
    reader = runner.context.reader
    # Code that was followed from its own file has been compared in the trial, but for its flags.
    is_followed = old.format == "python" and not isinstance(old, ConfigInCode)
    for attention in runner.context.resolve(old):
        is_own = is_followed or not attention.known.loader or joined.is_own(attention)
        numbers = (one.key for one in attention.quantities if one)
        changed = [key for key in numbers if Key(new, key.path).value != key.value]
        if not changed or not is_own:
            continue
        if not is_followed and _may_already_work(reader.workspace, attention):
            return True
        for key in (one for one in attention.sizing_keys if one in changed and old.format != "command"):
            is_shared = not is_followed and _builds_another_model(reader, key)
            if is_shared or _is_inherited(runner, attention, key):
                return True
    return False


def _may_already_work(workspace: Workspace, attention: Attention) -> bool:
    """Return whether the fault is unproven, and rests on a number that may not be the real one."""
    if attention.stack.certain and attention.known.loader:
        return False
    if attention.known.loader and attention.width and not attention.width.written:
        return True
    root = workspace.root(attention.document.file.disk)
    spelt = (name for role in SIZING_ROLES for name in attention.stack.keys.get(role, ())[:1])
    names = (name.rpartition(".")[2].lstrip("-").replace("-", "_") for name in spelt)
    return any(
        keys.is_computed(workspace, root, name) or workspace.ask(overrides.storing_files, root, name)
        for name in names
    )


def _builds_another_model(reader: Reader, key: Key) -> bool:
    """Return whether code builds a sound attention with this key, besides those of its document."""
    config = overlays.of_file(reader.workspace, key.document)
    request = joined.Request(config.data, config.near, key.path, config.is_complete, joined.LoadBudget())
    geometries = reader.models.of(key.document)
    own = {(one.width.value, one.heads.value) for one in geometries if one.width and one.heads}
    built = (one.numbers for one in reader.sound_models(request))
    return any((one["width"].value, one["heads"].value) not in own for one in built)


def _is_inherited(runner: RuleRunner, attention: Attention, key: Key) -> bool:
    """Return whether another file or command may take `key` from here, and has numbers that suit it."""

    def faults(document: Document) -> int:
        return len([*runner.faults(runner.judge(document), document.file.disk)])

    document = attention.document
    found = other_layers.setting(runner.context.reader.workspace, attention.sizing_keys)
    partial = [one.items() for one in found if key not in one][:_MOST_OVERLAYS]
    merged = (document.changed(Change(other, "set", value) for other, value in one) for one in partial)
    return any(faults(one) < faults(document) for one in merged)
