"""Which of a project's definitions a block of keys is meant for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from headlint.core.document import KeyPath
from headlint.geometry import qualified
from headlint.geometry.joined import Request, may_count_heads, value_at
from headlint.source.index import keys, reach
from headlint.source.index.keys import Consumer
from headlint.workspace.files import Workspace

# A class's name under such a key rules out every other class.
_CHOOSES_A_CLASS = re.compile(r"(?i)target|class|^type$")
_MAY_NAME_A_CLASS = re.compile(r"(?i)target|class|type|name|arch")


class Match(NamedTuple):
    consumer: Consumer
    # The block that it is given, and how many of that block's keys it takes.
    block: KeyPath
    hits: int
    # The expression that stands for the block, and the method that reads the heads from it.
    # Without one, the keys are the arguments of a call.
    root: str = ""
    method: str = ""
    # The keys under which that expression holds the block, if the file is one part of a larger config.
    prefix: KeyPath = ()
    is_named: bool = False
    # False if some code in between must pick from the block, or if the link is too slight to prove a fault.
    is_direct: bool = True


def matches(workspace: Workspace, request: Request) -> Iterator[list[Match]]:
    """Yield groups of rivals, each with its best fit first.

    The code that the block names comes first, and then the nearest code that takes its head count.
    After those comes the code that takes a block around it, where the width may be.
    """
    root, path = workspace.root(request.near), request.path
    block = value_at(request.data, path[:-1])
    yield (named := _named(workspace, request))
    chosen = (one for key, one in block.items() if _CHOOSES_A_CLASS.search(key) and isinstance(one, str))
    is_taken = bool(named) or any(re.search(r"(?:^|\.)[A-Z]\w*$", one) for one in chosen)
    for depth in range(len(path), 0, -1) if path[-1] else ():
        step, seen = path[depth - 1], set[str]()
        siblings = value_at(request.data, path[: depth - 1])
        if not isinstance(step, str):
            continue
        others = "" if depth == len(path) else " ".join(key for key in siblings if key != step)
        if depth < len(path):
            yield _named(workspace, request._replace(path=path[:depth]))
        for folder in (one for one in request.near.parents if one.is_relative_to(root)):
            near = [
                one for one in workspace.ask(keys.consumers, folder, step, others) if one.path not in seen
            ]
            seen |= {one.path for one in near}
            fits = [fit for one in near for fit in _as_object(one, request, path[:depth])]
            if not is_taken:
                calls = (_as_arguments(one, request, path[:depth]) for one in near if step in one.parameters)
                fits += [one for one in calls if _is_likely_call(one)]
            yield sorted(
                _chosen(workspace, fits, request), key=lambda one: (not one.is_direct, -one.hits, one.root)
            )
    if path[-1] and not is_taken and not workspace.ask(keys.is_mentioned, root, path[-1]):
        yield _taking_the_rest(workspace, request)


def readers(workspace: Workspace, request: Request) -> list[Match]:
    """Return all code that reads the key and leads to attention. That which reads the least else is first."""
    path, root = request.path, workspace.root(request.near)
    path = path[:-1] if isinstance(path[-1], int) else path
    found = workspace.ask(keys.consumers, root, str(path[-1]))
    near = (one for one in found if workspace.ask(reach.reaches, Path(one.path), one.name))
    return sorted((fit for one in near for fit, _ in _reading(one, request, path)), key=lambda one: one.hits)


def _named(workspace: Workspace, request: Request) -> list[Match]:
    """Return the definitions that the block names. Of several with one name, the path chooses."""
    root, path, block = workspace.root(request.near), request.path, value_at(request.data, request.path[:-1])
    found = [
        (len({*Path(one.path).with_suffix("").parts} & {*dotted.split(".")}), one)
        for dotted in dict.fromkeys(_names(request))
        if (word := dotted.rpartition(".")[2]).isidentifier()
        for one in workspace.ask(keys.named, root, word)
        if path[-1] in one.parameters or _takes_named_block(one, request, dotted)
    ]
    best = max((fit for fit, _ in found), default=0)
    calls = [_as_arguments(one, request, path) for fit, one in found if fit == best]
    # A class that takes one object instead of the keys is found by what it reads.
    is_call = "_target_" in block or request.keys_are_names
    return [
        one._replace(is_named=True, is_direct=one.is_direct or is_call)
        for one in calls
        if is_call or (one.hits and one.is_direct) or path[-1] in one.consumer.parameters
    ]


def _names(request: Request) -> list[str]:
    """The block's own key and its text may name a class, as may text beside the block."""
    path = request.path[:-1]
    block, parent = value_at(request.data, path), value_at(request.data, path[:-1])
    is_pair = path and isinstance(parent, dict) and len(parent) <= 3
    beside = [parent[key] for key in parent if _CHOOSES_A_CLASS.search(key)] if is_pair else []
    own = [str(path[-1]).rpartition("/")[2]] if path and request.keys_are_names else []
    texts = [*(block[key] for key in block if _MAY_NAME_A_CLASS.search(key)), *beside, *own]
    return [one for one in texts if isinstance(one, str)]


