"""Tensor operations of torch, NumPy, JAX and MLX. A method is the function with its tensor first."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial

from headlint.source import sequences, shapes, sizes
from headlint.source.execution import UNSET, Execution
from headlint.source.interpreter import operators
from headlint.source.libraries import einops
from headlint.source.libraries.registry import Modelled, Registry, first
from headlint.source.values import (
    Arguments,
    Gap,
    Items,
    Native,
    Null,
    Partial,
    Size,
    Tensor,
    Trace,
    Unknown,
    Value,
)

OPERATIONS = Registry()

KEEP_NUMBERS = {
    *[
        "to",
        "type",
        "float",
        "double",
        "half",
        "cuda",
        "cpu",
        "item",
        "detach",
        "astype",
        "type_as",
        "clone",
        "bfloat16",
    ]
}
_KEEP_SHAPE = [
    "contiguous",
    "int",
    "long",
    "bool",
    "numpy",
    "requires_grad_",
    "copy_",
    "fill_",
    "zero_",
    "uniform_",
    "normal_",
    "masked_fill",
    "masked_fill_",
    "clamp",
    "clamp_",
    "clamp_min",
    "clamp_max",
    "clip",
    "nan_to_num",
    "dropout",
    "tril",
    "triu",
    "tril_",
    "triu_",
    "abs",
    "neg",
    "negative",
    "tanh",
    "sigmoid",
    "relu",
    "gelu",
    "silu",
    "swish",
    "elu",
    "softplus",
    "leaky_relu",
    "exp",
    "log",
    "cos",
    "sin",
    "square",
    "cumsum",
    "flip",
    "roll",
    "conj",
    "normalize",
    "stop_gradient",
    "asarray",
    "ascontiguousarray",
    "real",
    "imag",
    "round",
    "floor",
    "ceil",
    "sign",
    "logical_not",
    "isnan",
    "index_copy_",
    "scatter_",
    "with_sharding_constraint",
]
# An unknown value that has one of these is taken for a tensor.
_TELLING = {
    *[
        "view",
        "reshape",
        "transpose",
        "permute",
        "swapaxes",
        "unflatten",
        "flatten",
        "chunk",
        "unbind",
        "unsqueeze",
        "squeeze",
        "expand",
    ],
    *["repeat_interleave", "softmax", "matmul", "size", "split"],
}
_AXIS = ("dim", "axis")


def member(run: Execution, owner: Tensor | Unknown, name: str) -> Value:
    if OPERATIONS.get(name) is first:
        return owner if name in ("real", "imag") else Partial(Native(first), (owner,))
    if isinstance(owner, Unknown) and name in ("update", "update_and_fetch"):
        return Partial(Native(_cached), (owner,))
    if (
        isinstance(owner, Unknown)
        and not owner.tensor
        and name not in _TELLING
        and name not in ("shape", "mT")
    ):
        return UNSET
    tensor = shapes.as_tensor(owner)
    library = tensor.library or run.frame.module.library
    if name == "shape":
        return shapes.shape_of(tensor)
    if name == "ndim":
        return _rank(tensor)
    if name == "data":
        return tensor
    if name == "mT" or (name == "T" and len(tensor.dims) == 2 and not tensor.lead):
        return _swapped(run, tensor, Size(-1), Size(-2))
    if name in OPERATIONS and (name != "size" or library == "torch"):
        return Partial(Native(OPERATIONS[name], library), (owner,))
    return Unknown(name) if isinstance(owner, Tensor) else UNSET


def _cached(run: Execution, call: Arguments) -> Value:
    """A cache of transformers or mlx-lm hands back the keys and values that it is given, longer."""
    pair = [one for one in call.positional[1:3] if isinstance(one, Tensor)]
    if len(pair) < 2:
        for value in (*call.positional[1:], *call.named.values()):
            run.use(value)
        return Unknown()
    found = [shapes.as_tensor(one) for one in pair]
    return Items(
        tuple(
            shapes.resized(one, len(one.dims) - 2, sizes.symbol()) if one.dims[2:] else Unknown()
            for one in found
        )
    )


def _tensor(call: Arguments) -> Tensor:
    return shapes.as_tensor(call.get(0, "input", "x", "a", "tensor"))


def _shape(call: Arguments, start: int, *names: str) -> sequences.Run:
    """Sizes that are given one by one, or as one sequence."""
    given = (call.spread or tuple(call.positional))[start:] or (call.get(start, *names),)
    if isinstance(given[0], Items):
        return sequences.listed(given[0])
    alone = len(given) == 1 and not isinstance(given[0], Size | Gap)
    return (Gap(),) if alone else given


def _rank(tensor: Tensor) -> Value:
    return sizes.symbol() if tensor.lead else Size(len(tensor.dims))


def _on_axis(position: int, default: int | None) -> Callable[[Callable[..., Value]], Modelled]:
    """For an operation on one axis. It is given the tensor and that axis's place in it."""

    def wrap(function: Callable[..., Value]) -> Modelled:
        def located(run: Execution, call: Arguments) -> Value:
            axis = call.get(position, *_AXIS, default=None if default is None else Size(default))
            found = shapes.locate(run, _tensor(call), axis)
            return (
                function(run, call, found[0], found[1][0]) if found else Unknown(_tensor(call).trace.source)
            )

        return located

    return wrap


