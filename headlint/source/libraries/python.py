"""Python's built-ins and standard library, and the small packages that hold settings."""

from __future__ import annotations

from functools import partial

from headlint.source import names, records, sequences, shapes, sizes
from headlint.source.events import Fallback, Naming
from headlint.source.execution import UNSET, Execution
from headlint.source.interpreter import branches, expressions, objects, operators
from headlint.source.libraries import containers, transformers
from headlint.source.libraries.registry import Registry, first
from headlint.source.syntax.pieces import Located
from headlint.source.values import (
    Arguments,
    Class,
    Dictionary,
    Function,
    Gap,
    Imported,
    Instance,
    Items,
    Layer,
    Null,
    Partial,
    Size,
    Super,
    Tensor,
    Unknown,
    Value,
    Written,
)

FUNCTIONS = Registry()

_TYPES: dict[type, str] = {
    str: "str",
    Tensor: "Tensor",
    Dictionary: "dict",
    Instance: "",
    Null: "None",
    type(None): "None",
}
_BUILT_IN = {"int", "float", "str", "list", "tuple", "dict", "Tensor"}

FUNCTIONS(
    "open pathlib.Path os.path.abspath torch.compile jax.jit mlx.core.compile torch.Size torch.nn.Parameter"
)(first)


@FUNCTIONS("print repr type id logging.info logging.warning warnings.warn ValueError")
def _shown(run: Execution, call: Arguments) -> Value:
    for value in call.positional:
        run.show(value)
    return Unknown()


@FUNCTIONS("str os.fspath")
def _str(run: Execution, call: Arguments) -> Value:
    return operators.concatenated([call.get(0)])


@FUNCTIONS("os.path.join")
def _join(run: Execution, call: Arguments) -> Value:
    return operators.concatenated([part for one in call.positional for part in ("/", one)][1:] or [None])


@FUNCTIONS("os.path.dirname")
def _folder(run: Execution, call: Arguments) -> Value:
    path = call.get(0)
    return run.method(path, "parent") if isinstance(path, str) else Unknown()


@FUNCTIONS("os.environ.get os.getenv")
def _environment(run: Execution, call: Arguments) -> Value:
    """The default is what a plain run has."""
    value, written = call.get(1, "default"), call.written(1)
    if isinstance(value, str) and value.isdecimal() and len(value) < 20 and written:
        return Size(int(value), at=written.value)
    return value if isinstance(value, Size) else Unknown(usually=value if isinstance(value, str) else None)


@FUNCTIONS("json.load json.loads")
def _load(run: Execution, call: Arguments) -> Value:
    path = call.get(0)
    name = path if isinstance(path, str) else path.name if isinstance(path, Unknown) else ""
    is_config = name.rpartition("/")[2].lstrip("*") in ("config.json", "params.json")
    return run.surroundings.checkpoint(run, path, raw=True) if is_config else Unknown()


@FUNCTIONS("typing.cast")
def _cast(run: Execution, call: Arguments) -> Value:
    return call.get(1)


def _of_numbers(op: str, run: Execution, call: Arguments) -> Value:
    given = call.positional
    if op in ("max", "min") and len(given) == 1:
        given = sequences.exactly(given[0]) or []
    for value in given:
        if isinstance(value, Null):
            run.lacks_value(call.at, value)
    if (
        not given
        or call.named
        or (op in ("int", "float")) != (len(given) == 1)
        or isinstance(given[0], str | Tensor)
    ):
        return Unknown()
    operands = [shapes.as_size(one) for one in given]
    known = [found for one in operands if (found := sizes.number(one)) is not None]
    if op in ("max", "min") and len(known) == len(operands):
        return operands[known.index(sizes.OPERATORS[op](known))]
    return sizes.compute(op, *operands, at=call.at)


for _op in ("int", "float", "max", "min"):
    FUNCTIONS(_op)(partial(_of_numbers, _op))


@FUNCTIONS("math.sqrt math.pow pow")
def _root(run: Execution, call: Arguments) -> Value:
    found = operators.binary(run, "**", call.get(0), call.get(1, default=Size(0.5)), call.at)
    return shapes.as_size(found)


@FUNCTIONS("math.floor math.ceil round abs")
def _rounded(run: Execution, call: Arguments) -> Value:
    value = call.get(0)
    known = sizes.number(value) if isinstance(value, Size) else None
    exact = isinstance(value, Size) and known is not None and known >= 0 and known == int(known)
    return sizes.compute("int", shapes.as_size(value), at=call.at) if exact else Unknown()


@FUNCTIONS("divmod")
def _divmod(run: Execution, call: Arguments) -> Value:
    return Items(
        tuple(operators.binary(run, sign, call.get(0), call.get(1), call.at) for sign in ("//", "%"))
    )


def _folded(sign: str, run: Execution, call: Arguments) -> Value:
    items = sequences.exactly(call.get(0)) if len(call.positional) == 1 else None
    total = items[0] if items else Unknown()
    for item in items[1:] if items else ():
        total = operators.binary(run, sign, total, item, call.at)
    return total


