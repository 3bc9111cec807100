"""What is noted about numbers as code passes them around. The interpreter calls these and reads no names."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from headlint.readers.python_syntax import walk
from headlint.source import config_uses, names, records, sizes
from headlint.source.events import Naming
from headlint.source.execution import Execution
from headlint.source.shapes import guesses, ops
from headlint.source.values import (
    UNSET,
    Arguments,
    At,
    Class,
    Dictionary,
    Gap,
    Instance,
    Items,
    Layer,
    Null,
    Partial,
    Record,
    Scope,
    Size,
    Tensor,
    Unknown,
    Value,
    Written,
)

_NAMEABLE = (Size, Tensor, Layer, Items, Unknown)
_NO_PAST = Tensor(()).trace[1:]


def named(run: Execution, name: str, value: Value, at: At, *, is_return: bool = False) -> None:
    if type(value) in _NAMEABLE and not run.narrowed:
        run.log.namings.append(Naming(name, value, at, is_return))


def defined(run: Execution, name: str) -> None:
    module = run.frame.module
    module.implements = names.model_of_class(name, run.environment.release) or module.implements


def tested_names(test: ast.expr) -> tuple[str, ...]:
    """Return the weights that a test such as `name.endswith("k_proj.weight")` selects."""
    if isinstance(test, ast.Call):
        parts = test.args
    elif isinstance(test, ast.Compare) and type(test.ops[0]) in (ast.In, ast.Eq):
        parts = [test.left, *test.comparators]
    else:
        return ()
    texts = [one.value for part in parts for one in walk(part) if isinstance(one, ast.Constant)]
    return tuple(text for text in texts if isinstance(text, str) and names.stream_of(text))


def new_mapping(run: Execution, table: Dictionary, at: At) -> Dictionary:
    """Note a dict that code writes out. One with a head count becomes a record."""
    run.created(table.entries, table.written, vars(table))
    for key, place in table.written.items():
        if isinstance(table.entries.get(key), (Size, Items)):
            run.log.namings.append(Naming(key, table.entries[key], place.value))
    if any(names.role_of(key) in ("heads", "kv_heads") for key in table.entries):
        records.of_mapping(run, table, at)
    return table


def entry_set(run: Execution, table: Dictionary, key: str, value: Value, written: Written) -> Value:
    if not table.record and names.role_of(key) == "heads":
        records.of_mapping(run, table, written.name)
    config_uses.entry_set(run, table, key, written.name)
    record = table.record
    return records.change(run, record, key, value, written, table.entries.get(key)) if record else value


def field_set(run: Execution, owner: Instance, name: str, value: Value, written: Written) -> None:
    record = owner.record
    run.supersede(name, record and name not in owner.fields and record.given.get(name), value)
    if record and run.frame.receiver is not owner:
        value = records.change(run, record, name, value, written, owner.fields.get(name))
    elif record and owner in run.building and records.is_new_number(record, name, value):
        value = records.enter(record, name, value, written)
    run.mutate(owner.fields, name, value)
    config_uses.field_set(run, owner, name, written.name)
    if record and record.changed and record.kind in ("saved", "library"):
        run.log.changed[record] = records.frozen(record)


def forgotten(run: Execution, record: Record | None, key: str) -> None:
    """A key was set to something unknown, or removed. Numbers that were refused before still count."""
    if not record or key not in record.given:
        return
    is_geometry = type(record.given[key]) is Size and records.has_heads(record)
    if not is_geometry or not any(record in records.behind(*one.sizes) for one in run.log.refusals):
        run.mutate(record.given, key, Unknown())


def is_binding(value: Value) -> bool:
    """Return whether it is a config that the code is tried with, as opposed to one that it builds."""
    record = value.record if isinstance(value, (Instance, Dictionary)) else None
    # A subclass of a library's config calls inherited methods, such as validators, while it is built.
    bases = record.cls.foreign_bases if record and record.cls else ()
    if any(base.startswith("transformers.") and names.is_config_class(base) for base in bases):
        return True
    return bool(record and (record.kind == "saved" or record.block or record.family or record.assumed))


def is_informative(run: Execution, value: Value | Gap, depth: int = 0) -> bool:
    """Return whether anything is known of an argument that a size could come from."""
    if isinstance(value, Size):
        return (sizes.whole(value) or 0) > 1 or bool(value.parts)
    if isinstance(value, Tensor):
        return value.trace[1:] != _NO_PAST or any(size.value for size in ops.as_tensor(value).dims)
    if isinstance(value, (Instance, Dictionary)):
        if value.record and (value.record.family or records.has_heads(value.record)):
            return True
        return isinstance(value, Instance) and bool(value.cls and run.environment.holds_geometry(value.cls))
    if isinstance(value, Items) and not depth:
        return any(is_informative(run, item, 1) for item in value.items[:6])
    if isinstance(value, Partial):  # A layer's method may be handed to a helper that calls it.
        return any(isinstance(one, Instance) and is_informative(run, one) for one in value.positional)
    if isinstance(value, Unknown):
        return isinstance(value.fields.get("config"), Instance) or bool(value.guesses)
    return type(value) in (Null, Layer, Class)


def has_all_keys(owner: Instance, name: str) -> bool:
    """Return whether this field would be known if it were set. Of a config, only geometry is."""
    record = owner.record
    if record and (record.kind in ("saved", "library") or record.family):
        return bool(names.role_of(name)) or name in record.dropped
    return not name.startswith("__" if owner.cls and not owner.cls.foreign_bases else "_")


def function_record(name: str, parameters: Iterable[str], call: Arguments) -> Record | None:
    """Return a record for the arguments of a function that takes head geometry."""
    roles = set(map(names.role_of, parameters))
    takes = not roles.isdisjoint(names.HEAD_ROLES) or roles >= {"width", "layers"}
    return Record("function", f"`{name}`", records.label(call.at, name), call.at) if takes else None


def instance_record(run: Execution, instance: Instance, cls: Class, call: Arguments) -> Record:
    """Start the record of a constructor's arguments, with the numbers that the class itself states."""
    record = Record("call", f"`{cls.name}`", records.label(call.at, cls.name), call.at, cls=cls)
    instance.record, record.instance, record.open = record, instance, call.rest in ("open", "spare")
    run.log.records.append(record)
    run.log.instances.append(instance)
    for owner in cls.lineage[::-1]:
        for node in owner.node.body:
            if isinstance(node, ast.Assign) and names.role_of(name := getattr(node.targets[0], "id", "")):
                written = Written(At(owner.frame, node.targets[0]), At(owner.frame, node.value))
                records.enter(record, name, owner.members.get(name, Unknown()), written)
    return record


