"""Tells a default, which may never be used as it is written, from a model's own number."""

from __future__ import annotations

from headlint.core.document import ConfigInCode
from headlint.engine.contents import Reader
from headlint.geometry.attention import Attention
from headlint.geometry.family import LoadedDocument


def is_overridden(reader: Reader, attention: Attention) -> bool:
    """Return whether other code, a recipe or a command may change its numbers first."""
    document = attention.document
    if document.format == "command":
        return _is_completed_by_a_caller(reader, attention)
    if isinstance(document, ConfigInCode):
        return _is_set_elsewhere(reader, attention)
    return isinstance(document, LoadedDocument) and document.is_overridden


def _is_completed_by_a_caller(reader: Reader, attention: Attention) -> bool:
    """A wrapper may leave the width to the arguments that it passes on."""
    from headlint.geometry import joined, other_layers

    width, script = attention.width, attention.document.file.disk
    if not width or width.written or not joined.is_own(attention):
        return False
    return other_layers.is_passed_to(reader.workspace, script, width.key.name)


def _is_set_elsewhere(reader: Reader, attention: Attention) -> bool:
    from headlint.geometry import other_layers
    from headlint.readers.python_configs import FLAGS
    from headlint.source.index import overrides

    workspace, module = reader.workspace, attention.document.file.disk
    workspace.mark("imports")
    if not reader.whole_program or not (keys := attention.sizing_keys):
        return False
    if any(workspace.ask(overrides.is_overridden, module, key.name.partition("[")[0]) for key in keys):
        return True
    # A script with no flags runs on its parser's defaults.
    return keys[0].path[0] != FLAGS and bool(other_layers.setting(workspace, keys))
