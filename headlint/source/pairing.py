"""Which configs a Python file will meet, and the reverse. Every run imports this, so it stays light."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from headlint.engine import json_configs
from headlint.engine.discovery import discover, git_ignores
from headlint.engine.settings import Settings
from headlint.errors import UsageError
from headlint.readers.document import Document
from headlint.readers.text import Unreadable, display_path, read_bytes

CONFIG_NAMES = ("config.json", "params.json")
# How far below a config its `auto_map` is looked for, as in "src.model.Model".
_MOST_PARENTS = 3
_OPENING_BYTES = 1 << 16
_HEAD_KEY = re.compile(r"heads?$")


def read_config(disk: Path) -> Document | None:
    """None unless it is a model's config. A broken one is reported when it is checked itself."""
    with suppress(Unreadable, ValueError):
        for document in json_configs.read(disk, Settings()).documents:
            blocks = [document.data, *(value for value in document.data.values() if isinstance(value, dict))]
            if any(key == "model_type" or _HEAD_KEY.search(key) for block in blocks for key in block):
                return document
    return None


def nearby_configs(source: Path) -> list[Document]:
    """The config beside a Python file, or else one above it whose `auto_map` names it."""
    for depth, folder in enumerate(source.parents[: _MOST_PARENTS + 1]):
        for name in CONFIG_NAMES:
            config = read_config(folder / name) if os.path.lexists(folder / name) else None
            if config and (depth == 0 or source in _auto_mapped(config)):
                return [config]
    return []


def named_configs(source: Path, settings: Settings) -> list[Document]:
    """The configs that the settings pair with a Python file."""
    patterns = [pattern for pattern in settings.source_configs if settings.matches([pattern], source)]
    disks = dict.fromkeys(disk for pattern in patterns for disk in _listed(pattern, settings))
    configs = []
    for disk in disks:
        if config := read_config(disk):
            configs.append(config)
        elif not _is_broken(disk):
            raise UsageError(f"`source-configs`: {display_path(disk)} is not a model config in JSON")
    return configs


def _is_broken(disk: Path) -> bool:
    try:
        json_configs.read(disk, Settings())
    except Unreadable:
        return True
    return False


def companions(files: list[Path], settings: Settings) -> list[Path]:
    """The Python files that the configs and config classes among `files` can break."""
    known = set(map(os.fspath, files))
    found = [source for file in files for source in _near(file, known) if os.fspath(source) not in known]
    found = [source for source in dict.fromkeys(found) if not git_ignores(source)]
    patterns = [
        pattern
        for pattern in settings.source_configs
        if known.intersection(map(str, _listed(pattern, settings)))
    ]
    if patterns:
        everything = discover([os.fspath(settings.root)], settings)
        found += [one for one in everything if one.suffix == ".py" and settings.matches(patterns, one)]
    return [source for source in found if not settings.matches(settings.exclude, source)]


def _near(file: Path, known: set[str]) -> Iterator[Path]:
    name = file.name
    if name in CONFIG_NAMES:
        beside, has_folders = _listing(file.parent, known)
        if (beside or has_folders) and (config := read_config(file)):
            yield from beside
            yield from (source for source in _auto_mapped(config) if os.path.lexists(source))
    elif name.endswith(".py") and name.startswith(("config", "args")):
        for source in _listing(file.parent, known)[0]:
            imports = rb"(?:from|import) [\w.]*\b%s\b" % re.escape(os.fsencode(file.stem))
            with suppress(Unreadable):
                if re.search(imports, read_bytes(source, _OPENING_BYTES)):
                    yield source


def _listing(folder: Path, known: set[str]) -> tuple[list[Path], bool]:
    """The Python files in a folder that are not yet to be checked, and whether it has folders of its own."""
    try:
        with os.scandir(folder) as listing:
            entries = {entry.path: entry.is_dir() for entry in listing if entry.path not in known}
    except OSError:
        return [], False
    sources = sorted(path for path, is_folder in entries.items() if path.endswith(".py") and not is_folder)
    return list(map(Path, sources)), any(entries.values())


def _auto_mapped(config: Document) -> list[Path]:
    """A reference with `--` in it is to another repository."""
    references = config.data.get("auto_map")
    names = references.values() if isinstance(references, dict) else ()
    modules = [name.rpartition(".")[0] for name in names if isinstance(name, str)]
    local = [module for module in modules if re.fullmatch(r"\w+(?:[./]\w+)*", module)]
    return [config.file.disk.parent / f"{module.replace('.', '/')}.py" for module in local]


def _listed(pattern: str, settings: Settings) -> list[Path]:
    """The config files of one entry of `source-configs`. Each is a path or a glob."""
    import glob

    found = []
    for name in settings.source_configs[pattern]:
        matches = glob.glob(name, root_dir=settings.root, recursive=True)  # noqa: PTH207 - It may be absolute.
        if not matches:
            raise UsageError(f"`source-configs`: no file matches `{name}`")
        found += [Path(os.path.normpath(settings.root / match)) for match in sorted(matches)]
    return [disk / "config.json" if disk.is_dir() else disk for disk in found]
