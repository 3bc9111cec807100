"""Lets code recurse over a syntax tree, however long its chains are."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Each `elif` and each term of a sum is one level deeper.
_RECURSION_LIMIT = 12_000


@contextmanager
def deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
