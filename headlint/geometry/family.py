"""How one loader reads geometry: a measured transformers family, a training framework, or a class in code."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from headlint.core.document import Document
from headlint.core.text import Span

Role = Literal[
    "width",
    "heads",
    "kv_heads",
    "head_dim",
    "layers",
    "value_dim",
    # Latent attention: the two parts of a query head, and the size of the compressed cache.
    "nope_dim",
    "rope_dim",
    "kv_rank",
    "rotary_fraction",
    "rotary_dim",
    "rotary_sections",
    # A flag for one KV head, and a flag under which the KV count wins over it.
    "multi_query",
    "kv_count_wins",
    "window",
    # The softmax scale itself, or the number whose inverse square root it is.
    "scale",
    "scale_base",
]

# When a fault shows: reading the config, building the model, or its first forward pass.
Stage = Literal["config", "build", "forward"]

# As a message says them: "<left> must <relation> <right>".
RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "divide": lambda left, right: right % left == 0,
    "be at most": lambda left, right: left <= right,
    "equal": lambda left, right: left == right,
}
# A constant, a role, or some other key and its default (a number, a role, or None if it is not known).
# With a role as a third item, it is that role divided by the key: rounded down, but not to zero.
Factor = int | Role | Sequence[Any]


class Override(NamedTuple):
    """A key that sets a quantity for one kind of layer only, such as `global_head_dim`."""

    layer_kind: str
    role: Role
    key: str
    default: int | None = None
    # A flag that must be true for the key to count.
    gate: str | None = None


class Tie(NamedTuple):
    """A relation that must hold between two products."""

    left: Sequence[Factor]
    relation: str
    right: Sequence[Factor]
    stage: Stage = "forward"
    # Keys that can lift it, each with the values (for a list, the items) under which it was seen to bind.
    given: Mapping[str, Sequence[object]] = {}
    # Whether it binds only if some layer has another mixer in place of this attention.
    hybrid: bool = False
    # Whether the right side may always be 1.
    broadcasts: bool = False


class Tower(NamedTuple):
    """A nested config. Presets are values that its parent puts in place of the tower's own defaults."""

    family: str
    # Whether the block's own `model_type` picks another family.
    open: bool = False
    preset: Mapping[str, Any] = {}
    # None if no tower is built when the block is absent.
    preset_when_absent: Mapping[str, Any] | None = None
    # The parent's own keys that reach the tower when the block is absent.
    flat_keys: Sequence[str] = ()
    # Whether the parent builds only the encoder of an encoder-decoder.
    encoder_only: bool = False
    # Per `model_type` that the parent takes for another, the family that it builds.
    renames: Mapping[str, str] = {}


@dataclass(frozen=True)
class Stack:
    """One set of attention layers with its own keys, such as a decoder."""

    # Per role, the spellings that are read, the winner first. Dots reach into nested blocks.
    keys: Mapping[Role, Sequence[str]]
    name: str = ""
    # Per role, the spelling to add when none is written, if that is not the winner.
    usual: Mapping[Role, str] = field(default_factory=dict, kw_only=True)
    # Per role, the number used when no key is written. Without one, KV heads and head size are derived.
    defaults: Mapping[Role, Any] = field(default_factory=dict)
    # Names from `needs.NEEDS` that must hold, and when it shows that one does not.
    needs: Mapping[str, Stage] = field(default_factory=dict)
    # Per role, what is taken besides a count: "null", "zero", "negative", "float", "string", "list".
    # Null, zero and negative then mean "derive it". An unlisted role follows `entries.USUALLY_TAKEN`.
    takes: Mapping[Role, Sequence[str]] = field(default_factory=dict)
    # Whether queries and keys are rotated; None if only the keys of the config can tell.
    rotary: bool | None = None
    # Whether the whole head is rotated, whatever the fraction, under a rotary block that scales nothing.
    fraction_needs_scaling: bool = False
    # Whether keys and values are kept between tokens; None if unknown.
    caches: bool | None = None
    # Per role, the kinds of value that the config class itself refuses.
    validates: Mapping[Role, Sequence[str]] = field(default_factory=dict)
    # What the loaded config holds for an unwritten head size or KV count: a number ("filled")
    # or None ("none"). For a role that is not listed it has no such attribute.
    # A value size is listed as filled if it is then width / heads, and not the head size.
    unset: Mapping[Role, str] = field(default_factory=dict)
    # A derived head size is this many times width / heads.
    head_factor: int = 1
    # Keys that size a projection as a share of the width, with their defaults.
    shares: Mapping[str, float] = field(default_factory=dict)
    # Each layer that the config counts is this many attention layers.
    layer_factor: int = 1
    # Lists are per stage, and each stage is twice as wide as the one before.
    doubles_width: bool = False
    # The kinds of layer, repeated, when the config does not list them.
    layer_pattern: Sequence[str] = ()
    # Whether a model too shallow for that pattern to reach attention gets it in its last layer.
    always_attends: bool = False
    # With fewer layers than this none of them attends, unless one of these flags is false.
    attends_from: tuple[int, Sequence[str]] = (0, ())
    overrides: Sequence[Override] = ()
    ties: Sequence[Tie] = ()
    # Per need, the names from `needs.WAIVERS` of the corners in which the loader gets by without it.
    waivers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Keys that the loader knows and does not read here, with their role and a clause that says when.
    ignored: Mapping[str, tuple[Role, str]] = field(default_factory=dict)
    # Whether "32" is read as 32.
    coerces: bool = False
    # False if the keys were recognised by names that often mean something else. Nothing is an error then.
    certain: bool = True
    # Where the project's code was seen to refuse these numbers.
    refused_at: Span | None = None
    # What it refuses there, if that is none of the `needs`.
    conflict: str = ""


@dataclass(frozen=True)
class Family:
    """The stacks and towers that one loader builds."""

    name: str
    stacks: Sequence[Stack]
    # As messages name it: "transformers 5.27.1", "Megatron-LM". Empty when the loader is unknown.
    loader: str = ""
    # True if `keys` lists all that the loader reads, so that any other geometry key is ignored.
    complete: bool = False
    # True if it was measured through a forward pass, so that what it was not seen to refuse does run.
    ran: bool = False
    towers: Mapping[str, Tower] = field(default_factory=dict)
    # Keys that look like geometry and that the loader reads for something else.
    other_keys: Sequence[str] = ()
    # Per list that must have one item for each layer, when a shorter and a longer one fail.
    per_layer: Mapping[str, Sequence[Stage | None]] = field(default_factory=dict)
    # Per key whose presence makes `AutoConfig` load the file as another family, that family.
    becomes: Mapping[str, str] = field(default_factory=dict)
    # True if it comes from a measured table, so that `name` is a `model_type`.
    in_transformers: bool = False
    # The version of transformers and the name under which the rotary table may have it.
    measured_as: tuple[str, str] | None = None


@dataclass(frozen=True, eq=False)
class LoadedDocument(Document):
    """A document whose reader saw who loads it, which the keys alone would not show."""

    family: Family | None = None
    # Whether code that writes this config was seen to hand it to a model class of transformers.
    is_built: bool = False
    # Whether its numbers are defaults that another Python file may change before they are used.
    is_overridden: bool = False
