"""Megatron-LM. `arguments.py` is in `megatron/training/`, and other sources under `megatron/core/`."""

from typing import Any

from headlint.launch.engines.table import Condition, Engine, ParallelSize, divides, shares_kv_heads


def _uneven(n: Any) -> list[int]:
    return [count for count in (n.first_stage, n.last_stage) if count]


def _stages_fit(n: Any) -> bool:
    if n.own_stages:
        return True
    return bool(n.staged_layers % n.stages == 0 if n.stages > 0 else n.staged_layers == 0)


def _virtual_stages_fit(n: Any, size: int) -> bool:
    if n.own_stages or n.stages <= 0 or n.staged_layers % n.stages:
        return True
    return all(count % size == 0 for count in (n.staged_layers // n.stages, *_uneven(n)))


def _gated_delta_net(n: Any) -> bool:
    return bool(n.attention_variant == "gated_delta_net")


MEGATRON = Engine(
    "Megatron",
    "d98e8a64",
    sizes={
        "tp": ParallelSize("tensor parallel size", ("tensor_model_parallel_size",)),
        "pp": ParallelSize("pipeline parallel size", ("pipeline_model_parallel_size",)),
        "cp": ParallelSize("context parallel size", ("context_parallel_size",)),
        "ep": ParallelSize("expert parallel size", ("expert_model_parallel_size",)),
        "etp": ParallelSize("expert tensor parallel size", ("expert_tensor_parallel_size",), None),
        "vpp": ParallelSize(
            "virtual pipeline size",
            ("num_virtual_stages_per_pipeline_rank", "virtual_pipeline_model_parallel_size"),
            None,
        ),
        "virtual_layers": ParallelSize(
            "virtual stage size", ("num_layers_per_virtual_pipeline_stage",), None
        ),
    },
    options={
        "layers": ("num_layers",),
        "mlp": ("ffn_hidden_size",),
        "written_width": ("hidden_size",),
        "gated": ("swiglu",),
        "experts": ("num_experts",),
        "written_expert_width": ("moe_ffn_hidden_size",),
        "tokens": ("seq_length",),
        "first_stage": ("decoder_first_pipeline_num_layers", "num_layers_in_first_pipeline_stage"),
        "last_stage": ("decoder_last_pipeline_num_layers", "num_layers_in_last_pipeline_stage"),
        "embedding_stage": ("account_for_embedding_in_pipeline_split",),
        "loss_stage": ("account_for_loss_in_pipeline_split",),
        # With any of these, from this release, older ones or forks, the layers are not shared out evenly.
        "own_stages": (
            *("pipeline_model_parallel_layout", "hybrid_layer_pattern", "hybrid_override_pattern"),
            *("encoder_num_layers", "standalone_embedding_stage", "num_layer_list"),
            "encoder_pipeline_model_parallel_size",
        ),
        "attention_variant": ("experimental_attention_variant",),
        "linear_key_heads": ("linear_num_key_heads",),
        "linear_value_heads": ("linear_num_value_heads",),
    },
    formulas={
        "stages": lambda n: n.pp - len(_uneven(n)),
        "staged_layers": lambda n: n.layers + bool(n.embedding_stage) + bool(n.loss_stage) - sum(_uneven(n)),
        "expert_tp": lambda n: n.etp or n.tp,
        "expert_width": lambda n: n.written_expert_width or n.mlp,
        "default_mlp": lambda n: n.written_width * 8 // 3 // 64 * 64 if n.gated else n.written_width * 4,
        "linear_ranks": lambda n: n.tp * n.cp,
    },
    conditions=(
        divides("tp", "heads", "transformer/transformer_config.py:1446"),
        shares_kv_heads("tp", "transformer/transformer_config.py:1462"),
        divides("tp", "mlp", "extensions/transformer_engine.py:1267", lambda n: not n.experts),
        divides("tp", "default_mlp", "arguments.py:1320", lambda n: not n.experts and not n.mlp),
        divides("ep", "experts", "arguments.py:1657"),
        divides("expert_tp", "expert_width", "extensions/transformer_engine.py:2472", lambda n: n.experts),
        Condition(
            "pp",
            _stages_fit,
            "leaves {staged_layers} layers that {stages} stages cannot share evenly",
            "arguments.py:997, transformer/transformer_config.py:2338",
        ),
        Condition(
            "vpp",
            lambda n: _virtual_stages_fit(n, n.vpp),
            "does not divide the layers of each stage, with {layers} layers on {pp} stages",
            "transformer/transformer_config.py:2348",
        ),
        Condition(
            "virtual_layers",
            lambda n: _virtual_stages_fit(n, n.virtual_layers),
            "does not divide the layers of each stage, with {layers} layers on {pp} stages",
            "arguments.py:972",
        ),
        Condition(
            "cp",
            lambda n: n.tokens % (2 * n.cp) == 0,
            "cannot give each GPU two equal parts of {tokens} tokens",
            "arguments.py:1336",
        ),
        divides(
            "linear_ranks", "linear_key_heads", "transformer/transformer_config.py:1502", _gated_delta_net
        ),
        divides(
            "linear_ranks", "linear_value_heads", "transformer/transformer_config.py:1506", _gated_delta_net
        ),
    ),
)
