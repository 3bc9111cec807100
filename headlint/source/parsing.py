"""Python files as syntax trees, and the way from a node back to its text."""

from __future__ import annotations

import ast
import io
import re
import tokenize
import warnings
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from headlint.core.errors import Malformed, not_checked
from headlint.core.text import Span, TextFile, decode
from headlint.source import names, outline, signs
from headlint.workspace.files import Workspace

MAX_BYTES = 2 << 20
# A shorter file is parsed whole, so that a syntax error anywhere in it shows.
OUTLINED_FROM = 8 << 10

_PAST_A_LIMIT = re.compile("too many (?:nested|levels)|Exceeds the limit")

Node = ast.expr | ast.stmt | ast.keyword | ast.arg


class NeedsWholeParse(Exception):
    """A function cannot be parsed on its own: it is broken, or its syntax is newer."""


@dataclass(frozen=True, eq=False)
class Source:
    file: TextFile
    tree: ast.Module
    # The text that was parsed: the file's, or a stand-in of the same length without newer syntax.
    parsed: str
    signs: list[int]
    # The functions that are only stand-ins in `tree` so far, as `Outline` gives them.
    left_out: dict[int, int] = field(default_factory=dict)

    def complete(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        """Give a function its parameters and its body, if it was left out. Raises `NeedsWholeParse`."""
        start = self.file.line_starts[node.lineno - 1]
        if start not in self.left_out:
            return
        above = "\n" * (node.lineno - 2) + "if 1:\n" if node.col_offset else "\n" * (node.lineno - 1)
        try:
            first = _parse(self.file, above + self.parsed[start : self.left_out[start]]).body[0]
        except (SyntaxError, ValueError):
            raise NeedsWholeParse(self.file.disk) from None
        full = first.body[0] if isinstance(first, ast.If) else first
        vars(node).update(vars(full), decorator_list=node.decorator_list)
        del self.left_out[start]

    def shows_sign(self, node: ast.stmt) -> bool:
        starts, last = self.file.line_starts, node.end_lineno or node.lineno
        index = bisect_left(self.signs, starts[node.lineno - 1])
        return index < len(self.signs) and (last >= len(starts) or self.signs[index] < starts[last])

    def release(self) -> None:
        """Free most of the tree now. The analysis holds it in cycles, which the collector is slow to find."""
        pending: list[ast.AST] = [] if _is_shared(self.file.disk) else [self.tree]
        for node in pending:
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                pending += node.body
                node.body = []

    @cached_property
    def names_kv_heads(self) -> bool:
        return any(name in self.parsed for name in names.NAMES["kv_heads"])

    def span(self, node: Node) -> Span:
        start = self._offset(node.lineno, node.col_offset)
        return Span(self.file, start, self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0))

    def text_of(self, node: ast.stmt) -> str:
        """The whole lines of a definition."""
        starts, last = self.file.line_starts, node.end_lineno or node.lineno
        return self.parsed[starts[node.lineno - 1] : starts[last] if last < len(starts) else None]

    def _offset(self, line: int, utf8_column: int) -> int:
        start = self.file.line_starts[line - 1]
        if self._is_ascii:
            return start + utf8_column
        return start + len(self.parsed[start : start + utf8_column].encode()[:utf8_column].decode())

    @cached_property
    def _is_ascii(self) -> bool:
        return self.parsed.isascii()

    def comments(self, word: str) -> list[Span]:
        """The comments that hold `word`."""
        if word not in self.parsed:
            return []
        found = []
        with suppress(SyntaxError, tokenize.TokenError):  # In a definition that was not parsed.
            for token in tokenize.generate_tokens(io.StringIO(self.parsed, newline=None).readline):
                if token.type == tokenize.COMMENT and word in token.string:
                    start = self.file.offset(token.start[0], token.start[1] + 1)
                    found.append(Span(self.file, start, start + len(token.string)))
        return found


class At(NamedTuple):
    """A node in its file. The span is worked out only if someone asks."""

    source: Source
    node: Node

    @property
    def span(self) -> Span:
        return self.source.span(self.node)


def load(
    workspace: Workspace, disk: Path, *, whatever_it_holds: bool = False, whole: bool = False
) -> Source | None:
    """None for a file that shows no sign of attention. Raises `Unreadable`."""
    raw = workspace.read(disk, MAX_BYTES)
    if len(raw) > MAX_BYTES:
        raise not_checked(disk, f"it is larger than {MAX_BYTES >> 20} MiB")
    refusal = None
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(raw).readline)
        file = TextFile.of(disk, raw.decode(encoding), encoding)
    except (SyntaxError, ValueError, LookupError) as error:
        # Python refuses it. It is read all the same, to see whether it is worth a report.
        file, refusal = decode(disk, raw), error
    if not (whatever_it_holds or _signs(file.text) or "headlint:" in file.text):
        return None
    if refusal:
        raise _undecodable(file, refusal)
    return _shared_source(file) if _is_shared(disk) and not whole else _source(file, whole=whole)


def _undecodable(file: TextFile, error: Exception) -> Malformed:
    if not file.encoding.startswith("utf-8"):
        return Malformed(
            f"Python refuses source saved as {file.encoding.upper()}; save it as UTF-8", Span(file)
        )
    if stray := re.search("[\udc80-\udcff]", file.text):
        return Malformed("not valid Python: this byte is not UTF-8", Span(file, *stray.span()))
    return Malformed(f"not valid Python: {error}", Span(file))


def _is_shared(disk: Path) -> bool:
    """A config module is asked for again by the modelling files beside it."""
    return disk.name.startswith("config")


@lru_cache(maxsize=4)
def _shared_source(file: TextFile) -> Source:
    return _source(file)


_signs = lru_cache(maxsize=4)(signs.offsets)


def _source(file: TextFile, *, whole: bool = False) -> Source:
    found = signs.with_callers(file.text, _signs(file.text))
    if not whole and len(file.text) >= OUTLINED_FROM and (short := outline.of(file.text, found)):
        with suppress(SyntaxError, ValueError):
            return Source(file, _parse(file, short.text), file.text, found, short.left_out)
    try:
        return Source(file, _parse(file, file.text), file.text, found)
    except (SyntaxError, ValueError) as error:
        if _PAST_A_LIMIT.search(str(error)):
            raise not_checked(file.disk, f"it is past a limit of Python's parser: {error}") from None
        from headlint.source.newer_syntax import stand_in

        if (older := stand_in(file)) is None:
            raise _explain(file, error) from None
    try:
        return Source(file, _parse(file, older), older, found)
    except (SyntaxError, ValueError) as error:
        place = _explain(file, error).span
        raise not_checked(file.disk, f"line {place.line} has syntax that this Python cannot read") from None


def _parse(file: TextFile, text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # Such as invalid escapes, which are not ours to report.
        return ast.parse(text, file.disk.name)


def _explain(file: TextFile, error: SyntaxError | ValueError) -> Malformed:
    if isinstance(error, SyntaxError) and error.lineno:
        line = min(error.lineno, len(file.line_starts))
        start = file.offset(line, min(max(error.offset or 1, 1), len(file.line(line)) + 1))
    else:
        start = max(file.text.find("\0"), 0)
    cause = error.msg if isinstance(error, SyntaxError) else error
    return Malformed(f"not valid Python: {cause}", Span(file, start, min(start + 1, len(file.text))))
