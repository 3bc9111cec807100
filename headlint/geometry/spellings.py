"""How configs spell each quantity when nothing says which loader reads them."""

from headlint.geometry.family import Role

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
    "rotary_fraction": ("rope_parameters.partial_rotary_factor", "partial_rotary_factor", "rotary_pct"),
    "rotary_dim": ("rotary_dim",),
    "multi_query": ("multi_query", "multi_query_attention"),
    "window": ("sliding_window",),
}
