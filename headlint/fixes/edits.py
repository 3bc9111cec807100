"""Replacements in a text."""

from collections.abc import Iterable
from itertools import pairwise

from headlint.core.document import Edit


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
