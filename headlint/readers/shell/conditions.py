"""`[ ]` and `[[ ]]`. None is an outcome that depends on the machine or on the caller."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from headlint.readers.shell.expansion import Expander
from headlint.readers.traced import LOST, OUTSIDE, UNKNOWN_MARK, Text

Truth = bool | None

_COMPARISONS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def negated(truth: Truth) -> Truth:
    return None if truth is None else not truth


def any_of(truths: Sequence[Truth]) -> Truth:
    return True if True in truths else None if None in truths else False


def matches(value: Text, pattern: str | None) -> Truth:
    if pattern == "*":
        return True
    return None if value.known is None or pattern is None else fnmatchcase(value.chars, pattern)


def decide(words: Sequence[Text], expander: Expander, exists: Callable[[Text], bool], globs: bool) -> Truth:
    """`words` are as written. With `globs`, as in `[[ ]]`, the right of `==` is a pattern."""
    with expander.allowance.nested():
        for signs in (("||", "-o"), ("&&", "-a")):
            if len(parts := _parts(words, signs)) > 1:
                truths = [decide(part, expander, exists, globs) for part in parts]
                return any_of(truths) if "||" in signs else negated(any_of([*map(negated, truths)]))
        match [word.chars for word in words]:
            case ["!", _, *_]:
                return negated(decide(words[1:], expander, exists, globs))
            case ["(" | "\\(", *_, ")" | "\\)"]:
                return decide(words[1:-1], expander, exists, globs)
            case [_] | ["-n", _]:
                return _filled(expander.string(words[-1]))
            case ["-z", _]:
                return negated(_filled(expander.string(words[1])))
            case ["-f" | "-e" | "-r", _]:
                return exists(expander.string(words[1])) or None
            case [_, "=" | "==" | "!=" as sign, _]:
                left = expander.string(words[0])
                same = (
                    matches(left, expander.pattern(words[2]))
                    if globs
                    else _equal(left, expander.string(words[2]))
                )
                return negated(same) if sign == "!=" else same
            case [_, sign, _] if sign in _COMPARISONS:
                numbers = expander.number(words[0]), expander.number(words[2])
                return None if None in numbers else bool(_COMPARISONS[sign](*numbers))
        return None


def _parts(words: Sequence[Text], signs: tuple[str, str]) -> list[list[Text]]:
    parts: list[list[Text]] = [[]]
    depth = 0
    for word in words:
        depth += (word.chars in ("(", "\\(")) - (word.chars in (")", "\\)"))
        if depth == 0 and word.chars in signs and parts[-1]:
            parts.append([])
        else:
            parts[-1].append(word)
    return parts


def _filled(value: Text) -> Truth:
    """To test for a variable from outside and then set it is to give it a default, as `${x:-a}` does."""
    if not value.certain or LOST in value.chars:
        return None
    return True if UNKNOWN_MARK.sub("", value.chars) else None if value.chars.strip(OUTSIDE) else False


def _equal(left: Text, right: Text) -> Truth:
    if not left or not right:
        return negated(_filled(left + right))
    return None if left.known is None or right.known is None else left.chars == right.chars
