"""Spreads a long run over all cores, and shows its progress on a terminal."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any, TypeVar

from headlint.core.errors import UsageError
from headlint.engine import garbage

Done = TypeVar("Done")
Work = Callable[[Sequence[Path]], Done]
# It is entered for as long as a pool runs.
Sharing = Callable[[], AbstractContextManager[None]]

# A run that is over this soon, or has so few files left, gains nothing from a pool.
_SERIAL_SECONDS = 0.15
MANY_FILES = 16
_LARGEST_BATCH = 16
_QUIET_SECONDS = 1.0

# Forked workers inherit this, with the rules and tables that it has loaded by then.
_work: Work[Any]


def in_batches(files: Sequence[Path], work: Work[Done], sharing: Sharing, *, is_slow: bool) -> list[Done]:
    """Return what `work` makes of the files, in batches and in order. `is_slow` starts a pool at once."""
    found = []
    done, next_report, shown = 0, time.monotonic() + _QUIET_SECONDS, False
    try:
        with closing(_batches(files, work, sharing, is_slow)) as batches:
            for count, part in batches:
                found.append(part)
                done += count
                if time.monotonic() > next_report and sys.stderr.isatty():
                    print(f"\rChecked {done:,} of {len(files):,} files", end="", file=sys.stderr, flush=True)
                    next_report, shown = time.monotonic() + 0.1, True
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
    return found


def _batches(
    files: Sequence[Path], work: Work[Done], sharing: Sharing, is_slow: bool
) -> Generator[tuple[int, Done]]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # A fork can deadlock while other threads run, as in the server. A few files are not worth that risk.
    is_slow = is_slow and _is_only_thread()
    deadline = time.monotonic() + _SERIAL_SECONDS
    for index, file in enumerate(files):
        worthwhile = is_slow or (len(files) - index >= MANY_FILES and time.monotonic() > deadline)
        if worthwhile and cores > 1 and hasattr(os, "fork"):
            with sharing():
                yield from _pooled(files[index:], work, cores)
            return
        if index:  # The server checks one file at a time, and its answer must not wait for the collector.
            garbage.collect_if_due()
        yield 1, work([file])


def _is_only_thread() -> bool:
    import threading

    return threading.active_count() == 1


def _pooled(files: Sequence[Path], work: Work[Done], cores: int) -> Iterator[tuple[int, Done]]:
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    global _work
    _work = work
    size = max(1, min(_LARGEST_BATCH, len(files) // (cores * 16)))
    batches = [files[start : start + size] for start in range(0, len(files), size)]
    forking = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(min(cores, len(batches)), forking, _start_worker)
    try:
        yield from pool.map(_check_batch, batches)
    except BrokenProcessPool:
        raise UsageError("a worker process died, perhaps for lack of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    import signal
    from threading import Thread

    # Ctrl-C reaches the workers too, and then ends them at once with no traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, and they would hold its output open for ever."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _check_batch(files: Sequence[Path]) -> tuple[int, Any]:
    garbage.collect_if_due()
    return len(files), _work(files)
