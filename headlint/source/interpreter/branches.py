"""Conditions that cannot be decided. Each path is followed, and only what they agree on is kept.

All state lives in dicts, and the journal lists each change, so a path is a set of changes. One that leaves
by `return`, `break` or `continue` is parked until the others reach the place where it goes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from headlint.source import aliases, sequences, sizes
from headlint.source.execution import Execution, Flow, Path, Thrown
from headlint.source.interpreter.joins import join
from headlint.source.values import (
    UNSET,
    Dictionary,
    Gap,
    Imported,
    Instance,
    Items,
    Null,
    Partial,
    Size,
    Tensor,
    Unknown,
    Value,
)


def truth(run: Execution, value: Value) -> bool | None:
    """Return whether the value counts as true, or None if that is not known."""
    if value is None or isinstance(value, (bool, str)):
        return bool(value)
    if isinstance(value, Size):
        found = sizes.number(value)
        if found is not None:
            run.compared.append(value)
        return None if found is None else bool(found)
    if isinstance(value, (Items, Dictionary)):
        if isinstance(value, Dictionary) and value.is_bag and not value.entries:
            return None
        if isinstance(value, Items) and value.kind == "iterator":
            return True
        items = sequences.listed(value)
        return True if any(not isinstance(item, Gap) for item in items) else None if items else False
    if isinstance(value, Instance) and value.cls:
        at = run.at(value.cls.node)
        found_by = (run.special(value, name, at) for name in ("__bool__", "__len__"))
        answer = next((one for one in found_by if one is not UNSET), UNSET)
        return True if answer is UNSET else truth(run, answer)
    if isinstance(value, Partial) and value.positional and isinstance(value.positional[0], Unknown):
        return None  # `args.half` was taken for a tensor's method, and may be a flag.
    return None if isinstance(value, (Unknown, Tensor, Imported)) else not isinstance(value, Null)


def either(run: Execution, *ways: Callable[[], Flow], narrows: bool = False) -> Flow:
    """Follow each way from the present state. `narrows` says that the condition asked about a config."""
    mark, paths, errors = len(run.journal), [], []
    refusals, depth = run.log.refusals, run.undecided
    first, all_refuse = len(refusals), True
    run.undecided += 1
    run.narrowed += narrows
    try:
        for way in ways:
            try:
                before = len(refusals)
                paths.append(set_aside(run, way(), mark))
                all_refuse = all_refuse and any(one.depth == depth + 1 for one in refusals[before:])
            except Thrown as error:
                run.risks += 1
                errors.append(error)
                set_aside(run, None, mark)
    finally:
        run.undecided -= 1
        run.narrowed -= narrows
    if all_refuse and paths and ways[1:]:  # It fails or raises whichever way the condition goes.
        refusals[first:] = [
            one._replace(certain=not depth, depth=depth) if one.depth == depth + 1 else one
            for one in refusals[first:]
        ]
    if not paths:
        raise errors[0] if len({one.kinds for one in errors}) == 1 else Thrown()
    flows = [path.flow for path in paths]
    flow = None if None in flows else flows[0]
    for path in paths:
        if path.flow != flow:
            path.narrows = narrows
            park(run, path)
    _merge(run, [path for path in paths if path.flow == flow])
    return flow


def any_value(run: Execution, *ways: Callable[[], Value], narrows: bool = False) -> Value:
    """Like `either`, for expressions. Return the join of their values."""
    values: list[Value] = []
    either(run, *(partial(lambda way: values.append(way()), way) for way in ways), narrows=narrows)
    found: Value = reduce(join, values)
    return found


def for_each_arm(
    run: Execution, arms: Sequence[Value], action: Callable[[Value], Value], operands: Sequence[Value] = ()
) -> Value:
    """Do something with a value that is one of `arms`.

    The condition that chose the arm may also have chosen this path or another operand. If it may have, a
    refusal counts only when every arm gives one.
    """
    refusals, counts = run.log.refusals, []
    mark = len(refusals)

    def way(arm: Value) -> Value:
        before, value = len(refusals), action(arm)
        counts.append(len(refusals) - before)
        return value

    found = any_value(run, *(partial(way, arm) for arm in arms))
    if not all(counts) and (run.undecided or any(map(aliases.arms, operands))):
        del refusals[mark:]
    return found


def until(run: Execution, target: Flow, action: Callable[[], Flow]) -> Flow:
    """Follow `action`, and go on with all the paths that finish it or that leave it by `target`."""
    start, flow, is_alive = len(run.parked), None, True
    try:
        flow = action()
    except Thrown:
        if all(path.flow != target for path in run.parked[start:]):
            raise
        run.risks += 1
        is_alive = False
    if len(run.parked) == start or not (paths := [one for one in run.parked[start:] if one.flow == target]):
        return None if flow == target else flow
    present = set_aside(run, flow, min(path.mark for path in paths))
    unpark(run, paths)
    if is_alive and flow in (None, target):
        paths.append(present)
    elif is_alive:
        park(run, present)
    _merge(run, paths)
    return None


def set_aside(run: Execution, flow: Flow, mark: int) -> Path:
    """Return the present state as a path, and go back to the state at `mark`."""
    journal = run.journal
    if len(journal) == mark:
        return Path(flow, mark, {})
    for path in run.parked:
        if path.mark > mark:
            # It is now described from the earlier state. Later writes hold the values that it saw.
            for place, key, old in journal[path.mark :]:
                path.changes.setdefault((id(place), key), (place, key, old))
            for place, key, _ in journal[mark : path.mark]:
                path.changes.setdefault((id(place), key), (place, key, place.get(key, UNSET)))
            path.mark = mark
    changes = {(id(place), key): (place, key, place.get(key, UNSET)) for place, key, _ in journal[mark:]}
    run.undo(mark)
    return Path(flow, mark, changes)


def park(run: Execution, path: Path) -> None:
    """Until the path is taken up again, code runs only if that path was not taken."""
    run.parked.append(path)
    run.undecided += 1
    run.narrowed += path.narrows


def unpark(run: Execution, paths: Sequence[Path]) -> None:
    for path in paths:
        run.parked.remove(path)
        run.undecided -= 1
        run.narrowed -= path.narrows


def resume(run: Execution, path: Path) -> None:
    _merge(run, [path])


def _merge(run: Execution, paths: Sequence[Path]) -> None:
    """Go on with what the paths agree on. They all start from the present state."""
    slots, born = {slot: write for path in paths for slot, write in path.changes.items()}, id(run.born)
    for slot, (place, key, value) in slots.items():
        old = place.get(key, UNSET)
        if len(paths) > 1:
            # An object has no state on a path that did not make it.
            birth, makers = (born, key if place is run.born else slot[0]), None
            if birth in slots:
                makers = [one for one in paths if one.changes.get(birth, _ABSENT)[2] is not UNSET]
            values = [one.changes[slot][2] if slot in one.changes else old for one in makers or paths]
            value = agreed(run, place, key, values)
        if value is not old:
            run.store(place, key, value)


_ABSENT = (None, None, UNSET)


def agreed(run: Execution, place: dict[Any, Any], key: Any, values: list[Any]) -> Any:
    """Return what one variable, field or key holds, given what it holds on each path."""
    first = values[0]
    if first is values[-1] and all(value is first for value in values):
        return first
    known = [value for value in values if value is not UNSET]
    if place is run.born:
        return known[0]
    if key == "is" and type(known[0]) in (tuple, Size):  # What one path learnt of a shape may not hold.
        alike = (
            len(one) == len(known[0]) if type(one) is tuple else sizes.equal(one, first) for one in known
        )
        return first if len(known) == len(values) and all(alike) else UNSET
    if id(place) in run.states and key != "items" and key != "others":
        return {"rest": "open" if "open" in known else "spare", "open": True, "is_lost": True}.get(key)
    found = reduce(join, known)
    # A path on which a variable is not bound fails if it reads it. A key or a field may be asked for.
    is_variable = place is run.frame.variables and not run.frame.is_class_body
    if len(known) == len(values) or is_variable or place is run.frame.module.variables:
        return found
    is_fixed = isinstance(found, tuple) or (type(found) is Unknown and found.is_volatile)
    return found if is_fixed else aliases.one_of(found, UNSET)
