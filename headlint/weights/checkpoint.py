"""All the tensors of a checkpoint, be it one file or an index with shards."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from headlint.core.errors import Malformed, not_checked
from headlint.core.text import Span, TextFile
from headlint.readers.safetensors import SavedTensor, read_header
from headlint.workspace.files import Workspace
from headlint.workspace.lfs import lfs_pointer

# The index of a quantised model with a trillion parameters is about a third of this.
MAX_INDEX_BYTES = 64 << 20


def tensors_in(workspace: Workspace, entry: Path) -> Iterator[tuple[str, SavedTensor | None]]:
    """An index also names the tensors of shards that are not downloaded. They come with None."""
    if entry.suffix != ".json":
        yield from (read_header(workspace, entry) or {}).items()
        return
    for shard, names in shards_of(workspace, entry).items():
        file = entry.parent / shard
        header = read_header(workspace, file) if workspace.is_file(file) else None
        yield from (dict.fromkeys(names) if header is None else header).items()


def shards_of(workspace: Workspace, index: Path) -> dict[str, list[str]]:
    """Each shard with the names of its tensors."""
    raw = workspace.read(index, MAX_INDEX_BYTES)
    if len(raw) > MAX_INDEX_BYTES:
        raise not_checked(index, f"it is larger than {MAX_INDEX_BYTES >> 20} MiB")
    if lfs_pointer(raw):
        return {}
    try:
        loaded = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise _broken(index, f"it is not valid JSON ({error})") from None
    places = loaded.get("weight_map") if isinstance(loaded, dict) else None
    if not isinstance(places, dict) or not all(isinstance(shard, str) for shard in places.values()):
        raise _broken(index, "it has no `weight_map` from tensors to files")
    shards: dict[str, list[str]] = {}
    for name, shard in places.items():
        shards.setdefault(shard, []).append(name)
    for shard in shards:
        if Path(shard).anchor or ".." in Path(shard).parts:
            raise not_checked(index, f"it names a shard outside its folder, `{shard[:100]}`")
    return shards


def _broken(index: Path, cause: str) -> Malformed:
    return Malformed(f"the loader refuses this index of shards: {cause}", Span(TextFile.of(index)))
