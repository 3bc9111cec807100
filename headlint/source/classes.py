"""Builds instances of local classes: configs, with their defaults, and modules, with their layers."""

from __future__ import annotations

import ast
from dataclasses import replace

from headlint.core.document import ABSENT
from headlint.source import (
    calls,
    configs,
    drafts,
    expressions,
    methods,
    modules,
    names,
    records,
    sites,
    tensors,
)
from headlint.source.frames import Analysis, Frame
from headlint.source.parsing import At
from headlint.source.values import (
    OPAQUE,
    Arguments,
    Class,
    Function,
    Imported,
    Number,
    Record,
    Value,
    Written,
    last_name,
)

PRETRAINED = ("PretrainedConfig", "PreTrainedConfig")
# Bases that bring no geometry of their own.
_PLAIN_BASES = {
    *PRETRAINED,
    "Module",
    "NamedTuple",
    "BaseModel",
    "ABC",
    "TypedDict",
    "GradientCheckpointingLayer",
}
_RECORD_DECORATORS = {"dataclass", "define", "frozen", "strict"}
_MOST_BASES = 12


def lineage(analysis: Analysis, cls: Class) -> list[Class]:
    """The class and those of its bases whose source is at hand, nearest first."""
    found = [cls]
    for one in found:
        for index, base in enumerate(one.bases):
            if (
                isinstance(base, Imported)
                and base.name not in _PLAIN_BASES
                and names.is_config_class(base.name)
            ):
                base = one.bases[index] = modules.resolve(analysis, base)
            if isinstance(base, Class) and base not in found and len(found) < _MOST_BASES:
                found.append(base)
    return found


def foreign_bases(analysis: Analysis, cls: Class) -> set[str]:
    return {
        base.name if isinstance(base, Imported) else last_name(node)
        for one in lineage(analysis, cls)
        for base, node in zip(one.bases, one.node.bases, strict=True)
        if not isinstance(base, Class) and last_name(node) not in ("object", "")
    }


def is_config(analysis: Analysis, cls: Class) -> bool:
    if names.is_config_class(cls.name):
        return True
    bases = foreign_bases(analysis, cls)
    if any(map(names.is_config_class, bases)) or bases & {"NamedTuple", "BaseModel"}:
        return True
    decorated = any(last_name(one) in _RECORD_DECORATORS for one in cls.node.decorator_list)
    return decorated and not bases and not cls.methods.keys() & {"forward", "__call__"}


def is_of_interest(analysis: Analysis, cls: Class) -> bool:
    return any(one.module.source.shows_sign(one.node) for one in lineage(analysis, cls))


def attributes(frame: Frame, cls: Class) -> dict[str, Value]:
    """The class-level assignments of `cls` itself. A field without a default is opaque."""
    if cls.attributes is None:
        found = cls.attributes = {}
        inner = Frame(frame.analysis, cls.module, found, nesting=frame.nesting + frame.depth)
        for node in cls.node.body:
            if isinstance(node, ast.AnnAssign | ast.Assign):
                target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
                if isinstance(target, ast.Name) and not _is_table_of_names(node.value, target.id):
                    found[target.id] = expressions.evaluate(inner, node.value) if node.value else OPAQUE
                    cls.written[target.id] = Written(inner.at(target), inner.at(node.value or target))
    return cls.attributes


def _is_table_of_names(node: ast.expr | None, name: str) -> bool:
    """Such as a sharding plan, which is long and holds no number."""
    if not isinstance(node, ast.Dict) or name == "attribute_map":
        return False
    return not any(
        isinstance(one, ast.Dict) or type(getattr(one, "value", "")) in (int, float) for one in node.values
    )


def _method(analysis: Analysis, cls: Class, name: str, *, above: bool = False) -> Function | None:
    return next((one.methods[name] for one in lineage(analysis, cls)[above:] if name in one.methods), None)


def find_method(frame: Frame, record: Record, name: str) -> Function | None:
    method = _method(frame.analysis, record.cls, name) if record.cls else None
    return replace(method, receiver=record) if method else None


def member(frame: Frame, record: Record, name: str) -> Value:
    """A method, property or class attribute of an instance, or `ABSENT`."""
    method = find_method(frame, record, name)
    if method is None:
        found = class_member(frame, record.cls, name) if record.cls and record.kind == "instance" else OPAQUE
        return ABSENT if found is OPAQUE else found
    if not method.has_decorator("property", "cached_property"):
        return method
    if not frame.may_follow or not method.module.source.shows_sign(method.node):
        return OPAQUE
    value = calls.follow(frame, method, Arguments())
    role = names.role_of(name)
    if role and isinstance(value, Number) and record.kind == "config" and not value.doubts:
        records.note_read(frame, role)
        return records.labelled(value, role, record, name, At(method.module.source, method.node))
    return value


