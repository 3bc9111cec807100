"""Says why a checkpoint would not load whole: one finding for each cause, not for each tensor."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice

from headlint.core.diagnostic import Severity
from headlint.core.document import Key, Repair, shown
from headlint.core.finding import Finding
from headlint.weights import sizes
from headlint.weights.comparison import Comparison
from headlint.weights.examination import Examination, after, relatives
from headlint.weights.fit import Weights
from headlint.weights.model import TableRow

# What wrapping a model adds to the names of its tensors, and how to save it without.
_WRAPPERS = {
    "_orig_mod.": "`torch.compile` adds that, so save `model._orig_mod`, or rename the tensors",
    "module.": "`DataParallel` and DDP add that, so save `model.module`, or rename the tensors",
    "base_layer.": "a LoRA adapter was not merged, so call `merge_and_unload()` before saving",
    "base_model.model.": "PEFT adds that, so call `merge_and_unload()` before saving",
    "_fsdp_wrapped_module.": "FSDP adds that, so save its full state dict",
    "_checkpoint_wrapped_module.": "activation checkpointing adds that, so save `model.state_dict()`",
}
_MOST_TRIED = 30


def findings(
    examined: Examination, geometries: Sequence[Weights], history: sizes.History, config: Key
) -> Iterator[Finding]:
    checkpoint, comparison = examined.checkpoint, examined.comparison
    if lost := checkpoint.lost_shards:
        more = f" and {len(lost) - 1} more of its {checkpoint.shards} shards are" if lost[1:] else " is"
        yield Finding(
            f"the weights will not load: `{lost[0][:100]}`{more} missing; {checkpoint.file} names "
            f"{'them' if lost[1:] else 'it'}, so finish the download or upload",
            sizes.blame(comparison.model.values, []) if comparison else config["model_type"],
        )
    if not comparison:
        return
    proven = not examined.doubt
    severity = Severity.ERROR if proven or comparison.model.entry.get("refuses") else Severity.WARNING
    names = _Names(comparison, severity, proven)
    yield from sizes.findings(comparison, geometries, history, severity, proven=proven)
    yield from names.findings()


class _Names:
    """Each step explains some of the missing and dropped tensors, and leaves the rest to the next."""

    def __init__(self, comparison: Comparison, severity: Severity, proven: bool) -> None:
        self._comparison, self._severity, self._proven = comparison, severity, proven
        self._model, self._file = comparison.model, comparison.checkpoint.file
        self._is_part = bool(comparison.missing) and (
            comparison.is_fragment or self._model.entry.get("is_part")
        )
        self._missing, self._dropped = comparison.missing, comparison.dropped

    def findings(self) -> Iterator[Finding]:
        if not self._missing and not self._dropped and self._proven:
            return
        if wrapped := self._wrapper():
            yield wrapped
            return
        yield from self._layers()
        if not self._proven:
            return
        self._missing = [] if self._is_part else self._missing
        yield from self._head()
        yield from self._switches()
        if self._missing or self._dropped:
            yield self._unexplained()

    def _at(self, *keys: Key) -> Key:
        return sizes.blame(self._model.values, keys)

    def _forget(self, names: Iterable[str]) -> None:
        gone = set(names)
        self._missing = [name for name in self._missing if name not in gone]
        self._dropped = [name for name in self._dropped if name not in gone]

    def _wrapper(self) -> Finding | None:
        """Find the part of a saved name without which it would be the name of a missing tensor."""
        missing, renamer = set(self._missing), self._comparison.renamer
        strangers = [saved.name for saved in self._comparison.strangers.values()] if missing else []
        marked = [name for name in strangers if any(part in name for part in _WRAPPERS)]
        for name in islice(filter(lambda name: len(name) < 300, marked + strangers), _MOST_TRIED):
            words = name.split(".")
            options = [part for part in _WRAPPERS if f".{part}" in f".{name}"]
            options += [".".join(words[:size]) + "." for size in range(1, 4)]
            # Code of its own may give a model any name but the one that compiling adds.
            options = options if self._proven else [part for part in options if part == "_orig_mod."]
            bare = name
            for part in options:
                bare = f".{bare if part in _WRAPPERS else name}".replace(f".{part}", ".", 1)[1:]
                carriers = sum(f".{part}" in f".{other}" for other in strangers)
                # One tensor of another part may share the rest of its name by chance.
                if renamer.name_of(bare) in missing and (part in _WRAPPERS or 2 * carriers > len(missing)):
                    remedy = _WRAPPERS.get(
                        part, "save the model itself and not what holds it, or rename the tensors"
                    )
                    return Finding(
                        f"{_count(self._missing)} would be left random: {self._file} has `{part}` in "
                        f"{'their names' if self._missing[1:] else 'its name'}; {remedy}",
                        self._at(self._model.values.block["architectures"][0]),
                        severity=self._severity,
                    )
        return None

    def _layers(self) -> Iterator[Finding]:
        comparison, told = self._comparison, set()
        for stem, row in self._model.counts.items():
            count, saved = row.length or 0, comparison.numbers[stem]
            listed = range(min(count, max(saved, default=0) + 2))
            if not saved or not count or (len(saved) == count and max(saved) < count):
                continue
            starts = tuple(
                f"{stem}{number}." for number in {*saved, *listed} if (number < count) != (number in saved)
            )
            missing = [name for name in comparison.missing if name.startswith(starts)]
            dropped = [name for name in comparison.dropped if name.startswith(starts)]
            self._forget(missing + dropped)
            keys = [key for formula in row.formulas for key in row.scope.keys(formula, self._model.values)]
            is_excused = (self._is_part and len(saved) == 1 and count > 2) or self._model.entry.get("is_part")
            # Another loader may leave a layer without weights, or share them.
            is_excused = is_excused or (max(saved) >= len(saved) and self._severity is not Severity.ERROR)
            if (missing or dropped) and not is_excused and (at := self._at(*keys)) not in told:
                told.add(at)
                yield self._depth(stem, row, at, keys)

    def _depth(self, stem: str, row: TableRow, at: Key, keys: Sequence[Key]) -> Finding:
        count, saved = row.length or 0, self._comparison.numbers[stem]
        noun = "experts" if "expert" in stem[:-1].rpartition(".")[2] else "layers"
        gaps = [number for number in range(min(count, max(saved))) if number not in saved]
        if gaps:
            what = f"`{stem}{gaps[0]}` is" if len(gaps) == 1 else f"`{stem[:-1]}` {_ranges(gaps)} are"
            setting = f" and set `{at.name}` to {len(saved)}" if len(saved) != count and keys else ""
            return Finding(
                f"{what} not in {self._file}, and would be left random; "
                f"if that is meant, renumber the {len(saved)} saved {noun} from 0{setting}",
                at,
                severity=self._severity,
            )
        is_short = len(saved) < count
        repairs = [key.set(len(saved)) for key in keys if max(saved) < len(saved)]
        outcome = "the missing ones get random weights" if is_short else "the rest are dropped on loading"
        outcome = "it will not load" if self._model.entry.get("refuses") else outcome
        return Finding(
            f"this config builds {count} {noun} and {self._file} holds {len(saved)}, so {outcome}",
            at,
            repairs=[one for one in repairs if self._settles(one, stem)][:1],
            severity=self._severity if is_short or self._model.entry.get("refuses") else Severity.WARNING,
        )

    def _settles(self, repair: Repair, stem: str) -> bool:
        repaired = after(self._comparison, repair)
        row = repaired.model.counts.get(stem)
        is_counted = bool(row and row.length == len(self._comparison.numbers[stem]))
        return is_counted and (not repaired.missing or repaired.is_fragment or not self._proven)

    def _head(self) -> Iterator[Finding]:
        """A head may be missing since it was tied when it was saved, or since only the base model was."""
        model, comparison = self._model, self._comparison
        base = f"{model.base}."
        heads = [name for name in self._missing if not name.startswith(base)]
        is_bare = not any(name.startswith(base) for name in comparison.checkpoint.names)
        if comparison.has_head and heads and heads == self._missing and is_bare and comparison.is_base_only:
            self._forget(heads)
            yield Finding(
                f"{self._file} holds only the base model, so {model.name} would leave `{heads[0]}` random; "
                "`AutoModel` loads it whole",
                self._at(model.values.block["architectures"][0]),
                severity=Severity.NOTE,
            )
        elif untied := [name for name in self._missing if name in model.untied]:
            keys = model.untied[untied[0]].deciding(model.values)
            self._forget(untied)
            remedy = f"if it was trained tied, set `{keys[0].name}` to true, and otherwise" if keys else "so"
            yield Finding(
                f"`{untied[0]}` is not in {self._file} and is not tied, so it would be left random; "
                f"{remedy} save the model with its head",
                self._at(*keys),
                severity=self._severity,
            )

    def _switches(self) -> Iterator[Finding]:
        """Find the flags whose other value would account for missing or dropped tensors, and spoil none."""
        model, comparison = self._model, self._comparison
        rows = [model.tensors[name] for name in self._missing]
        rows += [model.left_out[name] for name in self._dropped if name in model.left_out]
        distinct = list({id(row): row for row in rows}.values())[:_MOST_TRIED]
        for key, value in islice(
            dict.fromkeys(one for row in distinct for one in row.flags(model.values)), 8
        ):
            repaired = after(comparison, repair := key.set(not value))
            before, left = {*comparison.missing, *comparison.dropped}, {*repaired.missing, *repaired.dropped}
            missing, dropped = (
                [name for name in names if name not in left] for names in (self._missing, self._dropped)
            )
            if (
                (missing or dropped)
                and left <= before
                and len(repaired.misshapen) <= len(comparison.misshapen)
            ):
                self._forget(missing + dropped)
                yield Finding(
                    f"{self._outcome(missing, dropped)}; {self._file} fits `{key.name}: {shown(not value)}`",
                    self._at(key),
                    repairs=[repair] if not repaired.missing else [],
                    severity=self._severity,
                )

    def _outcome(self, missing: Sequence[str], dropped: Sequence[str]) -> str:
        if missing:
            return f"{_named(missing)} not in {self._file}, and would be left random"
        names = [self._comparison.strangers[name].name for name in dropped]
        return f"{_named(names)} in {self._file}, and would be dropped on loading"

    def _unexplained(self) -> Finding:
        model, missing, dropped = self._model, self._missing, self._dropped
        config, outcome = model.values.block, self._outcome(missing, dropped)
        is_in_base = any(name.startswith(f"{model.base}.") for name in missing + dropped)
        if self._comparison.has_head and not is_in_base:
            advice = f"see that `architectures` names the class that was saved, and not {model.name}"
            return Finding(
                f"{outcome}; {advice}", self._at(config["architectures"][0]), severity=Severity.WARNING
            )
        fitting = relatives(self._comparison.checkpoint, config, has_defaults=True)
        types = [one.model.entry["type"] for one in fitting if one.is_whole]
        if types := [name for name in types if name != config["model_type"].value]:
            families = ", ".join(types[:3]) + (" and others" if types[3:] else "")
            advice = f"`model_type` may name the wrong family, since the tensors fit {families}"
            return Finding(f"{outcome}; {advice}", self._at(), severity=self._severity)
        row = model.tensors[missing[0]] if missing else model.left_out.get(dropped[0])
        keys = [key for key in (row.deciding(model.values) if row else ()) if key.written]
        if missing and dropped:
            stranger = self._comparison.strangers[dropped[0]].name[:120]
            advice = f"it has `{stranger}`, for which {model.name} has no place"
        else:
            them = "them" if (missing or dropped)[1:] else "it"
            advice = f"{model.name} {'needs' if missing else 'has no place for'} {them}"
            advice += f" under this `{keys[0].name}`" if keys else ""
        severity = self._severity if missing else Severity.WARNING
        return Finding(f"{outcome}; {advice}", self._at(*keys), severity=severity)


def _count(names: Sequence[str]) -> str:
    return f"{len(names):,} tensors" if names[1:] else f"`{names[0]}`"


def _named(names: Sequence[str]) -> str:
    return f"`{names[0][:120]}`" + (f" and {len(names) - 1:,} more are" if names[1:] else " is")


def _ranges(numbers: Sequence[int]) -> str:
    runs = [
        [number for _, number in run] for _, run in groupby(enumerate(numbers), lambda one: one[1] - one[0])
    ]
    shown_runs = [f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs[:5]]
    return ", ".join(shown_runs) + (" and more" if runs[5:] else "")
