"""Turns what the analysis meets into sites: doubtful numbers that get used, and sizes that are named."""

from __future__ import annotations

import ast
from functools import partial

from headlint.source import names, records, rewrites
from headlint.source.frames import Frame
from headlint.source.names import Stream
from headlint.source.parsing import At
from headlint.source.site import Holds, Site, Use
from headlint.source.site import Number as Stated
from headlint.source.values import Doubt, Factor, Null, Number, Record, Tensor, Value, count

# What a cache may hold, or be compared with, that does have an entry for each query head.
_PER_QUERY_HEAD = {"q", "query", "queries", "score", "scores", "mask", "mha"}


def use(frame: Frame, value: Value, *, fails_at: At | None = None, as_head_size: bool = False) -> None:
    """`value` leaves the code that we can follow. `fails_at` is a place that takes only an integer."""
    if isinstance(value, Number):
        for doubt in value.doubts:
            if _counts(doubt, fails=fails_at is not None, as_head_size=as_head_size):
                frame.used.append((doubt, fails_at if doubt.holds == "float" else None))
    elif isinstance(value, Null) and not value.missing:
        block = value.doubt.owner.block
        # A None among a class's defaults may only mean that callers must set the key.
        if value.had_default or (fails_at and block and block[value.doubt.key].value is None):
            frame.used.append((value.doubt, fails_at))
    elif isinstance(value, tuple) and len(value) < 16:
        for item in value:
            if not isinstance(item, tuple):
                use(frame, item, fails_at=fails_at)


def _counts(doubt: Doubt, *, fails: bool, as_head_size: bool) -> bool:
    if doubt.holds == "float":
        return fails or (as_head_size and doubt.is_fallback)
    return as_head_size if doubt.holds == "width / layers" else doubt.use != "softmax scale"


def settle(frame: Frame) -> None:
    """Report the doubts about what a function used, now that all it reads is known."""
    for doubt, fails_at in frame.used:
        origin, key = doubt.frame, doubt.key
        if not origin.is_checked:
            continue
        if doubt.holds == "width / heads":
            if not _is_taken_for_head_size(doubt):
                continue
            key = next(
                (one.key for one in origin.misses if one.owner is doubt.owner and one.use == doubt.use), ""
            )
        block = doubt.owner.block
        site = Site(
            doubt.at.span,
            doubt.use,
            doubt.holds,
            doubt.value,
            records.model_of(doubt.owner),
            key=key,
            key_span=block[key].span if block and key and block[key].written else None,
            fails_at=fails_at.span if fails_at else None,
            repairs=partial(rewrites.for_doubt, doubt),
        )
        _add(origin, site)
    frame.used.clear()
    for name, size, at in frame.caches:
        # Otherwise it is a first step, or the branch for models without groups.
        if name not in frame.grouped:
            sized(frame, size, "kv", f"`{name}`", at)
    frame.caches.clear()


def _is_taken_for_head_size(quotient: Doubt) -> bool:
    owner, frame = quotient.owner, quotient.frame
    # In latent attention it can be the default for one of several head sizes.
    if owner.cls and records.is_latent(owner):
        return False
    if not records.stated(owner, "heads"):
        return owner.kind == "config" and "head_dim" not in frame.reads
    if quotient not in frame.tentative:
        return True
    # It is one of several branches, and another may take the config's own head size.
    code = frame.module.source.text_of(frame.function.node) if frame.function else frame.module.source.parsed
    key = records.key_for(owner, "head_dim") or "head_dim"
    return not ("head_dim" in frame.reads or f'"{key}"' in code or f"'{key}'" in code)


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
    if at is None:
        frame, factor = _chosen_by(frame, factor)
    if records.is_latent(factor.owner) or factor.at.source is not frame.analysis.source:
        return
    model = records.model_of(factor.owner)
    if not model.heads:
        return
    use: Use = "attention width" if stream in ("q", "out") else "key/value size"
    place = at or factor.at
    repairs = partial(rewrites.for_size, frame, place, factor, stream, size)
    # One expression that serves a query and an output projection cannot be right for both.
    shared = len({"kv" if one in ("k", "v") else one for _, one in frame.about}) > 1
    failure = fails_at.span if fails_at else None
    _add(
        frame,
        Site(
            place.span,
            use,
            role,
            factor.value,
            model,
            subject,
            fails_at=failure,
            repairs=tuple if shared else repairs,
        ),
    )


