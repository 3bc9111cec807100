"""Starts the interpreter at an entry point: a file's top level, or a definition that nothing has called."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress

from headlint.source import names, records, sizes
from headlint.source.bindings import configs, inference
from headlint.source.bindings.environment import Environment
from headlint.source.execution import UNSET, Execution, OutOfSteps
from headlint.source.index import summary
from headlint.source.interpreter import calls, classes, constructors, objects
from headlint.source.libraries import stubbed
from headlint.source.syntax.pieces import Definition, Piece
from headlint.source.values import (
    Arguments,
    At,
    Class,
    Frame,
    Function,
    Instance,
    Module,
    Size,
    Unknown,
    Value,
)

FORWARD = ("forward", "__call__")


def top_level(run: Execution, module: Module, pieces: Sequence[Piece]) -> None:
    def statements() -> Iterator[ast.stmt]:
        for piece in pieces:
            if piece is not run.frame.piece:
                run.frame = Frame(module, piece, module.variables)
            yield from piece.tree.body

    rest = statements()
    try:
        run.execute_module(rest)
    except (OutOfSteps, RecursionError):
        # What it goes on to define is still followed.
        run.steps = run.writes = run.effort = 0
        definitions = Definition | ast.ClassDef | ast.Import | ast.ImportFrom
        with suppress(OutOfSteps, RecursionError):
            run.execute_module(one for one in rest if isinstance(one, definitions))
        raise
    for value in module.variables.values():
        run.use(value)


def has_own_model(cls: Class) -> bool:
    """Whether its defaults are a model, whatever else it is called with."""
    methods = {node.name: node for node in cls.node.body if isinstance(node, Definition)}
    if names.is_config_class(cls.name) or methods.keys().isdisjoint(("__init__", *FORWARD)):
        return True
    if "__init__" not in methods:
        return False
    listed = calls.parameters(methods["__init__"])
    typed = {
        names.role_of(one.arg) for one, default in listed if type(getattr(default, "value", None)) is int
    }
    return typed >= {"width", "heads"}


def is_excused(definition: Class | Function) -> bool:
    """A test that is expected to fail, or a GPU kernel, whose names are not Python's."""
    is_kernel = definition.frame.module.library == "torch"
    return isinstance(definition, Function) and (
        "xfail" in definition.decorators or ("jit" in definition.decorators and is_kernel)
    )


def enter(run: Execution, environment: Environment, definition: Class | Function) -> None:
    run.frame = definition.frame
    if isinstance(definition, Function):
        receiver = environment.patched.get(definition.node) or _meant_receiver(run, environment, definition)
        instance = instance_of(run, environment, receiver) if receiver else None
        result = call(run, environment, definition, instance)
        # What a helper returns is for its callers to use or not.
        if definition.name not in environment.project.workspace.derived(summary.used_names, run.home):
            run.use(result)
    else:
        instance_of(run, environment, definition)


def signature_tells(run: Execution, environment: Environment, definition: Class | Function) -> bool:
    """Whether its defaults or annotations give it a head count or a config."""
    cls = definition if isinstance(definition, Class) else None
    function = objects.member(run, cls, "__init__") if cls else definition
    if not isinstance(function, Function) or environment.paired:
        return True
    return not records.are_all_unknown(_arguments(run, environment, function, cls, skip=bool(cls)))


def _meant_receiver(run: Execution, environment: Environment, function: Function) -> Class | None:
    """Return the attention of transformers that a loose method is written for."""
    module, first = function.frame.module, [one.arg for one in function.node.args.args[:1]]
    if first != ["self"] or names.part_of(function.name) not in (None, "text"):
        return None
    if summary.words_in(function.node).isdisjoint(("q_proj", "qkv_proj")):
        return None
    found = environment.project.summary(module)
    paths = [*found["stars"], *(path for listed in found["imports"].values() for path in listed)]
    paths += (use for uses in found["uses"].values() for use in uses)
    return stubbed.attention_named(run, " ".join(paths), [function.name, module.disk.stem])


