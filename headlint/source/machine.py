"""The interpreter, put together with what is known of libraries."""

from __future__ import annotations

import ast

from headlint.source import config_uses, libraries, provenance, records, sizes
from headlint.source.execution import MAX_STEPS, Execution, OutOfSteps
from headlint.source.interpreter import (
    branches,
    calls,
    constructors,
    expressions,
    loops,
    objects,
    statements,
)
from headlint.source.libraries import layers
from headlint.source.values import (
    Arguments,
    Class,
    Dictionary,
    Function,
    Imported,
    Instance,
    Items,
    Layer,
    Native,
    Partial,
    Size,
    Unknown,
    Value,
)

# A function of no more lines than this costs less to follow than to skim.
_SHORT = 4
# From one entry point, a function is followed this often with arguments that tell nothing new.
_MOST_ENTRIES = 3
# Calls into other files that are given nothing known are followed this deep, for what they hand back.
_FARTHEST = 3
# Such a call is given up after this many steps, and so is one that cannot lead to attention.
_STEPS_OF_DETOUR = 800
_STEPS_ASIDE = 300
# From one entry point, no further detour is begun once they have taken this many.
_STEPS_OF_ALL_DETOURS = 1000


class Machine(Execution):
    evaluate = expressions.evaluate
    execute = statements.execute
    execute_module = statements.execute_module
    assign = statements.assign
    attribute = objects.attribute
    special = objects.special
    iterated = loops.iterated
    build = constructors.build
    decorated = calls.decorated
    library = libraries.look_up
    method = libraries.method
    knows_base = staticmethod(libraries.knows_base)
    only_reads = staticmethod(libraries.only_reads)
    _detour_steps = 0

    def call(self, callee: Value, call: Arguments) -> Value:
        self.step()
        callee = self.looked_up(callee)
        match callee:
            case Partial():
                return self.call(callee.callee, calls.with_partial(callee, call))
            case Native():
                call.library = callee.library
                return callee.function(self, call)
            case Function(state="opaque"):
                return calls.call_opaque(self, callee, call)
            case Function():
                return self._call_function(callee, call)
            case Layer():
                return layers.apply(self, callee, call)
            case Class():
                if callee.frame.module.is_stub:
                    config_uses.taken(self, call.get(0, "config"))
                return constructors.call_class(self, callee, call)
            case Instance():
                return calls.call_instance(self, callee, call)
            case Items(kind="layers"):
                return calls.call_sequence(self, callee, call)
            case Imported() if modelled := libraries.callable_at(self, callee.path, call):
                return self.call(modelled, call)
            case Unknown() if arms := self.arms(callee):
                return branches.for_each_arm(self, arms, lambda arm: self.call(arm, call), call.values)
        return calls.call_unknown(self, callee, call)

    def _call_function(self, function: Function, call: Arguments) -> Value:
        """Follow the call if it can bear on a finding. Otherwise only forget what it could change."""
        module, given = function.frame.module, call.values
        known = [one for one in given if provenance.is_informative(self, one)]
        is_detour = not (module.disk == self.home or module.is_stub or any(map(self._brings_numbers, given)))
        if self.detours + is_detour > _FARTHEST or not self._is_worth_following(function, given, known):
            return calls.call_unknown(self, function, call)
        is_spent = self._detour_steps > _STEPS_OF_ALL_DETOURS and len(self.stack) >= self.forced_depth
        if is_detour and (
            is_spent or not (self.environment.returns(function) or self._is_part_of_caller(function))
        ):
            return calls.call_unknown(self, function, call)
        if self.detours or is_detour:
            return self._call_within(function, call, _STEPS_OF_DETOUR, is_detour)
        leads_on = module.is_stub or self.environment.reaches(function)
        return self._call_within(function, call, MAX_STEPS if leads_on else _STEPS_ASIDE, is_detour)

    def _brings_numbers(self, value: Value, depth: int = 0) -> bool:
        """Whether another file's code could show something with it that its own check cannot."""
        if isinstance(value, Size):
            return self._is_passed(value)
        if not isinstance(value, Instance) or not value.cls:
            return not isinstance(value, Class) and provenance.is_informative(self, value)
        record = value.record
        if record and (record.family or record.block):
            return True
        # The checked file's own attention is judged by its form, with or without numbers.
        if value.cls.frame.module.disk == self.home and self.environment.holds_geometry(value.cls):
            return True
        if record and (key := records.key_for(record, "heads")) and not sizes.whole(record.given[key]):
            return False
        held = value.pending.call.values if value.pending else record.given.values() if record else ()
        return depth < 2 and any(self._brings_numbers(one, depth + 1) for one in held)

    def _is_passed(self, size: Size) -> bool:
        """Whether it is a head count, or a number that does not come from a default in another file."""
        at = records.literal(size)
        return bool(size.value) and (
            not at or at.frame.module.disk == self.home or records.role_of(size) == "heads"
        )

    def _is_part_of_caller(self, function: Function) -> bool:
        """A constructor, a decorator, a closure or a helper that adds flags works for its caller."""
        if function.name in ("__init__", "__post_init__", "") or len(self.stack) < self.forced_depth:
            return True
        return bool(function.frame.function or (self.flags and not self.detours))

    def _call_within(self, function: Function, call: Arguments, steps: int, is_detour: bool) -> Value:
        """Follow a call for at most this many steps. One that needs more is taken back, and is unknown."""
        before, start = vars(self).copy(), self.work()
        mark, parked, logged = len(self.journal), len(self.parked), self.log.size()
        is_within = steps < MAX_STEPS and self.limited is self.journal
        self.limit, self.limited = min(start + steps, self.limit if is_within else MAX_STEPS), self.journal
        self.detours += is_detour
        try:
            return calls.call_function(self, function, call)
        except OutOfSteps:
            if self.work() > MAX_STEPS or (is_within and self.work() > before["limit"]):
                raise
            vars(self).update(before, steps=self.steps, writes=self.writes, effort=self.effort)
            self.undo(mark)
            del self.parked[parked:]
            self.log.truncate(logged)
        finally:
            # The steps of a call that leads to attention are not held against its caller.
            excused = self.work() - start if steps == MAX_STEPS else 0
            self.limit, self.limited = min(before["limit"] + excused, MAX_STEPS), before["limited"]
            self.detours = before["detours"]
            if is_detour and not self.detours:
                self._detour_steps += self.work() - start
        return calls.call_unknown(self, function, call)

    def _is_worth_following(self, function: Function, given: list[Value], known: list[Value]) -> bool:
        node, frame = function.node, function.frame
        if isinstance(node, ast.Lambda) or frame.module.is_stub or len(self.stack) < self.forced_depth:
            return True
        if "jit" in function.decorators and frame.module.library == "torch":  # A GPU kernel is not Python.
            return False
        is_short = (node.end_lineno or 0) - node.lineno < _SHORT
        if is_short or self.is_quiet:
            return is_short
        receiver = given[0] if function.owner and given and isinstance(given[0], Instance) else None
        known = [one for one in known if one is not receiver]
        if node.name in ("__init__", "__post_init__") or any(
            not isinstance(one, (Instance, Dictionary, Unknown)) for one in known
        ):
            return True
        is_near = frame.function or receiver in self.building or self.environment.reaches(function)
        caller = self.frame.function
        # A layer's method that is called back, as by gradient checkpointing, is its forward pass.
        if receiver and function.owner and self.frame.receiver is None and self.stack:
            is_running = any((one, receiver) in self.log.entered for one in self.stack)
            is_near = is_near or (is_running and self.environment.holds_geometry(function.owner))
        if not is_near and not (known and (not caller or self.environment.reaches(caller))):
            return False
        signature = node, receiver, *known, *(one for one in given if type(one) is str)
        self.entries[signature] = count = self.entries.get(signature, 0) + 1
        return count <= (_MOST_ENTRIES if is_near else 1)
