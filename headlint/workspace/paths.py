"""Where a path that is written in a file may lead."""

from __future__ import annotations

import os
from pathlib import Path

from headlint.workspace.files import root_of


def candidates(file: Path, name: str, root: Path | None = None) -> list[Path]:
    """A launcher reads a path from wherever it is started: beside the file, or further up in the project."""
    folder = Path(os.path.normpath(file.absolute())).parent
    tops = [top for top in (root or Path.cwd(), root_of(folder)) if top]
    inside = [above for above in folder.parents if any(map(above.is_relative_to, tops))]
    named = os.path.expanduser(name) if "\0" not in name else name  # noqa: PTH111
    return list(dict.fromkeys(Path(os.path.normpath(start / named)) for start in (folder, *inside)))
