"""A JSON report made by another workflow. A fork's author controls all of it."""

import json
from pathlib import Path

from jsonschema import Draft4Validator

from headlint.core import bundled
from headlint.core.errors import Unreadable, UsageError
from headlint.report.services import Row
from headlint.workspace.files import Workspace

MAX_BYTES = 8 << 20


def load(name: str) -> list[Row]:
    try:
        raw = Workspace().read(Path(name), MAX_BYTES)
        if len(raw) > MAX_BYTES:
            raise UsageError(f"{name}: a report can be at most {MAX_BYTES >> 20} MiB")
        report = json.loads(raw)
        error = next(Draft4Validator(bundled.schema("check-report")).iter_errors(report), None)
    except Unreadable as unreadable:
        raise UsageError(f"{name}: {unreadable.message.removeprefix('not checked: ')}") from None
    except (ValueError, RecursionError) as unparsed:
        raise UsageError(f"{name}: not valid JSON: {unparsed}") from None
    if error:
        raise UsageError(f"{name}: not a headlint report: {error.json_path}: {error.message[-200:]}")
    findings: list[Row] = report["findings"]
    return findings
