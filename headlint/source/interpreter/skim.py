"""Finds what a call of the project's own code could write, without following it.

It makes one pass over each function's writes and calls, with no values but the objects that each name may
refer to. Code that is out of sight may change all that it can reach.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Sequence

from headlint.readers import python_syntax
from headlint.source import aliases
from headlint.source.execution import Execution
from headlint.source.interpreter import classes, summaries
from headlint.source.interpreter.writes import EVERY, MOST_OBJECTS, Objects, Writes
from headlint.source.values import (
    Class,
    Dictionary,
    Function,
    Imported,
    Instance,
    Items,
    Native,
    Partial,
    Super,
    Unknown,
    Value,
)

# A function is out of sight past this many nested calls, or actions in one skim or from one entry point.
_DEEPEST = 24
_MOST_ACTIONS = 300
_MOST_IN_ALL = 4000
_MOST_IN_OWN_FILE = 30_000
READING_METHODS = frozenset(
    {"get", "keys", "values", "items", "copy", "index", "count", "to_dict", "__getitem__", "__contains__"}
)
_SETTERS = ("setattr", "delattr", "__setattr__", "__delattr__")
# These expressions give no object that code could change.
_PLAIN = frozenset({ast.Constant, ast.Compare, ast.JoinedStr, ast.UnaryOp})


class Skim(Writes):
    """Collects the writes that calls may make."""

    def __init__(self, run: Execution, *, is_later: bool = False) -> None:
        super().__init__(run, is_later=is_later)
        self._results: dict[object, Objects] = {}
        self._depth, self._last = 0, 0 if run.detours else min(run.effort + _MOST_ACTIONS, _MOST_IN_ALL)

    def call(
        self, callee: Value, given: list[Objects], named: dict[str, Objects], receiver: Sequence[Value] = ()
    ) -> Objects:
        """Return the objects that the call may give. Under "*" are those that any parameter may get."""
        everything = [one for group in (*given, *named.values()) for one in group]
        self.run.effort += 1
        # The checked file's own functions may set its globals, so they get the most room.
        is_own = isinstance(callee, Function) and callee.frame.module.is_checked
        if self._depth > _DEEPEST or self.run.effort > (_MOST_IN_OWN_FILE if is_own else self._last):
            bound = callee.positional if isinstance(callee, Partial) else [callee]
            data = (one for one in bound if isinstance(one, (Instance, Dictionary, Items)))
            self.escape([one for one in (*everything, *data) if not isinstance(one, (Function, Partial))])
            return []
        self._depth += 1
        found = self._call(callee, given, named, [*everything, *receiver])
        self._depth -= 1
        return self.few(found)

    def _call(
        self, callee: Value, given: list[Objects], named: dict[str, Objects], everything: Objects
    ) -> Objects:
        run = self.run
        if isinstance(callee, Partial):
            earlier = callee.rest.named if callee.rest else {}
            given = [*map(self.objects, callee.positional), *given]
            return self.call(callee.callee, given, {k: self.objects(v) for k, v in earlier.items()} | named)
        if isinstance(callee, Function):
            if callee.state == "opaque":
                self.escape(everything)
            wrapped = run.looked_up(callee) if callee.frame.module.is_checked else callee
            return self._function(wrapped, given, named) if isinstance(wrapped, Function) else []
        if isinstance(callee, Class):
            made = Instance(classes.prepared(run, callee))
            self._own.add(made)
            for name in ("__new__", "__init__", "__post_init__"):
                if isinstance(hook := classes.member(run, callee, name), Function):
                    self.call(hook, [[made], *given], named)
            self._store("*", everything if not classes.has_constructor(callee) else [])
            return [made]
        if isinstance(callee, Instance):
            methods = self.attribute([callee], "__call__") or self.attribute([callee], "forward")
            return [
                one for method in methods if method is not callee for one in self.call(method, given, named)
            ]
        if isinstance(callee, Items):
            return [
                one
                for layer in self.children([callee])
                if layer is not callee
                for one in self.call(layer, given, named)
            ]
        if isinstance(callee, Unknown) and callee.options:
            options = [one for one in aliases.targets(callee) if not isinstance(one, (Items, Dictionary))]
            found = [one for option in options for one in self.call(option, given, named)]
            if options or aliases.arms(callee):
                return found
        path = callee.path if isinstance(callee, Imported) else ""
        is_pythons = path.partition(".")[0] in sys.stdlib_module_names
        if path and run.only_reads(path):
            data: Objects = [one for one in everything if not isinstance(one, (Function, Partial))]
            for one in everything:
                if isinstance(one, (Function, Partial)):
                    self._call_back(one, self.children(data)[:MOST_OBJECTS], is_later=False)
        elif isinstance(callee, (Native, Imported, Unknown)):
            self.escape(everything, is_thorough=is_pythons)
        if not is_pythons or not everything:
            return []
        # Python's own functions hand back what they are given, or parts of it, in some container.
        parts = [*everything, *self.children(everything)]
        return [*parts, self.container(parts)]

    def _function(self, function: Function, given: list[Objects], named: dict[str, Objects]) -> Objects:
        key = function.node, self.is_later, *(one for group in (*given, *named.values()) for one in group)
        if key in self._results or function.frame.module.is_stub:
            return self._results.get(key, [])
        found = self._results[key] = []
        _SkimmedCall(self, function, given, named, found).skim()
        return found


class _SkimmedCall:
    """The skim of one call of one function."""

    def __init__(
        self, skim: Skim, function: Function, given: list[Objects], named: dict[str, Objects], found: Objects
    ) -> None:
        self._skim, self._run, self._function, self._found = skim, skim.run, function, found
        node = function.node
        self._summary, spec = summaries.of(node), node.args
        self._calls: dict[ast.AST, Objects] = {}
        anywhere, by_place = named.get("*", []), [*spec.posonlyargs, *spec.args]
        self._names: dict[str, Objects] = {
            one.arg: given[index] if index < min(len(given), len(by_place)) else named.get(one.arg, anywhere)
            for index, one in enumerate([*by_place, *spec.kwonlyargs])
        }
        extra = [one for group in (*given[len(by_place) :], *named.values()) for one in group]
        for rest in filter(None, (spec.vararg, spec.kwarg)):
            self._names[rest.arg] = [skim.container(extra)] if extra else []
        # A default is one object for all calls.
        defaults = [
            one for value in function.memo.values() for one in skim.objects(value) if one is not function
        ]
        for one in by_place[len(by_place) - len(spec.defaults) :] if defaults else ():
            self._names[one.arg] = [*self._names[one.arg], *defaults]
        self._receiver = given[0] if given and function.owner else []

    def skim(self) -> None:
        summary, frame = self._summary, self._function.frame
        for name, kind in summary.declared.items():
            place = frame.module.variables if kind is ast.Global else classes.scope_of(frame, name)
            if place is not None and name not in self._names:
                self._skim.note(place, name, [])
        for name in summary.names - summary.bound - self._names.keys():
            place = classes.scope_of(frame, name)
            value = place[name] if place else Imported(f"builtins.{name}")
            self._names[name] = [value] if isinstance(value, Imported) else self._skim.objects(value)
        self._run.effort += len(summary.actions)
        for node in summary.actions:
            self._act(node)

    def _act(self, node: ast.AST) -> None:
        match node:
            case ast.Call():
                self._calls[node] = self._call(node)
            case ast.Assign(targets=targets, value=value):
                for target in targets:
                    self._bind(target, self._objects(value))
            case ast.AnnAssign(target=target, value=held) | ast.NamedExpr(target=target, value=held) if held:
                self._bind(target, self._objects(held))
            case ast.AugAssign(target=target, value=value):
                mutable: Objects = [
                    one for one in self._objects(target) if isinstance(one, (Items, Dictionary))
                ]
                self._skim.write(mutable, EVERY, self._parts(self._objects(value)))
                self._bind(target, mutable)
            case ast.Delete(targets=targets):
                for target in targets:
                    self._bind(target, [])
            case ast.For() | ast.AsyncFor() | ast.comprehension():
                self._bind(node.target, self._parts(self._objects(node.iter)))
            case ast.withitem(context_expr=manager, optional_vars=name):
                held_by = self._objects(manager)
                for method in (
                    *self._skim.attribute(held_by, "__enter__"),
                    *self._skim.attribute(held_by, "__exit__"),
                ):
                    held_by = [*held_by, *self._skim.call(method, [], {})]
                if name:
                    self._bind(name, held_by)
            case ast.Match(subject=subject):
                self._skim.escape(self._objects(subject))
            case ast.Return(value=result) | ast.Yield(value=result) | ast.YieldFrom(value=result) if result:
                objects = self._objects(result)
                self._found += objects if isinstance(node, ast.Return) else [self._skim.container(objects)]
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._names[node.name] = [Function(node, self._function.frame)]
            case ast.Import() | ast.ImportFrom():
                for name_bound, imported in classes.imported_by(node, self._function.frame.module):
                    self._names[name_bound] = [imported]

    def _bind(self, target: ast.expr, objects: Objects) -> None:
        if isinstance(target, ast.Name):
            if objects:
                self._names[target.id] = self._skim.few([*self._names.get(target.id, ()), *objects])
            if objects and target.id in self._summary.declared:
                self._skim.escape(objects)
        elif isinstance(target, ast.Attribute):
            key = EVERY if target.attr == "__dict__" else target.attr
            self._skim.write(self._objects(target.value, resolves=True), key, objects)
        elif isinstance(target, ast.Subscript):
            self._skim.write(self._objects(target.value, resolves=True), _key(target.slice), objects)
        elif isinstance(target, ast.Starred):
            self._bind(target.value, [self._skim.container(objects)])
        elif isinstance(target, (ast.Tuple, ast.List)):
            for one in target.elts:
                self._bind(one, self._parts(objects))

    def _parts(self, objects: Sequence[Value]) -> Objects:
        if not objects:
            return []
        return list(dict.fromkeys(self._skim.children(objects) + self._skim.stored.get("", [])))

    def _objects(self, node: ast.AST, *, resolves: bool = False) -> Objects:
        """Return the objects that an expression may give. `resolves` says to import what it names."""
        if type(node) in _PLAIN or (type(node) is ast.Name and not self._names.get(node.id)):
            return []
        if isinstance(node, (ast.Name, ast.Attribute)):
            found = self._named(node, resolves=resolves or self._function.frame.module.is_checked)
            return [one for one in found if not isinstance(one, Imported)]
        if isinstance(node, ast.Call):
            return self._calls.get(node, [])
        if isinstance(node, ast.Subscript):
            owners, key = self._objects(node.value, resolves=resolves), _key(node.slice)
            if isinstance(key, str) and all(isinstance(one, Dictionary) for one in owners):
                return self._skim.attribute(owners, key)
            return self._parts(owners) + (owners if isinstance(node.slice, ast.Slice) else [])
        if isinstance(node, ast.Lambda):
            return [Function(node, self._function.frame)]
        inner = [one for part in python_syntax.children(node) for one in self._objects(part)]
        if isinstance(node, (ast.IfExp, ast.BoolOp, ast.NamedExpr, ast.Await)):
            return inner
        if isinstance(node, ast.Starred):
            return self._parts(inner)
        is_display = not isinstance(node, ast.BinOp)
        return (
            [self._skim.container(inner + self._parts(inner) * (not is_display))]
            if inner or (isinstance(node, (ast.List, ast.Dict)))
            else []
        )

    def _named(self, node: ast.expr, *, resolves: bool) -> Objects:
        """Like `_objects`, but a name from a library is kept."""
        if isinstance(node, ast.Name):
            found = self._names.get(node.id, [])
            return [self._run.looked_up(one) if resolves and type(one) is Imported else one for one in found]
        if not isinstance(node, ast.Attribute):
            return self._objects(node, resolves=resolves)
        owners = self._named(node.value, resolves=resolves)
        return self._inside(owners, node.attr)

    def _inside(self, owners: Objects, name: str) -> Objects:
        if not owners:
            return []
        paths: Objects = [
            Imported(f"{one.path}.{name}", one.importer) for one in owners if type(one) is Imported
        ]
        return paths + self._skim.attribute([one for one in owners if type(one) is not Imported], name)

    def _call(self, node: ast.Call) -> Objects:
        skim, func = self._skim, node.func
        given = [self._objects(one) for one in node.args]
        named = {one.arg or "*": self._objects(one.value) for one in node.keywords}
        if "*" in named or any(isinstance(one, ast.Starred) for one in node.args):
            loose = [one for group in given for one in group] + self._parts(named.get("*", []))
            given, named = [], named | {"*": loose}
        everything = [one for group in (*given, *named.values()) for one in group]
        name = func.attr if isinstance(func, ast.Attribute) else getattr(func, "id", "")
        resolves = any(map(skim.holds_numbers, everything)) or self._function.frame.module.is_checked
        owners = self._named(func.value, resolves=resolves) if isinstance(func, ast.Attribute) else []
        if name == "super" and (cls := self._function.owner):
            return [Super(one, cls) for one in self._receiver if isinstance(one, (Instance, Class))]
        if name in ("globals", "exec", "eval") and not owners:
            module = self._function.frame.module
            skim.escape([] if name == "globals" else [module, *self._names.get("self", [])], is_thorough=True)
            return [Dictionary(module.variables, rest="open", owner=module)]
        if name in (*_SETTERS, "getattr", "vars") and node.args:
            bound: Objects = [
                one.of if isinstance(one, Super) else one for one in owners if type(one) is not Imported
            ]
            subjects, rest = (
                (bound, node.args) if bound else (self._objects(node.args[0], resolves=True), node.args[1:])
            )
            key = _key(rest[0]) if rest else EVERY
            if name in _SETTERS:
                skim.write(subjects, key, self._objects(rest[-1]) if rest[1:] else [])
            found = skim.attribute(subjects, key) if isinstance(key, str) else self._parts(subjects)
            return subjects if name == "vars" else found
        found, methods = [], self._inside(owners, name) if owners else self._named(func, resolves=resolves)
        for callee in skim.few(methods):
            found += skim.call(callee, given, named)
        if methods:
            return skim.few(found)
        # It is a method of a container, or nothing is known of it.
        holders: Objects = [one for one in owners if isinstance(one, (Items, Dictionary, Instance))]
        is_library = all(type(one) is not Instance or not one.open for one in holders)
        if name in READING_METHODS or (not holders and self._run.only_reads(f".{name}")):
            parts = self._parts(holders)
            return [*parts, *everything, skim.container(parts)] if holders else []
        if holders and is_library:
            changed = [one for one in holders if not skim.is_left_alone(one) and _may_have(one, name)]
            skim.write(changed, EVERY, everything + self._parts(everything))
            return self._parts(holders)
        skim.escape([] if name == "__init__" else [*everything, *holders])
        return []


def _may_have(holder: Value, method: str) -> bool:
    """A name may stand for objects of several kinds, and a method changes only those that have it."""
    kinds = (list, set) if isinstance(holder, Items) else (dict,) if isinstance(holder, Dictionary) else ()
    is_plain = bool(kinds) and not getattr(holder, "is_bag", False)
    return any(hasattr(kind, method) for kind in kinds) or not (is_plain or hasattr(str, method))


def _key(node: ast.expr) -> Value:
    """Return a key that is written as a string, or the pattern of one that is formatted."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    parts = node.values if isinstance(node, ast.JoinedStr) else []
    pattern = "".join(str(one.value) if isinstance(one, ast.Constant) else "*" for one in parts)
    return Unknown(pattern) if pattern else EVERY
