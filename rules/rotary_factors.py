"""LongRoPE's `short_factor` or `long_factor` does not have one item for each rotary pair.

## Why it matters
The factors were searched for one head size. After the head size changes they no longer line up
with the frequencies: Phi-3 refuses the config, and other families fail when they multiply the two.
With an unknown loader it is a warning. There is no fix, since new factors cannot be worked out.
"""

from collections.abc import Iterator

from headlint.api import Attention, Context, Example, Finding, Severity, rule

_LONGROPE = {"type": "longrope", "short_factor": [1.0] * 4, "long_factor": [2.0] * 4}
EXAMPLES = [
    Example.fails(model_type="phi3", hidden_size=64, num_attention_heads=4, rope_scaling=_LONGROPE),
    Example.passes(model_type="phi3", hidden_size=64, num_attention_heads=8, rope_scaling=_LONGROPE),
]


@rule("rotary-factors", severity=Severity.ERROR)
def check(attention: Attention, context: Context) -> Iterator[Finding]:
    block, turned = attention.block, attention.rotary_dim
    rope = block["rope_scaling" if isinstance(block["rope_scaling"].value, dict) else "rope_parameters"]
    if not turned or not any(rope[name].value in ("longrope", "su") for name in ("rope_type", "type")):
        return
    # LongRoPE heeds a rotary fraction even in families whose plain rotary does not.
    fractions = (place["partial_rotary_factor"] for place in (block, rope))
    if any(key.written and key.value not in (1, attention.rotary_fraction) for key in fractions):
        return
    pairs = (turned.value + 1) // 2
    for key in (rope["short_factor"], rope["long_factor"]):
        if isinstance(key.value, list) and len(key.value) != pairs:
            measured = attention.known.forward and not attention.remote
            yield Finding(
                f"`{key.name}` has {len(key.value)} items, but a head has {pairs} rotary pairs; "
                f"the factors were made for a rotary size of {2 * len(key.value)}, not {turned.value}",
                at=attention.blame(attention.head_dim, attention.heads, attention.width),
                related={f"{len(key.value)} items": key.name_span},
                severity=None if measured and key.name == "short_factor" else Severity.WARNING,
            )
            return
