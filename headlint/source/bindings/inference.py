"""Which config a parameter or an unknown object stands for, by its annotation, its keys or its name."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from headlint.geometry.spellings import IN_CODE, LATENT_ROLES
from headlint.source import names, records, sizes
from headlint.source.bindings import configs, outside
from headlint.source.bindings.binding import Binding
from headlint.source.bindings.configs import Config
from headlint.source.bindings.panel import PLAIN
from headlint.source.execution import UNSET, Execution
from headlint.source.index import callers, summary
from headlint.source.interpreter import objects
from headlint.source.libraries import transformers
from headlint.source.values import (
    Arguments,
    Class,
    Dictionary,
    Imported,
    Instance,
    Module,
    Record,
    Unknown,
    Value,
)
from headlint.workspace.files import Workspace

# These hold sizes under the names of a config's, and are layers.
_LAYER_NAMES = {"self", "module", "layer", "attn", "attention", "self_attn", "block", "model", "cls"}
_KEYS_OF_TRANSFORMERS = ("hidden_size", "num_attention_heads", "num_key_value_heads", "head_dim")


def for_annotation(binding: Binding, run: Execution, annotation: Value, hint: str) -> Value:
    if isinstance(annotation, Class) and _is_config_class(run, annotation):
        return _own(binding, run, annotation, hint)
    if not isinstance(annotation, Imported) or not transformers.is_config_base(annotation.path):
        return None
    family = transformers.family_at(run, annotation.path)
    if not family and not annotation.path.endswith(("rainedConfig", "AutoConfig")):
        return None
    if block := binding.block(f"{hint} {annotation.path.rpartition('.')[2] if family else ''}"):
        return configs.as_object(run, configs.saved(block, binding.models), binding.models)
    if names.part_of(hint) not in (None, "text") and not family:
        return None
    return outside.released(binding, run, "outside", family.name if family else None, raw=False)


def may_be_config(owner: Unknown, key: str) -> bool:
    is_named = names.is_config(owner.name) and names.role_of(key) is not None
    return is_named or (names.is_informative(key) and owner.name.lower() not in _LAYER_NAMES)


def for_unknown(
    binding: Binding, run: Execution, owner: Unknown, key: str, *, subscripted: bool
) -> Config | None:
    """Return the config for an unknown object that is asked for `key`."""
    frame = run.frame
    hint = " ".join([records.label(run.at(frame.piece.tree.body[0]), ""), owner.name])
    if not subscripted and (cls := _class_in_reach(binding, run, hint)):
        found = for_annotation(binding, run, cls, hint) if names.is_config(owner.name) else None
        if isinstance(found, Instance) and found.record:
            found.record.assumed |= not binding.paired
            return found
        if not binding.paired:
            return None
    if block := binding.block(hint):
        record = configs.saved(block, binding.models)
        record.assumed = not names.is_config(owner.name)
        fits = key in record.given or binding.is_named or (record.attention and names.role_of(key) != "heads")
        return configs.loaded(run, record, binding.models, raw=subscripted) if fits else None
    run.log.wanted.add(key)
    if (preset := binding.preset) and preset.kind in ("mapping", "flags") and key in preset.given:
        return Dictionary(dict(preset.given), dict(preset.written), "open", preset, True)
    if binding.paired or key not in _KEYS_OF_TRANSFORMERS or names.part_of(hint) not in (None, "text"):
        return None
    if not owner.name.endswith(("config", "cfg")):
        return None
    cls = frame.receiver.cls if isinstance(frame.receiver, Instance) else None
    if run.home not in (frame.module.disk, cls and cls.frame.module.disk):
        return None  # That file's own check tries it.
    if frame.module.implements:
        is_home = frame.module.disk == run.home
        return outside.released(binding, run, "outside", None, raw=subscripted) if is_home else None
    workspace, disk = binding.project.workspace, frame.module.disk
    imports = binding.project.summary(frame.module)["imports"]
    paths = [path for listed in imports.values() for path in listed]
    families = {family.name for path in paths if (family := transformers.family_at(run, path))}
    # A model's `.config` is a checkpoint's wherever transformers is in use.
    is_a_models = owner.name.startswith("hf_") or (
        owner.name == "config" and owner.holder not in (None, "self")
    )
    is_outside = is_a_models and (
        any(path.startswith("transformers") for path in paths)
        or workspace.ask(callers.project_loads_any_checkpoint, workspace.root(disk))
    )
    is_general = any(".Auto" in path and "Tokenizer" not in path for path in paths)
    model_type = min(families) if len(families) == 1 and not is_general else None
    return outside.released(binding, run, "outside" if is_outside else "guessed", model_type, raw=subscripted)


def for_layer(binding: Binding, run: Execution, cls: Class) -> Record | None:
    """Return the config for a layer that takes its sizes one by one. KV heads mean grouped models."""
    if block := binding.block(cls.name):
        return configs.saved(block, binding.models)
    taken = configs.accepted(run, cls)[0]
    required = {names.role_of(key) for key, has_default in taken.items() if not has_default}
    is_latent = any(key in taken for role in LATENT_ROLES for key in IN_CODE[role])
    if binding.paired or is_latent or not required >= {"heads", "kv_heads"}:
        return None
    config = outside.released(binding, run, "outside", PLAIN, raw=True)
    if not config or not config.record:
        return None
    run.log.read_outside.add(config.record)
    return config.record


def fit(binding: Binding, run: Execution, cls: Class, record: Record) -> Literal["by name", "by role"] | None:
    """Return whether, and how, a class is given a saved config's keys."""
    taken, takes_more = configs.accepted(run, cls)
    heads = [key for key in taken if names.role_of(key) == "heads"]
    if any(key in record.given for key in heads) or (takes_more and not heads):
        return "by name"
    if heads and (binding.is_named or not taken[heads[0]]):
        record.assumed = True
        return "by role"
    return None


