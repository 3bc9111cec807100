"""The primitive operations on shapes. Each records the sizes that it refuses."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from headlint.source import sequences, sizes
from headlint.source.events import Reshaped
from headlint.source.execution import Execution
from headlint.source.shapes import layouts
from headlint.source.values import (
    At,
    Attended,
    Gap,
    Items,
    Null,
    Product,
    Size,
    Tensor,
    Trace,
    Unknown,
    Value,
)

_MOST_SCALES = 8


def blank(like: Tensor | None = None) -> Tensor:
    """Return a tensor of unknown shape, with the trace of `like`."""
    gap = sequences.axes(Gap())
    return Tensor((sizes.axis(),), gap, like.trace, like.library) if like else Tensor((sizes.axis(),), gap)


def is_tensor(value: Value) -> bool:
    return (
        isinstance(value, Tensor) or is_guessed(value) or (isinstance(value, Unknown) and bool(value.tensor))
    )


def is_guessed(value: Value) -> bool:
    return isinstance(value, Unknown) and len(value.guesses) == 1


def as_tensor(value: Value) -> Tensor:
    """Return the tensor that a value is taken for, with the leading axes that have been learnt."""
    if isinstance(value, Unknown):
        if is_guessed(value):
            value.tensor = value.guesses[0]
        elif not value.tensor:
            value.tensor = blank()
            value.tensor.trace = Trace(value.name)
        value = value.tensor
    if not isinstance(value, Tensor):
        return blank()
    if value.lead and "is" in value.lead.learnt:
        return Tensor((*value.lead.learnt["is"], *value.dims), None, value.trace, value.library)
    return value


def as_size(value: Value) -> Size:
    if isinstance(value, Unknown):
        value.size = value.size or sizes.symbol()
        return value.size
    return (
        value if isinstance(value, Size) else Size(int(value)) if isinstance(value, bool) else sizes.symbol()
    )


def dimension(run: Execution, value: Value, at: At) -> Size:
    """Return the value as the size of an axis, and record a None or a float as refused."""
    if isinstance(value, Null):
        run.lacks_value(at, value)
    size = as_size(value)
    run.use(size)
    run.log.shaped.append(size)
    if type(size.value) is float:
        run.refuse(at, "a tensor's size", "integer", size)
        return sizes.symbol()
    return size


def with_dims(tensor: Tensor, dims: Sequence[Size], trace: Trace | None = None) -> Tensor:
    if tensor.lead and not dims:
        return blank(tensor)
    return Tensor(tuple(dims), tensor.lead, trace or tensor.trace, tensor.library)


def shape_of(tensor: Tensor) -> Items:
    return Items((tensor.lead, *tensor.dims) if tensor.lead else tensor.dims)


def allocate(run: Execution, shape: sequences.Run, at: At) -> Tensor:
    """Return a new tensor. Sizes that come before a gap in `shape` are dropped."""
    last = max((index for index, item in enumerate(shape) if isinstance(item, Gap)), default=-1)
    dims = [sizes.symbol() if isinstance(item, Gap) else dimension(run, item, at) for item in shape]
    if last < 0:
        return Tensor(tuple(dims))
    first = shape[0]
    lead = first if last == 0 and isinstance(first, Gap) and "axes" in first.learnt else sequences.axes(Gap())
    return Tensor(tuple(dims[last + 1 :]), lead) if dims[last + 1 :] else blank()


def with_rank(run: Execution, tensor: Tensor, rank: int) -> Tensor | None:
    """Return the tensor with this many axes, or None if it cannot have them."""
    if tensor.lead and rank >= len(tensor.dims):
        sequences.fill(run, tensor.lead, rank - len(tensor.dims))
        tensor = as_tensor(tensor)
    return tensor if not tensor.lead and len(tensor.dims) == rank else None


def locate(run: Execution, tensor: Tensor, *axes: Value, spare: int = 0) -> tuple[Tensor, list[int]] | None:
    """Return the tensor and the places of `axes` in its `dims`, or None if they are unknown.

    `spare` allows that many places past the end, for an operation that adds axes.
    """
    wanted = [found for one in axes if (found := sizes.whole(one)) is not None]
    if len(wanted) < len(axes):
        return None
    if tensor.lead and wanted and max(wanted) >= 0:
        # Code that reaches a known axis by its place from the front expects a batch and a length before it.
        if not 2 <= max(wanted) < 2 + len(tensor.dims) + spare or not _is_whole(tensor):
            return None
        tensor = with_rank(run, tensor, 2 + len(tensor.dims)) or tensor
    elif tensor.lead and wanted and -min(wanted) > len(tensor.dims) + spare:
        extra = [sizes.symbol() for _ in range(min(-min(wanted) - len(tensor.dims) - spare, 8))]
        tensor = Tensor((*extra, *tensor.dims), sequences.axes(Gap()), tensor.trace, tensor.library)
    rank = len(tensor.dims) + spare
    return (tensor, [one % rank for one in wanted]) if all(-rank <= one < rank for one in wanted) else None


def _is_whole(tensor: Tensor) -> bool:
    """Return whether its known axes are all that a layer gave, and not the end of a longer shape."""
    trace, firsts = tensor.trace, [sizes.origin(size) for size in tensor.dims]
    if trace.mixed or trace.product or trace.weights or firsts[-1].learnt == {}:
        return False
    # An axis that nothing is known of may be the batch or the length already.
    is_sized = (
        sizes.number(size) or any(one.record for one in sizes.history(size)) for size in tensor.dims[:-1]
    )
    return all(is_sized) and not (trace.heads and len(firsts) == 1)


def agree(run: Execution, found: Size, expected: Size, at: At, operation: str) -> Size:
    """Require two sizes to be equal, and return that size. An input's unknown axis learns it here."""
    verdict = sizes.equal(found, expected)
    if verdict is False:
        run.refuse(at, operation, "equal", found, expected)
    elif verdict is None:
        for one, other in ((found, expected), (expected, found)):
            first = sizes.origin(one)
            if first.learnt is not None and first not in sizes.history(other):
                run.store(first.learnt, "is", other)
                break
    return found if sizes.number(found) is not None else expected


