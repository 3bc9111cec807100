"""One launch and the model that it meets, and the engine's verdict on that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from headlint.core.document import Document, Key
from headlint.geometry.attention import Attention
from headlint.geometry.models import Models
from headlint.kernels import parallel
from headlint.launch.arguments import CommandLine
from headlint.launch.engines.megatron import MEGATRON
from headlint.launch.engines.others import ANY_ENGINE
from headlint.launch.engines.sglang import SGLANG
from headlint.launch.engines.vllm import VLLM
from headlint.launch.facts import Fact, Facts
from headlint.launch.launch import Launch
from headlint.launch.lookup import VARIABLE, Lookup, name_of, overridden
from headlint.launch.verdict import Attempt

_TARGETS = {"vllm": VLLM, "sglang": SGLANG, "megatron": MEGATRON}


def planned(model: Sequence[Attention], targets: Sequence[str], size: int | None) -> Iterator[Attempt]:
    """What `--target` and `--tensor-parallel` stand for."""
    for engine in [_TARGETS[name] for name in targets if name in _TARGETS] or [ANY_ENGINE]:
        yield Attempt(Launch(engine, model[0].block, assumed={"tp": size or 1}), model)


class Meeting:
    def __init__(self, launch: Launch, models: Models, lookup: Lookup) -> None:
        self.launch, self._models, self._lookup = launch, models, lookup
        self.changes = launch.mappings.get("overrides", ())

    @cached_property
    def saved(self) -> Document | None:
        """The config that the launch names."""
        key, revision = self.launch.model, self.launch.keys.get("revision")
        name = name_of(key) if key else None
        return self._lookup.config(name, key, revision.value if revision else None) if key and name else None

    @cached_property
    def loaded(self) -> Document | None:
        """That config as the engine is told to change it."""
        known = all(leaf.path for leaf in self.changes)
        return overridden(self.saved, self.changes) if self.saved and known else None

    @cached_property
    def geometries(self) -> Sequence[Attention]:
        return self._models.of(self.loaded) if self.loaded else () if self.saved else self.launch.held

    @cached_property
    def attempt(self) -> Attempt:
        return Attempt(self.launch, parallel.language_model(self.geometries), self._draft())

    @property
    def splits(self) -> bool:
        """Whether it may use several GPUs for one model. Nothing is read to tell."""
        launch = self.launch
        options = (*launch.engine.sizes, "expert_parallel")
        values = [
            launch.keys[name].value if name in launch.keys else launch.assumed.get(name) for name in options
        ]
        return any(value is True or value not in (None, False, 1, "1") for value in values)

    def obstacle(self) -> tuple[str, Key] | None:
        """Why a launch that may fail could not be held against its model, and where that shows."""
        launch, key = self.launch, self.launch.model
        is_command = isinstance(launch.start.document, CommandLine)
        splits = self.splits and any((self.attempt.size(name) or 1) > 1 for name in launch.engine.sizes)
        limited = any(limit.about in launch.keys for limit in launch.engine.limits)
        if not (splits or limited) or any(one.heads for one in self.geometries):
            return None
        name = name_of(key) if key else None
        if key and name and not self.saved:
            return self._lookup.advice(name), key
        if key and self.saved:
            known = all(leaf.path for leaf in self.changes)
            return (
                f"the config of `{name}` holds no attention" if known else "its overrides are not known",
                key,
            )
        return ("its model is not known until it runs", key or launch.start) if is_command else None

    @property
    def is_template(self) -> bool:
        """Whether it starts whatever model it is given, so that there is none to ask for."""
        name = name_of(self.launch.model) if self.launch.model else None
        return not self.saved and (name is None or bool(VARIABLE.fullmatch(name)))

    def _draft(self) -> Facts:
        leaves = self.launch.mappings.get("speculation", ())
        named = [(leaf.value, leaf.key) for leaf in leaves if leaf.path == ("model",)]
        named += [(name_of(key), key) for option, key in self.launch.keys.items() if option == "draft"]
        for name, key in named[-1:]:
            config = self._lookup.config(name, key) if isinstance(name, str) else None
            for attention in parallel.language_model(self._models.of(config)) if config else ():
                if attention.heads:
                    return {"draft_heads": Fact(attention.heads.value, attention.heads)}
        return {}
