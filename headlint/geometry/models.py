"""The geometries in a workspace's documents, each resolved once."""

from __future__ import annotations

from functools import lru_cache

from headlint.core.document import Document
from headlint.geometry.attention import Attention
from headlint.geometry.dialects import ClassReader
from headlint.geometry.resolve import resolve
from headlint.workspace.files import Workspace

_REMEMBERED = 512


class Models:
    def __init__(
        self, workspace: Workspace, release: str | None, class_reader: ClassReader | None = None
    ) -> None:
        self.workspace = workspace
        self._release = release
        self._class_reader = class_reader
        self._resolved = lru_cache(maxsize=_REMEMBERED)(resolve)

    def of(self, document: Document, release: str | None = None) -> list[Attention]:
        """As the user's release of transformers would build them, unless another is named."""
        return list(self._resolved(document, release or self._release, self._class_reader))
