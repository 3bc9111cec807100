"""The header of a safetensors file: an 8-byte length, then JSON. The tensors themselves are never read."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from headlint.core.errors import Malformed, not_checked
from headlint.core.text import Span, TextFile
from headlint.workspace.files import Workspace
from headlint.workspace.lfs import POINTER_BYTES, lfs_pointer

# The format allows 100 MB, and the Hub's own reader this much: room for about 200,000 tensors in one file.
MAX_HEADER_BYTES = 25_000_000
_FORMAT_LIMIT = 100_000_000
_LENGTH_BYTES = 8
# BOOL aside, the first number in the name of a type is its width in bits: BF16, F8_E4M3.
_TYPE = re.compile(r"[A-Z]+(\d{1,3})\w*|BOOL")


class SavedTensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]


def header_bytes(opening: Callable[[int], bytes], guess: int = POINTER_BYTES) -> bytes:
    """A file up to the end of its header, given a way to get its first so many bytes."""
    raw = opening(guess)
    end = _LENGTH_BYTES + _length(raw)
    if end > _LENGTH_BYTES + MAX_HEADER_BYTES:
        return raw[:POINTER_BYTES]
    return (opening(end) if end > len(raw) >= guess else raw)[:end]


def read_header(workspace: Workspace, disk: Path) -> dict[str, SavedTensor] | None:
    """The tensors by name, or None for a Git LFS pointer. Raises `Unreadable`.

    A file that ends with its header passes, since that is all that is copied from the Hub or from git.
    """
    raw = header_bytes(lambda count: workspace.read(disk, count))
    if lfs_pointer(raw):
        return None
    length, room = _length(raw), workspace.size(disk) - _LENGTH_BYTES
    if room < 0:
        raise _broken(disk, "the file is empty" if not raw else "the file ends before its header")
    if length > min(room, _FORMAT_LIMIT):
        bound = f"only {room:,} follow" if length > room else f"the format allows {_FORMAT_LIMIT:,}"
        raise _broken(disk, f"its header claims {length:,} bytes, and {bound}")
    if length > MAX_HEADER_BYTES:
        raise not_checked(disk, f"its header is larger than {MAX_HEADER_BYTES // 10**6} MB")
    try:
        entries = json.loads(raw[_LENGTH_BYTES:].decode())
    except (ValueError, RecursionError):
        raise _broken(disk, f"the {length:,} bytes that it claims as its header are not JSON") from None
    try:
        tensors, size = _tensors(entries)
    except ValueError as error:
        raise _broken(disk, str(error)) from None
    if room - length not in (size, 0):
        raise _broken(disk, f"its header lists {size:,} bytes of tensors, and {room - length:,} follow")
    return tensors


def _length(opening: bytes) -> int:
    return int.from_bytes(opening[:_LENGTH_BYTES], "little")


def _broken(disk: Path, cause: str) -> Malformed:
    return Malformed(f"not valid safetensors, so the loader refuses it: {cause}", Span(TextFile.of(disk)))


def _tensors(entries: Any) -> tuple[dict[str, SavedTensor], int]:
    """The tensors, and the bytes that they fill."""
    if not isinstance(entries, dict):
        raise ValueError("its header is not a JSON object")
    notes = entries.pop("__metadata__", None)
    if notes is not None and not (type(notes) is dict and all(type(note) is str for note in notes.values())):
        raise ValueError("its `__metadata__` holds something other than strings")
    tensors, ranges = {}, []
    for name, entry in entries.items():
        match entry:
            case {"dtype": str(dtype), "shape": [*shape], "data_offsets": [start, end]} if _fills(
                dtype, shape, start, end
            ):
                tensors[name] = SavedTensor(dtype, tuple(shape))
                ranges.append((start, end))
            case _:
                raise ValueError(f"the type, shape and offsets of `{name[:100]}` do not describe a tensor")
    filled = 0
    for start, end in sorted(ranges):
        if start != filled:
            raise ValueError(f"its tensors overlap or leave a gap at byte {filled:,}")
        filled = end
    return tensors, filled


def _fills(dtype: str, shape: list[Any], start: Any, end: Any) -> bool:
    known = _TYPE.fullmatch(dtype)
    if not known or not all(type(number) is int and 0 <= number < 1 << 64 for number in (*shape, start, end)):
        return False
    bits = int(known[1] or 8)
    for extent in shape:
        if (bits := bits * extent) >> 70:  # A million huge extents would take minutes to multiply.
            return False
    return bool(bits == 8 * (end - start))
