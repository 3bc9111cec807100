"""Find the models in a document."""

from __future__ import annotations

from collections.abc import Iterator

from headlint.geometry import dialects
from headlint.geometry.attention import Attention, Origin, Quantity
from headlint.geometry.family import Family, Role, Stack
from headlint.geometry.spellings import SPELLINGS
from headlint.readers.document import Document, Key

GENERIC = Family("", [Stack(SPELLINGS)])


def resolve(document: Document, release: str | None = None) -> list[Attention]:
    """Every attention geometry in `document`, as that release of transformers would build it."""
    if document.family is None and (blocks := dialects.blocks(document)) is not None:
        return [attention for block, family in blocks for attention in _walk(block, family)]
    return list(_walk(document.root, document.family))


def _walk(block: Key, family: Family | None) -> Iterator[Attention]:
    for stack in (family or GENERIC).stacks:
        attention = _build(block, family or GENERIC, stack)
        if attention.heads and (family or attention.width):
            yield attention
    for child in block:
        if family is None and isinstance(child.value, dict):
            yield from _walk(child, None)


def _build(block: Key, family: Family, stack: Stack) -> Attention:
    def read(role: Role) -> Quantity | None:
        keys = [block.dotted(name) for name in stack.keys.get(role, ())]
        for key in keys:
            if type(key.value) is int and key.value > 0:
                return Quantity(key.value, Origin.WRITTEN, key)
        return Quantity(stack.defaults[role], Origin.DEFAULT, keys[0]) if role in stack.defaults else None

    width, heads, kv_heads, head_dim = read("width"), read("heads"), read("kv_heads"), read("head_dim")
    if heads and not kv_heads:
        kv_heads = Quantity(heads.value, Origin.DERIVED, block["num_key_value_heads"])
    if width and heads and not head_dim and width.value >= heads.value:
        head_dim = Quantity(width.value // heads.value, Origin.DERIVED, block["head_dim"])
    layers = read("layers")
    component = ".".join(filter(None, [block.document.label, *map(str, block.path), stack.name]))
    return Attention(
        block,
        component,
        block.value.get("model_type"),
        "vision" if "vision" in component else "text",
        family,
        stack,
        width,
        heads,
        kv_heads,
        head_dim,
        head_dim,
        layers=layers,
        layer_count=layers.value if layers else None,
    )
