"""Reads a Python file or a notebook: the geometry that it writes, and where it misuses a model's numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from headlint.core.document import Document
from headlint.core.settings import Settings
from headlint.core.text import Span
from headlint.geometry.models import Models
from headlint.launch.calls import Call
from headlint.launch.lookup import Lookup
from headlint.source.analysis import Analysis, Result
from headlint.source.bindings import pairing
from headlint.source.bindings.environment import Environment
from headlint.source.bindings.panel import Panel
from headlint.source.comparison import against_panel
from headlint.source.index import reach, summary
from headlint.source.judges import documents, resized
from headlint.source.judges.evidence import Evidence
from headlint.source.project import Project
from headlint.source.side_effects import Program
from headlint.source.site import Site
from headlint.source.syntax import sources
from headlint.source.syntax.depth import deep_recursion
from headlint.source.syntax.pieces import Piece


class Followed(NamedTuple):
    documents: Sequence[Document] = ()
    sites: Sequence[Site] = ()
    comments: Sequence[Span] = ()
    calls: Sequence[Call] = ()
    gaps: Sequence[tuple[Span, str]] = ()
    lost: Sequence[tuple[Span, str]] = ()


class SourceReader:
    def __init__(self, models: Models, settings: Settings, *, whole_program: bool = False) -> None:
        self._whole_program = whole_program
        self._models = models
        self._settings = settings

    def environment(self, disk: Path) -> Environment:
        """Return a fresh environment for the code at `disk`, with no config bound."""
        workspace, settings = self._models.workspace, self._settings
        pin = self._models.pin(disk)
        is_5 = pin.means(5) if pin else (settings.transformers_version or "").startswith("5")
        program = Program(workspace, disk) if self._whole_program else None
        project = Project(workspace, self._models.release(disk), program, requires_version_5=is_5)
        return Environment(project, self._models, Panel(workspace, settings, pin), settings.root)

    def entry_points(self, disk: Path) -> list[str]:
        workspace = self._models.workspace
        with deep_recursion():
            workspace.summary(summary.summarise, disk)  # This raises if the file is broken.
            return workspace.ask(reach.entry_points, disk)

    def read(self, disk: Path, evidence: Evidence | None = None) -> Followed:
        workspace = self._models.workspace
        with deep_recursion():
            starts, source = self.entry_points(disk), sources.read(workspace, disk)
            gaps = dict.fromkeys(source.unparsed, "this cell is not valid Python")
            if not starts or not source.pieces:
                return Followed(comments=source.comments("headlint"), gaps=list(gaps.items()))
            evidence = evidence or Evidence()
            passes = self._passes(disk, source.pieces, starts, evidence)
            first = passes[0]
            sites = [site for one in passes for site in _own(one.results)]
            sites += () if workspace.is_test(disk) else against_panel(first)
            lookup = Lookup(workspace, self._settings)
            sites += (site for one in first.loadings for site in resized.judge(one, lookup, self._models))
            gaps |= first.gaps
            written = documents.written_in(disk, evidence)
            reached = {one.span.file.disk for one in sites} | {one.file.disk for one in written}
            comments = source.comments("headlint")
            for other in sorted(one for one in reached - {disk} if one.suffix == ".py"):
                comments += sources.read(workspace, other).comments("headlint")
            return Followed(
                written, _once_each(sites), comments, first.calls, list(gaps.items()), evidence.losses.found()
            )

    def _passes(
        self, disk: Path, pieces: Sequence[Piece], starts: list[str], evidence: Evidence
    ) -> list[Analysis]:
        """Follow the file with each config that it is paired with."""
        workspace, unbound, passes = self._models.workspace, self.environment(disk), []
        # A test runs the project's code itself, often with odd numbers, so only its own code is judged.
        unbound.project.follows_imports = not workspace.is_test(disk)
        named = pairing.named_configs(workspace, disk, self._settings)
        paired: Sequence[Document | None] = named or pairing.nearby_configs(workspace, disk)
        for config in paired or [None]:
            environment = replace(unbound, paired=config, is_named=bool(named), built={}, patched={})
            passes.append(Analysis(disk, pieces, starts, environment, evidence))
            passes[-1].run()
        return passes


def _own(results: Sequence[Result]) -> Iterator[Site]:
    return (site for one in results for site in one.sites if site.origin == "paired")


def _once_each(sites: Sequence[Site]) -> list[Site]:
    """The gravest for each place, and of those the first."""
    kept: dict[object, Site] = {}
    for site in sites:
        place = site.span.path, site.span.start, site.use
        if place not in kept or not kept[place].severity.reaches(site.severity):
            kept[place] = site
    return list(kept.values())
