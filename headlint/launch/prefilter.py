"""Which files can hold a launch. Every run imports this, so it is kept small."""

import re
from collections.abc import Callable

from headlint.launch.keywords import ENGINE_WORDS, SIZE_NAME

KeywordTest = Callable[[bytes], bool]

SCRIPT_SUFFIXES = (".sh", ".bash", ".zsh", ".slurm", ".sbatch", ".slrm", ".pbs", ".lsf", ".job", ".sub")
MARKDOWN_SUFFIXES = (".md", ".mdx", ".markdown")
TEMPLATE_SUFFIXES = (".tpl", ".tftpl", ".tmpl", ".template", ".j2")
SHEBANG_BYTES = 100
# Larger YAML is a bundle of resources, such as an installer. Only those that start an engine are parsed.
LARGE_YAML = 1 << 18

# Plain searches for these spare most files any regular expression.
_SIZE_PARTS = b"arallel ARALLEL -tp tp_size TP_SIZE ep_size -ep num-shard lysses".split()
_FLAG_PARTS = (b"-parallel", b"_parallel_size", b"-tp", b"-ep", b"-num-shard", b"-ulysses")
_SIZE_FLAG = (
    rb"""-(?<=["'\s]-)-?(?:[te]p(?:[-_](?:size|degree))?|num-shard|ulysses[\w-]*|[\w-]*parallel[\w-]*)"""
    rb"""[="'\s]"""
)
_SIZE_OVERRIDE = rb"[.,][a-z_]*parallel_size="
_KEYWORD_PARTS = (b"parallel", b"p_size", b"p_degree", b"tp=", b'"tp"', b"ulysses", b"kv_bits", b"PARALLEL")
_SIZE_KEYWORDS = rb"_parallel(?:ism)?(?:_size|_degree)? p_size p_degree tp ulysses\w* kv_bits".split()
_ASSIGNED = rb"""["']?(?:: *int)? *[=:] *"""
_SIZE_VALUE = re.compile(rb"""["']?[2-9]|["']?1\d|[A-Z][A-Z_]""")
_GEOMETRY_FLAG = r"[-_.n](?:heads?|d[-_]model|embed\w*|embd|hidden[\w-]*|dim)(?![a-z])[\w-]*[= ]+\W{0,2}[\d$]"
_COMMENT = r"(?m)^[ \t]*# .*"
_VARIABLE = r"(?<![\w.-])(?:[A-Z_]+|_\w+)="
_START = (
    r"vllm(?:@\S+)?\W{1,40}(?:serve\b|bench\b|run-batch|entrypoints|openai|--?[a-z]+\W)|vllm[\w-]*:[\w$]"
    r"|vllm(?<=dynamo\.vllm)|vllm(?<=entrypoint.vllm)|tgi-(?:inference|gaudi)"
)
# Each pattern is tried only on text that holds its word.
_PLAIN_STARTS = {
    "vllm": r"vllm(?:\W{1,20}(?:serve\b|entrypoints)|-openai)",
    "sglang": r"sglang\W{1,20}(?:serve\b|launch_server)",
    "parallel": r"--[\w-]*parallel[-_]size",
    "-tp": r"-tp[ =]",
    **{word: word for word in ("llama-server", "actor_rollout_ref", "--num-attention-heads", "--num-shard")},
}
# The flags of these may all be in a file that the script sources.
_LAUNCHER_WORDS = ("torchrun", "pretrain_")


def is_dockerfile(name: str) -> bool:
    parts = name.lower().split(".")
    is_about_one = parts[-1] in ("dockerignore", "md", "j2", "json", "yaml", "yml", "py", "sh")
    return not is_about_one and (
        parts[0].startswith(("dockerfile", "containerfile")) or parts[-1] == "dockerfile"
    )


def is_makefile(name: str) -> bool:
    return name.lower() in ("makefile", "gnumakefile") or name.startswith("Makefile.") or name.endswith(".mk")


def is_script(opening: bytes) -> bool:
    return bool(re.match(rb"(?:\xef\xbb\xbf)?#![^\n]*\b(?:ba|da|z)?sh\b", opening))


def has_commands(yaml: str) -> bool:
    keys = r"""\b(?:run|script|commands?|cmd|entrypoint|args|build|image)["']? *:"""
    return bool(re.search(rf"{keys}|: +\||(?m:^[^#\n]*?(?:--\w|-tp\b))", yaml))


def may_name_size(raw: bytes) -> bool:
    return raw.startswith((b"\xff\xfe", b"\xfe\xff")) or any(part in raw for part in _SIZE_PARTS)


def has_size_flag(raw: bytes) -> bool:
    if not any(part in raw for part in _FLAG_PARTS):
        return False
    return bool(re.search(_SIZE_FLAG, raw) or (b"parallel_size=" in raw and re.search(_SIZE_OVERRIDE, raw)))


def has_size_setting(code: bytes) -> bool:
    """Return whether code has such a flag, or a keyword that is given a number above 1 or a constant."""
    lower = code.lower() if any(part in code for part in _KEYWORD_PARTS) else b""
    ends = (match.end() for word in _SIZE_KEYWORDS for match in re.finditer(word + _ASSIGNED, lower))
    return has_size_flag(code) or any(_SIZE_VALUE.match(code, end) for end in ends)


def names_size(text: str) -> bool:
    lower = text.lower()
    return (
        "num-shard" in lower
        or "num_shard" in lower
        or bool(re.search(SIZE_NAME, lower) or re.search(r"-ep\b", lower))
    )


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
    text = re.sub(_COMMENT, "", text)
    lower = text.lower()
    words = [word for word in ENGINE_WORDS if word in lower]
    # Names of folders, clusters and charts are full of these two.
    if any(word not in ("vllm", "tgi") for word in words) or (words and re.search(_START, lower)):
        return True
    if names_size(lower):
        return True
    if (".py" in lower or " -m " in lower) and re.search(_GEOMETRY_FLAG, re.sub(_VARIABLE, "", text).lower()):
        return True
    return any(word in text for word in _LAUNCHER_WORDS) and bool(re.search(r"(?<!\S)(?:source|\.) ", text))


def starts_engine(text: str) -> bool:
    """Return, without parsing, whether it is worth saying that this text could not be checked."""
    return any(word in text and re.search(pattern, text) for word, pattern in _PLAIN_STARTS.items())
