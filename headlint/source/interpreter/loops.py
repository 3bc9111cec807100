"""Loops. One is unrolled while that is cheap, and the rest of it is followed to a fixed point."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from headlint.readers.python_syntax import walk
from headlint.source import aliases, sequences, sizes
from headlint.source.events import Log
from headlint.source.execution import Execution, Flow, Thrown
from headlint.source.interpreter.branches import agreed, either, until
from headlint.source.interpreter.joins import join, summary, widened
from headlint.source.shapes import ops
from headlint.source.syntax.pieces import kept_on_node
from headlint.source.values import UNSET, At, Gap, Instance, Items, Size, Tensor, Unknown, Value

# A loop over no more items than this is unrolled whatever it costs. A `range` mostly makes equal layers.
_MOST_PASSES = 16
_PASSES = {"entries": sequences.LONGEST, "range": 3, "list": 8}
_MOST_STAGES = 8
_MOST_HEAP_PASSES = 4
# A longer loop is unrolled while each pass, and all together, take no more steps than these.
CHEAP_PASS = 24
_CHEAP_LOOP = 600


def iterated(run: Execution, value: Value, at: At) -> sequences.Run:
    """Return what iterating over the value gives."""
    if isinstance(value, Tensor) and not (value := ops.as_tensor(value)).lead and len(value.dims) > 1:
        row, rows = ops.with_dims(value, value.dims[1:]), sizes.whole(value.dims[0])
        return (row,) * rows if rows is not None and 0 <= rows <= _MOST_PASSES else (row, Gap())
    if isinstance(value, Instance) and (made := run.special(value, "__iter__", at)) is not UNSET:
        if not isinstance(made, Instance):
            return iterated(run, made, at)
        fixed_point(run, lambda: run.use(run.special(made, "__next__", at)))
    if (arms := aliases.arms(value)) and all(type(one) is Items and one.kind == "list" for one in arms):
        found = sequences.listed(arms[0])
        for arm in arms[1:]:
            found = join(found, sequences.listed(arm))
        return found
    items = sequences.listed(value)
    is_unordered = isinstance(value, Items) and value.kind == "set" and len(items) > 1
    return (sequences.blurred(items),) if is_unordered else items


def for_each(run: Execution, iterable: Value, body: Callable[[Value], Flow], loop: ast.AST, at: At) -> Flow:
    """Follow `body` for each item. The caller takes up the paths that leave by `break`."""
    items, kind = iterated(run, iterable, at), getattr(iterable, "kind", "")
    most = _MOST_STAGES if kind == "range" and _indexes(loop) else _PASSES.get(kind, _MOST_PASSES)
    is_short = len(sequences.leading(items)) <= most and (kind == "entries" or Gap not in map(type, items))
    index, budget = 0, _Budget(run)
    while index < len(items) and not isinstance(item := items[index], Gap):
        if not budget.allows_pass() and not (is_short and index < most and not run.is_quiet):
            break
        if flow := until(run, "continue", partial(body, item)):
            return flow
        index += 1
        items = sequences.listed(iterable) if kind == "list" else items  # The body may have changed it.
    if index >= len(items):
        return None

    def any_pass() -> Flow:
        rest = sequences.listed(iterable) if kind == "list" else items[index:]
        only = rest[0].sample if len(rest) == 1 and isinstance(rest[0], Gap) and kind != "list" else None
        return body(only if kind == "entries" and only else aliases.maybe(*rest))

    fixed_point(run, any_pass, budget.mark if index and kind != "entries" else None)
    return None


def while_true(run: Execution, test: Callable[[], bool | None], body: Callable[[], Flow]) -> Flow:
    """Follow `body` while `test` holds. The caller takes up the paths that leave by `break`."""
    budget, has_run = _Budget(run), False
    while (verdict := test()) and budget.allows_pass():
        if flow := until(run, "continue", body):
            return flow
        has_run = True
    if verdict is False:
        return None
    verdicts: set[bool | None] = {verdict}

    def any_pass() -> Flow:
        if flow := until(run, "continue", body):
            return flow
        verdicts.add(test())
        return None

    fixed_point(run, any_pass, budget.mark if has_run else None)
    if verdicts == {True}:
        raise Thrown(frozenset())  # No path leaves by the test.
    return None


class _Budget:
    def __init__(self, run: Execution) -> None:
        self._run, self._start = run, run.steps + run.effort
        self._last = self._start
        # The length of the journal when the latest pass began.
        self.mark = len(run.journal)

    def allows_pass(self) -> bool:
        self._run.step()
        now, before = self._run.steps + self._run.effort, self._last
        if now - before > CHEAP_PASS or now - self._start > _CHEAP_LOOP:
            self._last = now
            return False
        self._last, self.mark = now, len(self._run.journal)
        return True


def fixed_point(run: Execution, body: Callable[[], Flow], since: int | None = None) -> None:
    """Leave the state as any number of passes of `body` may leave it.

    `since` is the journal's length before a pass that was already followed. Only one pass records events:
    the others run on values that are too vague to say more.
    """
    loose: set[tuple[int, Any]] = set()
    saved = run.log, run.is_quiet
    if since is not None:
        _widen(run, min(since, len(run.journal)), loose)
        run.log, run.is_quiet = Log(), True
    try:
        for passes in count(1):
            run.step()
            mark = len(run.journal)
            either(run, partial(until, run, "continue", body), lambda: None)
            grown = _widen(run, mark, loose)
            # Each pass may make an object that the next one changes, which would never end.
            if not grown or (passes >= _MOST_HEAP_PASSES and id(run.frame.variables) not in grown):
                return
            run.log, run.is_quiet = Log(), True
    finally:
        run.log, run.is_quiet = saved


def _widen(run: Execution, mark: int, loose: set[tuple[int, Any]]) -> set[int]:
    """Make what has changed since `mark` cover its earlier value. Return the scopes that lost something."""
    before: dict[tuple[int, Any], tuple[dict[Any, Any], Any]] = {}
    for place, key, old in run.journal[mark:]:
        before.setdefault((id(place), key), (place, old))
    grown = set()
    for slot, (place, old) in before.items():
        key = slot[1]
        new = place.get(key, UNSET)
        if new is old or place is run.born or (id(run.born), slot[0]) in before or key == "is":
            continue
        if old is UNSET and place is run.frame.variables and not aliases.is_shared(new):
            run.store(place, key, Unknown(key))  # The pass that set it could only have read it as unknown.
        else:
            run.store(place, key, new := widened(agreed(run, place, key, [old, new])))
            # A symbol that was not made here may be known to equal another, which no longer holds.
            is_first = slot not in loose and (type(old) is Size or getattr(old, "size", None))
            # Nothing reads the items of a comprehension before it ends.
            if (is_first or summary(new) != summary(old)) and place.get("kind") != "iterator":
                grown.add(slot[0])
        loose.add(slot)
    return grown


@kept_on_node
def _indexes(loop: ast.AST) -> bool:
    """Return whether the loop looks something up by its counter, as one over the stages of a model does."""
    targets = [one.target for one in getattr(loop, "generators", [loop])]
    counters = {one.id for one in targets if isinstance(one, ast.Name)}
    keys = (one.slice for one in walk(loop) if isinstance(one, ast.Subscript))
    return any(getattr(part, "id", None) in counters for key in keys for part in walk(key))
