"""Whether other code may change a default before it is used."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.readers.python_syntax import walk
from headlint.source.index import changes, definitions, modules, summary
from headlint.source.syntax import sources
from headlint.source.syntax.pieces import Definition
from headlint.workspace import search
from headlint.workspace.files import Workspace

# The dotted name of a part of an object that the code does not make itself, which ends in `*` if it may
# be any part; and whether a function sets it.
_Write = tuple[str, bool]


def is_overridden(workspace: Workspace, module: Path, key: str) -> bool:
    """Return whether other code may change what a module sets under this key."""
    body, storing = _body(workspace, module), workspace.ask(storing_files, workspace.root(module), key)
    if any(one != str(module) for one in storing):
        return True
    # If only one of the module's statements has the key, that one gives the default.
    is_repeated = sum(key in _words(node) for node in body) > 1
    if is_repeated and any(one.rpartition(".")[2] == key for one in _targets(workspace, module, module)):
        return True
    holders = set(_holders(body, key))
    for disk in (module, *importers(workspace, module)):
        for target in _targets(workspace, disk, module):
            for name in _globals_meant(workspace, disk, target, module):
                is_whole = target.rpartition(".")[2] in ("*", name)
                if (name in holders and is_whole) or (name == "*" and search.mentions(workspace, disk, key)):
                    return True
    return False


def storing_files(workspace: Workspace, root: Path, key: str) -> list[str]:
    """Return the files that set this key of any shared object, which may come as an argument or an alias."""
    return [
        str(disk)
        for disk in search.mentioning(workspace, root, key)
        if any(target.rpartition(".")[2] == key for target, _ in workspace.summary(_writes, disk))
    ]


def importers(workspace: Workspace, module: Path) -> list[Path]:
    """Return the files that import a module. What a test does to it holds only for that test."""
    return [one for one in map(Path, workspace.ask(modules.importers, module)) if not workspace.is_test(one)]


def _targets(workspace: Workspace, disk: Path, module: Path) -> Iterator[str]:
    """The module's own top level is where the defaults come from, and overrides nothing."""
    found = workspace.summary(_writes, disk)
    return (target for target, is_in_function in found if is_in_function or disk != module)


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
    return sorted({*_writes_in(_body(workspace, disk), None)})


def _writes_in(body: Sequence[ast.stmt], function: Definition | None) -> Iterator[_Write]:
    statements = _statements(body)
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
            yield target, bool(function)


def _statements(body: Sequence[ast.AST]) -> list[ast.AST]:
    """Return the statements of one scope, and of the classes in it."""
    found = list(body)
    for node in found:
        for field in () if isinstance(node, Definition) else changes.BLOCKS:
            found += getattr(node, field, ())
    return found


def _made_by(statement: ast.AST) -> Iterator[str]:
    """Yield the variables that get a new object, and not another name for an old one."""
    if isinstance(statement, ast.Assign) and isinstance(statement.value, (ast.Call, ast.Dict)):
        yield from (one.id for one in statement.targets if isinstance(one, ast.Name))
