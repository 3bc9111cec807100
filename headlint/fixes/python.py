"""Python fragments through libcst. A whole file is never printed from a tree, which can change its bytes."""

from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from headlint.fixes.edits import Uneditable
from headlint.readers.text import Span, TextFile


def literal(value: Any, quote: str) -> str:
    if isinstance(value, str):
        plain = value.isprintable() and not {quote, "\\"} & set(value)
        return cst.SimpleString(f"{quote}{value}{quote}" if plain else repr(value)).value
    return repr(value)


def is_literal(span: Span) -> bool:
    """Replacing anything else would cut a name or a formula out of the code."""
    return _is_literal(_expression(_module(span)))


def _is_literal(node: cst.BaseExpression) -> bool:
    if isinstance(node, cst.UnaryOperation):
        return isinstance(node.expression, cst.BaseNumber)
    if isinstance(node, cst.List | cst.Tuple):
        return all(isinstance(item, cst.Element) and _is_literal(item.value) for item in node.elements)
    if isinstance(node, cst.Name):
        return node.value in ("True", "False", "None")
    return isinstance(node, cst.BaseNumber | cst.SimpleString)


def members(span: Span) -> list[Span]:
    """The arguments of a call or the items of a display, with their parentheses and without commas."""
    module = _module(span)
    node = _expression(module)
    if not isinstance(node, cst.Call | cst.Dict | cst.List):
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
