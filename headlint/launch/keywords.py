"""The names with which any tool sets a parallel size or names a model.

Every run imports this, so its patterns are compiled on first use.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

# A text with none of these, in lower case, starts no engine that has a table.
ENGINE_WORDS = (
    *("vllm", "sglang", "verl.", "actor_rollout_ref", "llama.cpp:", "-attention-heads", "accelerate launch"),
    *("llama-server", "llama-cli", "llama-bench", "llama-perplexity", "text-generation-", "tgi", "trtllm"),
    *("lmdeploy", "mlx_lm", "mlx_vlm", "kv_bits", "kv_group_size"),
)
# This finds, in text in lower case, each name that `size_named` may take. It also finds some others.
SIZE_NAME = (
    r"(?:tensor|expert|pipeline|context)[-_]?(?:model[-_]?)?para|ulysses|parallelism"
    r"|p(?<=[^a-z][tepc]p)(?:[-_]?(?:size|degree)|(?<=tp)(?![a-z]))"
)

_WORD = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+"
_SIZE = r"(?: (?:size|degree|dim|count))"
_PARALLEL = rf"(?:model )?para(?:llel(?:ism)?)?{_SIZE}?"
_SIZES = {
    "tp": rf"tensor {_PARALLEL}|parallelism tensor|tp{_SIZE}?",
    "ep": rf"(?:moe )?(?:expert {_PARALLEL}|ep{_SIZE})",
    "sp": rf"(?:sp )?ulysses(?: sp| (?:sequence )?parallel(?:ism)?)?{_SIZE}?",
    "pp": rf"pipeline {_PARALLEL}|parallelism pipeline|pp{_SIZE}",
    "cp": rf"context {_PARALLEL}|cp{_SIZE}",
}
_SIZE_ENDING = f"(?:^| )(?:{'|'.join(f'(?P<{kind}>{one})' for kind, one in _SIZES.items())})$"

# The name of a model's key is made of these words alone, and has one of the first group.
_MODEL_WORDS = frozenset({"model", "pretrained", "pretrain", "checkpoint", "ckpt", "repo", "storage"})
_PLACE_WORDS = frozenset({"path", "dir", "uri", "url", "source"})
_OTHER_WORDS = frozenset(
    {"hf", "huggingface", "base", "name", "or", "id", "card", "stub", "tag", "repository"}
)


class Named(NamedTuple):
    # The words before the name proper, such as `rollout` in `rollout.tp_size`.
    scope: tuple[str, ...]
    # For a size, its kind: "tp", "ep", "sp", "pp" or "cp". For a model, "path" or "name".
    kind: str


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """Split a flag, key or variable in any of the usual styles into words in lower case."""
    return tuple(word.lower() for word in re.findall(_WORD, name))


def size_named(words: Sequence[str]) -> Named | None:
    """Return the parallel size that a name plainly sets."""
    text = " ".join(words)
    if not (match := re.search(_SIZE_ENDING, text)):
        return None
    return Named(tuple(text[: match.start()].split()), match.lastgroup or "")


def model_named(words: Sequence[str]) -> Named | None:
    """Return how a name such as `model.id`, `HF_CHECKPOINT` or `modelURL` plainly names a model."""
    start = len(words)
    while start and any(words[start - 1] in known for known in (_MODEL_WORDS, _PLACE_WORDS, _OTHER_WORDS)):
        start -= 1
    own = set(words[start:])
    if own.isdisjoint(_MODEL_WORDS) or own == {"storage"}:
        return None
    # Such a folder is more often where a run is saved.
    if "dir" in own and own.isdisjoint({"model", "pretrained"}):
        return None
    return Named(tuple(words[:start]), "name" if "name" in own and own.isdisjoint(_PLACE_WORDS) else "path")
