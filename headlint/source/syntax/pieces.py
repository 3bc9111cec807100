"""Parsed code, and the way from a node back to its file."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

from headlint.core.text import Span, TextFile

Located = ast.expr | ast.stmt | ast.keyword | ast.arg
Definition = ast.FunctionDef | ast.AsyncFunctionDef
Node = TypeVar("Node", bound=ast.AST)
Result = TypeVar("Result")


def kept_on_node(function: Callable[[Node], Result]) -> Callable[[Node], Result]:
    """Remember a function's result for each node. Unlike a cache, this does not keep the tree alive."""
    name = f"_{function.__name__}"

    @wraps(function)
    def remembered(node: Node) -> Result:
        held: dict[str, Result] = node.__dict__
        if name not in held:
            held[name] = function(node)
        return held[name]

    return remembered


class Piece:
    """Code that is parsed in one go: a file, or a notebook's cell."""

    tree: ast.Module

    def __init__(self, file: TextFile, text: str, locate: Callable[[int, int], Span] | None = None) -> None:
        self.file = file
        self.text = text
        self._lines = file if text is file.text else TextFile(file.disk, file.path, text)
        self._locate = locate

    def lines_of(self, node: Located) -> tuple[int, int]:
        starts, last = self._lines.line_starts, node.end_lineno or node.lineno
        return starts[node.lineno - 1], starts[last] if last < len(starts) else len(self.text)

    def extent(self, node: Located) -> tuple[int, int]:
        last = node.end_lineno or node.lineno
        return self._offset(node.lineno, node.col_offset), self._offset(last, node.end_col_offset or 0)

    def text_of(self, node: Located) -> str:
        return self.text[slice(*self.extent(node))]

    def locate(self, start: int, end: int) -> Span:
        return self._locate(start, end) if self._locate else Span(self.file, start, end)

    def span(self, node: Located) -> Span:
        """For a definition, its first line."""
        if isinstance(node, (ast.ClassDef, Definition)):
            start = self._offset(node.lineno, node.col_offset)
            return self.locate(start, start + len(self._lines.line(node.lineno).strip()))
        return self.locate(*self.extent(node))

    def _offset(self, line: int, utf8_column: int) -> int:
        start = self._lines.line_starts[line - 1]
        before = self.text[start : start + utf8_column]
        return start + (utf8_column if before.isascii() else len(before.encode()[:utf8_column].decode()))
