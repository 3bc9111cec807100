"""Cheap signs of attention in text. Files and definitions that show none are never looked at closely."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from headlint.source.names import NAMES

# Each pattern opens with a literal, which the regex engine finds far faster than a choice of words.
_IN_ANY_CASE = [
    re.compile(r"head(?:s|_?dim|_size|_num|attention|(?<=[^a-z][nd]_head)|(?<=[ui]m_head)|(?<=[^a-z]nhead))"),
    re.compile(r"_proj(?<=[qkvo]_proj)"),
    re.compile(r"lora(?:_[qkvo](?![a-z])|(?<=[^a-z][qkvo]_lora))"),
    re.compile(r"kv_(?:channels|cache_(?:size|bytes|shape)|bytes)"),
    re.compile(r"/ *[\w.\[\"']{0,40}(?:layers?|depth)\b(?![./])"),
    re.compile(r"sqrt\([\w.]{0,40}(?:hidden_size|d_model|n_embd|embed_dim)"),
]
_AS_WRITTEN = [
    re.compile(r"Transformer(?<!\wTransformer)(?:(?:En|De)coderLayer|\()"),
    re.compile(r"Config\(\)"),
]
_NUMBER_SET = [re.compile(r"= *(?:\d|len\()"), re.compile(r": *\d")]
_SIZES = (*(name for name in NAMES["width"] if name not in ("dim", "width", "hidden")), *NAMES["layers"])

_NUMBER_PASSED = re.compile(r"[^()]{0,400}?(?<![\w.\[-])\d")
_EXPECTS_FAILURE = re.compile(r"aises(?:Regex)?\(")
_TRIPLE_QUOTE = re.compile('"""')
_DEFINITION = re.compile(r"\n(?:class|def) (\w+)")
_MOST_NAMES = 100


def offsets(text: str) -> list[int]:
    """Where the code in `text` shows a sign of attention, in order."""
    # Lowering as ASCII keeps every offset.
    lowered = text.encode("ascii", "replace").lower().decode()
    found = [match.start() for pattern in _IN_ANY_CASE for match in pattern.finditer(lowered)]
    found += [match.start() for pattern in _AS_WRITTEN for match in pattern.finditer(text)]
    for pattern in _NUMBER_SET:
        for match in pattern.finditer(lowered):
            start, end = match.span()
            name = lowered[max(start - 32, 0) : start].rstrip(" ]\"'")
            # `dim=1` is an axis.
            if name.endswith(_SIZES) or (name.endswith("dim") and lowered[end : end + 1].isdigit()):
                found.append(start)
    quotes = (triple_quotes(text) or []) if found else []
    return sorted(at for at in found if not bisect_right(quotes, at) % 2 and not _in_comment(text, at))


def triple_quotes(text: str) -> list[int] | None:
    """Where long strings open and close. None where counting quotes could mistake code for a string."""
    found = [match.start() for match in _TRIPLE_QUOTE.finditer(text)]
    return None if len(found) % 2 or "'''" in text or '\'"""' in text else found


def _in_comment(text: str, at: int) -> bool:
    _, line_end, line = text[max(at - 200, 0) : at].rpartition("\n")
    return bool(line_end) and line.lstrip().startswith("#") and "\r" not in line


def with_callers(text: str, signs: list[int]) -> list[int]:
    """Add the signs that count only beside others.

    They are a call, with a number, of a definition that shows a sign, and a test for an exception.
    """
    definitions = list(_DEFINITION.finditer(f"\n{text}"))
    starts = [match.start() for match in definitions]
    holders = dict.fromkeys(bisect_right(starts, at) - 1 for at in signs)
    names = [definitions[index][1] for index in holders if index >= 0]
    calls = [at for name in names[:_MOST_NAMES] for at in _calls_with_a_number(text, name)]
    return sorted([*signs, *calls, *(match.start() for match in _EXPECTS_FAILURE.finditer(text))])


def _calls_with_a_number(text: str, name: str) -> Iterator[int]:
    at = -1
    while (at := text.find(f"{name}(", at + 1)) >= 0:
        if _NUMBER_PASSED.match(text, at + len(name) + 1):
            yield at
