"""Works out which names an `import *` gives."""

from __future__ import annotations

import builtins
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from headlint.source.index import modules, summary
from headlint.workspace import search
from headlint.workspace.files import Workspace

# Nearly every module mentions a built-in, so only this many behind a star are asked if they replace one.
_MOST_ASKED_FOR_BUILTIN = 8


class _Star(NamedTuple):
    """An `import *` of one of the project's modules."""

    # That module and each that it imports with a star in turn, with the checksums of their words.
    modules: dict[Path, bytes]
    # Whether names may also come from elsewhere, as from a library's `import *`.
    is_open: bool


def module_of(workspace: Workspace, importer: Path, origin: str) -> Path | None:
    return modules.find(
        workspace, origin if not origin.strip(".") else origin[:-1], modules.folder_of(importer)
    )


def _stars(workspace: Workspace, importer: Path, hops: int) -> dict[str, _Star]:
    stars = {}
    for origin in summary.of(workspace, importer)["stars"]:
        if disk := module_of(workspace, importer, origin):
            own = {disk: search.checksums(workspace, disk)}
            written = summary.of(workspace, disk)["stars"] if search.holds(own[disk], search.STAR) else []
            deeper = workspace.derived(_stars, disk, hops - 1).values() if written and hops else ()
            own.update(entry for one in deeper for entry in one.modules.items())
            stars[origin] = _Star(own, len(deeper) < len(written) or any(one.is_open for one in deeper))
    return stars


def _binds(workspace: Workspace, star: _Star, name: str) -> bool:
    """Return whether a module behind the star binds the name. Only those that mention it are parsed."""
    asked = islice(star.modules.items(), _MOST_ASKED_FOR_BUILTIN if hasattr(builtins, name) else None)
    mentioning = (disk for disk, words in asked if search.holds(words, name))
    return any(name in workspace.derived(_globals, disk) for disk in mentioning)


def _globals(workspace: Workspace, disk: Path) -> set[str]:
    found = summary.of(workspace, disk)
    inside = workspace.names(modules.folder_of(disk)) if disk.name == "__init__.py" else ()
    return {*found["marks"], *found["imports"], *found["bound"], *(one.removesuffix(".py") for one in inside)}


def has(workspace: Workspace, importer: Path, origin: str, name: str) -> bool | None:
    """Return whether the module of a file's `import *` binds the name, or None if that is not known."""
    star = workspace.derived(_stars, importer, modules.MOST_REEXPORTS).get(origin)
    return star and (_binds(workspace, star, name) or (None if star.is_open else False))


def origins(workspace: Workspace, importer: Path, name: str) -> list[str]:
    """Return the modules of a file's `import *` that bind the name, each with a closing dot."""
    has_any = summary.of(workspace, importer)["stars"]
    stars = workspace.derived(_stars, importer, modules.MOST_REEXPORTS) if has_any else {}
    return [origin for origin, star in stars.items() if _binds(workspace, star, name)]
