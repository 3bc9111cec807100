"""`--base` and `--new-only`: which findings the base revision has too."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from headlint.core.coverage import Audit
from headlint.core.diagnostic import Diagnostic
from headlint.core.errors import UsageError
from headlint.core.settings import Settings
from headlint.core.text import display_path
from headlint.workspace.files import Workspace, root_of
from headlint.workspace.git import Revision

CheckFiles = Callable[[Workspace, list[Path], Settings], Audit]


def check_against_base(
    workspace: Workspace, files: list[Path], settings: Settings, check_files: CheckFiles
) -> Audit:
    """The findings in `files`; under `--new-only`, without those that the base revision has too."""
    if not settings.base:
        raise UsageError("--new-only needs --base REF, the revision whose findings are old")
    revisions = _revisions(files, settings.base)
    found = check_files(workspace, files, settings)
    if not settings.new_only or not found.findings:
        return found
    from headlint.engine.snapshot import snapshot

    then = snapshot(revisions, files)
    existed = [file for file in files if then.is_mounted(file) and then.is_file(file)]
    old = check_files(then, existed, replace(settings, base=None, new_only=False))
    known = {_identity(one) for one in old.findings}
    return Audit([one for one in found.findings if _identity(one) not in known], found.files)


def _identity(one: Diagnostic) -> tuple[str, ...]:
    """With the message, since another wrong value at the same key is another fault."""
    return one.fingerprint, one.severity, one.message


def _revisions(files: list[Path], ref: str) -> list[Revision]:
    """`ref` in each repository that has it. One must, though a submodule or a nested clone need not."""
    roots = {root_of(folder) for folder in {file.parent for file in files} or {Path.cwd()}}
    revisions = [Revision(root, ref) for root in sorted(filter(None, roots))]
    if not revisions:
        place = display_path(files[0]) if files else "the working directory"
        raise UsageError(f"--base {ref}: {place} is not in a git repository")
    existing = [revision for revision in revisions if revision.tree]
    # Before the first commit there is no HEAD, and everything is new.
    if not existing and ref != "HEAD":
        raise UsageError(f"--base {ref}: git knows no such revision; in a shallow clone, fetch it first")
    return existing
