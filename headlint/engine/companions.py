"""The files that a run checks besides those named, because the named ones can break them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.core.settings import Settings
from headlint.engine.discovery import discover, git_ignores
from headlint.source.pairing import CONFIG_NAMES, auto_mapped, listed, read_config
from headlint.workspace.files import Workspace

_OPENING_BYTES = 1 << 16


def companions(workspace: Workspace, files: list[Path], settings: Settings) -> list[Path]:
    """The Python files that the configs and config classes among `files` can break."""
    known = set(map(os.fspath, files))
    found = [
        source for file in files for source in _near(workspace, file, known) if os.fspath(source) not in known
    ]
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
    name = file.name
    if name in CONFIG_NAMES:
        beside, has_folders = _listing(workspace, file.parent, known)
        if (beside or has_folders) and (config := read_config(workspace, file)):
            yield from beside
            yield from (source for source in auto_mapped(config) if workspace.is_file(source))
    elif name.endswith(".py") and name.startswith(("config", "args")):
        for source in _listing(workspace, file.parent, known)[0]:
            imports = rb"(?:from|import) [\w.]*\b%s\b" % re.escape(os.fsencode(file.stem))
            with suppress(Unreadable):
                if re.search(imports, workspace.read(source, _OPENING_BYTES)):
                    yield source


def _listing(workspace: Workspace, folder: Path, known: set[str]) -> tuple[list[Path], bool]:
    """The Python files in a folder that are not yet to be checked, and whether it has folders of its own."""
    entries = workspace.names(folder)
    sources = [folder / name for name in sorted(entries) if name.endswith(".py") and not entries[name]]
    return [source for source in sources if os.fspath(source) not in known], any(entries.values())
