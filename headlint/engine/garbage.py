"""Collects garbage between files, where it costs least.

Python's own schedule scans each syntax tree several times, though a tree holds no cycle and needs no scan.
"""

from __future__ import annotations

import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Fewer new objects than this are not worth a scan.
_FEWEST_NEW = 800_000
# The old objects are scanned only when the blocks in use, at least this many, have grown by this factor.
_FEWEST_BLOCKS = 2_000_000
_GROWTH = 1.5
# Counting the blocks is too slow to do after every file.
_SECONDS_BETWEEN_COUNTS = 0.5
# Python 3.12 starts with a few hundred frozen objects. A call of `gc.freeze` leaves thousands.
_FROZEN_BY_PYTHON = 1000

_blocks_after_scan, _next_count = 0, 0.0


@contextmanager
def deferred() -> Iterator[None]:
    """Switch the automatic collector off. What the block leaves behind is old, and waits for a later one."""
    collect_if_due()
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            promote()
            gc.enable()


def promote() -> None:
    """Count all present objects as old, without a scan. A program that froze objects itself keeps them so."""
    if gc.get_freeze_count() < _FROZEN_BY_PYTHON:
        gc.freeze()
        gc.unfreeze()


def collect_new() -> None:
    gc.collect(0)


def collect_if_due() -> None:
    global _blocks_after_scan, _next_count
    if gc.get_count()[0] > _FEWEST_NEW:
        collect_new()
    if time.monotonic() > _next_count:
        if sys.getallocatedblocks() > _GROWTH * max(_blocks_after_scan, _FEWEST_BLOCKS):
            gc.collect()
            _blocks_after_scan = sys.getallocatedblocks()
        _next_count = time.monotonic() + _SECONDS_BETWEEN_COUNTS
