"""Gathers what the code does with its numbers: which key has which role, and what must divide what."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product

from headlint.geometry.family import Role
from headlint.geometry.spellings import SIZING_ROLES
from headlint.source import names, records, sizes
from headlint.source.events import Log, Refused
from headlint.source.judges import quantities
from headlint.source.judges.head_sizes import is_quotient
from headlint.source.judges.losses import Losses
from headlint.source.values import At, Record, Size, Value

# A number is known by where it is typed, and by its value, since one expression can give several.
Typed = tuple[ast.AST, int | None]


def typed(value: object) -> Typed | None:
    """Return the literal that a number is written as, with its value."""
    at = records.literal(value) if isinstance(value, Size) else None
    return (at.node, sizes.whole(value)) if at else None


def _identity(record: Record) -> object:
    """Return the class of a record, or else its node. A key has one role in all instances of a class."""
    return record.cls.node if record.cls else record.at and record.at.node


@dataclass
class Evidence:
    # Each record as it was when the run from its entry point ended.
    records: list[Record] = field(default_factory=list)
    roles: dict[object, dict[Role, str]] = field(default_factory=dict)
    # By head count: the needs that it breaks, each with whether the refusal is certain.
    needs: dict[Typed, dict[str, bool]] = field(default_factory=dict)
    # By head count: the head sizes of the attention that it reached.
    formed: dict[Typed, set[int | None]] = field(default_factory=dict)
    divided: set[tuple[Typed | None, Typed | None]] = field(default_factory=set)
    consumed: set[Typed | None] = field(default_factory=set)
    excused: set[ast.AST] = field(default_factory=set)
    # The widths and head counts that code replaces with others.
    superseded: set[Typed | None] = field(default_factory=set)
    losses: Losses = field(default_factory=Losses)
    # If set, it is told the value of each expression.
    observer: Callable[[At, Value], None] | None = None

    def key(self, record: Record, role: Role) -> str | None:
        found = self.roles.get(_identity(record), {}).get(role)
        if found in record.given:
            return found
        # The presets of one table spell their keys alike, and only some were followed.
        learnt = (one.get(role) for one in self.roles.values() if record.kind == "mapping")
        return records.key_for(record, role) or next((key for key in learnt if key in record.given), None)

    def geometry(self, record: Record) -> list[Size]:
        """Return its width, head counts and head size."""
        given = (record.given.get(self.key(record, role) or "") for role in SIZING_ROLES)
        return [one for one in given if isinstance(one, Size)]

    def observe(self, log: Log) -> None:
        self.losses.observe(log)
        for attended in log.attended:
            heads, kv_heads = attended.queries.trace.heads, attended.keys.trace.heads
            if heads and (attended.complete or records.role_of(heads) == "heads"):
                self._learn("heads", heads)
                if kv_heads and sizes.origin(kv_heads) is not sizes.origin(heads):
                    self._learn("kv_heads", kv_heads, beside=heads)
                self._learn("head_dim", attended.head_dim, beside=heads)
                if where := typed(heads):
                    self.formed.setdefault(where, set()).add(sizes.whole(attended.head_dim))
        for total, part in log.divisions:
            if self._role(part) == "heads" and self._role(total) in (None, "width"):
                self.divided.add((typed(total), typed(part)))
                self._learn("width", total, beside=part)
        self.superseded.update(
            typed(old) for key, old in log.superseded if names.role_of(key) in ("width", "heads")
        )
        self.consumed.update(map(typed, {*log.operands, *log.shaped}))
        for record in dict.fromkeys(log.records):
            if record not in log.excused and (record.written or record.family or record in log.changed):
                self.records.append(records.as_changed(log, record))
        self.excused.update(one.at.node for one in log.excused if one.at and one.kind == "constants")

    def _learn(self, role: Role, size: Size, beside: Size | None = None) -> None:
        """Give a role to the keys that `size` came through, unless their names say otherwise."""
        partners = {tag.record for tag in records.tags(beside)} if beside else None
        for tag in records.tags(size):
            assert tag.record
            if (partners is None or tag.record in partners) and names.role_of(tag.key) in (None, role):
                self.roles.setdefault(_identity(tag.record), {}).setdefault(role, tag.key)

    def _role(self, size: Size) -> Role | None:
        for tag in records.tags(size):
            learnt = self.roles.get(tag.record and _identity(tag.record), {})
            if role := names.role_of(tag.key) or next(
                (role for role, key in learnt.items() if key == tag.key), None
            ):
                return role
        return None

    def explains(self, refusal: Refused) -> bool:
        """Return whether the numbers are at fault and not the code, so that their config reports it."""
        for need, total, part in self.uneven(refusal):
            heads = total if need == "kv-divides-heads" else part
            found = records.behind(total, part)
            if any(record.kind == "saved" for record in found):
                return True
            shared = {tag.record for tag in records.tags(total)} & {tag.record for tag in records.tags(part)}
            if any(record and record.kind == "library" and record.written for record in shared) and not typed(
                heads
            ):
                return True
            if (shared or need == "even-rotary") and (where := typed(heads)):
                if need == "even-split-always":
                    self._learn("width", total, beside=part)
                    self.divided.add((typed(total), where))
                is_proven = refusal.certain and quantities.is_real(found)
                needs = self.needs.setdefault(where, {})
                needs[need] = needs.get(need, False) or is_proven
                self.records += [records.frozen(one) for one in shared if one and one.kind == "function"]
                return True
        return False

    def uneven(self, refusal: Refused) -> Iterator[tuple[str, Size, Size]]:
        """Yield each division with a remainder behind a refusal, with the need that it breaks."""
        history = sizes.history(*refusal.sizes)
        pairs = [one.parts for one in history if one.op in ("//", "/", "ceil")]
        divided = [one.parts for one in map(sizes.origin, refusal.sizes) if one.op == "%"]
        divided += [refusal.sizes] if refusal.demand == "divisible" else []
        pairs += divided
        if refusal.demand == "divisible":
            # `view(..., heads, -1, 2)` fails by one factor of each shape if the head size is odd.
            factors = product(*map(sizes.terms, refusal.sizes))
            pairs += (pair for pair in factors if sizes.whole(pair[1]) == 2)
        by_role = {self._role(one): one for one in history[::-1] if one.record and sizes.whole(one)}
        if (
            refusal.demand == "divisible"
            and "head_dim" not in by_role
            and by_role.keys() >= {"width", "heads"}
        ):
            pairs.append((by_role["width"], by_role["heads"]))
        elif "head_dim" not in by_role:
            pairs += (pair for total, part in divided for pair in self._within_products(total, part))
        for total, part in pairs:
            whole, each = sizes.whole(total), sizes.whole(part)
            if not whole or not each or not whole % each:
                continue
            roles = self._role(total), self._role(part)
            if roles == ("heads", "kv_heads"):
                yield "kv-divides-heads", total, part
            elif (
                roles[1] == "heads"
                and roles[0] in (None, "width")
                and "head_dim" not in by_role.keys() - _derived(by_role)
            ):
                yield "even-split-always", total, part
            elif each == 2 and not roles[1] and (roles[0] == "head_dim" or is_quotient(total)):
                counts = [quantities.stated(one, "heads") for one in records.behind(total)]
                if heads := next(filter(None, counts), None):
                    yield "even-rotary", total, heads

    def _within_products(self, total: Size, part: Size) -> Iterator[tuple[Size, Size]]:
        """Of `3 * channels` and `3 * heads`, the width is the largest factor that came with the heads."""
        for heads in (one for one in sizes.terms(part) if self._role(one) == "heads"):
            owners = {tag.record for tag in records.tags(heads)}
            beside = [one for one in sizes.history(total) if one.record in owners and sizes.whole(one)]
            if beside and not records.tags(total):
                yield max(beside, key=lambda one: sizes.whole(one) or 0), heads


def _derived(by_role: dict[Role | None, Size]) -> set[Role | None]:
    return {role for role, size in by_role.items() if is_quotient(size)}
