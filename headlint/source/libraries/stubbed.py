"""Which class or function in `stubs/` stands for one of a library's."""

from __future__ import annotations

import re

from headlint.source.execution import Execution
from headlint.source.interpreter import objects
from headlint.source.values import Class, Imported, Value

# The families whose attention is one of the models in the stub. Tests hold each against the real class.
ATTENTION = {
    **dict.fromkeys(["Llama", "Mistral", "Mixtral", "Qwen2", "Qwen2Moe", "Gemma"], "Attention"),
    **dict.fromkeys(["Qwen3", "Qwen3Moe"], "NormedAttention"),
    **{family: f"{family}Attention" for family in ("Gemma2", "Gemma3", "Granite")},
    "Phi3": "FusedAttention",
}
_LAYER = re.compile(
    r"([A-Z]\w*?)(?:(?:Sdpa|Flash)?(Attention)2?|(DecoderLayer|RMSNorm|PreTrainedModel|Model|ForCausalLM))"
)
_HELPERS = ("apply_rotary_pos_emb", "repeat_kv", "rotate_half", "eager_attention_forward")


def find(run: Execution, path: str) -> Value:
    """None if there is none."""
    finder = _FINDERS.get(path.partition(".")[0])
    return finder(run, path, path.rpartition(".")[2]) if finder else None


def _of_timm(run: Execution, path: str, name: str) -> Value:
    is_vit = path.startswith(("timm.layers.", "timm.models.vision_transformer.", "timm.models.layers."))
    is_modelled = is_vit and name in ("Attention", "Block")
    return run.surroundings.stub("timm").variables[name] if is_modelled else None


def _of_transformers(run: Execution, path: str, name: str) -> Value:
    parts = _LAYER.fullmatch(name)
    if name in _HELPERS:
        known = any(f".modeling_{family.lower()}." in path.replace("_moe", "moe") for family in ATTENTION)
        return run.surroundings.stub("transformers").variables[name] if known else None
    if name.endswith("PreTrainedModel"):
        return run.surroundings.stub("transformers").variables["PreTrainedModel"]
    if not parts or parts[1] not in ATTENTION:
        return None
    found = run.surroundings.stub("transformers").variables[ATTENTION[parts[1]] if parts[2] else parts[3]]
    assert isinstance(found, Class)
    # A class of its own, which knows its family.
    lineage = objects.prepared(run, found).lineage
    own = Class(found.node, found.frame, foreign_bases=found.foreign_bases)
    config = Imported(f"transformers.{parts[1]}{'Text' * (parts[1] == 'Gemma3')}Config")
    own.lineage, own.members = [own, *lineage], {"config_class": config}
    return own


_FINDERS = {"timm": _of_timm, "transformers": _of_transformers}
