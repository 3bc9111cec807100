"""The summary of one file: its imports, and what each of its definitions uses and does."""

from __future__ import annotations

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from headlint.core.errors import Unreadable
from headlint.launch.calls import is_launcher
from headlint.readers.python_syntax import walk
from headlint.source.index import changes, marks
from headlint.source.syntax import deferred, sources
from headlint.source.syntax.depth import deep_recursion
from headlint.source.syntax.pieces import Definition, kept_on_node
from headlint.workspace.files import Workspace

# This stands for the statements of a module that are in no definition.
TOP_LEVEL = ""
_BUILTINS = frozenset([*dir(builtins), "__file__", "__path__"])
# A longer string is no key.
_LONGEST_KEY = 48
# These fields hold no code that runs.
_SKIPPED = {"ctx", "op", "ops", "name", "names", "annotation", "returns", "type_comment"}
_CHILD_FIELDS = {
    kind: [field for field in kind._fields if field not in _SKIPPED]
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
}
# Numbers that are given to these are axes and sizes of tensors, and not the numbers of a model.
_ARRAYS = ("torch", "numpy", "jax", "mlx", "einops", "math", "triton")


class Summary(TypedDict):
    """It holds no positions, so it stays the same when lines move."""

    # The dotted paths that each name is imported as, anywhere in the file. Relative paths keep their dots.
    imports: dict[str, list[str]]
    # The modules of its `import *`, each with a closing dot.
    stars: list[str]
    # The modules of each `import a.b`, which binds only `a`.
    modules: list[str]
    # The marks of the top level, and of each global variable, function, class and `Class.method`.
    marks: dict[str, int]
    # The global names that each of those uses. An imported name has its attributes, as in `layers.Block`.
    uses: dict[str, list[str]]
    # The globals that have no marks, since only a loop, a `with` or a function sets them.
    bound: list[str]
    # What it may do to the objects that it imports.
    changes: list[changes.Change]


def of(workspace: Workspace, disk: Path) -> Summary:
    """Return an empty summary for a file that cannot be read. That is reported when it is checked itself."""
    with suppress(Unreadable):
        return workspace.summary(summarise, disk)
    return _empty()


def _empty() -> Summary:
    return Summary(imports={}, stars=[], modules=[], marks={}, uses={}, bound=[], changes=[])


@deep_recursion()
def summarise(workspace: Workspace, disk: Path) -> Summary:
    summary = _empty()
    scopes: dict[str, _Scope] = defaultdict(_Scope)
    changed = set[changes.Change]()
    for piece in sources.read(workspace, disk).indexed_pieces:
        _scan_module(piece.tree.body, scopes, summary)
        changed.update(changes.in_block(piece.tree.body))
    if disk.suffix == ".py":
        # Finding the bodies now, while the file is parsed, spares its importers a whole parse.
        workspace.summary(deferred.bodies_in, disk)
    for name, scope in scopes.items():
        # After `import *`, any name that is neither local nor built in may be imported.
        starred = scope.names - scope.bound - _BUILTINS if summary["stars"] else set()
        uses = starred | {
            name for name in scope.names - scope.local if name in scopes or name in summary["imports"]
        }
        uses |= scope.dotted_uses(name, scopes, summary)
        summary["marks"][name], summary["uses"][name] = (
            scope.all_marks(scopes, summary["imports"]),
            sorted(uses - {name}),
        )
    for name in scopes:
        if owner := name.rpartition(".")[0]:
            summary["marks"][owner] |= marks.with_forms(summary["marks"][name]) & ~marks.LOCAL
            summary["uses"][owner].append(name)
    bound = (scope.declared if name else scope.bound for name, scope in scopes.items())
    summary["bound"] = sorted(set[str]().union(*bound) - scopes.keys())
    foreign = {*summary["imports"]}
    if summary["stars"]:
        heads = {name.partition(".")[0] for _, name in changed}
        foreign |= heads.difference(_BUILTINS, *(scope.bound for scope in scopes.values()))
    summary["changes"] = sorted(one for one in changed if one[1].partition(".")[0] in foreign)
    summary["marks"] = {name: marks.with_forms(found) for name, found in summary["marks"].items()}
    return summary


