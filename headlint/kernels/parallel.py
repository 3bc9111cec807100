"""Which part of a model is shared among GPUs, and what each of them then holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from headlint.geometry.attention import Attention


def kv_heads(attention: Attention) -> int | None:
    """Latent attention expands its cache to one key and value per query head, whatever the config says."""
    count = attention.heads if attention.kv_rank else attention.kv_heads
    return count.value if count else None


def on_one_gpu(attention: Attention, gpus: int) -> Attention | None:
    """The heads that each GPU holds; None if they do not split. KV heads are copied if they are too few."""
    heads, shared = attention.heads, attention.kv_heads
    count = kv_heads(attention) or 1
    if not heads or heads.value % gpus or (count % gpus and gpus % count):
        return None
    shared = shared and replace(shared, value=max(shared.value // gpus, 1))
    return replace(attention, heads=replace(heads, value=heads.value // gpus), kv_heads=shared)


def language_model(found: Sequence[Attention]) -> list[Attention]:
    """The geometries of the largest text model, or of the largest model if none reads text."""
    text = [attention for attention in found if attention.modality == "text"] or list(found)
    largest = max(text, key=_bulk, default=None)
    return [attention for attention in text if largest and attention.block == largest.block]


def _bulk(attention: Attention) -> int:
    width, layers = attention.width, attention.layers
    return (width.value if width else 1) ** 2 * (layers.value if layers else 1)
