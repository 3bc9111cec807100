"""What names suggest. They are hints for where numbers come from, and never part of a proof."""

import re
from functools import lru_cache
from typing import Literal

from headlint.geometry import table
from headlint.geometry.family import Role
from headlint.geometry.spellings import AMBIGUOUS, CORE_ROLES, IN_CODE, modality_of, words

# Queries, keys, values, these fused, and the heads after attention has mixed them.
Stream = Literal["q", "k", "v", "kv", "qkv", "out"]

ROLES: dict[str, Role] = {name: role for role in CORE_ROLES for name in IN_CODE[role]}
HEAD_ROLES: tuple[Role, ...] = ("heads", "kv_heads", "head_dim")

_CONFIG = re.compile(r"(?:^|_)(?:config|cfg|conf|configuration|args|hparams|params|opt|hp)$", re.IGNORECASE)
_CONFIG_CLASS = re.compile(r"(?:Config|Configuration|Cfg|Args|Arguments|Params|Options|Settings)(?:Base)?$")
_WHOLE_MODEL = re.compile(r"([A-Z]\w*?)(?:ForCausalLM\w*|ForConditionalGeneration|LMHeadModel|DecoderLayer)")
# Words for a model other than the one at hand, or for a part of one that has its own config.
_OTHER_MODELS = {"teacher", "student", "reward", "perceiver", "resampler", "projector", "talker", "peft"}
_STREAMS: dict[str, Stream] = {
    **dict.fromkeys(("q", "query", "queries", "wq"), "q"),
    **dict.fromkeys(("k", "key", "keys", "wk"), "k"),
    **dict.fromkeys(("v", "value", "values", "wv"), "v"),
    **dict.fromkeys(("kv", "wkv", "pkv", "keyvalue", "keyvalues"), "kv"),
    **dict.fromkeys(("qkv", "wqkv"), "qkv"),
    **dict.fromkeys(("o", "wo"), "out"),
}
_SIZED = {"proj", "size", "dim", "shape", "params", "rows", "norm", "layernorm", "lora", "b"}
_STORED = {"cache", "caches", "past", "bytes", "buffer", "global", "prefix"}


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    return ROLES.get(name.lower().lstrip("_"))


def is_informative(name: str) -> bool:
    """Whether only a model's config would have this key."""
    return name in ROLES and name not in AMBIGUOUS


@lru_cache(maxsize=4096)
def is_config(name: str) -> bool:
    return bool(_CONFIG.search(name))


def is_config_class(name: str) -> bool:
    return bool(_CONFIG_CLASS.search(name))


@lru_cache(maxsize=4096)
def part_of(name: str) -> str | None:
    """The tower or the other model that a class, function, parameter or config block is named for."""
    return next((word for word in words(name) if word in _OTHER_MODELS), None) or modality_of(name)


@lru_cache(maxsize=8192)
def stream_of(name: str) -> Stream | None:
    """The stream that a layer, a size or a saved weight is named for: `k_proj`, `layers.0.attn.wk.weight`."""
    parts = [part for part in name.split(".") if part not in ("weight", "bias", "")]
    found = words(parts[-1]) if parts else ()
    stem = "".join(word for word in found if word not in _SIZED)
    # A bare `k` or `keys` may hold anything, and may have been repeated.
    return _STREAMS.get(stem) if len(found) > 1 or stem in ("wq", "wk", "wv", "wo", "kv") else None


@lru_cache(maxsize=8192)
def is_kv_cache(name: str) -> bool:
    found = set(words(name))
    about_kv = found & {"k", "v", "kv", "pkv", "key", "value", "keys", "values"}
    return "kvcache" in found or bool(about_kv and found & _STORED and not found & {"mha", "scores"})


def admits_derivation(name: str) -> bool:
    """Whether the name says that it holds only what the other numbers imply."""
    return not {"default", "fallback", "derive", "derived", "implied", "naive"}.isdisjoint(words(name))


@lru_cache(maxsize=4096)
def is_model(text: str, release: str | None) -> bool:
    first_words = re.findall(r"(?:^|/)([a-z]+\d?)", text.lower())
    known = table.load(release).model_types
    return "ForCausalLM" in text or any(word in known or word[:-1] in known for word in first_words)


def model_of_class(name: str, release: str | None) -> str | None:
    """`Qwen3` of `Qwen3ForCausalLM`. A layer with a new name may be made for any model, as a draft is."""
    match = _WHOLE_MODEL.fullmatch(name)
    if not match or "Auto" in name:
        return None
    is_part = name.endswith("Layer") and not table.load(release).model_type_of(f"{match[1]}Config")
    return None if is_part else match[1]
