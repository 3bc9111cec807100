"""A long file with its functions left out, so that only those that are followed are ever parsed.

Every line and column stays as it is.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from headlint.source.names import is_config_class
from headlint.source.signs import triple_quotes

_TOP_LEVEL = re.compile(r"\n(?=[^\s#)\]])")
_CLASS_LEVEL = re.compile(r"\n    (?=[^\s#)\]])")
_DEFINITION = re.compile(r" *(class|def) (\w+)")
_HEADER_END = re.compile(r":[ \t]*(?:#.*)?\r?\n")


class Outline(NamedTuple):
    text: str
    # Per offset at which a function's first line starts, the offset at which the function ends.
    left_out: dict[int, int]


def of(text: str, signs: list[int]) -> Outline | None:
    """None if the definitions cannot be told apart without parsing."""
    quotes = triple_quotes(text)
    if quotes is None or ("\r" in text and text.count("\r") != text.count("\r\n")):
        return None
    left_out: dict[int, int] = {}

    def pieces(level: re.Pattern[str], first: int, last: int) -> Iterator[str]:
        found = [match.start() + 1 for match in level.finditer(text, first, last)]
        starts = [first, *(at for at in found if not bisect_left(quotes, at) % 2)]
        for start, end in zip(starts, [*starts[1:], last], strict=True):
            match = _DEFINITION.match(text, start)
            if not match or (level is _CLASS_LEVEL and (start == first or match[1] == "class")):
                yield text[start:end]
            elif match[1] == "def":
                # The stand-in ends on the function's last line, so that it covers the same signs.
                left_out[start] = end
                yield match[0] + "(" + "\n" * text.count("\n", start, end - 1) + "): pass\n"
            elif bisect_left(signs, start) < bisect_left(signs, end) or is_config_class(match[2]):
                yield from pieces(_CLASS_LEVEL, start, end)
            elif (header := _HEADER_END.search(text, start, end)) and header.end() < end:
                yield text[start : header.end()] + " pass" + "\n" * text.count("\n", header.end(), end)
            else:
                yield text[start:end]

    return Outline("".join(pieces(_TOP_LEVEL, 0, len(text))), left_out)
