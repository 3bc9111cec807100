"""What the project index knows of each file, by the file's content."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from headlint.workspace.record import digest_of

if TYPE_CHECKING:
    from headlint.workspace.exchange import Exchange

# A file is met as it is saved, as it was at the base revision, and as it is on another branch.
_MOST_VERSIONS = 3

# The function, the path, the digest of the file's content, and the summary as JSON.
Row = tuple[str, str, str, str]


class StoredSummary:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def digest(self) -> str:
        return digest_of(self.text)

    @cached_property
    def data(self) -> Any:
        """It is always read back from JSON, so that a fresh summary equals a cached one."""
        return json.loads(self.text)


class Summaries:
    def __init__(self) -> None:
        self._known: dict[tuple[str, str], dict[str, StoredSummary]] = {}
        self._exchange: Exchange | None = None

    def find(self, function: str, path: str, content: str) -> StoredSummary | None:
        if self._exchange and content not in self._known.get((function, path), ()):
            self.restore(self._exchange.news())
        versions = self._known.get((function, path), {})
        if found := versions.pop(content, None):
            versions[content] = found  # The version that was used last is dropped last.
        return found

    def add(self, row: Row) -> None:
        self.restore([row])
        if self._exchange:
            self._exchange.tell(row)

    def restore(self, rows: Iterable[Row]) -> None:
        for function, path, content, text in rows:
            versions = self._known.setdefault((function, path), {})
            versions[content] = versions.get(content) or StoredSummary(text)
            if len(versions) > _MOST_VERSIONS:
                del versions[next(iter(versions))]

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Share the summaries with the processes that are forked in this block, so each is made once."""
        from headlint.workspace.exchange import Exchange

        outer, self._exchange = self._exchange, self._exchange or Exchange()
        try:
            yield
            self.restore(self._exchange.news())
        finally:
            self._exchange = outer

    def rows(self) -> list[Row]:
        known = self._known.items()
        return [(*key, content, one.text) for key, versions in known for content, one in versions.items()]
