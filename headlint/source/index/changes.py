"""What the code of one file may do to objects that it does not make itself."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import Literal

from headlint.readers.python_syntax import walk
from headlint.source.interpreter.skim import READING_METHODS
from headlint.source.syntax.pieces import Definition

Kind = Literal[
    # Something is stored in or under the name.
    "stored",
    # A statement calls its method, or the top level passes it on.
    "handed on",
    # The top level calls it, or decorates a definition with it.
    "called",
    "decorator",
]
Change = tuple[Kind, str]
# The fields in which a statement holds others.
BLOCKS = ("body", "cases", "handlers", "orelse", "finalbody")


def in_block(body: Sequence[ast.AST], *, is_top: bool = True) -> Iterator[Change]:
    """Yield each change with the dotted name of its object. Inside functions, only statements are read."""
    for node in body:
        if isinstance(node, (ast.ClassDef, Definition)):
            heads = (getattr(one, "func", one) for one in node.decorator_list if is_top)
            yield from (("decorator", name) for one in heads for name in _dotted(one))
            yield from in_block(node.body, is_top=is_top and isinstance(node, ast.ClassDef))
        elif is_top and isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            # A main block does not run when its file is imported.
            yield from in_block(node.orelse)
        elif "body" in node._fields or "cases" in node._fields:
            for field in BLOCKS:
                yield from in_block(getattr(node, field, ()), is_top=is_top)
        else:
            yield from of_statement(node)
            yield from _passed_on(node) if is_top else ()


def keys_set_to(value: ast.AST, body: Sequence[ast.stmt]) -> Iterator[str]:
    """Yield the last key of each target of the assignment that holds this expression."""
    line = getattr(value, "lineno", 0)
    around = (one for one in body if one.lineno <= line <= (one.end_lineno or 0))
    for node in (node for one in around for node in walk(one)):
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and value in walk(node):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from (name.rpartition(".")[2] for one in targets for name in _dotted(one))


def of_statement(node: ast.AST) -> Iterator[Change]:
    match node:
        case ast.Assign(targets) | ast.Delete(targets):
            yield from (("stored", name) for one in targets for name in _stored_in(one))
        case ast.AugAssign(target) | ast.AnnAssign(target):
            yield from (("stored", name) for name in _stored_in(target))
        case ast.Expr(ast.Call(ast.Name("setattr"), [owner, key, *_])):
            yield from (("stored", name) for name in _dotted(ast.Subscript(owner, key)))
        case ast.Expr(ast.Call(ast.Attribute(owner, method))) if method not in READING_METHODS:
            yield from (("handed on", name) for name in _dotted(owner))


def _passed_on(statement: ast.AST) -> Iterator[Change]:
    for node in walk(statement):
        match node:
            case ast.Assign(value=ast.Name(name)):
                yield "handed on", name
            case ast.Call(callee, given, named):
                yield from (("called", name) for name in _dotted(callee))
                passed = [*given, *(one.value for one in named)]
                yield from (("handed on", one.id) for one in passed if isinstance(one, ast.Name))


def _stored_in(target: ast.expr) -> Iterator[str]:
    if isinstance(target, (ast.Tuple, ast.List)):
        yield from (name for one in target.elts for name in _stored_in(one))
    elif not isinstance(target, ast.Name):
        yield from _dotted(target)


def _dotted(node: ast.expr) -> Iterator[str]:
    """Yield `a.b.c` for `a.b.c` and `a["b"].c`. Any other subscript is a `*`."""
    path: list[str] = []
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        key = node.attr if isinstance(node, ast.Attribute) else getattr(node.slice, "value", None)
        path, node = [key if isinstance(key, str) and key.isidentifier() else "*", *path], node.value
    match node:
        case ast.Name(name) | ast.Call(ast.Name("vars"), [ast.Name(name)]):
            yield ".".join([name, *path])
