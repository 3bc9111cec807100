"""A fix cut into edits of one line each. GitHub cannot commit a suggestion that spans a deleted line."""

from collections.abc import Callable, Iterable
from difflib import SequenceMatcher

from headlint.fixes.lines import LineEdit, replacement


def by_line(edits: Iterable[LineEdit], line_at: Callable[[int], str]) -> list[LineEdit]:
    """One edit of the whole line for each line that changes. Raises `Uneditable`."""
    first, last, new = replacement(edits, line_at)
    old = [line_at(number) for number in range(first, last + 1)]
    becomes: list[list[str]] = [[] for _ in old]
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        for offset, line in enumerate(new[new_start:new_end]):
            # Lines that are only added go with the line before them.
            becomes[max(0, min(start + offset, end - 1))].append(line)
    return [
        LineEdit(number, 1, number + 1, 1, "".join(f"{line}\n" for line in lines))
        for number, lines in enumerate(becomes, first)
        if lines != [line_at(number)]
    ]
