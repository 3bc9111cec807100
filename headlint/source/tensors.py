"""Follows queries, keys and values through layers and reshapes, as far as the size of their last axis."""

from __future__ import annotations

import ast
import re
from dataclasses import replace
from typing import TypeGuard

from headlint.source import expressions, names, sites
from headlint.source.frames import Frame
from headlint.source.names import Stream
from headlint.source.parsing import At
from headlint.source.values import (
    OPAQUE,
    Arguments,
    Layer,
    Number,
    Opaque,
    Record,
    Tensor,
    Value,
    Written,
    count,
    last_name,
)

_SAME_SHAPE = {
    *("contiguous", "to", "float", "half", "bfloat16", "type_as", "clone", "detach", "cuda", "unsqueeze"),
    *("masked_fill", "masked_fill_"),
}
_ALLOCATIONS = {"zeros", "empty", "ones", "randn", "rand", "full", "new_zeros", "new_empty"}
_PRODUCTS = {"matmul", "bmm", "einsum", "baddbmm"}
_INPUT_SIZES = ("in_features", "input_size", "input_dim", "normalized_shape", "hidden_size", "dim")
# In an einops pattern, the axes that the input's last one is split into.
_LAST_GROUP = re.compile(r"\(([\w ]+)\) *->")
_TENSOR_NAMES: dict[str, Stream] = dict.fromkeys(
    ("attn_output", "attention_output", "attn_out", "context_layer"), "out"
)


def hinted(name: str) -> Value:
    """A tensor if the name is that of one of attention's, or else None."""
    stream = _TENSOR_NAMES.get(name) or names.stream_of(name)
    if stream is None:
        return None
    plain = set(names.words(name)) <= {
        "q",
        "k",
        "v",
        "xq",
        "xk",
        "xv",
        "query",
        "key",
        "value",
        "states",
        "layer",
    }
    return Tensor(stream) if plain or name in _TENSOR_NAMES else None


def weight(key: str) -> Value:
    """What a state dict holds under `key`."""
    stream = names.stream_of(key) if key.endswith((".weight", ".bias")) and "norm" not in key else None
    return Tensor(stream, is_unrepeated=True) if stream in ("k", "v") else OPAQUE


def picked_weight(test: ast.expr) -> Value:
    """What a converter has in hand under `if "k_proj" in name`."""
    parts = list(ast.walk(test))
    if any(isinstance(part, ast.Not | ast.NotIn | ast.NotEq) for part in parts):
        return OPAQUE
    texts = [part.value for part in parts if isinstance(part, ast.Constant) and type(part.value) is str]
    streams = {names.stream_of(text) for text in texts if {"proj", "wq", "wk", "wv"} & {*names.words(text)}}
    is_grouped = streams and streams <= {"k", "v"}
    return Tensor("k" if "k" in streams else "v", is_unrepeated=True) if is_grouped else OPAQUE


def is_linear(name: str) -> bool:
    return "Linear" in name or name == "Dense"


def make_layer(frame: Frame, name: str, arguments: Arguments) -> Layer | None:
    is_norm = "Norm" in name and "Group" not in name
    if not (is_norm or is_linear(name)) or "QKV" in name or "Merged" in name:
        return None
    # Wrappers may take the config first.
    first = next((index for index, (v, _) in enumerate(arguments.positional) if not isinstance(v, Record)), 0)
    takes = arguments.find(first, *_INPUT_SIZES)
    gives = takes if is_norm else arguments.find(first + 1, "out_features", "output_size", "output_dim")
    if name == "Dense" and not gives and (gives := arguments.find(0, "features", "units")):
        takes = OPAQUE, gives[1]  # Flax and Keras infer the input size.
    if not takes or not gives or isinstance(takes[0], Record | Tensor):
        return None
    for value, place in (takes, gives):
        sites.use(frame, value, fails_at=place.value)
    layer = Layer(is_norm, takes[0], gives[0], takes[1].value, gives[1].value, frame)
    if frame.instance:
        frame.instance.layers.append(layer)
    return layer


def name_layer(frame: Frame, layer: Layer, name: str) -> None:
    if not layer.name:
        layer.name, layer.stream = name, names.stream_of(name)
        # An adapter has to fit the model's projection, whatever else its class holds.
        stands_alone = not frame.instance or "lora" in names.words(name)
        if stands_alone and not layer.is_norm and layer.stream and name not in ("out", "o"):
            _judge(layer)


