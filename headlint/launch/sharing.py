"""Finds the numbers of a launch that something else in the file depends on, so that no fix changes them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from headlint.core.text import Span, TextFile
from headlint.launch.arguments import CommandLine
from headlint.launch.keywords import size_named, words_of
from headlint.readers.shell.command import GPUS, NODES, Command
from headlint.readers.shell.script import Shell
from headlint.readers.traced import Text

_REFERENCE = re.compile(r"(?m)^[ \t]*#.*|\$[{(]?[#!]?([A-Za-z_]\w*)")


class Uses:
    def __init__(self, shell: Shell, file: TextFile) -> None:
        self._shell, self._file = shell, file
        self._by_span: dict[Span, list[Command] | None] = {}

    def is_shared(self, line: CommandLine, commands: Sequence[Command], name: str) -> bool:
        """Return whether an argument's value has any other use. `commands` are the runs of this launch."""
        span = line.root[name].span
        alike = [key for key in line.root if type(key.value) is int and key.span == span]
        users = self._users(span) if span.file is self._file else None
        is_own = users is not None and all(
            any(user is own for own in commands) and self._count(user.words, span) <= len(alike)
            for user in users
        )
        return not is_own or (len(alike) > 1 and not all(size_named(words_of(one.name)) for one in alike))

    def _users(self, span: Span) -> list[Command] | None:
        """Return the commands that are given this text, or None if it is used in any other way."""
        if span not in self._by_span:
            owners = [self._owners.get(offset, []) for offset in range(span.start, span.end)]
            users = [owner for listed in owners for owner, start, end in listed if _counts(span, start, end)]
            is_open = any(user is None for user in users) or self._has_other_references(span)
            self._by_span[span] = None if is_open else [user for user in users if user]
        return self._by_span[span]

    @cached_property
    def _owners(self) -> dict[int, list[tuple[Command | None, int, int]]]:
        """For each digit of the file, the texts that hold it. One that is no copy has its own extent."""
        shell, text = self._shell, self._file.text
        used: list[tuple[Command | None, Text]] = [(None, one) for one in shell.uses]
        for command in (one for one in shell.commands if id(one) not in shell.followed):
            # A script that is not read may take any variable, and a count of GPUs is a use in itself.
            reads_all = any(word.chars.endswith((".sh", ".py")) for word in command.words)
            used += [(command, word) for word in command.words]
            for name, value in command.environment.items():
                used += [(None, value)] if name in (GPUS, NODES) else [(command, value)] * reads_all
        places = {(id(owner), *place): owner for owner, one in used for place in one.places(self._file)}
        found: dict[int, list[tuple[Command | None, int, int]]] = {}
        for (_, start, end, is_copy), owner in places.items():
            for digit in re.compile(r"\d").finditer(text, start, end) if is_copy or end - start < 20 else ():
                extent = digit.span() if is_copy else (start, end)
                found.setdefault(digit.start(), []).append((owner, *extent))
        return found

    def _count(self, words: Iterable[Text], span: Span) -> int:
        return sum(
            any(start < span.end and span.start < end for start, end, copy in word.places(self._file) if copy)
            for word in words
        )

    def _has_other_references(self, span: Span) -> bool:
        """Return whether its variable is also read by code that did not run, or with another default."""
        for name, references in self._shell.references.items():
            places = [(whole.span, item) for whole, item in references] if name in self._written else []
            is_default = any(place and _holds(place, span.start) for place, _ in places)
            if is_default or any(self._count([item], span) for _, item in places):
                seen = [
                    at for at, item in places if at and (item or not is_default or _holds(at, span.start))
                ]
                if not all(any(_holds(at, offset) for at in seen) for offset in self._written[name]):
                    return True
        return False

    @cached_property
    def _written(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for match in _REFERENCE.finditer(self._file.text):
            if match[1]:
                found.setdefault(match[1], []).append(match.start(1))
        return found


def _counts(span: Span, start: int, end: int) -> bool:
    return span.start <= start and end <= span.end


def _holds(span: Span, offset: int) -> bool:
    return span.start <= offset < span.end
