"""Values and key names as each file format spells them."""

import json
import re
from typing import Any

from headlint.fixes.edits import Uneditable

_YAML_WORD = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)-{0,2}[a-z_][\w.-]*", re.IGNORECASE)


def spelled(value: Any, format: str, like: str = "") -> str:
    """`value` on one line. Strings are quoted as the text `like` is."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(spelled(item, format, like) for item in value)}]"
    if isinstance(value, dict):
        sign = " = " if format == "toml" else ": "
        items = (
            spelled(name, format, like) + sign + spelled(item, format, like) for name, item in value.items()
        )
        return f"{{{', '.join(items)}}}"
    if not isinstance(value, str | int | float | None) or (value is None and format == "toml"):
        raise Uneditable
    if format == "python":
        from headlint.fixes.python import literal

        return literal(value, "'" if like.startswith("'") else '"')
    if format == "yaml" and isinstance(value, str) and _YAML_WORD.fullmatch(value):
        quote = like[:1] if like.startswith(("'", '"')) else ""
        return f"{quote}{value}{quote}"
    # PyYAML takes 1e-05 for a string.
    return re.sub(r"^(-?\d+)e", r"\1.0e", json.dumps(value))
