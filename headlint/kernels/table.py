"""Reads support.toml, whose header explains the fields."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from headlint.core.errors import UsageError
from headlint.geometry.numbers import either
from headlint.kernels.shape import Shape

MODES = ("training", "inference")


class Setup(NamedTuple):
    gpu: str
    dtype: str
    mode: str


@dataclass(frozen=True)
class Numbers:
    listed: tuple[int, ...] = ()
    min: int = 1
    max: int | None = None
    step: int = 1

    def __contains__(self, number: int) -> bool:
        return self.round_up(number) == number

    def round_up(self, number: int) -> int | None:
        if self.listed:
            return next((listed for listed in self.listed if listed >= number), None)
        rounded = -(-max(number, self.min) // self.step) * self.step
        return rounded if self.max is None or rounded <= self.max else None

    def __str__(self) -> str:
        if self.listed:
            return f"of {either(self.listed)}"
        parts = [
            f"in multiples of {self.step}" if self.step > 1 else "",
            f"from {self.min}" if self.min > 1 else "",
            f"up to {self.max}" if self.max else "",
        ]
        return " ".join(filter(None, parts))


ANY = Numbers()


@dataclass(frozen=True)
class Row:
    kernel: str
    version: str
    source: str
    gpus: Sequence[str]
    dtypes: Sequence[str]
    modes: Sequence[str]
    decode: bool = False
    sizes: Numbers = ANY
    values: Numbers | str = "equal"
    pairs: Sequence[Sequence[int]] = ()
    groups: Numbers = ANY
    tiles: Numbers = ANY
    fallback: bool = False
    trial: str | None = None

    def applies(self, setup: Setup) -> bool:
        return setup.gpu in self.gpus and setup.dtype in self.dtypes and setup.mode in self.modes

    def takes(self, shape: Shape) -> bool:
        group, left_over = divmod(shape.heads, shape.kv_heads)
        if left_over or group not in self.groups or (self.decode and not shape.decode):
            return False
        if self.pairs:
            return [shape.head_dim, shape.value_dim] in self.pairs
        if isinstance(self.values, Numbers):
            return shape.head_dim in self.sizes and shape.value_dim in self.values
        narrower = self.values == "narrower" and shape.value_dim < shape.head_dim
        return shape.head_dim in self.sizes and (narrower or shape.value_dim == shape.head_dim)


class Target(NamedTuple):
    name: str
    gpus: Sequence[str]
    dtypes: Sequence[str]
    modes: Sequence[str]
    rows: Sequence[Row]
    serving: bool = False


class SupportTable(NamedTuple):
    targets: Mapping[str, Target]
    # Each generation or dtype, with its other names.
    gpus: Mapping[str, Sequence[str]]
    dtypes: Mapping[str, Sequence[str]]


@cache
def load() -> SupportTable:
    raw = tomllib.loads(Path(__file__).with_name("support.toml").read_text(encoding="utf-8"))
    targets = {}
    for name, entry in raw["targets"].items():
        everything = {"gpus": list(raw["gpus"]), "dtypes": list(raw["dtypes"]), "modes": MODES}
        scope: dict[str, Any] = {field: entry.get(field, known) for field, known in everything.items()}
        rows = [Row(**scope | {field: _parsed(field, row[field]) for field in row}) for row in entry["rows"]]
        targets[name] = Target(name, **entry | scope | {"rows": rows})
    return SupportTable(targets, raw["gpus"], raw["dtypes"])


def _parsed(field: str, value: Any) -> Any:
    if field not in ("sizes", "values", "groups", "tiles") or isinstance(value, str):
        return value
    return Numbers(**value) if isinstance(value, dict) else Numbers(tuple(value))


def target(name: str) -> Target:
    return load().targets[_known("target", name, dict.fromkeys(load().targets, ()))]


def gpu(name: str) -> str:
    """The generation that a name such as `H100` or `sm_90` stands for."""
    return _known("GPU", name, load().gpus)


def dtype(name: str) -> str:
    return _known("dtype", name, load().dtypes)


def _known(kind: str, name: str, known: Mapping[str, Sequence[str]]) -> str:
    for usual, others in known.items():
        if _bare(name) in map(_bare, (usual, *others)):
            return usual
    listed = (f"{usual} ({', '.join(others)})" if others else usual for usual, others in known.items())
    raise UsageError(f"unknown {kind} `{name}`; the known ones are {', '.join(listed)}")


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
