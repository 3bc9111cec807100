"""The user's Hugging Face cache. Reading it needs neither the network nor huggingface_hub."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.core.text import HUB
from headlint.workspace.files import Workspace
from headlint.workspace.stores import Disk, Elsewhere

_NAME = re.compile(r"\w[\w.-]{0,95}(?:/\w[\w.-]{0,95})?", re.ASCII)
_REVISION = re.compile(r"\w[\w.-]{0,95}(?:/\w[\w.-]{0,95}){0,4}", re.ASCII)


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def address(name: str) -> Path:
    """Where a model's config is shown, as `hf://org/name/config.json`."""
    return HUB / name / "config.json"


def holding(name: str, revision: str, *, fetch: bool) -> Workspace:
    """A workspace with the cached config at its address, if there is one."""
    config = None
    if is_name(name) and _REVISION.fullmatch(revision) and not (config := _cached(name, revision)) and fetch:
        from headlint.workspace.hub import download_config

        download_config(name, revision)
        config = _cached(name, revision)
    files = {address(name): partial(Disk().read, config)} if config else {}
    return Workspace({HUB: Elsewhere(files)})


def _cached(name: str, revision: str) -> Path | None:
    repository, disk = _folder() / f"models--{name.replace('/', '--')}", Workspace()
    with suppress(Unreadable):
        revision = disk.read(repository / "refs" / revision, 100).decode(errors="replace").strip()
    config = repository / "snapshots" / revision / "config.json"
    return config if disk.is_file(config) else None


def _folder() -> Path:
    variable = os.environ.get
    home = variable("HF_HOME") or f"{variable('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    folder = variable("HF_HUB_CACHE") or variable("HUGGINGFACE_HUB_CACHE") or f"{home}/hub"
    return Path(os.path.expanduser(os.path.expandvars(folder)))  # noqa: PTH111
