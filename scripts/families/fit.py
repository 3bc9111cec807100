"""Finds the fewest conditions that explain a family's failures and contradict none of its successes.

Each round tries the configs that could refute the conditions so far: those that break just one, or none.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from families import draws, tie_search
from families.cases import Case, rotates_nothing, stack_of, uneven_groups
from families.keys import Entry
from families.probes import Probe
from families.subject import Subject, attribute, sizes_of
from families.trial import STAGES, Config
from headlint.geometry.family import Factor, Tie
from headlint.geometry.layers import NONE
from headlint.geometry.needs import NEEDS, WAIVERS
from headlint.geometry.ties import term_of

# Without rotation these only happen to fit failures that have another cause, such as a grouped convolution.
_ROTARY_ONLY = ("even-head", "even-whole-head", "head-in-fours")
# These compare a stated head size with another that is built.
_WHERE_UNREAD = [name for name in NEEDS if name.startswith("stated-") and name.endswith(("agrees", "fits"))]
_TIED_ROLES: tuple[Factor, ...] = ("heads", "kv_heads", "head_dim", "width", "rotary_dim", "value_dim")
_POOL, _ROUNDS = 300, 10
# In units of `Outcome.cost`, about ten seconds.
_BUDGET, _FEWEST_TRIALS, _PER_KEY = 600_000, 50, 15
# How often each is tried: no condition broken, just one need, just one tie, and any of them in a corner.
_SOUND, _PER_NEED, _PER_TIE, _PER_CORNER = 16, 4, 10, 2
# The failures that only a tie explains, before it is believed.
_WITNESSES = 3


class Need(NamedTuple):
    name: str
    stage: str
    waivers: list[str]


Condition = Need | Tie


def _breaks(case: Case, condition: Condition) -> bool:
    if isinstance(condition, Need):
        return case.lacks(condition.name, condition.waivers)
    return case.broken(condition) is not None


def _numbers(case: Case, tie: Tie) -> tuple[int, ...]:
    terms = (term_of(case.rows[0], factor) for factor in (*tie.left, *tie.right))
    return tuple(term.value for term in terms if term)


def _symptom(case: Case) -> str:
    """The error without its sizes. The axis stays, since it tells head counts from head sizes."""
    return re.sub(r"(?<!dimension )[\d-]+,? ?", "", case.outcome.error)


def _is_about_heads(tie: Tie) -> bool:
    """The others, such as a group norm's, only keep their failures from being blamed on attention."""
    names = [factor[0] if isinstance(factor, tuple) else factor for factor in (*tie.left, *tie.right)]
    return any(isinstance(name, str) and re.search("head|_dim|attention", name) for name in names)


