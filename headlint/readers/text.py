"""Files as text, and places in them. Offsets become lines and columns only here."""

from __future__ import annotations

import io
import json
import os
import stat
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

# Scratch folders that stand for something else, such as a Hub model, and what reports call them.
ALIASES: dict[Path, str] = {}

# Fixed contents that are not written yet, by real path.
UNSAVED: dict[Path, bytes] = {}


@contextmanager
def shown_as(folder: Path, name: str) -> Iterator[None]:
    """Report the files under `folder` as if they were under `name`."""
    ALIASES[folder] = name
    try:
        yield
    finally:
        del ALIASES[folder]


def display_path(disk: Path) -> str:
    for folder, name in ALIASES.items():
        if disk.is_relative_to(folder):
            inner = disk.relative_to(folder).as_posix()
            return f"{name}/{inner}" if "://" in name else display_path(Path(name, inner))
    try:
        return os.path.relpath(disk).replace(os.sep, "/")
    except ValueError:  # On another Windows drive.
        return disk.as_posix()


@dataclass(frozen=True)
class TextFile:
    """A decoded file. `text` keeps its line ends; a byte-order mark shows only in `encoding`."""

    disk: Path
    path: str
    text: str
    encoding: str = "utf-8"

    @classmethod
    def of(cls, disk: Path, text: str = "", encoding: str = "utf-8") -> TextFile:
        return cls(disk, display_path(disk), text, encoding)

    @cached_property
    def line_starts(self) -> list[int]:
        # Not str.splitlines(), which also breaks at form feeds and U+2028.
        lines = io.StringIO(self.text, newline="").readlines()
        starts = [0, *accumulate(map(len, lines))]
        return starts if not lines or lines[-1].endswith(("\n", "\r")) else starts[:-1]

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def offset(self, line: int, column: int) -> int:
        return self.line_starts[line - 1] + column - 1

    def line(self, number: int) -> str:
        """One line, without its line end."""
        starts = self.line_starts
        end = starts[number] if number < len(starts) else None
        return self.text[starts[number - 1] : end].rstrip("\r\n")


@dataclass(frozen=True)
class Span:
    """A range of characters. Lines and columns start at 1, and the end is exclusive."""

    file: TextFile
    start: int = 0
    end: int = 0

    def __repr__(self) -> str:
        return f"<{self.path}:{self.line}:{self.column}>"

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.file.position(self.start)[0]

    @property
    def column(self) -> int:
        return self.file.position(self.start)[1]

    @property
    def end_line(self) -> int:
        return self.file.position(self.end)[0]

    @property
    def end_column(self) -> int:
        return self.file.position(self.end)[1]


class Unreadable(Exception):
    """A file that cannot be checked. It is reported as a finding of the rule named by `rule`."""

    rule = "not-checked"

    def __init__(self, message: str, span: Span) -> None:
        super().__init__(message, span)
        self.message, self.span = message, span


class Malformed(Unreadable):
    rule = "syntax-error"


def not_checked(disk: Path, cause: str) -> Unreadable:
    return Unreadable(f"not checked: {cause}", Span(TextFile.of(disk)))


def read_bytes(disk: Path, limit: int) -> bytes:
    """At most `limit` + 1 bytes, so that the caller can tell what an oversized file is."""
    if UNSAVED and (raw := UNSAVED.get(Path(os.path.realpath(disk)))) is not None:
        return raw[: limit + 1]
    try:
        status = disk.stat()
        if not stat.S_ISREG(status.st_mode):  # Opening a FIFO would block.
            raise not_checked(disk, "it is not a regular file")
        with disk.open("rb") as stream:
            return stream.read(min(status.st_size, limit) + 1)
    except OSError as error:
        raise not_checked(disk, error.strerror or str(error)) from None


def decode(disk: Path, raw: bytes) -> TextFile:
    """JSON or YAML as text. Invalid bytes survive as surrogates, so a fix writes them back unchanged."""
    encoding = json.detect_encoding(raw)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    return TextFile.of(disk, raw.decode(encoding, errors), encoding)
