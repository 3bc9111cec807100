"""The results that a workspace remembers."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

from headlint.workspace.record import Reads

# A function with its arguments, and what it returned or raised with what it read.
Call = tuple[Any, ...]
Remembered = tuple[Any, Reads]

# However heavy the results are, this many fit.
_FEWEST = 8


class Memo:
    """A cache that drops the least recently used results, once they are too many or weigh too much."""

    def __init__(self, most: int, heaviest: int = 0) -> None:
        self.results: OrderedDict[Call, Remembered] = OrderedDict()
        self._most, self.heaviest = most, heaviest
        self._weights: dict[Call, int] = {}
        self._weight = 0

    def add(self, call: Call, result: Remembered, weight: int) -> None:
        self.results[call] = result
        if weight and call not in self._weights:
            self._weights[call] = weight = min(weight, self.heaviest // _FEWEST)
            self._weight += weight
        while len(self.results) > self._most or self._weight > self.heaviest:
            self._weight -= self._weights.pop(self.results.popitem(last=False)[0], 0)
