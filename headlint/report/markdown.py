"""Text from checked files made harmless for GitHub's Markdown."""

import re

from headlint.core.text import printable

# Messages quote names in backticks. That stays code, unless it could end a table cell or hide a mention.
_CODE = re.compile(r"(?<!`)(`[^`|\\<@]+`)(?!`)")
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[-+=]))")
# GitHub links these after it has read the Markdown, so a backslash does not stop it.
_LINKED = re.compile(r"@|#(?=\d)|:(?=\S)|\bwww(?=\.)|\bGH-(?=\d)", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "&#8203;"


def escape(text: str) -> str:
    """One line with no markup, link or mention, which is also safe in a table cell."""
    parts = _CODE.split(printable(text).strip())
    parts[::2] = [
        _LINKED.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", _MARKUP.sub(r"\\\g<0>", part)) for part in parts[::2]
    ]
    return _BLOCK_START.sub(r"\g<0>\\", "".join(parts))


def fenced(lines: list[str], tag: str) -> str:
    """A code block that its own lines cannot close."""
    longest = max((len(run) for line in lines for run in re.findall("`+", line)), default=0)
    fence = "`" * max(3, longest + 1)
    return "\n".join([fence + tag, *lines, fence])
