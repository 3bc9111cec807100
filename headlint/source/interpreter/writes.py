"""The writes that a skim has found, and the objects that the skimmed code can get at."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import chain

from headlint.source import aliases, provenance
from headlint.source.execution import Execution
from headlint.source.interpreter import classes
from headlint.source.values import (
    UNSET,
    Class,
    Dictionary,
    Function,
    Instance,
    Items,
    Module,
    Partial,
    Scope,
    Size,
    Super,
    Unknown,
    Value,
)

Objects = list[Value]

MOST_OBJECTS = 32
# As the key of a write, it stands for every key.
EVERY = Unknown()


class Writes(ABC):
    def __init__(self, run: Execution, *, is_later: bool = False) -> None:
        self.run, self.is_later = run, is_later
        # By target, key and whether it may come later: the object or scope, and the objects that it may get.
        self.writes: dict[tuple[int, Value, bool], tuple[Value | Scope, Objects]] = {}
        # By the name of a field, or under "" for an item, the objects that the skimmed code stores.
        self.stored: dict[str, Objects] = {}
        self._escaped: set[object] = set()
        # The objects that the skimmed code makes itself.
        self._own: set[Value] = set()
        self._holds_numbers: dict[Value, bool] = {}
        self._callbacks = 0
        self._children: dict[Value, Objects] = {}
        self._containers: dict[tuple[Value, ...], Items] = {}
        self._contents: dict[Value, tuple[Value, ...]] = {}

    @abstractmethod
    def call(
        self, callee: Value, given: list[Objects], named: dict[str, Objects], receiver: Sequence[Value] = ()
    ) -> Objects: ...

    def objects(self, value: Value) -> Objects:
        return aliases.targets(value) if aliases.is_shared(value) else []

    def write(self, owners: Objects, key: Value, new: Objects) -> None:
        self._store(key if isinstance(key, str) else "", new)
        if not owners and self._callbacks and isinstance(key, str):
            owners = classes.layers_with(self.run, key)
        for owner in owners:
            if owner not in self._own:
                cls = owner.cls if isinstance(owner, Instance) else None
                is_hooked = cls and isinstance(key, str) and classes.intercepts_store(self.run, cls, key)
                self.note(owner, EVERY if is_hooked else key, new)

    def note(self, target: Value | Scope, key: Value, new: Objects) -> None:
        stored = self.writes.setdefault((id(target), key, self.is_later), (target, []))[1]
        stored += new[: MOST_OBJECTS - len(stored)]

    def children(self, values: Sequence[Value]) -> Objects:
        for value in values:
            if value not in self._children:
                self._children[value] = aliases.children(value)
            self.run.effort += len(self._children[value]) // 4
        return list(dict.fromkeys(chain.from_iterable(map(self._children.__getitem__, values))))

    def lasting(self, values: Objects) -> Objects:
        """Return those of the objects that existed before the skim, and one container of them."""
        flat = (part for one in values for part in self._contents.get(one, (one,)))
        kept = [one for one in dict.fromkeys(flat) if one not in self._own and _can_matter(one)]
        return [*kept, self.container(kept)] if kept else kept

    def holds_numbers(self, value: Value) -> bool:
        """Return whether another file is worth reading for what it does to this object."""
        if value not in self._holds_numbers:
            self._holds_numbers[value] = False
            if isinstance(value, (Items, Dictionary, Instance)) and not self.is_left_alone(value):
                own = value.items if isinstance(value, Items) else (scope(self.run, value) or {}).values()
                is_direct = Size in map(type, own) or bool(getattr(value, "pending", None))
                self._holds_numbers[value] = is_direct or any(map(self.holds_numbers, self.children([value])))
        return self._holds_numbers[value]

    def container(self, held: Objects) -> Value:
        """Return one stand-in for any nest of containers with these objects in them. It holds itself too."""
        flat = dict.fromkeys(part for one in held for part in self._contents.get(one, (one,)))
        if (made := self._containers.get(key := tuple(flat))) is None:
            made = self._containers[key] = Items(())
            made.items, made.is_shared, self._contents[made] = (*key, made), bool(key), key
            self._children[made] = [*key, made]
            self._own.add(made)
        return made

    def _store(self, name: str, new: Objects) -> None:
        if new:
            self.stored[name] = self.few([*self.stored.get(name, ()), *new])

    def few(self, objects: Objects) -> Objects:
        """Return each object once. Those that are too many to track count as handed over."""
        if len(objects) < 2:
            return objects[:]
        objects = list(dict.fromkeys(objects))
        self.escape(objects[MOST_OBJECTS:])
        return objects[:MOST_OBJECTS]

    def escape(self, values: Objects, *, is_thorough: bool = False) -> None:
        """Libraries are taken to leave layers, classes and loaded configs alone, but Python's own may not."""
        for value in values:
            if value in self._escaped:
                continue
            self._escaped.add(value)
            if isinstance(value, (Function, Partial)):
                # Handed over alone, it is a hook, which may be called at any time.
                self._call_back(
                    value, [], is_later=all(isinstance(one, (Function, Partial)) for one in values)
                )
            elif is_thorough or not self.is_left_alone(value):
                if not isinstance(value, Items) or value.kind != "tuple":
                    self.write([value], EVERY, [])
                if not isinstance(value, (Module, Class)):
                    self.escape(self.children([value]) + self.stored.get("", []))

    def is_left_alone(self, value: Value) -> bool:
        if isinstance(value, Instance) and value.cls and classes.is_layer(value.cls):
            return True
        is_layers = isinstance(value, Items) and value.kind == "layers"
        return is_layers or isinstance(value, (Module, Class)) or provenance.is_binding(value)

    def _call_back(self, function: Value, data: Objects, *, is_later: bool) -> None:
        saved, self.is_later = self.is_later, self.is_later or is_later
        self._callbacks += 1
        self.call(function, [], {"*": data})
        self._callbacks -= 1
        self.is_later = saved

    def attribute(self, owners: Objects, name: str) -> Objects:
        run, found = self.run, list(self.stored.get(name, ()) if owners else ())
        for owner in owners:
            if isinstance(owner, Instance) and owner.pending and self.run.frame.module.is_checked:
                run.build(owner)
            source = owner.of if isinstance(owner, Super) else owner
            cls = (
                source.cls if isinstance(source, Instance) else source if isinstance(source, Class) else None
            )
            if name in ("__dict__", "__class__"):
                found.append(cls if name == "__class__" and cls else owner)
            elif isinstance(owner, Module):
                found += self.objects(run.looked_up(run.environment.exported(owner, name)))
            elif name in (place := {} if isinstance(owner, Class) else scope(run, owner) or {}):
                found += self.objects(place[name])
            elif cls and (held := classes.member(run, cls, name, getattr(owner, "after", None))) is not UNSET:
                found += self._member(held, source, cls)
            elif owner in self._own:
                found += self.stored.get("*", [])
            elif isinstance(owner, Instance) and (owner.pending or owner.contents):
                found += self.children([owner.contents or owner])
        return list(dict.fromkeys(found))

    def _member(self, held: Value, owner: Value, cls: Class) -> Objects:
        if not isinstance(held, Function) or "staticmethod" in held.decorators:
            return self.objects(held)
        if "classmethod" in held.decorators:
            return [Partial(held, (cls,))]
        if isinstance(owner, Class):
            return [held]
        return self.call(held, [[owner]], {}) if classes.is_property(held) else [Partial(held, (owner,))]


def _can_matter(value: Value) -> bool:
    """Of functions, only those of the checked file are tracked through code that is not followed."""
    function = value.callee if isinstance(value, Partial) else value
    return not isinstance(function, Function) or function.frame.module.is_checked


def scope(run: Execution, owner: Value) -> Scope | None:
    """Return the dict that holds an object's fields, entries or variables."""
    if isinstance(owner, (Instance, Unknown)):
        return owner.fields
    if isinstance(owner, Class):
        return classes.prepared(run, owner).members
    return owner.entries if isinstance(owner, Dictionary) else getattr(owner, "variables", None)
