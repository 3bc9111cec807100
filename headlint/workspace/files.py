"""The files as one run sees them. Everything that is checked is read through a `Workspace`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from headlint.core.errors import Unreadable, not_checked
from headlint.workspace.stores import Disk, Listing, Store

Parsed = TypeVar("Parsed")

# Files that belong together are met together, so this many spare a second parse and bound the memory.
_REMEMBERED = 512
_DISK = Disk()


class Workspace:
    """The disk, with other stores laid over some folders, and unsaved edits over all."""

    def __init__(self, mounts: Mapping[Path, Store] | None = None) -> None:
        self._mounts = dict(mounts or {})
        # By real path, since an edit shows through every link to its file.
        self._edits: Mapping[Path, bytes] = {}
        self._saved = self
        self._listings: dict[Path, Listing | None] = {}
        self._outcome = lru_cache(maxsize=_REMEMBERED)(self._attempt)

    def mount(self, folder: Path, store: Store) -> None:
        self._mounts[folder] = store

    def is_mounted(self, disk: Path) -> bool:
        return self._store(disk) is not _DISK

    def edited(self, contents: Mapping[Path, bytes]) -> Workspace:
        """This workspace as it would be with these files rewritten. Nothing is written."""
        other = Workspace()
        other._mounts, other._listings, other._saved = self._mounts, self._listings, self._saved
        other._edits = {**self._edits, **{real_path(disk): raw for disk, raw in contents.items()}}
        return other

    def read(self, disk: Path, limit: int) -> bytes:
        """At most `limit` + 1 bytes, so that the caller can tell an oversized file. Raises `Unreadable`."""
        if (raw := self._unsaved(disk)) is not None:
            return raw[: limit + 1]
        try:
            return self._store(disk).read(disk, limit + 1)
        except OSError as error:
            raise not_checked(disk, error.strerror or str(error)) from None

    def parsed(self, parse: Callable[[Workspace, Path], Parsed], disk: Path) -> Parsed:
        """What `parse` makes of one file, worked out once. It must not read other editable files."""
        owner = self._saved if self._unsaved(disk) is None else self
        outcome: Parsed | Unreadable = owner._outcome(parse, disk)
        if isinstance(outcome, Unreadable):
            raise outcome.with_traceback(None)
        return outcome

    def listing(self, folder: Path) -> Listing | None:
        """None if it is no folder, or cannot be listed."""
        if folder not in self._listings:
            try:
                self._listings[folder] = self._store(folder).listing(folder)
            except (OSError, ValueError):  # The second is for a name with a NUL in it.
                self._listings[folder] = None
        return self._listings[folder]

    def names(self, folder: Path) -> Listing:
        return self.listing(folder) or {}

    def size(self, disk: Path) -> int:
        raw = self._unsaved(disk)
        return self._store(disk).size(disk) if raw is None else len(raw)

    def is_file(self, disk: Path) -> bool:
        return self._store(disk).is_file(disk) or self._unsaved(disk) is not None

    def is_folder(self, disk: Path) -> bool:
        return self._store(disk).is_folder(disk)

    def _attempt(self, parse: Callable[[Workspace, Path], Any], disk: Path) -> Any:
        try:
            return parse(self, disk)
        except Unreadable as error:
            return error

    def _unsaved(self, disk: Path) -> bytes | None:
        return self._edits.get(real_path(disk)) if self._edits else None

    def _store(self, disk: Path) -> Store:
        if not self._mounts:
            return _DISK
        return next((self._mounts[one] for one in (disk, *disk.parents) if one in self._mounts), _DISK)


def real_path(disk: Path) -> Path:
    return Path(os.path.realpath(disk))


def root_of(folder: Path) -> Path | None:
    """The root of the git repository that holds `folder`."""
    return next((above for above in (folder, *folder.parents) if os.path.lexists(above / ".git")), None)
