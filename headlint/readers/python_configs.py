"""The keys that a Python file sets for other code to read: constants, dicts, attributes and flags."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from headlint.core.document import UNKNOWN, ConfigInCode, Document, KeyPath, Place
from headlint.core.text import Span, TextFile, decode
from headlint.readers import python_syntax
from headlint.readers.python_syntax import walk
from headlint.workspace.files import Workspace

MAX_BYTES = 1 << 19
# The block that holds the defaults of an argument parser's flags.
FLAGS = "<flags>"
# The key under which a call such as `LazyCall(Encoder)(heads=8)` keeps its class.
_TARGET = "_target_"

# These are for text in lower case. Each is searched apart, since a plain opening is found faster.
_SETS_HEADS = (rb"""head\w*["'\]]* *[=:] *[\[(]? *\d""", rb"""-(?<=["']-)[\w-]*head""", rb"\n_base_ *=")
_MAKES_A_BAG = re.compile(r"(?i)(?:dict|namespace|node|^cn|munch|box)$")
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


@dataclass(eq=False)
class Setting:
    # A scalar, a list of nodes, or a dict of them.
    value: Any
    # Where the value and its key are written, in the form that the locator takes.
    written: Any = None
    name: Any = None
    # Whether anything else is made from it, so that an edit would change more than this key.
    is_shared: bool = False


@dataclass(frozen=True, eq=False)
class TreeLocator:
    file: TextFile
    root: Setting
    span: Callable[[Any], Span] = field(repr=False)

    def places(self, path: KeyPath) -> list[Place]:
        node = self._node(path)
        if not node or not node.written:
            return []
        return [Place(self.span(node.name or node.written), self.span(node.written))]

    def editable(self, path: KeyPath) -> bool:
        nodes = [self._node(path[: end + 1]) for end in range(len(path))]
        return all(node and not node.is_shared for node in nodes) and type(nodes[-1].value) is int  # type: ignore[union-attr]

    def _node(self, path: KeyPath) -> Setting | None:
        node = self.root
        try:
            for step in path:
                node = node.value[step]
        except (LookupError, TypeError):
            return None
        return node if isinstance(node, Setting) else None


def read(workspace: Workspace, disk: Path) -> list[Document]:
    """Of a file that defines layers, only the flags are a config. Its other numbers are followed as code."""
    raw = workspace.read(disk, MAX_BYTES)
    lower = b"\n" + raw.lower()
    if len(raw) > MAX_BYTES or not any(re.search(pattern, lower) for pattern in _SETS_HEADS):
        return []
    if b"def forward(" not in raw:
        return parse(decode(disk, raw))
    parsers = parse(decode(disk, raw)) if b"add_argument(" in raw else []
    return [replace(one, data={FLAGS: one.data[FLAGS]}) for one in parsers if FLAGS in one.data]


