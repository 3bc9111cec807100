"""One pass over a file with one set of numbers: each entry point is followed, and then judged."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path

from headlint.core.text import Span
from headlint.launch.calls import Call
from headlint.source import records, sizes
from headlint.source.bindings import entry_points, methods
from headlint.source.bindings.environment import Environment
from headlint.source.events import Loading, Log
from headlint.source.execution import MAX_STEPS, OutOfSteps, Thrown
from headlint.source.index import marks, summary
from headlint.source.judges import launches, quantities
from headlint.source.judges import sites as judged
from headlint.source.judges.blame import Substitutions
from headlint.source.judges.evidence import Evidence
from headlint.source.machine import Machine
from headlint.source.names import role_of
from headlint.source.site import Site
from headlint.source.syntax.pieces import Piece
from headlint.source.values import Class, Frame, Function, Module, Record, Scope, Size

_MOST_CHOICES = 40
_MOST_FORKS = 2
_MOST_PRESETS = 12
# One pass over a file begins no further run after this many steps, and this many more for each line.
_STEPS_FOR_FILE = 20_000
_STEPS_FOR_LINE = 5
# The arms of conditional expressions are tried only while a pass has taken fewer than this.
_STEPS_FOR_ARMS = 4000
_SPENT = "the file takes too many steps, so this and the code above it were not followed"


@dataclass(eq=False)
class Result:
    """What one entry point showed."""

    # The definition, or None for the top level.
    start: ast.AST | None
    sites: list[Site]
    # The configs from outside that it read, unless it refused them on purpose.
    outside: list[Record]
    # Whether another model could take another way through it.
    is_sensitive: bool
    rejected: bool
    wanted: set[object]
    steps: int


@dataclass(eq=False)
class Analysis:
    disk: Path
    pieces: Sequence[Piece]
    # The definitions that the index names as entry points.
    names: Collection[str]
    environment: Environment
    evidence: Evidence
    results: list[Result] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    loadings: list[Loading] = field(default_factory=list)
    # Code that was not followed to its end, with the reason.
    gaps: dict[Span, str] = field(default_factory=dict)
    _uninformed: dict[object, bool] = field(default_factory=dict)
    _module: Module | None = None
    _steps: int = 0

    def run(self, only: Collection[ast.AST | None] | None = None) -> None:
        """From every entry point, or only from some."""
        self._start(None, judged=only is None or None in only)
        assert self._module
        # Users come before what they use, which they may then supply with numbers.
        named = (one for one in reversed(self._module.definitions) if one.name in self.names)
        definitions = [one for one in named if not entry_points.is_excused(one)]
        for definition in definitions:
            if (only is None or definition.node in only) and self._is_due(definition):
                self._start(definition)
        if only is None:
            self._try_presets(definitions)

    def _is_due(self, definition: Class | Function) -> bool:
        """Whether there is more to see from it than its callers have shown."""
        if definition.node not in self._uninformed or (
            isinstance(definition, Class) and entry_points.has_own_model(definition)
        ):
            return True
        if not self._uninformed[definition.node]:
            return False
        run = Machine(self.environment, definition.frame)
        try:
            return entry_points.signature_tells(run, self.environment, definition)
        except (Thrown, OutOfSteps):
            return False
        finally:
            run.undo()

    def _try_presets(self, definitions: list[Class | Function]) -> None:
        """Code that takes the project's own config is also given each one that the project builds."""
        wanting = {one.start: one.wanted for one in self.results if one.wanted}
        presets = records.distinct(
            filter(self._is_preset, self.evidence.records if wanting else ()), lambda one: one
        )
        for preset in presets[:_MOST_PRESETS]:
            offered = {one.node for one in preset.cls.lineage} if preset.cls else set(preset.given)
            self.environment.preset = preset
            for definition in definitions:
                if not offered.isdisjoint(
                    wanting.get(definition.node, ())
                ) and definition.node is not getattr(preset.cls, "node", None):
                    self._start(definition)
        self.environment.preset = None

    def _is_preset(self, record: Record) -> bool:
        is_own = record.kind in ("call", "mapping", "flags") and not record.assumed and not record.block
        places = (
            records.literal(record.given.get(records.key_for(record, role) or ""))
            for role in ("heads", "width")
        )
        return (
            is_own
            and quantities.is_config(record)
            and any(at and at.frame.module.disk == self.disk for at in places)
        )

    def _start(self, definition: Class | Function | None, *, judged: bool = True) -> None:
        choice, choices, steps = 0, 1, 0
        while choice < choices and steps < MAX_STEPS:
            if (definition or choice) and self._is_spent(definition):
                return
            self.environment.start += 1

            def follow(substitutions: Substitutions, choice: int = choice) -> Machine:
                return self._follow(definition, choice, substitutions)

            run = follow({})
            if not definition and not choice:
                self._module = run.frame.module
            self._uninformed |= {
                node: uninformed and self._uninformed.get(node, True)
                for node, uninformed in run.log.uninformed.items()
            }
            self.environment.patched |= run.log.patched
            if judged:
                self._judge(definition, run, follow)
            if definition:
                run.undo()
            if judged and not choice and not self.environment.member:
                is_in_doubt = not all(one.certain for one in run.log.refusals)
                if is_in_doubt and run.flags and not run.log.read_outside:
                    # A run with no flags may be sure to get to the refusal.
                    plain = partial(self._follow, definition, 0, is_plain=True)
                    self._judge(definition, again := plain({}), plain)
                    again.undo()
                self._try_arms(definition, run.log)
            choice, steps = choice + 1, steps + run.steps
            if not self.environment.member and any(map(records.has_heads, run.log.records)):
                choices = min(max(choices, run.log.choices), _MOST_CHOICES)

    def _try_arms(self, definition: Class | Function | None, log: Log) -> None:
        """Follow the entry point again for each arm of `A if flag else B`, where that gives geometry."""
        holders = filter(records.has_heads, log.records if log.forks else ())
        given = (one for record in holders for key, one in record.given.items() if role_of(key))
        behind = sizes.history(*(one for one in given if isinstance(one, Size)))
        tests = dict.fromkeys(log.forks[one] for one in behind if one in log.forks)
        for assumption in product([*tests][:_MOST_FORKS], (True, False)):
            if self._steps > _STEPS_FOR_ARMS:
                return
            self.environment.start += 1
            follow = partial(self._follow, definition, 0, assumption=assumption)
            self._judge(definition, run := follow({}), follow)
            run.undo()

    def _is_spent(self, definition: Class | Function | None) -> bool:
        """Return whether the file's budget is used up. The first entry point that goes without is told."""
        lines = sum(piece.tree.body[-1].end_lineno or 0 for piece in self.pieces if piece.tree.body)
        is_spent = self._steps > _STEPS_FOR_FILE + _STEPS_FOR_LINE * lines
        if is_spent and _SPENT not in self.gaps.values():
            self.gaps.setdefault(self._span(definition), _SPENT)
        return is_spent

    def _span(self, definition: Class | Function | None) -> Span:
        return definition.frame.piece.span(definition.node) if definition else self.pieces[0].locate(0, 0)

    def _runs_as_script(self) -> bool:
        """A main block is followed if it supplies numbers, or if the file has code that can be judged."""
        found = summary.of(self.environment.project.workspace, self.disk)["marks"]
        return summary.TOP_LEVEL in self.names or any(found[one] & marks.JUDGED for one in self.names)

    def _follow(
        self,
        definition: Class | Function | None,
        choice: int,
        substitutions: Substitutions,
        assumption: tuple[str, bool] | None = None,
        *,
        is_plain: bool = False,
    ) -> Machine:
        name = "__main__" if definition or self._runs_as_script() else self.disk.stem
        given: Scope = {"__name__": name, "__file__": self.disk.as_posix()}
        module = definition.frame.module if definition else Module(self.disk, given, is_checked=True)
        run = Machine(self.environment, Frame(module, self.pieces[0], module.variables), choice)
        run.substitutions, run.is_plain, frame = dict(substitutions), is_plain, run.frame
        run.assumption, run.undecided = assumption, int(bool(assumption))
        run.has_unseen_callers = bool(definition)
        run.observer = None if substitutions else self.evidence.observer
        span = self._span(definition)
        try:
            if definition:
                entry_points.enter(run, self.environment, definition)
            else:
                entry_points.top_level(run, module, self.pieces)
            methods.exercise(run, self.environment, module)
        except Thrown:
            pass
        except (OutOfSteps, RecursionError) as stop:
            cause = (
                f"takes more than {MAX_STEPS:,} steps" if isinstance(stop, OutOfSteps) else "nests too deeply"
            )
            self.gaps[span] = f"following this {cause}"
        if at := run.log.too_deep:
            self.gaps[span] = f"its calls go too deep, at {at.span.path}:{at.span.line}"
        run.frame = frame
        # One run that is cut off must leave steps for the other entry points.
        self._steps += min(run.work(), _STEPS_FOR_FILE // 2)
        return run

    def _judge(
        self, definition: Class | Function | None, run: Machine, follow: Callable[[Substitutions], Machine]
    ) -> None:
        log, known = run.log, len(self.evidence.records)
        self.evidence.observe(log)
        self.loadings += log.loadings
        self.calls += [
            launches.call_of(*one) for one in log.launches if one[1].at.frame.module.disk == self.disk
        ]
        rejected = log.rejected or any(
            one.demand == "condition"
            and any(record.origin != "paired" for record in records.behind(*one.sizes))
            for one in log.refusals
        )
        outside = [] if log.is_for_other_configs else list(log.read_outside)
        sites = judged.judge(run, follow, self.evidence, is_top=not definition)
        for record in self.evidence.records[known:]:
            record.is_overridden = run.may_be_overridden(*self.evidence.geometry(record))
        # The built-in panel begins with the model that breaks the most code.
        may_differ = self.environment.panel.is_chosen or rejected or log.asked & {"head_dim", "model_type"}
        is_sensitive = bool(sites or (may_differ and any(record.origin == "outside" for record in outside)))
        self.results.append(
            Result(
                definition.node if definition else None,
                sites,
                outside,
                is_sensitive,
                rejected,
                log.wanted,
                run.work(),
            )
        )
