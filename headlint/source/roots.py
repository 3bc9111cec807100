"""Where following a file starts: its top level, and then each definition that nothing has called."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from headlint.source import configs, names, records, sizes
from headlint.source.encounter import Encounter
from headlint.source.execution import UNSET, Execution, OutOfSteps, Thrown
from headlint.source.interpreter import calls, objects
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
    Record,
    Size,
    Unknown,
    Value,
)

_FORWARD = ("forward", "__call__")
_CONSTRUCTORS = ("__init__", "__post_init__", "setup")
# Code further up that has none of these only hands on the config that it is given.
_BRINGS_NUMBERS = re.compile(
    r"[=(,] ?\d\d|_config\b|Config[(.]|Args[(.]|config\.\w+_(?:size|dim)[,)]\s*+config|from_pretrained"
)
_LOOSE_METHOD = re.compile(r"(?s)(?m:^)def \w+\(\s*self\b.*?self\.(?:q|qkv)_proj\b")
_TYPES_HEADS = re.compile(r"heads?(?:: *int)? *= *\d")
_CALLED = re.compile(r"\b[A-Za-z_]\w*+(?=[(,).\]\n])")


def top_level(run: Execution, module: Module, pieces: Sequence[Piece]) -> None:
    statements = ((piece, node) for piece in pieces for node in piece.tree.body)
    try:
        for piece, node in statements:
            run.frame = Frame(module, piece, module.variables) if piece is not run.frame.piece else run.frame
            with suppress(Thrown):
                run.execute([node])
    except (OutOfSteps, RecursionError):
        # What it goes on to define is still followed.
        for piece, node in statements:
            if isinstance(node, Definition | ast.ClassDef | ast.Import | ast.ImportFrom):
                run.frame, run.steps = Frame(module, piece, module.variables), 0
                run.execute([node])
        raise
    for value in module.variables.values():
        run.use(value)


def worth_following(module: Module) -> list[Class | Function]:
    """The definitions that show a sign of attention or name one that does; users before what they use."""
    found = [one for one in module.definitions if shows_sign(one)]
    others = [one for one in module.definitions if not shows_sign(one)] if found else []
    users: dict[str, list[Class | Function]] = {}
    for one in others:
        for name in set(_CALLED.findall(_code(one))):
            users.setdefault(name, []).append(one)
    chosen = set(found)
    for one in found:
        for user in users.pop(one.name, ()):
            if user not in chosen and (shows_sign(one) or _BRINGS_NUMBERS.search(_code(user))):
                chosen.add(user)
                found.append(user)
    return [one for one in reversed(module.definitions) if one in chosen and not _is_excused(one)]


def has_own_model(cls: Class) -> bool:
    """Whether its defaults are a model, whatever else it is called with."""
    methods = {node.name: node for node in cls.node.body if isinstance(node, Definition)}
    if names.is_config_class(cls.name) or methods.keys().isdisjoint(("__init__", *_FORWARD)):
        return True
    if "__init__" not in methods or not _TYPES_HEADS.search(_code(cls)):
        return False
    listed = calls.parameters(cls.frame.piece.completed(methods["__init__"])[1])
    typed = {
        names.role_of(one.arg) for one, default in listed if type(getattr(default, "value", None)) is int
    }
    return typed >= {"width", "heads"}


def shows_sign(definition: Class | Function) -> bool:
    return not isinstance(definition.node, ast.Lambda) and definition.frame.piece.shows_sign(definition.node)


def _code(definition: Class | Function) -> str:
    piece, node = definition.frame.piece, definition.node
    return "" if isinstance(node, ast.Lambda) else piece.code[slice(*piece.lines_of(node))]


def _is_excused(definition: Class | Function) -> bool:
    """A test that is expected to fail, or a GPU kernel, whose names are not Python's."""
    is_kernel = definition.frame.module.library == "torch"
    return isinstance(definition, Function) and (
        "xfail" in definition.decorators or ("jit" in definition.decorators and is_kernel)
    )