def judge_layers(frame: Frame, instance: Record) -> None:
    """Look at the projections and norms of a finished instance, if together they make attention."""
    streams = {layer.stream for layer in instance.layers if not layer.is_norm}
    projects = streams & {"q", "qkv"} and streams & {"k", "kv", "qkv"} and "heads" in instance.reads
    if projects or {"heads", "head_dim"} <= instance.reads:
        for name, value in instance.fields.items():
            if names.is_scale(name) and isinstance(value, Number) and (projects or value.power("width") < 0):
                sites.scaled(replace(frame, instance=instance), value)
    if not projects:
        return
    derives = _derives(instance)
    for layer in instance.layers:
        if layer.stream in ("q", "out"):
            if not derives and (not layer.is_norm or (layer.stream == "q" and "head_dim" in instance.reads)):
                _judge(layer)
        elif layer.stream and not sites.is_plain_by_design(layer.frame, instance):
            _judge(layer)


def _derives(instance: Record | None) -> bool:
    """Code that takes width / heads for the head size is right to take the width for all heads."""
    values = [*instance.fields.values(), *(layer.gives for layer in instance.layers)] if instance else []
    doubts = (doubt for value in values if isinstance(value, Number) for doubt in value.doubts)
    return any(doubt.holds == "width / heads" for doubt in doubts)


def _judge(layer: Layer, fails_at: At | None = None) -> None:
    assert layer.stream
    size, at = (layer.takes, layer.takes_at) if layer.stream == "out" else (layer.gives, layer.gives_at)
    if isinstance(size, tuple) and size:
        size = size[0]
    whole = {"kv": 2, "qkv": 3}.get(layer.stream, 1)
    if isinstance(size, Number) and (size.times == whole or (whole == 1 and size.power("heads") == 1)):
        sites.sized(layer.frame, size, layer.stream, f"`{layer.name}`", at, fails_at)


def apply_layer(frame: Frame, layer: Layer, tensor: Value, at: At) -> Value:
    if isinstance(tensor, Tensor) and tensor.layer and _is_stream(tensor.stream):
        subject, certain = f"`{layer.name}`", at if not frame.unsure else None
        if tensor.stream == "out":
            if _is_width(layer.takes) and not _is_width(tensor.last) and not _derives(frame.instance):
                sites.sized(layer.frame, layer.takes, "out", subject, layer.takes_at, certain)
        elif layer.is_norm and _differ(layer.takes, tensor.last) and not tensor.split:
            sites.sized(layer.frame, layer.takes, tensor.stream, subject, layer.takes_at, certain)
    if layer.is_norm:
        return tensor if isinstance(tensor, Tensor) else OPAQUE
    size = layer.gives if isinstance(layer.gives, Number) else None
    return Tensor(layer.stream, size, layer=layer) if layer.stream not in (None, "out") else OPAQUE


def _is_stream(stream: object) -> TypeGuard[Stream]:
    return stream not in (None, "scores")


def _is_width(value: Value) -> bool:
    return isinstance(value, Number) and value.is_product(width=1) and value.times == 1


def _is_heads(value: Value) -> bool:
    return isinstance(value, Number) and value.is_product(heads=1)


def _differ(first: Value, second: Value) -> bool:
    return bool(count(first) and count(second) and count(first) != count(second))


def method(frame: Frame, tensor: Tensor, name: str, arguments: Arguments, at: At) -> Value:
    if name in ("view", "reshape", "unflatten"):
        sizes = _sizes(arguments)[name == "unflatten" :]
        sites.use(frame, sizes, fails_at=at)
        return _reshaped(frame, tensor, _sizes_in(sizes), at)
    if name == "repeat_interleave":
        return replace(tensor, last=tensor.last if tensor.split else None, is_unrepeated=False)
    if name in _SAME_SHAPE:
        return tensor
    if name == "size":
        shape = attribute(tensor, "shape")
        index = arguments.value(0, "dim")
        return shape if not arguments.values() else shape[-1] if getattr(index, "value", 0) == -1 else OPAQUE
    if name in ("transpose", "permute", "swapaxes"):
        axes = [getattr(axis, "value", None) for axis in _sizes(arguments)]
        if name == "permute":
            stays = axes[-1:] == [len(axes) - 1]
        else:
            stays = all(axis in (0, 1, -2, -3) or (axis == 2 and tensor.split) for axis in axes)
        return tensor if stays else replace(tensor, last=None)
    if name in ("chunk", "split", "unbind"):
        sites.use(frame, tuple(arguments.values()), fails_at=at)
        parts: tuple[Stream, ...] = ("q", "k", "v") if tensor.stream == "qkv" else ()
        return tuple(Tensor(part, layer=tensor.layer) for part in parts) or OPAQUE
    arguments.positional.insert(0, (tensor, Written(at, at)))
    return function(frame, name, arguments, at)


