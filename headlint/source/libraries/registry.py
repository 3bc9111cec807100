"""Tables from names to the functions that model them."""

from __future__ import annotations

from collections.abc import Callable

from headlint.source.execution import Execution
from headlint.source.values import Arguments, Dictionary, Items, Unknown, Value

Modelled = Callable[[Execution, Arguments], Value]


class Registry(dict[str, Modelled]):
    def __call__(self, names: str) -> Callable[[Modelled], Modelled]:
        def register(function: Modelled) -> Modelled:
            self.update(dict.fromkeys(names.split(), function))
            return function

        return register


# By qualified name.
FUNCTIONS = Registry()
# What builds a layer, by its name in any library of layers.
MAKERS = Registry()
# By the kind of value that has them.
METHODS: dict[type, Registry] = {kind: Registry() for kind in (Items, Dictionary, str, Unknown)}


def first(run: Execution, call: Arguments) -> Value:
    """For whatever hands back what it is given."""
    return call.get(0, "self", "input", "x", "data")
