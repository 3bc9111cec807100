"""What a target does with a shape: from the table, or from the smoke test where that ran."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from headlint.core.settings import Settings
from headlint.kernels import table
from headlint.kernels.limits import explain
from headlint.kernels.results import KERNEL_NAMES, Measurements
from headlint.kernels.shape import Shape
from headlint.kernels.table import Row, Setup, Target

OUTCOMES = ("accepted", "padded", "falls back", "refused")
_LARGEST_SUGGESTION = 512
# They have no flash attention. Unless one is named, they can spare a model an error but raise nothing.
_OLD_GPUS = ("sm70", "sm75")


class Judgement(NamedTuple):
    outcome: str
    # What happens, as a sentence about the target.
    message: str
    # The GPUs or the mode that it holds for, if it does not hold for all that the user left open.
    only: str = ""
    # The padded size or the kernel that takes over, for a table cell.
    detail: str = ""


class Judge:
    """One target, on the GPUs and in the modes that the settings leave open."""

    def __init__(self, name: str, settings: Settings, backend: str | None = None) -> None:
        """An engine that is told to use `backend` refuses what that backend does not take."""
        self.target = target = table.target(name)
        self._name = f"{target.name} with {backend}" if backend and target.serving else target.name
        self._rows = [row for row in target.rows if backend in (None, row.kernel)]
        self._forced = backend is not None
        self._gpu = table.gpu(settings.gpu) if settings.gpu else None
        setups = _setups(target, settings)
        # A GPU that the target does not run on at all says nothing about the geometry.
        self._possible = [setup for setup in setups if self._preferred(setup)] or setups
        self._setups = [setup for setup in self._possible if setup.gpu not in _OLD_GPUS] or self._possible
        self._working: dict[tuple[int, int], list[int]] = {}

    def listed(self, shape: Shape) -> Judgement | None:
        """The worst that happens on any of the setups; None if the table does not cover them."""
        found = self._worst(shape, self._setups, self._rows)
        if found and found.outcome == "refused" and not found.only:
            with_old_gpus = self._worst(shape, self._possible, self._rows)
            return with_old_gpus if with_old_gpus and with_old_gpus.only else found
        return found

    def working_sizes(self, shape: Shape) -> list[int]:
        """The head sizes that are accepted everywhere with these heads, nearest first."""
        heads = shape.heads, shape.kv_heads
        if shape.decode or shape.value_dim != shape.head_dim:
            return []
        if heads not in self._working:
            self._working[heads] = [
                size
                for size in range(8, _LARGEST_SUGGESTION + 1, 8)
                if all(
                    self._outcome(Shape(*heads, size, size), setup) == "accepted" for setup in self._setups
                )
            ]
        others = (size for size in self._working[heads] if size != shape.head_dim)
        return sorted(others, key=lambda size: (abs(size - shape.head_dim), size))

    def _preferred(self, setup: Setup) -> list[Row]:
        return [row for row in self._rows if row.applies(setup) and (self._forced or not row.fallback)]

    def _outcome(self, shape: Shape, setup: Setup, rows: Sequence[Row] | None = None) -> str:
        row = _first(self._rows if rows is None else rows, shape, setup)
        if row is None:
            return "refused"
        if row.fallback and not self._forced:
            return "falls back"
        return "padded" if _padding(row, shape) else "accepted"

    def _worst(self, shape: Shape, setups: Sequence[Setup], rows: Sequence[Row]) -> Judgement | None:
        outcomes = {setup: self._outcome(shape, setup, rows) for setup in setups}
        if not outcomes:
            return None
        outcome = max(outcomes.values(), key=OUTCOMES.index)
        affected = [setup for setup in setups if outcomes[setup] == outcome]
        setup, only = affected[0], _narrowing(affected, setups)
        where = f" {only}" if only else f" on {setup.gpu}" if setup.gpu == self._gpu else ""
        row = _first(rows, shape, setup)
        if row is None or outcome == "falls back":
            passed_over = rows[: rows.index(row)] if row else rows
            reason = explain([one for one in self._preferred(setup) if one in passed_over], shape, setup)
            verb = f"falls back to {row.kernel} for" if row else "refuses"
            message = f"{self._name} {verb} {shape.sizes}{where}: {reason}"
            return Judgement(outcome, message, only, row.kernel if row else "")
        if padding := _padding(row, shape):
            padded = f"values of {shape.value_dim}" if padding == shape.head_dim else shape.sizes
            return Judgement(outcome, f"{self._name} pads {padded} to {padding}{where}", only, str(padding))
        return Judgement(outcome, f"{self._name} accepts {shape.sizes}{where}")

    def measured(self, shape: Shape, measured: Measurements) -> Judgement | None:
        """None unless the smoke test ran the target's first kernel on a GPU that the user may mean."""
        kernel = self._rows[0].trial
        result = measured.results.get((kernel, shape)) if kernel else None
        if not kernel or not result or self._gpu not in (None, measured.generation):
            return None
        mode = "training" if result.trial.backward else "inference"
        here = [setup for setup in self._setups if (setup.gpu, setup.mode) == (measured.generation, mode)]
        tested = (
            f"{KERNEL_NAMES[kernel]} {result.version or ''}".strip() + f" on this machine's {measured.gpu}"
        )
        if result.outcome == "passed":
            listed = self._worst(shape, here, self._rows)
            if listed and listed.outcome == "padded":
                return listed
            return Judgement("accepted", f"{tested} passed {shape.sizes}")
        if result.outcome != "refused":
            fault = "crashed" if result.outcome == "crashed" else "gave wrong numbers"
            return Judgement("failed", f"{tested} {fault} for {shape}: {result.reason}")
        refusal = f"{tested} refused {shape}: {(result.reason or '').rstrip('.')}"
        others = [row for row in self._rows if row.trial != kernel]
        if not others:
            return Judgement("refused", refusal)
        instead = self._worst(shape, here, others)
        if instead and instead.outcome == "accepted":
            return instead
        takes_over = instead.detail if instead else "another kernel"
        return Judgement("falls back", f"{self._name} falls back to {takes_over}, since {refusal}")


