"""Finds the expression that is at fault when an operation refuses its sizes.

Another quantity is substituted for each expression that the sizes came through, and the code is run again.
A substitution that clears the refusal and causes no other marks the fault, and is its fix.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from headlint.source import names, records, sizes
from headlint.source.events import Log, Refused
from headlint.source.judges import quantities, rewrites
from headlint.source.judges.head_sizes import is_quotient
from headlint.source.shapes import guesses
from headlint.source.site import Holds, Use
from headlint.source.values import At, Record, Size

Substitutions = Mapping[ast.AST, Callable[[Size], Size]]
# Follows the same code again, with some expressions giving other sizes.
Rerun = Callable[[Substitutions], Log]

_MOST_SUSPECTS = 60
_MOST_RERUNS = 16


class Candidate(NamedTuple):
    """A candidate fix: the size `right` in place of the expression at `at`."""

    at: At
    wrong: Size
    # The value of `wrong`, kept here because what a size has learnt is undone with the run.
    value: int
    right: Size
    # An expression for `right` that is valid at that place.
    text: str | None
    # The use and the wrong quantity, if that mistake has a rule of its own.
    mistake: tuple[Use, Holds] | None
    # Whether the two sizes are then made of the same numbers, and not only equal by luck.
    is_exact: bool
    # Whether every model that ran before gets the same numbers with it. Only then is it offered as an edit.
    is_safe: bool

    @property
    def substitution(self) -> Substitutions:
        # Where one class is built at several sizes, the others stay as they are.
        return {self.at.node: lambda size: self.right if sizes.number(size) == self.value else size}


def identity(refusal: Refused) -> tuple[object, ...]:
    """Identify a refusal by its node and callers, since one helper may refuse both queries and keys."""
    found: list[object] = []
    at: At | None = refusal.at
    while at and len(found) < 3:
        found.append(at.node)
        at = at.frame.call
    return tuple(found)


def options(refusal: Refused) -> list[Candidate]:
    """Return the substitutions that satisfy this one operation, the likeliest first."""
    if refusal.demand in ("count", "integer"):
        return []
    found = records.behind(*refusal.sizes)
    candidates = [one for wrong in _suspects(refusal) for one in _candidates(refusal, wrong, found)]
    # Any number may satisfy a check, and any other conflict with a released model is not reported.
    if refusal.demand == "condition" or (found and found[0].origin != "paired"):
        candidates = [one for one in candidates if one.mistake]
    return sorted(candidates, key=_unlikeliness)[:_MOST_RERUNS]


def _suspects(refusal: Refused) -> list[Size]:
    """Return a size for each expression behind the refusal, but for those that state the model's numbers."""
    history = sizes.history(*refusal.sizes)
    stated = {sizes.origin(one) for one in history if one.record and names.role_of(one.key)}
    suspects: dict[ast.AST, Size] = {}
    for size in history:
        is_written = size.op not in ("exact", "ceil") and not (size.op == "literal" and size in stated)
        if size.at and is_written and sizes.whole(size) and not size.at.frame.module.is_stub:
            suspects.setdefault(size.at.node, size)
    return list(suspects.values())[:_MOST_SUSPECTS]


def _candidates(refusal: Refused, wrong: Size, found: list[Record]) -> Iterator[Candidate]:
    assert wrong.at
    value = sizes.whole(wrong) or 0
    seen: set[int | None] = {value}
    for right, text in _quantities(wrong.at, found):
        if sizes.whole(right) in seen:
            continue
        seen.add(sizes.whole(right))
        substituted = _substituted(refusal, wrong.at.node, right)
        if not _satisfies(refusal, substituted):
            continue
        mistake, is_exact = _mistake(wrong, right, found), _are_alike(substituted)
        # A number that is none of the model's quantities fits only by chance.
        if mistake or is_exact or records.powers(right):
            is_safe = _keeps_working_code(refusal, wrong, right, mistake)
            settled = right if right.value else Size(sizes.whole(right))
            yield Candidate(wrong.at, wrong, value, settled, text, mistake, is_exact, is_safe)


def _keeps_working_code(
    refusal: Refused, wrong: Size, right: Size, mistake: tuple[Use, Holds] | None
) -> bool:
    """Return whether `right` equals `wrong` in every model for which the code ran."""
    if mistake:
        return bool(records.powers(right))
    if refusal.demand not in ("equal", "broadcast"):
        return False
    # A variable that holds a quantity of the author's own has other uses, which would have to change with it.
    if wrong.op == "via" and sizes.origin(wrong).parts and not records.powers(wrong):
        return False
    one, other, old, new = (sizes.monomial(size, generic=True) for size in (*refusal.sizes, wrong, right))
    return sizes.ratio(one, other) in (sizes.ratio(old, new), sizes.ratio(new, old))


