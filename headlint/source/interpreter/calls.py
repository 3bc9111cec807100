"""Calls of functions, and of whatever else is called like one."""

from __future__ import annotations

import ast
from contextlib import suppress
from dataclasses import replace
from functools import reduce

from headlint.source import aliases, provenance, records, sequences
from headlint.source.execution import Execution, Thrown
from headlint.source.interpreter import classes, effects, summaries
from headlint.source.interpreter.branches import either, until
from headlint.source.interpreter.classes import Signature
from headlint.source.interpreter.joins import join
from headlint.source.interpreter.statements import BINDERS
from headlint.source.syntax.pieces import kept_on_node
from headlint.source.values import (
    UNSET,
    Arguments,
    At,
    Class,
    Dictionary,
    Frame,
    Function,
    Gap,
    Instance,
    Items,
    Partial,
    Record,
    Scope,
    Unknown,
    Value,
    Written,
)

MAX_DEPTH = 24
_RETURN = [ast.Return(None)]


def with_partial(partial: Partial, call: Arguments) -> Arguments:
    earlier, positional = partial.rest, [*partial.positional, *call.positional]
    spread = (*partial.positional, *call.spread) if call.spread else ()
    if not earlier:
        return Arguments(call.at, positional, call.named, call.places, call.rest, spread=spread)
    places = {key: place for key in earlier.named if (place := earlier.written(key))} | call.places
    rest = call.rest if earlier.rest == "closed" else earlier.rest
    # Keywords that are out of sight replace those of the partial.
    kept = (
        {key: aliases.maybe(one) for key, one in earlier.named.items()}
        if call.rest == "open"
        else earlier.named
    )
    return Arguments(call.at, positional, kept | call.named, places, rest, spread=spread)


@kept_on_node
def parameters(node: Signature) -> tuple[tuple[ast.arg, ast.expr | None], ...]:
    """Return each parameter with its default, those that can be given by position first."""
    spec = node.args
    by_place = [*spec.posonlyargs, *spec.args]
    defaults = [*[None] * (len(by_place) - len(spec.defaults)), *spec.defaults, *spec.kw_defaults]
    return tuple(zip([*by_place, *spec.kwonlyargs], defaults, strict=True))


def _where_defined(function: Function) -> Frame:
    outer = function.frame
    return Frame(outer.module, outer.piece, function.captured, outer=outer)


def decorated(run: Execution, function: Function) -> Value:
    """Return what the function's decorators make of it. It is opaque if one of them is not understood."""
    if "wrapped" in function.memo:
        return function.memo["wrapped"]
    made: Value
    made = bare = function.memo["wrapped"] = replace(function, state="plain")
    is_defining, saved = run.frame is function.frame, run.frame
    with suppress(Thrown) if is_defining else run.apart(_where_defined(function)), suppress(Thrown):
        for node in getattr(function.node, "decorator_list", [])[::-1]:
            if summaries.last_name(node) not in BINDERS:
                made = classes.applied(run, node, made)
    run.frame = saved
    function.memo["wrapped"] = made = replace(bare, state="opaque") if isinstance(made, Unknown) else made
    return made


def call_function(run: Execution, function: Function, call: Arguments, record: Record | None = None) -> Value:
    """Follow the function's own body. `record` is that of the instance which it constructs."""
    if len(run.stack) >= MAX_DEPTH or run.stack.count(function.node) > 1 + bool(function.frame.function) * 4:
        run.log.too_deep = run.log.too_deep or (call.at if len(run.stack) >= MAX_DEPTH else None)
        run.risks += 1
        return aliases.maybe(*effects.of_call(run, function, call))
    if not _runs_later(run, function, call):
        return _enter(run, function, call, record or run.due.pop(function.node, None))
    made = _suspended(run, function, call)
    either(run, lambda: run.use(_enter(run, function, call, None)), lambda: None)
    return made


def _runs_later(run: Execution, function: Function, call: Arguments) -> bool:
    """Return whether the call only makes a generator or a coroutine."""
    node = function.node
    is_coroutine = isinstance(node, ast.AsyncFunctionDef) and call.at.node is not run.awaited
    return call.rest != "unseen" and (is_coroutine or summaries.is_generator(function.frame.piece, node))


def _suspended(run: Execution, function: Function, call: Arguments) -> Unknown:
    """Return a generator or a coroutine. Its body runs bit by bit, between steps that are not known."""
    found = effects.of_call(run, function, call, is_later=True)
    swallows = frozenset({"BaseException"} if summaries.may_swallow(function.node) else ())
    return Unknown(options=aliases.maybe(*found, *map(aliases.part_of, found)).options, swallows=swallows)


def _enter(run: Execution, function: Function, call: Arguments, record: Record | None) -> Value:
    piece, node = function.frame.piece, function.node
    first = call.positional[0] if call.positional else None
    is_method = function.owner and "staticmethod" not in function.decorators
    takes_self = bool(node.args.args) and node.args.args[0].arg == "self"
    receiver = first if isinstance(first, (Instance, Class)) and (is_method or takes_self) else None
    outer = function.frame.outer if function.frame.is_class_body else function.frame
    frame = Frame(function.frame.module, piece, {}, function, receiver, outer, call.at)
    saved = run.frame, run.compared, run.guarded_by_config
    mark, watched = len(run.journal), len(run.watched or ())
    run.frame, run.compared = frame, []
    run.stack.append(function.node)
    run.log.entered.add((function.node, receiver))
    given: Scope = {}
    try:
        given = _bind(run, function, node, call, record)
        if isinstance(node, ast.Lambda):
            return run.evaluate(node.body)
        until(run, "return", lambda: run.execute(node.body) or run.execute(_RETURN))
        result: Value = reduce(join, frame.returned)
        return result
    except Thrown as error:
        # Most exceptions that nothing catches come of what could not be known, such as an abstract method.
        if run.catches(error.kinds) or "SystemExit" in (error.kinds or ()):
            raise
        run.risks += 1
        if isinstance(receiver, Instance):
            run.alter(receiver, "open", True)
        return Unknown()
    finally:
        run.stack.pop()
        run.frame, run.compared, run.guarded_by_config = saved
        provenance.followed(run, function.node, given)
        if frame.is_captured:
            run.created(frame.variables)
        else:  # No branch has to take back or join variables that nothing can see any more.
            run.journal[mark:] = [one for one in run.journal[mark:] if one[0] is not frame.variables]
            unwatch(run, watched, frame.variables)


