"""Where a module is not what its own text says: other modules change its globals, or `sys.path` hides it.

A run imports a module only when it needs a name from it, and so misses both. Finding them takes the whole
program, so it is done only for the modules that a refusal rests on.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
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

# A program that imports more files than this is taken to import any.
_MOST_IMPORTED = 300


class _Effects(TypedDict):
    """What one file does to other objects. Each field lists their dotted names."""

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
    found: dict[str, bool] = {}
    for disk, changes in workspace.derived(_changes, module).items():
        if disk != program and workspace.derived(_may_import, program, disk):
            found |= {name: is_replaced or found.get(name, False) for name, is_replaced in changes.items()}
    return dict(sorted(found.items()))


def _changes(workspace: Workspace, module: Path) -> dict[Path, dict[str, bool]]:
    """Return what each file that names one of the module's numbers or layers may change in it."""
    own = summary.of(workspace, module)["marks"]
    defined = [name for name in own if name.isidentifier()]
    names = {name for name in defined if own[name] & (marks.NUMBERS | marks.GEOMETRY)}
    names |= {user for user in defined if not names.isdisjoint(summary.uses_of(workspace, module, user))}
    files = {disk for name in sorted(names) for disk in _may_take(workspace, module, name)} - {module}
    return {disk: found for disk in sorted(files) if (found := _changes_by(workspace, disk, module))}


def _may_take(workspace: Workspace, module: Path, name: str) -> Iterator[Path]:
    """Yield the files that mention a name and its module, or a package that passes the name on."""
    root = workspace.root(module)
    above = (folder for folder in module.parents if folder.is_relative_to(root))
    packages = [one for one in above if search.mentions(workspace, one / "__init__.py", name)]
    words = [module.stem, search.STAR, *(one.name for one in (module.parent, *packages))]
    for disk in search.mentioning(workspace, root, name):
        if any(search.mentions(workspace, disk, word) for word in words) or {*packages} & {*disk.parents}:
            yield disk


def _changes_by(workspace: Workspace, disk: Path, module: Path) -> dict[str, bool]:
    own, found = summary.of(workspace, module)["marks"], summary.of(workspace, disk)

    def inside(uses: Iterable[str]) -> set[str]:
        uses = [use for use in uses if use.partition(".")[0] in found["imports"] or found["stars"]]
        places = [place for use in uses for place in modules.used(workspace, disk, use)]
        # A store into a name from `import *` looks like the file's own variable.
        for path in (
            origin + use for origin in found["stars"] for use in uses if use.partition(".")[0] in own
        ):
            places += modules.definitions(workspace, path, modules.folder_of(disk))
        return {name.partition(".")[0] for file, name in places if file == module}

    with suppress(Unreadable):
        effects = workspace.summary(_effects, disk)
        stored, altered = inside(effects["stored"]), inside(effects["handed_on"])
        for function in inside(effects["called"]):
            altered.update(summary.uses_of(workspace, module, function))
        variables = {name for name in altered if own.get(name, 0) & marks.VARIABLE}
        return {name: name in stored for name in stored | variables}
    return {}


def _may_import(workspace: Workspace, program: Path, sought: Path) -> bool:
    found, seen = [program], {program}
    for disk in found:
        found += (new := sorted(workspace.derived(modules.imported_files, disk) - seen))
        seen.update(new)
        if sought in seen or len(found) > _MOST_IMPORTED:
            return True
    return False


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
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            node = ast.Module(node.orelse, [])
        pending += ((one, is_top and not isinstance(node, Definition)) for one in children(node))
    for names in (found["stored"], found["handed_on"], found["called"]):
        names[:] = sorted(set(names))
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
