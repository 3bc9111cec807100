"""The files as one run sees them. All that is checked is read through a `Workspace`, which records it."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Any, TypeVar

from headlint.core.errors import Unreadable
from headlint.workspace import record as records
from headlint.workspace.answers import Gatherer
from headlint.workspace.boundary import Boundary, shared
from headlint.workspace.boundary import real_path as real_path
from headlint.workspace.boundary import root_of as root_of
from headlint.workspace.memo import Call, Memo, Remembered
from headlint.workspace.record import Kind, Mark, Question, Read, Reads, digest, digest_of
from headlint.workspace.stores import Listing, Store
from headlint.workspace.summaries import StoredSummary, Summaries
from headlint.workspace.view import View

Result = TypeVar("Result")
Outcome = TypeVar("Outcome", bound=int | str | None)
Lister = Callable[["Workspace", Path], Sequence[Path]]

# How many results are remembered, and from how many bytes of files. Files that belong together are met
# together, so few parses are enough. A syntax tree takes 35 times the memory of its source, an outline 8.
_LIMITS = {"parsed": (512, 1 << 20), "outlined": (2000, 10 << 20), "derived": (50_000, 0)}
_MOST_SUMMARISED_BYTES = 64 << 20


class Workspace:
    def __init__(self, mounts: Mapping[Path, Store] | None = None) -> None:
        self.view = View(mounts or {}, Boundary())
        self.summaries = Summaries()
        # Those of unsaved text are kept apart, so that trying many edits does not drop the saved file's.
        self._drafts = Summaries()
        self._lister: Lister = _all_under
        self._parent: Workspace | None = None
        self._forget()

    def _forget(self) -> None:
        # The records of the questions that were answered here. A check's own record has only the answers.
        self.answered = Gatherer()
        self._open: list[Reads] = []
        self._memos = {name: Memo(*limits) for name, limits in _LIMITS.items()}
        self._files: dict[Path, tuple[Sequence[Path], str]] = {}
        self._untouched: dict[Reads, bool] = {}

    def confine(self, projects: Sequence[Path], lister: Lister) -> None:
        """Set the boundary, and how the files of a project are listed. This comes before any check."""
        self.view.boundary, self._lister, self._parent = Boundary(projects), lister, None
        self._forget()

    def mount(self, folder: Path, store: Store) -> None:
        self.view.mounts[folder] = store

    def is_mounted(self, disk: Path) -> bool:
        return self.view.is_mounted(disk)

    def edited(self, contents: Mapping[Path, bytes | None]) -> Workspace:
        """Return this workspace with these files rewritten, added, or removed by None. Nothing is written."""
        other = copy(self)
        other._parent, other.view = self, self.view.edited(contents)
        other._forget()
        return other

    def next_version(self, contents: Mapping[Path, bytes | None]) -> Workspace:
        """Return `edited(contents)`, and let go of the versions between this one and the saved one."""
        while self._parent and self._parent._parent:
            self._parent = self._parent._parent
        return self.edited(contents)

    def with_stores(self, mounts: Mapping[Path, Store]) -> Workspace:
        """Return the same projects with these folders taken from elsewhere, and with no unsaved edit."""
        other = Workspace(mounts)
        other.summaries = self.summaries
        other.confine(self.view.boundary.projects, self._lister)
        return other

    def read(self, disk: Path, limit: int) -> bytes:
        """Return at most `limit` + 1 bytes, so that an oversized file shows. Raises `Unreadable`."""
        try:
            raw = self.view.read(disk, limit)
        except Unreadable:
            self._note("bytes", disk, limit, None)
            raise
        self._note("bytes", disk, limit, digest(raw) if self._open else None)
        return raw

    def listing(self, folder: Path) -> Listing | None:
        """Return None if it is no folder, or cannot be listed."""
        listed = self._note("folder", folder, "listed", self.view.listing(folder) is not None)
        return self.names(folder) if listed else None

    def names(self, folder: Path) -> Listing:
        return _RecordedListing(self, folder, self.view.listing(folder) or {})

    def size(self, disk: Path) -> int:
        return self._note("size", disk, 0, self.view.size(disk))

    def is_file(self, disk: Path) -> bool:
        return self._note("file", disk, 0, self.view.is_file(disk))

    def is_folder(self, disk: Path) -> bool:
        return self._note("folder", disk, 0, self.view.is_folder(disk))

    def root(self, disk: Path) -> Path:
        """Return the root of the project that holds this file."""
        mounted = (above for above in disk.parents if above in self.view.mounts) if self.view.mounts else ()
        if mount := next(iter(mounted), None):
            return mount
        root, tested = self.view.boundary.search_root(disk.parent)
        for folder in tested if self._open else ():
            self._note("entry", folder, ".git", (self.view.listing(folder) or {}).get(".git"))
        return root

    def is_test(self, disk: Path) -> bool:
        """Return whether it is one of the project's Python test files."""
        name = disk.name
        if not name.endswith(".py"):
            return False
        if name.startswith("test_") or name.endswith("_test.py") or name == "conftest.py":
            return True
        folders = {"test", "tests"}.intersection(disk.parts)
        return bool(folders) and not folders.isdisjoint(disk.parts[len(self.root(disk).parts) :])

    def files(self, root: Path) -> Sequence[Path]:
        """Return the files of a project that can be checked, in order."""
        found, seen = self._listed(root)
        self._note("files", root, 0, seen)
        return found

    def inside(self, disk: Path) -> bool:
        """Return whether the file, with its links followed, may be quoted and written."""
        return self._note("inside", disk, 0, self.view.inside(disk))

    def is_tracked(self, disk: Path) -> bool:
        """Return whether git tracks the file. What a check takes from any other file may be a secret."""
        if not (tracked := self._note("tracked", disk, 0, self.view.is_tracked(disk))):
            self.mark("secret")
        return tracked

    def mark(self, mark: Mark) -> None:
        if self._open:
            self._open[-1].marks.add(mark)

    @contextmanager
    def recording(self) -> Iterator[Reads]:
        """Collect the reads of a block. They also count for the computation around it."""
        self.replay(record := Reads())
        self._open.append(record)
        try:
            yield record
        finally:
            self._open.pop()

    @contextmanager
    def unrecorded(self) -> Iterator[None]:
        """Keep the reads of a block from the computation around it."""
        outer, self._open = self._open, []
        try:
            yield
        finally:
            self._open = outer

    def replay(self, record: Reads) -> None:
        """Count the reads of a remembered result for the computation that now uses it."""
        if self._open:
            self._open[-1].parts.add(record)

    def parsed(self, parse: Callable[[Workspace, Path], Result], disk: Path) -> Result:
        """Return `derived(parse, disk)`, for results so large that only the last few hundred are kept."""
        result: Result = self._remembered("parsed", (parse, disk))
        return result

    def outlined(self, outline: Callable[[Workspace, Path], Result], disk: Path) -> Result:
        """Like `parsed`, for lighter results that the checks of many files use."""
        result: Result = self._remembered("outlined", (outline, disk))
        return result

    def derived(self, function: Callable[..., Result], *arguments: Hashable) -> Result:
        """Return `function(workspace, *arguments)`, worked out once.

        Edited workspaces share the result, so it must not be changed, and must not keep the workspace.
        """
        result: Result = self._remembered("derived", (function, *arguments))
        return result

    def summary(self, function: Callable[[Workspace, Path], Result], disk: Path) -> Result:
        """Return the JSON data that `function` makes of this file's name and bytes alone. Runs share it."""
        name = records.name_of(function)
        try:
            found = self._summary(name, str(disk), function)
        except Unreadable:
            self._note("summary", disk, name, None)
            raise
        self._note("summary", disk, name, found.digest)
        result: Result = found.data
        return result

    def ask(self, function: Callable[..., Result], *arguments: Hashable) -> Result:
        """Return JSON data about the whole project. The caller depends on the answer, not on its sources."""
        with self.unrecorded():
            answered: tuple[Result | Unreadable, Question, str | None] = self.derived(
                _answer, function, arguments
            )
        if self._open:
            self._open[-1].answers[answered[1]] = answered[2]
        if isinstance(answered[0], Unreadable):
            raise answered[0].with_traceback(None)
        return answered[0]

    def answer(self, question: Question) -> str | None:
        """Return the digest of the present answer to a recorded question, or None if it has none."""
        seen: str | None = None
        with suppress(Exception), self.unrecorded():  # The check that asks it again reports the failure.
            seen = self.derived(_answer, records.function_named(question[0]), records.arguments_of(question))[
                2
            ]
        return seen

    def agrees(self, read: Read) -> bool:
        """Return whether a recorded read would have the same outcome here."""
        kind, path, detail, outcome = read
        try:
            return self._outcome(kind, path, detail) == outcome
        except Unreadable:
            return outcome is None
        except Exception:  # The check that reads it again reports the failure.
            return False

    def _outcome(self, kind: Kind, path: str, detail: Any) -> object:
        view = self.view
        match kind:
            case "bytes":
                return view.digest(path, detail)
            case "summary":
                return self._summary(detail, path).digest
            case "entry":
                return (view.listing(shared(path)) or {}).get(detail)
            case "listing":
                return view.listing_digest(shared(path))
            case "files":
                return self._listed(shared(path))[1]
            case "folder":
                return view.listing(shared(path)) is not None if detail else view.is_folder(shared(path))
        tests = {"size": view.size, "file": view.is_file, "inside": view.inside, "tracked": view.is_tracked}
        return tests[kind](shared(path))

    def _note(self, kind: Kind, disk: Path, detail: int | str, outcome: Outcome) -> Outcome:
        if self._open:
            path = str(disk)
            self._open[-1].reads.setdefault(path, set()).add((kind, path, detail, outcome))
        return outcome

    def _remembered(self, name: str, call: Call) -> Any:
        memo = self._memos[name]
        if found := memo.results.get(call):
            memo.results.move_to_end(call)
        else:
            found = self._inherited(name, call) or self._computed(*call)
            memo.add(call, found, self._weight(call[1]) if memo.heaviest else 0)
            if call[0] is _answer:
                self.answered.pending.append((found[0][1], found[0][2], found[1]))
        result, record = found
        self.replay(record)
        if isinstance(result, Unreadable):
            raise result.with_traceback(None)
        return result

    def _weight(self, disk: Path) -> int:
        with suppress(OSError, ValueError):
            return self.view.size(disk)
        return 0

    def _computed(self, function: Callable[..., object], *arguments: object) -> Remembered:
        with self.recording() as record:
            try:
                return function(self, *arguments), record
            except Unreadable as error:
                return error, record

    def _inherited(self, name: str, call: Call) -> Remembered | None:
        """Return what the workspace before the edits remembers, if they change nothing that it read."""
        parent = self._parent
        while parent and call not in parent._memos[name].results:
            parent = parent._parent
        found = parent._memos[name].results[call] if parent else None
        return found if found and self._is_untouched(found[1]) else None

    def _is_untouched(self, record: Reads) -> bool:
        if record not in self._untouched:
            self._untouched[record] = False  # Records can refer to each other, as modules import each other.
            changed = self.view.boundary.with_aliases(self.view.changed)
            self._untouched[record] = (
                all(self.agrees(read) for path in changed for read in record.reads.get(path, ()))
                and all(map(self._is_untouched, record.parts))
                and all(self.answer(question) == seen for question, seen in record.answers.items())
            )
        return self._untouched[record]

    def _summary(self, name: str, path: str, function: Callable[..., object] | None = None) -> StoredSummary:
        content = self.view.digest(path, _MOST_SUMMARISED_BYTES)
        if found := self.summaries.find(name, path, content) or self._drafts.find(name, path, content):
            return found
        with self.unrecorded(), self.recording() as record:
            data = (function or records.function_named(name))(self, Path(path))
        made = StoredSummary(json.dumps(data, separators=(",", ":")))
        # A file that was saved meanwhile must not leave its new summary under its old content.
        if all(self.agrees(read) for one in record.walk() for read in one.reads.get(path, ())):
            kept = self._drafts if self.view.is_edited(path) else self.summaries
            kept.add((name, path, content, made.text))
        return made

    def _listed(self, root: Path) -> tuple[Sequence[Path], str]:
        if self._parent and not self.view.has_other_files and not self._parent.view.has_other_files:
            return self._parent._listed(root)
        if root not in self._files:
            with self.unrecorded():
                found = self._lister(self, root)
            self._files[root] = found, digest_of("\0".join(map(str, found)))
        return self._files[root]