def instance_of(run: Execution, environment: Environment, cls: Class) -> Instance | None:
    maker = objects.member(run, cls, "__init__")
    is_config = environment.config_of(run, cls, "")
    if isinstance(is_config, Instance):
        return is_config
    given = Arguments(At(cls.frame, cls.node), rest="unseen")
    if isinstance(maker, Function):
        given.named = _arguments(run, environment, maker, cls)
    else:
        for name, (owner, node) in classes.fields(cls).items():
            if not node.value:
                given.named[name] = _for_parameter(
                    run, environment, name, node.annotation, owner.frame, cls.name
                )
    saved = inference.for_layer(environment, run, cls)
    if saved and inference.fit(environment, run, cls, saved):
        saved.assumed = True
        taken = configs.accepted(run, cls)[0]
        stated = {
            key: configs.by_role(saved, key, derive=not has_default)
            for key, has_default in taken.items()
            if not has_default or environment.is_named
        }
        given.named |= {key: value for key, value in stated.items() if value}
    instance = constructors.construct(run, cls, given)
    run.build(instance)
    assert instance.record
    instance.record.assumed = True
    return instance


def call(run: Execution, environment: Environment, function: Function, instance: Instance | None) -> Value:
    if "classmethod" in function.decorators:
        first: list[Value] = [function.owner]
    else:
        first = [instance] if instance and "staticmethod" not in function.decorators else []
    named = _arguments(run, environment, function, instance.cls if instance else None, skip=len(first))
    return calls.call_function(
        run, function, Arguments(At(function.frame, function.node), first, named, rest="unseen")
    )


def _arguments(
    run: Execution, environment: Environment, function: Function, cls: Class | None, *, skip: int = 1
) -> dict[str, Value]:
    """A value for each parameter whose default does not stand for what callers pass."""
    piece, node = function.frame.piece, function.node
    frame = Frame(function.frame.module, piece, {}, function, outer=function.frame)
    hint = f"{cls.name if cls else ''} {function.name}"
    named: dict[str, Value] = {}
    for parameter, default in list(calls.parameters(node))[skip:]:
        name = parameter.arg
        is_none = isinstance(default, ast.Constant) and default.value is None
        if default is None or (is_none and (function.name != "__init__" or names.is_config(name))):
            value = _for_parameter(run, environment, name, parameter.annotation, frame, hint, cls)
            named[name] = Unknown(name) if is_none and isinstance(value, Size) else value
    return named


def _for_parameter(
    run: Execution,
    environment: Environment,
    name: str,
    annotation: ast.expr | None,
    frame: Frame,
    hint: str,
    cls: Class | None = None,
) -> Value:
    saved, run.frame = run.frame, frame
    try:
        for kind in _annotated(run, annotation, name):
            if found := environment.config_of(run, kind, f"{hint} {name}"):
                return found
            if isinstance(kind, Class) and kind.frame.module.is_stub and name in ("self", "module"):
                return instance_of(run, environment, kind)
        own = objects.member(run, cls, "config_class") if cls and name == "config" else UNSET
        if own is not UNSET and (found := environment.config_of(run, run.looked_up(own), hint)):
            return found
    finally:
        run.frame = saved
    is_count = names.role_of(name) or (isinstance(annotation, ast.Name) and annotation.id == "int")
    return sizes.symbol() if is_count and name not in ("hidden", "heads", "layers") else Unknown(name)


def _annotated(run: Execution, annotation: ast.expr | None, parameter: str) -> Iterator[Value]:
    """The classes that an annotation names, if it may be a config's or a layer's."""
    if (
        isinstance(annotation, ast.Constant)
        and isinstance(annotation.value, str)
        and annotation.value.isidentifier()
    ):
        annotation = ast.copy_location(ast.Name(annotation.value), annotation)
    if isinstance(annotation, (ast.BinOp, ast.Subscript)):
        is_optional = isinstance(annotation, ast.Subscript) and ast.unparse(annotation.value).endswith(
            "Optional"
        )
        inner = (
            annotation.left
            if isinstance(annotation, ast.BinOp)
            else annotation.slice
            if is_optional
            else None
        )
        yield from _annotated(run, inner, parameter)
    elif isinstance(annotation, (ast.Name, ast.Attribute)):
        name = annotation.id if isinstance(annotation, ast.Name) else annotation.attr
        is_local = isinstance(run.frame.module.variables.get(name), Class)
        if (
            is_local
            or names.is_config_class(name)
            or names.is_config(parameter)
            or name.endswith("Attention")
        ):
            yield run.looked_up(run.evaluate(annotation))
