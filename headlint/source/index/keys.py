"""Which definitions of a project take a key as a parameter, or read it from an object."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from headlint.core.errors import Unreadable
from headlint.source.index import reach, summary
from headlint.source.syntax import sources
from headlint.source.syntax.pieces import Definition
from headlint.workspace import search
from headlint.workspace.files import Workspace

# An expression such as `cfg` or `self.args`, and then the keys that are read from it.
Chain = tuple[str, ...]

_CHAINED = (ast.Attribute, ast.Subscript, ast.Call)
_LEAVES = {ast.Name, ast.Constant, ast.Load, ast.Store, str, int, type(None)}


class Consumer(NamedTuple):
    """A class or a function; or, with no name, the top level of a file."""

    path: str
    name: str
    parameters: Sequence[str]
    # For each object, the dotted keys that are read from it, each with the first method that reads it.
    reads: dict[str, dict[str, str]]
    # The keys that it sets on an object to something that it works out.
    computes: Sequence[str]


def consumers(workspace: Workspace, folder: Path, word: str, others: str = "") -> list[Consumer]:
    """Return the definitions under `folder` that have `word` as their name, a parameter or a key.

    Only files that also hold two of the space-separated `others`, if there are any, are parsed.
    """
    found, wanted = list[Consumer](), others.split()
    for disk in _mentioning(workspace, workspace.root(folder / "-"), word):
        if not disk.is_relative_to(folder):
            continue
        held = islice((one for one in wanted if search.mentions(workspace, disk, one)), 2)
        # The key of a block around the heads, such as `model`, is in files of every kind.
        if not others or (len([*held]) == len(wanted[:2]) and workspace.derived(reach.takes_part, disk)):
            with suppress(Unreadable):
                found += workspace.derived(_consumers_in, disk).get(word, ())
    return found


def named(workspace: Workspace, root: Path, name: str) -> list[Consumer]:
    """Return the classes and functions with this name."""
    found = list[Consumer]()
    for disk in _mentioning(workspace, root, name):
        if name in summary.of(workspace, disk)["marks"]:
            with suppress(Unreadable):
                found += (
                    one for one in workspace.derived(_consumers_in, disk).get(name, ()) if one.name == name
                )
    return found


def defined_in(workspace: Workspace, disk: Path) -> list[Consumer]:
    """Return the definitions of one file."""
    return [Consumer(str(disk), *entry) for entry in workspace.summary(_summary, disk)]


def is_computed(workspace: Workspace, root: Path, key: str) -> bool:
    """Return whether any code sets this key to something that it works out."""
    return any(key in one.computes for one in workspace.ask(consumers, root, key))


def is_mentioned(workspace: Workspace, root: Path, word: str) -> bool:
    return any(_mentioning(workspace, root, word))


def _mentioning(workspace: Workspace, root: Path, word: str) -> Iterator[Path]:
    files = search.mentioning(workspace, root, word)
    return (disk for disk in files if disk.name.endswith(".py"))


def _consumers_in(workspace: Workspace, disk: Path) -> dict[str, list[Consumer]]:
    """Return a file's definitions by each word that they have."""
    summary.of(workspace, disk)  # While the file is parsed, this spares its own check a second parse.
    found: dict[str, list[Consumer]] = {}
    for one in defined_in(workspace, disk):
        read = (key for paths in one.reads.values() for path in paths for key in path.split("."))
        for word in {one.name, *one.parameters, *one.computes, *read}:
            found.setdefault(word, []).append(one)
    return found


def _summary(workspace: Workspace, disk: Path) -> list[Any]:
    body = [node for piece in sources.read(workspace, disk).pieces for node in piece.tree.body]
    defined = [node for node in body if isinstance(node, (ast.ClassDef, Definition))]
    rest = [("", node) for node in body if not isinstance(node, (ast.ClassDef, Definition))]
    return [*((one.name, _parameters(one), *_keys(_scopes(one))) for one in defined), ("", [], *_keys(rest))]