def broadcast(
    run: Execution, left: Tensor, right: Tensor, at: At, operation: str = "this operation"
) -> Tensor:
    main, dims = max(left, right, key=lambda one: _interest(one.trace)), []
    for one, other in zip_longest(left.dims[::-1], right.dims[::-1]):
        if one and other:
            size, own = stretched(run, one, other, at, operation), one if main is left else other
            # A mask or a table does not change what the axes of the main operand are made of.
            keeps = size is not own and (size.layout or own.layout) and sizes.whole(own) != 1
            dims.append(layouts.made_of(size, own.layout) if keeps else size)
        else:
            unseen = (right if one else left).lead and sizes.whole(one or other) == 1
            dims.append(sizes.symbol() if unseen else one or other)
    longer, shorter = (left, right) if len(left.dims) >= len(right.dims) else (right, left)
    lead = longer.lead
    if shorter.lead and not lead:
        # A mask or a bias of unknown shape does not add axes to what a layer or a product gave.
        settled = len(dims) >= 3 and (longer.trace.outputs or longer.trace.product or longer.trace.mixed)
        lead = None if settled else shorter.lead if len(dims) == len(shorter.dims) else sequences.axes(Gap())
    return Tensor(tuple(dims[::-1]), lead, main.trace, left.library or right.library)


def elementwise(run: Execution, sign: str, left: Value, right: Value, at: At) -> Tensor:
    """Return `left <sign> right`, of which at least one is a tensor."""
    if is_tensor(left) and is_tensor(right):
        # What an unknown call gives beside a known tensor is more likely a table, such as of angles.
        one, other = (
            blank() if is_guessed(own) and _is_cut(rival) else as_tensor(own)
            for own, rival in ((left, right), (right, left))
        )
        if sign == "*" and one.trace.is_wave != other.trace.is_wave:
            run.log.rotations.append(at)
        return broadcast(run, one, other, at)
    first, second = (left, right) if is_tensor(left) else (right, left)
    tensor = as_tensor(first)
    run.use(second)
    if not isinstance(second, (Size, bool)):
        tensor = broadcast(run, tensor, blank(), at)
    factor = second if isinstance(second, Size) else second.size if isinstance(second, Unknown) else None
    if factor and (sign == "*" or (sign == "/" and first is left)):
        return scaled(tensor, factor, 1 if sign == "*" else -1)
    return tensor


def _is_cut(value: Value) -> bool:
    return isinstance(value, Tensor) and bool(value.trace.heads)


def join_tensors(one: Tensor, other: Tensor) -> Tensor:
    """Return what is true of both tensors, after a condition that was not decided."""
    one, other = as_tensor(one), as_tensor(other)
    pairs = list(zip(one.dims[::-1], other.dims[::-1], strict=False))[::-1]
    dims = tuple(own if own is rival or sizes.equal(own, rival) else sizes.symbol() for own, rival in pairs)
    # Of two scalings, neither is known to be the one.
    trace = one.trace if one.trace.scales == other.trace.scales else one.trace._replace(scales=())
    if len(one.dims) == len(other.dims) and one.lead is other.lead:
        return Tensor(dims, one.lead, trace, one.library)
    return Tensor(dims or (sizes.symbol(),), sequences.axes(Gap()), trace, one.library)


