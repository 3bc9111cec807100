"""Replacements in a text."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from headlint.core.document import Edit
from headlint.core.text import Span

_CONSTANT = re.compile(r"(\w+)[ \t]*(?::[^=]+)?=[ \t(]*")


class Uneditable(Exception):
    """The change cannot be written as an edit of just this value."""


def in_order(edits: Iterable[Edit]) -> list[Edit]:
    """Each edit once."""
    return sorted(set(edits), key=lambda edit: (edit.span.path, edit.span.start, edit.span.end, edit.text))


def clash(edits: Iterable[Edit]) -> bool:
    """Whether edits overlap, or insert different text at one place."""
    return any(
        before.path == after.path and (before.end > after.start or before.start == after.end)
        for before, after in pairwise(edit.span for edit in in_order(edits))
    )


def applied(text: str, edits: Iterable[Edit]) -> str:
    pieces, offset = [], 0
    for edit in in_order(edits):
        pieces += [text[offset : edit.span.start], edit.text]
        offset = edit.span.end
    return "".join([*pieces, text[offset:]])


def composed(first: Sequence[Edit], second: Sequence[Edit]) -> Edit:
    """One edit that does `first` to a file, and then `second` to the result."""
    file = first[0].span.file
    old, new = file.text, applied(applied(file.text, first), second)
    start = min(edit.span.start for edit in (*first, *second))
    after_first = len(old) - max(edit.span.end for edit in first)
    kept = min(after_first, *(len(edit.span.file.text) - edit.span.end for edit in second))
    return Edit(Span(file, start, len(old) - kept), new[start : len(new) - kept])


def constant_set_by(edit: Edit) -> str | None:
    """`H`, for an edit of the value in a module's `H = 12`."""
    span = edit.span
    match = _CONSTANT.fullmatch(span.file.line(span.line)[: span.column - 1])
    return match[1] if match else None


def offset_before(offset: int, edits: Iterable[Edit]) -> int:
    """Where a place in the edited text was. New text counts as being where its edit starts."""
    for span, text in in_order(edits):
        if offset < span.start + len(text):
            return min(offset, span.start)
        offset -= len(text) - (span.end - span.start)
    return offset
