"""The state of following code from one entry point. Libraries and the interpreter's parts share it."""

from __future__ import annotations

import ast
import pathlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from headlint.source import aliases, names, sizes
from headlint.source.events import Demand, Log, NoValue, Refused
from headlint.source.values import (
    UNSET,
    Arguments,
    At,
    Class,
    Dictionary,
    Frame,
    Function,
    Gap,
    Imported,
    Instance,
    Items,
    Module,
    Null,
    Record,
    Size,
    Unknown,
    Value,
)

__all__ = ["UNSET"]

# The most statements and calls that are followed from one entry point.
MAX_STEPS = 40_000
# Joins cost by the write, and skims by the action. Both draw on it.
_WRITES_PER_STEP = 4

# How a block ends, if it does not run on. "leave" is a `break` in the `else` of an inner loop.
Flow = Literal["return", "break", "continue", "leave"] | None
# A variable, a field or a key, with a value that it holds or held.
Write = tuple[dict[Any, Any], Any, Any]

# What libraries raise for sizes that they refuse.
SIZE_ERRORS = frozenset({"AssertionError", "RuntimeError", "ValueError", "TypeError", "EinopsError"})
_NONE_ERRORS = frozenset({"TypeError", "AttributeError", "KeyError"})
_ANY_ERROR = frozenset({"Exception", "BaseException"})


class OutOfSteps(Exception):
    pass


class Thrown(Exception):
    """The code that is being followed raises. `kinds` names the class and its bases, if they are known."""

    def __init__(self, kinds: frozenset[str] | None = None) -> None:
        self.kinds = kinds


def kinds_of(error: type[BaseException]) -> frozenset[str]:
    return frozenset(one.__name__ for one in error.__mro__)


@dataclass(slots=True, eq=False)
class Path:
    """A state that is set aside: the state when the journal was `mark` long, with these changes."""

    flow: Flow
    mark: int
    changes: dict[tuple[int, Any], Write]
    # Whether the condition that led here asked about a config.
    narrows: bool = False


class EnvironmentProtocol(Protocol):
    """It supplies what the code does not write itself: imports, configs and the index's answers."""

    @property
    def release(self) -> str | None: ...

    @property
    def requires_version_5(self) -> bool:
        """Return whether the project is known to run on transformers 5."""

    def resolve(self, name: Imported) -> Value:
        """Return what the project defines under an imported name, or else the name with no importer."""

    def exported(self, module: Module, name: str) -> Value:
        """Return a module's variable or submodule, or what one of its `import *` gives."""

    def replacement(self, module: Module, origin: str, name: str) -> Value:
        """Return what an `import *` gives in place of one of the module's variables, or `UNSET`."""

    def may_be_set(self, variable: str, reader: Module) -> bool:
        """Return whether another of the program's modules may set this environment variable."""

    def is_overridden(self, size: Size) -> bool:
        """Return whether it is typed in a module's top level, under a key that another file stores to."""

    def is_imported(self, disk: pathlib.Path) -> bool:
        """Return whether another file of the project imports this one."""

    def stub(self, name: str) -> Module:
        """Return headlint's own model of a library's classes."""

    def config_behind(
        self, run: Execution, owner: Unknown, key: str, *, subscripted: bool = False
    ) -> Instance | Dictionary | None:
        """Return the config that an unknown object must be, if it is asked for such a key."""

    def checkpoint(self, run: Execution, path: Value, *, raw: bool, model_type: str | None = None) -> Value:
        """Return the config that is loaded from `path`: as a dict if `raw`, else through its class."""

    def stand_in(self, run: Execution, record: Record, key: str) -> Value:
        """Return what a config holds under its own spelling of a key that it lacks, or `UNSET`."""

    def returns(self, function: Function) -> bool:
        """Whether it may give a value."""

    def reaches(self, function: Function) -> bool:
        """Return whether its arguments can get to code that is judged, or it can hand back a config."""

    def holds_geometry(self, definition: Class | Function) -> bool:
        """Return whether its own code is judged."""

    def is_urgent(self, run: Execution, cls: Class, arguments: Arguments) -> bool:
        """Return whether a constructor is worth following before anything asks for the instance's fields."""


