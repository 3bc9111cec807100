"""Finds the weights of a geometry. Every run asks, so the rest is imported only when there are some."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from headlint.geometry.attention import Attention
from headlint.weights import files
from headlint.workspace.files import Workspace

if TYPE_CHECKING:
    from headlint.weights.fit import Weights as Weights
    from headlint.weights.towers import SavedTower


def saved_for(workspace: Workspace, attention: Attention) -> Weights | None:
    """None if no saved layers can be told to be this geometry's. Raises `Unreadable`."""
    config = attention.document.file.disk
    if not files.has_checkpoint(config.name) or not (towers := workspace.parsed(_towers_beside, config)):
        return None
    from headlint.weights.pairing import weights_of

    return weights_of(attention, towers)


def _towers_beside(workspace: Workspace, config: Path) -> list[SavedTower]:
    names = [name for name in workspace.names(config.parent) if ".safetensors" in name]
    if not names or not (entry := files.checkpoint(config.name, names)):
        return []
    from headlint.weights.checkpoint import tensors_in
    from headlint.weights.towers import towers_of

    return towers_of(entry, tensors_in(workspace, config.parent / entry))
