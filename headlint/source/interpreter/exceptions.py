"""`raise`, `assert`, `try` and `with`."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from headlint.readers.python_syntax import walk
from headlint.source import aliases, records, sequences
from headlint.source.execution import SIZE_ERRORS, Execution, Flow, Thrown, Write, kinds_of
from headlint.source.interpreter import classes, effects, summaries
from headlint.source.interpreter.branches import agreed, either, resume, set_aside, truth, unpark
from headlint.source.interpreter.conditions import condition
from headlint.source.interpreter.expressions import evaluate
from headlint.source.values import UNSET, At, Class, Imported, Instance, Items, Unknown, Value

EVERYTHING = frozenset({"BaseException"})
# The code is wrong on purpose inside these.
_EXPECTS_FAILURE = ("raises", "assertRaises", "assertRaisesRegex")


class Handler(NamedTuple):
    # The names of the classes that it catches, or None if they are not known.
    catches: frozenset[str] | None
    body: Callable[[], Flow]
    # False if it always raises or exits, and so hides nothing.
    recovers: bool = True


def names_of(value: Value) -> frozenset[str] | None:
    """Return the names of the classes in an `except` clause, or None if some are not known."""
    kinds = sequences.listed(value) if isinstance(value, Items) else (value,)
    found = [
        one.name if isinstance(one, Class) else one.path.rpartition(".")[2]
        for one in kinds
        if isinstance(one, (Class, Imported))
    ]
    return frozenset(found) if len(found) == len(kinds) else None


def _ancestry(run: Execution, value: Value) -> frozenset[str] | None:
    if isinstance(value, Imported):
        error = getattr(builtins, value.path.removeprefix("builtins."), None)
        return kinds_of(error) if isinstance(error, type) and issubclass(error, BaseException) else None
    if not isinstance(value, Class):
        return None
    found = frozenset(one.name for one in classes.prepared(run, value).lineage)
    for base in value.foreign_bases:
        if not (inherited := _ancestry(run, Imported(base))):
            return None
        found |= inherited
    return found


def follow_raise(run: Execution, node: ast.Raise) -> Flow:
    made = node.exc
    kinds = _ancestry(run, evaluate(run, made.func if isinstance(made, ast.Call) else made)) if made else None
    if made and run.caught and not run.compared:
        evaluate(run, made)  # Its arguments may have effects that the handler sees.
    return stop(run, node, "this check", kinds)


def follow_assert(run: Execution, node: ast.Assert) -> Flow:
    saved = run.compared, run.guarded_by_config
    run.compared = []
    try:
        verdict, run.guarded_by_config = condition(run, node.test)
        run.risks += verdict is None
        return stop(run, node.test, "this assertion", kinds_of(AssertionError)) if verdict is False else None
    finally:
        run.compared, run.guarded_by_config = saved


def stop(run: Execution, node: ast.stmt | ast.expr, operation: str, kinds: frozenset[str] | None) -> Flow:
    if not run.catches(kinds):
        if run.compared:
            # It goes on as if the check had passed, to see what the numbers are for.
            run.refuse(run.at(node), operation, "condition", *run.compared)
            return None
        run.log.rejected |= run.guarded_by_config
    raise Thrown(kinds)


def follow_try(run: Execution, node: ast.Try) -> Flow:
    def handle(handler: ast.ExceptHandler) -> Flow:
        if handler.name:
            run.assign(ast.copy_location(ast.Name(handler.name, ast.Store()), handler), Unknown())
        return run.execute(handler.body)

    def attempt() -> Flow:
        handlers = [
            Handler(
                names_of(evaluate(run, one.type)) if one.type else EVERYTHING,
                partial(handle, one),
                summaries.recovers(one),
            )
            for one in node.handlers
        ]
        body, rest = partial(run.execute, node.body), partial(run.execute, node.orelse)
        return guarded(run, body, handlers, rest) if handlers else body()

    return finishing(run, attempt, partial(run.execute, node.finalbody)) if node.finalbody else attempt()


def guarded(
    run: Execution, body: Callable[[], Flow], handlers: Sequence[Handler], rest: Callable[[], Flow]
) -> Flow:
    """Follow `body` and then `rest`, and each handler that an exception in `body` may reach."""
    saved, (risks, consulted, mark) = run.caught, (run.risks, run.consulted, len(run.log.records))
    hidden = [EVERYTHING if one.catches is None else one.catches for one in handlers if one.recovers]
    run.caught = saved.union(*hidden)
    try:
        flow, thrown, held = _watching(run, body)
        if hidden and run.catches(SIZE_ERRORS - {"TypeError"}):
            run.log.excused.update(run.log.records[mark:])
    finally:
        run.caught = saved
    if run.risks == risks and not thrown:
        return flow or rest()
    if run.risks == risks and thrown and thrown.kinds is not None:
        # Nothing else could have raised, so the state and the exception are known.
        handlers = [one for one in handlers if one.catches is None or one.catches & thrown.kinds]
        if not handlers:
            raise thrown
        if handlers[0].catches is not None:
            return _handled(run, handlers[0], [])
    ways: list[Callable[[], Flow]] = [partial(_handled, run, one, held) for one in handlers]
    return either(
        run, *([] if thrown else [lambda: flow or rest()]), *ways, narrows=run.consulted != consulted
    )


def _watching(run: Execution, body: Callable[[], Flow]) -> tuple[Flow, Thrown | None, list[Write]]:
    """Return how `body` ends, and every value that anything held on the way."""
    outer, held = run.watched, list[Write]()
    run.watched = held
    try:
        return body(), None, held
    except Thrown as error:
        return None, error, held
    finally:
        run.watched = outer
        if outer is not None:
            outer += held


def _handled(run: Execution, handler: Handler, held: Iterable[Write]) -> Flow:
    """Follow a handler from a state that covers every point of the block that it guards."""
    values: dict[tuple[int, Any], tuple[dict[Any, Any], list[Any]]] = {}
    for place, key, value in held:
        values.setdefault((id(place), key), (place, []))[1].append(value)
    for (_, key), (place, all_values) in values.items():
        if place is not run.born:
            run.store(place, key, agreed(run, place, key, all_values))
    saved = run.compared, run.guarded_by_config
    run.compared, run.guarded_by_config = [], False
    try:
        return handler.body()
    finally:
        run.compared, run.guarded_by_config = saved


def finishing(run: Execution, body: Callable[[], Flow], final: Callable[[], Flow]) -> Flow:
    """Follow `body`, and `final` on every path that leaves it."""
    start, risks = len(run.parked), run.risks
    flow, thrown, held = _watching(run, body)

    def failing() -> Flow:
        if ended := _handled(run, Handler(None, final), held if run.risks != risks else ()):
            return ended
        raise thrown or Thrown()

    last = failing if thrown else lambda: final() or flow
    paths = run.parked[start:]
    # What an exception leaves behind matters only if something catches it.
    ways = [last, *([failing] if not thrown and run.risks != risks and run.watched is not None else [])]
    if not paths:
        return either(run, *ways) if ways[1:] else last()
    present = set_aside(run, None, min(path.mark for path in paths))
    unpark(run, paths)

    def from_path(path: Any, way: Callable[[], Flow]) -> Flow:
        resume(run, path)
        return way()

    parked = (partial(from_path, path, partial(lambda flow: final() or flow, path.flow)) for path in paths)
    return either(run, *(partial(from_path, present, way) for way in ways), *parked)


def follow_with(run: Execution, node: ast.With, index: int = 0) -> Flow:
    if index == len(node.items):
        return run.execute(node.body)
    item, body = node.items[index], partial(follow_with, run, node, index + 1)
    at, is_async = run.at(item.context_expr), isinstance(node, ast.AsyncWith)
    manager = value = evaluate(run, item.context_expr)
    swallowed = manager.swallows if isinstance(manager, Unknown) else frozenset()
    if summaries.last_name(item.context_expr) in _EXPECTS_FAILURE:
        swallowed = EVERYTHING
        for inner in walk(node):
            if isinstance(inner, ast.Name):
                run.log.excused.update(records.within(evaluate(run, inner)))
    if isinstance(manager, Instance):
        value = run.special(manager, "__aenter__" if is_async else "__enter__", at)
        body = partial(_exiting, run, manager, "__aexit__" if is_async else "__exit__", at, body)
    elif isinstance(manager, Unknown) and manager.options:
        effects.escape(run, [manager])
        swallowed |= EVERYTHING if any(type(one) is Instance for one in manager.options) else swallowed
    if item.optional_vars:
        is_known = value is not UNSET and isinstance(manager, (Instance, Unknown, str))
        run.assign(item.optional_vars, value if is_known else aliases.maybe(manager))
    return guarded(run, body, [Handler(swallowed, lambda: None)], lambda: None) if swallowed else body()


def _exiting(run: Execution, manager: Instance, name: str, at: At, body: Callable[[], Flow]) -> Flow:
    def leave() -> Value:
        return run.special(manager, name, at, Unknown(), Unknown(), Unknown())

    # A dry run shows whether it can swallow an exception.
    mark, verdict = len(run.journal), None
    with suppress(Thrown):
        verdict = False if (answer := leave()) is UNSET else truth(run, answer)
    set_aside(run, None, mark)
    inner = partial(finishing, run, body, lambda: run.use(leave()))
    return inner() if verdict is False else guarded(run, inner, [Handler(None, lambda: None)], lambda: None)
