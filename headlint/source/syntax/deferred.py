"""The syntax of an imported module, with each function's body left unparsed until it is used.

Many checks import the same modules and follow few of their functions. Whole trees would fill the memory.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from headlint.source.syntax import parsing
from headlint.source.syntax.pieces import Definition, Piece, parse
from headlint.workspace.files import Workspace


def read(workspace: Workspace, disk: Path) -> list[Piece]:
    if (bodies := workspace.summary(bodies_in, disk)) is None:
        return workspace.parsed(parsing.read, disk).pieces
    piece = parsing.read(workspace, disk).piece
    starts, parts, done = [*piece.file.line_starts, len(piece.text)], [], 0
    for first, column, last, _ in bodies.values():
        # The `pass` takes the body's last line, so that every other line keeps its number.
        start = starts[first - 1]
        parts += piece.text[done:start], "\n" * (last - first), piece.text[start : start + column], "pass\n"
        done = starts[last]
    piece.tree = parse("".join([*parts, piece.text[done:]]))
    for function in _functions(piece.tree):
        if body := bodies.get(str(function.lineno)):
            function.body, function.end_col_offset = _DeferredBody(function, piece), body[-1]
    return [piece]


def bodies_in(workspace: Workspace, disk: Path) -> dict[str, list[int]] | None:
    """Return the line and column at which each body starts and ends, by the line of its `def`.

    A file that the running Python cannot parse as it is gets None.
    """
    script = workspace.parsed(parsing.read, disk)
    if not script.is_plain:
        return None
    found = {}
    for function in _functions(script.pieces[0].tree):
        first = function.body[0]
        # A body may start on the line of its `def`, or above its first statement with a decorator.
        is_apart = script.file.line(first.lineno)[: first.col_offset].isspace()
        if is_apart and not getattr(first, "decorator_list", None):
            end = function.end_lineno or 0, function.end_col_offset or 0
            found[str(function.lineno)] = [first.lineno, first.col_offset, *end]
    return found


def _functions(scope: ast.Module | ast.ClassDef) -> Iterator[Definition]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node)
        elif isinstance(node, Definition):
            yield node


class _DeferredBody(list[ast.stmt]):
    """It is a list, so that `ast.walk` and the interpreter need not know of it."""

    def __init__(self, function: Definition, piece: Piece) -> None:
        self._function, self._piece = function, piece

    def _parsed(self) -> list[ast.stmt]:
        function = self._function
        if function.body is self:
            # The padding keeps each line's number, and the `if` allows a method's indentation.
            is_indented = function.col_offset > 0
            padding = "if 1:" * is_indented + "\n" * (function.lineno - 1)
            again: Any = parse(padding + self._piece.text[slice(*self._piece.lines_of(function))]).body[0]
            function.body = (again.body[0] if is_indented else again).body
        return function.body

    def __iter__(self) -> Iterator[ast.stmt]:
        return iter(self._parsed())

    def __reversed__(self) -> Iterator[ast.stmt]:
        return reversed(self._parsed())

    def __len__(self) -> int:
        return len(self._parsed())

    def __getitem__(self, index: Any) -> Any:
        return self._parsed()[index]
