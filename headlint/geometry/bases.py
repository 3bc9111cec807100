"""A config laid over the files that it names as its bases."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from headlint.core.document import MOST_LISTED, UNKNOWN, Document, Key, KeyPath
from headlint.core.errors import Unreadable
from headlint.core.text import decode
from headlint.geometry.joined import value_at
from headlint.workspace.files import Workspace
from headlint.workspace.paths import candidates

_NAMES_A_BASE = re.compile(r"(?i)(?<![a-z])(?:base|inherit|include|extend|parent|default|import)")
_CONFIG_FILE = re.compile(r"\.(?:ya?ml|json|toml|gin|py)$")
_GLOBAL_PACKAGE = re.compile(r"(?m)^# *@package +_global_ *\r?$")
# OmegaConf's `${a.b}` and `${..a}`, and gin's `%MACRO`.
_REFERENCE = re.compile(r"""["']?\$\{(\.*)([\w.]+)\}["']?|%()(\w+)""")
DATA_FILES = (".yaml", ".yml", ".json", ".toml")
MAX_BYTES = 1 << 20
_DEEPEST = 12


class BaseReference(NamedTuple):
    """A value that stands for another key. It is resolved last, since an upper layer may change that key."""

    steps: KeyPath
    # How many blocks up it starts. With none, it starts at the top.
    levels: int


class Layers(NamedTuple):
    data: Mapping[str, Any]
    # False if a base was not found, so that absent keys may be set after all.
    is_complete: bool = True


def laid_over(workspace: Workspace, disk: Path, data: Mapping[str, Any], depth: int = 0) -> Layers:
    """Return `data` itself if it names no base."""
    own, layers = Layers(data, "<<" not in data), list(_layers(workspace, disk, data, depth))
    if not layers:
        return own
    if not any(one and one.data is data for one in layers):
        layers.append(own)
    merged: Mapping[str, Any] = {}
    for one in filter(None, layers):
        merged = merge(merged, one.data)
    return Layers(merged, all(one and one.is_complete for one in layers))


def names_a_base(data: Mapping[str, Any]) -> bool:
    return any(isinstance(data[key], str | list) and _NAMES_A_BASE.search(key) for key in data)


def merge(base: Any, over: Any) -> Any:
    """Blocks are merged key by key, unless the upper one says to drop the base's."""
    if not isinstance(base, dict) or not isinstance(over, dict) or over.get("_delete_") is True:
        return over
    return base | {key: merge(base.get(key), value) for key, value in over.items()}


def nested(path: KeyPath, value: Any) -> Any:
    return {path[0]: nested(path[1:], value)} if path else value


def with_references(document: Document) -> Mapping[str, Any]:
    """Return its keys, with a `Reference` wherever the reader put another key's value."""

    def restored(key: Key, value: Any) -> Any:
        if key.path and (found := _REFERENCE.fullmatch(key.span.text)):
            steps = (int(one) if one.isdecimal() else one for one in (found[2] or found[4]).split("."))
            return BaseReference(tuple(steps), len(found[1] or ""))
        if isinstance(value, dict):
            return {name: restored(key[name], one) for name, one in value.items()}
        is_walked = isinstance(value, list) and len(value) <= MOST_LISTED
        return [restored(key[index], one) for index, one in enumerate(value)] if is_walked else value

    has_any = document.format == "gin" or (document.format == "yaml" and "${" in document.file.text)
    data: Mapping[str, Any] = restored(document.root, document.data) if has_any else document.data
    return data


def resolved(data: Mapping[str, Any], disk: Path) -> tuple[Mapping[str, Any], dict[KeyPath, KeyPath]]:
    """Return the keys with each `Reference` replaced by its value, and the path that each one led to."""
    targets: dict[KeyPath, KeyPath] = {}
    budget = iter(range(100_000))

    def value(one: Any, path: KeyPath, hops: int) -> Any:
        if next(budget, None) is None or hops > _DEEPEST:
            return UNKNOWN
        if isinstance(one, BaseReference):
            target = (*path[: -one.levels], *one.steps) if one.levels else one.steps
            # A Hydra group refers to its own keys through the folders that it lies in.
            while target[1:] and target[0] not in data and target[0] in disk.parent.parts:
                target = target[1:]
            found = value(value_at(data, target, UNKNOWN), target, hops + 1)
            targets[path] = targets.get(target, target)
            return found
        if isinstance(one, dict):
            return {key: value(item, (*path, key), hops) for key, item in one.items()}
        return [value(item, (*path, n), hops) for n, item in enumerate(one)] if isinstance(one, list) else one

    return value(data, (), 0), targets


def _layers(workspace: Workspace, disk: Path, data: Mapping[str, Any], depth: int) -> Iterator[Layers | None]:
    """Yield the bases, the weakest first, with None for one that cannot be read."""
    for key, value in data.items():
        for item in (value if isinstance(value, list) else [value]) if _NAMES_A_BASE.search(key) else ():
            if key == "defaults" and isinstance(value, list):
                yield from [Layers(data)] if item == "_self_" else of_hydra(workspace, disk, item, depth)
            elif isinstance(item, str) and _CONFIG_FILE.search(item):
                yield read(workspace, disk, item, depth)


def of_hydra(workspace: Workspace, disk: Path, item: object, depth: int = 0) -> Iterator[Layers | None]:
    """An item of a defaults list is a file of this group, or a group with the option chosen from it."""
    for entry, option in item.items() if isinstance(item, dict) else [("", item)]:
        if not isinstance(option, str):
            yield from [] if option is None else [None]
            continue
        named, at, package = (entry.split(" ")[-1] or option).lstrip("/").partition("@")
        path = f"{named}/{option}" if entry else named
        if path.startswith("hydra/"):
            continue
        name = path if path.endswith((".yaml", ".yml")) else f"{path}.yaml"
        found = find(workspace, disk, name)
        if not found or not (layer := read(workspace, disk, name, depth)):
            yield None
            continue
        is_global = _GLOBAL_PACKAGE.search(decode(found, workspace.read(found, MAX_BYTES)).text)
        steps = package.split(".") if at else [] if is_global else path.split("/")[:-1]
        place = tuple(one for one in steps if one not in ("", "_here_", "_global_"))
        yield layer._replace(data=nested(place, layer.data))


def read(workspace: Workspace, near: Path, name: str, depth: int = 0) -> Layers | None:
    """Return the config that `near` calls `name`, laid over its own bases."""
    disk = find(workspace, near, name) if depth < _DEEPEST else None
    return whole(workspace, disk, depth) if disk else None


def whole(workspace: Workspace, disk: Path, depth: int = 0) -> Layers | None:
    """Return a file's config, laid over its own bases."""
    with suppress(Unreadable, RecursionError):
        return workspace.derived(_whole, disk, depth + 1)
    return None


def find(workspace: Workspace, near: Path, name: str) -> Path | None:
    found = candidates(workspace, near, name)
    return next((one for one in found if one != near and workspace.is_file(one)), None)


def _whole(workspace: Workspace, disk: Path, depth: int) -> Layers | None:
    from headlint.readers import gin_file, json_configs, python_configs, toml_file, yaml_file

    readers = {".json": json_configs, ".toml": toml_file, ".gin": gin_file, ".py": python_configs}
    raw = workspace.read(disk, MAX_BYTES)
    documents = readers.get(disk.suffix, yaml_file).parse(decode(disk, raw)) if len(raw) <= MAX_BYTES else []
    return laid_over(workspace, disk, with_references(documents[0]), depth) if documents else None
