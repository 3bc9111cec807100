"""`mrope_section` does not add up to the number of rotary pairs in a head.

## Why it matters
Multimodal rotary embeddings share out a head's pairs among time, height and width. After the
head size changes, the old sections no longer add up. Families that split the head by them fail
on the first forward pass. Those that interleave them run with other shares: a warning.

## Fix safety
Unsafe: positions are encoded differently.
"""

from collections.abc import Iterator

from headlint.api import Attention, Context, Example, Finding, Severity, rule

_SECTIONS = {"type": "mrope", "mrope_section": [16, 24, 24]}
EXAMPLES = [
    Example.fails(model_type="qwen2_vl", hidden_size=1024, num_attention_heads=16, rope_scaling=_SECTIONS),
    Example.passes(model_type="qwen2_vl", hidden_size=2048, num_attention_heads=16, rope_scaling=_SECTIONS),
]


@rule("rotary-sections", severity=Severity.ERROR)
def check(attention: Attention, context: Context) -> Iterator[Finding]:
    sections, turned = attention.rotary_sections, attention.rotary_dim
    if not sections or not turned or turned.value % 2 or 2 * sum(sections) == turned.value:
        return
    blocks = [attention.block[name] for name in ("rope_scaling", "rope_parameters")]
    key = next((block for block in blocks if isinstance(block.value, dict)), blocks[0])["mrope_section"]
    consequence = attention.breach("sections-fill")
    if not consequence and not key.written:
        return
    pairs = turned.value // 2
    rest = [section * pairs // max(sum(sections), 1) for section in sections[1:]]
    fitted = [pairs - sum(rest), *rest]
    block = {"rope_type": "default", "mrope_section": fitted}
    default = "" if key.written else " (the default)"
    outcome = f", so {consequence}" if consequence else ""
    yield Finding(
        f"`mrope_section` {list(sections)}{default} adds up to {sum(sections)}, "
        f"but a head has {pairs} rotary pairs{outcome}; {fitted} would work",
        at=key if key.written else attention.blame(attention.head_dim, attention.heads, attention.width),
        related={"the head size": attention.head_dim, "the heads": attention.heads},
        repairs=[key.set(fitted) if isinstance(key.parent.value, dict) else key.parent.set(block)],
        severity=None if consequence else Severity.WARNING,
    )
