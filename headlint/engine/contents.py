"""What the files of a workspace hold for the rules to look at."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from headlint.core.document import Document
from headlint.core.errors import not_checked
from headlint.core.settings import Settings
from headlint.core.text import Span
from headlint.engine.formats import format_of
from headlint.geometry.family import Family
from headlint.geometry.models import Models
from headlint.launch.calls import Call, loads_adapter
from headlint.source.site import Site
from headlint.workspace.files import Workspace

if TYPE_CHECKING:
    from headlint.geometry.joined import Built, Request
    from headlint.source.bindings.loaders import Loaders
    from headlint.source.reader import SourceReader


class Contents(NamedTuple):
    documents: Sequence[Document] = ()
    sites: Sequence[Site] = ()
    # The comments that mention headlint, each from its `#`.
    comments: Sequence[Span] = ()
    # Calls that may start an engine. `Reader.read` adds the arguments of those that do to `documents`.
    calls: Sequence[Call] = ()
    # Code that was not followed to its end, each with the reason.
    gaps: Sequence[tuple[Span, str]] = ()
    # The calls in which an attention's shapes were lost. They are listed, and are no findings.
    lost: Sequence[tuple[Span, str]] = ()

    def plus(self, other: Contents) -> Contents:
        fields: list[Any] = [[*own, *more] for own, more in zip(self, other, strict=True)]
        return Contents(*fields)


class Reader:
    def __init__(self, workspace: Workspace, settings: Settings, *, whole_program: bool = False) -> None:
        """`whole_program` takes in the side effects of Python modules that are imported and not followed."""
        self.whole_program = whole_program
        self.workspace = workspace
        self.settings = settings
        self.models = Models(workspace, settings.transformers_version, self._load, self._read_remote)

    def read(self, disk: Path) -> Contents:
        """Empty for a file that has nothing to do with attention. Raises `Unreadable`."""
        try:
            held = self._read(disk)
        except (RecursionError, MemoryError):
            raise not_checked(disk, "it is too large or too deeply nested") from None
        if not held.calls:
            return held
        from headlint.launch.forms import with_calls

        adapters = [call.arguments for call in held.calls if loads_adapter(call.name)]
        return held._replace(documents=[*with_calls(held.documents, held.calls), *adapters])

    def index(self, disk: Path) -> None:
        """Bring a Python file into the project index ahead of its check, which reports any failure."""
        with suppress(Exception), self.workspace.unrecorded():
            if disk.suffix == ".py":
                self._source.entry_points(disk)

    def sound_models(self, request: Request) -> Iterable[Built]:
        """Return each sound attention that any of the project's code builds with the requested key."""
        return self._loaders.sound_models(request) if self._has_code(request.near) else ()

    def _read(self, disk: Path) -> Contents:
        if not (format := format_of(self.workspace, disk.parent, disk.name)):
            if self.workspace.is_folder(disk):
                raise not_checked(disk, "the folder cannot be listed")
            return Contents()
        held = self._read_python(disk) if format.python else Contents()
        if format.read:
            documents, comments = format.read(self.workspace, disk)
            held = held.plus(Contents(documents, comments=comments))
        if format.commands:
            from headlint.launch import files

            documents, comments = files.read(self.workspace, disk, format.commands)
            held = held.plus(Contents(documents, comments=comments))
        return held

    @cached_property
    def _source(self) -> SourceReader:
        from headlint.source.reader import SourceReader

        return SourceReader(self.models, self.settings, whole_program=self.whole_program)

    def _read_python(self, disk: Path) -> Contents:
        from headlint.geometry.project import with_configs
        from headlint.readers import python_configs

        held = Contents(**self._source.read(disk)._asdict())
        if disk.suffix != ".py" or self.workspace.is_test(disk):
            return held
        configs = self.workspace.parsed(python_configs.read, disk)
        return (
            held._replace(documents=with_configs(held.documents, configs, self.models.of))
            if configs
            else held
        )

    def _load(self, request: Request) -> Sequence[Built]:
        return self._loaders.load(request) if self._has_code(request.near) else ()

    def _has_code(self, near: Path) -> bool:
        workspace = self.workspace
        is_own = not workspace.is_mounted(near) and workspace.inside(near)
        return is_own and workspace.ask(_has_python, workspace.root(near))

    @cached_property
    def _loaders(self) -> Loaders:
        from headlint.source.bindings.loaders import Loaders

        return Loaders(self.workspace, self._source.environment, self.whole_program)

    def _read_remote(self, references: Mapping[str, str], near: Path) -> Family | None:
        if not any(name.endswith(".py") for name in self.workspace.names(near)):
            return None
        from headlint.source.targets import renamed_family

        return renamed_family(self._source.environment(near), references, near)


def _has_python(workspace: Workspace, root: Path) -> bool:
    return any(disk.name.endswith(".py") for disk in workspace.files(root))
