"""The shapes of the tensors in a file, for an editor to show. A check never imports this module."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from headlint.core.settings import Settings
from headlint.core.text import Span
from headlint.geometry.models import Models
from headlint.readers.python_syntax import walk
from headlint.source import records, sequences
from headlint.source.events import Log
from headlint.source.judges import wording
from headlint.source.judges.evidence import Evidence
from headlint.source.reader import SourceReader
from headlint.source.shapes import guesses, ops
from headlint.source.syntax.pieces import Located
from headlint.source.values import At, Items, Value
from headlint.workspace.files import Workspace

# An expression that is run with several models shows this many of its shapes.
_MOST_SHAPES = 3


def tensor_shapes(workspace: Workspace, settings: Settings, disk: Path) -> list[tuple[Span, str]]:
    """Return each tensor expression and assigned name with its shape, the shortest span first."""
    seen = _Shapes(disk=disk)
    seen.observer = seen.see
    SourceReader(Models(workspace, settings.transformers_version), settings).read(disk, seen)
    found = [(span, " or ".join(list(texts)[:_MOST_SHAPES])) for span, texts in seen.texts.items()]
    return sorted(found, key=lambda one: (one[0].end - one[0].start, one[0].start))


@dataclass(kw_only=True)
class _Shapes(Evidence):
    """Values are put into words when their run ends, since a later layer may tell the size of an input."""

    disk: Path
    texts: dict[Span, dict[str, None]] = field(default_factory=dict)
    _values: list[tuple[At, Value]] = field(default_factory=list)
    _targets: dict[ast.AST, dict[ast.AST, Sequence[ast.expr]]] = field(default_factory=dict)

    def see(self, at: At, value: Value) -> None:
        if at.frame.module.disk == self.disk:
            self._values.append((at, value))

    def observe(self, log: Log) -> None:
        super().observe(log)
        words, trusted = wording.axis_words(log), guesses.confirmed(log)
        for at, value in self._values:
            places = [at.node, *self._targets_in(at).get(at.node, ())]
            for node, one in (pair for place in places for pair in _unpacked(place, value)):
                tensor = ops.as_tensor(one)
                text = wording.shape(tensor.dims, words, is_open=bool(tensor.lead))
                if any(map(str.isalnum, text)) and guesses.behind(log, *tensor.dims) <= trusted:
                    outside = [model for model in records.behind(*tensor.dims) if model.origin != "paired"]
                    text += f" with {outside[0].name}" if outside else ""
                    self.texts.setdefault(at.frame.piece.span(node), {})[text] = None
        self._values.clear()

    def _targets_in(self, at: At) -> dict[ast.AST, Sequence[ast.expr]]:
        """Return the targets of the assignments around a node, by the expression that they are given."""
        body = at.frame.function.node if at.frame.function else at.frame.piece.tree
        if body not in self._targets:
            assignments = (node for node in walk(body) if isinstance(node, ast.Assign))
            self._targets[body] = {node.value: node.targets for node in assignments}
        return self._targets[body]


def _unpacked(node: Located, value: Value) -> Iterator[tuple[Located, Value]]:
    if isinstance(node, (ast.Tuple, ast.List)):
        items = sequences.exactly(value) if isinstance(value, Items) else None
        for target, item in zip(node.elts, items or (), strict=False):
            yield from _unpacked(target, item)
    elif ops.is_tensor(value):
        yield node, value
