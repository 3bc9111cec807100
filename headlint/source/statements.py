"""Follows statements in order. A condition that the numbers decide picks its branch; otherwise both run."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from headlint.source import arithmetic, calls, configs, drafts, expressions, names, records, sites, tensors
from headlint.source.frames import Frame
from headlint.source.names import Stream
from headlint.source.values import (
    OPAQUE,
    Arguments,
    Class,
    Function,
    Imported,
    Layer,
    Number,
    Opaque,
    Record,
    Tensor,
    Value,
    Written,
    either,
    last_name,
    truth,
)

_EXPECTS_FAILURE = ("raises", "assertRaises", "assert_raises", "suppress")
_REFUSALS = {"ValueError", "AssertionError"}
# A statement at the top of a module that is longer than this, and shows no sign of attention, is data.
_MOST_LINES = 30
_MOST_ROUNDS = 32


def run_function(frame: Frame, body: Sequence[ast.stmt]) -> Value:
    """Follow a function or a module to its end. Returns what it returns."""
    if not run(frame, body):
        frame.returned.append(None)
    for name, value in list(frame.variables.items()):
        if type(value) is Number and value.doubts and not _is_passed_on(frame):
            # What a script leaves in a head size, or has worked out from one, is its result.
            if names.is_head_size(name) or value.power("kv_heads") or value.power("layers") > 0:
                sites.use(frame, value, as_head_size=names.is_head_size(name))
        elif type(value) is Function and value.closure is frame.variables:
            unseen = value.node not in frame.analysis.followed and frame.module.source.shows_sign(value.node)
            if unseen and frame.may_follow:
                sites.use(frame, calls.follow(frame, value, Arguments(guessed=True)))
    sites.settle(frame)
    return reduce(either, frame.returned) if frame.returned else OPAQUE


def _is_passed_on(frame: Frame) -> bool:
    """Whether it is for a caller, or for a check that raises, to say what the function's numbers are for."""
    return frame.function is not None and (frame.depth > 1 or any(frame.returned) or bool(frame.demands))


def run(frame: Frame, body: Sequence[ast.stmt]) -> bool:
    """True if the statements always leave the function or the loop."""
    frame.analysis.statements += len(body)
    for statement in body:
        handler = _HANDLERS.get(type(statement))
        if handler and handler(frame, statement):
            if isinstance(statement, ast.Return | ast.Raise | ast.Break | ast.Continue):
                frame.left_by = statement
            return True
    return False


def bind(frame: Frame, target: ast.expr, value: Value, node: ast.expr | ast.stmt) -> None:
    """Assign `value`, which `node` gives, to `target`."""
    if isinstance(target, ast.Tuple | ast.List):
        _unpack(frame, target.elts, value, node)
        return
    name = last_name(target) or (
        expressions.text_of(target.slice) if isinstance(target, ast.Subscript) else ""
    )
    if (
        isinstance(value, Opaque)
        and isinstance(node, ast.Call)
        and frame.analysis.paired
        and names.is_model_config(name)
    ):
        value = configs.ambient(frame, name)  # The project's own way to load it.
    if isinstance(value, Layer):
        tensors.name_layer(frame, value, name)
    elif isinstance(value, Number | tuple | Tensor):
        sites.named(frame, name, value, frame.at(node))
    elif isinstance(value, Record):
        drafts.name(value, name)
    if isinstance(target, ast.Name):
        _bind_name(frame, target, value)
    elif isinstance(target, ast.Attribute | ast.Subscript):
        owner = expressions.evaluate(frame, target.value)
        if isinstance(owner, Record) and name:
            store(frame, owner, name, value, Written(frame.at(target), frame.at(node)))
        elif isinstance(owner, Record):
            owner.open = True
        elif isinstance(owner, tuple) and isinstance(target.value, ast.Name):
            frame.variables[target.value.id] = OPAQUE
        if owner is not frame.instance:
            sites.use(frame, value, as_head_size=names.is_head_size(name))


