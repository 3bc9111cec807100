"""What a definition can be marked as doing. Each mark is one bit of an integer."""

from __future__ import annotations

from functools import lru_cache

from headlint.geometry import qualified
from headlint.source import names
from headlint.source.libraries import keras, kernels, transformers
from headlint.source.libraries.registry import MAKERS

# It calls a kernel or a library's attention layer, has a product and a softmax, or builds a rotation.
ATTENTION = 1 << 0
# It reads or writes a head count or a head size, or sizes keys or values by a width.
HEADS = 1 << 1
KV_HEADS = 1 << 2
# It gives a number to a config's width or depth, or names a rotary setting.
RESIZES = 1 << 3
LAUNCHES = 1 << 4
# It writes an integer above one, or loads a config or parses flags.
NUMBERS = 1 << 5
LOADS = 1 << 6
RETURNS = 1 << 7
# It is a global variable, and no function or class.
VARIABLE = 1 << 14
# It is a function with no parameter, so no number can be passed through it.
CLOSED = 1 << 15
# These are the parts of the forms above.
SOFTMAX = 1 << 8
PRODUCT = 1 << 9
COSINE = 1 << 10
SINE = 1 << 11
WIDTH = 1 << 12
STREAM = 1 << 13

# Numbers that get to code with one of these marks can be judged there.
GEOMETRY = ATTENTION | HEADS
# Code with one of these marks can give a finding without a caller.
JUDGED = GEOMETRY | RESIZES | LAUNCHES
SUPPLIES = NUMBERS | LOADS

_FORMS = ((SOFTMAX | PRODUCT, ATTENTION), (COSINE | SINE, ATTENTION), (WIDTH | STREAM, HEADS))
# These two make a form only within one function, so a class does not get them from its methods.
LOCAL = WIDTH | STREAM
_OF_WORDS = {
    **dict.fromkeys(["softmax", "Softmax"], SOFTMAX),
    **dict.fromkeys(["matmul", "mm", "bmm", "baddbmm", "dot", "einsum"], PRODUCT),
    **dict.fromkeys(
        ["from_pretrained", "parse_args", "parse_known_args", "safe_load", "get_config_dict"], LOADS
    ),
    **dict.fromkeys(["add_argument", "config.json", "params.json"], LOADS),
    **dict.fromkeys(["rope_theta", "rope_scaling", "rope_parameters"], RESIZES),
    "get_num_attention_heads": HEADS,
    "cos": COSINE,
    "sin": SINE,
    "polar": ATTENTION,
}
_STUBBED_LAYERS = ("Attention", "Attention2", "Block", "VisionTransformer")


def with_forms(marks: int) -> int:
    """Add the marks of the forms whose parts are all there."""
    for parts, form in _FORMS:
        if marks & parts == parts:
            marks |= form
    return marks


@lru_cache(maxsize=1 << 16)
def of_word(word: str) -> int:
    """Return the marks of a variable, attribute, keyword or short string."""
    if word.startswith("--"):
        return of_number_for(word)
    if role := names.ROLES.get(word.lower().lstrip("_")):
        return {"heads": HEADS, "head_dim": HEADS, "kv_heads": HEADS | KV_HEADS, "width": WIDTH}.get(role, 0)
    may_be_stream = word[:1] in "qkvow" or "k" in word
    is_stream = may_be_stream and (names.stream_of(word) or names.is_kv_cache(word))
    return _OF_WORDS.get(word) or STREAM * bool(is_stream)


@lru_cache(maxsize=1 << 14)
def of_number_for(key: str) -> int:
    """Return the marks of a key or flag that is given a number."""
    if names.is_informative(key) and names.ROLES[key] in ("width", "layers"):
        return RESIZES
    known = qualified.parse(key) if "head" in key.lower() else None
    return HEADS if known and known.role in names.HEAD_ROLES else 0


@lru_cache(maxsize=1 << 14)
def of_import(path: str) -> int:
    """Return the marks of a library's name, such as `torch.nn.MultiheadAttention`."""
    package, name = path.partition(".")[0], path.rpartition(".")[2]
    is_layer = (name in MAKERS or keras.find(path)) and (
        "Attention" in name or name.startswith("Transformer")
    )
    is_stubbed = package in ("transformers", "timm") and name.endswith(_STUBBED_LAYERS)
    if is_layer or is_stubbed or kernels.find(path):
        return ATTENTION
    return LOADS if path in ("json.load", "json.loads") or transformers.is_config_base(path) else 0
