"""The size of the KV cache."""

from headlint.geometry.attention import Attention


def bytes_per_token(attention: Attention, element_bytes: float = 2) -> int | None:
    """Over all the layers that have this geometry."""
    if attention.kv_rank:
        per_layer = attention.kv_rank.value + (attention.rotary_dim.value if attention.rotary_dim else 0)
    elif attention.kv_heads and attention.head_dim and attention.value_dim:
        per_layer = attention.kv_heads.value * (attention.head_dim.value + attention.value_dim.value)
    else:
        return None
    return None if attention.layer_count is None else int(per_layer * attention.layer_count * element_bytes)


def readable_size(size: int) -> str:
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >= 1 << power:
            whole, tenths = divmod((size * 10 + (1 << power - 1)) >> power, 10)
            return f"{whole}.{tenths} {unit}" if tenths else f"{whole} {unit}"
    return f"{size} B"
