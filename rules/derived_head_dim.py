"""Code takes width / heads for the head size while the config gives another.

## Why it matters
The two agree in Llama 2 and BERT, so such code passes its tests. They differ in Qwen3, Gemma and
Mistral Small, where projections, rotary tables and caches then get the wrong shape, and sizes and
FLOP counts come out wrong in silence. Code that loads any checkpoint is tried against a panel of
released models. Where only a name suggests that it does, this is a note.

## Fix safety
Unsafe: shapes change for the configs that state a head size.
"""

from collections.abc import Iterator

from headlint.api import Context, Example, Finding, Severity, Site, rule

_CODE = """\
@dataclass
class ModelArgs:
    dim: int = 5120
    n_heads: int = 32
    head_dim: int = 128

def rotary_size(args: ModelArgs):
    return {}
"""

EXAMPLES = [
    Example(_CODE.format("args.dim // args.n_heads"), found=True, name="model.py"),
    Example(_CODE.format("args.head_dim"), found=False, name="model.py"),
]


@rule("derived-head-dim", severity=Severity.WARNING, on=Site)
def check(site: Site, context: Context) -> Iterator[Finding]:
    # After a failed lookup the fault is the key that was asked for, which head-dim-fallback reports.
    if site.holds != "width / heads" or site.key:
        return
    name, width, heads, _, head_dim = site.model
    if width and heads and head_dim:
        yield Finding(
            f"this is {width.value} / {heads.value} = {width.value // heads.value} for {name}, "
            f"whose head size is {head_dim.value}{site.aside}",
            at=site.span,
            related={f"the head size is {head_dim.value}": head_dim.span, **site.places},
            repairs=site.repairs(),
            severity=Severity.NOTE if site.severity is Severity.NOTE else None,
        )
