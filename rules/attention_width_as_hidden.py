"""Code takes the model's width for the size of all heads together, while heads x head size differs.

## Why it matters
Mistral Small is 5120 wide and its 32 heads of 128 make 4096. A reshape, a norm or a query or output
projection that uses the width there works only for models where the two happen to be equal.
It is an error where the tensor can be followed to the mismatch, and otherwise a warning.

## Fix safety
Unsafe: a layer changes shape.
"""

from collections.abc import Iterator

from headlint.api import Context, Example, Finding, Severity, Site, rule

_CODE = """\
class Attention(nn.Module):
    def __init__(self, dim=5120, heads=32, head_dim=128):
        self.heads = heads
        self.qkv_proj = nn.Linear(dim, 3 * heads * head_dim)
        self.o_proj = nn.Linear({}, dim)

    def forward(self, x):
        q, k, v = self.qkv_proj(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return self.o_proj(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
"""

EXAMPLES = [
    Example(_CODE.format("dim"), found=True, name="model.py"),
    Example(_CODE.format("heads * head_dim"), found=False, name="model.py"),
]


@rule("attention-width-as-hidden", severity=Severity.ERROR, on=Site)
def check(site: Site, context: Context) -> Iterator[Finding]:
    heads, head_dim = site.model.heads, site.model.head_dim
    if (site.use, site.holds) == ("attention width", "width") and heads and head_dim:
        yield Finding(
            f"{site.subject} is sized by the width, {site.value}, but with {site.model.name} the heads hold "
            f"{heads.value} x {head_dim.value} = {heads.value * head_dim.value}{site.aside}",
            at=site.span,
            related={f"the head size is {head_dim.value}": head_dim.span, **site.places},
            repairs=site.repairs(),
            severity=site.severity,
        )
