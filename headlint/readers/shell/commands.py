"""Simple commands: follows builtins and the scripts that they start, and records everything else."""

from __future__ import annotations

import posixpath
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from headlint.core.errors import Unreadable
from headlint.core.text import decode
from headlint.readers.shell import arithmetic, carriers, conditions, reading
from headlint.readers.shell.assignments import ASSIGNMENT, Assigner
from headlint.readers.shell.carriers import Carried
from headlint.readers.shell.conditions import Truth
from headlint.readers.shell.limits import MAX_BYTES
from headlint.readers.shell.mounts import mounted
from headlint.readers.shell.variables import ARGUMENTS, Variables, array
from headlint.readers.traced import EMPTY, OPAQUE, Text, joined
from headlint.workspace.files import Workspace
from headlint.workspace.paths import candidates

_DECLARATIONS = ("export", "declare", "typeset", "local", "readonly")
# Their words may spell a command, but they run none.
_PASSIVE = (
    "echo",
    "printf",
    "pkill",
    "pgrep",
    "grep",
    "egrep",
    "sed",
    "awk",
    "logger",
    "which",
    "alias",
    "cat",
)
# These choose the tools, and set no flags.
_TOOLING = re.compile(
    r"\b(?:activate|bashrc|zshrc|(?:bash_)?profile|(?:mini|ana)?conda|(?:micro)?mamba|pyenv)\b"
)
_JUMPS = ("exit", "return", "break", "continue")


class Command(NamedTuple):
    words: Sequence[Text]
    environment: Mapping[str, Text]
    # Relative to wherever the script is started, unless it is absolute.
    folder: str
    # The words of the commands that this one is a script of, such as `docker run ... bash -c`.
    outer: Sequence[Text]
    # The folders of its container, each with the one that it is mounted or copied from.
    mounts: Mapping[str, str]


class Jump(Exception):
    def __init__(self, keyword: str, truth: Truth = None) -> None:
        self.keyword, self.truth = keyword, truth


