"""One attention geometry as it will really be built."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from headlint.core.document import Document, Key, Repair
from headlint.core.text import Span
from headlint.geometry.family import Family, Role, Stack, Stage
from headlint.geometry.numbers import divisors
from headlint.geometry.spellings import Modality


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
        return self.key.set(str(value) if self.written and isinstance(self.key.value, str) else value)


class Entry(NamedTuple):
    """A geometry key that does not do what it seems to."""

    key: Key
    role: Role | None
    # "invalid" stops the loader; "tolerated" is as odd a value, but one that this loader gets by with.
    # A class of the project raises for a "refused" key. An "unclaimed" one is either refused or ignored.
    trouble: Literal[
        "invalid", "tolerated", "repeated", "shadowed", "ignored", "switched-off", "refused", "unclaimed"
    ]
    # What is wrong with the value, the name of the key that counts instead, or when it is off.
    detail: str = ""


class Known(NamedTuple):
    """How much is known of the loader, and so how much a rule may conclude."""

    # Which one it is.
    loader: bool
    # Every key that it reads, so that any other is ignored.
    keys: bool
    # What it does in a forward pass, so that what it was not seen to refuse does run.
    forward: bool


@dataclass(frozen=True, eq=False)
class Attention:
    """A set of layers that share one geometry. A quantity that is unknown or invalid is None."""

    block: Key
    component: str
    model_type: str | None
    modality: Modality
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
    # Whether the head size is the width divided by the heads, with nothing else to go by.
    splits_width: bool = False
    # The head size that the config states, whether or not the loader builds it.
    stated_head_dim: Quantity | None = None
    rotary_fraction: float | None = None
    # Multimodal rotary: how many pairs turn with time, height and width.
    rotary_sections: tuple[int, ...] = ()
    scale: float | None = None
    # Of `layer_count`, those with a cache of their own, and those of them that keep only a window.
    cached_layers: int | None = None
    windowed_layers: int = 0
    window: int | None = None
    entries: tuple[Entry, ...] = ()
    # Those of the stack's needs that this geometry lacks.
    unmet: frozenset[str] = frozenset()
    # Under `auto_map` the repository's own code is the loader; `built_in` is what loads without it.
    remote: bool = False
    built_in: Attention | None = None

    @property
    def document(self) -> Document:
        return self.block.document

    @property
    def quantities(self) -> tuple[Quantity | None, ...]:
        sizes = self.head_dim, self.value_dim, self.rotary_dim, self.kv_rank
        return self.width, self.heads, self.kv_heads, *sizes, self.layers

    @property
    def sizing_keys(self) -> list[Key]:
        """Return the keys that state its width, head counts and head size."""
        numbers = self.width, self.heads, self.kv_heads, self.head_dim
        return [one.key for one in numbers if one and one.written]

    @property
    def kind(self) -> str | None:
        """Return "MHA", "GQA", "MQA" or "MLA"."""
        if self.kv_rank:
            return "MLA"
        if not self.heads or not self.kv_heads:
            return None
        if self.kv_heads.value == self.heads.value:
            return "MHA"
        return "MQA" if self.kv_heads.value == 1 else "GQA"

    @property
    def known(self) -> Known:
        return Known(bool(self.family.loader), self.family.complete, self.family.ran)

    @property
    def needs(self) -> dict[str, Stage]:
        """Return the loader's conditions on a geometry, each with the stage at which it fails."""
        return dict(self.stack.needs)

    @property
    def refused_at(self) -> Span | None:
        """Return the line of the project's own code that refuses this geometry."""
        return self.stack.refused_at

    @property
    def conflict(self) -> str:
        """Return what is refused there, or "" if it is nothing, or one of the `needs`."""
        return self.stack.conflict

    @property
    def divided_width(self) -> int | None:
        """Return the width that is divided by the heads to give their size. A few families double it."""
        return self.stack.head_factor * self.width.value if self.width else None

    @property
    def shared_out(self) -> dict[str, int]:
        """Return the size of each projection that a key sets as a share of the width, if it is known."""
        keys = {self.block[name]: default for name, default in self.stack.shares.items()}
        shares = {key.name: key.value if key.written else default for key, default in keys.items()}
        return {
            name: int(self.width.value * share)
            for name, share in shares.items()
            if self.width and isinstance(share, int | float) and 0 < share < 2**53
        }

    @property
    def layer_lists(self) -> dict[str, tuple[Stage | None, ...]] | None:
        """Return the stages at which each per-layer list fails when too short and too long.

        Only a model's first stack has such lists; the others return None.
        """
        if self.stack is not self.family.stacks[0]:
            return None
        return {name: tuple(stages) for name, stages in self.family.per_layer.items()}

    def head_counts(self) -> list[int]:
        """Return other head counts that divide the width.

        Those that suit kernels come first, then those that keep the KV heads, then the nearest.
        """
        if not self.width or not self.heads:
            return []
        width, heads, kv_heads = self.width.value, self.heads.value, self.kv_heads
        group = kv_heads.value if kv_heads and kv_heads.value != heads else 1
        counts = [count for count in divisors(width, near=heads) if count != heads]
        near = [count for count in counts if heads <= 4 * count <= 16 * heads] or counts
        pair = 2 if self.rotary_dim else 1
        return sorted(near, key=lambda n: (width // n % pair, width // n % 8 != 0, n % group != 0))

    def set_heads(self, count: int) -> Repair:
        """Return a repair that sets the head count, and the KV heads too if they would no longer fit."""
        assert self.heads is not None
        repair, kv_heads = self.heads.set(count), self.kv_heads
        if kv_heads is None or kv_heads.origin is Origin.DERIVED:
            return repair
        if kv_heads.value == self.heads.value:
            return repair + kv_heads.set(count)
        return (
            repair + kv_heads.set(divisors(count, near=kv_heads.value)[0])
            if count % kv_heads.value
            else repair
        )

    def breach(self, need: str) -> str | None:
        """Return how the loader fails because `need` is not met, or None if it does not fail."""
        return self.consequence(self.stack.needs[need]) if need in self.unmet else None

    def consequence(self, stage: Stage) -> str:
        outcome = {
            "config": "refuses the config",
            "build": "cannot build the model",
            "forward": "fails on the first forward pass",
        }[stage]
        return f"{self.loader} {outcome}"

    @property
    def loader(self) -> str:
        """Return the loader's name for messages, such as "llama in transformers 5.27.1"."""
        name, loader = self.family.name, self.family.loader
        if name and self.family.in_transformers:
            return f"{name} in {loader}"
        return loader or name or "the loader"

    def blame(self, *suspects: Quantity | None) -> Quantity | Key:
        """Return where to report: the first of `suspects` that is written, or else `model_type`."""
        written = next((found for found in suspects if found and found.written), None)
        return written or (self.block if self.block.written else self.document.root)["model_type"]
