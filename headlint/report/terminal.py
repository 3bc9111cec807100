"""Colour, and text from checked files made harmless for a terminal or a CI log."""

import os
import sys

_CODES = {"error": "1;31", "warning": "1;33", "note": "1;36", "bold": "1", "dim": "2", "fix": "32"}


def paint(text: str, style: str) -> str:
    wanted = os.environ.get("FORCE_COLOR") or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if wanted and not os.environ.get("NO_COLOR") else text


def printable(text: str) -> str:
    """One line with no control character, and nothing that a CI runner would take for a command."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    text = text.replace("##[", "#\\x23[").replace("##vso[", "#\\x23vso[")
    return text.replace("::", "\\x3a:", 1) if text.lstrip().startswith("::") else text


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
