"""From one file to its diagnostics: with their fixes, fingerprints and the user's ignores."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from headlint.core.coverage import Audit
from headlint.core.diagnostic import Diagnostic, Fix, Related, Severity, in_order
from headlint.core.document import Document, Key
from headlint.core.errors import Outside, Unreadable, bugs_reported
from headlint.core.finding import Located, span_of
from headlint.core.settings import Settings
from headlint.core.text import Span
from headlint.engine import ignores, registry
from headlint.engine.contents import Contents
from headlint.engine.context import Context
from headlint.engine.coverage import coverage
from headlint.engine.dependents import Dependents
from headlint.engine.result import CheckResult, Inputs
from headlint.engine.rule_runner import Raised, RuleRunner
from headlint.geometry import table
from headlint.geometry.attention import Attention, Quantity
from headlint.workspace.record import digest_of

# The findings in each document of a file, and last those in its code.
Judged = list[tuple[list[Raised], Document | None]]


class Checker(RuleRunner):
    def __init__(
        self, settings: Settings, context: Context, dependents: Callable[[], Dependents] | None = None
    ) -> None:
        """Fixes are chosen only if `dependents` can say what an edit reaches."""
        super().__init__(settings, context)
        self._dependents = dependents

    def check(self, disk: Path) -> CheckResult:
        has_repairs = False
        with self.context.reader.workspace.recording() as record:
            try:
                with bugs_reported(disk):
                    held = self.context.reader.read(disk)
                    judged: Judged = [(self.judge(document), document) for document in held.documents]
                    judged.append((self.judge_code(held, disk), None))
                    has_repairs = any(_proposes(one) for found, _ in judged for one in found)
                    found, ignored = self._unignored(self._diagnosed(disk, held, judged), held, disk)
                    audit = Audit(self._settled(found), coverage(disk, held, found, self), ignored)
            except Unreadable as error:
                found = [_failure(error)]
                audit = Audit(self._settled(found), coverage(disk, Contents(), found, self))
        return CheckResult(Inputs.of(record), audit, has_repairs)

    def _diagnosed(self, disk: Path, held: Contents, judged: Judged) -> list[Diagnostic]:
        found = []
        try:
            with bugs_reported(disk):
                fixes = self._fixes(judged, disk, held)
        except Unreadable as error:  # The findings stand without their fixes.
            fixes = {}
            found.append(_failure(error))
        for all_raised, document in judged:
            found += self._diagnose(all_raised, document, fixes)
        return found + [
            Diagnostic(Unreadable.rule, Severity.NOTE, span, f"not checked: {why}") for span, why in held.gaps
        ]

    def _unignored(
        self, found: list[Diagnostic], held: Contents, disk: Path
    ) -> tuple[list[Diagnostic], list[Diagnostic]]:
        """Also what the comments of other files ignore. This file cannot say that those are stale."""
        own = [one for one in held.comments if one.file.disk == disk]
        others = [one for one in held.comments if one.file.disk != disk]
        kept = ignores.apply(found, others, (), registry.built_in()) if others else found
        ignored = [one for one in found if one not in kept] if others else []
        found = [one for one in found if one not in ignored]
        return ignores.apply(found, own, self.rules, registry.built_in()) if own else found, ignored

    def _fixes(self, judged: Judged, disk: Path, held: Contents) -> dict[int, Fix]:
        """Return the fixes by the id of their finding."""
        wanted = [
            (all_raised, document) for all_raised, document in judged if any(map(_proposes, all_raised))
        ]
        if not wanted or not self._dependents:
            return {}
        from headlint.engine.repair.choice import choose_fixes
        from headlint.engine.repair.trial import Trials

        trials = Trials(self, disk, held, self._dependents())
        return {
            id(raised): fix
            for all_raised, document in wanted
            for raised, fix in zip(all_raised, choose_fixes(self, trials, all_raised, document), strict=True)
            if fix
        }

    def _diagnose(
        self, all_raised: list[Raised], document: Document | None, fixes: dict[int, Fix]
    ) -> Iterator[Diagnostic]:
        loud = [raised for raised in all_raised if raised.severity is not Severity.NOTE]
        remarks = self._release_remarks(loud, document) if loud and document else {}
        for raised in all_raised:
            finding, fix = raised.finding, fixes.get(id(raised))
            span = span_of(finding.at)
            places = [(at, label) for label, at in finding.related.items() if at and _is_written(at)]
            related = tuple(Related(span_of(at), label) for at, label in places if span_of(at) != span)
            caveat = "" if fix and not fix.safe else self._weights_remark(raised)
            message = f"{finding.message}{caveat}{remarks.get(id(raised), '')}"
            yield Diagnostic(
                raised.rule, raised.severity, span, message, related, fix, anchor=_anchor(finding.at)
            )

    def _weights_remark(self, raised: Raised) -> str:
        """A rule that knows nothing of the weights offers values that would ruin a trained model."""
        offers = any(repair.changes and not repair.safe for repair in raised.finding.repairs)
        if (
            offers
            and isinstance(raised.subject, Attention)
            and not self.rules[raised.rule].is_against("weights")
        ):
            with suppress(Unreadable):
                if self.context.weights(raised.subject):
                    return "; but the saved weights need the geometry that they were trained with"
        return ""

    def _release_remarks(self, loud: list[Raised], document: Document) -> dict[int, str]:
        """What to add to each finding, by its id, that another release of transformers would not give."""
        pin = self.context.reader.models.pin_of(document)
        current = table.load(pin.release if pin else self.settings.transformers_version)
        why = (
            f"{pin.file} requires {pin.text}"
            if pin
            else "the setting `transformers-version` says which you use"
        )
        measured = [
            (raised, raised.subject.component)
            for raised in loud
            if isinstance(raised.subject, Attention) and raised.subject.family.in_transformers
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
                    remarks[id(raised)] = f"; this holds for {current.loader} but not for {release} ({why})"
        return remarks

    def _settled(self, found: list[Diagnostic]) -> list[Diagnostic]:
        """Each finding once, under the user's ignores and severities, with its fingerprint."""
        if not found:
            return []
        from hashlib import sha256

        seen: Counter[tuple[str, ...]] = Counter()
        settled = []
        for one in in_order(found):
            if self.ignores(one.rule, one.span.file.disk):
                continue
            identity = (one.rule, one.path, one.anchor)
            seen[identity] += 1
            fingerprint = sha256(ascii((*identity, seen[identity])).encode()).hexdigest()[:32]
            severity = self.severity(one.rule, one.severity, one.span.file.disk)
            from_weights = self.rules[one.rule].is_against("weights")
            settled.append(
                self._confined(
                    replace(one, severity=severity, fingerprint=fingerprint, from_weights=from_weights)
                )
            )
        return settled

    def _confined(self, one: Diagnostic) -> Diagnostic:
        """Return the finding with no text from outside the project."""

        def shown(span: Span) -> Span:
            is_inside = not span.file.text or self.context.reader.workspace.inside(span.file.disk)
            return span if is_inside else replace(span, file=span.file.blanked)

        related = tuple(Related(shown(span), label) for span, label in one.related)
        return replace(one, span=shown(one.span), related=related, anchor=digest_of(one.anchor))


def _proposes(raised: Raised) -> bool:
    """A note gets no fix."""
    return raised.severity is not Severity.NOTE and bool(raised.finding.repairs)


def _failure(error: Unreadable) -> Diagnostic:
    severity = Severity.NOTE if isinstance(error, Outside) else Severity.ERROR
    return Diagnostic(error.rule, severity, error.span, error.message)


def _is_written(at: Located | Span) -> bool:
    return at.written if isinstance(at, Quantity | Key) else True


def _anchor(at: Located | Span) -> str:
    key = at.key if isinstance(at, Quantity) else at
    if isinstance(key, Key):
        return f"{key.document.label}{key.path}"
    return "".join(span_of(at).text.split())
