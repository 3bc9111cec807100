"""An operation in attention is given sizes that it refuses.

## Why it matters
The model fails as it is built, or on its first forward pass. headlint follows the shapes from the numbers
that the code will meet, and points at the expression that is wrong where one change clears the conflict.
Slips that have a rule of their own, such as `kv-sized-by-query-heads`, are reported under that rule.

It is a warning behind a condition that cannot be decided, and with numbers that are only a class's defaults.
It is also one if the tensor went through an unknown rotation or kernel, which is taken to keep its shape.
A conflict that shows only with the numbers of a recipe is a warning at that recipe's head count.

## Fix safety
Unsafe: a layer or a tensor changes shape. There is an edit only if it changes nothing in a model that ran.
"""

from collections.abc import Iterator

from headlint.api import Attention, Context, Example, Finding, Severity, Site, rule

_CODE = """\
class Attention(nn.Module):
    def __init__(self, dim=512, heads=8, size=32):
        self.heads, self.size = heads, size
        self.qkv = nn.Linear(dim, 3 * heads * size)
        self.out = nn.Linear({}, dim)

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, self.size)).permute(2, 0, 3, 1, 4)
        return self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
"""

EXAMPLES = [
    Example(_CODE.format("heads * heads"), found=True, name="model.py"),
    Example(_CODE.format("heads * size"), found=False, name="model.py"),
]


@rule("shape-conflict", severity=Severity.ERROR, on=Site)
def check(site: Site, context: Context) -> Iterator[Finding]:
    if site.use != "shape" or not (conflict := site.conflict):
        return
    message = conflict.summary + (f", with the numbers of {site.model.name}" if site.model.name else "")
    if conflict.right is not None:
        right = f"`{conflict.right_text}`, {conflict.right}" if conflict.right_text else conflict.right
        message += f"; this is {site.value} and should be {right}"
    yield Finding(message, site.span, site.places, site.repairs(), site.severity)


@rule("shape-conflict", severity=Severity.ERROR)
def check_recipe(attention: Attention, context: Context) -> Iterator[Finding]:
    if attention.conflict and attention.heads:
        at = attention.blame(*filter(None, (attention.heads, attention.width)))
        conflict = attention.conflict.replace("this ", "its ", 1)
        message = f"{attention.loader} fails with these numbers: {conflict}"
        yield Finding(message, at, {"refused here": attention.refused_at}, severity=Severity.WARNING)
