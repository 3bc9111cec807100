"""The bytes and listings behind a workspace. Nothing here is recorded."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from pathlib import Path

from headlint.core.errors import Outside, not_checked
from headlint.core.text import Span, TextFile
from headlint.workspace.boundary import MODEL_FILE, Boundary, root_of
from headlint.workspace.record import digest, digest_of
from headlint.workspace.stores import Disk, Listing, Store, missing

_DISK = Disk()


class View:
    """The disk, with other stores laid over some folders, and unsaved edits over all."""

    def __init__(self, mounts: Mapping[Path, Store], boundary: Boundary) -> None:
        self.mounts = dict(mounts)
        self.boundary = boundary
        # The real paths at which this view differs from the saved one, with the folders whose listings do.
        self.changed: set[str] = set()
        self.has_other_files = False
        self._saved = self
        # These go by real path, since an edit shows through every link to its file.
        self._edits: dict[str, bytes | None] = {}
        self._entries: dict[str, dict[str, bool | None]] = {}
        self._listings: dict[Path, Listing | None] = {}
        self._listed: dict[Path, tuple[Listing | None, str]] = {}
        self._digests: dict[str, tuple[int, str]] = {}
        self._tracked: dict[Path, set[str]] = {}

    def edited(self, contents: Mapping[Path, bytes | None]) -> View:
        other = copy(self)
        other._edits = self._edits | {os.path.realpath(disk): raw for disk, raw in contents.items()}
        other._entries = {}
        for disk, raw in ((Path(real), raw) for real, raw in other._edits.items()):
            if self._saved.is_file(disk) == (raw is None):
                other._entries.setdefault(str(disk.parent), {})[disk.name] = None if raw is None else False
                for folder in disk.parents[:-1]:
                    entries = other._entries.setdefault(str(folder.parent), {})
                    entries |= {} if raw is None or self._saved.is_folder(folder) else {folder.name: True}
        other.has_other_files = bool(other._entries)
        other.changed = {*self.changed, *other._edits, *other._entries}
        return other

    def read(self, disk: Path | str, limit: int) -> bytes:
        path = str(disk)
        if not self.inside(path) and not MODEL_FILE.search(path):
            raise Outside("not checked: it lies outside the project", Span(TextFile.of(Path(disk))))
        try:
            if real := self._edited(path):
                return self._unsaved(real)[: limit + 1]
            if self.mounts:
                return self._store(Path(disk)).read(Path(disk), limit + 1)
            return _DISK.read(path, limit + 1)
        except OSError as error:
            raise not_checked(Path(disk), error.strerror or str(error)) from None

    def digest(self, path: str, limit: int) -> str:
        """Return the digest of what `read` gives. A saved file that fits the limit is read only once."""
        if self._edited(path):
            return digest(self.read(path, limit))
        if (whole := self._digests.get(path)) and whole[0] <= limit:
            return whole[1]
        seen = digest(raw := self.read(path, limit))
        if len(raw) <= limit:
            self._digests[path] = len(raw), seen
        return seen

    def listing(self, folder: Path) -> Listing | None:
        if folder not in self._listings:
            self._listings[folder] = None
            with suppress(OSError, ValueError):  # The second is for a name with a NUL in it.
                self._listings[folder] = dict(sorted(self._store(folder).listing(folder).items()))
        saved = self._listings[folder]
        if not self._entries or not (changes := self._entries.get(self.boundary.real(str(folder)))):
            return saved
        entries = sorted({**(saved or {}), **changes}.items())
        return {name: is_folder for name, is_folder in entries if is_folder is not None}

    def listing_digest(self, folder: Path) -> str:
        listing = self.listing(folder)
        if folder not in self._listed or self._listed[folder][0] is not listing:
            self._listed[folder] = listing, digest_of(ascii(listing or {}))
        return self._listed[folder][1]

    def size(self, disk: Path) -> int:
        real = self._edited(str(disk))
        return len(self._unsaved(real)) if real else self._store(disk).size(disk)

    def is_file(self, disk: Path) -> bool:
        real = self._edited(str(disk))
        return self._edits[real] is not None if real else self._store(disk).is_file(disk)

    def is_folder(self, disk: Path) -> bool:
        return self._store(disk).is_folder(disk) or (self.has_other_files and self.listing(disk) is not None)

    def is_edited(self, path: str) -> bool:
        return bool(self._edited(path))

    def is_mounted(self, disk: Path) -> bool:
        return self._store(disk) is not _DISK

    def inside(self, disk: Path | str) -> bool:
        return (bool(self.mounts) and self.is_mounted(Path(disk))) or self.boundary.holds(str(disk))

    def is_tracked(self, disk: Path) -> bool:
        if self.is_mounted(disk):
            return True
        real = Path(self.boundary.real(str(disk)))
        if not self.inside(disk) or not (root := root_of(real.parent)):
            return False
        if root not in self._tracked:
            from headlint.workspace.git import tracked_under

            self._tracked[root] = tracked_under(root)
        return real.relative_to(root).as_posix() in self._tracked[root]

    def _edited(self, path: str) -> str | None:
        """Return the real path of a file that has an unsaved edit."""
        return real if self._edits and (real := self.boundary.real(path)) in self._edits else None

    def _unsaved(self, real: str) -> bytes:
        if (raw := self._edits[real]) is None:
            raise missing()
        return raw

    def _store(self, disk: Path) -> Store:
        if not self.mounts:
            return _DISK
        return next((self.mounts[one] for one in (disk, *disk.parents) if one in self.mounts), _DISK)
