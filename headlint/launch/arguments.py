"""The arguments of one launch, as a document that the rules can read like any config."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from headlint.core.document import UNKNOWN, Document, KeyPath, Place
from headlint.core.text import Span
from headlint.launch.gpus import Gpus
from headlint.launch.keywords import size_named, words_of
from headlint.readers.traced import LOST, OPAQUE, OUTSIDE, Text, Words

# As in YAML, this key shows that others may be missing.
MISSING = "<<"

_FLAG = re.compile(r"--?[A-Za-z]")
_OVERRIDE = re.compile(r"\+{0,2}([A-Za-z_][\w.@/]*)=")
# After any other flag, which may be a switch, a variable may hold further flags.
_TAKES_VALUE = re.compile(
    r"--(?!no|use|enable|disable)(.*[-_])?(path|dir|file|port|host|addr|name|key|size|len|iters|lr|save|load)"
)
# A parallel size may be shown even if it comes from a secret file.
_SIZE_WORDS = frozenset({"parallel", "parallelism", "shard", "ulysses", "tp", "pp", "dp", "ep", "cp", "dcp"})
_PAIR = re.compile(r"(\w+)=([^,]*)")
_PAIRS = re.compile(r"\w+=[^,{]*(?:,\w+=[^,{]*)+,?")
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}


@dataclass(frozen=True, eq=False)
class CommandLine(Document):
    # The engine that the arguments are given to. It is empty for any other program.
    program: str = ""
    # The working directory, and the folders of a container with those that they are mounted from.
    folder: str = "."
    mounts: Mapping[str, str] = field(default_factory=dict)
    # Each value as the user wrote it, such as `1.10` or `$DATA/model`. Only this text may be shown.
    shown: Mapping[str, str] = field(default_factory=dict)
    # The values that come from a secret file. They are sought on this machine, and go nowhere else.
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The Python file or module that the command runs, as it is written.
    script: str = ""
    # 1 if the command is behind a test of what the caller passes, and 2 if behind a test of the machine.
    doubt: int = 0
    gpus: Gpus | None = None


class Argument(NamedTuple):
    name: str
    flag: Text
    # None for a switch.
    word: Text | None

    @property
    def value(self) -> Any:
        text = "true" if self.word is None else self.word.known
        if text is None or not self.flag.certain:
            return UNKNOWN
        if self.word and self.word.secret and not self._is_size(text) and text.lower() not in _CONSTANTS:
            return UNKNOWN
        if re.fullmatch(r"-?\d{1,18}", text, re.ASCII):
            return int(text)
        if re.fullmatch(r"\d{0,18}\.\d{1,18}", text, re.ASCII):
            return float(text)
        return _CONSTANTS.get(text.lower(), text)

    def _is_size(self, text: str) -> bool:
        return text.isdecimal() and len(text) < 5 and not _SIZE_WORDS.isdisjoint(words_of(self.name))


class WordLocator:
    """A value is found where it is written, which may be at a variable further up."""

    def __init__(self, start: Span, arguments: Mapping[str, Argument]) -> None:
        self._start, self._arguments = start, arguments
        # This tells whether something else depends on an argument's text too.
        self.is_shared: Callable[[str], bool] = lambda name: False

    def places(self, path: KeyPath) -> list[Place]:
        if not path:
            return [Place(self._start, self._start)]
        if len(path) > 1 or not (argument := self._arguments.get(str(path[0]))):
            return []
        name, value = argument.flag.span, argument.word.span if argument.word else None
        # What another file sets may suit the other scripts that read it.
        here = [span for span in (value, name) if span and span.file.disk == self._start.file.disk]
        return [Place(name or self._start, next(iter(here), value or name or self._start))]

    def editable(self, path: KeyPath) -> bool:
        """Only a number that is written out can be replaced with no thought for the text around it."""
        argument = self._arguments.get(str(path[0])) if len(path) == 1 else None
        return bool(
            argument
            and type(argument.value) is int
            and self.places(path)[0].value.text == str(argument.value)
            and not self.is_shared(argument.name)
        )


def command_line(start: Span, listed: Sequence[Argument], **fields: Any) -> CommandLine:
    """Return these arguments as a document. Of two with one name, the last counts."""
    by_name: dict[str, Argument] = {}
    for one in listed:
        by_name.pop(one.name, None)  # The order says which spelling of an option came last.
        by_name[one.name] = one
    data = {name: one.value for name, one in by_name.items()}
    if may_hide_flags(listed):
        data[MISSING] = UNKNOWN
    words = {
        name: one.word for name, one in by_name.items() if one.word and one.word.certain and one.flag.certain
    }
    return CommandLine(
        start.file,
        "command",
        data,
        WordLocator(start, by_name),
        shown={name: word.shown for name, word in words.items()},
        secrets={name: word.chars for name, word in words.items() if word.secret and word.known},
        **fields,
    )


def located(path: str, folder: str) -> str:
    return posixpath.normpath(path if path.startswith(("~", "$")) else posixpath.join(folder, path))


def flags(words: Sequence[Text], switch: re.Pattern[str] | None = None) -> Iterator[Argument]:
    """Yield the flags. Any other word is given under its position, as "0", "1" and so on."""
    index = position = 0
    while index < len(words):
        word, following = words[index], words[index + 1 : index + 2]
        index += 1
        if not _FLAG.match(word.chars):
            yield Argument(str(position), word, word)
            position += 1
        elif (equals := word.chars.find("=")) > 0:
            yield Argument(word.chars[:equals], word[:equals], word[equals + 1 :])
        elif (
            following
            and not _FLAG.match(following[0].chars)
            and not (switch and switch.fullmatch(word.chars))
        ):
            yield Argument(word.chars, word, following[0])
            index += 1
        else:
            yield Argument(word.chars, word, None)


def overrides(words: Sequence[Text]) -> Iterator[Argument]:
    """Yield Hydra's overrides, such as `a.b=1`, and then the flags."""
    others = []
    for word in words:
        if match := _OVERRIDE.match(word.chars):
            value = word[match.end() :]
            quoted = len(value) > 1 and value.chars[0] == value.chars[-1] and value.chars[0] in "'\""
            yield Argument(match[1], word.group(match, 1), value[1:-1] if quoted else value)
        else:
            others.append(word)
    yield from flags(others)


