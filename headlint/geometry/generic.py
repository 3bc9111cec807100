"""Plain arithmetic, for configs whose loader is unknown."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeGuard

from headlint.core.document import UNKNOWN, Key
from headlint.geometry import entries, qualified
from headlint.geometry.family import Family, Role, Stack
from headlint.geometry.qualified import Qualified
from headlint.geometry.spellings import (
    AMBIGUOUS,
    CORE_ROLES,
    IN_CONFIGS,
    NOT_ATTENTION,
    OVERRIDES,
    SPELLINGS,
    WIDTH_BESIDE,
)

# A mapping this large is a vocabulary, in which "heads" and "width" are just words.
_MOST_KEYS = 1000
_LARGEST_USUAL_HEAD = 128
INNER_WIDTHS = ("qkv_hidden_size", "qkv_dim", "attention_hidden_size", "attn_dim", "inner_dim")
# Stacks that have the block's own width and depth unless they state theirs.
_HALVES = ("encoder", "decoder", "vt", "enc", "dec")
_OVERRIDING = frozenset(override.key for override in OVERRIDES)
PLAIN = Stack(IN_CONFIGS, overrides=OVERRIDES)

Written = dict[Role, list[Qualified]]


def family_for(block: Key) -> Family | None:
    """None unless the block has a head count, and a width, KV heads or the marks of a model config."""
    data = block.value
    if not isinstance(data, dict):
        return None
    if isinstance(data.get("_class_name"), str):
        return _diffusers(data)
    named = isinstance(data.get("model_type"), str)
    if (len(data) > _MOST_KEYS and not named) or not any("head" in str(name).lower() for name in data):
        return None
    stacks = list(_stacks(data, named=named))
    return Family("", stacks) if stacks else None


def _stacks(data: dict[str, Any], *, named: bool) -> Iterator[Stack]:
    towers: dict[tuple[str, str], Written] = {}
    parsed = (qualified.parse(name) for name in data if isinstance(name, str) and name not in _OVERRIDING)
    for key in sorted(filter(None, parsed), key=lambda key: key.rank):
        towers.setdefault((key.path, key.tower), {}).setdefault(key.role, []).append(key)
    for (path, tower), own in sorted(towers.items(), key=lambda item: _order(*item[0])):
        if "heads" not in own or NOT_ATTENTION.search(f"{path} {tower}"):
            continue
        heads, count = own["heads"][0], entries.unquoted(data[own["heads"][0].key])
        usual = not path and (not tower or (tower in _HALVES and heads.spelling in SPELLINGS["heads"]))
        if not (usual or entries.is_count(count) or _are_counts(count)):
            continue
        written = dict(own)
        if tower in _HALVES:
            for role in ("width", "layers"):
                written[role] = own.get(role, []) + towers.get((path, ""), {}).get(role, [])
        written["width"] = _widths(written, data)
        if (named and usual) or _is_model(written, data):
            stack = _stack(written, data, ".".join(filter(None, (path, tower))))
            if named and usual:
                yield replace(stack, certain=all(map(_is_plain, written.get("kv_heads", [])[:1])))
            else:
                # KV heads or a width are what make a key such as `num_heads` attention.
                clearest = written.get("kv_heads") or written["width"]
                yield replace(
                    stack, certain=any(map(_is_plain, clearest[:1])), coerces=_is_quoted(written, data)
                )


def _order(path: str, tower: str) -> tuple[str, int, str]:
    known = ("", *_HALVES)
    return path, known.index(tower) if tower in known else len(known), tower


def _widths(written: Written, data: dict[str, Any]) -> list[Qualified]:
    """A well-known key is the width. Of rarer ones any may be, so one that the heads divide comes first."""
    heads, widths = written["heads"][0], written.get("width", [])
    widths = [key for key in widths if not _may_be_head_size(key, data[key.key])]
    if widths and (widths[0].spelling in SPELLINGS["width"] or widths[0].spelling not in AMBIGUOUS):
        return _inner_width(widths[0], heads, data) or widths
    beside = WIDTH_BESIDE.get(heads.key, ())
    widths = widths + [Qualified("", "", "width", name, name) for name in beside if name in data]
    count = entries.unquoted(data[heads.key])

    def uneven(key: Qualified) -> bool:
        width = entries.unquoted(data[key.key])
        return width is not UNKNOWN and not (_are_counts([width, count]) and width % count == 0)

    return sorted(widths, key=uneven)[:1]


def _inner_width(width: Qualified, heads: Qualified, data: dict[str, Any]) -> list[Qualified]:
    """A width of the attention's own, which the heads divide where they do not divide the model's."""
    count = data[heads.key]
    if not _are_counts([data[width.key], count]) or not data[width.key] % count:
        return []
    inner = [name for name in INNER_WIDTHS if entries.is_count(data.get(name)) and not data[name] % count]
    return [width._replace(key=name) for name in inner[:1]]


def _may_be_head_size(width: Qualified, value: object) -> bool:
    """As `ipa_dim: 16` is, beside `num_heads_ipa: 12`."""
    is_bare = width.spelling == "dim" and width.tower not in ("", *_HALVES)
    return is_bare and type(value) is int and value <= _LARGEST_USUAL_HEAD


def _stack(written: Written, data: dict[str, Any], name: str) -> Stack:
    keys: dict[Role, tuple[str, ...]] = {
        role: tuple(key.key for key in found) for role, found in written.items() if found
    }
    if name:
        # A key that is added must have the same prefix.
        keys = {role: (f"{name}_{SPELLINGS[role][0]}",) for role in CORE_ROLES} | keys
        stack = Stack(keys, name=name, caches=None if name.startswith("dec") or "." in name else False)
    else:
        stack = replace(PLAIN, keys={**IN_CONFIGS, **keys})
    if not name and "embed_dim" in data and "hidden_size" in data and "patch_size" in data:
        # In such vision towers `hidden_size` is the size of the output.
        stack = replace(stack, keys={**stack.keys, "width": ("embed_dim",)})
    heads = data[keys["heads"][0]]
    if isinstance(heads, list) and (depths := _stage_depths(written, data)):
        # Where the heads do not grow at most stages, neither does the width. One odd count says nothing.
        steps = [one < other for one, other in pairwise(heads)] if _are_counts(heads) else []
        grows = 2 * sum(steps) > len(steps)
        listed = any(isinstance(data.get(key), list) for key in keys.get("width", ()))
        stack = replace(stack, keys={**stack.keys, "layers": (depths,)}, doubles_width=grows and not listed)
    return stack


def _is_plain(key: Qualified) -> bool:
    return key.spelling not in AMBIGUOUS and key.tower in ("", *_HALVES)


def _is_quoted(written: Written, data: dict[str, Any]) -> bool:
    """One string among numbers is a slip. Where all are strings, the loader must convert them."""
    read = (found[0] for role, found in written.items() if found and role in CORE_ROLES)
    return not any(type(data[key.key]) is int for key in read)


def _stage_depths(written: Written, data: dict[str, Any]) -> str | None:
    lists = (key for key in written.get("layers", ()) if key.spelling.startswith("depth"))
    return next((key.key for key in lists if isinstance(data[key.key], list)), None)


def _are_counts(values: object) -> TypeGuard[list[int]]:
    return isinstance(values, list) and bool(values) and all(map(entries.is_count, values))


def _is_model(written: Written, data: dict[str, Any]) -> bool:
    """Schemas, search spaces and translations use the same words, but not with numbers."""

    def values(role: Role) -> list[Any]:
        return [entries.unquoted(data[key.key]) for key in written.get(role, ())]

    def numeric(role: Role) -> bool:
        return any(type(value) in (int, float) or value is UNKNOWN for value in values(role))

    def scalar(role: Role) -> bool:
        return any(not isinstance(value, dict | list) for value in values(role))

    heads, widths = values("heads")[0], values("width")
    if _are_counts(heads):  # One for each stage or layer, if another list says as much.
        others = [*widths, *values("kv_heads"), data.get(_stage_depths(written, data) or "")]
        return any(_are_counts(other) and len(other) == len(heads) for other in others)
    if not scalar("heads"):
        return False
    if numeric("heads") and any(map(entries.is_count, values("kv_heads"))):
        return True
    if not scalar("width") or not (numeric("width") or numeric("heads")):
        return False
    # "width" and "heads" alone also describe a disk or a coin toss.
    vague = all(key.spelling in ("heads", "head", "head_count") for key in written["heads"]) and all(
        key.spelling in AMBIGUOUS for key in written["width"]
    )
    return not vague or numeric("layers") or numeric("head_dim")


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