def stretched(run: Execution, one: Size, other: Size, at: At, operation: str) -> Size:
    """Return the size that two axes broadcast to."""
    first, second = sizes.number(one), sizes.number(other)
    if first == 1 or second == 1:
        return other if first == 1 else one
    if first is not None and second is not None and first != second:
        run.refuse(at, operation, "broadcast", one, other)
        return sizes.symbol()
    return other if first is None and second is not None else one


def _interest(trace: Trace) -> tuple[bool, ...]:
    """Rank the operands of an operation, whose result keeps the trace of the first."""
    steps = trace.weights, trace.product, trace.heads, trace.outputs, trace.mixed, not trace.is_wave
    return tuple(map(bool, steps))


def scaled(tensor: Tensor, factor: Size, power: int) -> Tensor:
    trace = tensor.trace
    return with_dims(
        tensor, tensor.dims, trace._replace(scales=(*trace.scales[-_MOST_SCALES:], (factor, power)))
    )


def reshape(run: Execution, tensor: Tensor, shape: sequences.Run, at: At) -> Tensor:
    target = allocate(run, shape, at)
    if tensor.lead and tensor.lead is not target.lead:
        # A shape that names the tensor's own first two axes shows how many it has.
        front = [tensor.lead.learnt.get(index) for index in range(2)]
        is_reshaped = (
            len(target.dims) > 2 and not sizes.equal(tensor.dims[-1], target.dims[-1]) and _is_whole(tensor)
        )
        if is_reshaped and set(front) <= {sizes.origin(size) for size in target.dims[:3]}:
            tensor = with_rank(run, tensor, 2 + len(tensor.dims)) or tensor
    dims = list(target.dims)
    free = next((index for index, size in enumerate(dims) if size.value == -1), None)
    given = [size for index, size in enumerate(dims) if index != free]
    kept = [*map(sizes.origin, dims[: len(tensor.dims)])] == [*map(sizes.origin, tensor.dims)]
    if kept and free is not None and len(given) > len(tensor.dims) > 2:
        # It keeps every axis and splits a further one, so the tensor has more than it was taken to have.
        return blank()
    have, want = _without_common(tensor.dims, given)
    comparable = tensor.lead is target.lead
    if free is not None:
        dims[free] = sizes.compute("exact", have, want, at=at) if comparable else sizes.symbol()
    if comparable and (sizes.equal(have, want) if free is None else sizes.divides(want, have)) is False:
        run.refuse(at, "this reshape", "equal" if free is None else "divisible", have, want)
        dims = [sizes.symbol() if index == free else size for index, size in enumerate(dims)]
    elif comparable and free is None and sizes.number(want) is not None:
        agree(run, have, want, at, "this reshape")
    if tensor.dims and (tensor.trace.source or sizes.number(tensor.dims[-1]) is None) and not run.narrowed:
        run.log.reshapes.append(Reshaped(tensor, tuple(given), at, run.tested))
    axes, trace = layouts.reshaped(run, tensor, Tensor(tuple(dims), target.lead), free, at), tensor.trace
    if not trace.heads and len(dims) > 1 and tensor.dims and not sizes.equal(tensor.dims[-1], dims[-1]):
        # In (batch, heads, tokens, size) the axis before the last is not the one that was cut off.
        counts = [one for one in axes[:-1] if any(part.kind == "channel" for part in one.layout)]
        is_scrambled = any(part.scramble for part in axes[-1].layout)
        trace = trace._replace(heads=counts[0] if is_scrambled and counts else dims[-2])
    return Tensor(axes, target.lead, trace, tensor.library)


def _without_common(source: Sequence[Size], target: Sequence[Size]) -> tuple[Size, Size]:
    """Return the products of two shapes, less the batch and token axes that both have."""
    left, right = list(source), []
    for size in target:
        first = sizes.origin(size)
        twin = next((one for one in left if sizes.origin(one) is first), None)
        if twin and not any(link.record for link in sizes.chain(size)) and not first.parts:
            left.remove(twin)
        else:
            right.append(size)
    return sizes.product(left), sizes.product(right)


def cut(run: Execution, tensor: Tensor, place: int, parts: Sequence[Value], at: At) -> Tensor:
    """Return the tensor with the axis at `place` split into several."""
    alone = Tensor((layouts.labelled(tensor)[place],), None, tensor.trace._replace(outputs=None))
    result = reshape(run, alone, tuple(parts), at)
    trace = tensor.trace._replace(heads=result.trace.heads) if place == len(tensor.dims) - 1 else tensor.trace
    return with_dims(tensor, (*tensor.dims[:place], *result.dims, *tensor.dims[place + 1 :]), trace)


