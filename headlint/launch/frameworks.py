"""The keys with which recipes and serving settings split the heads, choose a kernel and name a model.

Keys are in lower case with underscores; `--tensor-parallel-size` is read as `tensor_parallel_size`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Parallel(NamedTuple):
    # The end of the key's path, as in `parallelism.tp`. A leading dot means the top level.
    path: str
    kind: str = "tensor"
    # Whether KV heads are copied when there are fewer of them than GPUs.
    replicates: bool = True
    # It counts only if one of these keys is written beside it, and none of `unless` is switched on.
    beside: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()


class Kernel(NamedTuple):
    target: str
    # The row of the support table that an engine is held to.
    backend: str | None = None


class Implementation(NamedTuple):
    path: str
    values: Mapping[object, Kernel]
    beside: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()


# With these, SGLang and TensorRT-LLM give each GPU all the heads; DeepSpeed's AutoTP splits them unevenly.
_HEADS_NOT_SPLIT = ("enable_dp_attention", "enable_attention_dp", "attn_cp_size", "deepspeed")

# The first entry that fits a key counts. Ring attention, which is Axolotl's `sequence_parallel_degree` and
# `context_parallel_size`, splits only tokens, and so does Megatron's `sequence_parallel`.
PARALLEL = (
    Parallel("parallelism.tp", replicates=False),  # nanotron
    Parallel(
        "distributed.tp_size", replicates=False, beside=("fsdp_type", "dp_shard", "dp_replicate")
    ),  # lingua
    Parallel("tensor_parallel_dim", replicates=False),  # torchtune
    Parallel(".model_parallel_size", replicates=False, beside=("pipe_parallel_size",)),  # GPT-NeoX
    Parallel(".model_parallel_size", beside=("num_attention_heads",), unless=("tensor_model_parallel_size",)),
    Parallel("tensor_parallel_size", unless=_HEADS_NOT_SPLIT),  # vLLM, Axolotl, TRL's server
    Parallel("vllm_tensor_parallel_size"),  # TRL
    Parallel("tensor_model_parallel_size"),  # Megatron-LM, NeMo, verl
    Parallel("tp_size", unless=_HEADS_NOT_SPLIT),  # SGLang, Accelerate
    Parallel(".tp", unless=_HEADS_NOT_SPLIT),  # vLLM's and SGLang's short flag
    Parallel("ici_tensor_parallelism"),  # MaxText
    Parallel("dcn_tensor_parallelism"),
    Parallel("ulysses_sequence_parallel_size", "sequence"),  # verl
    Parallel("ulysses_parallel_size", "sequence"),
    Parallel("parallelism_config.sp_size", "sequence"),  # Accelerate's Ulysses
)

_FLASH_2, _FLASH_3, _FLASH_4 = (Kernel(f"flash-attn-{version}") for version in (2, 3, 4))
_TRANSFORMERS: Mapping[object, Kernel] = {
    "flash_attention_2": _FLASH_2,
    "flash_attention_3": _FLASH_3,
    "flash_attention_4": _FLASH_4,
    "kernels-community/flash-attn": _FLASH_2,
    "kernels-community/flash-attn2": _FLASH_2,
    "kernels-community/flash-attn3": _FLASH_3,
    "kernels-community/vllm-flash-attn3": _FLASH_3,
    "kernels-community/flash-attn4": _FLASH_4,
    "flex_attention": Kernel("flex-attention"),
    "sdpa": Kernel("sdpa"),
    "xformers": Kernel("xformers"),
}
_VLLM: Mapping[object, Kernel] = {
    name.lower(): Kernel("vllm", name) for name in ("FLASH_ATTN", "FLASHINFER", "TRITON_ATTN")
}
_SGLANG: Mapping[object, Kernel] = {
    "fa3": Kernel("flash-attn-3", "FlashAttention 3"),
    "fa4": Kernel("flash-attn-4", "FlashAttention 4"),
    "flashinfer": Kernel("flashinfer", "tensor-core decoding (`use_tensor_cores=True`)"),
}
# Axolotl then sends the heads that are too large for flash attention elsewhere.
_HYBRID = ("gemma4_hybrid_attn_impl",)

IMPLEMENTATIONS = (
    Implementation("attn_implementation", _TRANSFORMERS, unless=_HYBRID),  # TRL, verl, Axolotl
    # Axolotl's older flags. It prefers any other of them to `flash_attention`.
    Implementation("xformers_attention", {True: Kernel("xformers")}, beside=("base_model",)),
    Implementation("flex_attention", {True: Kernel("flex-attention")}, beside=("base_model",)),
    Implementation(
        "sdp_attention", {True: Kernel("sdpa")}, beside=("base_model",), unless=("flash_attention",)
    ),
    Implementation(
        "flash_attention",
        {True: _FLASH_2},
        beside=("base_model", "d_model"),  # Axolotl, OLMo
        unless=(*_HYBRID, "xformers_attention", "flex_attention", "sage_attention"),
    ),
    Implementation("attn_config.attn_impl", {"flash": _FLASH_2}),  # llm-foundry
    Implementation("use_flash_attention_2", {True: _FLASH_2}),
    Implementation("flash_attn", {"fa2": _FLASH_2}),  # LLaMA-Factory
    Implementation("attention_backend", _SGLANG, beside=("model_path",)),
    Implementation("attention_backend", _VLLM, beside=("model",)),
    Implementation("attention_config.backend", _VLLM),
)

# The keys that name a model's folder. One that names only its config comes first.
MODEL = (
    "hf_config_path",
    "base_model_config",
    "model.hf_config_path",
    "model_name_or_path",
    "pretrained_model_name_or_path",
    "base_model",
    "model_path",
    "model",
    "model.path",
    "model.partial_pretrain",
    "model.model_name_or_path",
    "model.pretrained_model_name_or_path",
    "checkpointer.checkpoint_dir",
)

# Beside one of those, the keys that change the config as it is loaded.
OVERRIDES = (
    "hf_overrides",
    "json_model_override_args",
    "override_config",
    "overrides_of_model_config",
    "model_config",
    "config_overrides",
)

# Blocks that are about the same model as the block around them. Any other, such as `teacher`, may not be.
SECTIONS = frozenset(
    {
        *("model", "model_args", "model_config", "model_kwargs", "model_init_kwargs", "override_config"),
        *("encoder", "decoder", "text", "vision", "attn_config", "attention_config", "config_overrides"),
        *("parallelism", "parallelism_config", "distributed", "training", "trainer"),
        *("actor", "ref", "rollout", "engine", "engine_args", "engine_kwargs"),
        *("fsdp_config", "megatron", "veomni", "vllm", "sglang", "trl"),
    }
)
