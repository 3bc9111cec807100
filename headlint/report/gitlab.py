"""GitLab's Code Quality report."""

from collections.abc import Sequence

from headlint.core.diagnostic import Diagnostic
from headlint.core.settings import Settings
from headlint.report.services import as_json, described, rows

_SEVERITIES = {"error": "critical", "warning": "minor", "note": "info"}


def render(diagnostics: Sequence[Diagnostic], settings: Settings) -> str:
    return as_json(
        [
            {
                "description": described(row),
                "check_name": row["rule"],
                "fingerprint": row["fingerprint"],
                "severity": _SEVERITIES[row["severity"]],
                "location": {"path": row["path"], "lines": {"begin": row["line"], "end": row["end_line"]}},
            }
            for row in rows(diagnostics)
        ]
    )
