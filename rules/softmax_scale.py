"""Attention scores are scaled by the model's width instead of the head size.

## Why it matters
A score sums over one head, so it is the head size whose square root keeps its variance steady.
With the width the softmax is too flat. Nothing fails: the model just trains worse, or disagrees
with the weights that it loads. A scale that the config states, such as `query_pre_attn_scalar`,
is left alone.

## Fix safety
Unsafe: the output changes, and weights that were trained with the old scale need it.
"""

from collections.abc import Iterator

from headlint.api import Context, Example, Finding, Severity, Site, rule

_CODE = """\
class Attention(nn.Module):
    def __init__(self, dim=768, heads=12):
        self.qkv = nn.Linear(dim, 3 * dim)
        self.heads = heads
        self.scale = {} ** -0.5
"""

EXAMPLES = [
    Example(_CODE.format("dim"), found=True, name="model.py"),
    Example(_CODE.format("(dim // heads)"), found=False, name="model.py"),
]


@rule("softmax-scale", severity=Severity.WARNING, on=Site)
def check(site: Site, context: Context) -> Iterator[Finding]:
    if site.use != "softmax scale":
        return
    width, head_dim = site.value, site.model.head_dim
    if not width or head_dim is None:
        yield Finding(
            "scores are scaled by the width here; with several heads it should be the head size",
            at=site.span,
            severity=Severity.NOTE,
        )
    elif width != head_dim.value:
        yield Finding(
            f"scores are scaled by the width, 1/sqrt({width}), but each sums over a head of "
            f"{head_dim.value}, so they come out {(head_dim.value / width) ** 0.5:.2g} times their usual "
            f"size; use 1/sqrt({head_dim.value})",
            at=site.span,
            related={
                f"the head size is {head_dim.value}": head_dim.span,
                f"the width is {width}": site.model.width and site.model.width.span,
            },
            repairs=site.repairs(),
        )
