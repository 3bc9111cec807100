"""The syntax of an imported module, with each function's body left unparsed until it is used.

Many checks import the same modules and follow few of their functions. Whole trees would fill the memory.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from headlint.readers.python_syntax import parse
from headlint.source.syntax import parsing
from headlint.source.syntax.pieces import Definition, Piece
from headlint.workspace.files import Workspace
from headlint.workspace.record import digest_of


def read(workspace: Workspace, disk: Path) -> list[Piece]:
    (summarised, bodies), piece = workspace.summary(bodies_in, disk), parsing.read(workspace, disk).piece
    # The file may have been saved since it was summarised.
    if summarised != digest_of(piece.text):
        return workspace.parsed(parsing.read, disk).pieces
    starts, parts, done = [*piece.file.line_starts, len(piece.text)], list[str](), 0
    for first, column, last, _ in bodies.values():
        # The `pass` takes the body's last line, so that every other line keeps its number.
        # A bare line feed as padding would merge with a carriage return before it.
        start = starts[first - 1]
        parts += piece.text[done:start], "\r\n" * (last - first), piece.text[start : start + column], "pass\n"
        done = starts[last]
    piece.tree = parse("".join([*parts, piece.text[done:]]))
    for function in _functions(piece.tree):
        if body := bodies.get(str(function.lineno)):
            function.body = _DeferredBody(piece.text, slice(*piece.lines_of(function)), function.lineno)
            function.end_col_offset = body[-1]
    return [piece]


def bodies_in(workspace: Workspace, disk: Path) -> tuple[str, dict[str, list[int]]]:
    """Return a digest of the text, and the line and column at which each body starts and ends.

    The bodies are keyed by the line of their `def`. Text that the running Python cannot parse gets no digest.
    """
    script = workspace.parsed(parsing.read, disk)
    if not script.is_plain:
        return "", {}
    found = {}
    for function in _functions(script.pieces[0].tree):
        first = function.body[0]
        # A body may start on the line of its `def`, or above its first statement with a decorator.
        is_apart = script.file.line(first.lineno)[: first.col_offset].isspace()
        if is_apart and not getattr(first, "decorator_list", None):
            end = function.end_lineno or 0, function.end_col_offset or 0
            found[str(function.lineno)] = [first.lineno, first.col_offset, *end]
    return digest_of(script.piece.text), found


def _functions(scope: ast.Module | ast.ClassDef) -> Iterator[Definition]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node)
        elif isinstance(node, Definition):
            yield node


class _DeferredBody(list[ast.stmt]):
    """It is a list, so that `ast.walk` and the interpreter need not know of it."""

    __slots__ = ("_line", "_lines", "_text")

    def __init__(self, text: str, lines: slice, line: int) -> None:
        self._text, self._lines, self._line = text, lines, line

    def _fill(self) -> None:
        if code := self._text[self._lines]:
            # The padding keeps each line's number, and the `if` allows a method's indentation.
            is_indented = code.lstrip("\f")[0] in " \t"
            again: Any = parse("if 1:" * is_indented + "\n" * (self._line - 1) + code).body[0]
            self.extend((again.body[0] if is_indented else again).body)
            self._text = ""

    def __iter__(self) -> Iterator[ast.stmt]:
        self._fill()
        return super().__iter__()

    def __reversed__(self) -> Iterator[ast.stmt]:
        self._fill()
        return super().__reversed__()

    def __len__(self) -> int:
        self._fill()
        return super().__len__()

    def __getitem__(self, index: Any) -> Any:
        self._fill()
        return super().__getitem__(index)
