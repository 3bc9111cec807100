"""transformers' config classes, and the calls that load or build one."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

from headlint.geometry import table
from headlint.geometry.family import Family
from headlint.geometry.rope_table import behaviour_of
from headlint.geometry.spellings import CORE_ROLES
from headlint.source import config_uses, names, records, sizes
from headlint.source.execution import UNSET, Execution
from headlint.source.interpreter import objects
from headlint.source.libraries.python import containers
from headlint.source.libraries.registry import Registry, first
from headlint.source.values import (
    Arguments,
    Class,
    Dictionary,
    Imported,
    Instance,
    Items,
    Native,
    Null,
    Partial,
    Record,
    Size,
    Unknown,
    Value,
    Written,
)

_OF_CONFIGS = Registry()


def family_in(run: Execution, model: str) -> Family | None:
    """The one that a model's name ends with, since an engine calls its Llama `FlashLlama`."""
    endings = (model[match.start() :] for match in re.finditer("^|(?<=[a-z])[A-Z]", model))
    return next(filter(None, (family_at(run, f"transformers.{one}Config") for one in endings)), None)


def is_config_base(path: str) -> bool:
    return path.startswith("transformers.") and names.is_config_class(path)


def family_at(run: Execution, path: str) -> Family | None:
    is_ours = path.startswith("transformers.")
    return family_of_class(path.rpartition(".")[2], run.environment.release) if is_ours else None


def family_of_class(name: str, release: str | None) -> Family | None:
    """Return the family of one of transformers' config classes, or of a model class by its name."""
    measured = table.load(release)
    stem = re.sub(r"(?:Config|For[A-Z]\w*|(?:LMHead|PreTrained)?Model)$", "", name)
    return measured.family(measured.model_type_of(f"{stem}Config"))


def callable_at(run: Execution, path: str) -> Value:
    owner, _, name = path.rpartition(".")
    if "ALL_ATTENTION_FUNCTIONS" in owner:
        return Native(_interface)
    if name == "from_pretrained" and re.search(r"(?<!Generation)Config$|Model\w*$|For[A-Z]\w*$", owner):
        return Native(partial(_from_pretrained, owner))
    if name == "get_config_dict":
        return Native(_config_dict)
    if name == "DistributedConfig":
        return Native(containers.as_dictionary)
    if path.endswith("AutoConfig.for_model"):
        return Native(_for_model)
    if name in ("_from_config", "from_config") or re.search(r"Model$|For[A-Z]\w*$", name):
        return Native(partial(_model, owner if name.endswith("config") else path))
    family = (
        family_at(run, owner if name == "from_dict" else path)
        if is_config_base(path) or name == "from_dict"
        else None
    )
    return (
        Native(partial(_config, family, (owner if name == "from_dict" else path).rpartition(".")[2]))
        if family
        else None
    )


def _interface(run: Execution, call: Arguments) -> Value:
    return call.get(1) or Native(_any_kernel)


def _any_kernel(run: Execution, call: Arguments) -> Value:
    eager = run.environment.stub("transformers").variables["eager_attention_forward"]
    return run.call(eager, call)


def _for_model(run: Execution, call: Arguments) -> Value:
    family = table.load(run.environment.release).family(call.get(0, "model_type"))
    return _config(family, "for_model", run, replace(call, positional=[])) if family else Unknown()


def _config(family: Family, name: str, run: Execution, call: Arguments) -> Value:
    given = containers.as_dictionary(run, call)
    record = Record(
        "library", f"`{name}`", records.label(call.at, name), call.at, open=given.rest != "closed"
    )
    instance = record.instance = Instance(None, record=record)
    for key, value in given.entries.items():
        instance.fields[key] = records.enter(record, key, value, given.written.get(key))
        run.hand_over(value, call.at)
        # A tower is judged with the whole.
        run.log.excused.update(records.within(value, 2) if isinstance(value, (Instance, Dictionary)) else ())
    fill(run, instance, family)
    run.log.records.append(record)
    return instance


