"""Python's operators, on whatever is known of their operands."""

from __future__ import annotations

import ast
import operator
import re

from headlint.source import aliases, constants, sequences, sizes
from headlint.source.execution import Execution
from headlint.source.interpreter import branches, classes, effects, subscripts
from headlint.source.interpreter.subscripts import subscript
from headlint.source.shapes import ops
from headlint.source.values import (
    UNSET,
    At,
    Class,
    Dictionary,
    Function,
    Gap,
    Imported,
    Instance,
    Items,
    Null,
    Size,
    Tensor,
    Unknown,
    Value,
)

__all__ = ["subscript"]

SIGNS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Pow: "**", ast.MatMult: "@", ast.BitOr: "|", ast.BitAnd: "&", ast.BitXor: "^"},
    **{ast.LShift: "<<", ast.RShift: ">>"},
}
# The name of each operator's special method and of its function in `operator`.
_WORDS = "add sub mul truediv floordiv mod pow matmul or and xor lshift rshift"
_NAMES = dict(zip(SIGNS.values(), _WORDS.split(), strict=True))
_TESTS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"}
_LONGEST_TEXT = 500
# A format with a width like this could ask for a huge string.
WIDE_FORMAT = re.compile(r"\d{4}|\*")


def binary(run: Execution, sign: str, left: Value, right: Value, at: At) -> Value:
    if type(left) is Size and type(right) is Size and sign in sizes.OPERATORS:
        run.log.operands += (left, right)
        if sign in ("//", "%", "/"):
            run.log.divisions.append((left, right))
        elif sign == "*" and left.op == "//" and sizes.origin(left.parts[1]) is sizes.origin(right):
            # The number is rounded down to a multiple, on purpose.
            run.log.divisions = [pair for pair in run.log.divisions if pair != left.parts]
        return sizes.compute(sign, left, right, at=at)
    for one, other, name in ((left, right, f"__{_NAMES[sign]}__"), (right, left, f"__r{_NAMES[sign]}__")):
        if isinstance(one, Instance) and (found := run.special(one, name, at, other)) is not UNSET:
            return found
    if sign == "@":
        return ops.multiply(run, ops.as_tensor(left), ops.as_tensor(right), at)
    for operand in (left, right):
        if isinstance(operand, Null) and sign != "|" and not isinstance(left, str):
            run.lacks_value(at, operand)
            return Unknown()
    if isinstance(left, str) or isinstance(right, str):
        return _with_text(sign, left, right, at)
    if isinstance(left, Items) or isinstance(right, Items):
        return _with_items(sign, left, right)
    if isinstance(left, Dictionary) and sign == "|":
        made = subscripts.merged(run, at, left, right)
        made.record = left.record
        return made
    if ops.is_tensor(left) or ops.is_tensor(right):
        return ops.elementwise(run, sign, left, right, at)
    if aliases.is_shared(left) or aliases.is_shared(right):
        return aliases.maybe(Items((aliases.part_of(left), aliases.part_of(right))))
    if sign not in sizes.OPERATORS:
        is_huge = sign == "<<" and (sizes.whole(right) or 0) > 64
        return (
            Unknown()
            if is_huge
            else constants.folded(getattr(operator, f"__{_NAMES[sign]}__"), at, left, right)
        )
    # It may be a number, or a tensor that is being scaled.
    operands = ops.as_size(left), ops.as_size(right)
    run.log.operands += operands
    run.log.divisions += [operands] if sign in ("//", "%", "/") else []
    found = sizes.compute(sign, *operands, at=at)
    return (
        found if isinstance(left, (Size, bool)) and isinstance(right, (Size, bool)) else Unknown(size=found)
    )


