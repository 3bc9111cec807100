"""The classes that a recipe's `_target_` names."""

from __future__ import annotations

import ast
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.geometry.family import Family
from headlint.source import classes, documents, entries, modules, names, parsing, records
from headlint.source.frames import Analysis, Frame, Module
from headlint.source.values import Class, Imported, last_name
from headlint.workspace.files import Workspace


def family_of(workspace: Workspace, target: str, near: Path) -> Family | None:
    """How the class at the dotted path `target` reads geometry, if its source lies at or above `near`."""
    if not all(part.isidentifier() for part in target.split(".")):
        return None
    disk = modules.find(workspace, target.rpartition(".")[0], near) if "." in target else None
    try:
        source = disk and parsing.load(workspace, disk, whatever_it_holds=True, whole=True)
    except Unreadable:  # It is reported when it is checked itself.
        return None
    if not source:
        return None
    analysis, module = Analysis(workspace, source, None, near, None, parses_whole=True), Module(source)
    cls = modules.resolve(analysis, Imported(target, module))
    if not isinstance(cls, Class):
        return None
    analysis.source = cls.module.source
    record = entries.with_defaults(Frame(analysis, cls.module, {}), cls)
    record.written.clear()
    keys = {role: key for role in names.NAMES if (key := records.key_for(record, role))}
    if "heads" not in keys:
        return None
    # Without a sign that the width is what gets split, its being uneven says nothing.
    record.open |= record.kind == "instance" and not (record.split or "head_dim" in keys)
    return documents.family_of(record, keys, complete=_takes_only_its_parameters(analysis, cls))


def _takes_only_its_parameters(analysis: Analysis, cls: Class) -> bool:
    """Whether any other key is refused or dropped, as opposed to passed on through `**kwargs`."""
    lineage = classes.lineage(analysis, cls)
    method = next((one.methods["__init__"] for one in lineage if "__init__" in one.methods), None)
    if method is None:
        return not classes.foreign_bases(analysis, cls) - {"Module", "NamedTuple"}
    rest = method.node.args.kwarg
    used = {last_name(node) for node in ast.walk(method.node) if isinstance(node, ast.Name | ast.Call)}
    return rest is None or not used & {rest.arg, "save_hyperparameters", "locals"}
