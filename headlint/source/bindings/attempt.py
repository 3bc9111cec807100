"""Follows one class or function with one block of a config."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from headlint.core.document import KeyPath
from headlint.core.errors import Unreadable
from headlint.geometry.joined import Built, Request, value_at
from headlint.readers.python_syntax import walk
from headlint.source import records, sizes
from headlint.source.bindings import entry_points
from headlint.source.bindings.environment import Environment
from headlint.source.bindings.matching import Match
from headlint.source.execution import MAX_STEPS, Execution, OutOfSteps, Thrown
from headlint.source.index import keys, marks
from headlint.source.interpreter import calls, constructors, objects
from headlint.source.judges import loaded, quantities
from headlint.source.machine import Machine
from headlint.source.syntax import parsing
from headlint.source.values import (
    Arguments,
    At,
    Class,
    Dictionary,
    Frame,
    Function,
    Instance,
    Items,
    Module,
    Record,
    Size,
    Unknown,
    Value,
)

_LONGEST_LIST = 64
# The steps of one attempt. Building a model and calling one layer of each size takes about 3,000.
_MOST_STEPS = 6000


class Attempted(NamedTuple):
    built: Sequence[Built] = ()
    # Whether the entry point is a class that only holds the keys, for other code to read.
    is_holder: bool = False
    steps: int = 0
    # Whether the head count shaped or divided anything, or might with a name that was not known.
    is_used: bool = False


def reads_heads(request: Request, match: Match) -> bool:
    """Return False for a class that is given the whole block, and has no parameter for its head count."""
    path = request.path
    return bool(match.root) or match.block != path[:-1] or path[-1] in match.consumer.parameters


@dataclass(eq=False)
class _Environment(Environment):
    """Only the config supplies numbers, and each kind of layer that is given the wanted ones is built."""

    wanted: set[Size] = field(default_factory=set)
    loads_a_config: bool = False

    def is_urgent(self, run: Execution, cls: Class, arguments: Arguments) -> bool:
        signature, count = self.signature(cls, arguments.values), len(self.built)
        return bool(signature) and self.built.setdefault(signature, count) == count

    def signature(self, cls: Class, given: Iterable[Value]) -> object:
        """Return what tells one layer from another, or None if the wanted numbers cannot get to it."""
        items = [item for one in given for item in (one.items if isinstance(one, Items) else [one])]
        numbers = [one for one in items if isinstance(one, Size) and type(one.value) is int]
        holders = [one for one in items if isinstance(one, (Dictionary, Instance))]
        reached = self.wanted.intersection(sizes.history(*numbers))
        if not reached and not any(
            one.kind == "saved" for holder in holders for one in records.within(holder)
        ):
            return None
        words = (one for one in items if isinstance(one, (str, bool)))
        blocks = (one.record for one in holders if one.record and (one.record.kind == "saved" or not reached))
        return cls.node, frozenset(reached), *(one.value for one in numbers), *words, *blocks

    def config_behind(self, run: Execution, owner: Unknown, key: str, *, subscripted: bool = False) -> None:
        return None

    def config_of(self, run: Execution, annotation: Value, hint: str) -> None:
        return None

    def checkpoint(self, run: Execution, path: Value, *, raw: bool, model_type: str | None = None) -> Value:
        is_named, self.loads_a_config = isinstance(path, str), True
        return super().checkpoint(run, path, raw=raw, model_type=model_type) if is_named else Unknown()


class Attempt:
    """One entry point, followed with one block of a config."""

    def __init__(
        self, environment: Environment, request: Request, match: Match, holder: Match | None
    ) -> None:
        self._environment = _Environment(**vars(replace(environment, built={})))
        self._request, self._match, self._holder = request, match, holder
        self._reads_heads = reads_heads(request, match)
        self._supplied: dict[Size, KeyPath] = {}
        self._records: set[Record] = set()
        # The arguments of the class that takes the block.
        self._call: Record | None = None

    def outcome(self) -> Attempted:
        match, disk = self._match, Path(self._match.consumer.path)
        try:
            pieces = self._environment.project.workspace.parsed(parsing.read, disk).pieces
        except Unreadable:
            return Attempted()
        module = Module(disk, {"__name__": "__main__"}, is_checked=True)
        if not pieces or (match.consumer.name and not (module := self._environment.project.module(disk))):  # type: ignore[assignment]
            return Attempted()
        run = Machine(self._environment, Frame(module, pieces[0], module.variables))
        run.has_unseen_callers = bool(match.consumer.name)
        run.steps = start = MAX_STEPS - _MOST_STEPS
        try:
            with suppress(Thrown, OutOfSteps, RecursionError):
                if match.consumer.name:
                    self._enter(run, module.variables.get(match.consumer.name))
                else:
                    self._pin(run, pieces[0].tree)
                    entry_points.top_level(run, module, pieces)
            with suppress(Thrown, OutOfSteps, RecursionError):
                run.steps = min(run.steps, MAX_STEPS - _MOST_STEPS // 3)
                self._run_forward(run)
            name = f"`{match.consumer.name or disk.name}`"
            judged = loaded.judge(run.log, name, self._supplied, self._call)
            built = [self._graded(run, one) for one in judged if not (one.uses_defaults and self._is_picked)]
            used = sizes.history(*run.log.shaped, *(part for _, part in run.log.divisions))
            is_open = self._environment.loads_a_config or run.log.choices > 1
            is_used = bool(built) or is_open or not self._environment.wanted.isdisjoint(used)
            return Attempted(built, self._is_holder, run.work() - start, is_used)
        finally:
            run.undo()

    def _run_forward(self, run: Execution) -> None:
        """Call the innermost layers that lead to attention, each from the layer that holds it.

        A whole model would cost seconds, and show no more. Layers of one size are called once.
        """
        environment, done = self._environment, set[object]()
        layers = [
            one
            for one in run.log.instances
            if one.cls
            and one.record
            and environment.signature(one.cls, [*one.record.given.values(), *one.fields.values()])
            and any(environment.project.reached(cls) & marks.GEOMETRY for cls in one.cls.lineage)
            and _forward_of(run, one)
        ]
        parents = {one.parent for one in layers}
        for inner in (one for one in layers if one not in parents):
            given = inner.record.given.items() if inner.record else ()
            sized = (
                sizes.whole(one) if isinstance(one, Size) else getattr(one, "record", None)
                for _, one in given
            )
            if (signature := (inner.cls and inner.cls.node, *sized)) in done:
                continue
            done.add(signature)
            for layer in filter(None, (inner.parent, inner)):
                if (method := _forward_of(run, layer)) and (method.node, layer) not in run.log.entered:
                    with suppress(Thrown):
                        entry_points.call(run, environment, method, layer)

    def _graded(self, run: Execution, built: Built) -> Built:
        """Only a class that the block names is known to get the block and nothing else."""
        request, match, taker = self._request, self._match, self._holder or self._match
        is_all = taker.is_named and taker.is_direct and request.is_complete
        # Two keys in common with a function's parameters may be chance.
        is_linked = match.is_direct and bool(
            match.root or match.is_named or match.hits > 2 or self._is_holder
        )
        built = built._replace(certain=built.certain and is_linked and (is_all or not built.uses_defaults))
        cls = self._call.cls if self._call and not taker.root and request.is_complete else None
        others = _other_keys(run, cls) if cls and (is_all or self._has_no_other_reader(taker)) else None
        if not others:
            return built._replace(parameters={})
        return built._replace(takes=taker.consumer.parameters, others=others if is_all else "unknown")

    @property
    def _is_holder(self) -> bool:
        return bool(not self._match.root and self._call and quantities.is_config(self._call))

    @property
    def _is_picked(self) -> bool:
        """Return whether a caller must pick a layer's arguments from the block. It may then add its own."""
        match = self._match
        has_more = match.hits < len(value_at(self._request.data, match.block))
        return has_more and self._reads_heads and not (match.root or match.is_named or self._is_holder)

    def _has_no_other_reader(self, match: Match) -> bool:
        """Return whether no code at all names the keys that the class does not take."""
        workspace = self._environment.project.workspace
        root, block = workspace.root(self._request.near), value_at(self._request.data, match.block)
        rest = sorted(key for key in block.keys() - {*match.consumer.parameters} if type(block[key]) is int)
        return 0 < len(rest) <= 2 and not any(workspace.ask(keys.is_mentioned, root, key) for key in rest)

    def _enter(self, run: Execution, entry: Value) -> None:
        if not isinstance(entry, (Class, Function)):
            return
        match, at = self._match, At(entry.frame, entry.node)
        if not match.root:
            self._called(run, entry, match)
            return
        members = objects.prepared(run, entry).members.values() if isinstance(entry, Class) else [entry]
        self._pin(run, *(one.node for one in members if isinstance(one, Function)))
        method = objects.member(run, entry, match.method) if isinstance(entry, Class) else None
        if (
            isinstance(entry, Class)
            and isinstance(method, Function)
            and not method.decorators.isdisjoint(("classmethod", "staticmethod"))
        ):
            first: list[Value] = [entry] if "classmethod" in method.decorators else []
            made = calls.call_function(run, method, Arguments(at, first, rest="unseen"))
            # A method that turns a config into its class's arguments stands in for the call.
            if isinstance(made, Dictionary):
                run.build(
                    constructors.construct(run, entry, Arguments(at, [], dict(made.entries), rest=made.rest))
                )
            return
        made = self._built(run, entry, Arguments(at, rest="unseen"))
        if (
            isinstance(method, Function)
            and isinstance(made, Instance)
            and (method.node, made) not in run.log.entered
        ):
            calls.call_function(run, method, Arguments(at, [made], rest="unseen"))

    def _built(self, run: Execution, entry: Class | Function, call: Arguments) -> Value:
        if isinstance(entry, Function):
            self._call = Record("function", f"`{entry.name}`", at=call.at)
            return calls.call_function(run, entry, call, self._call)
        run.build(made := constructors.construct(run, entry, call))
        self._call = self._call or made.record
        return made

    def _called(self, run: Execution, entry: Class | Function, match: Match) -> Value:
        block = self._block(run, match.block, None)
        assert isinstance(block, Dictionary)
        is_whole = (
            self._request.is_complete
            and match.is_direct
            and not block.entries.keys() & {"<<", "_partial_", "_args_"}
        )
        named = {
            key: one
            for key, one in block.entries.items()
            if key in match.consumer.parameters
            or (
                match.is_named and key.isidentifier() and not key.startswith("_") and not isinstance(one, str)
            )
        }
        return self._built(
            run,
            entry,
            Arguments(At(entry.frame, entry.node), [], named, rest="closed" if is_whole else "open"),
        )

    def _pin(self, run: Execution, *trees: ast.AST) -> None:
        """Make the matched expression be the block, unless the code has already made it of the block."""
        block = self._block(run, self._match.block, self._holder)
        for key in self._match.prefix[::-1]:
            block = self._bag({str(key): block})

        def supply(value: Value) -> Value:
            if isinstance(value, Module) and value.disk != self._request.near:
                return value  # This module has numbers of its own, and is not the config.
            return block if self._records.isdisjoint(records.within(value)) else value

        for node in (node for tree in trees for node in walk(tree)):
            if isinstance(node, (ast.Name, ast.Attribute)) and keys.chain(node) == (self._match.root,):
                run.pins[node] = supply

    def _block(self, run: Execution, path: KeyPath, holder: Match | None) -> Value:
        return self._value(run, value_at(self._request.data, path), path, holder)

    def _value(self, run: Execution, data: Any, path: KeyPath, holder: Match | None) -> Value:
        if holder and path == holder.block:
            module = self._environment.project.module(Path(holder.consumer.path))
            if isinstance(cls := module and module.variables.get(holder.consumer.name), Class):
                return self._called(run, cls, holder)
        if isinstance(data, bool | str | None):
            return data
        if isinstance(data, (int, float)) and abs(data) < 2**63:
            self._supplied[size := Size(data)] = path
            wanted = self._request.path
            if path[: len(wanted)] == wanted or not self._reads_heads:
                self._environment.wanted.add(size)
            return size
        if isinstance(data, list) and len(data) <= _LONGEST_LIST:
            return Items(
                tuple(self._value(run, one, (*path, n), holder) for n, one in enumerate(data)), "list"
            )
        if not isinstance(data, dict):
            return Unknown()
        return self._bag({key: self._value(run, one, (*path, key), holder) for key, one in data.items()})

    def _bag(self, entries: dict[str, Value]) -> Dictionary:
        self._records.add(record := Record("saved", "the config", open=True))
        for key, value in entries.items():
            if isinstance(value, Items):
                value.items = tuple(
                    records.enter(record, key, item) if isinstance(item, Size) else item
                    for item in value.items
                )
            records.enter(record, key, value)
        return Dictionary(dict(record.given), rest="open", record=record, is_bag=True)


def _forward_of(run: Execution, layer: Instance) -> Function | None:
    found = (objects.member(run, layer.cls, name) for name in entry_points.FORWARD if layer.cls)
    return next((one for one in found if isinstance(one, Function)), None)


def _other_keys(run: Execution, cls: Class) -> Literal["ignored", "refused"] | None:
    """Return what becomes of a key that is no parameter, or None if the class passes it on."""
    maker = objects.member(run, cls, "__init__")
    if not isinstance(maker, Function):
        is_plain = all(base.endswith(("Module", "NamedTuple")) for base in cls.foreign_bases)
        return "refused" if is_plain and len(cls.lineage) == 1 else None
    node = maker.node
    if maker.owner is not cls or maker.decorators:
        return None
    if not node.args.kwarg:
        return "refused"
    used = {getattr(one, "id", None) or getattr(one, "attr", None) for one in walk(node)}
    return None if used & {node.args.kwarg.arg, "save_hyperparameters", "locals"} else "ignored"
