"""Tells the commands that start an engine from the rest, whatever they are wrapped in."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from headlint.core.document import UNKNOWN
from headlint.core.text import Span, TextFile
from headlint.launch import arguments
from headlint.launch.arguments import MISSING, Argument, CommandLine, WordLocator
from headlint.readers.shell.carriers import flag_and_value
from headlint.readers.shell.commands import Command
from headlint.readers.traced import EMPTY, Text


class Start(NamedTuple):
    program: str
    # Patterns for the words after which the engine's own arguments begin.
    words: tuple[str, ...]
    # Whether a first argument that is no flag names the model.
    model_first: bool = False


_STARTS = (
    Start("vllm", (r"(.*/)?vllm(@.*)?|vllm\.entrypoints\.cli\.main", "serve"), model_first=True),
    Start("vllm", (r"(.*/)?vllm", "bench", "throughput|latency")),
    Start("vllm", (r"(.*/)?vllm", "run-batch")),
    Start("vllm", (r"(--entrypoint=)?(.*/)?vllm", r"[^-].*[/:].*", "serve"), model_first=True),
    Start("vllm", (r"vllm\.entrypoints\.[\w.]+|dynamo\.vllm",)),
    Start("vllm", (r"(.*/)?trl", "vllm-serve")),
    Start("sglang", (r"sglang(_router)?\.(launch_server|bench_one_batch|bench_offline_throughput)",)),
    Start("sglang", (r"dynamo\.sglang",)),
    Start("sglang", (r"(.*/)?sglang", "serve"), model_first=True),
    Start("llama.cpp", (r"(.*/)?llama-(server|cli|bench|perplexity)",)),
    Start("transformers", (r"(.*/)?accelerate", "launch")),
)
# Those whose entry point is the engine.
_IMAGES = (
    Start("vllm", (r"([^=]*/)?([\w-]*vllm[\w-]*:[^/]+|vllm-openai[\w.-]*(@.*)?)",), model_first=True),
    Start("llama.cpp", (r"[^=]*llama\.cpp:(server|light|full)[^/]*",)),
)
_PROGRAM = re.compile(r"(.*/)?(python[\d.]*|(ba)?sh|pytest|torchrun|.*\.(py|sh))")
# Other programs have a `--num-attention-heads` too.
_MEGATRON = re.compile(r"--(tensor|pipeline|expert)-model-parallel-size(=.*)?")
_MEGATRON_HINT = re.compile(
    r"(.*/)?pretrain_\w+\.py|--(micro-batch-size|group-query-attention|kv-channels)(=.*)?"
)
_VERL = re.compile(r"verl\.(trainer|experimental)\.[\w.]+|\+*actor_rollout_ref\.[\w.]+=.*", re.DOTALL)
_PYTHON_PROGRAM = re.compile(r"[^-=][^=]*\.py|(verl|recipe)\.[\w.]+")
_HARNESS = re.compile(r"(.*/)?lm[_-]eval")
# These take no value, so a word after one may be the model.
_SWITCH = re.compile(r"--((en|dis)able|no)[-_].*|--trust[-_]remote[-_]code|--enforce[-_]eager")
_ENGINE_VARIABLES = ("VLLM_", "SGLANG_", "LLAMA_ARG_")


def downloads(commands: Sequence[Command]) -> Iterator[tuple[str, str]]:
    """The folders that are filled from the Hub, each with the model's address."""
    for command in commands:
        chars = [posixpath.basename(word.chars) for word in command.words]
        for index, pair in enumerate(pairwise(chars)):
            if pair in (("hf", "download"), ("huggingface-cli", "download")):
                listed = arguments.flags(command.words[index + 2 :], re.compile("--resume-download|--quiet"))
                given = {one.name: one.word for one in listed if one.word and one.word.certain}
                if (folder := given.get("--local-dir")) and "0" in given and "--repo-type" not in given:
                    revision = f"@{given['--revision'].chars}" if "--revision" in given else ""
                    yield (
                        arguments.located(folder.shown, command.folder),
                        f"hf://{given['0'].chars}{revision}",
                    )


