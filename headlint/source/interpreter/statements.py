"""Statements."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from headlint.readers.python_syntax import walk
from headlint.source import aliases, provenance, records, sequences
from headlint.source.events import Log
from headlint.source.execution import Execution, Flow, Thrown
from headlint.source.interpreter import (
    classes,
    effects,
    exceptions,
    loops,
    objects,
    operators,
    subscripts,
    summaries,
)
from headlint.source.interpreter.branches import either, until
from headlint.source.interpreter.conditions import condition
from headlint.source.interpreter.expressions import attribute_of, evaluate, function_of, item_of
from headlint.source.syntax.pieces import Definition
from headlint.source.values import (
    UNSET,
    ArrayLibrary,
    At,
    Class,
    Dictionary,
    Function,
    Imported,
    Items,
    Size,
    Tensor,
    Unknown,
    Value,
    Written,
)

_ARRAY_LIBRARIES: dict[str, ArrayLibrary] = {"jax": "numpy", "flax": "numpy", "mlx": "mlx"}
# These only say how a function is bound to an object.
BINDERS = frozenset({"staticmethod", "classmethod", "property", "cached_property", "setter", "deleter"})


def execute(run: Execution, body: Sequence[ast.stmt]) -> Flow:
    for node in body:
        run.step()
        if (follow := _KINDS.get(type(node))) and (flow := follow(run, node)):
            return flow
    return None


def execute_module(run: Execution, body: Iterable[ast.stmt]) -> None:
    """Follow a module's top level. A statement that raises does not hide the definitions after it."""
    log, module, pieces = run.log, run.frame.module, set()
    try:
        for node in body:
            pieces.add(run.frame.piece)
            try:
                execute(run, [node])
            except Thrown as error:
                run.log = Log() if "SystemExit" in (error.kinds or ()) else run.log
    finally:
        run.log = log
    # Any of its functions may have been called by the time that another is.
    for name in (name for piece in pieces for name in summaries.globals_set(piece)):
        if name in module.variables:
            run.store(module.variables, name, aliases.maybe(module.variables[name]))


def assign(run: Execution, target: ast.expr, value: Value, source: ast.expr | None = None) -> None:
    """Bind a target, or with `UNSET` delete it."""
    frame = run.frame
    at = At(frame, source or target)
    if isinstance(target, ast.Name):
        if type(value) is Size and not frame.outer:
            value = records.of_constant(run, target.id, value, Written(At(frame, target), at))
        elif type(value) is Dictionary:
            records.name_mapping(value, target.id)
        _bind(run, target.id, value)
        return provenance.named(run, target.id, value, at) if source else None
    written = Written(At(frame, target), at)
    if isinstance(target, ast.Attribute):
        owner, held = evaluate(run, target.value), target.value
        if target.attr == "data" and type(owner) is Tensor and isinstance(held, (ast.Attribute, ast.Name)):
            return assign(run, held, value, source)  # New data may have a new shape.
        objects.set_attribute(run, owner, name := target.attr, value, written)
    elif isinstance(target, ast.Subscript):
        owner, key = evaluate(run, target.value), evaluate(run, target.slice)
        subscripts.set_item(run, owner, key, value, written)
        name = key if isinstance(key, str) else ""
    else:
        return _unpack(run, target, value, source) if isinstance(target, (ast.Tuple, ast.List)) else None
    return provenance.named(run, name, value, written.value) if source else None


def _bind(run: Execution, name: str, value: Value) -> None:
    frame = run.frame
    scope = frame.declared.get(name, frame.variables) if frame.declared else frame.variables
    if (old := scope.get(name, UNSET)) is UNSET:
        run.store(scope, name, value)
    elif scope is frame.module.variables or type(old) is Unknown:
        run.rebound |= {name} if scope is not frame.variables and not frame.module.is_checked else set()
        run.mutate(scope, name, value)
    else:
        run.supersede(name, old if getattr(old, "key", "") == name else None, value)
        run.store(scope, name, value)


def _unpack(run: Execution, target: ast.Tuple | ast.List, value: Value, source: ast.expr | None) -> None:
    targets, at = target.elts, run.at(source or target)
    star = next((index for index, one in enumerate(targets) if isinstance(one, ast.Starred)), None)
    before = len(targets) if star is None else star
    items = (UNSET,) * len(targets) if value is UNSET else loops.iterated(run, value, at)
    if isinstance(value, Unknown) and len(value.guesses) == len(targets):
        items = tuple(Unknown(guesses=(one,)) for one in value.guesses)
    if isinstance(value, Tensor) and len(items) == 2 and sequences.leading(items) == [items[0]]:
        items = items[:1] * len(targets)
    run.risks += len(sequences.leading(items)) < len(items)
    values = sequences.unpacked(run, items, before, max(len(targets) - before - 1, 0), star=star is not None)
    if values is None:
        run.throw(ValueError)
        if isinstance(value, Items) and value.cut:
            run.refuse(at, f"unpacking this split into {len(targets)}", "count", *value.cut)
    paired = source.elts if isinstance(source, ast.Tuple) and len(source.elts) == len(targets) else None
    for index, one in enumerate(targets):
        inner = one.value if isinstance(one, ast.Starred) else one
        assign(run, inner, values[index] if values else Unknown(), paired[index] if paired else None)


