"""The abstract values of expressions. Strings, booleans and None stand for themselves."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, cast

from headlint.core.text import Span
from headlint.source.syntax.pieces import Definition, Located, Piece

if TYPE_CHECKING:
    from pathlib import Path

    from headlint.core.document import Key
    from headlint.geometry.attention import Attention
    from headlint.geometry.family import Family

Scope: TypeAlias = "dict[str, Value]"
Kind = Literal["tuple", "list", "layers", "entries", "range", "heads", "set", "iterator"]
ArrayLibrary = Literal["torch", "numpy", "mlx"]

# What a variable, a field or a key holds when it is not set.
UNSET = cast("Value", object())


@dataclass(slots=True, eq=False)
class At:
    """A syntax node, with the frame in which it is evaluated."""

    frame: Frame
    node: Located

    @property
    def span(self) -> Span:
        return self.frame.piece.span(self.node)

    @property
    def text(self) -> str:
        return self.frame.piece.text_of(self.node)


class Written(NamedTuple):
    name: At
    value: At


@dataclass(slots=True, eq=False)
class Size:
    """A number, known or not, and all that it came through.

    `op` is the operator that made it from `parts`; "via" if it only passed through a name or a key;
    "literal"; or "symbol" for one that is not known, such as a batch size.
    """

    value: int | float | None
    op: str = "literal"
    parts: tuple[Size, ...] = ()
    at: At | None = None
    # How many sizes lie behind it, which bounds every walk over them.
    weight: int = 1
    # The key of a record that it passed through here.
    record: Record | None = None
    key: str = ""
    # Only the axis of an input has this. It holds under "is" what the first layer to meet it expects.
    learnt: dict[str, Size] | None = None
    # For the axis of a tensor: what it is made of, the slowest part first.
    layout: tuple[Part, ...] = ()
    # The memo of `sizes.factors` and `sizes.monomial`.
    memo: Any = field(default=None, init=False)


@dataclass(slots=True, eq=False)
class Gap:
    """A run of items of unknown length, such as the leading axes of an input."""

    # Under "is", the items, once code shows how many there are. Under a number, the item at that place.
    learnt: dict[Any, Any] = field(default_factory=dict)
    # What is known of each item, if anything is.
    sample: Value = None


class Part(NamedTuple):
    """One factor of a tensor's axis. Batch items and tokens are positions. A projection makes channels."""

    size: Size
    kind: Literal["position", "channel", "copy"]
    # Whether it is only a piece of the axis that it came from.
    is_cut: bool = False
    # The call that made the copies, or the reshape that scrambled the tensor.
    at: At | None = None
    scramble: Scramble | None = None


@dataclass(slots=True, eq=False)
class Scramble:
    """A reshape whose target names a position at another place than the tensor has it."""

    at: At
    tensor: Tensor
    source: tuple[Size, ...]
    target: tuple[Size, ...]
    # The place of the target's -1.
    free: int | None
    # Whether one of the two shapes has unknown leading axes that the other lacks.
    is_open: bool


class Product(NamedTuple):
    left: Tensor
    right: Tensor
    contracted: Size


@dataclass(slots=True, eq=False)
class Attended:
    """Attention, known by its form: a product that reaches a softmax, or the call of a kernel."""

    at: At
    queries: Tensor
    keys: Tensor
    head_dim: Size
    # What the scores were multiplied by before the softmax and after it, each with its power.
    scales: tuple[tuple[Size, int], ...]
    late_scales: tuple[tuple[Size, int], ...] = ()
    # The axes that the queries and the keys are listed along.
    tokens: tuple[Size, ...] = ()
    # The third tensor, once the weights have met it.
    values: Tensor | None = None

    @property
    def complete(self) -> bool:
        return self.values is not None


class Trace(NamedTuple):
    """What has happened to a tensor since the last layer."""

    # The name of the layer or the saved weight that it came from, and that layer's sizes.
    source: str = ""
    inputs: Size | None = None
    outputs: Size | None = None
    # The count of parts that its last axis was cut into.
    heads: Size | None = None
    repeated: bool = False
    scales: tuple[tuple[Size, int], ...] = ()
    product: Product | None = None
    weights: Attended | None = None
    # Whether it is the output of attention.
    mixed: bool = False
    # Whether it holds cosines or sines, which a rotary embedding multiplies by.
    is_wave: bool = False


@dataclass(slots=True, eq=False)
class Tensor:
    # The axes that are known to be there. `lead` stands for any before them.
    dims: tuple[Size, ...]
    lead: Gap | None = None
    trace: Trace = Trace()  # noqa: RUF009 - A tuple, so it is safely shared.
    library: ArrayLibrary | None = None


