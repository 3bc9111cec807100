"""Where the user means to run a model, and what will happen there. Rules reach it as `context.plan`.

Every run builds one, so the tables are imported only once a target is named or a launch is met.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from headlint.core.document import Document, Key
from headlint.core.errors import Unreadable
from headlint.core.settings import Settings
from headlint.geometry.attention import Attention
from headlint.geometry.models import Models
from headlint.launch.refusal import GpuMismatch, Refusal, Verdict
from headlint.readers.size_keys import sets_size

if TYPE_CHECKING:
    from headlint.kernels.results import Measurements as Measurements
    from headlint.launch.binding import BoundLaunch
    from headlint.launch.outcomes import LaunchOutcome
    from headlint.launch.targets import Targets
    from headlint.workspace.record import Reads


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


class Plan:
    def __init__(self, settings: Settings, models: Models, measurements: Measurements | None = None) -> None:
        self._settings = settings
        self._models = models
        self._measured = measurements
        self._recorded = lru_cache(maxsize=256)(self._read)
        # A file can hold thousands of documents, and is searched once for them all.
        self._sets_size = lru_cache(maxsize=4)(sets_size)

    @property
    def targets(self) -> list[str]:
        """The kernels and engines that the user named."""
        return self._targets.names if self._settings.targets or self._settings.smoke == "always" else []

    def verdicts(self, subject: Attention | Document) -> list[Verdict]:
        """Return the targets' verdicts on a geometry, or those of the kernels that a document chooses."""
        if isinstance(subject, Attention):
            return list(self._targets.named(subject)) if self.targets or self._measured else []
        return [one for binding in self._bindings(subject) for one in self._targets.chosen(binding)]

    def refusals(self, subject: Attention | Document) -> list[Refusal]:
        """Return why a geometry's model does not split as the settings ask, or a document's launches do."""
        if isinstance(subject, Document):
            return [
                one for binding in self._bindings(subject) if binding.splits for one in binding.refusals()
            ]
        # A command has a size of its own.
        if not self._settings.tensor_parallel or subject.document.format == "command":
            return []
        from headlint.kernels import parallel
        from headlint.launch.binding import planned

        model = parallel.language_model(self._models.of(subject.document))
        if not any((one.block, one.modality) == (subject.block, subject.modality) for one in model):
            return []
        model = [subject, *(one for one in model if one is not subject)]
        return [
            refusal
            for size in dict.fromkeys(self._settings.tensor_parallel)
            for evaluation in planned(model, self.targets, size)
            for refusal in evaluation.refusals()
            if refusal.attention is subject
        ]

    def gpu_mismatches(self, document: Document) -> list[GpuMismatch]:
        """Return where a command's sizes do not fit the GPUs that it is given."""
        if document.format != "command":
            return []
        from headlint.launch.demand import mismatches

        found = (one for binding in self._bindings(document) for one in mismatches(binding.evaluation))
        return list({one.message: one for one in found}.values())

    def unchecked(self, document: Document) -> list[tuple[str, Key]]:
        """Return, for each launch that could not be held to its model, why not and where that shows."""
        if document.format == "command" and not document.data:
            return [("the file cannot be parsed from here on", document.root)]
        if not (bindings := self._bindings(document)):
            return []
        from headlint.launch.outcomes import missing_model

        return list(dict.fromkeys(filter(None, map(missing_model, bindings))))

    def launches(self, document: Document) -> list[LaunchOutcome]:
        """Return whether each launch was judged."""
        with suppress(Unreadable):  # The rules on launches report a config that cannot be read.
            if bindings := self._bindings(document):
                from headlint.launch.outcomes import outcomes

                return list(outcomes(bindings))
        return []

    def overrides(self, document: Document) -> list[tuple[Document, Document, list[Key]]]:
        """Return each config that a launch overrides: as saved, as loaded, and the keys that change it."""
        found = {
            (one.found.config, tuple(leaf.key for leaf in one.changes)): one.loaded
            for one in self._bindings(document)
            # The other rules need a whole config, and show places in it.
            if one.changes and one.found and not one.found.entry and not one.is_secret
        }
        return [(saved, loaded, list(keys)) for (saved, keys), loaded in found.items() if loaded]

    def configs(self, document: Document) -> list[Document]:
        """Return the configs that a document's launches name."""
        return [one.found.config for one in self._bindings(document) if one.found]

    def _may_launch(self, document: Document) -> bool:
        if document.format == "json":  # A size in a model's own config only tells how it was trained.
            return "model_type" not in document.data and self._sets_size(document.file.text)
        return document.format in ("yaml", "toml") or hasattr(document, "program")

    def _bindings(self, document: Document) -> list[BoundLaunch]:
        if not self._may_launch(document):
            return []
        bindings, record = self._recorded(document)
        self._models.workspace.replay(record)
        return bindings

    def _read(self, document: Document) -> tuple[list[BoundLaunch], Reads]:
        from headlint.launch.binding import BoundLaunch
        from headlint.launch.forms import launches
        from headlint.launch.lookup import Lookup

        models = self._models
        lookup = Lookup(models.workspace, self._settings)
        with models.workspace.recording() as record:
            return [BoundLaunch(one, models, lookup) for one in launches(document, models, lookup)], record

    @cached_property
    def _targets(self) -> Targets:
        from headlint.launch.targets import Targets

        return Targets(self._settings, self._measured)
