"""Tries edits as real text, against every model and file that they reach. Nothing is written."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from headlint.core.document import Document, Edit, KeyPath
from headlint.core.errors import Unreadable
from headlint.core.finding import span_of
from headlint.core.text import Span, TextFile
from headlint.engine import garbage
from headlint.engine.contents import Contents
from headlint.engine.dependents import Dependents
from headlint.engine.repair.shared_keys import changes_a_sound_model
from headlint.engine.repair.veto import contradicts_weights
from headlint.engine.rule_runner import Raised, RuleRunner
from headlint.engine.users import has_other_user, tests_of
from headlint.fixes.edits import applied, constant_set_by, in_order, offset_before
from headlint.geometry.attention import Attention
from headlint.workspace.files import real_path

# Trials for one checked file stop after this much reading, but never before the first few.
_BUDGET_BYTES = 400_000
_FEWEST_TRIALS = 6
# An edit that reaches more than this is not tried, and so not offered.
_MOST_REACHED_BYTES = 4 << 20
# Following a Python file takes far longer than reading it, so few may be reached, and in few trials.
_MOST_REACHED_MODULES = 4
_MOST_TRIALS_ACROSS_MODULES = 3
# Judging a model takes about as long as reading this much.
_BYTES_PER_MODEL = 200
# An edit that reaches more than this is tried only until one way works.
_CHEAP_BYTES = 20_000

# A document is known by its file, its label, and how many before it have that label.
DocumentId = tuple[Path, str, int]
ModelId = tuple[DocumentId, KeyPath]
# A rule, and the model or else the line at which it objects.
FaultId = tuple[str, ModelId | tuple[Path, int]]


class Survey(NamedTuple):
    """What some files hold, and their errors and warnings."""

    files: Sequence[Path]
    documents: dict[DocumentId, Document]
    models: dict[ModelId, list[Attention]]
    faults: list[tuple[Raised, ModelId | None]]
    # The file and the document in which each fault was found, by the id of the fault.
    origins: dict[int, tuple[Path, DocumentId | None]]
    unreadable: set[Path]


class Trials:
    """For the fixes of one checked file."""

    def __init__(self, runner: RuleRunner, disk: Path, held: Contents, dependents: Dependents) -> None:
        self._runner = runner
        self._disk, self._held = disk, held
        self._dependents = dependents
        self._surveys: dict[tuple[Path, ...], Survey] = {}
        self._verdicts: dict[object, bool] = {}
        self._spent = self._last_cost = self._across_modules = 0

    @property
    def exhausted(self) -> bool:
        return len(self._verdicts) >= _FEWEST_TRIALS and self._spent > _BUDGET_BYTES

    @property
    def cheap(self) -> bool:
        return self._last_cost < _CHEAP_BYTES

    def allow_changes(self, edits: Sequence[Edit], old: Document, wanted: Document, *, safe: bool) -> bool:
        """Whether edits that are to turn `old` into `wanted` do that, and no harm."""
        asked = tuple(edits), old
        if asked not in self._verdicts and not self.exhausted:
            surveys = self._surveyed(edits, edits)
            self._verdicts[asked] = (
                surveys is not None
                and _only_changes(*surveys, old, wanted)
                # A safe change alters no number, so a finding that appears was only hidden before.
                and self._harmless(*surveys, edits, edits, safe=safe, may_uncover=safe)
                and (safe or not changes_a_sound_model(self._runner, old, wanted))
            )
        return self._verdicts.get(asked, False)

    def allow_rewrite(self, edits: Sequence[Edit], raised: Raised, *, safe: bool) -> bool:
        """Whether a rule's own edits clear its finding, and do no harm."""
        place = span_of(raised.finding.at)
        numbers = [edit for edit in edits if edit.text.isdecimal() or constant_set_by(edit)]
        asked = tuple(edits), raised.rule, place
        if asked not in self._verdicts and not self.exhausted:
            surveys = self._surveyed(edits, numbers)
            self._verdicts[asked] = (
                surveys is not None
                and _clears(*surveys, edits, raised.rule, place)
                and _changes_one_value_each(*surveys, edits)
                and self._harmless(*surveys, edits, numbers, safe=safe, may_uncover=False)
            )
        return self._verdicts.get(asked, False)

    def caused_by(self, edits: Sequence[Edit]) -> list[Raised]:
        """The errors and warnings that appear with these edits. Their places are in the edited text."""
        if self.exhausted or not (surveys := self._surveyed(edits)):
            return []
        before, after = surveys
        new = _counted(after, edits, edited=True) - _counted(before, edits, edited=False)
        return [
            raised for raised, model in after.faults if _fault_id(raised, model, edits, edited=True) in new
        ]

    def _harmless(
        self,
        before: Survey,
        after: Survey,
        edits: Sequence[Edit],
        numbers: Sequence[Edit],
        *,
        safe: bool,
        may_uncover: bool,
    ) -> bool:
        """Return whether only what was faulty has changed. `numbers` are the edits that set a value."""
        then, now = _counted(before, edits, edited=False), _counted(after, edits, edited=True)
        if now - then and not may_uncover:
            return False
        gone = then - now
        cleared = [one for one in before.faults if _fault_id(*one, edits, edited=False) in gone]
        helped = {model or _model_at(raised, before.models) for raised, model in cleared}
        origins = [before.origins[id(raised)] for raised, _ in cleared]
        documents = {name for _, name in origins} | {model[0] for model in helped if model}
        others = [
            before.documents[name] for name, _ in _changed_documents(before, after) if name not in documents
        ]
        # Python passes a number through many tables. What they build is compared below.
        if any(other.format != "python" or self._runner.context.plan.launches(other) for other in others):
            return False
        workspace, files = self._runner.context.reader.workspace, [disk for disk, _ in origins]
        if any(has_other_user(workspace, edit.span, files) for edit in numbers):
            return False
        for name, geometries in before.models.items():
            if name not in helped and _numbers(geometries) != _numbers(after.models.get(name, ())):
                return False
        return safe or not any(
            contradicts_weights(self._runner.context, document, after.documents[name])
            for name, document in before.documents.items()
            if name in after.documents and after.documents[name] is not document
        )

    def _surveyed(self, edits: Sequence[Edit], numbers: Sequence[Edit] = ()) -> tuple[Survey, Survey] | None:
        """The files that the edits reach, without them and with them. None if one would not be read."""
        workspace = self._runner.context.reader.workspace
        by_file: dict[TextFile, list[Edit]] = {}
        for edit in edits:
            by_file.setdefault(edit.span.file, []).append(edit)
        try:
            contents = {file.disk: _encoded(file, applied(file.text, own)) for file, own in by_file.items()}
        except UnicodeError:
            return None
        if not all(map(workspace.inside, contents)):
            return None
        edited = workspace.edited(contents)
        files = list(dict.fromkeys([self._disk, *sorted(contents), *self._dependents.of(edited)]))
        # A file that is not among these cannot gain from the edits, which spares the survey.
        if any(has_other_user(workspace, edit.span, files) for edit in numbers):
            return None
        files += [test for test in tests_of(workspace, files) if test not in files]
        size = sum(workspace.size(file) for file in files if workspace.is_file(file))
        modules = sum(file.suffix in (".py", ".ipynb") for file in files)
        if size > _MOST_REACHED_BYTES or modules > _MOST_REACHED_MODULES:
            return None
        if modules > 1 and size > _CHEAP_BYTES:
            self._across_modules += 1
            if self._across_modules > _MOST_TRIALS_ACROSS_MODULES:
                return None
        if (before := self._surveys.get(tuple(files))) is None:
            before = self._surveys[tuple(files)] = _survey(self._runner, files, {self._disk: self._held})
        self._last_cost = size + _BYTES_PER_MODEL * len(before.models)
        self._spent += self._last_cost
        garbage.collect_if_due()
        after = _survey(self._runner.edited(edited), files, {})
        # The readers pass over some broken files, which then seem to hold nothing.
        vanished = {name[0] for name in before.documents} - {name[0] for name in after.documents}
        return None if vanished or after.unreadable - before.unreadable else (before, after)


