"""Reading, setting and deleting attributes."""

from __future__ import annotations

from functools import partial

from headlint.source import aliases, provenance
from headlint.source.execution import Execution, Thrown
from headlint.source.interpreter import branches, classes, effects, subscripts
from headlint.source.interpreter.classes import member, prepared
from headlint.source.interpreter.joins import join
from headlint.source.interpreter.skim import Skim
from headlint.source.values import (
    UNSET,
    At,
    Class,
    Dictionary,
    Function,
    Imported,
    Instance,
    Layer,
    Module,
    Partial,
    Super,
    Unknown,
    Value,
    Written,
)

__all__ = ["member", "prepared"]


def attribute(run: Execution, owner: Value, name: str, at: At) -> Value:
    if isinstance(owner, Instance):
        return _of_instance(run, owner, name, at)
    if isinstance(owner, Imported):
        owner = run.looked_up(owner)
    if isinstance(owner, Imported):
        path = f"{owner.path}.{name}"
        return Unknown(name) if owner.importer else run.frame.module.unbound.get(path) or run.library(path)
    if isinstance(owner, Unknown):
        return _of_unknown(run, owner, name, at)
    if isinstance(owner, Module):
        if name == "__dict__":
            return view_of(run, owner)
        found = run.looked_up(run.environment.exported(owner, name))
        is_copy = type(owner.variables.get(name)) is Imported
        return aliases.maybe(found) if is_copy and name in run.rebound else found
    if isinstance(owner, Super):
        cls = owner.of.cls if isinstance(owner.of, Instance) else owner.of
        found = member(run, cls, name, owner.after) if cls else UNSET
        return _inherited(run, owner, name) if found is UNSET else _bound(run, found, owner.of, name, at)
    if isinstance(owner, Class):
        found = owner.name if name == "__name__" else member(run, owner, name)
        return _inherited(run, owner, name) if found is UNSET else _bound(run, found, owner, name, at)
    is_bag = isinstance(owner, Dictionary) and owner.is_bag
    if (
        not (is_bag and name in getattr(owner, "entries", ()))
        and (found := run.method(owner, name)) is not UNSET
    ):
        return found
    if isinstance(owner, Dictionary) and is_bag:
        return owner if name == "__dict__" else subscripts.entry(run, owner, name, at)
    return (
        owner.name
        if isinstance(owner, Function) and name == "__name__" and not owner.frame.function
        else Unknown(name)
    )


def _of_unknown(run: Execution, owner: Unknown, name: str, at: At) -> Value:
    if arms := run.arms(owner):
        read = partial(attribute, run, name=name, at=at)
        found = branches.for_each_arm(run, arms, read) if arms[1:] else read(arms[0])
        return found if len(aliases.arms(owner)) == len(owner.options) else join(found, UNSET)
    if owner.options:
        skim = Skim(run)
        held = skim.attribute(aliases.targets(owner), name)
        effects.apply(run, skim)
        return Unknown(name, options=aliases.maybe(*held).options)
    if name in owner.fields:
        return owner.fields[name]
    if (found := run.method(owner, name)) is not UNSET:
        return found
    return owner.fields.setdefault(name, Unknown(name, holder=owner.name))


def _inherited(run: Execution, owner: Super | Class, name: str) -> Value:
    found = run.method(owner.of if isinstance(owner, Super) else owner, name)
    found = run.method(owner, name) if found is UNSET else found
    return Unknown(name) if found is UNSET else found


def _of_instance(run: Execution, owner: Instance, name: str, at: At) -> Value:
    run.build(owner)
    cls = owner.cls
    hooked = _hook(run, owner, "__getattribute__", name, at) if cls else None
    found = hooked[0] if hooked else field(run, owner, name, at)
    if (
        cls
        and (found is UNSET or aliases.is_optional(found))
        and (fallback := _hook(run, owner, "__getattr__", name, at))
    ):
        return fallback[0] if found is UNSET else join(aliases.if_set(found), fallback[0])
    if found is UNSET and (owner.open or not provenance.has_all_keys(owner, name)):
        return owner.unknowns.setdefault(name, Unknown(name))
    return found


