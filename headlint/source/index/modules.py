"""Finds the file that an import names."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from headlint.source import libraries
from headlint.source.index import summary
from headlint.workspace import search
from headlint.workspace.boundary import shared
from headlint.workspace.files import Workspace

# A name is followed through at most this many modules that only pass it on.
MOST_REEXPORTS = 8
_MOST_PARENTS = 8
_OF_TRANSFORMERS = re.compile(r"\.\.\.(?:configuration_utils|modeling_(?:utils|layers))|\.configuration_\w+")


@lru_cache(maxsize=1 << 14)
def folder_of(disk: Path) -> Path:
    return shared(disk.parent)


def find(workspace: Workspace, path: str, folder: Path) -> Path | None:
    """Return the file of the module with this dotted path, as a file in `folder` imports it."""
    return workspace.derived(_find, path, folder)


def _find(workspace: Workspace, path: str, folder: Path) -> Path | None:
    parts = [part for part in path.split(".") if part]
    first = path.partition(".")[0]
    for root in _search_path(workspace, path, folder):
        listed = workspace.names(root)
        if parts and parts[0] not in listed and f"{parts[0]}.py" not in listed:
            continue
        # The modules of a package do not hide Python's own.
        if first in sys.stdlib_module_names and "__init__.py" in listed:
            continue
        base = root.joinpath(*parts)
        for disk in (base / "__init__.py", base.parent / f"{base.name}.py")[: 1 + bool(parts)]:
            if disk.name in workspace.names(folder_of(disk)):
                return shared(disk)
    return None


def namespace_package(workspace: Workspace, path: str, importer: Path) -> Path | None:
    """Return the folder with no `__init__.py` that an import names, if the file uses a module in it."""
    found = summary.of(workspace, importer)
    uses = {use for listed in found["uses"].values() for use in listed if "." in use}
    for full in sorted(one for use in uses for one in summary.imported_as(use, found["imports"])):
        inner = full[len(path) + 1 :].partition(".")[0] if full.startswith(f"{path}.") else ""
        if inner and (disk := find(workspace, f"{path}.{inner}", folder_of(importer))):
            return disk.parents[disk.name == "__init__.py"]
        if inner and (deeper := workspace.derived(namespace_package, f"{path}.{inner}", importer)):
            return deeper.parent
    return None


def _search_path(workspace: Workspace, path: str, folder: Path) -> Sequence[Path]:
    if dots := len(path) - len(path.lstrip(".")):
        return workspace.derived(_package, folder, dots)
    return workspace.derived(_roots, folder)


def _package(workspace: Workspace, folder: Path, dots: int) -> Sequence[Path]:
    return [folder] if dots == 1 else [*map(shared, folder.parents[dots - 2 : dots - 1])]


def _roots(workspace: Workspace, folder: Path) -> list[Path]:
    """Scripts are started from many folders, so an absolute import is looked for in each one above."""
    found: list[Path] = []
    for root in map(shared, (folder, *folder.parents[:_MOST_PARENTS])):
        listed = workspace.names(root)
        found += (root, root / "src") if "src" in listed else (root,)
        if ".git" in listed:
            break
    return found


def split(path: str) -> tuple[str, str]:
    """Split a dotted path before its last name. The leading dots of a relative one stay with the module."""
    owner, _, last = path.rpartition(".")
    return owner if owner.strip(".") else path[: len(path) - len(last)], last


def library_path(workspace: Workspace, path: str, folder: Path) -> str | None:
    """Return the qualified name of an import that a known library owns. Its source is then never read."""
    if not path.startswith("."):
        first = path.partition(".")[0]
        return path if first in libraries.KNOWN or first in sys.builtin_module_names else None
    return workspace.derived(_within_transformers, path, folder)


def _within_transformers(workspace: Workspace, path: str, folder: Path) -> str | None:
    """A model's files import the shared parts of transformers relatively, even once they are copied."""
    name, owner = path.lstrip("."), split(path)[0]
    if path.startswith("..auto."):
        path, name = f"...{path.rpartition('.')[2]}", path.rpartition(".")[2]
    package = next(iter(_search_path(workspace, path, folder)), folder)
    if package != folder and not name.startswith("models.") and workspace.derived(_is_transformers, package):
        return f"transformers.{name}"
    is_left_behind = _OF_TRANSFORMERS.fullmatch(owner) and not find(workspace, owner, folder)
    return f"transformers.{name}" if is_left_behind else None


def _is_transformers(workspace: Workspace, package: Path) -> bool:
    """A copy of transformers, under any name, is the package that defines the base class of its configs."""
    module = "configuration_utils.py"
    defined = summary.of(workspace, package / module)["marks"] if module in workspace.names(package) else {}
    return "PreTrainedConfig" in defined or "PretrainedConfig" in defined


def importers(workspace: Workspace, disk: Path) -> list[str]:
    """Return the project's files that import this module or a name from it. This is a question for `ask`."""
    root, is_package = workspace.root(disk), disk.name == "__init__.py"
    near = [one for one in search.python_files(workspace, root) if is_package and disk.parent in one.parents]
    word = disk.parent.name if is_package else disk.stem
    naming = (one for tests in (False, True) for one in search.mentioning(workspace, root, word, tests=tests))
    files = {*near, *naming} - {disk}
    return [str(one) for one in sorted(files) if disk in workspace.derived(imported_files, one)]


def imported_files(workspace: Workspace, importer: Path) -> set[Path]:
    """Return the project's files that this one imports, or takes a name from."""
    found = summary.of(workspace, importer)
    paths = [*found["stars"], *(path for listed in found["imports"].values() for path in listed)]
    # After `import a.b`, the name `a` is bound, and the module shows in uses such as `a.b.c`.
    uses = {use for listed in found["uses"].values() for use in listed}
    paths += found["modules"]
    paths += (path for use in uses for path in summary.imported_as(use, found["imports"]))
    named = {one for path in paths for one in _prefixes(path)}
    return {disk for one in named if (disk := find(workspace, one, folder_of(importer)))}


def _prefixes(path: str) -> Iterator[str]:
    while path:
        yield path
        path = split(path)[0] if path.strip(".") else ""
