"""Adding and removing the members of a mapping, list or call, laid out as their neighbours are."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from headlint.core.document import Edit
from headlint.core.text import Span
from headlint.fixes.edits import Uneditable

_COMMA = re.compile(r"\s*,")
_REST_OF_LINE = re.compile(r"[ \t]*(?P<comment>#[^\r\n]*)?(?P<end>\r\n?|\n|\Z)")
_LINE_END = re.compile(r"\r\n?|\n")
_SPACES = re.compile(r"[ \t]*")
_DASH = re.compile(r" *- +")


class Container(NamedTuple):
    span: Span
    members: Sequence[Span]
    style: Literal["brackets", "call", "block mapping", "block list"]

    @property
    def block(self) -> bool:
        """YAML's block style, where lines separate members. Otherwise commas do."""
        return self.style.startswith("block")

    def edits(self, removed: Sequence[Span], added: Sequence[str], beside: Span | None) -> list[Edit]:
        """New members take the place of a removed one, or else follow `beside`."""
        removed = sorted(removed, key=lambda member: member.start)
        edits = []
        if added and removed:
            replaced = removed.pop()
            edits.append(Edit(replaced, self._separator(replaced).join(added)))
        elif added:
            edits.append(self._addition(added, beside))
        return [*edits, *self._removals(removed)]

    def _separator(self, member: Span) -> str:
        before = _before(member)
        if self.style == "block mapping":
            return _line_end(member) + " " * len(before)
        if self.style == "block list":
            if not _DASH.fullmatch(before):
                raise Uneditable
            return _line_end(member) + before
        if not before.strip():
            return f",{_line_end(member)}{before}"
        return "," if len(self.members) > 1 and self.members[1].start == self.members[0].end + 1 else ", "

    def _addition(self, added: Sequence[str], beside: Span | None) -> Edit:
        file = self.span.file
        if beside is None:
            if self.members or self.block:
                raise Uneditable
            return Edit(Span(file, self.span.end - 1, self.span.end - 1), ", ".join(added))
        separator = self._separator(beside)
        comma = "," if file.text.startswith(",", beside.end) else ""
        rest = _REST_OF_LINE.match(file.text, beside.end + len(comma))
        if not rest or not separator.strip(", "):
            return Edit(Span(file, beside.end, beside.end), separator + separator.join(added))
        # A comment stays on the line that it describes.
        kept = file.text[rest.start() : rest.start("end")]
        text = f"{'' if self.block else ','}{kept}{separator.lstrip(',')}{separator.join(added)}{comma}"
        return Edit(Span(file, beside.end, rest.start("end")), text)

    def _removals(self, removed: Sequence[Span]) -> Iterator[Edit]:
        file = self.span.file
        gone = {member.start for member in removed}
        kept = [member for member in self.members if member.start not in gone]
        if removed and self.block and not kept:  # What is left would be null.
            raise Uneditable
        ranges = [self._extent(member) for member in removed]
        if removed and kept and not self.block and not _COMMA.match(file.text, removed[-1].end):
            comma = _COMMA.match(file.text, kept[-1].end)
            if not comma:
                raise Uneditable
            ranges.append((comma.end() - 1, comma.end()))
        merged: list[Span] = []
        for start, end in sorted(ranges):
            if merged and start <= merged[-1].end:
                merged[-1] = Span(file, merged[-1].start, max(end, merged[-1].end))
            else:
                merged.append(Span(file, start, end))
        return (Edit(span, "") for span in merged)

    def _extent(self, member: Span) -> tuple[int, int]:
        """A member with its comma, and with its line if nothing else is on it."""
        text, before = member.file.text, _before(member)
        comma = None if self.block else _COMMA.match(text, member.end)
        if not self.block and not comma and member != self.members[-1]:
            raise Uneditable
        start, end = member.start, comma.end() if comma else member.end
        if self.style == "block list":
            if not _DASH.fullmatch(before):
                raise Uneditable
            start, before = start - len(before.lstrip()), before[: -len(before.lstrip())]
        rest = _REST_OF_LINE.match(text, end)
        if not before.strip():
            if rest and not rest["comment"]:
                return start - len(before), rest.end()
        elif self.block and rest and not rest["comment"]:  # The first key after a list's dash.
            return start, len(text) - len(text[end:].lstrip())
        elif rest or not comma:
            return start - len(before) + len(before.rstrip()), end
        spaces = _SPACES.match(text, end)
        return start, spaces.end() if spaces else end


def _before(member: Span) -> str:
    return member.file.text[member.start - member.column + 1 : member.start]


def _line_end(member: Span) -> str:
    text = member.file.text
    found = _LINE_END.search(text, member.end) or _LINE_END.search(text)
    return found[0] if found else "\n"
