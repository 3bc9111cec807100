"""Calls of functions, and of classes."""

from __future__ import annotations

import ast
from contextlib import suppress
from dataclasses import replace
from functools import reduce

from headlint.source import aliases, provenance, records, sequences
from headlint.source.execution import MAX_STEPS, Execution, OutOfSteps, Thrown, restore
from headlint.source.interpreter import classes, effects, loops, summaries
from headlint.source.interpreter.branches import either, until
from headlint.source.interpreter.classes import Signature, fields
from headlint.source.interpreter.joins import join
from headlint.source.interpreter.skim import Skim
from headlint.source.interpreter.statements import BINDERS
from headlint.source.syntax.pieces import kept_on_node
from headlint.source.values import (
    UNSET,
    Arguments,
    At,
    Class,
    Deferred,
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

__all__ = ["fields"]

MAX_DEPTH = 24
# A deferred constructor in another file is given up after this many steps.
_STEPS_OF_DEFERRED = 1500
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
            _unwatch(run, watched, frame.variables)


def _unwatch(run: Execution, mark: int, place: Scope) -> None:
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
    if node in function.memo and node not in run.swaps:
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


def call_class(run: Execution, cls: Class, call: Arguments) -> Value:
    if not classes.prepared(run, cls).is_opaque:
        return construct(run, cls, call)
    return call_unknown(run, cls, call)


def construct(run: Execution, cls: Class, call: Arguments) -> Instance:
    """Return a new instance. A constructor that changes nothing else may be followed only on first use."""
    classes.prepared(run, cls)
    caller = run.frame.receiver
    instance = Instance(cls, parent=caller if isinstance(caller, Instance) else None)
    instance.open = not all(map(run.knows_base, cls.foreign_bases))
    run.created(instance.fields, vars(instance))
    run.effort += loops.CHEAP_PASS
    is_urgent = not run.detours and not run.is_quiet and run.environment.is_urgent(run, cls, call)
    if not is_urgent and not cls.frame.function:
        skim = Skim(run)
        effects.skimmed(skim, cls, call)
        if not skim.writes:
            instance.pending = Deferred(call, run.mutations, len(run.mutations), run.undecided)
            run.risks += 1
            return instance
    _initialise(run, instance, cls, call)
    return instance


def build(run: Execution, instance: Instance) -> None:
    """Follow a deferred constructor, with the objects and globals as they were when it was called."""
    if not (deferred := instance.pending) or not instance.cls:
        return
    since = deferred.mutations[deferred.mark :] + (
        run.mutations if run.mutations is not deferred.mutations else []
    )
    now = [(place, key, place.get(key, UNSET)) for place, key, _ in since]
    restore(since, 0)
    undecided, limits = min(run.undecided, deferred.undecided), (run.limit, run.limited)
    with run.apart(run.frame) as journal:
        run.undecided = undecided
        if instance.cls.frame.module.disk != run.home and not classes.is_layer(instance.cls):
            run.limit, run.limited = min(run.work() + _STEPS_OF_DEFERRED, MAX_STEPS), journal
        try:
            run.store(vars(instance), "pending", None)
            _initialise(run, instance, instance.cls, deferred.call)
        except Thrown:
            instance.open = True
        except OutOfSteps:
            if run.work() > MAX_STEPS:
                raise
            restore(journal, 0)
            run.lose(instance)
        finally:
            run.limit, run.limited = limits
            run.settled += journal
            restore(now, 0)


def _initialise(run: Execution, instance: Instance, cls: Class, call: Arguments) -> None:
    record, watched = provenance.instance_record(run, instance, cls, call), len(run.watched or ())
    maker = next(
        (one for one in cls.lineage if "__init__" in one.members or classes.is_data_class(one)), None
    )
    initialiser = maker.members.get("__init__") if maker else None
    run.building.append(instance)
    try:
        if (start := run.method(instance, "__new__")) is not UNSET:
            run.invoke(start, call.at)
        if isinstance(initialiser, Function):
            wrapper, with_self = run.looked_up(initialiser), with_partial(Partial(None, (instance,)), call)
            # Another file's constructor that cannot lead to attention gets only the steps of a side call.
            module = initialiser.frame.module
            is_aside = not (module.disk == run.home or module.is_stub or run.environment.reaches(initialiser))
            if isinstance(wrapper, Function) and wrapper.node is initialiser.node and not is_aside:
                record.assumed |= wrapper.state == "opaque"  # Its decorator may supply other arguments.
                call_function(run, initialiser, with_self, record)
            else:
                run.due[initialiser.node] = record
                run.call(wrapper, with_self)
                run.due.pop(initialiser.node, None)
        else:
            _fill_fields(run, instance, cls, call, record)
        if any(base.startswith("flax.") for base in cls.foreign_bases):
            _call_hook(run, instance, "setup", Arguments(call.at))
    finally:
        run.building.pop()
        provenance.followed(run, cls.node, record.given)
    _unwatch(run, watched, instance.fields)


def _fill_fields(run: Execution, instance: Instance, cls: Class, call: Arguments, record: Record) -> None:
    """Do what the constructor does that a dataclass, a named tuple or a library's base class writes."""
    named, given, extra = dict(call.named), list(enumerate(call.positional)), []
    is_generated = bool(cls.foreign_bases) or any(map(classes.is_data_class, cls.lineage))
    for name, (owner, node) in fields(cls).items():
        default = classes.member(run, cls, name)
        options = default.fields if isinstance(default, Unknown) and default.name == FIELD else {}
        is_placed = options.get("init", True) is True and not options.get("kw_only")
        which, value = given.pop(0) if given and is_placed else (name, named.pop(name, UNSET))
        written = call.written(which)
        if aliases.is_optional(value):
            value = Unknown(name)
        elif value is UNSET and (value := provenance.unsupplied(name, call)) is UNSET:
            factory = options.get("default_factory") or options.get("factory")
            value = (
                run.invoke(factory, call.at)
                if factory
                else options.get("default", Unknown(name) if options else default)
            )
            if node.value and provenance.shows_defaults(call, record):
                written = Written(At(owner.frame, node.target), At(owner.frame, node.value))
        is_converted = value is UNSET or not options.keys().isdisjoint(
            ("converter", "alias", "validation_alias")
        )
        value = records.enter(record, name, Unknown(name) if is_converted else value, written)
        if classes.annotation_of(node) == "InitVar":
            extra.append(value)
        elif is_generated and classes.intercepts_store(run, cls, name):
            run.invoke(run.library("builtins.setattr"), call.at, instance, name, value)
        elif is_generated:
            run.store(instance.fields, name, value)
    named = {key: records.enter(record, key, value, call.written(key)) for key, value in named.items()}
    rest = Arguments(call.at, [one for _, one in given], named, call.places, spread=call.spread and (Gap(),))
    rest.rest = "closed" if call.rest == "unseen" else call.rest
    hooks = ("__post_init__", "__attrs_post_init__") if is_generated else ()
    if not any(_call_hook(run, instance, hook, replace(rest, positional=extra, spread=())) for hook in hooks):
        inherited = run.method(instance, "__init__")
        run.call(Unknown() if inherited is UNSET else inherited, rest)


# The name of the unknown value that `dataclasses.field` gives. Its fields are the keywords of that call.
FIELD = "<field>"


def _call_hook(run: Execution, instance: Instance, name: str, call: Arguments) -> bool:
    hook = classes.member(run, instance.cls, name) if instance.cls else None
    if isinstance(hook, Function):
        call_function(run, hook, with_partial(Partial(None, (instance,)), call))
    return isinstance(hook, Function)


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
