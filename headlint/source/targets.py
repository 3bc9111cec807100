"""The classes that a config names: a recipe's `_target_`, and remote code's `auto_map`."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from headlint.geometry.family import Family, Role
from headlint.source import configs, names, roots
from headlint.source.encounter import Encounter
from headlint.source.execution import UNSET, OutOfSteps, Thrown
from headlint.source.interpreter import calls, objects
from headlint.source.judges import documents
from headlint.source.judges.evidence import Evidence
from headlint.source.libraries import transformers
from headlint.source.machine import Machine
from headlint.source.values import Arguments, At, Class, Function, Imported, Module, Size

# Any width and head count that divide. They show what the class does with them.
_PROBES: dict[Role, int] = {"width": 1024, "heads": 8}


def _class_at(encounter: Encounter, target: str, near: Path) -> Class | None:
    is_name = "." in target and all(part.isidentifier() for part in target.lstrip(".").split("."))
    found = encounter.project.resolve(Imported(target, Module(near / "config"))) if is_name else None
    return found if isinstance(found, Class) and not found.frame.module.is_stub else None


def family_of(encounter: Encounter, target: str, near: Path) -> Family | None:
    """How the class at the dotted path `target` reads geometry, if its source lies at or above `near`."""
    if not (cls := _class_at(encounter, target, near)):
        return None
    run, evidence, at = Machine(encounter, cls.frame), Evidence(), At(cls.frame, cls.node)
    try:
        with suppress(OutOfSteps, Thrown):
            taken, _ = configs.accepted(run, objects.prepared(run, cls))
            required = [(key, names.role_of(key)) for key, has_default in taken.items() if not has_default]
            probes = {key: Size(_PROBES[role], at=at) for key, role in required if role and role in _PROBES}
            instance = calls.construct(run, cls, Arguments(at, [], dict(probes)))
            run.build(instance)
            roots.exercise(run, encounter, Module(near))
            evidence.observe(run.log)
            if record := instance.record:
                record.written.clear()
                family = documents.family_of(
                    record, evidence, {}, complete=_takes_only_its_parameters(run, cls)
                )
                for role in _PROBES:
                    if family and evidence.key(record, role) in list(probes):
                        del family.stacks[0].defaults[role]  # type: ignore[attr-defined]
                return family
        return None
    finally:
        run.undo()


def _takes_only_its_parameters(run: Machine, cls: Class) -> bool:
    """Whether any other key is refused or dropped, as opposed to passed on through `**kwargs`."""
    maker = objects.member(run, cls, "__init__")
    if not isinstance(maker, Function):
        return all(base.endswith(("Module", "NamedTuple")) for base in cls.foreign_bases)
    node = calls.definition(maker)[1]
    used = {getattr(one, "id", None) or getattr(one, "attr", None) for one in ast.walk(node)}
    return node.args.kwarg is None or not used & {node.args.kwarg.arg, "save_hyperparameters", "locals"}


def renamed_family(encounter: Encounter, references: Mapping[str, str], near: Path) -> Family | None:
    """The family of transformers that remote code is, if it only gives that family's classes other names."""
    config = _class_at(encounter, f".{references.get('AutoConfig')}", near)
    models = [
        _class_at(encounter, f".{name}", near)
        for key, name in references.items()
        if key.startswith("AutoModel")
    ]
    if not config or not models or not all(models):
        return None
    run = Machine(encounter, config.frame)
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
            run, model.frame.module
        ):
            return None
    return families[0]


def _has_attention(run: Machine, module: Module) -> bool:
    """Whether it has a layer of its own that may be attention, or imports the project's code that could."""
    for value in module.variables.values():
        found = run.looked_up(value)
        if (
            not isinstance(found, Class | Function)
            or found.frame.module.is_stub
            or not roots.shows_sign(found)
        ):
            continue
        lineage = objects.prepared(run, found).lineage if isinstance(found, Class) else []
        if not any(one.frame.module.is_stub and one.name == "PreTrainedModel" for one in lineage):
            return True
    return False
