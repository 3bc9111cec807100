"""Cheap signs of attention in text. Files and definitions that show none are never looked at closely."""

import re
from bisect import bisect_left, bisect_right

from headlint.source.names import NAMES, is_config_class

# Each pattern opens with a literal, which the regex engine finds far faster than a choice of words.
_WORDS = [
    re.compile(r"head(?:s|_?dim|_size|_num|attention|(?<=[nmd]_head)|(?<=nhead)|(?<=per_head))"),
    re.compile(r"transformer(?:(?:en|de)coderlayer|\()"),
    re.compile(r"_proj(?<=[qkvo]_proj)"),
    re.compile(r"kv_(?:channels|cache_(?:size|bytes|shape)|bytes)"),
    re.compile(r"/ *[\w.\[\"']{0,40}(?:layers?|depth)\b(?![./])"),
    re.compile(r"sqrt\([\w.]{0,40}(?:hidden_size|d_model|n_embd|embed_dim)"),
    re.compile(r"config\(\)"),
]
_NUMBER_SET = [re.compile(r"= *(?:\d|len\()"), re.compile(r": *\d")]
_SIZES = (*(name for name in NAMES["width"] if name not in ("dim", "width", "hidden")), *NAMES["layers"])
_DOCSTRING_EDGE = re.compile('"""')
_TOP_LEVEL = re.compile(r"\n(?=[^\s#)\]])")
_DEFINITION = re.compile(r"(?:class|def) (\w+)")
_CALL_WITH_NUMBER = r"\([^()]{0,400}?\b\d"
_EXPECTS_FAILURE = re.compile(r"aises(?:Regex)?\(")
_HEADER_END = re.compile(r":[ \t]*\r?\n")


def offsets(text: str) -> list[int]:
    """Where the code in `text` shows a sign of attention, in order."""
    # Lowering as ASCII keeps every offset.
    lowered = text.encode("ascii", "replace").lower().decode()
    found = [match.start() for pattern in _WORDS for match in pattern.finditer(lowered)]
    for pattern in _NUMBER_SET:
        for match in pattern.finditer(lowered):
            start = match.start()
            name = lowered[max(start - 32, 0) : start].rstrip(" ]\"'")
            # `dim=1` is an axis.
            if name.endswith(_SIZES) or (
                name.endswith("dim") and lowered[match.end() : match.end() + 1].isdigit()
            ):
                found.append(start)
    edges = _docstring_edges(text) if found else []
    return sorted(at for at in found if not bisect_right(edges, at) % 2 and not _in_comment(text, at))


def _docstring_edges(text: str) -> list[int]:
    """Empty where counting quotes could mistake code for a string."""
    edges = [match.start() for match in _DOCSTRING_EDGE.finditer(text)]
    return [] if len(edges) % 2 or "'''" in text or '\'"""' in text else edges


def _in_comment(text: str, at: int) -> bool:
    _, line_end, line = text[max(at - 200, 0) : at].rpartition("\n")
    return bool(line_end) and line.lstrip().startswith("#") and "\r" not in line


def outline(text: str, signs: list[int]) -> tuple[str, list[int]]:
    """`text` without the bodies of the top-level definitions that have nothing to do with attention.

    Lines and columns stay as they are. The signs come back with two more kinds, which count only beside
    others: a call of one of the kept definitions with a number, and a test for an exception.
    """
    edges = _docstring_edges(text)
    starts = [
        0,
        *(found.end() for found in _TOP_LEVEL.finditer(text) if not bisect_right(edges, found.start()) % 2),
    ]
    blocks = list(zip(starts, [*starts[1:], len(text)], strict=True))

    def shows_sign(start: int, end: int) -> bool:
        return bisect_left(signs, start) < bisect_left(signs, end)

    names = [
        found[1] for block in blocks if shows_sign(*block) and (found := _DEFINITION.match(text, block[0]))
    ]
    calls = (found for name in names[:100] for found in re.finditer(name + _CALL_WITH_NUMBER, text))
    signs = sorted([*signs, *(found.start() for found in (*calls, *_EXPECTS_FAILURE.finditer(text)))])
    if (not edges and ('"""' in text or "'''" in text)) or text.count("\r") != text.count("\r\n"):
        return text, signs
    kept = []
    for start, end in blocks:
        definition = _DEFINITION.match(text, start)
        idle = definition and not shows_sign(start, end) and not is_config_class(definition[1])
        if idle and (header := _HEADER_END.search(text, start, end)) and header.end() < end:
            kept += [text[start : header.end()], " pass", "\n" * text.count("\n", header.end(), end)]
        else:
            kept.append(text[start:end])
    return "".join(kept), signs
