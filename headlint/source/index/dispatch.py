"""For which model types code runs, as far as tests and tables of model types show that."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from headlint.core.errors import Unreadable
from headlint.geometry import table
from headlint.geometry.spellings import IN_CODE, LATENT_ROLES
from headlint.readers.python_syntax import children, walk
from headlint.source.index import callers, summary
from headlint.source.libraries import transformers
from headlint.source.syntax import sources
from headlint.source.syntax.pieces import Definition
from headlint.workspace.files import Workspace

# The model types, or the openings of their names, that get somewhere. None stands for any model.
Types = list[str] | None

_LATENT = ["deepseek"]
_LATENT_KEYS = {key for role in LATENT_ROLES for key in IN_CODE[role] if role != "value_dim"}


def of_definition(workspace: Workspace, disk: Path, name: str) -> Types:
    """Walk back through a definition's callers, to the tests and tables that choose it. This is for `ask`."""
    places, found = [(disk, name)], set[str]()
    for file, name in places:
        if not name or len(places) > callers.MOST_CALLERS:
            return None
        if registered := workspace.summary(_choices, file)["registered"].get(name):
            found.update(registered)
            continue
        owner, _, word = name.rpartition(".")
        users = list(callers.of(workspace, file, name))
        for user in users or [(file, owner)]:
            types = workspace.summary(_choices, user[0])["chosen"].get(f"{user[1]}:{word}") if users else None
            found.update(types or ())
            places += [user] * (types is None and user not in places)
    return sorted(found) or None


def _choices(workspace: Workspace, disk: Path) -> dict[str, dict[str, Types]]:
    """Return the types under which each scope uses each name, and those that each decorator registers."""
    chosen: dict[str, Types] = {}
    registered: dict[str, Types] = {}
    for scope, node, types in _walk(workspace, disk):
        if isinstance(node, (ast.Name, ast.Attribute)):
            key = f"{scope}:{node.id if isinstance(node, ast.Name) else node.attr}"
            known = chosen.get(key, [])
            chosen[key] = None if types is None or known is None else sorted({*known, *types})
        elif isinstance(node, (ast.ClassDef, Definition)) and scope.endswith(node.name):
            calls = [one for one in node.decorator_list if isinstance(one, ast.Call)]
            given = [one for call in calls for one in (*call.args, *(key.value for key in call.keywords))]
            registered[scope] = sorted({name for one in given for name in _models_in(one)})
    return {"chosen": {key: one for key, one in chosen.items() if one}, "registered": registered}


def of_line(workspace: Workspace, disk: Path, line: int) -> tuple[str, Types]:
    """Return the definition that holds a line, and the types that the tests around the line select."""
    return workspace.derived(_by_line, disk).get(line, (summary.TOP_LEVEL, None))


def _by_line(workspace: Workspace, disk: Path) -> dict[int, tuple[str, Types]]:
    found: dict[int, tuple[str, Types]] = {}
    for scope, node, types in _walk(workspace, disk) if disk.suffix == ".py" else ():
        if isinstance(node, ast.stmt):
            found |= dict.fromkeys(range(node.lineno, (node.end_lineno or 0) + 1), (scope, types))
    return found


def _walk(workspace: Workspace, disk: Path) -> Iterator[tuple[str, ast.AST, Types]]:
    """Yield each node, a parent first, with its scope in the summary and the types that select it."""
    pending: list[tuple[str, Any, Types]] = []
    with suppress(Unreadable):
        pending += (("", piece.tree, None) for piece in sources.read(workspace, disk).pieces)
    known = summary.of(workspace, disk)["marks"]
    while pending:
        scope, node, types = pending.pop()
        if (
            isinstance(node, (ast.ClassDef, Definition))
            and (inner := f"{scope}.{node.name}".lstrip(".")) in known
        ):
            scope = inner
        yield scope, node, types
        selected = dict(_selected(node))
        pending += ((scope, child, selected.get(child) or types) for child in children(node))


def _selected(node: ast.AST) -> Iterator[tuple[ast.AST, list[str]]]:
    """Yield the children that only some models get to."""
    if isinstance(node, (ast.If, ast.IfExp)) and (types := _tested(node.test)):
        yield from ((one, types) for one in (node.body if isinstance(node, ast.If) else [node.body]))
    elif isinstance(node, (ast.ClassDef, Definition)) and _needs_latent_sizes(node):
        yield from ((one, _LATENT) for one in node.body)
    elif isinstance(node, ast.match_case):
        types = [name for one in walk(node.pattern) for name in _models_in(one)]
        yield from ((one, types) for one in node.body)
    elif isinstance(node, ast.Dict) and any(map(_models_in, node.keys)):
        for key, value in zip(node.keys, node.values, strict=True):
            yield value, _models_in(key, is_sure=getattr(key, "value", None) != "default")


def _needs_latent_sizes(node: ast.AST) -> bool:
    """Return whether code always reads a size that only latent attention has. A class does so when built."""
    match node:
        case ast.ClassDef():
            return any(
                getattr(one, "name", "") == "__init__" and _needs_latent_sizes(one) for one in node.body
            )
        case ast.Attribute(attr=key, ctx=ast.Load()) | ast.Subscript(slice=ast.Constant(key), ctx=ast.Load()):
            return key in _LATENT_KEYS
        case ast.If() | ast.IfExp() | ast.BoolOp() | ast.Compare() | ast.Try() | ast.Match():
            return False
    return any(map(_needs_latent_sizes, children(node)))


def _tested(test: ast.expr) -> list[str]:
    """Return the types for which a condition can hold, or none if it may hold for any."""
    match test:
        case ast.BoolOp(operator, parts):
            each = [_tested(part) for part in parts]
            return (
                [name for one in each for name in one] if all(each) or isinstance(operator, ast.And) else []
            )
        case ast.Compare(left, [ast.Eq() | ast.In()], [right]):
            is_sure = not {"model_type", "architectures"}.isdisjoint(
                getattr(one, "attr", None) or getattr(one, "id", None) for one in walk(test)
            )
            return _models_in(left, is_sure=is_sure) + _models_in(right, is_sure=is_sure)
        case ast.Call(ast.Name("isinstance"), [_, classes]):
            return _models_in(classes)
    return []


def _models_in(node: ast.AST | None, *, is_sure: bool = False) -> list[str]:
    """Return the model types that text or a class of transformers names. If `is_sure`, any text is one."""
    if isinstance(node, (ast.Tuple, ast.List, ast.Set)):
        each = [_models_in(one) for one in node.elts]
        return [name for one in node.elts for name in _models_in(one, is_sure=is_sure or any(each))]
    text = node.value if isinstance(node, ast.Constant) else None
    name = text or getattr(node, "id", None) or getattr(node, "attr", None)
    if not isinstance(name, str) or name in ("model_type", "architectures"):
        return []
    is_class = name.endswith(("Config", "Model")) or "For" in name
    if is_class and (family := transformers.family_of_class(name, None)):
        return [family.name]
    is_type = text and (is_sure or "ForCausalLM" in name or name.lower() in table.load().model_types)
    return [name.lower()] if is_type else []


def admits(selection: Iterable[Types], model_type: object) -> bool:
    """Return whether a model passes each of these. A word such as `qwen` is a prefix of model types."""
    known = table.load().model_types
    return all(
        any(model_type == one or (one not in known and str(model_type).startswith(one)) for one in types)
        for types in selection
        if types
    )