def attribute(tensor: Tensor, name: str) -> Value:
    if name == "shape":
        return (..., tensor.last or OPAQUE)
    return replace(tensor, last=None) if name in ("T", "mT") else OPAQUE


def _sizes(arguments: Arguments) -> tuple[Value, ...]:
    return _sizes_in(tuple(value for value, _ in arguments.positional))


def _sizes_in(sizes: tuple[Value, ...]) -> tuple[Value, ...]:
    return sizes[0] if len(sizes) == 1 and isinstance(sizes[0], tuple) else sizes


def _reshaped(frame: Frame, tensor: Tensor, sizes: tuple[Value, ...], at: At) -> Tensor:
    last = sizes[-1] if sizes and isinstance(sizes[-1], Number) and sizes[-1].value != -1 else None
    heads = sizes[-2] if len(sizes) > 1 and isinstance(sizes[-2], Number) else None
    certain = at if tensor.layer and not frame.unsure else None
    if tensor.is_unrepeated and _is_stream(tensor.stream):
        for size in sizes:
            if _is_heads(size) and not _is_plain(frame):
                subject = f"this view of the {'keys' if tensor.stream == 'k' else 'values'}"
                sites.sized(frame, size, tensor.stream, subject, sites.unless_plain(size, at))
    elif tensor.stream == "out":
        if _is_width(last) and _takes_stated_size(frame):
            sites.sized(frame, last, "out", "the merged heads", fails_at=certain)
    elif heads and last and tensor.layer and not tensor.split:
        _check_split(frame, tensor, heads, last, certain)
    elif not last:
        _check_groups(frame, tensor, heads, at)
    by_heads = heads is not None and bool(heads.power("heads") or heads.power("kv_heads"))
    if by_heads and last:
        sites.named(frame, "head_dim", last, at)
    split = (
        by_heads
        or len(sizes) > 3
        or bool(last and (last.is_product(head_dim=1) or last.is_product(width=1, heads=-1)))
    )
    return Tensor(tensor.stream, last, split, tensor.layer)


def _is_plain(frame: Frame) -> bool:
    return frame.instance is not None and sites.is_plain_by_design(frame, frame.instance)


def split_fused(frame: Frame, targets: list[str], call: ast.Call) -> None:
    """`q, k, v = fused.split(sizes)`."""
    if list(map(names.stream_of, targets)) != ["q", "k", "v"] or _is_plain(frame):
        return
    position = last_name(call.func.value) == "torch" if isinstance(call.func, ast.Attribute) else 0
    sizes = expressions.evaluate(frame, call.args[position]) if position < len(call.args) else None
    for size in sizes[1:] if isinstance(sizes, tuple) else (sizes,):
        if isinstance(size, Number) and size.times == 1 and not _derives(frame.instance):
            sites.sized(frame, size, "k", "this part of the fused projection", frame.at(call.args[position]))


def _takes_stated_size(frame: Frame) -> bool:
    reads = frame.instance.reads if frame.instance else frame.reads
    return "head_dim" in reads and not _derives(frame.instance)


def _check_split(frame: Frame, tensor: Tensor, heads: Number, size: Number, certain: At | None) -> None:
    """A projection is viewed as heads. If the two disagree, one of them is sized by the wrong quantity."""
    layer, whole = tensor.layer, (count(heads) or 0) * (count(size) or 0)
    if not layer or tensor.last is not layer.gives or not _differ(Number(whole), tensor.last):
        return
    if (
        tensor.stream in ("k", "v")
        and heads.is_product(heads=1)
        and tensor.last
        and tensor.last.power("kv_heads")
    ):
        sites.sized(frame, heads, tensor.stream, f"the view of `{layer.name}`", fails_at=certain)
    elif heads.factors:
        _judge(layer, certain)


