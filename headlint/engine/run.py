"""A whole run: from paths to sorted findings, or to the geometries in them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from headlint.engine import contents, workers
from headlint.engine.checker import Checker
from headlint.engine.context import Context
from headlint.engine.diagnostic import Diagnostic, in_order
from headlint.engine.discovery import discover
from headlint.engine.settings import Settings
from headlint.geometry import table
from headlint.geometry.attention import Attention
from headlint.geometry.resolve import resolve
from headlint.kernels.backing import measure_for_check
from headlint.readers.text import Unreadable
from headlint.source.pairing import companions


def check(paths: Sequence[str], settings: Settings) -> list[Diagnostic]:
    table.load(settings.transformers_version)  # An unknown release is refused even if no file needs it.
    if settings.targets or settings.gpu or settings.dtype:
        from headlint.kernels.plan import validate

        validate(settings)
    with _on_disk(paths) as local:
        files = discover(local, settings)
        files = list(dict.fromkeys([*files, *companions(files, settings)]))
        if not (settings.base or settings.new_only):
            return check_files(files, settings)
        from headlint.engine.base import check_against_base

        return check_against_base(files, settings, check_files)


def check_files(files: list[Path], settings: Settings) -> list[Diagnostic]:
    measurements = measure_for_check(settings, lambda: _geometries(files, settings)[0])
    checker = Checker(settings, Context(settings, measurements))
    return in_order(workers.check_all(files, checker.check))


def inspect(paths: Sequence[str], settings: Settings) -> tuple[list[Attention], list[Unreadable]]:
    """The geometries under `paths`, and the files that could not be read."""
    with _on_disk(paths) as local:
        return _geometries(discover(local, settings), settings)


def _geometries(files: list[Path], settings: Settings) -> tuple[list[Attention], list[Unreadable]]:
    found, unreadable = [], []
    for file in files:
        try:
            for document in contents.read(file, settings).documents:
                found += resolve(document, settings.transformers_version)
        except Unreadable as error:
            unreadable.append(error)
    return found, unreadable


@contextmanager
def _on_disk(paths: Sequence[str]) -> Iterator[Sequence[str]]:
    if any(path.startswith("hf://") for path in paths):
        from headlint.engine.hub import fetched

        with fetched(paths) as local:
            yield local
    else:
        yield paths
