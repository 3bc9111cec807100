"""A long file with its functions left out, so that only those that are followed are ever parsed."""

import re
from functools import cache

# Code and short strings, and then one long string or comment.
_UP_TO_PROSE = re.compile(
    r"""(?:[^"'#]++|"(?!"")(?:[^"\\\n]++|\\.)*+"?|'(?!'')(?:[^'\\\n]++|\\.)*+'?)*+"""
    r"""("{3}(?:[^"\\]++|\\.|"(?!""))*+(?:"{3})?|'{3}(?:[^'\\]++|\\.|'(?!''))*+(?:'{3})?|#[^\r\n]*+|\Z)""",
    re.DOTALL,
)
_FUNCTION = re.compile(r"\n( *+)(?:async )?def \w++")


def without_prose(text: str) -> str:
    """The text with spaces over its comments and long strings."""
    pieces, kept = list[str](), 0
    for match in _UP_TO_PROSE.finditer(text):
        start, end = match.span(1)
        pieces += (text[kept:start], " " * (end - start))
        kept = end
    return "".join(pieces)


def of(text: str, code: str) -> str:
    """`code` is the text without its prose. Each function becomes an empty one on the same lines."""
    pieces, kept = list[str](), 0
    while match := _FUNCTION.search(code, max(kept - 1, 0)):
        after = _dedent(len(match[1])).search(code, match.end())
        end = after.start() + 1 if after else len(text)
        pieces += (text[kept : match.end()], "(", "\n" * text.count("\n", match.end(), end - 1), "): pass\n")
        kept = end
    return "".join([*pieces, text[kept:]])


@cache
def _dedent(indent: int) -> re.Pattern[str]:
    return re.compile(rf"\n {{0,{indent}}}+[^\s)\]}}]")
