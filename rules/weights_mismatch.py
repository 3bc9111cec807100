"""The config builds attention in other shapes than the saved weights have, or another number of layers.

## Why it matters
A loader refuses a tensor of the wrong shape. It fills missing layers with random numbers, and drops
surplus ones, which is a warning. So is any mismatch in a model that runs its own code.
Only the headers of the safetensors files beside the config are read.

## Fix safety
Unsafe. Shapes do not show how a projection is cut into heads: 6 heads of 64 and 4 of 96 both load,
and one gives garbage. There is a fix only when the head size is known: from a per-head tensor, from the
`--base` revision, or because the config states it. Otherwise the message lists the candidates.
"""

from collections.abc import Iterator

from headlint.api import Attention, Context, Finding, Origin, Quantity, Repair, Severity, rule


@rule("weights-mismatch", severity=Severity.ERROR, against="weights")
def check_shapes(attention: Attention, context: Context) -> Iterator[Finding]:
    weights = context.weights(attention)
    if not weights or not weights.mismatches:
        return
    first = weights.mismatches[0]
    suspects = [getattr(attention, name) for name in first.suspects]
    repairs = []
    if attention.width and weights.width and first.suspects == ("width",):
        advice = f"{weights.file} is {weights.width} wide"
        repairs = [attention.width.set(weights.width)]
    elif trained := weights.trained_split(context.before(attention)):
        advice = f"{weights.file} has {trained}"
        repairs = _recut(attention, trained)
        suspects = [*_differing(attention, trained), *suspects]
    elif splits := weights.splits[:3]:
        advice = f"{weights.file} would load as {', or '.join(map(str, splits))}, and works only as trained"
        suspects = [*_differing(attention, splits[0]), *suspects]
    else:
        advice = f"restore the config that was saved with {weights.file}"
    saved, built = (" x ".join(map(str, shape)) for shape in (first.saved, first.built))
    yield Finding(
        f"the weights will not load: `{first.tensor}` is {saved}, but the config builds {built}; {advice}",
        at=attention.blame(*suspects, attention.heads, attention.width),
        related={
            "query heads": attention.heads,
            "KV heads": attention.kv_heads,
            "head size": attention.head_dim,
        },
        repairs=repairs,
        severity=None if weights.certain else Severity.WARNING,
    )


@rule("weights-mismatch", severity=Severity.ERROR, against="weights")
def check_depth(attention: Attention, context: Context) -> Iterator[Finding]:
    weights, layers = context.weights(attention), attention.layers
    if not weights or not layers or not weights.layers or not weights.depth_differs:
        return
    missing = layers.value > weights.layers
    yield Finding(
        f"this config builds {layers.value} layers and {weights.file} holds {weights.layers}, so "
        + ("the missing ones get random weights" if missing else "the rest are dropped on loading"),
        at=attention.blame(layers),
        repairs=[layers.set(weights.layers)],
        severity=None if missing and weights.certain else Severity.WARNING,
    )


def _differing(attention: Attention, split: tuple[int, int, int]) -> list[Quantity]:
    quantities = (attention.heads, attention.kv_heads, attention.head_dim)
    return [one for one, value in zip(quantities, split, strict=True) if one and one.value != value]


def _recut(attention: Attention, split: tuple[int, int, int]) -> list[Repair]:
    """One repair that gives `split`. A value that follows from the others is left to do so."""
    heads = split[0]
    implied = (None, heads, attention.width.value // heads if attention.width else None)
    quantities = (attention.heads, attention.kv_heads, attention.head_dim)
    steps = [
        one.set(value)
        for one, value, follows in zip(quantities, split, implied, strict=True)
        if one and value != (follows if one.origin is Origin.DERIVED else one.value)
    ]
    return [sum(steps[1:], steps[0])] if steps else []
