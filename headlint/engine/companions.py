"""The files that a run checks besides those named, because the named ones can break them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from headlint.core.settings import Settings
from headlint.engine.discovery import discover, git_ignores
from headlint.source.pairing import CONFIG_NAMES, auto_mapped, listed, read_config
from headlint.workspace.files import Workspace, root_of


def companions(
    workspace: Workspace, files: list[Path], settings: Settings, folders: Sequence[Path] = ()
) -> list[Path]:
    """The Python files that the configs and presets among `files` can break. `folders` are checked whole."""
    known = set(map(os.fspath, files))
    found = [
        source for file in files for source in _near(workspace, file, known) if os.fspath(source) not in known
    ]
    whole = tuple(os.path.join(folder, "") for folder in folders if root_of(folder) in (None, folder))  # noqa: PTH118
    if code := [
        file for file in files if file.name.endswith(".py") and not os.fspath(file).startswith(whole)
    ]:
        from headlint.engine.importers import Importers

        importers = Importers(workspace, settings, known)
        found += [source for file in code for source in importers.of(file)]
    found = [source for source in dict.fromkeys(found) if not git_ignores(source)]
    patterns = [
        pattern
        for pattern in settings.source_configs
        if known.intersection(map(str, listed(pattern, settings)))
    ]
    if patterns:
        everything = discover(workspace, [os.fspath(settings.root)], settings)
        found += [one for one in everything if one.suffix == ".py" and settings.matches(patterns, one)]
    return [source for source in found if not settings.matches(settings.exclude, source)]


def _near(workspace: Workspace, file: Path, known: set[str]) -> Iterator[Path]:
    if file.name in CONFIG_NAMES:
        beside, has_folders = _listing(workspace, file.parent, known)
        if (beside or has_folders) and (config := read_config(workspace, file)):
            yield from beside
            yield from (source for source in auto_mapped(config) if workspace.is_file(source))


def _listing(workspace: Workspace, folder: Path, known: set[str]) -> tuple[list[Path], bool]:
    """The Python files in a folder that are not yet to be checked, and whether it has folders of its own."""
    entries = workspace.names(folder)
    sources = [folder / name for name in sorted(entries) if name.endswith(".py") and not entries[name]]
    return [source for source in sources if os.fspath(source) not in known], any(entries.values())