def _assignment(run: Execution, node: ast.Assign | ast.AnnAssign) -> Flow:
    if not node.value:
        return None
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    value = evaluate(run, node.value)
    if isinstance(node.value, ast.GeneratorExp) and not isinstance(targets[0], (ast.Tuple, ast.List)):
        spec = ast.arguments([], [], None, [], [], None, [])
        effects.escape(run, [Function(ast.Lambda(spec, node.value), run.frame)])  # It really runs later.
    for target in targets:
        assign(run, target, value, node.value)
    return None


def _augmented(run: Execution, node: ast.AugAssign) -> Flow:
    target, at = node.target, run.at(node)
    written = Written(run.at(target), run.at(target))

    def result(old: Value) -> Value:
        return operators.in_place(run, operators.SIGNS[type(node.op)], old, evaluate(run, node.value), at)

    if isinstance(target, ast.Name):
        assign(run, target, result(evaluate(run, target)), target)
    elif isinstance(target, ast.Attribute):
        value = result(attribute_of(run, owner := evaluate(run, target.value), target))
        objects.set_attribute(run, owner, target.attr, value, written)
        provenance.named(run, target.attr, value, written.value)
    else:
        owner, key = evaluate(run, target.value), evaluate(run, target.slice)
        subscripts.set_item(run, owner, key, result(item_of(run, owner, key, target)), written)
    return None


def _delete(run: Execution, node: ast.Delete) -> Flow:
    for target in node.targets:
        assign(run, target, UNSET)
    return None


def _declare(run: Execution, node: ast.Global | ast.Nonlocal) -> Flow:
    frame = run.frame
    frame.declared = frame.declared or {}
    for name in node.names:
        outer = classes.scope_of(frame.outer, name) or (frame.outer or frame).variables
        frame.declared[name] = frame.module.variables if isinstance(node, ast.Global) else outer
    return None


def _expression(run: Execution, node: ast.Expr) -> Flow:
    if not isinstance(node.value, ast.Constant):
        evaluate(run, node.value)
    return None


def _return(run: Execution, node: ast.Return) -> Flow:
    frame, value = run.frame, evaluate(run, node.value) if node.value else None
    frame.returned.append(value)
    if node.value and frame.function:
        for name in (frame.function.name, *run.tested):
            provenance.named(run, name, value, run.at(node.value), is_return=True)
    return "return"


def _if(run: Execution, node: ast.If) -> Flow:
    saved = run.compared, run.guarded_by_config
    run.compared = []
    try:
        verdict, narrows = condition(run, node.test)
        run.guarded_by_config = narrows
        if verdict is not None:
            return execute(run, node.body if verdict else node.orelse)
        if (
            not (narrows or node.orelse or run.caught)
            and summaries.only_checks(node)
            and run.frame.module.disk != run.home
        ):
            return None  # Another file's checks change nothing, and here they would prove nothing.
        run.compared = []
        return either(run, partial(_if_true, run, node), partial(execute, run, node.orelse), narrows=narrows)
    finally:
        run.compared, run.guarded_by_config = saved


def _if_true(run: Execution, node: ast.If) -> Flow:
    saved, run.tested = run.tested, provenance.tested_names(node.test) or run.tested
    try:
        return execute(run, node.body)
    finally:
        run.tested = saved


def _match(run: Execution, node: ast.Match) -> Flow:
    subject = evaluate(run, node.subject)

    def attempt(cases: Sequence[ast.match_case]) -> Flow:
        if not cases:
            return None
        case, others = cases[0], partial(attempt, cases[1:])

        def matched() -> Flow:
            holds = condition(run, case.guard)[0] if case.guard else True
            body = partial(execute, run, case.body)
            return either(run, body, others) if holds is None else body() if holds else others()

        found: dict[str, Value] = {}
        verdict = _fits(run, subject, case.pattern, found)

        def bound() -> Flow:
            for name, value in found.items():
                _bind(run, name, value)
            return matched()

        return either(run, bound, others) if verdict is None else bound() if verdict else others()

    return attempt(node.cases)


def _fits(run: Execution, subject: Value, pattern: ast.pattern, found: dict[str, Value]) -> bool | None:
    """Return whether the pattern matches, and put what it captures in `found`."""
    match pattern:
        case ast.MatchValue(value=value):
            return operators.same(subject, evaluate(run, value))
        case ast.MatchSingleton(value=constant):
            return operators.identical(subject, constant)
        case ast.MatchAs(pattern=inner, name=name):
            found.update({name: subject} if name else {})
            return _fits(run, subject, inner, found) if inner else True
    verdicts: set[bool | None] = {None}
    if isinstance(pattern, ast.MatchOr):
        verdicts = {_fits(run, subject, one, {}) for one in pattern.patterns}
    parts = aliases.maybe(subject, aliases.part_of(subject), aliases.part_of(aliases.part_of(subject)))
    for one in walk(pattern):
        if name := getattr(one, "name", None) or getattr(one, "rest", None):
            found[name] = aliases.maybe(parts)
    return True if True in verdicts else None if None in verdicts else False


