"""The launches of tools that have no table: a plainly named size, joined with the model named beside it.

A name's scope is the words that lead to it, so `teacher.model.path` and `--teacher_tp_size` share one.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

from headlint.core.document import UNKNOWN, Document, Key, KeyPath
from headlint.core.settings import SETTINGS_FILE
from headlint.geometry import catalogue
from headlint.launch.engines.others import ANY_TOOL
from headlint.launch.keywords import model_named, size_named, words_of
from headlint.launch.launch import Launch, is_on

Scope = tuple[str, ...]

# A size under one of these words is that of another model, or of a part that is split in its own way.
_OTHER_MODEL = frozenset(
    {
        *("teacher", "draft", "speculative", "eagle", "reward", "rm", "genrm", "critic", "value", "judge"),
        *("vision", "vit", "visual", "audio", "encoder", "vae", "embedding", "embed", "head", "mm"),
        *("expert", "experts", "moe", "dense", "mlp", "ffn", "oproj", "kv", "max", "min", "source", "src"),
        "pretraining",
    }
)
# A model under these words alone is still the main model of its surroundings.
_SAME_MODEL = frozenset(
    {
        *("spec", "args", "config", "cfg", "env", "envs", "environment", "vars", "params", "kwargs", "init"),
        *(
            "option",
            "options",
            "engine",
            "serving",
            "server",
            "inference",
            "llm",
            "lm",
            "language",
            "loading",
        ),
        *("policy", "actor", "student", "target", "train", "trainer", "training", "model", "default"),
        *("vllm", "sglang", "sm", "extra", "workload", "rollout", "ref"),
    }
)

# A file's only id is that of its main model if no other words lead to it.
_MAIN_ID = _SAME_MODEL | {
    *("cache", "download", "downloads", "metadata", "served", "checkpoint", "weights", "build", "trt"),
    *("repo", "repository", "source", "url", "uri", "name", "id", "hf"),
}
_HUB_ID = re.compile(r"(?:hf://)?\w[\w-]*/\w[\w.-]*")
_GENERATORS = frozenset({"sglang", "vllm", "rollout", "generation"})


class _Name(NamedTuple):
    key: Key
    scope: Scope
    kind: str


class Names:
    """The sizes and the models that one command or file names."""

    def __init__(self, document: Document) -> None:
        self._document = document

    @cached_property
    def _set(self) -> list[tuple[KeyPath, Scope, Any]]:
        """Each value that is switched on, with its path and the words of that."""
        found: list[tuple[KeyPath, Scope, Any]] = []
        seen = set()  # Aliases can repeat a block more often than there is time for.
        pending: list[tuple[KeyPath, Scope, Any]] = [((), (), self._document.data)]
        own = () if self._document.file.disk.name == SETTINGS_FILE else ("tool", "headlint")
        while pending:
            path, words, value = pending.pop()
            if path == own:
                continue  # These are headlint's own settings.
            if not isinstance(value, dict | list):
                found += [(path, words, value)] if is_on(value) and not isinstance(path[-1], int) else []
            elif id(value) not in seen:
                seen.add(id(value))
                steps = list(value.items() if isinstance(value, dict) else enumerate(value))
                pending += [
                    ((*path, step), words + words_of(str(step)), inner) for step, inner in steps[::-1]
                ]
        return found

    @cached_property
    def _counts_errors(self) -> bool:
        return any(words[-1:] in (("fp",), ("fn",)) for _, words, _ in self._set)

    @cached_property
    def all(self) -> list[str]:
        return ["_".join(words) for _, words, _ in self._set]

    @cached_property
    def _models(self) -> list[_Name]:
        return [
            _Name(Key(self._document, path), *named)
            for path, words, value in self._set
            if (isinstance(value, str) or value is UNKNOWN) and (named := model_named(words))
        ]

    def beside(self, size: Key) -> list[str]:
        """Return the names of the options that may change a size. Those of a trainer's generator do not."""
        is_trainers = _GENERATORS.isdisjoint(words := _words(size)) and "model_parallel" in "_".join(words)
        return self._trainers if is_trainers else self.all

    @cached_property
    def _trainers(self) -> list[str]:
        return [name for name in self.all if _GENERATORS.isdisjoint(name.split("_"))]

    def launches(self, taken: Collection[Key]) -> Iterator[Launch]:
        """Yield a launch for each size above 1, other than those that a known engine has taken."""
        for path, words, value in self._set:
            is_large = str(value).isdecimal() and str(value).lstrip("0") not in ("", "1")
            if is_large and (size := size_named(words)) and (key := Key(self._document, path)) not in taken:
                launch = Launch(ANY_TOOL, key, {size.kind: key}, others=self.beside(key), proven=False)
                launch = self.joined(launch, key)
                # `tp` alone may count true positives, unless a model and no false ones stand beside it.
                if words[-1] != "tp" or (launch.model and not self._counts_errors):
                    yield launch

    def with_model(self, launch: Launch) -> Launch:
        """Add the models that are named beside the launch, for when its engine's own options lead to none."""
        size = next((launch.keys[name] for name in launch.engine.sizes if name in launch.keys), None)
        if not size or size.document is not self._document or any(one.heads for one in launch.held):
            return launch
        return (
            replace(launch, aliases=self._only_id(_scope(size)))
            if launch.model
            else self.joined(launch, size)
        )

    def joined(self, launch: Launch, size: Key) -> Launch:
        """Give the launch the model whose key is nearest in scope to that of this size."""
        scope = _scope(size)
        fitting = [(shared, one) for one in self._models if (shared := _shared(scope, one.scope)) is not None]
        closest = max((shared for shared, _ in fitting), default=0)
        models = [one for shared, one in fitting if shared == closest]
        models.sort(key=lambda one: (len(one.scope), one.kind == "name", "model" not in _words(one.key)))
        if not (keys := [*(one.key for one in models), *self._only_id(scope)]):
            return launch
        return replace(launch, keys={**launch.keys, "model": keys[0]}, aliases=keys[1:], proven=False)

    @cached_property
    def _ids(self) -> list[_Name]:
        """The Hub ids under a model's key, and those of released models wherever they stand."""
        released = [
            _Name(Key(self._document, path), words, "path")
            for path, words, value in self._set
            if isinstance(value, str)
            and _HUB_ID.fullmatch(value)
            and catalogue.find(value.removeprefix("hf://"))
        ]
        return [*(one for one in self._models if _HUB_ID.fullmatch(str(one.key.value))), *released]

    def _only_id(self, scope: Scope) -> list[Key]:
        """Return a key with the one Hub id that the whole document names, such as a model to download."""
        ids = self._ids
        names = {str(one.key.value).removeprefix("hf://") for one in ids}
        if len(names) != 1 or not _OTHER_MODEL.isdisjoint(scope):
            return []
        # An entry of a list says nothing of the other entries.
        is_entry = any(map(str.isdecimal, scope))
        main = (one for one in ids if all(w in _MAIN_ID or w in scope or w.isdecimal() for w in one.scope))
        return [] if is_entry else [one.key for one in main][:1]


def _words(key: Key) -> Scope:
    return words_of(".".join(map(str, key.path)))


def _scope(size: Key) -> Scope:
    return named.scope if (named := size_named(_words(size))) else ()


def _shared(size: Scope, model: Scope) -> int | None:
    """Return how many words the scopes have in common, or None if the rest may set them apart."""
    count = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(size, model, strict=False))))
    return count if _OTHER_MODEL.isdisjoint(size[count:]) and _SAME_MODEL.issuperset(model[count:]) else None
