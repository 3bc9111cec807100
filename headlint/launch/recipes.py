"""Finds the parallel sizes and kernels that a recipe or serving file sets, and the model that each meets."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from headlint.core.document import ABSENT, Change, Document, Key
from headlint.core.settings import Settings
from headlint.geometry.attention import Attention
from headlint.geometry.models import Models
from headlint.launch import frameworks
from headlint.launch.frameworks import Implementation, Kernel, Parallel
from headlint.readers import json_configs

Setting = TypeVar("Setting", bound=Parallel | Implementation)

_OFF = (ABSENT, None, False, "")


def parallel_sizes(
    document: Document, settings: Settings, models: Models
) -> Iterator[tuple[Key, int, Parallel, list[Attention]]]:
    for key, setting in _written(document, frameworks.PARALLEL):
        size = key.value
        if isinstance(size, str) and size.isdecimal() and len(size) < 10:  # These files become command lines.
            size = int(size)
        if type(size) is int and size > 1 and (model := _model(key, settings, models)):
            yield key, size, setting, model


def kernels(
    document: Document, settings: Settings, models: Models
) -> Iterator[tuple[Key, Kernel, list[Attention]]]:
    for key, setting in _written(document, frameworks.IMPLEMENTATIONS):
        value = key.value
        # A kernel from the Hub may be followed by `@revision`.
        name = value.lower().partition("@")[0] if isinstance(value, str) else value is True
        if (kernel := setting.values.get(name)) and (model := _model(key, settings, models)):
            yield key, kernel, model


def _written(document: Document, known: Sequence[Setting]) -> Iterator[tuple[Key, Setting]]:
    names = {setting.path.rpartition(".")[2] for setting in known}
    pending: list[tuple[tuple[Any, ...], Any]] = [((), document.data)]
    seen = set()  # Aliases can repeat a block more often than there is time for.
    while pending:
        path, block = pending.pop()
        for step, value in block.items() if isinstance(block, dict) else enumerate(block):
            if isinstance(value, dict | list):
                if id(value) not in seen:
                    seen.add(id(value))
                    pending.append(((*path, step), value))
            elif _plain(step) in names:
                key = Key(document, (*path, step))
                if setting := next((one for one in known if _fits(one, key)), None):
                    yield key, setting


def _fits(setting: Parallel | Implementation, key: Key) -> bool:
    path = "".join(f".{_plain(step)}" for step in key.path)
    if path != setting.path and not path.endswith(f".{setting.path}"):
        return False
    if any(_child(key.parent, name).value not in _OFF for name in setting.unless):
        return False
    return not setting.beside or any(_child(key.parent, name).written for name in setting.beside)


def _plain(step: object) -> str:
    return str(step).lstrip("-_").replace("-", "_").lower()


def _child(block: Key, dotted: str) -> Key:
    for name in dotted.split("."):
        steps = block.value if isinstance(block.value, dict) else ()
        block = block[next((step for step in steps if _plain(step) == name), name)]
    return block


def _model(setting: Key, settings: Settings, models: Models) -> list[Attention]:
    """The geometries of the nearest model that the file names or holds; none if that one is not local."""
    own = models.of(setting.document)
    block = setting.parent
    while True:
        keys = [_child(block, name) for name in frameworks.MODEL]
        name = next((key for key in keys if key.value not in _OFF and not isinstance(key.value, dict)), None)
        if name and (config := _local_config(name, settings, models)):
            return _loaded(config, name.parent, models)
        held = [one for one in own if _within(one.block, block)]
        if held or name or not block.path or _plain(block.path[-1]) not in frameworks.SECTIONS:
            return held
        block = block.parent


def _within(inner: Key, outer: Key) -> bool:
    between = inner.path[len(outer.path) :]
    return inner.path[: len(outer.path)] == outer.path and frameworks.SECTIONS.issuperset(
        map(_plain, between)
    )


def _local_config(name: Key, settings: Settings, models: Models) -> Path | None:
    if not isinstance(name.value, str):
        return None
    # A launcher reads the path from wherever it is started: beside the file, or further up in the project.
    folder = Path(os.path.normpath(name.document.file.disk.absolute())).parent
    inside = [above for above in folder.parents if above.is_relative_to(settings.root)]
    for start in (folder, *inside):
        with suppress(OSError, RuntimeError):  # A name that is too long, or the home of no user.
            named = start / Path(name.value).expanduser()
            config = named if named.suffix == ".json" else named / "config.json"
            if models.workspace.is_file(config):
                return config
    return None


def _loaded(config: Path, block: Key, models: Models) -> list[Attention]:
    overrides = [_mapping(_child(block, name).value) for name in frameworks.OVERRIDES]
    found = []
    for document in models.workspace.parsed(json_configs.read, config):
        for override in overrides:
            document = document.changed(_changes(document.root, override))
        found += models.of(document)
    return found


def _mapping(value: object) -> dict[str, Any]:
    if isinstance(value, str):  # Engines take their overrides as JSON in a string.
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


def _changes(block: Key, override: dict[str, Any]) -> Iterator[Change]:
    for name, value in override.items():
        if isinstance(value, dict) and isinstance(block[name].value, dict):
            yield from _changes(block[name], value)
        else:
            yield Change(block[name], "set", value)
