"""From the commands that a file would run to its distinct launches."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from math import prod
from typing import NamedTuple

from headlint.core.document import Document
from headlint.core.errors import not_checked
from headlint.core.text import Span, TextFile
from headlint.launch import gpus, prefilter, wrapped
from headlint.launch.arguments import CommandLine, WordLocator, labelled, located
from headlint.launch.commands import downloads
from headlint.launch.keywords import size_named, words_of
from headlint.launch.sharing import Uses
from headlint.readers.shell.command import Command, Doubt
from headlint.readers.shell.script import Shell
from headlint.workspace.files import Workspace

# The longest sweeps seen in public scripts have a few hundred.
MAX_LAUNCHES = 2000
# Of a Hydra sweep with more runs than this, only each pair of values is tried.
_MOST_SWEPT = 200
_ITEM = re.compile(r"\d+")


class _Found(NamedTuple):
    line: CommandLine
    # A loop may start the same thing many times.
    runs: list[Command]


def launches(
    workspace: Workspace, file: TextFile, follow: Callable[[Shell, TextFile], None], *, only_sized: bool
) -> tuple[list[Document], list[Span]]:
    """Return the launches, then any YAML within the file that names a size; and the comments on headlint."""
    follow(shell := Shell(workspace, file.disk, prefilter.worth_parsing, len(file.text)), file)
    recipes = [replace(one, label=f"block {n}") for n, one in enumerate(_embedded(shell, file), 1)]
    found = [one for one in _distinct(shell, file) if not only_sized or _sizes(one.line)]
    found = list(_without_fragments(found))
    uses = Uses(shell, file)
    places = Counter(line.gpus.of_node for line, _ in found if line.gpus)
    lines = []
    for line, runs in found:
        if isinstance(line.locator, WordLocator):
            line.locator.is_shared = partial(uses.is_shared, line, runs)
        given = line.gpus and line.gpus._replace(is_shared=places[line.gpus.of_node] > 1)
        lines.append(replace(line, gpus=given))
    starts = (rest[:1].span for rest in shell.unparsed if prefilter.starts_engine(rest.chars))
    lines = [*wrapped.on_model_card(workspace, file, lines), *(unparsed(file, one) for one in starts if one)]
    documents = labelled(lines) + recipes
    return documents, [
        one for one in dict.fromkeys(shell.comments) if documents and one.file.disk == file.disk
    ]


def unparsed(file: TextFile, start: Span) -> CommandLine:
    return CommandLine(file, "command", {}, WordLocator(start, {}))


def _embedded(shell: Shell, file: TextFile) -> Iterator[Document]:
    done = set()
    for span in shell.embedded:  # The list grows as it is read.
        if span.file is file and span not in done and _is_informative(span.text):
            from headlint.readers.manifests import embedded

            done.add(span)
            for part in embedded.parts(span) if span.end - span.start >= prefilter.LARGE_YAML else [span]:
                if part is span or prefilter.starts_engine(part.text):
                    yield from embedded.documents(shell, part)


def _is_informative(yaml: str) -> bool:
    return prefilter.names_size(yaml) if len(yaml) < prefilter.LARGE_YAML else prefilter.starts_engine(yaml)


def _distinct(shell: Shell, file: TextFile) -> list[_Found]:
    downloaded = dict(downloads(shell.commands))
    found: dict[object, _Found] = {}
    in_cluster, replaced = False, set[str]()
    for written, command in ((one, run) for one in shell.commands if one.words for run in _swept(one)):
        downloaded |= downloads([command])  # A folder may be filled several times.
        line = wrapped.launch_of(command, file, downloaded)
        is_followed = id(written) in shell.followed
        if line and (line.program or not is_followed) and "--help" not in line.data:
            given = gpus.gpus_of(command, line.program, line.root.span, in_cluster=in_cluster)
            paths = (located(name, line.folder) for name in line.shown.values())
            doubt = command.doubt if replaced.isdisjoint(paths) else Doubt.MACHINE
            line = replace(line, doubt=doubt, gpus=given)
            # Sizes that are written in two places are two launches, even if they are equal.
            where = (line.root.span.start, frozenset(_sizes(line)))
            key = (where, line.folder, given, repr((line.data, line.mounts, line.secrets)))
            runs = found[key].runs if key in found else []
            runs.append(command)
            if key not in found or line.doubt < found[key].line.doubt:
                found[key] = _Found(line, runs)
            if len(found) > MAX_LAUNCHES:
                raise not_checked(file.disk, f"it holds more than {MAX_LAUNCHES:,} launches")
        in_cluster |= gpus.joins_cluster(command, is_followed=is_followed)
        replaced.update(_replaced_model(command))
    return list(found.values())


def _swept(command: Command) -> Iterator[Command]:
    """Yield each run of a Hydra sweep, which gives an override several numbers: `-m model.heads=4,8`."""
    texts = [word.chars for word in command.words]
    start = next((index for index, text in enumerate(texts) if text.endswith(".py")), len(texts))
    if not {"-m", "--multirun"} & {*texts[start:]}:
        yield command
        return
    choices = [
        [word[: match.end(1)] + word.group(item) for item in _ITEM.finditer(word.chars, match.end(1))]
        if (match := re.fullmatch(r"([\w.+]+=)\d+(?:,\d+)+", word.chars))
        else [word]
        for word in command.words
    ]
    swept = [index for index, words in enumerate(choices) if words[1:]]
    is_small = len(swept) < 2 or prod(map(len, choices)) <= _MOST_SWEPT
    for varied in [swept] if is_small else combinations(swept, 2):
        tried = (words if index in varied else words[:1] for index, words in enumerate(choices))
        yield from (command._replace(words=[*words]) for words in product(*tried))


def _replaced_model(command: Command) -> Iterator[str]:
    """Yield the folder whose config a command changes, so that the config at hand says nothing."""
    program, *words = (word.chars for word in command.words)
    if words and (program in ("cp", "mv", "tee") or (program == "sed" and words[0].startswith("-i"))):
        if (target := located(words[-1], command.folder)).endswith("config.json"):
            yield posixpath.dirname(target) or "."
    elif words and program == "ln":
        yield located(words[-1], command.folder).removesuffix("/config.json")


def _sizes(line: CommandLine) -> set[Span]:
    names = (name for name in line.data if size_named(words_of(name)) or re.search("shard|-ep|kv.bits", name))
    return {line.root[name].span for name in names}


def _without_fragments(found: Sequence[_Found]) -> Iterator[_Found]:
    """Drop flags that are only seen as text if a fuller command has their sizes."""
    taken = {span for one in found if not one.runs[0].is_quoted for span in _sizes(one.line)}
    dropped = set()
    quoted = [one for one in found if one.runs[0].is_quoted]
    for one in sorted(quoted, key=lambda one: (not one.line.program, -len(one.line.data))):
        sizes = _sizes(one.line)
        dropped |= {id(one)} if sizes <= taken else set()
        taken |= sizes
    return (one for one in found if id(one) not in dropped)
