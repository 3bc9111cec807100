"""The heads cannot be shared evenly among the GPUs of a tensor or sequence parallel group.

## Why it matters
Each GPU gets the same number of query heads. The KV heads must split evenly too, or else divide the
number of GPUs, which then hold copies; GPT-NeoX, nanotron, torchtune and lingua make no copies.
The job stops as the model is built, after the GPUs have been allocated.

The size comes from `--tensor-parallel`, or from a recipe or serving file that holds a model or names a
local one. Only the language model counts: engines copy or pad a vision tower that does not split.

## Fix safety
Unsafe: another parallel size changes the memory that each GPU needs; another head count, the model.
"""

from collections.abc import Iterator
from math import lcm

from headlint.api import (
    Attention,
    Context,
    Document,
    Example,
    Finding,
    Quantity,
    Severity,
    divisors,
    either,
    multiples,
    rule,
)

_RECIPE = "hidden_size: 3584\nnum_attention_heads: 28\ntensor_model_parallel_size: {}\n"
EXAMPLES = [
    Example(_RECIPE.format(8), found=True, name="train.yaml"),
    Example(_RECIPE.format(4), found=False, name="train.yaml"),
]


@rule("uneven-parallel-split", severity=Severity.ERROR)
def check(attention: Attention, context: Context) -> Iterator[Finding]:
    for split in context.plan.splits(attention):
        if split.misfit and (heads := attention.heads):
            fault, count = _fault(attention, heads, split.size, split.replicates)
            if count is heads:
                kv_heads = attention.kv_heads
                step = lcm(split.size, kv_heads.value if kv_heads and attention.kind != "MHA" else 1)
                repairs = [heads.set(number) for number in multiples(step, near=heads.value)]
                if (head_dim := attention.head_dim) and not head_dim.written:
                    repairs = [repair + head_dim.set(head_dim.value) for repair in repairs] + repairs
                # These let the KV heads move too, and so keep attention near its size.
                counts = multiples(split.size, near=heads.value)
                if attention.splits_width:
                    counts = [number for number in attention.head_counts() if number % split.size == 0]
                nearest = sorted(counts, key=lambda number: abs(number - heads.value))
                repairs = [*map(attention.set_heads, nearest[:3]), *repairs]
            else:
                counts = divisors(heads.value, near=count.value)
                repairs = [count.set(one) for one in counts if one % split.size == 0 or split.size % one == 0]
            yield Finding(
                f"tensor parallel size {split.size} {fault}; {either(split.sizes)} would work",
                at=attention.blame(count, heads),
                repairs=repairs,
            )


@rule("uneven-parallel-split", severity=Severity.ERROR, on=Document)
def check_recipe(document: Document, context: Context) -> Iterator[Finding]:
    for split in context.plan.splits(document):
        if (key := split.key) and (attention := split.misfit) and attention.heads:
            fault, count = _fault(attention, attention.heads, split.size, split.replicates)
            model = "" if attention.document is document else f" in {attention.document.file.disk.name}"
            # A size that divides the old one still fits the machines.
            sizes = sorted(split.sizes, key=lambda size: (split.size % size > 0, abs(size - split.size)))
            yield Finding(
                f"{split.kind} parallel size {split.size} {fault}{model}; {either(sizes)} would work",
                at=key,
                related={"query heads" if count is attention.heads else "KV heads": count},
                repairs=[key.set(size) for size in sizes],
            )


def _fault(attention: Attention, heads: Quantity, size: int, replicates: bool) -> tuple[str, Quantity]:
    if heads.value % size or not (kv_heads := attention.kv_heads):
        return f"does not divide the {heads.value} query heads", heads
    verb = "neither divides nor is a multiple of" if replicates else "does not divide"
    return f"{verb} the {kv_heads.value} KV heads", kv_heads
