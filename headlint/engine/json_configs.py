"""Tells model configs from the other JSON in a repository, such as tokenizers and data."""

import re
from pathlib import Path

from headlint.engine.contents import Contents
from headlint.engine.settings import Settings
from headlint.readers import json_file
from headlint.readers.text import Malformed, decode, not_checked, read_bytes

MAX_BYTES = 16 << 20
# A config shows what it is this early; a vocabulary may hold any word further on.
_OPENING_BYTES = 1 << 20

_MAY_HOLD_GEOMETRY = re.compile(r"model_type|head")
_MODEL_KEY = re.compile(
    r"""\b(?:model_type|architectures|_name_or_path|_class_name|"""
    r"""hidden_size|d_model|n_embd|num_attention_heads|n(?:um)?_heads?)["']\s*:"""
)


def read(disk: Path, settings: Settings) -> Contents:
    named_like_config = disk.name in ("config.json", "params.json")
    raw = read_bytes(disk, _OPENING_BYTES)
    if len(raw) > _OPENING_BYTES:
        if not named_like_config and not _MODEL_KEY.search(decode(disk, raw).text):
            return Contents()
        if len(raw := read_bytes(disk, MAX_BYTES)) > MAX_BYTES:
            raise not_checked(disk, f"it is larger than {MAX_BYTES >> 20} MiB")
    file = decode(disk, raw)
    if not named_like_config and not _MAY_HOLD_GEOMETRY.search(file.text):
        return Contents()
    try:
        return Contents(json_file.parse(file))
    except Malformed:
        # A failed export leaves a config with too little in it to be known by its keys.
        stump = named_like_config and (not file.text.strip() or any(disk.parent.glob("*.safetensors")))
        if stump or _MODEL_KEY.search(file.text):
            raise
        return Contents()
