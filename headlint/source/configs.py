"""Which config a piece of code will meet, and what that config holds once it is loaded."""

from __future__ import annotations

import ast
from dataclasses import replace
from pathlib import Path
from typing import Any

from headlint.core.document import UNKNOWN, Document, Key, KeyPath, Place
from headlint.geometry import table
from headlint.geometry.attention import Attention, Origin
from headlint.geometry.resolve import resolve
from headlint.source import arithmetic, classes, drafts, expressions, modules, names, pairing
from headlint.source.frames import Frame
from headlint.source.parsing import At
from headlint.source.values import OPAQUE, Arguments, Class, Imported, Number, Record, Value, Written

# A mapping or list larger than this is a table of labels, not settings.
_MOST_KEYS = 1000


def unknown() -> Record:
    return Record("config", open=True)


def copy(record: Record) -> Record:
    """The same values, in a record that can be changed without harm."""
    return replace(
        record,
        fields=dict(record.fields),
        given=dict(record.given),
        written=dict(record.written),
        implied=dict(record.implied),
        draft=None,
    )


def forget_unset(record: Record) -> None:
    """Code that we cannot follow has set some of its keys."""
    record.open = True
    record.fields.update({key: OPAQUE for key, value in record.fields.items() if value is None})


def ambient(frame: Frame, name: str = "") -> Record:
    """The config that `model.config`, or a parameter called `name`, is taken to be."""
    if tower := names.tower_of(name):
        if tower not in frame.towers:
            frame.towers[tower] = meet(frame, None, name)
        return frame.towers[tower]
    frame.config = frame.config or meet(frame, None, name)
    return frame.config


def for_parameter(frame: Frame, parameter: ast.arg) -> Record | None:
    """The config for a parameter that no caller gives, if it is named or annotated as one."""
    annotation = annotated_class(frame, parameter)
    if annotation is None and not names.is_model_config(parameter.arg):
        return None
    if frame.config and isinstance(annotation, Class) and frame.config.cls is annotation:
        return frame.config
    if annotation is None:
        return ambient(frame, parameter.arg)
    found = meet(frame, annotation, parameter.arg)
    frame.config = frame.config or found
    return found


def annotated_class(frame: Frame, parameter: ast.arg) -> Class | Imported | None:
    for node in ast.walk(parameter.annotation) if parameter.annotation else ():
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            value = frame.module.variables.get(node.value)
        elif isinstance(node, ast.Name):
            value = frame.module.variables.get(node.id)
        elif isinstance(node, ast.Attribute) and names.is_config_class(node.attr):
            value = expressions.evaluate(frame, node)
        else:
            continue
        if isinstance(value, Imported) and names.is_config_class(value.name):
            if value.name not in classes.PRETRAINED:
                resolved: Class | Imported = modules.resolve(frame.analysis, value)
                return resolved if isinstance(resolved, Class) else value
        elif isinstance(value, Class) and classes.is_config(frame.analysis, value):
            return value
    return None


def meet(frame: Frame, cls: Class | Imported | None, name: str) -> Record:
    """The paired config if it is for this code, or else the defaults of the config class."""
    tower = names.tower_of(name) or names.tower_of(cls.name if cls else frame.scope.partition(".")[0])
    identity = (cls.name if cls else None, frame.module, tower)
    known = frame.analysis.met
    if identity not in known:
        known[identity] = unknown()  # In case building it asks for it again.
        known[identity] = _meet(frame, cls, tower)
    return copy(known[identity])


def _meet(frame: Frame, cls: Class | Imported | None, tower: str | None) -> Record:
    block = _block_for(frame, cls, tower)
    if block is not None:
        if cls is None and not block.path:
            cls = _class_in_auto_map(frame, block) or _sole_class(frame)
        return from_block(frame, block, cls if isinstance(cls, Class) and _fits(frame, cls, block) else None)
    cls = cls or _sole_class(frame)
    if isinstance(cls, Class) and tower in (None, names.tower_of(cls.name)):
        return classes.construct(_outside(frame), cls, Arguments(), None)
    if isinstance(cls, Imported) and (model_type := model_type_of(frame, cls)):
        return from_family(frame, cls.name, {"model_type": model_type})
    return unknown()


def _outside(frame: Frame) -> Frame:
    return Frame(frame.analysis, frame.module, {}, nesting=frame.nesting + frame.depth)