def pairs(word: Text) -> list[Argument]:
    """Return the settings in a word such as `pretrained=a/b,tp=2`, or none if it is not such a list."""
    found = _PAIR.finditer(word.chars) if _PAIRS.fullmatch(word.chars) or _PAIR.fullmatch(word.chars) else ()
    return [Argument(one[1], word.group(one, 1), word.group(one, 2)) for one in found]


def may_hide_flags(arguments: Sequence[Argument]) -> bool:
    for name, _, word in arguments:
        if isinstance(word, Words) and name.isdecimal() and not (word.chars == OUTSIDE and word.certain):
            return True
        if word and word.chars == LOST and not _TAKES_VALUE.fullmatch(name):
            return True
        if word and word.chars == OPAQUE and name.isdecimal() and word.certain:
            return True
    return False


def labelled(launches: Sequence[CommandLine]) -> list[Document]:
    """Label each by its engine and its turn, so that fingerprints outlive the moving of lines."""
    counts: Counter[str] = Counter()
    found: list[Document] = []
    for one in _without_inherited_sizes(launches):
        counts[one.program] += 1
        found.append(replace(one, label=f"{one.program} launch {counts[one.program]}".lstrip()))
    return found


def _without_inherited_sizes(launches: Sequence[CommandLine]) -> Iterator[CommandLine]:
    """Drop the sizes that a program merely inherits as variables, if another command is given them."""
    passed = {key.span for one in launches for key in one.root if one.program or key.name[0] != "$"}
    for one in launches:
        sizes = [key for key in one.root if key.name[0] == "$" and size_named(words_of(key.name))]
        spare = {key.name for key in sizes if key.span in passed and not one.program}
        if data := {name: value for name, value in one.data.items() if name not in spare}:
            yield replace(one, data=data)
        elif not spare:
            yield one
