"""A launch bound to its model, and how far the engine's verdict on them can be trusted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from headlint.core.diagnostic import Severity
from headlint.core.document import UNKNOWN, Key
from headlint.geometry.attention import Attention
from headlint.geometry.models import Models
from headlint.kernels import parallel
from headlint.launch.arguments import CommandLine
from headlint.launch.demand import best_first, edits
from headlint.launch.engines.megatron import MEGATRON
from headlint.launch.engines.others import ANY_ENGINE
from headlint.launch.engines.sglang import SGLANG
from headlint.launch.engines.vllm import VLLM
from headlint.launch.evaluation import Evaluation
from headlint.launch.facts import Fact, Facts
from headlint.launch.launch import Launch, is_on
from headlint.launch.lookup import Found, Lookup, name_of, overridden, secret_of
from headlint.launch.prefilter import MARKDOWN_SUFFIXES
from headlint.launch.refusal import Refusal

_TARGETS = {"vllm": VLLM, "sglang": SGLANG, "megatron": MEGATRON}


def planned(model: Sequence[Attention], targets: Sequence[str], size: int | None) -> Iterator[Evaluation]:
    """Yield the launches that `--target` and `--tensor-parallel` stand for."""
    for engine in [_TARGETS[name] for name in targets if name in _TARGETS] or [ANY_ENGINE]:
        yield Evaluation(Launch(engine, model[0].block, assumed={"tp": size or 1}), model)


class BoundLaunch:
    """Everything is read as this is built, so that one record holds it. Raises `Unreadable`."""

    def __init__(self, launch: Launch, models: Models, lookup: Lookup) -> None:
        self.launch = launch
        self.changes = launch.mappings.get("overrides", ())
        needs_model = self.splits or launch.kernel or launch.engine.limits or self.changes
        # The key that names the model, and what was found for it.
        self.key, self.found = _find(launch, lookup) if needs_model else (launch.model, None)
        self.name = name_of(self.key) if self.key else None
        self.advice = lookup.advice(self.name) if needs_model and self.name and not self.found else None
        # The config as the engine is told to change it.
        is_known = all(leaf.path for leaf in self.changes)
        self.loaded = overridden(self.found.config, self.changes) if self.found and is_known else None
        self.geometries = models.of(self.loaded) if self.loaded else [] if self.found else list(launch.held)
        draft = _draft(launch, models, lookup) if self.splits else {}
        self.evaluation = Evaluation(launch, parallel.language_model(self.geometries), draft)

    @cached_property
    def large(self) -> list[str]:
        """The sizes that are above 1, or that are set to something unknown."""
        launch = self.launch
        values = {**launch.assumed, **{name: key.value for name, key in launch.keys.items()}}
        return [
            name for name in launch.engine.sizes if is_on(size := values.get(name)) and size not in (1, "1")
        ]

    @property
    def splits(self) -> bool:
        """Whether the launch may use several GPUs for one model."""
        key = self.launch.keys.get("expert_parallel")
        return bool(self.large) or is_on(key.value if key else self.launch.assumed.get("expert_parallel"))

    @property
    def is_secret(self) -> bool:
        """Whether the config was found through text that must not be shown, as its path would."""
        return any(secret_of(key) for key in (self.key, self.launch.keys.get("draft")) if key)

    @property
    def _is_linked(self) -> bool:
        """Whether the engine is known, and its own option names this model."""
        return self.launch.proven and self.key == self.launch.model

    @property
    def severity(self) -> Severity:
        document = self.launch.start.document
        doubt = document.doubt if isinstance(document, CommandLine) else 0
        if doubt > 1:
            return Severity.NOTE
        is_proven = self._is_linked and (not self.found or self.found.exact)
        is_prose = document.file.disk.suffix.lower() in MARKDOWN_SUFFIXES
        return Severity.ERROR if is_proven and not doubt and not is_prose else Severity.WARNING

    @property
    def source(self) -> str:
        """Where the model's numbers come from, in words."""
        if not self.found:
            return "its own model"
        if self.is_secret:
            return f"the config of `{self.name}`"
        entry = self.found.entry
        return f"{entry.name} in the catalogue" if entry else self.found.config.file.path

    @property
    def caveats(self) -> list[str]:
        document, found = self.launch.start.document, []
        if self.found and not self.found.exact:
            like = "the released model that it is named after" if self.is_secret else self.source
            found.append(f"no config was found for `{self.name}`, so it is taken to have the shape of {like}")
        elif self.found and self.found.entry and not self.is_secret:
            found.append(f"the numbers are those of {self.source}")
        if not self._is_linked:
            found.append("this goes by the names of the settings, and by what nearly every engine needs")
        elif isinstance(document, CommandLine) and document.doubt:
            found.append("this holds only if the script gets here")
        return found

    def refusals(self) -> Iterator[Refusal]:
        for refusal in self.evaluation.refusals():
            # A number in the catalogue has no place that could be shown.
            causes = {
                label: at
                for label, at in refusal.causes.items()
                if at.span.file.text and not (self.is_secret and at.span.file != refusal.start.document.file)
            }
            is_certain = self.severity is Severity.ERROR
            yield refusal._replace(
                causes=causes,
                severity=self.severity,
                caveats=self.caveats,
                edits=best_first(edits(self.evaluation, refusal), refusal.size) if is_certain else [],
            )


def _find(launch: Launch, lookup: Lookup) -> tuple[Key | None, Found | None]:
    """Return the first key that leads to a config. A model that is not known hides any other name for it."""
    for key in filter(None, (launch.model, *launch.aliases)):
        if found := lookup.model(key, launch.keys.get("revision")):
            return key, found
        if key.value is UNKNOWN:
            break
    return launch.model, None


def _draft(launch: Launch, models: Models, lookup: Lookup) -> Facts:
    found = lookup.model(launch.keys["draft"]) if "draft" in launch.keys else None
    for leaf in launch.mappings.get("speculation", ()):
        if leaf.path == ("model",) and isinstance(leaf.value, str):
            found = found or lookup.named(leaf.value, leaf.key)
    # A draft is often named after the model that it serves, and has another shape.
    for attention in parallel.language_model(models.of(found.config)) if found and found.exact else ():
        if attention.heads:
            return {"draft_heads": Fact(attention.heads.value, attention.heads)}
    return {}
