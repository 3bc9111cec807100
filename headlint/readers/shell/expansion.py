"""From a word as it is written to the words that a command gets."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from headlint.readers.shell import arithmetic, lexing
from headlint.readers.shell.limits import MAX_ROUNDS, Allowance
from headlint.readers.shell.variables import ARGUMENTS, Variables
from headlint.readers.traced import EMPTY, LOST, OPAQUE, OUTSIDE, Text, joined

_LITERAL = re.compile(r"""[^\\'"`$]+""")
_SHORT_PARAMETER = re.compile(r"\$([A-Za-z_]\w*|[\d@*#?$!-])", re.ASCII)
_PARAMETER = re.compile(
    r"(?P<prefix>[#!](?=[\w@*]))?(?P<name>\w+|[@*#?$!-])(?:\[(?P<index>.*?)\])?"
    r"(?P<operator>:?[-=+?]|##?|%%?|//?|,,?|\^\^?|:|\Z)",
    re.DOTALL,
)
_RANGE = re.compile(r"(-?\d{1,9})\.\.(-?\d{1,9})")
_ANSI_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
# Matching a pattern against every part of a value costs the square of its length.
_LONGEST_MATCHED = 300


class _Piece(NamedTuple):
    text: Text
    quoted: bool
    # The result of an expansion outside quotes is cut into words.
    splits: bool = False
    # Each item of an array after the first starts a word.
    starts_word: bool = False


class Expander:
    def __init__(self, disk: Path, output_of: Callable[[Text], Text]) -> None:
        self.variables = Variables()
        self.allowance = Allowance(disk)
        self.script = disk
        self._output_of = output_of

    def fields(self, words: Sequence[Text]) -> list[Text]:
        return [
            field for word in words for one in self._braces(word) for field in self._split(self._pieces(one))
        ]

    def string(self, word: Text, *, quoted: bool = False) -> Text:
        """One word whatever it holds, as on the right of `=`. If `quoted`, quotes are ordinary characters."""
        pieces = self._pieces(word, quoted=quoted)
        return joined(word.becomes(" ") + one.text if one.starts_word else one.text for one in pieces)

    def pattern(self, word: Text) -> str | None:
        """For `fnmatchcase`, in which only what was not quoted is special."""
        pieces = list(self._pieces(word))
        if any(one.text.known is None or (not one.quoted and "(" in one.text.chars) for one in pieces):
            return None
        return "".join(
            re.sub(r"[*?[]", r"[\g<0>]", one.text.chars) if one.quoted else one.text.chars for one in pieces
        )

    def number(self, expression: Text) -> int | None:
        return arithmetic.evaluate(self.string(expression), self.variables)

    def key(self, name: str, index: Text) -> str | None:
        if name in self.variables.associative:
            return self.string(index).known
        number = self.number(index)
        if number is not None and number < 0:
            number += len(self.variables.values.get(name, ()))
        return None if number is None else str(number)

    def _braces(self, word: Text) -> Iterator[Text]:
        self.allowance.expand(len(word) + 1)
        chars, start = word.chars, -1
        while "{" in chars and (start := lexing.find(chars, "{", start + 1)) < len(chars):
            self.allowance.step()
            if found := _alternatives(word, start):
                for item in found[0]:
                    with self.allowance.nested():
                        expanded = list(self._braces(word[:start] + item + word[found[1] :]))
                    yield from expanded
                return
        yield word

    def _split(self, pieces: Iterator[_Piece]) -> Iterator[Text]:
        separators = self.variables.get("IFS")
        between = " \t\n" if separators is None else separators.chars
        word: list[Text] = []
        for piece in pieces:
            parts = _cut(piece.text, between) if piece.splits and between else [piece.text]
            for number, part in enumerate(parts):
                if (number or piece.starts_word) and word:
                    yield joined(word)
                    word = []
                if part or piece.quoted:
                    word.append(part)
        if word:
            yield joined(word)

    def _pieces(self, word: Text, *, quoted: bool = False) -> Iterator[_Piece]:
        chars, index = word.chars, 0
        while index < len(chars):
            match = _LITERAL.match(chars, index) or _SHORT_PARAMETER.match(chars, index)
            end = match.end() if match else lexing.end_of(chars, index, quoted=quoted)
            for piece in self._part(word[index:end], quoted):
                self.allowance.expand(len(piece.text) + 1)
                yield piece
            index = end

    def _part(self, part: Text, quoted: bool) -> list[_Piece]:
        chars = part.chars
        if len(chars) == 1 or chars[0] not in "\\'\"`$":
            return [_Piece(part, quoted)]
        if chars[0] == "\\":
            kept = quoted and chars[1] not in '$`"\\'
            return [] if chars[1] == "\n" else [_Piece(part if kept else part[1:], True)]
        if chars[0] == "'":
            return [_Piece(part[1:-1], True)]
        if chars.startswith("$'"):
            text = part[2:-1].replaced(
                r"\\.", lambda one: one.becomes(_ANSI_ESCAPES.get(one.chars[1], OPAQUE))
            )
            return [_Piece(text, True)]
        with self.allowance.nested():
            if chars[0] == '"':
                return list(self._pieces(part[1:-1], quoted=True)) if part[1:-1] else [_Piece(EMPTY, True)]
            if chars.startswith("$[") or (chars.startswith("$((") and chars.endswith("))")):
                number = self.number(part[2:-1])
                return _result([part.becomes(OPAQUE if number is None else str(number))], quoted)
            if chars.startswith(("`", "$(")):
                output = self._output_of(part[1 if chars[0] == "`" else 2 : -1])
                return _result([part.becomes(OPAQUE) if output.chars == OPAQUE else output], quoted)
            return self._parameter(part[2:-1] if chars[1] == "{" else part[1:], part, quoted)

    def _parameter(self, inner: Text, whole: Text, quoted: bool) -> list[_Piece]:
        unknown = _result([whole.becomes(OPAQUE)], quoted)
        if not (match := _PARAMETER.match(inner.chars)):
            return unknown
        name, operator, operand = match["name"], match["operator"], inner[match.end() :]
        spread = name if name in "@*" else match["index"] if match["index"] in ("@", "*") else ""
        if match["prefix"] == "!" and spread:
            keys = self.variables.values.get(name)
            return unknown if keys is None else _result([*map(whole.becomes, keys)], quoted)
        if match["prefix"] == "!":
            name = (self.variables.get(name) or EMPTY).known or "?"
        items = self._items(name, inner.group(match, "index") if match["index"] else None, spread, whole)
        if match["prefix"] == "#":
            if items is None or any(item.known is None for item in items):
                return unknown
            return _result([whole.becomes(str(len(items) if spread else sum(map(len, items))))], quoted)
        if operator[-1:] in ("-", "=", "+"):
            return self._defaulted(name, items, operator, operand, quoted, bool(spread))
        if items is None:
            mark = LOST if self.variables.incomplete and not name.isdecimal() else OUTSIDE
            return [] if name in "@*" else _result([whole.becomes(mark)], quoted)
        if operator == ":" and spread:
            found = self._slice([whole.becomes(self.script.name)] * (name in "@*") + items, operand)
            items = [whole.becomes(OPAQUE)] if found is None else found
        elif operator and operator[-1] != "?":
            changed = [self._changed(item, operator, operand) for item in items]
            items = [whole.becomes(OPAQUE) if item is None else item for item in changed]
        if spread == "*" and quoted:
            separators = self.variables.get("IFS")
            items = [joined(items, " " if separators is None else separators.chars[:1])]
        return _result(items, quoted)

    def _items(self, name: str, index: Text | None, spread: str, whole: Text) -> list[Text] | None:
        """None for a parameter that the script has not set."""
        values = self.variables.values
        if name in ("0", "BASH_SOURCE"):
            return [whole.becomes(str(self.script))]
        if name == "#":
            return [whole.becomes(str(len(values.get(ARGUMENTS, ()))))]
        if name in "?$!-" or name == "RANDOM":
            return [whole.becomes(OPAQUE)]
        if name in ("HOME", "PWD") and name not in values:
            return [whole.becomes("~" if name == "HOME" else ".")]
        if (value := values.get(ARGUMENTS if name in "@*" or name.isdecimal() else name)) is None:
            return None
        if spread:
            return list(value.values())
        key = str(int(name[:9]) - 1) if name.isdecimal() else self.key(name, index) if index else "0"
        # An item that may or may not be there moves those after it.
        if key is None or (len(value) > 1 and not all(item.certain for item in value.values())):
            return [whole.becomes(OPAQUE)]
        return [value[key]] if key in value else None if name.isdecimal() or index else [EMPTY]

    def _defaulted(
        self, name: str, items: list[Text] | None, operator: str, operand: Text, quoted: bool, spread: bool
    ) -> list[_Piece]:
        """`${x:-a}`, `${x:=a}` and `${x:+a}`, on a run with nothing set from outside."""
        value = joined(items or (), " ")
        missing = (
            items is None or (spread and not items) or (value.certain and value.chars in (OUTSIDE, LOST))
        )
        if (missing or (operator[0] == ":" and not value)) == (operator[-1] == "+"):
            return _result([EMPTY] if operator[-1] == "+" and not spread else items or [], quoted)
        if quoted:  # Within double quotes, a further pair changes nothing.
            operand = operand.replaced(r'(?<!\\)"', lambda _: EMPTY) if "$(" not in operand.chars else operand
        if operator[-1] == "=":
            self.variables.set(name, default := self.string(operand, quoted=quoted))
            return _result([default], quoted)
        pieces = [one._replace(splits=not one.quoted) for one in self._pieces(operand, quoted=quoted)]
        if operator[-1] == "+" and not value.replaced(OPAQUE, lambda _: EMPTY).known:
            pieces = [one._replace(text=one.text.uncertain()) for one in pieces]
        return pieces or [_Piece(EMPTY, quoted)]

    def _slice(self, items: list[Text], operand: Text) -> list[Text] | None:
        part = self._range(len(items), operand)
        return None if part is None else items[part]

    def _range(self, size: int, operand: Text) -> slice | None:
        colon = lexing.find(operand.chars, ":")
        start = self.number(operand[:colon]) if colon else 0
        length = self.number(operand[colon + 1 :]) if colon < len(operand) else size
        if start is None or length is None:
            return None
        start = start if start >= 0 else size + start if size + start >= 0 else size
        return slice(start, length if length < 0 else start + length)

    def _changed(self, value: Text, operator: str, operand: Text) -> Text | None:
        if (chars := value.known) is None or len(chars) > _LONGEST_MATCHED:
            return None
        if operator == ":":
            part = self._range(len(chars), operand)
            return None if part is None else value[part]
        if operator[0] in ",^":
            count = len(chars) if len(operator) == 2 else 1
            cased = chars[:count].lower() if operator[0] == "," else chars[:count].upper()
            return None if operand else value.becomes(cased + chars[count:])
        slash = lexing.find(operand.chars, "/") if operator[0] == "/" else len(operand)
        if (pattern := self.pattern(operand[:slash])) is None:
            return None
        self.allowance.expand(len(chars) ** 2 if operator[0] == "/" else len(chars))
        if operator[0] == "/":
            anchored = pattern.startswith(("#", "%"))
            return (
                None if anchored else _replaced(value, pattern, self.string(operand[slash + 1 :]), operator)
            )
        for size in range(len(chars) + 1)[:: 1 if len(operator) == 1 else -1]:
            cut = size if operator[0] == "#" else len(chars) - size
            if fnmatchcase(chars[:cut] if operator[0] == "#" else chars[cut:], pattern):
                return value[cut:] if operator[0] == "#" else value[:cut]
        return value


def _result(items: Sequence[Text], quoted: bool) -> list[_Piece]:
    return [_Piece(item, quoted, not quoted, bool(number)) for number, item in enumerate(items)]


def _cut(text: Text, separators: str) -> list[Text]:
    gaps = list(re.finditer(f"[{re.escape(separators)}]+", text.chars))
    starts, ends = [0, *(gap.end() for gap in gaps)], [*(gap.start() for gap in gaps), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


def _replaced(value: Text, pattern: str, replacement: Text, operator: str) -> Text:
    pieces, start = [], 0
    while start < len(value):
        ends = range(len(value), start, -1)
        if end := next((end for end in ends if fnmatchcase(value.chars[start:end], pattern)), None):
            pieces.append(replacement)
            start = end
            if operator == "/":
                break
        else:
            pieces.append(value[start : start + 1])
            start += 1
    return joined([*pieces, value[start:]])


def _alternatives(word: Text, opening: int) -> tuple[list[Text], int] | None:
    """The items of `{a,b}` or `{1..4}`, and where it ends."""
    chars, items, start, index, depth = word.chars, [], opening + 1, opening, 0
    while (index := lexing.find(chars, "{,}", index + 1)) < len(chars):
        if depth == 0 and chars[index] != "{":
            items.append(word[start:index])
            start = index + 1
        depth += {"{": 1, ",": 0, "}": -1}[chars[index]]
        if depth < 0:
            break
    else:
        return None
    if len(items) > 1:
        return items, start
    if not (match := _RANGE.fullmatch(items[0].chars)):
        return None
    first, last = int(match[1]), int(match[2])
    numbers = range(first, last + 1) if first <= last else range(first, last - 1, -1)
    listed = [*map(str, numbers[:MAX_ROUNDS]), *[OPAQUE] * (len(numbers) > MAX_ROUNDS)]
    return [items[0].becomes(number) for number in listed], start
