"""Sorts a checkpoint's tensors into towers of numbered layers, with the sizes of their self-attention."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from headlint.readers.safetensors import SavedTensor

Part = Literal[
    "query",
    "key",
    "value",
    "fused",
    "output",
    # Latent attention: down to the cache, and from there up to keys and values.
    "compressed",
    "expanded",
    # These show the split into heads, which no projection does.
    "head_norm",
    "per_head",
]

_NAMES: dict[Part, str] = {
    "query": "q_proj q_b_proj query query_proj q q_lin wq wq_b to_q linear_q",
    "key": "k_proj key key_proj k k_lin wk to_k linear_k",
    "value": "v_proj value value_proj v v_lin wv to_v linear_v",
    "fused": "qkv_proj qkv wqkv query_key_value c_attn w_pack att_proj in_proj_weight to_qkv",
    "output": "o_proj out_proj dense o out_lin wo c_proj attn_out proj output to_out.0 linear_out",
    "compressed": "kv_a_proj_with_mqa wkv_a_with_mqa",
    "expanded": "kv_b_proj wkv_b",
    "head_norm": "q_norm q_layernorm norm_q",
    "per_head": "relative_attention_bias sinks",
}
_PARTS = {name: part for part, names in _NAMES.items() for name in names.split()}

_NUMBERED = re.compile(r"(.*?)\.(\d{1,6})\.(.*)", re.ASCII)
# What follows the layer's number. Cross-attention and linear attention have other module names.
_SELF_ATTENTION = re.compile(
    r"(?P<shared>albert_layers\.0\.)?(?:layer\.0\.|norm_attn_norm\.)?"
    r"(?:self_?att(?:n|ention)|att(?:n1?|ention)|multi_head_attention|mixer|temporal_block)"
    r"(?:\.(?:self|attention|attn|output))?\.(?!weight)(?P<name>\w+(?:\.0)?)(?:\.linear)?(?P<kind>\.\w+)?",
    re.IGNORECASE,
)
# A multi-token prediction layer is numbered on from the last real one, and loaders pass it over.
_PREDICTION = ("eh_proj.", "enorm.", "hnorm.", "shared_head.")
# Any other type may hold several weights in each number.
_PLAIN_TYPES = ("F64", "F32", "F16", "BF16", "F8")


class Saved(NamedTuple):
    """One tensor. The heads lie along `axis`, and a projection's other axis faces the model."""

    name: str
    shape: tuple[int, ...]
    axis: int

    @property
    def size(self) -> int:
        return self.shape[self.axis]

    def turned(self) -> Saved:
        return self._replace(axis=len(self.shape) - 1 - self.axis)

    def resized(self, size: int) -> tuple[int, ...]:
        return (*self.shape[: self.axis], size, *self.shape[self.axis + 1 :])


Layer = dict[Part, Saved]


@dataclass
class SavedTower:
    """The layers whose names start with `prefix`."""

    file: str
    prefix: str
    # None where one saved layer is run many times.
    depth: int | None = 0
    # By number. A layer whose tensors are packed, or not downloaded, is empty.
    layers: dict[int, Layer] = field(default_factory=dict)


def towers_of(file: str, tensors: Iterable[tuple[str, SavedTensor | None]]) -> list[SavedTower]:
    towers: dict[str, SavedTower] = {}
    numbers: dict[str, set[int]] = {}
    predicting: dict[str, set[int]] = {}
    for name, tensor in tensors:
        if not (numbered := _NUMBERED.fullmatch(name)):
            continue
        prefix, number, rest = numbered[1], int(numbered[2]), numbered[3]
        (predicting if rest.startswith(_PREDICTION) else numbers).setdefault(prefix, set()).add(number)
        if (match := _SELF_ATTENTION.fullmatch(rest)) and (part := _PARTS.get(match["name"].lower())):
            tower = towers.setdefault(prefix, SavedTower(file, prefix))
            layer = tower.layers.setdefault(number, {})
            if match["shared"]:
                tower.depth = None
            if tensor and match["kind"] in (".weight", None) and (saved := _measured(name, part, tensor)):
                layer[part] = saved
    for prefix, tower in towers.items():
        real = numbers[prefix] - predicting.get(prefix, set())
        tower.layers = {
            number: _understood(tower.layers[number]) for number in sorted(real & tower.layers.keys())
        }
        if tower.depth is not None:
            tower.depth = max(real, default=0) + 1
    return [tower for tower in towers.values() if tower.layers]


def _measured(name: str, part: Part, tensor: SavedTensor) -> Saved | None:
    shape = tensor.shape
    if not tensor.dtype.startswith(_PLAIN_TYPES) or not shape or 0 in shape:
        return None
    if part == "per_head" or (part == "head_norm" and len(shape) == 1):
        return Saved(name, shape, len(shape) - 1)
    # bitsandbytes packs a matrix into one column, which may have a float type.
    if part == "head_norm" or len(shape) != 2 or 1 in shape:
        return None
    return Saved(name, shape, 1 if part == "output" else 0)


def _understood(layer: Layer) -> Layer:
    """Corrects the names that mean something else beside certain others."""
    if "query" in layer and re.search(r"q_b(_proj)?\.", layer["query"].name):
        layer.pop("head_norm", None)  # It is the norm of the compressed query.
    # GPT-2's Conv1D stores a matrix transposed, under the same names that others give a Linear.
    fused = layer.get("fused")
    if not fused or ".c_attn." not in fused.name or fused.shape[1] != 3 * fused.shape[0]:
        return layer
    return {part: saved.turned() for part, saved in layer.items()}
