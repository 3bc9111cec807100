"""What a rule can ask about besides its subject. Nothing is read until a rule asks."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from headlint.engine.settings import Settings
from headlint.geometry.attention import Attention
from headlint.geometry.resolve import resolve
from headlint.readers.document import Document

if TYPE_CHECKING:
    from headlint.engine.base import Base, Before
    from headlint.kernels.plan import Measurements, Plan
    from headlint.weights.shapes import Weights, WeightsReader


class Context:
    def __init__(self, settings: Settings, measurements: Measurements | None = None) -> None:
        self._settings = settings
        self._measurements = measurements
        # Choosing a fix asks about the same few documents again and again.
        self._resolved = lru_cache(maxsize=16)(resolve)

    def resolve(self, document: Document) -> list[Attention]:
        """The geometries in a document, such as one with changes applied."""
        return list(self._resolved(document, self._settings.transformers_version))

    @cached_property
    def plan(self) -> Plan:
        """The kernels, engines and parallel size that the user named, and their verdicts."""
        from headlint.kernels.plan import Plan

        return Plan(self._settings, self._measurements)

    def weights(self, attention: Attention) -> Weights | None:
        """The shapes of the saved weights that belong to this geometry."""
        return self._weights.of(attention)

    def before(self, attention: Attention) -> Before | None:
        """This geometry at the revision given by `--base`."""
        return self._base.before(attention) if self._settings.base else None

    @cached_property
    def _weights(self) -> WeightsReader:
        from headlint.weights.shapes import WeightsReader

        return WeightsReader()

    @cached_property
    def _base(self) -> Base:
        from headlint.engine.base import Base

        return Base(self._settings)
