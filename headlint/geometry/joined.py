"""The geometries of a config as the project's own code builds them, where no known loader reads it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from headlint.core.document import MOST_LISTED, UNKNOWN, Key, KeyPath
from headlint.core.text import Span
from headlint.geometry import entries, qualified
from headlint.geometry.attention import Attention
from headlint.geometry.build import build
from headlint.geometry.family import Family, Role, Stack, Stage
from headlint.geometry.spellings import NOT_ATTENTION, SPELLINGS, words

_HEADS = re.compile(r"(?:n|num|attn|kv)?heads?")
# Beside "head", these words make a key the size or the depth of something.
_SIZES = re.compile(r"d|dims?|sizes?|ch|channels|width|hidden|depth|layers?|features|per")
_ATTENTION = re.compile(r"(?i)att(?:n|ention)|mha|transformer")
_FEED_FORWARD = ("mlp", "ff", "ffn", "feedforward")
_GEOMETRY = re.compile(r"(?i)head|rot|rope|kv")
_CHOICE = re.compile(r"[A-Za-z_.-]+\d?")
_MOST_HEADS = 1024
_BY_NAME = ("kv_heads", "head_dim", "layers")


class OwnCode(Family):
    """A loader that is the project's own code."""


@dataclass
class LoadBudget:
    """The interpreter's steps that are left for one file. Its other head counts then get plain arithmetic."""

    steps: int = 20_000


class Request(NamedTuple):
    """A head count whose readers are wanted."""

    # The config, laid over its bases, and the file from which its code is looked for.
    data: Mapping[str, Any]
    near: Path
    # The last step is empty for a block that names a class and has no head count of its own.
    path: KeyPath
    # False if more keys may come from a base that was not found.
    is_complete: bool
    budget: LoadBudget
    # Whether each block is named after the class or function that takes it, as in gin.
    keys_are_names: bool = False


class Supplied(NamedTuple):
    # None if the code has one that is not known.
    value: int | None
    # The key that holds it. A number that the code supplies or works out has none.
    path: KeyPath | None = None


class Built(NamedTuple):
    """One attention that code builds from a config."""

    loader: str
    numbers: Mapping[Role, Supplied]
    # The keys that those numbers are made from.
    sources: Sequence[KeyPath] = ()
    needs: Mapping[str, Stage] = {}
    refused_at: Span | None = None
    # Whether the refusal is sure to happen.
    certain: bool = True
    # False if the heads were only seen to divide a width, and were lost before attention.
    is_followed: bool = True
    # Whether the merged heads were seen to meet a layer of their own size.
    runs: bool = False
    # The names of the parameters behind the numbers, if the block is all that the class is called with.
    parameters: Mapping[Role, str] = {}
    takes: Sequence[str] = ()
    # What becomes of a key that the class does not take: "ignored", "refused", or either one.
    others: Literal["ignored", "refused", "unknown"] = "ignored"
    # Whether a number comes from the default of a parameter.
    uses_defaults: bool = False
    # What is refused at `refused_at`, if it is none of the `needs`.
    conflict: str = ""


Loader = Callable[[Request], Sequence[Built]]


def value_at(data: Any, path: KeyPath, default: Any = None) -> Any:
    for step in path:
        is_item = isinstance(data, list) and isinstance(step, int) and step < len(data)
        if not is_item and not (isinstance(data, dict) and step in data):
            return default
        data = data[step]
    return data


@lru_cache(maxsize=4096)
def may_count_heads(key: str) -> bool:
    """A name only says where to look. The code says what the key is."""
    parts = words(key) if "head" in key.lower() else ()
    if not any(map(_HEADS.fullmatch, parts)):
        return False
    return parts[-1] == "heads" or not any(map(_SIZES.fullmatch, parts))


def surely_counts_heads(key: str) -> bool:
    parsed = qualified.parse(key)
    if not parsed or parsed.role != "heads" or parsed.spelling == "head" or NOT_ATTENTION.search(key):
        return False
    return not any(map(_SIZES.fullmatch, words(parsed.tower)))


def is_own(attention: Attention) -> bool:
    return isinstance(attention.family, OwnCode)


