"""Reads a Python file: the geometry that it writes, and the sites where it uses a model's numbers."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from headlint.engine.contents import Contents
from headlint.engine.settings import Settings
from headlint.readers.document import Document
from headlint.readers.text import not_checked
from headlint.source import documents, entries, pairing, parsing, stale
from headlint.source.frames import Analysis


def read(disk: Path, settings: Settings) -> Contents:
    with _collector_off(), _faults_named(disk):
        try:
            return _analyse(disk, settings, whole=False)
        except parsing.NeedsWholeParse:
            return _analyse(disk, settings, whole=True)


def _analyse(disk: Path, settings: Settings, *, whole: bool) -> Contents:
    source = parsing.load(disk, whole=whole)
    if source is None:
        return Contents()
    named = pairing.named_configs(disk, settings)
    configs: Sequence[Document | None] = named or pairing.nearby_configs(disk)
    passes = [
        Analysis(
            source, config, settings.root, settings.transformers_version, bool(named), parses_whole=whole
        )
        for config in configs or [None]
    ]
    for analysis in passes:
        entries.run(analysis)
    source.release()
    return Contents(
        documents.written_in(passes[0]),
        [site for analysis in passes for site in (*analysis.sites.values(), *stale.sites(analysis))],
        source.comments("headlint"),
    )


@contextmanager
def _faults_named(disk: Path) -> Iterator[None]:
    """Code can be anything. If some of it trips the analysis, the other files are still checked."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise not_checked(disk, f"the analysis failed with {type(error).__name__}: {error}") from error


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
