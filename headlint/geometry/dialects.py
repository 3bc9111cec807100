"""Recognises the configs of training frameworks."""

from headlint.geometry.family import Family
from headlint.readers.document import Document, Key


def blocks(document: Document) -> list[tuple[Key, Family | None]] | None:
    """The only models in a recognised recipe, or None to look for models in the usual way."""
    return None
