"""Finds head sizes and KV counts that are computed or looked up in a way that is wrong for the config."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from headlint.geometry.family import Role
from headlint.source import names, records, sizes
from headlint.source.events import Fallback, Log, NoValue, SizedHeads
from headlint.source.index import marks, summary
from headlint.source.judges import quantities, rewrites
from headlint.source.site import Holds, Model, Number, Site, Use
from headlint.source.values import At, Frame, Instance, Size

_USES: dict[Role | None, Use] = {"head_dim": "head size", "kv_heads": "KV heads"}
# FlashAttention takes no wider head, and nearly no released model has one.
_WIDEST_HEAD = 256
# Each site, with the size that is wrong there.
Found = Iterator[tuple[Site, Size | None]]


def judge(log: Log) -> Found:
    used = set(history := sizes.history(*log.used))
    defaults: set[Size] = set()
    for fallback in log.fallbacks:
        if isinstance(fallback.default, Size) and fallback.default in used:
            for found in _other_dialect(fallback, fallback.default):
                defaults.update(sizes.history(fallback.default))
                yield found
    admitted = {
        sizes.origin(one.value)
        for one in log.namings
        if isinstance(one.value, Size) and names.admits_derivation(one.name)
    }
    for size in history:
        is_sharded = size.op == "//" and all(sizes.origin(part).op == "//" for part in size.parts)
        if (
            size.op in ("//", "/", "*")
            and (size.value or is_sharded)
            and size not in defaults
            and size not in admitted
        ):
            yield from _derived(size)
    for naming in log.namings:
        if names.role_of(naming.name) == "head_dim":
            yield from _from_depth(getattr(naming.value, "size", naming.value))
    for value in (
        *(one.head_dim for one in log.attended),
        *(one.given.get("head_dim") for one in log.records),
    ):
        yield from _from_depth(value)
    for missing in log.no_values:
        yield from _no_value(missing)
    yield from _typed_kv_defaults([*log.fallbacks, *log.unused_fallbacks])
    for layer in log.sized_heads:
        yield from _whole_width(layer, log)


def _whole_width(layer: SizedHeads, log: Log) -> Found:
    """Find a head size that is the model's width."""
    heads, size, at = sizes.whole(layer.heads), sizes.whole(layer.head_dim), layer.head_dim_at
    powers, first = records.powers(layer.head_dim), sizes.origin(layer.head_dim)
    if heads == 1 or (heads and size and size % heads) or first.parts or "head_dim" in powers:
        return
    is_named = powers == {"width": 1} or names.role_of(at.text.rpartition(".")[2]) == "width"
    if is_named or first in map(sizes.origin, log.shaped) or (size or 0) > _WIDEST_HEAD:
        model = Model(width=Number(size), heads=Number(heads)) if size and heads else Model()
        is_plain = all(
            isinstance(one.node, (ast.Name, ast.Attribute, ast.Constant)) for one in (at, layer.heads_at)
        )
        repair = rewrites.replacing(at, f"{at.text} // {layer.heads_at.text}" if is_plain else None)
        yield quantities.site(at, "head size", "width", size, [], repair, model=model), None


def _typed_kv_defaults(lookups: list[Fallback]) -> Found:
    """Find a number as the default for the KV heads of any checkpoint, where loaders take the query heads."""
    numbers = [one for one in lookups if isinstance(one.default, Size) and records.literal(one.default)]
    # With a number for the query heads too, these are the defaults of one family.
    families = {one.record for one in numbers if names.role_of(one.key) == "heads"}
    for record, key, at, default in numbers:
        # 0 and -1 stand for "absent", and 1 for multi-query attention.
        is_count = (sizes.whole(default) or 0) > 1 and names.role_of(key) == "kv_heads"
        is_any_model = record.origin == "outside" and not record.only_family and record not in families
        if is_count and is_any_model and key in record.given and not at.frame.module.is_stub:
            yield quantities.site(at, "KV heads", "default", sizes.whole(default), [], key=key), None


def is_quotient(size: Size) -> bool:
    powers = records.powers(size)
    return (
        powers.get("width") == 1
        and powers.get("heads") == -1
        and powers.keys() <= {"width", "heads", "kv_heads"}
    )


def _derived(size: Size) -> Found:
    """Find width / heads where the config states another head size."""
    at = size.at
    if size.op == "*" and not any(sizes.origin(part).op == "/" for part in size.parts):
        return
    if not at or at.frame.module.is_stub or not is_quotient(size) or any(map(is_quotient, size.parts)):
        return
    found = quantities.configs_with_width(size)
    model = quantities.model_of(found)
    if not (model.width and model.heads and model.head_dim) or found[0].changed:
        return
    quotient = model.width.value // model.heads.value
    # Gemma 2 states the quotient for its softmax scale.
    if (
        model.head_dim.value not in (quotient, size.value)
        and sizes.whole(found[0].given.get("query_pre_attn_scalar")) != quotient
    ):
        is_plain = size.op != "*" and [records.role_of(part) for part in size.parts] == ["width", "heads"]
        is_whole = size.value in (quotient, model.width.value / model.heads.value)
        if (call := at.frame.call) and _only_divides(at.frame):
            at = call
        text = (
            rewrites.head_size(at, found, at.text if size.op == "//" else None)
            if is_plain and is_whole
            else None
        )
        repair = rewrites.replacing(at, text)
        yield quantities.site(at, "head size", "width / heads", size.value, found, repair), size


