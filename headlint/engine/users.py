"""Finds the Python files that use an edited one, where no record of a check shows it."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from headlint.core.errors import Unreadable
from headlint.core.text import Span
from headlint.readers.python_syntax import walk
from headlint.source.index import modules
from headlint.source.syntax import parsing
from headlint.workspace.files import Workspace, real_path

_MOST_BYTES = 16 << 20
_WORD = re.compile(rb"import\s*\*|\w+")


def tests_of(workspace: Workspace, files: Iterable[Path]) -> list[Path]:
    """Return the test files that import one of these files, or that name it and its folder.

    Following every test to learn what it reads would take longer than checking the rest of a project.
    """
    return sorted({Path(test) for file in files for test in workspace.ask(_tests_of, file)})


def _tests_of(workspace: Workspace, disk: Path) -> list[str]:
    root = workspace.root(disk)
    tests = workspace.derived(_tests_under, root)
    if disk.suffix == ".py":
        return sorted(tests.intersection(modules.importers(workspace, disk))) if tests else []
    found = []
    for test in sorted(tests):
        with suppress(Unreadable):
            text = workspace.read(Path(test), _MOST_BYTES).decode(errors="replace")
            is_near = disk.parent in (root, Path(test).parent)
            found += [test] * (disk.name in text and (is_near or disk.parent.name in text))
    return found


def _tests_under(workspace: Workspace, root: Path) -> frozenset[str]:
    return frozenset(str(file) for file in workspace.files(root) if workspace.is_test(file))


def has_other_user(workspace: Workspace, span: Span, known: Collection[Path]) -> bool:
    """Return whether a file besides the `known` ones imports anything that depends on this text."""
    disk, known = span.file.disk, set(map(real_path, known))
    if disk.suffix != ".py":
        return False
    others = [one for one in map(Path, workspace.ask(modules.importers, disk)) if real_path(one) not in known]
    names = _dependent_names(span) if others else set()
    try:
        words = (word for one in others for word in _WORD.findall(workspace.read(one, _MOST_BYTES)))
        return bool(names) and any(word in names or word.endswith(b"*") for word in words)
    except Unreadable:
        return True


def _dependent_names(span: Span) -> set[bytes]:
    """Return the module's names whose definitions hold the text, or use a name that does."""
    found: set[str] = set()
    others = []
    for statement in parsing.whole(span.file).tree.body:
        names = [node for node in walk(statement) if isinstance(node, ast.Name)]
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            defined = {statement.name}
        else:
            defined = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        if first <= span.line <= (statement.end_lineno or first):
            found |= defined
        else:
            others.append((defined, {name.id for name in names}))
    while more := {name for defined, used in others if used & found for name in defined} - found:
        found |= more
    return {name.encode() for name in found}
