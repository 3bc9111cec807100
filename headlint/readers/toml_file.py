"""TOML as `tomllib` reads it, with spans found only when someone asks."""

from __future__ import annotations

import re
import tomllib
from dataclasses import replace
from functools import cached_property

from headlint.core.document import Document, KeyPath, Place
from headlint.core.errors import Malformed, not_checked
from headlint.core.text import Span, TextFile

_STRING = (
    r'"""(?:[^"\\]|\\.|""?(?!"))*+"{3,5}'
    r"|'''(?:[^']|''?(?!'))*+'{3,5}"
    r'|"(?:[^"\\]|\\.)*+"'
    r"|'[^']*+'"
)
_SCALAR = re.compile(rf"{_STRING}|[^\s,\]}}#]+(?: \d[^\s,\]}}#]*)?", re.DOTALL)  # A date may hold a space.
_NAME = re.compile(rf"[ \t]*({_STRING}|[\w-]+)[ \t]*(\.?)")
_GAP = re.compile(r"(?:[\s,]|#[^\r\n]*)*+")
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(#[^\r\n]*)", re.DOTALL)
_WHERE = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)$")


def parse(file: TextFile) -> list[Document]:
    """Raises `Unreadable`."""
    try:
        data = tomllib.loads(file.text)
    except tomllib.TOMLDecodeError as error:
        raise _explain(file, str(error)) from None
    except ValueError:
        raise not_checked(file.disk, "it holds a number with more digits than Python will read") from None
    return [Document(file, "toml", data, TomlLocator(file))]


def comments(file: TextFile) -> list[Span]:
    """Those that mention headlint, in text that is known to be valid TOML."""
    found = _STRING_OR_COMMENT.finditer(file.text) if "headlint" in file.text else ()
    return [Span(file, *match.span()) for match in found if "headlint" in (match[1] or "")]


def _explain(file: TextFile, message: str) -> Malformed:
    where, size = _WHERE.search(message), len(file.text)
    start = min(file.offset(int(where[1]), int(where[2])), size) if where and where[1] else size
    cause = _WHERE.sub("", message[0].lower() + message[1:])
    if file.text.startswith("<<<<<<<", start):
        cause = "a merge conflict is not resolved"
    return Malformed(
        f"not valid TOML, so the loader refuses it: {cause}", Span(file, start, min(start + 1, size))
    )


class TomlLocator:
    """A table's value is the pairs under its header. One that only dots imply is found at its name."""

    def __init__(self, file: TextFile) -> None:
        self._file = file

    def places(self, path: KeyPath) -> list[Place]:
        return [self._places[path]] if path in self._places else []

    @cached_property
    def _places(self) -> dict[KeyPath, Place]:
        return _Scanner(self._file).scan()


class _Scanner:
    """Walks text that is known to be valid TOML."""

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._offset = 0
        self._places: dict[KeyPath, Place] = {}
        # How many tables each `[[header]]` has so far.
        self._lengths: dict[KeyPath, int] = {}

    def scan(self) -> dict[KeyPath, Place]:
        self._pairs((), Span(self._file))
        while self._peek():
            listed = self._file.text.startswith("[[", self._offset)
            self._offset += 1 + listed
            path, name = self._key(())
            self._offset += 1 + listed
            if listed:
                self._places.setdefault(path, Place(name, name))
                self._lengths[path] = self._lengths.get(path, 0) + 1
                path = (*path, self._lengths[path] - 1)
            self._pairs(path, name)
        return self._places

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self._file.text, self._offset)
        assert match is not None
        self._offset = match.end()
        return match

    def _peek(self) -> str:
        """The next character that means something, or none at the end."""
        self._take(_GAP)
        return self._file.text[self._offset : self._offset + 1]

    def _pairs(self, table: KeyPath, name: Span) -> None:
        body = None
        while self._peek() not in ("", "[", "}"):
            start = body.start if body else self._offset
            path, key = self._key(table)
            self._offset += 1
            self._places[path] = Place(key, self._value(path))
            body = Span(self._file, start, self._offset)
        self._places[table] = Place(name, body or replace(name, start=name.end))

    def _key(self, path: KeyPath) -> tuple[KeyPath, Span]:
        while True:
            match = self._take(_NAME)
            name, text = Span(self._file, *match.span(1)), match[1]
            path = (*path, tomllib.loads(f"name = {text}")["name"] if text[0] in "'\"" else text)
            if not match[2]:
                return path, name
            self._places.setdefault(path, Place(name, name))
            if path in self._lengths:
                path = (*path, self._lengths[path] - 1)

    def _value(self, path: KeyPath) -> Span:
        opening, start = self._peek(), self._offset
        if opening not in "[{":
            return Span(self._file, *self._take(_SCALAR).span())
        self._offset += 1
        if opening == "{":
            self._pairs(path, Span(self._file, start, start + 1))
        index = 0
        while self._peek() not in "]}":
            item = self._value((*path, index))
            self._places[*path, index] = Place(item, item)
            index += 1
        self._offset += 1
        return Span(self._file, start, self._offset)
