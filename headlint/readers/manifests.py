"""The commands in YAML: Compose services, Kubernetes containers, and scripts under keys such as `run`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping

from headlint.core.text import TextFile
from headlint.readers.shell import lexing
from headlint.readers.shell.script import Shell
from headlint.readers.shell.variables import Variables
from headlint.readers.traced import EMPTY, OPAQUE, Text, joined
from headlint.readers.yaml_nodes import Composer, Node

Environment = Mapping[str, Text]

_SCRIPT_KEYS = ("run", "script", "commands", "cmd", "command", "entrypoint")
_ENVIRONMENT_KEYS = ("env", "envs", "environment", "variables", "env_vars")
_TEMPLATE = re.compile(r"\$?\{\{.*?\}\}")
_INTERPOLATION = re.compile(r"\$(?:\$|\w+|\{(?:[^{}]|\{[^{}]*\})*\})")


def follow(shell: Shell, file: TextFile) -> None:
    manifest = _Manifest(shell, file)
    for root in Composer(file).roots():
        manifest.visit(root, {}, ())


def _child(node: Node | None, name: str) -> Node | None:
    members = node.value.get(name) if node and isinstance(node.value, dict) else None
    return members[-1].node if members else None


def _items(node: Node | None) -> list[Node]:
    return node.value if node and isinstance(node.value, list) else []


class _Manifest:
    def __init__(self, shell: Shell, file: TextFile) -> None:
        self._shell, self._file = shell, file
        self._seen: set[int] = set()  # An alias repeats a block.

    def visit(self, node: Node, outer: Environment, path: tuple[str, ...]) -> None:
        if not isinstance(node.value, dict | list) or id(node.value) in self._seen:
            return
        self._seen.add(id(node.value))
        if isinstance(node.value, list):
            for item in node.value:
                self.visit(item, outer, (*path, ""))
        elif len(path) == 2 and path[0] == "services":
            self._service(node)
        elif not (len(path) == 1 and path[0].startswith("x-")):  # Those are parts for services to merge.
            environment = {**outer, **dict(self._environment(node))}
            self._commands(node, environment)
            for name, members in node.value.items():
                self.visit(members[-1].node, environment, (*path, name))

    def _text(self, node: Node | None) -> Text:
        if not node or node.scalar is None:
            return EMPTY
        chars, start, end = node.scalar
        if self._file.text[start : start + 1] in ("|", ">"):  # A comment may follow.
            start = self._file.text.find("\n", start, end) + 1 or end
        text = Text.decoded(chars, Text.between(self._file, start, end))
        return text.replaced(_TEMPLATE, lambda template: template.becomes(OPAQUE))

    def _environment(self, node: Node) -> Iterator[tuple[str, Text]]:
        for block in filter(None, (_child(node, key) for key in _ENVIRONMENT_KEYS)):
            for name in block.value if isinstance(block.value, dict) else ():
                if value := self._text(_child(block, name)):
                    yield name, value
            for item in _items(block):
                if match := re.match(r"(\w+)=", (text := self._text(item)).chars):
                    yield match[1], text[match.end() :]
                elif name := self._text(_child(item, "name")).chars:
                    given = _child(item, "value")
                    yield (
                        name,
                        self._text(given) if given else self._text(_child(item, "name")).becomes(OPAQUE),
                    )

    def _commands(self, node: Node, environment: Environment) -> None:
        command, arguments = _child(node, "command"), _child(node, "args")
        if _items(command) or _items(arguments):
            first = _items(command) or filter(None, [command or _child(node, "image")])
            items = [*first, *_items(arguments)]
            self._shell.start([_referenced(self._text(item), environment) for item in items], environment)
        for block in filter(None, (_child(node, key) for key in _SCRIPT_KEYS)):
            lines = [] if block is command else _items(block)
            if script := joined([self._text(line) for line in lines or [block]], "\n"):
                self._shell.start_script(script, environment)

    def _service(self, node: Node) -> None:
        shell = self._shell
        shell.variables = Variables()
        shell.read_variables(self._text(_child(node, "image")).becomes(".env"))
        entry_point = _child(node, "entrypoint")
        words = [*self._words(entry_point or _child(node, "image")), *self._words(_child(node, "command"))]
        given = {name: self._interpolated(value) for name, value in self._environment(node)}
        if folder := self._text(_child(node, "working_dir")):
            given["PWD"] = folder
        mounts = dict(self._volumes(_child(node, "volumes")))
        shell.variables = Variables()
        files = _child(node, "env_file")
        for name in _items(files) or filter(None, [files]):
            shell.read_variables(self._text(name))
        saved = {name: text for name in shell.variables.values if (text := shell.variables.get(name))}
        if words:
            shell.start(words, saved | given, mounts)

    def _interpolated(self, text: Text) -> Text:
        return text.replaced(
            _INTERPOLATION, lambda one: one[:1] if one.chars == "$$" else self._shell.string(one)
        )

    def _words(self, node: Node | None) -> list[Text]:
        if items := _items(node):
            return [self._interpolated(self._text(item)) for item in items]
        # One string is cut into words by a shell's rules of quoting, but no shell sees it.
        line = self._interpolated(self._text(node)).replaced(r"\\\n", lambda gap: gap.becomes(" "))
        return [*map(lexing.unquoted, lexing.words(line))]

    def _volumes(self, node: Node | None) -> Iterator[tuple[str, str]]:
        for item in _items(node):
            parts = self._interpolated(self._text(item)).chars.split(":")
            if len(parts) < 2:
                parts = [
                    self._interpolated(self._text(_child(item, key))).chars for key in ("source", "target")
                ]
            if all(parts[:2]):
                yield posixpath.normpath(parts[1]), parts[0]


def _referenced(word: Text, environment: Environment) -> Text:
    """Kubernetes fills in `$(NAME)`. In a script it may be a command instead, if no such variable is set."""

    def value(reference: Text) -> Text:
        name = reference.chars[2:-1]
        return environment.get(name, reference.becomes(OPAQUE) if name.isupper() else reference)

    return word.replaced(r"\$\(\w+\)", value)
