"""What the services of a Compose file run."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence

from headlint.readers import dockerfile
from headlint.readers.dockerfile import Stage
from headlint.readers.manifests.blocks import TEMPLATE, Block
from headlint.readers.shell import lexing
from headlint.readers.shell.script import Shell
from headlint.readers.shell.variables import Variables
from headlint.readers.traced import OPAQUE, Text

_INTERPOLATION = re.compile(r"\$(?:\$|\w+|\{(?:[^{}]|\{[^{}]*\})*\})")


def follow(shell: Shell, services: Block) -> None:
    for service in services.members.values():
        shell.variables = Variables()
        shell.read_variables(Text.between(service.file, 0, 1).becomes(".env"))
        _Service(shell, list(_lineage(shell, service, services))).stage().start(shell)


def _lineage(shell: Shell, service: Block, services: Block) -> Iterator[Block]:
    """A service, and then those of the same file that it extends."""
    seen = set()
    while service and service.node not in seen:
        shell.allowance.step()
        seen.add(service.node)
        yield service
        base = service["extends"]
        service = services["" if base["file"] else (base["service"] or base).text.chars]


class _Service:
    def __init__(self, shell: Shell, lineage: Sequence[Block]) -> None:
        self._shell, self._lineage, self._outside = shell, lineage, shell.variables

    def stage(self) -> Stage:
        """Its image, with what the service changes."""
        stage = self._built() or Stage(self._filled(self._own("image").text), Variables())
        if entry_point := self._own("entrypoint"):
            stage.entry_point, stage.command = self._words(entry_point), []
        if command := self._own("command"):
            stage.command = self._words(command)
        if folder := self._filled(self._own("working_dir").text):
            stage.variables.set("PWD", folder)
        for name, value in self._environment():
            stage.variables.export(name, value)
        stage.mounts |= dict(self._volumes())
        return stage

    def _own(self, name: str) -> Block:
        return next((one[name] for one in self._lineage if one[name]), self._lineage[0][name])

    def _merged(self, name: str) -> list[Block]:
        return [one[name] for one in reversed(self._lineage) if one[name]]

    def _built(self) -> Stage | None:
        if not (build := self._own("build")):
            return None
        context = self._filled((build["context"] or build).text).chars or "."
        name = posixpath.join(context, self._filled(build["dockerfile"].text).chars or "Dockerfile")
        if not (text := self._shell.load(Text.between(build.file, 0, 1).becomes(name))):
            return None
        given = {name: self._filled(value) for name, value in build["args"].variables()}
        stages = dockerfile.stages_of(self._shell, text, given)
        if stage := stages.get(build["target"].text.chars.lower()) or next(reversed(stages.values()), None):
            stage.mounts = {target: posixpath.join(context, one) for target, one in stage.mounts.items()}
        return stage

    def _environment(self) -> Iterator[tuple[str, Text]]:
        for files in self._merged("env_file"):
            for file in [self._filled((one["path"] or one).text) for one in files.items or [files]]:
                self._shell.variables = Variables()
                yield from self._shell.read_variables(file).items()
        for block in self._merged("environment"):
            # A name alone passes on the value from outside.
            for name in (item.text.chars for item in block.items):
                yield from [(name, value)] if (value := self._outside.get(name)) else ()
            yield from ((name, self._filled(value)) for name, value in block.variables())

    def _volumes(self) -> Iterator[tuple[str, str]]:
        for item in (item for block in self._merged("volumes") for item in block.items):
            parts = self._filled(item.text).chars.split(":")
            if len(parts) < 2:
                parts = [self._filled(item[key].text).chars for key in ("source", "target")]
            if all(parts[:2]):
                yield posixpath.normpath(parts[1]), parts[0]

    def _filled(self, text: Text) -> Text:
        self._shell.variables = self._outside
        return text.replaced(TEMPLATE, lambda template: template.becomes(OPAQUE)).replaced(
            _INTERPOLATION, lambda one: one[:1] if one.chars == "$$" else self._shell.string(one)
        )

    def _words(self, block: Block) -> list[Text]:
        if items := block.items:
            return [self._filled(item.text) for item in items]
        # One string is cut into words by a shell's rules of quoting, but no shell sees it.
        line = self._filled(block.text).replaced(r"\\\n", lambda gap: gap.becomes(" "))
        return [*map(lexing.unquoted, lexing.words(line))]
