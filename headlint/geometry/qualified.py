"""A known spelling inside a longer key: `NUM_HEADS`, `vision_heads`, `n_text_head`, `model.num_heads`."""

from functools import lru_cache
from re import findall
from typing import NamedTuple

from headlint.geometry.family import Role
from headlint.geometry.spellings import CORE_ROLES, IN_CONFIGS, LATENT_ROLES, WITH_A_TOWER

_MOST_WORDS = 8
_ROLE_OF = {
    name: role
    for role in (*CORE_ROLES, *LATENT_ROLES)
    for name in (*IN_CONFIGS[role], *WITH_A_TOWER.get(role, ()))
}
_RANK = {name: rank for rank, name in enumerate(_ROLE_OF)}


class Qualified(NamedTuple):
    # What comes before the last dot of a flattened key, and the words that say whose quantity it is.
    path: str
    tower: str
    role: Role
    spelling: str
    key: str

    @property
    def rank(self) -> tuple[int, bool]:
        """The winner sorts first."""
        return _RANK[self.spelling], self.key != self.spelling


@lru_cache(maxsize=8192)
def parse(key: str) -> Qualified | None:
    """The longest spelling that is left when one run of words is taken out of the key."""
    path, _, name = key.lstrip("+-").rpartition(".")
    words = [word.lower() for word in findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", name)]
    if len(words) > _MOST_WORDS or not name.replace("-", "_").isidentifier():
        return None
    for extra in range(len(words)):
        for start in range(len(words) - extra + 1):
            spelling = "_".join(words[:start] + words[start + extra :])
            role = _ROLE_OF.get(spelling)
            has_prefix = extra and start + extra < len(words)
            if role and (has_prefix or spelling in IN_CONFIGS[role]):
                return Qualified(path, "_".join(words[start : start + extra]), role, spelling, key)
    return None
