"""What the code of one file meets that it does not write itself."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from headlint.source import names, records, sizes
from headlint.source.bindings import configs, inference, outside
from headlint.source.bindings.binding import Binding
from headlint.source.execution import UNSET, Execution
from headlint.source.index import marks
from headlint.source.values import (
    Arguments,
    Class,
    Dictionary,
    Function,
    Imported,
    Instance,
    Module,
    Record,
    Size,
    Unknown,
    Value,
)


@dataclass(eq=False)
class Environment(Binding):
    """It answers the interpreter's questions from the project and from one binding."""

    # Each constructor that was followed, with the number of the entry point that got there first.
    built: dict[object, int] = field(default_factory=dict)
    start: int = 0
    # Each plain function that was seen to be made a method, with the class.
    patched: dict[object, Class] = field(default_factory=dict)

    def resolve(self, name: Imported) -> Value:
        return self.project.resolve(name)

    def exported(self, module: Module, name: str) -> Value:
        return self.project.exported(module, name)

    def replacement(self, module: Module, origin: str, name: str) -> Value:
        return self.project.replacement(module, origin, name)

    def may_be_set(self, variable: str, reader: Module) -> bool:
        return self.project.may_be_set(variable, reader)

    def is_overridden(self, size: Size) -> bool:
        return self.project.is_overridden(size)

    def is_imported(self, disk: Path) -> bool:
        return self.project.is_imported(disk)

    def stub(self, name: str) -> Module:
        return self.project.stub(name)

    def reaches(self, function: Function) -> bool:
        return self.project.reaches(function)

    def returns(self, function: Function) -> bool:
        return self.project.returns(function)

    def holds_geometry(self, definition: Class | Function) -> bool:
        return self.project.holds_geometry(definition)

    def is_urgent(self, run: Execution, cls: Class, arguments: Arguments) -> bool:
        given = [*arguments.positional, *arguments.named.values()]
        holders = [one.record for one in given if isinstance(one, (Instance, Dictionary)) and one.record]
        numbers = [sizes.origin(one) for one in given if isinstance(one, Size)]
        is_given = any(map(records.has_heads, holders)) or any(map(_holds_numbers, given))
        bears_on_heads = (
            any(names.role_of(key) in names.HEAD_ROLES for key in arguments.named)
            or any(isinstance(one, Size) and records.role_of(one) == "heads" for one in given)
            or any(map(self.holds_geometry, cls.lineage))
            or (is_given and self.project.reached(cls) & marks.GEOMETRY)
        )
        if not bears_on_heads or not _is_ours(run, cls, arguments, holders):
            return False
        signature = (
            cls.node,
            *((one.value, one.at and one.at.node) for one in numbers if one.at or not holders),
            *((one.block or (one.at and one.at.node), len(one.changed)) for one in holders),
            *(one for one in given if isinstance(one, (str, bool))),
        )
        # A run builds one of several equal layers. The others wait until they are used.
        run.entries[signature, run.undecided] = count = run.entries.get((signature, run.undecided), 0) + 1
        return self.built.setdefault(signature, self.start) >= self.start and count == 1

    def stand_in(self, run: Execution, record: Record, key: str) -> Value:
        # Code that insists on another spelling of the width or the heads is meant for another kind of config.
        if record.origin != "paired" and not run.undecided and names.role_of(key) in ("width", "heads"):
            run.log.is_for_other_configs = True
        translates = record.block and (self.is_named or names.role_of(key) in ("width", "heads", "layers"))
        return (translates and record.origin == "paired" and configs.by_role(record, key)) or UNSET

    def checkpoint(self, run: Execution, path: Value, *, raw: bool, model_type: str | None = None) -> Value:
        return outside.checkpoint(self, run, path, raw=raw, model_type=model_type)

    def config_behind(
        self, run: Execution, owner: Unknown, key: str, *, subscripted: bool = False
    ) -> configs.Config | None:
        if not run.guessed.get(owner):
            if run.detours or not inference.may_be_config(owner, key):
                return None
            found = inference.for_unknown(self, run, owner, key, subscripted=subscripted)
            run.guessed[owner] = owner.stands_for = found
        return run.guessed[owner]

    def config_of(self, run: Execution, annotation: Value, hint: str) -> Value:
        """Return the config for a parameter with this annotation, or None if that is no config class."""
        return inference.for_annotation(self, run, annotation, hint)


def _holds_numbers(value: Value) -> bool:
    """Return whether it is a known number, or an object that was made with one."""
    held: Iterable[Value] = [value]
    if isinstance(value, Instance) and value.pending:
        held = value.pending.call.values
    elif isinstance(value, (Instance, Dictionary)) and value.record:
        held = value.record.given.values()
    return any(isinstance(one, Size) and one.value for one in held)


def _is_ours(run: Execution, cls: Class, call: Arguments, holders: list[Record]) -> bool:
    """Another file's class with another file's numbers is judged when those files are checked."""
    if any(one.frame.module.disk == run.home for one in cls.lineage):
        return True
    if any(
        one.changed or one.origin == "outside" or (one.block and not one.assumed and not one.cls)
        for one in holders
    ):
        return True
    given = call.values
    values = [*given, *(value for one in holders for key, value in one.given.items() if names.role_of(key))]
    numbers = [one for one in values if isinstance(one, Size)]
    places = [*(one.at for one in sizes.history(*numbers)), *(one.at for one in holders)]
    places += [one.pending.call.at for one in given if isinstance(one, Instance) and one.pending]
    places += [call.at] if any(isinstance(one, Size) and one.value for one in given) else []
    is_passed = any(at and at.frame.module.disk == run.home for at in places)
    return is_passed or any(one.at and one.at.frame.call and not one.assumed for one in holders)
