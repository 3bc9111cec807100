"""The answers of the project index, with what was read to give them."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import NamedTuple

from headlint.workspace.record import Answer, Question, Read, Reads

# The first bit and the width of each kind's part of a mask. An edit to a file's text often leaves its
# summary as it was, and then must not disturb the answers that rest on the summary alone.
_PARTS = {"summary": (512, 1024), "bytes": (256, 256)}
_OTHER_KINDS = (0, 256)
_ANY_READ = (1 << 1536) - 1


def mask_of(reads: Iterable[Read]) -> int:
    """Return a Bloom filter of what was asked. Two sets of reads whose masks share no bit share no read."""
    mask = 0
    for kind, path in {read[:2] for read in reads}:
        first, width = _PARTS.get(kind, _OTHER_KINDS)
        mask |= 1 << first + zlib.crc32(path.encode(errors="surrogatepass")) % width
    return mask


class Given(NamedTuple):
    """A stored answer. Thousands rest on much the same reads, so each has only a mask of its own."""

    digest: str | None
    mask: int
    # The other answers that it rests on.
    used: Collection[Answer]


@dataclass
class Answers:
    """Some answers, and all the reads behind them."""

    reads: set[Read] = field(default_factory=set)
    given: dict[Question, Given] = field(default_factory=dict)
    is_secret: bool = False

    def update(self, other: Answers) -> None:
        self.reads |= other.reads
        self.given |= other.given
        self.is_secret |= other.is_secret

    def without(self, changed: set[Read]) -> Answers:
        """Return those that cannot rest on these reads."""
        mask = mask_of(changed)
        kept = {question: one for question, one in self.given.items() if not one.mask & mask}
        return Answers(self.reads - changed, kept, self.is_secret)

    def whole_mask(self, answer: Answer, masks: dict[Answer, int]) -> int:
        """Return a mask of all that an answer rests on, through other answers too. `masks` remembers them."""
        if answer not in masks:
            masks[answer] = _ANY_READ
            if (known := self.given.get(answer[0])) and known.digest == answer[1]:
                masks[answer] = reduce(or_, (self.whole_mask(one, masks) for one in known.used), known.mask)
        return masks[answer]

    def present(
        self, question: Question, ask: Callable[[Question], str | None], changed: int = 0
    ) -> str | None:
        """Return the digest of an answer after the reads with this mask have changed.

        The question is asked again only if it rests on one of them, or on an answer that now differs.
        """
        known = self.given.get(question)
        if not known or known.mask & changed:
            return ask(question)
        holds = all(self.present(inner, ask, changed) == seen for inner, seen in known.used)
        return known.digest if holds else ask(question)


class Gatherer:
    """Turns the records of one workspace's answers into `Answers`. A shared record is walked once."""

    def __init__(self) -> None:
        self.pending: list[tuple[Question, str | None, Reads]] = []
        self._behind: dict[Reads, tuple[int, frozenset[Answer]]] = {}

    def take(self) -> Answers:
        """Return the answers that were given since the last call."""
        found, pending, self.pending = Answers(), self.pending, []
        for question, seen, record in pending:
            found.given[question] = Given(seen, *self._gathered(record, found))
        return found

    def _gathered(self, record: Reads, found: Answers) -> tuple[int, frozenset[Answer]]:
        if record not in self._behind:
            self._behind[record] = _ANY_READ, frozenset()  # This stands if the record is a part of itself.
            reads = set[Read]().union(*record.reads.values())
            found.reads |= reads
            found.is_secret |= "secret" in record.marks
            mask, used = mask_of(reads), frozenset(record.answers.items())
            for part in record.parts:
                inner, more = self._gathered(part, found)
                mask, used = mask | inner, used | more if more else used
            self._behind[record] = mask, used
        return self._behind[record]
