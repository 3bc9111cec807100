"""Which configs a Python file will meet."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from headlint.core.document import Document
from headlint.core.errors import Unreadable, UsageError
from headlint.core.settings import Settings
from headlint.core.text import display_path
from headlint.readers import json_configs
from headlint.source.index import modules
from headlint.workspace.files import Workspace

CONFIG_NAMES = ("config.json", "params.json")
# How far below a config its `auto_map` is looked for, as in "src.model.Model".
_MOST_PARENTS = 3
_HEAD_KEY = re.compile(r"heads?$")


def read_config(workspace: Workspace, disk: Path) -> Document | None:
    """None unless it is a model's config. A broken one is reported when it is checked itself."""
    with suppress(Unreadable, ValueError):
        for document in workspace.parsed(json_configs.read, disk):
            blocks = [document.data, *(value for value in document.data.values() if isinstance(value, dict))]
            if any(key == "model_type" or _HEAD_KEY.search(key) for block in blocks for key in block):
                return document
    return None


def nearby_configs(workspace: Workspace, source: Path) -> list[Document]:
    """The config beside a Python file, or else one above it whose `auto_map` or whose code names it."""
    for depth, folder in enumerate(source.parents[: _MOST_PARENTS + 1]):
        for name in CONFIG_NAMES:
            config = read_config(workspace, folder / name) if name in workspace.names(folder) else None
            if config and (
                depth == 0 or source in auto_mapped(config) or _is_imported(workspace, source, folder)
            ):
                return [config]
    return []


def _is_imported(workspace: Workspace, source: Path, folder: Path) -> bool:
    """Return whether a file in `folder` imports it."""
    scripts = (folder / name for name in workspace.names(folder) if name.endswith(".py"))
    return any(source in workspace.derived(modules.imported_files, script) for script in scripts)


def named_configs(workspace: Workspace, source: Path, settings: Settings) -> list[Document]:
    """The configs that the settings pair with a Python file."""
    patterns = [pattern for pattern in settings.source_configs if settings.matches([pattern], source)]
    disks = dict.fromkeys(disk for pattern in patterns for disk in _listed(workspace, pattern, settings))
    configs = []
    for disk in disks:
        if config := read_config(workspace, disk):
            configs.append(config)
        elif not _is_broken(workspace, disk):
            raise UsageError(f"`source-configs`: {display_path(disk)} is not a model config in JSON")
    return configs


def _is_broken(workspace: Workspace, disk: Path) -> bool:
    try:
        workspace.parsed(json_configs.read, disk)
    except Unreadable:
        return True
    return False


def auto_mapped(config: Document) -> list[Path]:
    """A reference with `--` in it is to another repository."""
    references = config.data.get("auto_map")
    names = references.values() if isinstance(references, dict) else ()
    modules = [name.rpartition(".")[0] for name in names if isinstance(name, str)]
    local = [module for module in modules if re.fullmatch(r"\w+(?:[./]\w+)*", module)]
    return [config.file.disk.parent / f"{module.replace('.', '/')}.py" for module in local]


def _listed(workspace: Workspace, pattern: str, settings: Settings) -> Iterator[Path]:
    """Yield the config files of one entry of `source-configs`. Each is a path or a glob."""
    for name in settings.source_configs[pattern]:
        parts = Path(name).parts
        if not (matches := sorted(set(_matches(workspace, settings.root, parts)))):
            raise UsageError(f"`source-configs`: no file matches `{name}`")
        yield from (disk / "config.json" if workspace.is_folder(disk) else disk for disk in matches)


def _matches(workspace: Workspace, at: Path, parts: Sequence[str]) -> Iterator[Path]:
    """Expand a glob through the workspace, so that a new match is seen as a change."""
    if not parts:
        yield from [at] if workspace.is_file(at) or workspace.is_folder(at) else ()
    elif not glob.has_magic(parts[0]):
        yield from _matches(workspace, Path(os.path.normpath(at / parts[0])), parts[1:])
    else:
        is_deep = parts[0] == "**"
        yield from _matches(workspace, at, parts[1:]) if is_deep else ()
        for name, is_folder in workspace.names(at).items():
            if fnmatchcase(name, parts[0]) and (name[0] != "." or parts[0][0] == "."):
                yield from _matches(workspace, at / name, parts if is_deep and is_folder else parts[1:])
