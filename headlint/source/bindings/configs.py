"""A saved config as the object, or the dict, that code is given."""

from __future__ import annotations

from headlint.core.document import Key
from headlint.geometry import table
from headlint.geometry.models import Models
from headlint.source import names, records, sizes
from headlint.source.execution import Execution
from headlint.source.interpreter import calls, classes, constructors, objects
from headlint.source.libraries import transformers
from headlint.source.values import (
    Arguments,
    At,
    Class,
    Dictionary,
    Function,
    Gap,
    Instance,
    Items,
    Record,
    Size,
    Unknown,
    Value,
)

Config = Instance | Dictionary

_MOST_ITEMS = 200


def saved(block: Key, models: Models, name: str = "", release: str | None = None) -> Record:
    record = Record("saved", name or block.document.file.disk.name, "loaded config", block=block)
    built = models.of(block.document, release)
    record.attention = next((one for one in built if one.block.path == block.path), None)
    for key, value in list(block.value.items())[: 5 * _MOST_ITEMS]:
        records.enter(record, key, _value(value))
    return record


def _value(value: object) -> Value:
    if isinstance(value, bool | str | None):
        return value
    if isinstance(value, (int, float)):
        return Size(value) if abs(value) < 2**63 else Unknown()
    if isinstance(value, list):
        return Items(tuple(map(_value, value)) if len(value) <= _MOST_ITEMS else (Gap(),), "list")
    if isinstance(value, dict) and len(value) <= _MOST_ITEMS:
        return Dictionary({key: _value(item) for key, item in value.items()}, rest="open")
    return Unknown()


def loaded(run: Execution, record: Record, models: Models, *, raw: bool) -> Config:
    """Return it as a dict if `raw`, and else through its class."""
    return Dictionary(dict(record.given), record=record) if raw else as_object(run, record, models)


def as_object(run: Execution, record: Record, models: Models) -> Instance:
    """As transformers loads it. Of a model type that it does not have, only the saved keys are known."""
    assert record.block
    config = record.instance = Instance(None, dict(record.given), record)
    data, attention = record.block.value, record.attention
    family = table.load(run.environment.release).family(data.get("model_type"))
    if family := (attention.family if attention and attention.family.in_transformers else family):
        transformers.fill(run, config, family)
    for key, value in data.items():
        if isinstance(value, dict) and names.is_config(key) and any(map(names.role_of, value)):
            tower = saved(record.block[key], models, record.name)
            tower.origin, tower.assumed = record.origin, record.assumed
            config.fields[key] = as_object(run, tower, models)
    return config


def accepted(run: Execution, cls: Class) -> tuple[dict[str, bool], bool]:
    """The names that its constructor takes, each with whether it has a default; and if it takes more."""
    maker = objects.member(run, cls, "__init__")
    if isinstance(maker, Function):
        node = maker.node
        listed = list(calls.parameters(node))[1:]
        return {one.arg: default is not None for one, default in listed}, node.args.kwarg is not None
    declared = {name: node.value is not None for name, (_, node) in classes.fields(cls).items()}
    return declared, any(map(transformers.is_config_base, cls.foreign_bases))


def by_role(record: Record, key: str, *, derive: bool = False) -> Value:
    """What a saved config states for the quantity that `key` names, however it spells it."""
    role = names.role_of(key)
    own = role and records.key_for(record, role)
    if own and isinstance(record.given[own], Size):
        return record.given[own]
    built = record.attention.head_dim if role == "head_dim" and record.attention and derive else None
    return sizes.via(Size(built.value), None, record, key) if built else None


def through_class(run: Execution, cls: Class, record: Record | None, *, translate: bool = False) -> Value:
    """An instance with the saved keys that it takes, and its own defaults for the rest."""
    (taken, takes_more), named = accepted(run, cls), {}
    if record:
        named = {key: value for key, value in record.given.items() if key in taken or takes_more}
        for key in taken.keys() - named.keys() if translate else ():
            if value := by_role(record, key):
                named[key] = value
        # A nested config is built by a class that is not known here.
        named |= {
            key: Unknown(key)
            for key in named
            if names.is_config(key) and isinstance(named[key], Dictionary) and not takes_more
        }
    instance = constructors.construct(run, cls, Arguments(At(cls.frame, cls.node), [], named))
    run.build(instance)
    assert instance.record
    instance.record.assumed = record is None or record.assumed
    if record:
        instance.record.block, instance.record.origin = record.block, record.origin
    return instance