FUNCTIONS("sum")(partial(_folded, "+"))
FUNCTIONS("math.prod")(partial(_folded, "*"))


@FUNCTIONS("bool")
def _bool(run: Execution, call: Arguments) -> Value:
    verdict = branches.truth(run, call.get(0))
    return Unknown() if verdict is None else verdict


def _quantified(deciding: bool, run: Execution, call: Arguments) -> Value:
    verdicts = {
        None if isinstance(one, Gap) else branches.truth(run, one) for one in sequences.listed(call.get(0))
    }
    return deciding if deciding in verdicts else Unknown() if None in verdicts else not deciding


FUNCTIONS("any")(partial(_quantified, True))
FUNCTIONS("all")(partial(_quantified, False))


@FUNCTIONS("len")
def _len(run: Execution, call: Arguments) -> Value:
    value = call.get(0)
    if isinstance(value, Tensor):
        return sequences.item(shapes.shape_of(shapes.as_tensor(value)).items, 0)
    items = sequences.listed(value)
    return sizes.symbol() if Gap in map(type, items) else Size(len(items))


@FUNCTIONS("range")
def _range(run: Execution, call: Arguments) -> Value:
    bounds = [found for one in call.positional if (found := sizes.whole(one)) is not None]
    if len(bounds) < len(call.positional) or not 1 <= len(bounds) <= 3 or bounds[2:] == [0]:
        return Items((Size(0), Gap()) if len(call.positional) == 1 else (Gap(),))
    run.log.operands += [one for one in call.positional if isinstance(one, Size)]
    numbers = range(*bounds)
    return Items(sequences.bounded(map(Size, numbers[: sequences.LONGEST + 1])), "range")


@FUNCTIONS("tuple")
def _tuple(run: Execution, call: Arguments) -> Value:
    return Items(expressions.iterated(call.get(0)) if call.positional else ())


@FUNCTIONS("list set frozenset iter")
def _list(run: Execution, call: Arguments) -> Value:
    return Items(expressions.iterated(call.get(0)) if call.positional else (), "list")


@FUNCTIONS("reversed")
def _reversed(run: Execution, call: Arguments) -> Value:
    return Items(expressions.iterated(call.get(0))[::-1])


def _zipped(runs: list[sequences.Run]) -> list[tuple[Value, ...] | Gap]:
    known = [sequences.leading(items) for items in runs]
    rows: list[tuple[Value, ...] | Gap] = list(zip(*known, strict=False))
    ends = any(len(items) == len(rows) == len(front) for items, front in zip(runs, known, strict=True))
    return rows if ends else [*rows, Gap()]


@FUNCTIONS("zip")
def _zip(run: Execution, call: Arguments) -> Value:
    rows = (
        _zipped([expressions.iterated(one) for one in call.positional]) if call.rest == "closed" else [Gap()]
    )
    return Items(tuple(row if isinstance(row, Gap) else Items(row) for row in rows))


@FUNCTIONS("enumerate")
def _enumerate(run: Execution, call: Arguments) -> Value:
    start = sizes.whole(call.get(1, "start", default=Size(0))) or 0
    rows = enumerate(_zipped([expressions.iterated(call.get(0))]), start)
    kind = getattr(call.get(0), "kind", "tuple")
    return Items(
        tuple(row if isinstance(row, Gap) else Items((Size(n), *row)) for n, row in rows),
        "range" if kind == "range" else "tuple",
    )


@FUNCTIONS("map")
def _map(run: Execution, call: Arguments) -> Value:
    rows = _zipped([expressions.iterated(one) for one in call.positional[1:]])
    return Items(
        tuple(row if isinstance(row, Gap) else run.invoke(call.get(0), call.at, *row) for row in rows)
    )


@FUNCTIONS("dict collections.OrderedDict")
def _dict(run: Execution, call: Arguments) -> Value:
    made = containers.as_dictionary(run, call)
    for key, place in made.written.items():
        if isinstance(made.entries.get(key), Size | Items):
            run.log.namings.append(Naming(key, made.entries[key], place.value))
    if any(names.role_of(key) in ("heads", "kv_heads") for key in made.entries):
        records.of_mapping(run, made, call.at)
    return made


@FUNCTIONS(
    "types.SimpleNamespace argparse.Namespace easydict.EasyDict addict.Dict munch.Munch box.Box "
    "ml_collections.ConfigDict ml_collections.config_dict.ConfigDict "
    "omegaconf.DictConfig omegaconf.OmegaConf.create"
)
def _bag(run: Execution, call: Arguments) -> Value:
    made = _dict(run, call)
    assert isinstance(made, Dictionary)
    made.is_bag = True
    return made


@FUNCTIONS("copy.copy copy.deepcopy")
def _copy(run: Execution, call: Arguments) -> Value:
    value = call.get(0)
    if isinstance(value, Instance) and not (
        value.cls and objects.member(run, value.cls, "forward") is not UNSET
    ):
        run.build(value)
        return transformers.copy_of(value, call.at)
    return Items(value.items, value.kind) if isinstance(value, Items) else containers.copied(run, call)


