"""The commands that Python code puts together from constants, as lists of words or as strings.

One that goes straight to `subprocess` is as sure as a line of a script. Any other may still be added to.
"""

from __future__ import annotations

import ast
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from headlint.readers import python_syntax
from headlint.readers.shell import lexing
from headlint.readers.shell.command import Doubt, Wrapper, is_flag
from headlint.readers.shell.script import Shell
from headlint.readers.traced import OPAQUE, Text, Words, joined

_RUNS = re.compile(
    r"(?:subprocess\.|sp\.)?(?:Popen|check_call|check_output)|(?:subprocess|sp)\.(?:run|call|getoutput)"
    r"|os\.(?:system|popen)|(?:asyncio\.)?create_subprocess_(?:exec|shell)"
)
# What these are given is only shown.
_PRINTS = re.compile(r"(?:.*\.)?(?:print|debug|info|warn(?:ing)?|error|echo|exit|\w*(?:Error|Exception))")
_READS = re.compile(r".*\.join|len|list|tuple|str|map")
_KEEPS_VALUE = ("str", "list", "tuple", "Path", "pathlib.Path", "dedent", "textwrap.dedent")
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
_BINDING = {ast.Name, ast.arg, ast.alias, ast.Subscript, ast.Attribute}
# A longer string is a prompt, and no command.
_LONGEST = 20_000


class Constant(NamedTuple):
    text: Text
    is_number: bool = False


Value = Constant | list[Text]
Written = Callable[[ast.AST], Text]


def follow_code(shell: Shell, code: Text, walk: type[Walk], *, calls: bool = False) -> None:
    """With `calls`, the keywords of vLLM's `LLM` count as its flags, for code that nothing else reads."""
    if module := parsed(code.chars):
        # What else reads a constant is not known, so no fix may change one.
        shell.uses.append(code)
        span_of = spans(code.chars)
        walk(shell, lambda node: code[slice(*span_of(node))], calls=calls).module(module)


def parsed(code: str) -> ast.Module | None:
    with suppress(SyntaxError, ValueError):
        return python_syntax.parse(code)
    return None


def spans(code: str) -> Callable[[ast.AST], tuple[int, int]]:
    """Return a function that gives the offsets of a node. The parser counts columns in bytes."""
    starts = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", code))]

    def offset(line: int, column: int) -> int:
        start = starts[min(line, len(starts)) - 1]
        return start + len(code[start : start + column].encode()[:column].decode(errors="ignore"))

    def span(node: ast.AST) -> tuple[int, int]:
        at = vars(node)
        return offset(at["lineno"], at["col_offset"]), offset(at["end_lineno"], at["end_col_offset"])

    return span


