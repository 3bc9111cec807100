"""Runs the selected rules over one file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from headlint.engine import contents, ignores, registry
from headlint.engine.context import Context
from headlint.engine.diagnostic import Diagnostic, Fix, Related, Severity, in_order
from headlint.engine.notices import RULE_FAILED
from headlint.engine.rule import Check, Finding, Located
from headlint.engine.settings import Settings
from headlint.geometry import table
from headlint.geometry.attention import Attention, Quantity
from headlint.geometry.resolve import resolve
from headlint.readers.document import Document, Key, Repair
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
                # A plugin's mistakes must show here, where the rule can be named.
                for place in (finding.at, *filter(None, finding.related.values())):
                    _span(place)
                if not isinstance(finding.repairs, Sequence) or {*map(type, finding.repairs)} - {Repair}:
                    raise TypeError("`repairs` must be a list of Repair")
                yield check.rule, Severity(finding.severity or check.severity), finding
        except Unreadable as error:  # A file that the rule asked for, such as the weights.
            yield error.rule, Severity.ERROR, Finding(error.message, at=error.span)
        except Exception as error:
            message = f"rule `{check.rule}` raised {type(error).__name__}: {error}"
            yield RULE_FAILED.id, RULE_FAILED.severity, Finding(message, at=Span(file))

    def _diagnose(self, all_raised: list[Raised], document: Document | None) -> Iterator[Diagnostic]:
        loud = [raised for raised in all_raised if raised.severity is not Severity.NOTE]
        fixes: Sequence[Fix | None] = [None] * len(all_raised)
        if any(raised.finding.repairs for raised in loud):
            from headlint.engine.repair import choose_fixes

            fixes = choose_fixes(self, all_raised, document)
        remarks = self._release_remarks(loud, document) if loud and document else {}
        for raised, fix in zip(all_raised, fixes, strict=True):
            finding = raised.finding
            span = _span(finding.at)
            places = [(at, label) for label, at in finding.related.items() if at and _is_written(at)]
            related = tuple(Related(_span(at), label) for at, label in places if _span(at) != span)
            message = f"{finding.message}{self._weights_remark(raised)}{remarks.get(id(raised), '')}"
            yield Diagnostic(raised.rule, raised.severity, span, message, related, fix, _anchor(finding.at))

    def _weights_remark(self, raised: Raised) -> str:
        """A rule that knows nothing of the weights offers values that would ruin a trained model."""
        offers = any(repair.changes and not repair.safe for repair in raised.finding.repairs)
        if offers and isinstance(raised.subject, Attention) and raised.rule != "weights-mismatch":
            with suppress(Unreadable):
                if self.context.weights(raised.subject):
                    return " (but the saved weights need the geometry that they were trained with)"
        return ""

    def _release_remarks(self, loud: list[Raised], document: Document) -> dict[int, str]:
        """What to add to each finding, by its id, that another release of transformers would not give."""
        current = table.load(self.settings.transformers_version)
        measured = [
            (raised, raised.subject.component)
            for raised in loud
            if isinstance(raised.subject, Attention) and raised.subject.family.loader == current.loader
        ]
        remarks = {}
        for release in table.releases() if measured else ():
            if table.load(release) is current:
                continue
            there = [one for one in resolve(document, release) if one.family.ran]
            same = {(raised.rule, raised.severity) for raised in self._run(there, document.file)}
            for raised, component in measured:
                if (raised.rule, raised.severity) not in same and any(
                    one.component == component for one in there
                ):
                    remarks[id(raised)] = (
                        f" (this holds for {current.loader} but not for {release}; "
                        "the setting `transformers-version` says which you use)"
                    )
        return remarks

    def _settled(self, found: list[Diagnostic]) -> list[Diagnostic]:
        """Each finding once, under the user's ignores and severities, with its anchor hashed."""
        if not found:
            return []
        from hashlib import sha256

        seen: Counter[tuple[str, ...]] = Counter()
        settled = []
        for one in in_order(found):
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
