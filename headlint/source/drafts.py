"""Notices geometry that is written in code. `documents` turns it into what the config rules judge."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from headlint.core.document import ABSENT
from headlint.geometry.family import Family, Stack
from headlint.source import configs, documents, names, records
from headlint.source.frames import Frame
from headlint.source.parsing import At, Node
from headlint.source.values import OPAQUE, Arguments, Draft, Imported, Number, Record, Value, Written, count

UNNAMED = "this dict"
_MOST_CASES = 100
# Their attention layers are given the size of one head, so no width has to divide by the heads.
_SIZED_PER_HEAD = ("keras.", "tensorflow.", "torch_geometric.", "dgl.")


def _torch(name: str, width: str, heads: str, **defaults: int) -> Family:
    stack = Stack(
        {"width": (width,), "heads": (heads,)},
        defaults={"width": defaults[width], "heads": defaults[heads]} if defaults else {},
        needs={"even-split-always": "build"},
        rotary=False,
        caches=False,
    )
    return Family(f"nn.{name}", [stack], "PyTorch")


# Each takes the width first and the heads second.
_TORCH = {
    "MultiheadAttention": _torch("MultiheadAttention", "embed_dim", "num_heads"),
    "TransformerEncoderLayer": _torch("TransformerEncoderLayer", "d_model", "nhead"),
    "TransformerDecoderLayer": _torch("TransformerDecoderLayer", "d_model", "nhead"),
    "Transformer": _torch("Transformer", "d_model", "nhead", d_model=512, nhead=8),
}


def start(frame: Frame, record: Record, draft: Draft) -> None:
    if frame.is_checked and not record.draft:
        draft.scope = frame.scope
        record.draft = draft
        frame.analysis.drafted.append(record)


def withdraw(*values: Value) -> None:
    """These are parts of something else, and are judged with it."""
    for value in values:
        if isinstance(value, Record) and value.draft and value.draft.kind == "mapping":
            value.draft.withdrawn = True


def excuse(value: Value, depth: int = 0) -> None:
    """`value` goes into code that is meant to raise, so its geometry is wrong on purpose."""
    if isinstance(value, Record) and value.draft:
        value.draft.withdrawn = True
    if depth < 3:
        parts: Iterable[Value] = value if isinstance(value, tuple) else ()
        if isinstance(value, Number):
            parts = [factor.owner for factor in value.factors]
        elif isinstance(value, Record):
            parts = [one for one in value.fields.values() if isinstance(one, Record)]
        for part in islice(parts, _MOST_CASES):
            excuse(part, depth + 1)


def name(record: Record, variable: str) -> None:
    """A dict is known by the variable that first holds it, and those inside it by their keys."""
    if record.name == UNNAMED and variable:
        record.name = f"`{variable}`"
        if record.draft:
            record.draft.label = variable
        for key, value in record.fields.items():
            if isinstance(value, Record):
                name(value, f"{variable}.{key}")


def merge(record: Record, other: Value) -> None:
    if isinstance(other, Record):
        record.fields |= other.fields
        record.written |= other.written
        record.open |= other.open
    else:
        record.open = True


def from_arguments(arguments: Arguments) -> Record:
    record = Record("dict", UNNAMED, open=arguments.open)
    for value, _ in arguments.positional:
        merge(record, value)
    for key, (value, place) in arguments.named.items():
        record.fields[key], record.written[key] = value, place
    return record


def mapping(frame: Frame, record: Record, at: At) -> None:
    """A dict literal, or `dict(...)`."""
    if any(names.role_of(key) in ("width", "heads") or key == "model_type" for key in record.fields):
        start(frame, record, Draft("mapping", at))
        if isinstance(record.fields.get("model_type"), str):
            withdraw(*record.fields.values())


def constant(frame: Frame, target: Node, value: Number) -> Value:
    """A module constant that is named for a quantity."""
    record, at = frame.module.constants, frame.at(target)
    key = at.span.text.lower().lstrip("_")
    # A script that sets a name twice describes several models, and which values go together is unknown.
    if key in record.given:
        record = frame.module.constants = configs.copy(record)
        record.open = True
    value = record.given[key] = records.argument(value, key, record, at)
    if isinstance(value.origin, At) and value.factors[0].owner is record:
        record.written[key] = Written(at, value.origin)
        if not record.open:
            start(frame, record, Draft("constants", at, "constants"))
    return value


def command_line(frame: Frame, method: str, arguments: Arguments, at: At) -> Value:
    """`add_argument` and `parse_args`: the defaults are the geometry of a plain run."""
    if method != "add_argument":
        found = configs.copy(frame.parser) if frame.parser else configs.unknown()
        return found if method == "parse_args" else (found, OPAQUE)
    flags = [one for one in arguments.positional if isinstance(one[0], str) and one[0].startswith("--")]
    if not flags:
        return OPAQUE
    key = flags[0][0][2:].replace("-", "_")
    key = dest if isinstance(dest := arguments.keyword("dest"), str) else key
    if frame.parser is None or key in frame.parser.fields:  # A flag that comes again is another parser's.
        frame.parser = Record("config", "the argument parser", open=False)
        start(frame, frame.parser, Draft("flags", at, "arguments"))
    value, place = arguments.named.get("default", (OPAQUE, None))
    if isinstance(value, str) and value.isdecimal() and len(value) < 20:
        value = Number(int(value))
    if place is None and names.role_of(key) in records.LOOKED_UP and "required" not in arguments.named:
        value = None
    frame.parser.fields[key] = value
    if place:
        frame.parser.written[key] = Written(flags[0][1].value, place.value)
    return OPAQUE


def construction(frame: Frame, record: Record, arguments: Arguments, at: At) -> None:
    """A call of a local class."""
    assert record.cls
    withdraw(*arguments.spread)
    start(frame, record, Draft("call", at, record.cls.name))
    if record.draft and record.kind == "config":
        frame.analysis.presets.append(record)


def replaced(frame: Frame, original: Record, arguments: Arguments, at: At) -> Record:
    """`dataclasses.replace`."""
    record = configs.copy(original)
    for key, (value, place) in arguments.named.items():
        record.fields[key] = record.given[key] = value
        record.written[key] = place
    record.open |= arguments.open
    if record.cls and not arguments.open and any(map(names.role_of, arguments.named)):
        construction(frame, record, arguments, at)
    return record


def loaded(frame: Frame, record: Record, at: At) -> None:
    start(frame, record, Draft("loaded", at, "loaded config", inherited=dict(record.fields)))


def library_call(frame: Frame, callee: Imported, arguments: Arguments, at: At) -> Value:
    """A class of PyTorch or transformers that takes geometry, or else `ABSENT`."""
    if callee.path.startswith("torch.nn.") and callee.name in _TORCH:
        _torch_call(frame, _TORCH[callee.name], arguments, at)
        return OPAQUE
    if callee.path.startswith(_SIZED_PER_HEAD):
        _place_heads(frame, *arguments.values())
    model_type = configs.model_type_of(frame, callee)
    if callee.path == "transformers.AutoConfig.for_model" and isinstance(arguments.value(0), str):
        model_type = arguments.positional.pop(0)[0]
    if model_type is None:
        return ABSENT
    given = from_arguments(
        Arguments(named=arguments.named, open=arguments.open or bool(arguments.positional))
    )
    withdraw(*arguments.spread, *given.fields.values())
    given.fields["model_type"] = model_type
    record = configs.from_family(frame, callee.name, documents.data_of(given))
    merge(record, given)
    # A None that the class fills in does not stay None.
    filled = configs.from_family(frame, callee.name, documents.data_of(given)).fields
    record.fields |= {key: filled[key] for key in filled if record.fields[key] is None}
    start(frame, record, Draft("call", at, callee.name, inherited=dict(record.fields)))
    return record


def _torch_call(frame: Frame, family: Family, arguments: Arguments, at: At) -> None:
    keys = family.stacks[0].keys
    record = Record("dict", open=arguments.open or ... in arguments.values())
    for position, role in enumerate(("width", "heads")):
        key = keys[role][0]  # type: ignore[index]
        if found := arguments.find(position, key):
            record.fields[key], record.written[key] = found
    withdraw(*arguments.spread)
    owners = {
        value.factors[0].owner
        if isinstance(value, Number) and len(value.factors) == value.times == 1
        else None
        for value in record.fields.values()
    }
    owner = owners.pop() if len(owners) == 1 and len(record.fields) == 2 else None
    width = record.fields.get(keys["width"][0])
    # The numbers are those of the class around the call, and are reported where that class gets them.
    if owner and owner.draft and owner.cls and width and width.power("width") and not frame.expects_failure:
        if not frame.unsure or frame.depth <= 1:
            owner.needs.add("even-split-always")
        owner.split = width.factors[0].key
    elif all(
        count(value) or not isinstance(value, Number) or value.value is not None
        for value in record.fields.values()
    ):
        start(frame, record, Draft("call", at, family.name, family))
        if record.draft and count(width):
            _place_heads(frame, record.fields.get(keys["heads"][0]))


def _place_heads(frame: Frame, *values: Value) -> None:
    for value in values:
        if isinstance(value, Number) and value.is_product(heads=1) and isinstance(value.origin, At):
            frame.analysis.placed_heads.add(value.origin.node)


def unknown_call(frame: Frame, callee: str, arguments: Arguments, at: At) -> None:
    """A class whose source is not at hand. Only what the call writes is known."""
    if any(names.role_of(key) == "heads" for key in arguments.named):
        record = from_arguments(Arguments(named=arguments.named, open=True))
        withdraw(*arguments.spread)
        start(frame, record, Draft("foreign", at, callee))
