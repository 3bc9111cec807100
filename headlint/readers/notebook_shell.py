"""A notebook's `!` lines and `%%bash` cells, with the Python constants that IPython puts into them."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator

from headlint.core.text import TextFile
from headlint.readers import notebook
from headlint.readers.shell.script import Shell
from headlint.readers.traced import EMPTY, OPAQUE, Text

_SHELL_CELL = re.compile(r"\s*%%(?:bash|sh|shell|script +(?:ba)?sh|writefile +\S+\.sh)\b.*\n")
_MAGIC_LINE = re.compile(r"^([ \t]*)(?:\w+ *= *(?=!))?(!+|%\w+)((?:.*\\\n)*.*)", re.MULTILINE)
_REFERENCE = re.compile(r"\{\{|\}\}|\$\$|\$[A-Za-z_]\w*|(?<!\$)\{[^{}\"]+\}")
# To find a character in the file takes as long as to expand this many.
_COST_OF_TRACING = 40
# A longer one is a prompt, and no flag or name.
_LONGEST_CONSTANT = 500
_VARIABLE = re.compile(r"\s*(\w+)[= ]\s*(.*?)\s*$")


def follow(shell: Shell, file: TextFile) -> None:
    # None for a name whose value is not a constant.
    constants: dict[str, Text | None] = {}
    environment: dict[str, Text] = {}
    for cell in notebook.code_cells(file):
        if opening := _SHELL_CELL.match(cell.text):
            shell.start_script(_traced(shell, cell, opening.end(), len(cell.text)), environment)
            continue
        assigned = list(_assignments(shell, cell))
        for line in _MAGIC_LINE.finditer(cell.text):
            constants |= {name: value for offset, name, value in assigned if offset < line.start()}
            text = _filled(_traced(shell, cell, *line.span(3)), constants)
            if line[2] in ("!", "!!", "%system", "%sx"):
                shell.start_script(text, environment)
            elif line[2] == "%env" and (match := _VARIABLE.match(text.chars)):
                environment[match[1]] = text.group(match, 2)
            elif line[2] == "%cd":
                environment["PWD"] = text.replaced(r"^\s+|\s+$", lambda _: EMPTY)
        constants |= {name: value for _, name, value in assigned}


def _traced(shell: Shell, cell: notebook.Cell, start: int, end: int) -> Text:
    shell.allowance.expand((end - start) * _COST_OF_TRACING)
    spans = (cell.span(index, index + 1) for index in range(start, end))
    return Text(cell.text[start:end], tuple((span.file, span.start, span.end) for span in spans))


def _filled(line: Text, constants: dict[str, Text | None]) -> Text:
    def value(reference: Text) -> Text:
        if reference.chars in ("{{", "}}", "$$"):
            return reference[:1]
        name = reference.chars.strip("${} ")
        if name not in constants and reference.chars.startswith("$"):  # It is left to the shell.
            return reference
        found = constants.get(name)
        return reference.becomes(OPAQUE) if found is None else found

    return line.replaced(_REFERENCE, value)


def _assignments(shell: Shell, cell: notebook.Cell) -> Iterator[tuple[int, str, Text | None]]:
    """Where each name is bound, and the constant that it gets if that is certain."""
    code = _MAGIC_LINE.sub(lambda line: line[1] + "0".ljust(len(line[0]) - len(line[1])), cell.text)
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(code)
    except (SyntaxError, ValueError):
        yield from ((match.start(), match[1], None) for match in re.finditer(r"(\w+) *=", code))
        return
    lines = TextFile.of(cell.source.document.file.disk, code)
    for statement in module.body:
        offset = lines.offset(statement.lineno, 1)
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(str() | int() as value) as constant) if (
                len(str(value)) < _LONGEST_CONSTANT
            ):
                start = lines.offset(constant.lineno, constant.col_offset + 1)
                end = lines.offset(constant.end_lineno or constant.lineno, (constant.end_col_offset or 0) + 1)
                yield offset, name, Text.decoded(str(value), _traced(shell, cell, start, min(end, len(code))))
            case _:
                names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
                yield from ((offset, node.id, None) for node in names if isinstance(node.ctx, ast.Store))
