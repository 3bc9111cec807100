"""A model with its own code gets another geometry when it is loaded without that code.

## Why it matters
If `model_type` also names a family that is built into transformers, then loading without
`trust_remote_code=True` picks the built-in class in silence. That class may read other keys, or
fill in other defaults. Give the model a `model_type` of its own, or write out what differs.
"""

from collections.abc import Iterator

from headlint.api import Attention, Context, Example, Finding, Severity, rule

_OWN_CODE = {"AutoConfig": "configuration_own.OwnConfig"}
EXAMPLES = [
    Example.fails(model_type="mistral", auto_map=_OWN_CODE, hidden_size=2048, num_attention_heads=16),
    Example.passes(model_type="llama", auto_map=_OWN_CODE, hidden_size=2048, num_attention_heads=16),
]


@rule("remote-code-geometry", severity=Severity.NOTE)
def check(attention: Attention, context: Context) -> Iterator[Finding]:
    built_in = attention.built_in
    if built_in and (own := _described(attention)) and (other := _described(built_in)) and own != other:
        yield Finding(
            f"this config reads as {own}, but without `trust_remote_code` {built_in.loader} builds {other}",
            at=attention.blame(),
        )


def _described(one: Attention) -> str | None:
    if not one.heads or not one.kv_heads or not one.head_dim:
        return None
    return f"{one.heads.value} heads of {one.head_dim.value} over {one.kv_heads.value} KV heads"
