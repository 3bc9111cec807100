"""What names suggest. They are trusted only at the roots: config keys, parameters, constants and layers."""

import re
from functools import cache
from typing import Literal

from headlint.geometry.family import Role
from headlint.geometry.spellings import CORE_ROLES, IN_CODE, modality_of

# Queries, keys, values, the three fused, and the heads after attention has mixed them.
Stream = Literal["q", "k", "v", "kv", "qkv", "out"]

# Per role, its names, the most telling first.
NAMES = {role: IN_CODE[role] for role in CORE_ROLES}
ROLES = {name: role for role, names in NAMES.items() for name in names}


@cache
def role_of(name: str) -> Role | None:
    return ROLES.get(name.lower().lstrip("_"))


def is_head_size(name: str) -> bool:
    return role_of(name) == "head_dim" or name.lower() in ("d_k", "dk", "hidden_size_per_attention_head")


_CONFIG = re.compile(r"(?:^|_)(?:config|cfg|conf|configuration|args|hparams|params|opt|hp)$", re.I)
_CONFIG_CLASS = re.compile(r"(?:Config|Configuration|Cfg|Args|Arguments|Params|Options|Settings)(?:Base)?$")


@cache
def is_config(name: str) -> bool:
    return bool(_CONFIG.search(name))


_NEUTRAL = {
    "hf",
    "model",
    "base",
    "pretrained",
    "source",
    "src",
    "orig",
    "original",
    "raw",
    "auto",
    "json",
    "lm",
}


@cache
def is_model_config(name: str) -> bool:
    """The config of the model at hand or of one of its towers, as opposed to `teacher_config`."""
    return is_config(name) and all(word in _NEUTRAL or tower_of(word) for word in words(name)[:-1])


@cache
def is_config_class(name: str) -> bool:
    return bool(_CONFIG_CLASS.search(name))


@cache
def words(name: str) -> tuple[str, ...]:
    """The parts of a snake_case, CamelCase or dotted name, in lower case."""
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))


_STREAMS: dict[str, Stream] = {
    **dict.fromkeys(("q", "query", "queries", "wq", "xq"), "q"),
    **dict.fromkeys(("k", "key", "keys", "wk", "xk"), "k"),
    **dict.fromkeys(("v", "value", "values", "wv", "xv"), "v"),
    **dict.fromkeys(("kv", "wkv", "keyvalue"), "kv"),
    **dict.fromkeys(("qkv", "wqkv", "querykeyvalue", "cattn"), "qkv"),
    **dict.fromkeys(("o", "wo", "out"), "out"),
}
_FILLER = {
    *("proj", "projection", "to", "w", "linear", "lin", "fc", "layer", "weight", "bias", "states", "state"),
    *("norm", "layernorm", "ln", "size", "dim", "shape", "features", "params", "flops", "rows"),
}


@cache
def stream_of(name: str) -> Stream | None:
    """The stream that a layer, tensor or weight is named for: `k_proj`, `layers.0.self_attn.wk.weight`."""
    parts = [part for part in name.split(".") if part not in ("weight", "bias", "")]
    telling = [word for word in words(parts[-1]) if word not in _FILLER] if parts else []
    if "lora" in telling:
        # Only one of an adapter's two matrices meets the heads.
        for outer in ("a", "down") if {"o", "wo", "out"} & {*telling} else ("b", "up"):
            if outer in telling:
                return _STREAMS.get("".join(word for word in telling if word not in ("lora", outer)))
    return _STREAMS.get("".join(telling))


@cache
def is_kv_cache(name: str) -> bool:
    found = set(words(name))
    about_kv = found & {"k", "v", "kv", "key", "value", "keys", "values"}
    return "kvcache" in found or bool(about_kv and found & {"cache", "caches", "past", "bytes", "buffer"})


def is_derived(name: str) -> bool:
    """Whether the name admits that it holds only what the other numbers imply."""
    return not {"default", "fallback", "derive", "derived", "implied", "naive"}.isdisjoint(words(name))


def is_scale(name: str) -> bool:
    return name in ("scale", "scaling", "softmax_scale", "sm_scale", "attn_scale", "scale_factor")


_PARTS = ("perceiver", "resampler", "projector", "draft", "talker")


def tower_of(name: str) -> str | None:
    """The part of a multimodal model that a class, function, parameter or config block is named for."""
    named = (word if word in _PARTS else modality_of(word) for word in reversed(words(name)) if word != "lm")
    return next(filter(None, named), None)
