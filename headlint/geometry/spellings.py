"""The one vocabulary: how configs and code spell each quantity, and the words that name a modality."""

import re
from functools import lru_cache
from typing import Literal

from headlint.geometry.family import Override, Role

Modality = Literal["text", "vision", "audio"]

# Often means something else, such as a projection size or a state-space head.
_AMBIGUOUS = "?"
# Read where the loader is unknown. Beside a known loader's own keys it is not taken for a mistake.
_RARE = "~"
# Only in code, where its use can bear it out. In a config it as often sizes something else.
_ONLY_IN_CODE = "!"
_MARKS = _AMBIGUOUS + _RARE + _ONLY_IN_CODE

# Per role, the winner first. Dots reach into nested blocks.
_KEYS: dict[Role, str] = {
    "width": """qkv_hidden_size~ hidden_size d_model n_embd n_embed dim? embed_dim? model_dim? width?
        dim_model~ model_dimension~ emb_dim?~ embed_dims?~ embed_size?~ emb_size?~ embedding_dim?~
        n_emb?~ attention_dim?~ attn_dim?~ attention_size?~ embedding_size?~ hidden_channels?~
        hidden_units?~ latent_dim?! d_embed?~ n_state?! hidden_dim?~ hidden?!""",
    "heads": """num_attention_heads num_heads? n_heads n_head nhead attention_heads num_query_heads heads?
        num_head~ nheads~ head_num~ num_attn_heads~ n_attention_heads~ num_q_heads~
        n_q_heads~ n_query_heads~ attn_heads~ attention_head~ attn_head~ num_attention_head~ head_count?~""",
    "kv_heads": """num_key_value_heads num_kv_heads n_kv_heads kv_n_heads n_head_kv num_query_groups
        n_query_groups multi_query_group_num num_attention_groups attn_config.kv_n_heads~
        kv_heads~ n_kv_head~ num_kv_head~ num_heads_kv~ n_key_value_heads~
        n_heads_kv~ nheads_kv~ kv_num_heads~ num_key_value_head~ head_count_kv~ n_kv_groups?~ num_kv_groups?~
        nheads_k?! num_heads_k?!""",
    "head_dim": """head_dim d_head d_kv kv_channels attention_head_dim head_size? dim_head
        hidden_size_per_head~ attention_head_size~ size_per_head~ dim_per_head~ dims_per_head~
        hidden_size_per_attention_head~ headdim?! head_dims?!""",
    "layers": """num_hidden_layers num_layers? n_layers n_layer depth? layers? num_transformer_layers~
        depths?~ num_layer?~ nlayers?~ num_hidden_layer~ num_blocks?! n_blocks?!""",
    "value_dim": "v_head_dim",
    "nope_dim": "qk_nope_head_dim",
    "rope_dim": "qk_rope_head_dim",
    "kv_rank": "kv_lora_rank",
    "rotary_fraction": """rope_scaling.partial_rotary_factor rope_parameters.partial_rotary_factor
        partial_rotary_factor rotary_pct""",
    "rotary_dim": "rotary_dim",
    "rotary_sections": "rope_scaling.mrope_section rope_parameters.mrope_section",
    "multi_query": "multi_query multi_query_attention",
    "kv_count_wins": "new_decoder_architecture",
    "window": "sliding_window attention_chunk_size attention_window_size",
    "scale": "attention_multiplier softmax_scale attn_config.softmax_scale",
    "scale_base": "query_pre_attn_scalar",
}
# Too short to tell alone, but read where a tower's name joins them: `encoder_head`, `n_text_state`.
WITH_A_TOWER: dict[Role, tuple[str, ...]] = {
    "width": ("n_state", "hidden"),
    "heads": ("head",),
    "layers": ("layer",),
}
# Widths only beside that spelling of the heads, as in speech recipes.
WIDTH_BESIDE = {"attention_heads": ("output_size",)}
# Heads whose name has one of these words do not split a width for softmax attention.
NOT_ATTENTION = re.compile(
    r"(?<![a-z])(?:mamba|ssm|linear|gdn|gla|rwkv|index|indexer|medusa|engram|mtp|gat)(?![a-z])"
)
# A rare word names a kind of model, which may be the whole checkpoint and not one tower of it.
_WORDS: dict[Modality, str] = {
    "text": "text language llm lm",
    "vision": "vision visual image img vit video siglip~ clip~ backbone?~",
    "audio": "audio speech whisper~ conformer~ codec~ wav~ acoustic~",
}


