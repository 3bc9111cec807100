"""Searches the relations between a family's numbers for one that explains failures and no success breaks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from operator import itemgetter
from typing import Any

import numpy

from families.cases import Case
from families.subject import Subject, attribute, changed
from families.trial import Config
from headlint.geometry.family import RELATIONS, Factor, Tie
from headlint.geometry.spellings import SPELLINGS
from headlint.geometry.ties import term_of

_CONSTANTS = (1, 2, 3, 4, 6, 8, 16, 32)
_NEVER_SIZES = re.compile(
    "token|dropout|eps|init|vocab|cache|tie_|output_|return_|version|type$|^_|dtype|label|bias"
)


class TieSearch:
    def __init__(self, cases: list[Case], variables: Sequence[Factor]) -> None:
        self.cases = cases
        rows = [row for case in cases for row in case.rows]
        self.starts = numpy.cumsum([0] + [len(case.rows) for case in cases[:-1]])
        # Zero stands for a number that is not known.
        columns = {v: numpy.array([(term_of(row, v) or (0, 0))[1] for row in rows]) for v in variables}
        known = [variable for variable in variables if columns[variable].any()]
        columns |= {constant: numpy.full(len(rows), constant) for constant in _CONSTANTS}
        self.sides: list[tuple[Factor, ...]] = [(factor,) for factor in (*known, *_CONSTANTS)]
        self.sides += [pair for pair in combinations(known, 2) if _is_a_size(pair)]
        self.sides += [(2, role) for role in ("heads", "kv_heads", "width", "rotary_dim") if role in known]
        self.sides += [(2, factor) for factor in known if isinstance(factor, tuple) and len(factor) == 3]
        self.products = numpy.array([numpy.prod([columns[f] for f in side], axis=0) for side in self.sides])

    def ranked(self, unexplained: list[Case]) -> Iterator[Tie]:
        """The most failures explained with the fewest factors first."""
        runs = numpy.array([case.outcome.runs for case in self.cases])
        wanted = numpy.array([case in unexplained for case in self.cases])
        running_rows = numpy.array([case.outcome.runs for case in self.cases for _ in case.rows])
        scored = []
        for order, (broadcasts, relation) in enumerate(product((False, True), RELATIONS)):
            binding = self.products > int(broadcasts)
            for left, values in zip(self.sides, self.products, strict=True):
                rows = (values > 0) & binding & ~RELATIONS[relation](numpy.maximum(values, 1), self.products)
                broken = numpy.logical_or.reduceat(rows, self.starts, axis=1)
                explained = broken[:, wanted].sum(axis=1) * ~broken[:, runs].any(axis=1)
                # Some success must have had all its numbers.
                explained *= ((values > 0) & binding)[:, running_rows].any(axis=1)
                for index in explained.nonzero()[0]:
                    if _is_plausible(left, relation, right := self.sides[index]):
                        score = explained[index] * 0.8 ** (_oddness(left, relation, right) + broadcasts)
                        weakest = relation == "be at most" and left == ("rotary_dim",)
                        tie = Tie(left, relation, right, broadcasts=broadcasts)
                        scored.append(((-score, order, broken[index].sum(), not weakest), tie))
        return (tie for _, tie in sorted(scored, key=itemgetter(0)))


def _is_a_size(pair: tuple[Factor, Factor]) -> bool:
    """Other products mean nothing in a model, and fit failures only by chance."""
    roles = {factor for factor in pair if isinstance(factor, str)}
    if not roles and all(
        re.search("heads|groups", factor[0]) for factor in pair if isinstance(factor, tuple)
    ):
        return False
    return roles in ({"heads", "head_dim"}, {"heads"}, {"kv_heads"}, {"width"}, set())


def _oddness(left: tuple[Factor, ...], relation: str, right: tuple[Factor, ...]) -> float:
    """One for each factor, and a little for the forms that more often fit by chance."""
    factors = left + right
    roles = {factor for factor in factors if isinstance(factor, str)} - {"rotary_dim"}
    # The keys of another kind of layer mostly bind each other, and seldom the heads of attention.
    keyed = any(isinstance(factor, tuple) for factor in factors)
    mixed = 0 if not keyed or not roles else 0.25 if roles == {"width"} else 0.5
    # A least size is usually some other number that happened to stay at its default.
    least = 0.25 if relation == "be at most" and isinstance(left[0], int) else 0
    return len(factors) + mixed + least


def _is_plausible(left: tuple[Factor, ...], relation: str, right: tuple[Factor, ...]) -> bool:
    """An upper bound that is a constant or a product says only what was never seen to run."""
    if right == (1,):
        return relation == "equal" and len(left) == 1 and isinstance(left[0], tuple)
    if set(left) & set(right) or all(isinstance(factor, int) for factor in right):
        return False
    if relation == "be at most":
        return len(right) == 1
    if relation == "equal" and all(isinstance(factor, int) for factor in left):
        return False
    return not (isinstance(left[0], int) and isinstance(right[0], int))


def mended(case: Case, tie: Tie) -> list[Config]:
    """The config with one number changed so that the tie holds."""
    broken = case.broken(tie)
    repairs = broken.repairs() if broken else []
    changes = (change for repair in repairs for change in repair.changes if change.key.name.isidentifier())
    return [changed(case.config, {".".join(map(str, one.key.path)): one.value}) for one in changes]


def nudged(case: Case, tie: Tie, keys: Sequence[str]) -> Iterator[list[Case]]:
    """For each of `keys`, the configs that differ from `case` only there, and break the tie."""
    row = case.rows[0]
    terms = filter(None, (term_of(row, factor) for factor in (*tie.left, *tie.right)))
    quantities = [*(term.quantity for term in terms), row.width, row.heads]
    heads = row.heads.value if row.heads else 1
    for name, now in {one.key.name: one.value for one in quantities if one and one.key.name in keys}.items():
        values = (
            now * 2,
            now // 2,
            now * 3,
            now * 16,
            now + 8 * heads,
            now + 2 * heads,
            now + 8,
            now + 2,
            now + 1,
            2,
            1,
        )
        configs = (changed(case.config, {name: value}) for value in dict.fromkeys(values) if value)
        yield [other for other in (Case(config, case.stack) for config in configs) if other.broken(tie)]


def lifting_keys(subject: Subject, tie: Tie, witness: Case) -> dict[str, list[Any]]:
    """The other keys that can make a config run though it breaks the tie, and the values that do not."""
    loaded, stack = subject.load({}), witness.stack
    read = {name for role, names in stack.keys.items() for name in names}
    read |= {*SPELLINGS["layers"], *(f[0] for f in (*tie.left, *tie.right) if isinstance(f, tuple))}
    # With a flag flipped the heads may be cut from the main width, which must then suit them.
    heads = witness.rows[0].heads
    roomy = Case(witness.config | {stack.usual["width"]: 64 * heads.value if heads else 64}, stack)
    flagged = [witness, roomy] if heads and "heads" in tie.left and roomy.broken(tie) else [witness]
    found = {}
    for name, declared in subject.fields.items():
        value = attribute(loaded, name)
        if name in read or _NEVER_SIZES.search(name) or witness.config.get(name) != subject.base.get(name):
            continue
        lifting = [
            other
            for other in _other_values(name, value)
            for case in (flagged if isinstance(value, bool) else [witness])
            if subject.exactly(changed(case.config, {name: other}), subject.reached).runs
        ]
        if lifting and isinstance(value, list):
            found[name] = [item for item in dict.fromkeys(value) if [item] * len(value) not in lifting]
        elif lifting:
            found[name] = list(dict.fromkeys([value, *([None] if declared is None else [])]))
    return found


def _other_values(name: str, value: Any) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return [[item] * len(value) for item in dict.fromkeys(value) if len(set(value)) > 1]
    if isinstance(value, int | float) and re.search(
        "dim|size|group|factor|ratio|expand|head|channel|rope", name
    ):
        return [type(value)(1), value * 2] if value != 1 else [value * 2]
    return [1] if value is None and re.search("dim|size|head", name) else []
