"""Operations that make a tensor."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from headlint.source import sequences, sizes
from headlint.source.execution import Execution
from headlint.source.libraries.arrays.table import OPERATIONS, listed_sizes, subject
from headlint.source.libraries.registry import FUNCTIONS
from headlint.source.shapes import ops
from headlint.source.values import (
    Arguments,
    ArrayLibrary,
    Imported,
    Items,
    Null,
    Size,
    Tensor,
    Trace,
    Unknown,
    Value,
)


@OPERATIONS("tensor array asarray as_tensor ascontiguousarray from_numpy")
def _converted(run: Execution, call: Arguments) -> Value:
    """A lone number stays a number, so that `sqrt(tensor([size]))` is a known scale."""
    value = call.get(0, "data")
    if isinstance(value, Tensor):
        return replace(value, library=call.library)
    if not isinstance(value, Items):
        return value if isinstance(value, (Size, Unknown)) else Unknown()
    items = sequences.exactly(value) or []
    if items and isinstance(items[0], Tensor) and not items[0].lead and call.library != "torch":
        return Tensor((Size(len(items)), *items[0].dims))
    return items[0] if len(items) == 1 and isinstance(items[0], Size) else Unknown()


@OPERATIONS("numpy")
def _to_numpy(run: Execution, call: Arguments) -> Value:
    return replace(subject(call), library="numpy")


@OPERATIONS("Tensor FloatTensor")
def _constructed(run: Execution, call: Arguments) -> Value:
    """Model `Tensor(...)`, which takes either sizes or data."""
    return (_allocate if isinstance(call.get(0), Size) or call.positional[1:] else _converted)(run, call)


@OPERATIONS("zeros ones empty randn rand")
def _allocate(run: Execution, call: Arguments) -> Value:
    # Only torch takes the sizes one by one.
    given = call if call.library == "torch" else replace(call, positional=call.positional[:1], spread=())
    return ops.allocate(run, listed_sizes(given, 0, "size", "shape"), call.at)


@OPERATIONS("full")
def _full(run: Execution, call: Arguments) -> Value:
    return ops.allocate(run, sequences.listed(call.get(0, "size", "shape")), call.at)


@OPERATIONS("new_zeros new_ones new_empty new_full")
def _allocate_beside(run: Execution, call: Arguments) -> Value:
    return ops.allocate(run, listed_sizes(call, 1, "size"), call.at)


@OPERATIONS("zeros_like ones_like empty_like randn_like rand_like full_like")
def _alike(run: Execution, call: Arguments) -> Value:
    return Unknown() if "shape" in call.named else replace(subject(call), trace=Trace())


@OPERATIONS("eye")
def _eye(run: Execution, call: Arguments) -> Value:
    rows = call.get(0, "n", "N")
    return ops.allocate(run, (rows, call.get(1, "m", "M") or rows), call.at)


@OPERATIONS("arange")
def _arange(run: Execution, call: Arguments) -> Value:
    bounds = [call.get(0, "start"), call.get(1, "end", "stop"), call.get(2, "step")]
    for bound in bounds:
        run.use(bound)
        if isinstance(bound, Null):
            run.lacks_value(call.at, bound)
    start, stop = (Size(0), bounds[0]) if bounds[1] is None else bounds[:2]
    length = ops.as_size(stop)
    if sizes.whole(start) != 0:
        length = sizes.compute("-", length, ops.as_size(start))
    if bounds[2] is not None:
        length = sizes.compute("ceil", length, ops.as_size(bounds[2]))
    known = sizes.number(length)
    return Tensor(
        (length if known is None or (type(known) is int and known >= 0) else sizes.symbol(),),
        library=call.library,
    )


def _sampled(library: ArrayLibrary, position: int, run: Execution, call: Arguments) -> Value:
    shape = call.get(position, "shape", "size")
    if not isinstance(shape, (Items, Size)):
        return Unknown()
    given = sequences.listed(shape) if isinstance(shape, Items) else (shape,)
    return replace(ops.allocate(run, given, call.at), library=library)


# Where each takes its shape.
SAMPLERS = {
    "jax.random": {"normal": 1, "uniform": 1, "truncated_normal": 3},
    "numpy.random": {"normal": 2, "uniform": 2, "standard_normal": 0, "random": 0},
    "mlx.core.random": {"normal": 0, "uniform": 2},
}
for _module, _positions in SAMPLERS.items():
    for _name, _position in _positions.items():
        FUNCTIONS(f"{_module}.{_name}")(partial(_sampled, "mlx" if "mlx" in _module else "numpy", _position))


@FUNCTIONS("numpy.random.randn numpy.random.rand")
def _sampled_by_sizes(run: Execution, call: Arguments) -> Value:
    return replace(ops.allocate(run, listed_sizes(call, 0), call.at), library="numpy")


@FUNCTIONS("numpy.random.default_rng numpy.random.RandomState")
def _generator(run: Execution, call: Arguments) -> Value:
    """Return the module, whose functions stand for a generator's methods."""
    return Imported("numpy.random")
