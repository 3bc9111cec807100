"""The findings of one project, kept up to date with the editor's unsaved text.

The work is done in short steps, so that a new edit never waits for the files that an old one reached.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from headlint.core.coverage import Audit
from headlint.core.diagnostic import Diagnostic, Severity
from headlint.core.errors import UsageError
from headlint.core.settings import Settings
from headlint.core.text import Span, TextFile
from headlint.engine import discovery, garbage, run, settings_file
from headlint.engine.build import Build
from headlint.engine.dependents import Dependents
from headlint.engine.formats import format_of
from headlint.engine.leading import with_leaders
from headlint.workspace.files import Workspace

_SHAPE_THE_PROJECT = {*settings_file.NAMES, ".gitignore"}


class OpenProject:
    def __init__(self, root: Path, *, allows_plugins: bool) -> None:
        self.root, self._allows_plugins = root, allows_plugins
        self.buffers: dict[Path, bytes] = {}
        self.settings = self._restricted(Settings(root))
        self.settings_file: Path | None = None
        self.workspace = Workspace()
        self._settings_error: list[Diagnostic] = []
        self._audits: dict[Path, Audit] = {}
        self._fixed: dict[Path, list[Diagnostic]] = {}
        self._build = Build(self.workspace, replace(self.settings, no_cache=True))
        self._dependents: Dependents | None = None
        # What remains to be done, the most urgent first.
        self._must_reload = True
        self._edited: dict[Path, None] = {}
        self._stale: deque[Path] = deque()
        self._must_reach = False
        self._building: Iterator[None] | None = None
        self._noticed: set[Path] = set()

    def edit(self, disk: Path, raw: bytes) -> None:
        self.buffers[disk] = raw
        self._edited[disk] = None

    def close(self, disk: Path) -> None:
        self.buffers.pop(disk, None)
        self._edited.pop(disk, None)
        self.reload()

    def reload(self) -> None:
        """Read the disk afresh. The cache spares the files that have not changed."""
        self._must_reload = True

    def notice(self, disk: Path, *, came_or_went: bool) -> None:
        """Take note of a change on the disk. Most are to logs and outputs, which no check reads."""
        if disk.name in _SHAPE_THE_PROJECT:
            self.reload()
        elif disk not in self.buffers:
            self._noticed |= {disk, disk.parent} if came_or_went else {disk}

    @property
    def is_outdated(self) -> bool:
        """Whether the text has changed since the last step, so that its findings are not worth showing."""
        return bool(self._edited) or self._must_reload

    @property
    def is_busy(self) -> bool:
        return self.is_outdated or bool(self._stale or self._must_reach or self._building or self._noticed)

    def step(self) -> set[Path] | None:
        """Do a little work. Return None if no finding changed, and else the open files that were checked."""
        if self.is_outdated:
            self._take_edits()
        else:  # The answer to an edit does not wait for the collector.
            garbage.collect_if_due()
        if self._stale:
            return self._check(self._stale.popleft())
        if self._must_reach:
            self._must_reach = False
            reached = self._dependents.of(self.workspace) if self._dependents else list(self.buffers)
            if self._dependents:
                self._dependents.update_index(self._build.index())
            self._stale += sorted(reached, key=lambda file: file not in self.buffers)
        elif building := self._building:
            self._building = None  # If this step fails, it is not tried again.
            for _ in building:
                self._building = building
                return None
            return set()
        elif noticed := self._noticed:
            self._noticed = set()
            self._must_reload = any(map(self._is_read, noticed))
        return None

    def findings(self) -> dict[Path, list[Diagnostic]]:
        """Return the findings by the file that they stand in. Only open files get notes."""
        found: dict[Path, list[Diagnostic]] = {}
        for one in [*self._settings_error, *_merged(self._audits)]:
            if one.severity is not Severity.NOTE or one.span.file.disk in self.buffers:
                found.setdefault(one.span.file.disk, []).append(one)
        return found

    def with_fixes(self, disk: Path) -> list[Diagnostic]:
        """Return a file's findings with their fixes. The project must not be busy."""
        if disk not in self._fixed and (dependents := self._dependents):
            checker = self._build.checker(self.settings, dependents=lambda: dependents, whole_program=True)
            audits = {file: audit for file in self._origins(disk) if (audit := checker.check(file).audit)}
            self._fixed[disk] = [one for one in _merged(audits) if one.span.file.disk == disk]
        return self._fixed.get(disk, [])

    def findings_with(self, disk: Path, text: str) -> list[Diagnostic]:
        """Return the findings that a file would have with this text."""
        build = Build(self.workspace.edited({disk: encoded(text)}), self._build.settings)
        results = build.results(self._origins(disk))
        found = _merged({file: result.audit for file, result in results.items() if result.audit})
        return [one for one in found if one.span.file.disk == disk]

    def _origins(self, disk: Path) -> list[Path]:
        """Return the files whose checks have findings in this one."""
        audits = self._audits.items()
        others = (file for file, audit in audits if any(one.span.file.disk == disk for one in audit.findings))
        return sorted({disk, *others})

    def _take_edits(self) -> None:
        edited, self._edited = list(reversed(self._edited)), {}
        must_reload, self._must_reload = self._must_reload, False
        if must_reload or any(file.name in settings_file.NAMES for file in edited):
            must_reload |= self._load_settings()
        if must_reload:
            saved = Workspace()
            discovery.confine(saved, [self.root], self.settings)
            self.workspace = saved.edited(self.buffers)
            self._dependents, self._building = None, self._built(saved)
            self._stale = deque(dict.fromkeys([*edited, *self.buffers]))
        else:
            self.workspace = self.workspace.next_version({file: self.buffers[file] for file in edited})
            self._stale = deque(dict.fromkeys([*edited, *self._stale]))
        self._build = Build(self.workspace, replace(self.settings, no_cache=True))
        self._must_reach, self._fixed = True, {}

    def _load_settings(self) -> bool:
        """Return whether they changed. Broken settings get a finding, and the last good ones stay."""
        old, self._settings_error = self.settings, []
        self.settings_file = file = settings_file.nearest(self.root, self.buffers)
        try:
            settings = self._restricted(
                settings_file.read(file, self.buffers) if file else Settings(self.root)
            )
            run.validate(settings)
            self.settings = settings
        except UsageError as error:
            span = Span(TextFile.of(file or self.root))
            self._settings_error = [Diagnostic("settings", Severity.ERROR, span, str(error))]
        return self.settings != old

    def _restricted(self, settings: Settings) -> Settings:
        """Opening a folder in an editor must not run its code."""
        settings = replace(settings, smoke="never")
        return settings if self._allows_plugins else replace(settings, plugins=(), plugins_off=True)

    def _check(self, file: Path) -> set[Path] | None:
        old = self._audits.pop(file, None)
        if discovery.is_checked(self.workspace, file, self.settings):
            result = self._build.results([file])[file]
            self._keep([(file, result.audit)])
            if self._dependents:
                self._dependents.update({file: result.inputs})
                # The old reads of the index must stay until they have shown what the edit reaches.
                if not self._must_reach:
                    self._dependents.update_index(self._build.index())
        if file in self.buffers:
            return {file}
        return set() if self._audits.get(file) != old else None

    def _built(self, saved: Workspace) -> Iterator[None]:
        """Check the saved project, a file in each step, and then what the unsaved text reaches."""
        build = Build(saved, self.settings)
        files = [file for file in saved.files(self.root) if not saved.is_test(file)]
        for file in files:
            yield
            build.results([file])
        dependents = build.dependents([self.root / "_"], tests=False)
        build.save()
        stale = dict.fromkeys([*self.buffers, *dependents.of(self.workspace)])
        self._audits = {file: audit for file, audit in self._audits.items() if file in stale}
        self._keep((file, one.audit) for file, one in build.results(files).items() if file not in stale)
        self._dependents, self._stale = dependents, deque(stale)

    def _keep(self, audits: Iterable[tuple[Path, Audit | None]]) -> None:
        self._audits |= {file: audit for file, audit in audits if audit and (audit.findings or audit.ignored)}

    def _is_read(self, disk: Path) -> bool:
        is_known = self._dependents and self._dependents.has_read(disk)
        return bool(is_known or format_of(self.workspace, disk.parent, disk.name) or disk.is_dir())


def encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _merged(audits: Mapping[Path, Audit]) -> list[Diagnostic]:
    in_order = [audits[file] for file in sorted(audits, key=lambda file: file.parts)]
    return with_leaders(run.merged(in_order).findings)