@dataclass(slots=True, eq=False)
class Unknown:
    """A value that may be anything. It remembers what code uses it as, such as a size or a tensor."""

    name: str = ""
    fields: Scope = field(default_factory=dict)
    size: Size | None = None
    tensor: Tensor | None = None
    # The tensor, or the tuple of tensors, that the unknown call which made it most likely gives.
    guesses: tuple[Tensor, ...] = ()
    # The numbers that the call which made it was given.
    made_from: tuple[Size, ...] = ()
    # The name of the unknown object that it is a field of.
    holder: str | None = None
    # The text that it is in a plain run, as a flag's default. A user may give any other.
    usually: str | None = None
    # All the texts that it can be, if a flag's `choices` or a table lists them.
    among: tuple[str, ...] = ()
    # The config that it was last taken for.
    stands_for: Instance | Dictionary | None = None
    # The values that it may be. `aliases.py` makes and reads these.
    options: tuple[Value, ...] = ()
    # It is none of these texts, as a further key of an open dict is none of the known ones.
    besides: frozenset[str] = frozenset()
    # It is an open file, or the text of one, at this path.
    file: Value = None
    # As a context manager, it may swallow the exceptions with these names.
    swallows: frozenset[str] = frozenset()
    # Code that can run at any time writes the variable or field that holds it.
    is_volatile: bool = False


@dataclass(slots=True, eq=False)
class Null:
    """The None that a record holds for a key."""

    record: Record
    key: str
    at: At | None = None
    # The lookup's default, which the None got past.
    skipped: At | None = None


@dataclass(eq=False)
class Items:
    """A sequence or a set. "layers" is an `nn.Sequential`, and "entries" is a view of a dict."""

    items: tuple[Value | Gap, ...]
    kind: Kind = "tuple"
    # The length and the part size of a split, which decided how many there are.
    cut: tuple[Size, Size] | None = None
    # The memo of `aliases.is_shared`, since nested tuples can share their parts many times over.
    is_shared: bool | None = field(default=None, init=False)


@dataclass(eq=False)
class Dictionary:
    """A dict. Keys that are not strings are encoded by `constants.key_of`."""

    entries: Scope = field(default_factory=dict)
    written: dict[str, Written] = field(default_factory=dict)
    # "open" may have any other key. "spare" is a `**kwargs` that no caller in sight fills.
    rest: Literal["closed", "open", "spare"] = "closed"
    record: Record | None = None
    # Its keys are attributes too.
    is_bag: bool = False
    # What is known of the values under the keys that are not known.
    others: Value = None
    # What makes the value for a missing key, as in a `defaultdict`.
    factory: Value = None
    # The object whose `__dict__` it is.
    owner: Instance | Module | None = None


@dataclass(eq=False)
class Record:
    """Numbers that are written together: the arguments of a call, a dict, constants, or a saved config."""

    kind: Literal["call", "function", "library", "foreign", "mapping", "constants", "flags", "saved"]
    # As messages name it, and as fingerprints do.
    name: str
    label: str = ""
    at: At | None = None
    given: Scope = field(default_factory=dict)
    written: dict[str, Written] = field(default_factory=dict)
    # It may have keys that are not in sight.
    open: bool = False
    cls: Class | None = None
    instance: Instance | None = None
    # A library's own way to load it.
    family: Family | None = None
    # For a config of transformers: what the file holds, and what that builds.
    block: Key | None = None
    attention: Attention | None = None
    # The keys that code set afterwards, and what they held until then.
    changed: Scope = field(default_factory=dict)
    # Nothing in sight builds it so: these are a class's defaults, or a config that only lies nearby.
    assumed: bool = False
    # "paired" is the project's own. "outside" is any checkpoint's, and "guessed" may be one, by its name.
    origin: Literal["paired", "outside", "guessed"] = "paired"
    # The file whose code loaded it. What that file does with it is found when that file is checked.
    loaded_in: Path | None = None
    # The model type, if the code takes only checkpoints of one.
    only_family: str | None = None
    # The keys that its class is known not to keep as attributes.
    dropped: tuple[str, ...] = ()
    # Whether transformers was seen to build a model from it. Only a frozen copy has this set.
    is_built: bool = False
    # False if it was made behind a condition that could not be decided.
    certain: bool = True
    # Whether its geometry comes from a global that another file may change first.
    is_overridden: bool = False


class Deferred(NamedTuple):
    """A call of a constructor that is followed only when the instance is first used."""

    call: Arguments
    # The list of mutations at the time of the call, and its length then.
    mutations: list[Any]
    mark: int
    # How many of the conditions around the call were not decided.
    undecided: int


@dataclass(eq=False)
class Instance:
    cls: Class | None
    fields: Scope = field(default_factory=dict)
    record: Record | None = None
    # Something out of sight may have given it more fields.
    open: bool = False
    # Its constructor was not followed to the end, so its class's values may have been replaced too.
    is_lost: bool = False
    # The call that makes it, while its constructor has not been followed yet.
    pending: Deferred | None = None
    # The instance whose constructor made it.
    parent: Instance | None = None
    unknowns: Scope = field(default_factory=dict)
    # The dict or list that it also is, if its class inherits from one.
    contents: Dictionary | Items | None = None


@dataclass(slots=True, eq=False)
class Layer:
    """A library's layer. Sizes that it takes from its input are None."""

    kind: Literal["linear", "norm", "embedding", "same", "softmax", "rotary", "attention"]
    inputs: Size | None = None
    outputs: Size | None = None
    name: str = ""
    library: ArrayLibrary | None = None


