"""The launches in a file of any kind: a script, a manifest, a Makefile, a page, a notebook or Python code."""

from __future__ import annotations

import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from headlint.core.document import Document
from headlint.core.errors import Malformed, Unreadable, not_checked
from headlint.core.text import Span, TextFile, decode
from headlint.launch import prefilter
from headlint.readers.shell.limits import MAX_BYTES
from headlint.workspace.files import Workspace
from headlint.workspace.paths import candidates


class _Form(NamedTuple):
    # This module of `readers` has `follow(shell, file)`.
    reader: str
    limit: int
    # A file that is not meant for commands is read only if its bytes pass this test.
    has_keyword: prefilter.KeywordTest | None = None


_FORMS = {
    "script": _Form("shell.script", MAX_BYTES),
    "dockerfile": _Form("dockerfile", MAX_BYTES),
    "makefile": _Form("makefile", MAX_BYTES),
    "notebook": _Form("notebook_shell", 0),
    "yaml": _Form("manifests.tasks", MAX_BYTES),
    "json": _Form("manifests.tasks", 1 << 18, prefilter.has_size_flag),
    "toml": _Form("manifests.toml", 1 << 20, prefilter.has_size_flag),
    "python": _Form("python_keywords", 4 << 20, prefilter.has_size_setting),
    "template": _Form("manifests.embedded", 1 << 18, prefilter.may_name_size),
    "markdown": _Form("markdown", 4 << 20, prefilter.may_name_size),
}
_FILES_LOOKED_INTO = 20


def read(workspace: Workspace, disk: Path, name: str) -> tuple[list[Document], list[Span]]:
    """Return the arguments of each launch, and the comments that mention headlint. Raises `Unreadable`."""
    form = _FORMS[name]
    if name == "notebook":
        from headlint.readers import notebook

        file, limit = notebook.load(workspace, disk), notebook.MAX_BYTES
    else:
        raw, limit = workspace.read(disk, form.limit), form.limit
        if form.has_keyword and not (len(raw) <= limit and form.has_keyword(raw)):
            return [], []
        file = decode(disk, raw)
    if name == "yaml" and len(file.text) >= prefilter.LARGE_YAML:
        form = form._replace(reader="manifests.embedded")
        if not prefilter.starts_engine(file.text):
            return [], []
    elif not _is_worth_following(workspace, file, name):
        return [], []
    from headlint.launch import collection

    try:
        if workspace.size(disk) > limit:
            raise not_checked(disk, f"it is larger than {limit >> 20} MiB")
        follow = import_module(f"headlint.readers.{form.reader}").follow
        return collection.launches(workspace, file, follow, only_sized=bool(form.has_keyword))
    except RecursionError:
        failure = not_checked(disk, "it is too deeply nested")
    except Unreadable as error:
        failure = error
    if not prefilter.starts_engine(file.text):
        return [], []
    if not isinstance(failure, Malformed) and not form.has_keyword:
        raise failure
    # A template is not meant to be YAML yet, and other parsers take some files that ours does not.
    is_template = isinstance(failure, Malformed) and re.search(r"\{\{|\{%|<%", file.text)
    return [] if is_template else [collection.unparsed(file, failure.span)], []


def _is_worth_following(workspace: Workspace, file: TextFile, form: str) -> bool:
    if form == "markdown":
        from headlint.readers import markdown

        return any(prefilter.names_size(block.span.text) for block in markdown.blocks(file))
    if _FORMS[form].has_keyword:
        return True
    return (form != "yaml" or prefilter.has_commands(file.text)) and _leads_to_engine(workspace, file)


def _leads_to_engine(workspace: Workspace, file: TextFile, deeper: bool = True) -> bool:
    """It names one, or a script that does. A Compose file may get to that script through a Dockerfile."""
    if prefilter.worth_parsing(file.text):
        return True
    for name in prefilter.files_named(file.text)[:_FILES_LOOKED_INTO] if deeper else ():
        with suppress(Unreadable):
            disk = next(filter(workspace.is_file, candidates(workspace, file.disk, name)), None)
            if disk and workspace.derived(_named_file_leads_on, disk):
                return True
    return False


def _named_file_leads_on(workspace: Workspace, disk: Path) -> bool:
    file = decode(disk, workspace.read(disk, MAX_BYTES))
    return _leads_to_engine(workspace, file, prefilter.is_dockerfile(disk.name))
