"""Repairs for code. Each replaces one expression, and keeps the layout of what it reuses."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from headlint.core.document import Edit, Repair
from headlint.core.text import Span
from headlint.geometry.family import Role
from headlint.source import records
from headlint.source.frames import Frame
from headlint.source.names import Stream
from headlint.source.parsing import At
from headlint.source.values import Doubt, Factor, Number, Record, Value

if TYPE_CHECKING:
    import libcst

# libcst can crash on extreme nesting, which a fragment this short cannot have.
_LONGEST = 1000


def for_doubt(doubt: Doubt) -> list[Repair]:
    span, node, owner = doubt.at.span, doubt.at.node, doubt.owner
    if len(span.text) > _LONGEST or not isinstance(node, ast.BinOp | ast.Call):
        return []
    if doubt.holds == "null":
        return _default_after_or(span) if isinstance(node, ast.Call) else []
    if doubt.holds == "float" and isinstance(node, ast.BinOp):
        return _floor_division(span)
    if doubt.holds == "width / layers" and isinstance(node, ast.BinOp):
        heads = _spell(doubt.frame, doubt.at, owner, "heads")
        return [_swap(doubt.at.source.span(node.right), heads)] if heads else []
    key = records.key_for(owner, "kv_heads" if doubt.use == "KV heads" else "head_dim")
    if doubt.holds == "default" and isinstance(node, ast.Call) and key:
        names = [one for one in node.args if isinstance(one, ast.Constant) and one.value == doubt.key]
        return [_swap(doubt.at.source.span(one), f'"{key}"') for one in names[:1]]
    if not doubt.is_whole:
        return []
    if owner.kind == "instance":
        stated = _spell(doubt.frame, doubt.at, owner, "head_dim")
        return [_swap(span, stated)] if stated else []
    if not (config := _config_name(doubt.frame, doubt.at, owner)):
        return []
    key = key or "head_dim"
    lookup = (
        f'{config}.get("{key}")' if _is_mapping(doubt.frame, config) else f'getattr({config}, "{key}", None)'
    )
    return [_either(span, _parse(lookup), _parse(span.text), f"take `{key}` from the config when it has one")]


def for_size(frame: Frame, at: At, factor: Factor, stream: Stream, size: Number) -> list[Repair]:
    heads, kv_heads, head_dim = (
        _spell(frame, at, factor.owner, role) for role in ("heads", "kv_heads", "head_dim")
    )
    if stream in ("k", "v", "kv") and factor.role == "heads" and kv_heads and _contains(at, factor.at):
        return [_swap(factor.at.span, kv_heads)]
    count = heads if stream in ("q", "out") else kv_heads or heads
    if not count or not head_dim:
        return []
    if stream == "qkv":
        whole = heads and kv_heads and size.times == 3 and len(size.factors) <= 3
        return [_product(at, f"({heads} + 2 * {kv_heads}) * {head_dim}")] if whole else []
    if factor.role == "width" and _contains(at, factor.at):
        return [_product(factor.at, f"{count} * {head_dim}")]
    simple = size.times == 1 and (size.is_product(heads=1, head_dim=1) or size.is_product(width=1))
    return [_product(at, f"{count} * {head_dim}")] if simple and not isinstance(at.node, ast.Tuple) else []


def for_scale(doubt: Doubt, head: Number | None) -> list[Repair]:
    frame, at = doubt.frame, doubt.at
    names = [name for name, value in _in_scope(frame) if _is_query(value)]
    size = _spell(frame, at, doubt.owner, "head_dim")
    if size is None and head and names:
        size = f"{names[0]}.size(-1)"
    if (
        size is None
        and not records.stated(doubt.owner, "head_dim")
        and (heads := _spell(frame, at, doubt.owner, "heads"))
    ):
        size = f"({at.span.text} // {heads})"
    return [_swap(at.span, size)] if size else []


def _is_query(value: Value) -> bool:
    return getattr(value, "stream", None) == "q" and getattr(value, "last", None) is not None


def _contains(outer: At, inner: At) -> bool:
    return outer.source is inner.source and outer.span.start <= inner.span.start < outer.span.end


def _in_scope(frame: Frame) -> list[tuple[str, Value]]:
    fields = frame.instance.fields.items() if frame.instance and "self" in frame.variables else ()
    found = [*frame.variables.items(), *((f"self.{name}", value) for name, value in fields)]
    return [*found, *frame.module.variables.items()]


def _spell(frame: Frame, at: At, owner: Record, role: Role) -> str | None:
    """An expression that holds the `role` of `owner` at this point in the code."""
    start = frame.function.node.lineno if frame.function else 0
    end = frame.function.node.end_lineno or 0 if frame.function else len(at.source.file.line_starts)
    for name, value in _in_scope(frame):
        if not isinstance(value, Number) or value.times != 1 or not value.factors:
            continue
        factor = value.factors[0]
        fits = value.is_product(**{role: 1}) or (role == "head_dim" and records.is_quotient(value))
        later = at.node.lineno <= factor.at.node.lineno <= end and factor.at.node.lineno >= start
        if fits and factor.owner is owner and (not later or isinstance(factor.at.node, ast.arg)):
            return name
    key, config = records.key_for(owner, role), _config_name(frame, at, owner)
    if not key or not config or owner.kind == "instance" or not records.stated(owner, role):
        return None
    return f'{config}["{key}"]' if _is_mapping(frame, config) else f"{config}.{key}"


def _config_name(frame: Frame, at: At, config: Record) -> str | None:
    for name, value in _in_scope(frame):
        if value is config:
            return name
    # Such as `model.config`, which is in no variable.
    for node in ast.walk(at.node):
        if isinstance(node, ast.Attribute) and node.attr == records.key_for(config, "width"):
            return at.source.span(node.value).text
    return None


def _is_mapping(frame: Frame, name: str) -> bool:
    """Whether the code reads this config with brackets or `.get`."""
    return bool(re.search(rf"\b{re.escape(name)}(?:\[|\.get\()", frame.module.source.file.text))


def _swap(span: Span, text: str) -> Repair:
    return Repair(f"replace `{' '.join(span.text.split())}` with `{text}`", edits=(Edit(span, text),))


def _product(at: At, text: str) -> Repair:
    span = at.span
    before, after = span.file.text[: span.start].rstrip(), span.file.text[span.end :].lstrip()
    binds_tighter = before.endswith(("/", "%", "**")) or after.startswith(("**", "."))
    return _swap(span, f"({text})" if binds_tighter else text)


def _parse(text: str) -> libcst.BaseExpression:
    import libcst

    # The parentheses let the fragment span lines. They are taken off again.
    parsed = libcst.parse_expression(f"({text})")
    return parsed.with_changes(lpar=parsed.lpar[1:], rpar=parsed.rpar[:-1])


def _edit(span: Span, node: libcst.BaseExpression, title: str) -> Repair:
    import libcst

    newline = "\r\n" if "\r\n" in span.file.text else "\n"
    return Repair(title, edits=(Edit(span, libcst.Module([], default_newline=newline).code_for_node(node)),))


def _either(span: Span, first: libcst.BaseExpression, second: libcst.BaseExpression, title: str) -> Repair:
    import libcst

    def bracketed(node: libcst.BaseExpression) -> libcst.BaseExpression:
        return node if node.lpar else node.with_changes(lpar=[libcst.LeftParen()], rpar=[libcst.RightParen()])

    if isinstance(second, libcst.IfExp) or "\n" in libcst.Module([]).code_for_node(second):
        second = bracketed(second)
    choice = libcst.BooleanOperation(first, libcst.Or(), second)
    before, after = span.file.text[: span.start].rstrip(), span.file.text[span.end :].lstrip(" \t")
    opens = re.search(r"(?:[(\[,:]|[^=!<>*/+%-]=|\breturn|\bor|\belse)$", before[-8:])
    closes = re.match(r"[)\],#]|\r?\n(?!\s*[-+*/%@])|$", after)
    return _edit(span, choice if opens and closes else bracketed(choice), title)


def _default_after_or(span: Span) -> list[Repair]:
    import libcst

    call = _parse(span.text)
    if not isinstance(call, libcst.Call) or len(call.args) < 2 + isinstance(call.func, libcst.Name):
        return []
    *others, default = call.args
    lookup = call.with_changes(args=[*others, default.with_changes(value=libcst.Name("None"))])
    return [_either(span, lookup, default.value, "move the default after `or`, where it covers None too")]


def _floor_division(span: Span) -> list[Repair]:
    import libcst

    division = _parse(span.text)
    if not isinstance(division, libcst.BinaryOperation):
        return []
    old = division.operator
    floor = libcst.FloorDivide(whitespace_before=old.whitespace_before, whitespace_after=old.whitespace_after)  # type: ignore[attr-defined]
    return [_edit(span, division.with_changes(operator=floor), "divide with `//`")]
