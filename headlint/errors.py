"""Failures that are expected, and so are reported without a traceback."""

from collections.abc import Iterable


class UsageError(Exception):
    """headlint could not run: bad flags or settings, or a missing path."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not known, with the nearest name or else all of them."""
    import difflib

    names = sorted(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"unknown {kind} `{name}`; did you mean `{close[0]}`?"
    return f"unknown {kind} `{name}`; the known ones are {', '.join(names)}"
