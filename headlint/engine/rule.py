"""What a rule is, and what it yields."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from headlint.core.diagnostic import Severity
from headlint.core.finding import Finding
from headlint.geometry.attention import Attention

if TYPE_CHECKING:
    from headlint.engine.context import Context

# What a rule compares a model with, where the engine has to know.
Evidence = Literal["history", "weights", "kernels"]


class Check(NamedTuple):
    rule: str
    severity: Severity
    subject: type
    function: Callable[[Any, Context], Iterable[Finding]]
    against: Evidence | None = None


class Example(NamedTuple):
    """A small file that shows a rule at work. Explanations print it, and the tests run it."""

    text: str
    found: bool
    name: str = "config.json"

    @classmethod
    def passes(cls, **keys: object) -> Example:
        return cls(_config(keys), found=False)

    @classmethod
    def fails(cls, **keys: object) -> Example:
        return cls(_config(keys), found=True)


def _config(keys: Mapping[str, object]) -> str:
    import json

    return json.dumps(keys)


class Rule(NamedTuple):
    id: str
    severity: Severity
    explanation: str
    checks: Sequence[Check] = ()
    examples: Sequence[Example] = ()

    @property
    def summary(self) -> str:
        return self.explanation.partition("\n")[0]

    def is_against(self, evidence: Evidence) -> bool:
        return any(check.against == evidence for check in self.checks)


Function = TypeVar("Function", bound=Callable[[Any, "Context"], Iterable[Finding]])


def rule(
    id: str, *, severity: Severity, on: type = Attention, against: Evidence | None = None
) -> Callable[[Function], Function]:
    """Make `check(subject, context)` a rule about `Attention`, `Document` or `Site` subjects.

    The module's docstring explains the rule. Functions in one module may share an id.
    """

    def mark(function: Function) -> Function:
        vars(function)["headlint_check"] = Check(id, Severity(severity), on, function, against)
        return function

    return mark
