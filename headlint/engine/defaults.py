"""Tells a default in Python, which may never be used as it is written, from a model's own number."""

from __future__ import annotations

from headlint.core.document import ConfigInCode
from headlint.engine.contents import Reader
from headlint.geometry.attention import Attention
from headlint.geometry.family import LoadedDocument


def is_overridden(reader: Reader, attention: Attention) -> bool:
    """Return whether other code, or a recipe that sets the same key, may change its numbers first."""
    document, workspace = attention.document, reader.workspace
    if not isinstance(document, ConfigInCode):
        return isinstance(document, LoadedDocument) and document.is_overridden
    from headlint.geometry.overlays import set_elsewhere
    from headlint.readers.python_configs import FLAGS
    from headlint.source.index import overrides

    workspace.mark("imports")
    if not reader.whole_program or not (keys := attention.sizing_keys):
        return False
    names = (key.name.partition("[")[0] for key in keys)
    if any(workspace.ask(overrides.is_overridden, document.file.disk, name) for name in names):
        return True
    # A script with no flags runs on its parser's defaults.
    return keys[0].path[0] != FLAGS and bool(set_elsewhere(workspace, keys))
