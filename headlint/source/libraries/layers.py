"""The layers of torch, Flax and MLX."""

from __future__ import annotations

from functools import partial

from headlint.source import sequences, sizes
from headlint.source.events import Naming
from headlint.source.execution import UNSET, Execution
from headlint.source.libraries.arrays.table import axes_in
from headlint.source.libraries.registry import MAKERS, Registry, first
from headlint.source.shapes import ops
from headlint.source.values import (
    Arguments,
    Dictionary,
    Gap,
    Instance,
    Items,
    Layer,
    Native,
    Null,
    Partial,
    Size,
    Tensor,
    Trace,
    Unknown,
    Value,
)

_METHODS = Registry()

MAKERS("Parameter Buffer Param")(first)
_METHODS("to cuda cpu eval train half float bfloat16 requires_grad_")(first)


def _size(run: Execution, call: Arguments, position: int, *names: str) -> Size:
    return ops.dimension(run, call.get(position, *names), call.at)


@MAKERS("Linear")
def _linear(run: Execution, call: Arguments) -> Value:
    inputs = _size(run, call, 0, "in_features", "input_dims")
    return Layer("linear", inputs, _size(run, call, 1, "out_features", "output_dims"), library=call.library)


@MAKERS("Dense LazyLinear")
def _dense(run: Execution, call: Arguments) -> Value:
    name = call.named.get("name")
    outputs = _size(run, call, 0, "features", "out_features")
    return Layer("linear", None, outputs, name if isinstance(name, str) else "", call.library)


def _general(takes_inputs: bool, run: Execution, call: Arguments) -> Value:
    """Build one of Flax's projections from and to several axes, such as heads and head size."""
    inputs = axes_in(call.get(0, "in_features")) if takes_inputs else []
    outputs = call.get(int(takes_inputs), "features", "out_features")
    places = [sizes.whole(one) for one in axes_in(call.get(1 + takes_inputs, "axis", default=Size(-1)))]
    is_plain = places == list(range(-len(places), 0)) and not {"batch_dims", "batch_axis"} & call.named.keys()
    if (
        not is_plain
        or not isinstance(outputs, (Size, Items))
        or (isinstance(outputs, Items) and not sequences.exactly(outputs))
    ):
        return Unknown()
    name, parts = call.named.get("name"), [ops.dimension(run, one, call.at) for one in axes_in(outputs)]
    source = name if isinstance(name, str) else ""

    def project(run: Execution, later: Arguments) -> Value:
        if not (found := ops.locate(run, ops.as_tensor(later.get(0, "inputs")), Size(-len(places)))):
            return Unknown()
        tensor, (start,) = found
        for own, wanted in zip(tensor.dims[start:], inputs, strict=False):
            if isinstance(wanted, Size) and len(inputs) == len(places):
                ops.agree(run, own, wanted, later.at, "this projection")
        trace = Trace(
            source, sizes.product(tensor.dims[start:]), sizes.product(parts), parts[-2] if parts[1:] else None
        )
        return ops.with_dims(tensor, (*tensor.dims[:start], *parts), trace)

    return Native(project)


MAKERS("DenseGeneral")(partial(_general, False))
MAKERS("LinearGeneral")(partial(_general, True))


@MAKERS("LayerNorm RMSNorm")
def _norm(run: Execution, call: Arguments) -> Value:
    shape = call.get(0, "normalized_shape", "dims", "num_features")
    last = sequences.item(sequences.listed(shape), -1) if isinstance(shape, Items) else shape
    # MLX's and Flax's take any size unless they have weights on the last axis.
    # The first argument of linen's is an epsilon.
    unchecked = call.library != "torch" and (
        call.get(2, "affine", "use_scale", default=True) is not True or "feature_axes" in call.named
    )
    if unchecked or not isinstance(last, (Size, Null)) or (call.library == "numpy" and not sizes.whole(last)):
        return Layer("same")
    return Layer("norm", ops.dimension(run, last, call.at))


@MAKERS("Embedding Embed")
def _embedding(run: Execution, call: Arguments) -> Value:
    return Layer(
        "embedding", None, _size(run, call, 1, "embedding_dim", "features", "dims"), library=call.library
    )


def _convolution(rank: int, run: Execution, call: Arguments) -> Value:
    if call.library != "torch":
        return Unknown()
    outputs = _size(run, call, 1, "out_channels")
    kernel, stride, padding, dilation = (
        call.get(index, name, default=Size(default))
        for index, name, default in (
            (2, "kernel_size", 0),
            (3, "stride", 1),
            (4, "padding", 0),
            (5, "dilation", 1),
        )
    )
    reach = ((sizes.whole(kernel) or 0) - 1) * (sizes.whole(dilation) or -1)
    keeps_size = sizes.whole(stride) == 1 and (padding == "same" or sizes.whole(padding) == reach / 2)
    return Native(partial(_convolve, rank, _size(run, call, 0, "in_channels"), outputs, keeps_size))


@MAKERS("Conv")
def _channels_last(run: Execution, call: Arguments) -> Value:
    """Return a convolution of Flax linen, known by a tuple in second place. nnx has a size there."""
    outputs = call.get(0, "features")
    # The last two change no channel. They are asked for so that `strictly` counts them as modelled.
    kernel, *_ = (call.get(*one) for one in enumerate(("kernel_size", "strides", "padding"), 1))
    if not isinstance(outputs, Size) or not (isinstance(kernel, Items) or "features" in call.named):
        return Unknown()
    return Native(lambda run, later: Tensor((outputs,), sequences.axes(Gap()), library="numpy"))


