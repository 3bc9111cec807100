"""Which numbers the code of one file meets: a paired config, its project's own, or a released model's."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from headlint.core.document import Document, Key
from headlint.geometry.models import Models
from headlint.geometry.spellings import words
from headlint.source import configs, names, pairing, records, sizes
from headlint.source.execution import UNSET, Execution
from headlint.source.interpreter import objects
from headlint.source.libraries import transformers
from headlint.source.panel import PLAIN, Panel, Released
from headlint.source.project import Project
from headlint.source.syntax.pieces import Piece
from headlint.source.values import (
    Arguments,
    Class,
    Dictionary,
    Frame,
    Imported,
    Instance,
    Module,
    Record,
    Size,
    Unknown,
    Value,
)

Config = Instance | Dictionary
# These hold sizes under the names of a config's, and are layers.
_LAYER_NAMES = {"self", "module", "layer", "attn", "attention", "self_attn", "block", "model", "cls"}
# A folder of this many has a file for each model, whatever their configs are annotated as.
_MANY_MODELS = 24


@dataclass(eq=False)
class Encounter:
    project: Project
    models: Models
    panel: Panel
    # What a relative path in the code may start from, besides the file's own folder.
    root: Path
    paired: Document | None = None
    # Whether the settings pair the two, so that the config is the code's whatever it calls its keys.
    is_named: bool = False
    # Tests build their own numbers, and following them through the project finds nothing to report.
    follows_imports: bool = True
    # What this pass gives to code that loads any checkpoint, and to code that takes the project's config.
    member: Released | None = None
    preset: Record | None = None
    # Each constructor that was followed, with the number of the starting point that got there first.
    built: dict[object, int] = field(default_factory=dict)
    start: int = 0
    # Each plain function that was seen to be made a method, with the class.
    patched: dict[object, Class] = field(default_factory=dict)

    @property
    def release(self) -> str | None:
        return self.project.release

    def resolve(self, name: Imported) -> Value:
        return self.project.resolve(name) if self.follows_imports else Imported(name.path)

    def exported(self, module: Module, name: str) -> Value:
        return self.project.exported(module, name) if self.follows_imports else Unknown(name)

    def stub(self, name: str) -> Module:
        return self.project.stub(name)

    def is_urgent(self, run: Execution, cls: Class, arguments: Arguments) -> bool:
        given = [*arguments.positional, *arguments.named.values()]
        holders = [one.record for one in given if isinstance(one, Instance | Dictionary) and one.record]
        bears_on_heads = (
            any(one.frame.piece.shows_sign(one.node) for one in cls.lineage)
            or any(map(records.has_heads, holders))
            or any(names.role_of(key) in names.HEAD_ROLES for key in arguments.named)
            or any(isinstance(one, Size) and records.role_of(one) == "heads" for one in given)
        )
        if not bears_on_heads or not _is_ours(run, cls, given, holders):
            return False
        numbers = [sizes.origin(one) for one in given if isinstance(one, Size)]
        signature = (
            cls.node,
            *((one.value, one.at and one.at.node) for one in numbers if one.at or not holders),
            *((one.block or (one.at and one.at.node), len(one.changed)) for one in holders),
            *(one for one in given if isinstance(one, str | bool)),
        )
        return self.built.setdefault(signature, self.start) >= self.start

    def stand_in(self, run: Execution, record: Record, key: str) -> Value:
        translates = record.block and (self.is_named or names.role_of(key) in ("width", "heads", "layers"))
        return (translates and record.origin == "paired" and configs.by_role(record, key)) or UNSET

    def checkpoint(self, run: Execution, path: Value, *, raw: bool, model_type: str | None = None) -> Value:
        if isinstance(path, str):
            for folder in (run.frame.module.disk.parent, self.root):
                disk = folder / path if path.endswith(".json") else folder / path / "config.json"
                if document := pairing.read_config(self.project.workspace, disk):
                    return self._loaded(run, configs.saved(document.root, self.models), raw=raw)
            if not self.is_named:
                return self._unseen(raw=raw)
        if self.paired:
            record = configs.saved(self.paired.root, self.models)
            record.assumed = True
            return self._loaded(run, record, raw=raw)
        is_native = isinstance(path, Unknown) and path.name.endswith("params.json")
        found = None if is_native else self._from_outside(run, "outside", model_type, raw=raw)
        return found or self._unseen(raw=raw)

    def _unseen(self, *, raw: bool) -> Value:
        """One fixed checkpoint, which is not at hand."""
        record = Record("saved", "", "loaded config", open=True)
        record.instance = Instance(None, record=record, open=True)
        return Dictionary(rest="open") if raw else record.instance

    def _loaded(self, run: Execution, record: Record, *, raw: bool) -> Config:
        return configs.as_dictionary(record) if raw else configs.as_object(run, record, self.models)

    def _from_outside(
        self, run: Execution, origin: Literal["outside", "guessed"], model_type: str | None, *, raw: bool
    ) -> Config | None:
        # A whole model that knows of no KV heads was written for checkpoints of its own.
        if run.frame.module.implements and not names.KV_HEADS.search(_whole(run.frame).code):
            return None
        if not model_type and (model := self._written_for(run.frame)):
            if not (family := transformers.family_in(run, model)):
                return None
            model_type = family.name
        members = self.panel.members(model_type)
        member = self.member if self.member in members else next(iter(members), None)
        if not member:
            return None
        record = configs.saved(member.document.root, self.models, member.name)
        record.origin, record.only_family = origin, model_type
        record.loaded_in = run.frame.module.disk if run.astray or origin == "guessed" else run.home
        return self._loaded(run, record, raw=raw)

    def _written_for(self, frame: Frame) -> str | None:
        """The name of the one model that code is for, as its classes or its place among many others say."""
        module, owner = frame.module, frame.receiver
        if module.implements:
            return module.implements
        cls = owner.cls if isinstance(owner, Instance) else frame.function and frame.function.owner
        first = re.match(r"[A-Z][a-z]+\d*", cls.name) if cls else None
        if first and names.is_model(first[0], self.release):
            return first[0]
        for below, folder in zip((module.disk, *module.disk.parents[:2]), module.disk.parents, strict=False):
            if folder.name == "models" and len(self.project.workspace.names(folder)) >= _MANY_MODELS:
                return below.stem.title().replace("_", "")
        return None

    def config_of(self, run: Execution, annotation: Value, hint: str) -> Value:
        """For a parameter with this annotation. None if it is no config class."""
        if isinstance(annotation, Class) and _is_config_class(run, annotation):
            return self._own(run, annotation, hint)
        if not isinstance(annotation, Imported) or not transformers.is_config_base(annotation.path):
            return None
        family = transformers.family_at(run, annotation.path)
        if not family and not annotation.path.endswith(("rainedConfig", "AutoConfig")):
            return None
        if block := self._block(f"{hint} {annotation.path.rpartition('.')[2] if family else ''}"):
            return configs.as_object(run, configs.saved(block, self.models), self.models)
        if names.part_of(hint) not in (None, "text") and not family:
            return None
        return self._from_outside(run, "outside", family.name if family else None, raw=False)

    def config_behind(
        self, run: Execution, owner: Unknown, key: str, *, subscripted: bool = False
    ) -> Config | None:
        if not run.guessed.get(owner):
            if run.astray:
                return None
            is_named = names.is_config(owner.name) and names.role_of(key) is not None
            if not is_named and not (names.is_telling(key) and owner.name.lower() not in _LAYER_NAMES):
                return None
            run.guessed[owner] = owner.stands_for = self._guess(run, owner, key, subscripted=subscripted)
        return run.guessed[owner]

    def _guess(self, run: Execution, owner: Unknown, key: str, *, subscripted: bool) -> Config | None:
        frame = run.frame
        hint = " ".join([records.label(run.at(frame.piece.tree.body[0]), ""), owner.name])
        if not subscripted and (cls := self._class_in_reach(run, hint)):
            found = self.config_of(run, cls, hint) if names.is_config(owner.name) else None
            if isinstance(found, Instance) and found.record:
                found.record.assumed |= not self.paired
                return found
            if not self.paired:
                return None
        if block := self._block(hint):
            record = configs.saved(block, self.models)
            record.assumed = not names.is_config(owner.name)
            fits = (
                key in record.given or self.is_named or (record.attention and names.role_of(key) != "heads")
            )
            return self._loaded(run, record, raw=subscripted) if fits else None
        run.log.wanted.add(key)
        if (preset := self.preset) and preset.kind in ("mapping", "flags") and key in preset.given:
            return Dictionary(dict(preset.given), dict(preset.written), "open", preset, True)
        spelt_as_saved = key in ("hidden_size", "num_attention_heads", "num_key_value_heads", "head_dim")
        if self.paired or not spelt_as_saved or names.part_of(hint) not in (None, "text"):
            return None
        if not owner.name.endswith(("config", "cfg")):
            return None
        if frame.module.implements:
            is_home = frame.module.disk == run.home
            return self._from_outside(run, "outside", None, raw=subscripted) if is_home else None
        places = [*frame.module.disk.parts[-3:], hint]
        if any(names.is_model(word, self.release) for place in places for word in re.split(r"[\W_]", place)):
            return None  # It is meant for one family.
        origin: Literal["outside", "guessed"] = "outside" if self._is_any_models(frame, owner) else "guessed"
        return self._from_outside(run, origin, None, raw=subscripted)

    def _is_any_models(self, frame: Frame, config: Unknown) -> bool:
        """The `.config` of a model or layer that is handed to code for transformers that names no family."""
        imported = [
            one.path for one in frame.module.besides_functions().values() if isinstance(one, Imported)
        ]
        used = [path.rpartition(".")[2] for path in imported if path.partition(".")[0] == "transformers"]
        classes = [name for name in used if name[:1].isupper() and not name.startswith("Auto")]
        if not used or any(names.is_model(words(name)[0], self.release) for name in classes):
            return False
        # Its callers were not seen to get here, so they may choose it by the model.
        is_root = frame.function and frame.call and not isinstance(frame.call.node, ast.Call)
        if (
            is_root
            and frame.function
            and not frame.function.owner
            and frame.function.frame.piece.calls[frame.function.name] > 1
        ):
            return False
        return (config.name == "config" and config.holder not in (None, "self")) or config.name.startswith(
            "hf_"
        )

    def _class_in_reach(self, run: Execution, hint: str) -> Value:
        """The config class that unannotated code must mean."""
        receiver, module = run.frame.receiver, run.frame.module
        if isinstance(receiver, Instance) and receiver.cls:
            own = objects.member(run, receiver.cls, "config_class")
            if own is not UNSET and isinstance(own := run.looked_up(own), Class | Imported):
                return own
            module = receiver.cls.frame.module
        named = {name: one for name, one in module.besides_functions().items() if names.is_config_class(name)}
        looked_up = {name: run.looked_up(value) for name, value in named.items()} if len(named) < 8 else {}
        found = {
            name: value
            for name, value in looked_up.items()
            if (isinstance(value, Class) and _takes_heads(run, value))
            or (isinstance(value, Imported) and transformers.family_at(run, value.path))
        }
        if len(found) > 1:
            found = {
                name: value for name, value in found.items() if names.part_of(name) == names.part_of(hint)
            }
            return next(iter(found.values())) if len(found) == 1 else Unknown()
        if not found and self.paired and isinstance(reference := _auto_config(self.paired.root), str):
            mapped = self.resolve(Imported(f".{reference}", Module(self.paired.file.disk)))
            return mapped if isinstance(mapped, Class) else None
        return next(iter(found.values()), None)

    def _own(self, run: Execution, cls: Class, hint: str) -> Value:
        run.log.wanted |= {
            cls.node,
            *(key for key in configs.accepted(run, cls)[0] if names.role_of(key) == "heads"),
        }
        if (preset := self.preset) and preset.at and (maker := _maker_of(run, preset, cls)):
            again = Arguments(preset.at, [], dict(preset.given), dict(preset.written.items()))
            made = run.call(maker, again)
            run.build(made) if isinstance(made, Instance) else None
            return made
        model_type = objects.member(run, cls, "model_type")
        block = self._block(
            f"{hint} {cls.name}", cls.name, model_type if isinstance(model_type, str) else None
        )
        record = configs.saved(block, self.models) if block else None
        fit = self.fit(run, cls, record) if record else None
        return configs.through_class(run, cls, record if fit else None, translate=fit == "by role")

    def fit(self, run: Execution, cls: Class, record: Record) -> Literal["by name", "by role"] | None:
        """Whether, and how, a class is given a saved config's keys."""
        taken, takes_more = configs.accepted(run, cls)
        heads = [key for key in taken if names.role_of(key) == "heads"]
        if any(key in record.given for key in heads) or (takes_more and not heads):
            return "by name"
        if heads and (self.is_named or not taken[heads[0]]):
            record.assumed = True
            return "by role"
        return None

    def saved_for(self, run: Execution, cls: Class) -> Record | None:
        """For a layer that takes its sizes one by one. One with KV heads is meant for grouped models."""
        if block := self._block(cls.name):
            return configs.saved(block, self.models)
        required = {
            names.role_of(key)
            for key, has_default in configs.accepted(run, cls)[0].items()
            if not has_default
        }
        if self.paired or not required >= {"heads", "kv_heads"}:
            return None
        config = self._from_outside(run, "outside", PLAIN, raw=True)
        if not config or not config.record:
            return None
        run.log.read_outside.add(config.record)
        return config.record

    def _block(self, hint: str, class_name: str = "", model_type: str | None = None) -> Key | None:
        """The part of the paired config that is meant by code with these names."""
        if not self.paired:
            return None
        root, part = self.paired.root, names.part_of(hint)
        loader = _auto_config(root)
        if (class_name and loader and loader.endswith(f".{class_name}")) or (
            model_type and model_type == root["model_type"].value
        ):
            return root
        children = [child for child in root if isinstance(child.value, dict)]
        for child in children:
            if (model_type and model_type == child["model_type"].value) or (
                part and names.part_of(child.name) == part
            ):
                return child
        about = names.part_of(f"{root['model_type'].value} {root['architectures'].value}")
        if part not in (None, "text", about) and not (part == "vision" and root["patch_size"].written):
            return None
        if model_type and loader and not self.is_named:
            return None  # The config names another class.
        text = next((child for child in children if names.part_of(child.name) == "text"), None)
        return text if text and not any(names.role_of(key) == "heads" for key in root.value) else root


