"""Compares one geometry with the saved layers of one tower."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

from headlint.geometry.attention import Attention
from headlint.geometry.numbers import divisors
from headlint.weights.towers import Layer, Part, Saved, SavedTower

Role = Literal["width", "heads", "kv_heads", "head_dim", "value_dim", "kv_rank"]

# Head sizes that trained models have. Others are offered only if none of these fits.
_USUAL_SIZES = range(32, 257, 8)


class HeadLayout(NamedTuple):
    heads: int
    kv_heads: int
    head_dim: int

    def __str__(self) -> str:
        shared = f" over {self.kv_heads} KV" if self.kv_heads != self.heads else ""
        return f"{self.heads} head{'s' * (self.heads > 1)} of {self.head_dim}{shared}"


class Earlier(Protocol):
    """A geometry at the base revision, and what has become of its weights since."""

    attention: Attention

    @property
    def weights(self) -> str: ...


class Mismatch(NamedTuple):
    """A tensor that the config builds in another shape, from the `Attention` fields in `suspects`."""

    tensor: str
    saved: tuple[int, ...]
    built: tuple[int, ...]
    suspects: tuple[Role, ...]


class Weights:
    """The saved layers that belong to a geometry."""

    def __init__(self, attention: Attention, tower: SavedTower) -> None:
        self._attention = attention
        self._tower = tower
        # The safetensors file, or the index of its shards.
        self.file = tower.file
        # False where the loader is unknown, and so what it makes of the config is only a guess.
        self.certain = _is_measured(attention)

    @cached_property
    def layers(self) -> int | None:
        """How many are saved, without those that only predict further tokens."""
        depth, layers = self._tower.depth, self._attention.layers
        if not depth or not layers:
            return depth
        blocks = (self._attention.block, self._attention.document.root)
        extra = [
            key.value
            for block in blocks
            for key in block
            if type(key.value) is int and "layers" in key.name and ("nextn" in key.name or "mtp" in key.name)
        ]
        return layers.value if 0 < depth - layers.value <= max(extra, default=0) else depth

    @property
    def depth_differs(self) -> bool:
        built = self._attention.layers
        return bool(built and self.layers and built.value != self.layers)

    @property
    def has_shapes(self) -> bool:
        return bool(self._layer)

    @property
    def width(self) -> int | None:
        return next((side.size for side in _model_sides(self._layer)), None)

    @cached_property
    def mismatches(self) -> list[Mismatch]:
        """The tensors of one layer that the config would build in another shape."""
        return list(_mismatches(self._attention, self._layer))

    @cached_property
    def splits(self) -> list[HeadLayout]:
        """The ways to cut the saved projections into heads, the nearest to the config first."""
        found = list(_splits(self._attention, self._layer))
        usual = [split for split in found if split.head_dim in _USUAL_SIZES or self._changes(split) < 2]
        return sorted(usual or found, key=lambda split: (self._changes(split), abs(split.head_dim - 100)))

    def trained_split(self, before: Earlier | None) -> HeadLayout | None:
        """The one split that is right, if anything tells. The others load too, and give garbage."""
        possible = list(_splits(self._attention, self._layer))
        own, then = split_of(self._attention), split_of(before.attention) if before else None
        if before and then and (then in possible or not self._layer) and before.weights != "changed":
            return then
        if own in possible or not self._layer:
            return own
        if len(possible) == 1:
            return possible[0]
        stated = self._attention.head_dim
        # A stated head size is kept, unless it may itself be the one value that is wrong.
        if not stated or not stated.written or (own and any(split[:2] == own[:2] for split in possible)):
            return None
        return next((split for split in possible if split.head_dim == stated.value), None)

    def _changes(self, split: HeadLayout) -> int:
        """How many written values differ from `split`."""
        attention = self._attention
        quantities = (attention.heads, attention.kv_heads, attention.head_dim)
        return sum(
            bool(quantity and quantity.written and quantity.value != value)
            for quantity, value in zip(quantities, split, strict=True)
        )

    @cached_property
    def _layer(self) -> Layer:
        """The layer to compare with. In a hybrid, kinds of layer share names, so any that fits will do."""
        attention = self._attention
        pruned = attention.block["pruned_heads"].value
        kinds: dict[tuple[tuple[Part, int], ...], Layer] = {}
        for number, layer in self._tower.layers.items():
            if number >= (self.layers or number + 1) or (
                isinstance(pruned, dict) and pruned.get(str(number))
            ):
                continue
            # A layer that borrows its keys from an earlier one says too little.
            if layer.keys() & ({"expanded"} if attention.kv_rank else {"key", "fused"}):
                kinds.setdefault(tuple(sorted((part, saved.size) for part, saved in layer.items())), layer)
        ranked = sorted(kinds.values(), key=lambda layer: len(list(_mismatches(attention, layer))))
        if not ranked:
            return {}
        if self.certain and attention.layers and attention.layer_count == attention.layers.value:
            alike = [layer for layer in ranked if layer.keys() == ranked[0].keys()]
            return next((layer for layer in alike if any(_mismatches(attention, layer))), ranked[0])
        return ranked[0]


def _is_measured(attention: Attention) -> bool:
    """Whether the loader's defaults are known. Otherwise a value that is not written is only a guess."""
    return attention.family.in_transformers and not attention.remote


