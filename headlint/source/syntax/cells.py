"""The Python in a notebook: one piece for each cell, with IPython's own syntax passed over."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.core.text import Span, TextFile
from headlint.readers import notebook
from headlint.readers.python_syntax import parse
from headlint.source.syntax import parsing
from headlint.source.syntax.pieces import Piece
from headlint.workspace.files import Workspace

# A cell magic that still runs its cell as Python.
_WRAPS_PYTHON = re.compile(r"\s*%%(?:time|timeit|capture|prun|writefile +\S+\.py)\b")
# `!ls`, `%pip`, `name?` and `files = !ls`, with the lines that continue them.
_MAGIC = re.compile(
    r"^([ \t]*(?:\w+ *= *)?)((?:![^=\n]|%%?[a-z]|\?)(?:.*\\\r?\n)*.*|[\w.]+\?\??[ \t\r]*$)", re.MULTILINE
)
# A comment, a string, a continued line, a run of plain code, or one character.
_TOKEN = re.compile(
    r"""#.*|("{3}|'{3})(?:\\[\s\S]|[^\\])*?\1|(["'])(?:\\[\s\S]|[^\\\n])*?\2|\\\r?\n."""
    r"""|[^][(){}#"'\\\n]+|[\s\S]"""
)


class Notebook:
    def __init__(self, file: TextFile) -> None:
        self.file = file

    @cached_property
    def _cells(self) -> list[Piece]:
        return [
            Piece(self.file, _without_magics(cell.text), cell.span)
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
                parsed += self._newer(piece) if parsing.mentions_heads(piece.text) else []
        return parsed

    @property
    def unparsed(self) -> list[Span]:
        """The cells that mention heads and are not Python."""
        parsed = {piece.locate(0, 1).start for piece in self.pieces}
        starts = (cell.locate(0, 1) for cell in self._cells if parsing.mentions_heads(cell.text))
        return [start for start in starts if start.start not in parsed]

    @property
    def indexed_pieces(self) -> list[Piece]:
        return self.pieces

    def _newer(self, cell: Piece) -> list[Piece]:
        """A cell in syntax that the running Python lacks."""
        try:
            older = parsing.whole(TextFile(self.file.disk, self.file.path, cell.text))
        except Unreadable:
            return []
        piece = Piece(self.file, older.text, cell.locate)
        piece.tree = older.tree
        return [piece]

    def comments(self, word: str) -> list[Span]:
        return [comment for piece in self.pieces for comment in parsing.comments(piece, word)]


def read(workspace: Workspace, disk: Path) -> Notebook:
    return Notebook(notebook.load(workspace, disk))


def _without_magics(text: str) -> str:
    """Each becomes a name that means nothing, in as many characters. None starts in a string or brackets."""
    kept, at, depth = [], 0, 0
    while token := (None if depth else _MAGIC.match(text, at)) or _TOKEN.match(text, at):
        is_magic = token.re is _MAGIC
        kept.append(token[1] + "_" + re.sub(r"[^\r\n]", " ", token[2][1:]) if is_magic else token[0])
        depth = max(depth + (token[0] in "([{") - (token[0] in ")]}"), 0)
        at = token.end()
    return "".join(kept)