def _encoded(file: TextFile, text: str) -> bytes:
    return text.encode(file.encoding, "surrogateescape")


def _survey(runner: RuleRunner, files: Sequence[Path], already_read: Mapping[Path, Contents]) -> Survey:
    survey = Survey(files, {}, {}, [], {}, set())
    for disk in files:
        try:
            held = already_read.get(disk) or runner.context.reader.read(disk)
        except Unreadable:
            survey.unreadable.add(disk)
            continue
        labels: Counter[str] = Counter()
        for document in held.documents:
            name = disk, document.label, labels[document.label]
            labels[document.label] += 1
            survey.documents[name] = document
            for attention in runner.context.resolve(document):
                survey.models.setdefault((name, attention.block.path), []).append(attention)
            for raised in runner.faults(runner.judge(document), disk):
                subject = raised.subject
                model = (name, subject.block.path) if isinstance(subject, Attention) else None
                survey.faults.append((raised, model))
                survey.origins[id(raised)] = disk, name
        for raised in runner.faults(runner.judge_code(held, disk), disk):
            survey.faults.append((raised, None))
            survey.origins[id(raised)] = disk, None
    return survey


def _numbers(geometries: Iterable[Attention]) -> list[object]:
    return [
        (
            [quantity and quantity.value for quantity in one.quantities],
            (one.component, one.layer_count, one.rotary_sections, one.scale, one.window),
        )
        for one in geometries
    ]


