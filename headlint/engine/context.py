"""What a rule can ask about besides its subject. Nothing is read until a rule asks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headlint.core.document import Document
from headlint.core.finding import Finding
from headlint.engine.contents import Reader
from headlint.geometry.attention import Attention
from headlint.launch.calls import loads_adapter
from headlint.weights import shapes
from headlint.weights.files import ADAPTER_CONFIG

if TYPE_CHECKING:
    from headlint.engine.base import Base, Before
    from headlint.engine.derived_models import DerivedModel
    from headlint.launch.plan import Measurements, Plan
    from headlint.weights.examination import Examination
    from headlint.weights.shapes import Weights
    from headlint.workspace.files import Workspace


class Context:
    def __init__(self, reader: Reader, measurements: Measurements | None = None) -> None:
        self.reader = reader
        self._settings = reader.settings
        self._measurements = measurements
        # No edit changes the weights or the past, so they are read once for all trials.
        self._unedited = self

    def edited(self, workspace: Workspace) -> Context:
        reader = Reader(workspace, self._settings, whole_program=self.reader.whole_program)
        other = Context(reader, self._measurements)
        other._unedited = self._unedited
        return other

    def options(self, plugin: str) -> Mapping[str, Any]:
        """The table `options.<plugin>` of the settings; empty if there is none."""
        return self._settings.options.get(plugin, {})

    def resolve(self, document: Document) -> list[Attention]:
        """The geometries in a document, such as one with changes applied."""
        return self.reader.models.of(document)

    @cached_property
    def plan(self) -> Plan:
        """The kernels, engines and parallel size that the user named, and their verdicts."""
        from headlint.launch.plan import Plan

        return Plan(self._settings, self.reader.models, self._measurements)

    def examination(self, document: Document) -> Examination | None:
        """How the checkpoint of a config, or the tensors of a GGUF file, compare with it."""
        return shapes.examination_of(self._unedited.reader.workspace, document, self.resolve(document))

    def checkpoint_faults(self, document: Document) -> Iterator[Finding]:
        """Why the saved weights would not load whole."""
        return shapes.faults(self.examination(document), document, self.resolve(document), self.before)

    def adapter(self, document: Document) -> DerivedModel | None:
        """How a LoRA adapter fits its base, for its config or for a call that loads it."""
        is_config = "peft_type" in document.data and document.file.disk.name == ADAPTER_CONFIG
        if not is_config and not loads_adapter(document.label):
            return None
        from headlint.engine.derived_models import of_adapter

        return of_adapter(self.reader, document)

    def merge(self, document: Document) -> DerivedModel | None:
        """How the models of a mergekit recipe fit each other."""
        if "merge_method" not in document.data or document.format != "yaml":
            return None
        from headlint.engine.derived_models import of_merge

        return of_merge(self.reader, document)

    def weights(self, attention: Attention) -> Weights | None:
        """The shapes of the saved weights that belong to this geometry."""
        return shapes.weights_of(self.examination(attention.document), attention)

    def before(self, attention: Attention) -> Before | None:
        """This geometry at the revision given by `--base`."""
        if attention.document.format in ("python", "command", "gguf"):
            return None
        self.reader.workspace.mark("history")
        return self._unedited._base.before(attention) if self._settings.base else None

    def base_lacks(self, disk: Path) -> bool:
        """Whether a partial clone has not fetched this file as it was at `--base`."""
        return self._unedited._base.lacks(disk)

    @cached_property
    def _base(self) -> Base:
        from headlint.engine.base import Base

        return Base(self._settings, self.reader.models)