def _takes_named_block(consumer: Consumer, request: Request, dotted: str) -> bool:
    """A class may inherit its parameters, or take a head count that the block leaves out."""
    if request.path[-1]:
        return dotted in value_at(request.data, request.path[:-1]).values() and consumer.name[0].isupper()
    return any(map(may_count_heads, consumer.parameters))


def _taking_the_rest(workspace: Workspace, request: Request) -> list[Match]:
    """Return the class that takes every key of the block but its head count, which may be misspelt."""
    block = value_at(request.data, request.path[:-1])
    widths = [key for key in block if (parsed := qualified.parse(key)) and parsed.role == "width"]
    found = workspace.ask(keys.consumers, workspace.root(request.near), widths[0]) if widths else []
    calls = [_as_arguments(one, request, request.path) for one in found if one.name[:1].isupper()]
    whole = [one for one in calls if one.hits == len(block) - 1 >= 2]
    return whole if len(whole) == 1 and any(map(may_count_heads, whole[0].consumer.parameters)) else []


def _as_arguments(consumer: Consumer, request: Request, path: KeyPath) -> Match:
    block = value_at(request.data, path[:-1])
    hits = len(block.keys() & set(consumer.parameters))
    return Match(consumer, path[:-1], hits, is_direct=hits >= 0.7 * (len(block) - 1))


def _is_likely_call(match: Match) -> bool:
    return match.hits >= (2 if match.is_direct else max(4, 0.7 * len(match.consumer.parameters)))


def _as_object(consumer: Consumer, request: Request, path: KeyPath) -> Iterator[Match]:
    """An object is a block if it is asked for the end of `path`, and the two share most of their keys."""
    size = len(value_at(request.data, path[:-1]))
    found = _reading(consumer, request, path)
    return (one for one, asked in found if one.hits >= 2 and 2 * one.hits >= min(asked, size))


def _reading(consumer: Consumer, request: Request, path: KeyPath) -> Iterator[tuple[Match, int]]:
    """Yield each object that is asked for the end of `path`, with how many keys it is asked for."""
    for root, reads in consumer.reads.items():
        for dotted, method in reads.items():
            steps = tuple(dotted.split("."))
            shared = min(len(steps), len(path))
            if path[-shared:] != steps[-shared:]:
                continue
            place, prefix = path[:-shared], steps[:-shared]
            block = value_at(request.data, place)
            asked = [one[len(prefix) :] for one in map(_steps, reads) if one[: len(prefix)] == prefix]
            hits = sum(bool(one) and value_at(block, one, reads) is not reads for one in asked)
            # Hydra puts a file under the name of its folder.
            is_placed = not prefix or str(prefix[-1]).lower() in str(request.near).lower()
            yield Match(consumer, place, hits, root, method, prefix, is_direct=is_placed), len(asked)


def _steps(dotted: str) -> KeyPath:
    return tuple(dotted.split("."))


def _chosen(workspace: Workspace, fits: Sequence[Match], request: Request) -> Sequence[Match]:
    """Text such as `model: PatchTST` chooses among rivals, or chooses another model beside them."""
    blocks: Iterator[Any] = (value_at(request.data, request.path[:end]) for end in range(len(request.path)))
    values = [one for block in blocks if isinstance(block, dict) for one in block.values()]
    texts = {_plain(one) for one in values if isinstance(one, str)} - {""}
    chosen = [
        one for one in fits if texts & {_plain(one.consumer.name), _plain(Path(one.consumer.path).stem)}
    ]
    if chosen:
        return chosen
    folders = {Path(one.consumer.path).parent for one in fits if one.consumer.name[:1].isupper()}
    others = (
        name[:-3] for folder in sorted(folders) for name in workspace.names(folder) if name.endswith(".py")
    )
    files = sorted({one.consumer.path for one in fits}) if texts else ()
    is_other = any(_plain(name) in texts for name in others) or any(
        _is_other_model(workspace, one, request)
        for file in files
        for one in workspace.ask(keys.defined_in, Path(file))
        if _plain(one.name) in texts
    )
    return [one._replace(is_direct=False) for one in fits] if is_other else fits


def _is_other_model(workspace: Workspace, consumer: Consumer, request: Request) -> bool:
    """Return whether it reads the keys beside the head count, and builds no attention."""
    read = {dotted.rpartition(".")[2] for reads in consumer.reads.values() for dotted in reads}
    takes_block = not read.isdisjoint(value_at(request.data, request.path[:-1]))
    return takes_block and not workspace.ask(reach.reaches, Path(consumer.path), consumer.name)


def _plain(name: str) -> str:
    return re.sub(r"[-_]", "", name.lower())
