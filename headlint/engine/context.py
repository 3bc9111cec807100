"""What a rule can ask about besides its subject. Nothing is read until a rule asks."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from headlint.core.document import Document
from headlint.engine.contents import Reader
from headlint.geometry.attention import Attention

if TYPE_CHECKING:
    from headlint.engine.base import Base, Before
    from headlint.launch.plan import Measurements, Plan
    from headlint.weights.shapes import Weights


class Context:
    def __init__(self, reader: Reader, measurements: Measurements | None = None) -> None:
        self.reader = reader
        self._settings = reader.settings
        self._measurements = measurements

    def resolve(self, document: Document) -> list[Attention]:
        """The geometries in a document, such as one with changes applied."""
        return self.reader.models.of(document)

    @cached_property
    def plan(self) -> Plan:
        """The kernels, engines and parallel size that the user named, and their verdicts."""
        from headlint.launch.plan import Plan

        return Plan(self._settings, self.reader.models, self._measurements)

    def weights(self, attention: Attention) -> Weights | None:
        """The shapes of the saved weights that belong to this geometry."""
        from headlint.weights.shapes import saved_for

        return saved_for(self.reader.workspace, attention)

    def before(self, attention: Attention) -> Before | None:
        """This geometry at the revision given by `--base`."""
        return self._base.before(attention) if self._settings.base else None

    @cached_property
    def _base(self) -> Base:
        from headlint.engine.base import Base

        return Base(self._settings, self.reader.models)
