"""Failures that are expected, and so are reported without a traceback."""

from collections.abc import Iterable
from pathlib import Path

from headlint.core.text import Span, TextFile


class UsageError(Exception):
    """headlint could not run: bad flags or settings, or a missing path."""


class Unreadable(Exception):
    """A file that cannot be checked. It is reported as a finding of the rule named by `rule`."""

    rule = "not-checked"

    def __init__(self, message: str, span: Span) -> None:
        super().__init__(message, span)
        self.message, self.span = message, span


class Malformed(Unreadable):
    rule = "syntax-error"


def not_checked(disk: Path, cause: str) -> Unreadable:
    return Unreadable(f"not checked: {cause}", Span(TextFile.of(disk)))


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not known, with the nearest name or else all of them."""
    import difflib

    names = sorted(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"unknown {kind} `{name}`; did you mean `{close[0]}`?"
    return f"unknown {kind} `{name}`; the known ones are {', '.join(names)}"
