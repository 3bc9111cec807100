"""reviewdog's diagnostic format, with suggestions."""

from collections.abc import Iterator, Sequence
from typing import Any

from headlint.core.diagnostic import Diagnostic
from headlint.core.settings import Settings
from headlint.core.text import Span
from headlint.fixes.lines import LineEdit, replacement
from headlint.report.by_line import by_line
from headlint.report.json import finding
from headlint.report.markdown import escape
from headlint.report.services import as_json, fix_label, said

_SEVERITIES = {"error": "ERROR", "warning": "WARNING", "note": "INFO"}
# A longer fix, such as a shortened list, stays one suggestion.
_MOST_SUGGESTIONS = 4


def render(diagnostics: Sequence[Diagnostic], settings: Settings) -> str:
    listed = [part for one in diagnostics for part in _parts(one)]
    return as_json({"source": {"name": "headlint"}, "diagnostics": listed})


def _parts(one: Diagnostic) -> Iterator[dict[str, Any]]:
    """reviewdog shows one range for each diagnostic, so every further line of a fix is one of its own."""
    # reviewdog posts a message as Markdown, unescaped.
    message = escape(said(finding(one)))
    fix = f"{fix_label(one.fix.safe)}: {escape(one.fix.title)}" if one.fix else ""
    suggestions = sorted(_suggestions(one), key=lambda other: other["range"]["start"]["line"] != one.line)
    if suggestions[1:]:
        fix += f"\n\nThis fix has {len(suggestions)} suggestions. Commit them together."
    shared = {"severity": _SEVERITIES[one.severity], "code": {"value": one.rule}}
    yield {
        "message": f"{message}\n\n{fix}" if fix else message,
        "location": _location(one.span),
        **shared,
        "suggestions": suggestions[:1],
        "related_locations": [
            {"message": escape(other.message), "location": _location(other.span)} for other in one.related
        ],
    }
    for suggestion in suggestions[1:]:
        yield {
            "message": f"For the finding on line {one.line}. {fix}",
            "location": {"path": one.path, "range": suggestion["range"]},
            **shared,
            "suggestions": [suggestion],
            "related_locations": [],
        }


def _suggestions(one: Diagnostic) -> list[dict[str, Any]]:
    """Of whole lines, since reviewdog ignores columns on GitLab. Where lines were deleted is unknown here."""
    if not one.fix or any(edit.span.path != one.path for edit in one.fix.edits):
        return []
    edits, line_at = list(map(LineEdit.of, finding(one)["fix"]["edits"])), one.span.file.line
    single = by_line(edits, line_at)
    groups = [[edit] for edit in single] if len(single) <= _MOST_SUGGESTIONS else [edits]
    return [
        {"range": {"start": {"line": first}, "end": {"line": last}}, "text": "\n".join(lines)}
        for first, last, lines in (replacement(group, line_at) for group in groups)
    ]


def _location(span: Span) -> dict[str, Any]:
    def position(line: int, column: int) -> dict[str, int]:
        before = span.file.line(line)[: column - 1]
        return {"line": line, "column": len(before.encode(errors="replace")) + 1}

    ends = {"start": position(span.line, span.column), "end": position(span.end_line, span.end_column)}
    return {"path": span.path, "range": ends}