def _scopes(node: ast.ClassDef | Definition) -> list[tuple[str, ast.stmt]]:
    methods = [one for one in node.body if isinstance(one, Definition)]
    return [(one.name, one) for one in methods] if isinstance(node, ast.ClassDef) else [("", node)]


def _parameters(node: ast.ClassDef | Definition) -> list[str]:
    if not isinstance(node, ast.ClassDef):
        return [one.arg for one in (*node.args.args, *node.args.kwonlyargs)]
    for one in node.body:
        if isinstance(one, Definition) and one.name == "__init__":
            return _parameters(one)[1:]
    return [ast.unparse(one.target) for one in node.body if isinstance(one, ast.AnnAssign)]


def _keys(scopes: Sequence[tuple[str, ast.stmt]]) -> tuple[dict[str, dict[str, str]], list[str]]:
    """After `net = cfg.model`, what is read from `net` counts as read from `cfg`."""
    reads: dict[str, dict[str, str]] = {}
    aliases: dict[str, Chain] = {}
    computes: list[str] = []
    for method, scope in scopes:
        aliases = {name: one for name, one in aliases.items() if "." in name} if method else aliases
        for target, (root, *keys) in _chains(scope, computes):
            root, *keys = *aliases.get(root, (root,)), *keys
            if target and target != root:
                aliases[target] = root, *keys
            if keys:
                reads.setdefault(root, {}).setdefault(".".join(keys), method)
    return reads, computes


def _chains(scope: ast.AST, computes: list[str]) -> Iterator[tuple[str, Chain]]:
    """Yield each longest chain in source order, with the name that it is assigned to, if any."""
    pending: list[Any] = [scope]
    while pending:
        node = pending.pop()
        kind = type(node)
        if kind in _LEAVES:
            continue
        if kind is ast.Assign or kind is ast.AugAssign:
            target = chain(node.targets[0] if kind is ast.Assign else node.target)
            if len(target) > 1 and (kind is ast.AugAssign or _is_computed(node.value, target[-1])):
                computes.append(target[-1])
            if len(target) == 1 and (value := chain(node.value)):
                yield target[0], value
            else:
                pending.append(node.value)
        elif kind in _CHAINED and (found := chain(node)):
            yield "", found
        elif kind is ast.Call:
            owner = node.func.value if type(node.func) is ast.Attribute else node.func
            pending += (*node.keywords[::-1], *node.args[::-1], owner)
        elif isinstance(node, ast.AST):
            for name in kind._fields[::-1]:
                child = getattr(node, name, None)
                pending += child[::-1] if type(child) is list else (child,)


def _is_computed(value: ast.expr, key: str) -> bool:
    """A literal is a config of its own, and `a.key = int(b.key)` only passes the key on."""
    if isinstance(value, ast.Call) and len(value.args) == 1 and not chain(value):
        value = value.args[0]
    passed = chain(value)[-1:]
    is_literal = isinstance(value, (ast.Constant, ast.List, ast.Tuple))
    return not is_literal and not any(one.lower().endswith(key.lower()) for one in passed)


def chain(node: Any) -> Chain:
    """Return `("cfg", "a", "b")` for `cfg.a.b`, `cfg["a"].get("b")` or `getattr(cfg.a, "b")`."""
    keys: list[str] = []
    while (kind := type(node)) is not ast.Name:
        if kind is ast.Attribute:
            node, key = node.value, node.attr
        elif kind is ast.Subscript:
            node, key = node.value, getattr(node.slice, "value", None)
        elif kind is ast.Call and node.args and getattr(node.func, "attr", "") in ("get", "pop"):
            node, key = node.func.value, getattr(node.args[0], "value", None)
        elif kind is ast.Call and node.args[1:] and getattr(node.func, "id", "") == "getattr":
            node, key = node.args[0], getattr(node.args[1], "value", None)
        else:
            return ()
        if type(key) is not str:
            return ()
        keys.append(key)
    return (f"self.{keys.pop()}" if keys and node.id == "self" else node.id, *keys[::-1])
