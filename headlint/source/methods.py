"""Runs the methods of a finished instance, leaving out those in which no fault could show."""

from __future__ import annotations

import re
from dataclasses import replace

from headlint.source import calls, records, tensors
from headlint.source.frames import Frame
from headlint.source.parsing import At
from headlint.source.values import Arguments, Function, Null, Number, Opaque, Record, Value, Written, count

_CONSTRUCTORS = ("__init__", "__post_init__", "setup")
_PROSE = re.compile(r'""".*?"""|(?m:^\s*#[^\n]*)', re.DOTALL)
_FIELD = re.compile(r"self\.(\w+)")
_COMPUTES_SIZE = re.compile(
    r"/|sqrt|\*\* *\(?-? *0?\.5|pow\(|(?:getattr|get)\([^()]*head|config\.\w*(?:head|hidden_size)"
)
_TAKES_LAST_AXIS = re.compile(r"\.shape(?:\[(?:-1|2)\]|(?!\[))|\.size\((?:-1|2|)\)")


def run(frame: Frame, record: Record, methods: dict[str, Function]) -> None:
    """Public methods go first, so that private ones get their real arguments where they are called."""
    source = frame.analysis.source
    attends = "heads" in record.reads or any(layer.stream for layer in record.layers)
    own = [one for name, one in methods.items() if name not in _CONSTRUCTORS and one.module.source is source]
    for method in sorted(own, key=_is_private):
        if _is_private(method) and method.node in frame.analysis.followed:
            continue
        is_forward = attends and method.node.name in ("forward", "__call__")
        shows_sign = source.shows_sign(method.node)
        if not (attends or shows_sign):
            continue
        code = _PROSE.sub("", source.text_of(method.node))
        if _may_show_fault(record, code) if is_forward else shows_sign or "/" in code:
            _run_one(frame, replace(method, receiver=record), record, is_forward=is_forward)


def _is_private(method: Function) -> bool:
    return method.node.name.startswith("_") and method.node.name != "__call__"


def _may_show_fault(instance: Record, code: str) -> bool:
    """Whether a `forward` is worth following. Most only pass on tensors and sizes that are already judged."""
    if _COMPUTES_SIZE.search(code) or ("k_proj" in code and not instance.layers):
        return True
    names = set(_FIELD.findall(code))
    used = [instance.fields[name] for name in names if name in instance.fields]
    if any(map(_is_suspect, used)) or any(
        name.startswith("_") or "head" in name for name in names - instance.fields.keys()
    ):
        return True
    if not _departs_from_textbook(instance):
        return False
    sizes = [value for value in used if isinstance(value, Number) and value.factors]
    unjudged = [layer for layer in instance.layers if not layer.stream or layer.is_norm]
    return (
        any(not _is_per_head(size) for size in (*sizes, *(layer.takes for layer in unjudged)))
        or any(
            _is_suspect_projection(layer.takes if layer.stream == "out" else layer.gives)
            for layer in instance.layers
            if not layer.is_norm
        )
        or bool(_TAKES_LAST_AXIS.search(code))
    )


def _is_suspect(value: Value) -> bool:
    doubts = value.doubts if isinstance(value, Number) else ()
    return isinstance(value, Null) or any(doubt.holds != "width / heads" for doubt in doubts)


def _is_per_head(size: Value) -> bool:
    return not isinstance(size, Number) or all(factor.role == "head_dim" for factor in size.factors)


def _is_suspect_projection(size: Value) -> bool:
    return isinstance(size, Number) and size.is_product(width=1)


def _departs_from_textbook(instance: Record) -> bool:
    """Whether its heads are grouped, or do not add up to the width."""
    owners = {instance, *(value for value in instance.given.values() if isinstance(value, Record))}
    for value in (*instance.fields.values(), *(layer.gives for layer in instance.layers)):
        if isinstance(value, Number):
            owners.update(factor.owner for factor in value.factors)
    for owner in owners:
        if heads := count(records.stated(owner, "heads")):
            width, kv_heads, head_dim = (
                count(records.stated(owner, role)) for role in ("width", "kv_heads", "head_dim")
            )
            if kv_heads not in (None, heads) or (head_dim and heads * head_dim != width):
                return True
    return False


def _run_one(frame: Frame, method: Function, record: Record, *, is_forward: bool) -> None:
    """Run it as if from outside, and undo what it does to the instance."""
    outside = Frame(
        frame.analysis, frame.module, {}, config=frame.config, expects_failure=frame.expects_failure
    )
    outside.nesting = frame.nesting + frame.depth + 1
    if not outside.may_follow:
        return
    arguments, fields = Arguments(guessed=True), dict(record.fields)
    if is_forward and not isinstance(first := tensors.first_input(record), Opaque):
        at = At(method.module.source, method.node)
        arguments.positional.append((first, Written(at, at)))
    calls.follow(outside, method, arguments)
    record.fields.clear()
    record.fields.update(fields)
