"""Comprehensions and generator expressions."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from headlint.source import provenance, sequences
from headlint.source.execution import Execution, Flow
from headlint.source.interpreter import loops, subscripts
from headlint.source.interpreter.branches import either
from headlint.source.interpreter.conditions import condition
from headlint.source.values import (
    Items,
    Value,
)

_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


def follow(run: Execution, node: _Comprehension) -> Value:
    outer, made, at = run.frame, sequences.new(run, (), "iterator"), run.at(node)

    def add() -> Flow:
        parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        values = [run.evaluate(part) for part in parts]
        run.states.add(id(vars(made)))
        run.store(vars(made), "items", (*made.items, Items(tuple(values)) if values[1:] else values[0]))
        return None

    def loop(index: int, iterable: Value) -> Flow:
        return loops.for_each(run, iterable, partial(once, index), node, at)

    def once(index: int, item: Value) -> Flow:
        run.assign(node.generators[index].target, item)
        return filtered(index, node.generators[index].ifs)

    def filtered(index: int, tests: Sequence[ast.expr]) -> Flow:
        if tests:
            verdict, rest = condition(run, tests[0])[0], partial(filtered, index, tests[1:])
            return either(run, rest, lambda: None) if verdict is None else rest() if verdict else None
        if index + 1 < len(node.generators):
            return loop(index + 1, run.evaluate(node.generators[index + 1].iter))
        return add()

    first = run.evaluate(node.generators[0].iter)
    run.frame = replace(outer, variables={}, outer=outer, declared=None, is_comprehension=True)
    run.created(run.frame.variables)
    try:
        loop(0, first)
    finally:
        run.frame = outer
    items = sequences.bounded(made.items)
    if isinstance(node, ast.DictComp):
        return provenance.new_mapping(run, subscripts.merged(run, at, Items(items)), at)
    if isinstance(node, ast.SetComp):
        return sequences.new(run, sequences.as_set(items).items, "set")
    return (
        Items(items, "iterator") if isinstance(node, ast.GeneratorExp) else sequences.new(run, items, "list")
    )
