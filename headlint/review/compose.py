"""The review as GitHub's API takes it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Any

from headlint.report.github import totals
from headlint.report.markdown import escape, fenced
from headlint.report.services import Row, fix_label, said, worst_first
from headlint.review.diff import Patch
from headlint.review.suggestions import Spot, spots

MAX_COMMENTS = 30
# GitHub refuses a body of more than 65,536 characters.
_ROOM = 60_000
_LONGEST_TEXT = 1000
# Only at the very start of a body, where no quoted text can stand.
_MARKER = re.compile(r"<!-- headlint((?: [0-9a-f]+)*) -->")


def unposted(found: Iterable[Row], bodies: Iterable[str]) -> list[Row]:
    posted = {mark for body in bodies if (marker := _MARKER.match(body)) for mark in marker[1].split()}
    return [row for row in found if _mark(row) not in posted]


def review(found: Sequence[Row], patches: Mapping[str, Patch], commit: str) -> dict[str, Any]:
    found = worst_first(found)
    placed = spots(found, patches, MAX_COMMENTS)
    beside_its_line = {
        id(row)
        for spot in placed
        for row in spot.rows
        if row["path"] in patches and row["line"] in patches[row["path"]].lines
    }
    listed = [row for row in found if id(row) not in beside_its_line]
    heading = f"**headlint** found {totals(found)}." + " Not shown beside their lines:" * bool(listed)
    return {
        "commit_id": commit,
        "event": "COMMENT",
        "body": _body(heading, [f"- {_located(row)}{_fix(row, ' ')}" for row in listed], listed, "", "\n"),
        "comments": [_comment(spot, placed) for spot in placed],
    }


def _comment(spot: Spot, placed: Sequence[Spot]) -> dict[str, Any]:
    paragraphs = []
    for row, following in zip(spot.rows, [*spot.rows[1:], None], strict=True):
        here = row["path"] == spot.path and spot.first <= row["line"] <= spot.last
        text = _headline(row) if here else _located(row)
        paragraphs.append(text if following and following["fix"] == row["fix"] else text + _fix(row, "\n\n"))
    ending = fenced(list(spot.lines), "suggestion") if spot.edits else ""
    if any(other is not spot and row in other.rows for other in placed for row in spot.rows):
        ending += "\n\nThis fix has more than one suggestion. Commit them together."
    comment = {"path": spot.path, "line": spot.last, "side": "RIGHT"}
    if spot.first < spot.last:
        comment |= {"start_line": spot.first, "start_side": "RIGHT"}
    return comment | {"body": _body("", paragraphs, spot.rows, ending, "\n\n")}


def _body(heading: str, entries: Sequence[str], rows: Sequence[Row], ending: str, separator: str) -> str:
    """As many entries as fit, after a hidden list of the findings that they tell of."""
    room, marks = _ROOM - len(ending), []
    for entry, row in zip(entries, rows, strict=True):
        room -= len(entry) + len(separator) + len(_mark(row)) + 1
        if room < 0:
            break
        marks.append(_mark(row))
    left_out = f"And {len(entries) - len(marks)} more." * (len(marks) < len(entries))
    marker = " ".join(["<!-- headlint", *marks, "-->"])
    return "\n\n".join(
        filter(None, [marker, heading, separator.join(entries[: len(marks)]), left_out, ending])
    )


def _headline(row: Row) -> str:
    return f"**{row['severity']}** ({_text(row['rule'])}): {_text(said(row))}"


def _located(row: Row) -> str:
    return f"{_text(row['path'])}, line {row['line']}: {_headline(row)}"


def _fix(row: Row, separator: str) -> str:
    fix = row["fix"]
    return f".{separator}**{fix_label(fix['safe'])}:** {_text(fix['title'])}." if fix else ""


def _text(text: str) -> str:
    return escape(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}...")


def _mark(row: Row) -> str:
    """The message counts, so that a new wrong value at the same key gets a new comment."""
    return sha256(ascii([row["fingerprint"], row["message"]]).encode()).hexdigest()[:16]