def head_keys(data: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    """Yield the path of each key that is named like a head count, and holds one or a list of them."""
    if isinstance(data, dict):
        for key, value in data.items():
            counts = value if isinstance(value, list) and value else [value]
            if not all(type(count) is int and 0 < count <= _MOST_HEADS for count in counts):
                yield from head_keys(value, (*path, key)) if isinstance(value, dict | list) else ()
            elif may_count_heads(str(key)):
                yield (*path, key)
    elif len(data) <= MOST_LISTED:
        for index, item in enumerate(data):
            yield from head_keys(item, (*path, index)) if isinstance(item, dict | list) else ()


def outline(data: Any, key: str = "") -> Any:
    """Return a config with only its switches, its choices, and the numbers that are named like geometry."""
    if isinstance(data, dict):
        return {name: outline(value, name) for name, value in data.items()}
    if isinstance(data, list):
        return [outline(item, key) for item in data]
    if isinstance(data, str):
        return data if _CHOICE.fullmatch(data) else UNKNOWN
    return data if isinstance(data, bool | None) or _GEOMETRY.search(key) or qualified.parse(key) else UNKNOWN


def requests(data: Any) -> Iterator[KeyPath]:
    """Yield the head counts, and then a path into each block that names its class and sets only a width."""
    yield from (counts := list(head_keys(data)))
    yield from (path for path in _targets(data) if not any(one[:-1] == path[:-1] for one in counts))


def _targets(data: dict[str, Any], path: KeyPath = ()) -> Iterator[KeyPath]:
    if isinstance(data.get("_target_"), str):
        named = (qualified.parse(key) for key in data if entries.is_count(data[key]))
        yield from [(*path, "")] if any(one and one.role != "layers" for one in named) else []
    for key, value in data.items():
        yield from _targets(value, (*path, key)) if isinstance(value, dict) else ()


def by_names(data: Any, path: KeyPath) -> list[Built]:
    """Pair a head count that has no width beside it with one that is kept elsewhere, for plain arithmetic."""
    heads, block = value_at(data, path), value_at(data, path[:-1])
    if len(path) < 2 or type(heads) is not int or not surely_counts_heads(str(path[-1])):
        return []
    own = [one.role for key in block if (one := qualified.parse(key)) and one.tower not in _FEED_FORWARD]
    widths = (
        [] if {"width", "head_dim"} & {*own} else [*_widths_above(data, path), *_widths_in_tables(data, path)]
    )
    if len(widths) != 1:
        return []
    width = Supplied(value_at(data, widths[0]), widths[0])
    return [Built("", {"heads": Supplied(heads, path), "width": width}, certain=False, is_followed=False)]


def _widths_above(data: Any, path: KeyPath) -> Iterator[KeyPath]:
    """A block that is named for attention has the width of the block around it."""
    parts = (word for key in value_at(data, path[:-1]) for word in words(key) if "layer" not in word)
    if _ATTENTION.search(str(path[-2])) and not any(map(_SIZES.fullmatch, parts)):
        places = ((*path[:-2], key) for key in SPELLINGS["width"])
        yield from (place for place in places if entries.is_count(value_at(data, place)))


def _widths_in_tables(data: Any, path: KeyPath) -> Iterator[KeyPath]:
    """A table of widths has the same rows as the table of presets, and fits the heads of most of them."""
    rows, outer = value_at(data, path[:-2]), value_at(data, path[:-3])
    for name, table in (
        outer.items() if path[2:] and isinstance(outer, dict) and isinstance(rows, dict) else ()
    ):
        parsed = qualified.parse(name.rstrip("sS"))
        if parsed and parsed.role == "width" and isinstance(table, dict) and table.keys() == rows.keys():
            pairs = [(table[row], value_at(rows, (row, path[-1]))) for row in rows]
            if all(entries.is_count(number) for pair in pairs for number in pair):
                is_meant = 2 * sum(width % heads == 0 for width, heads in pairs) > len(pairs)
                yield from [(*path[:-3], name, path[-2])] * is_meant


def attention(built: Built, block: Key, key_at: Callable[[KeyPath], Key | None]) -> list[Attention]:
    """Return the geometry, unless all its numbers are in other files. `key_at` finds this file's keys."""
    own = {role: key for role, one in built.numbers.items() if one.path and (key := key_at(one.path))}
    keys: dict[Role, Sequence[str]] = {role: [name] for role, name in built.parameters.items()}
    # A number from a base keeps its name, under which this file could override it.
    keys |= {
        role: [one.path[-1]]
        for role, one in built.numbers.items()
        if one.path and isinstance(one.path[-1], str)
    }
    keys |= {role: [_relative(key.path, block.path)] for role, key in own.items()}
    defaults = {role: one.value or UNKNOWN for role, one in built.numbers.items()}
    for name in built.takes if built.parameters else block.value:
        # What the code was not seen to use goes by its name.
        parsed = qualified.parse(name)
        if parsed and not parsed.tower and parsed.role in _BY_NAME and parsed.role not in defaults:
            if entries.is_count(block[name].value):
                keys.setdefault(parsed.role, [name])
            elif built.parameters and not block[name].written and parsed.role != "head_dim":
                keys[parsed.role], defaults[parsed.role] = [name], UNKNOWN
    heads = own.get("heads")
    stack = Stack(
        keys,
        heads.name if heads and isinstance(heads.path[-1], int) else "",
        defaults,
        built.needs,
        rotary=True if "even-rotary" in built.needs else None,
        certain=built.certain,
        refused_at=built.refused_at,
        conflict=built.conflict,
    )
    family = OwnCode(
        built.loader.strip("`"),
        [stack],
        built.loader,
        complete=bool(built.parameters),
        ran=built.runs and not built.needs and not built.conflict,
        other_keys=built.takes,
    )
    found = build(block, family, stack)
    if built.others == "ignored":
        return found
    trouble: Any = "refused" if built.others == "refused" else "unclaimed"
    return [
        replace(
            one,
            entries=tuple(e._replace(trouble=trouble) if e.trouble == "ignored" else e for e in one.entries),
        )
        for one in found
    ]


def _relative(path: KeyPath, start: KeyPath) -> str:
    shared = next((n for n, (a, b) in enumerate(zip(path, start, strict=False)) if a != b), len(start))
    return "../" * (len(start) - shared) + ".".join(map(str, path[shared:]))
