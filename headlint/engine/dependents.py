"""Which checks an edit can change: the record of reads, turned round."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from headlint.engine.result import Inputs
from headlint.workspace.answers import Answers, mask_of
from headlint.workspace.files import Workspace
from headlint.workspace.record import Answer, Read


class Dependents:
    def __init__(self, workspace: Workspace, checks: Mapping[Path, Inputs], index: Answers) -> None:
        self._boundary = workspace.view.boundary
        self._checks: dict[Path, Inputs] = {}
        self._readers: dict[Read, set[Path]] = {}
        self._askers: dict[Answer, set[Path]] = {}
        self._by_path: dict[str, set[Read]] = {}
        self._index = Answers()
        self._masks: dict[Answer, int] = {}
        self.update(checks)
        self.update_index(index)

    def update(self, checks: Mapping[Path, Inputs]) -> None:
        for file, inputs in checks.items():
            self._remove(file)
            self._checks[file] = inputs
            for read in inputs.reads:
                if read not in self._readers:
                    self._add(read)
                self._readers[read].add(file)
            for answer in inputs.answers:
                self._askers.setdefault(answer, set()).add(file)

    def update_index(self, index: Answers) -> None:
        self._index.given |= index.given
        self._masks.clear()
        new = index.reads - self._index.reads
        asked = {read[:3] for read in new} if self._index.reads else set()
        near = (one for path in {read[1] for read in asked} for one in self._by_path.get(path, ()))
        for outdated in [one for one in near if one[:3] in asked]:
            self._index.reads.discard(outdated)
            self._drop_if_unused(outdated)
        for read in new.difference(self._readers):
            self._add(read)
        self._index.reads |= new

    def has_read(self, disk: Path) -> bool:
        return any(map(self._by_path.get, self._boundary.with_aliases([self._boundary.real(str(disk))])))

    def of(self, edited: Workspace) -> list[Path]:
        """Return the files whose checks would read something else in `edited`."""
        paths = self._boundary.with_aliases(edited.view.changed)
        changed = [read for path in paths for read in self._by_path.get(path, ()) if not edited.agrees(read)]
        found = {file for read in changed for file in self._readers[read]}
        if mask := mask_of(self._index.reads.intersection(changed)):
            masks, whole = self._masks, self._index.whole_mask
            due = [one for one in self._askers if mask & (masks.get(one) or whole(one, masks))]
            for question, answer in due:
                askers = self._askers[question, answer]
                if not askers <= found and self._index.present(question, edited.answer, mask) != answer:
                    found |= askers
        return sorted(found)

    def _add(self, read: Read) -> None:
        self._readers[read] = set()
        if (path := read[1]) not in self._by_path:
            self._boundary.real(path)  # This makes it known if it is a link.
        self._by_path.setdefault(path, set()).add(read)

    def _drop_if_unused(self, read: Read) -> None:
        if not self._readers[read] and read not in self._index.reads:
            del self._readers[read]
            self._by_path[read[1]].discard(read)

    def _remove(self, file: Path) -> None:
        inputs = self._checks.pop(file, Inputs())
        for read in inputs.reads:
            self._readers[read].discard(file)
            self._drop_if_unused(read)
        for answer in inputs.answers:
            self._askers[answer].discard(file)
            if not self._askers[answer]:
                del self._askers[answer]
