"""A width, head count, head size or layer count is not a positive integer.

## Why it matters
`"32"`, `32.0` and `true` are not integers, and the loader refuses them or fails while it builds
the model. Whether `null` means "work it out" depends on the family: Llama derives a null
`head_dim`, Qwen2 crashes on it and Qwen3 refuses it. An odd value that a family happens to get
by with is a warning.

## Fix safety
Safe where the same number is written another way. Unsafe where a number has to be chosen.
"""

from collections.abc import Iterator

from headlint.api import Attention, Context, Example, Finding, Key, Repair, Severity, divisors, rule, shown

EXAMPLES = [
    Example.fails(model_type="llama", hidden_size=4096, num_attention_heads="32"),
    Example.fails(model_type="qwen2", hidden_size=4096, num_attention_heads=32, head_dim=None),
    Example.passes(model_type="llama", hidden_size=4096, num_attention_heads=32, head_dim=None),
]


@rule("invalid-value", severity=Severity.ERROR)
def check(attention: Attention, context: Context) -> Iterator[Finding]:
    for key, role, trouble, objection in attention.entries:
        if trouble not in ("invalid", "tolerated"):
            continue
        message = f"`{key.name}` is {shown(key.value)}, but {objection}"
        if trouble == "tolerated":
            message += f"; {attention.loader} happens to take it"
        elif attention.known.loader:
            message += f" for {attention.loader}"
        repairs = list(_repairs(attention, key, role))
        yield Finding(
            f"{message}; {repairs[0].title}" if repairs else message,
            at=key,
            repairs=repairs,
            severity=Severity.WARNING if trouble == "tolerated" else None,
        )


def _repairs(attention: Attention, key: Key, role: str | None) -> Iterator[Repair]:
    if meant := _whole_number(key.value):
        yield key.set(abs(meant), safe=meant > 0)
    width, heads = attention.width, attention.heads
    if role == "head_dim" and width and heads and width.value >= heads.value:
        size, remainder = divmod(width.value, heads.value)
        yield key.set(max(size // 8 * 8, 8) if remainder else size)
    elif role == "kv_heads" and heads:
        yield key.set(heads.value)
    elif role == "heads" and width:
        size = attention.head_dim.value if attention.head_dim else 128
        yield from map(key.set, divisors(width.value, near=width.value // size)[:3])
    elif role == "width" and heads and attention.head_dim:
        yield key.set(heads.value * attention.head_dim.value)
    if role in ("head_dim", "kv_heads") and isinstance(key.path[-1], str):
        yield key.remove()


def _whole_number(value: object) -> int | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return int(number) if number.is_integer() and abs(number) < 2**53 else None
