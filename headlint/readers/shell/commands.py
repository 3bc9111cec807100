"""Simple commands: their assignments and redirections, and the functions and builtins that they call."""

from __future__ import annotations

import posixpath
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from headlint.core.text import Span
from headlint.readers.shell import assignments, builtins, conditions
from headlint.readers.shell.assignments import ASSIGNMENT, DECLARATIONS
from headlint.readers.shell.command import Doubt
from headlint.readers.shell.external import ExternalCommands
from headlint.readers.shell.flow import Completion, Status
from headlint.readers.shell.syntax import FunctionDefinition, Redirection, Simple
from headlint.readers.shell.variables import (
    ARGUMENTS,
    INPUT,
    OUTPUT,
    UNKNOWN,
    Variable,
    Variables,
    array,
)
from headlint.readers.traced import OPAQUE, OUTSIDE, UNKNOWN_MARK, Text, Words, joined
from headlint.workspace.files import Workspace

# These choose the tools, and set no flags.
_TOOLING = re.compile(
    r"\b(?:activate|bashrc|zshrc|(?:bash_)?profile|(?:mini|ana)?conda|(?:micro)?mamba|pyenv|l?mod(?:ules)?)\b"
    r"|\.(?:local/bin|cargo)/env\b|\bset_env\.sh\b"
)
YAML_START = re.compile(r"(?:\s*+(?:#.*|---))*+\s*+(?:- )?[\w.-]+:\s")


