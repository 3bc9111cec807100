"""Tells model configs from the other JSON in a repository, such as tokenizers and data."""

import re
from contextlib import suppress
from pathlib import Path

from headlint.core.document import Document
from headlint.core.errors import Malformed, Unreadable, not_checked
from headlint.core.text import Span, TextFile, decode
from headlint.readers import json_file
from headlint.readers.size_keys import sets_size
from headlint.workspace.files import Workspace
from headlint.workspace.lfs import lfs_pointer

MAX_BYTES = 16 << 20
# A config shows what it is this early; a vocabulary may hold any word further on.
_OPENING_BYTES = 1 << 20
_LONGEST_ERROR = 1000

_CONFIG_NAMES = ("config.json", "params.json")
_LIBRARY_KEYS = {"architectures", "transformers_version", "_name_or_path", "_class_name"}
_TOP_LEVEL_SIZES = {"hidden_size", "d_model", "n_embd", "num_attention_heads", "text_config"}

_GEOMETRY_WORDS = ("model_type", "peft_type", "head", "HEAD", "Head")
_MODEL_KEY = re.compile(
    r"""\b(?:model_type|architectures|_name_or_path|_class_name|"""
    r"""hidden_size|d_model|n_embd|num_attention_heads|n(?:um)?_heads?)["']\s*:"""
)
_SIZE_KEY = re.compile(r"""\b(?:hidden_size|d_model|n_embd|num_attention_heads|n(?:um)?_heads?)["']\s*:""")
_JSON_LINES = re.compile(r"\s*\{.*\}[ \t\r]*\n\s*\{")
# What a failed download leaves: a web page, a line such as "Entry not found", or only an error.
_ERROR_PAGE = re.compile(
    r"""\s*(?:<!doctype|<html|<\?xml|\w[^{\n]* [^{\n]*\s*\Z|\{\s*"error"\s*:\s*"[^"]*"\s*\}\s*\Z)""",
    re.IGNORECASE,
)


def read(workspace: Workspace, disk: Path) -> list[Document]:
    named_like_config = disk.name in _CONFIG_NAMES
    raw = workspace.read(disk, _OPENING_BYTES)
    file = decode(disk, raw)
    if named_like_config:
        _refuse_stand_in(file, raw)
    elif _JSON_LINES.match(file.text) or (
        len(raw) <= _OPENING_BYTES
        and not any(word in file.text for word in _GEOMETRY_WORDS)
        and not sets_size(file.text)
    ):
        return []
    elif file.text.lstrip().startswith("["):
        # Mostly records. Only a short, sound list can be one of models.
        with suppress(Unreadable):
            return parse(file) if len(raw) <= _OPENING_BYTES else []
        return []
    # Data can have a column called `model_type`.
    keyword = _MODEL_KEY if "config" in disk.name.lower() or named_like_config else _SIZE_KEY
    if len(raw) > _OPENING_BYTES:
        if not named_like_config and not keyword.search(file.text):
            return []
        if len(raw := workspace.read(disk, MAX_BYTES)) > MAX_BYTES:
            raise not_checked(disk, f"it is larger than {MAX_BYTES >> 20} MiB")
        file = decode(disk, raw)
    try:
        return parse(file)
    except Malformed:
        # A failed export leaves a config with too little in it to be known by its keys.
        stump = named_like_config and (not file.text.strip() or _has_weights(workspace, disk.parent))
        if stump or keyword.search(file.text):
            raise
        return []


def _refuse_stand_in(file: TextFile, raw: bytes) -> None:
    if lfs_pointer(raw):
        raise not_checked(file.disk, "it is a Git LFS pointer; `git lfs pull` fetches the config")
    if _ERROR_PAGE.match(file.text[:_LONGEST_ERROR]):
        start = len(file.text) - len(file.text.lstrip())
        raise Malformed(
            "this is an error page or message, not a config; download it again", Span(file, start, start + 1)
        )


def parse(file: TextFile) -> list[Document]:
    """A project may load its own recipes as JSON5. Only what a library will load must be strict."""
    try:
        return json_file.parse(file, items=True)
    except Malformed:
        with suppress(Malformed):
            documents = json_file.parse(file, items=True, relaxed=True)
            if file.disk.name not in _CONFIG_NAMES and not any(map(_is_for_a_library, documents)):
                return documents
        raise


def _is_for_a_library(document: Document) -> bool:
    keys = document.data.keys()
    return bool(keys & _LIBRARY_KEYS or ("model_type" in keys and keys & _TOP_LEVEL_SIZES))


def _has_weights(workspace: Workspace, folder: Path) -> bool:
    return any(name.endswith(".safetensors") for name in workspace.names(folder))
