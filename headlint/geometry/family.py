"""How one loader reads geometry: a measured transformers family, a training framework, or a class in code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Role = Literal[
    "width",
    "heads",
    "kv_heads",
    "head_dim",
    "layers",
    "value_dim",
    # Latent attention: the two parts of a query head, and the size of the compressed cache.
    "nope_dim",
    "rope_dim",
    "kv_rank",
    "rotary_fraction",
    "rotary_dim",
    "multi_query",
    "window",
]

# When a fault shows: reading the config, building the model, or its first forward pass.
Stage = Literal["config", "build", "forward"]


@dataclass(frozen=True)
class Stack:
    """One set of attention layers with its own keys, such as a decoder."""

    # Per role, the spellings that are read, the winner first. Dots reach into nested blocks.
    keys: Mapping[Role, Sequence[str]]
    name: str = ""
    # Per role, the number used when no key is written. Without one, KV heads and head size are derived.
    defaults: Mapping[Role, Any] = field(default_factory=dict)
    # Names from `needs.NEEDS` that must hold, and when it shows that one does not.
    needs: Mapping[str, Stage] = field(default_factory=dict)
    # Per role, what is taken besides a count: "null", "zero", "negative", "float", "string", "list".
    # Null, zero and negative then mean "derive it". A role that is not listed follows `validity.USUAL`.
    takes: Mapping[Role, Sequence[str]] = field(default_factory=dict)
    # Whether queries and keys are rotated; None if only the keys of the config can tell.
    rotary: bool | None = None
    # Whether keys and values are kept between tokens; None if unknown.
    caches: bool | None = None


@dataclass(frozen=True)
class Family:
    name: str
    stacks: Sequence[Stack]
    # As messages name it: "transformers 5.27.1", "Megatron-LM". Empty when the loader is unknown.
    loader: str = ""
    # True if `keys` lists all that the loader reads, so that any other geometry key is ignored.
    complete: bool = False
