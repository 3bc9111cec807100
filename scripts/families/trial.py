"""Loads a config in real transformers, builds the model on the meta device and runs a few tokens."""

from __future__ import annotations

import copy
import hashlib
import inspect
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple
from unittest import mock

import torch
import transformers
from torch.fx.experimental import _config as shape_config
from torch.utils._pytree import tree_leaves, tree_map_only
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import eager_mask, sdpa_mask

Config = dict[str, Any]
STAGES = ("config", "build", "forward")
_TOKENS = 5


class Call(NamedTuple):
    """What reached attention."""

    heads: int
    kv_heads: int
    head_dim: int
    value_dim: int
    causal: bool
    scale: float | None


class Outcome(NamedTuple):
    # The stage that failed, or None.
    failed: str | None = None
    error: str = ""
    # Distinct calls; none for families that have only their own eager attention.
    calls: tuple[Call, ...] = ()
    # A digest of all parameter shapes, and the sizes that occur in attention weights.
    parameters: str = ""
    attention_sizes: tuple[int, ...] = ()
    rotary: bool = False
    rotary_sections: tuple[int, ...] = ()
    # The lengths of the rotary frequency tables.
    frequencies: tuple[int, ...] = ()

    @property
    def runs(self) -> bool:
        return self.failed is None


_calls: list[Call] = []


def _recording(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any = None, **kwargs: Any
) -> Any:
    # The meta kernel checks neither of these.
    if query.shape[1] % key.shape[1]:
        raise RuntimeError("query heads are not a multiple of key/value heads")
    if query.shape[-1] != key.shape[-1]:
        raise RuntimeError("query and key sizes differ")
    if getattr(attention_mask, "ndim", 0) == 4 and attention_mask.shape[1] not in (1, query.shape[1]):
        raise RuntimeError("the mask has another number of heads")
    # Some families scale the queries themselves and pass 1.
    scale = getattr(module, "scaling", kwargs.get("scaling"))
    causal = bool(getattr(module, "is_causal", False) or getattr(module, "is_decoder", False))
    sizes = (query.shape[1], key.shape[1], query.shape[-1], value.shape[-1])
    _calls.append(Call(*sizes, causal, float(scale) if isinstance(scale, int | float) else None))
    groups = getattr(module, "num_key_value_groups", 1)
    if key.shape[1] * groups == query.shape[1] or groups == 1:
        # The real kernel is by far the slowest step on the meta device, and its result is known.
        return query.new_empty(query.shape[0], query.shape[2], query.shape[1], value.shape[-1]), None
    return sdpa_attention_forward(module, query, key, value, attention_mask, **kwargs)


def load(config: Config, config_class: Any = None) -> Any:
    config_class = config_class or transformers.CONFIG_MAPPING[config["model_type"]]
    return config_class.from_dict(copy.deepcopy(config))


def run(config: Config, config_class: Any = None, until: str = "forward") -> Outcome:
    """Go as far as `until`, and say what failed or what was built."""
    _prepare()
    outcome, stage = Outcome(), "config"
    _calls.clear()
    try:
        loaded = load(config, config_class)
        if until != "config":
            stage = "build"
            with torch.device("meta"), torch.no_grad(), _meta_values():
                model = _build(loaded)
                outcome = _described(model)
                if until == "forward":
                    stage = "forward"
                    inputs = _inputs(model, loaded)
                    with _MixedDevices() if "grid_thw" in inputs else nullcontext():
                        model(**inputs)
    except Exception as error:
        text = " ".join(f"{type(error).__name__}: {error}".split())
        outcome = outcome._replace(failed=stage, error=text[:300])
    return outcome._replace(calls=tuple(dict.fromkeys(_calls)))


@cache
def _prepare() -> None:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    torch.set_num_threads(1)
    shape_config.meta_nonzero_assume_all_nonzero = True
    for name, mask in (("recording", sdpa_mask), ("recording_always_masked", eager_mask)):
        transformers.AttentionInterface.register(name, _recording)
        transformers.AttentionMaskInterface.register(name, mask)


@contextmanager
def _meta_values() -> Iterator[None]:
    """Meta tensors have no values, but some fifty families ask for one. Initial weights cost only time."""

    def answering(name: str, answer: Any) -> Any:
        real = getattr(torch.Tensor, name)
        return lambda tensor: answer(tensor) if tensor.is_meta else real(tensor)

    answers = {
        "item": lambda tensor: torch.zeros((), dtype=tensor.dtype, device="cpu").item(),
        "__bool__": lambda tensor: False,
        "__int__": lambda tensor: 0,
        "__index__": lambda tensor: 0,
        "__float__": lambda tensor: 0.0,
        "tolist": lambda tensor: torch.zeros(tensor.shape, dtype=tensor.dtype, device="cpu").tolist(),
    }
    with ExitStack() as patches:
        for name, answer in answers.items():
            patches.enter_context(mock.patch.object(torch.Tensor, name, answering(name, answer)))
        patches.enter_context(
            mock.patch.object(transformers.PreTrainedModel, "init_weights", lambda model: None)
        )
        patches.enter_context(mock.patch.object(torch, "autocast", lambda *_, **__: nullcontext()))
        for layer in (torch.nn.Linear, torch.nn.Embedding):
            patches.enter_context(mock.patch.object(layer, "reset_parameters", lambda module: None))
        yield


