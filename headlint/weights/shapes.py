"""Finds the weights of a geometry. Every run asks, so the rest is imported only when there are some."""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from headlint.geometry.attention import Attention
from headlint.readers.text import Unreadable
from headlint.weights import files

if TYPE_CHECKING:
    from headlint.weights.fit import Weights as Weights
    from headlint.weights.towers import Tower


class WeightsReader:
    def __init__(self) -> None:
        # Rules and repairs ask about one config many times, and then never again.
        self._beside = lru_cache(maxsize=8)(_towers_beside)

    def of(self, attention: Attention) -> Weights | None:
        """None if no saved layers can be told to be this geometry's. Raises `Unreadable`."""
        config = attention.document.file.disk
        if not files.has_checkpoint(config.name):
            return None
        towers = self._beside(config)
        if isinstance(towers, Unreadable):
            raise towers.with_traceback(None)
        if not towers:
            return None
        from headlint.weights.pairing import weights_of

        return weights_of(attention, towers)


def _towers_beside(config: Path) -> list[Tower] | Unreadable:
    try:
        names = [name for name in os.listdir(config.parent) if ".safetensors" in name]  # noqa: PTH208
    except OSError:
        return []
    if not names or not (entry := files.checkpoint(config.name, names)):
        return []
    from headlint.weights.checkpoint import tensors_in
    from headlint.weights.towers import towers_of

    try:
        return towers_of(entry, tensors_in(config.parent / entry))
    except Unreadable as error:
        return error
