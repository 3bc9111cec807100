"""One attention geometry as it will really be built."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from headlint.geometry.family import Family, Stack
from headlint.readers.document import Document, Key, Repair
from headlint.readers.text import Span


class Origin(StrEnum):
    WRITTEN = "written"
    DEFAULT = "default"
    DERIVED = "derived"


@dataclass(frozen=True)
class Quantity:
    """A positive integer, where it came from, and the key that sets it or would set it."""

    value: int
    origin: Origin
    key: Key

    @property
    def written(self) -> bool:
        return self.origin is Origin.WRITTEN

    @property
    def span(self) -> Span:
        return self.key.span

    def set(self, value: int) -> Repair:
        return self.key.set(value)


@dataclass(frozen=True, eq=False)
class Attention:
    """A set of layers that share one geometry. A quantity that is unknown or invalid is None."""

    block: Key
    component: str
    model_type: str | None
    modality: Literal["text", "vision", "audio"]
    family: Family = field(repr=False)
    stack: Stack = field(repr=False)
    width: Quantity | None = None
    heads: Quantity | None = None
    kv_heads: Quantity | None = None
    head_dim: Quantity | None = None
    value_dim: Quantity | None = None
    rotary_dim: Quantity | None = None
    # The layers of the whole stack, and how many of them have this geometry.
    layers: Quantity | None = None
    layer_count: int | None = None
    # Latent attention only: the compressed part of the cache, which `rotary_dim` numbers join per token.
    kv_rank: Quantity | None = None

    @property
    def document(self) -> Document:
        return self.block.document

    @property
    def kind(self) -> str | None:
        """MHA, GQA, MQA or MLA."""
        if self.kv_rank:
            return "MLA"
        if not self.heads or not self.kv_heads:
            return None
        if self.kv_heads.value == self.heads.value:
            return "MHA"
        return "MQA" if self.kv_heads.value == 1 else "GQA"

    def blame(self, *suspects: Quantity | None) -> Quantity | Key:
        """Where to report: the first of `suspects` that is written, or else what chose the defaults."""
        return next((found for found in suspects if found and found.written), self.block["model_type"])
