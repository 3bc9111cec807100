"""The one table from a kind of file to its readers. Each reader is imported when its first file is met."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from headlint.core.document import Document
from headlint.core.errors import Unreadable
from headlint.core.text import Span, decode
from headlint.launch import prefilter
from headlint.workspace.files import Workspace

# The documents of a file, and its comments that mention headlint.
Keys = tuple[Sequence[Document], Sequence[Span]]


class Format(NamedTuple):
    # This reads the documents that may describe a model.
    read: Callable[[Workspace, Path], Keys] | None = None
    # This parses the bytes alone, whatever they hold, and raises `Unreadable` for bad syntax.
    parse: Callable[[Path, bytes], Sequence[Document]] | None = None
    # The name of its reader in `launch.files`, if it can hold commands.
    commands: str | None = None
    python: bool = False


def _read_json(workspace: Workspace, disk: Path) -> Keys:
    from headlint.readers import json_configs

    return workspace.parsed(json_configs.read, disk), ()


def _read_yaml(workspace: Workspace, disk: Path) -> Keys:
    from headlint.readers import yaml_configs

    return workspace.parsed(yaml_configs.read, disk)


def _read_toml(workspace: Workspace, disk: Path) -> Keys:
    from headlint.readers import toml_configs

    return workspace.parsed(toml_configs.read, disk)


def _read_gin(workspace: Workspace, disk: Path) -> Keys:
    from headlint.readers import gin_file

    return workspace.parsed(gin_file.read, disk)


def _read_gguf(workspace: Workspace, disk: Path) -> Keys:
    from headlint.weights import gguf

    return workspace.parsed(gguf.documents_in, disk), ()


def _parse_json(disk: Path, raw: bytes) -> Sequence[Document]:
    from headlint.readers import json_configs

    return json_configs.parse(decode(disk, raw))


def _parse_yaml(disk: Path, raw: bytes) -> Sequence[Document]:
    from headlint.readers import yaml_configs, yaml_file

    return yaml_file.parse(decode(disk, raw)) if len(raw) <= yaml_configs.MAX_BYTES else ()


def _parse_toml(disk: Path, raw: bytes) -> Sequence[Document]:
    from headlint.readers import toml_file

    return toml_file.parse(decode(disk, raw))


def _parse_python(disk: Path, raw: bytes) -> Sequence[Document]:
    from headlint.source.syntax import parsing

    parsing.whole(parsing.Script(disk, raw).file)
    return ()


_SCRIPT = Format(commands="script")
_DOCKERFILE = Format(commands="dockerfile")
_BY_SUFFIX = {
    ".json": Format(_read_json, _parse_json, commands="json"),
    **dict.fromkeys([".yaml", ".yml"], Format(_read_yaml, _parse_yaml, commands="yaml")),
    ".toml": Format(_read_toml, _parse_toml, commands="toml"),
    ".gin": Format(_read_gin),
    ".py": Format(parse=_parse_python, commands="python", python=True),
    ".gguf": Format(_read_gguf),
    ".ipynb": Format(parse=_parse_json, commands="notebook", python=True),
    **dict.fromkeys(prefilter.SCRIPT_SUFFIXES, _SCRIPT),
    **dict.fromkeys(prefilter.MARKDOWN_SUFFIXES, Format(commands="markdown")),
    **dict.fromkeys(prefilter.TEMPLATE_SUFFIXES, Format(commands="template")),
}


def format_of(workspace: Workspace, folder: Path, name: str) -> Format | None:
    """Return None for a kind of file that is not checked. A file with no suffix goes by its first line."""
    dot = name.rfind(".")
    if dot >= 0 and (known := _BY_SUFFIX.get(name[dot:].lower())):
        return known
    if prefilter.is_dockerfile(name):
        return _DOCKERFILE
    if prefilter.is_makefile(name):
        return Format(commands="makefile")
    with suppress(Unreadable):
        if dot < 0 and prefilter.is_script(workspace.read(folder / name, prefilter.SHEBANG_BYTES)):
            return _SCRIPT
    return None


def parsed(disk: Path, raw: bytes) -> Sequence[Document]:
    """Return all the documents that a file with these bytes would hold. Raises `Unreadable`."""
    known = _BY_SUFFIX.get(disk.suffix.lower())
    return known.parse(disk, raw) if known and known.parse else ()
