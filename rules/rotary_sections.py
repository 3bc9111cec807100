"""`mrope_section` does not add up to the number of rotary pairs in a head.

## Why it matters
Multimodal rotary embeddings share out a head's pairs among time, height and width. After the
head size changes, the old sections no longer add up. Families that split the head by them fail
on the first forward pass. Those that interleave them run with other shares: a warning.

## Fix safety
Unsafe: positions are encoded differently. If the sections fit a `partial_rotary_factor` that the file
states and the loader passes over, the fix states that factor where it is read, and keeps the sections.
"""

from collections.abc import Iterator

from headlint.api import Attention, Context, Example, Finding, Key, Repair, Severity, rule

_WHOLE_PAIRS = ("even-rotary", "rotary-fits", "even-head", "even-whole-head", "even-stated-head")
_SECTIONS = {"type": "mrope", "mrope_section": [16, 24, 24]}
EXAMPLES = [
    Example.fails(model_type="qwen2_vl", hidden_size=1024, num_attention_heads=16, rope_scaling=_SECTIONS),
    Example.passes(model_type="qwen2_vl", hidden_size=2048, num_attention_heads=16, rope_scaling=_SECTIONS),
]


@rule("rotary-sections", severity=Severity.ERROR)
def check(attention: Attention, context: Context) -> Iterator[Finding]:
    sections, turned = attention.rotary_sections, attention.rotary_dim
    if not sections or not turned or sum(sections) == (pairs := (turned.value + 1) // 2):
        return
    key = _rope(attention.block)["mrope_section"]
    consequence = attention.breach("sections-fill")
    if not consequence and not key.written:
        return
    if turned.value % 2 and (not consequence or any(map(attention.breach, _WHOLE_PAIRS))):
        return  # The odd size is the finding, and fixing it changes the number of pairs.
    outcome = f", so {consequence}" if consequence else ""
    severity = None if consequence else Severity.WARNING
    if dropped := _dropped_fraction(attention):
        fraction, stated = dropped
        place = ".".join(map(str, turned.key.path))
        restored = turned.key.set(fraction.value)
        if tuple(stated) != sections:
            restored += _set_sections(key, stated)
        yield Finding(
            f"`{fraction.name}` {fraction.value} is not read here, which leaves {pairs} rotary pairs for "
            f"an `mrope_section` that adds up to {sum(sections)}{outcome}",
            at=key if key.written else attention.blame(attention.head_dim, attention.heads, attention.width),
            related={"this is not read": fraction},
            # Other sections would run too, and rotate numbers that were never trained to turn.
            repairs=[Repair(f"state it as `{place}` too", restored.changes)],
            severity=severity,
        )
        return
    rest = [section * pairs // max(sum(sections), 1) for section in sections[1:]]
    fitted = [pairs - sum(rest), *rest]
    default = "" if key.written else " (the default)"
    yield Finding(
        f"`mrope_section` {list(sections)}{default} adds up to {sum(sections)}, "
        f"but a head has {pairs} rotary pairs{outcome}; {fitted} would work",
        at=key if key.written else attention.blame(attention.head_dim, attention.heads, attention.width),
        related={"the head size": attention.head_dim, "the heads": attention.heads},
        repairs=[_set_sections(key, fitted)],
        severity=severity,
    )


def _rope(block: Key) -> Key:
    places = [block[name] for name in ("rope_scaling", "rope_parameters")]
    return next((place for place in places if isinstance(place.value, dict)), places[0])


def _set_sections(key: Key, sections: list[int]) -> Repair:
    if isinstance(key.parent.value, dict):
        return key.set(sections)
    return key.parent.set({"rope_type": "default", "mrope_section": sections})


def _dropped_fraction(attention: Attention) -> tuple[Key, list[int]] | None:
    """Return a rotary share that is stated and not read, with the sections that it fits."""
    block, size = attention.block, attention.head_dim
    for place in (block, block.parent):
        stated = _rope(place)["mrope_section"].value
        if _rope(block)["mrope_section"].written or not isinstance(stated, list):
            stated = list(attention.rotary_sections)
        for fraction in (place["partial_rotary_factor"], _rope(place)["partial_rotary_factor"]):
            share = fraction.value
            usable = type(share) is float and 0 < share < 1 and all(type(item) is int for item in stated)
            if size and usable and int(size.value * share) == 2 * sum(stated):
                return fraction, stated
    return None
