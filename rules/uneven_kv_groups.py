"""Query heads cannot be shared evenly among the key/value heads.

## Why it matters
Grouped-query attention gives each KV head the same number of query heads. With a remainder
the model usually loads, and then fails on its first forward pass.

## Fix safety
Unsafe: the key and value projections change shape, so saved weights stop loading.
"""

from collections.abc import Iterator

from headlint.api import Attention, Context, Example, Finding, Severity, divisors, either, rule

EXAMPLES = [
    Example.fails(model_type="llama", hidden_size=3584, num_attention_heads=28, num_key_value_heads=8),
    Example.passes(model_type="llama", hidden_size=3584, num_attention_heads=28, num_key_value_heads=7),
]


@rule("uneven-kv-groups", severity=Severity.ERROR)
def check(attention: Attention, context: Context) -> Iterator[Finding]:
    heads, kv_heads = attention.heads, attention.kv_heads
    if heads and kv_heads and heads.value % kv_heads.value:
        counts = divisors(heads.value, near=kv_heads.value)
        yield Finding(
            f"{heads.value} query heads do not split evenly across {kv_heads.value} KV heads; "
            f"{either(counts[:3])} would work",
            at=attention.blame(kv_heads, heads),
            related={"query heads": heads},
            repairs=[kv_heads.set(count) for count in counts],
        )
