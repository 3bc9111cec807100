"""Whether other code may change a default before it is used."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from headlint.core.errors import Unreadable
from headlint.readers.python_syntax import walk
from headlint.source.index import changes, definitions, modules, summary
from headlint.source.syntax import sources
from headlint.source.syntax.pieces import Definition
from headlint.workspace import search
from headlint.workspace.files import Workspace


class _Write(NamedTuple):
    """A change to an object that the code does not make itself."""

    # The dotted name of what is set. It ends in `*` if any key may be.
    target: str
    is_in_function: bool


def is_overridden(workspace: Workspace, module: Path, key: str) -> bool:
    """Return whether other code may change what a module sets under this key."""
    body, mentioning = _body(workspace, module), search.mentioning(workspace, workspace.root(module), key)
    # If only one of the module's statements has the key, that one gives the default.
    is_repeated = sum(key in _words(node) for node in body) > 1
    if any(_stores(workspace, disk, key, module) for disk in mentioning if disk != module or is_repeated):
        return True
    holders = set(_holders(body, key))
    for disk in (module, *importers(workspace, module)):
        for target in _targets(workspace, disk, module):
            for name in _globals_meant(workspace, disk, target, module):
                is_whole = target.rpartition(".")[2] in ("*", name)
                if (name in holders and is_whole) or (name == "*" and disk in mentioning):
                    return True
    return False


def is_stored(workspace: Workspace, root: Path, key: str) -> bool:
    """Return whether any code sets this key of an object that it does not make."""
    return any(_stores(workspace, disk, key, None) for disk in search.mentioning(workspace, root, key))


def importers(workspace: Workspace, module: Path) -> list[Path]:
    """Return the files that import a module. What a test does to it holds only for that test."""
    return [one for one in map(Path, workspace.ask(modules.importers, module)) if not workspace.is_test(one)]


def _stores(workspace: Workspace, disk: Path, key: str, module: Path | None) -> bool:
    """Any shared object counts, since the config may come as an argument or an alias."""
    return any(one.rpartition(".")[2] == key for one in _targets(workspace, disk, module))


def _targets(workspace: Workspace, disk: Path, module: Path | None) -> Iterator[str]:
    """The module's own top level is where the defaults come from, and overrides nothing."""
    return (one.target for one in workspace.derived(_writes, disk) if one.is_in_function or disk != module)


def _globals_meant(workspace: Workspace, disk: Path, target: str, module: Path) -> Iterator[str]:
    """Yield the module's globals that a target starts from, or `*` if it may be any of them."""
    places = definitions.used(workspace, disk, target)
    yield from (name.partition(".")[0] for owner, name in places if owner == module)
    owner, _, key = target.rpartition(".")
    paths = summary.imported_as(owner, summary.of(workspace, disk)["imports"]) if key == "*" else ()
    yield from ("*" for path in paths if modules.find(workspace, path, modules.folder_of(disk)) == module)


def _holders(body: Sequence[ast.stmt], key: str) -> Iterator[str]:
    """Yield the globals that are made with this key, or from another such global."""
    words = {key}
    for node in body:
        if not words.isdisjoint(_words(node)):
            names = (
                [node.name] if isinstance(node, (ast.ClassDef, Definition)) else summary.variables_set(node)
            )
            words.update(names)
    yield from words


def _words(statement: ast.stmt) -> set[str]:
    return summary.words_in(statement) | {one.id for one in walk(statement) if isinstance(one, ast.Name)}


def _body(workspace: Workspace, disk: Path) -> list[ast.stmt]:
    try:
        return [node for piece in sources.read(workspace, disk).pieces for node in piece.tree.body]
    except Unreadable:
        return []


def _writes(workspace: Workspace, disk: Path) -> list[_Write]:
    return list(_writes_in(_body(workspace, disk), None))


def _writes_in(body: Sequence[ast.stmt], function: Definition | None) -> Iterator[_Write]:
    statements = list(_statements(body))
    declared = {name for one in statements if isinstance(one, ast.Global) for name in one.names}
    own = {name for one in statements for name in _made_by(one)} - declared
    targets = [*declared]
    for node in statements:
        if isinstance(node, Definition):
            yield from _writes_in(node.body, node)
        targets += (name if kind == "stored" else f"{name}.*" for kind, name in changes.of_statement(node))
    for target in targets:
        is_own_field = target.rpartition(".")[0] == "self"
        if target.partition(".")[0] not in own and not is_own_field:
            yield _Write(target, bool(function))


def _statements(body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Yield the statements of one scope, and of the classes in it."""
    for node in body:
        yield node
        for field in () if isinstance(node, Definition) else changes.BLOCKS:
            yield from _statements(getattr(node, field, ()))


def _made_by(statement: ast.AST) -> Iterator[str]:
    """Yield the variables that get a new object, and not another name for an old one."""
    if isinstance(statement, ast.Assign) and isinstance(statement.value, (ast.Call, ast.Dict)):
        yield from (one.id for one in statement.targets if isinstance(one, ast.Name))
