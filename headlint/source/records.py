"""Reads quantities out of configs, dicts and arguments. This is where a number learns what it is."""

from __future__ import annotations

from headlint.core.document import ABSENT
from headlint.geometry.family import Role
from headlint.source import site
from headlint.source.frames import Frame
from headlint.source.names import NAMES, role_of
from headlint.source.parsing import At
from headlint.source.values import OPAQUE, Doubt, Factor, Null, Number, Opaque, Record, Value, count

LOOKED_UP: dict[Role, site.Use] = {"head_dim": "head size", "kv_heads": "KV heads"}


def key_for(record: Record, role: Role) -> str | None:
    """The key that holds `role`: the most telling of those with a number, or else of all."""
    if role == "width" and record.split:
        return record.split
    held = record.given if record.kind == "instance" else record.fields
    keys = [name for name in NAMES[role] if name in held]
    if not keys and role == "heads":
        keys = [name for name in held if name.endswith("attention_heads")]
    return next((key for key in keys if count(held[key])), keys[0] if keys else None)


def stated(record: Record, role: Role) -> Number | None:
    """The number that `record` gives for `role`, unless it is only the width over the heads."""
    key = key_for(record, role)
    candidates = [] if key is None or record.kind == "instance" else [record.fields.get(key)]
    for value in (*candidates, record.given.get(key or ""), record.implied.get(role)):
        if isinstance(value, Opaque) or (isinstance(value, Number) and value.value is None):
            return None
        if isinstance(value, Number) and count(value) and not is_quotient(value):
            return value
    return None


def is_quotient(value: Value) -> bool:
    return isinstance(value, Number) and value.is_product(width=1, heads=-1) and value.times == 1


def model_of(record: Record) -> site.Model:
    def number(role: Role) -> site.Number | None:
        found = stated(record, role)
        if found is None:
            return None
        origin = found.origin or (found.factors[0].at if found.factors else None)
        return site.Number(count(found) or 0, origin.span if origin else None)

    width, heads, head_dim = number("width"), number("heads"), number("head_dim")
    if width and heads and not head_dim and width.value >= heads.value and _derives_head_dim(record):
        head_dim = site.Number(width.value // heads.value)
    return site.Model(record.name, width, heads, number("kv_heads"), head_dim)


def _derives_head_dim(record: Record) -> bool:
    value = (record.given if record.kind == "instance" else record.fields).get(
        key_for(record, "head_dim") or ""
    )
    return is_quotient(value) or (not record.open and (value is None or isinstance(value, Null)))


def is_latent(record: Record) -> bool:
    return bool(count(record.fields.get("kv_lora_rank")) or count(record.given.get("kv_lora_rank")))


def labelled(value: Value, role: Role, owner: Record, key: str, at: At) -> Number:
    """`value` as the `role` of `owner`."""
    if not isinstance(value, Number):
        value = Number(None)
    return Number(value.value, (Factor(role, 1, value.value, owner, key, at),), 1, value.origin)


def argument(value: Value, name: str, owner: Record, at: At) -> Value:
    """What a parameter or constant holds. Its name counts only if the value does not say what it is."""
    role = role_of(name)
    if role is None or not isinstance(value, Number | Opaque):
        return value
    # Passing the query heads as the KV heads is a way to ask for plain multi-head attention.
    if isinstance(value, Number) and value.factors and not (role == "kv_heads" and value.power("heads")):
        return value
    return labelled(value, role, owner, name.lower().lstrip("_"), at)


def lookup(frame: Frame, record: Record, key: str, at: At) -> Value:
    """A key of a config or dict: `ABSENT` if it is certain that there is none."""
    name = record.aliases.get(key, key)
    value = record.fields.get(name, ABSENT)
    role = role_of(key) or ("heads" if key.endswith("attention_heads") else None)
    if role is None:
        return OPAQUE if value is ABSENT and (record.open or record.kind == "config") else value
    if value is ABSENT and not record.open:
        return ABSENT
    if (value is None or isinstance(value, Null)) and role in LOOKED_UP:
        return Null(Doubt("null", LOOKED_UP[role], None, record, at, frame, name))
    if not (value is ABSENT or isinstance(value, Number | Opaque)):
        return value
    # A number that is being copied from another config is still that config's.
    if isinstance(value, Number) and value.factors:
        owner = value.factors[0].owner
        if record.kind == "dict" or (record is frame.instance and owner.block and owner is not record):
            return value
    main = key_for(record, role)
    if main not in (None, name) and count(value) != count(record.fields.get(main or "")):
        return OPAQUE if value is ABSENT else value  # Such as `hidden_dim` beside `dim`.
    note_read(frame, role)
    return labelled(value, role, record, name, at)


def assumed(frame: Frame, record: Record, key: str, at: At) -> Value:
    """A key that the code reads outright although the config lacks it, so its class must supply it."""
    role = role_of(key)
    if role is None:
        return OPAQUE
    note_read(frame, role)
    value = stated(record, role)
    if value is None and role == "head_dim" and (derived := model_of(record).head_dim):
        value = Number(derived.value)
    return labelled(value, role, record, key, at)


def miss(frame: Frame, record: Record, key: str, at: At) -> Null | None:
    """The None of a lookup that found no `key`, remembered in case the config has another name for it."""
    role = role_of(key)
    if role not in LOOKED_UP:
        return None
    doubt = Doubt("default", LOOKED_UP[role], None, record, at, frame, key)
    frame.misses.append(doubt)
    return Null(doubt, missing=True)


def note_read(frame: Frame, role: Role) -> None:
    frame.reads.add(role)
    if frame.instance:
        frame.instance.reads.add(role)


def renamed(value: Value, at: At) -> Value:
    """A plain quantity remembers the expression that last named it, which is the one to rewrite."""
    if type(value) is Number and len(value.factors) == 1 and value.times == 1 and value.factors[0].power == 1:
        return Number(value.value, (value.factors[0]._replace(at=at),), 1, value.origin, value.doubts)
    return value
