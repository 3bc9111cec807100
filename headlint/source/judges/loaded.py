"""What code builds from the numbers of a config file, and where it refuses them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from headlint.core.document import KeyPath
from headlint.geometry.family import Role, Stage
from headlint.geometry.joined import Built, Supplied
from headlint.geometry.spellings import SIZING_ROLES
from headlint.source import records, sizes
from headlint.source.events import Log, Refused
from headlint.source.judges import conflicts
from headlint.source.judges.evidence import Evidence
from headlint.source.shapes import guesses
from headlint.source.values import At, Layer, Record, Scope, Size, Unknown, Value

# The conditions of a library's loader that depend on the numbers alone.
_OF_NUMBERS = ("even-split", "even-split-always", "kv-divides-heads", "even-rotary", "square")


@dataclass
class _Model:
    """All that was seen of one head count."""

    numbers: dict[Role, Size] = field(default_factory=dict)
    needs: dict[str, Stage] = field(default_factory=dict)
    refusal: Refused | None = None
    library: Record | None = None
    is_followed: bool = False
    # What the refusal says, if it is no need of the geometry that is broken.
    conflict: str = ""


def judge(log: Log, loader: str, supplied: Mapping[Size, KeyPath], call: Record | None) -> Iterator[Built]:
    """Yield each attention that depends on a supplied number. `call` has the entry point's arguments."""
    models = list(_models(log).values())
    if not any(map(_refusing, models)):
        _add_conflict(models, log, supplied)
    for model in models:
        behind = sizes.history(*model.numbers.values())
        if supplied.keys().isdisjoint(behind) and not any(call and one.record is call for one in behind):
            continue
        refusal, library = model.refusal, model.library
        numbers = {
            role: Supplied(sizes.whole(size), supplied.get(sizes.origin(size)))
            for role, size in model.numbers.items()
        }
        passed = {role: records.tags(size) for role, size in model.numbers.items()}
        # A caller that is out of sight may pass something else for a default.
        defaults = [
            one for one in behind if call and one.record is call and sizes.origin(one) not in supplied
        ]
        yield Built(
            library.name if library and not refusal else loader,
            numbers,
            [supplied[one] for one in behind if one in supplied],
            model.needs,
            conflicts.in_users_code(place).span if (place := _refusing(model)) else None,
            certain=refusal.certain if refusal else True,
            is_followed=model.is_followed
            and any(numbers[role].value for role in numbers if role in ("width", "head_dim")),
            parameters={role: tag.key for role in passed for tag in passed[role] if tag.record is call},
            runs=_runs(model, log),
            uses_defaults=bool(defaults),
            conflict=model.conflict,
        )


def _add_conflict(models: Sequence[_Model], log: Log, supplied: Mapping[Size, KeyPath]) -> None:
    """Give the first other refusal in attention to the head count that is behind it."""
    inside = conflicts.attention_scopes(log) | conflicts.likely_attention_scopes(log)
    sure = (one for one in guesses.credible(log) if one.certain and one.demand != "integer")
    for refusal in (one for one in sure if conflicts.may_be_attention(one, inside)):
        behind = set(sizes.history(*refusal.sizes))
        for model in models if not behind.isdisjoint(supplied) else ():
            if sizes.origin(model.numbers["heads"]) in behind:
                model.refusal, model.conflict, model.is_followed = refusal, conflicts.summary(refusal), True
                return


def _refusing(model: _Model) -> At | None:
    """A library's config may be refused by a model that the code builds out of sight."""
    if model.refusal:
        return model.refusal.at
    width, heads, kv_heads = (sizes.whole(model.numbers.get(role)) or 0 for role in SIZING_ROLES[:3])
    splits = "even-split-always" in model.needs or (
        "even-split" in model.needs and "head_dim" not in model.numbers
    )
    is_uneven = heads and ((splits and width % heads) or (kv_heads and heads % kv_heads))
    return model.library.at if model.library and is_uneven else None


def _runs(model: _Model, log: Log) -> bool:
    """Return whether some layer takes the merged heads at the size to which they are rounded down."""
    width, heads = (sizes.whole(model.numbers.get(role)) for role in SIZING_ROLES[:2])
    layers = (one for instance in log.instances for one in instance.fields.values() if isinstance(one, Layer))
    inputs = {sizes.whole(one.inputs) for one in layers if one.kind == "linear"}
    return model.is_followed and (
        not width or not heads or not width % heads or width // heads * heads in inputs
    )


