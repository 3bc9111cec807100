"""What `read` puts into its variables, where its input is written in the script."""

from __future__ import annotations

import re
from collections.abc import Sequence

from headlint.readers.shell.variables import Value, array
from headlint.readers.traced import EMPTY, Text


def read(arguments: Sequence[Text], given: Text, separators: Text | None) -> dict[str, Value]:
    """Empty if that cannot be worked out."""
    words = [word.chars for word in arguments]
    names = [word for word in words if word.isidentifier()]
    options = "".join(word[1:] if word[:1] == "-" else "''" for word in words if word not in names)
    if not names or given.known is None or ("\\" in given.chars and "r" not in options):
        return {}
    line = given.chars.partition("\n")[0]
    between = re.escape((" \t" if separators is None else separators.chars) + "\n")
    fields = list(re.finditer(f"[^{between}]+", line))
    has_empty_field = re.search(rf"(?:^|[{between}])(?!\s)[{between}]", line)
    match options.replace("r", ""):
        case "d''" if len(names) == 1 and "" in words:
            return {names[0]: array([given.replaced(r"^\s+|\s+$", lambda _: EMPTY)])}
        case "a" if not has_empty_field:
            return {names[0]: array(map(given.group, fields))}
        case "" if not has_empty_field and len(fields) == len(names):
            return {name: array([given.group(field)]) for name, field in zip(names, fields, strict=True)}
    return {}
