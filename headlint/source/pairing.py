"""Which configs a Python file will meet. Every run imports this, so it stays light."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from headlint.core.document import Document
from headlint.core.errors import Unreadable, UsageError
from headlint.core.settings import Settings
from headlint.core.text import display_path
from headlint.readers import json_configs
from headlint.workspace.files import Workspace, root_of

CONFIG_NAMES = ("config.json", "params.json")
# How far below a config its `auto_map` is looked for, as in "src.model.Model".
_MOST_PARENTS = 3
_OPENING_BYTES = 1 << 15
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
    """By a file in `folder`."""
    module = ".".join(source.relative_to(folder).with_suffix("").parts)
    statement = re.compile(rb"(?m)^(?:from|import) \.?%s\b" % re.escape(os.fsencode(module)))
    for name in workspace.names(folder):
        with suppress(Unreadable):
            if name.endswith(".py") and statement.search(workspace.read(folder / name, _OPENING_BYTES)):
                return True
    return False


def named_configs(workspace: Workspace, source: Path, settings: Settings) -> list[Document]:
    """The configs that the settings pair with a Python file."""
    patterns = [pattern for pattern in settings.source_configs if settings.matches([pattern], source)]
    disks = dict.fromkeys(disk for pattern in patterns for disk in listed(pattern, settings))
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


def listed(pattern: str, settings: Settings) -> list[Path]:
    """The config files of one entry of `source-configs`. Each is a path or a glob."""
    import glob

    found = []
    for name in settings.source_configs[pattern]:
        matches = glob.glob(name, root_dir=settings.root, recursive=True)  # noqa: PTH207 - It may be absolute.
        if not matches:
            raise UsageError(f"`source-configs`: no file matches `{name}`")
        found += [Path(os.path.normpath(settings.root / match)) for match in sorted(matches)]
    return [disk / "config.json" if disk.is_dir() else disk for disk in found]


def project_root(disk: Path, settings: Settings) -> Path:
    inside_settings = settings.root if disk.is_relative_to(settings.root) else None
    return root_of(disk.parent) or inside_settings or disk.parent


def is_test_file(disk: Path, settings: Settings) -> bool:
    name = disk.name
    if not name.endswith(".py"):
        return False
    if name.startswith("test_") or name.endswith("_test.py") or name == "conftest.py":
        return True
    folders = {"test", "tests"}.intersection(disk.parts)
    return bool(folders) and not folders.isdisjoint(disk.relative_to(project_root(disk, settings)).parts)
