"""Who uses a definition, anywhere in the project. Tests do not count."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from headlint.source import names
from headlint.source.index import definitions, marks, summary
from headlint.source.index.definitions import Place
from headlint.workspace import search
from headlint.workspace.files import Workspace

# A walk back through callers gives up after this many.
MOST_CALLERS = 60


def of(workspace: Workspace, disk: Path, name: str) -> Iterator[Place]:
    """Yield the definitions that refer to this one. Only its own class is known to call a method."""
    word, is_global = name.rpartition(".")[2], "." not in name
    others = search.mentioning(workspace, workspace.root(disk), word) if name and is_global else []
    for file in dict.fromkeys([disk, *others]):
        found, by_word = summary.of(workspace, file), workspace.derived(_uses_by_word, file)
        named = [*by_word.get(word, ()), *by_word.get("", ())]
        users = (user for user, use in named if (disk, name) in definitions.used(workspace, file, use))
        for user in dict.fromkeys(users):
            # A class lists its methods, and the top level lists all that its variables use.
            if (
                not (name.startswith(f"{user}.") and file == disk)
                and not found["marks"][user] & marks.VARIABLE
            ):
                yield file, user


def _uses_by_word(workspace: Workspace, disk: Path) -> dict[str, list[tuple[str, str]]]:
    """Return each use with its user, by the words of the use. Imports, which may rename, are under ""."""
    found, by_word = summary.of(workspace, disk), dict[str, list[tuple[str, str]]]()
    for user, uses in found["uses"].items():
        for use in uses:
            for word in [""] if use in found["imports"] else use.split("."):
                by_word.setdefault(word, []).append((user, use))
    return by_word


def load_any_checkpoint(workspace: Workspace, disk: Path, name: str) -> bool:
    """Return whether its nearest callers with a config take a checkpoint's, and none of the project's."""
    level, seen = [(disk, name)], set[Place]()
    while level and len(seen) < MOST_CALLERS:
        seen.update(level)
        uses = [(file, use) for file, user in level for use in summary.uses_of(workspace, file, user)]
        if any(_is_own_config(workspace, *one) for one in uses):
            return False
        if any(_loads(summary.of(workspace, file), use) for file, use in uses):
            return True
        owners = [(file, user.rpartition(".")[0]) for file, user in level if "." in user]
        found = (caller for place in level for caller in of(workspace, *place))
        level = [one for one in dict.fromkeys([*owners, *found]) if one not in seen]
    return False


def _is_own_config(workspace: Workspace, disk: Path, use: str) -> bool:
    places = definitions.used(workspace, disk, use) if any(map(names.is_config_class, use.split("."))) else ()
    return any(summary.of(workspace, file)["marks"][name] & marks.HEADS for file, name in places)


def _loads(found: summary.Summary, use: str) -> bool:
    paths = (path.split(".") for path in summary.imported_as(use, found["imports"]))
    return any(
        parts[0] == "transformers" and any(part.startswith(("AutoConfig", "AutoModel")) for part in parts)
        for parts in paths
    )


def project_loads_any_checkpoint(workspace: Workspace, root: Path) -> bool:
    files = search.mentioning(workspace, root, "transformers")
    summaries = (summary.of(workspace, file) for file in files)
    return any(_loads(found, use) for found in summaries for uses in found["uses"].values() for use in uses)