def enter(run: Execution, encounter: Encounter, definition: Class | Function) -> None:
    run.frame = definition.frame
    if isinstance(definition, Function):
        receiver = encounter.patched.get(definition.node) or _meant_receiver(run, definition)
        instance = _instance(run, encounter, receiver) if receiver else None
        result = _call(run, encounter, definition, instance)
        # What a helper returns is for its callers to use or not.
        if not _is_named_elsewhere(definition):
            run.use(result)
    else:
        _instance(run, encounter, definition)


def signature_tells(run: Execution, encounter: Encounter, definition: Class | Function) -> bool:
    """Whether its defaults or annotations give it a head count or a config."""
    cls = definition if isinstance(definition, Class) else None
    function = objects.member(run, cls, "__init__") if cls else definition
    if not isinstance(function, Function) or encounter.paired:
        return True
    return not records.are_all_unknown(_arguments(run, encounter, function, cls, skip=bool(cls)))


def _meant_receiver(run: Execution, function: Function) -> Class | None:
    """The attention of transformers that a loose method is written for, however it is put in place."""
    if not _LOOSE_METHOD.search(_code(function)) or names.part_of(function.name) not in (None, "text"):
        return None
    hints = [function.name, function.frame.module.disk.stem]
    return stubbed.attention_named(run, function.frame.piece.code, hints)


def _is_named_elsewhere(function: Function) -> bool:
    return function.frame.piece.calls[function.name] > 1


def _instance(run: Execution, encounter: Encounter, cls: Class) -> Instance | None:
    maker = objects.member(run, cls, "__init__")
    is_config = encounter.config_of(run, cls, "")
    if isinstance(is_config, Instance):
        return is_config
    call = Arguments(At(cls.frame, cls.node), rest="unseen")
    if isinstance(maker, Function):
        call.named = _arguments(run, encounter, maker, cls)
    else:
        for name, (owner, node) in calls.fields(cls).items():
            if not node.value:
                call.named[name] = _for_parameter(
                    run, encounter, name, node.annotation, owner.frame, cls.name
                )
    saved = encounter.saved_for(run, cls)
    if saved and encounter.fit(run, cls, saved):
        saved.assumed = True
        taken = configs.accepted(run, cls)[0]
        stated = {
            key: configs.by_role(saved, key, derive=not has_default)
            for key, has_default in taken.items()
            if not has_default or encounter.is_named
        }
        call.named |= {key: value for key, value in stated.items() if value}
    instance = calls.construct(run, cls, call)
    run.build(instance)
    assert instance.record
    instance.record.assumed = True
    return instance


def _call(run: Execution, encounter: Encounter, function: Function, instance: Instance | None) -> Value:
    if "classmethod" in function.decorators:
        first: list[Value] = [function.owner]
    else:
        first = [instance] if instance and "staticmethod" not in function.decorators else []
    named = _arguments(run, encounter, function, instance.cls if instance else None, skip=len(first))
    return calls.call_function(
        run, function, Arguments(At(function.frame, function.node), first, named, rest="unseen")
    )


def _arguments(
    run: Execution, encounter: Encounter, function: Function, cls: Class | None, *, skip: int = 1
) -> dict[str, Value]:
    """A value for each parameter whose default does not stand for what callers pass."""
    piece, node = calls.definition(function)
    frame = Frame(function.frame.module, piece, {}, function, outer=function.frame)
    hint = f"{cls.name if cls else ''} {function.name}"
    named: dict[str, Value] = {}
    for parameter, default in list(calls.parameters(node))[skip:]:
        name = parameter.arg
        is_none = isinstance(default, ast.Constant) and default.value is None
        if default is None or (is_none and (function.name != "__init__" or names.is_config(name))):
            value = _for_parameter(run, encounter, name, parameter.annotation, frame, hint, cls)
            named[name] = Unknown(name) if is_none and isinstance(value, Size) else value
    return named


