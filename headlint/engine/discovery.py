"""From the paths that the user names to the files to read."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from headlint.core.errors import UsageError
from headlint.core.settings import Settings, compiled
from headlint.core.text import decode, display_path
from headlint.engine.formats import format_of
from headlint.weights.files import ADAPTER_CONFIG, ADAPTER_WEIGHTS, has_checkpoint, is_weights
from headlint.workspace.boundary import is_repository, project_of, root_of
from headlint.workspace.files import Workspace

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    from headlint.workspace.git import Revision

_TOOL_FOLDERS = {
    ".git",
    ".hg",
    "__pycache__",
    "node_modules",
    ".mypy_cache",
    ".ruff_cache",
    ".ipynb_checkpoints",
}
# These bound the search around a named file that is in no repository.
_MOST_UNNAMED_FOLDERS = 500
_MOST_UNNAMED_FILES = 2000

Ignores = tuple[tuple[Path, "GitIgnoreSpec"], ...]


def opened(workspace: Workspace, names: Sequence[str], settings: Settings) -> list[Path]:
    """Return the user's paths as absolute ones, and confine the workspace to the projects that hold them."""
    paths = [_located(workspace, name) for name in names or ["."]]
    local = [path for path in paths if not workspace.is_mounted(path)]
    folders = set(filter(workspace.is_folder, local))
    projects = {_project(folder) for folder in folders}
    projects |= set(map(project_of, {path.parent for path in local if path not in folders}))
    confine(workspace, projects, settings, folders)
    return paths


def confine(
    workspace: Workspace, projects: Iterable[Path], settings: Settings, named: Iterable[Path] = ()
) -> None:
    """Confine the workspace to these projects. `named` are the folders that the user asked for."""
    workspace.confine(sorted(projects), partial(_project_files, settings, frozenset(named)))


def is_checked(workspace: Workspace, file: Path, settings: Settings) -> bool:
    """Return whether the file would be checked if the user named it."""
    return bool(_listed([file], settings)) and _is_read(workspace, file.parent, file.name)


def discover(
    workspace: Workspace, paths: Sequence[Path], settings: Settings, may_be_gone: Sequence[Revision] = ()
) -> list[Path]:
    """Return each file once. A named file is read even if git ignores it, but not if it is excluded."""
    found: list[Path] = []
    for path in paths:
        if workspace.is_folder(path):
            is_root = path in workspace.view.boundary.projects
            found += workspace.files(path) if is_root else _listed(_walk(workspace, path, settings), settings)
        elif workspace.is_file(path) or os.path.lexists(path):
            found += _listed(read_for(workspace, path), settings)
        elif not any(revision.blob_at(path) for revision in may_be_gone):
            raise UsageError(f"{display_path(path)}: no such file or directory")
    return found if len(paths) == 1 else list(dict.fromkeys(found))


def _located(workspace: Workspace, name: str) -> Path:
    if name.startswith("hf://"):
        from headlint.engine.hub import mount

        return mount(workspace, name)
    return Path(os.path.normpath(Path(name).absolute()))


def _project(folder: Path) -> Path:
    """A folder that its project leaves out, such as an installed package, is a project of its own."""
    if (root := project_of(folder)) == folder:
        return root
    if any(os.path.lexists(above / "pyvenv.cfg") for above in folder.parents if root in above.parents):
        return folder
    return folder if is_repository(root) and _hidden_by_git(folder) is None else root


def _project_files(
    settings: Settings, named: frozenset[Path], workspace: Workspace, root: Path
) -> list[Path]:
    """A folder that is neither named nor a repository may be no project at all, and of any size."""
    if root in named or is_repository(root) or workspace.is_mounted(root):
        return _listed(_walk(workspace, root, settings), settings)
    for most_folders in (_MOST_UNNAMED_FOLDERS, 1):
        files = list(islice(_walk(workspace, root, settings, most_folders), _MOST_UNNAMED_FILES + 1))
        if len(files) <= _MOST_UNNAMED_FILES:
            return _listed(files, settings)
    return []


