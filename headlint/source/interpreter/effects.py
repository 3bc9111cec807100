"""What code that is not followed could change becomes unknown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from headlint.source import aliases, provenance, sequences
from headlint.source.execution import Execution
from headlint.source.interpreter import classes
from headlint.source.interpreter.skim import Skim
from headlint.source.interpreter.writes import EVERY, Objects, scope
from headlint.source.values import (
    UNSET,
    Arguments,
    Class,
    Dictionary,
    Frame,
    Function,
    Imported,
    Instance,
    Items,
    Module,
    Unknown,
    Value,
)


def forget(run: Execution, owner: Value, key: Value = EVERY, new: Sequence[Value] = ()) -> None:
    """Forget the field or entry `key` of an object, which may have been removed or set to one of `new`.

    An unknown key stands for every key that it may be.
    """
    if isinstance(owner, Items):
        if owner.kind in ("list", "set", "layers", "iterator"):
            run.alter(owner, "items", (sequences.blurred((*owner.items, *new)),))
        return
    if isinstance(owner, Dictionary) and owner.owner:
        owner = owner.owner
    if isinstance(owner, Instance) and owner.pending and key is EVERY and not new:
        run.lose(owner)
        return
    if isinstance(owner, Instance):
        run.build(owner)
        if owner.contents and (isinstance(owner.contents, Dictionary) or not isinstance(key, str)):
            forget(run, owner.contents, key, new)
    if (place := scope(run, owner)) is None:
        return
    if isinstance(owner, Unknown):
        for name, held in list(place.items()):
            if _may_be(key, name) and type(held) is not Unknown and not provenance.is_binding(held):
                run.mutate(place, name, aliases.maybe(held, *new))
        return
    if isinstance(key, str):
        keys = [key]
    else:
        cls = owner.cls if isinstance(owner, Instance) and not owner.is_lost else None
        inherited = classes.data_members(cls) if cls else []
        is_code = Function | Class | Imported | Module if isinstance(owner, (Module, Class)) else ()
        own = [name for name, one in place.items() if not isinstance(one, is_code)]
        keys = [name for name in dict.fromkeys([*own, *inherited]) if _may_be(key, name)]
        if isinstance(owner, Dictionary):
            run.alter(owner, "rest", "open")
            run.alter(owner, "others", aliases.maybe(owner.others, *new))
        elif isinstance(owner, Instance):
            run.alter(owner, "open", True)
    for name in keys:
        if not new and _is_blank(place.get(name)) and not isinstance(owner, Dictionary):
            continue
        value = aliases.maybe(place.get(name), *new)
        is_set = name in place and not aliases.is_optional(place[name])
        is_variable = isinstance(owner, Module) or (is_set and isinstance(owner, (Instance, Class)))
        run.mutate(place, name, value if is_variable else aliases.one_of(value, UNSET))
        provenance.forgotten(run, getattr(owner, "record", None), name)


def _is_blank(value: Value) -> bool:
    return type(value) is Unknown and not (value.size or value.tensor or value.fields or value.stands_for)


def _may_be(key: Value, name: str) -> bool:
    """An unknown string such as `f"layer{i}"` is named by its pattern."""
    if not isinstance(key, Unknown):
        return key == name or not isinstance(key, str)
    return name not in key.besides and ("*" not in key.name or fnmatchcase(name, key.name.replace("[", "?")))


def forget_variables(run: Execution, frame: Frame | None, names: Iterable[str] | None = None) -> None:
    """Forget all that code with access to these frames, as by `exec`, could change."""
    while frame:
        chosen = list(frame.variables if names is None else frame.variables.keys() & set(names))
        data = [name for name in chosen if not isinstance(frame.variables[name], (Function, Imported))]
        escape(run, [frame.variables[name] for name in data], is_thorough=True)
        for name in data:
            if not isinstance(frame.variables[name], Class) and not name.startswith("__"):
                run.mutate(frame.variables, name, Unknown())
        frame = frame.outer


def of_call(run: Execution, callee: Value, call: Arguments, *, is_later: bool = False) -> Objects:
    """Forget what the call could change, now or with `is_later` at any time. Return what it may give."""
    skim = Skim(run, is_later=is_later)
    found = skimmed(skim, callee, call)
    apply(run, skim)
    return skim.lasting(found)


def skimmed(skim: Skim, callee: Value, call: Arguments) -> Objects:
    given = [skim.objects(one) for one in (call.values[: -len(call.named) or None])]
    named = {key: skim.objects(one) for key, one in call.named.items()}
    if call.spread:
        given, named = [], named | {"*": [one for group in given for one in group]}
    return skim.call(callee, given, named, aliases.targets(call.receiver))


def escape(run: Execution, values: Iterable[Value], *, is_thorough: bool = False) -> None:
    """Forget what code that is out of sight could do with these values."""
    skim = Skim(run)
    skim.escape([one for value in values for one in aliases.targets(value)], is_thorough=is_thorough)
    apply(run, skim)


def apply(run: Execution, skim: Skim) -> None:
    for (_, key, is_later), (owner, stored) in skim.writes.items():
        new = skim.lasting(stored)
        if isinstance(owner, dict):
            run.mutate(owner, key, aliases.maybe(owner.get(str(key)), *new))
            run.rebound.add(str(key))
        else:
            forget(run, owner, key, new)
        place = owner if isinstance(owner, dict) else scope(run, owner)
        if is_later and place is not None and isinstance(key, str):
            held = place.get(key, UNSET)
            run.mutate(place, key, Unknown(options=aliases.one_of(held, Unknown()).options, is_volatile=True))
