"""The geometry breaks a condition that only this family has.

## Why it matters
Some families tie attention to another key: an indexer's heads must divide by the KV heads, or
the rotary part must fit in the indexer's head. A few crash unless `head_dim` or the KV count is
written out. Like all else about a family, these conditions were found by running it.

## Fix safety
Unsafe: weights change shape.
"""

from collections.abc import Iterator

from headlint.api import Attention, Context, Example, Finding, Severity, rule

EXAMPLES = [
    Example.fails(model_type="ministral", hidden_size=4096, num_attention_heads=32),
    Example.passes(model_type="ministral", hidden_size=4096, num_attention_heads=32, head_dim=128),
]

_NAMES = {
    "heads": "head count",
    "kv_heads": "KV head count",
    "head_dim": "head size",
    "rotary_dim": "rotary size",
}


@rule("family-constraint", severity=Severity.ERROR)
def check(attention: Attention, context: Context) -> Iterator[Finding]:
    for need, quantity in (("stated-head-dim", attention.head_dim), ("stated-kv-heads", attention.kv_heads)):
        if quantity and not quantity.key.written and (consequence := attention.breach(need)):
            yield Finding(
                f"without `{quantity.key.name}` {consequence}; set it to {quantity.value}",
                at=attention.blame(attention.heads),
                repairs=[quantity.set(quantity.value)],
            )
    for tie, quantity, other in attention.broken_ties():
        key = attention.block[tie.key]
        own = [] if tie.role == "rotary_dim" else [quantity.set(other)]
        yield Finding(
            f"the {_NAMES[tie.role]} ({quantity.value}) must {tie.relation} `{tie.key}` ({other}), or "
            f"{attention.consequence(tie.stage)}",
            at=attention.blame(quantity, attention.head_dim, attention.heads),
            related={"the other key": key},
            repairs=[*own, key.set(quantity.value)],
        )