def field(run: Execution, owner: Instance, name: str, at: At) -> Value:
    """Return what `object.__getattribute__` gives, or `UNSET`."""
    name, cls = canonical(run, owner, name), owner.cls
    if owner.record:
        run.consult(owner.record, name)
    held, own = member(run, cls, name) if cls else UNSET, owner.fields.get(name, UNSET)
    if owner.is_lost and not isinstance(held, (Function, Class, Imported)):
        held = UNSET
    if held is not UNSET and (own is UNSET or aliases.is_optional(own) or _overrides(run, held)):
        found = _bound(run, provenance.class_attribute(owner, name, held), owner, name, at)
        return found if own is UNSET or _overrides(run, held) else join(aliases.if_set(own), found)
    if own is not UNSET:
        return own
    if name in ("__class__", "__dict__"):
        return (cls or Unknown()) if name == "__class__" else view_of(run, owner)
    bag = owner.contents if isinstance(owner.contents, Dictionary) and owner.contents.is_bag else None
    if not (bag and name in bag.entries) and (found := run.method(owner, name)) is not UNSET:
        return found
    return subscripts.entry(run, bag, name, at) if bag else UNSET


def _overrides(run: Execution, held: Value) -> bool:
    """Return whether it is a data descriptor, which hides the instance's own field."""
    if isinstance(held, Function):
        return "property" in held.decorators
    return isinstance(held, Instance) and bool(held.cls) and member(run, held.cls, "__set__") is not UNSET  # type: ignore[arg-type]


def _hook(run: Execution, owner: Instance, hook: str, name: str, at: At) -> tuple[Value] | None:
    """Return what a class's own attribute hook gives, or None if it has none."""
    if not owner.cls or member(run, owner.cls, hook) is UNSET:
        return None
    saved, risks = run.caught, run.risks
    run.caught |= {"AttributeError"}
    try:
        found = run.special(owner, hook, at, name)
        return (found if run.risks == risks else join(found, UNSET),)
    except Thrown as error:
        return (UNSET if error.kinds and "AttributeError" in error.kinds else Unknown(name),)
    finally:
        run.caught = saved


def special(run: Execution, owner: Instance, name: str, at: At, *given: Value) -> Value:
    held = member(run, owner.cls, name) if owner.cls else UNSET
    if held is not UNSET:
        return run.invoke(_bound(run, held, owner, name, at), at, *given)
    run.build(owner)
    if (inherited := run.method(owner, name)) is not UNSET:
        return run.invoke(inherited, at, *given)
    return UNSET if owner.cls and all(map(run.knows_base, owner.cls.foreign_bases)) else Unknown()


def methods(run: Execution, owner: Value) -> list[Value]:
    """Return the methods of an instance, bound to it."""
    lineage = owner.cls.lineage if isinstance(owner, Instance) and owner.cls else []
    held = (one for cls in lineage for name, one in cls.members.items() if not name.startswith("__"))
    return [Partial(one, (owner,)) for one in held if isinstance(one, Function)]


def view_of(run: Execution, owner: Instance | Module) -> Dictionary:
    """Return the object's `__dict__`, through which it can be changed."""
    if isinstance(owner, Module):
        return Dictionary(owner.variables, rest="open", owner=owner)
    run.build(owner)
    if isinstance(owner.contents, Dictionary) and owner.contents.is_bag:
        return owner.contents
    is_open = owner.open or bool(owner.cls and classes.is_layer(owner.cls))
    written = dict(owner.record.written) if owner.record else {}
    return Dictionary(owner.fields, written, "open" if is_open else "closed", owner.record, owner=owner)


def canonical(run: Execution, owner: Instance, name: str) -> str:
    """Return the key's main name. The config classes of transformers can give it a second one."""
    names = member(run, owner.cls, "attribute_map") if owner.cls and owner.cls.foreign_bases else None
    other = names.entries.get(name) if isinstance(names, Dictionary) else None
    return other if isinstance(other, str) else name


