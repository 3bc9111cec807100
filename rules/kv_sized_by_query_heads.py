"""Keys or values are sized by the query heads, or by the full width, in a model with fewer KV heads.

## Why it matters
Under grouped-query attention a key or value projection, its norm, its view and its cache hold
KV heads x head size. Sized by the query heads they crash, refuse the saved weights or waste memory,
and only on models with grouped heads. It is an error where the tensor can be followed to the
mismatch, and otherwise a warning.

## Fix safety
Unsafe: a layer or a cache changes shape.
"""

from collections.abc import Iterator

from headlint.api import Context, Example, Finding, Severity, Site, rule

_CODE = """\
class Attention(nn.Module):
    def __init__(self, dim=4096, heads=32, kv_heads=8, head_dim=128):
        self.q_proj = nn.Linear(dim, heads * head_dim)
        self.k_proj = nn.Linear(dim, {} * head_dim)
        self.v_proj = nn.Linear(dim, kv_heads * head_dim)
"""

EXAMPLES = [
    Example(_CODE.format("heads"), found=True, name="model.py"),
    Example(_CODE.format("kv_heads"), found=False, name="model.py"),
]


@rule("kv-sized-by-query-heads", severity=Severity.ERROR, on=Site)
def check(site: Site, context: Context) -> Iterator[Finding]:
    name, _, heads, kv_heads, head_dim = site.model
    if site.use != "key/value size" or not heads or not kv_heads or kv_heads.value >= heads.value:
        return
    if site.holds == "heads":
        message = f"by the {heads.value} query heads, but {name} has {kv_heads.value} KV heads"
    elif head_dim and site.value not in (None, kv_heads.value * head_dim.value):
        message = (
            f"by the width, {site.value}, but with {name} keys and values hold "
            f"{kv_heads.value} x {head_dim.value} = {kv_heads.value * head_dim.value}"
        )
    else:
        return
    yield Finding(
        f"{site.subject} is sized {message}{site.aside}",
        at=site.span,
        related={f"{kv_heads.value} KV heads": kv_heads.span, **site.places},
        repairs=site.repairs(),
        severity=site.severity,
    )
