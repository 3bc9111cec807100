"""What a file holds for the rules to look at."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from headlint.engine.settings import Settings
from headlint.readers.document import Document
from headlint.readers.text import Span, not_checked

if TYPE_CHECKING:
    from headlint.source.site import Site

# Each has `read(disk, settings) -> Contents`, and is imported when its first file is met.
_READERS = {
    ".json": "headlint.engine.json_configs",
    ".yaml": "headlint.engine.yaml_configs",
    ".yml": "headlint.engine.yaml_configs",
    ".py": "headlint.source.reader",
}


class Contents(NamedTuple):
    documents: Sequence[Document] = ()
    sites: Sequence[Site] = ()
    # The comments that mention headlint, each from its `#`.
    comments: Sequence[Span] = ()


def read(disk: Path, settings: Settings) -> Contents:
    """Empty for a file that has nothing to do with attention. Raises `Unreadable`."""
    reader = _READERS.get(disk.name[disk.name.rfind(".") :].lower())
    if reader is None:
        raise not_checked(disk, "the folder cannot be listed")
    try:
        contents: Contents = import_module(reader).read(disk, settings)
    except (RecursionError, MemoryError):
        raise not_checked(disk, "it is too large or too deeply nested") from None
    return contents
