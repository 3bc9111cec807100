"""Finds the Python files of a project that hold a word. The others need no parse.

Only a checksum of each word is kept, so no secret gets into the cache. Of files with a thousand words, about
one in a million that lacks a word seems to hold it.
"""

from __future__ import annotations

import re
from array import array
from binascii import a2b_base64, b2a_base64, crc32
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.workspace.boundary import shared
from headlint.workspace.files import Workspace

# A file with an `import *` holds this word.
STAR = "__import_star__"
_MOST_BYTES = 64 << 20
_ONLY_WORDS = bytes(byte if byte > 127 or f"_{byte:c}".isidentifier() else 32 for byte in range(256))


def python_files(workspace: Workspace, root: Path) -> list[Path]:
    return workspace.derived(_python_files, root)


def mentioning(workspace: Workspace, root: Path, text: str, *, tests: bool = False) -> list[Path]:
    """Return the files that hold each word of `text`: the test files if `tests`, and otherwise the rest."""
    return [*map(shared, workspace.ask(_mentioning, root, text, tests))]


def mentions(workspace: Workspace, disk: Path, text: str) -> bool:
    """Return whether one file holds each word of `text`."""
    return holds(workspace.derived(checksums, disk), text)


def holds(words: bytes, text: str) -> bool:
    """Return whether each word of `text` is among a file's `checksums`."""
    return all(map(words.__contains__, _sought(text)))


def _mentioning(workspace: Workspace, root: Path, text: str, tests: bool) -> list[str]:
    files = workspace.derived(_all_checksums, root, tests) if _sought(text) else []
    for checksum in _sought(text):
        files = [one for one in files if checksum in one[1]]
    return [name for name, _ in files]


@lru_cache(maxsize=1 << 12)
def _sought(text: str) -> list[bytes]:
    return [array("I", [crc32(word)]).tobytes() for word in _words(text.encode(errors="surrogatepass"))]


def _all_checksums(workspace: Workspace, root: Path, tests: bool) -> list[tuple[str, bytes]]:
    files = (disk for disk in python_files(workspace, root) if workspace.is_test(disk) == tests)
    return [(str(disk), checksums(workspace, disk)) for disk in files]


def _python_files(workspace: Workspace, root: Path) -> list[Path]:
    return [disk for disk in workspace.files(root) if disk.name.endswith((".py", ".ipynb"))]


def checksums(workspace: Workspace, disk: Path) -> bytes:
    with suppress(Unreadable):
        return a2b_base64(workspace.summary(_summary, disk))
    return b""


def _summary(workspace: Workspace, disk: Path) -> str:
    raw = workspace.read(disk, _MOST_BYTES)
    words = _words(raw) + [STAR.encode()] * bool(re.search(rb"import\s*\*", raw))
    return b2a_base64(array("I", sorted(map(crc32, words))).tobytes(), newline=False).decode()


def _words(raw: bytes) -> list[bytes]:
    """Numbers are left out, so that an edit to one changes no search."""
    return [word for word in set(raw.translate(_ONLY_WORDS).split()) if not word.isdigit()]