def _check_groups(frame: Frame, tensor: Tensor, heads: Value, at: At) -> None:
    """A projection is split into `heads`, of whatever size results. That seldom fails on the spot."""
    layer, last = tensor.layer, tensor.last
    is_grouped = layer and last and last is layer.gives and last.power("kv_heads")
    if layer and is_grouped and tensor.stream in ("k", "v") and _is_heads(heads):
        sites.sized(frame, heads, tensor.stream, f"the view of `{layer.name}`", sites.unless_plain(heads, at))


def operate(frame: Frame, op: ast.operator, left: Value, right: Value) -> Value:
    if isinstance(op, ast.MatMult):
        return _product([left, right])
    tensor, other = (left, right) if isinstance(left, Tensor) else (right, left)
    if isinstance(op, ast.Mult | ast.Div) and tensor.stream in ("q", "k", "scores"):
        sites.scaled(frame, other, tensor.last if tensor.split or tensor.stream == "scores" else None)
    sites.use(frame, other)
    # A residual sum is as wide as the model.
    return OPAQUE if tensor.stream == "out" and isinstance(op, ast.Add) else tensor


def _product(values: list[Value]) -> Value:
    tensors = {value.stream: value for value in values if isinstance(value, Tensor)}
    if "v" in tensors:
        return Tensor("out", layer=tensors["v"].layer)
    return Tensor("scores", tensors["q"].last) if "q" in tensors else OPAQUE


def function(frame: Frame, name: str, arguments: Arguments, at: At) -> Value:
    """What a call that cannot be followed does to the tensors and numbers that it is given."""
    values = arguments.values()
    if name in _ALLOCATIONS or name in ("view", "reshape"):
        sizes = _sizes(arguments) if name != "full" else _sizes_in((arguments.value(0, "size"),))
        sites.use(frame, sizes, fails_at=at)
        if name in _ALLOCATIONS:
            return Tensor(shape=sizes)
    # A helper that is told the key, as in `find(config, "head_dim", quotient)`, may not use the number.
    keys = (key for value in values for key in (value if isinstance(value, tuple) else (value,)))
    if not any(isinstance(key, str) and names.is_head_size(key) for key in keys):
        for value in values:
            sites.use(frame, value)
    if name == "register_buffer" and isinstance(label := arguments.value(0), str):
        sites.named(frame, label, arguments.value(1), at)
    elif name == "Sequential" and [type(value) is Layer for value in values].count(True) == 1:
        return values[0] if isinstance(values[0], Layer) else OPAQUE
    elif name in ("k_proj", "v_proj"):  # A layer that a base class made.
        return Tensor(names.stream_of(name), is_unrepeated=True)
    tensors = [value for value in values if isinstance(value, Tensor) and value.stream]
    streams = {tensor.stream for tensor in tensors}
    if name == "softmax":
        sites.scaled(frame, arguments.value(0, "input"))
    elif "q" in streams or "attention" in name.lower() or "attn" in name.lower():
        query = next((tensor.last for tensor in tensors if tensor.stream == "q" and tensor.split), None)
        for key, (value, _) in arguments.named.items():
            if names.is_scale(key):
                sites.scaled(frame, value, query)
    if name == "rearrange" and len(tensors) == 1 and isinstance(pattern := arguments.value(1), str):
        for axis in "".join(_LAST_GROUP.findall(pattern)).split():
            _check_groups(frame, tensors[0], arguments.keyword(axis), at)
    if name in _PRODUCTS:
        return _product(values)
    if streams >= {"q", "v"}:
        # A module of its own, such as nn.MultiheadAttention, may have projected the heads back already.
        is_kernel = name.startswith(("scaled_dot_product", "flash_")) or any(one.split for one in tensors)
        return _product(values) if is_kernel else OPAQUE
    if len(tensors) == 2 and len(streams) == 2:  # Rotary embedding, or a cache.
        return tuple(replace(tensor, last=tensor.last if tensor.split else None) for tensor in tensors)
    if len(tensors) == 1 and (tensors[0].stream != "out" or name in ("flatten", "rearrange", "dropout")):
        return Tensor(tensors[0].stream, layer=tensors[0].layer)
    return OPAQUE


def first_input(instance: Record) -> Value:
    """What `forward` is given: as wide as its query projection takes."""
    for layer in instance.layers:
        if layer.stream in ("q", "qkv") and not layer.is_norm and isinstance(layer.takes, Number):
            return Tensor(last=layer.takes)
    return Opaque()