OPERATIONS(" ".join([*_KEEP_SHAPE, *KEEP_NUMBERS]))(first)


@OPERATIONS("tensor array as_tensor FloatTensor from_numpy")
def _converted(run: Execution, call: Arguments) -> Value:
    value = call.get(0, "data")
    items = sequences.exactly(value) if isinstance(value, Items) else [value]
    return items[0] if items and len(items) == 1 and isinstance(items[0], Size | Tensor) else Unknown()


def _power(exponent: float | None, run: Execution, call: Arguments) -> Value:
    base = call.get(0)
    if isinstance(base, Tensor):
        return base
    return operators.binary(run, "**", base, call.get(1) if exponent is None else Size(exponent), call.at)


def _operator(sign: str, run: Execution, call: Arguments) -> Value:
    return operators.binary(run, sign, call.get(0), call.get(1, "other", "mat2"), call.at)


for _names, _exponent in {"sqrt": 0.5, "rsqrt": -0.5, "pow power": None}.items():
    OPERATIONS(_names)(partial(_power, _exponent))
for _names, _sign in {
    "add add_ maximum minimum polar complex": "+",
    "sub sub_ subtract": "-",
    "mul mul_ multiply": "*",
    "div div_ divide true_divide": "/",
    "matmul bmm mm": "@",
}.items():
    OPERATIONS(_names)(partial(_operator, _sign))


@OPERATIONS("where")
def _where(run: Execution, call: Arguments) -> Value:
    options = [one for one in call.positional if isinstance(one, Tensor)]
    if len(call.positional) != 3 or not options:
        return Unknown()
    result = options[0]
    for other in (one for one in call.positional if one is not result):
        result = operators.elementwise(run, "+", result, other, call.at)
    return result


@OPERATIONS("baddbmm")
def _added_product(run: Execution, call: Arguments) -> Value:
    left, right = (shapes.as_tensor(call.get(n, f"batch{n}")) for n in (1, 2))
    result, factor = shapes.multiply(run, left, right, call.at), call.named.get("alpha")
    return shapes.scaled(result, factor, 1) if isinstance(factor, Size) else result


@OPERATIONS("einsum")
def _einsum(run: Execution, call: Arguments) -> Value:
    pattern, operands = call.get(0), call.positional[1:]
    if operands and isinstance(operands[0], Items):
        operands = sequences.exactly(operands[0]) or []
    if not isinstance(pattern, str):
        return Unknown()
    spaced = " ".join(pattern.replace(" ", "")).replace("- >", "->").replace(". . .", "...")
    return einops.contract(run, spaced, operands, call.at)


@OPERATIONS("outer")
def _outer(run: Execution, call: Arguments) -> Value:
    ends = [shapes.as_tensor(call.get(n)) for n in (0, 1)]
    return Tensor(
        tuple(one.dims[0] if len(one.dims) == 1 and not one.lead else sizes.symbol() for one in ends)
    )


