"""A config beside what headlint makes of it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from families.keys import Entry
from families.trial import STAGES, Config, Outcome
from headlint.core.document import Document
from headlint.core.text import TextFile
from headlint.geometry.attention import Attention
from headlint.geometry.build import build
from headlint.geometry.family import Family, Stack, Tie
from headlint.geometry.layers import FULL, NONE
from headlint.geometry.needs import NEEDS, WAIVERS
from headlint.geometry.table import stack_from
from headlint.geometry.ties import BrokenTie, broken_tie
from headlint.readers.json_file import JsonLocator

_NOWHERE = TextFile(Path("config.json"), "config.json", "{}")


def stack_of(entry: Entry) -> Stack:
    """As far as it has been measured."""
    stack = stack_from(entry)
    if set(stack.layer_pattern) == {NONE}:
        return stack
    # A shrunk hybrid was seen to attend, wherever its pattern says it does.
    return replace(stack, layer_pattern=[FULL if kind == NONE else kind for kind in stack.layer_pattern])


@dataclass(eq=False)
class Case:
    config: Config
    stack: Stack
    # As if it ran, until it has been tried.
    outcome: Outcome = field(default_factory=Outcome)

    @cached_property
    def rows(self) -> list[Attention]:
        document = Document(_NOWHERE, "json", self.config, JsonLocator(_NOWHERE))
        return build(document.root, Family("", [self.stack]), self.stack)

    @cached_property
    def corners(self) -> list[frozenset[str]]:
        """For each row, the waivers that would apply to it."""
        return [frozenset(name for name, holds in WAIVERS.items() if holds(row)) for row in self.rows]

    @cached_property
    def lacking(self) -> dict[str, list[frozenset[str]]]:
        """Per need, the corners of the rows that lack it."""
        rows = list(zip(self.rows, self.corners, strict=True))
        found = {need: [corners for row, corners in rows if not met(row)] for need, met in NEEDS.items()}
        return {need: corners for need, corners in found.items() if corners}

    @cached_property
    def hopeless(self) -> bool:
        """Whether it is an error in every family, and so says nothing about this one."""
        return any(uneven_groups(row) or _no_room(row) for row in self.rows)

    @property
    def progress(self) -> int:
        return STAGES.index(self.outcome.failed) if self.outcome.failed else len(STAGES)

    def lacks(self, need: str, waivers: list[str]) -> bool:
        return any(corners.isdisjoint(waivers) for corners in self.lacking.get(need, ()))

    def broken(self, tie: Tie) -> BrokenTie | None:
        return next(filter(None, (broken_tie(row, tie) for row in self.rows)), None)


def uneven_groups(row: Attention) -> bool:
    return bool(not row.kv_rank and row.heads and row.kv_heads and row.heads.value % row.kv_heads.value)


def _no_room(row: Attention) -> bool:
    return bool(row.splits_width and row.width and row.heads and row.heads.value > row.width.value)


def rotates_nothing(row: Attention) -> bool:
    return bool(row.rotary_fraction and row.head_dim and not row.rotary_dim)
