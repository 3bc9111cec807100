"""What a repair does to the KV cache and to the number of parameters in attention."""

from collections.abc import Sequence
from dataclasses import replace

from headlint.core.document import KeyPath
from headlint.geometry.attention import Attention
from headlint.geometry.cache import bytes_per_token, readable_size


def described(before: Sequence[Attention], after: Sequence[Attention]) -> str:
    """A parenthesis for a fix's title, or nothing if neither can be sized."""
    change = growth(before, after)
    parameters = f"attention parameters {_percent(change)}" if change and change < 1000 else ""
    facts = "; ".join(filter(None, [_on_cache(before, after), parameters]))
    return f" ({facts})" if facts else ""


def growth(before: Sequence[Attention], after: Sequence[Attention]) -> float:
    """The share by which the projections of the changed models grow. Zero if it is not known."""
    old, new = _parameters(before), _parameters(after)
    changed = [block for block in new if block in old and new[block] != old[block]]
    was, now = (sum(sizes[block] for block in changed) for sizes in (old, new))
    return (now - was) / was if was else 0


def changes_width(before: Sequence[Attention], after: Sequence[Attention]) -> bool:
    """That resizes the embeddings and every other layer too, however little attention grows."""
    old, new = ({(one.block.path, one.width.value) for one in side if one.width} for side in (before, after))
    return not old <= new


def _parameters(geometries: Sequence[Attention]) -> dict[KeyPath, float]:
    sizes: dict[KeyPath, float] = {}
    for one in geometries:
        if one.width and one.heads and one.kv_heads and one.head_dim and one.value_dim and not one.kv_rank:
            heads, pair = one.heads.value, float(one.head_dim.value + one.value_dim.value)
            if one.splits_width and one.value_dim.value == one.head_dim.value:
                pair = 2 * one.stack.head_factor * one.width.value / heads  # What was meant, if it is uneven.
            size = round(one.width.value * (heads + one.kv_heads.value) * pair) * (one.layer_count or 1)
            sizes[one.block.path] = sizes.get(one.block.path, 0) + size
    return sizes


def _percent(share: float) -> str:
    return f"{share:+.0%}" if abs(share) >= 0.01 else f"{share:+.1%}"


def _on_cache(before: Sequence[Attention], after: Sequence[Attention]) -> str:
    old, new = _sizes(before), _sizes(after)
    if not new:
        return ""
    changed = [block for block in new if new[block] != old.get(block)]
    if not changed:
        return "same KV cache"
    was, now = sum(old.get(block, 0) for block in changed), sum(new[block] for block in changed)
    facts = []
    if all(one.cached_layers is not None for one in after if one.block.path in changed):
        facts.append(f"{readable_size(now)} per token")
    if was and now < was * 1000:
        facts.append(_percent((now - was) / was))
    return f"KV cache {', '.join(facts)}" if facts else ""


def _sizes(geometries: Sequence[Attention]) -> dict[KeyPath, int]:
    sizes: dict[KeyPath, int] = {}
    for one in geometries:
        # One layer is enough for a percentage.
        if size := bytes_per_token(one if one.cached_layers is not None else replace(one, cached_layers=1)):
            sizes[one.block.path] = sizes.get(one.block.path, 0) + size
    return sizes
