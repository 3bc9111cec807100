"""Where a module is not what its own text says: other modules change its globals, or `sys.path` hides it.

A run imports a module only when it needs a name from it, and so misses both. Finding them takes the whole
program, so it is done only for the modules that a refusal rests on.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from headlint.core.errors import Unreadable
from headlint.readers.python_syntax import children
from headlint.source.index import marks, modules, summary
from headlint.source.interpreter.skim import READING_METHODS
from headlint.source.syntax import sources
from headlint.source.syntax.pieces import Definition
from headlint.workspace import search
from headlint.workspace.files import Workspace


class _Effects(TypedDict):
    """Each is a list of dotted names."""

    # Something is stored in these or under them.
    stored: list[str]
    # A statement calls a method of these, or the top level passes them on.
    handed_on: list[str]
    # The top level calls these.
    called: list[str]


def changed_globals(workspace: Workspace, program: Path, module: Path) -> dict[str, bool]:
    """Return the globals of a module that the program's other imports may change. This is for `ask`.

    Each comes with whether it may be replaced, and not only altered.
    """
    stored, altered, own = set[str](), set[str](), summary.of(workspace, module)["marks"]

    def inside(disk: Path, uses: list[str]) -> set[str]:
        places = [place for use in uses for place in modules.used(workspace, disk, use)]
        # A store into a name from `import *` looks like the file's own variable.
        for path in (origin + use for origin in summary.of(workspace, disk)["stars"] for use in uses):
            places += modules.definitions(workspace, path, modules.folder_of(disk))
        return {name.partition(".")[0] for file, name in places if file == module}

    for disk in (one for one in workspace.derived(_all_imported, program)[1:] if one != module):
        is_near = module in workspace.derived(modules.imported_files, disk)
        if is_near or inside(disk, [*summary.used_names(workspace, disk)]):
            with suppress(Unreadable):
                effects = workspace.summary(_effects, disk)
                stored |= inside(disk, effects["stored"])
                altered |= inside(disk, effects["handed_on"])
                for function in inside(disk, effects["called"]):
                    altered.update(summary.uses_of(workspace, module, function))
    variables = {name for name in altered if own.get(name, 0) & marks.VARIABLE}
    return {name: name in stored for name in sorted(stored | variables)}


def _all_imported(workspace: Workspace, program: Path) -> list[Path]:
    found, seen = [program], {program}
    for disk in found:
        found += (new := sorted(workspace.derived(modules.imported_files, disk) - seen))
        seen.update(new)
    return found


def _effects(workspace: Workspace, disk: Path) -> _Effects:
    found = _Effects(stored=[], handed_on=[], called=[])
    pending: list[tuple[ast.AST, bool]] = [(one.tree, True) for one in sources.read(workspace, disk).pieces]
    while pending:
        node, is_top = pending.pop()
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                found["stored"] += _dotted(node)
            case ast.Expr(ast.Call(ast.Name("setattr"), [owner, ast.Constant(str(name)), *_])):
                found["stored"] += _dotted(ast.Attribute(owner, name))
            case ast.Expr(ast.Call(ast.Attribute(owner, method))) if method not in READING_METHODS:
                found["handed_on"] += _dotted(owner)
            case ast.Assign(value=ast.Name(name)) if is_top:
                found["handed_on"].append(name)
            case ast.Call(callee, given, named) if is_top:
                found["called"] += _dotted(callee)
                passed = [*given, *(one.value for one in named)]
                found["handed_on"] += (one.id for one in passed if isinstance(one, ast.Name))
        # A main block does not run when its file is imported.
        is_main = isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
        inner = node.orelse if isinstance(node, ast.If) and is_main else children(node)
        pending += ((one, is_top and not isinstance(node, Definition)) for one in inner)
    return found


def _dotted(node: ast.expr) -> Iterator[str]:
    """Yield `a.b` for `a.b` and for `a.b[0].c`."""
    path: list[str] = []
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        path, node = [node.attr, *path] if isinstance(node, ast.Attribute) else [], node.value
    if isinstance(node, ast.Name):
        yield ".".join([node.id, *path])


def may_be_hidden(workspace: Workspace, program: Path, module: Path) -> bool:
    """Return whether the program adds a folder to `sys.path` that has a namesake. This is for `ask`."""
    found, folder = summary.of(workspace, program), modules.folder_of(program)
    used = summary.used_names(workspace, program)
    paths = {path for use in used for path in summary.imported_as(use, found["imports"])}
    if not any(path.startswith("sys.path") for path in paths):
        return False
    files = search.python_files(workspace, workspace.root(program))
    packages = {one.parent if one.name == "__init__.py" else one.with_suffix("") for one in files}
    for own in (one for one in (module.with_suffix(""), *module.parents) if one in packages):
        # The program's own folder comes before whatever is appended.
        is_first = own.parent == folder and "sys.path.insert" not in paths
        if not is_first and any(path.partition(".")[0] == own.name for path in {*paths, *found["stars"]}):
            namesakes = (one for one in packages if one.name == own.name and one != own)
            if any(search.mentions(workspace, program, one.parent.name) for one in namesakes):
                return True
    return False