def class_member(frame: Frame, cls: Class, name: str) -> Value:
    for one in lineage(frame.analysis, cls):
        if name in one.methods:
            return one.methods[name]
        if name in attributes(frame, one):
            return attributes(frame, one)[name]
    return OPAQUE


def construct(
    frame: Frame, cls: Class, arguments: Arguments, at: At | None, record: Record | None = None
) -> Record:
    """Call the class. `at` is the call, if the code makes it."""
    analysis = frame.analysis
    record = record or Record("config" if is_config(analysis, cls) else "instance", f"`{cls.name}`")
    record.cls = cls
    foreign = foreign_bases(analysis, cls)
    record.open = arguments.open or bool(foreign - _PLAIN_BASES and record.kind == "config")
    aliases = class_member(frame, cls, "attribute_map") if record.kind == "config" else None
    if isinstance(aliases, Record):
        record.aliases = {key: value for key, value in aliases.fields.items() if isinstance(value, str)}
    if at:
        drafts.construction(frame, record, arguments, at)
    initialiser = find_method(frame, record, "__init__")
    if record.kind == "config" or not initialiser:
        _apply_class_defaults(frame, record, cls)
    if initialiser:
        calls.follow(frame, initialiser, arguments, record)
    else:
        _initialise_fields(frame, record, cls, arguments)
    if record.open and record.kind == "config":  # A base that we cannot read may fill these in.
        record.fields.update({key: OPAQUE for key, value in record.fields.items() if value is None})
    _finish(frame, record, cls)
    return record


def _apply_class_defaults(frame: Frame, record: Record, cls: Class) -> None:
    for one in reversed(lineage(frame.analysis, cls)):
        record.fields.update(attributes(frame, one))
        record.defaults.update(one.written)


def _initialise_fields(frame: Frame, record: Record, cls: Class, arguments: Arguments) -> None:
    """What a dataclass does."""
    if arguments.open:
        record.fields.update({key: OPAQUE for key in record.fields if names.role_of(key)})
    passed = dict(zip(record.fields, arguments.positional, strict=False)) | arguments.named
    rest = Arguments(open=arguments.open)
    for key, (value, place) in passed.items():
        if key in record.fields:
            record.fields[key], record.written[key] = value, place
        else:
            rest.named[key] = value, place
    record.given.update(record.fields)
    if record.kind == "instance":
        for key, value in record.fields.items():
            if value is OPAQUE:
                value = configs.for_parameter(frame, ast.arg(key, _annotation(cls, key))) or value
            record.fields[key] = records.argument(value, key, record, record.defaults[key].name)
            if role := names.role_of(key):
                record.reads.add(role)
    hook = find_method(frame, record, "__post_init__") or find_method(frame, record, "setup")
    if hook:
        calls.follow(frame, hook, rest)
    else:
        _set_all(record, rest)


def _annotation(cls: Class, field: str) -> ast.expr | None:
    declared = (node for node in cls.node.body if isinstance(node, ast.AnnAssign))
    return next((node.annotation for node in declared if last_name(node.target) == field), None)


def _set_all(record: Record, arguments: Arguments) -> None:
    """PretrainedConfig keeps every keyword that is left over."""
    for name, (value, place) in arguments.named.items():
        key = record.aliases.get(name, name)
        record.fields[key] = record.given[key] = value
        record.written[key] = place


def call_super(frame: Frame, name: str, arguments: Arguments, at: At) -> Value:
    record, cls = frame.instance, frame.function and frame.function.cls
    if record and cls and (method := _method(frame.analysis, cls, name, above=True)) and frame.may_follow:
        return calls.follow(frame, replace(method, receiver=record), arguments, record)
    if record and name in ("__init__", "__post_init__"):
        if record.kind == "config":
            _set_all(record, arguments)
            return None
        if isinstance(config := arguments.value(0, "config"), Record):
            record.fields.setdefault("config", config)
    return tensors.function(frame, name, arguments, at)


def _finish(frame: Frame, record: Record, cls: Class) -> None:
    """Look at what the constructor left, then at the methods that use it."""
    for name, value in record.fields.items():
        sites.use(frame, value, as_head_size=names.is_head_size(name))
    sites.settle(frame)
    if record.draft:
        record.draft.inherited = dict(record.fields)
    if record.kind == "instance":
        tensors.judge_layers(frame, record)
    numbers = [(key, value.value) for key, value in record.given.items() if isinstance(value, Number)]
    objects = [id(value) for value in record.given.values() if isinstance(value, Record)]
    identity = (cls.node, frame.expects_failure, *numbers, *objects)
    if cls.module.source is not frame.analysis.source or identity in frame.analysis.followed:
        return
    frame.analysis.followed.update((identity, cls.node))
    inherited = reversed(lineage(frame.analysis, cls))
    methods.run(frame, record, {name: one for base in inherited for name, one in base.methods.items()})
