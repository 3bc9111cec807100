"""Keeps fixes from contradicting the weights."""

from headlint.engine.context import Context
from headlint.geometry.attention import Quantity
from headlint.readers.document import Document
from headlint.readers.text import Unreadable


def contradicts_weights(context: Context, original: Document, changed: Document) -> bool:
    """Whether `changed` cuts the saved projections into other heads than those they were trained with.

    Running the rules again does not show this: 6 heads of 64 and 4 of 96 have the same shapes.
    """
    pairs = zip(context.resolve(original), context.resolve(changed), strict=False)
    for old, new in pairs:
        try:
            weights = context.weights(old)
        except Unreadable:
            continue
        if weights is None or old.component != new.component:
            continue
        from headlint.weights.fit import split_of

        recut = split_of(new) != split_of(old)
        if recut and split_of(new) != weights.trained_split(context.before(old)):
            return True
        if (recut or _differs(old.width, new.width)) and (after := context.weights(new)) and after.mismatches:
            return True
        if new.layers and _differs(old.layers, new.layers) and weights.layers not in (None, new.layers.value):
            return True
    return False


def _differs(old: Quantity | None, new: Quantity | None) -> bool:
    return (old and old.value) != (new and new.value)
