"""Settings: those of one file, with the command line laid over them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headlint.core.diagnostic import Severity
from headlint.core.text import HUB, on_hub

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

SETTINGS_FILE = ".headlint.yaml"


@dataclass(frozen=True)
class Settings:
    """What the settings file and the flags ask for."""

    # Patterns and paths in the settings are relative to this folder.
    root: Path = field(default_factory=Path.cwd)
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    severity: Mapping[str, str] = field(default_factory=dict)
    fail_on: str = Severity.WARNING
    exclude: Sequence[str] = ()
    per_path_ignores: Mapping[str, Sequence[str]] = field(default_factory=dict)
    plugins: Sequence[str] = ()
    # Per plugin, whatever it wants to be told.
    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    transformers_version: str | None = None
    # Source patterns, each with the configs that the code will meet.
    source_configs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The models that code which loads any checkpoint is tried against. None is the built-in panel.
    supported_models: Sequence[str] | None = None
    # Names and container paths, each with a config, its folder or an `hf://` address.
    models: Mapping[str, str] = field(default_factory=dict)
    targets: Sequence[str] = ()
    gpu: str | None = None
    dtype: str | None = None
    mode: str | None = None
    tensor_parallel: Sequence[int] = ()
    smoke: str = "auto"
    # The rest come only from the command line.
    hub: bool = False
    plugins_off: bool = False
    python: str | None = None
    base: str | None = None
    new_only: bool = False
    no_cache: bool = False

    def rules_named(self) -> list[str]:
        by_path = [name for names in self.per_path_ignores.values() for name in names]
        return [*self.select, *self.ignore, *self.severity, *by_path]

    def matches(self, patterns: Sequence[str], disk: Path, *, folder: bool = False) -> bool:
        """Whether `disk` matches patterns that are written as in a .gitignore beside the settings."""
        if not patterns:
            return False
        absolute = Path(os.path.normpath(disk.absolute()))
        inside = absolute.relative_to(self.root if absolute.is_relative_to(self.root) else absolute.anchor)
        if on_hub(absolute):
            inside = absolute.relative_to(HUB)
        return compiled(tuple(patterns)).match_file(inside.as_posix() + "/" * folder)


@cache
def compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    anchored = [pattern[1:] if pattern.startswith("./") else pattern for pattern in patterns]
    return GitIgnoreSpec.from_lines(anchored)
