"""What a repair does to the KV cache."""

from collections.abc import Sequence
from dataclasses import replace

from headlint.core.document import KeyPath
from headlint.geometry.attention import Attention
from headlint.geometry.cache import bytes_per_token, readable_size


def on_cache(before: Sequence[Attention], after: Sequence[Attention]) -> str:
    """A parenthesis for a fix's title, or nothing if the cache cannot be sized."""
    old, new = _sizes(before), _sizes(after)
    if not new:
        return ""
    changed = [block for block in new if new[block] != old.get(block)]
    if not changed:
        return " (same KV cache)"
    was, now = sum(old.get(block, 0) for block in changed), sum(new[block] for block in changed)
    facts = []
    if all(one.cached_layers is not None for one in after if one.block.path in changed):
        facts.append(f"{readable_size(now)} per token")
    if was and now < was * 1000:
        growth = (now - was) / was
        facts.append(f"{growth:+.0%}" if abs(growth) >= 0.01 else f"{growth:+.1%}")
    return f" (KV cache {', '.join(facts)})" if facts else ""


def _sizes(geometries: Sequence[Attention]) -> dict[KeyPath, int]:
    sizes: dict[KeyPath, int] = {}
    for one in geometries:
        # One layer is enough for a percentage.
        if size := bytes_per_token(one if one.cached_layers is not None else replace(one, cached_layers=1)):
            sizes[one.block.path] = sizes.get(one.block.path, 0) + size
    return sizes
