"""Runs a project's code as the loader of its configs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from headlint.core.document import KeyPath
from headlint.geometry.joined import Built, Request, Supplied, outline, value_at
from headlint.source.bindings.attempt import Attempt, Attempted, reads_heads
from headlint.source.bindings.environment import Environment
from headlint.source.bindings.matching import Match, matches, readers
from headlint.source.index import keys, overrides
from headlint.workspace.files import Workspace

# How many rivals are run on one head count.
_MOST_RIVALS = 8
# What it costs to import the modules around an entry point.
_STEPS_TO_START = 300
_NONE = Supplied(None)


@dataclass(frozen=True)
class _Task:
    """One attempt. Those with equal keys share a result, even across edits that they do not read."""

    key: object
    environment: Callable[[Path], Environment] = field(compare=False)
    request: Request = field(compare=False)
    match: Match = field(compare=False)
    holder: Match | None = field(compare=False)


def _attempted(workspace: Workspace, task: _Task) -> Attempted:
    workspace.mark("imports")
    environment = task.environment(Path(task.match.consumer.path))
    return Attempt(environment, task.request, task.match, task.holder).outcome()


@dataclass
class Loaders:
    workspace: Workspace
    # This makes a fresh environment for the code in a file.
    environment: Callable[[Path], Environment]
    # Whether those environments know the whole program.
    whole_program: bool

    def load(self, request: Request) -> Sequence[Built]:
        """Return what the code that takes these keys builds. A refusal is certain if it all refuses."""
        holder: Match | None = None
        glimpsed: Sequence[Built] = ()
        for group in matches(self.workspace, request) if request.budget.steps > 0 else ():
            rivals = [
                one for one in group if 2 * one.hits >= group[0].hits and one.is_direct == group[0].is_direct
            ]
            results: list[Sequence[Built]] = []
            for match in (rivals + [one for one in group if one not in rivals])[:_MOST_RIVALS]:
                if request.budget.steps <= 0:
                    found = next((own for own in results if _are_informative([own])), glimpsed)
                    return [one._replace(certain=one.certain and not one.refused_at) for one in found]
                if _are_informative(results) and (match not in rivals or (group[0].root and not match.root)):
                    continue
                built, is_holder, *_ = self._outcome(request, match, holder if match.root else None)
                holder = holder or (match if is_holder else None)
                own = [
                    one for one in built if _has_number(one, request.path) or not reads_heads(request, match)
                ]
                glimpsed = glimpsed or own
                results += [own] if own and (not is_holder or any(one.is_followed for one in own)) else []
                if _are_informative(results) and not any(map(_is_in_doubt, results[0])):
                    break
            if _are_informative(results):
                refusing = [own for own in results if any(one.refused_at for one in own)]
                is_unanimous = not refusing or (len(refusing) == len(results) and len(rivals) <= _MOST_RIVALS)
                best = max(
                    refusing or results, key=lambda own: all(one.certain and one.is_followed for one in own)
                )
                return [
                    one._replace(certain=one.certain and is_unanimous and not self._is_replaced(request, one))
                    for one in best
                ]
        return glimpsed

    def sound_models(self, request: Request) -> Iterator[Built]:
        """Yield each sound attention that any code builds with this key, which may be any number of it."""
        for match in takewhile(lambda _: request.budget.steps > 0, readers(self.workspace, request)):
            for one in self._remembered(request, match, None).built:
                is_sized = all(one.numbers.get(role, _NONE).value for role in ("width", "heads"))
                if is_sized and request.path in one.sources and not _is_in_doubt(one):
                    yield one

    def _outcome(self, request: Request, match: Match, holder: Match | None) -> Attempted:
        """Most of a project's configs have one of a few outlines. If that is sound, the rest is not tried."""
        result = self._remembered(request._replace(data=outline(request.data)), match, holder)
        if reads_heads(request, match) and not result.is_used:
            return result
        is_sound = all(
            all(number.value for number in one.numbers.values())
            and not one.uses_defaults
            and not _is_in_doubt(one)
            for one in result.built
        )
        is_whole = reads_heads(request, match) and any("width" in one.numbers for one in result.built)
        return result if is_sound and is_whole else self._remembered(request, match, holder)

    def _remembered(self, request: Request, match: Match, holder: Match | None) -> Attempted:
        takers = [(one.consumer[:2], *one[1:]) for one in (match, holder) if one]
        block = repr(value_at(request.data, match.block))
        key = (*takers, block, request.path, request.is_complete, self.whole_program)
        result = self.workspace.derived(_attempted, _Task(key, self.environment, request, match, holder))
        # A remembered result costs the same, so that no file's verdict depends on those before it.
        request.budget.steps -= _STEPS_TO_START + result.steps
        return result

    def _is_replaced(self, request: Request, built: Built) -> bool:
        """A number that any code works out anew, or that another file overrides, may never be refused."""
        root = self.workspace.root(request.near)
        names = {
            [step for step in path if isinstance(step, str)][-1] for path in built.sources if built.refused_at
        }
        ask, module = self.workspace.ask, request.near
        may_be_patched = self.whole_program and module.suffix == ".py"
        if may_be_patched and any(ask(overrides.is_overridden, module, one) for one in sorted(names)):
            return True
        return any(keys.is_computed(self.workspace, root, name) for name in names)


def _has_number(built: Built, path: KeyPath) -> bool:
    return any(one.path and one.path[: len(path)] == path for one in built.numbers.values())


def _is_in_doubt(built: Built) -> bool:
    """Return whether other code is worth asking, since these numbers are refused or leave a remainder."""
    width, heads = (built.numbers.get(role, _NONE).value for role in ("width", "heads"))
    return bool(built.refused_at or (width and heads and width % heads and "head_dim" not in built.numbers))


def _are_informative(results: Sequence[Sequence[Built]]) -> bool:
    sized = (
        one for own in results for one in own if one.numbers.get("width", _NONE).value or one.is_followed
    )
    return any(one.is_followed or not _is_in_doubt(one) for one in sized)