def in_place(run: Execution, sign: str, left: Value, right: Value, at: At) -> Value:
    """Return the result of `left += right` and the like, which change a list, a set or a dict."""
    if (
        isinstance(left, Instance)
        and (found := run.special(left, f"__i{_NAMES[sign]}__", at, right)) is not UNSET
    ):
        return found
    if isinstance(left, Dictionary):
        subscripts.update(run, left, right, at)
    elif isinstance(left, Items) and left.kind in ("list", "layers", "set"):
        more = run.iterated(right, at)
        made = _with_items(sign, left, Items(more, left.kind) if sign == "+" else right)
        run.alter(
            left, "items", made.items if isinstance(made, Items) else (sequences.blurred(left.items + more),)
        )
    else:
        changed = [one for one in aliases.targets(left) if isinstance(one, (Items, Dictionary, Instance))]
        for target in changed if isinstance(left, Unknown) else ():
            effects.forget(run, target, new=[aliases.part_of(right)])
        found = binary(run, sign, left, right, at)
        return aliases.maybe(found, *changed) if changed and isinstance(left, Unknown) else found
    return left


def _with_text(sign: str, left: Value, right: Value, at: At) -> Value:
    if sign in ("+", "/"):
        is_text = all(isinstance(one, (str, Unknown)) for one in (left, right))
        return concatenated([left, "/", right] if sign == "/" else [left, right]) if is_text else Unknown()
    if sign == "%" and isinstance(left, str) and not WIDE_FORMAT.search(left):
        found = constants.folded(operator.mod, at, left, right)
        return found if isinstance(found, str) else Unknown(re.sub(r"%[^a-z%]*[a-z]", "*", left))
    is_short = all((sizes.whole(one) or 0) < _LONGEST_TEXT for one in (left, right))
    return constants.folded(operator.mul, at, left, right) if sign == "*" and is_short else Unknown()


def concatenated(parts: list[Value]) -> Value:
    """Return the parts as one string; or if some are unknown, a value named by a pattern for it."""
    texts = [str(sizes.whole(part)) if sizes.whole(part) is not None else part for part in parts]
    text = "".join(one if isinstance(one, str) else "*" for one in texts)
    if len(text) >= _LONGEST_TEXT:
        return Unknown(f"*{text[-_LONGEST_TEXT:]}")
    if all(isinstance(one, str) for one in texts):
        return text
    last = parts[-1]
    return Unknown(text + last.name if isinstance(last, Unknown) and "." in last.name else text)


def _with_items(sign: str, left: Value, right: Value) -> Value:
    items, other = (left, right) if isinstance(left, Items) else (right, left)
    assert isinstance(items, Items)
    if items.kind in ("set", "entries") or ops.is_tensor(other):
        return Unknown()
    if sign == "+":
        return Items(sequences.bounded(sequences.listed(left) + sequences.listed(right)), items.kind)
    if sign == "*" and isinstance(other, Size):
        count, once = sizes.whole(other), sequences.listed(items)
        known = count is not None and count * len(once) <= sequences.LONGEST
        return Items(once * max(count or 0, 0) if known else (sequences.blurred(once),), items.kind)
    return aliases.maybe(Items(items.items))


def compare(run: Execution, test: ast.cmpop, left: Value, right: Value, at: At) -> Value:
    kind = type(test)
    if kind in (ast.In, ast.NotIn):
        verdict = contains(run, right, left, at)
    elif kind in (ast.Is, ast.IsNot):
        verdict = identical(left, right)
    elif isinstance(left, Tensor) or isinstance(right, Tensor):
        return ops.blank()
    elif (
        isinstance(left, Instance)
        and left.cls
        and classes.member(run, left.cls, f"__{_TESTS[kind]}__") is not UNSET
    ):
        return run.special(left, f"__{_TESTS[kind]}__", at, right)
    elif kind in (ast.Eq, ast.NotEq):
        verdict = same(left, right)
    else:
        found = constants.folded(getattr(operator, _TESTS[kind]), at, left, right)
        verdict = found if isinstance(found, bool) else None
    if verdict is None and any(
        map(run.names_a_model, (left, *(right.items if isinstance(right, Items) else [right])))
    ):
        run.consulted += 1
    if isinstance(left, Size):
        compared = [left, right] if isinstance(right, Size) else [left] if isinstance(right, Items) else []
        run.log.operands += compared
        run.log.comparisons += [(left, right)] if isinstance(right, Size) else ()
        run.compared += compared if verdict is not None else ()
    return Unknown() if verdict is None else verdict != (kind in (ast.NotIn, ast.NotEq, ast.IsNot))


