"""A scratch copy of the base revision, as much of it as a check reads."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from headlint.engine.discovery import SUFFIXES
from headlint.engine.git import Revision
from headlint.readers.safetensors import header_bytes, lfs_pointer
from headlint.readers.text import Unreadable, read_bytes, shown_as
from headlint.weights.checkpoint import MAX_INDEX_BYTES
from headlint.weights.files import has_checkpoint

# Past every reader's limit, so that what is too large stays too large.
_LIMIT = MAX_INDEX_BYTES + 1


@contextmanager
def snapshot(revisions: Sequence[Revision], files: Sequence[Path]) -> Iterator[Callable[[Path], Path]]:
    """Yields a function from an absolute path to its copy. The copies are reported under the real names."""
    with TemporaryDirectory(prefix="headlint-") as scratch, shown_as(Path(scratch), Path.cwd().anchor):

        def place(path: Path) -> Path:
            return Path(scratch, *path.parts[1:])

        for revision in revisions:
            for path, raw in _contents(
                revision, [file for file in files if file.is_relative_to(revision.root)]
            ):
                with suppress(OSError):  # A name that this system cannot have is not in the working tree.
                    place(path).parent.mkdir(parents=True, exist_ok=True)
                    place(path).write_bytes(raw)
        yield place


def _contents(revision: Revision, files: Sequence[Path]) -> Iterator[tuple[Path, bytes]]:
    # A finding can depend on any file: a script on its config, a recipe on the model that it names.
    blobs = {
        revision.root / folder / name: blob
        for folder, listing in revision.folders.items()
        for name, blob in listing.items()
        if name.lower().endswith(SUFFIXES) and ".." not in Path(folder, name).parts
    }
    blobs |= {file: blob for file in files if (blob := revision.blob_of(file))}  # Through symbolic links.
    for path, blob in blobs.items():
        yield path, revision.read(blob, _LIMIT)
    for folder in {file.parent for file in files if has_checkpoint(file.name)}:
        with suppress(OSError, Unreadable):
            yield from _headers(revision, folder)


def _headers(revision: Revision, folder: Path) -> Iterator[tuple[Path, bytes]]:
    then, tracked = revision.listing(folder), revision.tracked(folder)
    for name in {*then, *os.listdir(folder)}:  # noqa: PTH208
        file = folder / name
        on_disk = partial(read_bytes, file)
        if name not in then:
            # Git cannot tell what became of weights that it ignores, so they are taken to be the same.
            if name not in tracked and name.endswith(".safetensors"):
                yield file, header_bytes(on_disk)
            elif name not in tracked and ".safetensors.index." in name:
                yield file, on_disk(_LIMIT)
        elif name.endswith(".safetensors"):
            raw = header_bytes(partial(revision.read, then[name]))
            behind_pointer = (lfs_pointer(raw) or file.is_symlink()) and file.is_file()
            yield file, header_bytes(on_disk) if behind_pointer and revision.is_unchanged(file) else raw
