"""Where a project starts and ends."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

from headlint.core.settings import SETTINGS_FILE

# Outside the project only these are read: configs, weights, and the Hub cache's names for its snapshots.
MODEL_FILE = re.compile(r"\.(?:json|safetensors|gguf)\Z|/models--[^/]+/refs/")
_PROJECT_FILES = (SETTINGS_FILE, "pyproject.toml", "setup.py", "requirements.txt")
# The files of a snapshot in the Hub cache are links to blobs elsewhere in that cache.
_SNAPSHOT = re.compile(r"(.*/)models--[^/]+/snapshots/")


class Boundary:
    """The projects that the user's paths lie in. With none, nothing is outside."""

    def __init__(self, projects: Iterable[Path] = ()) -> None:
        self.projects = sorted(set(projects), key=lambda folder: (-len(folder.parts), folder))
        self._inside = tuple(_as_prefix(os.path.realpath(folder)) for folder in self.projects)
        self._reals: dict[str, str] = {}
        self._aliases: dict[str, set[str]] = {}
        self.search_root = cache(self._search_root)

    def real(self, path: str) -> str:
        """Return `path` with its links followed. Files of one folder share most of that work."""
        if path not in self._reals:
            folder, name = os.path.split(path)
            if "\0" in path:
                real = path
            elif name in ("", ".", "..") or os.path.islink(path):  # noqa: PTH114
                real = os.path.realpath(path)
            else:
                real = os.path.join(self.real(folder), name)  # noqa: PTH118
            self._reals[path] = real
            if real != path:
                self._aliases.setdefault(real, set()).add(path)
        return self._reals[path]

    def is_link(self, folder: str, name: str) -> bool:
        path, direct = (os.path.join(one, name) for one in (folder, self.real(folder)))  # noqa: PTH118
        return self.real(path) != direct

    def with_aliases(self, paths: Iterable[str]) -> set[str]:
        """Return these real paths with each other name that `real` has met for them."""
        return {name for path in paths for name in (path, *self._aliases.get(path, ()))}

    def holds(self, path: str) -> bool:
        real = _as_prefix(self.real(path))
        if not self.projects or "\0" in path:
            return not self.projects
        if real.startswith(self._inside):
            return f"{os.sep}.git{os.sep}" not in real
        folder = _as_prefix(self.real(os.path.dirname(path)))  # noqa: PTH120
        snapshot = folder.startswith(self._inside) and _SNAPSHOT.match(folder)
        return bool(snapshot and real.startswith(snapshot[1]) and "/blobs/" in real)

    def root(self, folder: Path) -> Path:
        return self.search_root(folder)[0]

    def _search_root(self, folder: Path) -> tuple[Path, list[Path]]:
        """Return the root above a folder, and where it looked for git. Each of several clones is a root."""
        if not (project := next(filter(folder.is_relative_to, self.projects), None)):
            return project_of(folder), []
        tested = []
        for above in (folder, *folder.parents)[len(folder.parts) - len(project.parts) :: -1]:
            tested.append(above)
            if is_repository(above):
                return above, tested
        return project, tested


def project_of(folder: Path) -> Path:
    """Return the root of the project around `folder`. A home folder is never taken for one."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 - Path.home() raises where there is none.
    upwards = [above for above in (folder, *folder.parents[:-1]) if not home.is_relative_to(above)]
    if root := next(filter(is_repository, upwards), None):
        return root
    for above in upwards:
        if any(os.path.lexists(above / name) for name in _PROJECT_FILES):
            return above
    return next((above for above in upwards if not os.path.lexists(above / "__init__.py")), folder)


def root_of(folder: Path) -> Path | None:
    """Return the root of the git repository that holds `folder`."""
    return next(filter(is_repository, (folder, *folder.parents)), None)


def real_path(disk: Path) -> Path:
    return Path(os.path.realpath(disk))


@lru_cache(maxsize=1 << 15)
def shared(path: Path | str) -> Path:
    """Return one object for all equal paths. It works out its hash once, and look-ups need not compare."""
    return path if isinstance(path, Path) else shared(Path(path))


def is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _as_prefix(folder: str) -> str:
    return os.path.join(folder, "")  # noqa: PTH118
