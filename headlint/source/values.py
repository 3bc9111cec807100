"""What an expression can hold. Strings, booleans, None and tuples stand for themselves."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from headlint.core.document import Key
from headlint.core.finding import Located
from headlint.geometry.family import Family, Role
from headlint.source.names import Stream
from headlint.source.parsing import At
from headlint.source.site import Holds, Use

if TYPE_CHECKING:
    from headlint.source.frames import Frame, Module

Value = Any


@dataclass(slots=True, eq=False)
class Opaque:
    """Something that cannot be worked out. `name` is that of the parameter that it came in by."""

    name: str = ""


OPAQUE = Opaque()


class Factor(NamedTuple):
    """One of a model's quantities within a product, and where the code last named it."""

    role: Role
    power: float
    value: int | float | None
    owner: Record
    key: str
    at: At


@dataclass(slots=True, eq=False)
class Doubt:
    """A step that may have produced the wrong number. It becomes a site only if the number gets used."""

    holds: Holds
    use: Use
    value: int | float | None
    owner: Record
    at: At
    frame: Frame
    key: str = ""
    # Whether the expression is the quotient and nothing more, and whether it stands in for a lookup.
    is_whole: bool = True
    is_fallback: bool = False


@dataclass(slots=True, eq=False)
class Number:
    """`factors` multiplied together, and by `times`, which is None if it is not known."""

    value: int | float | None
    factors: tuple[Factor, ...] = ()
    times: float | None = None
    # The literal or the config key that it was copied from.
    origin: Located | None = None
    doubts: tuple[Doubt, ...] = ()

    def power(self, role: Role) -> float:
        return sum(factor.power for factor in self.factors if factor.role == role)

    def factor(self, role: Role) -> Factor:
        return next(factor for factor in self.factors if factor.role == role)

    def is_product(self, **powers: float) -> bool:
        """Whether these are all its factors, once those that cancel are gone."""
        found: dict[str, float] = {}
        for factor in self.factors:
            found[factor.role] = found.get(factor.role, 0) + factor.power
        return {role: power for role, power in found.items() if power} == powers


@dataclass(slots=True, eq=False)
class Null:
    """The None that a lookup of a config's head size or KV heads gave."""

    doubt: Doubt
    # Whether the config lacks the key, as opposed to holding None for it.
    missing: bool = False
    # Whether the code gave a default, which shows that it does not expect None.
    had_default: bool = False


class Written(NamedTuple):
    """Where code sets a key."""

    name: At
    value: At


@dataclass(slots=True, eq=False)
class Record:
    """Anything with named parts: a config, a dict, an instance, or the arguments of a call."""

    kind: Literal["config", "dict", "instance"]
    name: str = ""
    fields: dict[str, Value] = field(default_factory=dict)
    # What it was made from: a call's arguments with the defaults, or the keys of a file.
    given: dict[str, Value] = field(default_factory=dict)
    # Where the code sets its keys, and where its class gives their defaults.
    written: dict[str, Written] = field(default_factory=dict)
    defaults: dict[str, Written] = field(default_factory=dict)
    # Whether it may have geometry keys that `fields` does not show.
    open: bool = False
    cls: Class | None = None
    # The block of a config file that it was read from.
    block: Key | None = None
    # Other names of its keys, as in the `attribute_map` of transformers.
    aliases: dict[str, str] = field(default_factory=dict)
    # Per role, the number that its loader uses although no key states it.
    implied: dict[Role, Number] = field(default_factory=dict)
    # What the code does with its numbers: the key that it splits into heads, and what it insists on.
    split: str = ""
    needs: set[str] = field(default_factory=set)
    # Instances only: their layers, and the roles that their code reads.
    layers: list[Layer] = field(default_factory=list)
    reads: set[Role] = field(default_factory=set)
    # Set if it is geometry that the checked file writes.
    draft: Draft | None = None


@dataclass(slots=True, eq=False)
class Draft:
    """What it takes to turn a record into a document, once the code is done changing it."""

    kind: Literal["call", "foreign", "loaded", "mapping", "defaults", "constants", "flags"]
    at: At
    label: str = ""
    family: Family | None = None
    # The values that came with the config when it was built or loaded.
    inherited: dict[str, Value] = field(default_factory=dict)
    scope: str = ""
    withdrawn: bool = False


