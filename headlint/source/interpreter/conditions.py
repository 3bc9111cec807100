"""Tests, comparisons, and `and` and `or`."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from headlint.source.execution import Execution
from headlint.source.interpreter import operators
from headlint.source.interpreter.branches import any_value, truth
from headlint.source.values import (
    Unknown,
    Value,
)


def boolean(run: Execution, node: ast.BoolOp, *, is_test: bool = False) -> Value:
    """With `is_test`, only the truth of the result has to be right."""
    stops_at, mark = isinstance(node.op, ast.Or), len(run.compared)

    def rest(operands: Sequence[ast.expr]) -> Value:
        if not stops_at:
            del run.compared[mark:]  # What held is no part of why the whole fails.
        value = _tested(run, operands[0]) if is_test else run.evaluate(operands[0])
        verdict = truth(run, value) if operands[1:] else stops_at
        if verdict is not None:
            return value if verdict == stops_at else rest(operands[1:])
        if is_test:
            return any_value(run, lambda: _as_bool(run, rest(operands[1:])), lambda: stops_at)
        return any_value(run, lambda: rest(operands[1:]), lambda: value)

    return rest(node.values)


def _as_bool(run: Execution, value: Value) -> Value:
    verdict = truth(run, value)
    return Unknown() if verdict is None else verdict


def _tested(run: Execution, test: ast.expr) -> Value:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        verdict = truth(run, _tested(run, test.operand))
        return Unknown() if verdict is None else not verdict
    return boolean(run, test, is_test=True) if isinstance(test, ast.BoolOp) else run.evaluate(test)


def comparison(run: Execution, node: ast.Compare) -> Value:
    def rest(left: Value, index: int) -> Value:
        right = run.evaluate(node.comparators[index])
        found = operators.compare(run, node.ops[index], left, right, run.at(node))
        if index + 1 == len(node.ops) or (verdict := truth(run, found)) is False:
            return found
        more = partial(rest, right, index + 1)
        return more() if verdict else any_value(run, more, lambda: False)

    return rest(run.evaluate(node.left), 0)


def condition(run: Execution, test: ast.expr) -> tuple[bool | None, bool]:
    """Return whether the test holds, and whether it asked about a config."""
    consulted = run.consulted
    verdict = truth(run, _tested(run, test))
    if verdict is None and run.assumption and (asked := question(test))[0] == run.assumption[0]:
        verdict = run.assumption[1] == asked[1]
    return verdict, run.consulted != consulted


def question(test: ast.expr) -> tuple[str, bool]:
    """Return what a test asks, and the answer for which it holds."""
    is_negated = isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)
    return ast.dump(getattr(test, "operand", test) if is_negated else test), not is_negated
