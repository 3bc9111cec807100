"""The results of earlier runs. One holds for as long as all that it read is unchanged."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from headlint.core.errors import InternalError, Unreadable
from headlint.engine import garbage
from headlint.engine.cache import storage
from headlint.engine.cache.encoding import Codec
from headlint.engine.result import CheckResult, Inputs
from headlint.workspace.answers import Answers, Given
from headlint.workspace.files import Workspace
from headlint.workspace.record import Answer, Question, Read

# A result as it is stored: its reads, answers and marks, its encoded findings, and `has_repairs`.
Stored = tuple[Collection[Read], Collection[Answer], Any, Any, bool]


class CheckCache:
    """It also holds what is known of the project index: the answers, and the reads behind them."""

    def __init__(self, workspace: Workspace, file: Path | None, *, keeps_findings: bool) -> None:
        self._workspace, self._file, self._keeps_findings = workspace, file, keeps_findings
        self._codec = Codec(workspace)
        self._agrees = cache(workspace.agrees)
        # A file has an entry for its check, and one for the same with its fixes.
        self._tables: dict[str, dict[str, Stored]] = {"checked": {}, "fixed": {}}
        self._old_index, self._changed = Answers(), False
        if file and (content := storage.load(file)):
            with suppress(ValueError, LookupError, TypeError):
                self._load(content)
            garbage.promote()  # All that it holds stays in use.

    def get(self, table: str, file: Path) -> CheckResult | None:
        if not (stored := self._tables[table].get(str(file))):
            return None
        reads, answers, marks, audit, has_repairs = stored
        if all(map(self._agrees, reads)) and all(self._answer(asked) == seen for asked, seen in answers):
            with suppress(Unreadable, ValueError, LookupError, TypeError):
                return CheckResult(Inputs(reads, answers, marks), self._codec.decoded(audit), has_repairs)
        return None

    def put(self, table: str, file: Path, result: CheckResult) -> None:
        if not self._file:
            return
        self._changed = True
        if table == "checked":
            self.forget_fixes()
        inputs, audit, has_repairs = result
        if "secret" in inputs.marks:  # Even the paths that it looked for may hold one.
            self._tables[table].pop(str(file), None)
            return
        # Running out of memory is such an error, and may not happen again.
        is_sound = audit and not any(one.rule == InternalError.rule for one in audit.findings)
        encoded = self._codec.encoded(audit) if audit and is_sound and self._keeps_findings else None
        self._tables[table][str(file)] = (*inputs[:2], list(inputs.marks), encoded, has_repairs)

    def keep_only(self, root: Path, files: Iterable[Path]) -> None:
        """Drop the results of a project's files that are gone."""
        checked, prefix = self._tables["checked"], str(root / "_")[:-1]
        for name in [name for name in checked.keys() - map(str, files) if name.startswith(prefix)]:
            del checked[name]
            self.forget_fixes()

    def forget_fixes(self) -> None:
        """A fix was tried against the whole project, so it holds only while every check does."""
        self._changed = True
        self._tables["fixed"].clear()

    @cached_property
    def index(self) -> Answers:
        if changed := {read for read in self._old_index.reads if not self._agrees(read)}:
            self._changed = True
            return self._old_index.without(changed)
        return self._old_index

    def add_to_index(self, answers: Answers) -> None:
        self.index.update(answers)

    def _answer(self, question: Question) -> str | None:
        return self.index.present(question, self._workspace.answer)

    def _load(self, content: bytes) -> None:
        head, *texts = content.decode().split("\n")
        data = json.loads(head)
        reads = list(map(tuple, data["reads"])).__getitem__
        answers = [((name, arguments), seen) for name, arguments, seen in data["answers"]].__getitem__
        behind, given = data["index"]
        self._old_index.reads.update(map(reads, behind))
        for mask, *numbers in given:
            (question, seen), *used = map(answers, numbers)
            self._old_index.given[question] = Given(seen, int(mask, 16), used)
        for table, rows in self._tables.items():
            for name, (read, asked, *rest) in data[table].items():
                rows[name] = [*map(reads, read)], [*map(answers, asked)], rest[0], rest[1], rest[2]
        summaries = (
            (key[0], key[1], key[2], text) for key, text in zip(data["summaries"], texts, strict=True)
        )
        self._workspace.summaries.restore(summaries)

    def save(self) -> None:
        """Write one line of JSON, in which each read stands once, and then a line for each summary."""
        if not self._file or not self._changed:
            return
        reads: dict[Read, int] = {}
        answers: dict[Any, int] = {}

        def numbered(own_reads: Iterable[Read], own_answers: Iterable[Any]) -> list[list[int]]:
            return [
                [reads.setdefault(read, len(reads)) for read in own_reads],
                [answers.setdefault(answer, len(answers)) for answer in own_answers],
            ]

        data: dict[str, Any] = {
            table: {name: [*numbered(*row[:2]), *row[2:]] for name, row in rows.items()}
            for table, rows in self._tables.items()
        }
        index = Answers() if self.index.is_secret else self.index
        given = [
            [f"{one.mask:x}", *numbered((), [(question, one.digest), *one.used])[1]]
            for question, one in index.given.items()
        ]
        data["index"] = [numbered(index.reads, ())[0], given]
        data |= {"reads": list(reads), "answers": [(*question, seen) for question, seen in answers]}
        summaries = self._workspace.summaries.rows()
        data["summaries"] = [row[:3] for row in summaries]
        lines = [json.dumps(data, separators=(",", ":")), *(row[3] for row in summaries)]
        storage.save(self._file, "\n".join(lines).encode())
