"""A fix from the JSON report as a replacement of whole lines, which is all that a review can suggest."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from headlint.fixes.edits import Uneditable


class LineEdit(NamedTuple):
    line: int
    column: int
    end_line: int
    end_column: int
    text: str

    @classmethod
    def of(cls, edit: Mapping[str, Any]) -> "LineEdit":
        return cls(*(edit[name] for name in cls._fields))

    @property
    def last_line(self) -> int:
        """An edit that takes a line with its line end does not touch the next one."""
        ends_line = self.text.endswith(("\n", "\r")) or (self.column == 1 and not self.text)
        return self.end_line - (ends_line and self.end_column == 1 and self.end_line > self.line)


class Replacement(NamedTuple):
    first: int
    last: int
    lines: list[str]


def replacement(edits: Iterable[LineEdit], line_at: Callable[[int], str]) -> Replacement:
    """The lines from the first edit to the last, rewritten. Raises `Uneditable` if the edits do not fit."""
    ordered = sorted(set(edits))
    first, last = ordered[0].line, max(edit.last_line for edit in ordered)
    old = [line_at(number) for number in range(first, last + 1)]

    def offset(line: int, column: int) -> int:
        if not 0 <= line - first <= len(old) or column > len([*old, ""][line - first]) + 1:
            raise Uneditable
        return sum(len(text) + 1 for text in old[: line - first]) + column - 1

    text, pieces, position = "".join(f"{line}\n" for line in old), [], 0
    for edit in ordered:
        start, end = offset(edit.line, edit.column), offset(edit.end_line, edit.end_column)
        if not position <= start <= end:
            raise Uneditable
        pieces += [text[position:start], edit.text.replace("\r\n", "\n").replace("\r", "\n")]
        position = end
    return Replacement(first, last, "".join([*pieces, text[position:]]).split("\n")[:-1])
