"""Code changes the width or the heads of a loaded config, and its head size stays behind.

## Why it matters
`head_dim` is saved with the config, or filled in when it is loaded. It does not follow a later
change, so a model shrunk to width 8 keeps heads of 128, and projections far wider than their input.
If that is meant, as in head pruning, set `head_dim` too. When the config cannot be read, as with
a Hub name, this is a note.

## Fix safety
Unsafe: the attention projections change shape.
"""

from collections.abc import Iterator

from headlint.api import Context, Example, Finding, Severity, Site, rule

_CODE = """\
from transformers import GemmaConfig

config = GemmaConfig()
config.hidden_size = 1024
"""

EXAMPLES = [
    Example(_CODE, found=True, name="shrink.py"),
    Example(f"{_CODE}config.head_dim = 64\n", found=False, name="shrink.py"),
]


@rule("stale-head-dim", severity=Severity.WARNING, on=Site)
def check(site: Site, context: Context) -> Iterator[Finding]:
    if site.holds != "inherited":
        return
    name, width, heads, _, head_dim = site.model
    if not (width and heads and head_dim):
        yield Finding(
            "if the loaded config has a `head_dim`, it does not follow this change; set it too",
            at=site.span,
            severity=Severity.NOTE,
        )
    elif (implied := width.value // heads.value) != head_dim.value:
        yield Finding(
            f"the model is now {width.value} wide with {heads.value} heads, but `{site.key}` stays at the "
            f"{head_dim.value} that came with {name}; set it too"
            + (f", such as to {implied}" if implied else ""),
            at=site.span,
            related={f"the head size is {head_dim.value}": head_dim.span},
            repairs=site.repairs(),
        )
