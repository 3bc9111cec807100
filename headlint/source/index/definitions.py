"""Traces a name to its definition, through imports and the modules that pass it on."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from headlint.source import libraries
from headlint.source.index import stars, summary
from headlint.source.index.modules import MOST_REEXPORTS, find, folder_of, library_path, split
from headlint.workspace.files import Workspace

# A definition's file, and its name in that file's summary.
Place = tuple[Path, str]


def used(workspace: Workspace, disk: Path, use: str, hops: int = MOST_REEXPORTS) -> list[Place]:
    """Return the definitions that a dotted name in this file may mean."""
    found, first = summary.of(workspace, disk), use.partition(".")[0]
    own = [(disk, name) for name in (use, first) if name in found["marks"]][:1]
    if paths := summary.imported_as(use, found["imports"]):
        return own + _defined(workspace, disk, paths, hops)
    return own or starred(workspace, disk, use, hops)


def starred(workspace: Workspace, disk: Path, use: str, hops: int = MOST_REEXPORTS) -> list[Place]:
    """Return the definitions that this file's `import *` give for a dotted name."""
    paths = [origin + use for origin in stars.origins(workspace, disk, use.partition(".")[0])]
    return _defined(workspace, disk, paths, hops)


def _defined(workspace: Workspace, disk: Path, paths: Sequence[str], hops: int) -> list[Place]:
    folder = folder_of(disk)
    return [place for path in paths if hops for place in at_path(workspace, path, folder, hops - 1)]


def at_path(workspace: Workspace, path: str, folder: Path, hops: int = MOST_REEXPORTS) -> list[Place]:
    """Return the project's definitions that an imported path may mean, as in `.layers.Block.build`."""
    if path.partition(".")[0] in libraries.KNOWN:
        return []
    return workspace.derived(_at_path, path, folder, hops)


def _at_path(workspace: Workspace, path: str, folder: Path, hops: int) -> list[Place]:
    if library_path(workspace, path, folder):
        return []
    module, name = split(path)
    while module:
        if disk := find(workspace, module, folder):
            return used(workspace, disk, name, hops)
        module, last = split(module) if module.strip(".") else ("", "")
        name = f"{last}.{name}"
    return []
