"""Turns the geometry that code writes into documents, so that the rules for configs can judge it."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from headlint.core.document import UNKNOWN, KeyPath, Place
from headlint.core.text import Span
from headlint.geometry import generic
from headlint.geometry.family import Family, LoadedDocument, Role, Stack, Stage
from headlint.source import names, records
from headlint.source.frames import Analysis
from headlint.source.parsing import At, Source
from headlint.source.values import Draft, Null, Number, Record, Value, Written, count

_MOST_DEPTH = 6
_MOST_ITEMS = 4096
_MOST_KEYS = 100


@dataclass(frozen=True, eq=False)
class PythonLocator:
    source: Source
    whole: At
    record: Record
    # The keys of the document. Those that the code does not write are located at `elsewhere`, if given.
    data: Mapping[str, Any]
    elsewhere: At | None = None

    def places(self, path: KeyPath) -> list[Place]:
        node = self.whole.node
        is_class = isinstance(node, ast.ClassDef)  # Its last function may not have been parsed.
        whole = self._header(node.lineno) if is_class else self.whole.span
        heading = self.source.span(node.func) if isinstance(node, ast.Call) else _first_line(whole)
        if not path:
            return [Place(heading, whole)]
        value: Value = self.record
        found: Place | None = None
        for step in path:
            if isinstance(value, Record) and isinstance(step, str) and step in value.written:
                place, value = value.written[step], _held(value).get(step)
                found = self._place(step, place, value)
            elif isinstance(value, tuple) and isinstance(step, int) and step < len(value) and found:
                value = value[step]
                found = Place(found.name, self._literal(value) or found.value)
            elif found is None and path[0] in self.data:
                other = self.elsewhere.span if self.elsewhere else heading
                return [Place(other, other)]
            else:
                return []
        return [found] if found else []

    def _header(self, line: int) -> Span:
        file = self.source.file
        start, text = file.offset(line, 1), file.line(line)
        return Span(file, start + len(text) - len(text.lstrip()), start + len(text.rstrip()))

    def _place(self, key: str, place: Written, value: Value) -> Place | None:
        if place.name.source is not self.source:
            return Place(self.whole.span, self.whole.span)
        name = place.name.span
        if isinstance(place.name.node, ast.keyword | ast.arg):
            name = Span(name.file, name.start, name.start + len(place.name.node.arg or ""))
        return Place(name, self._literal(value) or place.value.span)

    def _literal(self, value: Value) -> Span | None:
        """Where the number is typed, which may be a constant further up."""
        origin = value.origin if isinstance(value, Number) else None
        return origin.span if isinstance(origin, At) and origin.source is self.source else None


def _first_line(span: Span) -> Span:
    return Span(span.file, span.start, span.start + len(span.text.partition("\n")[0].rstrip()))


def _held(record: Record) -> dict[str, Value]:
    """Its keys as the code gives them, before any constructor has worked on them."""
    if record.kind == "instance":
        return record.given
    return record.fields | record.given if record.cls else record.fields


def plain(value: Value, depth: int = 0) -> Any:
    if isinstance(value, Number):
        return UNKNOWN if value.value is None else value.value
    if value is None or isinstance(value, Null):
        return None
    if isinstance(value, str | bool):
        return value
    if depth < _MOST_DEPTH and isinstance(value, tuple) and ... not in value:
        flat = len(value) < _MOST_ITEMS and not (depth > 1 and any(isinstance(item, tuple) for item in value))
        return [plain(item, depth + 2) for item in value] if flat else UNKNOWN
    if depth < _MOST_DEPTH and isinstance(value, Record) and value.kind != "instance" and not value.cls:
        return data_of(value, depth + 2) if len(value.fields) < _MOST_KEYS else UNKNOWN
    return UNKNOWN


def data_of(record: Record, depth: int = 0) -> dict[str, Any]:
    """The keys that the code writes. Where there may be more, the other quantities are unknown."""
    held = _held(record)
    data = {
        key: plain(value, depth)
        for key, value in held.items()
        if key in record.written or key == "model_type"
    }
    if record.open:
        for role, spellings in names.NAMES.items():
            if data.keys().isdisjoint(spellings) and (role != "heads" or "model_type" in data):
                data[spellings[0]] = UNKNOWN
    return data


def written_in(analysis: Analysis) -> list[LoadedDocument]:
    made = [
        (record, document)
        for record in analysis.drafted
        if record.draft
        and not record.draft.withdrawn
        and (document := _document(analysis.source, record, record.draft))
    ]
    # Constants and tables that reach a constructor are judged there, where the loader is known.
    taken = {_literals(record) for record, _ in made if record.draft and record.draft.kind == "call"}
    seen, labels = set(), Counter[str]()
    kept = []
    for record, document in made:
        assert record.draft
        identity = (record.draft.at.node, repr(document.data))
        if identity in seen or (
            record.draft.kind in ("mapping", "constants", "flags") and _literals(record) in taken
        ):
            continue
        if document.family and not record.draft.family and _splits_another_width(analysis, record):
            continue
        seen.add(identity)
        labels[document.label] += 1
        number = labels[document.label]
        label = document.label if number == 1 else f"{document.label}#{number}"
        kept.append(
            LoadedDocument(
                document.file, "python", document.data, document.locator, label, family=document.family
            )
        )
    return kept


def _splits_another_width(analysis: Analysis, record: Record) -> bool:
    """Whether the code shows that what is named like the width is not what the heads divide."""
    if records.key_for(record, "width") in analysis.per_head:
        return True
    if record.needs or records.key_for(record, "kv_heads"):
        return False
    return not analysis.placed_heads.isdisjoint(_literals(record))


def _literals(record: Record) -> frozenset[ast.AST]:
    values = (value for key, value in _held(record).items() if names.role_of(key) in ("width", "heads"))
    return frozenset(value.origin.node for value in values if isinstance(getattr(value, "origin", None), At))


def _document(source: Source, record: Record, draft: Draft) -> LoadedDocument | None:
    changed = _changes(record, draft)
    data, family, elsewhere = data_of(record), draft.family, None
    if draft.kind == "loaded":
        if not changed:
            return None
        saved = record.block.value if record.block else {}
        data, elsewhere = (
            {**saved, **{key: data[key] for key in data if key in record.written or key not in saved}},
            changed[0].name,
        )
    if not record.cls or draft.kind == "loaded":
        # What the loader filled in stays as it is when the other numbers change.
        for key in _left_behind(record) if changed else ():
            data[key] = plain(record.fields[key])
            elsewhere = changed[0].name
    if family:
        data = {key: value for key, value in data.items() if key in record.written or value is UNKNOWN}
    elif (record.cls and draft.kind != "loaded") or not isinstance(data.get("model_type"), str):
        family = _family(record, draft, data)
        if family is None:
            return None
    elif draft.kind == "mapping" and not any(names.role_of(key) and type(data[key]) is int for key in data):
        return None
    if draft.kind != "loaded" and not _writes_a_number(record, draft, data, source):
        return None
    label = ".".join(filter(None, [draft.scope, draft.label or "dict"]))
    return LoadedDocument(
        source.file,
        "python",
        data,
        PythonLocator(source, draft.at, record, data, elsewhere),
        label,
        family=family,
    )


def _writes_a_number(record: Record, draft: Draft, data: dict[str, Any], source: Source) -> bool:
    """Numbers that only pass through from a config are judged in that config."""
    if "model_type" in data and not record.open and not record.written and not record.cls:
        return True
    for key, value in _held(record).items():
        if (
            key in record.written
            and (names.role_of(key) or not record.cls)
            and type(data.get(key)) in (int, float)
        ):
            origin = value.origin if isinstance(value, Number) else None
            passes = isinstance(value, Number) and any(one.owner.kind == "config" for one in value.factors)
            if draft.family or not passes or (value.factors[0].owner is record and isinstance(origin, At)):
                return not isinstance(origin, At) or origin.source is source or bool(draft.family)
    return False


def _changes(record: Record, draft: Draft) -> list[Written]:
    """Where the code changes the geometry of a config after it was built or loaded."""
    return [
        place
        for key, place in record.written.items()
        if names.role_of(key) and draft.inherited and record.fields.get(key) is not draft.inherited.get(key)
    ]


def _left_behind(record: Record) -> Iterator[str]:
    for key in (records.key_for(record, role) for role in records.LOOKED_UP):
        if key and key not in record.written and count(record.fields[key]):
            yield key


def _family(record: Record, draft: Draft, data: dict[str, Any]) -> Family | None:
    """How a local class, a dict or a set of constants reads geometry; None if it is no attention."""
    keys = {role: key for role in names.NAMES if (key := records.key_for(record, role))}
    held = _held(record)
    if "heads" not in keys or not ("width" in keys or "head_dim" in keys):
        return None
    if record.kind == "instance" and record.cls and not (record.split or record.needs or "head_dim" in keys):
        return None
    if not record.cls and not any(
        type(data.get(keys.get(role, ""))) is int for role in ("heads", "kv_heads")
    ):
        return None
    if keys["heads"] == "heads" and keys.get("width") == "width" and len(keys) < 3:
        return None
    widths = {count(held[key]) for key in names.NAMES["width"][:-3] if count(held.get(key))}
    if len(widths) > 1 and not record.split:  # Nothing shows which of them is split into heads.
        data[keys["width"]] = UNKNOWN
    for role, key in keys.items():
        # Code has its own conventions for 0, -1 and lists, which only a known loader could refuse.
        if key in data and not (type(data[key]) is int and data[key] > 0):
            if role in records.LOOKED_UP and (data[key] is None or type(data[key]) is int):
                data[key] = None
            else:
                data[key] = UNKNOWN
    return family_of(record, keys)


def family_of(record: Record, keys: Mapping[Role, str], *, complete: bool = False) -> Family:
    held = _held(record)
    others = {
        role: found
        for role, spellings in generic.PLAIN.keys.items()
        if role not in names.NAMES
        and (found := [name for name in spellings if name.partition(".")[0] in held])
    }
    spelled: dict[Role, Any] = {**others, **{role: (key,) for role, key in keys.items()}}
    defaults: dict[Role, Any] = {}
    for role, (key, *_) in spelled.items():
        if key in held and key not in record.written and (value := plain(held[key])) is not None:
            if role not in names.NAMES or count(held[key]) or value is UNKNOWN:
                defaults[role] = value
            elif type(value) is not int or role not in records.LOOKED_UP:
                defaults[role] = UNKNOWN
    head_key = keys.get("head_dim", "")
    if record.open and not head_key:
        spelled["head_dim"], defaults["head_dim"] = ("head_dim",), UNKNOWN
    elif record.kind == "config" and record.cls and head_key and not count(record.given.get(head_key)):
        # The class works the head size out, and maybe not as width / heads.
        result = record.fields.get(head_key)
        defaults.pop("head_dim", None)
        if not (result is None or isinstance(result, Null) or records.is_quotient(result)):
            defaults["head_dim"] = plain(result)
    needs: dict[str, Stage] = dict.fromkeys(record.needs, "build")
    if "even-split" in needs and count(held.get(head_key)):
        needs["even-split-always"] = needs.pop("even-split")
    rotary = any({"rope", "rotary"} & {*names.words(key)} and _is_on(value) for key, value in held.items())
    if rotary:
        needs["even-rotary"] = "forward"
    stack = Stack(spelled, defaults=defaults, needs=needs, rotary=rotary or None)
    name = record.cls.name if record.cls else ""
    return Family(name, [stack], f"`{name}`" if name else "", complete=complete)


def _is_on(value: Value) -> bool:
    return value is True or (isinstance(value, Number) and bool(value.value))
