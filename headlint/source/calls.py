"""Calls: into local functions, to the built-ins that we know, and to everything else."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace

from headlint.core.document import ABSENT
from headlint.source import (
    arithmetic,
    classes,
    configs,
    drafts,
    expressions,
    modules,
    names,
    records,
    sites,
    statements,
    tensors,
)
from headlint.source.frames import Frame
from headlint.source.parsing import At
from headlint.source.values import (
    OPAQUE,
    Arguments,
    Class,
    Function,
    Imported,
    Layer,
    Null,
    Number,
    Opaque,
    Record,
    Tensor,
    Value,
    Written,
    count,
    last_name,
)

# What is only shown to a person is not used.
_REPORTS = {
    "print",
    "format",
    "info",
    "debug",
    "warning",
    "warn",
    "warning_once",
    "error",
    "log",
    "str",
    "repr",
}
_MUTATORS = {"append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse", "add", "discard"}
# As Megatron and its descendants spell a division that must be exact.
_DIVISIONS = {"divide", "exact_div", "safe_divide"}
_MOST_ITEMS = 4096


def call(frame: Frame, node: ast.Call) -> Value:
    target, name, at = node.func, last_name(node.func), frame.at(node)
    if name in _REPORTS or name.startswith("assert"):
        return OPAQUE
    arguments = _arguments(frame, node)
    if isinstance(target, ast.Attribute):
        if isinstance(target.value, ast.Call) and last_name(target.value) == "super":
            return classes.call_super(frame, name, arguments, at)
        owner = expressions.evaluate(frame, target.value)
        if (result := _method(frame, owner, target, arguments, at)) is not ABSENT:
            return result
        callee = expressions.member(frame, owner, name, frame.at(target))
    else:
        callee = expressions.evaluate(frame, target)
        if callee is OPAQUE and name in _BUILT_INS:
            return _BUILT_INS[name](frame, arguments, at)
    if isinstance(callee, Imported):
        name = callee.name
        if (result := _library(frame, callee, arguments, at)) is not ABSENT:
            return result
        if names.is_config_class(name) or _passes_geometry(arguments):
            callee = modules.resolve(frame.analysis, callee)
    if isinstance(callee, Layer):
        return tensors.apply_layer(frame, callee, arguments.value(0), at)
    if layer := tensors.make_layer(frame, name, arguments):
        return layer
    if isinstance(callee, Class) and frame.may_follow and classes.is_of_interest(frame.analysis, callee):
        return classes.construct(frame, callee, arguments, at)
    if isinstance(callee, Function) and frame.may_follow and _is_worth_following(callee, arguments):
        return follow(frame, callee, arguments)
    if name in _DIVISIONS and len(arguments.positional) == 2:
        return arithmetic.combine(frame, node, ast.FloorDiv(), arguments.value(0), arguments.value(1))
    if name[:1].isupper() and not isinstance(callee, Class):
        drafts.unknown_call(frame, name, arguments, at)
    return tensors.function(frame, name, arguments, at)


def _arguments(frame: Frame, node: ast.Call) -> Arguments:
    found = Arguments()
    for item in node.args:
        at = frame.at(item)
        if not isinstance(item, ast.Starred):
            found.positional.append((expressions.evaluate(frame, item), Written(at, at)))
            continue
        inner = expressions.evaluate(frame, item.value)
        values = inner if isinstance(inner, tuple) and len(inner) < 16 else (...,)
        found.positional += [(value, Written(at, at)) for value in values]
    for keyword in node.keywords:
        value, at = expressions.evaluate(frame, keyword.value), frame.at(keyword.value)
        if keyword.arg:
            found.named[keyword.arg] = value, Written(frame.at(keyword), at)
            if type(value) is Number and value.doubts:
                sites.named(frame, keyword.arg, value, at)
        elif isinstance(value, Record):
            found.open |= value.open
            found.spread.append(value)
            for key, item in value.fields.items():
                found.named.setdefault(key, (item, value.written.get(key) or Written(at, at)))
        else:
            found.open = True
    return found


def _passes_geometry(arguments: Arguments) -> bool:
    if any(names.role_of(key) and count(value) for key, (value, _) in arguments.named.items()):
        return True
    return sum(bool(count(value)) for value, _ in arguments.positional) > 1


def _is_worth_following(function: Function, arguments: Arguments) -> bool:
    values = arguments.values()
    if any(type(value) is Tensor and value.stream and not value.is_unrepeated for value in values):
        # Helpers for tensors, such as rotary embedding, are better taken as a whole.
        return function.cls is not None and function.module.source.shows_sign(function.node)
    return function.module.source.shows_sign(function.node) or any(
        type(value) is Number and value.doubts for value in values
    )


def follow(frame: Frame, function: Function, arguments: Arguments, owner: Record | None = None) -> Value:
    """Run `function`. Parameters that are named for a quantity become those of `owner`."""
    if function.node in frame.callers:
        return OPAQUE
    frame.analysis.followed.add(function.node)
    inner = frame.enter(function, dict(function.closure))
    _bind(inner, function, arguments, owner or Record("instance", f"`{function.node.name}`"))
    return statements.run_function(inner, function.node.body)


def _bind(frame: Frame, function: Function, arguments: Arguments, owner: Record) -> None:
    spec = function.parameters
    ordered = [*spec.posonlyargs, *spec.args]
    defaults = dict(zip(reversed(ordered), reversed(spec.defaults), strict=False))
    defaults |= {one: node for one, node in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if node}
    if function.cls and ordered and not function.has_decorator("staticmethod"):
        receiver = function.cls if function.has_decorator("classmethod") else function.receiver
        frame.variables[ordered.pop(0).arg] = receiver or OPAQUE
    given, named = arguments.positional, dict(arguments.named)
    starred = next((index for index, (value, _) in enumerate(given) if value is ...), None)
    by_position = dict(zip(ordered, given[:starred], strict=False))
    for parameter in (*ordered, *spec.kwonlyargs):
        name = parameter.arg
        passed = by_position.get(parameter) or named.pop(name, None)
        if passed:
            value = passed[0]
        elif parameter in defaults and not arguments.open and starred is None:
            value = _default(frame, name, defaults[parameter], guessed=arguments.guessed)
        else:
            value = Opaque(name)
        if isinstance(value, Opaque):
            value = configs.for_parameter(frame, parameter) or tensors.hinted(name) or value
        value = frame.variables[name] = records.argument(value, name, owner, frame.at(parameter))
        key = name.lower() if names.role_of(name) else name
        owner.given.setdefault(key, value)
        if passed:
            owner.written.setdefault(key, passed[1])
            if value is passed[0] and type(value) is Number and len(value.factors) == value.times == 1:
                frame.passed[name] = value
        elif parameter in defaults:
            owner.defaults.setdefault(key, Written(frame.at(parameter), frame.at(defaults[parameter])))
    if spec.vararg:
        frame.variables[spec.vararg.arg] = OPAQUE
    if spec.kwarg:
        rest = Record("dict", owner.name, open=arguments.open or arguments.guessed)
        for key, (value, place) in named.items():
            rest.fields[key], rest.written[key] = value, place
        frame.variables[spec.kwarg.arg] = rest


def _default(frame: Frame, name: str, node: ast.expr, *, guessed: bool) -> Value:
    value = expressions.evaluate(frame, node)
    # Where no caller is in sight, an option may be anything. The sizes stand for a typical call.
    typical = isinstance(value, Number) or (names.role_of(name) and not frame.config)
    return Opaque(name) if guessed and not typical else value


def _method(frame: Frame, owner: Value, target: ast.Attribute, arguments: Arguments, at: At) -> Value:
    """`ABSENT` unless it is a method that we know."""
    name = target.attr
    if isinstance(owner, Tensor):
        return tensors.method(frame, owner, name, arguments, at)
    if isinstance(owner, Number):  # An unknown tensor that was multiplied by a known number.
        if name == "softmax":
            sites.scaled(frame, owner)
        for value in arguments.values():
            sites.use(frame, value)
        return Number(None, doubts=tuple(one for one in owner.doubts if one.use == "softmax scale"))
    if isinstance(owner, tuple) and name in _MUTATORS:
        statements.bind(frame, target.value, OPAQUE, target)
    elif name == "from_pretrained" or name == "from_json_file":
        return configs.loaded(frame, owner, arguments, at)
    elif name in ("add_argument", "parse_args", "parse_known_args"):
        return drafts.command_line(frame, name, arguments, at)
    elif (
        isinstance(owner, Record) and owner.kind != "instance" and not classes.find_method(frame, owner, name)
    ):
        return _mapping_method(frame, owner, name, arguments, at)
    elif isinstance(owner, Opaque) and name == "get":
        return _lookup(frame, owner, arguments.value(0), arguments.find(1) or (None, None), at)
    return ABSENT


def _mapping_method(frame: Frame, record: Record, name: str, arguments: Arguments, at: At) -> Value:
    key = arguments.value(0)
    if name in ("get", "pop", "setdefault"):
        value = _lookup(frame, record, key, arguments.find(1, "default") or (None, None), at)
        if isinstance(key, str) and name == "pop":
            record.fields.pop(key, None)
        elif isinstance(key, str) and name == "setdefault":
            record.fields.setdefault(key, value)
        return value
    if name == "update":
        changes = drafts.from_arguments(arguments)
        record.open |= changes.open
        for key, value in changes.fields.items():
            statements.store(frame, record, key, value, changes.written.get(key) or Written(at, at))
        drafts.withdraw(*arguments.values())
        return None
    if name in ("values", "items") and record.kind == "dict" and not record.open:
        return tuple(record.fields.values() if name == "values" else record.fields.items())
    if name in ("copy", "to_dict", "model_copy"):
        return configs.copy(record)
    if name == "get_text_config":
        return text if isinstance(text := configs.nested(frame, record, "text_config"), Record) else record
    return ABSENT


def _lookup(frame: Frame, owner: Value, key: Value, default: tuple[Value, object] | None, at: At) -> Value:
    """`getattr` and `.get`."""
    if not isinstance(key, str):
        return OPAQUE
    if default is None:
        return expressions.attribute(frame, owner, key, at)
    found, fallback = expressions.member(frame, owner, key, at), default[0]
    if found is ABSENT:
        missing = records.miss(frame, owner, key, at)
        return missing if fallback is None else expressions.as_fallback(fallback, missing)
    if isinstance(found, Null):
        found.had_default = fallback is not None and not isinstance(fallback, Null)
    elif isinstance(found, Number) and found.value is None:
        return expressions.unsure_lookup(found, expressions.as_fallback(fallback, found))
    return found


def _library(frame: Frame, callee: Imported, arguments: Arguments, at: At) -> Value:
    """`ABSENT` unless it is a library function that we know."""
    first, name = arguments.value(0), callee.name
    if name in ("sqrt", "rsqrt") and isinstance(first, Number):
        return arithmetic.power(frame, at.node, first, 0.5 if name == "sqrt" else -0.5)
    if name == "pow" and isinstance(first, Number):
        return arithmetic.combine(frame, at.node, ast.Pow(), first, arguments.value(1))
    if name in ("tensor", "float32", "as_tensor", "FloatTensor"):
        only = first[0] if isinstance(first, tuple) and len(first) == 1 else first
        return only if isinstance(only, Number) else OPAQUE
    if callee.path in ("math.floor", "math.ceil"):
        return _integer(frame, arguments, at) if name == "floor" else OPAQUE
    if callee.path in ("copy.copy", "copy.deepcopy", "dataclasses.asdict") and isinstance(first, Record):
        return configs.copy(first)
    if callee.path == "dataclasses.replace" and isinstance(first, Record):
        return drafts.replaced(frame, first, arguments, at)
    if callee.path == "functools.partial" and isinstance(first, Imported) and tensors.is_linear(first.name):
        # With options alone, such as `bias=False`, it is still that layer.
        sized = len(arguments.positional) > 1 or any(isinstance(one, Number) for one in arguments.values())
        return OPAQUE if sized else first
    if name in ("field", "Field"):
        return arguments.value(0, "default")
    if callee.path in ("json.load", "json.loads"):
        return configs.parsed(frame, first, at)
    if name in ("Path", "join") and (texts := [one for one in arguments.values() if isinstance(one, str)]):
        return texts[-1] if len(texts) == len(arguments.values()) == 1 else OPAQUE
    if name in ("SimpleNamespace", "Namespace", "EasyDict", "AttrDict"):
        return _dict(frame, arguments, at)
    return drafts.library_call(frame, callee, arguments, at)


def _integer(frame: Frame, arguments: Arguments, at: At) -> Value:
    value = arguments.value(0)
    if isinstance(value, Null):
        sites.use(frame, value, fails_at=at)
    if not isinstance(value, Number):
        return OPAQUE
    doubts = tuple(doubt for doubt in value.doubts if doubt.holds != "float")
    return replace(value, value=value.value and int(value.value), doubts=doubts)


def _dict(frame: Frame, arguments: Arguments, at: At) -> Value:
    record = drafts.from_arguments(arguments)
    for value in record.fields.values():
        sites.use(frame, value)
    drafts.withdraw(*arguments.spread)
    drafts.mapping(frame, record, at)
    return record


def _range(frame: Frame, arguments: Arguments, at: At) -> Value:
    values = arguments.values()
    sites.use(frame, tuple(values), fails_at=at)
    bounds = [value.value for value in values if isinstance(value, Number) and type(value.value) is int]
    if not 0 < len(bounds) == len(values) < 4 or bounds[2:] == [0] or max(map(abs, bounds)) > _MOST_ITEMS:
        return OPAQUE
    return tuple(Number(index) for index in range(*bounds))


def _length(frame: Frame, arguments: Arguments, at: At) -> Value:
    items = arguments.value(0)
    return Number(len(items)) if isinstance(items, tuple) and ... not in items else OPAQUE


def _extreme(pick: Callable[..., Number]) -> Callable[[Frame, Arguments, At], Value]:
    def choose(frame: Frame, arguments: Arguments, at: At) -> Value:
        values = arguments.values()
        if values and all(isinstance(value, Number) and value.value is not None for value in values):
            return pick(values, key=lambda value: value.value)
        return OPAQUE

    return choose


def _setattr(frame: Frame, arguments: Arguments, at: At) -> Value:
    record, key, found = arguments.value(0), arguments.value(1), arguments.find(2)
    if isinstance(record, Record) and isinstance(key, str) and found:
        statements.store(frame, record, key, found[0], Written(at, found[1].value))
    elif isinstance(record, Record):
        configs.forget_unset(record)
    return None


def _isinstance(frame: Frame, arguments: Arguments, at: At) -> Value:
    value, kinds = arguments.value(0), arguments.find(1)
    if kinds is None or not (value is None or isinstance(value, Null) or count(value)):
        return OPAQUE
    named = {node.id for node in ast.walk(kinds[1].value.node) if isinstance(node, ast.Name)}
    return (
        bool(count(value)) and "int" in named if named <= {"int", "list", "tuple", "str", "dict"} else OPAQUE
    )


_BUILT_INS: dict[str, Callable[[Frame, Arguments, At], Value]] = {
    "getattr": lambda frame, given, at: _lookup(frame, given.value(0), given.value(1), given.find(2), at),
    "hasattr": lambda frame, given, at: (
        expressions.has(frame, given.value(0), given.value(1), at)
        if isinstance(given.value(1), str)
        else OPAQUE
    ),
    "setattr": _setattr,
    "isinstance": _isinstance,
    "next": lambda frame, given, at: OPAQUE,
    "int": _integer,
    "round": _integer,
    "dict": _dict,
    "range": _range,
    "len": _length,
    "max": _extreme(max),
    "min": _extreme(min),
    **dict.fromkeys(("float", "list", "tuple", "vars", "open"), lambda frame, given, at: given.value(0)),
}
