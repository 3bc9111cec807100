"""Which files can hold a launch. Every run imports this, so it imports nothing."""

import re

SCRIPT_SUFFIXES = (".sh", ".bash", ".slurm", ".sbatch")
SHEBANG_BYTES = 100

# A file without one of these is not parsed.
WORDS = (
    *("vllm", "sglang", "llama-", "llama.cpp", "verl.", "actor_rollout_ref", "parallelism_config"),
    *("-attention-heads", "-parallel-size", "pretrain_", "torchrun", "accelerate launch"),
)


def is_dockerfile(name: str) -> bool:
    parts = name.lower().split(".")
    is_about_one = parts[-1] in ("dockerignore", "md", "j2", "json", "yaml", "yml", "py", "sh")
    return not is_about_one and (
        parts[0].startswith(("dockerfile", "containerfile")) or parts[-1] == "dockerfile"
    )


def is_script(opening: bytes) -> bool:
    return bool(re.match(rb"(?:\xef\xbb\xbf)?#![^\n]*\b(?:ba|da|z)?sh\b", opening))


def in_text(text: str) -> bool:
    return any(word in text for word in WORDS)


def starts_engine(text: str) -> bool:
    """Without parsing: is it worth saying that this could not be checked?"""
    starts = (
        r"vllm serve|vllm\.entrypoints|sglang serve|sglang\.launch_server|llama-server|actor_rollout_ref\."
    )
    return bool(re.search(rf"{starts}|--num-attention-heads|--tensor-model-parallel-size", text))
