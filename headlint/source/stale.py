"""Sites where code resizes a loaded config and leaves its head size as it was."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from headlint.core.document import Edit, Repair
from headlint.core.text import Span
from headlint.source import names, records
from headlint.source.frames import Analysis
from headlint.source.site import Model, Number, Site
from headlint.source.values import Draft, Record, Written, count


def sites(analysis: Analysis) -> Iterator[Site]:
    for record in analysis.drafted:
        draft = record.draft
        if draft and draft.inherited and record.kind == "config" and (site := _site(record, draft)):
            yield site


def _site(record: Record, draft: Draft) -> Site | None:
    def changed(key: str | None) -> bool:
        return key in record.written and record.fields.get(key or "") is not draft.inherited.get(key or "")

    resized = [key for role in ("width", "heads") if changed(key := records.key_for(record, role))]
    if not resized or any(changed(key) for key in record.written if names.role_of(key) == "head_dim"):
        return None
    place = record.written[resized[0] or ""]
    if records.is_latent(record):
        return None
    if record.open:
        unknown = draft.kind == "loaded" and not record.block
        return Site(place.value.span, "head size", "inherited", None, Model()) if unknown else None
    key = records.key_for(record, "head_dim") or "head_dim"
    size = count(record.fields.get(key))
    model = records.model_of(record)
    if size is None or not model.width or not model.heads:
        return None
    before = [count(draft.inherited.get(records.key_for(record, role) or "")) for role in ("width", "heads")]
    # Halving both the width and the heads keeps the head size on purpose.
    if before[0] and before[1] and before[0] * model.heads.value == before[1] * model.width.value:
        return None
    saved = record.block[key] if record.block and record.block[key].written else None
    repairs = partial(_set_head_size, place, key, model.width.value // model.heads.value)
    model = model._replace(head_dim=Number(size, saved.span if saved else None))
    return Site(place.value.span, "head size", "inherited", size, model, key=key, repairs=repairs)


def _set_head_size(beside: Written, key: str, size: int) -> list[Repair]:
    """Write the head size in the same way as its neighbour."""
    node, name, value = beside.name.node, beside.name.span, beside.value.span
    if size < 1:
        return []
    file, title = name.file, f"set `{key}` to {size}"
    if isinstance(node, ast.keyword | ast.Constant):
        item = f"{key}={size}, " if isinstance(node, ast.keyword) else f'"{key}": {size}, '
        return [Repair(title, edits=(Edit(Span(file, name.start, name.start), item),))]
    indent = file.line(name.line)[: name.column - 1]
    if not isinstance(node, ast.Attribute | ast.Subscript) or indent.strip() or value.file is not file:
        return []
    owner = beside.name.source.span(node.value).text
    target = f"{owner}.{key}" if isinstance(node, ast.Attribute) else f'{owner}["{key}"]'
    newline = "\r\n" if "\r\n" in file.text else "\n"
    return [
        Repair(
            title, edits=(Edit(Span(file, name.start, name.start), f"{target} = {size}{newline}{indent}"),)
        )
    ]