def identical(left: Value, right: Value) -> bool | None:
    """Return what `left is right` gives, or None if that is not known."""
    left, right = (None if isinstance(one, Null) else one for one in (left, right))
    if left is right and not isinstance(left, (str, Unknown)):
        return True
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Unknown) and other is None:
            is_object = bool(arms := aliases.arms(one)) and len(arms) == len(one.options)
            is_computed = one.size and one.size.parts
            return False if is_computed or (is_object and Imported not in map(type, arms)) else None
    if isinstance(left, Imported) and isinstance(right, Imported) and left.path == right.path:
        return True
    if isinstance(left, (Unknown, Imported)) or isinstance(right, (Unknown, Imported)):
        return None
    if type(left) is not type(right) or isinstance(left, bool):
        return False
    if isinstance(left, (Size, str)):
        return False if same(left, right) is False else None
    # Each use of a stub, of a function that has decorators, or of `__dict__` makes a new value.
    is_own = (isinstance(left, Instance) and left.cls) or getattr(left, "kind", "") == "list"
    return (
        False
        if is_own
        or (
            isinstance(left, (Class, Function))
            and left.node is not getattr(right, "node", None)
            and not getattr(left, "decorators", None)
        )
        else None
    )


def same(left: Value | Gap, right: Value | Gap, depth: int = 0) -> bool | None:
    """Return what `left == right` gives, or None if that is not known."""
    if isinstance(left, (Size, bool)) and isinstance(right, (Size, bool)):
        return sizes.equal(ops.as_size(left), ops.as_size(right))
    if isinstance(left, str) and isinstance(right, str):
        return left == right
    for unknown, text in ((left, right), (right, left)):
        if isinstance(unknown, Unknown) and isinstance(text, str) and text in unknown.besides:
            return False
    if isinstance(left, Items) and isinstance(right, Items):
        one, other = sequences.exactly(left), sequences.exactly(right)
        if one is None or other is None or depth > 2 or not {left.kind, right.kind} <= {"tuple", "list"}:
            return None
        verdicts = {same(*pair, depth + 1) for pair in zip(one, other, strict=False)} | {
            len(one) == len(other)
        }
        return False if False in verdicts else None if None in verdicts or left.kind != right.kind else True
    if isinstance(left, Gap) or isinstance(right, Gap) or (_has_equality(left) or _has_equality(right)):
        return None
    if isinstance(left, (Dictionary, Tensor)) and type(left) is type(right):
        return True if left is right and isinstance(left, Dictionary) else None
    return identical(left, right)


def _has_equality(value: Value) -> bool:
    """Return whether it is an instance that may equal something other than itself."""
    if not isinstance(value, Instance):
        return False
    cls = value.cls
    return (
        not cls
        or not (classes.is_layer(cls) or cls.foreign_bases in ([], ["enum.Enum"]))
        or any("__eq__" in one.members or one.node.decorator_list for one in cls.lineage)
    )


def contains(run: Execution, container: Value, wanted: Value, at: At) -> bool | None:
    if isinstance(container, str):
        return wanted in container if isinstance(wanted, str) else None
    if isinstance(container, Instance):
        found = run.special(container, "__contains__", at, wanted)
        return None if found is UNSET else branches.truth(run, found)
    if isinstance(container, Unknown) and isinstance(wanted, str) and not container.options:
        container = run.environment.config_behind(run, container, wanted, subscripted=True) or container
    if isinstance(container, Dictionary) and (key := constants.key_of(wanted)) is not None:
        found = subscripts.entry(run, container, wanted, at)
        is_set = key in container.entries and not aliases.is_optional(found)
        return False if found is UNSET else is_set or None
    items = sequences.listed(container)
    verdicts = {same(wanted, item) for item in items}
    return True if True in verdicts else None if None in verdicts else False
