"""Works out what an expression holds."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from headlint.core.document import ABSENT
from headlint.source import (
    arithmetic,
    calls,
    classes,
    configs,
    drafts,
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
    Class,
    Imported,
    Null,
    Number,
    Opaque,
    Record,
    Tensor,
    Value,
    Written,
    either,
    truth,
)

_MOST_ITEMS = 512
# Parameters with these words hold a layer or a tensor, whose `num_heads` is not the config's.
_NOT_CONFIGS = {"self", "module", "attn", "attention", "layer", "block", "mod", "m", "cls", "other"}


def evaluate(frame: Frame, node: ast.expr) -> Value:
    handler = _HANDLERS.get(type(node))
    return handler(frame, node) if handler else OPAQUE


def _constant(frame: Frame, node: ast.Constant) -> Value:
    value = node.value
    if type(value) is int or type(value) is float:
        return Number(arithmetic.number(value), origin=At(frame.module.source, node))
    return value if value is None or type(value) in (str, bool) else OPAQUE


def _name(frame: Frame, node: ast.Name) -> Value:
    value = frame.variables.get(node.id, ABSENT)
    if value is ABSENT:
        value = frame.module.variables.get(node.id, ABSENT)
    if value is ABSENT:
        if frame.module.starred and (names.role_of(node.id) or node.id[:1].isupper()):
            return modules.starred(frame.analysis, frame.module, node.id) or OPAQUE
        return configs.ambient(frame, node.id) if names.is_model_config(node.id) else OPAQUE
    if type(value) is Imported:
        value = _imported(frame, value)
    if frame.expects_failure:
        drafts.excuse(value)
    if type(value) is Number and value.factors:
        records.note_read(frame, value.factors[0].role)
        return records.renamed(value, frame.at(node))
    return value


def _imported(frame: Frame, value: Imported) -> Value:
    """Other modules are read only for what is named like a quantity or a config."""
    name = value.name
    if names.role_of(name) or (names.is_config(name) and "." in value.path.strip(".")):
        return modules.resolve(frame.analysis, value)
    return value


def _attribute(frame: Frame, node: ast.Attribute) -> Value:
    return attribute(frame, evaluate(frame, node.value), node.attr, frame.at(node))


def attribute(frame: Frame, owner: Value, name: str, at: At) -> Value:
    found = member(frame, owner, name, at)
    if found is ABSENT:
        return records.assumed(frame, owner, name, at)
    return found


def member(frame: Frame, owner: Value, name: str, at: At) -> Value:
    """`owner.name` or `owner["name"]`: `ABSENT` only for a record that is certain to lack it."""
    if type(owner) is Opaque and type(known := frame.variables.get(owner.name)) is Record:
        owner = known  # It has turned out to be the config since it was read.
    if type(owner) is Record:
        if (
            owner.cls
            and name not in owner.fields
            and (found := classes.member(frame, owner, name)) is not ABSENT
        ):
            return found
        if owner.kind == "instance":
            return _field(frame, owner, name, at)
        found = records.lookup(frame, owner, name, at)
        return configs.nested(frame, owner, name) if isinstance(found, Opaque) else found
    if type(owner) is Imported:
        return _imported(frame, Imported(f"{owner.path}.{name}", owner.module))
    if type(owner) is Tensor:
        return tensors.attribute(owner, name)
    if type(owner) is Class:
        return classes.class_member(frame, owner, name)
    if type(owner) is Opaque:
        if names.is_model_config(name):
            return configs.ambient(frame, name)
        role = names.role_of(name)
        if role and owner.name == "self":
            records.note_read(frame, role)
        if role and owner.name and _may_be_config(owner.name):
            config = configs.ambient(frame, owner.name)
            if name in config.fields:
                frame.variables[owner.name] = config
                return records.lookup(frame, config, name, at)
    return OPAQUE


def _may_be_config(name: str) -> bool:
    return _NOT_CONFIGS.isdisjoint(names.words(name)) and not names.is_config(name)


def _field(frame: Frame, instance: Record, name: str, at: At) -> Value:
    if name in instance.fields:
        return records.renamed(instance.fields[name], at)
    if names.is_model_config(name):
        return configs.ambient(frame, name)
    return records.argument(OPAQUE, name, instance, at)


def _subscript(frame: Frame, node: ast.Subscript) -> Value:
    owner, index = evaluate(frame, node.value), evaluate(frame, node.slice)
    if isinstance(index, str) and not isinstance(owner, tuple):
        found = (
            attribute(frame, owner, index, frame.at(node)) if isinstance(owner, Record | Opaque) else OPAQUE
        )
        return tensors.weight(index) if found is OPAQUE else found
    if isinstance(node.slice, ast.JoinedStr):
        return tensors.weight(text_of(node.slice))
    if isinstance(owner, tuple):
        return _item(frame, owner, node.slice, index)
    if isinstance(owner, Tensor) and owner.stream not in ("qkv", "kv"):
        return Tensor(owner.stream, layer=owner.layer)
    return OPAQUE


def _item(frame: Frame, items: tuple[Value, ...], node: ast.expr, index: Value) -> Value:
    known = items[items.index(...) + 1 :] if ... in items else items
    if isinstance(index, Number) and isinstance(index.value, int):
        inside = -len(known) <= index.value < (len(known) if known is items else 0)
        return records.renamed(known[index.value], frame.at(node)) if inside else OPAQUE
    if isinstance(node, ast.Slice) and known is items:
        parts = [part and evaluate(frame, part) for part in (node.lower, node.upper, node.step)]
        bounds: list[Any] = [getattr(part, "value", part) for part in parts]
        if all(part is None or type(bound) is int for part, bound in zip(parts, bounds, strict=True)):
            return items[slice(*bounds)] if bounds[2] != 0 else OPAQUE
    return OPAQUE


def _slice(frame: Frame, node: ast.Slice) -> Value:
    for part in (node.lower, node.upper):
        if part:
            sites.use(frame, evaluate(frame, part))
    return OPAQUE


def text_of(node: ast.expr) -> str:
    """The fixed parts of a string or f-string."""
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    return "".join(part.value for part in parts if isinstance(part, ast.Constant) and type(part.value) is str)


def _binary(frame: Frame, node: ast.BinOp) -> Value:
    return arithmetic.combine(frame, node, node.op, evaluate(frame, node.left), evaluate(frame, node.right))


def _unary(frame: Frame, node: ast.UnaryOp) -> Value:
    value = evaluate(frame, node.operand)
    if isinstance(node.op, ast.Not):
        return OPAQUE if (known := truth(value)) is None else not known
    if isinstance(node.op, ast.USub) and isinstance(value, Number):
        origin = frame.at(node) if isinstance(node.operand, ast.Constant) else None
        return Number(value.value and -value.value, origin=origin, doubts=value.doubts)
    return OPAQUE


def _boolean(frame: Frame, node: ast.BoolOp) -> Value:
    decisive = isinstance(node.op, ast.Or)
    undecided: list[Value] = []
    value: Value = OPAQUE
    for operand in node.values:
        frame.unsure += bool(undecided)
        before, value = value, evaluate(frame, operand)
        frame.unsure -= bool(undecided)
        if decisive and operand is not node.values[0]:
            value = as_fallback(value, before)
        if (known := truth(value)) is decisive:
            break
        if known is None and operand is not node.values[-1]:
            undecided.append(value)
    if not undecided or (isinstance(value, bool) and value is decisive):
        return value
    return unsure_lookup(undecided[0], value) if decisive else OPAQUE


def as_fallback(value: Value, lookup: Value) -> Value:
    """`value` stands in for what `lookup` did not give."""
    if not isinstance(value, Number):
        return value
    for doubt in value.doubts:
        if doubt.holds == "float":
            doubt.is_fallback = True
    is_default = value.is_product(heads=1) or not value.factors
    if isinstance(lookup, Null) and lookup.missing and is_default and not value.doubts:
        return replace(value, doubts=(replace(lookup.doubt, value=value.value),))
    return value


def unsure_lookup(found: Value, fallback: Value) -> Value:
    """A quantity from an unknown config stays that quantity, whichever of the two it is."""
    doubts = tuple(one for one in getattr(fallback, "doubts", ()) if one.holds in ("float", "width / layers"))
    if isinstance(found, Number) and found.factors:
        return replace(found, doubts=doubts)
    return Number(None, doubts=doubts) if doubts else OPAQUE


def _comparison(frame: Frame, node: ast.Compare) -> Value:
    left, right = evaluate(frame, node.left), evaluate(frame, node.comparators[0])
    if len(node.ops) > 1:
        return OPAQUE
    if isinstance(node.ops[0], ast.In | ast.NotIn) and isinstance(left, str) and isinstance(right, Record):
        found = has(frame, right, left, frame.at(node))
        return found if found is OPAQUE else found == isinstance(node.ops[0], ast.In)
    return arithmetic.compare(frame, node.ops[0], left, right)


def has(frame: Frame, owner: Value, name: str, at: At) -> Value:
    found = member(frame, owner, name, at)
    if found is ABSENT:
        records.miss(frame, owner, name, at)
        return False
    return (
        OPAQUE if isinstance(found, Opaque) or (isinstance(found, Number) and found.value is None) else True
    )


def _conditional(frame: Frame, node: ast.IfExp) -> Value:
    known = truth(evaluate(frame, node.test))
    if known is not None:
        value = evaluate(frame, node.body if known else node.orelse)
        return as_fallback(value, OPAQUE) if frame.misses else value
    frame.unsure += 1
    value = either(evaluate(frame, node.body), evaluate(frame, node.orelse))
    frame.unsure -= 1
    return value


def _sequence(frame: Frame, node: ast.Tuple | ast.List | ast.Set) -> Value:
    """`...` stands for any number of unknown items."""
    items: list[Value] = []
    for element in node.elts:
        if isinstance(element, ast.Starred):
            inner = evaluate(frame, element.value)
            items += inner if isinstance(inner, tuple) and len(inner) <= _MOST_ITEMS else [...]
        else:
            items.append(evaluate(frame, element))
    # An empty list is there to be filled.
    return tuple(items) if items or isinstance(node, ast.Tuple) else OPAQUE


def _dict(frame: Frame, node: ast.Dict) -> Value:
    record = Record("dict", drafts.UNNAMED)
    for key, item in zip(node.keys, node.values, strict=True):
        value = evaluate(frame, item)
        if key is None:
            drafts.merge(record, value)
        elif name := text_of(key):
            record.fields[name], record.written[name] = value, Written(frame.at(key), frame.at(item))
            sites.named(frame, name, value, frame.at(item))
            sites.use(frame, value)
        else:
            record.open |= not isinstance(key, ast.Constant)
    drafts.mapping(frame, record, frame.at(node))
    return record


def _comprehension(frame: Frame, node: ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp) -> Value:
    loop, outer = node.generators[0], frame.variables
    items = evaluate(frame, loop.iter)
    exact = isinstance(items, tuple) and len(items) <= _MOST_ITEMS and ... not in items
    exact = exact and len(node.generators) == 1 and isinstance(node, ast.ListComp | ast.GeneratorExp)
    frame.variables = dict(outer)
    # Only the length of the result is worked out, such as the number of layers that pruning keeps.
    tests: list[bool | None] = []
    for item in items if exact and loop.ifs and frame.may_follow else ():
        frame.analysis.statements += 1
        statements.bind(frame, loop.target, item, loop.target)
        found = [truth(evaluate(frame, test)) for test in loop.ifs]
        tests.append(None if None in found else all(found))
    for each in node.generators:
        statements.bind(frame, each.target, OPAQUE, each.target)
    element = evaluate(frame, node.value if isinstance(node, ast.DictComp) else node.elt)
    sites.use(frame, element)
    frame.variables = outer
    allocated = element[0] if isinstance(element, tuple) and element else element
    if isinstance(allocated, Tensor) and allocated.shape:  # A cache with one tensor, or pair, for each layer.
        return allocated
    if not exact or None in tests or (loop.ifs and len(tests) != len(items)):
        return OPAQUE
    return (element if isinstance(element, str) else OPAQUE,) * (
        tests.count(True) if loop.ifs else len(items)
    )


def _walrus(frame: Frame, node: ast.NamedExpr) -> Value:
    value = frame.variables[node.target.id] = evaluate(frame, node.value)
    return value


_HANDLERS: dict[type, Callable[[Frame, Any], Value]] = {
    ast.Constant: _constant,
    ast.Name: _name,
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.Call: lambda frame, node: calls.call(frame, node),
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: _boolean,
    ast.Compare: _comparison,
    ast.IfExp: _conditional,
    ast.Tuple: _sequence,
    ast.List: _sequence,
    ast.Set: _sequence,
    ast.Dict: _dict,
    ast.ListComp: _comprehension,
    ast.GeneratorExp: _comprehension,
    ast.SetComp: _comprehension,
    ast.DictComp: _comprehension,
    ast.NamedExpr: _walrus,
}
