"""How configs spell each quantity when nothing says which loader reads them."""

from headlint.geometry.family import Override, Role

SPELLINGS: dict[Role, tuple[str, ...]] = {
    "width": ("hidden_size", "d_model", "n_embd", "n_embed", "dim", "embed_dim", "model_dim", "width"),
    "heads": (
        "num_attention_heads",
        "num_heads",
        "n_heads",
        "n_head",
        "nhead",
        "attention_heads",
        "num_query_heads",
        "heads",
    ),
    "kv_heads": (
        "num_key_value_heads",
        "num_kv_heads",
        "n_kv_heads",
        "kv_n_heads",
        "n_head_kv",
        "num_query_groups",
        "n_query_groups",
        "multi_query_group_num",
        "num_attention_groups",
    ),
    "head_dim": ("head_dim", "d_head", "d_kv", "kv_channels", "attention_head_dim", "head_size", "dim_head"),
    "layers": ("num_hidden_layers", "num_layers", "n_layers", "n_layer", "depth", "layers"),
    "value_dim": ("v_head_dim",),
    "nope_dim": ("qk_nope_head_dim",),
    "rope_dim": ("qk_rope_head_dim",),
    "kv_rank": ("kv_lora_rank",),
    "rotary_fraction": (
        "rope_scaling.partial_rotary_factor",
        "rope_parameters.partial_rotary_factor",
        "partial_rotary_factor",
        "rotary_pct",
    ),
    "rotary_dim": ("rotary_dim",),
    "rotary_sections": ("rope_scaling.mrope_section", "rope_parameters.mrope_section"),
    "multi_query": ("multi_query", "multi_query_attention"),
    "kv_count_wins": ("new_decoder_architecture",),
    "window": ("sliding_window", "attention_chunk_size", "attention_window_size"),
    "scale": ("attention_multiplier", "softmax_scale", "attn_config.softmax_scale"),
    "scale_base": ("query_pre_attn_scalar",),
}

CORE_ROLES: tuple[Role, ...] = ("width", "heads", "kv_heads", "head_dim", "layers")
LATENT_ROLES: tuple[Role, ...] = ("value_dim", "nope_dim", "rope_dim", "kv_rank")

# Spellings that often mean something else, such as a projection size or a state-space head.
AMBIGUOUS = frozenset(
    {
        "dim",
        "embed_dim",
        "model_dim",
        "width",
        "heads",
        "num_heads",
        "depth",
        "layers",
        "num_layers",
        "head_size",
    }
)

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