class SimpleCommands(Assigner):
    def __init__(self, workspace: Workspace, disk: Path, is_wanted: Callable[[str], bool]) -> None:
        """`is_wanted` says from its text whether a script that this one runs is worth following."""
        super().__init__(disk, self._output)
        self._is_wanted, self._running = is_wanted, {disk}
        self.commands: list[Command] = []
        self._workspace = workspace
        self._outer: Sequence[Text] = ()
        self._mounts: Mapping[str, str] = {}
        # What `$( )` has printed so far.
        self._printed: list[Text] | None = None

    @abstractmethod
    def run(self, script: Text) -> Truth: ...

    @abstractmethod
    def _run_apart(self, script: Text) -> None: ...

    @abstractmethod
    def _call_function(self, words: Sequence[Text]) -> Truth: ...

    @abstractmethod
    def _is_function(self, name: str) -> bool: ...

    @contextmanager
    def subshell(self, variables: Variables | None = None) -> Iterator[None]:
        saved, self.variables = self.variables, variables or self.variables.copy()
        try:
            yield
        except Jump:
            pass
        finally:
            self.variables = saved

    def simple(self, written: Sequence[Text], given: Text | None = None) -> Truth:
        """One command from its words as written. `given` is its here-document or here-string."""
        self.allowance.step()
        count = next((n for n, word in enumerate(written) if not ASSIGNMENT.match(word.chars)), len(written))
        assignments, rest = written[:count], written[count:]
        if rest and rest[0].chars in _DECLARATIONS:
            return self._declare(rest[0].chars, rest[1:])
        if rest and rest[0].chars == "test":
            return conditions.decide(rest[1:], self, self.exists, globs=False)
        words, before = self.fields(rest), self.variables.copy()
        names = [self._assign(word) for word in assignments]
        if not words:
            return None if any("$(" in word.chars for word in assignments) else True
        self.variables.exported |= set(names)
        try:
            return self.call(words, given)
        finally:
            self._restore({name: before.values.get(name) for name in names})

    def call(self, words: Sequence[Text], given: Text | None = None) -> Truth:
        """One command from the words that it gets."""
        name, arguments = words[0].known or "", words[1:]
        if self._is_function(name):
            return self._call_function(words)
        if name in _JUMPS:
            status = arguments[0].known if arguments else None
            raise Jump(name, None if status is None else status == "0")
        match name:
            case "true" | ":" | "false" | "getopts":
                return name in ("true", ":")
            case "eval":
                self.variables.incomplete |= any(
                    word.chars == OPAQUE and _may_set(word) for word in arguments
                )
                return self.run(joined(arguments, " "))
            case "source" | ".":
                return self._source(arguments)
            case "cd" | "pushd":
                self.variables.set("PWD", self._absolute(_operands(arguments, words[0].becomes("~"))[0]))
            case "popd":
                self.variables.values.pop("PWD", None)
            case "set" | "shift":
                self._set_arguments(name, arguments)
            case "unset":
                self._restore({word.chars: None for word in arguments})
            case "let":
                for word in arguments:
                    arithmetic.evaluate(word, self.variables)
            case "read" if given and (found := reading.read(arguments, given, self.variables.get("IFS"))):
                self._restore(found)
                return None
            case _:
                self._forget_what_is_read(words)
                self._print(words, given)
                self._external(words, given)
                return None
        return True

    def start(
        self, words: Sequence[Text], environment: Mapping[str, Text], mounts: Mapping[str, str] | None = None
    ) -> None:
        """A command that a container runs with no shell."""
        self._mounts = mounts or {}
        with self.subshell(Variables.exporting(environment)):
            self._external(words, None)
            # The first word may be an image, whose own entry point runs the rest.
            if not carriers.script_file(words) and (named := carriers.script_file(words[1:])):
                self._other_file(named)

    def start_script(
        self, script: Text, environment: Mapping[str, Text], mounts: Mapping[str, str] | None = None
    ) -> None:
        self._mounts = mounts or {}
        with self.subshell(Variables.exporting(environment)):
            self.run(script)

    def read_variables(self, name: Text) -> dict[str, Text]:
        """Sets those of a file of `NAME=value` lines, in which a value may hold spaces."""
        text, found = self.load(name) or EMPTY, {}
        for line in re.finditer(r"(?m)^[ \t]*(?:export )?(\w+)=(.*?)(?:[ \t]+#.*)?[ \t]*$", text.chars):
            found[line[1]] = self.string(text.group(line, 2))
            self.variables.set(line[1], found[line[1]])
        return found

    def exists(self, name: Text) -> bool:
        return self._file(name) is not None

    def _file(self, name: Text) -> Path | None:
        if name.known is None:
            return None
        path = self._absolute(name).chars
        names = filter(None, (mounted(path, self._mounts), path))
        found = (place for one in names for place in candidates(self.script, one))
        return next(filter(self._workspace.is_file, found), None)

    def _absolute(self, name: Text) -> Text:
        """As absolute as the place where the script is started allows."""
        folder = self.variables.get("PWD")
        if not folder or name.chars.startswith(("/", "~")):
            return name
        return name.becomes(posixpath.normpath(f"{folder.chars}/{name.chars}") if folder.known else OPAQUE)

    def load(self, name: Text) -> Text | None:
        with suppress(Unreadable):
            if (disk := self._file(name)) and len(raw := self._workspace.read(disk, MAX_BYTES)) <= MAX_BYTES:
                return Text.of(decode(disk, raw))
        return None

    def _source(self, arguments: Sequence[Text]) -> Truth:
        text = self.load(arguments[0]) if arguments else None
        self.variables.incomplete |= text is None and all(map(_may_set, arguments[:1]))
        if not text or not (opening := text[:1].span):
            return True
        outer, self.script = self.script, opening.file.disk
        passed = self.variables.values.get(ARGUMENTS)
        if arguments[1:]:
            self.variables.values[ARGUMENTS] = array(arguments[1:])
        try:
            self.run(text)
        except Jump:  # One that gives up does so for want of an argument.
            pass
        finally:
            self.script = outer
        self._restore({ARGUMENTS: passed} if arguments[1:] else {})
        return True

    def _output(self, script: Text) -> Text:
        outer, printed = self._printed, list[Text]()
        self._printed = printed
        try:
            with self.subshell():
                self.run(script)
        finally:
            self._printed = outer
        return printed[0] if len(printed) == 1 else script.becomes(OPAQUE)

    def _print(self, words: Sequence[Text], given: Text | None) -> None:
        """The output is known only of `echo`, `expr` and those with which a script finds its own folder."""
        if self._printed is None:
            return
        name, first = words[0], _operands(words[1:], EMPTY)[0]
        path = first.chars.rstrip("/")
        match [word.known for word in words]:
            case ["echo", *rest] if not (rest and (rest[0] or "").startswith(("-e", "-n"))):
                output = joined(words[1:], " ")
            case ["cat"] if given:
                output = given[: len(given.chars.rstrip("\n"))]
            case ["expr", *rest] if all(re.fullmatch(r"[1-9]\d*|[-+*/%()]", one or "") for one in rest):
                number = arithmetic.evaluate(joined(words[1:], " "), self.variables)
                output = name.becomes(OPAQUE if number is None else str(number))
            case ["pwd", *_]:
                output = self._absolute(name.becomes("."))
            case ["git", "rev-parse", "--show-toplevel"]:
                output = name.becomes(".")
            case ["dirname", *_] if first.known:
                output = first.becomes(posixpath.dirname(path) or ".")
            case ["basename", _] if first.known:
                output = first[path.rfind("/") + 1 : len(path)]
            case ["realpath" | "readlink", *_] if first.known:
                output = self._absolute(first)
            case _:
                output = name.becomes(OPAQUE)
        self._printed.append(output)

    def _external(self, words: Sequence[Text], given: Text | None) -> None:
        name = posixpath.basename(words[0].chars)
        if name == "cat" and given and given.chars.startswith("#!"):  # It is written out, to be run later.
            self._inner(Carried(given))
        if name in _PASSIVE:
            return
        environment, folder = self.variables.environment(), (self.variables.get("PWD") or EMPTY).known or "."
        self.allowance.expand(len(environment))
        self.commands.append(Command(words, environment, folder, self._outer, self._mounts))
        if inline := carriers.inline_script(words, given):
            self._inner(inline)
        elif named := carriers.script_file(words):
            self._other_file(named)

    def _other_file(self, named: Carried) -> None:
        """If it is given nothing, it is enough to judge it alone."""
        assigns = any(ASSIGNMENT.match(word.chars) for word in named.before)
        if not (named.arguments or assigns or self.variables.exported or self._mounts):
            return
        text = self.load(named.script) or self.load(named.script.becomes("/usr/local/bin/") + named.script)
        opening = text[:1].span if text and self._is_wanted(text.chars) else None
        if text and opening and opening.file.disk not in self._running:
            outer, self.script = self.script, opening.file.disk
            self._running.add(self.script)
            self._inner(named._replace(script=text))
            self._running.remove(self.script)
            self.script = outer

    def _inner(self, carried: Carried) -> None:
        script, before, arguments = carried
        variables = Variables.exporting(self.variables.environment())
        words = [part for word in before for part in carriers.flag_and_value(word)]
        for flag, name in pairwise(words):
            with self.subshell():
                for pair in self.read_variables(name).items() if flag.chars == "--env-file" else ():
                    variables.export(*pair)
        for word in words:  # From `env A=1` and `docker run -e A=1`.
            if match := ASSIGNMENT.match(word.chars):
                variables.export(match[1], word[match.end() :])
        if folder := self.variables.get("PWD"):
            variables.set("PWD", folder)
        if arguments:
            variables.values[ARGUMENTS] = array(arguments)
        outer, self._outer = self._outer, [*self._outer, *before]
        with self.subshell(variables):
            self._run_apart(script)
        self._outer = outer


def _may_set(source: Text) -> bool:
    """Whether a file or an output that cannot be read may set the variables of a launch."""
    return not _TOOLING.search(source.shown)


def _operands(words: Sequence[Text], default: Text) -> list[Text]:
    return [word for word in words if not word.chars.startswith("-")] or [default]
