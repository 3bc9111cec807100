"""The lines of a pull request that GitHub takes comments on."""

from __future__ import annotations

import re
from dataclasses import dataclass

from headlint.core.text import TextFile

_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)(?:,\d+)? @@")


@dataclass
class Patch:
    """The new side of one file's diff: the text of each line in it, and which hunk holds it."""

    lines: dict[int, str]
    hunks: dict[int, int]

    @classmethod
    def parse(cls, patch: str) -> Patch:
        parsed, hunk, number = cls({}, {}), 0, 0
        for line in patch.split("\n"):
            if header := _HUNK.match(line):
                hunk = number = int(header[1])
            elif line.startswith(("+", " ")):
                text = line[1:].removesuffix("\r")
                if "\r" in text:  # A line end to headlint and none to git, so the numbers differ from here.
                    break
                parsed.lines[number] = text.removeprefix("\ufeff") if number == 1 else text
                parsed.hunks[number] = hunk
                number += 1
        return parsed

    def holds(self, first: int, last: int) -> bool:
        return first <= last and first in self.hunks and self.hunks[first] == self.hunks.get(last)

    def matches(self, file: TextFile) -> bool:
        count = len(file.line_starts)
        return all(number <= count and file.line(number) == text for number, text in self.lines.items())
