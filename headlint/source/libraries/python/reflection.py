"""Functions that wrap another, or that reach an object's type, attributes or variables by name."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

from headlint.source import aliases, sequences, sizes
from headlint.source.events import Fallback
from headlint.source.execution import Execution
from headlint.source.interpreter import branches, classes, effects, exceptions, objects, subscripts
from headlint.source.libraries.python import containers
from headlint.source.libraries.registry import FUNCTIONS, first
from headlint.source.values import (
    UNSET,
    Arguments,
    Class,
    Dictionary,
    Function,
    Gap,
    Imported,
    Instance,
    Items,
    Layer,
    Module,
    Null,
    Partial,
    Size,
    Super,
    Tensor,
    Unknown,
    Value,
    Written,
)

_TYPES: dict[type, str] = {str: "str", bool: "bool", Tensor: "Tensor", Null: "None", type(None): "None"}
_BUILT_IN = {"int", "float", "bool", "str", "list", "tuple", "dict", "Tensor"}

FUNCTIONS("torch.compile jax.jit mlx.core.compile torch.Size torch.nn.Parameter functools.update_wrapper")(
    first
)
FUNCTIONS("typing.cast")(lambda run, call: call.get(1))
FUNCTIONS("types.MethodType")(lambda run, call: Partial(call.get(0), (call.get(1),)))


@FUNCTIONS("bool")
def _bool(run: Execution, call: Arguments) -> Value:
    verdict = branches.truth(run, call.get(0))
    return Unknown() if verdict is None else verdict


@FUNCTIONS("functools.partial")
def _partial(run: Execution, call: Arguments) -> Value:
    return (
        run.call(Unknown(), call) if call.spread else Partial(call.get(0), tuple(call.positional[1:]), call)
    )


@FUNCTIONS("torch.utils.checkpoint.checkpoint")
def _checkpoint(run: Execution, call: Arguments) -> Value:
    named = {
        key: value for key, value in call.named.items() if key not in ("use_reentrant", "preserve_rng_state")
    }
    return run.call(
        call.get(0), replace(call, positional=call.positional[1:], named=named, spread=call.spread[1:])
    )


@FUNCTIONS("contextlib.suppress")
def _suppress(run: Execution, call: Arguments) -> Value:
    kinds = None if call.spread else exceptions.names_of(Items(tuple(call.positional)))
    return Unknown(swallows=exceptions.EVERYTHING if kinds is None else kinds)


@FUNCTIONS("exit quit sys.exit os._exit")
def _exit(run: Execution, call: Arguments) -> Value:
    return exceptions.stop(run, call.at.node, "this check", frozenset({"SystemExit"}))  # type: ignore[arg-type]


@FUNCTIONS("super")
def _super(run: Execution, call: Arguments) -> Value:
    frame = run.frame
    after = call.get(0) if call.positional else frame.function and frame.function.owner
    subject = call.get(1, default=frame.receiver)
    return (
        Super(subject, after)
        if isinstance(subject, (Instance, Class)) and isinstance(after, Class)
        else Unknown()
    )


@FUNCTIONS("type")
def _type(run: Execution, call: Arguments) -> Value:
    value = call.get(0)
    is_known = isinstance(value, Instance) and not (value.record and value.record.assumed)
    return (is_known and getattr(value, "cls", None)) or Unknown()


@FUNCTIONS("vars locals")
def _vars(run: Execution, call: Arguments) -> Value:
    if not call.positional:
        return Dictionary(dict(run.frame.variables), rest="open") if run.frame.outer else _globals(run, call)
    value = call.get(0)
    if isinstance(value, (Instance, Module)):
        return objects.view_of(run, value)
    return value if isinstance(value, (Dictionary, Unknown)) else aliases.maybe(value)


@FUNCTIONS("globals")
def _globals(run: Execution, call: Arguments) -> Value:
    return objects.view_of(run, run.frame.module)


@FUNCTIONS("exec eval")
def _exec(run: Execution, call: Arguments) -> Value:
    """The code can change whatever it names, or anything if its text is not known."""
    text = call.get(0)
    effects.escape(run, call.values[1:], is_thorough=True)
    effects.forget_variables(run, run.frame, re.findall(r"\w+", text) if isinstance(text, str) else None)
    return Unknown()


def _look(run: Execution, call: Arguments, default: Value) -> Value:
    owner, name = call.get(0), call.get(1)
    if not isinstance(name, str):
        return aliases.maybe(aliases.part_of(owner), *objects.methods(run, owner), default)
    if isinstance(owner, Unknown) and not owner.options:
        owner = run.environment.config_behind(run, owner, name) or owner
    found = run.attribute(owner, name, call.at) if owner is not None else UNSET
    if record := getattr(owner, "record", None):
        lookups = run.log.fallbacks if found is UNSET else run.log.unused_fallbacks
        lookups.append(Fallback(record, name, call.at, default))
    return found


@FUNCTIONS("getattr")
def _getattr(run: Execution, call: Arguments) -> Value:
    default = call.get(2) if len(call.positional) > 2 else Unknown()
    if (found := _look(run, call, default)) is UNSET and len(call.positional) == 2:
        run.throw(AttributeError)
    return containers.found_or(found, default, call, 2)


@FUNCTIONS("hasattr")
def _hasattr(run: Execution, call: Arguments) -> Value:
    found, owner = _look(run, call, None), getattr(call.get(0), "stands_for", None) or call.get(0)
    is_own = isinstance(owner, Instance) and call.get(1) in owner.fields and not aliases.is_optional(found)
    is_sure = is_own or not (isinstance(found, Unknown) or isinstance(owner, (Unknown, Imported)))
    return found is not UNSET if is_sure else Unknown()


def _set_attribute(is_plain: bool, run: Execution, call: Arguments) -> Value:
    """With no value it deletes. `is_plain` passes over the class's own `__setattr__`."""
    owner, name, value = call.get(0), call.get(1), call.get(2, default=UNSET)
    written = call.written(2) or Written(call.at, call.at)
    if not isinstance(name, str):
        subscripts.through_aliases(run, aliases.maybe(run.looked_up(owner)), name, value, run.use)
    elif is_plain and isinstance(owner, Instance):
        objects.set_field(run, owner, name, value, written)
    else:
        objects.set_attribute(run, owner, name, value, written)
    return None


