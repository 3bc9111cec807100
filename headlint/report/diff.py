"""A draft as a patch that `git apply` takes."""

import difflib
import re

from headlint.core.text import printable
from headlint.fixes.files import EditedFile
from headlint.report.terminal import paint

# Only such a line is escaped, since a patch with an escaped line no longer applies.
_HARMFUL = re.compile(r"[\0-\x08\n-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|^\s*::|##(?:vso)?\[")
_STYLES = {"+": "fix", "-": "error", "@": "note"}


def unified(draft: EditedFile) -> str:
    mark = "\ufeff" if draft.encoding == "utf-8-sig" else ""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", mark + text) for text in (draft.original.text, draft.text))
    path = printable(draft.original.path)
    shown = []
    for line in difflib.unified_diff(old, new, f"a/{path}", f"b/{path}"):
        end = "\r\n" if line.endswith("\r\n") else "\n" if line.endswith("\n") else ""
        text = line.removesuffix(end)
        text = printable(text) if _HARMFUL.search(text) else text
        shown.append(paint(text, _STYLES[text[0]]) if text[0] in _STYLES else text)
        shown.append(end or "\n\\ No newline at end of file\n")
    return "".join(shown)
