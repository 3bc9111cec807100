"""The Python in a notebook: one piece for each cell, with IPython's own syntax passed over."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.core.text import Span, TextFile
from headlint.readers import notebook
from headlint.source.syntax import parsing, signs
from headlint.source.syntax.pieces import Piece, parse
from headlint.workspace.files import Workspace

# A cell magic that still runs its cell as Python.
_WRAPS_PYTHON = re.compile(r"\s*%%(?:time|timeit|capture|prun|writefile +\S+\.py)\b")
# `!ls`, `%pip`, `name?` and `files = !ls`, with the lines that continue them.
_MAGIC = re.compile(
    r"^([ \t]*(?:\w+ *= *)?)((?:![^=]|%%?[a-z]|\?)(?:.*\\\n)*.*|[\w.]+\?\??[ \t]*$)", re.MULTILINE
)


class Notebook:
    broken = None

    def __init__(self, file: TextFile) -> None:
        self.file = file
        # Cells that show a sign of attention and are not Python.
        self.unparsed: list[Span] = []

    @property
    def shows_sign(self) -> bool:
        return signs.may_show(self.file.text.encode(errors="replace")) and any(
            piece.signs or "headlint:" in piece.text for piece in self._cells
        )

    @cached_property
    def _cells(self) -> list[Piece]:
        return [
            Piece(self.file, _MAGIC.sub(_nothing, cell.text), cell.span)
            for cell in notebook.code_cells(self.file)
            if not cell.text.lstrip().startswith("%%") or _WRAPS_PYTHON.match(cell.text)
        ]

    @cached_property
    def pieces(self) -> list[Piece]:
        """A broken cell stops only itself, and is often an exercise."""
        parsed = []
        for piece in self._cells:
            try:
                piece.tree = parse(piece.text)
                parsed.append(piece)
            except (SyntaxError, ValueError):
                parsed += self._newer(piece) if piece.signs else []
        return parsed

    def _newer(self, cell: Piece) -> list[Piece]:
        """A cell in syntax that the running Python lacks."""
        try:
            older = parsing.whole(TextFile(self.file.disk, self.file.path, cell.text))
        except Unreadable:
            self.unparsed.append(cell.locate(0, 1))
            return []
        piece = Piece(self.file, older.text, cell.locate)
        piece.tree = older.tree
        return [piece]

    def comments(self, word: str) -> list[Span]:
        return [comment for piece in self.pieces for comment in parsing.comments(piece, word)]


def read(workspace: Workspace, disk: Path) -> Notebook:
    return Notebook(notebook.load(workspace, disk))


def _nothing(match: re.Match[str]) -> str:
    """A name that means nothing, in as many characters."""
    return match[1] + "_" + re.sub(r"[^\n]", " ", match[2][1:])
