"""Expressions for the right quantity, and the edits that put them in place."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import lru_cache

from headlint.core.document import Edit, Repair
from headlint.geometry.family import Role
from headlint.readers import notebook
from headlint.source import records, sizes
from headlint.source.values import At, Dictionary, Instance, Record, Size, Value


def replacing(at: At, text: str | None) -> Repair | None:
    if not text or at.frame.module.is_stub:
        return None
    written = f"({text})" if _needs_parentheses(at, text) else text
    return edit(at, written, f"use `{' '.join(text.split())}`")


def edit(at: At, text: str, title: str, *, before: bool = False) -> Repair | None:
    """`text` in place of a node, or before it."""
    span = at.frame.piece.locate(*[at.frame.piece.extent(at.node)[0]] * 2) if before else at.span
    if span.file.disk.suffix == ".ipynb":
        if "\n" in text or (not before and "\n" in at.text):
            return None
        text = notebook.escaped(text)
    return Repair(title, edits=(Edit(span, text),))


def _needs_parentheses(at: At, text: str) -> bool:
    new = ast.parse(f"({text})", mode="eval").body
    if not isinstance(new, ast.BinOp | ast.BoolOp):
        return False
    piece = at.frame.piece
    start, end = piece.extent(at.node)
    if piece.text[:start].rstrip().endswith("(") and piece.text[end:].lstrip().startswith(")"):
        return False
    parent = next((one for one in ast.walk(piece.tree) if at.node in ast.iter_child_nodes(one)), None)
    if isinstance(parent, ast.BinOp) and isinstance(new, ast.BinOp) and isinstance(new.op, ast.Mult):
        return not isinstance(parent.op, ast.Mult | ast.Add | ast.Sub)
    return isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Compare | ast.Attribute)


def in_scope(at: At) -> dict[str, Value]:
    """The variables and the fields of `self` that are set by the time a node is reached, by their text."""
    frame, found = at.frame, dict[str, Value]()
    scopes = [frame.variables]
    while frame.outer and frame.outer.function:
        frame = frame.outer
        scopes.append(frame.variables)
    for scope in scopes[::-1]:
        found |= scope
    if isinstance(frame.receiver, Instance) and found.get("self") is frame.receiver:
        found |= {f"self.{name}": value for name, value in frame.receiver.fields.items()}
    function = frame.function
    body = (
        function.frame.piece.completed(function.node)[1]
        if function and not isinstance(function.node, ast.Lambda)
        else frame.piece.tree
    )
    return {text: value for text, value in found.items() if _last_set(body).get(text, 0) < at.node.lineno}


@lru_cache(maxsize=16)
def _last_set(body: ast.AST) -> dict[str, int]:
    """The last line at which each variable or field is given a value."""
    targets = [
        node
        for node in ast.walk(body)
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store)
    ]
    return {ast.unparse(node): node.lineno for node in sorted(targets, key=lambda node: node.lineno)}


def nameable(at: At, found: Sequence[Record]) -> dict[str, Size]:
    """The known numbers that an expression at this place can name."""
    scope, named = in_scope(at), dict[str, Size]()
    for text, value in scope.items():
        if isinstance(value, Size) and sizes.whole(value):
            named[text] = value
    for text, holder in _holders(scope, found).items():
        entries = holder.fields if isinstance(holder, Instance) else holder.entries
        for key, value in entries.items():
            if isinstance(value, Size) and sizes.whole(value) and records.powers(value):
                named[_lookup(text, holder, key)] = value
    return named


def _holders(scope: dict[str, Value], found: Sequence[Record]) -> dict[str, Instance | Dictionary]:
    holders = {}
    for text, value in scope.items():
        for suffix, held in [
            ("", value),
            *((f".{key}", one) for key, one in getattr(value, "fields", {}).items() if text != "self"),
        ]:
            held = getattr(held, "stands_for", None) or held
            if isinstance(held, Instance | Dictionary) and _is_among(held.record, found) and text != "self":
                holders[text + suffix] = held
    return holders


def _is_among(record: Record | None, found: Sequence[Record]) -> bool:
    return record is not None and any(
        record is one or (record.block and record.block == one.block) for one in found
    )


def _lookup(text: str, holder: Instance | Dictionary, key: str) -> str:
    return f'{text}["{key}"]' if isinstance(holder, Dictionary) and not holder.is_bag else f"{text}.{key}"


def quantity(at: At, role: Role, found: Sequence[Record], value: int | None = None) -> str | None:
    """An expression for one of the model's quantities."""
    if role == "head_dim" and found and found[0].origin != "paired":
        return head_size(at, found)
    for text, size in nameable(at, found).items():
        is_quotient = role == "head_dim" and records.powers(size) == {"width": 1, "heads": -1}
        if (records.role_of(size) == role or is_quotient) and value in (None, sizes.whole(size)):
            return text
    return None


def times_head_size(at: At, role: Role, found: Sequence[Record], size: int) -> str | None:
    count, each = quantity(at, role, found), quantity(at, "head_dim", found, size)
    return count and each and f"{count} * {f'({each})' if ' ' in each else each}"


def head_size(at: At, found: Sequence[Record], fallback: str | None = None) -> str | None:
    """The config's head size, in a way that holds whether the key is there, absent or None."""
    for text, holder in _holders(in_scope(at), found).items():
        record = holder.record
        assert record
        key = records.key_for(record, "head_dim") or "head_dim"
        width, heads = records.key_for(record, "width"), records.key_for(record, "heads")
        if not record.block and not record.family:
            return _lookup(text, holder, key) if key in record.given else None
        if fallback or (width and heads):
            rest = fallback or f"{_lookup(text, holder, str(width))} // {_lookup(text, holder, str(heads))}"
            is_dict = isinstance(holder, Dictionary) and not holder.is_bag
            return (f'{text}.get("{key}")' if is_dict else f'getattr({text}, "{key}", None)') + f" or {rest}"
    return None
