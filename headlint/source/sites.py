"""Turns what the analysis meets into sites: doubtful numbers that get used, and sizes that are named."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from headlint.readers.document import Repair
from headlint.source import names, records, rewrites
from headlint.source.frames import Frame
from headlint.source.names import Stream
from headlint.source.parsing import At
from headlint.source.site import Holds, Site, Use
from headlint.source.site import Number as Stated
from headlint.source.values import Doubt, Factor, Null, Number, Record, Tensor, Value, count


def use(frame: Frame, value: Value, *, fails_at: At | None = None, as_head_size: bool = False) -> None:
    """`value` leaves the code that we can follow. `fails_at` is a place that takes only an integer."""
    if isinstance(value, Number):
        for doubt in value.doubts:
            if _counts(doubt, value, fails=fails_at is not None, as_head_size=as_head_size):
                frame.used.append((doubt, fails_at if doubt.holds == "float" else None))
    elif isinstance(value, Null) and not value.missing:
        block = value.doubt.owner.block if value.doubt.owner else None
        # A None among a class's defaults may only mean that callers must set the key.
        if value.had_default or (fails_at and block and block[value.doubt.key].value is None):
            frame.used.append((value.doubt, fails_at))
    elif isinstance(value, tuple) and len(value) < 16:
        for item in value:
            if not isinstance(item, tuple):
                use(frame, item, fails_at=fails_at)


def _counts(doubt: Doubt, value: Number, *, fails: bool, as_head_size: bool) -> bool:
    if doubt.holds == "float":
        return fails or (as_head_size and bool(doubt.key))
    if doubt.holds == "width / layers":
        return as_head_size and value.is_product(width=1, layers=-1)
    return doubt.use != "softmax scale"


def settle(frame: Frame) -> None:
    """Report the doubts about what a function used, now that all it reads is known."""
    for doubt, fails_at in frame.used:
        origin = doubt.frame
        # One of two branches, where the other takes the config's own head size.
        if not origin.is_checked or (doubt in origin.tentative and "head_dim" in origin.reads):
            continue
        holds, key, model = doubt.holds, doubt.key.strip("*"), records.model_of(doubt.owner)
        if holds == "width / heads":
            # In latent attention the quotient can be a default for one of several head sizes.
            if doubt.owner and doubt.owner.cls and records.is_latent(doubt.owner):
                continue
            missed = [one for one in origin.misses if one.owner is doubt.owner and one.use == doubt.use]
            key = missed[0].key if missed else ""
            if (
                doubt.owner
                and not model.heads
                and (doubt.owner.kind != "config" or "head_dim" in origin.reads)
            ):
                continue
        block = doubt.owner.block if doubt.owner else None
        site = Site(
            doubt.at.span,
            doubt.use,
            holds,
            doubt.value,
            model,
            key=key,
            key_span=block[key].span if block and key and block[key].written else None,
            fails_at=fails_at.span if fails_at else None,
            repairs=partial(rewrites.for_doubt, doubt),
        )
        _add(origin, site)
    frame.used.clear()


def _add(frame: Frame, site: Site) -> None:
    numbers = tuple(number and number.value for number in site.model[1:])
    identity = (site.span.start, site.span.end, site.use, site.holds, site.model.name, numbers)
    known = frame.analysis.sites.get(identity)
    if known is None or (site.fails_at and not known.fails_at):
        frame.analysis.sites[identity] = site


def sized(
    frame: Frame, size: Value, stream: Stream, subject: str, at: At | None = None, fails_at: At | None = None
) -> None:
    """`size` is the size of all heads of `stream`. `at` is its expression, if that is more than a name."""
    if not isinstance(size, Number) or not frame.is_checked:
        return
    by_width = size.power("width") >= 1 and not size.power("heads") and not size.power("head_dim")
    by_heads = size.power("heads") == 1 and stream not in ("q", "out")
    if size.power("kv_heads") or not (by_width or by_heads):
        return
    # The width over the heads, times the heads again, is reported where it is divided.
    if by_width and any(one.role == "heads" for one in size.factors):
        by_width, by_heads = False, stream not in ("q", "out")
        if not by_heads:
            return
    role: Holds = "width" if by_width else "heads"
    factor = next(one for one in reversed(size.factors) if one.role == role and one.power > 0)
    if records.is_latent(factor.owner) or factor.at.source is not frame.analysis.source:
        return
    model = records.model_of(factor.owner)
    if not model.heads:
        return
    use: Use = "attention width" if stream in ("q", "out") else "key/value size"
    place = at or factor.at
    repairs: Callable[[], Sequence[Repair]] = partial(rewrites.for_size, frame, place, factor, stream, size)
    site = Site(place.span, use, role, factor.value, model, subject, repairs=repairs)
    _add(frame, site if fails_at is None else _failing(site, fails_at))


def _failing(site: Site, at: At) -> Site:
    return Site(**{**vars(site), "fails_at": at.span})


def scaled(frame: Frame, scale: Value, head: Number | None = None) -> None:
    """`scale` multiplies attention scores. `head` is the size of the queries that they come from."""
    for doubt in scale.doubts if isinstance(scale, Number) else ():
        if doubt.use != "softmax scale" or not doubt.frame.is_checked:
            continue
        model = records.model_of(doubt.owner)
        reads = frame.instance.reads if frame.instance else frame.reads
        if size := count(head):
            same = model.head_dim and model.head_dim.value == size
            model = model if same else model._replace(head_dim=Stated(size))
        elif "heads" not in reads:
            continue  # Attention with one head, such as a pooler.
        repairs = partial(rewrites.for_scale, doubt, head)
        _add(doubt.frame, Site(doubt.at.span, doubt.use, "width", doubt.value, model, repairs=repairs))


def named(frame: Frame, name: str, value: Value, at: At) -> None:
    """`value` is bound to `name` or returned from a function of that name."""
    if names.is_head_size(name) and isinstance(value, Number):
        frame.used += [(doubt, None) for doubt in value.doubts if _is_numerology(doubt, value)]
    sizes = value.shape if isinstance(value, Tensor) else value if isinstance(value, tuple) else (value,)
    numbers = [size for size in sizes if isinstance(size, Number) and size.factors]
    if not numbers or len(sizes) > 8 or any(size.power("kv_heads") for size in numbers):
        return
    if names.is_kv_cache(name):
        _cache(frame, name, numbers, at, is_shape=not isinstance(value, Number))
    elif (stream := names.stream_of(name)) and len(names.words(name)) > 1:
        projection(frame, name, stream, value, at)


def _is_numerology(doubt: Doubt, value: Number) -> bool:
    return doubt.holds == "width / layers" and value.is_product(width=1, layers=-1)


def _cache(frame: Frame, name: str, numbers: list[Number], at: At, *, is_shape: bool) -> None:
    factors = [factor for size in numbers for factor in size.factors]
    # A head count alone is no size yet.
    if not is_shape and len(factors) < 2:
        return
    if frame.instance and frame.instance.layers and is_plain_by_design(frame, frame.instance):
        return
    for size in numbers:
        if size.power("heads") == 1 or not any(one.power("heads") == 1 for one in numbers):
            inside = [factor for factor in size.factors if _within(factor, at)]
            sized(frame, size, "kv", f"`{name}`", None if inside else at)


def _within(factor: Factor, at: At) -> bool:
    node = factor.at.node
    return factor.at.source is at.source and at.node.lineno <= node.lineno <= (at.node.end_lineno or 0)


def projection(frame: Frame, name: str, stream: Stream, value: Value, at: At) -> None:
    """`value` describes the projection of `stream`: its two sizes, their product, or its output size."""
    subject = f"`{name}`"
    if isinstance(value, tuple) and len(value) == 2 and all(isinstance(size, Number) for size in value):
        others = [size for size in value if not (size.is_product(width=1) and size.times == 1)]
        if len(others) < 2:
            inner = others[0] if others else value[0 if stream == "out" else 1]
            sized(
                frame, inner, stream, subject, None if _within(inner.factors[0], at) else at
            ) if inner.factors else None
    elif isinstance(value, Number) and "." not in name:
        square = value.power("width") == 2 and "out" not in names.words(name)
        if square or (
            stream in ("k", "v", "kv") and value.is_product(heads=1, head_dim=1) and value.times == 1
        ):
            sized(frame, value, stream, subject, None if _within(value.factors[-1], at) else at)


def is_plain_by_design(frame: Frame, instance: Record) -> bool:
    """A class that never asks for the KV heads, in a file that does, means to have as many as query heads."""
    return "kv_heads" not in instance.reads and frame.module.source.mentions(names.NAMES["kv_heads"])