def _listed(files: Iterable[Path], settings: Settings) -> list[Path]:
    kept = (file for file in files if not settings.matches(settings.exclude, file))
    return sorted(kept, key=lambda file: file.parts)


def read_for(workspace: Workspace, named: Path) -> list[Path]:
    """The files to read for one that is named. Weights are checked through their config."""
    if named.name == ADAPTER_WEIGHTS:
        return [config] if workspace.is_file(config := named.with_name(ADAPTER_CONFIG)) else []
    if is_weights(named.name):
        return [named.parent / name for name in workspace.names(named.parent) if has_checkpoint(name)]
    return [named] if _is_read(workspace, named.parent, named.name) else []


def _is_read(workspace: Workspace, folder: Path, name: str) -> bool:
    if not format_of(workspace, folder, name):
        return False
    # A link that leads nowhere holds no model, unless its name says that it should.
    is_link = workspace.view.boundary.is_link(str(folder), name)
    return not is_link or has_checkpoint(name) or workspace.is_file(folder / name)


def _walk(workspace: Workspace, top: Path, settings: Settings, most_folders: float = inf) -> Iterator[Path]:
    """Git says what is ignored, since it knows what is tracked. Without it the ignore files are read."""
    hidden = None if workspace.is_mounted(top) else _hidden_by_git(top)
    pending = deque([(top, hidden, _inherited(top) if hidden is None else ())])
    while pending and (most_folders := most_folders - 1) >= 0:
        folder, hidden, ignores = pending.popleft()
        if (entries := workspace.view.listing(folder)) is None:
            yield folder  # Reading it then says why it was not checked.
            continue
        if folder != top and ("pyvenv.cfg" in entries or "conda-meta" in entries):
            continue
        if folder != top and ".git" in entries:
            hidden = _hidden_by_git(folder)
        if hidden is None and ".gitignore" in entries:
            ignores += _ignore_file(folder, ".gitignore")
        for name, is_folder in entries.items():
            wanted = name not in _TOOL_FOLDERS if is_folder else _is_read(workspace, folder, name)
            if not wanted:
                continue
            path = folder / name
            if _ignored(path, is_folder, ignores) if hidden is None else hidden and path in hidden:
                continue
            if not is_folder:
                yield path
            elif not settings.matches(settings.exclude, path, folder=True):
                pending.append((path, hidden, ignores))


def _hidden_by_git(folder: Path) -> set[Path] | None:
    """None outside a repository, and for a folder that is ignored whole and yet was asked for."""
    if not root_of(folder):
        return None
    from headlint.workspace.git import ignored_under

    hidden = ignored_under(folder)
    return None if hidden is None or folder in hidden else hidden


def _inherited(top: Path) -> Ignores:
    """The ignore files above `top` in its repository, unless they hide the very folder asked for."""
    root = root_of(top)
    if root is None:
        return ()
    ignores = _ignore_file(root, ".git/info/exclude")
    for folder in reversed(top.parents):
        if folder.is_relative_to(root):
            ignores += _ignore_file(folder, ".gitignore")
    return () if top != root and _ignored(top, True, ignores) else ignores


def _ignore_file(folder: Path, name: str) -> Ignores:
    file = folder / name
    with suppress(OSError, ValueError):
        if file.is_file():
            lines = decode(file, file.read_bytes()).text.splitlines()
            return ((folder, compiled(tuple(filter(_is_pattern, lines)))),)
    return ()


def _is_pattern(line: str) -> bool:
    """To git, one such as `[z-a]` just matches nothing."""
    with suppress(ValueError, re.error):
        return compiled((line,)) is not None
    return False


def _ignored(path: Path, is_folder: bool, ignores: Ignores) -> bool:
    for folder, spec in reversed(ignores):
        verdict = spec.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False