def _chosen_by(frame: Frame, factor: Factor) -> tuple[Frame, Factor]:
    """A helper that takes any head count is not at fault. The call that passes the wrong one is."""
    while frame.caller and isinstance(node := factor.at.node, ast.Name):
        passed, caller = frame.passed.get(node.id), frame.caller
        if passed is None or not caller.is_checked or frame.variables.get(node.id) != passed:
            break
        could_choose = "kv_heads" in (frame.instance or frame).reads or any(
            one.power("kv_heads") for one in frame.passed.values()
        )
        if names.role_of(node.id) and could_choose:
            break
        frame, factor = caller, passed.factors[0]
    return frame, factor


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
    if isinstance(value, Number) and value.doubts and names.is_head_size(name):
        frame.used += [(doubt, None) for doubt in value.doubts if doubt.holds == "width / layers"]
    if isinstance(value, Number) and value.doubts and names.is_derived(name):
        frame.tentative += value.doubts
    if isinstance(value, tuple) and value and isinstance(value[0], Tensor):
        value = value[0]
    sizes = value.shape if isinstance(value, Tensor) else value if isinstance(value, tuple) else (value,)
    numbers = [size for size in sizes[:8] if isinstance(size, Number) and size.factors]
    if not numbers or not frame.is_checked:
        return
    if any(size.power("kv_heads") for size in numbers):
        frame.grouped.add(name)
    elif _is_cache(frame, name, value):
        _cache(frame, name, numbers, at, is_shape=not isinstance(value, Number))
    elif (stream := names.stream_of(name)) and len(names.words(name)) > 1:
        projection(frame, name, stream, value, at)


def _is_cache(frame: Frame, name: str, value: Value) -> bool:
    if not _PER_QUERY_HEAD.isdisjoint(names.words(name)):
        return False
    if isinstance(value, Number):
        return names.is_kv_cache(name) or (
            value.power("layers") == 1 and "kv" in names.words(name) and value.power("width") < 2
        )
    return names.is_kv_cache(f"{frame.scope} {name}")


def _cache(frame: Frame, name: str, numbers: list[Number], at: At, *, is_shape: bool) -> None:
    roles = {factor.role for size in numbers for factor in size.factors}
    # A head count or a width alone is no cache yet.
    if len(roles) < 2 and not (is_shape and names.is_kv_cache(name)):
        return
    if frame.instance and frame.instance.layers and is_plain_by_design(frame, frame.instance):
        return
    by_heads = [size for size in numbers if size.power("heads") == 1]
    frame.caches += [(name, size, unless_plain(size, at)) for size in by_heads or numbers]


def unless_plain(size: Number, at: At) -> At | None:
    """None if a factor can be pointed at. One in a product that was made earlier may serve other uses too."""
    first, last = at.node.lineno, at.node.end_lineno or 0
    inside = all(one.at.source is at.source and first <= one.at.node.lineno <= last for one in size.factors)
    return None if inside or len(size.factors) == size.times == 1 else at


def projection(frame: Frame, name: str, stream: Stream, value: Value, at: At) -> None:
    """`value` describes the projection of `stream`: its two sizes, their product, or its output size."""
    size = None
    if isinstance(value, tuple) and len(value) == 2 and all(isinstance(one, Number) for one in value):
        others = [one for one in value if not (one.is_product(width=1) and one.times == 1)]
        size = value[stream != "out"] if not others else others[0] if len(others) == 1 else None
    elif isinstance(value, Number) and "." not in name:
        square = value.power("width") == 2 and "out" not in names.words(name)
        by_heads = stream in ("k", "v", "kv") and value.is_product(heads=1, head_dim=1) and value.times == 1
        size = value if square or by_heads else None
    if size:
        sized(frame, size, stream, f"`{name}`", unless_plain(size, at))


def is_plain_by_design(frame: Frame, instance: Record) -> bool:
    """A class that never asks for the KV heads, in a file that does, means to have as many as query heads."""
    return "kv_heads" not in instance.reads and frame.module.source.names_kv_heads
