"""Runs the selected rules over subjects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import NamedTuple

from headlint.core.diagnostic import Severity
from headlint.core.document import Document, Key, Repair
from headlint.core.errors import InternalError, Unreadable, UsageError, described
from headlint.core.finding import Finding, span_of
from headlint.core.settings import Settings
from headlint.core.text import Span, TextFile
from headlint.engine import defaults, registry
from headlint.engine.contents import Contents
from headlint.engine.context import Context
from headlint.engine.notices import RULE_FAILED
from headlint.engine.rule import Check
from headlint.geometry.attention import Attention
from headlint.launch.prefilter import MARKDOWN_SUFFIXES
from headlint.workspace.files import Workspace


class Raised(NamedTuple):
    """A finding with the rule and the subject that it came from, and its severity under the settings."""

    rule: str
    severity: Severity
    finding: Finding
    subject: object


class RuleRunner:
    def __init__(self, settings: Settings, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.rules = registry.selected(settings)
        self._checks = [check for rule in self.rules.values() for check in rule.checks]

    def judge(self, document: Document) -> list[Raised]:
        """What the rules find in a document and in the geometries that it resolves to."""
        geometries = self.context.resolve(document)
        found = self.run([document, *geometries], document.file)
        for attention in (one for one in geometries if one.remote):
            found = self._with_family_errors(attention, found)
        with suppress(Unreadable):  # The rules on launches report a config that cannot be read.
            for saved, loaded, keys in self.context.plan.overrides(document):
                found += self._caused(saved, loaded, keys)
        return found

    def _with_family_errors(self, attention: Attention, found: list[Raised]) -> list[Raised]:
        """Add, as warnings, the errors of the family that stands in for a model's own code."""
        from headlint.engine.remote_code import as_likely, stand_in

        if not (built_in := stand_in(attention, self.context.reader.workspace)):
            return found
        file = attention.document.file
        known = {one.rule for one in found if one.subject is attention and one.severity is not Severity.NOTE}
        likely = [
            Raised(rule, self.severity(rule, Severity.WARNING, file.disk), as_likely(finding), attention)
            for check in self._checks
            if check.subject is Attention and check.rule not in known and not check.against
            for rule, severity, finding in self._guarded(check, built_in, file)
            if severity is Severity.ERROR and rule == check.rule
        ]
        return found + likely

    def _caused(self, saved: Document, loaded: Document, keys: Sequence[Key]) -> Iterator[Raised]:
        """The faults that a config has only as a launch overrides it, each at the override."""
        known = {(raised.rule, raised.finding.message) for raised in self.judge(saved)}
        for raised in self.judge(loaded):
            rule, finding = self.rules.get(raised.rule), raised.finding
            about_file = rule and (rule.is_against("history") or rule.is_against("weights"))
            if raised.severity is Severity.NOTE or about_file or (raised.rule, finding.message) in known:
                continue
            places = [span_of(at) for at in (finding.at, *filter(None, finding.related.values()))]
            key = next((key for place in places for key in keys if key.span == place), keys[0])
            related = {**finding.related, "in the config": finding.at}
            message = f"with this override, {finding.message}"
            yield raised._replace(
                finding=Finding(message, key, related, severity=finding.severity), subject=key.document
            )

    def judge_code(self, held: Contents, disk: Path) -> list[Raised]:
        """What the rules find in all that a file holds besides its documents."""
        return self.run(held.sites, TextFile.of(disk)) if held.sites else []

    def edited(self, workspace: Workspace) -> RuleRunner:
        """The same rules, for the files of an edited workspace."""
        other = copy(self)
        other.context = self.context.edited(workspace)
        return other

    def faults(self, all_raised: Iterable[Raised], disk: Path) -> Iterator[Raised]:
        """Those that a fix is to clear, and must not add to. Raises `InternalError`."""
        for raised in all_raised:
            if raised.rule == InternalError.rule:
                raise InternalError(raised.finding.message, span_of(raised.finding.at))
            loud = raised.severity is not Severity.NOTE or self._breaks_a_test(raised, disk)
            loud = loud and not self.ignores(raised.rule, disk)
            # Every fix differs from the base revision, so history cannot speak against one.
            if loud and not self.rules[raised.rule].is_against("history"):
                yield raised

    def _breaks_a_test(self, raised: Raised, disk: Path) -> bool:
        if raised.rule not in self.rules or not self.context.reader.workspace.is_test(disk):
            return False
        return Severity(raised.finding.severity or self.rules[raised.rule].severity) is not Severity.NOTE

    def ignores(self, rule: str, disk: Path) -> bool:
        patterns = [pattern for pattern, names in self.settings.per_path_ignores.items() if rule in names]
        return rule not in self.rules or self.settings.matches(patterns, disk)

    def severity(self, rule: str, usual: Severity, disk: Path) -> Severity:
        """A project's test suite runs its test files itself, and many are wrong on purpose."""
        is_test = self.context.reader.workspace.is_test(disk)
        if (
            usual is Severity.ERROR
            and disk.suffix.lower() in MARKDOWN_SUFFIXES
            and rule != InternalError.rule
        ):
            usual = Severity.WARNING  # Nothing runs a page.
        is_hushed = is_test and rule not in (InternalError.rule, RULE_FAILED.id)
        return Severity(self.settings.severity.get(rule, Severity.NOTE if is_hushed else usual))

    def run(self, subjects: Iterable[object], file: TextFile) -> list[Raised]:
        return [
            Raised(rule, self.severity(rule, severity, span_of(finding.at).file.disk), finding, subject)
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
                    span_of(place)
                if not isinstance(finding.repairs, Sequence) or {*map(type, finding.repairs)} - {Repair}:
                    raise TypeError("`repairs` must be a list of Repair")
                severity = Severity(finding.severity or check.severity)
                if (
                    severity is Severity.ERROR
                    and isinstance(subject, Attention)
                    and (not subject.stack.certain or defaults.is_overridden(self.context.reader, subject))
                ):
                    severity = Severity.WARNING
                yield check.rule, severity, finding
        except Unreadable as error:  # A file that the rule asked for, such as the weights.
            yield error.rule, Severity.ERROR, Finding(error.message, at=error.span)
        except Exception as error:
            if check.rule in registry.built_in() and not isinstance(error, UsageError):
                bug = InternalError.of(error, file.disk)
                yield bug.rule, Severity.ERROR, Finding(bug.message, at=bug.span)
            else:
                message = f"rule `{check.rule}` raised {described(error)}"
                yield RULE_FAILED.id, RULE_FAILED.severity, Finding(message, at=Span(file))
