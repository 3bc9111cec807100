"""The tests that tell one framework's recipe from another's: `[!]KEY[|KEY...][=VALUE[|VALUE...]]`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from headlint.core.document import ABSENT, UNKNOWN, Key


def hold(conditions: Iterable[str], block: Key) -> bool | None:
    """Whether all of them hold, or None if that depends on a value that is unknown."""
    verdict: bool | None = True
    for condition in conditions:
        met = _met(condition.removeprefix("!"), block)
        if met is None:
            verdict = None
        elif met == condition.startswith("!"):
            return False
    return verdict


def names(condition: str) -> list[str]:
    return condition.partition("=")[0].split("|")


def _met(condition: str, block: Key) -> bool | None:
    values = [value for name in names(condition) if (value := _look_up(name, block)) is not ABSENT]
    if not (patterns := condition.partition("=")[2]):
        return bool(values)
    leaves = list(_leaves(values))
    words = ["null" if leaf is None else str(leaf).lower() for leaf in leaves if leaf is not UNKNOWN]
    if any(fnmatchcase(word, pattern) for word in words for pattern in patterns.lower().split("|")):
        return True
    return None if len(words) < len(leaves) else False


def _look_up(name: str, block: Key) -> Any:
    if name == ".":
        return block.name
    if name.startswith("../") and not block.path:
        return ABSENT
    if name.startswith("/"):
        return block.document.root.dotted(name[1:]).value
    return block.dotted(name).value


def _leaves(values: list[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list):
            yield from _leaves(value)
        elif not isinstance(value, dict):
            yield value