def _whole(frame: Frame) -> Piece:
    while frame.outer:
        frame = frame.outer
    return frame.piece


def _is_ours(run: Execution, cls: Class, given: list[Value], holders: list[Record]) -> bool:
    """Another file's class with another file's numbers is judged when those files are checked."""
    if any(one.frame.module.disk == run.home for one in cls.lineage):
        return True
    if any(
        one.changed or one.origin == "outside" or (one.block and not one.assumed and not one.cls)
        for one in holders
    ):
        return True
    values = [*given, *(value for one in holders for key, value in one.given.items() if names.role_of(key))]
    numbers = [one for one in values if isinstance(one, Size)]
    places = [*(one.at for one in sizes.history(*numbers)), *(one.at for one in holders)]
    is_passed = any(at and at.frame.module.disk == run.home for at in places)
    return is_passed or any(one.at and one.at.frame.call and not one.assumed for one in holders)


def _maker_of(run: Execution, preset: Record, wanted: Class) -> Class | None:
    """The class that makes a preset into the config that code wants, if it can be one."""
    if preset.cls:
        return preset.cls if wanted.node in [one.node for one in preset.cls.lineage] else None
    fits = preset.kind == "mapping" and preset.given.keys() <= configs.accepted(run, wanted)[0].keys()
    return wanted if fits else None


def _auto_config(block: Key) -> str | None:
    reference = block["auto_map"]["AutoConfig"].value
    return reference.rpartition("--")[2] if isinstance(reference, str) else None


def _takes_heads(run: Execution, cls: Class) -> bool:
    inherits = any(transformers.family_at(run, base) for base in objects.prepared(run, cls).foreign_bases)
    return inherits or any(names.role_of(key) == "heads" for key in configs.accepted(run, cls)[0])


def _is_config_class(run: Execution, cls: Class) -> bool:
    is_layer = any(objects.member(run, cls, name) is not UNSET for name in ("forward", "__call__"))
    is_layer = is_layer or any(base.endswith("Module") for base in cls.foreign_bases)
    return not is_layer and _takes_heads(run, cls)
