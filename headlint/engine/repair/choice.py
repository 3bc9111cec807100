"""Turns the rules' proposals into fixes.

Changes to keys are searched for in memory, which is quick, and those that work are then tried as real text.
The fixes of one document are chosen together, so that any one of them, or all of them, can be applied.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain, takewhile
from operator import add
from typing import NamedTuple

from headlint.core.diagnostic import Fix, Severity
from headlint.core.document import ABSENT, Document, Edit, Key, KeyPath, Repair
from headlint.engine.repair.trial import Trials
from headlint.engine.repair.veto import contradicts_weights, may_lose_a_value
from headlint.engine.rule_runner import Raised, RuleRunner
from headlint.fixes import effect
from headlint.fixes.edits import Uneditable, clash, composed, constant_set_by
from headlint.fixes.keys import edits_for
from headlint.geometry.attention import Attention, Quantity
from headlint.geometry.spellings import CORE_ROLES

# For one document: proposals tried, and geometries judged in trying them.
_TRIALS = 200
_JUDGED = 4000
# Values tried for one key, and proposals joined into one fix.
_VALUES_PER_KEY = 8
_CHAIN = 3
# The fix itself and the alternatives that its title mentions.
_WAYS = 3
# Ways whose effects on the size of attention differ by less than this are as good as each other.
_SAME_SIZE = 0.1

# The message is part of it: a value that only changes a finding's numbers has not satisfied that rule.
Identity = tuple[str, object, str]


class _State(NamedTuple):
    """The document after some repairs, and the errors and warnings that it still has."""

    document: Document
    faults: dict[Identity, Raised]
    repairs: tuple[Repair, ...] = ()

    def since(self, earlier: _State) -> Repair:
        return reduce(add, self.repairs[len(earlier.repairs) :])


def choose_fixes(
    checker: RuleRunner, trials: Trials, all_raised: Sequence[Raised], document: Document | None
) -> list[Fix | None]:
    """A fix or None for each finding."""
    chosen = _Search(checker, trials, all_raised, document).fixes() if document else {}
    return [chosen.get(_identity(raised)) or _rewrite(trials, raised) for raised in all_raised]


def _rewrite(trials: Trials, raised: Raised) -> Fix | None:
    """The first of a rule's own replacements in the text that does what it should."""
    proposals = _rewrites(raised) if raised.severity is not Severity.NOTE else []
    for repair in chain(proposals, _followed_up(trials, proposals)):
        if trials.allow_rewrite(repair.edits, raised, safe=repair.safe):
            return Fix(repair.title, repair.safe, repair.edits)
    return None


def _rewrites(raised: Raised) -> list[Repair]:
    return [one for one in raised.finding.repairs if one.edits and not one.changes and not clash(one.edits)]


def _followed_up(trials: Trials, proposals: Sequence[Repair]) -> Iterator[Repair]:
    """Each proposal together with the rewrite for a finding that it would raise."""
    for first in proposals:
        for caused in trials.caused_by(first.edits):
            for second in _rewrites(caused):
                if len({edit.span.path for edit in (*first.edits, *second.edits)}) == 1:
                    yield replace(first + second, edits=(composed(first.edits, second.edits),))


