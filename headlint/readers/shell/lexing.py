"""Where words begin and end.

The grammar finds the statements, but is not trusted with the inside of words: it cuts `$A/$B.c` in two, ends
a word at a line continuation, and lets `A=1 B=2` run on into the next line.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from headlint.readers.traced import Text

_CLOSERS = {"(": ")", "{": "}", "[": "]"}
_SPECIAL = re.compile(r"""[\\'"`$(){}\[\]#]""")
_ORDINARY = re.compile(r"""[^\s\\'"`$()<>&|;]+""")
_GAP = re.compile(r"(?:[^\S\n]|\\\n|#[^\n]*)+")
_REDIRECTION = re.compile(r"\d*(?:&>>?|<<[<-]?|[<>][>&|]?)(?!\()")
_ANSI_STRING = re.compile(r"\$'(?:\\.|[^\\'])*+'?", re.DOTALL)
_HIDDEN_OR_SKIPPED = re.compile(
    r"""(?P<kept><<<|(?<![^\s;&|(])\#[^\n]*|\bfor\s*\(\(.{0,200}?\)\))"""
    r"""|<<-?[ \t]*['"\\]?(?P<until>[\w.-]+)['"]?"""
    r"""|\$[\w@*#?$!]|[\n\\'"`$]|(?<=[\w+]=)\(|\((?=\()"""
)
_WORD = re.compile(rb"[^\s;&|()<>]++")
_INTRICATE = re.compile(rb"(?=\W*\w)[^#]*[][{}=]")
_NOT_ASCII = re.compile(r"[^\x01-\x7f]")


def outline(script: str) -> bytes:
    """For the parser: a byte for each character, with letters for all that is inside words."""
    chars, index, delimiters = f"{script}\n", 0, []
    shown = bytearray(_NOT_ASCII.sub("x", chars).encode())
    while match := _HIDDEN_OR_SKIPPED.search(chars, index):
        start, index = match.span()
        if match["until"]:
            delimiters.append(match["until"])
        elif match[0] == "\n":
            while delimiters:
                closing = re.compile(rf"^\t*{re.escape(delimiters.pop(0))}$", re.MULTILINE).search(
                    chars, index
                )
                if closing:
                    shown[index : closing.start()] = re.sub(rb"[^\n]", b"x", shown[index : closing.start()])
                    index = closing.end()
        elif not match["kept"]:
            end = max(index, end_of(chars, start))
            if end == len(chars) and match[0] != "\\":  # It is never closed, which the parser will say.
                break
            if chars.startswith("((", start):
                start, end = (start + 2, end - 2) if chars.endswith("))", start, end) else (index, index)
            continued = (
                chars.startswith("\\\n", start)
                and not (chars[start - 1 : start] + chars[end : end + 1]).isalnum()
            )
            shown[start:end] = (b" " if continued else b"x") * (end - start)
            index = max(index, end)
    return _WORD.sub(lambda word: b"x" * len(word[0]) if _INTRICATE.match(word[0]) else word[0], bytes(shown))


def end_of(chars: str, start: int, *, quoted: bool = False) -> int:
    """The end of the escape, string, expansion or bracket that opens at `start`; else of that character."""
    char, following = chars[start], chars[start + 1 : start + 2]
    if char == "\\":
        return min(start + 2, len(chars))
    if char == "$" and following in _CLOSERS:
        return _closed(chars, start + 1, quoted=quoted and following == "{")
    if char == "`" or (char == '"' and not quoted):
        index = start + 1
        while index < len(chars) and chars[index] != char:
            index = end_of(chars, index, quoted=True) if chars[index] in "\\$`" else index + 1
        return min(index + 1, len(chars))
    if quoted:
        return start + 1
    if char == "'":
        return chars.find("'", start + 1) + 1 or len(chars)
    if match := _ANSI_STRING.match(chars, start):
        return match.end()
    return _closed(chars, start, quoted=False) if char == "(" else start + 1


def _closed(chars: str, start: int, *, quoted: bool) -> int:
    opener, index = chars[start], start + 1
    while match := _SPECIAL.search(chars, index):
        index = match.start()
        if match[0] == _CLOSERS[opener]:
            return index + 1
        if match[0] == "#" and opener == "(" and chars[index - 1] in " \t\n(":
            index = chars.find("\n", index) + 1 or len(chars)
        elif match[0] == "(" and opener != "(":
            index += 1
        else:
            index = end_of(chars, index, quoted=quoted and match[0] == "'")
    return len(chars)


def find(chars: str, wanted: str, start: int = 0) -> int:
    """The first of the characters `wanted` that is outside quotes and expansions, or else the length."""
    while start < len(chars) and chars[start] not in wanted:
        start = end_of(chars, start)
    return start


def commands(text: Text) -> Iterator[list[Text]]:
    """The words of each line, without comments and redirections."""
    chars, index, redirected = text.chars, 0, False
    found: list[Text] = []
    while index < len(chars):
        if match := _GAP.match(chars, index) or _REDIRECTION.match(chars, index):
            index, redirected = match.end(), redirected or match.re is _REDIRECTION
        elif chars[index] in "\n;&|)":
            if found:
                yield found
            index, found = index + 1, []
        else:
            end = _word_end(chars, index)
            if not redirected:
                found.append(text[index:end])
            index, redirected = end, False
    if found:
        yield found


def words(text: Text) -> list[Text]:
    return [word for line in commands(text) for word in line]


def unquoted(word: Text) -> Text:
    """Without its quotes and escapes, and with nothing expanded."""

    def inside(part: Text) -> Text:
        if part.chars[0] == '"':
            return part[1:-1].replaced(r'\\["\\]', lambda escape: escape[1:])
        return part[1:-1] if part.chars[0] == "'" else part[1:]

    return word.replaced(r"""(?s)'[^']*'|"(?:\\.|[^"\\])*+"|\\.""", inside)


def test_words(text: Text) -> Iterator[Text]:
    """Between `[[` and `]]` the operators are words too."""
    chars, index = text.chars, 0
    while index < len(chars):
        if chars[index].isspace() or chars.startswith("\\\n", index):
            index = end_of(chars, index)
            continue
        end = index + 1 if chars[index] in "()" else find(chars, " \t\n)", index)
        yield text[index:end]
        index = end


def _word_end(chars: str, index: int) -> int:
    while index < len(chars):
        if match := _ORDINARY.match(chars, index):
            index = match.end()
        elif chars.startswith(("<(", ">("), index):
            index = end_of(chars, index + 1)
        elif chars[index].isspace() or chars[index] in ")<>&|;":
            break
        else:
            index = end_of(chars, index)
    return index