def _names(row: str, *, without: str = "") -> tuple[str, ...]:
    return tuple(name.rstrip(_MARKS) for name in row.split() if set(name).isdisjoint(without))


def _meanings(*, without: str = "") -> dict[str, Modality]:
    return {word: modality for modality, row in _WORDS.items() for word in _names(row, without=without)}


# The well-known spellings, the most usual first.
SPELLINGS = {role: _names(row, without=_RARE + _ONLY_IN_CODE) for role, row in _KEYS.items()}
# All that is read from a config whose loader is unknown, the winner first.
IN_CONFIGS = {role: _names(row, without=_ONLY_IN_CODE) for role, row in _KEYS.items()}
# All names for a role in code, the most informative first.
IN_CODE = {
    role: tuple(name for name in dict.fromkeys(SPELLINGS[role] + _names(row)) if "." not in name)
    for role, row in _KEYS.items()
}
AMBIGUOUS = frozenset(
    name.rstrip(_MARKS) for row in _KEYS.values() for name in row.split() if _AMBIGUOUS in name
).union(*WITH_A_TOWER.values(), *WIDTH_BESIDE.values())
# The words that say a modality outright, even in the name of a saved tensor.
MODALITY_WORDS = _meanings(without=_RARE)
_CLEAR_WORDS = _meanings(without=_AMBIGUOUS)
_ALL_WORDS = _meanings()

SIZING_ROLES: tuple[Role, ...] = ("width", "heads", "kv_heads", "head_dim")
CORE_ROLES: tuple[Role, ...] = (*SIZING_ROLES, "layers")
LATENT_ROLES: tuple[Role, ...] = ("value_dim", "nope_dim", "rope_dim", "kv_rank")

# Keys that set a quantity for one kind of layer only.
OVERRIDES: tuple[Override, ...] = (
    Override("full", "head_dim", "global_head_dim"),
    Override("full", "kv_heads", "num_global_key_value_heads"),
    Override("sliding", "heads", "swa_num_attention_heads"),
    Override("sliding", "heads", "num_sliding_attention_heads"),
    Override("sliding", "kv_heads", "swa_num_key_value_heads"),
    Override("sliding", "head_dim", "swa_head_dim"),
    Override("sliding", "value_dim", "swa_v_head_dim"),
    Override("sliding", "nope_dim", "swa_qk_nope_head_dim"),
    Override("sliding", "kv_rank", "swa_kv_lora_rank"),
)


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The parts of a snake_case, CamelCase or dotted name, in lower case."""
    return tuple(word.lower() for word in re.findall(r"ViT|SigLIP|[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))


def modality_of(name: str, *, ambiguous: bool = False) -> Modality | None:
    """What a class, variable or block is named for. The last plain word wins, as in `clip.text_config`."""
    for meanings in (MODALITY_WORDS, _ALL_WORDS if ambiguous else _CLEAR_WORDS):
        for word in reversed(words(name)):
            if word in meanings:
                return meanings[word]
    return None


def with_prefix(prefix: str, role: Role) -> tuple[str, ...]:
    """The spellings of a second stack in the same block: `decoder_layers`, `num_decoder_layers`."""
    names = SPELLINGS[role]
    inside = [name.replace("num_", f"num_{prefix}_", 1) for name in names if name.startswith("num_")]
    return (*(f"{prefix}_{name}" for name in names), *inside)


def is_typo(name: str, of: str) -> bool:
    """Whether `name` is `of` with other case or dashes, or with a slip or two of the finger."""
    name = name.lower().replace("-", "_")
    return _within(name, of, slips=0 if len(of) < 6 else 1 if len(of) < 14 else 2)


def _within(first: str, second: str, slips: int) -> bool:
    if first == second or slips == 0 or abs(len(first) - len(second)) > slips:
        return first == second
    same = next((i for i, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]), None)
    if same is None:
        return True
    first, second = first[same:], second[same:]
    swapped = first[1:2] + first[0] + first[2:]
    rests = ((first[1:], second[1:]), (first[1:], second), (first, second[1:]), (swapped, second))
    return any(_within(*rest, slips - 1) for rest in rests)
