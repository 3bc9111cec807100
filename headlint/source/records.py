"""Numbers that are written together, and which quantity a size holds by the keys that it came through."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from headlint.geometry.family import Role
from headlint.geometry.rope_table import BLOCKS
from headlint.geometry.spellings import IN_CODE
from headlint.source import names, sizes
from headlint.source.events import Log
from headlint.source.execution import Execution
from headlint.source.values import (
    At,
    Dictionary,
    Instance,
    Items,
    Null,
    Record,
    Scope,
    Size,
    Unknown,
    Value,
    Written,
)

# The powers of the quantities that a size is a product of: width / heads is {"width": 1, "heads": -1}.
Powers = dict[Role, int]

Held = TypeVar("Held")

_UNNAMED = "this dict"


def enter(record: Record, key: str, value: Value, written: Written | None = None) -> Value:
    """Add a key to a record, and return its value tagged with that key."""
    if type(value) is Size:
        value = sizes.via(value, None, record, key)
    elif value is None and names.role_of(key) in ("kv_heads", "head_dim"):
        value = Null(record, key)
    record.given[key] = value
    if written:
        record.written[key] = written
    return value


def change(run: Execution, record: Record, key: str, value: Value, written: Written, old: Value) -> Value:
    """Set a key of a record that already exists, and return its value tagged with that key."""
    if type(value) is Size:
        value = sizes.via(value, None, record, key)
    if key not in record.changed:
        run.store(record.changed, key, old)
    run.store(record.given, key, value)
    run.store(record.written, key, written)
    if record not in run.log.records[-8:]:
        run.log.records.append(record)
    return value


def label(at: At, name: str) -> str:
    """Return a record's label. Fingerprints hold it, so it has no line number."""
    function = at.frame.function
    scope = [function.owner.name if function.owner else "", function.name] if function else []
    return ".".join(filter(None, [*scope, name]))


def of_mapping(run: Execution, table: Dictionary, at: At) -> None:
    record = table.record = Record("mapping", _UNNAMED, label(at, "dict"), at, open=table.rest != "closed")
    for key, value in table.entries.items():
        table.entries[key] = enter(record, key, value, table.written.get(key))
    run.log.records.append(record)


def name_mapping(table: Dictionary, variable: str, depth: int = 0) -> None:
    """Name a dict after the variable that first holds it, and those inside it after their keys."""
    if (record := table.record) and record.at and record.name == _UNNAMED:
        record.name, record.label = f"`{variable}`", label(record.at, variable)
    for key, value in table.entries.items() if depth < 3 else ():
        if isinstance(value, Dictionary):
            name_mapping(value, f"{variable}.{key}", depth + 1)


def of_constant(run: Execution, name: str, value: Value, written: Written) -> Value:
    """Add a number to the record of its module's constants."""
    module, key = run.frame.module, name.lower().lstrip("_")
    if type(value) is not Size:
        return value
    record = module.constants
    # A script that sets a name twice describes several models, and which values go together is unknown.
    if not record or (key in record.given and names.role_of(key)):
        record = module.constants = Record(
            "constants", "this file", "constants", written.name, open=bool(record)
        )
        run.log.records.append(record)
    return enter(record, key, value, written)


def within(value: object, depth: int = 0) -> list[Record]:
    """Return the records that a value is, holds or came through."""
    if isinstance(value, Size):
        return [one.record for one in sizes.history(value) if one.record]
    own = [value.record] if isinstance(value, (Dictionary, Instance)) and value.record else []
    parts: Iterable[object] = value.items if isinstance(value, Items) else ()
    if isinstance(value, (Dictionary, Instance)):
        parts = (value.entries if isinstance(value, Dictionary) else value.fields).values()
    return own + [record for part in parts if depth < 2 for record in within(part, depth + 1)]


def key_for(record: Record, role: Role) -> str | None:
    """Return the record's least ambiguous key for a role."""
    keys = {key.lower().lstrip("_"): key for key in record.given if names.role_of(key) == role}
    return next(keys[name] for name in IN_CODE[role] if name in keys) if keys else None


def has_heads(record: Record) -> bool:
    return any(names.role_of(key) in ("heads", "kv_heads") for key in record.given)


def are_all_unknown(given: Scope) -> bool:
    """Return whether the arguments hold head counts or configs, and nothing is known of any."""
    wanted = [one for key, one in given.items() if names.role_of(key) == "heads" or names.is_config(key)]
    return bool(wanted) and all(map(_is_unknown, wanted))


