"""Finds keys, values and merged heads that are sized wrongly where no operation refuses them.

A cache, an estimate or a saved weight meets no attention, so only its name says what it is for.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

from headlint.core.text import Span
from headlint.source import names, records, sequences, sizes
from headlint.source.events import Log, Naming, Reshaped
from headlint.source.index import marks, summary
from headlint.source.interpreter import calls
from headlint.source.judges import quantities, rewrites
from headlint.source.judges.conflicts import callers
from headlint.source.judges.head_sizes import Found, is_quotient
from headlint.source.shapes import ops
from headlint.source.site import Holds
from headlint.source.syntax.pieces import kept_on_node
from headlint.source.values import At, Class, Instance, Items, Layer, Size, Tensor, Trace, Unknown, Value

_KEYS_AND_VALUES = ("k", "v", "kv")


def judge(log: Log, proven: set[Instance]) -> Found:
    """Yield the wrong sizes. In the `proven` layers, attention was followed and would have refused them."""
    for site, wrong in _wrong_sizes(log, proven):
        is_harmful = site.use == "key/value size" and _sizes_others(site.span, log)
        yield replace(site, repairs=tuple) if is_harmful else site, wrong


def _sizes_others(span: Span, log: Log) -> bool:
    """Return whether an expression also sizes what is no key or value, as a shared helper's default does."""
    reshapes = (one for one in log.reshapes if not _is_of_keys(one) and not one.tensor.trace.heads)
    named = (one.value for one in log.namings if names.stream_of(one.name) in ("q", "out"))
    shapes = [*(one.dims for one in reshapes), *(dims for value in named for dims in _shapes_in(value))]
    behind = sizes.history(*(size for dims in shapes for size in dims))
    return any(one.at and one.at.span == span for one in behind)


def _wrong_sizes(log: Log, proven: set[Instance]) -> Found:
    last = {(one.at.frame, one.name, one.is_return and one.at.node): one for one in log.namings}
    # Code that uses the KV heads in one branch is taken to use the query heads on purpose in another.
    aware = {
        (one.at.frame, one.name)
        for one in log.namings
        if names.is_kv_cache(one.name) and any(map(_has_kv_heads, _shapes_in(one.value)))
    }
    for naming in last.values():
        if not naming.at.frame.module.is_stub and (naming.at.frame, naming.name) not in aware:
            yield from _named(naming, naming.at.frame.receiver in proven)
    for reshape in log.reshapes:
        is_inside = any(frame.receiver in proven for frame in callers(reshape.at))
        is_seen = is_inside and sizes.number(reshape.tensor.dims[-1]) is not None
        if not reshape.at.frame.module.is_stub and not is_seen:
            yield from _reshape(reshape)


def _named(naming: Naming, is_proven: bool) -> Found:
    name, value = naming.name, naming.value
    stream, subject = names.stream_of(name), f"`{name}`"
    owner = naming.at.frame.function and naming.at.frame.function.owner
    if names.is_kv_cache(name) or (owner and "Cache" in owner.name and names.is_kv_cache(f"{name}_cache")):
        for dims in _shapes_in(value):
            if len(dims) > 1 or len(records.powers(dims[0])) > 1:
                yield from _keys(dims, subject, is_whole=len(dims) == 1)
    elif (
        stream
        and not is_proven
        and not (owner and _is_apart(owner))
        and (ends := _ends(value, is_projection="proj" in name or stream != "out"))
    ):
        if stream in _KEYS_AND_VALUES or (stream == "qkv" and isinstance(value, Layer)):
            # A `kv_dim` may be the width of what keys and values are made from.
            for site, wrong in _keys([ends[1]], subject, is_whole=not name.endswith("dim")):
                # With the project's own numbers, a layer that never asks for KV heads is meant to have none.
                if not owner or _knows_groups(owner) or not wrong or records.behind(wrong)[0].block:
                    yield site, wrong
        elif stream in ("q", "out"):
            yield from _all_heads(ends[stream == "q"], subject)


def _is_apart(layer: Class) -> bool:
    """Return whether this layer has no KV heads while another in its file has, so that it needs none."""
    others = (
        one
        for one in layer.frame.module.definitions
        if isinstance(one, Class) and not names.is_config_class(one.name)
    )
    return not _knows_groups(layer) and any(map(_knows_groups, others))


def _knows_groups(cls: Class) -> bool:
    return _names_kv_heads(cls.node)


@kept_on_node
def _names_kv_heads(node: ast.ClassDef) -> bool:
    return bool(summary.marks_in(node) & marks.KV_HEADS)


def _shapes_in(value: Value, depth: int = 0) -> Iterator[Sequence[Size]]:
    if isinstance(value, Unknown) and value.size:
        value = value.size
    if isinstance(value, Size):
        yield [value]
    elif isinstance(value, Tensor) and value.trace == Trace() and value.dims:
        yield ops.as_tensor(value).dims
    elif isinstance(value, Items) and depth < 3:
        items = sequences.leading(sequences.listed(value))
        if len(dims := [one for one in items if isinstance(one, Size)]) > 1:
            yield dims
        for item in items[:2]:
            if not isinstance(item, Size):
                yield from _shapes_in(item, depth + 1)


