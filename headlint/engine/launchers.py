"""The launches and recipes that name a config, which a commit that changes only the config can break."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from headlint.core.errors import Unreadable, UsageError
from headlint.core.settings import Settings
from headlint.engine.contents import Reader
from headlint.engine.context import Context
from headlint.engine.discovery import discover
from headlint.workspace.files import Workspace, real_path, root_of
from headlint.workspace.git import Revision

_NO_LAUNCHES = ("*.json", "*.jsonl", "*.md", "*.rst", "*.txt")


def launchers(workspace: Workspace, files: Sequence[Path], settings: Settings) -> Iterator[Path]:
    """Git finds the files that mention a config's folder. Each is then read to see which it means."""
    by_root: dict[Path | None, list[Path]] = {}
    known, mapped = set(files), set(_mapped(settings).values())
    for file in files:
        if file.name == "config.json" or (mapped and real_path(file) in mapped):
            by_root.setdefault(root_of(file.parent), []).append(file)
    context = Context(Reader(workspace, settings))
    for root, configs in by_root.items():
        wanted = set(map(real_path, configs))
        words = {word for config in configs for word in _words(config, root, settings)}
        for file in _mentioning(workspace, root, words, settings) if root else ():
            with suppress(Unreadable):
                documents = context.reader.read(file).documents if file not in known else ()
                named = (config for one in documents for config in context.plan.configs(one))
                if any(real_path(config.file.disk) in wanted for config in named):
                    yield file


def _mapped(settings: Settings) -> dict[str, Path]:
    return {name: real_path(settings.root / place) for name, place in settings.models.items()}


def _words(config: Path, root: Path | None, settings: Settings) -> Iterator[str]:
    # A config at the root is named `.`, so there any launch may mean it.
    yield from ("parallel", "vllm", "sglang") if config.parent == root else (config.parent.name,)
    for name, place in _mapped(settings).items():
        if real_path(config).is_relative_to(place):
            yield Path(name).name


def _mentioning(workspace: Workspace, root: Path, words: Collection[str], settings: Settings) -> list[Path]:
    """Also those that mention such a file, which may be one that they source."""
    with suppress(UsageError):  # The comparison with the base reports a git that fails.
        revision = Revision(root, "HEAD")
        found = revision.mentioning(words, _NO_LAUNCHES)
        sourced = {file.name for file in found if file.name.endswith((".sh", ".env"))}
        found += revision.mentioning(sourced, (*_NO_LAUNCHES, "*.py"))
        # Compose reads a `.env` without naming it.
        found += [one for file in found if file.name == ".env" for one in file.parent.glob("*compose*.y*ml")]
        names = [os.fspath(file) for file in found if workspace.is_file(file)]
        return discover(workspace, names, settings) if names else []
    return []