class Walk:
    """Goes through statements in order. A name that may be bound or changed in any other way is forgotten."""

    def __init__(self, shell: Shell, written: Written, *, calls: bool = False) -> None:
        self.shell, self.written, self._calls = shell, written, calls
        # The variables of the environment are kept under names that start with `$`.
        self.known: dict[str, Value] = {}
        self._functions: list[ast.FunctionDef | ast.AsyncFunctionDef] = []
        self._global: set[str] = set()
        # How often each name is bound in all the code so far.
        self.bound: Counter[str] = Counter()

    def module(self, module: ast.Module) -> None:
        shared = (
            node.names for node in python_syntax.walk(module) if isinstance(node, (ast.Global, ast.Nonlocal))
        )
        self._global.update(name for names in shared for name in names)
        self.bound.update(_bound(module))
        self.block(module.body)
        after = self.known
        while self._functions:
            function = self._functions.pop(0)
            own = set(_bound(function))
            # Only what is bound once in the whole file is the same whenever a function is called.
            self.known = {
                name: value
                for name, value in after.items()
                if self.bound[name] <= 1 and name not in own and name[0] != "$"
            }
            self.block(function.body)
        self.known = after

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self.shell.allowance.step()
            self.statement(statement)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._functions.append(node)
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                for target, value in [*zip(targets, map(self.value, values), strict=True)]:
                    self._assign(target, value)
            case ast.Assign([target], given) | ast.AnnAssign(target, _, ast.expr() as given):
                self._assign(target, self._passed(given))
            case ast.AugAssign(ast.Name() as target, sign, given):
                self._assign(target, self._combined(node, self.value(target), sign, self.value(given)))
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "extend" as how), [given])):
                old = self.known.get(name)
                more = [self._word(given)] if how == "append" else self._words(given)
                self._passed(given)
                self.known |= {name: old + more} if isinstance(old, list) else {}
            case ast.Return(ast.expr() as given):
                self._offer(self._passed(given))
            case ast.With(items, body) | ast.AsyncWith(items, body):
                for item in items:
                    self._passed(item.context_expr)
                    self._forget(item)
                self.block(body)
            case ast.If(ast.Compare(ast.Name("__name__")), body, []):
                self.block(body)
            case _ if any(
                isinstance(child, (ast.stmt, ast.match_case)) for child in python_syntax.children(node)
            ):
                self._compound(node)
            case _:
                self._passed(node)
                self._forget(node)

    def _compound(self, node: ast.stmt) -> None:
        """Each part may or may not run. Words that a part adds to a list stay in it, as uncertain ones."""
        before = dict(self.known)
        self._forget(node)
        after, added = self.known, dict[str, list[Text]]()
        parts = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
        bodies = [getattr(node, name, []) for name in ("body", "orelse", "finalbody")]
        for number, body in enumerate([*bodies, *(part.body for part in parts)]):
            is_first = isinstance(node, ast.If) or (isinstance(node, (ast.Try, ast.ClassDef)) and not number)
            start = before if is_first else after
            self.known = dict(start)
            with self.shell.doubting(
                Doubt.NONE if isinstance(node, ast.Try) and not number else Doubt.CALLER
            ):
                self.block(body)
            for name in before.keys() - after.keys():
                old, new = before[name], self.known.get(name)
                if isinstance(old, list) and (
                    new is not old if is_first else name in _bound(ast.Module(body, []))
                ):
                    more = new[len(old) :] if isinstance(new, list) and new[: len(old)] == old else None
                    added[name] = [] if more is None else [*added.get(name, old), *more]
        self.known = after
        for name, words in added.items():
            if words and isinstance(old := before[name], list) and words[: len(old)] == old:
                self.known[name] = old + [Words.like(word.uncertain()) for word in words[len(old) :]]

    def _assign(self, target: ast.expr, value: Value | None) -> None:
        self._forget(target)
        name = next(_bound(target), "")
        if isinstance(target, ast.Name) or name.startswith("$"):
            unknown = {name: Constant(self._unknown(target))} if name[0] == "$" else {}
            self.known |= {name: value} if value and name not in self._global else unknown
        self._offer(value, name)

    def _forget(self, node: ast.AST) -> None:
        for name in _bound(node):
            old = self.known.pop(name, None)
            if name[0] == "$" and isinstance(old, Constant):
                self.known[name] = Constant(old.text.becomes(OPAQUE))

    def _passed(self, node: ast.AST) -> Value | None:
        """Record the commands that are passed to calls within `node`, and return its value."""
        for inner in python_syntax.walk(node):
            if isinstance(inner, ast.Call):
                self._call(inner)
            elif isinstance(inner, ast.Dict):
                for value in filter(_may_be_command, inner.values):
                    self._offer(self.value(value))
        return self.value(node)

    def _call(self, node: ast.Call) -> None:
        name, keywords = dotted(node.func), {one.arg: one.value for one in node.keywords}
        if _RUNS.fullmatch(name) and (first := next(iter(node.args), keywords.get("args"))):
            value = self._words(ast.List(node.args)) if name.endswith("_exec") else self.value(first)
            is_moved = not keywords.keys().isdisjoint(("cwd", "env", None))
            self._start(value, Doubt.CALLER if "cwd" in keywords else Doubt.NONE, inherits=not is_moved)
        elif self._calls and name.rpartition(".")[2] == "LLM":
            words = [self._unknown(node).becomes(word) for word in ("vllm", "serve")]
            words += map(self._word, node.args[:1])
            for one in node.keywords:
                flag = self._unknown(one).becomes(f"--{one.arg}")
                words += [flag, self._word(one.value)] if one.arg else [Words.like(self._unknown(one))]
            self._start(words, Doubt.NONE)
        elif not _PRINTS.fullmatch(name):
            for given in filter(_may_be_command, node.args):
                self._offer(value := self.value(given))
                if isinstance(given, ast.Name) and isinstance(value, list) and not _READS.fullmatch(name):
                    self.known[given.id] = [*value, Words.like(self._unknown(node))]  # It may be added to.

    def _offer(self, value: Value | None, name: str = "") -> None:
        if isinstance(value, list) and value:
            self._start([*value, Words.like(value[-1].becomes(OPAQUE))], Doubt.CALLER, name, loose=True)
        elif isinstance(value, Constant) and " -" in value.text.chars:
            self._start(value, Doubt.CALLER, name, loose=True)

    def _start(
        self, value: Value | None, doubt: Doubt, name: str = "", *, inherits: bool = True, loose: bool = False
    ) -> None:
        words = [value.text] if isinstance(value, Constant) else value
        if not words or not self.shell.is_wanted(" ".join(word.chars for word in words)):
            return
        environment = self.environment() if inherits and not loose else {}
        constants = {name: one.text for name, one in self.known.items() if isinstance(one, Constant)}
        with self.shell.doubting(doubt), self.shell.quoting(loose):
            if is_flag(words[0].stripped()):
                self.shell.start_flags(words, environment, Wrapper(name, lambda: [constants]))
            elif isinstance(value, Constant):
                self.shell.start_script(value.text, environment)
            else:
                self.shell.start(words, environment)

    def environment(self) -> dict[str, Text]:
        found = self.known.items()
        return {name[1:]: one.text for name, one in found if name[0] == "$" and isinstance(one, Constant)}

    def value(self, node: ast.AST) -> Value | None:
        match node:
            case ast.Name(name):
                return self.known.get(name)
            case ast.Constant(int() as number) if number.bit_length() < 64:
                return Constant(Text.decoded(str(number), self.written(node)), type(number) is int)
            case ast.Constant(str() as chars) if len(chars) < _LONGEST:
                return Constant(Text.decoded(chars, self.written(node)))
            case ast.JoinedStr(parts):
                return _short(joined(self._parts(node, parts)))
            case ast.List() | ast.Tuple():
                return self._words(node)
            case ast.BinOp(left, sign, right):
                return self._combined(node, self.value(left), sign, self.value(right))
            case ast.Call(function, arguments, []):
                return self._result(function, arguments)
        return None

    def _parts(self, node: ast.AST, parts: Sequence[ast.expr]) -> Iterator[Text]:
        """Before Python 3.12 the parts of an f-string have no places of their own."""
        rest = self.written(node)
        for part in parts:
            if isinstance(part, ast.Constant):
                yield Text.decoded(str(part.value), rest)
                continue
            brace = re.search(r"(?<!\{)\{(?!\{)[^{}]*\}", rest.chars)
            is_plain = isinstance(part, ast.FormattedValue) and part.conversion < 0 and not part.format_spec
            found = self.value(part.value) if is_plain and isinstance(part, ast.FormattedValue) else None
            text = rest.group(brace) if brace else rest
            yield found.text if isinstance(found, Constant) else text.becomes(OPAQUE)
            rest = rest[brace.end() :] if brace else rest

    def _result(self, function: ast.expr, arguments: Sequence[ast.expr]) -> Value | None:
        name = dotted(function)
        given = self.value(arguments[0]) if arguments else None
        if name in ("os.getenv", "os.environ.get") and isinstance(given, Constant) and arguments[1:]:
            return self.known.get(f"${given.text.chars}") or self.value(arguments[1])
        if name in _KEEPS_VALUE and isinstance(given, list) is (name in ("list", "tuple")):
            return Constant(given.text) if isinstance(given, Constant) else given
        if name == "int" and isinstance(given, Constant) and re.fullmatch(r"\d{1,18}", given.text.chars):
            return Constant(given.text, is_number=True)
        own = self.value(function.value) if isinstance(function, ast.Attribute) else None
        match name.rpartition(".")[2], own, given:
            case "split", None, Constant(text) if name == "shlex.split":
                return [_maybe_several(lexing.unquoted(word)) for word in lexing.words(text)]
            case "split", Constant(text), None if not arguments:
                return [_maybe_several(text.group(word)) for word in re.finditer(r"\S+", text.chars)]
            case "strip", Constant(text), None if not arguments:
                return Constant(text.stripped())
            case "join", Constant(text), list(words) if text.chars.strip(" \\\n") == "" and text:
                return _short(joined(words, " "))
        return None

    def _combined(self, node: ast.AST, a: Value | None, sign: ast.operator, b: Value | None) -> Value | None:
        if isinstance(a, list) and isinstance(sign, ast.Add):
            self.shell.allowance.expand(10 * len(a))
            return a + (b if isinstance(b, list) else [Words.like(self._unknown(node))])
        if not isinstance(a, Constant) or not isinstance(b, Constant) or a.is_number != b.is_number:
            return None
        if not a.is_number:
            return _short(a.text + b.text) if isinstance(sign, ast.Add) else None
        if type(sign) in _OPERATORS and int(b.text.chars) and len(a.text) + len(b.text) < 40:
            number = _OPERATORS[type(sign)](int(a.text.chars), int(b.text.chars))
            return Constant(self.written(node).becomes(str(number)), is_number=True)
        return None

    def _words(self, node: ast.expr) -> list[Text]:
        if not isinstance(node, (ast.List, ast.Tuple)):
            return found if isinstance(found := self.value(node), list) else [Words.like(self._unknown(node))]
        self.shell.allowance.expand(10 * len(node.elts))
        parts = (
            self._words(one.value) if isinstance(one, ast.Starred) else [self._word(one)] for one in node.elts
        )
        words = [word for part in parts for word in part]
        self.shell.allowance.expand(len(words))
        return words

    def _word(self, node: ast.expr) -> Text:
        return found.text if isinstance(found := self.value(node), Constant) else self._unknown(node)

    def _unknown(self, node: ast.AST) -> Text:
        return self.written(node).becomes(OPAQUE)


def _may_be_command(node: ast.expr) -> bool:
    return " -" in str(node.value) if isinstance(node, ast.Constant) else not isinstance(node, ast.Attribute)


def _short(text: Text) -> Constant | None:
    return Constant(text) if len(text) < _LONGEST else None


def _maybe_several(word: Text) -> Text:
    return Words.like(word) if word.known is None else word


def dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _bound(top: ast.AST) -> Iterator[str]:
    """Yield each name that code binds, or whose list it may change."""
    for node in python_syntax.walk(top):
        if type(node) not in _BINDING:
            continue
        match node:
            case ast.Subscript(ast.Attribute(attr="environ"), ast.Constant(str() as name), ast.Store()):
                yield f"${name}"
            case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name) | ast.alias(name, None):
                yield name
            case ast.Subscript(ast.Name(name), _, ast.Store() | ast.Del()) | ast.alias(_, str() as name):
                yield name
            case ast.Attribute(ast.Name(name), "append" | "extend" | "insert" | "remove" | "pop" | "clear"):
                yield name
