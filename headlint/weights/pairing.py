"""Tells which of a checkpoint's towers a geometry describes. Nothing but names and sizes links the two."""

from __future__ import annotations

import re
from collections.abc import Sequence

from headlint.geometry.attention import Attention
from headlint.weights.fit import Weights
from headlint.weights.towers import Tower

# Words in the names of config blocks and of tensors, by what they mean.
_MEANINGS = {
    "vision": "vision visual image img vit video",
    "audio": "audio speech",
    "text": "text language llm lm",
}
_SYNONYMS = {word: meaning for meaning, words in _MEANINGS.items() for word in words.split()}
_SIDES = {"encoder", "decoder"}
_FILLER = {"config", "cfg", "model", "tower", "transformer", "layer", "layers", "block", "blocks", "h"}


def weights_of(attention: Attention, towers: Sequence[Tower]) -> Weights | None:
    """The tower that fits best among those whose names suit. Where that is in doubt, none."""
    block = _words(".".join(map(str, attention.block.path)))
    wanted = block | _words(attention.stack.name)
    suited = [(tower, words) for tower in towers if _suits(attention, wanted, words := _words(tower.prefix))]
    if not suited:
        return None
    ranked = sorted(suited, key=lambda pair: _faults(attention, Weights(attention, pair[0])))
    if not any(_faults(attention, best := Weights(attention, ranked[0][0]))):
        return best
    # To be blamed, a tower must be the nearest by name.
    nearness = {tower.prefix: _nearness(attention, wanted, words) for tower, words in suited}
    nearest = [tower for tower, _ in ranked if nearness[tower.prefix] == max(nearness.values())]
    return Weights(attention, nearest[0])


def _words(name: str) -> set[str]:
    return {_SYNONYMS.get(word, word) for word in re.findall(r"[a-z]+", name.lower())} - _FILLER


def _suits(attention: Attention, wanted: set[str], words: set[str]) -> bool:
    modalities = words & _MEANINGS.keys()
    if modalities and not modalities & {attention.modality, *wanted}:
        return False
    if wanted & _SIDES and words & _SIDES and not wanted & words & _SIDES:
        return False
    # A nested block may describe weights that are saved elsewhere, or not at all, so its name must show.
    # Only the language model of a composite is often saved without one.
    own = wanted - _SIDES - {"text"} or wanted - {"text"}
    return not attention.block.path or not own or bool(own & words)


def _nearness(attention: Attention, wanted: set[str], words: set[str]) -> tuple[int, int]:
    return len(words & wanted), -len(words - wanted - _SIDES - {attention.modality})


def _faults(attention: Attention, weights: Weights) -> tuple[int, bool]:
    depth_differs = bool(attention.layers and weights.layers and attention.layers.value != weights.layers)
    return len(weights.mismatches), depth_differs
