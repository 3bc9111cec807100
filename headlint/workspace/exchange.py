"""A log in shared memory, through which forked processes tell each other what they have worked out."""

from __future__ import annotations

import json
import mmap
import multiprocessing
from typing import Any

# Pages that are never written cost nothing.
_BYTES = 64 << 20
_HEADER = 8


class Exchange:
    """The memory opens with the length of the log. Each entry is a line of JSON."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _BYTES)
        self._memory[:_HEADER] = _HEADER.to_bytes(_HEADER)
        self._lock = multiprocessing.get_context("fork").Lock()
        self._read = _HEADER

    def tell(self, entry: Any) -> None:
        """Add an entry. One that no longer fits is dropped, and the others work it out for themselves."""
        line = f"{json.dumps(entry)}\n".encode()
        with self._lock:
            start = int.from_bytes(self._memory[:_HEADER])
            if (end := start + len(line)) <= _BYTES:
                self._memory[start:end], self._memory[:_HEADER] = line, end.to_bytes(_HEADER)
                self._read = end if self._read == start else self._read

    def news(self) -> list[Any]:
        """Return the entries that this process has not seen."""
        with self._lock:
            start, self._read = self._read, int.from_bytes(self._memory[:_HEADER])
        return [json.loads(line) for line in self._memory[start : self._read].splitlines()]
