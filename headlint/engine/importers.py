"""The Python files that use the numbers which another one writes, for a commit that changes only a preset."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.core.settings import Settings
from headlint.engine.discovery import discover
from headlint.source.pairing import is_test_file
from headlint.workspace.files import Workspace, root_of

_READ_BYTES = 1 << 20
_OPENING_BYTES = 1 << 15
# For one file. The nearest are taken.
_MOST_IMPORTERS = 12

_HEADS_WRITTEN = re.compile(rb"head\w*+[\"'\]]*+(?: *+:[\w\[\] |.,]*+(?==))? *+[=:] *+[(\[]?\d")
_NUMBERS_BY_PLACE = re.compile(rb"\(\d\d++, *+\d++, *+\d")
_CONSTANT = re.compile(rb"\n\w++ *+(?::\s*+\w++ *+)?= *+[1-9]\d*+\s")
_DEFINED = re.compile(rb"\n(?:def |class )?([A-Za-z_]\w*+) *+[(:=]")
_IMPORTS = re.compile(rb"from ([\w.]++) import"), re.compile(rb"import ([\w., ]++|\([\w,\s]++)")


class Importers:
    def __init__(self, workspace: Workspace, settings: Settings, known: set[str]) -> None:
        """The files in `known` are checked anyway."""
        self._workspace, self._settings, self._known = workspace, settings, known
        self._indexes: dict[Path, dict[bytes, list[Path]]] = {}

    def of(self, file: Path) -> list[Path]:
        text = b"\n" + self._read(file, _READ_BYTES)
        has_numbers = _CONSTANT.search(text) or _HEADS_WRITTEN.search(text.lower())
        has_numbers = has_numbers or (_NUMBERS_BY_PLACE.search(text) if b"head" in text else None)
        if not has_numbers or is_test_file(file, self._settings):
            return []
        defined = set(_DEFINED.findall(text))
        index = self._index(root_of(file.parent) or file.parent)
        nearest = sorted(
            dict.fromkeys(self._importing(file, index)),
            key=lambda other: -len(os.path.commonpath([file, other])),
        )
        using = (
            other
            for other in nearest[: 4 * _MOST_IMPORTERS]
            if not defined.isdisjoint(re.findall(rb"\w+", self._read(other, _READ_BYTES)))
        )
        return [other for other, _ in zip(using, range(_MOST_IMPORTERS), strict=False)]

    def _importing(self, file: Path, index: dict[bytes, list[Path]]) -> Iterator[Path]:
        """Also through the package, if its `__init__.py` passes the file's names on."""
        names = [file.parent.name if file.stem == "__init__" else file.stem]
        if os.fsencode(file.stem) in self._imported(file.with_name("__init__.py")):
            names.append(file.parent.name)
        for name in names:
            yield from (other for other in index.get(os.fsencode(name), ()) if other.stem != "__init__")

    def _index(self, root: Path) -> dict[bytes, list[Path]]:
        """The other files of a project, by each name in their imports."""
        if root not in self._indexes:
            index = self._indexes[root] = {}
            for file in self._sources(root):
                if os.fspath(file) not in self._known and not is_test_file(file, self._settings):
                    for name in self._imported(file):
                        index.setdefault(name, []).append(file)
        return self._indexes[root]

    def _sources(self, root: Path) -> Sequence[Path]:
        """A folder that is no project, such as a home folder, is not walked."""
        if ".git" in self._workspace.names(root):
            return [
                one for one in discover(self._workspace, [os.fspath(root)], self._settings) if _is_code(one)
            ]
        return [root / name for name in sorted(self._workspace.names(root)) if _is_code(root / name)]

    def _imported(self, file: Path) -> set[bytes]:
        text = self._read(file, _OPENING_BYTES if file.suffix == ".py" else _READ_BYTES)
        return set(
            re.findall(rb"\w+", b" ".join(one for pattern in _IMPORTS for one in pattern.findall(text)))
        )

    def _read(self, file: Path, limit: int) -> bytes:
        with suppress(Unreadable):
            return self._workspace.read(file, limit)
        return b""


def _is_code(file: Path) -> bool:
    return file.name.endswith((".py", ".ipynb"))
