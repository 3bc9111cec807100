"""Gives variables their values: assignments, declarations, and the arguments of a script."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from headlint.readers.shell import arithmetic, lexing
from headlint.readers.shell.conditions import Truth
from headlint.readers.shell.expansion import Expander
from headlint.readers.shell.variables import ARGUMENTS, Value, array
from headlint.readers.traced import EMPTY, OPAQUE, Text, joined

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(?:\[(.*?)\])?(\+?)=", re.ASCII)
_KEYED_ITEM = re.compile(r"\[(.*?)\]=")
_ENV_FILE = re.compile(r"""(?<![^\s<])[^\s<]*\.env\b[^\s|)`]*""")


class Assigner(Expander, ABC):
    def __init__(self, disk: Path, output_of: Callable[[Text], Text]) -> None:
        super().__init__(disk, output_of)
        # For the function being run, the values that its `local`s hide.
        self._hidden: dict[str, Value | None] = {}

    @abstractmethod
    def read_variables(self, name: Text) -> dict[str, Text]: ...

    def _restore(self, values: Mapping[str, Value | None]) -> None:
        for name, value in values.items():
            if value is None:
                self.variables.values.pop(name, None)
            else:
                self.variables.values[name] = value

    def _assign(self, word: Text, *, local: bool = False) -> str:
        match = ASSIGNMENT.match(word.chars)
        assert match
        name, written, variables = match[1], word[match.end() :], self.variables
        old = variables.values.get(name, {})
        self.allowance.expand(len(old))
        if written.chars.startswith("(") and written.chars.endswith(")"):
            value = self._array(name, lexing.words(written[1:-1]), old if match[3] else {})
        elif (key := "0" if match[2] is None else self.key(name, word.group(match, 2))) is None:
            value = {key: item.uncertain() for key, item in old.items()}
        else:
            text, before = self.string(written), old.get(key, EMPTY) if match[3] else EMPTY
            self.allowance.expand(len(before))
            if name in variables.integers and (before or not text.chars.isdecimal()):
                number = arithmetic.evaluate(joined([before, text], "+"), self.variables)
                text, before = written.becomes(OPAQUE if number is None else str(number)), EMPTY
            value = {**({} if local else old), key: before + text}
        self.variables.values[name] = value
        return name

    def _array(self, name: str, written: Sequence[Text], old: Value) -> Value:
        items = dict(old)
        following = max((int(key) for key in old if key.isdecimal()), default=-1) + 1
        for word in written:
            if match := _KEYED_ITEM.match(word.chars):
                items[self.key(name, word.group(match, 1)) or OPAQUE] = self.string(word[match.end() :])
                continue
            for field in self.fields([word]):
                items[str(following)] = field
                following += 1
        return items

    def _declare(self, keyword: str, written: Sequence[Text]) -> Truth:
        options = "".join(word.chars for word in written if word.chars.startswith("-"))
        local = keyword not in ("export", "readonly") and "g" not in options
        for word in written:
            as_written = ASSIGNMENT.match(word.chars)
            for one in [word] if as_written else self.fields([word]):
                name = match[1] if (match := ASSIGNMENT.match(one.chars)) else one.chars
                self.variables.incomplete |= one.chars == OPAQUE
                if one.chars == OPAQUE:  # As in `export $(grep -v '^#' .env | xargs)`.
                    for file in _ENV_FILE.finditer(word.chars):
                        self.variables.exported |= set(self.read_variables(self.string(word.group(file))))
                if not name.isidentifier():
                    continue
                variables = self.variables
                if local:
                    self._hidden.setdefault(name, variables.values.get(name))
                variables.exported |= {name} if keyword == "export" or "x" in options else set()
                variables.integers |= {name} if "i" in options else set()
                variables.associative |= {name} if "A" in options else set()
                if "n" in options:  # A reference to another variable.
                    variables.set(name, one.becomes(OPAQUE))
                elif as_written:
                    self._assign(word, local=local)
                elif match:
                    variables.set(name, one[match.end() :])
                elif keyword == "local":
                    variables.values[name] = {}
        return True

    def _set_arguments(self, name: str, arguments: Sequence[Text]) -> None:
        values = self.variables.values
        first = arguments[0].chars if arguments else ""
        if name == "shift" and ARGUMENTS in values:
            count = int(first[:9]) if first.isdecimal() else 1
            values[ARGUMENTS] = array(list(values[ARGUMENTS].values())[count:])
        elif name == "set" and arguments and (first == "--" or not first.startswith(("-", "+"))):
            values[ARGUMENTS] = array(arguments[first == "--" :])

    def _forget_what_is_read(self, words: Sequence[Text]) -> None:
        reads = words[0].chars in ("read", "mapfile", "readarray")
        prints_into = [word.chars for word in words[:2]] == ["printf", "-v"]
        for word in words[1:] if reads else words[2:3] if prints_into else ():
            if word.chars.isidentifier():
                self.variables.values[word.chars] = array([word.becomes(OPAQUE)])