def _models(log: Log) -> dict[Size, _Model]:
    """A refusal says the most about a head count, and a mere division the least."""
    evidence, models = Evidence(), dict[Size, _Model]()
    evidence.observe(log)

    def note(heads: Size, **numbers: Size | None) -> _Model:
        model = models.setdefault(sizes.origin(heads), _Model({"heads": heads}))
        model.numbers = {role: size for role, size in numbers.items() if size} | model.numbers  # type: ignore[assignment]
        return model

    for refusal in sorted(log.refusals, key=lambda one: not one.certain):
        for need, total, part in evidence.uneven(refusal):
            if need == "kv-divides-heads":
                model = note(total, kv_heads=part)
            else:
                model = note(part, **{"rotary_dim" if need == "even-rotary" else "width": total})
            _refuse(model, need, refusal)
    for record in log.records:
        given = record.instance.fields if record.instance else record.given
        for stack in record.family.stacks if record.kind in ("library", "saved") and record.family else ():
            spelt = {role: [key for key in stack.keys.get(role, ()) if key in given] for role in SIZING_ROLES}
            found = {role: _chosen(record, given, keys) for role, keys in spelt.items() if keys}
            if isinstance(heads := found.pop("heads", None), Size):
                # What a saved config or a family's own default states does not follow the new heads.
                fixed = [role for role in found if record.block or type(stack.defaults.get(role)) is int]
                defaults = {role: stack.defaults.get(role) for role in SIZING_ROLES[2:] if role not in found}
                found |= {role: Size(one) for role, one in defaults.items() if type(one) is int}
                fixed += defaults
                model = note(heads, **{role: _stated(one, role in fixed) for role, one in found.items()})
                model.needs |= {need: stack.needs[need] for need in _OF_NUMBERS if need in stack.needs}
                model.library, model.is_followed = model.library or record, True
    for attended in log.attended:
        heads, kv_heads, size = attended.queries.trace.heads, attended.keys.trace.heads, attended.head_dim
        if heads and sizes.whole(heads) and sizes.whole(size) and records.tags(heads):
            # Only a refusal shows that two counts do not fit. Without one, the other is no head count.
            is_other = kv_heads and sizes.origin(kv_heads) is not sizes.origin(heads)
            is_grouped = is_other and kv_heads and records.tags(kv_heads) and sizes.divides(kv_heads, heads)
            model = note(heads, kv_heads=kv_heads if is_grouped else None)
            model.is_followed = True
            if width := _divided(size, heads):
                note(heads, width=width)
            elif "width" not in model.numbers:
                # A rotation cuts each head in two and joins it again.
                stated = (one for one in sizes.history(size) if one.record and sizes.equal(one, size))
                note(heads, head_dim=next(stated, size))
                _not_square(model, log)
    for total, part in log.divisions:
        if (
            sizes.whole(total)
            and records.role_of(part) == "heads"
            and records.role_of(total) in (None, "width")
        ):
            is_attended = any(_divided(one.head_dim, part) is total for one in log.attended)
            note(part, width=total).is_followed |= is_attended
    return models


def _chosen(record: Record, given: Scope, keys: Sequence[str]) -> Value:
    """Of several spellings, the one that code wrote counts."""
    return given[next((key for key in keys if key in record.written), keys[0])]


def _stated(value: object, is_fixed: bool) -> Size | None:
    """What a config class fills in is derived, and what it may have been given is unknown."""
    if isinstance(value, Size):
        return (
            value if is_fixed or sizes.origin(value).op != "literal" or len(records.tags(value)) > 1 else None
        )
    return sizes.symbol() if isinstance(value, Unknown) else None


def _refuse(model: _Model, need: str, refusal: Refused) -> None:
    methods = {frame.function.name for frame in conflicts.callers(refusal.at) if frame.function}
    model.needs.setdefault(need, "forward" if methods & {"forward", "__call__"} else "build")
    model.refusal, model.is_followed = model.refusal or refusal, True


def _divided(size: Size, heads: Size) -> Size | None:
    """Return the width that a head size is this share of."""
    for made in sizes.history(size):
        is_share = made.op in ("//", "/", "exact") and sizes.origin(made.parts[1]) is sizes.origin(heads)
        # A reshape also divides the merged heads by their count, which says nothing of the width.
        is_width = is_share and sizes.origin(heads) not in sizes.history(made.parts[0])
        if is_width and sizes.whole(made.parts[0]) and int(sizes.number(made) or 0) == sizes.whole(size):
            return made.parts[0]
    return None


def _not_square(model: _Model, log: Log) -> None:
    """Find code that takes the merged heads to be as wide as the model, when they are not."""
    size = model.numbers["head_dim"]
    inner = (sizes.whole(size) or 0) * (sizes.whole(model.numbers["heads"]) or 0)
    for refusal in log.refusals:
        behind = sizes.history(*refusal.sizes)
        factors = [sizes.factors(one)[0] for one in refusal.sizes]
        for width in behind if len(factors) == 2 and sizes.origin(size) in behind else ():
            count = sizes.whole(width) if records.role_of(width) == "width" else None
            if (
                count
                and count != inner
                and factors[0] * factors[1]
                and any(a * count == b * inner for a, b in (factors, factors[::-1]))
            ):
                model.numbers["width"] = width
                _refuse(model, "square", refusal)
                return