def _block_for(frame: Frame, cls: Class | Imported | None, tower: str | None) -> Key | None:
    if frame.analysis.paired is None:
        return None
    root = frame.analysis.paired.root
    own_type = classes.class_member(frame, cls, "model_type") if isinstance(cls, Class) else None
    loader = _auto_config(root)
    if cls and (loader.endswith(f".{cls.name}") or (own_type and own_type == root["model_type"].value)):
        return root
    children = [child for child in root if isinstance(child.value, dict)]
    for child in children:
        if (own_type and own_type == child["model_type"].value) or (
            tower and names.tower_of(child.name) == tower
        ):
            return child
    if tower not in (None, "text", "draft") and not _is_about(root, tower):
        return None
    if isinstance(own_type, str) and loader and not frame.analysis.is_named_pair:
        return None  # The config names another class.
    text = next((child for child in children if names.tower_of(child.name) == "text"), None)
    return text if text and not any(names.role_of(key) == "heads" for key in root.value) else root


def _is_about(root: Key, tower: str | None) -> bool:
    """Whether the whole config is that of a vision or audio model."""
    labels = f"{root['model_type'].value} {root['architectures'].value}"
    return names.tower_of(labels) == tower or (tower == "vision" and root["patch_size"].written)


def _auto_config(block: Key) -> str:
    reference = block["auto_map"]["AutoConfig"].value
    return reference.rpartition("--")[2] if isinstance(reference, str) else ""


def _class_in_auto_map(frame: Frame, block: Key) -> Class | None:
    path, _, name = _auto_config(block).rpartition(".")
    module = modules.load(frame.analysis, f".{path}", block.document.file.disk.parent) if path else None
    found = module.variables.get(name) if module else None
    return found if isinstance(found, Class) else None


def _sole_class(frame: Frame) -> Class | None:
    """The only config class that the module defines or imports."""
    found = [
        value
        for value in frame.module.variables.values()
        if isinstance(value, Class | Imported)
        and names.is_config_class(value.name)
        and value.name not in (*classes.PRETRAINED, "AutoConfig", "GenerationConfig", "TransformersKwargs")
    ]
    cls = modules.resolve(frame.analysis, found[0]) if len(found) == 1 else None
    return cls if isinstance(cls, Class) else None


def _fits(frame: Frame, cls: Class, block: Key) -> bool:
    """Whether the class is one that would be built from these keys."""
    if _auto_config(block).endswith(f".{cls.name}"):
        return True
    known = {
        name
        for one in classes.lineage(frame.analysis, cls)
        for name in (*classes.attributes(frame, one), *_parameters(one))
    }
    keys = [key for key in block.value if names.role_of(key) in ("width", "heads")]
    return bool(keys) and known.issuperset(keys)


def _parameters(cls: Class) -> list[str]:
    spec = cls.methods["__init__"].parameters if "__init__" in cls.methods else None
    return [one.arg for one in (*spec.args, *spec.kwonlyargs)] if spec else []


def nested(frame: Frame, record: Record, name: str) -> Value:
    """A tower of a config whose class builds it in a way that could not be followed."""
    if not names.is_config(name):
        return OPAQUE
    # Code that names a tower was given the whole config, even where its text tower was assumed.
    blocks = (record.block[name], record.block.document.root[name]) if record.block else ()
    block = next((one for one in blocks if isinstance(one.value, dict)), None)
    if block is None:
        return unknown() if names.tower_of(name) else OPAQUE
    tower = record.fields[name] = from_block(frame, block, None)
    if record.draft and record.draft.kind == "loaded":
        drafts.loaded(frame, tower, record.draft.at)
    return tower


def from_block(frame: Frame, block: Key, cls: Class | None, *, as_saved: bool = False) -> Record:
    """A block of a config file as its class builds it, or `as_saved`: as plain JSON."""
    record = Record("config", block.document.file.disk.name, block=block)
    values = {key.name: _value(frame, key) for key in block} if len(block.value) < _MOST_KEYS else {}
    if cls:
        at = At(cls.module.source, cls.node)
        arguments = Arguments(named={key: (value, Written(at, at)) for key, value in values.items()})
        record = classes.construct(_outside(frame), cls, arguments, None, record)
        record.written.clear()
        return record
    record.fields, record.given = values, dict(values)
    found = resolve(block.document, frame.analysis.release)
    if attention := next((one for one in found if one.block.path == block.path), None):
        _as_loaded(record, attention, fill=not as_saved)
    return record


def _value(frame: Frame, key: Key) -> Value:
    value = key.value
    if type(value) in (int, float):
        return Number(arithmetic.number(value), origin=key)
    if isinstance(value, dict | list) and len(value) >= _MOST_KEYS:
        return OPAQUE
    if isinstance(value, list):
        return tuple(_value(frame, item) for item in key)
    if isinstance(value, dict):
        if names.is_config(key.name):
            return OPAQUE  # `nested` reads it if the code asks.
        return Record("dict", fields={item.name: _value(frame, item) for item in key}, open=True)
    return OPAQUE if value is UNKNOWN else value


