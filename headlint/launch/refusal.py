"""A condition of an engine that a launch does not meet."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from headlint.core.document import Key
from headlint.geometry.attention import Attention, Quantity


class Refusal(NamedTuple):
    # Empty if it is not known.
    engine: str
    # The sizes at fault with their values, and what is wrong with them.
    reason: str
    # The option to change, by its name in the engine's table, and the key that sets it if one does.
    option: str
    key: Key | None
    # For a size: what it is a size of, its value, and the values that pass every condition.
    label: str
    size: int
    sizes: list[int]
    # Where the numbers that it meets are written, by their labels.
    causes: Mapping[str, Key | Quantity]
    attention: Attention | None
    # The command, or the key that shows a recipe to be a launch.
    start: Key
