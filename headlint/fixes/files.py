"""Files under repair: their bytes in memory, and the one write at the end."""

from __future__ import annotations

import errno
import os
import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.core.text import TextFile, on_hub
from headlint.workspace.files import Workspace, real_path

# A repository's own files, and the store that repositories share.
_HUB_CACHE = re.compile(
    r"/(?:models|datasets|spaces|kernels)--[^/]+/(?:blobs|snapshots)/|/blobs/[0-9a-f]{2}/[0-9a-f]{64}$"
)
_CHANGED = "it changed while it was being checked"


class LeftAlone(Exception):
    """Why a file is not written."""


@dataclass
class EditedFile:
    """A file as it was read, and its text with the fixes so far."""

    original: TextFile
    raw: bytes
    encoding: str
    mark: str
    text: str

    @classmethod
    def of(cls, file: TextFile) -> EditedFile:
        if on_hub(file.disk):
            raise LeftAlone("it is on the Hub; clone the repository to fix it")
        if _HUB_CACHE.search(real_path(file.disk).as_posix()):
            raise LeftAlone("it is in the Hugging Face cache; copy the file to fix it")
        if not os.access(file.disk, os.W_OK):
            raise LeftAlone("it is read-only" if file.disk.exists() else _CHANGED)
        if file.disk.stat().st_nlink > 1:
            raise LeftAlone("it has another hard link, which would be changed too or be split from it")
        raw = _read(file, 4 * len(file.text) + 4)
        # These codecs read either byte order and write only the machine's.
        wide = file.encoding in ("utf-16", "utf-32")
        order = "-le" if raw.startswith(b"\xff\xfe") else "-be"
        draft = cls(file, raw, file.encoding + order * wide, "\ufeff" * wide, file.text)
        if draft.encoded(file.text) != raw:
            raise LeftAlone(f"{_CHANGED}, or is not valid {file.encoding}")
        return draft

    def encoded(self, text: str) -> bytes:
        try:
            return (self.mark + text).encode(self.encoding, "surrogateescape")
        except UnicodeError:
            raise LeftAlone(f"the result cannot be written as {self.encoding}") from None

    def save(self) -> None:
        """Replace the file in one step. A symlink stays, and its target is replaced."""
        target = real_path(self.original.disk)
        try:
            handle, name = tempfile.mkstemp(dir=target.parent, prefix=".headlint-", suffix=".tmp")
            try:
                with os.fdopen(handle, "wb") as stream:
                    stream.write(self.encoded(self.text))
                    stream.flush()
                    os.fsync(handle)
                # Root in a container must not take over the user's file. Windows has no chown.
                with suppress(PermissionError, AttributeError):
                    os.chown(name, target.stat().st_uid, target.stat().st_gid)
                shutil.copymode(target, name)
                _copy_attributes(target, name)
                if _read(self.original, len(self.raw)) != self.raw:
                    raise LeftAlone(_CHANGED)
                Path(name).replace(target)
            finally:
                Path(name).unlink(missing_ok=True)
        except OSError as error:
            raise LeftAlone(error.strerror or str(error)) from None


def _copy_attributes(source: Path, copy: str) -> None:
    """Extended attributes, which hold access lists too. `shutil.copystat` would drop some in silence."""
    if not hasattr(os, "listxattr"):
        return
    try:
        names = os.listxattr(source)
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return
        raise
    for name in names:
        try:
            value = os.getxattr(source, name)
            if name not in os.listxattr(copy) or os.getxattr(copy, name) != value:
                os.setxattr(copy, name, value)
        except OSError as error:
            raise LeftAlone(f"its extended attribute `{name}` cannot be kept: {error.strerror}") from None


def _read(file: TextFile, limit: int) -> bytes:
    try:
        return Workspace().read(file.disk, limit)
    except Unreadable:
        raise LeftAlone(_CHANGED) from None
