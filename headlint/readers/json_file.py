"""JSON as Python's own parser reads it, with spans found only when someone asks."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from headlint.core.document import MOST_LISTED, Document, KeyPath, Place
from headlint.core.errors import Malformed, not_checked
from headlint.core.text import Span, TextFile

MAX_DEPTH = 100

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


def parse(file: TextFile, *, items: bool = False, relaxed: bool = False) -> list[Document]:
    """The file's top-level object, or with `items` the objects of its top-level list.

    `relaxed` allows comments and trailing commas.
    """
    text = _without_extensions(file.text) if relaxed else file.text
    repeats: dict[int, tuple[dict[str, Any], list[str]]] = {}

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        built = dict(pairs)
        if len(built) != len(pairs):
            counts = Counter(name for name, _ in pairs)
            # Holding the mapping keeps its id from being reused.
            repeats[id(built)] = built, [name for name, count in counts.items() if count > 1]
        return built

    try:
        data = json.loads(text, object_pairs_hook=mapping)
        containers = list(_containers(data))
    except json.JSONDecodeError as error:
        raise _explain(file, error) from None
    except RecursionError:
        raise not_checked(file.disk, f"it nests deeper than {MAX_DEPTH} levels") from None
    except ValueError:
        raise not_checked(file.disk, "it holds a number with more digits than Python will read") from None
    repeated = [
        (*path, name) for path, found in containers if id(found) in repeats for name in repeats[id(found)][1]
    ]
    locator = JsonLocator(file, text)
    if isinstance(data, dict):
        return [Document(file, "json", data, locator, repeated=tuple(repeated))]
    if not items or not isinstance(data, list) or len(data) > MOST_LISTED:
        return []
    return [
        Document(
            file,
            "json",
            item,
            _ItemLocator(locator, index),
            f"item {index + 1}",
            tuple(path[1:] for path in repeated if path[0] == index),
        )
        for index, item in enumerate(data)
        if isinstance(item, dict)
    ]


def _without_extensions(text: str) -> str:
    """Spaces take their place, so that no offset changes."""
    for pattern in (r"//[^\r\n]*|/\*.*?(?:\*/|\Z)", r",(?=\s*+[\]}])"):
        found = re.compile(rf'("(?:[^"\\]|\\.)*+"?)|{pattern}', re.DOTALL)
        text = found.sub(lambda match: match[1] or " " * len(match[0]), text)
    return text


class _ItemLocator(NamedTuple):
    whole: JsonLocator
    item: int

    def places(self, path: KeyPath) -> list[Place]:
        found = self.whole.places((self.item, *path))
        return found if path else [Place(replace(value, end=value.start + 1), value) for _, value in found]


def _containers(data: Any) -> Iterator[tuple[KeyPath, Any]]:
    pending: list[tuple[KeyPath, Any]] = [((), data)] if isinstance(data, dict | list) else []
    while pending:
        path, container = pending.pop()
        if len(path) >= MAX_DEPTH:
            raise RecursionError
        yield path, container
        items = container.items() if isinstance(container, dict) else enumerate(container)
        pending.extend(((*path, step), value) for step, value in items if type(value) in (dict, list))


def _explain(file: TextFile, error: json.JSONDecodeError) -> Malformed:
    text, start = file.text, error.pos
    before, rest = text[:start].rstrip(), text[start:]
    # Python 3.13 points at a trailing comma; earlier versions point at the bracket after it.
    if before.endswith(",") and rest.startswith(("}", "]")):
        cause, start = "a trailing comma is not allowed", len(before) - 1
    elif "trailing comma" in error.msg:
        cause = "a trailing comma is not allowed"
    elif rest.startswith(("//", "/*", "#")):
        cause = "comments are not allowed"
    elif rest.startswith("<<<<<<<"):
        cause = "a merge conflict is not resolved"
    elif not rest.strip():
        cause, start = "the file ends too early" if before else "the file is empty", len(before)
    else:
        cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")
    span = Span(file, start, min(start + 1, len(text)))
    return Malformed(f"not valid JSON, so the loader refuses it: {cause}", span)


class JsonLocator:
    """Finds keys in text that is known to be valid JSON."""

    def __init__(self, file: TextFile, text: str | None = None) -> None:
        self._file = file
        self._text = file.text if text is None else text
        self._members: dict[int, dict[str | int, list[Place]]] = {}

    def places(self, path: KeyPath) -> list[Place]:
        file = self._file
        start = self._skip(0)
        if not path:
            return [Place(Span(file, start, start + 1), Span(file, start, len(self._text.rstrip())))]
        found: list[Place] = []
        for step in path:
            if start not in self._members:
                self._members[start] = self._scan(start)
            found = self._members[start].get(step, [])
            if not found:
                break
            start = found[-1].value.start
        return found

    def _skip(self, offset: int) -> int:
        match = _SPACE.match(self._text, offset)
        return match.end() if match else offset

    def _token(self, start: int) -> tuple[Any, Span]:
        value, end = _DECODER.raw_decode(self._text, start)
        return value, Span(self._file, start, end)

    def _scan(self, start: int) -> dict[str | int, list[Place]]:
        text = self._text
        members: dict[str | int, list[Place]] = {}
        if text[start] not in "{[":
            return members
        offset = self._skip(start + 1)
        while text[offset] not in "}]":
            step, name = self._token(offset)
            if text[start] == "{":
                _, value = self._token(self._skip(self._skip(name.end) + 1))
            else:
                step, value = len(members), name
            members.setdefault(step, []).append(Place(name, value))
            offset = self._skip(value.end)
            if text[offset] == ",":
                offset = self._skip(offset + 1)
        return members