def fill(run: Execution, config: Instance, family: Family) -> None:
    """What the family's config class makes of the keys that it was given."""
    record, fields = config.record, config.fields
    assert record
    record.family = family
    fields.setdefault("model_type", family.name)
    if run.environment.requires_version_5 and _moves_base(record, family):
        record.dropped = (config_uses.BASE,)
        fields.pop(config_uses.BASE, None)
    stack = family.stacks[0] if len(family.stacks) == 1 else None
    config.open |= record.open or (stack is None and bool(family.stacks))
    found: dict[str, Value] = {}
    for role in CORE_ROLES if stack else ():
        assert stack
        keys = [key for key in stack.keys.get(role, ()) if "." not in key]
        value = next((fields[key] for key in keys if not isinstance(fields.get(key), Null | None)), None)
        width, heads, default = (
            sizes.whole(found.get("width")),
            sizes.whole(found.get("heads")),
            stack.defaults.get(role),
        )
        if value is None and keys and record.open:
            value = Unknown(keys[0])
        elif value is None and keys and type(default) is int and not any(key in fields for key in keys):
            value = records.enter(record, keys[0], Size(default))
        elif value is None and keys and (default is not None or stack.unset.get(role) == "filled"):
            known = heads and (heads if role == "kv_heads" else width and width // heads)
            value = sizes.via(Size(known), None, record, keys[0]) if known else Unknown(keys[0])
        elif value is None and keys and stack.unset.get(role) == "none":
            value = Null(record, keys[0])
        if value is not None:
            found[role] = value
            fields.update(dict.fromkeys(keys, value))


def _moves_base(record: Record, family: Family) -> bool:
    """Return whether the library's own class loads this config, and keeps its base in `rope_parameters`."""
    behaviour = behaviour_of(family)
    is_own = record.kind not in ("saved", "library") or "auto_map" in record.given
    return not is_own and any("." in key for key in (behaviour.base_keys if behaviour else ()))


def _from_pretrained(owner: str, run: Execution, call: Arguments) -> Value:
    family, config = family_at(run, owner), call.named.get("config")
    if isinstance(config, Instance):
        config_uses.built(run, config, call)
    else:
        path = call.get(0, "pretrained_model_name_or_path")
        config = run.environment.checkpoint(run, path, raw=False, model_type=family.name if family else None)
    if isinstance(config, Instance):
        config = records.copy_of(config, call.at)
        for key, value in call.named.items():
            if names.role_of(key) and (written := call.written(key)):
                objects.set_attribute(run, config, key, value, written)
        if not owner.endswith("Config"):
            if not (run.environment.release or "").startswith("4"):
                config.fields.setdefault("rope_parameters", Dictionary(rest="open"))
            config_uses.loaded_into(run, config, call)
    if owner.endswith("Config"):
        return config
    is_changed = "subfolder" in call.named or "config" in call.named or any(map(names.role_of, call.named))
    # A model that is loaded as it was saved goes by its name, in the call that adds an adapter to it.
    name = None if is_changed else call.get(0, "pretrained_model_name_or_path")
    usually = name.usually if isinstance(name, Unknown) else name if isinstance(name, str) else None
    return Unknown("model", {"config": config}, usually=usually)


def _own_from_pretrained(cls: Class, run: Execution, call: Arguments) -> Value:
    """A project's config class that claims a released family's model type can be given its checkpoints."""
    model_type, path = objects.member(run, cls, "model_type"), call.get(0, "pretrained_model_name_or_path")
    if (
        not call.named
        and isinstance(model_type, str)
        and table.load(run.environment.release).family(model_type)
    ):
        saved = run.environment.checkpoint(run, path, raw=True, model_type=model_type)
        if isinstance(saved, Dictionary) and saved.record:
            run.consult(saved.record, "hidden_size")
            return run.call(cls, Arguments(call.at, named=dict(saved.entries)))
    return run.call(Unknown(), call)


def _config_dict(run: Execution, call: Arguments) -> Value:
    path = call.get(0, "pretrained_model_name_or_path")
    return Items((run.environment.checkpoint(run, path, raw=True), Unknown()))


def _model(path: str, run: Execution, call: Arguments) -> Value:
    config = call.get(0, "config")
    record = config.record if isinstance(config, Instance) else None
    # One tower, built from the whole model's config, reads the top-level keys.
    if record and record.family and not record.family.stacks and names.part_of(path.rpartition(".")[2]):
        run.log.excused.add(record)
    if isinstance(config, Instance):
        config_uses.built(run, config, call)
    return Unknown("model", {"config": config}) if record else Unknown()


def member(run: Execution, owner: Instance | Class, name: str) -> Value:
    found: Value = UNSET
    if isinstance(owner, Class):
        # The stub of a family's model class loads a checkpoint as the class that it stands for does.
        config = owner.members.get("config_class") if owner.frame.module.is_stub else None
        if name == "from_pretrained" and isinstance(config, Imported):
            return Native(partial(_from_pretrained, f"{config.path.removesuffix('Config')}Model"))
        is_loader = name == "from_pretrained" and any(map(is_config_base, owner.foreign_bases))
        return Native(partial(_own_from_pretrained, owner)) if is_loader else found
    record, bases = owner.record, owner.cls.foreign_bases if owner.cls else ()
    if not (record and record.kind in ("saved", "library")) and not any(map(is_config_base, bases)):
        return found
    if name == "_attn_implementation":
        return "eager"
    return Partial(Native(_OF_CONFIGS[name]), (owner,)) if name in _OF_CONFIGS else found


@_OF_CONFIGS("__init__ __post_init__")
def _initialise(run: Execution, call: Arguments) -> Value:
    """The base class keeps every keyword, and a family's class fills in the rest."""
    config = call.get(0)
    assert isinstance(config, Instance)
    for key, value in call.named.items():
        run.store(config.fields, objects.canonical(run, config, key), value)
    config.open |= call.rest != "closed" or len(call.positional) > 1
    families = (family_at(run, base) for base in (config.cls.foreign_bases if config.cls else ()))
    if config.record and (family := next(filter(None, families), None)):
        fill(run, config, family)
    return None


@_OF_CONFIGS("update")
def _update(run: Execution, call: Arguments) -> Value:
    config, more = call.get(0), call.get(1)
    for key, value in more.entries.items() if isinstance(more, Dictionary) else ():
        assert isinstance(more, Dictionary)
        objects.set_attribute(run, config, key, value, more.written.get(key) or Written(call.at, call.at))
    if (
        isinstance(config, Instance)
        and config.record
        and (not isinstance(more, Dictionary) or more.rest != "closed")
    ):
        config.open = config.record.open = True
    return None


@_OF_CONFIGS("to_dict")
def _to_dict(run: Execution, call: Arguments) -> Value:
    config = call.get(0)
    assert isinstance(config, Instance)
    copy = records.copy_of(config, call.at)
    run.log.excused.update(filter(None, [copy.record]))  # It is judged if a config is made of it.
    return Dictionary(copy.fields, rest="open" if config.open else "closed", record=copy.record)


@_OF_CONFIGS("get_text_config")
def _text_config(run: Execution, call: Arguments) -> Value:
    config = call.get(0)
    return config.fields.get("text_config", config) if isinstance(config, Instance) else first(run, call)
