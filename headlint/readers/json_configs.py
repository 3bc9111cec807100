"""Tells model configs from the other JSON in a repository, such as tokenizers and data."""

import re
from pathlib import Path

from headlint.core.document import Document
from headlint.core.errors import Malformed, not_checked
from headlint.core.text import decode
from headlint.readers import json_file
from headlint.workspace.files import Workspace

MAX_BYTES = 16 << 20
# A config shows what it is this early; a vocabulary may hold any word further on.
_OPENING_BYTES = 1 << 20

_MAY_HOLD_GEOMETRY = re.compile(r"model_type|head")
_MODEL_KEY = re.compile(
    r"""\b(?:model_type|architectures|_name_or_path|_class_name|"""
    r"""hidden_size|d_model|n_embd|num_attention_heads|n(?:um)?_heads?)["']\s*:"""
)


def read(workspace: Workspace, disk: Path) -> list[Document]:
    named_like_config = disk.name in ("config.json", "params.json")
    raw = workspace.read(disk, _OPENING_BYTES)
    if len(raw) > _OPENING_BYTES:
        if not named_like_config and not _MODEL_KEY.search(decode(disk, raw).text):
            return []
        if len(raw := workspace.read(disk, MAX_BYTES)) > MAX_BYTES:
            raise not_checked(disk, f"it is larger than {MAX_BYTES >> 20} MiB")
    file = decode(disk, raw)
    if not named_like_config and not _MAY_HOLD_GEOMETRY.search(file.text):
        return []
    try:
        return json_file.parse(file)
    except Malformed:
        # A failed export leaves a config with too little in it to be known by its keys.
        stump = named_like_config and (not file.text.strip() or _has_weights(workspace, disk.parent))
        if stump or _MODEL_KEY.search(file.text):
            raise
        return []


def _has_weights(workspace: Workspace, folder: Path) -> bool:
    return any(name.endswith(".safetensors") for name in workspace.names(folder))