def _setups(target: Target, settings: Settings) -> list[Setup]:
    gpus = [table.gpu(settings.gpu)] if settings.gpu and len(target.gpus) > 1 else target.gpus
    modes = [settings.mode] if settings.mode and len(target.modes) > 1 else target.modes
    # The two half types differ only in that GPUs before sm80 lack bfloat16.
    dtype = table.dtype(settings.dtype or "float16")
    read = [gpu for gpu in gpus if gpu in target.gpus and dtype in target.dtypes]
    return [Setup(gpu, dtype, mode) for gpu, mode in product(read, modes)]


def _first(rows: Sequence[Row], shape: Shape, setup: Setup) -> Row | None:
    return next((row for row in rows if row.applies(setup) and row.takes(shape)), None)


def _padding(row: Row, shape: Shape) -> int | None:
    """The size that the kernel computes in, if that is wider than the heads or their values."""
    tile = row.tiles.round_up(shape.head_dim) or shape.head_dim
    narrowest = shape.value_dim if row.values == "narrower" else shape.head_dim
    return tile if tile > narrowest else None


def _narrowing(affected: Sequence[Setup], setups: Sequence[Setup]) -> str:
    gpus = list(dict.fromkeys(setup.gpu for setup in affected))
    on_those = [setup for setup in setups if setup.gpu in gpus]
    modes = {setup.mode for setup in affected}
    parts = [
        f"in {affected[0].mode}" if len(modes) == 1 and len(affected) < len(on_those) else "",
        f"on {', '.join(gpus)}" if len(on_those) < len(setups) else "",
    ]
    return " ".join(filter(None, parts))
