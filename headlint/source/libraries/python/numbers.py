"""Functions of numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce

from headlint.source import aliases, constants, sequences, sizes
from headlint.source.execution import Execution
from headlint.source.interpreter import operators
from headlint.source.libraries.registry import FUNCTIONS
from headlint.source.shapes import ops
from headlint.source.values import Arguments, Items, Null, Size, Unknown, Value


def _of_numbers(op: str, run: Execution, call: Arguments) -> Value:
    given, is_choice = call.positional, op in ("max", "min")
    if is_choice and len(given) == 1:
        given = sequences.exactly(given[0]) or []
    for value in given:
        if isinstance(value, Null):
            run.lacks_value(call.at, value)
    if not is_choice and any(isinstance(one, str) for one in given):
        return constants.folded(sizes.OPERATORS[op], call.at, *given)
    is_plain = given and not call.named and not call.spread and (is_choice or len(given) == 1)
    if not is_plain or not all(
        isinstance(one, (Size, Unknown)) and not aliases.is_shared(one) for one in given
    ):
        return (
            run.call(Unknown(), call) if call.named else aliases.maybe(*given, aliases.part_of(call.get(0)))
        )
    operands = [ops.as_size(one) for one in given]
    known = [found for one in operands if (found := sizes.number(one)) is not None]
    if is_choice and len(known) == len(operands):
        return operands[known.index(sizes.OPERATORS[op](known))]
    return sizes.compute(op, *operands, at=call.at)


for _op in ("int", "float", "max", "min"):
    FUNCTIONS(_op)(partial(_of_numbers, _op))


@FUNCTIONS("math.sqrt math.pow pow")
def _root(run: Execution, call: Arguments) -> Value:
    if call.positional[2:] or call.named:
        return Unknown()
    return ops.as_size(operators.binary(run, "**", call.get(0), call.get(1, default=Size(0.5)), call.at))


def _pure(function: Callable[..., object], run: Execution, call: Arguments) -> Value:
    """A number that comes back unchanged keeps its history."""
    found = Unknown() if call.spread else constants.folded(function, call.at, *call.positional, **call.named)
    if isinstance(found, Size) and isinstance(first := call.get(0), Size) and sizes.equal(found, first):
        return sizes.compute(type(found.value).__name__, first, at=call.at)
    run.log.operands += [one for one in call.positional if isinstance(one, Size)]
    return found


for _function in (math.floor, math.ceil, math.gcd, math.lcm, math.isqrt, math.log2):
    FUNCTIONS(f"math.{_function.__name__}")(partial(_pure, _function))
FUNCTIONS("abs")(partial(_pure, abs))
FUNCTIONS("round")(partial(_pure, round))


@FUNCTIONS("divmod")
def _divmod(run: Execution, call: Arguments) -> Value:
    return Items(
        tuple(operators.binary(run, sign, call.get(0), call.get(1), call.at) for sign in ("//", "%"))
    )


def _total(sign: str, run: Execution, call: Arguments) -> Value:
    every = Items(run.iterated(call.get(0), call.at))
    items = sequences.exactly(every) if len(call.values) == 1 else None
    if not items or isinstance(items[0], bool):
        return aliases.maybe(aliases.part_of(every), Items((aliases.part_of(aliases.part_of(every)),)))
    return reduce(lambda total, item: operators.binary(run, sign, total, item, call.at), items)


FUNCTIONS("sum")(partial(_total, "+"))
FUNCTIONS("math.prod")(partial(_total, "*"))
