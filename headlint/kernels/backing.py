"""Decides whether `headlint check` runs the smoke test."""

from collections.abc import Callable

from headlint.engine.settings import Settings
from headlint.geometry.attention import Attention


def measure_for_check(settings: Settings, geometries: Callable[[], list[Attention]]) -> None:
    return None