def _is_unknown(value: Value) -> bool:
    if isinstance(value, Instance) and value.record and (key := key_for(value.record, "heads")):
        value = value.record.given[key]
    if isinstance(value, Unknown):
        # One with no name was made in sight, and is no checkpoint's.
        return bool(value.name) and not value.stands_for and names.part_of(value.name) in (None, "text")
    return isinstance(value, Size) and value.value is None


def tags(size: Size) -> list[Size]:
    """Return the points at which a size passed through a record's key, the earliest first."""
    return [link for link in sizes.chain(size) if link.record][::-1]


def role_of(size: Size) -> Role | None:
    found = powers(size)
    return next(iter(found)) if list(found.values()) == [1] else None


def powers(size: Size) -> Powers:
    """Return the quantities that a size is a product of. Other factors, such as GPUs, are left out."""
    first, found = sizes.origin(size), Counter[Role]()
    if first.op in ("*", "/", "//", "exact"):
        found.update(powers(first.parts[0]))
        (found.update if first.op == "*" else found.subtract)(powers(first.parts[1]))
    elif first.op in ("int", "float"):
        found.update(powers(first.parts[0]))
    if found:
        return {role: power for role, power in found.items() if power}
    role = next(filter(None, (names.role_of(tag.key) for tag in tags(size))), None)
    return {role: 1} if role else {}


def behind(*all_sizes: Size) -> list[Record]:
    """Return the records with a head count that the sizes came through, the earliest first."""
    passed = dict.fromkeys(one.record for one in sizes.history(*all_sizes)[::-1] if one.record)
    return sorted(
        (record for record in passed if record and has_heads(record)), key=lambda one: one.kind != "saved"
    )


def literal(value: Value) -> At | None:
    """Return where a number is typed, which may be a constant further up."""
    first = sizes.origin(value) if isinstance(value, Size) else None
    return first.at if first and first.value is not None else None


def distinct(presets: Iterable[Held], record_of: Callable[[Held], Record | None]) -> list[Held]:
    """Return the presets whose numbers look uneven, and after them one of each other kind."""
    kinds: dict[object, tuple[bool, Held]] = {}
    for preset in presets:
        record = record_of(preset)
        if not record or not (heads := sizes.whole(record.given.get(key_for(record, "heads") or ""))):
            continue
        width = sizes.whole(record.given.get(key_for(record, "width") or "")) or 0
        relations = tuple(
            (
                key,
                value == heads,
                value * heads == width,
                bool(max(value, heads) % min(value, heads)) and value,
            )
            for key, one in record.given.items()
            if ("head" in key or names.role_of(key) == "width") and (value := sizes.whole(one))
        )
        is_even = not any(relation[3] for relation in relations)
        kinds.setdefault((record.cls and record.cls.node, relations, width // heads % 2), (is_even, preset))
    return [preset for _, preset in sorted(kinds.values(), key=lambda pair: pair[0])]


def frozen(record: Record) -> Record:
    instance = record.instance and Instance(record.cls, dict(record.instance.fields))
    given, written, changed = dict(record.given), dict(record.written), dict(record.changed)
    if record.kind in ("saved", "library"):
        given = {key: _frozen_block(value) for key, value in given.items()}
        for key in changed.keys() & set(BLOCKS):
            # Code may add to a block that it has put on a config, after this copy is made.
            if isinstance(block := given[key], Dictionary):
                block.rest = "open"
    return replace(record, given=given, written=written, changed=changed, instance=instance)


def _frozen_block(value: Value, depth: int = 2) -> Value:
    """Copy a dict inside a config, since undoing the run takes back the keys that code added to it."""
    if not depth or not isinstance(value, Dictionary):
        return value
    entries = {key: _frozen_block(one, depth - 1) for key, one in value.entries.items()}
    return replace(value, entries=entries, written=dict(value.written))


def as_changed(log: Log, record: Record) -> Record:
    """Return the record as its last change left it, even one behind an undecided condition."""
    last = replace(log.changed[record], open=record.open) if record in log.changed else frozen(record)
    last.is_built = any(one.kind == "built" and one.config.record is record for one in log.config_uses)
    return last


def is_new_number(record: Record, key: str, value: Value) -> bool:
    """Return whether a constructor types one of the model's numbers itself, instead of taking it."""
    is_typed = isinstance(value, Size) and sizes.origin(value).op == "literal" and not tags(value)
    role = names.role_of(key)
    return is_typed and role is not None and not key_for(record, role)


def copy_of(config: Instance, at: At) -> Instance:
    """Return a copy with a record of its own, so that changes to it are not taken for the original's."""
    made = replace(config, fields=dict(config.fields), unknowns={})
    if old := config.record:
        made.record = replace(
            old, given=dict(old.given), written=dict(old.written), changed=dict(old.changed)
        )
        made.record.instance, made.record.at = made, old.at or at
    return made
