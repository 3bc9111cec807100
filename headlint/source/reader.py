"""Reads a Python file: the geometry that it writes, and the sites where it uses a model's numbers."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from headlint.core.document import Document
from headlint.core.settings import Settings
from headlint.core.text import Span
from headlint.source import documents, entries, pairing, parsing, stale
from headlint.source.frames import Analysis
from headlint.source.site import Site
from headlint.workspace.files import Workspace

Read = tuple[Sequence[Document], Sequence[Site], Sequence[Span]]


def read(workspace: Workspace, disk: Path, settings: Settings) -> Read:
    with _collector_off():
        try:
            return _analyse(workspace, disk, settings, whole=False)
        except parsing.NeedsWholeParse:
            return _analyse(workspace, disk, settings, whole=True)


def _analyse(workspace: Workspace, disk: Path, settings: Settings, *, whole: bool) -> Read:
    source = parsing.load(workspace, disk, whole=whole)
    if source is None:
        return (), (), ()
    named = pairing.named_configs(workspace, disk, settings)
    configs: Sequence[Document | None] = named or pairing.nearby_configs(workspace, disk)
    passes = [
        Analysis(
            workspace,
            source,
            config,
            settings.root,
            settings.transformers_version,
            bool(named),
            parses_whole=whole,
        )
        for config in configs or [None]
    ]
    for analysis in passes:
        entries.run(analysis)
    source.release()
    return (
        documents.written_in(passes[0]),
        [site for analysis in passes for site in (*analysis.sites.values(), *stale.sites(analysis))],
        source.comments("headlint"),
    )


@contextmanager
def _collector_off() -> Iterator[None]:
    """A syntax tree is many objects and no garbage. Scanning it again and again slows parsing by half."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
