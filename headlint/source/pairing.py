"""Which configs a Python file will meet, and the reverse."""

from pathlib import Path

from headlint.engine.settings import Settings


def companions(files: list[Path], settings: Settings) -> list[Path]:
    """The Python files that the configs among `files` can break."""
    return []