def _bind_name(frame: Frame, target: ast.Name, value: Value) -> None:
    name = target.id
    if isinstance(value, Opaque) or (isinstance(value, Tensor) and value.stream is None and not value.shape):
        value = tensors.hinted(name) or value
    elif isinstance(value, Tensor) and (hint := tensors.hinted(name)) and hint.stream != value.stream:
        # The name says more than a slice of fused streams does, or a guess about an unknown function.
        value = hint if value.stream in ("qkv", "kv") or hint.stream == "out" else value
    if frame.function is None and isinstance(value, Number) and value.value and names.role_of(name):
        value = drafts.constant(frame, target, value)
    frame.variables[name] = value


def store(frame: Frame, record: Record, key: str, value: Value, place: Written) -> None:
    key = record.aliases.get(key, key)
    if record is frame.instance and record.kind == "config" and records.is_quotient(value):
        _drop_placeholder(record, key)
    record.fields[key] = value
    if record is not frame.instance and record.kind != "instance":
        # It now says this, whatever it was made from.
        record.given.pop(key, None)
        record.written[key] = place
        if role := names.role_of(key):
            record.implied.pop(role, None)
            if records.is_quotient(value):
                record.fields[key] = Number(value.value)


def _drop_placeholder(config: Record, key: str) -> None:
    """A field's default that `__post_init__` overwrites is never the config's value."""
    if key in config.fields and key not in config.written and config.fields[key] is config.given.get(key):
        del config.given[key]
        config.defaults.pop(key, None)


def _unpack(frame: Frame, targets: list[ast.expr], value: Value, node: ast.expr | ast.stmt) -> None:
    values: list[Value] = [OPAQUE] * len(targets)
    if isinstance(value, tuple) and value:
        if len(value) == len(targets) and ... not in value:
            values = list(value)
        elif value[-1] is not ... and targets:
            values[-1] = value[-1]
    elif isinstance(value, Tensor) and value.stream == "out" and targets:
        values[0] = value  # Attention functions return the weights too.
    if isinstance(node, ast.Call) and last_name(node) == "split" and node.args:
        tensors.split_fused(frame, [last_name(target) for target in targets], node)
    aligned = isinstance(node, ast.Tuple) and len(node.elts) == len(targets)
    for index, (target, item) in enumerate(zip(targets, values, strict=True)):
        source = node.elts[index] if isinstance(node, ast.Tuple) and aligned else node
        bind(frame, target.value if isinstance(target, ast.Starred) else target, item, source)


