"""Finds the fewest conditions that explain a family's failures and contradict none of its successes."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from families.keys import Entry
from families.probes import Probe
from families.subject import Subject, attribute, sizes_of
from families.trial import STAGES, Config, Outcome
from headlint.core.document import Document
from headlint.core.text import TextFile
from headlint.geometry.attention import Attention
from headlint.geometry.build import build
from headlint.geometry.family import RELATIONS, Family, Tie
from headlint.geometry.layers import FULL, NONE
from headlint.geometry.needs import NEEDS
from headlint.geometry.table import stack_from
from headlint.readers.json_file import JsonLocator

_NOWHERE = TextFile(Path("config.json"), "config.json", "{}")
# Without rotation these only happen to fit failures that have another cause, such as a grouped convolution.
_ROTARY_ONLY = ("even-head", "head-in-fours")


class Case(NamedTuple):
    config: Config
    outcome: Outcome
    rows: list[Attention]


def resolved(config: Config, entry: Entry) -> list[Attention]:
    """What headlint would make of `config`, given what has been measured so far."""
    stack = stack_from(entry)
    if set(stack.layer_pattern) != {
        NONE
    }:  # A shrunk hybrid was seen to attend, wherever its pattern says it does.
        stack = replace(stack, layer_pattern=[FULL if kind == NONE else kind for kind in stack.layer_pattern])
    return build(Document(_NOWHERE, "json", config, JsonLocator(_NOWHERE)).root, Family("", [stack]), stack)


def fit(subject: Subject, entry: Entry, probes: list[Probe]) -> list[str]:
    """Fills in `needs` and `ties`, and describes the probes that the entry still gets wrong."""
    cases = [Case(config, outcome, resolved(config, entry)) for config, outcome in probes]
    misread = [case for case in cases if case.outcome.runs and _misread(case)]
    cases = [case for case in cases if case not in misread or not _split_by_luck(subject, case)]
    ungrouped = [case for case in cases if any(_uneven_groups(row) for row in case.rows)]
    entry["needs"], entry["ties"] = {}, []
    left = [case for case in cases if not case.outcome.runs and case not in ungrouped]
    for stage in STAGES:
        # A condition shows at this stage only if everything that breaks it has failed by then.
        later = [
            case
            for case in cases
            if case.outcome.runs or STAGES.index(case.outcome.failed or "") > STAGES.index(stage)
        ]
        tests = {need: _breaks_need(need) for need in NEEDS if entry["rotary"] or need not in _ROTARY_ONLY}
        viable = {need: breaks for need, breaks in tests.items() if not any(map(breaks, later))}
        while viable:
            failing = [case for case in left if case.outcome.failed == stage]
            need = max(viable, key=lambda need: sum(map(viable[need], failing)))
            if not any(map(viable[need], failing)):
                break
            entry["needs"][need] = stage
            left = [case for case in left if not viable[need](case)]
    passing = [case for case in cases if case.outcome.runs]
    for tie in _candidate_ties(subject, entry) if left else ():
        breaks = _breaks_tie(tie)
        explained = [case for case in left if breaks(case)]
        if explained and not any(map(breaks, passing)) and _confirmed(subject, tie, explained[0]):
            entry["ties"].append([*tie[:4], explained[0].outcome.failed])
            left = [case for case in left if not breaks(case)]
    wrong = [f"unexplained {_edit(subject, case)}: {case.outcome.error[:110]}" for case in left]
    if subject.reached == "forward":
        wrong += [
            f"runs with uneven groups {_edit(subject, case)}" for case in ungrouped if case.outcome.runs
        ]
    return wrong + [f"other shapes {_edit(subject, c)}: {sizes_of(c.outcome)}" for c in misread]


def _uneven_groups(row: Attention) -> bool:
    return bool(not row.kv_rank and row.heads and row.kv_heads and row.heads.value % row.kv_heads.value)


def _breaks_need(need: str) -> Callable[[Case], bool]:
    return lambda case: not all(map(NEEDS[need], case.rows))


def _breaks_tie(tie: Tie) -> Callable[[Case], bool]:
    return lambda case: any(
        any(replace(row, stack=replace(row.stack, ties=[tie])).broken_ties()) for row in case.rows
    )


def _candidate_ties(subject: Subject, entry: Entry) -> list[Tie]:
    read = {name for names in entry["keys"].values() for name in names}
    others = {
        name: value
        for name in subject.fields
        if name not in read and re.search("head|dim|group", name)
        if type(value := attribute(subject.defaults, name)) is int and value > 0
    }
    return [
        Tie(role, relation, name, value, "config")
        for relation in RELATIONS
        for role in ("kv_heads", "heads", "head_dim", "rotary_dim")
        for name, value in others.items()
    ]


def _confirmed(subject: Subject, tie: Tie, case: Case) -> bool:
    """Giving the other key the same number satisfies every relation, so the failure must go."""
    value = getattr(case.rows[0], tie.role).value
    return subject.exactly({**case.config, tie.key: value}, subject.reached).runs


def _misread(case: Case) -> bool:
    seen = {(heads, size) for heads, _, size, _ in sizes_of(case.outcome)}
    rows = [row for row in case.rows if row.heads and row.head_dim and not row.kv_rank]
    said = {(row.heads.value, row.head_dim.value) for row in rows if row.heads and row.head_dim}
    return bool(seen and said and not said & seen)


def _edit(subject: Subject, case: Case) -> Config:
    return {name: value for name, value in case.config.items() if subject.base.get(name) != value}


def _split_by_luck(subject: Subject, case: Case) -> bool:
    """A reshape to -1 heads survives an uneven split if the rounded size happens to divide the width."""
    return sizes_of(case.outcome) != sizes_of(subject.control) and _breaks_need("even-split")(case)
