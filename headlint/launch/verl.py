"""verl's Hydra overrides. One command starts several engines: to train, and to generate."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from headlint.core.document import Key
from headlint.launch.arguments import MISSING, Arguments
from headlint.launch.engines.megatron import MEGATRON
from headlint.launch.engines.others import ANY_ENGINE, ULYSSES
from headlint.launch.engines.sglang import SGLANG
from headlint.launch.engines.vllm import VLLM
from headlint.launch.launch import Launch, launch_of, leaves

# Each trained model, and the sections that say how it is split.
_WORKERS = {
    "actor_rollout_ref.model.": ("actor_rollout_ref.actor.", "actor_rollout_ref.ref."),
    "critic.model.": ("critic.",),
    "reward_model.model.": ("reward_model.",),
    "model.": ("", "engine."),
}
_ROLLOUT = "actor_rollout_ref.rollout."
_LAYOUT = "megatron.override_transformer_config."
# verl 0.9.1, verl/trainer/config/rollout/rollout.yaml. A config of the user's own may have another.
_DEFAULT_ROLLOUT_SIZE = 2
_OWN_CONFIGS = ("ppo_trainer", "ppo_megatron_trainer")


def launches(document: Arguments) -> Iterator[Launch]:
    root = document.root
    written = {key.name: key for key in root}
    configs = [str(key.value).removesuffix(".yaml") for key in root if key.name in ("--config-name", "-cn")]
    known = MISSING not in written and all(name in _OWN_CONFIGS for name in configs)
    complete = known and root["0"].value == "verl.trainer.main_ppo"
    for model, workers in _WORKERS.items():
        found = []
        for worker in workers:
            # The reference model takes the actor's layout unless it is given its own.
            layout = [*_under(written, workers[0] + _LAYOUT), *_under(written, worker + _LAYOUT)]
            layout += _under(written, f"{worker}override_transformer_config.")
            section = worker if worker == "engine." else f"{worker}megatron."
            found.append(launch_of(MEGATRON, root, [*layout, *_under(written, section)], complete=known))
            found.append(launch_of(ULYSSES, root, _under(written, worker)))
        found = [one for one in found if not one.keys.keys().isdisjoint(one.engine.sizes)]
        if model.startswith("actor_rollout_ref") and any(
            name.startswith("actor_rollout_ref") for name in written
        ):
            found += _rollout(root, dict(_under(written, _ROLLOUT)), complete)
        settings = dict(_under(written, model))
        spellings = {
            "model": settings.get("path") or settings.get("partial_pretrain"),
            "model_config": settings.get("hf_config_path"),
        }
        named = {option: key for option, key in spellings.items() if key and key.value is not None}
        changes = [
            leaf
            for name, key in _under(settings, "override_config.")
            for leaf in leaves(key, tuple(name.removeprefix("model_config.").split(".")))
        ]
        for one in found if named else ():
            yield replace(one, keys={**one.keys, **named}, mappings={"overrides": changes})


def _under(written: Mapping[str, Key], prefix: str) -> list[tuple[str, Key]]:
    return [(name.removeprefix(prefix), key) for name, key in written.items() if name.startswith(prefix)]


def _rollout(root: Key, settings: Mapping[str, Key], complete: bool) -> Iterator[Launch]:
    values = {name: key.value for name, key in settings.items()}
    name = values.get("name")
    if name not in ("vllm", "sglang", None) and isinstance(name, str):
        return
    options = {"tp": "tensor_model_parallel_size", "dp": "data_parallel_size", "ep": "expert_parallel_size"}
    keys = {option: settings[spelling] for option, spelling in options.items() if spelling in settings}
    assumed: dict[str, object] = {"tp": _DEFAULT_ROLLOUT_SIZE} if complete else {}
    # Any of the engine's own options can be passed through.
    plain = not any(setting.startswith("engine_kwargs.") for setting in settings)
    if name == "vllm":
        engine, experts = VLLM, values.get("expert_parallel_size", 1)
        assumed |= {"expert_parallel": experts != 1} if "ep" in keys else {}
    else:
        engine = SGLANG if name == "sglang" and values.get("data_parallel_size", 1) == 1 else ANY_ENGINE
    if engine is not VLLM and any("dp" in setting.split("_") for setting in settings if not plain):
        return
    keys = {option: key for option, key in keys.items() if option in engine.sizes}
    yield Launch(engine, root, keys, assumed=assumed, complete=complete and plain)
