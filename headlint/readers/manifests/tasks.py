"""Finds the commands in any YAML, each with the variables, folder and mounts of the blocks around it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from headlint.core.text import TextFile
from headlint.readers.manifests import compose, kubernetes
from headlint.readers.manifests.blocks import TEMPLATE, Block
from headlint.readers.shell.script import Shell
from headlint.readers.traced import OPAQUE, Text, joined
from headlint.readers.yaml_nodes import Composer

_SCRIPT_KEYS = ("setup", "run", "script", "commands", "cmd", "command", "entrypoint")
_ENVIRONMENT_KEYS = ("env", "envs", "environment", "variables", "env_vars")
_FOLDER_KEYS = ("working-directory", "workingDir")


class _Around(NamedTuple):
    environment: Mapping[str, Text]
    mounts: Mapping[str, str]
    # The nearest list of volumes, which a container's mounts name.
    volumes: Block


def follow(shell: Shell, file: TextFile) -> None:
    roots = [Block(file, root) for root in Composer(file).roots()]
    walk = _Walk(shell, roots)
    for root in roots:
        walk.visit(root, _Around({}, {}, Block(file, None)), is_top=True)


class _Walk:
    def __init__(self, shell: Shell, roots: Sequence[Block]) -> None:
        self._shell, self._config_maps = shell, kubernetes.config_maps(roots)
        self._seen: set[int] = set()  # An alias repeats a block.

    def visit(self, block: Block, around: _Around, *, is_top: bool = False) -> None:
        if not block.node or block.node.scalar or id(block.node.value) in self._seen:
            return
        self._seen.add(id(block.node.value))
        if members := block.members:
            around = self._within(block, around)
            self._commands(block, around)
        for item in block.items:
            self.visit(item, around)
        for name, member in members.items():
            if is_top and name == "services" and member.members:
                compose.follow(self._shell, member)
            elif not (is_top and name.startswith("x-")):  # Those are parts for services to merge.
                self.visit(member, around)

    def _within(self, block: Block, outer: _Around) -> _Around:
        own = dict(_allocated(block["resources"]["accelerators"]))
        own |= {"SKYPILOT_NUM_NODES": block["num_nodes"].text} if block["num_nodes"] else {}
        own |= (pair for key in _ENVIRONMENT_KEYS for pair in block[key].variables())
        own |= kubernetes.environment(block, self._config_maps)
        own |= (("PWD", block[key].text) for key in _FOLDER_KEYS if block[key].text)
        environment = {**outer.environment, **{name: _filled(own[name], outer) for name in own}}
        self._shell.allowance.expand(len(environment) + len(outer.mounts))
        copied = {posixpath.normpath(target): one.chars for target, one in block["file_mounts"].variables()}
        mounts = {**outer.mounts, **copied, **dict(kubernetes.mounts(block, outer.volumes))}
        return _Around(environment, mounts, block["volumes"] or outer.volumes)

    def _commands(self, block: Block, around: _Around) -> None:
        command, arguments = block["command"], block["args"]
        if command.items or arguments.items:
            first = command.items or filter(None, [command or block["image"]])
            words = [_filled(item.text, around) for item in (*first, *arguments.items)]
            words = [kubernetes.referenced(word, around.environment) for word in words]
            self._shell.start(words, around.environment, around.mounts)
        for key in _SCRIPT_KEYS:
            lines = [] if key == "command" else block[key].items
            if script := joined([_filled(line.text, around) for line in lines or [block[key]]], "\n"):
                self._shell.start_script(script, around.environment, around.mounts)


def _allocated(accelerators: Block) -> Iterator[tuple[str, Text]]:
    """SkyPilot tells a task how many GPUs it asked for, as in `A100:8`. Of a choice, it may get any."""
    asked = [one.text for one in (accelerators, *accelerators.members.values())]
    if len(asked) <= 2 and (match := re.fullmatch(r"(?:[\w-]+:)?(\d+)", asked[-1].chars)):
        yield "SKYPILOT_NUM_GPUS_PER_NODE", asked[-1].group(match, 1)


def _filled(text: Text, around: _Around) -> Text:
    """Of templates, only a workflow's `${{ env.NAME }}` is known."""

    def value(template: Text) -> Text:
        match = re.fullmatch(r"\$\{\{\s*env\.(\w+)\s*\}\}", template.chars)
        return around.environment.get(match[1] if match else "", template.becomes(OPAQUE))

    return text.replaced(TEMPLATE, value)