def uses_of(workspace: Workspace, disk: Path, name: str) -> Iterator[str]:
    """Yield what a definition uses directly. For a class, that includes what its methods use."""
    uses = of(workspace, disk)["uses"]
    for use in uses.get(name, ()):
        yield from uses[use] if use.startswith(f"{name}.") and use in uses else [use]


def used_names(workspace: Workspace, disk: Path) -> set[str]:
    """Return the names that any code in the file refers to."""
    return {name for uses in of(workspace, disk)["uses"].values() for name in uses}


def marks_in(node: ast.AST, imports: dict[str, list[str]] | None = None) -> int:
    """Return the marks of any code, such as a closure. Without its file's imports, no library is known."""
    return marks.with_forms(_scanned(node).all_marks({}, imports or {}))


def words_in(node: ast.AST) -> set[str]:
    """Return the attributes, keywords, parameters and short strings of any code."""
    return _scanned(node).words


@kept_on_node
def _scanned(node: ast.AST) -> _Scope:
    scope = _Scope()
    scope.scan([node], _empty())
    return scope


def _scan_module(body: Sequence[ast.stmt], scopes: dict[str, _Scope], summary: Summary) -> None:
    for node in body:
        if isinstance(node, (ast.ClassDef, Definition)):
            scopes[node.name].marks &= ~marks.VARIABLE
        if isinstance(node, ast.ClassDef):
            scopes[node.name].scan([*node.bases, *node.keywords, *node.decorator_list], summary)
            for member in node.body:
                name = f"{node.name}.{member.name}" if isinstance(member, Definition) else node.name
                scopes[name].scan([member], summary)
                scopes[name].hide_globals(member)
        elif isinstance(node, Definition):
            scopes[node.name].scan([node], summary)
            scopes[node.name].hide_globals(node)
            spec = node.args
            takes = spec.args or spec.posonlyargs or spec.kwonlyargs or spec.vararg or spec.kwarg
            scopes[node.name].marks |= marks.CLOSED * (not takes)
        elif isinstance(node, ast.If):
            scopes[TOP_LEVEL].scan([node.test], summary)
            _scan_module([*node.body, *node.orelse], scopes, summary)
        elif isinstance(node, ast.Try):
            handled = [statement for handler in node.handlers for statement in handler.body]
            _scan_module([*node.body, *handled, *node.orelse, *node.finalbody], scopes, summary)
        else:
            scopes[TOP_LEVEL].scan([node], summary)
            for name in variables_set(node):
                if isinstance(node, ast.Expr) and name not in scopes:
                    continue
                if name not in scopes:
                    scopes[name].marks = marks.VARIABLE
                scopes[name].scan([node], summary)


def variables_set(node: Any) -> Iterator[str]:
    """Yield the globals that a statement may set or change, as `A = 1`, `A["b"] = 1` and `A.add(1)` do."""
    kind = type(node)
    if kind is ast.Name:
        yield node.id
    elif kind in (ast.Assign, ast.Tuple):
        yield from (
            name for one in getattr(node, "targets", None) or node.elts for name in variables_set(one)
        )
    elif kind in (ast.AnnAssign, ast.AugAssign):
        yield from variables_set(node.target)
    elif kind in (ast.Attribute, ast.Subscript):
        yield from variables_set(node.value)
    elif kind is ast.Expr and isinstance(getattr(node.value, "func", None), ast.Attribute):
        yield from variables_set(node.value.func)


