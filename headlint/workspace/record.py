"""The record of what a computation read. It gives the cache, the reach of an edit and the trial of a fix."""

from __future__ import annotations

import json
from _blake2 import blake2b  # hashlib gives the same, but loading its OpenSSL slows a short run.
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

Kind = Literal["bytes", "size", "file", "folder", "entry", "listing", "files", "inside", "tracked", "summary"]
# What was asked of a path, a detail such as how many bytes, and the outcome. Long outcomes are digests.
Read = tuple[Kind, str, int | str, int | str | None]
# The name of a function of the project index, and its arguments as JSON.
Question = tuple[str, str]
# A question, and the digest of its answer.
Answer = tuple[Question, str | None]
# What a result depends on besides its reads: text that git does not track, git's history, or imported
# Python modules. A "confirmed" one also takes in what the rest of the program does to those.
Mark = Literal["secret", "history", "imports", "confirmed"]

_PACKAGE = f"{__name__.partition('.')[0]}."


class Reads:
    """The reads of one computation, with the records of the remembered results that it used."""

    __slots__ = ("answers", "marks", "parts", "reads")

    def __init__(self) -> None:
        self.reads: dict[str, set[Read]] = {}
        self.answers: dict[Question, str | None] = {}
        self.marks: set[Mark] = set()
        self.parts: set[Reads] = set()

    def walk(self) -> Iterator[Reads]:
        """Yield this record and all its parts, once each."""
        seen = set[Reads]()
        pending = [self]
        while pending:
            if (record := pending.pop()) not in seen:
                seen.add(record)
                pending += record.parts
                yield record


def digest(raw: bytes) -> str:
    return blake2b(raw, digest_size=12).hexdigest()


def digest_of(text: str) -> str:
    return digest(text.encode(errors="surrogatepass"))


def name_of(function: Callable[..., object]) -> str:
    return f"{function.__module__}:{function.__qualname__}"


def function_named(name: str) -> Callable[..., Any]:
    """Return the function that `name_of` named. A name from the cache can lead only into headlint."""
    module, _, attribute = name.partition(":")
    if not module.startswith(_PACKAGE):
        raise ImportError(f"{name} is not a function of headlint")
    function: Callable[..., Any] = getattr(import_module(module), attribute)
    return function


def question(function: Callable[..., object], arguments: tuple[object, ...]) -> Question:
    return name_of(function), json.dumps(arguments, default=lambda path: {"path": str(path)})


def arguments_of(asked: Question) -> tuple[Any, ...]:
    def hashable(value: Any) -> Any:
        return tuple(map(hashable, value)) if isinstance(value, list) else value

    return tuple(map(hashable, json.loads(asked[1], object_hook=lambda path: Path(path["path"]))))
