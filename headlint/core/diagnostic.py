"""A finding as it is reported: with its rule, its final severity and its fix."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from headlint.core.document import Edit
from headlint.core.text import Span


class Severity(StrEnum):
    NOTE = "note"
    WARNING = "warning"
    ERROR = "error"

    def reaches(self, threshold: Severity) -> bool:
        order = list(Severity)
        return order.index(self) >= order.index(threshold)


class Related(NamedTuple):
    span: Span
    message: str


class Fix(NamedTuple):
    title: str
    safe: bool
    edits: tuple[Edit, ...]
    # What the edits do, if the title goes on to mention other ways.
    action: str = ""
    # Those other ways, for an editor to offer.
    alternatives: tuple[Fix, ...] = ()


@dataclass(frozen=True)
class Diagnostic:
    """A finding as it is reported."""

    rule: str
    severity: Severity
    span: Span
    message: str
    related: tuple[Related, ...] = ()
    fix: Fix | None = None
    # The same from run to run while the finding stays at its key, whatever happens to line numbers.
    fingerprint: str = ""
    # The fingerprint of the finding that leads, where one value breaks several rules.
    follows: str | None = None
    # What it stands at, such as a key. Equal findings in one file share this, and differ in fingerprint.
    anchor: str = ""
    # Whether its rule compared the model with the saved weights.
    from_weights: bool = False

    @property
    def path(self) -> str:
        return self.span.path

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def column(self) -> int:
        return self.span.column


def fails(diagnostics: Iterable[Diagnostic], fail_on: str) -> bool:
    return any(one.severity.reaches(Severity(fail_on)) for one in diagnostics)


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Sorted by place, each once: a config and a script that loads it can lead to the same finding."""
    distinct: dict[tuple[str, int, str, str], Diagnostic] = {}
    for one in diagnostics:
        identity = (one.path, one.span.start, one.rule, one.message)
        if identity not in distinct or (one.fix and not distinct[identity].fix):
            distinct[identity] = one
    return [distinct[identity] for identity in sorted(distinct)]