def _assign(frame: Frame, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value is None:
        return
    is_data = frame.function is None and (node.end_lineno or 0) - node.lineno > _MOST_LINES
    if is_data and not frame.module.source.shows_sign(node):
        value = OPAQUE
    else:
        value = expressions.evaluate(frame, node.value)
    for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
        bind(frame, target, value, node.value)


def _augment(frame: Frame, node: ast.AugAssign) -> None:
    old, change = expressions.evaluate(frame, node.target), expressions.evaluate(frame, node.value)
    bind(frame, node.target, arithmetic.combine(frame, node, node.op, old, change), node)


def _return(frame: Frame, node: ast.Return) -> bool:
    value = expressions.evaluate(frame, node.value) if node.value else None
    frame.returned.append(value)
    if node.value and frame.function:
        name, at = frame.function.node.name, frame.at(node.value)
        sites.named(frame, name.removeprefix("_").removeprefix("get_"), value, at)
        for label, stream in {
            stream in ("q", "out"): (label, stream) for label, stream in frame.about[::-1]
        }.values():
            sites.projection(frame, label, stream, value, at)
        if frame.depth == 1 and not (
            isinstance(value, Number) and value.doubts and _is_fallback(frame, name)
        ):
            sites.use(frame, value, as_head_size=names.is_head_size(name.removeprefix("get_")))
    return True


def _is_fallback(frame: Frame, name: str) -> bool:
    """Such a function is meant to derive. Its callers decide when, and they had no need of it."""
    if names.is_derived(name):
        return True
    fallback = rf"(?:\bor|\belse:?|None:|Error:)\s+(?:return |[\w.]+ = )?[\w.]*\b{re.escape(name)}\("
    return bool(re.search(fallback, frame.module.source.parsed))


def _if(frame: Frame, node: ast.If) -> bool:
    before = len(frame.demands)
    known = truth(expressions.evaluate(frame, node.test))
    if isinstance(node.body[-1], ast.Raise):
        # The code goes on even if the guard fires, so that what it guards is still checked.
        _insist(frame, before)
        return run(frame, node.orelse)
    del frame.demands[before:]
    if known is not None:
        return run(frame, node.body if known else node.orelse)
    if isinstance(node.test, ast.Compare) and last_name(node.test.left) == "__name__":
        return run(frame, node.body)
    about = _projections_named(node.test) if isinstance(node.body[-1], ast.Return) else ()
    return _branches(frame, [node.body, node.orelse], about, _converted_weight(frame, node))


def _converted_weight(frame: Frame, node: ast.If) -> dict[str, Value]:
    """The `w` of `if "k_proj" in name: w = permute(w, heads)`, and what it holds there."""
    first = node.body[0]
    if not (isinstance(first, ast.Assign) and isinstance(first.value, ast.Call)):
        return {}
    target = first.targets[0]
    if not isinstance(target, ast.Name) or not isinstance(frame.variables.get(target.id), Opaque):
        return {}
    weight = tensors.picked_weight(node.test)
    return {} if weight is OPAQUE else {target.id: weight}


def _projections_named(test: ast.expr) -> tuple[tuple[str, Stream], ...]:
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.NotEq | ast.NotIn):
        return ()
    if not isinstance(test, ast.Compare | ast.BoolOp | ast.Call):
        return ()
    texts = [one.value for one in ast.walk(test) if isinstance(one, ast.Constant) and type(one.value) is str]
    return tuple((text, stream) for text in texts if len(text) > 1 and (stream := names.stream_of(text)))


def _branches(
    frame: Frame,
    bodies: Sequence[Sequence[ast.stmt]],
    about: tuple[tuple[str, Stream], ...] = (),
    known: dict[str, Value] | None = None,
) -> bool:
    """Run each body from the same state, and keep what they agree on. The first starts with `known` too."""
    states = [frame.variables, *([frame.instance.fields] if frame.instance else [])]
    start = [dict(state) for state in states]
    outer, outcomes = frame.about, []
    frame.variables.update(known or {})
    frame.unsure += 1
    for body in bodies:
        frame.about, about = about or outer, ()
        if not run(frame, body):
            outcomes.append([dict(state) for state in states])
        for state, saved in zip(states, start, strict=True):
            state.clear()
            state.update(saved)
    frame.about = outer
    # What follows an early return runs only if that branch was not taken.
    frame.unsure -= len(outcomes) == len(bodies)
    for index, state in enumerate(states):
        for outcome in outcomes[:1]:
            state.update(outcome[index])
        for outcome in outcomes[1:]:
            for name, value in outcome[index].items():
                if state.setdefault(name, value) is not value:
                    state[name] = either(state[name], value)
    return not outcomes


def _assert(frame: Frame, node: ast.Assert) -> None:
    before = len(frame.demands)
    expressions.evaluate(frame, node.test)
    _insist(frame, before)


def _insist(frame: Frame, since: int) -> None:
    for record, need in frame.demands[since:] if not frame.unsure else ():
        record.needs.add(need)


def _loop(frame: Frame, node: ast.For | ast.AsyncFor | ast.While) -> bool:
    if not isinstance(node, ast.While):
        items = expressions.evaluate(frame, node.iter)
        if (
            isinstance(items, tuple)
            and len(items) <= _MOST_ROUNDS
            and frame.may_follow
            and all(map(_is_listed, items))
        ):
            return _each(frame, node, items)
        bind(frame, node.target, OPAQUE, node.target)
    # A loop is taken to run at least once. What it changes is unknown afterwards.
    frame.unsure -= 1
    _branches(frame, [node.body, ()])
    frame.unsure += 1
    return False


