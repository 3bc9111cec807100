"""Calls of classes. A constructor that changes nothing else is followed only when its instance is used."""

from __future__ import annotations

from dataclasses import replace

from headlint.source import aliases, provenance, records
from headlint.source.execution import MAX_STEPS, Execution, OutOfSteps, Thrown, restore
from headlint.source.interpreter import classes, effects, loops
from headlint.source.interpreter.calls import call_function, call_unknown, unwatch, with_partial
from headlint.source.interpreter.classes import fields
from headlint.source.interpreter.skim import Skim
from headlint.source.values import (
    UNSET,
    Arguments,
    At,
    Class,
    Deferred,
    Function,
    Gap,
    Instance,
    Partial,
    Record,
    Unknown,
    Value,
    Written,
)

# A deferred constructor in another file is given up after this many steps.
_STEPS_OF_DEFERRED = 1500
# The name of the unknown value that `dataclasses.field` gives. Its fields are the keywords of that call.
FIELD = "<field>"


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
    unwatch(run, watched, instance.fields)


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


def _call_hook(run: Execution, instance: Instance, name: str, call: Arguments) -> bool:
    hook = classes.member(run, instance.cls, name) if instance.cls else None
    if isinstance(hook, Function):
        call_function(run, hook, with_partial(Partial(None, (instance,)), call))
    return isinstance(hook, Function)
