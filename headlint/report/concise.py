"""One line per finding."""

from collections.abc import Sequence

from headlint.engine.diagnostic import Diagnostic
from headlint.engine.settings import Settings
from headlint.readers.text import Span
from headlint.report.terminal import paint, printable


def render(diagnostics: Sequence[Diagnostic], settings: Settings) -> str:
    return "".join(f"{headline(one)}\n" for one in diagnostics)


def headline(one: Diagnostic) -> str:
    label = paint(f"{one.severity}[{one.rule}]", one.severity)
    return f"{paint(place(one.span), 'bold')}: {label} {printable(one.message)}"


def place(span: Span) -> str:
    return printable(f"{span.path}:{span.line}:{span.column}")
