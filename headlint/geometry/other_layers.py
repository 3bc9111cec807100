"""Finds the files and commands that set a config's keys too, where nothing says that they are laid over it.

They go by the key alone, so they can hold back a fix or an error, and never give one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from headlint.core.document import UNKNOWN, ConfigInCode, Key, KeyPath
from headlint.core.errors import Unreadable
from headlint.core.text import decode
from headlint.geometry import bases
from headlint.geometry.joined import value_at
from headlint.readers import python_configs
from headlint.workspace.files import Workspace

_NO_COMMANDS = (*bases.DATA_FILES, ".py", ".ipynb")

# A file or one of its commands, and the number that it gives. That is None if it is not written out.
_Setting = tuple[str, int | None]


def setting(workspace: Workspace, keys: Sequence[Key]) -> list[dict[Key, object]]:
    """Return the values that each other data file or command of the project gives to some of these keys."""
    document, found = keys[0].document, dict[str, dict[Key, object]]()
    root = workspace.root(document.file.disk)
    for key in keys:
        path = _path_outside(workspace, key)
        if name := next((step for step in path[::-1] if isinstance(step, str)), ""):
            places = workspace.ask(_in_data, root, name, *path) + workspace.ask(_in_commands, root, name, "")
            for place, value in places:
                found.setdefault(place, {})[key] = UNKNOWN if value is None else value
    found.pop(str(document.file.disk), None)
    return list({tuple(one.items()): one for one in found.values()}.values())


def is_passed_to(workspace: Workspace, script: Path, flag: str) -> bool:
    """Return whether a command names this script, and sets this flag."""
    return bool(workspace.ask(_in_commands, workspace.root(script), flag.lstrip("-"), script.name))


def _path_outside(workspace: Workspace, key: Key) -> KeyPath:
    """Return the path under which other files would set a key. It is empty if they cannot."""
    if isinstance(key.document, ConfigInCode):
        return key.path[1:]  # The first step is the name of a variable.
    if key.document.format != "python":
        return key.path
    disk = key.span.file.disk
    parsers = workspace.parsed(python_configs.read, disk) if disk.suffix == ".py" else ()
    flags = (flag for one in parsers for flag in one.root[python_configs.FLAGS])
    return next((flag.path[1:] for flag in flags if flag.span.start == key.span.start), ())


def _in_data(workspace: Workspace, root: Path, name: str, *path: str | int) -> list[_Setting]:
    files = (disk for disk in workspace.files(root) if disk.name.endswith(bases.DATA_FILES))
    naming = (disk for disk, text in _texts(workspace, files) if name in text)
    configs = ((disk, bases.whole(workspace, disk)) for disk in naming)
    values = ((str(disk), value_at(config.data, path)) for disk, config in configs if config)
    return [one for one in values if type(one[1]) is int]


def _in_commands(workspace: Workspace, root: Path, name: str, program: str) -> list[_Setting]:
    return [one for line, one in workspace.derived(_lines_that_set, root, name) if program in line]


def _lines_that_set(workspace: Workspace, root: Path, name: str) -> list[tuple[str, _Setting]]:
    """Most commands have no head count and are never read as launches, so their text is searched."""
    spelt = "[-_]".join(map(re.escape, re.split("[-_]", name)))
    flag = re.compile(rf"""(?:(?:--|\w\.){spelt}[\s=]+|\s{spelt}=)["']?(?:(\d{{1,5}})\b|\$)""")
    files = (one for one in workspace.files(root) if not one.name.endswith(_NO_COMMANDS))
    return [
        (line, (f"{disk}:{number}", int(found[1]) if found[1] else None))
        for disk, text in _texts(workspace, files)
        if flag.search(text)
        for number, line in enumerate(re.sub(r"\\\r?\n", " ", text).splitlines())
        if (found := flag.search(line))
    ]


def _texts(workspace: Workspace, files: Iterator[Path]) -> Iterator[tuple[Path, str]]:
    for disk in files:
        with suppress(Unreadable):
            if workspace.size(disk) <= bases.MAX_BYTES:
                yield disk, decode(disk, workspace.read(disk, bases.MAX_BYTES)).text
