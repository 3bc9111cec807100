"""Attention scores are scaled by the width or the head count instead of the head size, or too late.

## Why it matters
A score sums over one head, so it is the head size whose square root keeps its variance steady.
With the width the softmax is too flat. Nothing fails: the model just trains worse, or disagrees
with the weights that it loads. A scale that comes after the softmax does not steady the scores at all.
A deliberate one, such as muP's 1 / head size or a config's `query_pre_attn_scalar`, is left alone.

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

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return (q @ k.mT * self.scale).softmax(-1) @ v
"""

EXAMPLES = [
    Example(_CODE.format("dim"), found=True, name="model.py"),
    Example(_CODE.format("(dim // heads)"), found=False, name="model.py"),
]


@rule("softmax-scale", severity=Severity.WARNING, on=Site)
def check(site: Site, context: Context) -> Iterator[Finding]:
    if site.use != "softmax scale":
        return
    base, head_dim = site.value, site.model.head_dim
    what = "the head count" if site.holds == "heads" else "the width"
    if site.holds == "late scale":
        message = (
            "this scale comes after the softmax, so the scores are unscaled and the weights do not sum to one"
        )
    elif base and head_dim:
        message = (
            f"scores are scaled by {what}, 1/sqrt({base}), but each sums over a head of {head_dim.value}; "
            f"use 1/sqrt({head_dim.value})"
        )
    else:
        message = f"scores are scaled by {what}, but each sums over one head; use the head size"
    related = {f"the head size is {head_dim.value}": head_dim.span} if head_dim else {}
    yield Finding(message, site.span, related, site.repairs())
