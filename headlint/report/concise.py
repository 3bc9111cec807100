"""One line per finding."""

from collections.abc import Sequence

from headlint.core.diagnostic import Diagnostic
from headlint.core.settings import Settings
from headlint.core.text import Span, printable
from headlint.report.terminal import paint


def render(diagnostics: Sequence[Diagnostic], settings: Settings) -> str:
    return "".join(f"{headline(one)}\n" for one in diagnostics)


def headline(one: Diagnostic) -> str:
    label = paint(f"{one.severity}[{one.rule}]", one.severity)
    return f"{paint(place(one.span), 'bold')}: {label} {printable(one.message)}"


def place(span: Span) -> str:
    return printable(f"{span.path}:{span.line}:{span.column}")
