"""Classes and scopes: what a definition holds, and where a name is looked up."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress

from headlint.source import aliases, constants
from headlint.source.execution import Execution, Thrown
from headlint.source.interpreter import summaries
from headlint.source.syntax.pieces import Definition, kept_on_node
from headlint.source.values import (
    UNSET,
    Arguments,
    Class,
    Frame,
    Function,
    Imported,
    Instance,
    Module,
    Partial,
    Scope,
    Size,
    Unknown,
    Value,
)

Signature = Definition | ast.Lambda

_PROPERTIES = frozenset({"property", "cached_property"})
_DATA_CLASSES = frozenset({"dataclass", "define", "frozen", "mutable", "attrs", "s"})
# A decorator is followed this many calls deep, whether or not it can lead to attention.
DECORATOR_DEPTH = 3


def scope_of(frame: Frame | None, name: str) -> Scope | None:
    """Return the scope that holds a variable, as code in this frame sees it."""
    if frame and frame.declared and name in frame.declared:
        return frame.declared[name] if name in frame.declared[name] else None
    is_inner = False
    while frame:
        if name in frame.variables and not (is_inner and frame.is_class_body):
            return frame.variables
        is_inner, frame = is_inner or bool(frame.function), frame.outer
    return None


def imported_by(node: ast.Import | ast.ImportFrom, module: Module) -> Iterator[tuple[str, Imported]]:
    """Yield each name that the statement binds, which is `*` for a star import."""
    origin = ""
    if isinstance(node, ast.ImportFrom):
        origin = "." * node.level + (f"{node.module}." if node.module else "")
    for alias in node.names:
        path = origin + (alias.name if alias.asname or origin else alias.name.partition(".")[0])
        yield alias.asname or path.rpartition(".")[2], Imported(path, module)


def prepared(run: Execution, cls: Class) -> Class:
    """Return the class with its bases and members. One from an imported module is made on first use."""
    if not cls.lineage:
        with run.apart(cls.frame), suppress(Thrown):
            cls.is_opaque |= make(run, cls) is not cls
    return cls


def make(run: Execution, cls: Class) -> Value:
    """Run a `class` statement, and return what it binds."""
    cls.lineage, node, outer = [cls], cls.node, run.frame
    decorators = [one for one in node.decorator_list if summaries.last_name(one) not in _DATA_CLASSES]
    for base in map(run.evaluate, node.bases):
        base = arms[0] if len(arms := [*map(run.looked_up, aliases.arms(base))]) == 1 else base
        if isinstance(base, Class):
            lineage = [one for one in prepared(run, base).lineage if one is not cls]
            cls.lineage = [one for one in cls.lineage if one not in lineage] + lineage
            cls.foreign_bases += base.foreign_bases
            cls.is_opaque |= base.is_opaque
        else:
            cls.foreign_bases.append(base.path if isinstance(base, Imported) else "")
    keywords = {one.arg or "": run.evaluate(one.value) for one in node.keywords}
    run.created(cls.members)
    run.frame = Frame(cls.frame.module, cls.frame.piece, cls.members, receiver=cls, outer=cls.frame)
    try:
        run.execute(node.body)
    finally:
        run.frame = outer
    _customise(run, cls, keywords)
    made: Value = cls
    for decorator in decorators[::-1]:
        result = applied(run, decorator, made)
        made = result if isinstance(result, (Class, Function, Instance, Partial)) else made
    return made


def applied(run: Execution, decorator: ast.expr, subject: Value) -> Value:
    """Return what one decorator makes of a function or a class, or an unknown value if it is a library's."""
    head = run.evaluate(summaries.head(decorator))
    if isinstance(head, Imported) and run.only_reads(head.path):
        return subject
    saved, run.forced_depth = run.forced_depth, len(run.stack) + DECORATOR_DEPTH
    try:
        return run.invoke(run.evaluate(decorator), run.at(decorator), subject)
    finally:
        run.forced_depth = saved


