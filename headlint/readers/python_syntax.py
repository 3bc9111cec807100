"""Parses Python, and walks its trees without the nodes that no reader needs."""

from __future__ import annotations

import ast
import warnings

# These fields hold only names, constants, or nodes that say nothing by themselves, such as `Load`.
_PLAIN_FIELDS = {"ctx", "op", "ops", "id", "attr", "arg", "kind", "type_comment", "is_async", "conversion"}
_FIELDS = {
    kind: [] if kind is ast.Constant else [field for field in kind._fields if field not in _PLAIN_FIELDS]
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
}


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # Such as invalid escapes, which are not ours to report.
        return ast.parse(text)


def children(node: ast.AST) -> list[ast.AST]:
    """Return the nodes directly below this one, without operators and contexts."""
    found = []
    for field in _FIELDS[type(node)]:
        value = getattr(node, field, None)
        if type(value) in _FIELDS:
            found.append(value)
        elif isinstance(value, list):
            found += [one for one in value if type(one) in _FIELDS]
    return found  # type: ignore[return-value]


def walk(top: ast.AST) -> list[ast.AST]:
    """Return the node and all below it, in the order of `ast.walk`."""
    found = [top]
    for node in found:
        if _FIELDS[type(node)]:
            found += children(node)
    return found
