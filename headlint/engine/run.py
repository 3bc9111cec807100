"""A whole run: from paths to sorted findings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from headlint.core.coverage import Audit
from headlint.core.diagnostic import Diagnostic, Severity, in_order
from headlint.core.errors import UsageError
from headlint.core.settings import Settings
from headlint.engine import discovery, garbage, ignores
from headlint.engine.build import Build
from headlint.engine.changes import UNKNOWN_TEXT, undone
from headlint.engine.leading import with_leaders
from headlint.engine.result import CheckResult
from headlint.kernels.backing import may_measure
from headlint.workspace.files import Workspace

if TYPE_CHECKING:
    from headlint.kernels.results import Measurements
    from headlint.workspace.git import Revision


def check(paths: Sequence[str], settings: Settings, workspace: Workspace | None = None) -> list[Diagnostic]:
    return audit(paths, settings, workspace).findings


@garbage.deferred()
def audit(
    paths: Sequence[str], settings: Settings, workspace: Workspace | None = None, *, notes: bool = True
) -> Audit:
    """Check the paths, and all that an edit to them can change. `notes` says that all notes will be shown."""
    validate(settings)
    workspace = workspace or Workspace()
    named = discovery.opened(workspace, paths, settings)
    revisions = _revisions(workspace, named, settings)
    build = Build(workspace, settings)
    try:
        files = _files(build, named, revisions, notes=notes)
        done = merged(build.audits(files, _measured(workspace, files, settings)))
    finally:
        build.save()
    if settings.new_only and done.findings:
        from headlint.engine.new_only import new_findings
        from headlint.engine.snapshot import snapshot

        then = snapshot(workspace, revisions, files)
        existed = [file for file in files if then.is_mounted(file) and then.is_file(file)]
        old = merged(Build(then, replace(settings, base=None, new_only=False)).audits(existed, fixes=False))
        done = Audit(new_findings(done.findings, old.findings), done.files)
    return Audit(with_leaders(done.findings), done.files)


def validate(settings: Settings) -> None:
    """Refuse settings that name something unknown, even if no file needs it."""
    if settings.new_only and not settings.base:
        raise UsageError("--new-only needs --base REF, the revision whose findings are old")
    if settings.transformers_version:
        from headlint.geometry import table

        table.load(settings.transformers_version)
    if settings.targets or settings.gpu or settings.dtype or settings.hub:
        from headlint.launch import plan

        plan.validate(settings)
    if settings.plugins or settings.rules_named():
        from headlint.engine import registry

        registry.selected(settings)


def merged(audits: Sequence[Audit]) -> Audit:
    """Join the audits of single files. Several can lead to one line, each with numbers of its own."""
    joined = Audit.joined(audits)
    kept: dict[object, Diagnostic] = {}
    for one in joined.findings:
        place = one.path, one.span.start, one.fingerprint
        if place not in kept or not kept[place].severity.reaches(one.severity):
            kept[place] = one
    # A number and the one that it conflicts with are one fault, however many files' checks lead to them.
    source = {id(one): index for index, audit in enumerate(audits) for one in audit.findings}
    first: dict[object, int] = {}
    found = []
    for one in sorted(kept.values(), key=lambda one: (one.severity is not Severity.ERROR, not one.fix)):
        pair = [(span.path, span.start) for span in (one.span, *(span for span, _ in one.related[:1]))]
        is_in_place = one.related and one.related[0][0].path == one.path
        if not is_in_place or first.setdefault((one.rule, *pair), source[id(one)]) == source[id(one)]:
            found.append(one)
    return Audit(in_order(ignores.reconciled(found, joined.ignored)), joined.files)


def _files(build: Build, named: Sequence[Path], revisions: Sequence[Revision], *, notes: bool) -> list[Path]:
    """Return the files to report on, in the order that a check of their whole project has them."""
    workspace, tests = build.workspace, _tests_can_fail(build.settings)
    files = discovery.discover(workspace, named, build.settings, may_be_gone=revisions)
    if before := undone(workspace, named, revisions):
        reached = _reached(build, before, set(files), tests=tests)
        if notes and not tests and any(map(workspace.is_test, _around(workspace, before))):
            from headlint.engine.users import tests_of

            reached.update(tests_of(workspace, [*before, *reached]))
        files = sorted({*files, *reached}, key=lambda file: file.parts)
    if tests or notes:
        return files
    return [file for file in files if not workspace.is_test(file) or file in named]


def _around(workspace: Workspace, files: Iterable[Path]) -> Iterator[Path]:
    return (other for root in set(map(workspace.root, files)) for other in workspace.files(root))


def _reached(build: Build, before: Mapping[Path, bytes | None], own: set[Path], *, tests: bool) -> set[Path]:
    """Return the other files that the edits reach, but for those whose findings are known to be the same."""
    dependents, then = build.dependents(before, tests=tests), build.workspace.edited(before)
    reached = set(dependents.of(then)) - own
    unknown = {file: UNKNOWN_TEXT for file, old in before.items() if old == UNKNOWN_TEXT}
    if len(unknown) == len(before):
        return reached
    now = build.results(sorted(reached.difference(dependents.of(build.workspace.edited(unknown)))))
    faulty = [file for file, result in now.items() if _said(result)]
    old = Build(then, replace(build.settings, no_cache=True)).results(faulty)
    return reached - {file for file in faulty if _said(old[file]) == _said(now[file])}


def _said(result: CheckResult) -> list[object]:
    findings = result.audit.findings if result.audit else ()
    return [(one.fingerprint, one.severity, one.message) for one in findings]


def _tests_can_fail(settings: Settings) -> bool:
    """A finding in a test file is a note, unless the settings give its rule another severity."""
    levels = settings.severity.values()
    return settings.fail_on == Severity.NOTE or any(level != Severity.NOTE for level in levels)


def _revisions(workspace: Workspace, named: Sequence[Path], settings: Settings) -> list[Revision]:
    if not settings.base:
        return []
    from headlint.workspace.git import revisions_of

    files = discovery.discover(workspace, [path for path in named if workspace.is_folder(path)], settings)
    return revisions_of(files + [path for path in named if not workspace.is_folder(path)], settings.base)


def _measured(workspace: Workspace, files: Sequence[Path], settings: Settings) -> Measurements | None:
    if not may_measure(settings):
        return None
    from headlint.engine import inspection, registry
    from headlint.kernels.measure import measure

    if not any(rule.is_against("kernels") for rule in registry.selected(settings).values()):
        return None
    return measure(inspection.geometries(workspace, files, settings)[0], settings)