def _class_in_reach(binding: Binding, run: Execution, hint: str) -> Value:
    """Return the config class that unannotated code must mean."""
    receiver, module = run.frame.receiver, run.frame.module
    if isinstance(receiver, Instance) and receiver.cls:
        own = objects.member(run, receiver.cls, "config_class")
        if own is not UNSET and isinstance(own := run.looked_up(own), (Class, Imported)):
            return own
        module = receiver.cls.frame.module
    named = binding.project.workspace.derived(_config_classes, module.disk) if not module.is_stub else ()
    looked_up = {name: run.looked_up(module.variables.get(name)) for name in named}
    found = {
        name: value
        for name, value in looked_up.items()
        if (isinstance(value, Class) and _takes_heads(run, value))
        or (isinstance(value, Imported) and transformers.family_at(run, value.path))
    }
    if len(found) > 1 or any(_holds_tower(run, one, hint) for one in found.values()):
        found = {name: value for name, value in found.items() if names.part_of(name) == names.part_of(hint)}
        return next(iter(found.values())) if len(found) == 1 else Unknown()
    if not found and binding.paired and (reference := binding.config_class):
        mapped = binding.project.resolve(Imported(f".{reference}", Module(binding.paired.file.disk)))
        return mapped if isinstance(mapped, Class) else None
    return next(iter(found.values()), None)


def _holds_tower(run: Execution, cls: Value, hint: str) -> bool:
    """Return whether the class takes a config of its own for the tower that the code is named for."""
    keys = configs.accepted(run, cls)[0] if isinstance(cls, Class) else ()
    part = names.part_of(hint)
    return part not in (None, "text") and any(
        names.is_config(key) and names.part_of(key) == part for key in keys
    )


def _config_classes(workspace: Workspace, disk: Path) -> list[str]:
    found = summary.of(workspace, disk)
    return [
        name
        for name in {**found["imports"], **found["marks"]}
        if names.is_config_class(name) and "." not in name
    ]


def _own(binding: Binding, run: Execution, cls: Class, hint: str) -> Value:
    """Return an instance of the project's config class: a preset, the paired config, or its defaults."""
    heads = (key for key in configs.accepted(run, cls)[0] if names.role_of(key) == "heads")
    run.log.wanted |= {cls.node, *heads}
    if (preset := binding.preset) and preset.at and (maker := _maker_of(run, preset, cls)):
        made = run.call(maker, Arguments(preset.at, [], dict(preset.given), dict(preset.written.items())))
        if isinstance(made, Instance):
            run.build(made)
        return made
    model_type = objects.member(run, cls, "model_type")
    block = binding.block(f"{hint} {cls.name}", cls.name, model_type if isinstance(model_type, str) else None)
    record = configs.saved(block, binding.models) if block else None
    how = fit(binding, run, cls, record) if record else None
    if not how and cls.frame.module.disk != run.home and _has_no_default_model(run, cls):
        return Instance(None, open=True)
    return configs.through_class(run, cls, record if how else None, translate=how == "by role")


def _has_no_default_model(run: Execution, cls: Class) -> bool:
    """A head count of 0 only holds a place, so the other defaults are not worth following."""
    key = next((key for key in configs.accepted(run, cls)[0] if names.role_of(key) == "heads"), "")
    default = objects.member(run, cls, key)
    return sizes.whole(default.fields.get("default") if isinstance(default, Unknown) else default) == 0


def _maker_of(run: Execution, preset: Record, wanted: Class) -> Class | None:
    """Return the class that makes a preset into the config that code wants, if it can be one."""
    if preset.cls:
        return preset.cls if wanted.node in [one.node for one in preset.cls.lineage] else None
    fits = preset.kind == "mapping" and preset.given.keys() <= configs.accepted(run, wanted)[0].keys()
    return wanted if fits else None


def _takes_heads(run: Execution, cls: Class) -> bool:
    inherits = any(transformers.family_at(run, base) for base in objects.prepared(run, cls).foreign_bases)
    return inherits or any(names.role_of(key) == "heads" for key in configs.accepted(run, cls)[0])


def _is_config_class(run: Execution, cls: Class) -> bool:
    is_layer = any(objects.member(run, cls, name) is not UNSET for name in ("forward", "__call__"))
    is_layer = is_layer or any(base.endswith("Module") for base in cls.foreign_bases)
    return not is_layer and _takes_heads(run, cls)
