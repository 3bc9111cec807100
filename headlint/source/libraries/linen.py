"""The methods that a module of Flax's linen inherits."""

from __future__ import annotations

from dataclasses import replace

from headlint.source import sequences
from headlint.source.execution import Execution
from headlint.source.libraries.registry import Registry
from headlint.source.shapes import ops
from headlint.source.values import Arguments, Imported, Items, Unknown, Value

MODULE = Registry()
_OWN_KEYWORDS = ("rngs", "mutable", "capture_intermediates")


@MODULE("init init_with_output apply")
def _applied(run: Execution, call: Arguments) -> Value:
    """Call the module with the arguments that follow the random key or the variables."""
    if "method" not in call.named and not call.spread:
        named = {key: value for key, value in call.named.items() if key not in _OWN_KEYWORDS}
        run.use(run.call(call.get(0), Arguments(call.at, call.positional[2:], named, rest=call.rest)))
    return Unknown()


@MODULE("param")
def _parameter(run: Execution, call: Arguments) -> Value:
    """A library's initialiser takes the shape first. The project's own may take anything."""
    shape = call.get(3, "shape")
    if not isinstance(call.get(2, "init_fn"), (Imported, Unknown)) or not isinstance(shape, Items):
        return Unknown()
    return replace(ops.allocate(run, sequences.listed(shape), call.at), library="numpy")
