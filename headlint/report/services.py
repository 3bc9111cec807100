"""What the formats for code hosts have in common."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from headlint.core.diagnostic import Diagnostic
from headlint.report.clauses import clauses
from headlint.report.json import encoded, finding
from headlint.workspace.files import root_of

# A finding as the JSON report has it, which is all that a review of a fork gets to see.
Row = dict[str, Any]


def rows(diagnostics: Sequence[Diagnostic]) -> list[Row]:
    """With paths from the repository's root, wherever in it headlint was started."""
    found = [finding(one) for one in diagnostics]
    root = repository_root()
    for row in found:
        for place in (row, *row["related"], *(row["fix"]["edits"] if row["fix"] else ())):
            place["path"] = from_root(place["path"], root)
    return found


def repository_root() -> Path:
    return root_of(Path.cwd()) or Path.cwd()


def from_root(path: str, root: Path) -> str:
    """A host shows a symlink as its target's name, so a finding belongs on the target."""
    if "://" not in path:
        for disk in (Path(os.path.realpath(path)), Path(os.path.normpath(Path(path).absolute()))):
            if disk.is_relative_to(root):
                return disk.relative_to(root).as_posix()
    return path


def fix_label(safe: bool) -> str:
    return "Fix" if safe else "Unsafe fix, which changes the model"


def said(row: Row) -> str:
    """The advice of a finding that follows another may contradict the leader's."""
    return clauses(row["message"])[0] if row.get("follows") else str(row["message"])


def described(row: Row) -> str:
    """The message, and the fix on a line of its own."""
    fix = row["fix"]
    return f"{said(row)}\n{fix_label(fix['safe'])}: {fix['title']}" if fix else said(row)


def worst_first(found: Sequence[Row]) -> list[Row]:
    """So a leading finding also comes before those that follow it."""
    order = ("error", "warning", "note")
    return sorted(found, key=lambda row: (order.index(row["severity"]), bool(row.get("follows"))))


def as_json(report: object) -> str:
    return encoded(report, indent=2) + "\n"
