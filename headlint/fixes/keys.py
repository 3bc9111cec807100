"""From changes to keys to edits of the text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from headlint.core.document import Change, Document, Edit, Key, Place
from headlint.core.text import Span
from headlint.fixes.edits import Uneditable, clash, in_order
from headlint.fixes.layout import Container
from headlint.fixes.spelling import spelled

_ASSIGNMENT = re.compile(r"[ \t]*[:=][ \t]*")


def edits_for(document: Document, changes: Sequence[Change]) -> tuple[Edit, ...]:
    """Raises `Uneditable`."""
    try:
        editor = _Editor(document.changed(changes))
    except (LookupError, TypeError, ValueError):  # A plugin can ask to remove a key that is not there.
        raise Uneditable from None
    for change in changes:
        editor.take(Key(document, change.key.path), change)
    edits = in_order(editor.finish())
    # A config that the code loads was not judged on its own, so it is not this document's to change.
    if not edits or clash(edits) or any(edit.span.file.disk != document.file.disk for edit in edits):
        raise Uneditable
    return tuple(edits)


@dataclass
class _Membership:
    removed: list[Place] = field(default_factory=list)
    added: dict[str | int, Any] = field(default_factory=dict)


class _Editor:
    def __init__(self, wanted: Document) -> None:
        self._wanted = wanted
        self._edits: list[Edit] = []
        self._parents: dict[Key, _Membership] = {}

    def take(self, key: Key, change: Change) -> None:
        if not key.path or not _is_editable(key):
            raise Uneditable
        if key.document.format == "command" and type(change.value) is not int:
            raise Uneditable
        if change.action == "set":
            while not key.written and not isinstance(key.parent.value, dict | list):
                key = key.parent
            self._set(key, Key(self._wanted, key.path).value)
        elif not (places := key.places):
            raise Uneditable
        elif change.action == "rename":
            self._edits += [_renamed(place.name, key.name, change.value) for place in places]
        elif change.action == "remove":
            self._parent_of(key).removed += places
        elif all(_is_bare(place.value) for place in places[:-1]):
            self._parent_of(key).removed += places[:-1]
        else:
            raise Uneditable

    def finish(self) -> Iterator[Edit]:
        yield from self._edits
        for parent, membership in self._parents.items():
            container = _container(parent)
            removed = [_member_at(container, place) for place in membership.removed]
            model = _neighbour(parent, container)
            added = [_member(parent, container, model, *item) for item in membership.added.items()]
            beside = container.members[-1] if container.members and not container.block else None
            if model and added:
                beside = _member_at(container, model)
            yield from container.edits(removed, added, beside)

    def _parent_of(self, key: Key) -> _Membership:
        return self._parents.setdefault(key.parent, _Membership())

    def _set(self, key: Key, value: Any) -> None:
        old = key.value
        if not key.written:
            self._parent_of(key).added[key.path[-1]] = value
        elif key.document.format != "python" and type(old) is type(value) is list and old and value:
            # Item by item, which keeps the list's layout and comments.
            for index, item in enumerate(value):
                if repr(key[index].value) != repr(item):
                    self._set(key[index], item)
            for index in range(len(value), len(old)):
                self.take(key[index], Change(key[index], "remove"))
        else:
            self._edits.append(_replaced(key, value))


def _is_bare(value: Span) -> bool:
    """Whether the text holds no keys and no comments, which someone may want though nothing reads them."""
    return not {":", "#"} & set(value.text)


def _is_editable(key: Key) -> bool:
    editable = getattr(key.document.locator, "editable", None)
    return editable is None or bool(editable(key.path))


def _replaced(key: Key, value: Any) -> Edit:
    if not key.places or not _is_editable(key):
        raise Uneditable
    span, format = key.span, key.document.format
    if format == "python":
        # One constant can feed two keys.
        if not _is_literal(span, key.value) or sum(other.span == span for other in key.parent) > 1:
            raise Uneditable
        if isinstance(value, list) and span.text.startswith("("):
            return Edit(span, repr(tuple(value)))
    elif format == "yaml" and span.line != span.end_line:
        raise Uneditable
    return Edit(span, spelled(value, format, span.text))


def _is_literal(span: Span, value: Any) -> bool:
    if type(value) is int and span.text == str(value):  # Nearly always, and libcst is slow to import.
        return True
    from headlint.fixes.python import spells

    return spells(span, value)


def _renamed(name: Span, old: str, new: str) -> Edit:
    if name.text.strip("'\"") != old or not re.fullmatch(r"[\w-]+", new):
        raise Uneditable
    return Edit(name, name.text.replace(old, new))


def _container(parent: Key) -> Container:
    span, format = parent.span, parent.document.format
    if not parent.places:
        raise Uneditable
    if format == "python":
        from headlint.fixes.python import members

        return Container(span, members(span), "call" if span.text.endswith(")") else "brackets")
    found = [Span(span.file, name.start, value.end) for child in parent for name, value in child.places]
    # A merged key is written somewhere else.
    found = sorted((one for one in found if span.start <= one.start < span.end), key=lambda one: one.start)
    if span.text.startswith(("{", "[")):
        return Container(span, found, "brackets")
    if isinstance(parent.value, list):
        return Container(span, found, "block list")
    return Container(span, [one for one in found if one.column == span.column], "block mapping")


def _member_at(container: Container, place: Place) -> Span:
    for member in container.members:
        if member.start <= place.name.start < member.end and place.name.file.disk == member.file.disk:
            # Removing a positional argument would shift the ones after it.
            if container.style == "call" and not re.match(r"\w+\s*=", member.text):
                raise Uneditable
            return member
    raise Uneditable


def _neighbour(parent: Key, container: Container) -> Place | None:
    """The member that new ones follow: one about heads if there is one, where a reviewer will be looking."""
    starts = {member.start for member in container.members}
    candidates: list[tuple[bool, int, Place]] = []
    for child in parent:
        for place in child.places:
            if place.name.start not in starts or place.name.file.disk != container.span.file.disk:
                continue
            if isinstance(parent.value, list):
                candidates.append((False, place.name.start, place))
            elif place.name != place.value and place.name.line == place.value.end_line:
                candidates.append(("head" in child.name.lower(), place.name.start, place))
    return max(candidates, key=lambda found: found[:2])[2] if candidates else None


def _member(parent: Key, container: Container, model: Place | None, step: str | int, value: Any) -> str:
    format = parent.document.format
    text = spelled(value, format, model.value.text if model else "")
    if isinstance(step, int):
        return text
    is_call = container.style == "call"
    if is_call and not step.isidentifier():
        raise Uneditable
    bare = is_call or (format == "toml" and step.isascii() and step.isidentifier())
    name = step if bare else spelled(step, format, model.name.text if model else "")
    sign = _ASSIGNMENT.match(model.name.file.text, model.name.end) if model and format != "yaml" else None
    usual = "=" if is_call else " = " if format == "toml" else ": "
    return f"{name}{sign[0] if sign else usual}{text}"
