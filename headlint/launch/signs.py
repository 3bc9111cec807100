"""Which files can hold a launch. Every run imports this, so it is kept small."""

import re

SCRIPT_SUFFIXES = (".sh", ".bash", ".zsh", ".slurm", ".sbatch", ".slrm", ".pbs", ".lsf", ".job", ".sub")
SHEBANG_BYTES = 100

_ENGINE_WORDS = (
    "vllm",
    "sglang",
    "verl.",
    "actor_rollout_ref",
    "llama.cpp",
    "-attention-heads",
    "-parallel-size",
)
_OTHER_STARTS = r"llama-(?:server|cli|bench|perplexity)|accelerate launch"
# The flags of these may all be in a file that the script sources.
_LAUNCHER_WORDS = ("torchrun", "pretrain_")


def is_dockerfile(name: str) -> bool:
    parts = name.lower().split(".")
    is_about_one = parts[-1] in ("dockerignore", "md", "j2", "json", "yaml", "yml", "py", "sh")
    return not is_about_one and (
        parts[0].startswith(("dockerfile", "containerfile")) or parts[-1] == "dockerfile"
    )


def is_script(opening: bytes) -> bool:
    return bool(re.match(rb"(?:\xef\xbb\xbf)?#![^\n]*\b(?:ba|da|z)?sh\b", opening))


def has_commands(yaml: str) -> bool:
    return bool(re.search(r"""\b(?:run|script|commands?|cmd|entrypoint|args|build|image)["']? *:""", yaml))


def files_named(text: str) -> list[str]:
    """The scripts that it may run or source, from after any variable; and a Dockerfile that it may build."""
    names = re.findall(r"(?<![\w./-])[\w./-]++(?<=sh|rm|ch)", text)
    names = [name.lstrip("/") for name in names if name.endswith(SCRIPT_SUFFIXES)]
    names += [name.partition("/")[2] for name in names if "/" in name]
    if "services:" in text:
        folders = re.findall(r"""(?:build|context): *["']?([\w./-]+)""", text)
        files = re.findall(r"""dockerfile: *["']?([\w./-]+)""", text)
        names += [f"{folder}/{file}" for folder in {*folders[:9]} for file in {"Dockerfile", *files[:9]}]
    return list(dict.fromkeys(names))


def worth_parsing(text: str) -> bool:
    if any(word in text for word in _ENGINE_WORDS) or re.search(_OTHER_STARTS, text):
        return True
    return any(word in text for word in _LAUNCHER_WORDS) and bool(re.search(r"(?<!\S)(?:source|\.) ", text))


def starts_engine(text: str) -> bool:
    """Without parsing: is it worth saying that this could not be checked?"""
    starts = (
        r"vllm serve|vllm\.entrypoints|sglang serve|sglang\.launch_server|llama-server|actor_rollout_ref\."
    )
    return bool(re.search(rf"{starts}|/vllm-openai|--num-attention-heads|--tensor-model-parallel-size", text))
