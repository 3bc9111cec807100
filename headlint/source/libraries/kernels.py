"""Fused attention kernels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from headlint.source import sizes
from headlint.source.execution import Execution
from headlint.source.libraries.registry import Modelled, strictly
from headlint.source.shapes import ops
from headlint.source.values import Arguments, At, Attended, Size, Tensor, Trace, Unknown, Value


class Kernel(NamedTuple):
    # The axis that counts the heads.
    heads_at: int
    # Whether it takes fewer KV heads than query heads, or the parameter that allows it. None if that varies.
    groups: bool | str | None
    # The parameters after the queries, keys and values, in order.
    parameters: str = ""
    # Whether one head stands for any number, as it does in a product.
    broadcasts: bool = False


_KERNELS = {
    "torch.nn.functional.scaled_dot_product_attention": Kernel(
        -3, "enable_gqa", "attn_mask dropout_p is_causal scale enable_gqa", broadcasts=True
    ),
    "torch.nn.attention.flex_attention.flex_attention": Kernel(
        -3, "enable_gqa", "score_mod block_mask scale enable_gqa return_lse kernel_options"
    ),
    "mlx.core.fast.scaled_dot_product_attention": Kernel(-3, True, "scale mask sinks"),
    "mlx_lm.models.base.scaled_dot_product_attention": Kernel(-3, True, "cache scale mask sinks"),
    "jax.nn.dot_product_attention": Kernel(-2, True, "bias mask"),
    "flax.linen.dot_product_attention": Kernel(-2, None, "bias mask broadcast_dropout"),
    "flax.nnx.dot_product_attention": Kernel(-2, None, "bias mask broadcast_dropout"),
    "xformers.ops.memory_efficient_attention": Kernel(-2, None, "attn_bias p scale op"),
}
_FLASH = "dropout_p softmax_scale causal window_size softcap alibi_slopes deterministic"
# Several packages export these under the same names. The order is that of FlashAttention 2.
_BY_NAME = {
    "flash_attn_func": Kernel(-2, True, _FLASH),
    "flash_attn_varlen_func": Kernel(
        -2, True, f"cu_seqlens_q cu_seqlens_k max_seqlen_q max_seqlen_k {_FLASH}"
    ),
}
_TENSORS = (("query", "q", "queries"), ("key", "k", "keys"), ("value", "v", "values"))


def find(path: str) -> Modelled | None:
    kernel = _KERNELS.get(path) or _BY_NAME.get(path.rpartition(".")[2])
    return partial(_by_keyword, kernel) if kernel else None


def _by_keyword(kernel: Kernel, run: Execution, call: Arguments) -> Value:
    """Name the positional arguments, and pass on those that can change the result's shape or scale."""
    parameters = kernel.parameters.split()
    if len(call.positional) > 3 + len(parameters):
        return run.call(Unknown(), call)
    named = dict(zip(parameters, call.positional[3:], strict=False)) | call.named
    read = {"scale", "softmax_scale", "enable_gqa", "return_lse"}
    named = {key: value for key, value in named.items() if key in read or key not in parameters}
    return strictly(partial(_kernel, kernel), run, replace(call, positional=call.positional[:3], named=named))


def _kernel(kernel: Kernel, run: Execution, call: Arguments) -> Value:
    tensors = [ops.as_tensor(call.get(index, *spellings)) for index, spellings in enumerate(_TENSORS)]
    groups: object = kernel.groups
    operation = "this attention"
    if isinstance(kernel.groups, str):
        groups = call.get(3, kernel.groups, default=False)
        operation += f" without `{kernel.groups}`" * (groups is False)
    # With three axes, xFormers takes the heads as part of the batch.
    if "attn_bias" in kernel.parameters and any(not one.lead and len(one.dims) == 3 for one in tensors):
        kernel = kernel._replace(heads_at=-3)
    scale = next((call.named[key] for key in ("scale", "softmax_scale") if key in call.named), None)
    run.use(scale)
    kernel = kernel._replace(groups=groups if isinstance(groups, bool) else None)
    return _attend(run, kernel, tensors, scale, call.at, operation)


def _attend(
    run: Execution, kernel: Kernel, tensors: Sequence[Tensor], scale: Value, at: At, operation: str
) -> Tensor:
    located = [ops.locate(run, one, Size(-3)) for one in tensors]
    if not all(located):
        return ops.blank()
    queries, keys, values = (found[0] for found in located if found)
    head_dim = ops.agree(run, queries.dims[-1], keys.dims[-1], at, "this attention")
    place = kernel.heads_at
    heads = queries.dims[place]
    for count in (keys.dims[place], values.dims[place]):
        if kernel.groups is False and kernel.broadcasts:
            heads = ops.stretched(run, heads, count, at, operation)
        elif kernel.groups is False and sizes.equal(heads, count) is False:
            run.refuse(at, operation, "broadcast", heads, count)
        elif sizes.divides(count, heads) is False:
            run.refuse(at, operation, "divisible", heads, count)
    queries, keys = (
        replace(one, trace=one.trace._replace(heads=one.trace.heads or one.dims[place]))
        for one in (queries, keys)
    )
    scales = queries.trace.scales + keys.trace.scales
    if isinstance(scale, (Size, Unknown)):
        scales += ((ops.as_size(scale), 1),)
    tokens = tuple(one.dims[-2 if place == -3 else -3] for one in (queries, keys))
    run.log.attended.append(Attended(at, queries, keys, head_dim, scales, tokens=tokens, values=values))
    if sizes.whole(queries.dims[place]) == 1:
        queries = ops.resized(queries, len(queries.dims) + place, heads)
    return ops.with_dims(queries, (*queries.dims[:-1], values.dims[-1]), Trace(mixed=True))
