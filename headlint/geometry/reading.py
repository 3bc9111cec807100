"""Reads the quantities of one set of layers from a block, as a stack says to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import log
from typing import Any

from headlint.core.document import ABSENT, UNKNOWN, Key
from headlint.geometry import entries
from headlint.geometry.attention import Origin, Quantity
from headlint.geometry.family import Role, Stack
from headlint.geometry.spellings import SPELLINGS

_UNSET = ("null", "zero", "negative")
_ROTARY_SIGNS = ("rope_theta", "rope_parameters", "rotary_emb_base", "rotary_pct", "rotary_dim", "rope_base")
# Rotary and scale arithmetic is done in floats.
_LARGEST_FLOAT = 1e300


@dataclass(frozen=True)
class Reading:
    """One block of a config, as one stack of a family reads it."""

    block: Key
    stack: Stack
    # What these layers have in place of the stack's own values.
    special: Mapping[Role, Quantity | None] = field(default_factory=dict)
    layer_kind: str = "full"

    @cached_property
    def _written(self) -> dict[Role, list[Key]]:
        data, written = self.block.value, {}
        for role, names in self.stack.keys.items() if isinstance(data, dict) else ():
            if (
                names
                and names[0].startswith("rope_scaling.")
                and data.get("rope_scaling")
                and self.stack.rotary
            ):
                # In transformers that block takes the place of all of `rope_parameters`.
                names = [name for name in names if not name.startswith("rope_parameters.")]
            keys = [self.block.dotted(name) for name in names if name in data or "." in name]
            written[role] = [key for key in keys if key.written]
        return written

    def keys(self, role: Role) -> list[Key]:
        """Return the spellings of a role that are written, the winner first."""
        return self._written.get(role, [])

    def key(self, role: Role) -> Key:
        """Return the key where the role is written, or where it would be."""
        written = self.keys(role)
        if written:
            return next((key for key in written if key.value is not None), written[0])
        return self.block.dotted(
            self.stack.usual.get(role) or (self.stack.keys.get(role) or SPELLINGS[role])[0]
        )

    def value(self, role: Role) -> Any:
        value = self.key(role).value if self.keys(role) else self.stack.defaults.get(role, ABSENT)
        return entries.unquoted(value) if self.stack.coerces else value

    def unset(self, role: Role) -> bool:
        """Return whether the loader is left to derive this quantity."""
        if role in self.special:
            return False
        value = self.value(role)
        kind = None if entries.is_count(value) else entries.kind_of(value)
        return value is ABSENT or (kind in _UNSET and kind in entries.taken(self.stack, role))

    def count(self, role: Role) -> Quantity | None:
        if role in self.special:
            return self.special[role]
        if not entries.is_count(value := self.value(role)):
            return None
        return Quantity(value, Origin.WRITTEN if self.keys(role) else Origin.DEFAULT, self.key(role))

    def derived(self, role: Role, value: int) -> Quantity | None:
        return Quantity(value, Origin.DERIVED, self.key(role)) if value > 0 else None

    def heads(self) -> Quantity | None:
        width, size = self.count("width"), self.count("head_dim")
        if not self.stack.keys.get("heads") and "heads" not in self.stack.defaults and width and size:
            return self.derived("heads", width.value // size.value)
        return self.count("heads")

    def kv_heads(self, heads: Quantity | None) -> Quantity | None:
        flag, count_wins = self.value("multi_query"), self.value("kv_count_wins")
        if flag is UNKNOWN:
            return None
        if flag is True and (count_wins is False or (count_wins is not True and self.unset("kv_heads"))):
            return Quantity(1, Origin.DERIVED, self.key("multi_query"))
        # ChatGLM counts its groups only when its flag is on.
        switched_off = flag is False and self.key("kv_heads").name == "multi_query_group_num"
        if self.unset("kv_heads") or switched_off:
            return self.derived("kv_heads", heads.value) if heads else None
        return self.count("kv_heads")

    @property
    def latent(self) -> bool:
        return self.count("nope_dim") is not None

    def head_dim(self, heads: Quantity | None) -> Quantity | None:
        if plain := self.count("nope_dim"):
            turned = self.count("rope_dim")
            if not turned and not self.unset("rope_dim"):
                return None
            return Quantity(plain.value + (turned.value if turned else 0), Origin.DERIVED, plain.key)
        if not self.unset("head_dim"):
            return self.count("head_dim")
        width = self.count("width")
        if not width or not heads or self.count("kv_rank"):
            return None
        return self.derived("head_dim", self.stack.head_factor * width.value // heads.value)

    def value_dim(self, heads: Quantity | None, head_dim: Quantity | None) -> Quantity | None:
        if not self.unset("value_dim"):
            return self.count("value_dim")
        if self.stack.unset.get("value_dim") != "filled":
            return head_dim
        width = self.count("width")
        return self.derived("value_dim", width.value // heads.value) if width and heads else None

    def stated_head_dim(self) -> Quantity | None:
        read = None if self.latent else self.count("head_dim")
        if read and read.written:
            return read
        key = self.block["head_dim"]
        applies = not self.stack.name and "head_dim" not in self.special and entries.is_count(key.value)
        return Quantity(key.value, Origin.WRITTEN, key) if applies else None

    def rotary_fraction(self) -> float | None:
        """Return the share of a head that is rotated, or None if nothing is or the share is unknown."""
        signs = (self.block[name].value for name in _ROTARY_SIGNS)
        rotates = self.stack.rotary
        if rotates is False or (rotates is None and all(sign in (ABSENT, None) for sign in signs)):
            return None
        if self.block["alibi"].value is True:
            return None
        own = self.block["rope_parameters"][f"{self.layer_kind}_attention"]
        if own.written and own.value is None:
            return None
        fraction = own["partial_rotary_factor"].value
        # The table of this type spans the head, and is zero past the fraction.
        if own["rope_type"].value == "proportional":
            return 1
        if self.stack.fraction_needs_scaling and self._is_unscaled():
            return 1
        if fraction is ABSENT:
            fraction = self.value("rotary_fraction")
        return 1 if fraction in (ABSENT, None) else _positive(fraction)

    def _is_unscaled(self) -> bool:
        blocks = (self.block[name].value for name in ("rope_scaling", "rope_parameters"))
        block = next((one for one in blocks if one and isinstance(one, dict)), None)
        return block is not None and block.get("rope_type", block.get("type", "default")) == "default"

    def rotary_dim(self, head_dim: Quantity | None) -> Quantity | None:
        if self.latent:
            return self.count("rope_dim")
        fraction = self.rotary_fraction()
        if fraction is None or head_dim is None:
            return None
        if not self.unset("rotary_dim"):
            return self.count("rotary_dim")
        size = head_dim.value if fraction == 1 else int(head_dim.value * min(fraction, 1e6))
        return Quantity(size, Origin.DERIVED, self.key("rotary_fraction")) if size else None

    def rotary_sections(self) -> tuple[int, ...]:
        listed = self.value("rotary_sections")
        usable = isinstance(listed, list) and all(type(n) is int and n.bit_length() < 64 for n in listed)
        return tuple(listed) if usable else ()

    def scale(self, head_dim: Quantity | None) -> float | None:
        if (stated := self.value("scale")) not in (ABSENT, None):
            return _positive(stated)
        if self.block["scale_attn_weights"].value is False:
            return 1.0
        base = self.value("scale_base")
        if not (base := _positive(head_dim.value if base in (ABSENT, None) and head_dim else base)):
            return None
        return float(base**-0.5) * (self._yarn_gain() if self.latent else 1)

    def _yarn_gain(self) -> float:
        """Return YaRN's length correction, which latent attention folds into the softmax scale."""
        for rope in (self.block["rope_scaling"], self.block["rope_parameters"]):
            factor, weight = _positive(rope["factor"].value), _positive(rope["mscale_all_dim"].value)
            if factor and weight and factor > 1:
                return (0.1 * min(weight, 1e6) * log(factor) + 1) ** 2
        return 1


def _positive(value: Any) -> float | None:
    usable = type(value) in (int, float) and 0 < value < _LARGEST_FLOAT
    return float(value) if usable else None
