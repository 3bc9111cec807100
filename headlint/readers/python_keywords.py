"""The settings that Python code gives to any tool, as flags: keywords, keys of a dict and class attributes.

Nested settings get dotted names, as in `--engine_kwargs.tensor_parallel_size`.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from headlint.core.text import TextFile
from headlint.readers import python_commands, python_syntax
from headlint.readers.python_commands import Constant, Walk, Written
from headlint.readers.shell.command import Command, Doubt, Wrapper
from headlint.readers.shell.script import Shell
from headlint.readers.traced import OPAQUE, Text

# The first argument of these calls names a model. A tokenizer may be that of another one.
_LOADS = re.compile(
    r"(?!.*(?:Tokenizer|Processor))(?:.*\.)?(?:from_pretrained|pipeline|LLM)|(?:mlx_\w+\.)?load"
)


class _Setting(NamedTuple):
    name: str
    at: ast.AST
    value: ast.expr


def follow(shell: Shell, file: TextFile) -> None:
    # Tests build many small models, and start none.
    walk = Walk if shell.workspace.is_test(file.disk) else KeywordWalk
    python_commands.follow_code(shell, Text.of(file), walk)


class KeywordWalk(Walk):
    """This finds commands as its base does, and also each group of settings that holds a wanted number."""

    def __init__(self, shell: Shell, written: Written, *, calls: bool = False) -> None:
        super().__init__(shell, written, calls=calls)
        # The models that the file loads, by their names. All that are not known share one.
        self._loaded: dict[str, Text] = {}

    def statement(self, node: ast.stmt) -> None:
        if isinstance(node, ast.ClassDef):
            self._group([*self._flat(_attributes(node))], None)
        pending = [child for child in python_syntax.children(node) if isinstance(child, ast.expr)]
        while pending:
            pending += self._expression(pending.pop())
        super().statement(node)

    def _expression(self, node: ast.AST) -> Iterator[ast.expr]:
        """Record the settings of one expression, and yield the parts of it that may hold others."""
        if isinstance(node, (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)):
            return  # These bind names of their own.
        if not isinstance(node, (ast.Call, ast.Dict)):
            yield from (child for child in python_syntax.children(node) if isinstance(child, ast.expr))
            return
        model = None
        if isinstance(node, ast.Call):
            yield from (node.func, *node.args)
            if node.args and _LOADS.fullmatch(python_commands.dotted(node.func)):
                model = self._loaded.setdefault((word := self._word(node.args[0])).chars, word)
        settings = [*self._flat(_given(node))]
        self._group(settings, model)
        yield from (one.value for one in settings if not _given(one.value))

    def _flat(self, settings: Sequence[_Setting], prefix: str = "") -> Iterator[_Setting]:
        for name, at, value in settings:
            self.shell.allowance.step()
            yield _Setting(prefix + name, at, value)
            yield from self._flat(_given(value), f"{prefix}{name}.")

    def _group(self, settings: Sequence[_Setting], model: Text | None) -> None:
        words, is_wanted = [], False
        for name, at, given in settings:
            if _given(given) or (isinstance(given, ast.Constant) and given.value is None):
                continue
            value = self.value(given)
            word = value.text if isinstance(value, Constant) else self.written(given).becomes(OPAQUE)
            if word.chars.isdecimal():
                # Any other number may be a model's, and the interpreter knows better what becomes of that.
                is_kept = self.shell.is_wanted(f" {name}")
                is_wanted |= is_kept and word.chars not in ("0", "1")
                word = word if is_kept else word.becomes(OPAQUE)
            words.append(self.written(at).becomes(f"--{name}=") + word)
        if is_wanted:
            constants = {name: one.text for name, one in self.known.items() if isinstance(one, Constant)}
            wrapper = Wrapper("", lambda: [self._model(model), constants])
            doubt = max(self.shell.doubt, Doubt.CALLER)
            self.shell.commands.append(Command(words, {}, doubt=doubt, wrapper=wrapper, is_quoted=True))

    def _model(self, own: Text | None) -> dict[str, Text]:
        """Return the model that the call loads, or else the only one that the whole file does."""
        loaded = [own] if own else list(self._loaded.values())
        return {"model": loaded[0] if len(loaded) == 1 else loaded[0].becomes(OPAQUE)} if loaded else {}


def _given(node: ast.AST) -> list[_Setting]:
    if isinstance(node, ast.Call):
        return [_Setting(one.arg, one, one.value) for one in node.keywords if one.arg]
    pairs = zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ()
    return [
        _Setting(key.value.lstrip("-"), key, value)
        for key, value in pairs
        if isinstance(key, ast.Constant)
        and isinstance(key.value, str)
        and re.fullmatch(r"-*[A-Za-z][\w.-]*", key.value)
    ]


def _attributes(node: ast.ClassDef) -> list[_Setting]:
    found = []
    for statement in node.body:
        match statement:
            case ast.Assign([ast.Name(name) as at], value) | ast.AnnAssign(
                ast.Name(name) as at, _, ast.expr() as value
            ):
                found.append(_Setting(name.lstrip("_"), at, value))
    return found
