"""A place in Python source that rules look at."""

from dataclasses import dataclass

from headlint.readers.text import Span


@dataclass(frozen=True)
class Site:
    span: Span
