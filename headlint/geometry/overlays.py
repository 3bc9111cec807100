"""All the keys that code is given for a file or a command: its own, over those of its bases and defaults."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from headlint.core.document import UNKNOWN, Document, Key, KeyPath
from headlint.core.errors import Unreadable
from headlint.core.text import decode
from headlint.geometry import bases, qualified
from headlint.geometry.joined import value_at
from headlint.readers import python_configs
from headlint.readers.python_configs import FLAGS
from headlint.workspace import search
from headlint.workspace.files import Workspace

_HYDRA_MAIN = re.compile(r"""\bconfig_(path|name)\s*=\s*["']([\w./-]+)["']""")
_NAMES_A_CONFIG = re.compile(r"conf|cfg|opt|ya?ml")


class Config(NamedTuple):
    data: Mapping[str, Any]
    # False if keys may also come from somewhere that is out of sight.
    is_complete: bool
    # The file from which its code is looked for: the config itself, or the script of a command.
    near: Path
    # This gives the key that holds a path's value, if the checked file writes it.
    key_at: Callable[[KeyPath], Key | None]
    has_bases: bool = False


def of_file(workspace: Workspace, document: Document) -> Config:
    disk, own = document.file.disk, bases.with_references(document)
    layers = bases.laid_over(workspace, disk, own)
    data, targets = (own, {}) if layers.data is document.data else bases.resolved(layers.data, disk)

    def key_at(path: KeyPath) -> Key | None:
        keys = (Key(document, one) for one in (targets.get(path, path), path))
        return next((key for key in keys if key.written and key.value == value_at(data, path)), None)

    return Config(data, layers.is_complete, disk, key_at, layers.data is not own)


def with_defaults(workspace: Workspace, config: Config, path: KeyPath) -> Config | None:
    """Lay a config over the one Python file that gives the same key a default, as yacs and argparse do."""
    found = [
        block
        for disk in _setting(workspace, config.near, str(path[-1]))
        for name, block in _blocks(workspace, disk)
        if (name == FLAGS or len(path) > 1) and value_at(block, path) is not None
    ]
    if len(found) != 1:
        return None
    return config._replace(data=bases.merge(found[0], config.data), is_complete=False)


def of_command(workspace: Workspace, document: Document) -> Config | None:
    """Return None unless the command runs a script of the project."""
    name = getattr(document, "script", "")
    name = name if name.endswith(".py") else f"{name.replace('.', '/')}.py"
    names = f"{getattr(document, 'folder', '.')}/{name}", name
    script = next(filter(None, (bases.find(workspace, document.file.disk, one) for one in names)), None)
    if not script or not workspace.inside(script):
        return None
    flags: dict[KeyPath, str] = {
        tuple(flag.lstrip("+-").replace("-", "_").split(".")): flag for flag in document.data
    }
    given = {path: document.data[flag] for path, flag in flags.items()}
    try:
        # An unknown word, or argparse's `@file`, may hold any flag, so nothing else is sure then.
        is_open = "<<" in document.data or any(str(one).startswith("@") for one in given.values())
        data = {} if is_open else _beneath(workspace, script, given)
    except Unreadable:
        return None
    for path, value in given.items():
        old = value_at(data, path)
        # Only the first word of a list is at hand, and text in place of a block chooses a Hydra group.
        if not isinstance(old, dict):
            data = bases.merge(data, bases.nested(path, UNKNOWN if isinstance(old, list) else value))
    merged, targets = bases.resolved(data, script)

    def key_at(path: KeyPath) -> Key | None:
        flag = flags.get(targets.get(path, path))
        return document.root[flag] if flag else None

    return Config(merged, False, script, key_at)


def _beneath(workspace: Workspace, script: Path, given: Mapping[KeyPath, Any]) -> dict[str, Any]:
    """Return the defaults of a script's flags, under the config that it or a flag names."""
    text = decode(script, workspace.read(script, python_configs.MAX_BYTES)).text
    sizes = [str(path[0]) for path in given if "head" in str(path[0]) or qualified.parse(str(path[0]))]
    imported = (
        disk
        for disk in (_setting(workspace, script, sizes[0]) if sizes else ())
        if re.search(rf"(?m)^(?=.*\bimport\b).*\b{re.escape(disk.stem)}\b", text)
    )
    data: dict[str, Any] = {}
    for disk in dict.fromkeys([script, *imported]):
        for parser in (block for name, block in _blocks(workspace, disk) if name == FLAGS):
            data |= {key: one if data.get(key, one) == one else UNKNOWN for key, one in parser.items()}
    texts = {key: one for key, one in data.items() if _NAMES_A_CONFIG.search(key)}
    texts |= {str(path[0]): one for path, one in given.items() if _NAMES_A_CONFIG.search(str(path[0]))}
    hydra = dict(_HYDRA_MAIN.findall(text))
    if main := hydra and texts.pop("config_name", texts.pop("cn", hydra.get("name"))):
        folder = texts.pop("config_path", hydra.get("path", "."))
        texts["hydra"] = f"{folder}/{str(main).removesuffix('.yaml')}.yaml"
    for name in texts.values():
        if isinstance(name, str) and name.endswith(bases.DATA_FILES):
            if not (layer := bases.read(workspace, script, name)):
                return {}
            data = bases.merge(data, layer.data)
        elif name is UNKNOWN and any(one is UNKNOWN for path, one in given.items() if path[0] in texts):
            return {}
    primary = bases.find(workspace, script, texts["hydra"]) if "hydra" in texts else None
    for path, option in given.items():
        for layer in (
            bases.of_hydra(workspace, primary, {"/".join(map(str, path)): option}) if primary else ()
        ):
            if layer or isinstance(value_at(data, path), dict):
                data = bases.merge(data, bases.nested(path, UNKNOWN))
                data = bases.merge(data, layer.data) if layer else data
    return data


def _blocks(workspace: Workspace, disk: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    with suppress(Unreadable):
        for document in workspace.parsed(python_configs.read, disk):
            yield from ((name, one) for name, one in document.data.items() if isinstance(one, dict))


def _setting(workspace: Workspace, near: Path, key: str) -> list[Path]:
    return [
        Path(one) for one in workspace.ask(_files_that_set, workspace.root(near), key) if one != str(near)
    ]


def _files_that_set(workspace: Workspace, root: Path, key: str) -> list[str]:
    """Return the Python files that may define `key` as a flag, or give a number to such an attribute."""
    files = {
        *search.mentioning(workspace, root, key),
        *search.mentioning(workspace, root, key.replace("_", "-")),
    }
    scripts = (disk for disk in sorted(files) if disk.name.endswith(".py"))
    return [str(disk) for disk in scripts if workspace.derived(_sets, disk, key)]


def _sets(workspace: Workspace, disk: Path, key: str) -> bool:
    name = re.escape(key).replace("_", "[-_]")
    with suppress(Unreadable):
        raw = workspace.read(disk, python_configs.MAX_BYTES)
        return bool(re.search(rf"""-{name}["']|\.{name} *= *[\[(]? *\d""".encode(), raw))
    return False
