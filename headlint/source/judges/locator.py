"""Converts values in code to plain data, and finds where each of their keys is written."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from headlint.core.document import UNKNOWN, KeyPath, Place
from headlint.core.text import Span, TextFile
from headlint.source import names, records, sequences, sizes
from headlint.source.values import At, Dictionary, Instance, Items, Null, Scope, Size, Unknown, Value, Written

_DEEPEST = 3


def plain(value: Value, depth: int = 0) -> Any:
    if isinstance(value, Size):
        return UNKNOWN if (found := sizes.number(value)) is None else found
    if value is None or isinstance(value, (Null, str, bool)):
        return None if isinstance(value, Null) else value
    if depth < _DEEPEST and isinstance(value, Items) and (items := sequences.exactly(value)) is not None:
        return [plain(item, depth + 2) for item in items]
    if depth < _DEEPEST and (found_keys := _keys(value)):
        data = {key: plain(item, depth + 1) for key, item in found_keys[0].items()}
        return with_unknowns(data) if getattr(value, "rest", "closed") != "closed" else data
    return UNKNOWN


def with_unknowns(data: dict[str, Any]) -> dict[str, Any]:
    """Return the keys of a config that may have more, with the usual ones that it lacks as unknown."""
    usual = ("hidden_size", "num_attention_heads", "num_key_value_heads", "head_dim", "num_hidden_layers")
    written = set(map(names.role_of, data))
    return data | {key: UNKNOWN for key in usual if names.role_of(key) not in written}


def _keys(value: Value) -> tuple[Scope, Mapping[str, Written]] | None:
    if isinstance(value, Dictionary):
        return value.entries, value.written
    record = value.record if isinstance(value, Instance) else None
    if record and record.kind == "library" and record.family and not record.open:
        return {
            "model_type": record.family.name,
            **{key: record.given[key] for key in record.written},
        }, record.written
    return None


@dataclass(frozen=True, eq=False)
class PythonLocator:
    file: TextFile
    whole: At
    given: Scope
    written: Mapping[str, Written]
    # The keys that the code does not write, and that are to be located at `whole` all the same.
    inherited: frozenset[str] = frozenset()

    def places(self, path: KeyPath) -> list[Place]:
        node, whole = self.whole.node, self.whole.span
        heading = self.whole.frame.piece.span(node.func) if isinstance(node, ast.Call) else _first_line(whole)
        if not path or (path[0] in self.inherited and len(path) == 1):
            return [Place(heading, heading if path else whole)]
        value: Value = Dictionary(self.given, dict(self.written))
        found = None
        for step in path:
            keys, items = _keys(value), sequences.exactly(value) if isinstance(value, Items) else None
            if keys and isinstance(step, str) and step in keys[1] and step in keys[0]:
                value = keys[0][step]
                found = self._place(keys[1][step], value) or Place(heading, heading)
            elif items and found and isinstance(step, int) and step < len(items):
                value = items[step]
                found = Place(found.name, self._literal(value) or found.value)
            else:
                return []
        return [found] if found else []

    def editable(self, path: KeyPath) -> bool:
        """Return whether a fix may rewrite this key. In a notebook only a number can be replaced."""
        key = str(path[0]) if len(path) == 1 else ""
        value, written = self.given.get(key), self.written.get(key)
        if isinstance(value, Size) and written:
            return names.role_of(key) in names.HEAD_ROLES or _is_declared_as(value, key, written)
        return self.file.disk.suffix != ".ipynb"

    def _place(self, written: Written | Unknown, value: Value) -> Place | None:
        """Return where a key is written. That is unknown if two branches set it in different places."""
        literal = self._literal(value)
        if not isinstance(written, Written) or written.name.frame.piece.file.disk != self.file.disk:
            return Place(literal, literal) if literal else None
        name, node = written.name.span, written.name.node
        if isinstance(node, (ast.keyword, ast.arg)):
            name = Span(name.file, name.start, name.start + len(node.arg or ""))
        return Place(name, literal or written.value.span)

    def _literal(self, value: Value) -> Span | None:
        at = records.literal(value)
        return at.span if at and at.frame.piece.file.disk == self.file.disk else None


def _is_declared_as(value: Size, key: str, written: Written) -> bool:
    """Return whether a literal is written for this key. One with another name may describe the data."""
    literal = records.literal(value)
    if not literal or literal.node is written.value.node:
        return True
    given = (link.key or getattr(link.at and link.at.node, "id", "") for link in sizes.chain(value))
    first = [name for name in given if name][-1]
    return (names.role_of(first) or first.lower()) == (names.role_of(key) or key)


def _first_line(span: Span) -> Span:
    return Span(span.file, span.start, span.start + len(span.text.partition("\n")[0].rstrip()))