class _Scope:
    """Collects what the code of one definition holds."""

    def __init__(self) -> None:
        self.marks = 0
        self.names: set[str] = set()
        self.bound: set[str] = set()
        # The names that surely mean a function's own variables, and so hide the globals.
        self.local: set[str] = set()
        self.declared: set[str] = set()
        # Attributes, keywords, parameters and short strings.
        self.words: set[str] = set()
        self.chains: set[tuple[str, ...]] = set()
        self.calls: list[ast.Call] = []

    def scan(self, nodes: Iterable[Any], summary: Summary) -> None:
        """Every node of the project comes through here, so this is one loop with the usual kinds first."""
        pending, words = list(nodes), self.words
        while pending:
            node = pending.pop()
            kind = type(node)
            if kind is ast.Name:
                self.names.add(node.id)
                if type(node.ctx) is ast.Store:
                    self.bound.add(node.id)
            elif kind is ast.Attribute:
                chain, node = _chain(node)
                words.update(chain)
                if type(node) is ast.Name:
                    self.chains.add((node.id, *chain))
                else:
                    pending.append(node)
            elif kind is ast.Constant:
                if type(node.value) is str and len(node.value) <= _LONGEST_KEY:
                    words.add(node.value)
            elif kind is ast.Call:
                # A class that is only tested for is given nothing.
                is_test = getattr(node.func, "id", "") == "isinstance"
                pending += node.args[:1] if is_test else (node.func, *node.args, *node.keywords)
                self.calls.append(node)
            elif kind is ast.keyword:
                # As a keyword, `dim` is nearly always a tensor's axis.
                words.add(node.arg if node.arg and node.arg != "dim" else "")
                pending.append(node.value)
            elif kind is ast.arg:
                words.add(node.arg)
                self.bound.add(node.arg)
            else:
                if kind in _NOTED:
                    self._note(node, summary)
                for field in _CHILD_FIELDS.get(kind, ()):
                    child = getattr(node, field)
                    pending += child if isinstance(child, list) else (child,)

    def hide_globals(self, node: ast.stmt) -> None:
        """Note the parameters of a function, and the variables that its outermost statements set."""
        if not isinstance(node, Definition):
            return
        spec, assigned = node.args, (one for one in node.body if isinstance(one, ast.Assign))
        own = {one.arg for one in (*spec.posonlyargs, *spec.args, *spec.kwonlyargs)}
        own |= {one.targets[0].id for one in assigned if isinstance(one.targets[0], ast.Name)}
        outer = (*spec.defaults, *filter(None, spec.kw_defaults), *node.decorator_list)
        shared = {getattr(one, "id", "") for part in outer for one in walk(part)}
        self.local = own - shared - self.declared

    def _note(self, node: ast.AST, summary: Summary) -> None:
        match node:
            case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
                self.marks |= _marks_of_value(node.value, target)
            case ast.FunctionDef():
                self.words.add(node.name)
            case ast.Global():
                self.declared.update(node.names)
            case ast.BinOp():
                self.marks |= marks.PRODUCT * isinstance(node.op, ast.MatMult)
            case ast.Return(value=ast.expr()):
                self.marks |= marks.RETURNS | _marks_of_value(node.value)
            case ast.For() | ast.comprehension():
                self.marks |= _marks_of_value(node.iter)
            case ast.Dict():
                for key, value in zip(node.keys, node.values, strict=True):
                    self.marks |= _marks_of_value(value, key)
            case ast.arguments():
                parameters, defaults = [*node.args, *node.kwonlyargs], [*node.defaults, *node.kw_defaults]
                for parameter, default in zip(parameters[::-1], defaults[::-1], strict=False):
                    self.marks |= _marks_of_value(default, parameter.arg)
            case ast.Import() | ast.ImportFrom():
                _note_import(node, summary)

    def dotted_uses(self, name: str, scopes: dict[str, _Scope], summary: Summary) -> set[str]:
        owner, found = name.rpartition(".")[0], set[str]()
        for first, *rest in self.chains:
            if first in self.local and first not in ("self", "cls"):
                continue
            if first in summary["imports"]:
                found.add(".".join([first, *rest]))
            elif first in scopes or (summary["stars"] and first not in self.bound and first not in _BUILTINS):
                found.add(first)
            elif first in ("self", "cls") and f"{owner}.{rest[0]}" in scopes:
                found.add(f"{owner}.{rest[0]}")
        return found

    def all_marks(self, scopes: dict[str, _Scope], imports: dict[str, list[str]]) -> int:
        found = self.marks
        for word in self.words | self.names:
            found |= marks.of_word(word)
        for chain in (*self.chains, *zip(self.names & imports.keys())):
            # A fragment of code may use `nn` without importing it.
            if chain[0] in imports or chain[0] == "nn":
                for path in imported_as(".".join(chain), imports) or [".".join(chain)]:
                    found |= marks.of_import(path)
        for call in self.calls:
            found |= _marks_of_call(call, scopes, imports)
        return found


