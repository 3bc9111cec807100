"""A place in Python source that rules look at."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from headlint.core.document import Repair
from headlint.core.text import Span

Use = Literal["head size", "KV heads", "attention width", "key/value size", "softmax scale"]

Holds = Literal[
    "width",
    "heads",
    "width / heads",
    "width / layers",
    # A quotient that `/` made a float.
    "float",
    # What a lookup gave: the config's null, or the default for a key that the config lacks.
    "null",
    "default",
    # The value of a loaded config, left as it was while the code changed the others.
    "inherited",
]


class Number(NamedTuple):
    """One of a model's numbers. It has no span if nothing states it, so that it follows from the others."""

    value: int
    span: Span | None = None


class Model(NamedTuple):
    """The numbers that the code will meet. Those that are unknown are None."""

    # As messages name where they come from: "config.json", "`ModelArgs`".
    name: str = ""
    width: Number | None = None
    heads: Number | None = None
    kv_heads: Number | None = None
    head_dim: Number | None = None


@dataclass(frozen=True)
class Site:
    """An expression, the quantity that it holds, and what the code uses it as."""

    span: Span
    use: Use
    holds: Holds
    # What it comes to for `model`.
    value: int | float | None
    model: Model
    # What it sizes, as messages name it: "`k_proj`".
    subject: str = ""
    # The config key that the code asked for, if the value comes from such a lookup, and where it is written.
    key: str = ""
    key_span: Span | None = None
    # Where the value is then certain to raise.
    fails_at: Span | None = None
    # Rewrites that put the right quantity here. A function, since making them can load libcst.
    repairs: Callable[[], Sequence[Repair]] = field(default=tuple, repr=False, compare=False)
