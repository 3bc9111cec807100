"""What Git LFS leaves in place of a file."""

import re
from typing import NamedTuple

# Git LFS keeps its pointers smaller than this.
POINTER_BYTES = 1024

_POINTER = re.compile(rb"version https://\S+\s.*?oid sha256:([0-9a-f]{64})\s+size (\d{1,20})", re.DOTALL)


class Pointer(NamedTuple):
    sha256: str
    size: int


def lfs_pointer(opening: bytes) -> Pointer | None:
    match = _POINTER.match(opening[:POINTER_BYTES])
    return Pointer(match[1].decode(), int(match[2])) if match else None
