"""Keeps a fix to a recipe from changing a sound model that no finding or record shows."""

from __future__ import annotations

from headlint.core.document import Change, ConfigInCode, Document, Key
from headlint.engine.contents import Reader
from headlint.engine.rule_runner import RuleRunner
from headlint.geometry import joined, overlays
from headlint.geometry.attention import Attention
from headlint.geometry.spellings import SIZING_ROLES
from headlint.source.index import keys, overrides
from headlint.workspace.files import Workspace

_MOST_OVERLAYS = 16


def changes_a_sound_model(runner: RuleRunner, old: Document, new: Document) -> bool:
    """Return whether a number that differs in `new` may be part of a model that works."""
    if old.format == "python" and not isinstance(old, ConfigInCode):
        return False
    reader = runner.context.reader
    for attention in runner.context.resolve(old):
        changed = [key for key in attention.sizing_keys if Key(new, key.path).value != key.value]
        if not changed or (attention.known.loader and not joined.is_own(attention)):
            continue
        if _may_be_mended_by_code(reader.workspace, attention):
            return True
        for key in changed if old.format != "command" else ():
            if _is_inherited(runner, attention, key) or _builds_another_model(reader, key):
                return True
    return False


def _may_be_mended_by_code(workspace: Workspace, attention: Attention) -> bool:
    """Return whether the fault is unproven, and some code replaces one of the numbers."""
    if attention.stack.certain and attention.known.loader:
        return False
    root = workspace.root(attention.document.file.disk)
    spelt = (name for role in SIZING_ROLES for name in attention.stack.keys.get(role, ())[:1])
    names = (name.rpartition(".")[2].lstrip("-").replace("-", "_") for name in spelt)
    return any(
        keys.is_computed(workspace, root, name) or workspace.ask(overrides.is_stored, root, name)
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
    """Return whether a file that code may lay over this one lacks `key`, and has numbers that suit it."""

    def faults(document: Document) -> int:
        return len([*runner.faults(runner.judge(document), document.file.disk)])

    document = attention.document
    found = overlays.set_elsewhere(runner.context.reader.workspace, attention.sizing_keys)
    partial = [one for one in found if key not in dict(one)][:_MOST_OVERLAYS]
    merged = (document.changed(Change(other, "set", value) for other, value in one) for one in partial)
    return any(faults(one) < faults(document) for one in merged)
