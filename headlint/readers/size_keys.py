"""A quick search for a key that sets a parallel size above 1, in any format."""

import re

_PARTS = ("arallel", "ARALLEL", "p_size", "p-size", "pSize", "P_SIZE", "p_degree", "lysses")
# These are for text in lower case. Each starts with a plain word, which is found far sooner than a choice.
_NAMES = (r"tensor[\w-]{0,7}parallel", r"expert[\w-]{0,7}parallel", "ulysses")
_SHORT_NAME = r"p(?<=[tepc]p)(?<![a-z]..)[_-]?(?:size|degree)"
_SIZE = r"""[\w-]{0,20}["']?[ \t]*[:=][ \t]*["']?(?:[2-9]|1\d)"""


def sets_size(text: str) -> bool:
    if not any(part in text for part in _PARTS):
        return False
    lower = text.lower()
    return any(re.search(name + _SIZE, lower) for name in (*_NAMES, _SHORT_NAME))