@dataclass(slots=True, eq=False)
class Layer:
    """A linear layer or a norm, with its sizes and the expressions that give them."""

    is_norm: bool
    takes: Value
    gives: Value
    takes_at: At
    gives_at: At
    frame: Frame
    name: str = ""
    stream: Stream | None = None


@dataclass(slots=True, eq=False)
class Tensor:
    stream: Stream | Literal["scores"] | None = None
    # The size of its last axis, and whether that is one head.
    last: Number | None = None
    split: bool = False
    # The projection that it came from. Without one, only its name says which stream it is.
    layer: Layer | None = None
    # The sizes that it was allocated with.
    shape: tuple[Value, ...] = ()
    # Keys or values, or their weights, that are sure to have only the KV heads.
    is_unrepeated: bool = False


@dataclass(slots=True, eq=False)
class Imported:
    """A dotted name that `module` imports. Leading dots make it relative."""

    path: str
    module: Module

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]


@dataclass(slots=True, eq=False)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef
    module: Module
    cls: Class | None = None
    receiver: Record | None = None
    # The variables of the function that it is defined in.
    closure: dict[str, Value] = field(default_factory=dict)

    @property
    def parameters(self) -> ast.arguments:
        self.module.source.complete(self.node)
        return self.node.args

    def has_decorator(self, *names: str) -> bool:
        return any(last_name(decorator) in names for decorator in self.node.decorator_list)


@dataclass(slots=True, eq=False)
class Class:
    node: ast.ClassDef
    module: Module
    bases: list[Value]
    methods: dict[str, Function] = field(default_factory=dict)
    # Its own class-level assignments, evaluated when first needed.
    attributes: dict[str, Value] | None = None
    written: dict[str, Written] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.node.name


@dataclass(slots=True, eq=False)
class Arguments:
    positional: list[tuple[Value, Written]] = field(default_factory=list)
    named: dict[str, tuple[Value, Written]] = field(default_factory=dict)
    # Whether a `*` or `**` that could not be followed may add more.
    open: bool = False
    # Whether no caller is in sight, so that the defaults are only a guess at the arguments.
    guessed: bool = False
    # The dicts that `**` spread into it.
    spread: list[Record] = field(default_factory=list)

    def values(self) -> list[Value]:
        return [value for value, _ in (*self.positional, *self.named.values())]

    def find(self, position: int, *names: str) -> tuple[Value, Written] | None:
        if position < len(self.positional):
            return self.positional[position]
        return next((self.named[name] for name in names if name in self.named), None)

    def keyword(self, name: str) -> Value:
        return self.named[name][0] if name in self.named else OPAQUE

    def value(self, position: int, *names: str) -> Value:
        found = self.find(position, *names)
        return found[0] if found else OPAQUE


def last_name(node: ast.expr) -> str:
    """The `c` of `a.b.c`, `a.b.c(...)` or `a["c"]`."""
    if isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Subscript):
        index = node.slice
        return index.value if isinstance(index, ast.Constant) and isinstance(index.value, str) else ""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def count(value: Value) -> int | None:
    """The positive integer that `value` is known to be."""
    if isinstance(value, Number) and type(value.value) is int and value.value > 0:
        return value.value
    return None


def truth(value: Value) -> bool | None:
    """None if it is not known."""
    if isinstance(value, Number):
        # A quantity that is unknown may be a parameter that was left at None.
        return None if value.value is None else bool(value.value)
    if value is None or isinstance(value, Null):
        return False
    if isinstance(value, bool | str | tuple):
        return bool(value)
    if isinstance(value, Record):
        return True if value.fields else None
    return None


def either(first: Value, second: Value, *, nested: bool = False) -> Value:
    """What is known of a value that may be either."""
    if first is second:
        return first
    if isinstance(first, Number) and isinstance(second, Number):
        same_roles = [one[:2] for one in first.factors] == [one[:2] for one in second.factors]
        if first.value == second.value and (same_roles or first.value is not None):
            return first
        return Number(None)
    if isinstance(first, Tensor) and isinstance(second, Tensor) and first.stream == second.stream:
        if count(first.last) == count(second.last) and first.layer is second.layer:
            return first
        return Tensor(first.stream, layer=first.layer and second.layer)
    if isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second):
        pairs = zip(first, second, strict=True)
        return OPAQUE if nested else tuple(either(*pair, nested=True) for pair in pairs)
    if isinstance(first, str | bool) and first == second:
        return first
    if isinstance(first, Layer) != isinstance(second, Layer):  # An optional layer.
        return first if isinstance(first, Layer) else second
    return OPAQUE