def _bound(run: Execution, held: Value, owner: Instance | Class, name: str, at: At) -> Value:
    """Return a class's member as it is read through an instance or the class."""
    cls, found = owner.cls if isinstance(owner, Instance) else owner, run.looked_up(held)
    if isinstance(found, Unknown) and any(type(one) is Function for one in found.options):
        return aliases.one_of(*(_bound(run, one, owner, name, at) for one in found.options))
    if isinstance(found, Instance) and found.cls and member(run, found.cls, "__get__") is not UNSET:
        return run.special(found, "__get__", at, None if owner is cls else owner, cls)
    is_builtin = (
        isinstance(found, Imported) and found.path.startswith("builtins.") and found.path.count(".") == 2
    )
    if not (is_builtin or isinstance(found, Function)):
        return found
    kinds = held.decorators if isinstance(held, Function) else frozenset()
    if "staticmethod" in kinds or (owner is cls and "classmethod" not in kinds):
        return found
    if not isinstance(held, Function) or not classes.is_property(held):
        return Partial(found, (cls if "classmethod" in kinds else owner,))
    value = run.invoke(found, at, cls if "classmethod" in kinds else owner)
    if "cached_property" in kinds and isinstance(owner, Instance):
        run.mutate(owner.fields, name, value)
    return value


def set_attribute(run: Execution, owner: Value, name: str, value: Value, written: Written) -> None:
    """Set an attribute, or with `UNSET` delete it."""
    owner = run.looked_up(owner)
    for layer in aliases.arms(value) or [value]:
        if isinstance(layer, Layer) and not layer.name:
            layer.name = name
    given = () if value is UNSET else (value,)
    if isinstance(owner, Instance):
        hook = "__delattr__" if value is UNSET else "__setattr__"
        if owner.cls and member(run, owner.cls, hook) is not UNSET:
            run.special(owner, hook, written.name, name, *given)
        else:
            set_field(run, owner, name, value, written)
    elif isinstance(owner, Dictionary):
        subscripts.set_item(run, owner, name, value, written)
    elif isinstance(owner, Unknown) and owner.options:
        run.use(value)
        subscripts.through_aliases(
            run, owner, name, value, partial(set_attribute, run, name=name, value=value, written=written)
        )
    elif isinstance(owner, Unknown):
        run.use(value)
        run.mutate(owner.fields, name, value)
        for layer in classes.layers_with(run, name):
            effects.forget(run, layer, name)
    elif isinstance(owner, Layer) and name in ("weight", "in_features", "out_features"):
        owner.inputs = owner.outputs = None
    elif isinstance(owner, Module):
        run.mutate(owner.variables, name, value)
        run.rebound.add(name)
    elif isinstance(owner, Class):
        if isinstance(value, Function):
            run.log.patched[value.node] = owner
        run.supersede(name, member(run, owner, name), value)
        run.mutate(owner.members, name, value)
    else:
        if isinstance(owner, Imported):
            run.rebind(f"{owner.path}.{name}")
        effects.escape(run, given)


def set_field(run: Execution, owner: Instance, name: str, value: Value, written: Written) -> None:
    """Do what `object.__setattr__` does."""
    run.build(owner)
    name, given = canonical(run, owner, name), () if value is UNSET else (value,)
    held = member(run, owner.cls, name) if owner.cls else UNSET
    if isinstance(held, Function) and "property" in held.decorators:
        if held.setter and given:
            run.invoke(held.setter, written.name, owner, value)
        else:
            run.throw(AttributeError)
            effects.forget(run, owner, Unknown() if not given else name)
    elif isinstance(held, Instance) and _overrides(run, held):
        run.special(held, "__set__" if given else "__delete__", written.name, owner, *given)
    elif name == "__dict__" and isinstance(table := getattr(value, "contents", None) or value, Dictionary):
        for key in list(owner.fields):
            run.mutate(owner.fields, key, UNSET)
        table.is_bag = True
        run.alter(owner, "contents", table)
    elif name in ("__dict__", "__class__"):
        effects.forget(run, owner)
        run.alter(owner, "cls", value if isinstance(value, Class) else owner.cls)
    elif isinstance(owner.contents, Dictionary) and owner.contents.is_bag:
        subscripts.set_item(run, owner.contents, name, value, written)
    else:
        subscripts.set_own_field(run, owner, name, value, written)
