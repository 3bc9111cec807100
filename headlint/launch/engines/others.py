"""The engines with few conditions, and what holds where the engine is not known."""

from dataclasses import replace

from headlint.launch.engines.table import Condition, Engine, ParallelSize, divides, shares_kv_heads

ANY_ENGINE = Engine(
    "",
    "vLLM 0.35.0, SGLang 1.0.1, Megatron-LM d98e8a64",
    sizes={"tp": ParallelSize("tensor parallel size", ())},
    conditions=(
        divides("tp", "heads", "each of them"),
        shares_kv_heads("tp", "each of them"),
        divides("tp", "mlp", "each of them"),
    ),
)

# GPT-NeoX, nanotron, torchtune, lingua and MaxText.
WITHOUT_COPIES = Engine(
    "",
    "MaxText e591f30c",
    sizes=ANY_ENGINE.sizes,
    conditions=(
        divides("tp", "heads", "src/maxtext/layers/attentions.py:635"),
        divides("tp", "kv_heads", "src/maxtext/layers/attentions.py:635"),
    ),
    copies_kv_heads=False,
)

# Also under Axolotl and Accelerate. Nothing is checked as it loads; the first forward pass fails.
TRANSFORMERS = replace(
    WITHOUT_COPIES,
    name="transformers",
    version="5.27.1",
    sizes={
        "tp": ParallelSize(
            "tensor parallel size",
            ("tp_size", "distributed_config.tp_size", "parallelism_config_tp_size"),
        ),
        "sp": ParallelSize("sequence parallel size", ("parallelism_config_sp_size",)),
    },
    options={
        "model": ("pretrained_model_name_or_path", "model_name_or_path"),
        "revision": ("revision", "model_revision"),
        "settings_file": ("config_file",),
    },
    conditions=(
        divides("tp", "heads", "distributed/tensor_parallel.py"),
        divides("tp", "kv_heads", "distributed/tensor_parallel.py"),
        divides("sp", "heads", "deepspeed/runtime/sequence_parallel/ulysses_sp.py:145"),
        shares_kv_heads("sp", "deepspeed/runtime/sequence_parallel/ulysses_sp.py:145"),
    ),
)

ULYSSES = Engine(
    "Ulysses",
    "verl 0.9.1",
    sizes={
        "sp": ParallelSize(
            "sequence parallel size",
            ("ulysses_sequence_parallel_size", "fsdp_config.ulysses_sequence_parallel_size"),
        )
    },
    conditions=(
        divides("sp", "heads", "verl/models/transformers/monkey_patch.py:343"),
        shares_kv_heads("sp", "verl/models/transformers/monkey_patch.py:346"),
    ),
)

# What verl itself demands of a rollout with vLLM or SGLang.
ROLLOUT = Engine(
    "verl",
    "0.9.1",
    sizes={
        "tp": ParallelSize("tensor parallel size", ("tensor_model_parallel_size",), 2),
        "dp": ParallelSize("data parallel size", ("data_parallel_size",)),
        "ep": ParallelSize("expert parallel size", ("expert_parallel_size",)),
        "pp": ParallelSize("pipeline parallel size", ("pipeline_model_parallel_size",)),
    },
    conditions=(
        Condition(
            "ep",
            lambda n: n.ep == n.tp * n.dp,
            "is not the rollout's tensor parallel size {tp} times its data parallel size {dp}",
            "verl/workers/config/rollout.py:294",
        ),
        Condition(
            "pp", lambda n: n.pp == 1, "is not possible in a rollout", "verl/workers/config/rollout.py:319"
        ),
    ),
)

_BLOCKS_OF_32 = ("q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "iq4_nl")
_FLASH_OFF = ("off", "disabled", 0, False)

LLAMA_CPP = Engine(
    "llama.cpp",
    "f5e6915c2",
    options={
        "model": ("$LLAMA_ARG_MODEL", "model", "m"),
        "key_cache": ("cache_type_k", "ctk", "$LLAMA_ARG_CACHE_TYPE_K"),
        "value_cache": ("cache_type_v", "ctv", "$LLAMA_ARG_CACHE_TYPE_V"),
        "flash": ("flash_attn", "fa", "$LLAMA_ARG_FLASH_ATTN"),
    },
    limits=(
        Condition(
            "key_cache",
            lambda n: (
                n.key_cache not in _BLOCKS_OF_32 or n.latent or n.head_dim % 32 == 0 or n.flash in _FLASH_OFF
            ),
            "a {key_cache} cache for head size {head_dim}, which is not whole blocks of 32",
            "src/llama-context.cpp: llama_init_from_model",
        ),
        Condition(
            "value_cache",
            lambda n: n.value_cache not in _BLOCKS_OF_32 or n.latent or n.value_dim % 32 == 0,
            "a {value_cache} cache for values of {value_dim}, which is not whole blocks of 32",
            "src/llama-context.cpp: llama_init_from_model",
        ),
        Condition(
            "value_cache",
            lambda n: n.value_cache not in _BLOCKS_OF_32 or n.flash not in _FLASH_OFF,
            "a {value_cache} cache for values without flash attention",
            "src/llama-context.cpp: llama_init_from_model",
        ),
    ),
)
