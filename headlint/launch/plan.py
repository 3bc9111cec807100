"""Where the user means to run a model, and what will happen there. Rules reach it as `context.plan`.

Every run builds one, so the table and the rest are imported only once something is named.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from headlint.core.document import Document, Key
from headlint.core.settings import Settings
from headlint.geometry.attention import Attention, Quantity
from headlint.geometry.models import Models

if TYPE_CHECKING:
    from headlint.kernels.results import Measurements as Measurements
    from headlint.kernels.verdicts import Judge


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
    """Raise `UsageError` for a target, GPU or dtype that the table does not know."""
    from headlint.kernels import table

    for name in settings.targets:
        table.target(name)
    if settings.gpu:
        table.gpu(settings.gpu)
    if settings.dtype:
        table.dtype(settings.dtype)


class Plan:
    def __init__(self, settings: Settings, models: Models, measurements: Measurements | None = None) -> None:
        self._settings = settings
        self._models = models
        self._measured = measurements
        self._judges: dict[tuple[str, str | None], Judge] = {}

    @property
    def targets(self) -> list[str]:
        """Those that the user named. Insisting on the smoke test names the kernel that it runs."""
        names = [*self._settings.targets, *["sdpa"] * (self._settings.smoke == "always")]
        return list(dict.fromkeys(self._judge(name).target.name for name in names))

    def verdicts(self, subject: Attention | Document) -> list[Verdict]:
        """Of the named and the smoke-tested targets on a geometry; or of those that a recipe chooses."""
        if isinstance(subject, Attention):
            tested = {_TESTED[kernel] for kernel, _ in self._measured.results} if self._measured else set()
            unasked = sorted(tested.difference(self.targets))
            found = [self._verdict(name, subject) for name in self.targets]
            found += [self._verdict(name, subject, measured_only=True) for name in unasked]
            return [verdict for verdict in found if verdict]
        return list(self._chosen_verdicts(subject)) if subject.format == "yaml" else []

    def splits(self, subject: Attention | Document) -> list[Split]:
        """The named tensor parallel size, if this geometry takes part; or the sizes that a recipe sets."""
        if isinstance(subject, Document):
            return list(self._chosen_splits(subject)) if subject.format == "yaml" else []
        if not (size := self._settings.tensor_parallel):
            return []
        from headlint.kernels import parallel

        model = parallel.language_model(self._models.of(subject.document))
        if not any((one.block, one.modality) == (subject.block, subject.modality) for one in model):
            return []
        return [
            Split("tensor", size, parallel.sizes(model), None if parallel.splits(subject, size) else subject)
        ]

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
        from headlint.kernels import parallel
        from headlint.launch import recipes

        for key, kernel, model in recipes.kernels(document, self._settings, self._models):
            if kernel.backend:  # An engine's backend runs neither its towers nor latent attention.
                model = [one for one in parallel.language_model(model) if not one.kv_rank]
            for attention in model:
                if verdict := self._verdict(kernel.target, attention, kernel.backend):
                    yield verdict._replace(key=key)

    def _chosen_splits(self, document: Document) -> Iterator[Split]:
        from headlint.kernels import parallel
        from headlint.launch import recipes

        for key, size, setting, found in recipes.parallel_sizes(document, self._settings, self._models):
            model, replicates = parallel.language_model(found), setting.replicates
            misfit = next(
                (one for one in model if not parallel.splits(one, size, replicates=replicates)), None
            )
            yield Split(
                setting.kind, size, parallel.sizes(model, replicates=replicates), misfit, replicates, key
            )


# The target that each kernel of the smoke test stands for.
_TESTED = {"sdpa-flash": "sdpa", "flash-attn-2": "flash-attn-2"}
