"""Finds what an import names, among the files near the one being checked."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.source import parsing, statements
from headlint.source.frames import Analysis, Frame, Module
from headlint.source.values import Imported, Value
from headlint.workspace.files import Workspace

# These are known by name. Reading their source would only be slow.
_LIBRARIES = ("torch", "transformers", "math", "typing", "dataclasses", "argparse", "numpy")
_MOST_PARENTS = 8
_MOST_HOPS = 4


def run(analysis: Analysis, module: Module) -> None:
    frame = Frame(analysis, module, module.variables)
    statements.run_function(frame, module.source.tree.body)


def resolve(analysis: Analysis, value: Value, hops: int = 0) -> Value:
    """The class, function or constant behind an import; the import itself if its source is not at hand."""
    if not isinstance(value, Imported) or hops > _MOST_HOPS:
        return value
    path, _, name = value.path.rpartition(".")
    if not path.strip("."):
        path = value.path[: -len(name)]
    module = load(analysis, path, value.module.source.file.disk.parent) if path else None
    if module is None:
        return value
    if name in module.variables:
        return resolve(analysis, module.variables[name], hops + 1)
    return starred(analysis, module, name, hops + 1) or value


def starred(analysis: Analysis, module: Module, name: str, hops: int = 0) -> Value:
    """What one of the module's `import *` gives for `name`, or None."""
    for path in module.starred:
        found = resolve(analysis, Imported(f"{path}.{name}", module), hops)
        if not isinstance(found, Imported):
            return found
    return None


def load(analysis: Analysis, path: str, folder: Path) -> Module | None:
    if (path, folder) not in analysis.found:
        analysis.found[path, folder] = find(analysis.workspace, path, folder)
    disk = analysis.found[path, folder]
    if disk is None:
        return None
    if disk not in analysis.modules:
        try:
            source = parsing.load(
                analysis.workspace, disk, whatever_it_holds=True, whole=analysis.parses_whole
            )
        except Unreadable:  # It is reported when it is checked itself.
            source = None
        module = analysis.modules[disk] = Module(source) if source else None
        if module:
            run(analysis, module)
    return analysis.modules[disk]


def find(workspace: Workspace, path: str, folder: Path) -> Path | None:
    """The file of the module with this dotted path, as seen from `folder`."""
    parts = [part for part in path.split(".") if part]
    for root in _roots(path, folder):
        base = root.joinpath(*parts)
        for disk in (base.parent / f"{base.name}.py", base / "__init__.py")[not parts :]:
            if workspace.is_file(disk):
                return disk
    return None


def _roots(path: str, folder: Path) -> Iterator[Path]:
    if dots := len(path) - len(path.lstrip(".")):
        yield from [folder] if dots == 1 else folder.parents[dots - 2 : dots - 1]
    elif path.partition(".")[0] not in _LIBRARIES:
        for root in (folder, *folder.parents[:_MOST_PARENTS]):
            yield from (root, root / "src")
            if os.path.lexists(root / ".git"):
                return
