"""Runs the selected rules over one file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from headlint.engine import contents, ignores, registry
from headlint.engine.context import Context
from headlint.engine.diagnostic import Diagnostic, Fix, Related, Severity
from headlint.engine.notices import RULE_FAILED
from headlint.engine.rule import Check, Finding, Located
from headlint.engine.settings import Settings
from headlint.geometry.attention import Quantity
from headlint.readers.document import Document, Key
from headlint.readers.text import Span, TextFile, Unreadable


class Raised(NamedTuple):
    """A finding with the rule and the subject that it came from, and its severity under the settings."""

    rule: str
    severity: Severity
    finding: Finding
    subject: object


class Checker:
    def __init__(self, settings: Settings, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.rules = registry.selected(settings)
        self._checks = [check for rule in self.rules.values() for check in rule.checks]

    def check(self, disk: Path) -> list[Diagnostic]:
        try:
            held = contents.read(disk, self.settings)
            found = [
                one for document in held.documents for one in self._diagnose(self.judge(document), document)
            ]
            found += self._diagnose(self._run(held.sites, TextFile.of(disk)) if held.sites else [], None)
        except Unreadable as error:
            return self._settled([Diagnostic(error.rule, Severity.ERROR, error.span, error.message)])
        if held.comments:
            found = ignores.apply(found, held.comments, self.rules, registry.built_in())
        return self._settled(found)

    def judge(self, document: Document) -> list[Raised]:
        """What the rules find in a document and in the geometries that it resolves to."""
        return self._run([document, *self.context.resolve(document)], document.file)

    def ignores(self, rule: str, disk: Path) -> bool:
        patterns = [pattern for pattern, names in self.settings.per_path_ignores.items() if rule in names]
        return rule not in self.rules or self.settings.matches(patterns, disk)

    def _run(self, subjects: Iterable[object], file: TextFile) -> list[Raised]:
        return [
            Raised(rule, Severity(self.settings.severity.get(rule, severity)), finding, subject)
            for subject in subjects
            for check in self._checks
            if isinstance(subject, check.subject)
            for rule, severity, finding in self._guarded(check, subject, file)
        ]

    def _guarded(
        self, check: Check, subject: object, file: TextFile
    ) -> Iterator[tuple[str, Severity, Finding]]:
        try:
            for finding in check.function(subject, self.context) or ():
                _span(finding.at)  # A plugin's mistakes must show here, where the rule can be named.
                yield check.rule, Severity(finding.severity or check.severity), finding
        except Unreadable as error:  # A file that the rule asked for, such as the weights.
            yield error.rule, Severity.ERROR, Finding(error.message, at=error.span)
        except Exception as error:
            message = f"rule `{check.rule}` raised {type(error).__name__}: {error}"
            yield RULE_FAILED.id, RULE_FAILED.severity, Finding(message, at=Span(file))

    def _diagnose(self, all_raised: list[Raised], document: Document | None) -> Iterator[Diagnostic]:
        for raised in all_raised:
            finding = raised.finding
            span = _span(finding.at)
            related = [
                Related(_span(at), label) for label, at in finding.related.items() if at and _is_written(at)
            ]
            yield Diagnostic(
                raised.rule,
                raised.severity,
                span,
                str(finding.message),
                tuple(other for other in related if other.span != span),
                self._fix(raised, all_raised, document),
                fingerprint=_anchor(finding.at),
            )

    def _fix(self, raised: Raised, all_raised: list[Raised], document: Document | None) -> Fix | None:
        if raised.severity is Severity.NOTE or not raised.finding.repairs:
            return None
        from headlint.engine.repair import choose_fix

        return choose_fix(self, raised, all_raised, document)

    def _settled(self, found: list[Diagnostic]) -> list[Diagnostic]:
        """Each finding once, under the user's ignores and severities, with its anchor hashed."""
        if not found:
            return []
        from hashlib import sha256

        distinct = {(one.path, one.span.start, one.rule, one.message): one for one in reversed(found)}
        seen: Counter[tuple[str, ...]] = Counter()
        settled = []
        for _, one in sorted(distinct.items()):
            if self.ignores(one.rule, one.span.file.disk):
                continue
            identity = (one.rule, one.path, one.fingerprint)
            seen[identity] += 1
            fingerprint = sha256(ascii((*identity, seen[identity])).encode()).hexdigest()[:32]
            severity = Severity(self.settings.severity.get(one.rule, one.severity))
            settled.append(replace(one, severity=severity, fingerprint=fingerprint))
        return settled


def _span(at: Located | Span) -> Span:
    return at if isinstance(at, Span) else at.span


def _is_written(at: Located | Span) -> bool:
    return at.written if isinstance(at, Quantity | Key) else True


def _anchor(at: Located | Span) -> str:
    key = at.key if isinstance(at, Quantity) else at
    if isinstance(key, Key):
        return f"{key.document.label}{key.path}"
    return "".join(_span(at).text.split())