def recognise(command: Command, file: TextFile, downloaded: Mapping[str, str]) -> CommandLine | None:
    words = command.words
    if not (found := _engine(words)):
        return None
    program, index, listed = found
    listed = [*_variables(command.environment), *listed]
    by_name: dict[str, Argument] = {}
    for one in listed:
        by_name.pop(one.name, None)  # The order says which spelling of an option came last.
        by_name[one.name] = one
    data = {name: one.value for name, one in by_name.items()}
    # Tools that take the real geometry from a checkpoint are given a width of 1 or -1.
    has_options = any(name.startswith(("-", "$LLAMA_ARG_")) or "." in name for name in data)
    if data.get("--hidden-size") in (1, -1) or not has_options:
        return None
    if arguments.may_hide_flags(listed):
        data[MISSING] = UNKNOWN
        if program == "megatron":
            data = dict.fromkeys(("--kv-channels", "--group-query-attention"), UNKNOWN) | data
    spans = (word.span for word in (words[index], words[0], *reversed(command.outer), *words))
    start = next((span for span in spans if span and span.file.disk == file.disk), Span(file))
    partly_known = {
        name: one.word.shown
        for name, one in by_name.items()
        if one.word and data[name] is UNKNOWN and one.word.certain and one.flag.certain
    }
    folder, volumes = _container([*command.outer, *words[:index]])
    return CommandLine(
        file,
        "command",
        data,
        WordLocator(start, by_name),
        program=program,
        folder=folder or command.folder,
        mounts={**downloaded, **command.mounts, **volumes},
        partly_known=partly_known,
    )


def _engine(words: Sequence[Text]) -> tuple[str, int, list[Argument]] | None:
    """The engine, the word that starts it, and its arguments."""
    chars = [word.chars for word in words]
    program = _first(_PYTHON_PROGRAM, chars) or 0
    if _first(_VERL, chars) is not None:
        return "verl", program, list(arguments.overrides(words[program:]))
    has_heads = any(word.startswith("--num-attention-heads") for word in chars)
    if _first(_MEGATRON, chars) is not None or (has_heads and _first(_MEGATRON_HINT, chars) is not None):
        return "megatron", program, list(arguments.flags(words[program + 1 :]))
    if (harness := _first(_HARNESS, chars)) is not None:
        return _evaluation(harness, words[harness + 1 :])
    runs_another = any(
        _PROGRAM.fullmatch(word)
        for before, word in pairwise(chars)
        if before[:1] != "-" or before == "--entrypoint"
    )
    for start in _STARTS if runs_another else (*_STARTS, *_IMAGES):
        opening = re.compile(start.words[0])
        for index, word in enumerate(chars):
            end = index + len(start.words)
            if (
                opening.fullmatch(word)
                and end <= len(chars)
                and all(map(re.fullmatch, start.words, chars[index:end]))
            ):
                return start.program, index, _arguments(start, words[end:])
    return None


def _evaluation(index: int, words: Sequence[Text]) -> tuple[str, int, list[Argument]] | None:
    """lm-evaluation-harness hands `--model_args a=1,b=2` to the engine. Its replicas are its own."""
    given = {one.name.replace("_", "-"): one.word for one in arguments.flags(words) if one.word}
    engine, options = given.get("--model", EMPTY).chars, given.get("--model-args", EMPTY)
    if engine not in ("vllm", "sglang") or "{" in options.chars:
        return None
    names = {"pretrained": "model", "data_parallel_size": "replicas"}
    pairs = re.finditer(r"(\w+)=([^,]*)", options.chars)
    listed = [
        Argument(f"--{names.get(one[1], one[1])}", options.group(one, 1), options.group(one, 2))
        for one in pairs
    ]
    return engine, index, listed


def _arguments(start: Start, words: Sequence[Text]) -> list[Argument]:
    if words and words[0].chars == "serve":  # After an image whose entry point is plain `vllm`.
        words = words[1:]
    listed: list[Argument] = []
    for one in arguments.flags(words, _SWITCH if start.model_first else None):
        if one.name == "0" and start.model_first and not any(other.name == "--model" for other in listed):
            one = one._replace(name="--model")
        elif one.name.startswith("--no-"):
            one = Argument(f"--{one.name[5:]}", one.flag, one.flag.becomes("false"))
        listed.append(one)
    return listed


def _first(pattern: re.Pattern[str], words: Sequence[str]) -> int | None:
    return next((index for index, word in enumerate(words) if pattern.fullmatch(word)), None)


def _variables(environment: Mapping[str, Text]) -> Iterator[Argument]:
    for name in sorted(environment):
        if name.startswith(_ENGINE_VARIABLES):
            yield Argument(f"${name}", environment[name], environment[name])


def _container(words: Sequence[Text]) -> tuple[str | None, dict[str, str]]:
    """The working directory and the mounts that `docker run`, `apptainer` or `srun` is given."""
    folder, mounts = None, {}
    parts = [part.chars for word in words for part in flag_and_value(word)]
    for flag, value in pairwise(parts):
        if flag in ("-v", "--volume", "-B", "--bind", "--container-mounts"):
            for source, target, *_ in (one.split(":") for one in value.split(",") if ":" in one):
                mounts[posixpath.normpath(target)] = source
        elif flag == "--mount":
            fields = dict(field.partition("=")[::2] for field in value.split(","))
            target = fields.get("target") or fields.get("dst") or fields.get("destination", "")
            if target and (source := fields.get("source") or fields.get("src", "")):
                mounts[posixpath.normpath(target)] = source
        elif flag in ("-w", "--workdir") and value.startswith("/"):
            folder = value
    return folder, mounts
