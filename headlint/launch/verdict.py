"""Holds a launch and its model to the engine's conditions, and finds the sizes that would pass."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from string import Formatter
from typing import Any

from headlint.core.document import UNKNOWN, Key
from headlint.geometry.attention import Attention
from headlint.geometry.numbers import divisors
from headlint.launch.engines.table import Condition, Engine
from headlint.launch.facts import LABELS, Fact, Facts, facts_of
from headlint.launch.launch import MAPPINGS, Launch
from headlint.launch.refusal import Refusal

# Besides the divisors of the heads, sizes up to this are tried.
_LARGEST_SIZE = 128


class _UnknownError(Exception):
    pass


class _Numbers:
    """What a condition is given. It notes which numbers are read."""

    def __init__(self, engine: Engine, values: Mapping[str, Any]) -> None:
        self._engine, self._values = engine, values
        self.read: dict[str, None] = {}

    def __getattr__(self, name: str) -> Any:
        self.read[name] = None
        if name in self._values and self._values[name] is not UNKNOWN:
            return self._values[name]
        if name in self._engine.formulas and name not in self._values:
            return self._engine.formulas[name](self)
        raise _UnknownError

    def breaks(self, condition: Condition) -> bool:
        try:
            about = getattr(self, condition.about)
            return bool(about) and (about != 1 or about is True) and not condition.holds(self)
        except (
            _UnknownError,
            TypeError,
            ValueError,
        ):  # Or an option is unset, or is text, where it is counted.
            return False


class Attempt:
    """One launch of one model. The model may have several geometries, or none that is known."""

    def __init__(self, launch: Launch, model: Sequence[Attention], more: Facts | None = None) -> None:
        self.launch, self.model, self._engine = launch, model, launch.engine
        own = _written(launch)
        unset = {name: size.default for name, size in self._engine.sizes.items()}
        defaults = {
            name: Fact(unset.get(name) if launch.complete else UNKNOWN) for name in self._engine.spellings
        }
        geometries: Sequence[Attention | None] = [*model] if model else [None]
        self._cases: list[tuple[Attention | None, Facts]] = [
            (one, defaults | (facts_of(one) if one else {}) | (more or {}) | own) for one in geometries
        ]
        self._values = [{name: fact.value for name, fact in facts.items()} for _, facts in self._cases]

    def size(self, option: str) -> int | None:
        value = self._values[0].get(option)
        return value if type(value) is int else None

    def refusals(self) -> list[Refusal]:
        return self._broken(self._engine.conditions)

    def limits(self) -> list[Refusal]:
        return self._broken(self._engine.limits)

    def _broken(self, conditions: Sequence[Condition]) -> list[Refusal]:
        """The first for each option that is at fault."""
        found: dict[str, Refusal] = {}
        for condition in conditions:
            for (attention, facts), values in zip(self._cases, self._values, strict=True):
                if _Numbers(self._engine, values).breaks(condition):
                    suspects = self._suspects(condition, values)
                    if found.keys().isdisjoint(suspects):
                        refusal = self._refusal(condition, suspects, attention, facts, values)
                        found[refusal.option] = refusal
        return list(found.values())

    def working(self, option: str) -> list[int]:
        """The values of one size with which no condition that reads it fails."""
        heads = self.size("heads")
        tried = {*range(1, _LARGEST_SIZE + 1), *(divisors(heads, near=1) if heads else ())}
        # One variable may set several sizes.
        keys = self.launch.keys
        tied = [name for name in self._engine.sizes if name == option or _same_place(keys, name, option)]
        return [size for size in sorted(tried) if self._passes(dict.fromkeys(tied, size))]

    def _passes(self, changed: Mapping[str, int]) -> bool:
        for values in self._values:
            numbers = _Numbers(self._engine, {**values, **changed})
            for condition in self._engine.conditions:
                numbers.read.clear()
                if numbers.breaks(condition) and not changed.keys().isdisjoint(numbers.read):
                    return False
        return True

    def _suspects(self, condition: Condition, values: Mapping[str, Any]) -> list[str]:
        numbers = _Numbers(self._engine, values)
        getattr(numbers, condition.about)
        sizes = [name for name in numbers.read if name in self._engine.sizes and (values[name] or 1) > 1]
        return sizes or [condition.about]

    def _refusal(
        self,
        condition: Condition,
        suspects: list[str],
        attention: Attention | None,
        facts: Facts,
        values: Mapping[str, Any],
    ) -> Refusal:
        numbers, sizes = _Numbers(self._engine, values), self._engine.sizes
        numbers.breaks(condition)
        causes = {
            LABELS[name]: at
            for name in numbers.read
            if name in LABELS and (at := facts.get(name, Fact(0)).at)
        }
        reason = condition.fault.format(**{name: getattr(numbers, name) for name in _fields(condition.fault)})
        option, label, size, working = suspects[0], "", 0, list[int]()
        if option in sizes:
            ways = {name: self.working(name) for name in suspects}
            # To do without a kind of parallelism is the last resort.
            option = max(ways, key=lambda name: (bool(ways[name]), len(ways[name]) > 1))
            label, size, working = sizes[option].label, values[option], ways[option]
            named = " with ".join(f"{sizes[name].label} {values[name]}" for name in suspects)
            parts = getattr(numbers, condition.about)
            reason = (
                f"{named} {reason}"
                if len(suspects) == 1 and parts == size
                else f"{named} gives {parts}, which {reason}"
            )
        key, start = self.launch.keys.get(option), self.launch.start
        return Refusal(self._engine.name, reason, option, key, label, size, working, causes, attention, start)


def _fields(template: str) -> Iterator[str]:
    return (name for _, name, _, _ in Formatter().parse(template) if name)


def _same_place(keys: Mapping[str, Key], one: str, other: str) -> bool:
    return one in keys and other in keys and keys[one].span == keys[other].span


def _written(launch: Launch) -> Facts:
    facts = {name: Fact(value) for name, value in launch.assumed.items()}
    for name, key in launch.keys.items():
        value = key.value
        if isinstance(value, str) and value.isdecimal() and len(value) < 10:  # These files become flags.
            value = int(value)
        if name in launch.engine.sizes and not (type(value) is int and value > 0):
            value = launch.engine.sizes[name].default if value is None else UNKNOWN
        facts[name] = Fact(value, key)
    for name in MAPPINGS:
        if found := launch.mappings.get(name):
            known = all(leaf.value is not UNKNOWN for leaf in found)
            facts[name] = Fact({".".join(leaf.path): leaf.value for leaf in found} if known else UNKNOWN)
    return facts
