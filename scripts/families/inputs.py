"""What a forward pass can be given: for each argument, the forms that it takes in one family or another."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import torch

# Per argument, which of its forms is given.
Recipe = dict[str, int]
_TOKENS = 5
# Frames or patches: a square, and a whole number of the usual audio chunks.
_STEPS, _SIDE = 100, 10
_MAIN = ("input_ids", "pixel_values", "input_values", "input_features", "inputs_embeds")


class Sizes:
    """What one built model suggests about its inputs."""

    def __init__(self, model: Any, config: Any) -> None:
        self.model, self.config = model, config
        self.given: dict[str, Any] = {}

    def of(self, *names: str, otherwise: Any = None) -> Any:
        return next(filter(None, (getattr(self.config, name, None) for name in names)), otherwise)

    def _first(self, kind: Any) -> Any:
        return next(module for module in self.model.modules() if isinstance(module, kind))

    @cached_property
    def linear(self) -> Any:
        return self._first(torch.nn.Linear).in_features

    @cached_property
    def channels(self) -> Any:
        return self._first(torch.nn.modules.conv._ConvNd).in_channels

    @property
    def width(self) -> Any:
        return self.of("hidden_size", "d_model", "hidden_dim", "embed_dim")

    @property
    def mel(self) -> Any:
        return self.of("num_mel_bins", "feature_size", "input_feat_per_channel", otherwise=128)

    @property
    def picture(self) -> tuple[int, ...]:
        size = self.of("image_size", "crop_size", otherwise=224)
        return self.of("num_channels", otherwise=3), *(
            size if isinstance(size, list | tuple) else (size, size)
        )

    @property
    def patch(self) -> tuple[int, ...]:
        return 3, self.config.patch_size, self.config.patch_size

    @property
    def history(self) -> Any:
        return self.config.context_length + max(self.of("lags_sequence", otherwise=[0]))

    def leading(self, axis: int) -> Any:
        """An axis of the first input, which masks and lengths must match."""
        return next(iter(self.given.values())).shape[axis]


def _floats(*shape: int) -> Any:
    return torch.empty(shape, device="meta")


def _ids(*shape: int) -> Any:
    return torch.zeros(shape, dtype=torch.long)


def _flat_patches(sizes: Sizes) -> Any:
    return _floats(16, 3 * sizes.of("temporal_patch_size", otherwise=1) * sizes.config.patch_size**2)


Form = Callable[[Sizes], Any]
_FEATURES: list[Form] = [
    lambda s: _floats(1, _STEPS, s.width),
    lambda s: _floats(1, _STEPS, s.linear),
    lambda s: _floats(1, s.channels, _STEPS),
    lambda s: _floats(1, _STEPS, s.of("input_size", "input_dim", "output_size", "latent_dim")),
    lambda s: _floats(1, _STEPS, s.channels),
    lambda s: _floats(1, s.width, _SIDE, _SIDE),
    lambda s: [_floats(1, s.width, _SIDE, _SIDE)],
    lambda s: _floats(1, *s.picture),
    lambda s: _floats(1, s.linear, _STEPS),
    _flat_patches,
]
# The first pattern that matches an argument's name gives its forms, the commonest first.
_FORMS: dict[str, list[Form]] = {
    "input_ids|codes": [
        lambda s: _ids(1, _TOKENS),
        lambda s: _ids(s.config.num_codebooks, _TOKENS),
        lambda s: _ids(1, _TOKENS, s.of("num_channels") or s.config.num_codebooks + 1),
        lambda s: _ids(1, s.config.num_quantizers, _TOKENS),
        lambda s: _ids(1, _TOKENS, s.config.n_codes_total),
    ],
    "decoder_input_ids": [lambda s: _ids(1, _TOKENS)],
    "inputs_embeds|decoder_input_values|last_hidden_state|encoder_hidden_states": [
        lambda s: _floats(1, _TOKENS, s.width),
        lambda s: _floats(1, _TOKENS, s.of("cross_hidden_size", "input_size")),
        _FEATURES[0],
    ],
    "(prompt_)?pixel_values(_videos)?|prompt_masks": [
        lambda s: _floats(1, *s.picture),
        lambda s: _floats(1, s.of("num_frames", "frames_per_clip", otherwise=2), *s.picture),
        _flat_patches,
        lambda s: _floats(16, s.linear),
        lambda s: _floats(16, *s.patch),
        lambda s: _floats(1, 16, *s.patch),
        lambda s: _floats(1, 16, s.linear),
        lambda s: _floats(1, (s.picture[-1] // s.config.patch_size) ** 2, s.linear),
        lambda s: _floats(s.config.num_frames, *s.picture),
        lambda s: _floats(1, 3, s.config.patch_size, 16 * s.config.patch_size),
        lambda s: _floats(1, 1, s.config.max_num_tiles, *s.picture),
        lambda s: _floats(1, 3, s.picture[1] // 2, s.picture[2]),
    ],
    "(image_)?grid_thw": [lambda s: torch.tensor([[1, 4, 4]])],
    "spatial_shapes|target_sizes": [
        lambda s: torch.tensor([[4, 4]]),
        lambda s: torch.tensor([[_SIDE, _SIDE]]),
    ],
    "pixel_position_ids": [lambda s: _ids(1, 16, 2)],
    "flattened_patches": [lambda s: _floats(1, _STEPS, s.linear + 2)],
    "input_values": [
        lambda s: _floats(1, 4000),
        lambda s: _floats(1, 1, 7680),
        lambda s: _floats(1, s.config.max_length, s.mel),
        lambda s: _floats(1, _TOKENS, s.width),
    ],
    "input_features": [
        lambda s: _floats(1, s.mel, 2 * s.config.max_source_positions),
        lambda s: _floats(1, _STEPS, s.mel),
        lambda s: _floats(1, s.mel, _STEPS),
        lambda s: _floats(s.mel, _STEPS),
        lambda s: _floats(1, 1, _STEPS, s.mel),
        *_FEATURES[1:3],
    ],
    "past_values|past_observed_mask|past_values_padding": [
        lambda s: _floats(1, s.history),
        lambda s: _floats(1, s.history, s.config.num_input_channels),
    ],
    "past_time_features": [lambda s: _floats(1, s.history, s.config.num_time_features)],
    "aspect_ratio_mask": [lambda s: _ids(1, 1, s.config.max_num_tiles) + 1],
    "aspect_ratio_ids|freq": [lambda s: _ids(1, 1)],
    "lang_ids": [lambda s: _ids(1)],
    "merge_sizes": [lambda s: _ids(1) + 1],
    "codebook_idx|num_patches": [lambda s: 1],
    "bbox|boxes": [lambda s: _ids(1, _TOKENS, 4), lambda s: _floats(1, _TOKENS, 4)],
    "task_inputs": [lambda s: _ids(1, s.config.task_seq_len)],
    "visual_feats": [lambda s: _floats(1, _STEPS, s.config.visual_feat_dim)],
    "visual_pos": [lambda s: _floats(1, _STEPS, s.config.visual_pos_dim)],
    "vision_pos_embeds": _FEATURES[6:7],
    "pooled_patches_idx": [lambda s: _ids(1, _TOKENS, 4)],
    "feature_lens|.*_lengths": [lambda s: torch.tensor([s.leading(-1)])],
    "(input_features_|pixel_attention_|padding_|attention_)?mask": [
        lambda s: _ids(1, s.leading(1)) + 1,
        lambda s: _ids(1, s.leading(-1)) + 1,
        lambda s: _ids(1, s.leading(1)) == 0,
    ],
}


def _forms(argument: str) -> list[Form] | None:
    return next((forms for pattern, forms in _FORMS.items() if re.fullmatch(pattern, argument)), None)


def _arguments(model: Any) -> dict[str, bool]:
    """Whether each argument of the forward pass is required."""
    parameters = inspect.signature(model.forward).parameters.values()
    named = (one for one in parameters if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL))
    return {one.name: one.default is one.empty for one in named}


def plainest(model: Any) -> Recipe:
    arguments = _arguments(model)
    main = next((name for name in _MAIN if name in arguments), next(iter(arguments)))
    return {name: 0 for name, needed in arguments.items() if needed or name in (main, "decoder_input_ids")}


def variations(model: Any, recipe: Recipe) -> Iterator[Recipe]:
    """The recipes that differ in one argument."""
    for name, required in _arguments(model).items():
        forms = _forms(name) or (_FEATURES if required else [])
        yield from ({**recipe, name: form} for form in range(len(forms)) if form != recipe.get(name))
    if "input_ids" in recipe and "inputs_embeds" in _arguments(model):
        yield {"inputs_embeds": 0} | {name: form for name, form in recipe.items() if name != "input_ids"}


def made(model: Any, config: Any, recipe: Recipe) -> dict[str, Any]:
    sizes = Sizes(model, config)
    for name, form in recipe.items():
        sizes.given[name] = (_forms(name) or _FEATURES)[form](sizes)
    return sizes.given
