"""Writes expressions for a model's quantities, and the edits that put them in place."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections.abc import Sequence

from headlint.core.document import Edit, Repair
from headlint.geometry.family import Role
from headlint.readers import notebook
from headlint.readers.python_syntax import children, walk
from headlint.source import names, records, sizes
from headlint.source.syntax.pieces import kept_on_node
from headlint.source.values import At, Dictionary, Instance, Record, Size, Value


def replacing(at: At, text: str | None) -> Repair | None:
    if not text or at.frame.module.is_stub:
        return None
    written = f"({text})" if _needs_parentheses(at, text) else text
    return edit(at, written, f"use `{' '.join(text.split())}`")


def edit(at: At, text: str, title: str, *, before: bool = False) -> Repair | None:
    """Return the repair that puts `text` in place of a node, or before it."""
    span = at.frame.piece.locate(*[at.frame.piece.extent(at.node)[0]] * 2) if before else at.span
    if span.file.disk.suffix == ".ipynb":
        if "\n" in text or (not before and "\n" in at.text):
            return None
        text = notebook.escaped(text)
    return Repair(title, edits=(Edit(span, text),))


def _needs_parentheses(at: At, text: str) -> bool:
    new = ast.parse(f"({text})", mode="eval").body
    if not isinstance(new, (ast.BinOp, ast.BoolOp)):
        return False
    piece = at.frame.piece
    start, end = piece.extent(at.node)
    if piece.text[:start].rstrip().endswith("(") and piece.text[end:].lstrip().startswith(")"):
        return False
    # The search starts at the statement that holds the node, since a file may have thousands.
    first = bisect_left(piece.tree.body, at.node.lineno, key=lambda one: one.end_lineno or one.lineno)
    nodes = (one for statement in piece.tree.body[first:] for one in walk(statement))
    parent = next((one for one in nodes if at.node in children(one)), None)
    if isinstance(parent, ast.BinOp) and isinstance(new, ast.BinOp) and isinstance(new.op, ast.Mult):
        return not isinstance(parent.op, (ast.Mult, ast.Add, ast.Sub))
    return isinstance(parent, (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Attribute))


def in_scope(at: At) -> dict[str, Value]:
    """Return the variables and fields of `self` that have their last value at a node, by their text."""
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
    body = function.node if function and not isinstance(function.node, ast.Lambda) else frame.piece.tree
    return {text: value for text, value in found.items() if _last_set(body).get(text, 0) < at.node.lineno}


@kept_on_node
def _last_set(body: ast.AST) -> dict[str, int]:
    """Return the last line at which each variable or field is assigned."""
    targets = [
        node
        for node in walk(body)
        if isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Store)
    ]
    return {ast.unparse(node): node.lineno for node in sorted(targets, key=lambda node: node.lineno)}


def visible_sizes(at: At, found: Sequence[Record]) -> dict[str, Size]:
    """Return the known numbers that an expression at this place can name, by their text."""
    scope, named = in_scope(at), dict[str, Size]()
    for text, value in scope.items():
        if isinstance(value, Size) and sizes.whole(value):
            named[text] = value
    for text, holder in _holders(scope, found).items():
        entries = holder.fields if isinstance(holder, Instance) else holder.entries
        for key, value in entries.items():
            if isinstance(value, Size) and sizes.whole(value) and records.powers(value):
                named[_robust_lookup(at, text, holder, key)] = value
    named.pop("", None)
    return named


def _robust_lookup(at: At, text: str, holder: Instance | Dictionary, key: str, fallback: str = "") -> str:
    """Return a lookup that also works for the other configs that may arrive here, or "" if there is none."""
    record, role, plain = holder.record, names.role_of(key), _lookup(text, holder, key)
    assert record
    is_dict = isinstance(holder, Dictionary) and not holder.is_bag
    is_any_model = record.origin != "paired" and (is_dict or not record.only_family)
    if role not in ("kv_heads", "head_dim"):
        # Every config class answers to the usual names, but a file has only its own family's.
        return (
            "" if is_any_model and is_dict and plain not in at.frame.piece.text.replace("'", '"') else plain
        )
    may_be_absent = is_any_model or (role == "head_dim" and bool(record.block or record.family))
    if not may_be_absent and not _defaults_to_none(record, key):
        return plain
    needed: tuple[Role, ...] = ("heads",) if role == "kv_heads" else ("width", "heads")
    others = [
        own and _robust_lookup(at, text, holder, own)
        for one in needed
        for own in [records.key_for(record, one)]
    ]
    if not fallback and not all(others):
        return ""
    guarded = f'{text}.get("{key}")' if is_dict else f'getattr({text}, "{key}", None)'
    return f"{guarded if may_be_absent else plain} or {fallback or ' // '.join(map(str, others))}"


def _defaults_to_none(record: Record, key: str) -> bool:
    nodes = (node for one in (record.cls.lineage if record.cls else ()) for node in one.node.body)
    fields = (node for node in nodes if isinstance(node, ast.AnnAssign) and ast.unparse(node.target) == key)
    return any(node.value and ast.unparse(node.value) == "None" for node in fields)


def _holders(scope: dict[str, Value], found: Sequence[Record]) -> dict[str, Instance | Dictionary]:
    holders = {}
    for text, value in scope.items():
        for suffix, held in [
            ("", value),
            *((f".{key}", one) for key, one in getattr(value, "fields", {}).items() if text != "self"),
        ]:
            held = getattr(held, "stands_for", None) or held
            if isinstance(held, (Instance, Dictionary)) and _is_among(held.record, found) and text != "self":
                holders[text + suffix] = held
    return holders


def _is_among(record: Record | None, found: Sequence[Record]) -> bool:
    return record is not None and any(
        record is one or (record.block and record.block == one.block) for one in found
    )


def _lookup(text: str, holder: Instance | Dictionary, key: str) -> str:
    return f'{text}["{key}"]' if isinstance(holder, Dictionary) and not holder.is_bag else f"{text}.{key}"


def quantity(at: At, role: Role, found: Sequence[Record], value: int | None = None) -> str | None:
    """Return an expression for one of the model's quantities."""
    if role == "head_dim" and found and found[0].origin != "paired":
        return head_size(at, found)
    for text, size in visible_sizes(at, found).items():
        is_quotient = role == "head_dim" and records.powers(size) == {"width": 1, "heads": -1}
        if (records.role_of(size) == role or is_quotient) and value in (None, sizes.whole(size)):
            return text
    return None


def times_head_size(at: At, role: Role, found: Sequence[Record], size: int) -> str | None:
    count, each = quantity(at, role, found), quantity(at, "head_dim", found, size)
    return count and each and " * ".join(f"({one})" if " " in one else one for one in (count, each))


def head_size(at: At, found: Sequence[Record], fallback: str | None = None) -> str | None:
    """Return an expression for the head size that holds whether its key is set, absent or None."""
    for text, holder in _holders(in_scope(at), found).items():
        record = holder.record
        assert record
        key = records.key_for(record, "head_dim") or "head_dim"
        if (record.block or record.family or key in record.given) and (
            lookup := _robust_lookup(at, text, holder, key, fallback or "")
        ):
            return lookup
    return None
