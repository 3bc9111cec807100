"""Works out from which definitions attention can be reached, and so where the interpreter starts."""

from __future__ import annotations

from itertools import islice
from pathlib import Path

from headlint.source.index import definitions, marks, summary
from headlint.source.index.summary import TOP_LEVEL
from headlint.workspace.files import Workspace

# Uses are followed through this many files. The interpreter's calls seldom have the depth for more.
_MOST_FILES = 5
_NEAR = 3
_HANDED_UP = marks.GEOMETRY | marks.LOADS | marks.LAUNCHES | marks.SOFTMAX | marks.PRODUCT


def reached(workspace: Workspace, disk: Path, name: str) -> int:
    """Return the marks of a definition, with those of what it uses. The search ends at `GEOMETRY`."""
    own = summary.of(workspace, disk)["marks"].get(name, 0)
    return own if own & marks.GEOMETRY else workspace.ask(_reached, disk, name)


def reaches(workspace: Workspace, disk: Path, name: str) -> bool:
    """Return whether numbers that are given to a definition can get to attention or to a head count."""
    return bool(reached(workspace, disk, name) & marks.GEOMETRY)


def _reached(workspace: Workspace, disk: Path, name: str, files: int = _MOST_FILES) -> int:
    found = summary.of(workspace, disk)
    own, below, outside = found["marks"].get(name, 0), 0, list[str]()
    names, seen = [name], {name}
    for one in names:
        below |= found["marks"].get(one, 0)
        if below & marks.GEOMETRY:
            return own | below & _HANDED_UP
        uses = [use for use in found["uses"].get(one, ()) if use not in seen]
        seen.update(uses)
        names += (use for use in uses if use in found["marks"])
        outside += (use for use in uses if use not in found["marks"] or use in found["imports"])
    for use in outside if files else ():
        for place in definitions.used(workspace, disk, use):
            below |= workspace.derived(_reached, *place, files - 1)
        if below & marks.GEOMETRY:
            break
    # Attention may leave its softmax or its products to a helper.
    parts = marks.SOFTMAX | marks.PRODUCT
    return own | below & _HANDED_UP | marks.ATTENTION * bool(own & parts and below & parts == parts)


def entry_points(workspace: Workspace, disk: Path) -> list[str]:
    """Return the names of the definitions that the interpreter starts at. This is a question for `ask`."""
    found = summary.of(workspace, disk)
    starts = (
        name for name in found["marks"] if "." not in name and not found["marks"][name] & marks.VARIABLE
    )
    return [name for name in starts if _is_entry_point(workspace, disk, name)]


def _is_entry_point(workspace: Workspace, disk: Path, name: str) -> bool:
    """It can be judged, holds something that can, or supplies numbers to something that leads there."""
    found = summary.of(workspace, disk)["marks"]
    own, uses = found[name], list(summary.uses_of(workspace, disk, name))
    if own & marks.JUDGED or (name != TOP_LEVEL and any(found.get(use, 0) & marks.GEOMETRY for use in uses)):
        return True
    if own & (marks.SUPPLIES | marks.SOFTMAX | marks.PRODUCT):
        return _leads_on(workspace, disk, name, _MOST_FILES)
    places = [*dict.fromkeys(place for use in uses for place in definitions.used(workspace, disk, use))]
    suppliers = [*islice((place for place in places if _is_supplier(workspace, *place)), 2)]
    # Numbers that stay in the one definition that has them are judged in its own file.
    others = (one for one in places if suppliers and [one] != suppliers)
    return any(_passes_on(workspace, *one, _MOST_FILES - (one[0] != disk)) for one in others)


def takes_part(workspace: Workspace, disk: Path) -> bool:
    """Return whether any code in the file can be judged, or can pass numbers to code that can."""
    names = summary.of(workspace, disk)["marks"]
    return any(_leads_on(workspace, disk, name, _MOST_FILES) for name in names if "." not in name)


def _leads_on(workspace: Workspace, disk: Path, name: str, files: int) -> bool:
    """Return whether a chain of calls that take arguments leads from it to code that can be judged."""
    found = summary.of(workspace, disk)
    # A head count that is merely read says little, so it counts only when it is near.
    wanted = marks.LAUNCHES | (marks.GEOMETRY if files > _MOST_FILES - _NEAR else marks.ATTENTION)
    parts = marks.SOFTMAX | marks.PRODUCT
    names, outside = [name], list[str]()
    for one in names:
        own = found["marks"][one]
        if own & wanted or (own & parts and workspace.derived(_reached, disk, one, 1) & marks.ATTENTION):
            return True
        for use in found["uses"].get(one, ()):
            if use not in found["marks"] or use in found["imports"]:
                outside.append(use)
            elif use not in names and not found["marks"][use] & marks.CLOSED:
                names.append(use)
    places = (
        place for use in dict.fromkeys(outside) if files for place in definitions.used(workspace, disk, use)
    )
    return any(_passes_on(workspace, *place, files - 1) for place in places)


def _passes_on(workspace: Workspace, disk: Path, name: str, files: int) -> bool:
    takes_arguments = not summary.of(workspace, disk)["marks"][name] & marks.CLOSED
    return takes_arguments and workspace.derived(_leads_on, disk, name, files)


def _is_supplier(workspace: Workspace, disk: Path, name: str) -> bool:
    """Return whether it holds numbers, or hands back a global's. A layer's own are judged in its file."""
    found = summary.of(workspace, disk)
    own = found["marks"][name]
    read = (
        found["marks"].get(use, 0) for use in found["uses"][name] if own & (marks.RETURNS | marks.VARIABLE)
    )
    has_numbers = own & marks.SUPPLIES or any(one & marks.VARIABLE and one & marks.SUPPLIES for one in read)
    is_layer = own & marks.ATTENTION or f"{name}.forward" in found["marks"]
    return bool(has_numbers) and not is_layer