@OPERATIONS("softmax")
def _softmax(run: Execution, call: Arguments) -> Value:
    return shapes.softmax(run, _tensor(call), call.at)


@OPERATIONS("layer_norm rms_norm")
def _norm(run: Execution, call: Arguments) -> Value:
    tensor, shape = _tensor(call), call.get(1, "normalized_shape", "weight")
    items = sequences.listed(shapes.shape_of(shape) if isinstance(shape, Tensor) else shape)
    if tensor.dims and items and isinstance(last := items[-1], Size):
        shapes.agree(run, tensor.dims[-1], last, call.at, "this norm")
    return tensor


@OPERATIONS("linear")
def _linear(run: Execution, call: Arguments) -> Value:
    tensor, weight = _tensor(call), shapes.with_rank(run, shapes.as_tensor(call.get(1, "weight")), 2)
    if not weight or not tensor.dims:
        return Unknown()
    inputs = shapes.agree(run, tensor.dims[-1], weight.dims[1], call.at, "this projection")
    return shapes.with_dims(tensor, (*tensor.dims[:-1], weight.dims[0]), Trace("", inputs, weight.dims[0]))


@OPERATIONS("size")
def _size(run: Execution, call: Arguments) -> Value:
    shape, axis = shapes.shape_of(_tensor(call)), call.get(1, "dim")
    return shape if axis is None else operators.subscript(run, shape, axis, call.at)


@OPERATIONS("dim")
def _dim(run: Execution, call: Arguments) -> Value:
    return _rank(_tensor(call))


@OPERATIONS("zeros ones empty randn rand")
def _allocate(run: Execution, call: Arguments) -> Value:
    shape = _shape(call, 0, "size", "shape")
    if call.library != "torch" and not isinstance(call.get(0, "shape"), Items):
        shape = shape[:1]
    tensor = shapes.allocate(run, shape, call.at)
    tensor.library = call.library
    return tensor


@OPERATIONS("full")
def _full(run: Execution, call: Arguments) -> Value:
    return shapes.allocate(run, sequences.listed(call.get(0, "size", "shape")), call.at)


@OPERATIONS("new_zeros new_ones new_empty")
def _allocate_beside(run: Execution, call: Arguments) -> Value:
    return shapes.allocate(run, _shape(call, 1, "size"), call.at)


@OPERATIONS("zeros_like ones_like empty_like randn_like rand_like full_like")
def _alike(run: Execution, call: Arguments) -> Value:
    return shapes.with_dims(_tensor(call), _tensor(call).dims, Trace())


@OPERATIONS("arange")
def _arange(run: Execution, call: Arguments) -> Value:
    bounds = [call.get(0, "start"), call.get(1, "end", "stop"), call.get(2, "step")]
    for bound in bounds:
        run.use(bound)
        if isinstance(bound, Null):
            run.lacks_value(call.at, bound)
    start, stop = (Size(0), bounds[0]) if bounds[1] is None else bounds[:2]
    length = shapes.as_size(stop)
    if sizes.whole(start) != 0:
        length = sizes.compute("-", length, shapes.as_size(start))
    if bounds[2] is not None:
        length = sizes.compute("ceil", length, shapes.as_size(bounds[2]))
    known = sizes.number(length)
    return Tensor(
        (length if known is None or (type(known) is int and known >= 0) else sizes.symbol(),),
        library=call.library,
    )


@OPERATIONS("view reshape")
def _reshape(run: Execution, call: Arguments) -> Value:
    return shapes.reshape(run, _tensor(call), _shape(call, 1, "shape", "size", "newshape"), call.at)


@OPERATIONS("view_as reshape_as")
def _reshape_as(run: Execution, call: Arguments) -> Value:
    return shapes.reshape(run, _tensor(call), shapes.shape_of(shapes.as_tensor(call.get(1))).items, call.at)


@OPERATIONS("unflatten")
@_on_axis(1, None)
def _unflatten(run: Execution, call: Arguments, tensor: Tensor, place: int) -> Value:
    parts = sequences.exactly(call.get(2, "sizes", "shape"))
    return shapes.cut(run, tensor, place, parts, call.at) if parts else Unknown()