def split_of(attention: Attention) -> HeadLayout | None:
    heads, kv_heads, head_dim = attention.heads, attention.kv_heads, attention.head_dim
    if "no-kv-repeat" in attention.needs and not attention.kv_rank:
        kv_heads = heads  # Every head has its own keys, whatever the count says.
    return (
        HeadLayout(heads.value, kv_heads.value, head_dim.value) if heads and kv_heads and head_dim else None
    )


def _mismatches(attention: Attention, layer: Layer) -> Iterator[Mismatch]:
    sides = _model_sides(layer)
    # Some projections read more than the width, so any one with the width will do.
    if attention.width and sides and all(side.size != attention.width.value for side in sides):
        yield Mismatch(sides[0].name, sides[0].shape, sides[0].resized(attention.width.value), ("width",))
    for part, allowed, suspects in _expected(attention, layer):
        if part in layer and (saved := layer[part]).size not in allowed:
            yield Mismatch(saved.name, saved.shape, saved.resized(allowed[0]), suspects)


def _model_sides(layer: Layer) -> list[Saved]:
    return [layer[part].turned() for part in ("output", "key", "fused") if part in layer]


def _expected(attention: Attention, layer: Layer) -> Iterator[tuple[Part, list[int], tuple[Role, ...]]]:
    """Per part, the sizes that fit, the usual one first, and the quantities that set it."""
    if not (split := _assumed(attention, layer)):
        return
    heads, kv_heads, head_dim = split
    value_dim = head_dim
    if attention.value_dim and attention.value_dim is not attention.head_dim:
        value_dim = attention.value_dim.value
    elif "expanded" in layer and "output" in layer:
        value_dim = max(layer["output"].size // heads, 1)  # A latent value size that only the loader knows.
    query, key, value = heads * head_dim, kv_heads * head_dim, kv_heads * value_dim
    # A gated query has a second half. The output projection tells it from twice as many heads.
    yield "query", [query, query + heads * value_dim], ("heads", "head_dim")
    yield "output", [heads * value_dim], ("value_dim", "heads")
    yield "per_head", [heads], ("heads",)
    if attention.kv_rank:
        if attention.rotary_dim:
            rotated = (attention.rotary_dim.value, 0)  # Some models leave every few layers unrotated.
            yield "compressed", [attention.kv_rank.value + part for part in rotated], ("kv_rank",)
            expanded = [heads * (head_dim - part + value_dim) for part in rotated]
            yield "expanded", expanded, ("heads", "value_dim")
        return
    yield "key", [key], ("kv_heads", "heads", "head_dim")
    yield "value", [value], ("kv_heads", "heads", "value_dim")
    yield "fused", [query + key + value], ("kv_heads", "heads", "head_dim")
    yield "head_norm", [head_dim, query], ("head_dim", "heads")


def _assumed(attention: Attention, layer: Layer) -> HeadLayout | None:
    """What the config builds. An unknown loader is trusted to supply whatever the config leaves out."""
    split = split_of(attention)
    if not split or _is_measured(attention) or attention.kv_rank:
        return split
    stated = [bool(one and one.written) for one in (attention.heads, attention.kv_heads, attention.head_dim)]
    for other in _splits(attention, layer):
        if all(
            ours == theirs or not written for ours, theirs, written in zip(split, other, stated, strict=True)
        ):
            return other
    return split


def _splits(attention: Attention, layer: Layer) -> Iterator[HeadLayout]:
    size = Counter({part: saved.size for part, saved in layer.items()})
    if "expanded" in layer or size["value"] not in (0, size["key"]):
        # Queries and values have their own head sizes here, and two sizes that agree fix the count.
        head_dim, value_dim = attention.head_dim, attention.value_dim
        if head_dim and value_dim and (heads := size["output"] // value_dim.value):
            kv_heads = size["key"] // head_dim.value or heads
            if (size["query"], size["output"]) == (heads * head_dim.value, heads * value_dim.value):
                yield HeadLayout(heads, kv_heads, head_dim.value)
        return
    query = size["output"] or size["query"]
    key = size["key"] or (size["fused"] - query) // 2
    if query <= 0 or key <= 0 or query % key or size["fused"] not in (0, query + 2 * key):
        return
    for each in divisors(key, near=1):
        if size["head_norm"] in (0, each, query) and size["per_head"] in (0, query // each):
            yield HeadLayout(query // each, key // each, each)
