"""Conversion between abstract values and the Python constants that they stand for."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from headlint.source import sizes
from headlint.source.values import At, Items, Null, Size, Unknown, Value

_LONGEST_TEXT = 500
_MOST_ITEMS = 256
_DEEPEST = 4
# It starts the encoding of a key that is not a string.
_MARK = "\0"


class NotConstant(ValueError):
    pass


def to_python(value: object, depth: int = 0) -> Any:
    """Return the constant, or raise `NotConstant`."""
    if value is None or isinstance(value, (str, bool, Null)):
        return None if isinstance(value, Null) else value
    if isinstance(value, Size) and (number := sizes.number(value)) is not None:
        return number
    if isinstance(value, Items) and value.kind in ("tuple", "list") and depth < _DEEPEST:
        items = [to_python(one, depth + 1) for one in value.items]
        return items if value.kind == "list" else tuple(items)
    raise NotConstant


def from_python(value: object, at: At | None = None) -> Value:
    if value is None or isinstance(value, bool) or (isinstance(value, str) and len(value) < _LONGEST_TEXT):
        return value
    if isinstance(value, (int, float)) and abs(value) < 2**63:
        return Size(value, "symbol", at=at)
    if isinstance(value, (tuple, list)) and len(value) <= _MOST_ITEMS:
        return Items(tuple(from_python(one, at) for one in value), "list" if type(value) is list else "tuple")
    return Unknown()


def folded(function: Callable[..., object], at: At, /, *given: Value, **named: Value) -> Value:
    """Return what one of Python's own pure functions gives, if all its arguments are constants."""
    try:
        keywords = {key: to_python(value) for key, value in named.items()}
        return from_python(function(*map(to_python, given), **keywords), at)
    except (ValueError, TypeError, ArithmeticError, LookupError, AttributeError):
        return Unknown()


def key_of(value: object) -> str | None:
    """Return the string under which a dict holds this key, or None if the key is not known."""
    if isinstance(value, str):
        return None if value.startswith(_MARK) else value
    try:
        return _MARK + repr(_normal(to_python(value)))
    except NotConstant:
        return None


def _normal(key: object) -> object:
    """Keys that are equal, such as 1, 1.0 and True, are one key."""
    if isinstance(key, tuple):
        return tuple(map(_normal, key))
    return int(key) if isinstance(key, (int, float)) and key == int(key) else key


def from_key(key: str) -> Value:
    return from_python(ast.literal_eval(key[1:])) if isinstance(key, str) and key.startswith(_MARK) else key
