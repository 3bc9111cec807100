"""Fused attention kernels."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from headlint.source import shapes, sizes
from headlint.source.execution import Execution
from headlint.source.libraries.registry import Modelled
from headlint.source.values import Arguments, Value


class Layout(NamedTuple):
    # The axis that counts the heads.
    heads_at: int
    # Whether it takes fewer keys than queries; or the keyword that allows it; None if that varies.
    groups: bool | str | None
    scale: str = "scale"
    # Whether one head stands for any number, as it does in a product.
    broadcasts: bool = False


_KERNELS = {
    "torch.nn.functional.scaled_dot_product_attention": Layout(-3, "enable_gqa", broadcasts=True),
    "torch.nn.attention.flex_attention.flex_attention": Layout(-3, "enable_gqa"),
    "mlx.core.fast.scaled_dot_product_attention": Layout(-3, True),
    "mlx_lm.models.base.scaled_dot_product_attention": Layout(-3, True),
    "jax.nn.dot_product_attention": Layout(-2, True),
    "flax.linen.dot_product_attention": Layout(-2, None),
    "flax.nnx.dot_product_attention": Layout(-2, None),
    "xformers.ops.memory_efficient_attention": Layout(-2, None),
}
# Several packages export these, under the same names.
_FLASH = Layout(-2, True, "softmax_scale")
_BY_NAME = {"flash_attn_func": _FLASH, "flash_attn_varlen_func": _FLASH}


def find(path: str) -> Modelled | None:
    layout = _KERNELS.get(path) or _BY_NAME.get(path.rpartition(".")[2])
    return partial(attend, layout) if layout else None


def attend(layout: Layout, run: Execution, call: Arguments) -> Value:
    names = (("query", "q", "queries"), ("key", "k", "keys"), ("value", "v", "values"))
    tensors = [shapes.as_tensor(call.get(index, *spellings)) for index, spellings in enumerate(names)]
    groups: object = layout.groups
    if isinstance(groups, str):
        groups = call.get(99, groups, default=False)
    scale = call.named.get(layout.scale)
    run.use(scale)
    known = groups if isinstance(groups, bool) else None
    if known is False and not layout.broadcasts and all(len(one.dims) >= 3 for one in tensors):
        counts = [one.dims[layout.heads_at] for one in tensors[:2]]
        if 1 in map(sizes.whole, counts) and sizes.equal(*counts) is False:
            run.refuse(call.at, "this attention", "equal", *counts)
    return shapes.attend(run, tensors, scale, call.at, heads_at=layout.heads_at, groups=known)
