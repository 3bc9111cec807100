"""Brings the results of a project's files up to date, from the cache or by checking them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from headlint.core.coverage import Audit
from headlint.core.settings import Settings
from headlint.engine import garbage, workers
from headlint.engine.cache import storage
from headlint.engine.cache.results import CheckCache
from headlint.engine.dependents import Dependents
from headlint.engine.result import CheckResult, Inputs
from headlint.workspace.answers import Answers
from headlint.workspace.files import Workspace

if TYPE_CHECKING:
    from headlint.engine.checker import Checker
    from headlint.kernels.results import Measurements

# Following this much takes longer than starting a pool.
_MUCH_PYTHON_BYTES = 50_000


class _Batch(NamedTuple):
    """What a worker hands back: its results, and what it has added to the project index."""

    results: dict[Path, CheckResult]
    answers: Answers


class Build:
    """A file is first checked with no base revision, smoke test or fixes, which is what the cache keeps.

    Only a file that will be reported, and that needs one of those, is then checked again with them.
    """

    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self.workspace, self.settings = workspace, settings
        is_kept = not settings.no_cache and not workspace.view.mounts
        file = storage.file_for(workspace.view.boundary.projects, settings) if is_kept else None
        # A plugin can read what it likes, and a download that failed may work next time.
        self._cache = CheckCache(workspace, file, keeps_findings=not settings.plugins and not settings.hub)
        self._results: dict[Path, CheckResult] = {}
        self._plain_settings = replace(settings, base=None, new_only=False)

    def results(self, files: Sequence[Path]) -> dict[Path, CheckResult]:
        new = [file for file in files if file not in self._results]
        self._results |= {file: found for file in new if (found := self._cache.get("checked", file))}
        stale = [file for file in new if file not in self._results]
        checked = self._checked(stale, lambda: self._plain_checker)
        for file, result in (checked | self._confirmed(checked)).items():
            self._results[file] = result
            self._cache.put("checked", file, result)
        return {file: self._results[file] for file in files}

    def dependents(self, near: Iterable[Path], *, tests: bool) -> Dependents:
        """Return who reads what in the projects that hold these files."""
        checks = self._whole_projects(near, tests=tests)
        return Dependents(self.workspace, checks, self.index())

    def index(self) -> Answers:
        """Return all the answers of the project index that are known."""
        self._cache.add_to_index(self.workspace.answered.take())
        return self._cache.index

    def audits(
        self, files: Sequence[Path], measurements: Measurements | None = None, *, fixes: bool = True
    ) -> list[Audit]:
        results = self.results(files)
        done = {
            file: result.audit
            for file, result in results.items()
            if result.audit and not (fixes and result.has_repairs) and self._is_plain(result, measurements)
        }
        near = [file for file in files if fixes and results[file].has_repairs]
        if near:
            self._whole_projects(near, tests=False)  # The cache drops its fixes if any check is stale.
            for file in near:
                found = self._cache.get("fixed", file)
                if found and found.audit and self._is_plain(found, measurements):
                    done[file] = found.audit
        rest = [file for file in files if file not in done]
        # The smoke test and the base revision can raise findings with fixes of their own.
        dependents = self.dependents(rest, tests=False) if set(near) & set(rest) else None
        reach = partial(self._dependents_once, [dependents], rest) if fixes else None
        checker = partial(self.checker, self.settings, measurements, reach)
        checked: dict[Path, CheckResult] = {}
        for is_whole in (True, False):
            due = [file for file in rest if ("confirmed" in results[file].inputs.marks) == is_whole]
            checked |= self._checked(due, partial(checker, whole_program=is_whole))
        for file, result in checked.items():
            assert result.audit
            done[file] = result.audit
            if file in near and fixes and self._is_plain(result, measurements):
                self._cache.put("fixed", file, result)
        return [done[file] for file in files]

    def save(self) -> None:
        self.index()
        self._cache.save()

    def _confirmed(self, checked: Mapping[Path, CheckResult]) -> dict[Path, CheckResult]:
        """Check each fault that may rest on a patched module again, as part of its whole program.

        That needs the summaries of most files, so it comes after their own checks.
        """
        doubtful = [file for file, one in checked.items() if one.is_faulty and "imports" in one.inputs.marks]
        again = self._checked(doubtful, partial(self.checker, self._plain_settings, whole_program=True))
        return {
            file: one._replace(inputs=one.inputs.joined(checked[file].inputs, Inputs(marks=["confirmed"])))
            for file, one in again.items()
        }

    def _dependents_once(self, known: list[Dependents | None], near: Sequence[Path]) -> Dependents:
        with self.workspace.unrecorded():
            known[0] = found = known[0] or self.dependents(near, tests=False)
        return found

    def _whole_projects(self, near: Iterable[Path], *, tests: bool) -> dict[Path, Inputs]:
        files: list[Path] = []
        for root in sorted(set(map(self.workspace.root, near))):
            self._cache.keep_only(root, listed := self.workspace.files(root))
            files += listed if tests else [file for file in listed if not self.workspace.is_test(file)]
        return {file: result.inputs for file, result in self.results(files).items()}

    def _is_plain(self, result: CheckResult, measurements: Measurements | None) -> bool:
        """Return whether neither the smoke test nor the base revision bears on the result."""
        return not measurements and not (self.settings.base and "history" in result.inputs.marks)

    @cached_property
    def _plain_checker(self) -> Checker:
        return self.checker(self._plain_settings)

    def checker(
        self,
        settings: Settings,
        measurements: Measurements | None = None,
        dependents: Callable[[], Dependents] | None = None,
        *,
        whole_program: bool = False,
    ) -> Checker:
        from headlint.engine.checker import Checker
        from headlint.engine.contents import Reader
        from headlint.engine.context import Context

        reader = Reader(self.workspace, settings, whole_program=whole_program)
        return Checker(settings, Context(reader, measurements), dependents)

    def _checked(self, files: Sequence[Path], checker: Callable[[], Checker]) -> dict[Path, CheckResult]:
        """The rules are loaded only if a file needs them."""
        results: dict[Path, CheckResult] = {}
        if files:
            work = partial(self._batch, checker(), is_long=len(files) >= workers.MANY_FILES)
            shared, is_slow = self.workspace.summaries.shared, self._hold_much_python(files)
            for batch in workers.in_batches(files, work, shared, is_slow=is_slow):
                results |= batch.results
                self._cache.add_to_index(batch.answers)
        return results

    def _hold_much_python(self, files: Sequence[Path]) -> bool:
        """Return whether there is much to follow besides the largest file, which takes one core anyway."""
        view = self.workspace.view
        sizes = [view.size(file) for file in files if file.suffix == ".py" and view.is_file(file)]
        return sum(sizes) - max(sizes, default=0) > _MUCH_PYTHON_BYTES

    def _batch(self, checker: Checker, files: Collection[Path], *, is_long: bool) -> _Batch:
        results = {file: _tidily(checker, file) if is_long else checker.check(file) for file in files}
        return _Batch(results, self.workspace.answered.take())


def _tidily(checker: Checker, file: Path) -> CheckResult:
    """Check a file, and collect its garbage without a scan of the syntax trees that indexing it leaves."""
    reader = checker.context.reader
    reader.index(file)
    garbage.promote()
    result = checker.check(file)
    if file.suffix == ".py":
        reader.models.forget()
    garbage.collect_new()
    return result
