"""SARIF 2.1.0, with what GitHub code scanning requires."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from headlint import __version__
from headlint.core.diagnostic import Diagnostic
from headlint.core.settings import Settings
from headlint.engine import registry
from headlint.engine.rule import Rule
from headlint.report.services import Row, as_json, described, fix_label, rows

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_DESCRIPTION_LIMIT = 1024


def render(diagnostics: Sequence[Diagnostic], settings: Settings) -> str:
    rules = registry.known(settings)
    run = {
        "tool": {
            "driver": {"name": "headlint", "version": __version__, "rules": [*map(_rule, rules.values())]}
        },
        "columnKind": "unicodeCodePoints",
        "results": [_result(row, list(rules).index(row["rule"])) for row in rows(diagnostics)],
    }
    return as_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(rule: Rule) -> dict[str, Any]:
    first_section = " ".join(rule.explanation.partition("## Why it matters")[2].partition("\n\n")[0].split())
    return {
        "id": rule.id,
        "shortDescription": {"text": rule.summary[:_DESCRIPTION_LIMIT]},
        "fullDescription": {"text": f"{rule.summary} {first_section}".strip()[:_DESCRIPTION_LIMIT]},
        "help": {"text": rule.explanation, "markdown": rule.explanation},
        "defaultConfiguration": {"level": rule.severity},
    }


def _result(row: Row, rule_index: int) -> dict[str, Any]:
    related = list(enumerate(row["related"], 1))
    # GitHub shows a related place only if the message links to it.
    links = ", ".join(f"[{_text(other['message'])}]({number})" for number, other in related)
    result = {
        "ruleId": row["rule"],
        "ruleIndex": rule_index,
        "level": row["severity"],
        "message": {"text": _text(described(row)) + (f"\nSee {links}." if links else "")},
        "locations": [_location(row)],
        "relatedLocations": [
            {"id": number, "message": {"text": _text(other["message"])}, **_location(other)}
            for number, other in related
        ],
        # GitHub's upload computes `primaryLocationLineHash`, and warns of any value that differs.
        "partialFingerprints": {"headlint/v1": row["fingerprint"]},
    }
    if row["fix"]:
        result["fixes"] = [_fix(row["fix"])]
    return result


def _fix(fix: dict[str, Any]) -> dict[str, Any]:
    by_path: dict[str, list[dict[str, Any]]] = {}
    for edit in fix["edits"]:
        change = {"deletedRegion": _region(edit), "insertedContent": {"text": edit["text"]}}
        by_path.setdefault(edit["path"], []).append(change)
    return {
        "description": {"text": _text(f"{fix_label(fix['safe'])}: {fix['title']}")},
        "artifactChanges": [
            {"artifactLocation": _artifact(path), "replacements": changes}
            for path, changes in by_path.items()
        ],
        "properties": {"safe": fix["safe"]},
    }


def _text(text: str) -> str:
    """In a SARIF message, square brackets make a link."""
    return text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")


def _location(place: Row) -> dict[str, Any]:
    return {"physicalLocation": {"artifactLocation": _artifact(place["path"]), "region": _region(place)}}


def _artifact(path: str) -> dict[str, str]:
    """GitHub refuses a whole log for one URI whose scheme is not the checkout's."""
    base = {"uriBaseId": "HUB"} if path.startswith("hf://") else {}
    return {"uri": quote(path.removeprefix("hf://"), errors="surrogateescape"), **base}


def _region(place: Row) -> dict[str, int]:
    return {
        "startLine": place["line"],
        "startColumn": place["column"],
        "endLine": place["end_line"],
        "endColumn": place["end_column"],
    }