def _only_divides(frame: Frame) -> bool:
    """Return whether this is a helper such as `divide(a, b)`, whose caller is the one at fault."""
    function = frame.function
    if not function or frame.receiver or isinstance(function.node, ast.Lambda):
        return False
    return not summary.marks_in(function.node) & marks.GEOMETRY


def _from_depth(value: object) -> Found:
    """Find width / layers."""
    if isinstance(value, Size) and records.powers(value) == {"width": 1, "layers": -1}:
        first = sizes.origin(value)
        if (at := first.at) and first.op in ("//", "/", "int"):
            found = [record for record in records.behind(first) if record.origin == "paired"]
            repair = rewrites.replacing(at, rewrites.head_size(at, records.behind(first)))
            yield (
                quantities.site(
                    at, "head size", "width / layers", first.value if found else None, found, repair
                ),
                first,
            )


def _other_dialect(fallback: Fallback, default: Size) -> Found:
    """Find a lookup that misses, and whose default is not the model's value."""
    record, key, at, _ = fallback
    role = names.role_of(key)
    if role not in _USES or not role or not record.block:
        return
    own, model = records.key_for(record, role), quantities.model_of([record])
    right = model.kv_heads if role == "kv_heads" else model.head_dim
    # If the config has no such key under any name, its loader says what an absent one means.
    loader = record.attention.family if record.attention and record.origin == "paired" else None
    is_known = own or (
        role == "kv_heads" and loader and loader.in_transformers and (sizes.whole(default) or 0) > 1
    )
    if right and is_known and own != key and sizes.number(default) not in (None, right.value):
        text = re.sub(rf"(?<=['\".]){re.escape(key)}\b", own or key, at.text)
        repair = rewrites.edit(at, text, f"look up `{own}`") if own and record.origin == "paired" else None
        holds: Holds = "width / heads" if is_quotient(default) else "default"
        yield (
            quantities.site(at, _USES[role], holds, sizes.number(default), [record], repair, key=key),
            default,
        )


def _no_value(missing: NoValue) -> Found:
    """Find a head size or a KV count that is None or absent where a number is needed."""
    null, record = missing.null, missing.null.record
    role, at = names.role_of(null.key), null.at
    if not at or at.frame.module.is_stub or role not in _USES or not quantities.is_config(record):
        return
    found = [record]
    model = quantities.model_of(found)
    if missing.is_absent and record.origin == "guessed":  # It only shows that the guess was wrong.
        return
    # A family's checkpoints may all state what its class leaves out.
    if record.only_family and record.block and record.block.value.keys() == {"model_type"}:
        return
    # A layer may be built only for configs that do not leave it at its default.
    if (
        record.assumed
        and not record.block
        and not null.skipped
        and isinstance(at.frame.receiver, Instance)
        and at.frame.receiver.record is not record
    ):
        return
    if not model.heads or (role == "head_dim" and not model.width):
        return
    key = record.block[null.key] if record.block and record.origin == "paired" else None
    yield (
        quantities.site(
            at,
            _USES[role],
            "absent" if missing.is_absent else "null",
            None,
            found,
            rewrites.replacing(at, _with_fallback(at, missing)),
            key=null.key,
            key_span=key.span if key and key.written else None,
            fails_at=missing.at.span if missing.raises else None,
            certain=missing.certain and quantities.is_real(found),
        ),
        None,
    )


def _with_fallback(at: At, missing: NoValue) -> str | None:
    null, found = missing.null, [missing.null.record]
    if (default := null.skipped) and default.frame is at.frame:
        if isinstance(at.node, ast.IfExp):
            return (
                rewrites.head_size(at, found, default.text) if names.role_of(null.key) == "head_dim" else None
            )
        start, (first, last) = at.frame.piece.extent(at.node)[0], at.frame.piece.extent(default.node)
        plain = (
            not isinstance(default.node, (ast.IfExp, ast.Lambda, ast.NamedExpr)) and "\n" not in default.text
        )
        rest = default.text if plain else f"({default.text})"
        return f"{at.text[: first - start]}None{at.text[last - start :]} or {rest}"
    if names.role_of(null.key) == "head_dim":
        return rewrites.head_size(at, found) if found[0].block or found[0].family else None
    heads = rewrites.quantity(at, "heads", found)
    return (heads and not missing.is_absent and f"{at.text} or {heads}") or None
