"""What a rule yields."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from headlint.core.diagnostic import Severity
from headlint.core.document import Repair
from headlint.core.text import Span


class Located(Protocol):
    @property
    def span(self) -> Span: ...


@dataclass(frozen=True)
class Finding:
    """`related` maps labels to other places; `repairs` are proposals, best first."""

    message: str
    at: Located | Span
    related: Mapping[str, Located | Span | None] = field(default_factory=dict)
    repairs: Sequence[Repair] = ()
    # Where this finding is milder or graver than its rule.
    severity: Severity | None = None


def span_of(at: Located | Span) -> Span:
    return at if isinstance(at, Span) else at.span