def _ends(value: Value, *, is_projection: bool) -> tuple[Size, Size] | None:
    """Return the input and output sizes of a projection: a layer, a weight's shape or a size."""
    if not is_projection:
        return None
    if isinstance(value, Layer) and (value.inputs or value.outputs):
        return value.inputs or sizes.symbol(), value.outputs or value.inputs or sizes.symbol()
    if isinstance(value, Size):
        return value, value
    pair = (
        sequences.exactly(value)
        if isinstance(value, Items)
        else value.made_from
        if isinstance(value, Unknown)
        else ()
    )
    numbers = [one for one in pair or () if isinstance(one, Size)]
    # A weight's shape may be written either way round, so an end that counts heads stands for both.
    if isinstance(value, Items) and (counted := [one for one in numbers if _counts_heads(one)]):
        numbers = counted[-1:] * len(numbers)
    return (numbers[0], numbers[-1]) if 1 <= len(numbers) == len(pair or ()) <= 2 else None


def _counts_heads(size: Size) -> bool:
    return not {"heads", "kv_heads"}.isdisjoint(records.powers(size))


def _factors(size: Size) -> list[Size]:
    """Return the model's quantities that a size is a product of."""
    first = sizes.origin(size)
    if first.op in ("*", "//") and not is_quotient(size) and any(map(records.powers, first.parts)):
        return [factor for part in first.parts[: 1 + (first.op == "*")] for factor in _factors(part)]
    return [size]


def _has_kv_heads(dims: Sequence[Size]) -> bool:
    return any(names.role_of(one.key) == "kv_heads" for one in sizes.history(*dims))


def _keys(dims: Sequence[Size], subject: str, *, is_whole: bool, is_cut: bool = False) -> Found:
    """Find keys or values that are sized by the query heads or the width in a grouped model."""
    if _has_kv_heads(dims):
        return
    factors = [factor for size in dims for factor in _factors(size)]
    roles = ["head_dim" if is_quotient(one) else records.role_of(one) for one in factors]
    holds: Holds
    if "heads" in roles and ("head_dim" in roles or is_cut):
        wrong, holds = factors[roles.index("heads")], "heads"
    elif "width" in roles and is_whole:
        wrong, holds = factors[len(roles) - 1 - roles[::-1].index("width")], "width"
    else:
        return
    found = records.behind(wrong)
    model = quantities.model_of(found)
    if not (model.heads and model.kv_heads and model.head_dim) or model.kv_heads.value >= model.heads.value:
        return
    # A layer that is handed only some of a preset's numbers has no KV heads, and may not want any.
    if (
        is_whole
        and found[0].kind != "saved"
        and "proj" in subject
        and quantities.is_config(found[0]) != quantities.is_config(found[-1])
    ):
        return
    if holds == "width" and (
        sizes.whole(wrong) == model.kv_heads.value * model.head_dim.value
        or ("proj" in subject and found[0].origin != "paired")
    ):
        return
    places = [
        link.at
        for link in sizes.chain(wrong)
        if link.at and not link.at.frame.module.is_stub and link.op == "via"
    ]
    # A helper is given its count by the caller, who is then at fault.
    places = [at for at in places if not _is_parameter(at)] or places
    for at in places:
        text = rewrites.quantity(at, "kv_heads", found)
        if text and holds == "width":
            text = rewrites.times_head_size(at, "kv_heads", found, model.head_dim.value)
        if text or at is places[-1]:
            at = at if text else places[0]
            # A share of the heads may size the queries too.
            alone = (
                any(wrong is size or (size.op == "*" and wrong in size.parts) for size in dims) or is_whole
            )
            repair = rewrites.replacing(at, text if alone else None)
            yield (
                quantities.site(
                    at, "key/value size", holds, sizes.whole(wrong), found, repair, subject=subject
                ),
                wrong,
            )
            return


def _is_parameter(at: At) -> bool:
    function, call = at.frame.function, at.frame.call
    if not function or not call or not isinstance(call.node, ast.Call) or not isinstance(at.node, ast.Name):
        return False
    return any(one.arg == at.node.id for one, _ in calls.parameters(function.node))


def _all_heads(size: Size, subject: str) -> Found:
    """Find the width in place of heads x head size."""
    factors = [one for one in _factors(size) if records.powers(one)]
    if not factors or {records.role_of(one) for one in factors} != {"width"} or not (at := factors[-1].at):
        return
    found = quantities.configs_with_width(size)
    model = quantities.model_of(found)
    if (
        model.width
        and model.heads
        and model.head_dim
        and model.width.value // model.heads.value != model.head_dim.value
    ):
        repair = rewrites.replacing(at, rewrites.times_head_size(at, "heads", found, model.head_dim.value))
        yield (
            quantities.site(
                at, "attention width", "width", model.width.value, found, repair, subject=subject
            ),
            size,
        )


def _sources(reshape: Reshaped) -> Sequence[str]:
    """Return the names that say what a reshaped tensor is."""
    source = reshape.tensor.trace.source
    return [source] if names.stream_of(source) else reshape.tested


def _is_of_keys(reshape: Reshaped) -> bool:
    streams = {names.stream_of(name) for name in _sources(reshape)}
    return bool(streams) and streams.issubset(_KEYS_AND_VALUES)


def _reshape(reshape: Reshaped) -> Found:
    tensor, dims, *_ = reshape
    if tensor.trace.mixed and dims and sizes.number(tensor.dims[-1]) is None:
        yield from _all_heads(dims[-1], "the merged heads")
    elif _is_of_keys(reshape) and not tensor.trace.repeated and not tensor.trace.heads:
        name = _sources(reshape)[0].lstrip("*.").rpartition("*.")[2]
        yield from _keys(dims, f"`{name}`", is_whole=False, is_cut=True)
