"""The geometry breaks a condition that only this family has.

## Why it matters
Some families have more heads than those of softmax attention, and conditions on them: the key heads
of linear attention must divide its value heads, a Mamba layer's heads must fill its width, the
rotary part must fit in an indexer's head. A few crash unless `head_dim` or the KV count is
written out. Like all else about a family, these conditions were found by running it.

It is a warning where a model with no attention leaves out its head count: other libraries register
models such as `mamba2` under the same type, and derive the count where transformers has a default.

## Fix safety
Unsafe: weights change shape.
"""

from collections.abc import Iterator

from headlint.api import Attention, Context, Example, Finding, Severity, broken_ties, rule

EXAMPLES = [
    Example.fails(model_type="ministral", hidden_size=4096, num_attention_heads=32),
    Example.fails(model_type="qwen3_next", linear_num_key_heads=4, linear_num_value_heads=6),
    Example.passes(model_type="ministral", hidden_size=4096, num_attention_heads=32, head_dim=128),
]


@rule("family-constraint", severity=Severity.ERROR)
def check(attention: Attention, context: Context) -> Iterator[Finding]:
    for need, quantity in (("stated-head-dim", attention.head_dim), ("stated-kv-heads", attention.kv_heads)):
        if quantity and not quantity.key.written and (consequence := attention.breach(need)):
            yield Finding(
                f"without `{quantity.key.name}` {consequence}; set it to {quantity.value}",
                at=attention.blame(attention.heads),
                repairs=[quantity.set(quantity.value)],
            )
    yield from _shares(attention)
    heads = attention.heads
    for tie in broken_ties(attention):
        guessed = (
            attention.layer_count == 0 and heads and not heads.written and heads in tie.quantities.values()
        )
        repairs = tie.repairs()
        message = f"{tie.demand}, or {attention.consequence(tie.stage)}"
        yield Finding(
            f"{message}; {repairs[0].title}" if repairs else message,
            at=attention.blame(*tie.quantities.values(), heads, attention.width),
            related=dict(tie.quantities),
            repairs=repairs,
            severity=Severity.WARNING if guessed else None,
        )


def _shares(attention: Attention) -> Iterator[Finding]:
    width, heads = attention.width, attention.heads
    if not width or not heads:
        return
    step, reason = heads.value, "the head count"
    if not (consequence := attention.breach("shares-split")):
        step, reason = 64, "to which the cache is padded"
        consequence = attention.breach("shares-need-no-padding")
    uneven = [(name, size) for name, size in attention.shared_out.items() if size % step]
    if consequence and uneven:
        name, size = uneven[0]
        yield Finding(
            f"the width ({width.value}) x `{name}` = {size} must be a multiple of {step}, {reason}, "
            f"or {consequence}",
            at=attention.blame(width, heads),
            related={"the heads": heads, "the share": attention.block[name]},
        )
