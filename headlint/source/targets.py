"""The classes that a recipe's `_target_` names."""

from pathlib import Path

from headlint.geometry.family import Family


def family_of(target: str, near: Path) -> Family | None:
    """How the class at the dotted path `target` reads geometry, if its source lies at or above `near`."""
    return None
