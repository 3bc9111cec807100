"""The JSON report. Its fields are stable; schemas/check-report.schema.json describes them."""

import json
import re
from collections.abc import Sequence
from typing import Any

from headlint.core.diagnostic import Diagnostic
from headlint.core.settings import Settings
from headlint.core.text import Span


def render(diagnostics: Sequence[Diagnostic], settings: Settings) -> str:
    return dump("findings", [finding(one) for one in diagnostics])


def dump(name: str, rows: Sequence[dict[str, Any]]) -> str:
    """A versioned report with one row on each line."""
    body = ",".join(f"\n  {encoded(row)}" for row in rows) + "\n" * bool(rows)
    return f'{{"version": 1, "{name}": [{body}]}}\n'


def encoded(value: object, indent: int | None = None) -> str:
    # A CI runner obeys `##[command]` anywhere in a line of its log.
    return re.sub(r"##(?=(?:vso)?\[)", r"#\\u0023", json.dumps(value, indent=indent))


def finding(one: Diagnostic) -> dict[str, Any]:
    fix = None
    if one.fix:
        edits = [{**_place(edit.span), "text": edit.text} for edit in one.fix.edits]
        fix = {"safe": one.fix.safe, "title": one.fix.title, "edits": edits}
    return {
        "rule": one.rule,
        "severity": one.severity,
        **_place(one.span),
        "message": one.message,
        "fingerprint": one.fingerprint,
        "related": [{**_place(other.span), "message": other.message} for other in one.related],
        "fix": fix,
    }


def _place(span: Span) -> dict[str, Any]:
    return {name: getattr(span, name) for name in ("path", "line", "column", "end_line", "end_column")}
