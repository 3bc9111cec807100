"""Arithmetic on sizes, and comparisons that allow for unknown ones."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import reduce
from typing import Any

from headlint.source.values import At, Record, Size

# A longer history is forgotten, so that a loop or a chain of squares cannot make a walk slow.
_HEAVIEST = 400
_LARGEST = 2**63

OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": lambda base, power: base**power if abs(power) <= 64 else None,
    # The division that a reshape does, which leaves no remainder.
    "exact": lambda whole, part: None if whole % part else whole // part,
    "ceil": lambda whole, part: -(-whole // part),
    "int": int,
    "float": float,
    "max": max,
    "min": min,
}

# A number, times symbols with their powers.
Factors = tuple[int | float | Fraction, dict[object, int]]


def symbol(at: At | None = None) -> Size:
    return Size(None, "symbol", (), at)


def axis() -> Size:
    """Return the size of an input's axis, which is learnt from the first layer that takes the input."""
    return Size(None, "symbol", learnt={})


def via(size: Size, at: At | None, record: Record | None = None, key: str = "") -> Size:
    """Return the same size, marked as having passed through an expression or a config's key."""
    if size.weight > _HEAVIEST:
        size = Size(size.value, "symbol")
    return Size(size.value, "via", (size,), at, size.weight + 1, record, key)


def compute(op: str, *parts: Size, at: At | None = None) -> Size:
    weight, values = 1, []
    for part in parts:
        weight += part.weight
        values.append(part.value)
    value = None if None in values else _apply(op, values)
    return Size(value, op, parts, at, weight) if weight <= _HEAVIEST else Size(value, "symbol", (), at)


def _apply(op: str, values: list[Any]) -> int | float | None:
    try:
        value = OPERATORS[op](*values)
    except (ArithmeticError, ValueError):
        return None
    return value if type(value) in (int, float) and abs(value) < _LARGEST else None


def product(sizes: Iterable[Size]) -> Size:
    return reduce(lambda left, right: compute("*", left, right), listed) if (listed := [*sizes]) else Size(1)


def behind(size: Size) -> Size | None:
    """Return the size that this one is an alias of, if any."""
    return size.parts[0] if size.op == "via" else size.learnt.get("is") if size.learnt else None


def chain(size: Size) -> Iterator[Size]:
    """Yield the size and each one that it is an alias of, the latest first."""
    link: Size | None = size
    while link:
        yield link
        link = behind(link)


def origin(size: Size) -> Size:
    while size.op == "via":
        size = size.parts[0]
    return origin(size.learnt["is"]) if size.learnt and "is" in size.learnt else size


def history(*sizes: Size) -> list[Size]:
    """Return the sizes and all that they were computed from, each once, the nearest first."""
    found, seen = list(sizes), set(sizes)
    for size in found:
        for part in size.learnt.values() if size.learnt else size.parts:
            if part not in seen:
                seen.add(part)
                found.append(part)
    return found


def number(size: Size) -> int | float | None:
    """Return its value, using what has been learnt since it was made."""
    if size.value is not None:
        return size.value
    factor, symbols = factors(size)
    if symbols:
        return None
    return factor if not isinstance(factor, Fraction) else int(factor) if factor.denominator == 1 else None


def whole(value: object) -> int | None:
    found = number(value) if isinstance(value, Size) else None
    return found if type(found) is int else None


def factors(size: Size) -> Factors:
    size = origin(size)
    if size.value is not None:
        return size.value, {}
    if not size.parts:
        return 1, {size: 1}
    return _remembered(size, _computed_factors)


def _remembered(size: Size, work_out: Callable[[Size], Factors]) -> Factors:
    """A result holds until something is learnt of an input's axis behind the size, or is taken back."""
    for learnt, held in size.memo[0] if size.memo else ():
        if learnt.get("is") is not held:
            size.memo = None
    if not size.memo:
        size.memo = (
            [(one.learnt, one.learnt.get("is")) for one in history(size) if one.learnt is not None],
            {},
        )
    results: dict[object, Factors] = size.memo[1]
    return results.get(work_out) or results.setdefault(work_out, work_out(size))


def _computed_factors(size: Size) -> Factors:
    parts = [factors(part) for part in size.parts]
    if size.op in ("*", "exact", "//") and parts[1][0]:
        found = combined(parts[0], parts[1], 1 if size.op == "*" else -1)
        if size.op != "//" or (found[0] % 1 == 0 and all(power > 0 for power in found[1].values())):
            return found
    if not any(symbols for _, symbols in parts):
        values = [int(one) if isinstance(one, Fraction) else one for one, _ in parts]
        if (value := _apply(size.op, values)) is not None:
            return value, {}
    # The same operation on the same symbols is the same symbol.
    return 1, {(size.op, *((factor, frozenset(symbols.items())) for factor, symbols in parts)): 1}


def monomial(size: Size, *, generic: bool = False) -> Factors:
    """Return it as a product, taking each division to be exact.

    If `generic`, a number that a model states counts as a symbol, so that the result holds for every model.
    """
    first = origin(size)
    if first.op in ("*", "//", "exact", "ceil") and (generic or first.value is None):
        return _of_parts(first, generic=True) if generic else _remembered(first, _of_parts)
    if generic and (first.parts or any(link.record for link in chain(size))):
        return 1, {first: 1}
    return factors(first)


def _of_parts(size: Size, *, generic: bool = False) -> Factors:
    left, right = (monomial(part, generic=generic) for part in size.parts)
    return combined(left, right, 1) if size.op == "*" else ratio(left, right)


def terms(size: Size) -> list[Size]:
    """Return the sizes that it is written as a product of."""
    first = origin(size)
    return [term for part in first.parts for term in terms(part)] if first.op == "*" else [size]


def combined(left: Factors, right: Factors, sign: int) -> Factors:
    """Return the product of the two, or their quotient if `sign` is -1."""
    symbols = dict(left[1])
    for name, power in right[1].items():
        if total := symbols.pop(name, 0) + sign * power:
            symbols[name] = total
    one, other = left[0], right[0]
    if sign > 0:
        return one * other, symbols
    if isinstance(one, float) or isinstance(other, float):
        return one / other, symbols
    return Fraction(one, other) if one % other else one // other, symbols


def ratio(left: Factors, right: Factors) -> Factors:
    """Return the quotient. A division by zero gives a new symbol."""
    return combined(left, right, -1) if right[0] else (1, {object(): -1})


def equal(left: Size, right: Size) -> bool | None:
    """Return whether the two are equal, or None if that depends on an unknown size."""
    if left.value is not None and right.value is not None:
        return left.value == right.value
    one, other = factors(left), factors(right)
    return one[0] == other[0] if one[1] == other[1] else None


def divides(part: Size, total: Size) -> bool | None:
    one, other = factors(part), factors(total)
    return other[0] % one[0] == 0 if one[0] and one[1] == other[1] else None


def replaced(size: Size, substitute: Callable[[Size], Size | None]) -> Size:
    """Return the size computed again, with each operand that `substitute` replaces."""
    if other := substitute(size):
        return other
    if earlier := behind(size):
        return replaced(earlier, substitute)
    return compute(size.op, *(replaced(part, substitute) for part in size.parts)) if size.parts else size
