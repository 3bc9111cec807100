"""What a program's files do to each other. Each public function is a question for `ask`.

A run imports a module only when it needs a name from it, and so misses the others' side effects.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypedDict

from headlint.source.index import definitions, marks, modules, summary
from headlint.source.index.changes import Kind
from headlint.workspace import search
from headlint.workspace.files import Workspace

# A program that imports more files than this is taken to import any.
_MOST_IMPORTED = 300


class Patches(TypedDict):
    """The globals of one module that other files may change."""

    # Each with the last keys of the stores into it. For a store that replaces it, that is its own name.
    stored: dict[str, list[str]]
    altered: list[str]
    # The tables that the module's decorators fill, each with the files that use one.
    registries: dict[str, list[str]]
    # The program changes these itself. A run sees that, but may import their other readers too late.
    changed_by_program: list[str]


def patches(workspace: Workspace, program: Path) -> dict[str, Patches]:
    """Return the patches of each module that has any, by its path."""
    found: dict[str, Patches] = {}
    for disk in workspace.ask(_files, program):
        for kind, module, name, key in workspace.ask(_changed_by, disk):
            own = found.setdefault(
                str(module), Patches(stored={}, altered=[], registries={}, changed_by_program=[])
            )
            if disk == program:
                own["changed_by_program"].append(name)
            elif kind == "decorator":
                own["registries"].setdefault(name, []).append(str(disk))
            elif kind == "stored" and key != "*":
                own["stored"].setdefault(name, []).append(key)
            elif name not in own["altered"]:
                own["altered"].append(name)
    return found


def sets_variable(workspace: Workspace, program: Path, reader: Path, name: str) -> bool:
    """Return whether a file besides `reader` names an environment variable, and changes the environment."""
    for disk in workspace.ask(_files, program):
        found = summary.of(workspace, disk)
        paths = (path for _, use in found["changes"] for path in summary.imported_as(use, found["imports"]))
        is_setter = disk != reader and any(path.startswith(("os.environ", "os.putenv")) for path in paths)
        if is_setter and search.mentions(workspace, disk, name):
            return True
    return False


def hidden(workspace: Workspace, program: Path) -> list[str]:
    """Return the modules and packages, with no suffix, that a namesake on `sys.path` may hide."""
    paths = workspace.derived(_library_uses, program)
    if not any(path.startswith("sys.path") for path in paths):
        return []
    imported = {path.partition(".")[0] for path in (*paths, *summary.of(workspace, program)["stars"])}
    files = search.python_files(workspace, workspace.root(program))
    packages = {one.parent if one.name == "__init__.py" else one.with_suffix("") for one in files}
    packages = {one for one in packages if one.name in imported}
    # A folder that the program names, and not as a package that it imports, may be the one that it adds.
    named = (one for one in sorted(packages) if search.mentions(workspace, program, one.parent.name))
    added = [one for one in named if one.parent.name not in imported]
    # The program's own folder comes before whatever is appended.
    first = None if "sys.path.insert" in paths else program.parent
    return sorted(
        str(own)
        for own in packages
        if own.parent != first and any(one.name == own.name and one != own for one in added)
    )


def _library_uses(workspace: Workspace, disk: Path) -> set[str]:
    imports = summary.of(workspace, disk)["imports"]
    return {path for use in summary.used_names(workspace, disk) for path in summary.imported_as(use, imports)}


def _files(workspace: Workspace, program: Path) -> Sequence[Path]:
    """Return the program and the project's files that it may import."""
    found, seen = [program], {program}
    for disk in found:
        found += (new := sorted(workspace.derived(modules.imported_files, disk) - seen))
        seen.update(new)
        if len(found) > _MOST_IMPORTED or "importlib.import_module" in workspace.derived(_library_uses, disk):
            every = search.python_files(workspace, workspace.root(program))
            return found + [one for one in every if one not in seen and not workspace.is_test(one)]
    return found


def _changed_by(workspace: Workspace, disk: Path) -> list[tuple[Kind, Path, str, str]]:
    """Return the globals of other modules that one file may change, each with the last key that it names."""
    found = set()
    for kind, written in summary.of(workspace, disk)["changes"]:
        for use in _spelt_out(workspace, disk, written):
            for module, name in _origins(workspace, disk, use):
                own, names = summary.of(workspace, module)["marks"], [name.partition(".")[0]]
                if kind in ("called", "decorator"):
                    names = [*summary.uses_of(workspace, module, name)]
                if kind != "stored":
                    names = [one for one in names if own.get(one, 0) & marks.VARIABLE]
                found |= {(kind, module, one, use.rpartition(".")[2]) for one in names}
    return sorted(found)


def _spelt_out(workspace: Workspace, disk: Path, use: str) -> Iterator[str]:
    """For `setattr(module, key, value)`, yield a store to each of its globals that this file mentions."""
    yield use
    owner, _, key = use.rpartition(".")
    for path in summary.imported_as(owner, summary.of(workspace, disk)["imports"]) if key == "*" else ():
        if module := modules.find(workspace, path, modules.folder_of(disk)):
            names = (name for name in summary.of(workspace, module)["marks"] if name.isidentifier())
            yield from (f"{owner}.{name}" for name in names if search.mentions(workspace, disk, name))


def _origins(workspace: Workspace, disk: Path, use: str) -> Iterator[definitions.Place]:
    """A store into a name from `import *` also makes it a variable of this file, which `used` would give."""
    is_named = use.partition(".")[0] in summary.of(workspace, disk)["imports"]
    places = (definitions.used if is_named else definitions.starred)(workspace, disk, use)
    return (place for place in places if place[0] != disk)
