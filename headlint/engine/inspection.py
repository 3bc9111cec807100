"""The geometries in some files, for `inspect` and the smoke test."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from headlint.core.errors import Unreadable, UsageError, bugs_reported
from headlint.core.settings import Settings
from headlint.engine import discovery, garbage
from headlint.engine.contents import Reader
from headlint.geometry.attention import Attention
from headlint.workspace import hub_cache
from headlint.workspace.files import Workspace


def inspect(paths: Sequence[str], settings: Settings) -> tuple[list[Attention], list[Unreadable]]:
    """Return the geometries under `paths`, and the files that could not be read. A path may be a Hub id."""
    workspace = Workspace()
    ids = [name for name in paths if hub_cache.is_name(name) and "/" in name and not os.path.lexists(name)]
    found: list[Attention] = []
    unreadable: list[Unreadable] = []
    if (rest := [name for name in paths if name not in ids]) or not ids:
        files = discovery.discover(workspace, discovery.opened(workspace, rest, settings), settings)
        found, unreadable = geometries(workspace, files, settings)
    for name in dict.fromkeys(ids):
        try:
            found += _released(workspace, name, settings)
        except Unreadable as error:
            unreadable.append(error)
    return found, unreadable


def _released(workspace: Workspace, name: str, settings: Settings) -> Sequence[Attention]:
    """Return the geometries of a model in the Hub cache or the catalogue."""
    from headlint.launch.lookup import Lookup

    found = Lookup(workspace, settings).released(name)
    if found and found.exact:
        return Reader(workspace, settings).models.of(found.config)
    alike = f"; the catalogue has {found.entry.name}" if found and found.entry else ""
    raise UsageError(
        f"{name}: no such file or directory, and no such model in the Hub cache or the catalogue{alike}; "
        f"pass hf://{name} to fetch it"
    )


@garbage.deferred()
def geometries(
    workspace: Workspace, files: Sequence[Path], settings: Settings
) -> tuple[list[Attention], list[Unreadable]]:
    reader, found, unreadable = Reader(workspace, settings), [], []
    for file in files:
        try:
            with bugs_reported(file):
                for document in reader.read(file).documents:
                    found += reader.models.of(document)
        except Unreadable as error:
            unreadable.append(error)
        garbage.collect_if_due()
    return found, unreadable