def _customise(run: Execution, cls: Class, keywords: Scope) -> None:
    """Apply the hooks by which a metaclass, a base or a descriptor takes part in making a class."""
    at, metaclass = run.at(cls.node), keywords.pop("metaclass", None)
    hooked = (one for one in cls.lineage[1:] if "<metaclass>" in one.members)
    metaclass = metaclass or next((one.members["<metaclass>"] for one in hooked), None)
    if isinstance(metaclass, (Class, Unknown)):
        cls.members["<metaclass>"] = metaclass
        for name in data_members(cls):
            run.store(cls.members, name, Unknown(name))
        cls.is_opaque |= isinstance(metaclass, Class) and member(run, metaclass, "__call__") is not UNSET
    cls.is_opaque |= "__new__" in cls.members
    if any(base.startswith("enum.") for base in cls.foreign_bases):
        _enumerate(run, cls)
    for name, value in list(cls.members.items()):
        if isinstance(value, Instance) and value.cls and value.cls is not cls:
            run.special(value, "__set_name__", at, cls, name)
    if isinstance(hook := member(run, cls, "__init_subclass__", cls), Function):
        run.call(hook, Arguments(at, [cls], keywords))


def _enumerate(run: Execution, cls: Class) -> None:
    """The members of an `Enum` are its instances. Those of one that mixes in a type act as their values."""
    cls.is_opaque, made = True, dict[object, Value]()
    for name in data_members(cls) if cls.foreign_bases == ["enum.Enum"] else ():
        value = cls.members[name]
        fresh = Instance(cls, {"name": name, "value": value}, open=True)
        run.store(cls.members, name, made.setdefault(constants.key_of(value) or name, fresh))


def member(run: Execution, cls: Class, name: str, after: Class | None = None) -> Value:
    lineage = cls.lineage or prepared(run, cls).lineage
    for one in lineage[lineage.index(after) + 1 :] if after and after in lineage else lineage:
        if name in one.members:
            found = one.members[name]
            if aliases.is_optional(found) and (inherited := member(run, cls, name, one)) is not UNSET:
                return aliases.one_of(aliases.if_set(found), inherited)
            return found
    return UNSET


def data_members(cls: Class) -> list[str]:
    """Return the names of the attributes that are not methods or classes."""
    members = {name: value for one in cls.lineage[::-1] for name, value in one.members.items()}
    return [
        name for name, one in members.items() if not isinstance(one, (Function, Class)) and name[:2] != "__"
    ]


def is_property(function: Function) -> bool:
    return not _PROPERTIES.isdisjoint(function.decorators)


def is_layer(cls: Class) -> bool:
    return any(base.endswith("Module") for base in cls.foreign_bases) or any(
        "forward" in one.members for one in cls.lineage
    )


def layers_with(run: Execution, name: str) -> list[Value]:
    """Return the layers that hold a number in this field.

    Libraries hand layers back, as `model.modules()` does, so an unknown object may be any of them.
    """
    holders = (one for one in run.log.instances if type(one.fields.get(name)) is Size)
    return [one for one in holders if one.cls and is_layer(one.cls) and one not in run.building]


def is_data_class(cls: Class) -> bool:
    return any(summaries.last_name(node) in _DATA_CLASSES for node in cls.node.decorator_list)


def has_constructor(cls: Class) -> bool:
    return any("__init__" in one.members for one in cls.lineage)


def intercepts_store(run: Execution, cls: Class, name: str) -> bool:
    """Return whether setting this attribute on an instance runs code."""
    held = member(run, cls, name)
    is_descriptor = isinstance(held, Instance) and held.cls and member(run, held.cls, "__set__") is not UNSET
    is_hooked = member(run, cls, "__setattr__") is not UNSET
    return bool(is_descriptor or is_hooked or (isinstance(held, Function) and held.setter))


def fields(cls: Class) -> dict[str, tuple[Class, ast.AnnAssign]]:
    """Return the annotated names of a prepared class, in the order in which a dataclass takes them."""
    decorated = [one for one in cls.lineage if is_data_class(one)]
    owners = decorated if decorated and not cls.foreign_bases else cls.lineage
    return {name: (one, node) for one in owners[::-1] for name, node in _declared(one.node)}


@kept_on_node
def _declared(cls: ast.ClassDef) -> list[tuple[str, ast.AnnAssign]]:
    return [
        (node.target.id, node)
        for node in cls.body
        if isinstance(node, ast.AnnAssign)
        and isinstance(node.target, ast.Name)
        and annotation_of(node) not in ("ClassVar", "KW_ONLY")
    ]


@kept_on_node
def annotation_of(node: ast.AnnAssign) -> str:
    outer = node.annotation
    return summaries.last_name(outer.value if isinstance(outer, ast.Subscript) else outer)