FUNCTIONS("setattr delattr")(partial(_set_attribute, False))
FUNCTIONS("object.__setattr__ object.__delattr__")(partial(_set_attribute, True))


@FUNCTIONS("unittest.mock.patch mock.patch")
def _patch(run: Execution, call: Arguments) -> Value:
    """The patch holds from some time on, or only for a while."""
    if isinstance(target := call.get(0, "target"), str):
        path, _, name = target.rpartition(".")
        effects.forget(run, run.looked_up(Imported(path, run.frame.module)), name)
        run.rebound.add(name)
    return run.call(Unknown(), call)


@FUNCTIONS("object.__getattribute__")
def _get_field(run: Execution, call: Arguments) -> Value:
    owner, name = call.get(0), call.get(1)
    if not isinstance(owner, Instance) or not isinstance(name, str):
        return aliases.part_of(owner)
    if (found := objects.field(run, owner, name, call.at)) is UNSET and not owner.open:
        run.throw(AttributeError)
    return Unknown(name) if found is UNSET else found


@FUNCTIONS("callable")
def _callable(run: Execution, call: Arguments) -> Value:
    value = call.get(0)
    if isinstance(value, (Function, Class, Layer)) or (
        isinstance(value, Partial) and branches.truth(run, value)
    ):
        return True
    is_data = isinstance(value, Size | Null | Tensor | str | bool | None) or _type_of(value) == "tuple"
    return False if is_data else Unknown()


@FUNCTIONS("isinstance")
def _isinstance(run: Execution, call: Arguments) -> Value:
    value, wanted = call.get(0), call.get(1)
    if record := getattr(value, "record", None):
        run.consult(record, "model_type")
    verdicts = {
        _is_a(run, value, kind)
        for kind in (sequences.listed(wanted) if isinstance(wanted, Items) else [wanted])
    }
    return True if True in verdicts else Unknown() if None in verdicts else False


def _is_a(run: Execution, value: Value, kind: Value | Gap) -> bool | None:
    own = _type_of(value)
    if isinstance(kind, Class):
        is_sure = not classes.prepared(run, kind).is_opaque and "<metaclass>" not in kind.members
        if isinstance(value, Instance) and value.cls:
            is_sure = (
                is_sure and not (value.record and value.record.assumed) and "" not in value.cls.foreign_bases
            )
            return any(one.node is kind.node for one in value.cls.lineage) or (False if is_sure else None)
        return False if is_sure and own not in (None, "", "dict") else None
    name = kind.path.rpartition(".")[2] if isinstance(kind, Imported) else ""
    if own is None or not name or name == "object" or (name not in _BUILT_IN and own != "None"):
        return None
    return name == own or (name, own) == ("int", "bool")


def _type_of(value: Value) -> str | None:
    """Return the name of a built-in type, "" for any other type, or None if it is not known."""
    if isinstance(value, Size):
        return None if (known := sizes.number(value)) is None else type(known).__name__
    if isinstance(value, Items):
        return value.kind if value.kind in ("tuple", "list") else ""
    if isinstance(value, Dictionary):
        return None if value.is_bag else "dict"
    if isinstance(value, Instance):
        bases = value.cls.foreign_bases if value.cls else ()
        return (
            None
            if value.contents
            or any(not base or base.endswith("Tuple") or base.startswith("builtins.") for base in bases)
            else ""
        )
    return _TYPES.get(type(value))
