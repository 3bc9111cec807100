"""Expressions."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from headlint.source import aliases, constants, provenance, sequences, sizes
from headlint.source.events import Fallback
from headlint.source.execution import Execution
from headlint.source.interpreter import (
    classes,
    comprehensions,
    conditions,
    effects,
    loops,
    operators,
    subscripts,
    summaries,
)
from headlint.source.interpreter.branches import any_value, truth
from headlint.source.interpreter.skim import READING_METHODS
from headlint.source.values import (
    UNSET,
    Arguments,
    At,
    Dictionary,
    Frame,
    Function,
    Gap,
    Imported,
    Instance,
    Items,
    Layer,
    Null,
    Size,
    Slice,
    Super,
    Tensor,
    Unknown,
    Value,
    Written,
)

_PLAIN = frozenset({str, bool, type(None), Instance, Tensor, Layer, Dictionary})
_CONVERSIONS: dict[int, Callable[[object], object]] = {ord("r"): repr, ord("s"): str, ord("a"): ascii}


def evaluate(run: Execution, node: ast.expr) -> Value:
    value = _KINDS.get(type(node), _unknown)(run, node)
    if run.substitutions and node in run.substitutions and isinstance(value, Size):
        value = run.substitutions[node](value)
    if run.pins and node in run.pins:
        value = run.pins[node](value)
    if run.observer:
        run.observer(At(run.frame, node), value)
    if run.watched is not None and _is_risky(value):
        run.risks += 1
    return value


def _is_risky(value: Value) -> bool:
    """Return whether making or using it may raise an exception that is not modelled."""
    if isinstance(value, Imported):
        return not value.path.startswith("builtins.")
    return isinstance(value, (Unknown, Tensor, Layer)) or (isinstance(value, Size) and value.value is None)


def _unknown(run: Execution, node: ast.expr) -> Value:
    return Unknown()


def _passed(run: Execution, value: Value, node: ast.expr) -> Value:
    """A number remembers each expression that it came through, since any of them may be the wrong one."""
    if type(value) is Size:
        return sizes.via(value, At(run.frame, node))
    if type(value) in _PLAIN or (type(value) is Unknown and not value.options):
        return value if type(value) is not Unknown or not value.is_volatile else Unknown()
    if type(value) is Null and not value.at:
        return Null(value.record, value.key, At(run.frame, node), value.skipped)
    if type(value) is Items and value.kind in ("iterator", "entries") and type(node) is not ast.Call:
        return aliases.maybe(Items(value.items))  # Its items depend on when it is read.
    if type(value) is Unknown and value.is_volatile:
        return Unknown(options=aliases.maybe(value).options)
    if type(value) is Unknown and value.options:
        run.risks += 1
        if any(type(one) is Imported for one in value.options):
            value = aliases.one_of(*map(run.looked_up, value.options))
        value = aliases.if_set(value)
        is_one = type(value) is Unknown and len(value.options) == 1
        return _passed(run, value.options[0], node) if is_one else value  # type: ignore[union-attr]
    return run.looked_up(value) if type(value) in (Imported, Function) else value


def _constant(run: Execution, node: ast.Constant) -> Value:
    value = node.value
    if type(value) in (int, float):
        number: Any = value
        return Size(number, at=At(run.frame, node)) if abs(number) < 2**200 else sizes.symbol()
    return value if value is None or value is ... or isinstance(value, (str, bool)) else Unknown()


def _name(run: Execution, node: ast.Name) -> Value:
    name, frame = node.id, run.frame
    scope = frame.variables if name in frame.variables else classes.scope_of(frame, name)
    if scope is not None:
        value = scope[name]
        if run.rebound and type(value) is Imported and value.path.rpartition(".")[2] in run.rebound:
            return aliases.maybe(run.looked_up(value))
        return _passed(run, value, node)
    found = run.environment.exported(frame.module, name) if frame.module.starred else None
    if found is None or isinstance(found, Unknown):
        found = run.library(f"builtins.{name}")
    elif isinstance(found, Imported):
        found = run.library(found.path)
    if isinstance(found, Unknown):  # It is the same thing each time.
        found = frame.module.unbound.setdefault(name, found)
    return _passed(run, found, node)


def _attribute(run: Execution, node: ast.Attribute) -> Value:
    return attribute_of(run, evaluate(run, node.value), node)


def attribute_of(run: Execution, owner: Value, node: ast.Attribute) -> Value:
    at = run.at(node)
    if type(owner) is Unknown and not owner.options:
        # A field that was only read before, and never set, does not hide the config.
        held = owner.fields.get(node.attr, UNSET)
        if held is UNSET or (type(held) is Unknown and (held.holder, held.name) == (owner.name, node.attr)):
            owner = run.environment.config_behind(run, owner, node.attr) or owner
    found = run.attribute(owner, node.attr, at)
    if type(found) is Null and found.record is getattr(owner, "record", None) and not found.skipped:
        found = Null(found.record, found.key)
    if found is not UNSET:
        return _passed(run, found, node)
    run.throw(AttributeError)
    record = getattr(owner, "record", None)
    return _passed(run, run.missing(record, node.attr, at), node) if record else Unknown(node.attr)


def _subscript(run: Execution, node: ast.Subscript) -> Value:
    owner = evaluate(run, node.value)
    # Some releases of a kernel return a tuple, and code for those takes its first item.
    if (
        type(owner) is Tensor
        and owner.trace.mixed
        and type(node.value) is ast.Call
        and type(node.slice) is ast.Constant
    ):
        return Unknown()
    return item_of(run, owner, evaluate(run, node.slice), node)


def item_of(run: Execution, owner: Value, key: Value, node: ast.Subscript) -> Value:
    return _passed(run, subscripts.subscript(run, owner, key, run.at(node)), node)


def _slice(run: Execution, node: ast.Slice) -> Value:
    bounds = [evaluate(run, part) if part else None for part in (node.lower, node.upper, node.step)]
    return Slice(*(None if isinstance(bound, Null) else bound for bound in bounds))


def _binary(run: Execution, node: ast.BinOp) -> Value:
    left, right = evaluate(run, node.left), evaluate(run, node.right)
    return operators.binary(run, operators.SIGNS[type(node.op)], left, right, run.at(node))


def _unary(run: Execution, node: ast.UnaryOp) -> Value:
    value, at = evaluate(run, node.operand), run.at(node)
    if isinstance(node.op, ast.Not):
        verdict = truth(run, value)
        return Unknown() if verdict is None else not verdict
    if isinstance(value, Size) and isinstance(node.op, ast.USub):
        if value.op == "literal" and value.value is not None:
            return Size(-value.value, at=at)
        return sizes.compute("*", Size(-1), value, at=at)
    name = {ast.USub: "__neg__", ast.UAdd: "__pos__"}.get(type(node.op), "__invert__")
    if isinstance(value, Instance) and (found := run.special(value, name, at)) is not UNSET:
        return found
    return value if isinstance(value, Tensor) else constants.folded(getattr(operator, name), at, value)


def _conditional(run: Execution, node: ast.IfExp) -> Value:
    verdict, narrows = conditions.condition(run, node.test)
    if verdict is None:
        ways = (partial(evaluate, run, one) for one in (node.body, node.orelse))
        value = any_value(run, *ways, narrows=narrows)
        if type(value) is Size and value.value is None and not narrows and run.frame.module.is_checked:
            run.log.forks[value] = conditions.question(node.test)[0]
        return value
    mark = len(run.log.fallbacks)
    value = evaluate(run, node.body if verdict else node.orelse)
    if isinstance(value, Null) and verdict and narrows and isinstance(node.test, ast.Call):
        return Null(value.record, value.key, run.at(node), run.at(node.orelse))
    if not verdict and mark and (last := run.log.fallbacks[mark - 1]).at.node is node.test:
        run.log.fallbacks[mark - 1] = Fallback(last.record, last.key, run.at(node), value)
    return _passed(run, value, node)


def _spread(run: Execution, nodes: Sequence[ast.expr]) -> sequences.Run:
    items: list[Value | Gap] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            items += loops.iterated(run, evaluate(run, node.value), run.at(node))
        else:
            is_spare = len(items) > sequences.LONGEST and isinstance(node, ast.Constant)
            items += [] if is_spare else [evaluate(run, node)]
    return sequences.bounded(items)


def _sequence(run: Execution, node: ast.Tuple | ast.List | ast.Set) -> Value:
    items = _spread(run, node.elts)
    if isinstance(node, ast.Tuple):
        return Items(items)
    is_set = isinstance(node, ast.Set)
    return sequences.new(run, sequences.as_set(items).items if is_set else items, "set" if is_set else "list")


def _dict(run: Execution, node: ast.Dict) -> Value:
    made, at = Dictionary(), run.at(node)
    for index, (key_node, value_node) in enumerate(zip(node.keys, node.values, strict=True)):
        if index >= sequences.LONGEST and isinstance(key_node, ast.Constant):
            made.entries.pop(str(key_node.value), None)  # The rest of a long table is not read.
            made.rest = "open"
            continue
        key, value = evaluate(run, key_node) if key_node else None, evaluate(run, value_node)
        if key_node and (name := constants.key_of(key)) is not None:
            run.supersede(name, made.entries.get(name), value)
            made.entries[name], made.written[name] = value, Written(run.at(key_node), run.at(value_node))
        else:
            made = subscripts.merged(run, at, made, Items((Items((key, value)),)) if key_node else value)
    return provenance.new_mapping(run, made, at)


def _call(run: Execution, node: ast.Call) -> Value:
    call, func = Arguments(run.at(node)), node.func
    if isinstance(func, ast.Attribute) and func not in run.pins:
        owner = evaluate(run, func.value)
        callee = attribute_of(run, owner, func)
        if type(callee) is Unknown:
            call.receiver = _receiver(owner, func.attr)
    else:
        owner, callee = None, evaluate(run, func)
    items = _spread(run, node.args)
    if any(type(item) is Gap for item in items):
        call.spread, call.rest = items, "open"
        call.positional = sequences.leading(items)
    else:
        call.positional = list(items)  # type: ignore[arg-type]
        if len(items) == len(node.args):
            call.places = dict(enumerate(node.args, -len(items)))
    for keyword in node.keywords:
        value = evaluate(run, keyword.value)
        table = value.contents if isinstance(value, Instance) else value
        if keyword.arg:
            call.named[keyword.arg], call.places[keyword.arg] = value, keyword
        elif isinstance(table, Dictionary):
            call.named |= table.entries
            call.places.update((key, place) for key, place in table.written.items() if key in table.entries)
            call.rest = table.rest if call.rest != "open" and table.rest != "closed" else call.rest
        else:
            call.rest = "open"
            effects.escape(run, [aliases.part_of(value)])
    found = run.call(callee, call)
    if type(callee) is Unknown and type(owner) is Unknown and owner.options and type(found) is Unknown:
        parts = aliases.part_of(owner)  # A method of a container may give back any part of it.
        found.options = aliases.maybe(found, parts, Items((parts, Items((parts,))))).options
    return _passed(run, found, node)


def _receiver(owner: Value, name: str) -> Value:
    """Return the object that a method which is not known may change."""
    owner = owner.of if isinstance(owner, Super) and name != "__init__" else owner
    if isinstance(owner, Unknown) and owner.options:
        is_open = (
            one for one in aliases.targets(owner) if not isinstance(one, Instance) or one.open or one.contents
        )
        return None if name in READING_METHODS else aliases.maybe(*is_open)
    held = getattr(owner, "entries" if isinstance(owner, Dictionary) else "fields", ())
    is_field = name in held and not isinstance(owner, Unknown)
    return None if is_field or name in READING_METHODS else owner


def function_of(run: Execution, node: classes.Signature) -> Function:
    """Return a function that is being defined, with the variables that its defaults and decorators name."""
    frame: Frame | None = run.frame
    made = Function(node, run.frame)
    for name in summaries.names_at_definition(node):
        if scope := classes.scope_of(frame, name):
            made.captured[name] = scope[name]
    if run.frame.module.is_checked or run.frame.function or run.is_eager:
        for default in (*node.args.defaults, *node.args.kw_defaults):
            if default is not None and type(default) not in (ast.Constant, ast.Name):
                made.memo[default] = evaluate(run, default)
    while frame and not frame.is_captured:
        frame.is_captured, frame = True, frame.outer
    return made


def _formatted(run: Execution, node: ast.JoinedStr) -> Value:
    parts: list[Value] = []
    for part in node.values:
        value = evaluate(run, part.value if isinstance(part, ast.FormattedValue) else part)
        if isinstance(part, ast.FormattedValue):
            run.show(value if isinstance(part.value, (ast.Name, ast.BinOp)) else None)
            spec = evaluate(run, part.format_spec) if part.format_spec else ""
            if spec or part.conversion != -1 or not isinstance(value, Unknown):
                convert = _CONVERSIONS.get(part.conversion, lambda same: same)
                is_safe = isinstance(spec, str) and not operators.WIDE_FORMAT.search(spec)
                text = lambda one, how, convert=convert: format(convert(one), how)  # noqa: E731
                value = constants.folded(text, run.at(part), value, spec) if is_safe else Unknown()
        parts.append(value)
    return operators.concatenated(parts) if parts else ""


def _named(run: Execution, node: ast.NamedExpr) -> Value:
    value, inner = evaluate(run, node.value), run.frame
    while run.frame.is_comprehension and run.frame.outer:
        run.frame = run.frame.outer
    run.assign(node.target, value, node.value)
    run.frame = inner
    return value


def _awaited(run: Execution, node: ast.Await) -> Value:
    run.awaited = node.value
    value = evaluate(run, node.value)
    return value if isinstance(node.value, ast.Call) else aliases.maybe(value)


def _yielded(run: Execution, node: ast.Yield | ast.YieldFrom) -> Value:
    run.use(evaluate(run, node.value) if node.value else None)
    run.frame.returned.append(Unknown())
    return Unknown()


_KINDS: dict[type, Callable[[Execution, Any], Value]] = {
    ast.Constant: _constant,
    ast.Name: _name,
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: conditions.boolean,
    ast.Compare: conditions.comparison,
    ast.IfExp: _conditional,
    ast.Dict: _dict,
    ast.Call: _call,
    ast.Lambda: function_of,
    ast.JoinedStr: _formatted,
    ast.NamedExpr: _named,
    ast.Await: _awaited,
    **dict.fromkeys([ast.Tuple, ast.List, ast.Set], _sequence),
    **dict.fromkeys([ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp], comprehensions.follow),
    **dict.fromkeys([ast.Yield, ast.YieldFrom], _yielded),
}