def unwatch(run: Execution, mark: int, place: Scope) -> None:
    if run.watched:
        run.watched[mark:] = [one for one in run.watched[mark:] if one[0] is not place]


def _bind(
    run: Execution, function: Function, node: Signature, call: Arguments, record: Record | None
) -> Scope:
    frame, spec, named = run.frame, node.args, dict(call.named)
    by_place, listed = len(spec.posonlyargs) + len(spec.args), parameters(node)
    record = record or provenance.function_record(function.name, (one.arg for one, _ in listed), call)
    variables: Scope = {}
    for index, (parameter, default) in enumerate(listed):
        name = parameter.arg
        which: int | str | None = None
        if index < min(by_place, len(call.positional)):
            which, value = index, call.positional[index]
        elif name in named and index >= len(spec.posonlyargs):
            which, value = name, named.pop(name)
            if aliases.is_optional(value):
                value = join(
                    aliases.if_set(value), _default(run, function, default) if default else Unknown()
                )
        elif call.spread and index < by_place:
            value = Unknown(name, options=aliases.maybe(*call.spread).options)
        else:
            value = provenance.unsupplied(name, call) if default is not None else Unknown(name)
            value = _default(run, function, default) if default and value is UNSET else value
        if record and (index or not frame.receiver):
            written = None if which is None else call.written(which)
            if default and which is None and provenance.shows_defaults(call, record):
                written = Written(At(frame, parameter), At(frame, default))
            value = records.enter(record, name, value, written)
        variables[name] = value
    if spec.vararg:
        rest = call.spread[len(call.positional) :] or ((Gap(),) if call.rest == "unseen" else ())
        is_aligned = len(call.positional) >= by_place
        extra = rest if is_aligned or not rest else (sequences.blurred(rest),)
        variables[spec.vararg.arg] = Items((*call.positional[by_place:], *extra))
    if spec.kwarg:
        places = {key: place for key in named if (place := call.written(key))}
        if record:
            named = {key: records.enter(record, key, value, places.get(key)) for key, value in named.items()}
        made = variables[spec.kwarg.arg] = Dictionary(
            named, places, "spare" if call.rest == "unseen" else call.rest
        )
        run.created(made.entries)
    if (named and not spec.kwarg) or (len(call.positional) > by_place and not spec.vararg):
        run.throw(TypeError)
    frame.variables.update(variables)
    return variables


def _default(run: Execution, function: Function, node: ast.expr) -> Value:
    """Return a default. It is worked out once, from the variables as they were at the definition."""
    if node in function.memo and node not in run.substitutions:
        return function.memo[node]
    if type(node) is ast.Constant:
        return run.evaluate(node)
    with run.apart(replace(run.frame, variables=function.captured, outer=function.frame)):
        value = run.evaluate(node)
    return function.memo.setdefault(node, value) if aliases.is_shared(value) else value


def call_opaque(run: Execution, function: Function, call: Arguments) -> Value:
    """Call a function through a decorator that is not modelled, which may hand it other arguments."""

    def hidden(value: Value) -> Value:
        return (
            value if isinstance(value, (Instance, Class)) else Unknown(options=aliases.maybe(value).options)
        )

    named = {key: hidden(value) for key, value in call.named.items()}
    inner = Arguments(call.at, [*map(hidden, call.positional)], named, rest="open")
    found = call_unknown(run, function, call)
    either(run, lambda: run.use(run.call(replace(function, state="plain"), inner)), lambda: None)
    return found


def call_instance(run: Execution, instance: Instance, call: Arguments) -> Value:
    for name in ("__call__", "forward"):
        if instance.cls and classes.member(run, instance.cls, name) is not UNSET:
            return run.call(run.attribute(instance, name, call.at), call)
    run.build(instance)
    inherited = run.method(instance, "forward")
    return call_unknown(run, Unknown(), call) if inherited is UNSET else run.call(inherited, call)


def call_sequence(run: Execution, layers: Items, call: Arguments) -> Value:
    """Call an `nn.Sequential`."""
    value = call.get(0)
    # An empty one is nearly always filled in some way that was not seen.
    for layer in sequences.listed(layers) or (Gap(),):
        value = Unknown() if isinstance(layer, Gap) else run.invoke(layer, call.at, value)
    return value


def call_unknown(run: Execution, callee: Value, call: Arguments) -> Value:
    """Call something that is not followed. What it could change is forgotten."""
    result = provenance.unknown_call(run, callee, call)
    run.risks += 1
    if isinstance(callee, Function) and _runs_later(run, callee, call):
        return _suspended(run, callee, call)
    if isinstance(callee, Function) and callee.name == "__init__" and type(made := call.get(0)) is Instance:
        run.alter(made, "open", True)
        run.alter(made, "is_lost", True)
    is_harmless = not aliases.is_shared(callee) and not any(
        map(aliases.is_shared, (*call.values, call.receiver))
    )
    if not is_harmless and (found := effects.of_call(run, callee, call)) and isinstance(result, Unknown):
        result.options = aliases.maybe(*found).options
    return result
