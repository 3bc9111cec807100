"""Sizes and shapes as messages show them."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence

from headlint.source import records, sizes
from headlint.source.events import Log
from headlint.source.shapes import layouts
from headlint.source.values import Size

# For a size that is one of the model's quantities: how it reads alone, and as a factor.
_QUANTITIES = {
    "heads": ("{} query heads", "heads"),
    "kv_heads": ("{} KV heads", "KV heads"),
    "head_dim": ("a head size of {}", "head size"),
    "width": ("a width of {}", "width"),
}


def counted(size: Size) -> str:
    """Return a number with what it counts: "8 KV heads", "256 (heads x head size)"."""
    factor, symbols = sizes.factors(size)
    number = f"{factor}n" if symbols else str(factor)
    if quantity := _quantity(size):
        return quantity[0].format(number)
    factors = [one for one in sizes.terms(size) if sizes.whole(one) != 1]
    named = [(_quantity(one) or ("", f"`{name}`" if (name := _variable(one)) else ""))[1] for one in factors]
    if not any(named):
        return number
    shown = (name or str(sizes.whole(one) or "n") for name, one in zip(named, factors, strict=True))
    return f"{number} ({' x '.join(shown)})"


def _quantity(size: Size) -> tuple[str, str] | None:
    is_quotient = records.powers(size) == {"width": 1, "heads": -1}
    is_product = sum(sizes.whole(one) != 1 for one in sizes.terms(size)) > 1
    return None if is_product else _QUANTITIES.get("head_dim" if is_quotient else records.role_of(size) or "")


def _variable(size: Size) -> str:
    """Return the last variable or field of the user's code that held it."""
    places = (link.at for link in sizes.chain(size) if link.at and not link.at.frame.module.is_stub)
    return next((at.text for at in places if isinstance(at.node, (ast.Name, ast.Attribute))), "")


def tokens_in(log: Log) -> set[Size]:
    """Return the origins of the sizes that some attention runs along."""
    axes = [axis for attended in log.attended for axis in attended.tokens]
    positions = [part.size for axis in axes for part in layouts.parts(axis) if part.kind == "position"]
    return {sizes.origin(one) for one in positions}


def axis_words(log: Log) -> dict[Size, str]:
    """Return what each axis of some attention counts, by the origin of its size."""
    tokens = tokens_in(log)
    words = dict.fromkeys(tokens, "tokens")
    for one in log.attended:
        parts = (part for axis in one.queries.dims[:-2] for part in layouts.parts(axis))
        batch = next((part.size for part in parts if part.kind == "position"), None)
        named = {"batch": batch, "heads": one.queries.trace.heads, "KV heads": one.keys.trace.heads}
        for word, size in (*named.items(), ("head size", one.head_dim)):
            # A product, such as batch x heads, is shown by its factors.
            if (
                size
                and not sizes.terms(size)[1:]
                and not (word == "batch" and size is one.queries.trace.heads)
            ):
                words.setdefault(sizes.origin(size), word)
    return words


def shape(dims: Sequence[Size], words: Mapping[Size, str], *, is_open: bool = False) -> str:
    """Return a shape such as `(batch, 32, tokens, 128)`. An open one has unknown leading axes."""

    def shown(axis: Size) -> str:
        if (number := sizes.whole(axis)) is not None:
            return str(number)
        equals = (word for size, word in words.items() if sizes.equal(size, axis))
        if word := words.get(sizes.origin(axis)) or next(equals, ""):
            return word
        factors = [part.size for part in axis.layout] or sizes.terms(axis)
        if len(factors) > 1 or sizes.origin(factors[0]) is not sizes.origin(axis):
            return " x ".join(map(shown, factors))
        return (_quantity(axis) or ("", ""))[1] or _variable(axis) or "?"

    return f"({', '.join(['...'] * is_open + [*map(shown, dims)])})"
