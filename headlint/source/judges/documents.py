"""The geometry that code writes, as documents for the rules about configs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from headlint.core.document import UNKNOWN
from headlint.geometry import generic, qualified
from headlint.geometry.family import Family, LoadedDocument, Role, Stack, Stage
from headlint.geometry.rope_table import BLOCKS
from headlint.geometry.spellings import CORE_ROLES, IN_CODE, LATENT_ROLES
from headlint.source import names, records, sizes
from headlint.source.judges import quantities
from headlint.source.judges.evidence import Evidence, Typed, typed
from headlint.source.judges.head_sizes import is_quotient
from headlint.source.judges.locator import PythonLocator, plain, with_unknowns
from headlint.source.values import At, Null, Record, Size

# Numbers that reach a constructor are judged there, where more is known of them.
_ORDER = {"call": 0, "library": 0, "foreign": 1, "function": 1}


def written_in(disk: Path, evidence: Evidence) -> list[LoadedDocument]:
    made = [
        (record, replace(document, is_overridden=record.is_overridden), _literals(record, evidence))
        for record in evidence.records
        if (document := _document(disk, record, evidence))
    ]
    # Several records hold the same numbers on their way down. The one that knows the most stands for all.
    made.sort(key=lambda one: _ORDER.get(one[0].kind, 2))
    holding: dict[Typed, list[int]] = {}
    for index, (_, _, literals) in enumerate(made):
        for literal in literals:
            holding.setdefault(literal, []).append(index)
    kept, seen = [], set()
    loaded = {typed(value) for one in evidence.records if one.family for value in one.given.values()}
    for index, (record, document, literals) in enumerate(made):
        rivals = (
            min((holding[one] for one in literals), key=len, default=[]) if not _is_loaded(record) else []
        )
        if any(
            literals < made[other][2] or (other < index and literals == made[other][2]) for other in rivals
        ):
            continue
        # Equal numbers that are refused are a fault at each place where they are typed.
        refused = frozenset(literals & evidence.needs.keys())
        if (identity := (record.at and record.at.node, repr(document.data), refused)) not in seen:
            seen.add(identity)
            kept.append(document)
            loaded |= refused
    towers = {
        (one.at.node, repr(towered.data)): towered
        for one in evidence.records
        if one.at and (towered := _towers(disk, one, loaded))
    }
    kept += towers.values()
    kept.sort(key=lambda document: document.root.span.start)
    labels = Counter[tuple[Path, str]]()
    for index, document in enumerate(kept):
        labels[document.file.disk, document.label] += 1
        if (number := labels[document.file.disk, document.label]) > 1:
            kept[index] = replace(document, label=f"{document.label}#{number}")
    return kept


def _is_loaded(record: Record) -> bool:
    """By a config class of transformers."""
    return record.kind == "saved" or bool(record.family and record.family.in_transformers)


def _literals(record: Record, evidence: Evidence) -> frozenset[Typed]:
    own = (one for one in evidence.geometry(record) if not is_quotient(one))
    return frozenset(filter(None, map(typed, own)))


def _own_numbers(record: Record, evidence: Evidence) -> Iterator[At]:
    """Where its geometry is typed. Numbers that only pass through from a config are judged in that config."""
    for role in ("heads", "kv_heads", "width", "head_dim"):
        key = evidence.key(record, role)
        value = record.given[key] if key and key in record.written else None
        is_saved = any(record.kind == "saved" for record in records.within(value))
        if (at := records.literal(value)) and not is_saved:
            yield at


def _document(disk: Path, record: Record, evidence: Evidence) -> LoadedDocument | None:
    history = sizes.history(*(one for one in record.given.values() if isinstance(one, Size)))
    if record.origin != "paired" or any(one.record and one.record.origin != "paired" for one in history):
        return None
    if _is_loaded(record):
        return _loaded(disk, record) if not record.cls or not record.block else None
    places = [at for at in _own_numbers(record, evidence) if not at.frame.module.is_stub]
    if (
        not places
        or not record.at
        or (record.kind == "constants" and (record.open or record.at.node in evidence.excused))
    ):
        return None
    heads = typed(record.given.get(evidence.key(record, "heads") or ""))
    if heads not in evidence.needs and not evidence.superseded.isdisjoint(_literals(record, evidence)):
        return None
    home = next((at for at in places if at.frame.piece.file.disk == disk), None)
    needs = evidence.needs.get(heads, {}) if heads else {}
    if not home and not any(is_proven or record.is_overridden for is_proven in needs.values()):
        return None
    home = home or places[0]
    file = home.frame.piece.file
    data = {
        key: plain(record.given[key]) for key in record.written if key in record.given and key != "model_type"
    }
    if not (family := record.family or family_of(record, evidence, data)):
        return None
    if record.kind == "library" and needs and not any(needs.values()):
        # The layer is built only behind an undecided test.
        family = replace(family, stacks=[replace(stack, certain=False) for stack in family.stacks])
    locator = PythonLocator(
        file,
        record.at if record.at.frame.piece.file.disk == file.disk else home,
        record.given,
        record.written,
    )
    return LoadedDocument(file, "python", data, locator, _label(record, evidence), family=family)


def _towers(disk: Path, record: Record, loaded: set[Typed | None]) -> LoadedDocument | None:
    """Keys such as `vit_n_heads` and `vit_hidden_dim`, which are read as they are in a data file.

    Numbers that are `loaded` by a library's class, or that a layer refuses, are judged there.
    """
    if _is_loaded(record) or record.kind in ("function", "foreign") or not record.at:
        return None
    parsed = (qualified.parse(key) for key in record.written if not names.role_of(key))
    towers = {one.key: record.given.get(one.key) for one in parsed if one and one.tower}
    towers = {
        key: one for key, one in towers.items() if "head" not in key or typed(one) not in loaded - {None}
    }
    counts = [records.literal(value) for key, value in towers.items() if "head" in key]
    file = record.at.frame.piece.file
    if file.disk != disk or not any(at and at.frame.piece.file.disk == disk for at in counts):
        return None
    inner = {key: record.given.get(key) for key in generic.INNER_WIDTHS if key in record.written}
    data = {key: plain(value) for key, value in (towers | inner).items()}
    locator = PythonLocator(file, record.at, record.given, record.written)
    document = LoadedDocument(file, "python", data, locator, f"{record.label}.towers")
    family = generic.family_for(document.root)
    return replace(document, family=family) if family else None


def _label(record: Record, evidence: Evidence) -> str:
    """One call that is tried with each entry of a table is known by the entry."""
    heads = record.given.get(evidence.key(record, "heads") or "")
    first = next(iter(records.tags(heads)), None) if isinstance(heads, Size) else None
    source = first and first.record
    is_entry = source and source.kind == "mapping" and "." in source.name
    return source.label if source and is_entry else record.label


def _loaded(disk: Path, record: Record) -> LoadedDocument | None:
    changes = [record.written[key] for key in record.changed if names.role_of(key) or key in BLOCKS]
    at = changes[0].name if changes and record.kind == "saved" else record.at
    if (
        not at
        or at.frame.piece.file.disk != disk
        or (record.kind == "saved" and not (changes and record.block))
    ):
        return None
    written = {key: plain(record.given[key]) for key in record.written}
    saved = dict(record.block.value) if record.block else {"model_type": record.family and record.family.name}
    # What the class filled in stays as it is when the other numbers change.
    for key, value in record.instance.fields.items() if changes and record.instance else ():
        if names.role_of(key) in ("kv_heads", "head_dim") and sizes.whole(value):
            saved[key] = sizes.whole(value)
    data = saved | written
    if record.cls:  # A subclass, whose own fields may stand in for its parent's defaults.
        data |= {
            key: plain(value)
            for key, value in (record.instance.fields if record.instance else {}).items()
            if names.role_of(key) and key in record.given
        }
        data["model_type"] = saved["model_type"]
    if any(names.role_of(key) == "layers" and value == 0 for key, value in data.items()) or (
        record.cls and not record.written
    ):
        return None
    label = records.label(at, "loaded config") if record.kind == "saved" else record.label
    locator = PythonLocator(
        at.frame.piece.file, at, record.given, record.written, frozenset(data.keys() - written.keys())
    )
    return LoadedDocument(
        locator.file,
        "python",
        with_unknowns(data) if record.open else data,
        locator,
        label,
        is_built=record.is_built,
    )


def family_of(
    record: Record, evidence: Evidence, data: dict[str, Any], *, complete: bool = False
) -> Family | None:
    """How a class, a dict or some constants read geometry; None if they are no attention. Mends `data`."""
    keys = {role: key for role in CORE_ROLES if (key := evidence.key(record, role))}
    given = record.given
    if "heads" not in keys or not keys.keys() & {"width", "head_dim", "kv_heads"}:
        return None
    heads, width, kv_heads = (typed(given.get(keys.get(role, ""))) for role in ("heads", "width", "kv_heads"))
    needs, formed = (
        evidence.needs.get(heads, {}) if heads else {},
        evidence.formed.get(heads) if heads else None,
    )
    is_split = (width, heads) in evidence.divided
    is_vague = keys["heads"] == "heads" and keys.get("width") == "width" and len(keys) < 3
    is_layer = not quantities.is_config(record) and not keys.keys() & {"head_dim", "kv_heads"}
    if not (is_split or needs or formed) and (is_vague or is_layer):
        return None
    defaults: dict[Role, Any] = {}
    for role, key in keys.items():
        value = plain(given[key] if key in record.written else _final(record, key))
        is_count = type(value) is int and value > 0
        # Code has its own conventions for 0, -1 and lists, which only a known loader could refuse.
        is_unset = role in ("kv_heads", "head_dim") and (value is None or type(value) is int)
        is_replaced = role == "head_dim" and plain(_final(record, key)) != value
        if key in record.written and is_unset and (is_replaced or not is_count):
            value = plain(_final(record, key))
            is_count, is_unset = (
                False,
                value is None or (type(value) is int and (value <= 0 or role == "kv_heads")),
            )
        if key in record.written:
            data[key] = value if is_count else None if is_unset else UNKNOWN
        elif is_count or not is_unset:
            defaults[role] = value if is_count else UNKNOWN

    def forget(role: Role) -> None:
        key = keys.setdefault(role, IN_CODE[role][0])
        data.pop(key, None)
        defaults[role] = UNKNOWN

    widths = {sizes.whole(value) for key, value in given.items() if names.role_of(key) == "width"} - {None}
    quotient = width and heads and width[1] and heads[1] and divmod(width[1], heads[1])
    if not is_split and (len(widths) > 1 or (quotient and quotient[1] and heads in evidence.consumed)):
        forget("width")  # The heads are at work, and not on this width.
    if "head_dim" not in keys and (
        (record.kind in ("foreign", "mapping") and record.open)
        or (formed and quotient and formed != {quotient[0]} and not needs)
    ):
        forget("head_dim")
    if "kv_lora_rank" in given and not sizes.whole(given["kv_lora_rank"]) and not is_split:
        forget("head_dim")  # Latent attention, whose sizes come later.
    if formed and kv_heads and kv_heads not in evidence.consumed:
        forget("kv_heads")
    for role in (*LATENT_ROLES, "window"):
        if key := next((name for name in IN_CODE[role] if sizes.whole(given.get(name))), None):
            keys[role], defaults[role] = key, sizes.whole(given[key])
    proven: dict[str, Stage] = {
        need: "forward" if need == "even-rotary" else "build" for need in needs if needs[need]
    }
    stack = Stack(
        {role: (key,) for role, key in keys.items()},
        defaults=defaults,
        needs=proven,
        certain=bool(proven) or not record.assumed,
        rotary="even-rotary" in needs or (not formed and isinstance(given.get("rope_theta"), Size)),
    )
    name = record.cls.name if record.cls else ""
    return Family(name, [stack], f"`{name}`" if name else "the code" if proven else "", complete=complete)


def _final(record: Record, key: str) -> Any:
    """What the class makes of a key. A head size that it works out as the quotient is not stated."""
    value = record.instance.fields.get(key, record.given[key]) if record.instance else record.given[key]
    if isinstance(value, Size) and names.role_of(key) == "head_dim" and is_quotient(value):
        return None
    return None if isinstance(value, Null) else value
