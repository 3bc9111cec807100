"""Arithmetic and comparisons, on both the number and the quantity that it is."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import Any

from headlint.source import sites, tensors
from headlint.source.frames import Frame
from headlint.source.parsing import Node
from headlint.source.values import OPAQUE, Doubt, Null, Number, Opaque, Record, Tensor, Value

# No size is larger, and a power tower must not stall a commit.
_LARGEST = 1 << 128
_LONGEST = 4096

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, power: base**power if abs(power) <= 128 else None,
    ast.LShift: lambda number, bits: number << bits if bits <= 128 else None,
    ast.RShift: operator.rshift,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}


def number(value: object) -> int | float | None:
    return value if isinstance(value, int | float) and abs(value) < _LARGEST else None


def combine(frame: Frame, node: Node, op: ast.operator, left: Value, right: Value) -> Value:
    for side in (left, right):
        if isinstance(side, Null) and not isinstance(op, ast.BitOr | ast.Mod):
            sites.use(frame, side, fails_at=frame.at(node))
    if isinstance(left, Tensor) or isinstance(right, Tensor):
        return tensors.operate(frame, op, left, right)
    if isinstance(left, tuple) or isinstance(right, tuple):
        return _sequence(op, left, right)
    if not (isinstance(left, Number) or isinstance(right, Number)) or isinstance(left, str):
        return OPAQUE
    first, second = (side if isinstance(side, Number) else Number(None) for side in (left, right))
    value = _calculate(op, first.value, second.value)
    doubts = tuple(
        one for one in dict.fromkeys(first.doubts + second.doubts) if one.holds != "width / layers"
    )
    if isinstance(op, ast.Mult) and _scales_up(left, right):
        doubts = tuple(one for one in doubts if one.use != "softmax scale")
    if isinstance(op, ast.Pow) and second.value is not None:
        return power(frame, node, first, second.value)
    if isinstance(op, ast.Mod) and (owner := _split(first, second)):
        frame.demands.append((owner, "even-split"))
    if not isinstance(op, ast.Mult | ast.Div | ast.FloorDiv):
        return Number(value, doubts=doubts)
    sign = 1 if isinstance(op, ast.Mult) else -1
    factors = first.factors + tuple(one._replace(power=one.power * sign) for one in second.factors)
    times = _calculate(op if sign == 1 else ast.Div(), _times(first), _times(second))
    result = (
        Number(value, factors, times, doubts=doubts) if len(factors) < 16 else Number(value, doubts=doubts)
    )
    if len(factors) == 2 and result.is_product(width=1, heads=1) and isinstance(node, ast.AugAssign):
        frame.analysis.per_head.add(result.factor("width").key)
    if first.factors and second.factors and result.factors:
        result.doubts += _doubts_about_division(frame, node, op, first, second, result)
    return result


def power(frame: Frame, node: Node, base: Number, exponent: float) -> Number:
    factors = tuple(one._replace(power=one.power * exponent) for one in base.factors)
    times = _calculate(ast.Pow(), _times(base), exponent)
    result = Number(_calculate(ast.Pow(), base.value, exponent), factors, times, doubts=base.doubts)
    if abs(exponent) == 0.5:
        result.doubts = tuple(
            one for one in base.doubts if one.holds != "float" and not _is_stated_scale(one)
        )
        if base.is_product(width=1) and base.times == len(base.factors) == 1:
            width = base.factor("width")
            result.doubts += (Doubt("width", "softmax scale", base.value, width.owner, width.at, frame),)
    return result


def _scales_up(left: Value, right: Value) -> bool:
    """Something unknown times the root of the width, as embeddings are. Scores are divided by it."""
    root, other = (left, right) if isinstance(left, Number) else (right, left)
    return bool(root.doubts) and isinstance(other, Opaque) and root.power("width") > 0


def _is_stated_scale(doubt: Doubt) -> bool:
    scalar = doubt.owner.fields.get("query_pre_attn_scalar")
    return isinstance(scalar, Number) and scalar.value == doubt.value


def _times(one: Number) -> float | None:
    return one.times if one.factors else one.value


def _calculate(op: ast.operator, left: float | None, right: float | None) -> int | float | None:
    if left is None or right is None or type(op) not in _OPERATORS:
        return None
    try:
        return number(_OPERATORS[type(op)](left, right))
    except (ArithmeticError, TypeError, ValueError):
        return None


def _split(width: Number, heads: Number) -> Record | None:
    """The record whose width and heads these are. It learns that this width is the one split into heads."""
    if not (width.is_product(width=1) and heads.is_product(heads=1) and width.times == heads.times == 1):
        return None
    factor = width.factor("width")
    if factor.owner is not heads.factor("heads").owner:
        return None
    if factor.owner.kind == "instance":
        factor.owner.split = factor.key
    return factor.owner


def _has_quotient(one: Number) -> bool:
    return one.power("width") == 1 and one.power("heads") == -1


def _doubts_about_division(
    frame: Frame, node: Node, op: ast.operator, top: Number, bottom: Number, result: Number
) -> tuple[Doubt, ...]:
    at = frame.at(node)
    if result.is_product(width=1, layers=-1) and result.times == 1 and not isinstance(op, ast.Mult):
        return (Doubt("width / layers", "head size", result.value, result.factor("width").owner, at, frame),)
    if not _has_quotient(result) or _has_quotient(top) or _has_quotient(bottom):
        return ()
    _split(top, bottom)
    width, heads = result.factor("width"), result.factor("heads")
    plain = result.is_product(width=1, heads=-1)
    # A multiple of the quotient is a head size of the model's own design. Two unknown divisors are
    # taken to be the same one: the number of shards.
    if plain and result.times != 1 and not (top.times is bottom.times is None):
        return ()
    doubts = []
    if plain and isinstance(op, ast.Div):
        doubts.append(Doubt("float", "head size", result.value, width.owner, at, frame))
    if width.owner is heads.owner:
        size = _calculate(ast.FloorDiv(), width.value, heads.value)
        doubts.append(Doubt("width / heads", "head size", size, width.owner, at, frame, is_whole=plain))
        if frame.unsure:
            frame.tentative.append(doubts[-1])
    return tuple(doubts)


def _sequence(op: ast.operator, left: Value, right: Value) -> Value:
    if isinstance(op, ast.Add):
        if isinstance(left, tuple) and isinstance(right, tuple):
            return left + right if len(left) + len(right) <= _LONGEST else OPAQUE
        # In `x.shape[:-1] + (heads, size)` only the last sizes matter.
        return (..., *right) if isinstance(right, tuple) else OPAQUE
    items, times = (left, right) if isinstance(left, tuple) else (right, left)
    if isinstance(op, ast.Mult) and isinstance(times, Number) and isinstance(times.value, int):
        return items * times.value if len(items) <= _LONGEST // max(abs(times.value), 1) else OPAQUE
    return OPAQUE


def compare(frame: Frame, op: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(op, ast.Is | ast.IsNot):
        if right is not None or isinstance(left, Opaque | Tensor) or _is_unknown(left):
            return OPAQUE
        return (left is None or isinstance(left, Null)) == isinstance(op, ast.Is)
    if isinstance(op, ast.Eq | ast.NotEq):
        _note_demand(frame, left, right)
        _note_demand(frame, right, left)
    first, second = _constant(left), _constant(right)
    if first is OPAQUE or second is OPAQUE:
        return OPAQUE
    try:
        return bool(_COMPARISONS[type(op)](first, second))
    except TypeError:
        return OPAQUE


def _is_unknown(value: Value) -> bool:
    """A number that is not known may be a parameter that was left at None."""
    return isinstance(value, Number) and value.value is None


def _note_demand(frame: Frame, width: Value, product: Value) -> None:
    if isinstance(width, Number) and isinstance(product, Number) and width.times == product.times == 1:
        if len(width.factors) != 1 or not width.power("width"):
            return
        owner = width.factors[0].owner
        if all(one.owner is owner for one in product.factors):
            if product.is_product(width=1) and len(product.factors) == 3:
                frame.demands.append((owner, "even-split"))
            elif product.is_product(heads=1, head_dim=1):
                frame.demands.append((owner, "square"))


def _constant(value: Value, depth: int = 0) -> Value:
    if isinstance(value, Number):
        return OPAQUE if value.value is None else value.value
    if isinstance(value, tuple) and not depth:
        items = tuple(_constant(item, 1) for item in value)
        return OPAQUE if OPAQUE in items else items
    if isinstance(value, Null):
        return None
    return value if value is None or isinstance(value, str | bool) else OPAQUE