class SimpleCommands(ExternalCommands):
    def __init__(self, workspace: Workspace, disk: Path, is_wanted: Callable[[str], bool], size: int) -> None:
        super().__init__(workspace, disk, is_wanted, size)
        # Whether it runs whatever its arguments say, so that the caller can name a function.
        self.dispatches = False
        # The places of YAML that stands inside the file, which is read once the file has been followed.
        self.embedded: list[Span] = []
        # The status of the last `$( )`, and whether the last command sent a signal.
        self.substituted: Status = 0
        self.signalled = False

    @abstractmethod
    def call_function(self, function: FunctionDefinition, words: Sequence[Text]) -> None: ...

    def simple(self, node: Simple) -> None:
        written = node.words
        count = next((n for n, word in enumerate(written) if not ASSIGNMENT.match(word.chars)), len(written))
        prefix, rest = written[:count], written[count:]
        self.substituted = 0
        if rest and self.variables.option(f"alias {rest[0].chars}") is not False:
            self.variables.forget_all(rest[0])
            self.status = Completion.MACHINE
        elif rest and rest[0].known in DECLARATIONS and rest[0].chars not in self.variables.functions:
            with self.redirected(node.redirections):
                assignments.declare(self, rest[0].chars, rest[1:])
            for word in prefix:
                assignments.forget_named(self.variables, word)
            self.status = 0
        elif words := self.fields(rest):
            with self.redirected(node.redirections, lasting=[word.chars for word in words] == ["exec"]):
                self._with_prefix(prefix, words)
        else:
            for word in prefix:
                assignments.assign(self, word)
            self.dispatches |= any("$@" in word.chars or "$*" in word.chars for word in rest)
            with self.redirected(node.redirections):
                self.status = Completion.EXPECTED if node.redirections else self.substituted

    @contextmanager
    def redirected(self, redirections: Sequence[Redirection], *, lasting: bool = False) -> Iterator[None]:
        if not redirections:
            yield
            return
        saved: dict[str, Variable | None] = {}
        outer = self._writes_file
        for one in redirections:
            self._redirect(one, saved)
        if lasting and (printed := saved.get(OUTPUT)):
            self.variables.values[OUTPUT] = printed.forgotten()
        with self.finally_(lambda variables: variables.restore({} if lasting else saved)):
            yield
        self._writes_file = outer

    def _redirect(self, redirection: Redirection, saved: dict[str, Variable | None]) -> None:
        number, operator, target = redirection.number, redirection.operator, redirection.target
        text = target if redirection.literal else self.string(target, quoted=operator == "<<")
        values = self.variables.values
        if operator == "<<" and YAML_START.match(target.chars) and (span := target.span):
            # Unless it is quoted, a default in it may not be the value that the script gives.
            is_plain = redirection.literal or not re.search(r"\$\{\w+:?[-=]", target.chars)
            self.embedded += [span] if is_plain and span.end - span.start >= len(target) else []
        if number.startswith("{"):
            self.variables.forget(number[1:-1], target)
        if operator[0] == "<" and number in ("", "0"):
            saved.setdefault(INPUT, values.pop(INPUT, None))
            if operator in ("<<", "<<<"):
                values[INPUT] = Variable({"0": text if operator == "<<" else text + target.becomes("\n")})
                return
        self.uses.append(text)
        if ">" not in operator:
            return
        if text.known is None or text.chars in ("1", "/dev/stdout", "/dev/fd/1"):
            self.print(UNKNOWN)
        if number in ("", "1") and text.chars != "1":
            saved.setdefault(OUTPUT, values.pop(OUTPUT, None))
            self._writes_file |= not re.fullmatch(r"2|/dev/\w+", text.chars)
        self.written.add(posixpath.basename(text.chars))

    def _with_prefix(self, prefix: Sequence[Text], words: Sequence[Text]) -> None:
        """Run a command after assignments that hold only for it."""
        names = [match[1] for word in prefix if (match := ASSIGNMENT.match(word.chars))]
        before = {name: self.variables.values.get(name) for name in names}
        references = [name for name in names if self.variables.target(name) != name]
        for name, word in zip(names, prefix, strict=True):
            assignments.assign(self, word)
            text = self.variables.get(name)
            if "r" not in (flags := (before[name] or Variable()).flags) and name not in references:
                self.variables.export(name, UNKNOWN if text is None or {*flags} & {*"aAi"} else text)
        during = {name: self.variables.values.get(name) for name in names}

        def restore(variables: Variables) -> None:
            for name, old in before.items():
                # If the command itself assigns to it or exports it, the value may stay.
                changed = variables.values.get(name) is not during[name] or name in references
                variables.restore({name: (old or Variable()).forgotten() if changed else old})
                if name in references:
                    variables.forget(name, words[0])

        with self.finally_(restore):
            self._call(words)

    def _call(self, words: Sequence[Text]) -> None:
        if words[0].known is None:
            self._unknown_command(words)
            return
        ways = [
            partial(self.call_function, function, words) if function else partial(self._builtin, words)
            for function in self.variables.functions.get(words[0].chars, (None,))
        ]
        if ways[1:]:
            self.each(ways)
        else:
            ways[0]()

    def _unknown_command(self, words: Sequence[Text]) -> None:
        """Unless it is a path or comes from outside, it may be any function or builtin, or no word at all."""
        first = words[0]
        self.dispatches |= first.chars == OUTSIDE
        self._external(words)
        if first.certain and (OUTSIDE in first.chars or "/" in first.chars):
            return
        variables = self.variables
        spelled = {*first.chars.split()} | (
            {*variables.functions} if UNKNOWN_MARK.search(first.chars) else set()
        )
        named = (word.chars for word in words[1:])
        if spelled & {*variables.functions, *builtins.BUILTINS, *DECLARATIONS, "eval", "source", "."} or (
            isinstance(first, Words) and {*named} & {*variables.functions, *builtins.BUILTINS, *DECLARATIONS}
        ):
            self.run_unknown(first)
        for word in words[1:]:
            if word.chars.partition("=")[0] in self.variables.values:
                assignments.forget_named(self.variables, word)

    def run_unknown(self, at: Text) -> None:
        """Let code run that cannot be read. It is taken to return, and to leave the options as they are."""
        self.variables.forget_all(at)
        self.variables.values.pop(INPUT, None)
        self.print(UNKNOWN)
        self.status = Completion.EXPECTED

    def _builtin(self, words: Sequence[Text]) -> None:
        name, arguments = words[0].chars, words[1:]
        first = arguments[0].chars if arguments else ""
        if name in builtins.BUILTINS:
            self.uses += arguments if name in ("cd", "pushd") else ()
            self.status = builtins.BUILTINS[name](self, words)
        elif name in DECLARATIONS:
            assignments.declare(self, name, arguments, expanded=True)
            self.status = 0
        elif name == "printf" and first.startswith("-v"):
            self.status = builtins.print_into(self, words)
        elif name in ("test", "["):
            self.uses += arguments
            truth = conditions.single_brackets(arguments[: -1 if name == "[" else None], self.exists)
            self.status = conditions.status_of(truth, arguments, arguments)
        elif name == "eval":
            self._eval(arguments)
        elif name in ("source", "."):
            self._source(words)
        elif name in builtins.INERT or (name == "command" and first in ("-v", "-V")):
            self.print(UNKNOWN)
            self.status, self.signalled = Completion.MACHINE, name == "kill"
        elif name in ("command", "builtin") and (rest := arguments[first in ("-p", "--") :]):
            (self._unknown_command if rest[0].known is None else self._builtin)(rest)
        elif name == "exec" and arguments:
            self._external(words if first.startswith("-") else arguments)
            self.jump("exit")
        elif name in ("command", "builtin", "exec"):
            self.status = 0
        else:
            self._external(words)

    def _eval(self, arguments: Sequence[Text]) -> None:
        script = joined(arguments, " ")
        if script.chars in (OPAQUE, OUTSIDE) and (script.chars == OUTSIDE or _TOOLING.search(script.shown)):
            self.status = Completion.EXPECTED
            return
        # Text that is in doubt could hold further statements. It matters if it starts one, or assigns.
        parts = [script.group(part) for part in re.finditer(r"[^\s;&|]+|[;&|\n]", script.chars)]
        starts = [
            part
            for before, part in zip([None, *parts], parts, strict=False)
            if not before or before.chars in ";&|\n"
        ]
        is_open = any(part.known is None and not part.chars.startswith(OUTSIDE) for part in starts) or any(
            not part.certain and re.search(r"""[;&|'"`(]|^\w+\+?=""", part.chars) for part in parts
        )
        with self.doubting(Doubt.MACHINE if is_open else Doubt.NONE):
            if is_open:
                with self.subshell():
                    self.run(script)
                self.run_unknown(script)
            else:
                self.run(script)

    def _source(self, words: Sequence[Text]) -> None:
        loaded = self.load(words[1]) if words[1:] else None
        if not loaded:
            if words[1:] and not _TOOLING.search(words[1].shown):
                self.run_unknown(words[1])
            self.status = Completion.EXPECTED
            return
        outer, self.script = self.script, loaded.disk
        since, saved = len(self.jumps), {ARGUMENTS: self.variables.values.get(ARGUMENTS)} if words[2:] else {}
        given = Variable(array(words[2:]))
        self.variables.restore({ARGUMENTS: given} if words[2:] else {})

        def restore(variables: Variables) -> None:
            kept = variables.values.get(ARGUMENTS) is given
            variables.restore(saved if kept else dict.fromkeys(saved, given.forgotten()))

        self.callers += 1
        with self.finally_(restore):
            self.run(loaded.text)
            self.land("return", since)
        self.callers -= 1
        self.script = outer