def _unlikeliness(candidate: Candidate) -> tuple[bool, ...]:
    is_name = isinstance(candidate.at.node, (ast.Name, ast.Attribute, ast.Subscript))
    is_quantity = len(records.powers(candidate.wrong)) == 1 or (
        candidate.mistake == ("head size", "width / heads") and not is_name
    )
    return (
        not candidate.mistake,
        not candidate.is_exact,
        not is_quantity,
        not candidate.text or " " in candidate.text,
        not is_name,
    )


def _quantities(at: At, found: list[Record]) -> Iterator[tuple[Size, str | None]]:
    """Yield each size that could stand at this place, with an expression for it if there is one."""
    named = rewrites.visible_sizes(at, found)
    yield from sorted(
        ((size, text) for text, size in named.items()), key=lambda pair: not records.powers(pair[0])
    )
    model = quantities.model_of(found)
    own = {
        role: next(filter(None, (quantities.stated(one, role) for one in found)), None)
        for role in ("width", *names.HEAD_ROLES)
    }
    yield from ((size, None) for size in own.values() if size)
    if model.head_dim:
        each = own["head_dim"] or Size(model.head_dim.value)
        yield each, None
        for role in ("heads", "kv_heads"):
            if count := own[role]:
                yield (
                    sizes.compute("*", count, each),
                    rewrites.times_head_size(at, role, found, model.head_dim.value),
                )


def _substituted(refusal: Refused, node: ast.AST, right: Size) -> list[Size]:
    return [
        sizes.replaced(size, lambda s: right if s.at and s.at.node is node else None)
        for size in refusal.sizes
    ]


def _are_alike(substituted: list[Size]) -> bool:
    """Return whether two sizes are computed from the same literals."""
    typed = [
        {one for one in sizes.history(size) if not one.parts and (one.value or 0) > 1} for size in substituted
    ]
    return len(typed) == 2 and typed[0] == typed[1]


def _satisfies(refusal: Refused, substituted: list[Size]) -> bool:
    if refusal.demand == "condition":
        return True
    one, other = substituted
    if 0 in map(sizes.whole, substituted):
        return False
    if refusal.demand == "fit":
        return (sizes.whole(one) or 0) >= (sizes.whole(other) or 0)
    return bool(sizes.divides(other, one) if refusal.demand == "divisible" else sizes.equal(one, other))


def _mistake(wrong: Size, right: Size, found: list[Record]) -> tuple[Use, Holds] | None:
    """Return the use and the quantity of a mistake that has a rule of its own."""
    model, role, value = quantities.model_of(found), records.role_of(wrong), sizes.whole(right)
    if not (model.heads and model.kv_heads and model.head_dim):
        return None
    heads, kv_heads, head_dim = model.heads.value, model.kv_heads.value, model.head_dim.value
    if role == "heads" and sizes.whole(wrong) == heads and value == kv_heads < heads:
        return "key/value size", "heads"
    if model.width and role == "width" and sizes.whole(wrong) == model.width.value:
        if value == heads * head_dim:
            return "attention width", "width"
        if value == kv_heads * head_dim:
            return "key/value size", "width"
    is_derived = model.width and is_quotient(wrong) and sizes.whole(wrong) == model.width.value // heads
    return ("head size", "width / heads") if is_derived and value == head_dim else None


def tried(
    refusal: Refused, candidates: list[Candidate], before: Log, substitutions: Substitutions, rerun: Rerun
) -> list[Candidate]:
    """Run the code with each candidate, and return those that clear the refusal and leave the fewest."""
    old, working = set(map(identity, guesses.credible(before))), []
    for candidate in candidates:
        after = rerun({**substitutions, **candidate.substitution})
        left = set(map(identity, guesses.credible(after)))
        if (
            left <= old - {identity(refusal)}
            and len(after.attended) >= len(before.attended)
            and _keeps_in_use(candidate, after)
        ):
            working.append((len(left), candidate))
    fewest = min((count for count, _ in working), default=0)
    return [candidate for count, candidate in working if count == fewest]


def _keeps_in_use(candidate: Candidate, after: Log) -> bool:
    """Return whether the replaced number still shapes a tensor. If not, another model has been built."""
    role = records.role_of(candidate.wrong)
    is_stated = role in (*names.HEAD_ROLES, "width") and not sizes.origin(candidate.wrong).parts
    return not is_stated or any(
        names.role_of(one.key) == role and one.value == candidate.value
        for one in sizes.history(*after.shaped)
    )
