"""One start of an engine, whichever form it is written in."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from headlint.core.document import ABSENT, UNKNOWN, Key
from headlint.geometry.attention import Attention
from headlint.launch.engines.table import Backend, Engine

# The options whose value is a mapping: as JSON, as a block, or as flags such as `--hf-overrides.head_dim`.
MAPPINGS = ("overrides", "speculation", "balancing", "media", "kernels")


class Leaf(NamedTuple):
    """One value in such a mapping, and the key at which it is written."""

    path: tuple[str, ...]
    value: Any
    key: Key


@dataclass(frozen=True, eq=False)
class Launch:
    engine: Engine
    # Where a fault that no key causes is reported.
    start: Key
    # By the names in the engine's table.
    keys: Mapping[str, Key] = field(default_factory=dict)
    mappings: Mapping[str, Sequence[Leaf]] = field(default_factory=dict)
    # Values that are written nowhere, and that replace the engine's defaults.
    assumed: Mapping[str, object] = field(default_factory=dict)
    # The geometries of a model that is written in the launch itself.
    held: Sequence[Attention] = ()
    kernel: Backend | None = None
    # False if flags may be missing, so that no default can be counted on.
    complete: bool = True
    # The names of the options that are set, and that the engine's table does not have.
    others: Sequence[str] = ()
    # Further keys that may name the model, if the first leads to no config.
    aliases: Sequence[Key] = ()
    # False if the engine, or the link to the model, goes by the names of keys alone.
    proven: bool = True

    @property
    def model(self) -> Key | None:
        return self.keys.get("model_config") or self.keys.get("model")


@lru_cache(maxsize=4096, typed=True)
def plain(name: object) -> str:
    """Return a name such as `--Tensor-Parallel-Size` as the tables spell it."""
    return str(name) if str(name).startswith("$") else str(name).lstrip("-_+").replace("-", "_").lower()


def launch_of(
    engine: Engine, start: Key, written: Iterable[tuple[str, Key]], *, complete: bool = True
) -> Launch:
    """Read plain names with their keys by an engine's table. The last key for each option wins."""
    options = {spelling: option for option, spellings in engine.spellings.items() for spelling in spellings}
    keys: dict[str, Key] = {}
    mappings: dict[str, list[Leaf]] = {}
    others = []
    for name, key in written:
        head, *inner = name.split(".")
        if (option := options.get(head, "")) in MAPPINGS:
            earlier = mappings.get(option, []) if inner else []
            mappings[option] = [*earlier, *leaves(key, tuple(inner))]
        elif found := options.get(name) or (engine.abbreviates and _completed(name, key, options)):
            keys[found] = key
        elif is_on(key.value) and not isinstance(key.value, dict):
            others.append(name)
    backend = keys["backend"].value if "backend" in keys else None
    kernel = engine.backends.get(backend.lower()) if isinstance(backend, str) else None
    return Launch(engine, start, keys, mappings, kernel=kernel, complete=complete, others=others)


def is_on(value: object) -> bool:
    return value not in (ABSENT, None, False, "")


def entries(block: Key) -> Iterator[tuple[str, Key]]:
    """Yield the keys of a block, and those one level down as `a.b`."""
    for key in block if isinstance(block.value, dict) else ():
        yield plain(key.name), key
        for inner in key if isinstance(key.value, dict) else ():
            yield f"{plain(key.name)}.{plain(inner.name)}", inner


def leaves(key: Key, path: tuple[str, ...] = ()) -> Iterator[Leaf]:
    value = key.value
    if isinstance(value, dict):
        for inner in key:
            yield from leaves(inner, (*path, inner.name))
        return
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if path or isinstance(value, dict):
        yield from _flat(path, value, key)
    elif is_on(value):  # It is set, in a form that is not understood.
        yield Leaf(path, UNKNOWN, key)


def _flat(path: tuple[str, ...], value: Any, key: Key) -> Iterator[Leaf]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flat((*path, name), inner, key)
    else:
        yield Leaf(path, value, key)


def _completed(name: str, key: Key, options: Mapping[str, str]) -> str | None:
    if len(name) < 4 or not key.name.startswith("--"):
        return None
    found = {option for spelling, option in options.items() if spelling.startswith(name)}
    return found.pop() if len(found) == 1 and not found & set(MAPPINGS) else None
