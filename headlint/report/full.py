"""Each finding with its source lines marked. Notes take one line."""

import unicodedata
from collections.abc import Iterator, Sequence

from headlint.core.diagnostic import Diagnostic, Related, Severity
from headlint.core.settings import Settings
from headlint.core.text import Span, printable
from headlint.report.concise import headline, place
from headlint.report.terminal import paint

# Characters shown on each side of a span, so that a config saved as one line stays readable.
_MARGIN = 60


def render(diagnostics: Sequence[Diagnostic], settings: Settings) -> str:
    lines = []
    for one in diagnostics:
        lines.append(headline(one))
        if one.severity is not Severity.NOTE:
            lines += [*_excerpt(one), ""]
    return "".join(f"{line}\n" for line in lines)


def _excerpt(one: Diagnostic) -> Iterator[str]:
    marks = [mark for mark in (Related(one.span, ""), *one.related) if mark.span.file.text]
    marks.sort(key=lambda mark: (mark.span.path != one.path, mark.span.path, mark.span.start))
    gutter = max((len(str(mark.span.line)) for mark in marks), default=0) + 1
    path, previous = one.path, ""
    for span, label in marks:
        if span.path != path:
            path = span.path
            yield f"{'':{gutter}}--> {place(span)}"
        before, marked, after = _around(span)
        source = paint(f"{span.line:{gutter}} |", "dim") + f" {before}{marked}{after}".rstrip()
        if source != previous:
            yield (previous := source)
        underline = ("-" if label else "^") * max(_cells(marked), 1)
        pointer = paint(f"{underline} {printable(label)}".rstrip(), "note" if label else one.severity)
        yield f"{paint(' ' * gutter + ' |', 'dim')} {' ' * _cells(before)}{pointer}"
    if one.fix:
        kind = "fix" if one.fix.safe else "unsafe fix"
        yield f"{'':{gutter}} = {paint(kind, 'fix')}: {printable(one.fix.title)}"


def _around(span: Span) -> tuple[str, str, str]:
    line = span.file.line(span.line)
    start = span.column - 1
    end = min(start + span.end - span.start, start + 2 * _MARGIN, len(line))
    before = line[:start] if start <= 2 * _MARGIN else f"...{line[start - _MARGIN : start]}"
    after = line[end:] if len(line) - end <= 2 * _MARGIN else f"{line[end : end + _MARGIN]}..."
    return _plain(before), _plain(line[start:end]), _plain(after)


def _plain(text: str) -> str:
    return printable(text.replace("\t", "    "))


def _cells(text: str) -> int:
    return sum(
        1 + (unicodedata.east_asian_width(char) in "WF") - bool(unicodedata.combining(char)) for char in text
    )