def _only_changes(before: Survey, after: Survey, old: Document, wanted: Document) -> bool:
    """Whether every value in the data files is as it was, but for those that were to change."""
    for name, document in before.documents.items():
        if document.format != "python":
            is_own = document.label == old.label and real_path(name[0]) == real_path(old.file.disk)
            expected = wanted.data if is_own else document.data
            if name not in after.documents or not _same(after.documents[name].data, expected):
                return False
    return True


def _changed_documents(before: Survey, after: Survey) -> Iterator[tuple[DocumentId, int]]:
    """Yield each document that reads differently, with the number of its values that differ."""
    for name, document in before.documents.items():
        if name not in after.documents:
            yield name, len(document.data)
        elif not _same(after.documents[name].data, document.data):
            yield name, _differences(document.data, after.documents[name].data)


def _changes_one_value_each(before: Survey, after: Survey, edits: Sequence[Edit]) -> bool:
    """A variable that gives a launch its size may also be part of its model's name."""
    changed = _changed_documents(before, after)
    return all(count <= len(edits) for name, count in changed if before.documents[name].format != "python")


def _differences(old: Any, new: Any) -> int:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return sum(_differences(old.get(name), new.get(name)) for name in {*old, *new})
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return sum(map(_differences, old, new))
    return int(old != new)


def _same(read: Mapping[str, Any], expected: Mapping[str, Any]) -> bool:
    """A tuple that was set is read back as a list."""
    return (
        read == expected
        or len({json.dumps(one, sort_keys=True, default=str) for one in (read, expected)}) == 1
    )


def _clears(before: Survey, after: Survey, edits: Sequence[Edit], rule: str, place: Span) -> bool:
    cleared = _counted(before, edits, edited=False) - _counted(after, edits, edited=True)
    return any(
        _fault_id(raised, model, edits, edited=False) in cleared
        for raised, model in before.faults
        if raised.rule == rule and span_of(raised.finding.at) == place
    )


def _counted(survey: Survey, edits: Sequence[Edit], *, edited: bool) -> Counter[FaultId]:
    return Counter(_fault_id(raised, model, edits, edited=edited) for raised, model in survey.faults)


def _fault_id(raised: Raised, model: ModelId | None, edits: Sequence[Edit], *, edited: bool) -> FaultId:
    """The same before and after the edits, though they move lines."""
    if model:
        return raised.rule, model
    span = span_of(raised.finding.at)
    disk = real_path(span.file.disk)
    own = in_order(edit for edit in edits if real_path(edit.span.file.disk) == disk)
    if not own:
        return raised.rule, (disk, span.line)
    offset = offset_before(span.start, own) if edited else span.start
    offset = next((edit.span.start for edit in own if edit.span.start <= offset < edit.span.end), offset)
    return raised.rule, (disk, own[0].span.file.position(offset)[0])


def _model_at(raised: Raised, models: Mapping[ModelId, list[Attention]]) -> ModelId | None:
    """The model that a finding about something else is at, unless it shares that place with another."""
    places = [span_of(at) for at in (raised.finding.at, *filter(None, raised.finding.related.values()))]
    for place in places:
        found = [
            name
            for name, geometries in models.items()
            if any(_holds(attention, place) for attention in geometries)
        ]
        if found:
            return found[0] if len(found) == 1 else None
    # A rule about a whole document may point anywhere in it.
    inside = [name for name, geometries in models.items() if geometries[0].document is raised.subject]
    return inside[0] if len(inside) == 1 else None


def _holds(attention: Attention, place: Span) -> bool:
    """A constant that is defined on another line is not the model's own."""
    for name, value in (written for key in attention.block for written in key.places):
        end = value.end if (value.path, value.line) == (name.path, name.line) else name.end
        if name.path == place.path and name.start <= place.end and place.start <= end:
            return True
    return False
