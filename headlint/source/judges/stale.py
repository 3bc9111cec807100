"""Finds code that resizes a config of transformers and leaves its head size as it was."""

from __future__ import annotations

import ast

from headlint.core.document import Repair
from headlint.source import names, records, sizes
from headlint.source.events import Log
from headlint.source.judges import quantities, rewrites
from headlint.source.judges.head_sizes import Found
from headlint.source.site import Model, Number
from headlint.source.values import Record, Written


def judge(log: Log) -> Found:
    for record in log.changed:
        yield from _stale(records.as_changed(log, record))


def _stale(record: Record) -> Found:
    changed = {names.role_of(key): key for key in reversed(record.changed)}
    resized = [changed[role] for role in ("width", "heads") if role in changed]
    if not resized or "head_dim" in changed or "kv_lora_rank" in record.given or not record.instance:
        return
    place, fields = record.written[resized[0]], record.instance.fields
    if record.origin != "paired" or (record.open and not record.block):
        if record.kind == "saved":
            yield quantities.site(place.value, "head size", "inherited", None, []), None
        return
    keys = [records.key_for(record, "width") or "", records.key_for(record, "heads") or ""]
    key = records.key_for(record, "head_dim") or "head_dim"
    (width, heads), size = (sizes.whole(fields.get(one)) for one in keys), sizes.whole(fields.get(key))
    if record.open or not (width and heads and size):
        return
    old_width, old_heads = (sizes.whole(record.changed.get(one, fields[one])) for one in keys)
    # Halving both the width and the heads keeps the head size on purpose.
    if old_width and old_heads and old_width * heads == old_heads * width:
        return
    saved = record.block[key] if record.block and record.block[key].written else None
    model = Model(
        record.name, Number(width), Number(heads), None, Number(size, saved.span if saved else None)
    )
    repair = _set_head_size(place, key, width // heads) if width >= heads else None
    yield (
        quantities.site(place.value, "head size", "inherited", size, [record], repair, key=key, model=model),
        None,
    )


def _set_head_size(beside: Written, key: str, size: int) -> Repair | None:
    """Return the repair that sets the head size in the same form as the key beside it."""
    at, title = beside.name, f"set `{key}` to {size}"
    node, name = at.node, at.span
    if isinstance(node, (ast.keyword, ast.Constant)):
        item = f"{key}={size}, " if isinstance(node, ast.keyword) else f'"{key}": {size}, '
        return rewrites.edit(at, item, title, before=True)
    indent = name.file.line(name.line)[: name.column - 1]
    if not isinstance(node, (ast.Attribute, ast.Subscript)) or indent.strip():
        return None
    owner = at.frame.piece.text_of(node.value)
    target = f"{owner}.{key}" if isinstance(node, ast.Attribute) else f'{owner}["{key}"]'
    newline = "\r\n" if "\r\n" in name.file.text else "\n"
    return rewrites.edit(at, f"{target} = {size}{newline}{indent}", title, before=True)