class Fit:
    def __init__(self, subject: Subject, entry: Entry, stacks: list[Entry], probes: list[Probe]) -> None:
        self.subject, self.entry, self.stack = subject, entry, stack_of(entry)
        self.cases = [Case(config, self.stack, outcome) for config, outcome in probes]
        seconds = draws.second_keys(subject, stacks) if entry is stacks[0] else {}
        drawn = islice(draws.draws(subject, entry, stacks, seconds), _POOL)
        self.pool = [Case(config, self.stack) for config in drawn]
        copies = {"kv_heads", "value_dim"} - set(self.stack.keys)  # Of the heads and of their size.
        self.keyed = list(self._key_factors(seconds))
        self.variables = [*(role for role in _TIED_ROLES if role not in copies), *self.keyed]
        self.keys = [*seconds, "head_dim", *(names[-1] for names in self.stack.keys.values())]
        self.trials_left = max(
            _BUDGET // max(subject.control.cost, 1), _FEWEST_TRIALS + _PER_KEY * len(seconds)
        )
        self.conditions: list[Condition] = []
        # With the number of conditions then known: mending a tie may have failed for want of another.
        self.refuted: list[tuple[Tie, int]] = []
        self.confirmed: list[Tie] = []
        for config in (*draws.as_saved(subject, seconds), *draws.one_by_one(subject, seconds)):
            self._try(config)
        for name in self.stack.shares:  # One short of the width, which no drawn geometry comes to.
            self._try(subject.base | {name: 1 - 1 / entry["defaults"]["width"]})

    def _key_factors(self, seconds: dict[str, int]) -> Iterator[Factor]:
        overrides = {override.key for override in self.stack.overrides}
        for name, value in seconds.items():
            if name not in overrides:
                yield name, self._default(name, value)
            if name.endswith("head_ratio"):
                yield name, value, "heads"
        read = [name for names in self.stack.keys.values() for name in names]
        if "head_dim" not in (*read, *seconds):
            yield "head_dim", None

    def _default(self, name: str, value: int) -> int | str | None:
        if self.subject.fields[name] == value:
            return value
        for role in ("width", "heads"):
            key = self.stack.usual[role]
            if all(attribute(self.subject.load({key: n * value}), name) == n * value for n in (1, 2)):
                return role
        return None

    def run(self) -> list[str]:
        """Fills in `needs`, `waivers` and `ties`, and describes the trials that are still misjudged."""
        self.conditions = list(self._needs())
        for _ in range(_ROUNDS):
            known = len(self.cases)
            self._challenge()
            if len(self.cases) == known:
                break
            self._explain()
        self._drop_pinned_widths()
        self._explain()
        # No condition on the rotary size can explain a failure where that has been rounded down to zero.
        left = [case for case in self._failures(self.conditions) if not any(map(rotates_nothing, case.rows))]
        unexplained = Counter(map(_symptom, left))
        self.conditions = [one for one in self.conditions if self._is_believed(one, unexplained)]
        needs = [one for one in self.conditions if isinstance(one, Need)]
        self.entry["needs"] = {need.name: need.stage for need in needs}
        self.entry["waivers"] = {need.name: need.waivers for need in needs if need.waivers}
        ties = [one for one in self.conditions if isinstance(one, Tie) and _is_about_heads(one)]
        self.entry["ties"] = [self._written(tie) for tie in ties]
        return list(self._doubts())

    def _drop_pinned_widths(self) -> None:
        """Where some other key must move with the width, a failure at another width has no control."""
        key = self.stack.usual["width"]
        if len({repr(case.config.get(key)) for case in self.cases if case.outcome.runs}) < 4:
            usual = self.subject.base.get(key)
            self.cases = [case for case in self.cases if case.outcome.runs or case.config.get(key) == usual]

    def _is_believed(self, condition: Condition, unexplained: Counter[str]) -> bool:
        """One that leaves the same error unexplained elsewhere only happens to overlap its cause."""
        symptoms = Counter(map(_symptom, self._witnesses(condition)))
        own = sum(count for symptom, count in symptoms.items() if 10 * unexplained[symptom] <= count)
        if isinstance(condition, Need):
            return own >= _WITNESSES or sum(unexplained[symptom] for symptom in symptoms) <= symptoms.total()
        return own >= _WITNESSES and 2 * own > symptoms.total()

    def _try(self, config: Config) -> Case:
        if known := next((case for case in self.cases if case.config == config), None):
            return known
        self.trials_left -= 1
        self.cases.append(
            case := Case(config, self.stack, self.subject.exactly(config, self.subject.reached))
        )
        return case

    def _challenge(self) -> None:
        seen = Counter(trait for case in self.cases for trait in self._traits(case))
        for case in self.pool:
            if self.trials_left <= 0:
                return
            for variant in (case, *self._eased(case)):
                traits = self._traits(variant)
                if any(seen[trait] < quota for trait, quota in traits.items()):
                    seen.update(list(traits))
                    self._try(variant.config)

    def _eased(self, case: Case) -> Iterator[Case]:
        """Few random numbers meet an equation, so they are made to."""
        for one in self.conditions:
            if isinstance(one, Tie) and one.relation == "equal":
                yield from (Case(config, self.stack) for config in tie_search.mended(case, one)[:2])
        if self.subject.sections and case.lacks("sections-fill", []):
            yield from (Case(config, self.stack) for config in islice(self.subject.refitted(case.config), 1))

    def _traits(self, case: Case) -> dict[tuple[object, ...], int]:
        """What trying it would test, and how often that is worth testing."""
        broken = [] if case.hopeless else [one for one in self.conditions if _breaks(case, one)]
        if case.hopeless or len(broken) > 1:
            return {}
        cause = repr(broken)
        details = {*frozenset().union(*case.corners), *(() if broken else case.lacking)}
        details |= {name for name, value in case.config.items() if self.subject.base.get(name) != value}
        usual = _PER_NEED if broken and isinstance(broken[0], Need) else _PER_TIE if broken else _SOUND
        # A family with surprises earns a longer look, and so does one with more keys.
        usual *= 1 if broken else 1 + len(self.conditions) // 2 + (len(self.keyed) > 1)
        small = all(row.width and row.width.value <= 32 for row in case.rows)
        return {(cause,): usual, (cause, small): usual // 2} | {(cause, one): _PER_CORNER for one in details}

    def _failures(self, conditions: list[Condition]) -> list[Case]:
        """Those that none of `conditions` explains."""
        failing = (case for case in self.cases if not case.outcome.runs and not case.hopeless)
        return [case for case in failing if not any(_breaks(case, one) for one in conditions)]

    def _witnesses(self, condition: Condition) -> list[Case]:
        others = [one for one in self.conditions if one is not condition]
        return [case for case in self._failures(others) if _breaks(case, condition)]

    def _explain(self) -> None:
        self.conditions = list(self._needs())
        while (left := self._failures(self.conditions)) and (tie := self._next_tie(left)):
            self.conditions.append(tie)
        # Confirming a tie adds trials, which may refute what was chosen before it.
        passing = [case for case in self.cases if case.outcome.runs]
        ties = [
            one
            for one in self.conditions
            if isinstance(one, Tie) and not any(_breaks(case, one) for case in passing)
        ]
        self.conditions = [*self._needs(), *ties]
        for one in self.conditions[::-1]:
            if not self._witnesses(one) and (isinstance(one, Tie) or one.stage != "config"):
                self.conditions.remove(one)

    def _needs(self) -> Iterator[Need]:
        names = [name for name in NEEDS if self.stack.rotary or name not in _ROTARY_ONLY]
        if "kv_heads" not in self.stack.keys:
            names = [name for name in names if "kv" not in name]
        if "nope_dim" in self.stack.keys:
            names.remove("stated-axial-agrees")
        if "head_dim" in self.stack.keys:
            names = [name for name in names if name not in _WHERE_UNREAD]
        waivers = {name: found for name in names if (found := self._waivers(name)) is not None}
        left = self._failures([])
        for progress, stage in enumerate(STAGES):
            # A condition shows at this stage only if everything that breaks it has failed by then.
            later = [case for case in self.cases if case.progress > progress]
            viable = [Need(name, stage, found) for name, found in waivers.items()]
            viable = [need for need in viable if not any(_breaks(case, need) for case in later)]
            while viable:
                counts = [
                    sum(_breaks(case, need) for case in left) - len(need.waivers) / 2 for need in viable
                ]
                if max(counts) <= 0:
                    break
                yield (need := viable.pop(counts.index(max(counts))))
                left = [case for case in left if not _breaks(case, need)]

    def _waivers(self, need: str) -> list[str] | None:
        """The corners that hold all that runs without the need; None if there are others."""
        names = [name for name in WAIVERS if name != "size-divides-width" or need.startswith("even-split")]
        rows: dict[bool, list[frozenset[str]]] = {True: [], False: []}
        for case in self.cases:
            rows[case.outcome.runs] += case.lacking.get(need, [])
        chosen, left = [], rows[True]
        while left:
            useful = [name for name in names if name in left[0]]
            if not useful:
                return None
            chosen.append(
                max(
                    useful,
                    key=lambda n: (sum(n in one for one in left), -sum(n in one for one in rows[False])),
                )
            )
            left = [corners for corners in left if chosen[-1] not in corners]
        return sorted(chosen)

    def _next_tie(self, left: list[Case]) -> Tie | None:
        search = tie_search.TieSearch(list(self.cases), self.variables)
        open_ties = (tie for tie in search.ranked(left) if (tie, len(self.conditions)) not in self.refuted)
        ranked = list(islice(open_ties, 40))
        for place, tie in enumerate(ranked):
            if any(case.outcome.runs and _breaks(case, tie) for case in self.cases):
                continue
            if tie in self.confirmed or self._confirm(tie, ranked[place + 1 : place + 7], left):
                return tie
        return None

    def _confirm(self, tie: Tie, rivals: list[Tie], left: list[Case]) -> bool:
        """Breaking just the tie, by any of its numbers, must spoil a success, and mending it must help."""
        if self.trials_left < -2 * _FEWEST_TRIALS:
            return False
        if not (self._spoils(tie, rivals) and self._cures(tie, left)):
            self.refuted.append((tie, len(self.conditions)))
            return False
        self.confirmed.append(tie)
        stricter = tie._replace(relation="equal")
        if not any(case.outcome.runs and _breaks(case, stricter) for case in self.cases):
            self._spoils(stricter, [tie])  # For its trials, which tell the two apart.
        return True

    def _spoils(self, tie: Tie, rivals: list[Tie]) -> bool:
        size = len(tie.left) + len(tie.right)
        successes = [case for case in self.cases if case.outcome.runs and len(_numbers(case, tie)) == size]
        # One success for each set of numbers, and the plainest of them first.
        distinct = [*{_numbers(c, tie): c for c in successes[::-1]}.values()]
        # A factor of 1 divides anything, so the other side cannot be moved off it.
        largest = sorted(distinct, key=lambda case: min(_numbers(case, tie)))[-1:]
        for success in dict.fromkeys(successes[:1] + largest + distinct[:1] + distinct[-2:]):
            for others in tie_search.nudged(success, tie, self.keys):
                sound = [case for case in others if not self._failing_anyway(case)]
                # A failure proves most where no other tie would account for it.
                sound.sort(key=lambda case: sum(_breaks(case, rival) for rival in rivals))
                if any(self._try(case.config).outcome.runs for case in sound[:2]):
                    return False
        return True

    def _cures(self, tie: Tie, left: list[Case]) -> bool:
        configs = [config for case in left for config in tie_search.mended(case, tie)[:3]]
        tried = list(islice((c for c in configs if not self._failing_anyway(Case(c, self.stack))), 12))
        # Where every number in it is derived, there is no key to mend.
        return not configs or any(self._try(config).outcome.runs for config in tried[:: len(tried) // 4 + 1])

    def _failing_anyway(self, case: Case) -> bool:
        return case.hopeless or any(_breaks(case, one) for one in self.conditions)

    def _written(self, tie: Tie) -> dict[str, Any]:
        stage = STAGES[max(case.progress for case in self.cases if _breaks(case, tie))]
        witness = min(self._witnesses(tie), key=lambda case: len(self._edit(case)))
        factors = (*tie.left, *tie.right)
        of_attention = any(factor in _TIED_ROLES and factor != "width" for factor in factors)
        mixed = NONE in self.entry.get("layer_pattern", ()) and stage != "config" and not of_attention
        found = tie._replace(
            given=tie_search.lifting_keys(self.subject, tie, witness), hybrid=mixed
        )._asdict()
        return {name: value for name, value in (found | {"stage": stage}).items() if value}

    def _edit(self, case: Case) -> Config:
        return {name: value for name, value in case.config.items() if self.subject.base.get(name) != value}

    def _doubts(self) -> Iterator[str]:
        for case in self._failures(self.conditions):
            yield f"unexplained {self._edit(case)}: {case.outcome.error[:110]}"
        for case in self.cases:
            if case.outcome.runs and any(map(uneven_groups, case.rows)) and self.subject.reached == "forward":
                yield f"runs with uneven groups {self._edit(case)}"
            elif case.outcome.runs and _misread(case) and "even-split" not in case.lacking:
                yield f"other shapes {self._edit(case)}: {sizes_of(case.outcome)}"


def _misread(case: Case) -> bool:
    seen = {(heads, size) for heads, _, size, _ in sizes_of(case.outcome)}
    rows = [row for row in case.rows if not row.kv_rank]
    said = {(row.heads.value, row.head_dim.value) for row in rows if row.heads and row.head_dim}
    return bool(seen and said and not said & seen) and all(size > 1 for _, size in said)
