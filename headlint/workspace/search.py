"""Finds the Python files of a project that hold a word. The others need no parse."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.workspace.boundary import shared
from headlint.workspace.files import Workspace

_MOST_BYTES = 64 << 20
_ONLY_WORDS = bytes(byte if byte > 127 or f"_{byte:c}".isidentifier() else 32 for byte in range(256))


def python_files(workspace: Workspace, root: Path) -> list[Path]:
    return workspace.derived(_python_files, root)


def mentioning(
    workspace: Workspace, root: Path, text: str, *, whole: bool = True, tests: bool = False
) -> list[Path]:
    """Return the files that hold each word of `text`: the test files if `tests`, and otherwise the rest.

    With `whole` off, a word may be part of a longer one.
    """
    return [*map(shared, workspace.ask(_mentioning, root, text, whole, tests))]


def mentions(workspace: Workspace, disk: Path, text: str) -> bool:
    """Return whether one file holds each word of `text`."""
    with suppress(Unreadable):
        words = workspace.derived(_words, disk)
        return all(word in words for word in _sought(text, True))
    return False


@lru_cache(maxsize=1 << 12)
def _sought(text: str, whole: bool) -> list[bytes]:
    words = text.encode(errors="surrogatepass").translate(_ONLY_WORDS).split()
    return [b" %b " % word for word in words] if whole else words


def _mentioning(workspace: Workspace, root: Path, text: str, whole: bool, tests: bool) -> list[str]:
    files = workspace.derived(_all_words, root, tests)
    for word in _sought(text, whole):
        files = [one for one in files if word in one[1]]
    return [name for name, _ in files]


def _all_words(workspace: Workspace, root: Path, tests: bool) -> list[tuple[str, bytes]]:
    found = []
    for disk in python_files(workspace, root):
        with suppress(Unreadable):
            if workspace.is_test(disk) == tests:
                found.append((str(disk), workspace.derived(_words, disk)))
    return found


def _python_files(workspace: Workspace, root: Path) -> list[Path]:
    return [disk for disk in workspace.files(root) if disk.name.endswith((".py", ".ipynb"))]


def _words(workspace: Workspace, disk: Path) -> bytes:
    """Return only its distinct words, between spaces. These take a tenth of the memory of its text."""
    raw = workspace.read(disk, _MOST_BYTES)
    return b" ".join([b"", *set(raw.translate(_ONLY_WORDS).split()), b""])
