"""A shell's variables, and what is left of them where two ways through a script meet."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from headlint.readers.traced import EMPTY, OPAQUE, Text, joined

# Items by index or key. As in bash, a plain variable is an array with only the item "0".
Value = Mapping[str, Text]
# The variable that holds `$1` and the rest. It is unset while they come from outside.
ARGUMENTS = "@"


def array(items: Iterable[Text]) -> Value:
    return {str(index): item for index, item in enumerate(items)}


@dataclass
class Variables:
    values: dict[str, Value] = field(default_factory=dict)
    exported: frozenset[str] = frozenset()
    integers: frozenset[str] = frozenset()
    associative: frozenset[str] = frozenset()
    # Whether a file that could not be read may have set more.
    incomplete: bool = False

    @classmethod
    def exporting(cls, environment: Mapping[str, Text]) -> Variables:
        return cls({name: array([text]) for name, text in environment.items()}, frozenset(environment))

    def copy(self) -> Variables:
        return Variables(dict(self.values), self.exported, self.integers, self.associative, self.incomplete)

    def get(self, name: str) -> Text | None:
        return self.values.get(name, {}).get("0")

    def set(self, name: str, text: Text) -> None:
        self.values[name] = {**self.values.get(name, {}), "0": text}

    def export(self, name: str, text: Text) -> None:
        self.set(name, text)
        self.exported |= {name}

    def environment(self) -> dict[str, Text]:
        return {name: text for name in self.exported if (text := self.get(name)) is not None}

    def merged(self, other: Variables) -> Variables:
        """What holds on both ways stays certain."""
        values = dict(self.values)
        for name in self.values.keys() | other.values.keys():
            one, another = self.values.get(name, {}), other.values.get(name, {})
            if one is not another:
                by_key = name in self.associative or max(len(one), len(another)) < 2
                values[name] = _by_key(one, another) if by_key else _by_order(one, another)
        return Variables(
            values,
            self.exported | other.exported,
            self.integers | other.integers,
            self.associative | other.associative,
            self.incomplete or other.incomplete,
        )


def _by_key(one: Value, other: Value) -> Value:
    return {key: _either(one.get(key), other.get(key)) for key in {**one, **other}}


def _by_order(one: Value, other: Value) -> Value:
    return array(_common(list(one.values()), list(other.values())))


def _either(one: Text | None, other: Text | None) -> Text:
    """Flags that only one way adds stay in the text, so that it is known which are in doubt."""
    if one is not None and other is not None and one.chars == other.chars:
        return one if other.certain else other
    common = joined(_common(_words(one or EMPTY), _words(other or EMPTY)), " ")
    return common + Text.at(" " if common else OPAQUE, None)


def _words(text: Text) -> list[Text]:
    return [text.group(match) for match in re.finditer(r"\S+", text.chars)]


def _common(one: Sequence[Text], other: Sequence[Text]) -> list[Text]:
    opening = _shared(one, other)
    one, other = one[len(opening) :], other[len(opening) :]
    closing = _shared(one[::-1], other[::-1])[::-1]
    differing = [*one[: len(one) - len(closing)], *other[: len(other) - len(closing)]]
    return [*opening, *(item.uncertain() for item in differing), *closing]


def _shared(one: Sequence[Text], other: Sequence[Text]) -> list[Text]:
    shared = []
    for left, right in zip(one, other, strict=False):
        if left.chars != right.chars:
            break
        shared.append(left if right.certain else right)
    return shared