class Execution(ABC):
    def __init__(self, environment: EnvironmentProtocol, frame: Frame, choice: int = 0) -> None:
        self.environment = environment
        self.frame = frame
        # The file that is being checked, and how many open calls into other files were given nothing known.
        self.home = frame.module.disk
        self.detours = 0
        self.log = Log()
        # True if the run starts at a definition, whose real callers may first have changed any global.
        self.has_unseen_callers = False
        # Which entry an unknown key picks from a table.
        self.choice = choice
        # An undecided test and the answer that this run takes for it.
        self.assumption: tuple[str, bool] | None = None
        self.steps = self.writes = 0
        # The work at which the present call is given up, and the journal from which it is then taken back.
        self.limit = MAX_STEPS
        self.limited: list[Write] | None = None
        # Work that is not counted in steps, and that makes a loop too dear to unroll.
        self.effort = 0
        self.stack: list[ast.AST] = []
        # The instances whose constructors are being followed, and how often each call was.
        self.building: list[Instance] = []
        self.entries: dict[object, int] = {}
        # Each change with what it replaced, so that a branch can be taken back.
        self.journal: list[Write] = []
        # The changes that deferred constructors made, which no branch takes back.
        self.settled: list[Write] = []
        # The changes to objects and globals, which a deferred constructor must not see.
        self.mutations: list[Write] = []
        # By id, the scopes of the objects that were made, and the `vars()` of those whose own state changed.
        self.born: dict[int, object] = {}
        self.states: set[int] = set()
        # The paths that left by `return`, `break` or `continue`, and have not reached their target yet.
        self.parked: list[Path] = []
        # How many of the enclosing conditions were not decided, and how many of those asked about a config.
        self.undecided = 0
        self.narrowed = 0
        # The exceptions that the enclosing blocks recover from, by name.
        self.caught: frozenset[str] = frozenset()
        # Inside a `try`, every value that was held. `risks` goes up with each step that might raise.
        self.watched: list[Write] | None = None
        self.risks = 0
        # True while a definition in an imported module cannot wait for its first use.
        self.is_eager = False
        # True while a loop is followed only to see what it changes.
        self.is_quiet = False
        # Calls are followed without asking while the stack is shallower than this.
        self.forced_depth = 0
        # By the node of a constructor that is about to be called, the record of its instance.
        self.due: dict[ast.AST, Record] = {}
        self.awaited: ast.AST | None = None
        # The names that were rebound in another module, perhaps after they were imported from it.
        self.rebound: set[str] = set()
        # The sizes that the enclosing conditions compared, and the strings that they test for.
        self.compared: list[Size] = []
        self.tested: tuple[str, ...] = ()
        # Goes up whenever a config is read, and is true under a condition that read one.
        self.consulted = 0
        # The config that each unknown object was taken for.
        self.guessed: dict[Unknown, Instance | Dictionary | None] = {}
        # The flags of the latest argument parser.
        self.flags: Record | None = None
        # Whether the flags that hold text are their defaults too, as those that hold numbers always are.
        self.is_plain = False
        self.guarded_by_config = False
        # Expressions that are to give another size, to see whether that clears a refusal.
        self.substitutions: dict[ast.AST, Callable[[Size], Size]] = {}
        # Expressions whose value a binding replaces.
        self.pins: dict[ast.AST, Callable[[Value], Value]] = {}
        # If set, it is told the value of each expression.
        self.observer: Callable[[At, Value], None] | None = None

    @abstractmethod
    def evaluate(self, node: ast.expr) -> Value: ...

    @abstractmethod
    def execute(self, body: Sequence[ast.stmt]) -> Flow: ...

    @abstractmethod
    def assign(self, target: ast.expr, value: Value, source: ast.expr | None = None) -> None: ...

    @abstractmethod
    def call(self, callee: Value, call: Arguments) -> Value: ...

    @abstractmethod
    def attribute(self, owner: Value, name: str, at: At) -> Value:
        """Return the attribute, or `UNSET` if it is certain that there is none."""

    @abstractmethod
    def library(self, path: str) -> Value:
        """Return what a library has under a qualified name."""

    @abstractmethod
    def method(self, owner: Value, name: str) -> Value:
        """Return an attribute of a built-in or library value, or `UNSET`."""

    @abstractmethod
    def build(self, instance: Instance) -> None:
        """Follow the instance's constructor, if that was deferred."""

    @staticmethod
    @abstractmethod
    def knows_base(path: str) -> bool:
        """Return whether a library's class gives its subclasses no fields that matter."""

    @staticmethod
    @abstractmethod
    def only_reads(path: str) -> bool:
        """Return whether a library's function leaves the objects that it is given as they are."""

    @abstractmethod
    def decorated(self, function: Function) -> Value:
        """Return what the function's decorators make of it."""

    @abstractmethod
    def special(self, owner: Instance, name: str, at: At, *given: Value) -> Value:
        """Call a method such as `__len__`. Return `UNSET` if it is certain that there is none."""

    @abstractmethod
    def iterated(self, value: Value, at: At) -> tuple[Value | Gap, ...]: ...

    @abstractmethod
    def execute_module(self, body: Iterable[ast.stmt]) -> None: ...

    @contextmanager
    def apart(self, frame: Frame) -> Iterator[list[Write]]:
        """Follow code that really ran earlier, outside the present branches. Yield its own journal."""
        saved = self.frame, self.journal, self.mutations, self.parked, self.watched, self.compared
        conditions = self.undecided, self.narrowed, self.caught, self.guarded_by_config
        self.frame, self.journal, self.mutations, self.parked, self.watched = frame, [], [], [], None
        self.undecided, self.narrowed, self.caught, self.guarded_by_config = 0, 0, frozenset(), False
        self.compared = []
        try:
            yield self.journal
        finally:
            self.frame, self.journal, self.mutations, self.parked, self.watched, self.compared = saved
            self.undecided, self.narrowed, self.caught, self.guarded_by_config = conditions

    def invoke(self, callee: Value, at: At, *positional: Value) -> Value:
        return self.call(callee, Arguments(at, list(positional)))

    def looked_up(self, value: Value) -> Value:
        if type(value) is Imported and value.importer:
            value = self.environment.resolve(value)
            if type(value) is Imported and not value.importer:
                return self.library(value.path)
        return self.decorated(value) if type(value) is Function and value.state == "wrapped" else value

    def arms(self, value: Value) -> list[Value]:
        """Return all that an unknown value can be, with imports looked up. Modules may import each other."""
        found, pending, seen = list[Value](), aliases.arms(value), {value}
        for arm in map(self.looked_up, pending):
            if not (inner := aliases.arms(arm)):
                found.append(arm)
            elif arm in seen:
                found.append(Unknown())
            else:
                seen.add(arm)
                pending += inner
        return found

    def consult(self, record: Record, key: str) -> None:
        if record.kind == "saved" or record.family:
            self.consulted += 1
            key = "model_type" if key == "architectures" else key
            is_ours = record.loaded_in == self.home or self.frame.module.disk == self.home
            if record.origin != "paired" and is_ours and (names.role_of(key) or key == "model_type"):
                self.log.read_outside.add(record)
                self.log.asked.add(names.role_of(key) or key)

    def names_a_model(self, value: object) -> bool:
        """Return whether a condition on this string asks which model is loaded."""
        return isinstance(value, str) and names.is_model(value, self.environment.release)

    def missing(self, record: Record, key: str, at: At) -> Value:
        """Return what code gets when it insists on a key that the record lacks."""
        if (found := self.environment.stand_in(self, record, key)) is not UNSET:
            return found
        if key in record.dropped and not self.undecided:
            self.log.dropped_reads.append((record, at))
        if record.family and record.family.stacks and key in ("head_dim", "num_key_value_heads"):
            self.lacks_value(at, Null(record, key, at), is_absent=True)
        return Unknown(key)

    def hand_over(self, value: Value, at: At) -> None:
        """Note a config's None that is passed on as a size to code that is not followed."""
        items = value.items if isinstance(value, Items) else ()
        for item in items if any(isinstance(one, Size) for one in items) else [value]:
            if isinstance(item, Null) and (item.skipped or items):
                self.lacks_value(at, item, raises=False)

    def at(self, node: ast.expr | ast.stmt | ast.arg) -> At:
        return At(self.frame, node)

    def step(self) -> None:
        self.steps += 1
        if self.work() > (self.limit if self.journal is self.limited else MAX_STEPS):
            raise OutOfSteps

    def work(self) -> int:
        """Return the steps so far, with other work counted as steps."""
        return self.steps + (self.writes + self.effort) // _WRITES_PER_STEP

    def store(self, place: dict[Any, Any], key: Any, value: Any) -> None:
        """Set a key, or with `UNSET` remove it, so that a branch can take the change back."""
        old = place.get(key, UNSET)
        self.writes += 1
        self.journal.append((place, key, old))
        if self.watched is not None:
            self.watched += (place, key, old), (place, key, value)
        if value is UNSET:
            place.pop(key, None)
        else:
            place[key] = value

    def mutate(self, place: dict[Any, Any], key: Any, value: Any) -> None:
        """Store into an object or a module, which other code may share."""
        old = place.get(key, UNSET)
        if type(old) is not Unknown or not old.is_volatile:
            if old is not UNSET or not self.building or place is not self.building[-1].fields:
                self.mutations.append((place, key, old))
            self.supersede(key, old, value)
            self.store(place, key, value)

    def supersede(self, name: str, old: object, new: object) -> None:
        """Note a number that code replaces. What was written is then not what is built."""
        if type(old) is Size and old.value and sizes.whole(new) != old.value:
            self.log.superseded.append((name, old))

    def rebind(self, path: str) -> None:
        """Note that code replaces or changes what a library has under this name."""
        self.store(self.frame.module.unbound, path, Unknown(path.rpartition(".")[2]))

    def alter(self, owner: object, name: str, value: Any) -> None:
        """Change the state of an abstract value itself, such as the items of a list."""
        if getattr(owner, name) is not value:
            self.states.add(id(vars(owner)))
            self.mutate(vars(owner), name, value)

    def lose(self, instance: Instance) -> None:
        """Give up on an instance's constructor for good. This costs less than forgetting each field."""
        for name, value in (("pending", None), ("open", True), ("is_lost", True)):
            self.settled.append((vars(instance), name, getattr(instance, name)))
            setattr(instance, name, value)

    def created(self, *places: dict[Any, Any]) -> None:
        """Note that these scopes are new, so that paths on which they do not exist have no say in them."""
        for place in places:
            self.store(self.born, id(place), place)

    def undo(self, mark: int | None = None) -> None:
        """Take back the changes since the journal was `mark` long, or with no mark all of them."""
        restore(self.journal, mark or 0)
        if mark is None:
            restore(self.settled, 0)

    def catches(self, kinds: frozenset[str] | None) -> bool:
        """Return whether an enclosing block may recover from an exception of these classes."""
        return bool(self.caught) and (kinds is None or not self.caught.isdisjoint(kinds | _ANY_ERROR))

    def throw(self, error: type[Exception]) -> None:
        """Raise, if the code expects that. Otherwise it is more likely that something was not seen."""
        self.risks += 1
        if self.catches(kinds := kinds_of(error)):
            raise Thrown(kinds)

    def refuse(self, at: At, operation: str, demand: Demand, *numbers: Size) -> None:
        self.risks += 1
        if self.assumption and self.undecided > 1:
            return  # A second undecided test may rule the assumed answer out.
        # An empty tensor stands for one that is left out.
        if demand == "condition" or not (
            self.catches(SIZE_ERRORS)
            or any(size.value == 0 and not sizes.origin(size).parts for size in numbers)
        ):
            is_certain = not self.undecided and not self.may_be_overridden(*numbers)
            self.log.refusals.append(Refused(at, operation, demand, numbers, is_certain, self.undecided))

    def may_be_overridden(self, *numbers: Size) -> bool:
        """Return whether they come from a global that another file may change before this code runs."""
        return any(map(self.environment.is_overridden, sizes.history(*numbers))) and (
            self.has_unseen_callers or self.environment.is_imported(self.home)
        )

    def lacks_value(self, at: At, null: Null, *, raises: bool = True, is_absent: bool = False) -> None:
        if not self.catches(_NONE_ERRORS) and not self.narrowed:
            self.log.no_values.append(NoValue(at, null, raises, not self.undecided, is_absent))

    def show(self, value: Value) -> None:
        """Count a printed number as used, unless it is printed to explain a comparison that failed."""
        size = value.size if isinstance(value, Unknown) else value
        if isinstance(size, Size) and not any(
            sizes.origin(one) is sizes.origin(size) for one in self.compared
        ):
            self.use(size)

    def use(self, value: Value, depth: int = 0) -> None:
        """Note that the numbers in a value shape something, or go to code that is not followed."""
        if self.narrowed:
            return
        if type(value) is Size:
            self.log.used.append(value)
        elif type(value) is Unknown and value.size:
            self.log.used.append(value.size)
        elif depth < 2 and isinstance(value, (Items, Dictionary)):
            for item in value.items if isinstance(value, Items) else value.entries.values():
                if isinstance(item, (Size, Unknown, Items, Dictionary)):
                    self.use(item, depth + 1)


def restore(writes: list[Write], mark: int) -> None:
    """Put back the values of the writes after the first `mark`, the latest first, and drop those writes."""
    while len(writes) > mark:
        place, key, old = writes.pop()
        if old is UNSET:
            place.pop(key, None)
        else:
            place[key] = old