def class_attribute(owner: Instance, name: str, value: Value) -> Value:
    """Return a class's number as it came through the record of this instance."""
    through = owner.record.given.get(name) if owner.record and type(value) is Size else None
    return through if isinstance(through, Size) and through.parts == (value,) else value


def shows_defaults(call: Arguments, record: Record) -> bool:
    """Return whether the defaults are all the geometry that there is, so that a finding belongs at them."""
    if isinstance(call.at.node, ast.ClassDef):
        return True
    numbers = [*call.positional, *(value for key, value in call.named.items() if names.role_of(key))]
    return record.kind == "call" and not any(isinstance(one, (Size, Unknown)) for one in numbers)


def unsupplied(name: str, call: Arguments) -> Value:
    """Return what arguments that are out of sight give a parameter with a default, or `UNSET`."""
    hidden = call.rest == "open" or (call.rest == "spare" and names.role_of(name))
    return Unknown(name) if hidden else UNSET


def followed(run: Execution, node: ast.AST, given: Scope) -> None:
    """Note a definition as followed. One that only got unknown arguments may be an entry point too."""
    is_uninformed = run.log.uninformed.get(node, True) and not run.narrowed and records.are_all_unknown(given)
    parts = (names.part_of(one.cls.name) for one in run.building if one.cls)
    run.log.uninformed[node] = is_uninformed and all(part in (None, "text") for part in parts)


def unknown_call(run: Execution, callee: Value, call: Arguments) -> Value:
    """Note the numbers that are passed to code which is not followed, and return its result."""
    name = getattr(callee, "path", "").rpartition(".")[2] or getattr(callee, "name", "")
    values = [*call.positional, *call.named.values()]
    config_uses.called(run, callee, name, call)
    # A callee that is also given the config can look up a better number itself.
    holders = (getattr(one, "stands_for", None) or one for one in values)
    if not any(
        isinstance(one, (Instance, Dictionary)) and one.record and one.record.block for one in holders
    ):
        for value in values:
            run.use(value)
            run.hand_over(value, call.at)
    run.log.operands += [one for one in values if isinstance(one, Size)]
    for key, value in call.named.items():
        if isinstance(value, (Size, Items)) and (written := call.written(key)):
            run.log.namings.append(Naming(key, value, written.value))
    if name[:1].isupper() and any(names.role_of(key) == "heads" for key in call.named):
        record = Record("foreign", f"`{name}`", records.label(call.at, name), call.at, open=True)
        for key, value in call.named.items():
            records.enter(record, key, value, call.written(key))
        run.log.records.append(record)
    numbers = [one for one in call.positional if isinstance(one, Size)]
    if len(numbers) == len(values) == 2 and name in ("divide", "divide_exact", "safe_div"):
        return sizes.compute("//", *numbers, at=call.at)
    name = name if names.stream_of(name) or names.is_config(name) else ""
    return Unknown(name, made_from=tuple(numbers), guesses=guesses.guess(run, call))
