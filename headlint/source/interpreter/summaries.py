"""Facts about a function or a block that its syntax alone gives."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from headlint.readers.python_syntax import children, walk
from headlint.source.syntax.pieces import Definition, Piece, kept_on_node

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_ACTIONS = frozenset(
    {ast.Assign, ast.AnnAssign, ast.AugAssign, ast.NamedExpr, ast.Delete, ast.Call, ast.Return, ast.Yield}
    | {ast.For, ast.AsyncFor, ast.comprehension, ast.withitem, ast.Match, ast.YieldFrom}
    | {ast.FunctionDef, ast.AsyncFunctionDef, ast.Import, ast.ImportFrom}
)
_LEAVES = frozenset({ast.Constant, ast.Load, ast.Store, ast.Pass, ast.arguments, str, type(None)})


class Actions(NamedTuple):
    """It covers the functions that are nested in this one too."""

    # The nodes that bind a name, change an object or hand one on, in the order in which they run.
    actions: list[ast.AST]
    names: frozenset[str]
    # The names that are bound here, and those that are declared `global` or `nonlocal`.
    bound: frozenset[str]
    declared: dict[str, type]


@kept_on_node
def of(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Actions:
    actions: list[ast.AST] = []
    mentioned: list[str] = []
    bound: set[str] = set()
    declared: dict[str, type] = {}

    def visit(node: ast.AST) -> None:
        kind = type(node)
        if isinstance(node, ast.Name):
            mentioned.append(node.id)
            if type(node.ctx) is not ast.Load:
                bound.add(node.id)
            return
        if isinstance(node, (ast.Global, ast.Nonlocal)):
            declared.update(dict.fromkeys(node.names, kind))
        # A loop binds its target before its body runs, and a comprehension before its element.
        early = kind in (ast.For, ast.AsyncFor, ast.Match)
        place = len(actions)
        for field in node._fields[::-1] if hasattr(node, "generators") else node._fields:
            value = getattr(node, field, None)
            for child in value if type(value) is list else (value,):
                if type(child) not in _LEAVES and isinstance(child, ast.AST):
                    visit(child)
        if kind in _ACTIONS:
            actions.insert(place if early else len(actions), node)

    for node in [ast.Return(function.body)] if isinstance(function, ast.Lambda) else function.body:
        visit(node)
    return Actions(actions, frozenset(mentioned), frozenset(bound - declared.keys()), declared)


def globals_set(piece: Piece) -> list[str]:
    """Return the names in `global` statements. The text is searched, so one in a string counts too."""
    return re.findall(r"\w+", " ".join(re.findall(r"global (?<=\sglobal )([\w, ]+)(?=[\r\n#;])", piece.text)))


@kept_on_node
def names_at_definition(function: Definition | ast.Lambda) -> list[str]:
    """Return the variables that a function's defaults and decorators name."""
    parts = (*function.args.defaults, *function.args.kw_defaults, *getattr(function, "decorator_list", ()))
    written = (one for one in parts if one is not None and type(one) is not ast.Constant)
    return [one.id for part in written for one in walk(part) if type(one) is ast.Name]


@kept_on_node
def only_checks(block: ast.If) -> bool:
    """Return whether the branches hold nothing but assertions, `raise` and more such tests."""
    return all(
        isinstance(one, (ast.Assert, ast.Raise, ast.Pass)) or (isinstance(one, ast.If) and only_checks(one))
        for one in (*block.body, *block.orelse)
    )


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in children(node):
        if not isinstance(child, _SCOPES):
            yield child
            yield from _own_nodes(child)


def is_generator(piece: Piece, function: Definition | ast.Lambda) -> bool:
    """A search of the text spares most functions the walk."""
    first, last = piece.lines_of(function)
    return piece.text.find("yield", first, last) >= 0 and _yields(function)


@kept_on_node
def _yields(node: ast.AST) -> bool:
    return any(isinstance(one, (ast.Yield, ast.YieldFrom)) for one in _own_nodes(node))


def may_swallow(generator: ast.AST) -> bool:
    """Whether, as a context manager, it may recover from an exception that is raised at its `yield`."""
    blocks = (one for one in _own_nodes(generator) if isinstance(one, (ast.Try, ast.With)))
    return any(
        _yields(one) and (isinstance(one, ast.With) or any(map(recovers, one.handlers))) for one in blocks
    )


def recovers(handler: ast.ExceptHandler) -> bool:
    """Return whether the program may go on after it."""
    last = handler.body[-1]
    ends = isinstance(last, ast.Raise) or (isinstance(last, ast.Expr) and last_name(last.value) == "exit")
    return not ends or any(
        isinstance(one, (ast.Return, ast.Break, ast.Continue)) for one in _own_nodes(handler)
    )


def head(node: ast.expr) -> ast.expr:
    """Return the callable that a decorator or a context manager is made from, as in `partial(f, x)(y)`."""
    while isinstance(node, ast.Call):
        is_partial = node.args and getattr(node.func, "attr", getattr(node.func, "id", "")) == "partial"
        node = node.args[0] if is_partial else node.func
    return node


def last_name(node: ast.expr) -> str:
    node = head(node)
    return getattr(node, "attr", None) or getattr(node, "id", None) or ""
