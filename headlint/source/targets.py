"""The classes that remote code names in its `auto_map`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from headlint.geometry.family import Family
from headlint.source import names
from headlint.source.bindings.environment import Environment
from headlint.source.execution import UNSET
from headlint.source.interpreter import objects
from headlint.source.libraries import transformers
from headlint.source.machine import Machine
from headlint.source.values import Class, Function, Imported, Module


def _class_at(environment: Environment, target: str, near: Path) -> Class | None:
    is_name = "." in target and all(part.isidentifier() for part in target.lstrip(".").split("."))
    found = environment.project.resolve(Imported(target, Module(near / "config"))) if is_name else None
    return found if isinstance(found, Class) and not found.frame.module.is_stub else None


def renamed_family(environment: Environment, references: Mapping[str, str], near: Path) -> Family | None:
    """The family of transformers that remote code is, if it only gives that family's classes other names."""
    config = _class_at(environment, f".{references.get('AutoConfig')}", near)
    models = [
        _class_at(environment, f".{name}", near)
        for key, name in references.items()
        if key.startswith("AutoModel")
    ]
    if not config or not models or not all(models):
        return None
    run = Machine(environment, config.frame)
    own = [member for one in objects.prepared(run, config).lineage for member in one.members]
    families = [transformers.family_at(run, base) for base in config.foreign_bases]
    if (
        len(families) != 1
        or not families[0]
        or any(names.role_of(name) or name.startswith("__") for name in own)
    ):
        return None
    for model in filter(None, models):
        inherited = [one for one in objects.prepared(run, model).lineage if one.frame.module.is_stub]
        parent = inherited[0].members.get("config_class", UNSET) if inherited else UNSET
        paths = [parent.path] if isinstance(parent, Imported) else model.foreign_bases
        if not any(transformers.family_at(run, path) is families[0] for path in paths) or _has_attention(
            environment, run, model.frame.module
        ):
            return None
    return families[0]


def _has_attention(environment: Environment, run: Machine, module: Module) -> bool:
    """Whether it has a layer of its own that may be attention, or imports the project's code that could."""
    for value in module.variables.values():
        found = run.looked_up(value)
        if (
            not isinstance(found, (Class, Function))
            or found.frame.module.is_stub
            or not environment.holds_geometry(found)
        ):
            continue
        lineage = objects.prepared(run, found).lineage if isinstance(found, Class) else []
        if not any(one.frame.module.is_stub and one.name == "PreTrainedModel" for one in lineage):
            return True
    return False