@OPERATIONS("flatten")
def _flatten(run: Execution, call: Arguments) -> Value:
    ends = (
        call.get(1, "start_dim", "start_axis", default=Size(0)),
        call.get(2, "end_dim", "end_axis", default=Size(-1)),
    )
    if not (found := shapes.locate(run, _tensor(call), *ends)) or found[1][0] > found[1][1]:
        return shapes.blank(_tensor(call))
    tensor, (start, end) = found
    merged = sizes.product(tensor.dims[start : end + 1])
    return shapes.with_dims(tensor, (*tensor.dims[:start], merged, *tensor.dims[end + 1 :]))


@OPERATIONS("view_as_complex")
def _as_complex(run: Execution, call: Arguments) -> Value:
    return shapes.with_dims(_tensor(call), _tensor(call).dims[:-1])


@OPERATIONS("view_as_real")
def _as_real(run: Execution, call: Arguments) -> Value:
    return shapes.with_dims(_tensor(call), (*_tensor(call).dims, Size(2)))


def _swapped(run: Execution, tensor: Tensor, one: Value, other: Value) -> Tensor:
    if not (found := shapes.locate(run, tensor, one, other)):
        return shapes.blank(tensor)
    tensor, (first_place, second_place) = found
    dims = list(tensor.dims)
    dims[first_place], dims[second_place] = dims[second_place], dims[first_place]
    return shapes.with_dims(tensor, dims)


@OPERATIONS("swapaxes swapdims")
def _swap(run: Execution, call: Arguments) -> Value:
    return _swapped(run, _tensor(call), call.get(1, "dim0", "axis1"), call.get(2, "dim1", "axis2"))


@OPERATIONS("t")
def _t(run: Execution, call: Arguments) -> Value:
    matrix = shapes.with_rank(run, _tensor(call), 2)
    return _swapped(run, matrix, Size(0), Size(1)) if matrix else Unknown()


@OPERATIONS("transpose")
def _transpose(run: Execution, call: Arguments) -> Value:
    is_pair = len(call.positional) == 3 or "dim1" in call.named
    return (_swap if is_pair and call.library == "torch" else _permute)(run, call)


@OPERATIONS("permute permute_dims")
def _permute(run: Execution, call: Arguments) -> Value:
    order = _shape(call, 1, "dims", "axes")
    places: list[Value] = [one for one in order if isinstance(one, Size)]
    tensor = shapes.with_rank(run, _tensor(call), len(order)) if len(places) == len(order) else None
    found = tensor and shapes.locate(run, tensor, *places)
    return (
        shapes.with_dims(found[0], [found[0].dims[n] for n in found[1]])
        if found
        else shapes.blank(_tensor(call))
    )


@OPERATIONS("moveaxis movedim")
def _move(run: Execution, call: Arguments) -> Value:
    if not (found := shapes.locate(run, _tensor(call), call.get(1, "source"), call.get(2, "destination"))):
        return shapes.blank(_tensor(call))
    dims = list(found[0].dims)
    dims.insert(found[1][1], dims.pop(found[1][0]))
    return shapes.with_dims(found[0], dims)


def _inserted(run: Execution, tensor: Tensor, axis: Value, size: Size) -> Tensor:
    if not (found := shapes.locate(run, tensor, axis, spare=1)):
        # Before the axes that are known, which stay the last.
        early = tensor.lead and sizes.whole(axis) == 0
        return Tensor(tensor.dims, shapes.blank().lead, tensor.trace) if early else shapes.blank(tensor)
    tensor, (place,) = found
    return shapes.with_dims(tensor, (*tensor.dims[:place], size, *tensor.dims[place:]))


@OPERATIONS("unsqueeze expand_dims")
def _unsqueeze(run: Execution, call: Arguments) -> Value:
    return _inserted(run, _tensor(call), call.get(1, *_AXIS), Size(1))


def _without(tensor: Tensor, place: int) -> Tensor:
    return shapes.with_dims(tensor, (*tensor.dims[:place], *tensor.dims[place + 1 :]))


@OPERATIONS("squeeze")
@_on_axis(1, None)
def _squeeze(run: Execution, call: Arguments, tensor: Tensor, place: int) -> Value:
    size = sizes.whole(tensor.dims[place])
    return shapes.blank(tensor) if size is None else _without(tensor, place) if size == 1 else tensor


