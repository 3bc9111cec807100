"""Colour, and text from checked files made harmless for a terminal or a CI log."""

import os
import sys

_CODES = {"error": "1;31", "warning": "1;33", "note": "1;36", "bold": "1", "dim": "2", "fix": "32"}


def paint(text: str, style: str) -> str:
    wanted = os.environ.get("FORCE_COLOR") or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if wanted and not os.environ.get("NO_COLOR") else text


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"
