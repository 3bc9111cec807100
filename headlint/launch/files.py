"""The launches in a script, a Dockerfile, a manifest or a notebook."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from headlint.core.document import Document
from headlint.core.errors import Malformed, Unreadable, not_checked
from headlint.core.text import Span, TextFile, decode
from headlint.launch import signs
from headlint.readers.shell.limits import MAX_BYTES
from headlint.workspace.files import Workspace

if TYPE_CHECKING:
    from headlint.readers.shell.script import Shell

# The module that reads each form has `follow(shell, file)`.
_READERS = {
    "script": "shell.script",
    "dockerfile": "dockerfile",
    "yaml": "manifests",
    "notebook": "notebook_shell",
}
_MAX_MANIFEST_BYTES = 1 << 20
MAX_LAUNCHES = 200


def read(workspace: Workspace, disk: Path, form: str) -> tuple[list[Document], list[Span]]:
    """The arguments of each launch, and the comments that mention headlint. Raises `Unreadable`."""
    if form == "notebook":
        from headlint.readers import notebook

        file, limit = notebook.load(workspace, disk), notebook.MAX_BYTES
    else:
        limit = _MAX_MANIFEST_BYTES if form == "yaml" else MAX_BYTES
        file = decode(disk, workspace.read(disk, limit))
    if not signs.worth_parsing(file.text, form):
        return [], []
    try:
        if workspace.size(disk) > limit:
            raise not_checked(disk, f"it is larger than {limit >> 10} KiB")
        return _launches(workspace, file, import_module(f"headlint.readers.{_READERS[form]}").follow)
    except RecursionError:
        failure = not_checked(disk, "it is too deeply nested")
    except Unreadable as error:
        failure = error
    # YAML that cannot be parsed is mostly a template.
    if signs.starts_engine(file.text) and not (form == "yaml" and isinstance(failure, Malformed)):
        raise failure
    return [], []


def _launches(
    workspace: Workspace, file: TextFile, follow: Callable[[Shell, TextFile], None]
) -> tuple[list[Document], list[Span]]:
    from headlint.launch.arguments import Arguments, WordLocator, labelled
    from headlint.launch.commands import recognise
    from headlint.readers.shell.script import Shell

    follow(shell := Shell(workspace, file.disk), file)
    found = [one for command in shell.commands if (one := recognise(command, file))]
    # A loop may start the same thing many times.
    distinct = list({(one.root.span.start, one.folder, repr(one.data)): one for one in found}.values())
    for rest in shell.unparsed:
        if signs.starts_engine(rest.chars) and (span := rest[:1].span):
            distinct.append(Arguments(file, "command", {}, WordLocator(span, {})))
    if len(distinct) > MAX_LAUNCHES:
        raise not_checked(file.disk, f"it holds more than {MAX_LAUNCHES} launches")
    comments = [span for span in dict.fromkeys(shell.comments) if distinct and span.file.disk == file.disk]
    return labelled(distinct), comments
