"""The JSON report. Its fields are stable; schemas/check-report.schema.json describes them."""

import json
import re
from collections.abc import Sequence
from typing import Any

from headlint.core.coverage import Audit
from headlint.core.diagnostic import Diagnostic
from headlint.core.text import Span
from headlint.report.summary import worth_listing


def report(audit: Audit) -> str:
    files = [
        {"path": one.path, "checked": one.checked, "not_checked": one.skipped}
        for one in worth_listing(audit.files)
    ]
    checked = {
        "models": sum(one.models for one in audit.files),
        "launches": sum(one.launches for one in audit.files),
        "python_files": sum(one.python for one in audit.files),
    }
    more = f', "checked": {encoded(checked)}, "files": {_rows(files)}'
    return dump("findings", [finding(one) for one in audit.findings], more)


def dump(name: str, rows: Sequence[dict[str, Any]], more: str = "") -> str:
    """A versioned report with one row on each line."""
    return f'{{"version": 1, "{name}": {_rows(rows)}{more}}}\n'


def _rows(rows: Sequence[dict[str, Any]]) -> str:
    return "[" + ",".join(f"\n  {encoded(row)}" for row in rows) + "\n" * bool(rows) + "]"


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
        "follows": one.follows,
        "related": [{**_place(other.span), "message": other.message} for other in one.related],
        "fix": fix,
    }


def _place(span: Span) -> dict[str, Any]:
    return {name: getattr(span, name) for name in ("path", "line", "column", "end_line", "end_column")}