def _as_loaded(record: Record, attention: Attention, *, fill: bool) -> None:
    """Add what the loader of a known family makes of the keys."""
    stack, measured = attention.stack, attention.family.in_transformers
    for role in names.NAMES:
        quantity, keys = getattr(attention, role), stack.keys.get(role, ())
        if quantity is None:
            continue
        derived = quantity.origin is Origin.DERIVED
        value = Number(quantity.value, origin=None if derived else quantity)
        if not derived:
            record.implied[role] = value
        if measured and role == "head_dim" and not quantity.written and not attention.kv_rank:
            record.given.pop("head_dim", None)
            if isinstance(
                record.fields.get("head_dim"), Number
            ):  # The loader ignores it, and so may the code.
                record.fields["head_dim"] = OPAQUE
        if not (measured and fill):
            continue
        for key in keys if not derived or stack.unset.get(role) == "filled" else ():
            if record.fields.get(key) is None and "." not in key:
                record.fields[key] = value
        if derived and keys and stack.unset.get(role) == "none":
            record.fields.setdefault(keys[0], None)


def model_type_of(frame: Frame, cls: Imported) -> str | None:
    """The family of a config class that is imported from transformers."""
    if not cls.path.startswith("transformers.") or not names.is_config_class(cls.name):
        return None
    return table.load(frame.analysis.release).model_type_of(cls.name)


class _Nowhere:
    def places(self, path: KeyPath) -> list[Place]:
        return []


def from_family(frame: Frame, name: str, data: dict[str, Any]) -> Record:
    """A transformers config with these keys, and its family's defaults for the others."""
    record = Record("config", f"`{name}`", {"model_type": data["model_type"]})
    document = Document(frame.module.source.file, "python", data, _Nowhere())
    if attention := next(
        (one for one in resolve(document, frame.analysis.release) if not one.block.path), None
    ):
        _as_loaded(record, attention, fill=True)
        for value in (*record.fields.values(), *record.implied.values()):
            if isinstance(value, Number):
                value.origin = None
    else:
        record.open = True
    return record


def loaded(frame: Frame, owner: Value, arguments: Arguments, at: At) -> Value:
    """`from_pretrained`, of a config or of a model. Its keywords replace the saved values."""
    name = owner.name if isinstance(owner, Class | Imported) else ""
    if not (names.is_config_class(name) or any(map(names.role_of, arguments.named))):
        return OPAQUE
    document = _document_at(frame, arguments.value(0, "pretrained_model_name_or_path"))
    record = unknown()
    if document:
        local = modules.resolve(frame.analysis, owner) if names.is_config_class(name) else None
        cls = local if isinstance(local, Class) else _class_in_auto_map(frame, document.root)
        record = from_block(frame, document.root, cls)
    drafts.loaded(frame, record, at)
    for key, (value, place) in arguments.named.items():
        # transformers applies only those keywords that the config has an attribute for.
        if key in record.fields or (names.role_of(key) and (record.open or not record.implied)):
            record.fields[key], record.written[key] = value, place
    if arguments.open:
        record.fields.update({key: OPAQUE for key in record.fields if key not in record.written})
        record.given, record.implied, record.open = {}, {}, True
    return record if names.is_config_class(name) else OPAQUE


def parsed(frame: Frame, path: Value, at: At) -> Value:
    """`json.load` of the file at `path`."""
    call = at.source.span(at.node).text
    named = isinstance(path, str) and Path(path).name in pairing.CONFIG_NAMES
    if not named and not (path is OPAQUE and _mentions_config_file(frame, call)):
        return OPAQUE
    document = _document_at(frame, path)
    record = from_block(frame, document.root, None, as_saved=True) if document else unknown()
    drafts.loaded(frame, record, at)
    return record


def _mentions_config_file(frame: Frame, call: str) -> bool:
    scope = frame.module.source.text_of(frame.function.node) if frame.function else frame.module.source.parsed
    return any(
        name in call or (name in scope and scope.count("json.load") == 1) for name in pairing.CONFIG_NAMES
    )


def _document_at(frame: Frame, path: Value) -> Document | None:
    """A path that the code works out is taken to lead to the paired config. A Hub name leads nowhere."""
    if not isinstance(path, str):
        return frame.analysis.paired
    for folder in (frame.module.source.file.disk.parent, frame.analysis.root):
        disk = folder / path
        if document := pairing.read_config(
            frame.analysis.workspace, disk if path.endswith(".json") else disk / "config.json"
        ):
            return document
    return None
