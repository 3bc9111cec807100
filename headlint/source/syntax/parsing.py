"""Reads a Python file as Python would, and says why if it cannot."""

from __future__ import annotations

import io
import re
import tokenize
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from headlint.core.errors import Malformed, Unreadable, not_checked
from headlint.core.text import Span, TextFile, decode
from headlint.readers.python_syntax import parse
from headlint.source.syntax.pieces import Piece
from headlint.workspace.files import Workspace

MAX_BYTES = 2 << 20

_PAST_A_LIMIT = re.compile("too many (?:nested|levels)|Exceeds the limit")
# A file that cannot be parsed has no summary, so these words say whether that is worth a report.
_KEYWORDS = re.compile(r"(?i)(?:\bn|num_|n_|attention_|kv_)heads?\b|head_dim|multiheadattention|[qkv]_proj\b")
_PROSE = re.compile(r'(?s)""".*?"""|#[^\n]*')
_TEMPLATE = re.compile(r"\{%|\{\{ *[\w.]+ *(?:\|.*)?\}\}")


class Script:
    """A `.py` file. It is parsed when `pieces` is first asked for, which raises `Unreadable`."""

    unparsed: Sequence[Span] = ()

    def __init__(self, disk: Path, raw: bytes) -> None:
        self._raw = raw
        self._refusal: Exception | None = None
        try:
            encoding, _ = tokenize.detect_encoding(io.BytesIO(raw).readline)
            self.file = TextFile.of(disk, raw.decode(encoding), encoding)
        except (SyntaxError, ValueError, LookupError) as error:
            # Python refuses it. It is read all the same, to see whether it is worth a report.
            self.file, self._refusal = decode(disk, raw), error
        self.piece = Piece(self.file, self.file.text)

    @cached_property
    def pieces(self) -> list[Piece]:
        try:
            return self._parsed()
        except Unreadable:
            code = _PROSE.sub("", self.file.text)
            # A template is not Python until it is filled in.
            if mentions_heads(code) and not _TEMPLATE.search(code):
                raise
            return []

    @property
    def indexed_pieces(self) -> list[Piece]:
        """Newer syntax needs a child process, which a file with no word of attention is spared."""
        if self.is_plain or re.search("(?i)head|attention|attn|softmax|vllm|sglang", self.file.text):
            return self.pieces
        return []

    @cached_property
    def is_plain(self) -> bool:
        """Whether the running Python parses it."""
        if len(self._raw) <= MAX_BYTES and not self._refusal:
            with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                self.piece.tree = parse(self.file.text)
                return True
        return False

    def _parsed(self) -> list[Piece]:
        if len(self._raw) > MAX_BYTES:
            raise not_checked(self.file.disk, f"it is larger than {MAX_BYTES >> 20} MiB")
        if self._refusal:
            raise _undecodable(self.file, self._refusal)
        return [self.piece if self.is_plain else whole(self.file)]

    def comments(self, word: str) -> list[Span]:
        return comments(self.piece, word)


def read(workspace: Workspace, disk: Path) -> Script:
    return Script(disk, workspace.read(disk, MAX_BYTES))


def mentions_heads(code: str) -> bool:
    """A bare `heads` does not count, since it may be git's."""
    return bool(_KEYWORDS.search(code))


def whole(file: TextFile) -> Piece:
    piece = Piece(file, file.text)
    try:
        piece.tree = parse(file.text)
    except (SyntaxError, ValueError) as error:
        if _PAST_A_LIMIT.search(str(error)):
            raise not_checked(file.disk, f"it is past a limit of Python's parser: {error}") from None
        from headlint.source.syntax.newer_syntax import stand_in

        if (older := stand_in(file)) is None:
            raise _explain(file, error) from None
        try:
            piece = Piece(file, older)
            piece.tree = parse(older)
        except (SyntaxError, ValueError) as other:
            line = _explain(file, other).span.line
            raise not_checked(file.disk, f"line {line} has syntax that this Python cannot read") from None
    return piece


def comments(piece: Piece, word: str) -> list[Span]:
    """The comments that hold `word`."""
    found = []
    lines = TextFile(piece.file.disk, piece.file.path, piece.text)
    text = piece.text if word in piece.text else ""
    with suppress(SyntaxError, tokenize.TokenError):
        for token in tokenize.generate_tokens(io.StringIO(text, newline=None).readline):
            if token.type == tokenize.COMMENT and word in token.string:
                start = lines.offset(token.start[0], token.start[1] + 1)
                found.append(piece.locate(start, start + len(token.string)))
    return found


def _undecodable(file: TextFile, error: Exception) -> Malformed:
    if not file.encoding.startswith("utf-8"):
        return Malformed(
            f"Python refuses source saved as {file.encoding.upper()}; save it as UTF-8", Span(file)
        )
    if stray := re.search("[\udc80-\udcff]", file.text):
        return Malformed("not valid Python: this byte is not UTF-8", Span(file, *stray.span()))
    return Malformed(f"not valid Python: {error}", Span(file))


def _explain(file: TextFile, error: SyntaxError | ValueError) -> Malformed:
    if isinstance(error, SyntaxError) and error.lineno:
        line = min(error.lineno, len(file.line_starts))
        start = file.offset(line, min(max(error.offset or 1, 1), len(file.line(line)) + 1))
    else:
        start = max(file.text.find("\0"), 0)
    cause = error.msg if isinstance(error, SyntaxError) else error
    return Malformed(f"not valid Python: {cause}", Span(file, start, min(start + 1, len(file.text))))