def resized(tensor: Tensor, place: int, size: Size) -> Tensor:
    return with_dims(tensor, (*tensor.dims[:place], size, *tensor.dims[place + 1 :]))


def repeated(tensor: Tensor, dims: Sequence[Size]) -> Tensor:
    return with_dims(tensor, dims, tensor.trace._replace(repeated=True))


def rotated(run: Execution, tensor: Tensor, turned: Size, at: At) -> Tensor:
    """Apply a rotary embedding to the first `turned` channels, which the last axis must have."""
    size = sizes.whole(tensor.dims[-1]) if tensor.dims else None
    if size and (sizes.whole(turned) or 0) > size:
        run.refuse(at, "this rotary embedding", "fit", tensor.dims[-1], turned)
    return tensor


def join(run: Execution, tensors: Sequence[Tensor], axis: Value, at: At) -> Tensor:
    """Concatenate the tensors along an axis."""
    first = max(tensors, key=lambda one: (not one.lead, _interest(one.trace)))
    if not (found := locate(run, first, axis)):
        return blank(first)
    first, place = found[0], found[1][0] - len(found[0].dims)
    dims: list[Size] = list(first.dims)
    total = None
    for tensor in map(as_tensor, tensors):
        # An empty tensor of one axis may be joined to any other.
        if not tensor.lead and not first.lead and len(tensor.dims) != len(dims):
            return blank(first)
        for index in range(-min(len(dims), len(tensor.dims)), 0):
            if index != place and sizes.equal(dims[index], tensor.dims[index]) is False:
                run.refuse(at, "this concatenation", "equal", dims[index], tensor.dims[index])
        part = tensor.dims[place] if -place <= len(tensor.dims) else sizes.symbol()
        total = sizes.compute("+", total, part) if total else part
    dims[place] = total or sizes.symbol()
    if tensors[1:] and all(one is tensors[0] for one in tensors):
        tiled = layouts.merged([layouts.copies(Size(len(tensors)), at), layouts.labelled(first)[place]])
        dims[place] = layouts.made_of(dims[place], tiled.layout)
    return with_dims(first, dims)


def multiply(run: Execution, left: Tensor, right: Tensor, at: At) -> Tensor:
    """Return `left @ right`."""
    is_weight = len(right.dims) == (1 if right.lead else 2) and right.trace[1:] == Trace()[1:]
    if is_weight and left.dims and not left.trace.weights and not left.trace.heads:
        inputs = left.dims[-1] if right.lead else agree(run, left.dims[-1], right.dims[0], at, "this product")
        outputs = sizes.symbol() if right.lead else right.dims[-1]
        # What is not known may have a batch of its own.
        if not right.lead or left.lead:
            return with_dims(left, (*left.dims[:-1], outputs), Trace(right.trace.source, inputs, outputs))
    ranked = [locate(run, one, Size(-2)) for one in (left, right)]
    if not ranked[0] or not ranked[1]:
        return blank()
    left, right = ranked[0][0], ranked[1][0]
    inner = agree(run, left.dims[-1], right.dims[-2], at, "this product")
    batches = (Tensor(one.dims[:-2], one.lead) for one in (left, right))
    batch = broadcast(run, next(batches), next(batches), at, "this product")
    dims = (*batch.dims, left.dims[-2], right.dims[-1])
    # Weights of unknown shape have no more axes than what they weigh.
    lead = None if max(len(one.dims) * (not one.lead) for one in (left, right)) >= 4 else batch.lead
    return Tensor(dims, lead, contracted(left, right, inner), left.library or right.library)


def contracted(left: Tensor, right: Tensor, inner: Size) -> Trace:
    """Return the trace of a product: attention's output if one side is a softmax's weights."""
    for one, other in ((left, right), (right, left)):
        if weights := one.trace.weights:
            weights.values, weights.late_scales = other, one.trace.scales
            return Trace(mixed=True)
    return Trace(scales=left.trace.scales + right.trace.scales, product=Product(left, right, inner))


def softmax(run: Execution, scores: Tensor, at: At) -> Tensor:
    """Return the weights, and record attention if the scores are a product."""
    if not (product := scores.trace.product):
        return with_dims(scores, scores.dims, Trace())
    attended = Attended(at, product.left, product.right, product.contracted, scores.trace.scales)
    attended.tokens = scores.dims[-2:]
    run.log.attended.append(attended)
    return with_dims(scores, scores.dims, Trace(weights=attended))
