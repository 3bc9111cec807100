"""Plain arithmetic, for configs whose loader is unknown."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from headlint.core.document import UNKNOWN, Key
from headlint.geometry.family import Family, Role, Stack
from headlint.geometry.spellings import (
    AMBIGUOUS,
    CORE_ROLES,
    IN_CODE,
    IN_CONFIGS,
    OVERRIDES,
    SPELLINGS,
    with_prefix,
)

# A mapping this large is a vocabulary, in which "heads" and "width" are just words.
_MOST_KEYS = 1000
_PREFIXES = ("encoder", "decoder", "vt")
_HEAD_KEYS = {"": IN_CONFIGS["heads"], **{prefix: with_prefix(prefix, "heads") for prefix in _PREFIXES}}
_ANY_HEAD_KEY = frozenset(name for names in _HEAD_KEYS.values() for name in names)
# Beside `hidden_dim`, a key such as `emb_dim` may size the word vectors alone, and either can be the width.
_RIVAL_WIDTHS = frozenset(IN_CODE["width"]) - set(IN_CONFIGS["width"])
_SURER_WIDTHS = tuple(
    name for name in IN_CONFIGS["width"] if name in SPELLINGS["width"] or name not in AMBIGUOUS
)
PLAIN = Stack(IN_CONFIGS, overrides=OVERRIDES)


def family_for(block: Key) -> Family | None:
    """None unless the block has a head count, and a width or the marks of a model config."""
    data = block.value
    if not isinstance(data, dict):
        return None
    if isinstance(data.get("_class_name"), str):
        return _diffusers(data)
    named = isinstance(data.get("model_type"), str)
    if _ANY_HEAD_KEY.isdisjoint(data) or (len(data) > _MOST_KEYS and not named):
        return None
    stacks = [
        _stack(prefix, data) for prefix, names in _HEAD_KEYS.items() if any(name in data for name in names)
    ]
    found = [stack for stack in stacks if named or _is_model(stack, data)]
    return Family("", found) if found else None


def _stack(prefix: str, data: dict[str, Any]) -> Stack:
    widths = IN_CONFIGS["width"] if _RIVAL_WIDTHS.isdisjoint(data) else _SURER_WIDTHS
    stack = replace(PLAIN, keys={**IN_CONFIGS, "width": widths})
    if prefix:
        own = {role: with_prefix(prefix, role) for role in CORE_ROLES}
        keys = {**own, "width": own["width"] + widths, "layers": own["layers"] + IN_CONFIGS["layers"]}
        stack = Stack(keys, name=prefix, caches=None if prefix == "decoder" else False)
    elif "embed_dim" in data and "hidden_size" in data and "patch_size" in data:
        # In such vision towers `hidden_size` is the size of the output.
        stack = replace(stack, keys={**IN_CONFIGS, "width": ("embed_dim",)})
    if "depths" in data and isinstance(data.get("num_heads"), list):
        stack = replace(stack, keys={**stack.keys, "layers": ("depths",)}, doubles_width=True)
    return stack


def _is_model(stack: Stack, data: dict[str, Any]) -> bool:
    """Schemas, search spaces and translations use the same words, but not with numbers."""

    def numeric(role: Role) -> list[str]:
        return [
            name
            for name in stack.keys[role]
            if type(data.get(name)) in (int, float) or data.get(name) is UNKNOWN
        ]

    def written(role: Role) -> list[str]:
        return [name for name in stack.keys[role] if name in data and not isinstance(data[name], dict | list)]

    widths, heads = written("width"), written("heads")
    if not widths or not heads or not (numeric("width") or numeric("heads")):
        return False
    # "width" and "heads" alone also describe a disk or a coin toss.
    vague = heads == ["heads"] and set(widths) <= AMBIGUOUS
    return not vague or bool(numeric("layers") or numeric("head_dim"))


def _diffusers(data: dict[str, Any]) -> Family | None:
    heads, size = "num_attention_heads", "attention_head_dim"
    keys: dict[Role, tuple[str, ...]]
    if "block_out_channels" in data:
        keys = {"width": ("block_out_channels",), "heads": (heads,)}
        if data.get(heads) is None:
            # Conditional UNets keep the head count under the name of the head size.
            keys |= (
                {"heads": (size,)} if "cross_attention_dim" in data else {"heads": (), "head_dim": (size,)}
            )
    else:
        keys = {role: SPELLINGS[role] for role in CORE_ROLES} | {"width": ("hidden_size", "dim")}
    if not any(data.get(name) is not None for name in (size, *keys["heads"])):
        return None
    return Family("", [Stack(keys, rotary=False, caches=False)])
