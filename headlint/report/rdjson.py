"""reviewdog's diagnostic format, with suggestions."""

from collections.abc import Sequence
from typing import Any

from headlint.core.diagnostic import Diagnostic
from headlint.core.settings import Settings
from headlint.core.text import Span
from headlint.fixes.lines import LineEdit, replacement
from headlint.report.json import finding
from headlint.report.markdown import escape
from headlint.report.services import as_json, fix_label

_SEVERITIES = {"error": "ERROR", "warning": "WARNING", "note": "INFO"}


def render(diagnostics: Sequence[Diagnostic], settings: Settings) -> str:
    return as_json({"source": {"name": "headlint"}, "diagnostics": [_diagnostic(one) for one in diagnostics]})


def _diagnostic(one: Diagnostic) -> dict[str, Any]:
    # reviewdog posts a message as Markdown, unescaped.
    message = escape(one.message)
    if one.fix:
        message += f"\n\n{fix_label(one.fix.safe)}: {escape(one.fix.title)}"
    return {
        "message": message,
        "location": _location(one.span),
        "severity": _SEVERITIES[one.severity],
        "code": {"value": one.rule},
        "suggestions": _suggestions(one),
        "related_locations": [
            {"message": escape(other.message), "location": _location(other.span)} for other in one.related
        ],
    }


def _suggestions(one: Diagnostic) -> list[dict[str, Any]]:
    """One, of whole lines: reviewdog shows a single range, and on GitLab it ignores columns."""
    if not one.fix or any(edit.span.path != one.path for edit in one.fix.edits):
        return []
    first, last, lines = replacement(map(LineEdit.of, finding(one)["fix"]["edits"]), one.span.file.line)
    return [{"range": {"start": {"line": first}, "end": {"line": last}}, "text": "\n".join(lines)}]


def _location(span: Span) -> dict[str, Any]:
    def position(line: int, column: int) -> dict[str, int]:
        before = span.file.line(line)[: column - 1]
        return {"line": line, "column": len(before.encode(errors="replace")) + 1}

    ends = {"start": position(span.line, span.column), "end": position(span.end_line, span.end_column)}
    return {"path": span.path, "range": ends}