@dataclass(slots=True, eq=False)
class Function:
    node: Definition | ast.Lambda
    # Where it was defined.
    frame: Frame
    owner: Class | None = None
    # The last part of each decorator's name.
    decorators: frozenset[str] = frozenset()
    # The variables that its defaults and decorators name, as they were when it was defined.
    captured: Scope = field(default_factory=dict)
    # What is worked out on first use: each default by its node, and the result of the decorators.
    memo: dict[object, Value] = field(default_factory=dict)
    # "wrapped" has decorators still to apply, "opaque" has one that is not modelled.
    state: Literal["plain", "wrapped", "opaque"] = "plain"
    # For a property, the function that sets it.
    setter: Value = None

    @property
    def name(self) -> str:
        return "" if isinstance(self.node, ast.Lambda) else self.node.name


@dataclass(eq=False)
class Class:
    node: ast.ClassDef
    frame: Frame
    # The rest is filled in when it is first needed.
    lineage: list[Class] = field(default_factory=list)
    foreign_bases: list[str] = field(default_factory=list)
    members: Scope = field(default_factory=dict)
    # Whether a metaclass or a decorator that is not modelled decides what calling it gives.
    is_opaque: bool = False

    @property
    def name(self) -> str:
        return self.node.name


@dataclass(slots=True, eq=False)
class Partial:
    """A callable with its first arguments, such as a bound method."""

    callee: Value
    positional: tuple[Value, ...]
    rest: Arguments | None = None


@dataclass(slots=True, eq=False)
class Imported:
    """A dotted name that has not been looked up, or that a library owns."""

    path: str
    # The module that imports it, until it is known to be no part of the project.
    importer: Module | None = None


@dataclass(slots=True, eq=False)
class Native:
    """A callable that headlint models itself."""

    function: Callable[[Any, Arguments], Value]
    library: ArrayLibrary | None = None


@dataclass(slots=True, eq=False)
class Super:
    of: Instance | Class
    after: Class


class Slice(NamedTuple):
    start: Value
    stop: Value
    step: Value


@dataclass(eq=False)
class Module:
    disk: Path
    variables: Scope = field(default_factory=dict)
    # What stands for each name that is used and never bound, and for each library's name that it rebinds.
    unbound: Scope = field(default_factory=dict)
    starred: list[str] = field(default_factory=list)
    definitions: list[Class | Function] = field(default_factory=list)
    constants: Record | None = None
    library: ArrayLibrary = "torch"
    # The one model that it builds itself, as its classes are named, whatever its configs are annotated as.
    implements: str | None = None
    # One of headlint's own models of a library, in which nothing is the user's to change.
    is_stub: bool = False
    # The file that is being checked, as opposed to one that it imports.
    is_checked: bool = False


@dataclass(slots=True, eq=False)
class Frame:
    module: Module
    piece: Piece
    variables: Scope
    function: Function | None = None
    # What the method was called on.
    receiver: Instance | Class | None = None
    # The frame whose variables it can see.
    outer: Frame | None = None
    call: At | None = None
    # What it may have returned already.
    returned: list[Value] = field(default_factory=list)
    # The scope of each name that it declares `global` or `nonlocal`.
    declared: dict[str, Scope] | None = None
    is_comprehension: bool = False
    # Whether a function or a class that was defined in it can still see its variables.
    is_captured: bool = False

    @property
    def is_class_body(self) -> bool:
        return isinstance(self.receiver, Class) and self.variables is self.receiver.members


@dataclass(slots=True, eq=False)
class Arguments:
    at: At
    positional: list[Value] = field(default_factory=list)
    named: Scope = field(default_factory=dict)
    # Where each is written, by its place from the end or its name.
    places: dict[int | str, Located | Written] = field(default_factory=dict)
    # Whether there are more than these, as `Dictionary.rest` says it. "unseen" is a call that no code makes.
    rest: Literal["closed", "open", "spare", "unseen"] = "closed"
    library: ArrayLibrary | None = None
    # The positional ones with the gaps among them, if there are any.
    spread: tuple[Value | Gap, ...] = ()
    # The object on which a method that is not known is called.
    receiver: Value = None

    def get(self, position: int, *names: str, default: Value = None) -> Value:
        if position < len(self.positional):
            return self.positional[position]
        for name in names:
            if name in self.named:
                return self.named[name]
        return Unknown() if self.rest == "open" else default

    @property
    def values(self) -> list[Value]:
        given = [one.sample if isinstance(one, Gap) else one for one in self.spread] or self.positional
        return [*given, *self.named.values()]

    def written(self, which: int | str) -> Written | None:
        place = self.places.get(which - len(self.positional) if isinstance(which, int) else which)
        if place is None or isinstance(place, Written):
            return place
        frame = self.at.frame
        return Written(At(frame, place), At(frame, place.value if isinstance(place, ast.keyword) else place))


Value: TypeAlias = (
    Size
    | Tensor
    | Unknown
    | Null
    | Items
    | Dictionary
    | Instance
    | Layer
    | Function
    | Class
    | Partial
    | Imported
    | Native
    | Super
    | Slice
    | Module
    | str
    | bool
    | EllipsisType
    | None
)