class _RecordedListing(Mapping[str, bool]):
    """Looking up one name depends on that name alone, so other files can come and go."""

    def __init__(self, workspace: Workspace, folder: Path, listing: Listing) -> None:
        self._workspace, self._folder, self._listing = workspace, folder, listing

    def __contains__(self, name: Any) -> bool:
        return self._workspace._note("entry", self._folder, name, self._listing.get(name)) is not None

    def __getitem__(self, name: str) -> bool:
        if name not in self:
            raise KeyError(name)
        return self._listing[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole())

    def __len__(self) -> int:
        return len(self._whole())

    def items(self) -> Any:
        return self._whole().items()

    def _whole(self) -> Listing:
        if self._workspace._open:
            self._workspace._note(
                "listing", self._folder, 0, self._workspace.view.listing_digest(self._folder)
            )
        return self._listing


def _answer(
    workspace: Workspace, function: Callable[..., Result], arguments: tuple[object, ...]
) -> tuple[Result | Unreadable, Question, str | None]:
    question = records.question(function, arguments)
    try:
        result = function(workspace, *arguments)
    except Unreadable as error:
        return error, question, None
    return result, question, digest_of(json.dumps(result, default=str))


def _all_under(workspace: Workspace, folder: Path) -> list[Path]:
    entries = sorted(workspace.names(folder).items())
    return [
        file
        for name, is_folder in entries
        for file in (_all_under(workspace, folder / name) if is_folder else [folder / name])
    ]
