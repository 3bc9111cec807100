"""Reading, setting and deleting the items of containers."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from headlint.source import aliases, constants, provenance, records, sequences, sizes
from headlint.source.events import Fallback
from headlint.source.execution import Execution
from headlint.source.interpreter import branches, classes, effects
from headlint.source.interpreter.joins import join
from headlint.source.shapes import indexing, ops
from headlint.source.values import (
    UNSET,
    At,
    Class,
    Dictionary,
    Gap,
    Imported,
    Instance,
    Items,
    Module,
    Size,
    Slice,
    Unknown,
    Value,
    Written,
)


def entry(run: Execution, table: Dictionary, key: Value, at: At, default: Value = None) -> Value:
    """Return the value under a key, or `UNSET` if there is none."""
    if (name := constants.key_of(key)) is None:
        # A table of presets is tried entry by entry.
        presets = [
            one for one in table.entries.values() if isinstance(one, (Dictionary, Instance)) and one.record
        ]
        if run.frame.module.disk != run.home:
            presets = records.distinct(presets, lambda one: one.record) or presets[:1]
        run.log.choices = max(run.log.choices, len(presets))
        if presets and not run.is_quiet:
            return presets[run.choice % len(presets)]
        texts = tuple(one for one in table.entries.values() if isinstance(one, str))
        if (
            texts
            and len(texts) == len(table.entries)
            and table.rest == "closed"
            and isinstance(at.node, ast.Subscript)
        ):
            return Unknown(among=texts)
        return aliases.one_of(aliases.part_of(table), UNSET)
    if record := table.record:
        run.consult(record, name)
    if name in table.entries:
        if record and isinstance(default, Size):
            run.log.unused_fallbacks.append(Fallback(record, name, at, default))
        return table.entries[name]
    if table.rest == "open":
        return Unknown(name, options=aliases.maybe(table.others).options)
    if record:
        run.log.fallbacks.append(Fallback(record, name, at, default))
    return UNSET


def subscript(run: Execution, owner: Value, key: Value, at: At) -> Value:
    if isinstance(owner, Items):
        items, index = sequences.listed(owner), sizes.whole(ops.as_size(key) if type(key) is bool else key)
        if isinstance(key, Slice):
            return Items(sequences.sliced(items, key), owner.kind)
        if index is not None and not -len(items) <= index < len(items) and Gap not in map(type, items):
            run.throw(IndexError)
        return aliases.maybe(*items) if index is None else sequences.item(items, index)
    if isinstance(owner, Dictionary):
        return _of_dictionary(run, owner, key, at)
    if isinstance(owner, str):
        bounds = key if isinstance(key, Slice) else (key,)
        return constants.folded(lambda *given: owner[slice(*given) if given[1:] else given[0]], at, *bounds)
    if ops.is_tensor(owner):
        return indexing.index(run, ops.as_tensor(owner), key, at)
    if isinstance(owner, Unknown) and (index := sizes.whole(key)) in range(len(owner.guesses)):
        return Unknown(guesses=(owner.guesses[index or 0],))
    if isinstance(owner, Unknown) and owner.options:
        read = partial(subscript, run, key=key, at=at)
        arms = aliases.arms(owner)
        whole = aliases.targets(owner) if isinstance(key, Slice) else []
        return (
            branches.for_each_arm(run, arms, read) if arms else aliases.maybe(aliases.part_of(owner), *whole)
        )
    if isinstance(owner, Unknown) and isinstance(key, str):
        config = key not in owner.fields and run.environment.config_behind(run, owner, key, subscripted=True)
        return subscript(run, config, key, at) if config else owner.fields.setdefault(key, Unknown(key))
    if isinstance(owner, Instance):
        if owner.contents or (owner.cls and classes.member(run, owner.cls, "__getitem__") is not UNSET):
            return run.special(owner, "__getitem__", at, key)
        found = run.attribute(owner, key, at) if isinstance(key, str) else aliases.part_of(owner)
        return Unknown(str(key)) if found is UNSET else aliases.if_set(found)
    if isinstance(owner, Class):
        return Unknown() if owner.is_opaque else owner
    if _is_own_module(run, owner, key):
        return run.frame.module
    if isinstance(owner, Imported):
        return run.invoke(run.attribute(owner, "__getitem__", at), at, key)
    return Unknown(key.name if isinstance(key, Unknown) and "." in key.name else "")


def _is_own_module(run: Execution, owner: Value, key: Value) -> bool:
    """Return whether this is `sys.modules[__name__]`."""
    is_table = isinstance(owner, Imported) and owner.path == "sys.modules"
    return is_table and key == run.frame.module.variables.get("__name__")


def _of_dictionary(run: Execution, table: Dictionary, key: Value, at: At) -> Value:
    found = entry(run, table, key, at)
    is_absent = found is UNSET or aliases.is_optional(found)
    if is_absent and table.factory:
        made = run.invoke(table.factory, at)
        found = made if found is UNSET else join(aliases.if_set(found), made)
        set_item(run, table, key, found, Written(at, at))
    elif is_absent:
        run.risks += found is not UNSET
        if found is UNSET:
            run.throw(KeyError)
            return run.missing(table.record, key, at) if isinstance(key, str) and table.record else Unknown()
    return aliases.if_set(found)


def set_item(run: Execution, owner: Value, key: Value, value: Value, written: Written) -> None:
    """Set an item, or with `UNSET` delete it."""
    given = () if value is UNSET else (value,)
    if isinstance(owner, Dictionary):
        _set_entry(run, owner, key, value, written)
    elif isinstance(owner, Items):
        _set_element(run, owner, key, value)
    elif isinstance(owner, Instance):
        result = run.special(owner, "__setitem__" if given else "__delitem__", written.name, key, *given)
        if not owner.contents and owner.cls and owner.open and isinstance(result, Unknown):
            effects.forget(run, owner, key, given)
    elif isinstance(owner, Unknown) and owner.options:
        through_aliases(run, owner, key, value, partial(set_item, run, key=key, value=value, written=written))
    elif _is_own_module(run, owner, key):
        effects.forget(run, run.frame.module)
    elif isinstance(owner, Imported) and owner.path == "os.environ":
        run.rebind(f"os.environ.{key}" if isinstance(key, str) else "os.environ.get")
    elif isinstance(owner, Imported):
        run.rebind(owner.path)
    else:
        run.use(value)
        if isinstance(owner, Unknown) and not owner.tensor:
            effects.forget(run, owner, key)
            if isinstance(key, str) and aliases.is_shared(value):
                run.mutate(owner.fields, key, aliases.maybe(value))


def through_aliases(
    run: Execution, owner: Unknown, key: Value, value: Value, write: Callable[[Value], None]
) -> None:
    """Write to an object that may be any of several."""
    if arms := aliases.arms(owner):
        branches.for_each_arm(run, arms, lambda arm: write(run.looked_up(arm)))
        return
    for target in aliases.targets(owner):
        effects.forget(
            run, target, key if isinstance(key, (str, Unknown)) else Unknown(), aliases.targets(value)
        )


def set_own_field(run: Execution, owner: Instance, name: str, value: Value, written: Written) -> None:
    if value is UNSET:
        run.risks += name not in owner.fields
        provenance.forgotten(run, owner.record, name)
        run.mutate(owner.fields, name, UNSET)
    else:
        provenance.field_set(run, owner, name, value, written)


def _set_entry(run: Execution, table: Dictionary, key: Value, value: Value, written: Written) -> None:
    if (name := constants.key_of(key)) is None:
        effects.forget(run, table, key if isinstance(key, Unknown) else Unknown(), aliases.targets(value))
    elif isinstance(table.owner, Instance):
        set_own_field(run, table.owner, name, value, written)
    elif isinstance(table.owner, Module):
        run.mutate(table.entries, name, value)
    elif value is UNSET:
        run.risks += name not in table.entries or aliases.is_optional(table.entries[name])
        run.mutate(table.entries, name, UNSET)
    else:
        run.mutate(table.entries, name, provenance.entry_set(run, table, name, value, written))
        run.store(table.written, name, written)


def _set_element(run: Execution, owner: Items, key: Value, value: Value) -> None:
    items, index = list(sequences.listed(owner)), sizes.whole(key)
    new = [] if value is UNSET else sequences.listed(value) if isinstance(key, Slice) else [value]
    front, back = len(sequences.leading(tuple(items))), len(sequences.leading(tuple(items[::-1])))
    bounds = [sizes.whole(one) for one in key if one is not None] if isinstance(key, Slice) else [None]
    if index is not None and -back <= index < front:
        items[index : index + 1 or None] = new
    elif isinstance(key, Slice) and None not in bounds and key.step is None and front == len(items):
        items[sizes.whole(key.start) : sizes.whole(key.stop)] = new
    else:
        run.risks += 1
        items = [sequences.blurred((*items, *new))]
    run.alter(owner, "items", sequences.bounded(items))


def update(run: Execution, target: Dictionary, other: Value, at: At) -> None:
    """Do what `dict.update` does with a mapping or with pairs."""
    other = other.contents if isinstance(other, Instance) and other.contents else other
    if not isinstance(other, Dictionary):
        for pair in sequences.listed(other):
            parts = sequences.listed(pair.sample if isinstance(pair, Gap) else pair)
            key, value = sequences.item(parts, 0), sequences.item(parts, 1)
            set_item(run, target, key, value, Written(at, at))
        return
    if other.rest == "open":
        effects.forget(run, target, Unknown(besides=frozenset(other.entries)), [other.others])
    elif other.rest == "spare" and target.rest == "closed":
        run.alter(target, "rest", "spare")
    for name, value in list(other.entries.items()):
        if aliases.is_optional(value):
            value = join(aliases.if_set(value), target.entries.get(name, UNSET))
        written = other.written.get(name)
        if written or target.record or target.owner:
            _set_entry(run, target, constants.from_key(name), value, written or Written(at, at))
        else:
            run.mutate(target.entries, name, value)


def merged(run: Execution, at: At, *sources: Value) -> Dictionary:
    """Return a new dict with the entries of each source in turn, and with no record."""
    made = Dictionary()
    run.created(made.entries, made.written, vars(made))
    for source in sources:
        source = source.contents if isinstance(source, Instance) and source.contents else source
        if (
            isinstance(source, Dictionary)
            and source.rest == "closed"
            and not any(map(aliases.is_optional, source.entries.values()))
        ):
            for key in made.entries.keys() & source.entries.keys():
                run.supersede(key, made.entries[key], source.entries[key])
            made.entries |= source.entries
            made.written |= {key: place for key, place in source.written.items() if key in source.entries}
        else:
            mark = len(run.log.records)
            update(run, made, source, at)
            made.record = None
            del run.log.records[mark:]
    return made
