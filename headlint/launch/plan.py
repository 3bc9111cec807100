"""Where the user means to run a model, and what will happen there. Rules reach it as `context.plan`.

Every run builds one, so the table and the rest are imported only once something is named.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from headlint.core.document import Document, Key
from headlint.core.errors import Unreadable
from headlint.core.settings import Settings
from headlint.geometry.attention import Attention, Quantity
from headlint.geometry.models import Models
from headlint.launch.refusal import Refusal

if TYPE_CHECKING:
    from headlint.kernels.results import Measurements as Measurements
    from headlint.kernels.verdicts import Judge
    from headlint.launch.lookup import Lookup
    from headlint.launch.meeting import Meeting
    from headlint.launch.verdict import Attempt


class Verdict(NamedTuple):
    target: str
    attention: Attention
    # The size to point at.
    cause: Quantity | None
    # "accepted", "padded", "falls back" or "refused"; "failed" if the smoke test crashed or computed wrongly.
    outcome: str
    message: str
    # False if it depends on a GPU or a mode that the user did not give.
    certain: bool
    # Head sizes that the target accepts, nearest first; empty unless it refuses or falls back.
    sizes: list[int]
    # The setting that chooses the target, if a file does.
    key: Key | None = None


class Split(NamedTuple):
    """One number of GPUs that are to share the heads of a model."""

    # "tensor" or "sequence".
    kind: str
    size: int
    # The sizes that work for the whole language model, smallest first.
    sizes: list[int]
    # The geometry that does not split, if any.
    misfit: Attention | None
    # Whether KV heads are copied when there are fewer of them than GPUs.
    replicates: bool = True
    key: Key | None = None


def validate(settings: Settings) -> None:
    """Raise `UsageError` for a target, GPU or dtype that the table does not know, or a missing extra."""
    from headlint.kernels import table

    for name in settings.targets:
        table.target(name)
    if settings.hub:
        from headlint.workspace.hub import require_client

        require_client("--hub")
    if settings.gpu:
        table.gpu(settings.gpu)
    if settings.dtype:
        table.dtype(settings.dtype)


def engine_limit(target: str, attention: Attention) -> Verdict | None:
    """What an engine refuses whichever kernel it would pick."""
    from headlint.launch.meeting import planned

    [attempt] = planned([attention], [target], None)
    return next(filter(None, map(_refused, attempt.limits())), None)


def _refused(refusal: Refusal, key: Key | None = None) -> Verdict | None:
    if not (attention := refusal.attention):
        return None
    cause = attention.value_dim if attention.kv_rank else attention.head_dim
    message = f"{refusal.engine} refuses {refusal.reason}"
    return Verdict(refusal.engine.lower(), attention, cause, "refused", message, True, [], refusal.key or key)


class Plan:
    def __init__(self, settings: Settings, models: Models, measurements: Measurements | None = None) -> None:
        self._settings = settings
        self._models = models
        self._measured = measurements
        self._judges: dict[tuple[str, str | None], Judge] = {}
        self._meetings = lru_cache(maxsize=16)(self._read)

    @property
    def targets(self) -> list[str]:
        """Those that the user named. Insisting on the smoke test names the kernel that it runs."""
        names = [*self._settings.targets, *["sdpa"] * (self._settings.smoke == "always")]
        return list(dict.fromkeys(self._judge(name).target.name for name in names))

    def verdicts(self, subject: Attention | Document) -> list[Verdict]:
        """Of the named and the smoke-tested targets on a geometry; or of those that a launch chooses."""
        if isinstance(subject, Attention):
            tested = {_TESTED[kernel] for kernel, _ in self._measured.results} if self._measured else set()
            unasked = sorted(tested.difference(self.targets))
            found = [self._verdict(name, subject) for name in self.targets]
            found += [self._verdict(name, subject, measured_only=True) for name in unasked]
            return [verdict for verdict in found if verdict]
        return list(self._chosen_verdicts(subject))

    def splits(self, subject: Attention | Document) -> list[Split]:
        """The named tensor parallel size, if this geometry takes part; or the sizes that a launch sets."""
        found = []
        for attempt in self._attempts(subject):
            launch = attempt.launch
            for option, kind in _KINDS.items():
                size = attempt.size(option) or 1
                if attempt.model and option in launch.engine.sizes and (size > 1 or option in launch.assumed):
                    misfits = [one.attention for one in self._own(attempt, subject) if one.option == option]
                    sizes, replicates = (
                        attempt.working(option),
                        launch.engine.copies_kv_heads or kind != "tensor",
                    )
                    key = launch.keys.get(option)
                    found.append(Split(kind, size, sizes, next(iter(misfits), None), replicates, key))
        return found

    def refusals(self, subject: Attention | Document) -> list[Refusal]:
        """Why the named engines would not split this geometry's model; or those that a document launches."""
        return [one for attempt in self._attempts(subject) for one in self._own(attempt, subject)]

    def unchecked(self, document: Document) -> list[tuple[str, Key]]:
        """For each launch that could not be held against its model, why not, and where that shows."""
        if document.format == "command" and not document.data:
            return [("the file cannot be parsed from here on", document.root)]
        named = (meeting for meeting in self._launched(document) if not meeting.is_template)
        return list(filter(None, (meeting.obstacle() for meeting in named)))

    def launches(self, document: Document) -> Iterator[tuple[bool, str]]:
        """For each launch, whether it was checked; and what it is, or why it was not."""
        for meeting in self._launched(document):
            launch = meeting.launch
            name = f"the {launch.engine.name} launch" if launch.engine.name else f"`{launch.start.name}`"
            what = f"{name} on line {launch.start.span.line}"
            # The rules on launches report a config that cannot be read.
            with suppress(Unreadable):
                if obstacle := meeting.obstacle():
                    yield False, f"{what}: {obstacle[0]}"
                elif not meeting.splits and not launch.kernel:
                    if document.format != "yaml":  # A size of 1 in a recipe starts nothing.
                        yield True, f"{what}, which splits nothing"
                elif meeting.geometries:
                    model = meeting.saved.file.path if meeting.saved else "its own model"
                    yield True, f"{what}, against {model}"
                else:
                    yield False, f"{what}: its model or its sizes are not known"

    def overrides(self, document: Document) -> list[tuple[Document, Document, list[Key]]]:
        """Each config that a launch overrides: as saved, as loaded, and the keys that change it."""
        found = {
            (one.saved, tuple(leaf.key for leaf in one.changes)): one.loaded
            for one in self._launched(document)
            if one.changes and one.saved
        }
        return [(saved, loaded, list(keys)) for (saved, keys), loaded in found.items() if loaded]

    def configs(self, document: Document) -> list[Document]:
        """Those that its launches name."""
        return [one.saved for one in self._launched(document) if one.saved]

    def _own(self, attempt: Attempt, subject: Attention | Document) -> list[Refusal]:
        found = attempt.refusals()
        if isinstance(subject, Document):
            return found
        return [one for one in found if one.attention is subject]

    def _attempts(self, subject: Attention | Document) -> list[Attempt]:
        if isinstance(subject, Document):
            return [meeting.attempt for meeting in self._launched(subject) if meeting.splits]
        # A launch has a size of its own.
        if not (size := self._settings.tensor_parallel) or subject.document.format == "command":
            return []
        from headlint.kernels import parallel
        from headlint.launch.meeting import planned

        model = parallel.language_model(self._models.of(subject.document))
        if not any((one.block, one.modality) == (subject.block, subject.modality) for one in model):
            return []
        return list(planned([subject, *(one for one in model if one is not subject)], self.targets, size))

    def _launched(self, document: Document) -> list[Meeting]:
        return self._meetings(document) if document.format == "yaml" or hasattr(document, "program") else []

    def _read(self, document: Document) -> list[Meeting]:
        from headlint.launch.forms import launches
        from headlint.launch.meeting import Meeting

        found = launches(document, self._models, self._lookup)
        return [Meeting(launch, self._models, self._lookup) for launch in found]

    @cached_property
    def _lookup(self) -> Lookup:
        from headlint.launch.lookup import Lookup

        return Lookup(self._models.workspace, self._settings)

    def _judge(self, name: str, backend: str | None = None) -> Judge:
        from headlint.kernels.verdicts import Judge

        if (name, backend) not in self._judges:
            self._judges[name, backend] = Judge(name, self._settings, backend)
        return self._judges[name, backend]

    def _verdict(
        self, name: str, attention: Attention, backend: str | None = None, *, measured_only: bool = False
    ) -> Verdict | None:
        from headlint.kernels.shape import shape_of

        judge = self._judge(name, backend)
        if judge.target.serving and not backend and (refused := engine_limit(name, attention)):
            return refused
        shape = shape_of(attention, self._settings.tensor_parallel, serving=judge.target.serving)
        if not shape:
            return None
        found = judge.measured(shape, self._measured) if self._measured else None
        if not (found := found or (None if measured_only else judge.listed(shape))):
            return None
        sizes = judge.working_sizes(shape) if found.outcome in ("falls back", "refused") else []
        cause = attention.head_dim
        if attention.kv_rank:  # No one key holds a latent model's head size.
            cause = attention.kv_rank if shape.decode else attention.value_dim
        return Verdict(name, attention, cause, found.outcome, found.message, not found.only, sizes)

    def _chosen_verdicts(self, document: Document) -> Iterator[Verdict]:
        for meeting in self._launched(document):
            launch = meeting.launch
            if launch.engine.limits:
                yield from filter(None, (_refused(one, launch.model) for one in meeting.attempt.limits()))
            if not (kernel := launch.kernel):
                continue
            # An engine's backend runs neither its towers nor latent attention.
            model = (
                [one for one in meeting.attempt.model if not one.kv_rank]
                if kernel.backend
                else meeting.geometries
            )
            for attention in model:
                if verdict := self._verdict(kernel.target, attention, kernel.backend):
                    yield verdict._replace(key=launch.keys["backend"])


_KINDS = {"tp": "tensor", "sp": "sequence"}
# The target that each kernel of the smoke test stands for.
_TESTED = {"sdpa-flash": "sdpa", "flash-attn-2": "flash-attn-2"}