def _loop(run: Execution, node: ast.For | ast.While) -> Flow:
    def once(item: Value) -> Flow:
        assign(run, node.target, item)  # type: ignore[union-attr]
        return execute(run, node.body)

    def passes() -> Flow:
        if isinstance(node, ast.While):
            flow = loops.while_true(
                run, lambda: condition(run, node.test)[0], lambda: execute(run, node.body)
            )
        else:
            flow = loops.for_each(run, evaluate(run, node.iter), once, node, run.at(node.iter))
        # A `break` in the `else` clause belongs to the loop around this one.
        return flow or _renaming(run, partial(execute, run, node.orelse), "break", "leave")

    saved, run.compared = run.compared, list(run.compared)
    try:
        return _renaming(run, partial(until, run, "break", passes), "leave", "break")
    finally:
        run.compared = saved


def _renaming(run: Execution, action: Callable[[], Flow], old: Flow, new: Flow) -> Flow:
    start = len(run.parked)
    try:
        return new if (flow := action()) == old else flow
    finally:
        for path in run.parked[start:]:
            path.flow = new if path.flow == old else path.flow


def _import(run: Execution, node: ast.Import | ast.ImportFrom) -> Flow:
    module = run.frame.module
    run.risks += 1
    for name, imported in classes.imported_by(node, module):
        module.library = _ARRAY_LIBRARIES.get(imported.path.partition(".")[0], module.library)
        if name == "*":
            module.starred.append(imported.path[:-1])
            _star_import(run, imported.path[:-1])
        else:
            _bind(run, name, imported)
    return None


def _star_import(run: Execution, origin: str) -> None:
    """Names are looked up in the other module only when they are missing here, so drop those it replaces."""
    module = run.frame.module
    for name, value in list(module.variables.items()):
        is_blank = isinstance(value, Unknown) and not aliases.arms(value)
        other = (
            UNSET if is_blank or name.startswith("__") else run.environment.replacement(module, origin, name)
        )
        if other is not UNSET and not isinstance(other, Imported) and other is not run.looked_up(value):
            _bind(run, name, aliases.maybe(value, other))


def _define(run: Execution, node: Definition | ast.ClassDef) -> Flow:
    frame, name = run.frame, node.name
    # In a module that is only imported, a definition costs nothing until it is used.
    is_eager = (
        frame.module.is_checked
        or run.is_eager
        or bool(frame.function)
        or any(map(partial(_is_local, run), node.decorator_list))
    )
    made: Class | Function
    bound: Value
    if isinstance(node, ast.ClassDef):
        made = Class(node, frame)
        frame.is_captured = True
        bound = classes.make(run, made) if is_eager else made
    else:
        bound = made = function_of(run, node)
        made.decorators = frozenset(map(summaries.last_name, node.decorator_list))
        made.owner = frame.receiver if frame.is_class_body else None  # type: ignore[assignment]
        made.state = "plain" if made.decorators <= BINDERS else "wrapped"
        if "overload" in made.decorators or "deleter" in made.decorators:
            return None
        if "setter" in made.decorators and isinstance(getter := frame.variables.get(name), Function):
            _bind(run, name, replace(getter, setter=made))
            return None
        if is_eager and made.state == "wrapped":
            run.decorated(made)
    _bind(run, name, bound)
    if not frame.outer:
        frame.module.definitions.append(made)
        provenance.defined(run, name)
    elif frame.function:
        run.log.closures.append(made)
    return None


def _is_local(run: Execution, decorator: ast.expr) -> bool:
    """Return whether the module defines the decorator itself, as it does a registry's."""
    head = summaries.head(decorator)
    while isinstance(head, ast.Attribute):
        head = head.value
    found = run.frame.module.variables.get(getattr(head, "id", ""))
    return aliases.is_shared(found)


_KINDS: dict[type, Callable[[Execution, Any], Flow]] = {
    ast.AugAssign: _augmented,
    ast.Delete: _delete,
    ast.Expr: _expression,
    ast.Return: _return,
    ast.If: _if,
    ast.Match: _match,
    ast.Raise: exceptions.follow_raise,
    ast.Assert: exceptions.follow_assert,
    ast.Break: lambda run, node: "break",
    ast.Continue: lambda run, node: "continue",
    **dict.fromkeys([ast.Global, ast.Nonlocal], _declare),
    **dict.fromkeys([ast.Assign, ast.AnnAssign], _assignment),
    **dict.fromkeys([ast.For, ast.AsyncFor, ast.While], _loop),
    **dict.fromkeys([ast.Try, ast.TryStar], exceptions.follow_try),
    **dict.fromkeys([ast.With, ast.AsyncWith], exceptions.follow_with),
    **dict.fromkeys([ast.Import, ast.ImportFrom], _import),
    **dict.fromkeys([ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef], _define),
}
