"""Python fragments through libcst. A whole file is never printed from a tree, which can change its bytes."""

from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from headlint.core.text import Span, TextFile
from headlint.fixes.edits import Uneditable

_CONSTANTS = {"True": True, "False": False, "None": None}


def literal(value: Any, quote: str) -> str:
    plain = isinstance(value, str) and value.isprintable() and not {quote, "\\"} & set(value)
    return f"{quote}{value}{quote}" if plain else repr(value)


def spells(span: Span, value: Any) -> bool:
    """Whether the text is a literal of `value`. Replacing anything else would cut out a name or a formula."""
    return "#" not in span.text and bool(_evaluated(_expression(_module(span))) == value)


def _evaluated(node: cst.BaseExpression) -> Any:
    match node:
        case cst.Integer() | cst.Float() | cst.SimpleString():
            return node.evaluated_value
        case cst.UnaryOperation(operator=cst.Minus(), expression=cst.Integer() | cst.Float() as number):
            return -number.evaluated_value
        case cst.List() | cst.Tuple() if all(isinstance(item, cst.Element) for item in node.elements):
            return [_evaluated(item.value) for item in node.elements]
        case cst.Name(value=name) if name in _CONSTANTS:
            return _CONSTANTS[name]
    raise Uneditable


def members(span: Span) -> list[Span]:
    """The arguments of a call or the items of a dict, with their parentheses and without commas."""
    module = _module(span)
    node = _expression(module)
    if not isinstance(node, cst.Call | cst.Dict):
        raise Uneditable
    ranges = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    fragment = TextFile(span.file.disk, span.path, f"({span.text})")

    def offset(position: cst.metadata.CodePosition) -> int:
        return span.start - 1 + fragment.offset(position.line, position.column + 1)

    items = node.args if isinstance(node, cst.Call) else node.elements
    if any(isinstance(item.value, cst.GeneratorExp) and not item.value.lpar for item in items):
        raise Uneditable
    return [Span(span.file, offset(ranges[item].start), offset(ranges[item].end)) for item in items]


def _module(span: Span) -> cst.Module:
    try:
        # In parentheses, a fragment that spans lines parses whatever its indentation.
        return cst.parse_module(f"({span.text})")
    except (cst.ParserSyntaxError, cst.CSTValidationError, UnicodeError):
        raise Uneditable from None


def _expression(module: cst.Module) -> cst.BaseExpression:
    match module.body:
        case [cst.SimpleStatementLine(body=[cst.Expr(value=value)])]:
            return value
    raise Uneditable
