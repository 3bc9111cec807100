"""Code takes width / heads for the head size while the config gives another.

## Why it matters
The two agree in Llama 2 and BERT, so such code passes its tests. They differ in Qwen3, Gemma and
Mistral Small, where projections, rotary tables and caches then get the wrong shape, and sizes and
FLOP counts come out wrong in silence. With no config to compare with, this is a note.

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
    model = site.model
    if not model.name:
        yield Finding(
            "this takes width / heads for the head size, which is wrong for a config that states another, "
            "as Qwen3 and Gemma do; no config is paired with this file",
            at=site.span,
            severity=Severity.NOTE,
        )
    elif model.width and model.heads and model.head_dim and site.value is not None:
        quotient = model.width.value // model.heads.value
        if model.head_dim.value not in (site.value, quotient):
            yield Finding(
                f"this takes {model.width.value} / {model.heads.value} = {quotient} for the head size, "
                f"but {model.name} gives {model.head_dim.value}; read the head size from the config",
                at=site.span,
                related={f"the head size is {model.head_dim.value}": model.head_dim.span},
                repairs=site.repairs(),
            )
