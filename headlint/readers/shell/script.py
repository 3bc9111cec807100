"""Follows a script's statements, as on a run with no arguments and nothing set from outside.

Where a condition cannot be decided, each way is followed, and what they disagree on is uncertain afterwards.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial, reduce
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import tree_sitter
import tree_sitter_bash

from headlint.core.text import Span, TextFile
from headlint.readers.shell import conditions, lexing, slurm
from headlint.readers.shell.commands import Jump, SimpleCommands
from headlint.readers.shell.conditions import Truth
from headlint.readers.shell.limits import MAX_ROUNDS
from headlint.readers.shell.variables import ARGUMENTS, Variables, array
from headlint.readers.traced import OPAQUE, Text
from headlint.workspace.files import Workspace

Way = Callable[[], Truth]

_SIMPLE = ("command", "variable_assignment", "declaration_command", "unset_command")


@cache
def _parser() -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


class _Syntax(NamedTuple):
    node: tree_sitter.Node
    script: Text

    @property
    def kind(self) -> str:
        return self.node.type

    @property
    def text(self) -> Text:
        return self.script[self.node.start_byte : self.node.end_byte]

    @property
    def parts(self) -> list[_Syntax]:
        return [_Syntax(child, self.script) for child in self.node.children]

    def field(self, name: str) -> list[_Syntax]:
        return [_Syntax(child, self.script) for child in self.node.children_by_field_name(name)]

    def field_text(self, name: str) -> Text:
        found = self.node.children_by_field_name(name)
        return self.script[found[0].start_byte : found[-1].end_byte] if found else Text()


class _UnparsedError(Exception):
    def __init__(self, rest: Text) -> None:
        self.rest = rest


def follow(shell: Shell, file: TextFile) -> None:
    script = Text.of(file)
    shell.variables = Variables.exporting(slurm.environment(script))
    shell.run_whole(script)


class Shell(SimpleCommands):
    def __init__(self, workspace: Workspace, disk: Path, is_wanted: Callable[[str], bool] = bool) -> None:
        super().__init__(workspace, disk, is_wanted)
        # The comments that mention headlint.
        self.comments: list[Span] = []
        # Of each script that could not be parsed to its end, the rest.
        self.unparsed: list[Text] = []
        self._functions: dict[str, _Syntax] = {}
        self._called: set[str] = set()

    def run_whole(self, script: Text) -> None:
        """Also the functions that it does not call itself: a caller may name them."""
        with suppress(Jump):
            self.run(script)
        for name, body in list(self._functions.items()):
            if name not in self._called and body.script is script:
                with self.subshell(), suppress(_UnparsedError):
                    self._statement(body)

    def run(self, script: Text) -> Truth:
        self.allowance.expand(len(script))
        root = _parser().parse(lexing.outline(script.chars)).root_node
        for match in re.finditer(r"#[^\n#]*headlint[^\n]*", script.chars):
            node = root.descendant_for_byte_range(match.start(), match.start() + 1)
            if node and node.type == "comment" and (span := script.group(match).span):
                self.comments.append(Span(span.file, span.start, span.start + len(match[0])))
        try:
            return self._sequence(_Syntax(root, script).parts, broken=root.is_error)
        except _UnparsedError as error:
            self.unparsed.append(error.rest)
            self.variables.incomplete = True
            return None

    def _run_apart(self, script: Text) -> None:
        """In another process, whose functions do not outlive it."""
        outer = self._functions, self._called
        self._functions, self._called = dict(self._functions), set(self._called)
        try:
            self.run(script)
        finally:
            self._functions, self._called = outer

    def _is_function(self, name: str) -> bool:
        return name in self._functions

    def _call_function(self, words: Sequence[Text]) -> Truth:
        name = words[0].chars
        self._called.add(name)
        outer, self._hidden = self._hidden, {ARGUMENTS: self.variables.values.get(ARGUMENTS)}
        self.variables.values[ARGUMENTS] = array(words[1:])
        # While it runs the name means the program: that ends recursion, and suits a wrapper.
        body = self._functions.pop(name)
        try:
            return self._statement(body)
        except Jump as jump:
            if jump.keyword != "return":
                raise
            return jump.truth
        finally:
            self._functions.setdefault(name, body)
            self._restore(self._hidden)
            self._hidden = outer

    def _sequence(self, parts: Sequence[_Syntax], *, broken: bool = False) -> Truth:
        truth: Truth = True
        for part in parts:
            stray_keyword = broken and not part.node.is_named and part.kind not in (";", "&")
            if part.node.is_error or part.node.is_missing or stray_keyword:
                raise _UnparsedError(part.script[part.node.start_byte :])
            if part.node.is_named and part.kind != "comment":
                truth = self._statement(part)
        return truth

    def _statement(self, syntax: _Syntax) -> Truth:
        with self.allowance.nested():
            if syntax.kind in _SIMPLE:
                return self._commands(syntax.text)
            parts = syntax.parts
            match syntax.kind:
                case "redirected_statement":
                    return self._redirected(syntax)
                case "list":
                    return self._list(syntax)
                case "pipeline" | "subshell":
                    for group in [[part] for part in parts] if syntax.kind == "pipeline" else [parts]:
                        with self.subshell():
                            self._sequence(group)
                case "compound_statement" if parts[0].kind == "((":
                    return self._holds(syntax.text[2:-2])
                case "compound_statement" | "do_group":
                    return self._sequence(parts)
                case "negated_command":
                    return conditions.negated(self._sequence(parts))
                case "test_command":
                    words = list(lexing.test_words(syntax.text))[1:-1]
                    return conditions.decide(words, self, self.exists, globs=parts[0].kind == "[[")
                case "if_statement":
                    return self._if(parts)
                case "case_statement":
                    return self._case(syntax)
                case "for_statement":
                    self._loop(self._for(syntax), syntax)
                case "c_style_for_statement" | "while_statement":
                    self._loop(self._while(syntax), syntax)
                case "function_definition":
                    self._functions[syntax.field_text("name").chars] = syntax.field("body")[0]
                    return True
                case _:
                    raise _UnparsedError(syntax.script[syntax.node.start_byte :])
            return None

    def _commands(self, text: Text, given: Text | None = None) -> Truth:
        self.allowance.expand(len(text))
        truth = None
        for words in lexing.commands(text):
            truth = self.simple(words, given or self._here_string(text))
        return truth

    def _here_string(self, command: Text) -> Text | None:
        start = lexing.find(command.chars, "<") if "<<<" in command.chars else 0
        words = lexing.words(command[start + 3 :]) if command.chars.startswith("<<<", start) else []
        return self.string(words[0]) if words else None

    def _holds(self, expression: Text) -> Truth:
        number = self.number(expression)
        return None if number is None else bool(number)

    def _redirected(self, syntax: _Syntax) -> Truth:
        body = syntax.field("body")
        here = next((part for part in syntax.parts if part.kind == "heredoc_redirect"), None)
        if not body or body[0].kind not in _SIMPLE:
            return self._sequence(body)
        if not here:
            return self._commands(syntax.text)  # Arguments may follow a redirection.
        inner = {part.kind: part for part in here.parts}
        given = inner["heredoc_body"].text if "heredoc_body" in inner else Text()
        if "heredoc_start" in inner and not re.search(r"""['"\\]""", inner["heredoc_start"].text.chars):
            given = self.string(given, quoted=True)
        # In `cat <<EOF | bash`, it is the last command that gets the text.
        reader = inner["pipeline"].parts[-1] if "pipeline" in inner else body[0]
        return self._commands(reader.text, given)

    def _list(self, syntax: _Syntax) -> Truth:
        links = []
        while syntax.kind == "list":
            syntax, sign, *_, last = (part for part in syntax.parts if part.kind != "comment")
            links.append((sign.kind, last))
        truth = self._statement(syntax)
        for sign_kind, run in groupby(reversed(links), key=lambda link: link[0]):
            truth = self._chain(truth, sign_kind == "&&", [statement for _, statement in run])
        return truth

    def _chain(self, truth: Truth, goes_on: bool, statements: Sequence[_Syntax]) -> Truth:
        """`a && b && c`, in which `c` can count on all that `b` did."""

        def rest() -> Truth:
            outcomes = []
            for statement in statements:
                outcomes.append(self._sequence([statement]))
                if outcomes[-1] is (not goes_on):
                    return not goes_on
            return None if None in outcomes else goes_on

        return self._fork(truth if goes_on else conditions.negated(truth), rest, lambda: not goes_on)

    def _if(self, parts: Sequence[_Syntax]) -> Truth:
        kinds = [part.kind for part in parts]
        if "then" not in kinds:
            return self._sequence(parts)
        clauses = [n for n, kind in enumerate(kinds) if kind in ("elif_clause", "else_clause")]
        then, end = kinds.index("then"), clauses[0] if clauses else len(parts)
        others = [*parts[end].parts, *parts[end + 1 :]] if clauses else []
        truth = self._sequence(parts[:then])
        return self._fork(truth, partial(self._sequence, parts[then:end]), partial(self._if, others))

    def _case(self, syntax: _Syntax) -> Truth:
        value = self.string(syntax.field_text("value"))
        arms: list[tuple[Truth, Way]] = []
        for item in (part for part in syntax.parts if part.kind == "case_item"):
            patterns = [self.pattern(word) for word in lexing.words(item.field_text("value"))]
            kinds = [part.kind for part in item.parts]
            body = item.parts[kinds.index(")") :] if ")" in kinds else []
            truth = conditions.any_of([conditions.matches(value, pattern) for pattern in patterns])
            arms.append((truth, partial(self._sequence, body)))
        arms.append((True, lambda: True))
        certain = next(index for index, (truth, _) in enumerate(arms) if truth)
        likely = [way for truth, way in arms[: certain + 1] if truth is not False]
        others = [way for _, way in arms[:-1] if way not in likely]
        return self._fork(True, partial(self._each, likely), partial(self._each, others or [arms[-1][1]]))

    def _for(self, syntax: _Syntax) -> Iterator[Truth]:
        name = syntax.field_text("variable").chars
        for item in self.fields(lexing.words(syntax.field_text("value"))):
            self.variables.set(name, item)
            yield True if item.known is not None else None

    def _while(self, syntax: _Syntax) -> Iterator[Truth]:
        counted, before = syntax.kind != "while_statement", None
        self.number(syntax.field_text("initializer"))
        while before != self.variables.values:
            before = dict(self.variables.values)
            truth = (
                self._holds(syntax.field_text("condition"))
                if counted
                else self._sequence(syntax.field("condition"))
            )
            if (truth := conditions.negated(truth) if syntax.parts[0].kind == "until" else truth) is False:
                return
            yield truth
            self.number(syntax.field_text("update"))
            if truth is None:
                return

    def _loop(self, rounds: Iterator[Truth], syntax: _Syntax) -> None:
        def body() -> Truth:
            try:
                return self._sequence(syntax.field("body"))
            except Jump as jump:
                if jump.keyword != "continue":
                    raise
                return None

        try:
            for count, truth in enumerate(rounds):
                before = self.variables.copy()
                self._each([body] if truth else [body, lambda: None])
                if count == MAX_ROUNDS:
                    self.variables = self.variables.merged(before)
                    return
        except Jump as jump:
            if jump.keyword != "break":
                raise

    def _fork(self, truth: Truth, if_true: Way, if_false: Way) -> Truth:
        if truth is None:
            return self._each([if_true, if_false])
        before = self.variables.copy()
        try:
            return if_true() if truth else if_false()
        except Jump as jump:
            if jump.keyword != "exit":
                raise
        # It was a test for missing arguments, so the script is meant to be run the other way.
        self.variables = before
        return if_false() if truth else if_true()

    def _each(self, ways: Sequence[Way]) -> Truth:
        if len(ways) == 1:
            return ways[0]()
        before, truths, jumps = self.variables, set(), []
        ends: list[Variables] = []
        outer, self._printed = self._printed, None
        if outer is not None:  # What is printed depends on the way.
            outer.append(Text.at(OPAQUE, None))
        for way in ways:
            self.variables = before.copy()
            try:
                truths.add(way())
            except Jump as jump:
                jumps.append(jump)
                if jump.keyword == "exit":
                    continue
            ends.append(self.variables)
        self.allowance.expand(sum(len(end.values) for end in ends))
        self.variables, self._printed = reduce(Variables.merged, ends or [before]), outer
        if not truths:
            raise Jump(next((jump.keyword for jump in jumps if jump.keyword != "exit"), "exit"))
        return truths.pop() if len(truths) == 1 else None
