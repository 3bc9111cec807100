"""Cheap signs of attention in text. Files and functions that show none are never looked at closely."""

import re

from headlint.source.names import NAMES

# Each pattern opens with a literal, which the regex engine finds far faster than a choice of words.
_WIDTH = "|".join(name for name in NAMES["width"] if name not in ("dim", "width", "hidden"))
_ANYWHERE = [
    re.compile(r"head(?:s|_?dim|_size|_num|attention|lint:|(?<=[nmd]_head)|(?<=nhead)|(?<=per_head))"),
    re.compile(r"transformer(?:(?:en|de)coderlayer|(?<=nn\.transformer)\()"),
    re.compile(r"_proj(?<=[qkvo]_proj)"),
    re.compile(r"kv_(?:channels|cache_(?:size|bytes|shape))"),
    re.compile(r"/ *[\w.\[\"']*(?:layers?|depth)\b"),
]
_SET_WIDTH = re.compile(rf"(?:{_WIDTH}|_layers|n_layer)[\"']?\]? *[=:] *(?:\d|len\()|dim *= *\d\d\d")
_SETTING = re.compile(r"[=:] *(?:\d|len\()")


def offsets(text: str) -> list[int]:
    """Where `text` shows a sign of attention, in order."""
    # Lowering as ASCII keeps every offset.
    lowered = text.encode("ascii", "replace").lower().decode()
    found = [match.start() for pattern in _ANYWHERE for match in pattern.finditer(lowered)]
    for match in _SETTING.finditer(lowered):
        before = lowered[max(match.start() - 4, 0) : match.start()].rstrip(" ]\"'")
        if before.endswith(_ENDINGS) and _SET_WIDTH.search(lowered, match.start() - 24, match.end() + 3):
            found.append(match.start())
    return sorted(found)


_ENDINGS = tuple({name[-1] for name in (*NAMES["width"], *NAMES["layers"])})
