"""Keeps fixes from contradicting the weights."""

from contextlib import suppress

from headlint.core.document import Document, Repair
from headlint.core.errors import Unreadable
from headlint.engine.context import Context
from headlint.geometry.attention import Attention, Origin, Quantity
from headlint.geometry.spellings import CORE_ROLES
from headlint.weights.files import saved_weights


def contradicts_weights(context: Context, original: Document, changed: Document) -> bool:
    """Return whether `changed` loses a saved tensor, or moves a geometry from what it was trained with.

    Running the rules again does not show the second: 6 heads of 64 and 4 of 96 have the same shapes.
    """
    with suppress(Unreadable):  # Reported by the rule, and no evidence either way.
        pairs = zip(context.resolve(original), context.resolve(changed), strict=False)
        return _loses_tensors(context, original, changed) or any(
            _contradicts(context, old, new) for old, new in pairs if old.component == new.component
        )
    return False


def may_lose_a_value(context: Context, document: Document, repair: Repair) -> bool:
    """While the weights do not load, a key that nothing reads may be the only record of the right value."""
    if all(change.action == "remove" for change in repair.changes):
        with suppress(Unreadable):
            saved = filter(None, map(context.weights, context.resolve(document)))
            return any(one.mismatches or one.depth_differs for one in saved)
    return False


def _loses_tensors(context: Context, original: Document, changed: Document) -> bool:
    old, new = (
        examined and examined.comparison for examined in map(context.examination, (original, changed))
    )
    if not old or not new:
        return False
    # Fewer layers leave fewer tensors random, and hide that some still are.
    is_recounted = any(
        row.length != old.model.counts.get(stem, row).length for stem, row in new.model.counts.items()
    )
    if is_recounted and any(max(saved, default=-1) >= len(saved) for saved in new.numbers.values()):
        return True
    missing = () if new.is_fragment else new.missing
    return not {*new.misshapen, *missing, *new.dropped} <= {*old.misshapen, *old.missing, *old.dropped}


def _contradicts(context: Context, old: Attention, new: Attention) -> bool:
    if _shape(old) == _shape(new):
        return False
    weights, before, split = context.weights(old), context.before(old), _split(new)
    reshaped = split != _split(old)
    if not weights:
        # Their shapes may be out of reach, as behind an LFS pointer. Then only going back is known to fit.
        moved = any(was is not None and was != now for was, now in zip(_shape(old), _shape(new), strict=True))
        if before and before.weights == "unchanged":
            return (moved or reshaped) and _shape(new) != _shape(before.attention)
        config = old.document.file.disk
        return moved and bool(saved_weights(config.name, context.reader.workspace.names(config.parent)))
    rewidened, after = _value(new.width) != _value(old.width), context.weights(new)
    if after and not after.mismatches and _takes_ignored_values(old, new):
        return False
    # The saved width, with the counts as they are written, gives the head size back.
    is_restored = rewidened and split[:2] == _split(old)[:2] and _value(new.width) == weights.width
    if reshaped and not is_restored and split != weights.trained_split(before):
        return True
    if (reshaped or rewidened) and after and after.mismatches:
        return True
    return _value(new.layers) not in (weights.layers, _value(old.layers))


def _takes_ignored_values(old: Attention, new: Attention) -> bool:
    """Return whether each number that changes was in the file already, under a key that nothing read."""
    stated = [(one.role, one.key.value) for one in old.entries if one.trouble == "ignored"]
    pairs = {role: (getattr(old, role), getattr(new, role)) for role in CORE_ROLES}
    changed = [(role, now) for role, (was, now) in pairs.items() if _value(was) != _value(now)]
    return all(now and (now.origin is Origin.DERIVED or (role, now.value) in stated) for role, now in changed)


def _split(attention: Attention) -> tuple[int | None, ...]:
    return _value(attention.heads), _value(attention.kv_heads), _value(attention.head_dim)


def _shape(attention: Attention) -> tuple[int | None, ...]:
    return *_split(attention), _value(attention.width), _value(attention.layers)


def _value(quantity: Quantity | None) -> int | None:
    return quantity.value if quantity else None
