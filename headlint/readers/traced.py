"""Text that remembers where each of its characters is written, through quoting, variables and nesting."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, repeat

from headlint.core.text import Span, TextFile

# Each stands for text that is not known. Unicode keeps these code points for a program's own use.
# An argument or a variable that the caller may set. On an ordinary run it adds no flag.
OUTSIDE = "\ufdd0"
# The output of a command, or a value that cannot be worked out.
OPAQUE = "\ufdd1"
# A variable that a file which could not be read may have set, perhaps to many flags.
LOST = "\ufdd2"
UNKNOWN_MARK = re.compile("[\ufdd0-\ufdd2]")

# Between two characters of a decoded string: indentation, or an escape.
_LONGEST_GAP = 2000

# None for a character that is there on only some of the ways through a script.
Source = tuple[TextFile, int, int] | None


def _source(span: Span | None) -> Source:
    return (span.file, span.start, span.end) if span else None


@dataclass(frozen=True, slots=True)
class Text:
    chars: str = ""
    sources: tuple[Source, ...] = ()

    @classmethod
    def of(cls, file: TextFile) -> Text:
        return cls.between(file, 0, len(file.text)).replaced(r"\r(?=\n)", lambda _: EMPTY)

    @classmethod
    def between(cls, file: TextFile, start: int, end: int) -> Text:
        return cls(
            file.text[start:end], tuple(zip(repeat(file), range(start, end), range(start + 1, end + 1)))
        )

    @classmethod
    def at(cls, chars: str, span: Span | None) -> Text:
        """Characters that are worked out from what is written at `span`."""
        return cls(chars, (_source(span),) * len(chars))

    @classmethod
    def decoded(cls, chars: str, written: Text) -> Text:
        """`chars` is what a parser made of `written` by taking out quotes, escapes and indentation."""
        sources, next_index, whole = [], 0, _source(written.span)
        for char in chars:
            # Folding turns line ends into spaces, and an escape shares nothing with its character.
            index = -1 if char.isspace() else written.chars.find(char, next_index, next_index + _LONGEST_GAP)
            if index >= 0 and (char.isascii() or index - next_index < 2):
                sources.append(written.sources[index])
                next_index = index + 1
            else:
                sources.append(whole)
        return cls(chars, tuple(sources))

    def __len__(self) -> int:
        return len(self.chars)

    def __getitem__(self, part: slice) -> Text:
        return Text(self.chars[part], self.sources[part])

    def __add__(self, other: Text) -> Text:
        return Text(self.chars + other.chars, self.sources + other.sources)

    @property
    def certain(self) -> bool:
        return None not in self.sources

    @property
    def known(self) -> str | None:
        return self.chars if self.certain and not UNKNOWN_MARK.search(self.chars) else None

    @property
    def span(self) -> Span | None:
        """From the first character on, as far as the rest follows it on the page."""
        written = filter(None, self.sources)
        if not (first := next(written, None)):
            return None
        file, start, end = first
        for other, other_start, other_end in written:
            if other is not file or not start <= other_start <= end + 1:
                break
            end = max(end, other_end)
        return Span(file, start, end)

    @property
    def shown(self) -> str:
        """With each unknown part as it is written, such as `$DATA/model`."""
        return self.replaced(
            UNKNOWN_MARK, lambda mark: Text.at(mark.span.text if mark.span else "?", None)
        ).chars

    def becomes(self, chars: str) -> Text:
        return Text.at(chars, self.span)

    def uncertain(self) -> Text:
        return Text.at(self.chars, None)

    def replaced(self, pattern: str | re.Pattern[str], replacement: Callable[[Text], Text]) -> Text:
        pieces, done = [], 0
        for match in re.finditer(pattern, self.chars):
            pieces += [self[done : match.start()], replacement(self[match.start() : match.end()])]
            done = match.end()
        return joined([*pieces, self[done:]]) if pieces else self

    def group(self, match: re.Match[str], name: int | str = 0) -> Text:
        return self[match.start(name) : match.end(name)]


EMPTY = Text()


def joined(pieces: Iterable[Text], between: str = "") -> Text:
    listed = list(pieces)
    if between and len(listed) > 1:
        gap = Text.at(between, next(filter(None, (piece.span for piece in listed)), None))
        listed = [part for piece in listed for part in (gap, piece)][1:]
    sources = tuple(chain.from_iterable(piece.sources for piece in listed))
    return Text("".join(piece.chars for piece in listed), sources)
