"""What checking one file gave, and what it read."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

from headlint.core.coverage import Audit
from headlint.core.diagnostic import Severity
from headlint.workspace.record import Answer, Mark, Read, Reads


class Inputs(NamedTuple):
    """All that a result depends on, besides the settings."""

    reads: Collection[Read] = ()
    answers: Collection[Answer] = ()
    marks: Collection[Mark] = ()

    @classmethod
    def of(cls, whole: Reads) -> Inputs:
        """Gather a record and its parts."""
        reads, answers, marks = set[Read](), set[Answer](), set[Mark]()
        for record in whole.walk():
            reads.update(*record.reads.values())
            answers.update(record.answers.items())
            marks |= record.marks
        return cls(reads, answers, marks)

    def joined(self, *others: Inputs) -> Inputs:
        return Inputs(*(set[Any]().union(*parts) for parts in zip(self, *others, strict=True)))


class CheckResult(NamedTuple):
    inputs: Inputs
    # This is None where the cache keeps only the inputs.
    audit: Audit | None
    # Whether its findings propose repairs, which are tried only if the findings will be shown.
    has_repairs: bool = False

    @property
    def is_faulty(self) -> bool:
        findings = self.audit.findings if self.audit else ()
        return any(one.severity is not Severity.NOTE for one in findings)