def _convolve(
    rank: int, inputs: Size, outputs: Size, keeps_size: bool, run: Execution, call: Arguments
) -> Value:
    if not (tensor := ops.with_rank(run, ops.as_tensor(call.get(0)), rank + 2)):
        return Unknown()
    ops.agree(run, tensor.dims[1], inputs, call.at, "this convolution")
    positions = tensor.dims[2:] if keeps_size else [sizes.symbol() for _ in range(rank)]
    return Tensor((tensor.dims[0], outputs, *positions), None, Trace("", inputs, outputs))


for _rank in (1, 2, 3):
    MAKERS(f"Conv{_rank}d")(partial(_convolution, _rank))


@MAKERS(
    "Dropout Identity ReLU GELU SiLU Tanh Sigmoid LeakyReLU ELU Mish Softplus Hardswish GroupNorm "
    "BatchNorm1d BatchNorm2d BatchNorm3d InstanceNorm1d InstanceNorm2d"
)
def _same(run: Execution, call: Arguments) -> Value:
    return Layer("same")


@MAKERS("Softmax")
def _softmax(run: Execution, call: Arguments) -> Value:
    return Layer("softmax")


@MAKERS("RoPE")
def _rotary(run: Execution, call: Arguments) -> Value:
    return Layer("rotary", _size(run, call, 0, "dims"))


@MAKERS("Sequential")
def _sequential(run: Execution, call: Arguments) -> Value:
    only = call.get(0) if len(call.positional) == 1 else None
    if isinstance(only, Dictionary):
        return Items(tuple(only.entries.values()) if only.rest == "closed" else (Gap(),), "layers")
    if isinstance(only, Items) and only.kind != "layers":
        return Items(only.items, "layers")
    return Items(call.spread or tuple(call.positional), "layers")


@MAKERS("ModuleList ParameterList")
def _module_list(run: Execution, call: Arguments) -> Value:
    given = call.get(0, "modules")
    return Items(() if given is None else sequences.listed(given), "list")


@MAKERS("ModuleDict")
def _module_dict(run: Execution, call: Arguments) -> Value:
    given = call.get(0, "modules", default=Dictionary())
    return (
        Dictionary(dict(given.entries), rest=given.rest, is_bag=True)
        if isinstance(given, Dictionary)
        else Unknown()
    )


def apply(run: Execution, layer: Layer, call: Arguments) -> Value:
    given = call.get(0, "input", "x", "query", "queries", "src", "tgt", "inputs")
    if layer.kind == "same":
        return given if isinstance(given, (Tensor, Unknown)) else Unknown()
    tensor = ops.as_tensor(given)
    if layer.kind == "softmax":
        return ops.softmax(run, tensor, call.at)
    if layer.kind == "embedding":
        # Tokens come as a batch of sequences, or as one.
        lead = tensor.lead and sequences.axes(Gap())
        return Tensor(
            (*(() if lead else tensor.dims), layer.outputs or sizes.symbol()), lead, library=layer.library
        )
    if not tensor.dims:
        return Unknown()
    last = tensor.dims[-1]
    if layer.kind == "rotary":
        return ops.rotated(run, tensor, layer.inputs or sizes.symbol(), call.at)
    if layer.inputs:
        last = ops.agree(run, last, layer.inputs, call.at, f"`{layer.name}`" if layer.name else "this layer")
    if layer.kind == "linear":
        outputs = layer.outputs or sizes.symbol()
        return Tensor(
            (*tensor.dims[:-1], outputs), tensor.lead, Trace(layer.name, last, outputs), layer.library
        )
    result = ops.resized(tensor, len(tensor.dims) - 1, last)
    return Items((result, Unknown())) if layer.kind == "attention" else result


@_METHODS("register_buffer register_parameter add_module")
def _register_field(run: Execution, call: Arguments) -> Value:
    owner, name, value = call.get(0), call.get(1, "name"), call.get(2, "tensor", "param", "module")
    if isinstance(owner, Instance) and isinstance(name, str):
        run.store(owner.fields, name, value)
        run.log.namings.append(Naming(name, value, call.at))
    elif isinstance(owner, Instance):
        owner.open = True
    return None


@_METHODS("register_forward_hook register_forward_pre_hook")
def _hook(run: Execution, call: Arguments) -> Value:
    """A hook may change what the layer takes and what it gives."""
    if isinstance(layer := call.get(0), Layer):
        layer.inputs = layer.outputs = None
    return run.call(Unknown(), call)


def member(owner: Instance | Layer, name: str) -> Value:
    if isinstance(owner, Layer) and owner.kind == "linear":
        inputs, outputs = owner.inputs or sizes.symbol(), owner.outputs or sizes.symbol()
        if name == "weight" and owner.library != "numpy":
            return Tensor((outputs, inputs), library=owner.library)
        if name in ("in_features", "out_features"):
            return inputs if name == "in_features" else outputs
    if isinstance(owner, Layer) and owner.kind == "norm" and name == "normalized_shape":
        return Items((Gap(), owner.inputs))
    return Partial(Native(_METHODS[name]), (owner,)) if name in _METHODS else UNSET
