"""Finds the files and commands that set a config's keys too, where nothing says that they are laid over it.

They go by the key alone, so they can hold back a fix or an error, and never give one.
"""

from __future__ import annotations

import json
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
    """Return each set of values that a data file or a command of the project gives to some of these keys."""
    paths = json.dumps([_path_outside(workspace, key) for key in keys])
    found = workspace.ask(_distinct, workspace.root(keys[0].document.file.disk), paths)
    return [{keys[index]: UNKNOWN if value is None else value for index, value in one} for one in found]


def is_passed_to(workspace: Workspace, script: Path, flag: str) -> bool:
    """Return whether a command names this script, and sets this flag."""
    return workspace.ask(_is_passed, workspace.root(script), flag.lstrip("-"), script.name)


def _distinct(workspace: Workspace, root: Path, paths: str) -> list[tuple[tuple[int, int | None], ...]]:
    """Each value comes with the index of its path. `paths` is JSON, so that the question can be stored."""
    found: dict[str, dict[int, int | None]] = {}
    for index, path in enumerate(json.loads(paths)):
        if name := next((step for step in path[::-1] if isinstance(step, str)), ""):
            in_commands = (one for _, one in workspace.derived(_in_commands, root, name))
            for place, value in (*_in_data(workspace, root, name, path), *in_commands):
                found.setdefault(place, {})[index] = value
    return list(dict.fromkeys(tuple(one.items()) for one in found.values()))


def _is_passed(workspace: Workspace, root: Path, name: str, program: str) -> bool:
    return any(program in line for line, _ in workspace.derived(_in_commands, root, name))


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


def _in_data(workspace: Workspace, root: Path, name: str, path: KeyPath) -> list[_Setting]:
    files = (disk for disk in workspace.files(root) if disk.name.endswith(bases.DATA_FILES))
    naming = (disk for disk, text in _texts(workspace, files) if name in text)
    configs = ((disk, bases.whole(workspace, disk)) for disk in naming)
    values = ((str(disk), value_at(config.data, path)) for disk, config in configs if config)
    return [one for one in values if type(one[1]) is int]


def _in_commands(workspace: Workspace, root: Path, name: str) -> list[tuple[str, _Setting]]:
    """Return each line that sets it. A command with no head count is no launch, so its text is searched."""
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
