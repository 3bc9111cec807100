"""Records the programs that a script starts, and follows those that are scripts themselves."""

from __future__ import annotations

import posixpath
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from headlint.readers.shell import builtins, carriers, lexing, programs
from headlint.readers.shell.assignments import ASSIGNMENT
from headlint.readers.shell.carriers import Carried
from headlint.readers.shell.command import Command, Doubt, Wrapper, is_flag
from headlint.readers.shell.files import FileReader
from headlint.readers.shell.flow import Completion
from headlint.readers.shell.variables import (
    ARGUMENTS,
    FOLDER,
    INPUT,
    OUTPUT,
    UNKNOWN,
    UNMODELLED,
    Variable,
    Variables,
    array,
)
from headlint.readers.traced import EMPTY, OPAQUE, Text, Words
from headlint.workspace.files import Workspace

_LEADS_ON = re.compile(r"\.(?:sh|bash|slurm|sbatch)\b|\b(?:download|source|ray)\b")


class ExternalCommands(FileReader):
    def __init__(self, workspace: Workspace, disk: Path, is_wanted: Callable[[str], bool], size: int) -> None:
        """`is_wanted` says from its text whether a script that this one runs is worth following."""
        super().__init__(workspace, disk, size)
        self.commands: list[Command] = []
        # The commands whose script was followed, by their ids.
        self.followed: set[int] = set()
        self.is_wanted, self._running = is_wanted, {disk}
        self._is_quoted = False
        self._outer: Sequence[Text] = ()
        self._writes_file = False
        # The first word of a container's command, if that is an image, whose own entry point runs the rest.
        self._image: Text | None = None

    @abstractmethod
    def run(self, script: Text) -> None: ...

    @abstractmethod
    def run_program(self, script: Text) -> None: ...

    def start(
        self,
        words: Sequence[Text],
        environment: Mapping[str, Text],
        mounts: Mapping[str, str] | None = None,
        *,
        image_first: bool = False,
        wrapper: Wrapper | None = None,
    ) -> None:
        """Follow a command that a container runs with no shell."""
        self.mounts, self._image = mounts or {}, words[0] if image_first else None
        with self.subshell(Variables.exporting(environment)):
            named, count = carriers.script_file(words[1:]) if image_first else None, len(self.commands)
            if not (named and self._other_file(named)):
                self._external(words)
            if wrapper and len(self.commands) == count + 1 and id(self.commands[-1]) not in self.followed:
                self.commands[-1] = self.commands[-1]._replace(wrapper=wrapper)

    def start_flags(self, items: Sequence[Text], environment: Mapping[str, Text], wrapper: Wrapper) -> None:
        """Record flags that a wrapper gives to its program. An item may hold several words."""
        words = []
        for item in items:
            several = is_flag(item.stripped()) and not isinstance(item, Words)
            parts = [lexing.unquoted(word) for word in lexing.words(item)] if several else [item]
            words += [Words.like(one.becomes(OPAQUE)) if one.chars[:1] == "$" else one for one in parts]
        self.commands.append(Command(words, environment, doubt=self.doubt, wrapper=wrapper, is_quoted=True))

    @contextmanager
    def quoting(self, is_quoted: bool = True) -> Iterator[None]:
        outer, self._is_quoted = self._is_quoted, self._is_quoted or is_quoted
        yield
        self._is_quoted = outer

    def start_script(
        self, script: Text, environment: Mapping[str, Text], mounts: Mapping[str, str] | None = None
    ) -> None:
        """Follow a script of a manifest, unless neither it nor its variables can lead to a launch."""
        given = " ".join(f"{name} {text.chars}" for name, text in environment.items())
        if not _LEADS_ON.search(script.chars) and not self.is_wanted(f"{script.chars}\n{given}"):
            return
        self.mounts = mounts or {}
        with self.subshell(Variables.exporting(environment)):
            (self.run_program if script.chars.startswith("#") else self.run)(script)

    def _external(self, words: Sequence[Text]) -> None:
        name = posixpath.basename(words[0].chars) if words[0].known else ""
        variable = self.variables.values.get(INPUT)
        given = variable.items.get("0", UNKNOWN)[:] if variable else None
        if name not in ("echo", "printf"):
            self.variables.values.pop(INPUT, None)
            self.uses += [given] if given and not carriers.inline_script(words, given) else []
        if OUTPUT in self.variables.values:
            self.print(
                words[0].becomes(OPAQUE) if (text := self._output(name, words, given)) is None else text
            )
        if name == "cat" and given and given.chars.startswith("#!") and self.is_wanted(given.chars):
            self.uses.pop()
            self._inner(Carried(given))  # It is written out, to be run later.
        if name not in programs.PASSIVE:
            self._record(words, given)
        elif self._writes_file or name not in ("echo", "printf"):
            self.uses += words
        asks = name.startswith("python") and any(word.chars == "-c" for word in words)
        is_step = (programs.STEPS.fullmatch(name) or name == "printf") and not asks
        self.status = 0 if name == "echo" else Completion.EXPECTED if is_step else Completion.MACHINE

    def _output(self, name: str, words: Sequence[Text], given: Text | None) -> Text | None:
        line, last = None, words[-1]
        match [name, *(word.known for word in words[1:])]:
            case ["pwd"] | ["pwd", "-P" | "-L"]:
                line = builtins.absolute(self, words[0].becomes("."))
            case ["git", "rev-parse", "--show-toplevel"]:
                line = words[0].becomes(str(self.workspace.root(self.script)))
            case ["realpath", str()] | ["realpath" | "readlink", "-f" | "-e" | "-m", str()]:
                line = builtins.absolute(self, last)
            case ["cat", str()] | ["grep", "-v", str(), str()] if loaded := self.load(last):
                return programs.output(name, words[:-1], loaded.text)
        return programs.output(name, words, given) if line is None else line + last.becomes("\n")

    def _record(self, words: Sequence[Text], given: Text | None) -> None:
        environment, folder = self.variables.environment(), (self.variables.get(FOLDER) or EMPTY).known or "."
        self.allowance.expand(5 * len(self.variables.values))
        command = Command(
            words, environment, folder, self._outer, self.mounts, self.doubt, None, self._is_quoted
        )
        self.commands.append(command)
        if inline := carriers.inline_script(words, given):
            self._inner(inline)
        elif not ((named := carriers.script_file(words)) and self._other_file(named)):
            handled = named.arguments if named else words[1:]
            self.written.update(posixpath.basename(word.chars) for word in handled)
            return
        self.followed.add(id(command))

    def _other_file(self, named: Carried) -> bool:
        """Return whether it was followed. If it is given nothing, it is enough to judge it alone."""
        assigns = any(ASSIGNMENT.match(word.chars) for word in named.before)
        if not (named.arguments or assigns or self.variables.environment() or self.mounts):
            return False
        name = named.script
        disk = self.locate(name) or self.locate(name.becomes("/usr/local/bin/") + name)
        if not disk or disk in self._running or disk.name in self.written:
            return False
        secret = not self.workspace.is_tracked(disk) and self.workspace.is_tracked(self.script)
        if not (loaded := self.read(disk, name, secret=secret)) or not self.is_wanted(loaded.text.chars):
            return False
        outer, self.program, self.script = (self.program, self.script), disk, disk
        self._running.add(disk)
        self._inner(named._replace(script=loaded.text))
        self._running.remove(disk)
        self.program, self.script = outer
        return True

    def _inner(self, carried: Carried) -> None:
        script, before, arguments = carried
        self.uses += [word for word in before if not re.match(r"(?:--env=)?\w+=", word.chars)]
        wrappers = [word for word in before if word is not self._image]
        environment = carriers.passed_on(self.variables.environment(), wrappers, self._env_file)
        variables = Variables.exporting(environment)
        variables.restore({FOLDER: self.variables.values.get(FOLDER)})
        variables.restore({ARGUMENTS: Variable(array(arguments))} if arguments else {})
        variables.functions = {
            name: found if exported else (*found, None)
            for name, found in self.variables.functions.items()
            if (exported := self.variables.option(f"function {name}")) is not False
        }
        outer = self._outer, self.callers, self._writes_file
        self._outer, self.callers, self._writes_file = [*self._outer, *before], 0, False
        with self.subshell(variables), self.doubting(Doubt.NONE if script[:1].certain else Doubt.MACHINE):
            for word in before[-2:]:
                if re.fullmatch(r"-[a-z]*a[a-z]*", word.chars):
                    self.variables.switch(UNMODELLED, True)
            self.run_program(script)
        self._outer, self.callers, self._writes_file = outer

    def _env_file(self, name: Text) -> Mapping[str, Text] | None:
        """Docker takes each line as it stands."""
        disk = self.locate(name)
        loaded = self.read(disk, name, secret=not self.workspace.is_tracked(disk)) if disk else None
        lines = re.finditer(r"(?m)^[ \t]*(\w+)=(.*)", loaded.text.chars) if loaded else ()
        return loaded and {line[1]: loaded.text.group(line, 2) for line in lines}
