"""The table of tensor operations, and how their arguments are read."""

from __future__ import annotations

from collections.abc import Callable

from headlint.source import sequences
from headlint.source.execution import Execution
from headlint.source.libraries.registry import Modelled, Registry
from headlint.source.shapes import ops
from headlint.source.values import Arguments, Gap, Items, Size, Tensor, Unknown, Value

OPERATIONS = Registry()
AXIS = ("dim", "axis")


def subject(call: Arguments) -> Tensor:
    """Return the tensor that the operation is applied to."""
    return ops.as_tensor(call.get(0, "input", "x", "a", "tensor"))


def listed_sizes(call: Arguments, start: int, *names: str) -> sequences.Run:
    """Return sizes that are given one by one, or as one sequence."""
    given = (call.spread or tuple(call.positional))[start:] or (call.get(start, *names),)
    if isinstance(given[0], Items):
        return sequences.listed(given[0])
    alone = len(given) == 1 and not isinstance(given[0], (Size, Gap))
    return (Gap(),) if alone else given


def axes_in(value: Value) -> list[Value]:
    """Return a list for an argument that is one axis or a sequence of them."""
    return (isinstance(value, Items) and sequences.exactly(value)) or [value]


def on_axis(position: int, default: int | None) -> Callable[[Callable[..., Value]], Modelled]:
    """Decorate an operation on one axis, so that it is given the tensor and that axis's place."""

    def wrap(function: Callable[..., Value]) -> Modelled:
        def located(run: Execution, call: Arguments) -> Value:
            axis = call.get(position, *AXIS, default=None if default is None else Size(default))
            found = ops.locate(run, subject(call), axis)
            return (
                function(run, call, found[0], found[1][0]) if found else Unknown(subject(call).trace.source)
            )

        return located

    return wrap
