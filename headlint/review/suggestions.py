"""Where each finding can be shown in a diff, and which fixes can be committed from there."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from headlint.fixes.edits import Uneditable
from headlint.fixes.lines import LineEdit, replacement
from headlint.report.by_line import by_line
from headlint.report.services import Row
from headlint.review.diff import Patch

# Bytes that were not UTF-8, and controls. Neither would come back from a suggestion as it was.
_LOSSY = re.compile(r"[\0-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffd]")
_LONGEST_SUGGESTION = 30_000


@dataclass
class Spot:
    """Lines that get one comment, and the lines to suggest in their place."""

    path: str
    first: int
    last: int
    rows: list[Row]
    edits: tuple[LineEdit, ...] = ()
    lines: Sequence[str] = ()


def spots(found: Sequence[Row], patches: Mapping[str, Patch], limit: int) -> list[Spot]:
    """At most `limit`, for the earliest findings."""
    placed: list[Spot] = []
    for row in found:
        try:
            wider = _with_fix(placed, row, patches)
        except Uneditable:
            if leaders := [
                one for one in placed if row.get("follows") in (other["fingerprint"] for other in one.rows)
            ]:
                leaders[0].rows.append(row)
                continue
            wider = [*placed, *_plain(row, patches)]
        if len(wider) <= limit:
            placed = wider
    return placed


def _plain(row: Row, patches: Mapping[str, Patch]) -> list[Spot]:
    patch = patches.get(row["path"])
    for last in (row["end_line"], row["line"]):
        if patch and patch.holds(row["line"], last):
            return [Spot(row["path"], row["line"], last, [row])]
    return []


def _with_fix(placed: list[Spot], row: Row, patches: Mapping[str, Patch]) -> list[Spot]:
    """One suggestion for each run of lines that the fix edits. Half a fix is not offered."""
    if not row["fix"]:
        raise Uneditable
    for (path, _), edits in _by_run(row["fix"]["edits"], patches).items():
        spot = _suggestion(path, [row], edits, patches[path])
        # GitHub cannot commit two suggestions for one line.
        touched = [other for other in placed if _share_lines(other, spot)]
        rows = [earlier for other in touched for earlier in other.rows]
        edits += [edit for other in touched for edit in other.edits]
        placed = [other for other in placed if other not in touched]
        placed.append(_suggestion(path, [*rows, row], edits, patches[path]))
    return placed


def _by_run(listed_edits: list[Row], patches: Mapping[str, Patch]) -> dict[tuple[str, int], list[LineEdit]]:
    by_hunk: dict[tuple[str, int], list[LineEdit]] = {}
    for listed in listed_edits:
        edit, patch = LineEdit.of(listed), patches.get(listed["path"])
        if not patch or not patch.holds(edit.line, edit.last_line):
            raise Uneditable
        by_hunk.setdefault((listed["path"], patch.hunks[edit.line]), []).append(edit)
    by_run: dict[tuple[str, int], list[LineEdit]] = {}
    for (path, _), edits in by_hunk.items():
        patch = patches[path]
        crosses = any(patch.runs[edit.line] != patch.runs[edit.last_line] for edit in edits)
        for edit in by_line(edits, patch.lines.__getitem__) if crosses else edits:
            by_run.setdefault((path, patch.runs[edit.line]), []).append(edit)
    if not by_run:
        raise Uneditable
    return by_run


def _suggestion(path: str, rows: list[Row], edits: list[LineEdit], patch: Patch) -> Spot:
    first, last, lines = replacement(edits, patch.lines.__getitem__)
    if any(map(_LOSSY.search, lines)) or len("\n".join(lines)) > _LONGEST_SUGGESTION:
        raise Uneditable
    return Spot(path, first, last, rows, tuple(set(edits)), lines)


def _share_lines(one: Spot, other: Spot) -> bool:
    return bool(one.edits) and one.path == other.path and one.first <= other.last and other.first <= one.last