def _is_listed(item: Value) -> bool:
    """A key to try or a row of a table, as opposed to an index."""
    return isinstance(item, str | tuple | Record) or (isinstance(item, Number) and item.origin is not None)


def _each(frame: Frame, node: ast.For | ast.AsyncFor, items: tuple[Value, ...]) -> bool:
    for item in items:
        bind(frame, node.target, item, node.target)
        if frame.may_follow and run(frame, node.body) and not isinstance(frame.left_by, ast.Continue):
            return not isinstance(frame.left_by, ast.Break)
    return run(frame, node.orelse)


def _with(frame: Frame, node: ast.With | ast.AsyncWith) -> bool:
    outer = frame.expects_failure
    for item in node.items:
        frame.expects_failure |= last_name(item.context_expr).startswith(_EXPECTS_FAILURE)
        value = expressions.evaluate(frame, item.context_expr)
        if item.optional_vars:
            bind(frame, item.optional_vars, value, item.context_expr)
    if frame.expects_failure and frame.function:  # The cases of a parametrized test.
        for name in (part for one in frame.function.node.decorator_list for part in ast.walk(one)):
            if isinstance(name, ast.Name):
                expressions.evaluate(frame, name)
    left = run(frame, node.body) and frame.expects_failure == outer
    frame.expects_failure = outer
    return left


def _try(frame: Frame, node: ast.Try) -> bool:
    outer = frame.expects_failure
    for handler in node.handlers:
        caught = {last_name(one) for one in getattr(handler.type, "elts", [handler.type]) if one}
        frame.expects_failure |= bool(caught & _REFUSALS) and not isinstance(handler.body[-1], ast.Raise)
    left = run(frame, node.body)
    frame.expects_failure = outer
    # The handlers are what happens when something is missing, which the numbers do not show.
    return (left or run(frame, node.orelse)) | run(frame, node.finalbody)


def _match(frame: Frame, node: ast.Match) -> bool:
    return _branches(frame, [*(case.body for case in node.cases), ()])


def _import(frame: Frame, node: ast.Import | ast.ImportFrom) -> None:
    for alias in node.names:
        if isinstance(node, ast.Import):
            path = alias.name if alias.asname else alias.name.partition(".")[0]
            frame.variables[alias.asname or path] = Imported(path, frame.module)
            continue
        package = "." * node.level + (node.module or "")
        if alias.name == "*":
            frame.module.starred.append(package)
        else:
            path = f"{package}.{alias.name}" if node.module else package + alias.name
            frame.variables[alias.asname or alias.name] = Imported(path, frame.module)


def _define(frame: Frame, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
    made: Class | Function
    if isinstance(node, ast.ClassDef):
        made = Class(node, frame.module, [expressions.evaluate(frame, base) for base in node.bases])
        for part in node.body:
            if isinstance(part, ast.FunctionDef | ast.AsyncFunctionDef):
                made.methods.setdefault(part.name, Function(part, frame.module, made))
    else:
        made = Function(node, frame.module)
    frame.variables[node.name] = made
    if frame.function is None or isinstance(made, Class):
        frame.module.definitions.append(made)
    else:
        made.closure = frame.variables


def _expression(frame: Frame, node: ast.Expr) -> None:
    expressions.evaluate(frame, node.value)


_HANDLERS: dict[type, Callable[[Frame, Any], bool | None]] = {
    ast.Assign: _assign,
    ast.AnnAssign: _assign,
    ast.AugAssign: _augment,
    ast.Expr: _expression,
    ast.Return: _return,
    ast.If: _if,
    ast.Assert: _assert,
    ast.With: _with,
    ast.AsyncWith: _with,
    ast.Try: _try,
    ast.Match: _match,
    **dict.fromkeys((ast.For, ast.AsyncFor, ast.While), _loop),
    **dict.fromkeys((ast.Import, ast.ImportFrom), _import),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef), _define),
    **dict.fromkeys((ast.Raise, ast.Continue, ast.Break), lambda frame, node: True),
}
