"""The head size is the width divided by the number of layers.

## Why it matters
Depth does not set the head size. In a config it is a coincidence, and a note: Mistral Small has
5120 / 40 layers = 128, which invites keeping the two in step. In code it is an error:
`hidden_size // num_hidden_layers` is right only for such a model, and breaks when a layer is
added or pruned.

## Fix safety
Unsafe: shapes change wherever the layers and the heads differ in number.
"""

from collections.abc import Iterator

from headlint.api import Attention, Context, Example, Finding, Origin, Severity, Site, rule

_SMALL = {"model_type": "mistral", "hidden_size": 5120, "num_attention_heads": 32, "head_dim": 128}
_CODE = "def rotary_size(config):\n    head_dim = {}\n    return head_dim // 2\n"

EXAMPLES = [
    Example.fails(**_SMALL, num_hidden_layers=40),
    Example.passes(**_SMALL, num_hidden_layers=36),
    Example(_CODE.format("config.hidden_size // config.num_hidden_layers"), found=True, name="model.py"),
    Example(_CODE.format("config.head_dim"), found=False, name="model.py"),
]


@rule("head-dim-numerology", severity=Severity.NOTE)
def in_config(attention: Attention, context: Context) -> Iterator[Finding]:
    width, heads, head_dim, layers = attention.width, attention.heads, attention.head_dim, attention.layers
    if not (width and heads and head_dim and layers) or head_dim.origin is Origin.DERIVED:
        return
    if attention.document.format == "python":  # There the other check sees how the size is made.
        return
    if head_dim.value * layers.value == width.value != head_dim.value * heads.value:
        yield Finding(
            f"the head size {head_dim.value} equals width / layers ({width.value} / {layers.value}) by "
            "coincidence; depth does not set the head size, so do not keep the two in step",
            at=attention.blame(head_dim, layers, width),
            related={"layers": layers},
        )


@rule("head-dim-numerology", severity=Severity.ERROR, on=Site)
def in_code(site: Site, context: Context) -> Iterator[Finding]:
    if site.holds != "width / layers":
        return
    name, head_dim, numbers = site.model.name, site.model.head_dim, ""
    if head_dim and site.value == head_dim.value:
        numbers = f"; it gives the {head_dim.value} of {name} only by coincidence"
    elif head_dim and site.value is not None:
        numbers = f"; it gives {site.value} where {name} has {head_dim.value}"
    yield Finding(
        f"the head size is computed from the number of layers, but depth does not set it{numbers}",
        at=site.span,
        related={"the head size": head_dim.span if head_dim else None},
        repairs=site.repairs(),
    )