def _marks_of_call(call: ast.Call, scopes: dict[str, _Scope], imports: dict[str, list[str]]) -> int:
    chain, root = _chain(call.func)
    first, found = getattr(root, "id", ""), 0
    paths = imported_as(".".join([first, *chain]), imports) if first in imports else [""]
    for keyword in call.keywords:
        found |= _marks_of_value(keyword.value, keyword.arg)
    is_global = first in scopes or (first in imports and not paths[0].startswith(_ARRAYS))
    if is_global or first in ("dict", "cls") or chain[-1:] == ["__init__"] or not (chain or first.islower()):
        found |= marks.NUMBERS * any(map(_holds_number, call.args))
    else:
        found &= ~marks.NUMBERS
    if call.keywords or first in imports:
        keywords = [one.arg for one in call.keywords if one.arg]
        found |= marks.LAUNCHES * any(is_launcher(path, keywords) for path in paths)
    return found


def _marks_of_value(value: Any, key: Any = None) -> int:
    """Return the marks of a value that may be a number. `key` is the name or the target that takes it."""
    is_length = type(value) is ast.Call and getattr(value.func, "id", "") == "len"
    found = marks.NUMBERS * _holds_number(value)
    if found or is_length or type(getattr(value, "value", None)) is int:
        key = key.slice if type(key) is ast.Subscript else key
        name = getattr(key, "id", None) or getattr(key, "attr", None) or getattr(key, "value", key)
        found |= marks.of_number_for(name) if type(name) is str else 0
    return found


def _holds_number(node: Any) -> bool:
    """Return whether it is an integer above one, a sequence with one, or arithmetic on such integers."""
    kind = type(node)
    if kind is ast.Constant:
        return type(node.value) is int and node.value > 1
    if kind is ast.BinOp:
        return _holds_number(node.right) and _holds_number(node.left)
    if kind is ast.IfExp:
        return _holds_number(node.body) or _holds_number(node.orelse)
    return kind in (ast.Tuple, ast.List) and any(map(_holds_number, node.elts))


_NOTED = {
    *(ast.Assign, ast.AnnAssign, ast.BinOp, ast.Return, ast.For, ast.comprehension),
    *(ast.FunctionDef, ast.Dict, ast.arguments, ast.Global, ast.Import, ast.ImportFrom),
}


def imported_as(use: str, imports: dict[str, list[str]]) -> list[str]:
    """Return the full paths of a dotted name: `torch.nn.Linear` for `nn.Linear`."""
    first, dot, rest = use.partition(".")
    return [f"{path}{dot}{rest}" for path in imports.get(first, ())]


def _chain(node: ast.expr) -> tuple[list[str], ast.expr]:
    """Split `a.b.c` into its attributes and the expression before them."""
    attributes = []
    while type(node) is ast.Attribute:
        attributes.append(node.attr)
        node = node.value
    return attributes[::-1], node


def _note_import(node: ast.Import | ast.ImportFrom, summary: Summary) -> None:
    origin = ""
    if isinstance(node, ast.ImportFrom):
        origin = "." * node.level + (f"{node.module}." if node.module else "")
    for alias in node.names:
        path = origin + (alias.name if alias.asname or origin else alias.name.partition(".")[0])
        summary["modules"] += [alias.name] * (not origin and path != alias.name)
        name = alias.asname or path.rpartition(".")[2]
        known = summary["stars"] if name == "*" else summary["imports"].setdefault(name, [])
        if (entry := origin if name == "*" else path) not in known:
            known.append(entry)
