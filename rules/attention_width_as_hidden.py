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
        self.qkv_proj = nn.Linear(dim, 3 * heads * head_dim)
        self.o_proj = nn.Linear({}, dim)
"""

EXAMPLES = [
    Example(_CODE.format("dim"), found=True, name="model.py"),
    Example(_CODE.format("heads * head_dim"), found=False, name="model.py"),
]


@rule("attention-width-as-hidden", severity=Severity.ERROR, on=Site)
def check(site: Site, context: Context) -> Iterator[Finding]:
    heads, kv_heads, head_dim = site.model.heads, site.model.kv_heads, site.model.head_dim
    if site.holds != "width" or site.value is None or not heads or not head_dim:
        return
    # With fewer KV heads, keys and values are kv-sized-by-query-heads' to report.
    plain = site.use == "key/value size" and (not kv_heads or kv_heads.value == heads.value)
    # A derived head size that is floored is uneven-head-split's.
    differs = site.value // heads.value != head_dim.value or (head_dim.span and site.value % heads.value)
    if (site.use == "attention width" or plain) and differs:
        yield Finding(
            f"the width, {site.value}, is used for {site.subject}, but with {site.model.name} the heads hold "
            f"{heads.value} x {head_dim.value} = {heads.value * head_dim.value}; use heads x head size",
            at=site.span,
            related={
                f"the head size is {head_dim.value}": head_dim.span,
                "the sizes meet here": site.fails_at,
            },
            repairs=site.repairs(),
            severity=Severity.ERROR if site.fails_at else Severity.WARNING,
        )