class _MixedDevices(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Keeps arithmetic on an image grid real until its results meet the model."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if any(tensor.is_meta for tensor in tensors):
            args, kwargs = tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), (args, kwargs))
        elif function in (torch.arange, torch.tensor):
            kwargs = {**(kwargs or {}), "device": "cpu"}
        return function(*args, **(kwargs or {}))


@cache
def model_class(config_class: Any) -> Any:
    """The plainest model that takes this config."""
    try:
        mapped = transformers.MODEL_MAPPING[config_class]
        return mapped[0] if isinstance(mapped, tuple | list) else mapped
    except (KeyError, ValueError, AttributeError):
        module = import_module(config_class.__module__.replace(".configuration_", ".modeling_"))
    found = []
    for member in vars(module).values():
        if transformers.PreTrainedModel in getattr(member, "__mro__", ()):
            annotation = getattr(
                inspect.signature(member.__init__).parameters.get("config"), "annotation", None
            )
            takes_it = (
                annotation in (config_class, config_class.__name__) or member.config_class is config_class
            )
            if takes_it and member.forward is not torch.nn.Module.forward:
                found.append(member)
    if not found:
        raise LookupError(f"no model class takes {config_class.__name__}")
    return min(found, key=lambda member: ("For" in member.__name__, len(member.__name__)))


def _build(loaded: Any) -> Any:
    chosen = model_class(loaded.__class__)
    loaded._attn_implementation = "eager"
    model = chosen(loaded).eval()
    # Set after building, since some families refuse any other name, or choose their classes by it.
    for module in model.modules():
        config = getattr(module, "config", None)
        if isinstance(config, transformers.PretrainedConfig):
            if _uses_interface(type(module).__module__):
                config._attn_implementation_internal = (
                    "recording" if chosen._supports_sdpa else "recording_always_masked"
                )
            config._experts_implementation_internal = "batched_mm"
    return model


@cache
def _uses_interface(module: str) -> bool:
    return hasattr(sys.modules[module], "ALL_ATTENTION_FUNCTIONS")


def _described(model: Any) -> Outcome:
    shapes = [(name, tuple(parameter.shape)) for name, parameter in model.named_parameters()]
    sizes: set[int] = set()
    rotary, sections = False, ()
    for module in model.modules():
        name = type(module).__name__
        if "Attention" in name or "Attn" in name:
            sizes.update(size for weight in module.parameters() if weight.dim() > 1 for size in weight.shape)
        rotary |= "Rotary" in name or "RoPE" in name or "Rope" in name or hasattr(module, "rotary_dim")
        sections = sections or tuple(getattr(module, "mrope_section", None) or ())
    digest = hashlib.sha256(repr(shapes).encode()).hexdigest()[:12]
    frequencies = {table.numel() for name, table in model.named_buffers() if name.endswith("inv_freq")}
    return Outcome(
        parameters=digest,
        attention_sizes=tuple(sorted(sizes)),
        rotary=rotary,
        rotary_sections=sections,
        frequencies=tuple(sorted(frequencies)),
    )


def _inputs(model: Any, config: Any) -> dict[str, Any]:
    takes = inspect.signature(model.forward).parameters
    tokens = torch.zeros(1, _TOKENS, dtype=torch.long)
    inputs: dict[str, Any] = {}
    if "input_ids" in takes:
        inputs["input_ids"] = tokens
    elif "grid_thw" in takes:
        # The grid steers loops, so it needs real values.
        inputs["grid_thw"] = torch.tensor([[1, 4, 4]], device="cpu")
        patch = 3 * getattr(config, "temporal_patch_size", 1) * config.patch_size**2
        inputs[next(iter(takes))] = torch.zeros(16, patch)
    elif "pixel_values" in takes:
        size = getattr(config, "image_size", None) or 224
        frames = [config.num_frames] if hasattr(config, "num_frames") else []
        sides = size if isinstance(size, list | tuple) else (size, size)
        inputs["pixel_values"] = torch.zeros(1, *frames, getattr(config, "num_channels", 3), *sides)
    elif "input_values" in takes:
        inputs["input_values"] = torch.zeros(1, 4000)
    elif "input_features" in takes and not hasattr(config, "max_source_positions"):
        inputs["input_features"] = torch.zeros(1, 64, config.num_mel_bins)
    elif "input_features" in takes:
        inputs["input_features"] = torch.zeros(1, config.num_mel_bins, 2 * config.max_source_positions)
    else:
        inputs["inputs_embeds"] = torch.zeros(1, _TOKENS, config.hidden_size)
    if "decoder_input_ids" in takes:
        inputs["decoder_input_ids"] = tokens
    return inputs