@OPERATIONS("sum mean amax amin logsumexp var std")
@_on_axis(1, None)
def _reduce(run: Execution, call: Arguments, tensor: Tensor, place: int) -> Value:
    kept = call.named.get("keepdim", call.named.get("keepdims", False))
    if not isinstance(kept, bool) or len(call.positional) > 2:
        return Unknown()
    result = shapes.resized(tensor, place, Size(1)) if kept else _without(tensor, place)
    return shapes.with_dims(result, result.dims, Trace())


@OPERATIONS("max min")
def _extreme(run: Execution, call: Arguments) -> Value:
    found = _reduce(run, call)
    if call.library != "torch" or not isinstance(found, Tensor):
        return found
    return Unknown(fields={"values": found})


@OPERATIONS("unbind")
@_on_axis(1, 0)
def _unbind(run: Execution, call: Arguments, tensor: Tensor, place: int) -> Value:
    count = sizes.whole(tensor.dims[place])
    known = count is not None and 0 <= count <= sequences.LONGEST
    return Items((_without(tensor, place),) * (count or 0) if known else (Gap(),))


def _pieces(tensor: Tensor, place: int, lengths: Sequence[Size]) -> Items:
    return Items(tuple(shapes.resized(tensor, place, length) for length in lengths))


def _in_parts_of(tensor: Tensor, place: int, size: Size) -> Value:
    length = tensor.dims[place]
    total, each = sizes.whole(length), sizes.whole(size)
    if total is None or not each or not 0 < total / each <= sequences.LONGEST:
        ratio = sizes.whole(sizes.compute("exact", length, size))
        return _pieces(tensor, place, [size] * ratio) if ratio and 0 < ratio <= 16 else Items((Gap(),))
    rest = [sizes.compute("%", length, size)] if total % each else []
    parts = _pieces(tensor, place, [*[size] * (total // each), *rest])
    parts.cut = length, size
    return parts


@OPERATIONS("chunk")
@_on_axis(2, 0)
def _chunk(run: Execution, call: Arguments, tensor: Tensor, place: int) -> Value:
    parts, length = shapes.dimension(run, call.get(1, "chunks"), call.at), tensor.dims[place]
    count = sizes.whole(parts)
    if sizes.whole(length) is None and count and 0 < count <= sequences.LONGEST:
        return _pieces(tensor, place, [sizes.compute("//", length, parts)] * count)
    return _in_parts_of(tensor, place, sizes.compute("ceil", length, parts))


@OPERATIONS("split")
def _split(run: Execution, call: Arguments) -> Value:
    how = call.get(1, "split_size", "split_size_or_sections", "indices_or_sections")
    run.use(how)
    return Unknown() if how is None or isinstance(how, str) else _split_axis(run, call)


@_on_axis(2, 0)
def _split_axis(run: Execution, call: Arguments, tensor: Tensor, place: int) -> Value:
    how, length = (
        call.get(1, "split_size", "split_size_or_sections", "indices_or_sections"),
        tensor.dims[place],
    )
    if isinstance(how, Size) and call.library == "torch":
        return _in_parts_of(tensor, place, shapes.dimension(run, how, call.at))
    if isinstance(how, Size) and (count := sizes.whole(how)) and 0 < count <= sequences.LONGEST:
        if sizes.divides(how, length) is False:
            run.refuse(call.at, "this split", "divisible", length, how)
        return _pieces(tensor, place, [sizes.compute("//", length, how)] * count)
    given = [shapes.dimension(run, one, call.at) for one in sequences.exactly(how) or ()]
    if not given or any((sizes.whole(one) or 0) < 0 for one in given):
        return Items((Gap(),))
    if call.library != "torch":  # These are the places of the cuts.
        ends = [*(sizes.compute("min", one, length) if sizes.whole(length) else one for one in given), length]
        later = [sizes.compute("-", end, start) for start, end in itertools.pairwise(ends)]
        return _pieces(
            tensor, place, [ends[0], *(Size(0) if (sizes.whole(n) or 0) < 0 else n for n in later)]
        )
    total = given[0]
    for part in given[1:]:
        total = sizes.compute("+", total, part)
    shapes.agree(run, length, total, call.at, "this split")
    return _pieces(tensor, place, given)


@OPERATIONS("cat concat concatenate")
def _concatenate(run: Execution, call: Arguments) -> Value:
    parts = sequences.exactly(call.get(0, "tensors", "arrays"))
    axis = call.get(1, *_AXIS, default=Size(0))
    return shapes.join(run, [shapes.as_tensor(one) for one in parts], axis, call.at) if parts else Unknown()


@OPERATIONS("stack")
def _stack(run: Execution, call: Arguments) -> Value:
    parts, axis = sequences.exactly(call.get(0, "tensors", "arrays")), call.get(1, *_AXIS, default=Size(0))
    widened = [_inserted(run, shapes.as_tensor(one), axis, Size(1)) for one in parts or ()]
    return shapes.join(run, widened, axis, call.at) if widened else Unknown()


@OPERATIONS("expand broadcast_to")
def _expand(run: Execution, call: Arguments) -> Value:
    tensor, target = _tensor(call), shapes.allocate(run, _shape(call, 1, "size", "shape"), call.at)
    dims = list(target.dims)
    for place in range(-len(dims), 0):
        own = tensor.dims[place] if -place <= len(tensor.dims) else sizes.symbol()
        if dims[place].value == -1:
            dims[place] = own
        elif sizes.whole(own) not in (1, None) and sizes.equal(own, dims[place]) is False:
            run.refuse(call.at, "this expansion", "equal", own, dims[place])
    return shapes.repeated(Tensor((), target.lead, tensor.trace, tensor.library), dims)


@OPERATIONS("expand_as")
def _expand_as(run: Execution, call: Arguments) -> Value:
    other = shapes.as_tensor(call.get(1))
    return shapes.with_dims(other, other.dims, _tensor(call).trace._replace(repeated=True))


@OPERATIONS("repeat_interleave")
@_on_axis(2, None)
def _interleave(run: Execution, call: Arguments, tensor: Tensor, place: int) -> Value:
    times = call.get(1, "repeats")
    count = shapes.dimension(run, times, call.at)
    size = sizes.compute("*", tensor.dims[place], count) if isinstance(times, Size) else sizes.symbol()
    return shapes.repeated(tensor, shapes.resized(tensor, place, size).dims)


@OPERATIONS("tile")
def _tile(run: Execution, call: Arguments) -> Value:
    tensor, times = _tensor(call), shapes.allocate(run, _shape(call, 1, "dims", "reps"), call.at)
    if times.lead:
        return shapes.blank(tensor)
    missing = len(times.dims) - len(tensor.dims)
    own = [*(sizes.symbol() if tensor.lead else Size(1) for _ in range(missing)), *tensor.dims]
    factors = [*[Size(1)] * -missing, *times.dims]
    dims = [one if n.value == 1 else sizes.compute("*", one, n) for one, n in zip(own, factors, strict=True)]
    return shapes.repeated(
        Tensor((), tensor.lead and shapes.blank().lead, tensor.trace, tensor.library), dims
    )


@OPERATIONS("repeat")
def _repeat(run: Execution, call: Arguments) -> Value:
    return (_tile if call.library == "torch" else _interleave)(run, call)


@OPERATIONS("narrow")
@_on_axis(1, None)
def _narrow(run: Execution, call: Arguments, tensor: Tensor, place: int) -> Value:
    return shapes.resized(tensor, place, shapes.dimension(run, call.get(3, "length"), call.at))


@OPERATIONS("pad")
def _pad(run: Execution, call: Arguments) -> Value:
    tensor, amounts = _tensor(call), sequences.exactly(call.get(1, "pad"))
    if call.library != "torch" or amounts is None or len(amounts) > 2 * len(tensor.dims):
        return shapes.blank(tensor)
    dims = list(tensor.dims)
    for index, amount in enumerate(amounts):
        if sizes.whole(amount) != 0:
            dims[-1 - index // 2] = sizes.compute("+", dims[-1 - index // 2], shapes.as_size(amount))
    return shapes.with_dims(tensor, dims)
