"""Puts rows of the table into words, so that a message can never disagree with the data."""

from collections.abc import Sequence

from headlint.kernels.shape import Shape
from headlint.kernels.table import Numbers, Row, Setup


def explain(rows: Sequence[Row], shape: Shape, setup: Setup) -> str:
    """Why none of `rows` takes the shape."""
    if not rows:
        return f"it has no fused kernel for {setup.dtype} {setup.mode} on {setup.gpu}"
    if shape.heads % shape.kv_heads:
        return f"{shape.heads} heads cannot share {shape.kv_heads} KV heads"
    by_kernel: dict[str, list[str]] = {}
    for row in [row for row in rows if _relevant(row, shape)] or rows:
        by_kernel.setdefault(row.kernel, []).append(_sizes(row, shape) + _groups(row, shape))
    return "; ".join(f"{kernel} takes {', and '.join(parts)}" for kernel, parts in by_kernel.items())


def _relevant(row: Row, shape: Shape) -> bool:
    if row.pairs:
        return any(size == shape.head_dim for size, _ in row.pairs)
    for_unequal_sizes = (
        row.sizes.max and isinstance(row.values, Numbers) and row.values.max not in (None, row.sizes.max)
    )
    return row.decode == shape.decode and not (for_unequal_sizes and shape.value_dim == shape.head_dim)


def _sizes(row: Row, shape: Shape) -> str:
    if row.pairs:
        return " or ".join(f"{size} with values of {values}" for size, values in row.pairs)
    text = f"sizes {row.sizes}".strip()
    if shape.head_dim not in row.sizes:
        return text
    if isinstance(row.values, Numbers):
        return text if shape.value_dim in row.values else f"{text} with values {row.values}"
    if shape.value_dim == shape.head_dim:
        return text
    return f"{text} with values {'no wider' if row.values == 'narrower' else 'of the same size'}"


def _groups(row: Row, shape: Shape) -> str:
    group = shape.heads // shape.kv_heads
    return "" if group in row.groups else f" in groups {row.groups} heads per KV head, not {group}"
