"""Finds the settings file, and validates it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headlint.core import bundled
from headlint.core.errors import UsageError, unknown_name
from headlint.core.settings import SETTINGS_FILE, Settings, compiled
from headlint.core.text import TextFile, decode, display_path

if TYPE_CHECKING:
    from jsonschema import ValidationError

NAMES = (SETTINGS_FILE, "pyproject.toml")


def load(config: str | os.PathLike[str] | None = None, *, isolated: bool = False) -> Settings:
    """Settings can name code to run, so they never come from under a checked path."""
    file = None if isolated else nearest(Path.cwd(), {}) if config is None else Path(config)
    return read(file, {}) if file else Settings()


def nearest(start: Path, unsaved: Mapping[Path, bytes]) -> Path | None:
    """Return the settings file in or above a folder. A broken one counts, so that reading it says so."""
    for file in (folder / name for folder in (start, *start.parents) for name in NAMES):
        try:
            if file.is_file() and (file.suffix != ".toml" or table_in(text_of(file, unsaved)) is not None):
                return file
        except UsageError:
            return file
    return None


def read(file: Path, unsaved: Mapping[Path, bytes]) -> Settings:
    return _validated(file, table_in(text_of(file, unsaved)) or {})


def text_of(file: Path, unsaved: Mapping[Path, bytes]) -> TextFile:
    try:
        return decode(file, unsaved[file] if file in unsaved else file.read_bytes())
    except OSError as error:
        raise UsageError(f"{display_path(file)}: {error.strerror}") from None


def table_in(source: TextFile) -> Any:
    """Return the settings table, or None for a pyproject.toml without one."""
    file, text = source.disk, source.text
    if file.name == "pyproject.toml" and "headlint" not in text:
        return None
    try:
        if file.suffix == ".toml":
            import tomllib

            table = tomllib.loads(text)
            shared = "tool" in table or file.name == "pyproject.toml"
            return table.get("tool", {}).get("headlint") if shared else table
        from ruamel.yaml import YAML

        return YAML(typ="safe", pure=True).load(text) or {}
    except Exception as error:  # ruamel.yaml raises more than its own error class.
        raise UsageError(f"{display_path(file)} cannot be parsed: {' '.join(str(error).split())}") from None


def _validated(file: Path, table: Any) -> Settings:
    from jsonschema import Draft4Validator  # Later drafts take 4.0 for an integer.

    table = _with_text_keys(table)
    if errors := list(Draft4Validator(bundled.schema("settings")).iter_errors(table)):
        raise UsageError(f"{display_path(file)}: {'; '.join(map(_explain, errors))}")
    fields = {name.replace("-", "_"): value for name, value in table.items()}
    if isinstance(fields.get("tensor_parallel"), int):
        fields["tensor_parallel"] = [fields["tensor_parallel"]]
    settings = Settings(root=Path(os.path.normpath(file.absolute())).parent, **fields)
    try:
        if patterns := (*settings.exclude, *settings.per_path_ignores, *settings.source_configs):
            compiled(patterns)
    except (ValueError, re.error) as error:
        raise UsageError(f"{display_path(file)}: {error}") from None
    return settings


def _with_text_keys(value: Any) -> Any:
    """YAML reads the key in `2024: [rule]` as a number."""
    return (
        {str(name): _with_text_keys(item) for name, item in value.items()}
        if isinstance(value, dict)
        else value
    )


def _explain(error: ValidationError) -> str:
    schema: Any = error.schema
    instance: Any = error.instance
    place = ".".join(map(str, error.absolute_path))
    if error.validator == "additionalProperties":
        known = schema["properties"]
        return "; ".join(unknown_name("setting", name, known) for name in instance if name not in known)
    if error.validator == "enum":
        return f"`{place}`: {unknown_name('value', str(instance), schema['enum'])}"
    if place == "transformers-version":
        return f'`{place}`: write it in quotes, such as "4.57"'
    return f"`{place}`: {error.message}" if place else "the settings must be a mapping"
