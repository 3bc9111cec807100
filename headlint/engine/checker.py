"""From one file to its diagnostics: with their fixes, fingerprints and the user's ignores."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from headlint.core.diagnostic import Diagnostic, Fix, Related, Severity, in_order
from headlint.core.document import Document, Key
from headlint.core.errors import Unreadable
from headlint.core.finding import Located, span_of
from headlint.core.text import Span, TextFile
from headlint.engine import ignores, registry
from headlint.engine.rule_runner import Raised, RuleRunner
from headlint.geometry import table
from headlint.geometry.attention import Attention, Quantity


class Checker(RuleRunner):
    def check(self, disk: Path) -> list[Diagnostic]:
        try:
            held = self.context.reader.read(disk)
            found = [
                one for document in held.documents for one in self._diagnose(self.judge(document), document)
            ]
            found += self._diagnose(self.run(held.sites, TextFile.of(disk)) if held.sites else [], None)
        except Unreadable as error:
            return self._settled([Diagnostic(error.rule, Severity.ERROR, error.span, error.message)])
        if held.comments:
            found = ignores.apply(found, held.comments, self.rules, registry.built_in())
        return self._settled(found)

    def _diagnose(self, all_raised: list[Raised], document: Document | None) -> Iterator[Diagnostic]:
        loud = [raised for raised in all_raised if raised.severity is not Severity.NOTE]
        fixes: Sequence[Fix | None] = [None] * len(all_raised)
        if any(raised.finding.repairs for raised in loud):
            from headlint.engine.repair import choose_fixes

            fixes = choose_fixes(self, all_raised, document)
        remarks = self._release_remarks(loud, document) if loud and document else {}
        for raised, fix in zip(all_raised, fixes, strict=True):
            finding = raised.finding
            span = span_of(finding.at)
            places = [(at, label) for label, at in finding.related.items() if at and _is_written(at)]
            related = tuple(Related(span_of(at), label) for at, label in places if span_of(at) != span)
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
            there = [one for one in self.context.reader.models.of(document, release) if one.family.ran]
            same = {(raised.rule, raised.severity) for raised in self.run(there, document.file)}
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


def _is_written(at: Located | Span) -> bool:
    return at.written if isinstance(at, Quantity | Key) else True


def _anchor(at: Located | Span) -> str:
    key = at.key if isinstance(at, Quantity) else at
    if isinstance(key, Key):
        return f"{key.document.label}{key.path}"
    return "".join(span_of(at).text.split())
