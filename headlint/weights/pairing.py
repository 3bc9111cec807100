"""Tells which of a checkpoint's towers a geometry describes. Nothing but names and sizes links the two."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from headlint.geometry.attention import Attention
from headlint.geometry.spellings import MODALITY_WORDS
from headlint.weights.fit import Weights
from headlint.weights.towers import SavedTower

_SIDES = {"encoder", "decoder"}
_FILLER = {"config", "cfg", "model", "tower", "transformer", "layer", "layers", "block", "blocks", "h"}


IRREGULAR = Path(__file__).with_name("irregular.json")


@cache
def irregular() -> set[str]:
    """The stacks whose own tensors do not follow their geometry. scripts/compare_weights.py measures them."""
    return set(json.loads(IRREGULAR.read_bytes()))


def label(attention: Attention) -> str:
    return f"{attention.family.name} {attention.stack.name}".strip()


def weights_of(attention: Attention, towers: Sequence[SavedTower]) -> Weights | None:
    """The tower that fits best among those whose names suit. Where that is in doubt, none."""
    # A block that is not written may mean that another library reads this config, in its own way.
    if not attention.block.written or label(attention) in irregular():
        return None
    wanted = _words(".".join(map(str, (*attention.block.path, attention.stack.name))))
    nearness = {
        Weights(attention, tower): _nearness(attention, wanted, words)
        for tower in towers
        if _suits(attention, wanted, words := _words(tower.prefix))
    }
    best = min(nearness, key=_faults, default=None)
    if not best or not any(_faults(best)):
        return best
    # To be blamed, a tower must be the nearest by name.
    nearest = max(nearness.values())
    blamed = min((weights for weights in nearness if nearness[weights] == nearest), key=_faults)
    # One of several that shares neither name, width nor depth is another part of the model.
    other_width = attention.width and blamed.width != attention.width.value
    return None if len(towers) > 1 and not nearest[0] and other_width and blamed.depth_differs else blamed


def _words(name: str) -> set[str]:
    return {MODALITY_WORDS.get(word, word) for word in re.findall(r"[a-z]+", name.lower())} - _FILLER


def _suits(attention: Attention, wanted: set[str], words: set[str]) -> bool:
    modalities = words & MODALITY_WORDS.keys()
    if modalities and not modalities & {attention.modality, *wanted}:
        return False
    if wanted & _SIDES and words & _SIDES and not wanted & words & _SIDES:
        return False
    if attention.stack.name == "decoder" and "decoder" not in words:
        return False
    # A nested block may describe weights that are saved elsewhere, or not at all, so its name must show.
    # Only the language model of a composite is often saved without one.
    own = wanted - _SIDES - {"text"} or wanted - {"text"}
    return not attention.block.path or not own or bool(own & words)


def _nearness(attention: Attention, wanted: set[str], words: set[str]) -> tuple[int, int]:
    return len(words & wanted), -len(words - wanted - _SIDES - {attention.modality})


def _faults(weights: Weights) -> tuple[int, bool]:
    return len(weights.mismatches), weights.depth_differs