@FUNCTIONS("vars dataclasses.asdict")
def _vars(run: Execution, call: Arguments) -> Value:
    value = call.get(0)
    if isinstance(value, Instance):
        run.build(value)
        return Dictionary(dict(value.fields), rest="open" if value.open else "closed", record=value.record)
    return value if isinstance(value, Dictionary) else Unknown()


@FUNCTIONS("dataclasses.replace")
def _replace(run: Execution, call: Arguments) -> Value:
    original = call.get(0)
    if not isinstance(original, Instance) or not original.cls:
        return Unknown()
    run.build(original)
    kept = {key: original.fields.get(key) for key in original.record.given} if original.record else {}
    places: dict[int | str, Located | Written] = dict(
        original.record.written.items() if original.record else ()
    )
    places |= call.places
    return run.call(original.cls, Arguments(call.at, [], kept | call.named, places, call.rest))


@FUNCTIONS("dataclasses.field pydantic.Field attr.ib attrs.field flax.struct.field")
def _field(run: Execution, call: Arguments) -> Value:
    if factory := call.named.get("default_factory"):
        return run.invoke(factory, call.at)
    default = call.get(0, "default", default=...)
    return Unknown() if default is ... else default


@FUNCTIONS("functools.partial")
def _partial(run: Execution, call: Arguments) -> Value:
    return Unknown() if call.spread else Partial(call.get(0), tuple(call.positional[1:]), call)


@FUNCTIONS("torch.utils.checkpoint.checkpoint")
def _checkpoint(run: Execution, call: Arguments) -> Value:
    return Unknown() if call.spread else run.invoke(call.get(0), call.at, *call.positional[1:])


@FUNCTIONS("types.MethodType")
def _method(run: Execution, call: Arguments) -> Value:
    return Partial(call.get(0), (call.get(1),))


@FUNCTIONS("super")
def _super(run: Execution, call: Arguments) -> Value:
    frame = run.frame
    after = call.get(0) if call.positional else frame.function and frame.function.owner
    return Super(frame.receiver, after) if frame.receiver and isinstance(after, Class) else Unknown()


def _look(run: Execution, call: Arguments, default: Value) -> Value:
    owner, name = call.get(0), call.get(1)
    if not isinstance(name, str):
        return Unknown()
    if isinstance(owner, Unknown):
        owner = run.surroundings.config_behind(run, owner, name) or owner
    found = run.attribute(owner, name, call.at) if owner is not None else UNSET
    if found is UNSET and (record := getattr(owner, "record", None)):
        run.log.fallbacks.append(Fallback(record, name, call.at, default))
    return found


@FUNCTIONS("getattr")
def _getattr(run: Execution, call: Arguments) -> Value:
    default = call.get(2) if len(call.positional) > 2 else Unknown()
    return containers.found_or(_look(run, call, default), default, call, 2)


@FUNCTIONS("hasattr")
def _hasattr(run: Execution, call: Arguments) -> Value:
    found, owner = _look(run, call, None), call.get(0)
    is_set = not isinstance(found, Unknown) or (isinstance(owner, Instance) and call.get(1) in owner.fields)
    return found is not UNSET if is_set else Unknown()


@FUNCTIONS("setattr object.__setattr__")
def _setattr(run: Execution, call: Arguments) -> Value:
    owner, name = call.get(0), call.get(1)
    if isinstance(name, str):
        objects.set_attribute(run, owner, name, call.get(2), call.written(2) or Written(call.at, call.at))
    elif isinstance(owner, Instance):
        owner.open = True
    return None


@FUNCTIONS("callable")
def _callable(run: Execution, call: Arguments) -> Value:
    value = call.get(0)
    if isinstance(value, Function | Class | Partial | Layer):
        return True
    return False if isinstance(value, Size | Null | Tensor | Items | str | bool | None) else Unknown()


@FUNCTIONS("isinstance")
def _isinstance(run: Execution, call: Arguments) -> Value:
    value, wanted = call.get(0), call.get(1)
    if record := getattr(value, "record", None):
        run.consult(record, "model_type")
    verdicts = {
        _is_a(run, value, kind)
        for kind in (sequences.listed(wanted) if isinstance(wanted, Items) else [wanted])
    }
    return True if True in verdicts else Unknown() if None in verdicts else False


def _is_a(run: Execution, value: Value, kind: Value | Gap) -> bool | None:
    if isinstance(kind, Class):
        if isinstance(value, Instance) and value.cls:
            return any(one.node is kind.node for one in value.cls.lineage) or (
                None if value.record and value.record.assumed else False
            )
        return False if _type_of(value) not in (None, "", "dict") else None
    if not isinstance(kind, Imported):
        return None
    name = kind.path.rpartition(".")[2]
    own = _type_of(value)
    if own is None or (name not in _BUILT_IN and own != "None"):
        return None
    return name == own


def _type_of(value: Value) -> str | None:
    if isinstance(value, Size):
        return None if (known := sizes.number(value)) is None else type(known).__name__
    if isinstance(value, Items):
        return "tuple" if value.kind == "tuple" else "list"
    return _TYPES.get(type(value))