def _for_parameter(
    run: Execution,
    encounter: Encounter,
    name: str,
    annotation: ast.expr | None,
    frame: Frame,
    hint: str,
    cls: Class | None = None,
) -> Value:
    saved, run.frame = run.frame, frame
    try:
        for kind in _annotated(run, annotation, name):
            if found := encounter.config_of(run, kind, f"{hint} {name}"):
                return found
            if isinstance(kind, Class) and kind.frame.module.is_stub and name in ("self", "module"):
                return _instance(run, encounter, kind)
        own = objects.member(run, cls, "config_class") if cls and name == "config" else UNSET
        if own is not UNSET and (found := encounter.config_of(run, run.looked_up(own), hint)):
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
    if isinstance(annotation, ast.BinOp | ast.Subscript):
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
    elif isinstance(annotation, ast.Name | ast.Attribute):
        name = annotation.id if isinstance(annotation, ast.Name) else annotation.attr
        is_local = isinstance(run.frame.module.variables.get(name), Class)
        if (
            is_local
            or names.is_config_class(name)
            or names.is_config(parameter)
            or name.endswith("Attention")
        ):
            yield run.looked_up(run.evaluate(annotation))


def exercise(run: Execution, encounter: Encounter, checked: Module) -> None:
    """Calls what was built and never called: a layer's forward pass, and the other methods with a sign."""
    log, done = run.log, set[object]()
    for instance in log.instances:
        _forward(run, encounter, instance, done)
    for instance in log.instances:
        assert instance.cls
        held = [
            f".{name}"
            for name, one in instance.fields.items()
            if isinstance(one, Size) and records.role_of(one) in names.HEAD_ROLES
        ]
        for name, method in _own_methods(instance.cls, checked):
            bears = shows_sign(method) or any(field in _code(method) for field in held)
            if bears and name not in _CONSTRUCTORS and _is_due(run, method, instance, done):
                run.undecided += 1  # Nothing shows that it is ever called with these numbers.
                run.use(_call(run, encounter, method, instance))
                run.undecided -= 1
        for value in instance.fields.values():
            run.use(value)
    for inner in log.closures:
        if isinstance(inner, Function) and shows_sign(inner) and _is_due(run, inner, None, done):
            run.use(_call(run, encounter, inner, None))
        elif isinstance(inner, Class) and shows_sign(inner) and not inner.lineage:
            _forward(run, encounter, _instance(run, encounter, inner), done)


def _forward(run: Execution, encounter: Encounter, instance: Instance | None, done: set[object]) -> None:
    if not instance or not instance.cls:
        return
    # What holds the attention knows the size of its input and of its output.
    near = [instance, *(one for one in run.log.instances if one.parent is instance)]
    methods = [objects.member(run, one.cls, name) for one in near for name in _FORWARD if one.cls]
    if not any(
        isinstance(one, Function) and (shows_sign(one) or shows_sign(one.owner or one)) for one in methods
    ):
        return
    # With defaults alone, code that is all in other files is judged when those are checked.
    if not any(map(_has_numbers_in_sight, near)) and not any(
        cls.frame.module.disk == run.home and shows_sign(cls)
        for one in near
        if one.cls
        for cls in one.cls.lineage
    ):
        return
    method = next((one for one in methods[:2] if isinstance(one, Function)), None)
    if method and _is_due(run, method, instance, done):
        _call(run, encounter, method, instance)


def _has_numbers_in_sight(instance: Instance) -> bool:
    given = instance.record.given.values() if instance.record else ()
    holders = [one.record for one in given if isinstance(one, Instance) and one.record]
    return not holders or any(one.block or not one.assumed for one in holders)


def _is_due(run: Execution, method: Function, instance: Instance | None, done: set[object]) -> bool:
    """Layers that are built alike are called once."""
    is_bound = method.decorators.isdisjoint(("classmethod", "staticmethod"))
    given = instance.record.given.items() if instance and instance.record and is_bound else ()
    signature = (
        method.node,
        method.name in _FORWARD and instance and instance.cls and instance.cls.node,
        *(
            one.value if isinstance(one, Size) else _numbers_of(getattr(one, "record", None))
            for key, one in given
            if names.role_of(key) or not isinstance(one, Size)
        ),
    )
    is_due = signature not in done and (method.node, instance) not in run.log.entered
    done.add(signature)
    return is_due


def _numbers_of(record: Record | None) -> object:
    given = record.given.items() if record else ()
    return tuple(sizes.whole(value) for key, value in given if names.role_of(key))


def _own_methods(cls: Class, checked: Module) -> Iterator[tuple[str, Function]]:
    members = {name: value for one in cls.lineage[::-1] for name, value in one.members.items()}
    for name, value in members.items():
        if isinstance(value, Function) and value.frame.module is checked and not _is_excused(value):
            yield name, value
