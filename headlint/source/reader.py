"""Reads a Python file."""

from pathlib import Path

from headlint.engine.contents import Contents
from headlint.engine.settings import Settings


def read(disk: Path, settings: Settings) -> Contents:
    return Contents()
