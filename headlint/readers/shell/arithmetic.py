"""`$(( ))`: whole numbers of 64 bits with C's operators. None is a number that is not known."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable

from headlint.readers.shell.variables import Variables
from headlint.readers.traced import OPAQUE, Text

_TOKEN = re.compile(r"\d[\w#]*|\w+|\+\+|--|\*\*|&&|\|\||(?:<<|>>|[-+*/%<>=!&|^])=?|\S")
_LONGEST = 200


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


# From the loosest to the tightest.
_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda left, right: bool(left or right)},
    {"&&": lambda left, right: bool(left and right)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda left, right: left << right % 64, ">>": lambda left, right: left >> right % 64},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _quotient, "%": lambda left, right: left - right * _quotient(left, right)},
    {"**": lambda left, right: pow(left, abs(right), 1 << 64)},
)
_BINARY = {sign: (level, apply) for level, signs in enumerate(_LEVELS) for sign, apply in signs.items()}
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "!": operator.not_,
    "~": operator.invert,
}


def evaluate(expression: Text, variables: Variables) -> int | None:
    """`expression` has had its `$` expansions done. Assignments in it change `variables`."""
    chars = expression.chars if expression.certain else OPAQUE
    tokens = _TOKEN.findall(chars)
    try:
        return _Evaluation(tokens, expression, variables).whole() if 0 < len(tokens) < _LONGEST else None
    except (IndexError, ValueError):
        return None


def _combined(sign: str, left: int | None, right: int | None) -> int | None:
    if left is None or right is None or (sign in "/%" and not right):
        return None
    return (int(_BINARY[sign][1](left, right)) + (1 << 63)) % (1 << 64) - (1 << 63)


def _number(token: str) -> int | None:
    base, _, digits = token.strip().rpartition("#")
    try:
        return int(digits[:40], int(base) if base else 8 if re.match(r"-?0\d", digits) else 0)
    except ValueError:
        return None


class _Evaluation:
    def __init__(self, tokens: list[str], expression: Text, variables: Variables) -> None:
        self._tokens = ["", "", *reversed(tokens)]
        self._expression = expression
        self._variables = variables

    def whole(self) -> int | None:
        value = self._assignment()
        while self._take(","):
            value = self._assignment()
        return None if self._tokens[-1] else value

    def _take(self, *signs: str) -> str:
        return self._tokens.pop() if self._tokens[-1] in signs else ""

    def _assignment(self) -> int | None:
        name, sign = self._tokens[-1], self._tokens[-2]
        if name.isidentifier() and sign.endswith("=") and sign not in _BINARY:
            del self._tokens[-2:]
            value = self._assignment()
            return self._store(name, value if sign == "=" else _combined(sign[:-1], self._load(name), value))
        condition = self._binary(0)
        if not self._take("?"):
            return condition
        first = self._assignment()
        self._take(":")
        second = self._assignment()
        return None if condition is None else first if condition else second

    def _binary(self, loosest: int) -> int | None:
        value = self._operand()
        while (sign := self._tokens[-1]) in _BINARY and (level := _BINARY[sign][0]) >= loosest:
            self._tokens.pop()
            value = _combined(sign, value, self._binary(level + (sign != "**")))
        return value

    def _operand(self) -> int | None:
        token = self._tokens.pop()
        if token in _UNARY:
            value = self._operand()
            return None if value is None else int(_UNARY[token](value))
        if token in ("++", "--"):
            name = self._tokens.pop()
            return self._store(name, _combined(token[0], self._load(name), 1))
        if token == "(":
            value = self._assignment()
            return value if self._take(")") else None
        if not token.isidentifier():
            return _number(token)
        value = self._load(token)
        if step := self._take("++", "--"):
            self._store(token, _combined(step[0], value, 1))
        return value

    def _load(self, name: str) -> int | None:
        text = self._variables.get(name)
        return _number(text.known or "") if text else None

    def _store(self, name: str, value: int | None) -> int | None:
        self._variables.set(name, self._expression.becomes(OPAQUE if value is None else str(value)))
        return value
