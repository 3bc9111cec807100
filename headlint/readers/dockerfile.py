"""The command that each stage of a Dockerfile leaves its container to run."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from headlint.core.text import Span, TextFile
from headlint.readers.shell import lexing
from headlint.readers.shell.script import Shell
from headlint.readers.shell.variables import Variables
from headlint.readers.traced import EMPTY, Text

_COMMENT = re.compile(r"^[ \t]*#.*\n?", re.MULTILINE)
_CONTINUATION = re.compile(r"\\[ \t]*\n(?:[ \t]*\n)*")
_INSTRUCTION = re.compile(
    r"""^[ \t]*([A-Za-z]+)[ \t]+(.*?<<-?["']?(\w+)["']?.*\n(?s:.*?)^\s*\3$|.*)""", re.MULTILINE
)
_JSON_STRING = re.compile(r'"(?:\\.|[^"\\])*+"')


@dataclass
class Stage:
    image: Text
    # Those that are exported come from `ENV`, and are still set when the container runs.
    variables: Variables
    mounts: dict[str, str] = field(default_factory=dict)
    # None while the image's own is kept.
    entry_point: list[Text] | None = None
    command: list[Text] = field(default_factory=list)

    def start(self, shell: Shell) -> None:
        if words := [*([self.image] if self.entry_point is None else self.entry_point), *self.command]:
            shell.start(words, self.environment(), self.mounts)

    def environment(self) -> dict[str, Text]:
        folder = self.variables.get("PWD") or self.image.becomes("/")
        return {**self.variables.environment(), "PWD": folder}


def follow(shell: Shell, file: TextFile) -> None:
    shell.comments += [
        Span(file, *one.span()) for one in _COMMENT.finditer(file.text) if "headlint" in one[0]
    ]
    for stage in stages_of(shell, Text.of(file), {}).values():
        stage.start(shell)


def stages_of(shell: Shell, text: Text, build_arguments: Mapping[str, Text]) -> dict[str, Stage]:
    text = text.replaced(_COMMENT, lambda _: EMPTY).replaced(_CONTINUATION, lambda _: EMPTY)
    before = stage = Stage(EMPTY, Variables())
    stages: dict[str, Stage] = {}
    for match in _INSTRUCTION.finditer(text.chars):
        shell.allowance.step()
        keyword, rest = match[1].upper(), text.group(match, 2)
        shell.variables = (before if keyword == "FROM" else stage).variables
        if keyword == "FROM" and (words := _operands(shell, rest)):
            stage = _continued(stages.get(words[0].chars.lower()) or Stage(words[0], Variables()))
            stages[words[2].chars.lower() if len(words) > 2 else str(len(stages))] = stage
        else:
            _apply(shell, stage, keyword, rest, before.variables, build_arguments)
    return stages


def _continued(parent: Stage) -> Stage:
    return replace(parent, variables=parent.variables.copy(), mounts=dict(parent.mounts))


def _apply(
    shell: Shell, stage: Stage, keyword: str, rest: Text, outer: Variables, given: Mapping[str, Text]
) -> None:
    folder = (stage.variables.get("PWD") or EMPTY).chars or "/"
    match keyword:
        case "ARG":
            for name, value in list(_pairs(shell, rest)):
                if (value := given.get(name, outer.get(name) if value is None else value)) is not None:
                    stage.variables.set(name, value)
        case "ENV":
            for name, value in list(_pairs(shell, rest)):
                stage.variables.export(name, value or EMPTY)
        case "WORKDIR":
            stage.variables.set("PWD", rest.becomes(posixpath.join(folder, shell.string(rest).chars.strip())))
        case "COPY" | "ADD" if "--from" not in rest.chars and len(words := _operands(shell, rest)) > 1:
            target = posixpath.normpath(posixpath.join(folder, words[-1].chars))
            for source in (word.chars for word in words[:-1]):
                is_file = source.endswith((".json", ".yaml", ".yml", ".sh", ".gguf"))
                into_folder = is_file and posixpath.splitext(target)[1] != posixpath.splitext(source)[1]
                stage.mounts[
                    posixpath.join(target, posixpath.basename(source)) if into_folder else target
                ] = source
        case "RUN" if " download " in rest.chars:  # It may say which model a folder holds.
            variables = {name: value["0"] for name, value in stage.variables.values.items()}
            shell.start(_command(rest), variables | stage.environment(), stage.mounts)
        case "ENTRYPOINT":
            stage.entry_point = _command(rest)
        case "CMD":
            stage.command = _command(rest)


def _operands(shell: Shell, rest: Text) -> list[Text]:
    words = _exec_form(rest) or [shell.string(word) for word in lexing.words(rest)]
    return [word for word in words if not word.chars.startswith("--")]


def _pairs(shell: Shell, rest: Text) -> Iterator[tuple[str, Text | None]]:
    if old_form := re.match(r"(\w+)[ \t]+(?!\w+=)(?=\S)", rest.chars):
        yield old_form[1], shell.string(rest[old_form.end() : len(rest.chars.rstrip())])
        return
    for word in lexing.words(rest):
        name, equals, _ = word.chars.partition("=")
        yield name, shell.string(word[len(name) + 1 :]) if equals else None


def _command(rest: Text) -> list[Text]:
    words = _exec_form(rest)
    return [rest.becomes("sh"), rest.becomes("-c"), rest] if words is None else words


def _exec_form(rest: Text) -> list[Text] | None:
    with suppress(ValueError):
        listed = json.loads(rest.chars)
        if isinstance(listed, list) and all(isinstance(word, str) for word in listed):
            written = (rest.group(match)[1:-1] for match in _JSON_STRING.finditer(rest.chars))
            return [Text.decoded(word, text) for word, text in zip(listed, written, strict=True)]
    return None
