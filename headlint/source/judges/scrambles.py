"""Finds attention whose sizes all fit, and whose heads, tokens or batch items are in the wrong order."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, groupby, product

from headlint.core.document import Repair
from headlint.source import sizes
from headlint.source.events import Log
from headlint.source.judges import conflicts, quantities, rewrites, wording
from headlint.source.shapes import guesses, layouts, ops
from headlint.source.site import Conflict, Site
from headlint.source.values import At, Attended, Scramble, Size, Tensor


def judge(log: Log) -> Iterator[Site]:
    for attended in log.attended:
        yield from _paired_wrongly(attended)
    if not log.scrambles:
        return
    # The queries, the keys and the values of each attention.
    triples = [(one.queries, one.keys, one.values) for one in log.attended if one.values]
    triples += [
        (one.tensors[0], one.tensors[1], one.tensors[2]) for one in log.unknown_calls if one.is_kernel
    ]
    in_queries = {one for triple in triples for one in _scrambles(triple[0])}
    in_keys = {one for triple in triples for tensor in triple[1:] for one in _scrambles(tensor)}
    trusted, tokens = guesses.confirmed(log), wording.tokens_in(log)
    # Code that has made sure of a single token may put that axis anywhere.
    single = {sizes.origin(one) for one, other in log.comparisons if sizes.whole(other) == 1}
    # Scores between channels show that the axes were misjudged, or that tokens play no part.
    if any({part.kind for part in one.tokens[0].layout} == {"channel"} for one in log.attended if one.tokens):
        return
    for scramble in log.scrambles:
        # A query of unknown rank may be one vector for each batch item, whose -1 is then 1.
        has_tokens = scramble in in_keys or (scramble in in_queries and not scramble.tensor.lead)
        # A projection's output, or a parameter of known rank. A tensor that was just allocated has no order.
        trace = scramble.tensor.trace
        is_known = trace.outputs or (trace.source and not scramble.tensor.lead)
        if (
            (trace.mixed or (has_tokens and is_known))
            and guesses.behind(log, *scramble.source) <= trusted
            and not scramble.at.frame.module.is_stub
            and (site := _reshaped_wrongly(scramble, tokens, single, wording.axis_words(log)))
        ):
            yield site


def _scrambles(tensor: Tensor) -> set[Scramble]:
    return {part.scramble for axis in tensor.dims for part in axis.layout if part.scramble}


def _site(at: At, summary: str, repair: Repair | None, **sources: At) -> Site:
    conflict = Conflict(summary, {label: place.span for label, place in sources.items()})
    return quantities.site(at, "layout", "scrambled", None, [], repair, conflict=conflict)


def _reshaped_wrongly(
    scramble: Scramble, tokens: set[Size], single: set[Size], words: dict[Size, str]
) -> Site | None:
    """Return a site if the reshape crosses tokens, batch items and heads.

    Tokens may change places with tokens, as an image's rows and columns do, and batch items likewise.
    """
    every = [part for axis in scramble.source for part in layouts.parts(axis)]
    positions = {sizes.origin(part.size) for part in every if part.kind == "position"}
    if not scramble.tensor.trace.mixed:
        # An input's axis that the reshape does not name may be of size 1.
        named = {sizes.origin(one) for axis in scramble.target for one in sizes.terms(axis)}
        unnamed = {one for one in positions - named - tokens if not sizes.whole(one)}
        single = single | {one for one in unnamed if not any(sizes.equal(one, to) for to in scramble.target)}

    def moved(among: set[Size], ignoring: set[Size]) -> bool:
        found = layouts.moved(scramble, ignoring | single)
        return any({*map(sizes.origin, sizes.terms(one))} & (among - single) for one in found)

    others = positions - tokens - single
    batch = set([one for part in every[:2] if (one := sizes.origin(part.size)) in others][:1])
    # In a tensor that no layer has made, any axis but the tokens may hold channels.
    has_channels = scramble.tensor.trace.outputs or scramble.tensor.trace.mixed
    if moved(tokens, tokens):
        mixed = "tokens with heads" if moved(tokens, tokens | batch) else "tokens with batch items"
    elif has_channels and moved(others, positions):
        mixed = "batch items with heads" if tokens and moved(batch, positions) else "tokens with heads"
    else:
        return None
    words = dict.fromkeys(batch, "batch") | words
    before = wording.shape(scramble.source, words, is_open=scramble.is_open and bool(scramble.tensor.lead))
    summary = f"this reshape mixes {mixed}: it reads {before} as {wording.shape(scramble.target, words)}"
    summary += "; a reshape moves no data, so the axes need a transpose"
    return _site(scramble.at, summary, _transposed(scramble))


def _transposed(scramble: Scramble) -> Repair | None:
    """Return the same reshape with the one exchange of axes that makes it sound."""
    at, tensor = scramble.at, scramble.tensor
    call, text_of = at.node, at.frame.piece.text_of
    if not isinstance(call, ast.Call) or not isinstance(method := call.func, ast.Attribute) or call.keywords:
        return None
    written = (
        call.args[0].elts if call.args and isinstance(call.args[0], (ast.Tuple, ast.List)) else call.args
    )
    is_plain = len(written) == len(scramble.target) and not any(
        isinstance(one, ast.Starred) for one in written
    )
    if method.attr not in ("view", "reshape") or not is_plain or "#" in at.text:
        return None
    is_torch = (tensor.library or at.frame.module.library) == "torch"
    # A later `view` needs the memory in order, as it was.
    swap = ".transpose({}, {}).contiguous()" if is_torch else ".swapaxes({}, {})"
    start = at.frame.piece.extent(call)[0]
    dot = at.text.rindex(".", 0, at.frame.piece.extent(method)[1] - start)
    owner, texts = at.text[:dot], [text_of(one) for one in written]
    if tensor.trace.mixed:
        for pair in _exchanges(scramble.source) if not ops.as_tensor(tensor).lead else ():
            if not any(layouts.moved(replace(scramble, source=layouts.exchanged(scramble.source, *pair)))):
                text = owner.removesuffix(".contiguous()") + swap.format(*pair) + at.text[dot:]
                return rewrites.edit(at, text, f"exchange axes {pair[0]} and {pair[1]} first")
        return None
    for one, other in _exchanges(scramble.target):
        if not any(layouts.moved(layouts.with_target(scramble, one, other))):
            texts[one], texts[other] = texts[other], texts[one]
            tail = f".{method.attr}({', '.join(texts)}){swap.format(one, other)}"
            return rewrites.edit(at, owner + tail, f"use `{tail}`")
    return None


def _exchanges(axes: Sequence[Size]) -> list[tuple[int, int]]:
    """Return the pairs of places, neighbours first."""
    return sorted(combinations(range(len(axes)), 2), key=lambda pair: pair[1] - pair[0])


def _paired_wrongly(attended: Attended) -> Iterator[Site]:
    """Find keys and values that are repeated in different orders, or batched unlike the queries."""
    if not attended.values:
        return
    named = {"queries": attended.queries, "keys": attended.keys, "values": attended.values}
    for one, other in (("keys", "values"), ("queries", "keys")):
        for axes in product(named[one].dims, named[other].dims):
            # To a query, the copies of a KV head are heads like its own.
            first, second = (_order(axis, copies_are_heads=one == "queries") for axis in axes)
            if first != second and sorted(first) == sorted(second) and sizes.equal(*axes):
                yield _mispaired(attended, dict(zip((one, other), axes, strict=True)), len(named[other].dims))
                return


def _order(axis: Size, *, copies_are_heads: bool) -> list[str]:
    """Return the kinds of the parts that make up an axis, the slowest first."""
    kinds = (part.kind for part in axis.layout if sizes.whole(part.size) != 1)
    merged = ("copy" if copies_are_heads and kind == "channel" else kind for kind in kinds)
    return [kind for kind, _ in groupby(merged)]


def _mispaired(attended: Attended, axes: dict[str, Size], rank: int) -> Site:
    """Return a site at the tiled tensor, since checkpoints and kernels interleave."""
    repeats = {name: part.at for name, axis in axes.items() for part in axis.layout if part.at}
    is_batch = "queries" in axes
    orders = {name: [*_order(axis, copies_are_heads=is_batch), "copy"] for name, axis in axes.items()}
    tiled = min(orders, key=lambda name: orders[name].index("copy"))
    if tiled not in repeats or len({one.index("copy") for one in orders.values()}) == 1:
        summary = f"the {' and the '.join(axes)} merge batch items and heads in opposite orders"
        return _site(conflicts.in_users_code(attended.at), summary, None)
    other = next(name for name in axes if name != tiled)
    whose = "another batch item" if is_batch else "another KV head"
    summary = f"the {tiled} are tiled but the {other} are interleaved, so a head gets {tiled} of {whose}"
    sources = (
        {f"the {other} are interleaved here": conflicts.in_users_code(repeats[other])}
        if other in repeats
        else {}
    )
    return _site(
        conflicts.in_users_code(repeats[tiled]), summary, _interleaved(repeats[tiled], rank), **sources
    )


def _interleaved(at: At, rank: int) -> Repair | None:
    """Return `x.repeat(1, n, 1, 1)` as `x.repeat_interleave(n, dim=1)`."""
    call, text_of = at.node, at.frame.piece.text_of
    if not isinstance(call, ast.Call) or not isinstance(method := call.func, ast.Attribute):
        return None
    counts = [(place, text) for place, text in enumerate(map(text_of, call.args)) if text != "1"]
    if method.attr != "repeat" or len(counts) != 1 or len(call.args) != rank or at.frame.module.is_stub:
        return None
    tail = "_interleave({1}, dim={0})".format(*counts[0])
    return rewrites.edit(at, text_of(method) + tail, f"use `.repeat{tail}`")
