"""Syntax newer than the running Python, rewritten through libcst into older text of the same length.

Every offset stays true, so the usual analysis can run on the result. libcst can crash the process on
extreme input, so it runs in a child: this file, run as a script.
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headlint.core.text import TextFile

MAX_CHARACTERS = 512 << 10
MAX_SECONDS = 15
_REFUSED = 3


def stand_in(file: TextFile) -> str | None:
    """None if the file is not valid in any version of Python. Raises `Unreadable`."""
    from headlint.core.errors import not_checked

    def give_up(cause: str) -> Exception:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        return not_checked(file.disk, f"Python {version} cannot parse it, and {cause}")

    if "\0" in file.text:
        return None
    if len(file.text) > MAX_CHARACTERS:
        raise give_up(f"libcst is not tried past {MAX_CHARACTERS >> 10} KiB")
    try:
        # -P keeps the working directory, which holds the files being checked, off the import path.
        command = [sys.executable, "-P", __file__]
        child = subprocess.run(command, input=file.text.encode(), capture_output=True, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired:
        raise give_up(f"libcst took more than {MAX_SECONDS} seconds") from None
    if child.returncode == _REFUSED:
        return None
    if child.returncode:
        raise give_up("libcst failed on it")
    return child.stdout.decode()


def _rewrite(text: str) -> str:
    import libcst
    from libcst.metadata import MetadataWrapper, PositionProvider

    # Python takes a line to start after its last leading form feed, and libcst does not.
    indent = r"(?:[ \t]*\f)*"
    starts = [match.end() for match in re.finditer(rf"(?:\A|\r\n?|\n){indent}", text)]
    module = libcst.parse_module(re.sub(rf"(\A|[\r\n]){indent}", r"\1", text))
    positions = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)

    def extent(node: Any) -> tuple[int, int]:
        start, end = positions[node].start, positions[node].end
        return starts[start.line - 1] + start.column, starts[end.line - 1] + end.column

    characters = list(text)
    # Outer nodes come last, so that a string overwrites the strings nested in it.
    changes = [change for node in positions for change in _older(node, text, extent)]
    for start, replacement in sorted(changes, key=lambda change: len(change[1])):
        characters[start : start + len(replacement)] = replacement
    return "".join(characters)


def _older(node: Any, text: str, extent: Any) -> Iterator[tuple[int, str]]:
    """Replacements, each an offset and the text to write over what is there."""
    kind = type(node).__name__
    if kind in ("FormattedString", "TemplatedString", "ConcatenatedString", "TypeAlias"):
        start, end = extent(node)
        if kind.startswith(("Formatted", "Templated")) and text[start:end].isprintable():
            # The same words, and so the same weight names, but no fields.
            yield start, 'f"' + re.sub(r"\W", ".", text[start + 2 : end - 1]) + '"'
        else:
            yield start, _empty_tuple(text[start:end])
    elif kind in ("FunctionDef", "ClassDef") and node.type_parameters:
        start, end = extent(node.name)[1], extent(node.type_parameters.rbracket)[1]
        opening = re.compile(r"\s*\(").match(text, end)
        if opening:  # The parenthesis moves up, so that line breaks among the parameters stay legal.
            yield start, "(" + _blank(text[start + 1 : opening.end()])
        else:
            yield start, _empty_tuple(text[start:end])
    elif kind in ("ExceptHandler", "ExceptStarHandler") and type(node.type).__name__ == "Tuple":
        if not node.type.lpar:
            start, end = extent(node.type)
            yield start, text[start:end].rstrip(",").replace(",", "|").ljust(end - start)
    elif kind in ("LazyImport", "LazyImportFrom"):
        start = extent(node)[0]
        keyword = "import" if kind == "LazyImport" else "from"
        yield start, keyword.ljust(text.index(keyword, start) + len(keyword) - start)


def _blank(text: str) -> str:
    return re.sub(r"[^\r\n]", " ", text)


def _empty_tuple(text: str) -> str:
    return f"({_blank(text[1:-1])})"


def _main() -> int:
    import libcst

    sys.setrecursionlimit(20_000)  # Each `elif` is several levels deeper.
    try:
        sys.stdout.buffer.write(_rewrite(sys.stdin.buffer.read().decode()).encode())
    except (libcst.ParserSyntaxError, libcst.CSTValidationError):
        return _REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(_main())