class _Search:
    def __init__(
        self, checker: RuleRunner, trials: Trials, all_raised: Sequence[Raised], document: Document
    ) -> None:
        self._checker = checker
        self._trials = trials
        self._disk = document.file.disk
        self._start = _State(document, self._faults(all_raised))
        geometries = checker.context.resolve(document)
        self._trials_left = min(_JUDGED // max(len(geometries), 1), _TRIALS)
        self._edited = dict(pair for attention in geometries for pair in self._just_edited(attention))

    def fixes(self) -> dict[Identity, Fix]:
        safe = dict(self._safe_fixes())
        fixes: dict[Identity, Fix] = {}
        state, passed = self._start, set(safe)
        while self._trials_left and (pending := [name for name in state.faults if name not in passed]):
            # One value is often behind several findings, and one of their proposals then clears them all.
            subject = state.faults[pending[0]].subject
            rivals = [name for name in pending if state.faults[name].subject is subject]
            ways = self._ranked(state, [way for name in rivals for way in self._ways(state, name)])
            if not ways:
                passed.update(rivals)
                continue
            cleared = state.faults.keys() - ways[0].faults.keys()
            if self._stands_alone(ways[0].since(state), cleared, fixes):
                fixes |= dict.fromkeys(cleared, self._fix(state, ways))
            else:
                fixes = dict.fromkeys([*fixes, *cleared], self._fix(self._start, ways))
            state = ways[0]
        return fixes | safe

    def _ranked(self, state: _State, ways: list[_State]) -> list[_State]:
        """Of the ways that clear most, the smallest change to the model. Ties keep the rule's order."""
        resolve = self._checker.context.resolve
        # Moving a key to where it is read restores what the file states, however much that changes.
        only_values = all(change.action == "set" for way in ways for change in way.since(state).changes)

        def rank(way: _State) -> tuple[int, bool, tuple[bool, int], int]:
            before, after = resolve(state.document), resolve(way.document)
            size = effect.changes_width(before, after), int(abs(effect.growth(before, after)) / _SAME_SIZE)
            edited = any(map(self._is_edited, way.repairs))
            return len(way.faults), not edited, size if only_values else (False, 0), len(way.repairs)

        return sorted(ways, key=rank)

    def _edits(self, repair: Repair) -> tuple[Edit, ...]:
        return edits_for(self._start.document, repair.changes) + repair.edits

    def _is_safe(self, repair: Repair) -> bool:
        """Anything may read a named constant, not only the model."""
        return repair.safe and not any(map(constant_set_by, self._edits(repair)))

    def _harmless(self, state: _State) -> bool:
        repair = state.since(self._start)
        edits = self._edits(repair)
        return not clash(edits) and self._trials.allow_changes(
            edits, self._start.document, state.document, safe=self._is_safe(repair)
        )

    def _stands_alone(self, repair: Repair, cleared: set[Identity], earlier: dict[Identity, Fix]) -> bool:
        """Whether the repair works both with and without the earlier fixes."""
        if not earlier:
            return True
        alone = self._after(self._start, repair)
        if not alone or not alone.faults.keys() <= self._start.faults.keys() - cleared:
            return False
        others = [edit for fix in earlier.values() for edit in fix.edits]
        return not clash([*others, *self._edits(repair)]) and self._harmless(alone)

    def _safe_fixes(self) -> Iterator[tuple[Identity, Fix]]:
        """A safe repair changes no number, so a finding that appears after it was only hidden before."""
        for name, raised in self._start.faults.items():
            for repair in takewhile(lambda repair: repair.safe, raised.finding.repairs):
                after = self._after(self._start, repair)
                if after and name not in after.faults and self._is_safe(repair) and self._harmless(after):
                    yield name, Fix(repair.title, True, self._edits(repair))
                    break

    def _ways(self, state: _State, name: Identity) -> list[_State]:
        return self._clear(state, state.faults[name], state.faults.keys() - {name}, _CHAIN, _WAYS)

    def _clear(
        self, state: _State, raised: Raised, allowed: set[Identity], depth: int, most: int
    ) -> list[_State]:
        """States with no fault besides `allowed`, each reached by changing other keys."""
        ways: dict[frozenset[KeyPath], _State] = {}
        nearly: dict[frozenset[KeyPath], _State] = {}
        tried: Counter[frozenset[KeyPath]] = Counter()
        proposals = sorted(
            raised.finding.repairs, key=lambda one: (not self._is_edited(one), not self._restores(one))
        )
        for repair in proposals:
            paths = _paths(repair)
            tried[paths] += 1
            if paths in ways or tried[paths] > _VALUES_PER_KEY or not (after := self._after(state, repair)):
                continue
            if after.faults.keys() <= allowed:
                if self._harmless(after):
                    ways[paths] = after
                if len(ways) >= (most if self._trials.cheap else 1):
                    break
            elif _identity(raised) not in after.faults and paths not in nearly:
                nearly[paths] = after
                # The rule that objects may know a better value for the same key.
                objections = [one.finding for name, one in after.faults.items() if name not in allowed]
                proposals += [other for one in objections for other in one.repairs if _paths(other) == paths]
        if ways or depth == 1:
            return list(ways.values())
        for after in nearly.values():
            for name, caused in after.faults.items():
                if name not in allowed and (chained := self._clear(after, caused, allowed, depth - 1, 1)):
                    return chained
        return []

    def _after(self, state: _State, repair: Repair) -> _State | None:
        """None if the repair cannot be written, undoes an earlier one or contradicts the weights."""
        if not self._trials_left or self._trials.exhausted or not repair.changes:
            return None
        if any(_overlap(_paths(repair), _paths(earlier)) for earlier in state.repairs):
            return None
        if repair.safe and may_lose_a_value(self._checker.context, self._start.document, repair):
            return None
        repairs = (*state.repairs, repair)
        try:
            edits_for(self._start.document, reduce(add, repairs).changes)
        except Uneditable:
            return None
        document = state.document.changed(repair.changes)
        self._trials_left -= 1
        if not repair.safe and contradicts_weights(self._checker.context, self._start.document, document):
            return None
        return _State(document, self._faults(self._checker.judge(document)), repairs)

    def _fix(self, state: _State, ways: Sequence[_State]) -> Fix:
        """The first way on from `state`, with a title that mentions the others."""
        best = ways[0]
        distinct: dict[frozenset[KeyPath], _State] = {}
        for way in ways:
            if way.faults.keys() <= best.faults.keys():
                distinct.setdefault(_paths(way.since(state)), way)
        resolve = self._checker.context.resolve
        before = resolve(state.document)
        first, *others = [
            Fix(title, self._is_safe(repair), self._edits(repair))
            for way in list(distinct.values())[:_WAYS]
            for repair in [way.since(state)]
            for title in [repair.title + effect.described(before, resolve(way.document))]
        ]
        title = f"{first.title}. Or {', or '.join(one.title for one in others)}" if others else first.title
        return first._replace(title=title, action=first.title, alternatives=tuple(others))

    def _faults(self, all_raised: Sequence[Raised]) -> dict[Identity, Raised]:
        return {_identity(raised): raised for raised in self._checker.faults(all_raised, self._disk)}

    def _just_edited(self, attention: Attention) -> Iterator[tuple[KeyPath, int | None]]:
        """Yield each key that differs from the base revision, with the value that it had there."""
        before = self._checker.context.before(attention)
        for role in CORE_ROLES if before else ():
            now, then = getattr(attention, role), getattr(before and before.attention, role, None)
            if now and now.written and not (then and then.written and then.value == now.value):
                yield now.key.path, then and then.value

    def _is_edited(self, repair: Repair) -> bool:
        return not self._edited.keys().isdisjoint(_paths(repair))

    def _restores(self, repair: Repair) -> bool:
        return all(self._edited.get(key.path, ABSENT) == value for key, _, value in repair.changes)


def _identity(raised: Raised) -> Identity:
    at = raised.finding.at
    key = at.key if isinstance(at, Quantity) else at
    return raised.rule, key.path if isinstance(key, Key) else None, str(raised.finding.message)


def _paths(repair: Repair) -> frozenset[KeyPath]:
    renamed = [(*key.path[:-1], name) for key, action, name in repair.changes if action == "rename"]
    return frozenset([*renamed, *(change.key.path for change in repair.changes)])


def _overlap(some: frozenset[KeyPath], others: frozenset[KeyPath]) -> bool:
    return any(one[: len(other)] == other[: len(one)] for one in some for other in others)
