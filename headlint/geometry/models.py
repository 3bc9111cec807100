"""The geometries in a workspace's documents, each resolved once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from headlint.core.document import ConfigInCode, Document, Key
from headlint.geometry import table
from headlint.geometry.attention import Attention
from headlint.geometry.family import Family, LoadedDocument
from headlint.geometry.pin import Pin, pin_for
from headlint.geometry.resolve import resolve
from headlint.workspace.files import Workspace
from headlint.workspace.record import Reads

if TYPE_CHECKING:
    from headlint.geometry.joined import Loader

_REMEMBERED = 512
# Only transformers and diffusers write these, and they load such a file themselves.
_SAVED_BY_A_LIBRARY = {"model_type", "auto_map", "transformers_version", "_class_name"}

# The family that the classes of an `auto_map` only rename, if their source lies in a folder.
RemoteReader = Callable[[Mapping[str, str], Path], Family | None]


class Models:
    def __init__(
        self,
        workspace: Workspace,
        release: str | None,
        loader: Loader | None = None,
        remote_reader: RemoteReader | None = None,
    ) -> None:
        self.workspace = workspace
        self._release = release
        self._loader = loader
        self._remote_reader = remote_reader
        self._recorded = lru_cache(maxsize=_REMEMBERED)(self._record)

    def of(self, document: Document, release: str | None = None) -> list[Attention]:
        """Return them as the user's release of transformers would build them, unless another is named."""
        pin = None if release else self.pin_of(document)
        found, reads = self._recorded(document, release or (pin.release if pin else self._release))
        self.workspace.replay(reads)
        return list(found)

    def forget(self) -> None:
        """Let go of the documents that were resolved. One from Python code holds all that was followed."""
        self._recorded.cache_clear()

    def unjudged(self, documents: Sequence[Document]) -> list[Key]:
        """Return the head counts that one file's documents set, and that no rule can judge."""
        if not (
            own := [one for one in documents if one.format != "json" or not _is_saved(one, self._release)]
        ):
            return []
        from headlint.geometry import project

        return list(project.unjudged(own, self.of))

    def pin(self, disk: Path) -> Pin | None:
        """Return the versions of transformers that a file's project allows, unless the settings name one."""
        return None if self._release else pin_for(self.workspace, disk)

    def release(self, disk: Path) -> str | None:
        """Return the measured release of transformers that serves a file; None means the newest."""
        return pin.release if (pin := self.pin(disk)) else self._release

    def pin_of(self, document: Document) -> Pin | None:
        """Return the pin that picks an older release for a document. That release must know its family."""
        pin, model_type = self.pin(document.file.disk), document.data.get("model_type")
        if not pin or (pinned := table.load(pin.release)) is table.load():
            return None
        return pin if pinned.family(model_type) or not table.load().family(model_type) else None

    def _record(self, document: Document, release: str | None) -> tuple[list[Attention], Reads]:
        with self.workspace.recording() as reads:
            return self._resolve(document, release), reads

    def _resolve(self, document: Document, release: str | None) -> list[Attention]:
        references = document.data.get("auto_map")
        if self._remote_reader and isinstance(references, dict) and document.format == "json":
            renamed = self._remote_reader(references, document.file.disk.parent)
            if renamed and (family := table.load(release).family(renamed.name)):
                document = LoadedDocument(**{**vars(document), "family": family})
        is_saved = document.format == "json" and _is_saved(document, release)
        is_followed = document.format == "python" and not isinstance(document, ConfigInCode)
        if not self._loader or is_saved or is_followed:
            return resolve(document, release)
        from headlint.geometry import project

        return project.geometries(self.workspace, document, partial(resolve, release=release), self._loader)


def _is_saved(document: Document, release: str | None) -> bool:
    """A project's own recipe may have a `model_type` too, which transformers does not know."""
    marks = _SAVED_BY_A_LIBRARY & document.data.keys()
    if marks != {"model_type"} or document.file.disk.name == "config.json":
        return bool(marks)
    return table.load(release).family(document.data["model_type"]) is not None
