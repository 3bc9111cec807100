"""One line per finding: its place and its headline."""

from collections.abc import Sequence

from headlint.core.diagnostic import Diagnostic
from headlint.core.settings import Settings
from headlint.core.text import Span, printable
from headlint.report.clauses import clauses
from headlint.report.terminal import paint


def render(diagnostics: Sequence[Diagnostic], settings: Settings) -> str:
    return "".join(f"{headline(one)}\n" for one in diagnostics)


def headline(one: Diagnostic) -> str:
    return f"{paint(place(one.span), 'bold')}: {verdict(one)}"


def verdict(one: Diagnostic) -> str:
    label = paint(f"{one.severity}[{one.rule}]", one.severity)
    return f"{label} {printable(clauses(one.message)[0])}"


def place(span: Span) -> str:
    return printable(f"{span.path}:{span.line}:{span.column}")
