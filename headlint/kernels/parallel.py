"""Which numbers of GPUs can share a model's heads."""

from __future__ import annotations

from collections.abc import Sequence

from headlint.geometry.attention import Attention
from headlint.geometry.numbers import divisors


def kv_heads(attention: Attention) -> int | None:
    """Latent attention expands its cache to one key and value per query head, whatever the config says."""
    count = attention.heads if attention.kv_rank else attention.kv_heads
    return count.value if count else None


def splits(attention: Attention, size: int, *, replicates: bool = True) -> bool:
    """A system that `replicates` copies KV heads when there are fewer of them than GPUs."""
    if attention.heads and attention.heads.value % size:
        return False
    shared = kv_heads(attention)
    return not shared or shared % size == 0 or (replicates and size % shared == 0)


def sizes(model: Sequence[Attention], *, replicates: bool = True) -> list[int]:
    """The sizes that work for every geometry of a model, smallest first."""
    heads = next((attention.heads.value for attention in model if attention.heads), None)
    candidates = sorted(divisors(heads, near=1)) if heads else []
    return [size for size in candidates if all(splits(one, size, replicates=replicates) for one in model)]


def language_model(found: Sequence[Attention]) -> list[Attention]:
    """The geometries of the largest text model, or of the largest model if none reads text.

    Engines copy a tower that does not split, or pad its heads, so a tower does not limit the parallel size.
    """
    text = [attention for attention in found if attention.modality == "text"] or list(found)
    largest = max(text, key=_bulk, default=None)
    return [attention for attention in text if largest and attention.block == largest.block]


def _bulk(attention: Attention) -> int:
    width, layers = attention.width, attention.layers
    return (width.value if width else 1) ** 2 * (layers.value if layers else 1)
