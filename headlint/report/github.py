"""GitHub Actions: annotations on stdout, and a table in the job summary."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from headlint.core.diagnostic import Diagnostic
from headlint.core.settings import Settings
from headlint.core.text import printable
from headlint.report.markdown import escape
from headlint.report.services import Row, fix_label, rows, said, worst_first
from headlint.report.terminal import counted

# GitHub drops a summary of more than 1 MiB whole.
_SUMMARY_BYTES = 900_000


def render(diagnostics: Sequence[Diagnostic], settings: Settings) -> str:
    found = rows(diagnostics)
    write_summary(found)
    return annotations(found)


def annotations(found: Sequence[Row]) -> str:
    """GitHub shows only the first ten of each level."""
    return "".join(f"{_annotation(row)}\n" for row in worst_first(found))


def _annotation(row: Row) -> str:
    properties = {"file": row["path"], "line": row["line"], "endLine": row["end_line"]}
    if row["line"] == row["end_line"]:
        properties |= {"col": row["column"], "endColumn": row["end_column"]}
    properties["title"] = f"headlint {row['rule']}"
    listed = ",".join(
        f"{name}={_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    message = _data(said(row))
    if fix := row["fix"]:
        message += f"%0A{fix_label(fix['safe'])}: {_data(fix['title'])}"
    return f"::{'notice' if row['severity'] == 'note' else row['severity']} {listed}::{message}"


def _data(text: str) -> str:
    return printable(text).replace("%", "%25")


def totals(found: Sequence[Row]) -> str:
    counts = Counter(row["severity"] for row in worst_first(found))
    return ", ".join(counted(count, severity) for severity, count in counts.items()) or "no findings"


def write_summary(found: Sequence[Row]) -> None:
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    lines = [f"### headlint: {totals(found)}", ""]
    if found:
        lines += ["| Severity | Rule | Place | Finding |", "| --- | --- | --- | --- |"]
    size = 0
    for shown, row in enumerate(worst_first(found)):
        text = escape(said(row))
        if fix := row["fix"]:
            text += f"<br>**{fix_label(fix['safe'])}:** {escape(fix['title'])}"
        line = f"| {row['severity']} | {escape(row['rule'])} | {escape(row['path'])}:{row['line']} | {text} |"
        size += len(line.encode()) + 1
        if size > _SUMMARY_BYTES:
            lines += ["", f"And {len(found) - shown} more."]
            break
        lines.append(line)
    try:
        with Path(name).open("a", encoding="utf-8") as summary:
            summary.write("\n".join([*lines, "", ""]))
    except OSError as error:
        print(printable(f"headlint: no job summary: {name}: {error.strerror}"), file=sys.stderr)
