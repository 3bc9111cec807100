"""Random edits to several of a family's head counts and sizes at once, down to 1."""

from __future__ import annotations

import json
import random
import re
from collections.abc import Iterator
from typing import Any

from families.keys import Entry
from families.subject import Subject, attribute, changed
from families.trial import Config
from headlint.geometry.numbers import divisors

_COUNTS = (1, 1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 8, 9, 10, 12, 14, 16, 20, 24, 32)
_SIZES = (1, 1, 2, 2, 3, 4, 4, 5, 6, 8, 8, 10, 12, 16, 18, 20, 24, 32, 33, 36, 48, 64, 64, 72, 96, 128, 256)
_DRAWN_ROLES = ("width", "heads", "kv_heads", "head_dim", "value_dim", "nope_dim", "rope_dim", "rotary_dim")
_OF_HEADS = re.compile(r"(^|_)(heads|head_(dim|size|ratio)|(d|dim|n|num)_head)($|_)")
_OF_ANY_LAYER = re.compile(r"groups$|expand$|^pad_head|lru_width$|bottleneck_size$|^attention_hidden_size$")
_OF_THE_SAME_LAYER = re.compile(r"(hidden_size|dim|d_ssm|channels)$")
_OF_ANOTHER_WIDTH = re.compile(
    r"(?!.*(vocab|intermediate|ffn|image|codebook|window|chunk|proj)).*(dim|size)$"
)


def second_keys(subject: Subject, stacks: list[Entry]) -> dict[str, int]:
    """The values of the head counts and sizes that have no role, and of what they are cut from."""
    read = {name for stack in stacks for names in stack["keys"].values() for name in names}
    loaded = subject.load({})
    counts = {name: attribute(loaded, name) for name in subject.fields if name not in read}
    counts = {name: value for name, value in counts.items() if type(value) is int and value > 0}
    layers = {name.split("_")[0] for name in counts if _OF_HEADS.search(name)} - {"num", "n", "head"}
    # A width that by default equals the main one may be cut into the same heads.
    width = attribute(subject.defaults, stacks[0]["keys"]["width"][-1])
    return {
        name: value
        for name, value in counts.items()
        if _OF_HEADS.search(name)
        or _OF_ANY_LAYER.search(name)
        or (name.split("_")[0] in layers and _OF_THE_SAME_LAYER.search(name))
        or (subject.fields[name] == width and _OF_ANOTHER_WIDTH.match(name))
    }


def as_saved(subject: Subject, seconds: dict[str, int]) -> list[Config]:
    """A saved config states what the class derived, which then no longer follows the other keys."""
    derived: Config = {name: value for name, value in seconds.items() if subject.fields[name] != value}
    saved = json.loads(json.dumps(subject.load({}).to_dict(), default=str))
    if saved.get("per_layer_config"):
        derived["per_layer_config"] = saved["per_layer_config"]
    if not derived:
        return []
    sizes = [saved["head_dim"] * n // 2 for n in (1, 2, 4)] if type(saved.get("head_dim")) is int else []
    return [subject.base | derived | edit for edit in ({}, *({"head_dim": size} for size in sizes))]


def one_by_one(subject: Subject, seconds: dict[str, int]) -> list[Config]:
    """Usual values are powers of two, and chance alone may never try one that is not."""
    return [
        subject.base | {name: other}
        for name, value in seconds.items()
        for other in (value + 1, 3, 16 * value)
    ]


def draws(subject: Subject, entry: Entry, stacks: list[Entry], seconds: dict[str, int]) -> Iterator[Config]:
    dice = random.Random(subject.config_class.__name__)
    keys = {role: names[-1] for role, names in entry["keys"].items() if role in _DRAWN_ROLES}
    if isinstance(entry["defaults"]["width"], list):
        del keys["width"]
    if "name" not in entry and not any("head_dim" in names for names in entry["keys"].values()):
        keys.setdefault("head_dim", "head_dim")
    loaded = subject.load({})
    usual = {role: attribute(loaded, key) for role, key in keys.items()}
    # One head fits any width, so another stack is not what fails.
    neutral = {
        stack["keys"][role][-1]: 1
        for stack in stacks
        for role in ("heads", "kv_heads")
        if role in stack["keys"] and stack["keys"]["width"] == entry["keys"]["width"]
        if stack["keys"]["heads"] != entry["keys"]["heads"]
    }
    while True:
        edit = _roles(dice, usual) if not seconds or dice.random() < 0.6 else {}
        by_key = {keys[role]: value for role, value in edit.items() if role in keys}
        if seconds and (not edit or dice.random() < 0.3):
            for name in dice.sample(list(seconds), dice.randint(1, min(3, len(seconds)))):
                pool = _COUNTS if re.search("heads|groups|expand|ratio", name) else _SIZES
                by_key[name] = dice.choice([*pool, *[2 * seconds[name], max(seconds[name] // 2, 1)] * 3])
        yield changed(subject.base, (neutral if "width" in edit else {}) | by_key)


def _roles(dice: random.Random, usual: dict[str, Any]) -> dict[str, Any]:
    if isinstance(usual["heads"], list | tuple):
        stages = list(usual["heads"])
        stages[dice.randrange(len(stages))] = dice.choice(_COUNTS)
        return {"heads": stages}
    edit: dict[str, Any] = {}
    heads, size = usual["heads"], dice.choice(_SIZES)
    if dice.random() < 0.75:
        edit["heads"] = heads = dice.choice(_COUNTS)
    if edit or dice.random() < 0.5:
        edit["kv_heads"] = dice.choice(
            [heads, heads, dice.choice(divisors(heads, near=1)), dice.choice(_COUNTS)]
        )
    if dice.random() < 0.7:
        edit["width"] = dice.choice(
            [heads * size, heads * size, dice.choice(_SIZES), 16 * dice.choice(_SIZES)]
        )
    if dice.random() < 0.6:
        edit["head_dim"] = dice.choice([..., size, dice.choice(_SIZES)])
    for role in _DRAWN_ROLES[4:]:
        if dice.random() < 0.3:
            edit[role] = dice.choice(_SIZES)
    return edit