def parse(file: TextFile) -> list[Document]:
    """Return a document for the top level, and one for each function. A syntax error gives none."""
    try:
        return list(_documents(file, python_syntax.parse(file.text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _documents(file: TextFile, tree: ast.Module) -> Iterator[Document]:
    def span(node: Any) -> Span:
        ends = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        start, end = (file.offset(row, 1 + len(file.line(row).encode()[:at].decode())) for row, at in ends)
        return Span(file, start, start + len(node.arg) if isinstance(node, ast.keyword) and node.arg else end)

    nodes = walk(tree)
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    helpers = {one.name for one in functions if one.args.kwarg and not one.args.args}
    top = ConfigScope(helpers, {})
    scopes = {None: top} | {one: ConfigScope(helpers, top.variables) for one in functions}
    for function, scope in scopes.items():
        scope.run((function or tree).body)
    changed = set(_changed_keys(nodes, set[ast.AST]().union(*(one.applied for one in scopes.values()))))
    for function, scope in scopes.items():
        for block in scope.variables.values():
            _forget(block, changed)
        # A function's plain variables are its own business.
        kept = {
            key: one for key, one in scope.variables.items() if not function or isinstance(one.value, dict)
        }
        if kept or not function:
            root = Setting(kept)
            yield ConfigInCode(
                file, "python", plain(root), TreeLocator(file, root, span), getattr(function, "name", "")
            )


def _changed_keys(nodes: Sequence[ast.AST], applied: set[ast.AST]) -> Iterator[str]:
    """Yield the keys that are set on some object which may be any block, or that a list of flags sets."""
    for node in nodes:
        if isinstance(node, (ast.Assign, ast.AugAssign)):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            key = getattr(target, "attr", None) or getattr(getattr(target, "slice", None), "value", None)
            is_own = getattr(getattr(target, "value", None), "id", "") == "self"
            if (
                isinstance(key, str)
                and target not in applied
                and not is_own
                and key not in ast.unparse(node.value)
            ):
                yield from _words(node.value) if key == "argv" else [key]
        elif isinstance(node, ast.Call) and node not in applied:
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
            if name in ("update", "setattr", "set_defaults", "parse_args", "parse_known_args"):
                yield from _words(node)


def _words(node: ast.AST) -> Iterator[str]:
    """Yield the keywords and strings in an expression, each as the key that such a flag sets."""
    for inner in walk(node):
        if isinstance(word := getattr(inner, "arg", None) or getattr(inner, "value", None), str):
            yield word.lstrip("-").replace("-", "_").partition("=")[0]


def _forget(block: Setting, keys: set[str], depth: int = 0) -> None:
    """Drop what a literal or a parser says of these keys. An assignment to the key itself stands."""
    members = dict(enumerate(block.value)) if isinstance(block.value, list) else block.value
    for key, one in members.items() if keys and isinstance(members, dict) and depth < 12 else ():
        if key in keys and not isinstance(one.name, (ast.Attribute, ast.Subscript)):
            one.value = UNKNOWN
        _forget(one, keys, depth + 1)


def plain(node: Setting, depth: int = 0) -> Any:
    if isinstance(node.value, dict):
        return {key: plain(one, depth + 1) for key, one in node.value.items()} if depth < 12 else UNKNOWN
    return [plain(one, depth + 1) for one in node.value] if isinstance(node.value, list) else node.value


class ConfigScope:
    """Follows assignments in order. What a condition, a loop or a method may change is unknown."""

    def __init__(self, helpers: set[str], outer: dict[str, Setting]) -> None:
        self.variables: dict[str, Setting] = {}
        self._helpers, self._outer = helpers, outer
        self._budget = 20_000
        # The assignments and calls whose block is known.
        self.applied: set[ast.AST] = set()

    def run(self, body: Sequence[ast.stmt], *, is_sure: bool = True) -> None:
        for node in body:
            match node:
                case ast.Assign(targets, value) | ast.AnnAssign(targets, value=ast.expr() as value):
                    for target in targets if isinstance(targets, list) else [targets]:
                        self._store(target, self.value(value) if is_sure else Setting(UNKNOWN), is_sure)
                case ast.AugAssign(target) | ast.Delete([target]):
                    self._store(target, Setting(UNKNOWN))
                case ast.Return(ast.expr() as value) if not isinstance(value, ast.Name):
                    self.variables.setdefault("return", self.value(value))
                case ast.Expr(ast.Call(ast.Attribute(owner, method)) as call):
                    self._method(owner, method, call, is_sure)
                case ast.If(ast.Compare(ast.Name("__name__"))) | ast.With():
                    self.run(node.body, is_sure=is_sure)
                case ast.If() | ast.For() | ast.While() | ast.Try() | ast.Match():
                    for inner in walk(node):
                        if isinstance(inner, (ast.Assign, ast.AugAssign, ast.Expr)):
                            self.run([inner], is_sure=False)

    def _method(self, owner: ast.expr, method: str, call: ast.Call, is_sure: bool) -> None:
        options = {one.arg: one.value for one in call.keywords}
        names = [one for one in call.args if isinstance(one, ast.Constant) and str(one.value).startswith("-")]
        if method == "add_argument" and names:
            names.sort(key=lambda one: not str(one.value).startswith("--"))
            dest = getattr(options.get("dest"), "value", None) or str(names[0].value).lstrip("-").replace(
                "-", "_"
            )
            default = self.value(options["default"]) if "default" in options and is_sure else Setting(UNKNOWN)
            if "default" not in options and getattr(options.get("action"), "value", "") == "store_true":
                default = Setting(False)
            default.name = names[0]
            flags = self.variables.setdefault(FLAGS, Setting({}, call.func)).value
            # Subcommands may each have a default of their own.
            is_disputed = dest in flags and plain(flags[dest]) != plain(default)
            flags[dest] = replace(default, value=UNKNOWN) if is_disputed else default
        elif method in ("update", "set_defaults"):
            target = self._find(owner) if method == "update" else self.variables.get(FLAGS)
            if target and isinstance(target.value, dict):
                self.applied |= set() if target.is_shared else {call}
                more = self._bag(call)
                known = more.value if is_sure else dict.fromkeys(more.value, Setting(UNKNOWN))
                target.value.update(dict.fromkeys(target.value, Setting(UNKNOWN)) if "<<" in known else known)

    def _find(self, node: ast.expr, *, create: bool = False) -> Setting | None:
        if isinstance(node, ast.Name):
            if create and node.id not in self.variables:
                self.variables[node.id] = Setting({"<<": Setting(UNKNOWN)}, node)
            return self.variables.get(node.id) or self._outer.get(node.id)
        owner, key = self._split(node, create=create)
        if owner and create:
            owner.value.setdefault(key, Setting({"<<": Setting(UNKNOWN)}, node))
        return owner.value.get(key) if owner else None

    def _split(self, node: ast.expr, *, create: bool) -> tuple[Setting | None, str]:
        """Return the block and the key of `a.b`. Setting a key of an unknown object makes it a block."""
        match node:
            case ast.Attribute(held, key) | ast.Subscript(held, ast.Constant(str(key))):
                owner = self._find(held, create=create)
                if owner and create and not isinstance(owner.value, dict):
                    owner.value = {"<<": Setting(UNKNOWN)}
                return owner if owner and isinstance(owner.value, dict) else None, key
        return None, ""

    def _store(self, target: ast.expr, value: Setting, is_sure: bool = False) -> None:
        value.name = target
        owner, key = self._split(target, create=True)
        if owner and not owner.is_shared and "<<" not in owner.value:
            self.applied.add(target)
        if isinstance(target, ast.Name) and value.value is UNKNOWN and (old := self.variables.get(target.id)):
            # A block that was handed to a call still stands after its name is used for the result.
            self.variables |= {f"{target.id} before": old} if isinstance(old.value, dict) and is_sure else {}
        if isinstance(target, ast.Name) or owner:
            (owner.value if owner else self.variables)[getattr(target, "id", key)] = value
        elif isinstance(target, ast.Subscript) and (held := self._find(target.value)):
            held.value = UNKNOWN
        for part in getattr(target, "elts", ()):
            self._store(part, Setting(UNKNOWN), is_sure)

    def value(self, node: ast.expr) -> Setting:
        match node:
            case ast.Constant(value) if isinstance(value, int | float | str | None):
                return Setting(value, node)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
                return Setting(-value, node)
            case ast.List(items) | ast.Tuple(items) if not any(isinstance(one, ast.Starred) for one in items):
                return Setting([self.value(one) for one in items], node)
            case ast.Dict(keys, values):
                return self._block(
                    node, zip(keys, [getattr(key, "value", None) for key in keys], values, strict=True)
                )
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                numbers = self.value(left).value, self.value(right).value
                if all(type(one) is int and 0 < one < 2**31 for one in numbers):
                    return Setting(_ARITHMETIC[type(sign)](*numbers), node, is_shared=True)
            case ast.Call(ast.Call(_, [ast.Name(name) | ast.Attribute(_, name)]), []):
                made = self._bag(node)
                made.value[_TARGET] = Setting(name)
                return made
            case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
                if _MAKES_A_BAG.search(name) or name in self._helpers:
                    return self._bag(node)
            case ast.Name() | ast.Attribute() | ast.Subscript() if found := self._find(node):
                found.is_shared = True
                return self._copy(found)
        return Setting(UNKNOWN, node)

    def _copy(self, node: Setting) -> Setting:
        """The copies are counted, so that a few lines cannot stand for billions of values."""
        self._budget -= 1
        value = node.value if self._budget > 0 else UNKNOWN
        if isinstance(value, dict):
            value = {key: self._copy(one) for key, one in value.items()}
        elif isinstance(value, list):
            value = [self._copy(one) for one in value]
        return Setting(value, node.written, node.name, is_shared=True)

    def _bag(self, call: ast.Call) -> Setting:
        given = [(None, None, one) for one in call.args]
        return self._block(
            call, iter([*given, *((one if one.arg else None, one.arg, one.value) for one in call.keywords)])
        )

    def _block(self, whole: ast.expr, members: Iterator[tuple[Any, Any, ast.expr]]) -> Setting:
        """As in YAML, the key `<<` shows that others may be missing."""
        block: dict[str, Setting] = {}
        for name, key, written in members:
            value = self.value(written)
            if isinstance(key, str):
                block[key], value.name = value, name
            elif name is None and isinstance(value.value, dict):
                block |= value.value
            elif name is None:
                block = dict.fromkeys([*block, "<<"], Setting(UNKNOWN))
        return Setting(block, whole)
