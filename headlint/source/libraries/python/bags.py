"""What holds named values: dicts, attribute bags and dataclasses."""

from __future__ import annotations

from dataclasses import replace

from headlint.source import aliases, provenance, records
from headlint.source.execution import Execution
from headlint.source.interpreter import classes, constructors, objects
from headlint.source.libraries.python import containers
from headlint.source.libraries.registry import FUNCTIONS
from headlint.source.syntax.pieces import Located
from headlint.source.values import (
    UNSET,
    Arguments,
    At,
    Dictionary,
    Gap,
    Instance,
    Items,
    Partial,
    Unknown,
    Value,
    Written,
)

DICTS = "builtins.dict collections.OrderedDict"
BAGS = (
    "types.SimpleNamespace argparse.Namespace easydict.EasyDict addict.Dict munch.Munch box.Box "
    "ml_collections.ConfigDict ml_collections.config_dict.ConfigDict "
    "omegaconf.DictConfig omegaconf.OmegaConf.create"
)
_DEEPEST_COPY = 4


def _dict(run: Execution, call: Arguments) -> Dictionary:
    return provenance.new_mapping(run, containers.as_dictionary(run, call), call.at)


FUNCTIONS("dict collections.OrderedDict")(_dict)


@FUNCTIONS(BAGS)
def _bag(run: Execution, call: Arguments) -> Value:
    made = _dict(run, call)
    made.is_bag = True
    return made


@FUNCTIONS("collections.defaultdict")
def _default_dict(run: Execution, call: Arguments) -> Value:
    made = _dict(run, replace(call, positional=call.positional[1:]))
    made.factory = call.get(0)
    return made


def _copy(run: Execution, at: At, value: Value, depth: int, seen: dict[int, Value]) -> Value:
    """Return a copy that goes `depth` levels down. `seen` keeps what was shared in the original shared."""
    made: Value
    if id(value) in seen:
        return seen[id(value)]
    if isinstance(value, Instance) and value.cls and classes.is_layer(value.cls):
        return value  # It computes the same shapes as the original.
    if isinstance(value, Instance):
        hooks = ("__copy__", "__deepcopy__", "__getstate__", "__setstate__", "__reduce__")
        if value.cls and (
            value.cls.is_opaque or any(classes.member(run, value.cls, one) is not UNSET for one in hooks)
        ):
            return aliases.maybe(value, aliases.part_of(value))
        run.build(value)
        made = records.copy_of(value, at)
        run.created(made.fields, vars(made))
        made.contents = made.contents and _copy(run, at, made.contents, depth, seen)  # type: ignore[assignment]
    elif isinstance(value, (Items, Dictionary)):
        made = containers.copied(run, Arguments(at, [value]))
    else:
        is_alias = isinstance(value, Unknown) and aliases.is_shared(value) and value.options
        return aliases.maybe(aliases.part_of(value) if depth == 1 else None) if is_alias else value
    seen[id(value)] = made

    def inner(part: Value) -> Value:
        if not aliases.is_shared(part) or aliases.is_optional(part):
            return part
        return _copy(run, at, part, depth + 1, seen) if depth <= _DEEPEST_COPY else Unknown()

    if depth > 1 and isinstance(made, Items):
        made.items = tuple(one if isinstance(one, Gap) else inner(one) for one in made.items)
    elif depth > 1 and isinstance(made, (Dictionary, Instance)):
        place = made.entries if isinstance(made, Dictionary) else made.fields
        place.update({key: inner(one) for key, one in place.items()})
    return made


FUNCTIONS("copy.copy")(lambda run, call: _copy(run, call.at, call.get(0), 1, {}))
FUNCTIONS("copy.deepcopy omegaconf.OmegaConf.to_container")(
    lambda run, call: _copy(run, call.at, call.get(0), 2, {})
)


@FUNCTIONS("dataclasses.asdict")
def _as_dict(run: Execution, call: Arguments) -> Value:
    value = call.get(0)
    if not isinstance(value, Instance) or not value.cls or call.named:
        return Unknown()
    view, declared = objects.view_of(run, value), classes.fields(value.cls)
    kept = {
        key: Unknown(key) if aliases.is_shared(one) else one
        for key, one in view.entries.items()
        if key in declared
    }
    run.created(kept)
    return Dictionary(kept, view.written, "closed" if len(kept) == len(declared) else "open", value.record)


@FUNCTIONS("dataclasses.replace")
def _replace(run: Execution, call: Arguments) -> Value:
    original = call.get(0)
    if not isinstance(original, Instance) or not original.cls:
        return aliases.maybe(aliases.part_of(original))
    view = objects.view_of(run, original)
    kept = {key: view.entries.get(key, Unknown(key)) for key in classes.fields(original.cls)}
    places: dict[int | str, Located | Written] = dict(view.written.items())
    for key in kept if call.rest == "open" else kept.keys() & call.named.keys():
        run.supersede(key, kept[key], call.named.get(key))
    earlier = Partial(original.cls, (), Arguments(call.at, [], kept, places))
    return run.call(earlier, replace(call, positional=[]))


@FUNCTIONS("dataclasses.field pydantic.Field attr.ib attr.field attrs.field flax.struct.field")
def _field(run: Execution, call: Arguments) -> Value:
    default = call.get(0, "default", default=...)
    options = {key: value for key, value in call.named.items() if key != "default"}
    return Unknown(constructors.FIELD, options | {"default": Unknown() if default is ... else default})
