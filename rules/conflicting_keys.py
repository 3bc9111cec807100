"""A geometry key is written twice, or two spellings of it disagree.

## Why it matters
Of a repeated key only the last counts. Of two spellings, one wins in silence: in GPT-2,
`num_attention_heads` beats the family's own `n_head`. Whoever edits the other changes nothing.

## Fix safety
Safe where the winner is known, since only the key without effect goes. With an unknown loader
it is unsafe. Where `--base` shows that the losing key was just edited, the fix carries the edit
over to the winner, which is unsafe.
"""

from collections.abc import Iterator

from headlint.api import Attention, Context, Example, Finding, Key, Severity, rule, shown

EXAMPLES = [
    Example.fails(model_type="gpt2", n_head=12, num_attention_heads=16),
    Example('{"model_type": "llama", "num_attention_heads": 16, "num_attention_heads": 32}', found=True),
    Example.passes(model_type="gpt2", n_head=12, num_attention_heads=12),
]


@rule("conflicting-keys", severity=Severity.WARNING)
def check(attention: Attention, context: Context) -> Iterator[Finding]:
    for key, _, trouble, winner_name in attention.entries:
        if trouble == "repeated" and len(places := key.places) > 1:
            yield Finding(
                f"`{key.name}` is written {len(places)} times, and the last wins: {shown(key.value)}",
                at=places[0].value,
                related={"this one wins": key},
                repairs=[key.drop_shadowed()],
            )
        elif trouble == "shadowed":
            winner = attention.block.dotted(winner_name)
            known = attention.known.loader
            verdict = f"{attention.loader} takes" if known else "headlint goes by"
            before = context.before(attention)
            # Overwriting the key that was just edited would undo the edit in silence.
            edited = before is not None and Key(before.attention.document, key.path).value != key.value
            yield Finding(
                f"`{key.name}` is {key.value} but `{winner.name}` is {winner.value}; "
                f"{verdict} `{winner.name}`",
                at=key,
                related={"this one wins": winner},
                repairs=[winner.set(key.value)] if edited else [key.set(winner.value, safe=known)],
            )
