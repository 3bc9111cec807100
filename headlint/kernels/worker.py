"""Runs attention shapes through fused kernels, and compares the results with float32 math.

This file runs under the user's interpreter: it may import only the standard library and torch, and must
work on Python 3.9. With `probe` it reports what is installed without importing any of it. Otherwise it
reads a job from standard input, and answers with one line when it is ready and one line for each trial.
"""

from __future__ import annotations

import importlib.util
import json
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Any, TextIO

# Starts each answer, since wrappers and libraries print to standard output too.
MARK = "headlint-worker: "

# More than one of the kernels' blocks of 64 or 128 tokens, and no multiple of them.
_LENGTH = 160
# Heads times head size, or times length. This is twice the largest released model, and about 1 GB.
_MOST_NUMBERS_PER_TOKEN = 1 << 17
# The error allowed in any one head, as a share of its norm, in units of the dtype's epsilon.
_TOLERANCE = 2

_OUT_OF_MEMORY = re.compile(r"out of memory|ALLOC_FAILED|can't allocate memory", re.IGNORECASE)
_DEVICE_FAULT = re.compile(r"(?:CUDA|HIP)(?: driver)? error|INTERNAL ASSERT", re.IGNORECASE)
_NO_DEVICE = re.compile(r"busy or unavailable|no kernel image is available")
_HEADINGS = {"sdpa-flash": "flash attention", "sdpa-efficient": "memory efficient"}


class Stop(Exception):
    """A trial's outcome and its reason, where that is not a pass."""


def probe() -> dict[str, str]:
    """The version of torch and of flash_attn, for those that are installed."""
    from importlib import metadata

    versions = {}
    for package in ("torch", "flash_attn"):
        spec = importlib.util.find_spec(package)
        if spec and spec.origin:  # FlashAttention 4 alone leaves a `flash_attn` folder with no origin.
            try:
                version = metadata.version(package)
            except metadata.PackageNotFoundError:
                version = "unknown"
            # Builds for different CUDA releases can share a version.
            versions[package] = f"{version} {spec.origin} {Path(spec.origin).stat().st_mtime_ns}"
    return versions


def start(device: str) -> dict[str, Any]:
    """Describe torch and the device, once they have been seen to work."""
    import torch

    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < (2, 5):
        raise RuntimeError(f"torch {torch.__version__} has no grouped-query attention; 2.5 added it")
    torch.set_warn_always(True)  # The reason for a refusal comes as a warning.
    bench = {"torch": str(torch.__version__), "gpu": None, "capability": None}
    if device == "cuda":
        if not (torch.version.cuda or torch.version.hip):
            raise RuntimeError(f"torch {torch.__version__} was built without CUDA")
        torch.cuda.init()  # Unlike is_available(), it says why there is no device.
        torch.ones(1, device=device).add(1).item()
        bench["gpu"] = torch.cuda.get_device_name()
        if not torch.version.hip:
            bench["capability"] = "sm{}{}".format(*torch.cuda.get_device_capability())
    return bench


def attempt(trial: dict[str, Any], device: str, dtype_name: str) -> dict[str, Any]:
    import torch

    heads, kv_heads, head_dim, value_dim = trial["shape"]
    if max(heads, kv_heads) * max(head_dim, value_dim, _LENGTH) > _MOST_NUMBERS_PER_TOKEN:
        raise Stop("out-of-memory", "this geometry is too large to test")
    dtype, backward = getattr(torch, dtype_name), trial["backward"]
    generator = torch.Generator().manual_seed(0)
    layouts = [(heads, head_dim), (kv_heads, head_dim), (kv_heads, value_dim), (heads, value_dim)]
    # Both sides start from the same rounded numbers. The last tensor is the gradient of the output.
    *inputs, upstream = (
        torch.randn(1, count, _LENGTH, size, generator=generator).to(dtype) for count, size in layouts
    )

    def results(attend: Any, where: str, precision: Any) -> list[Any]:
        # Whether gradients are wanted changes what a kernel takes, so it is set before the call.
        leaves = [one.to(where, precision, copy=True).requires_grad_(backward) for one in inputs]
        output = attend(*leaves)
        gradients = torch.autograd.grad(output, leaves, upstream.to(where, precision)) if backward else ()
        if where == "cuda":
            torch.cuda.synchronize()  # A faulty launch shows only here.
        return [one.detach().cpu().float() for one in (output, *gradients)]

    kernel, version = _kernel(trial["kernel"])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            actual = results(kernel, device, dtype)
        except (RuntimeError, ValueError, AssertionError) as error:
            if outcome_of(error) != "crashed" or _DEVICE_FAULT.search(str(error)):
                raise
            reason = refusal(trial["kernel"], [str(warning.message) for warning in caught])
            return {"outcome": "refused", "reason": reason or summary(error), "version": version}
    if heads % kv_heads:
        raise Stop("wrong-numbers", f"it ran, though {heads} heads cannot share {kv_heads} KV heads")
    # On the CPU, the reference shares no code, memory or TF32 setting with the kernel under test.
    expected = results(_reference, "cpu", torch.float32)
    return {**_compare(actual, expected, torch.finfo(dtype).eps, heads // kv_heads), "version": version}


def _kernel(name: str) -> tuple[Any, str]:
    """A function of query, key and value, each (batch, heads, length, size); and its package's version."""
    import torch
    from torch.nn import functional
    from torch.nn.attention import SDPBackend, sdpa_kernel

    def built_in(query: Any, key: Any, value: Any) -> Any:
        backend = SDPBackend.FLASH_ATTENTION if name == "sdpa-flash" else SDPBackend.EFFICIENT_ATTENTION
        with sdpa_kernel(backend):  # With the math backend allowed, nothing could fail.
            return functional.scaled_dot_product_attention(
                query, key, value, is_causal=True, enable_gqa=query.shape[1] != key.shape[1]
            )

    if name != "flash-attn-2":
        return built_in, str(torch.__version__)
    try:
        import flash_attn

        function = flash_attn.flash_attn_func
    except Exception as error:  # Most often it was built for another torch.
        raise Stop("no-device", f"flash_attn is installed but cannot be imported: {summary(error)}") from None

    def package(query: Any, key: Any, value: Any) -> Any:
        # It has one size for all three, so callers such as transformers pad narrower values.
        padded = functional.pad(value, (0, max(0, query.shape[-1] - value.shape[-1])))
        output = function(*(one.transpose(1, 2).contiguous() for one in (query, key, padded)), causal=True)
        return output.transpose(1, 2)[..., : value.shape[-1]]

    return package, str(getattr(flash_attn, "__version__", "unknown"))


def _reference(query: Any, key: Any, value: Any) -> Any:
    group = query.shape[1] // key.shape[1]
    scores = query @ key.repeat_interleave(group, 1).transpose(2, 3) * query.shape[-1] ** -0.5
    future = scores.new_full((_LENGTH, _LENGTH), float("-inf")).triu(1)
    return (scores + future).softmax(-1) @ value.repeat_interleave(group, 1)


def _compare(actual: list[Any], expected: list[Any], epsilon: float, group: int) -> dict[str, Any]:
    # A kernel may add up a KV head's gradient in half precision, which rounds once per query head.
    shared = _TOLERANCE + group**0.5
    bounds = {
        "output": _TOLERANCE,
        "query gradient": _TOLERANCE,
        "key gradient": shared,
        "value gradient": shared,
    }
    worst = 0.0
    for index, name in enumerate(list(bounds)[: len(actual)]):
        got, wanted, bound = actual[index], expected[index], bounds[name] * epsilon
        if got.shape != wanted.shape or not got.isfinite().all():
            return {"outcome": "wrong-numbers", "reason": f"the {name} is not finite, or has the wrong shape"}
        error = ((got - wanted).flatten(2).norm(dim=2) / wanted.flatten(2).norm(dim=2)).max().item()
        if error > bound:
            reason = f"the {name} is {error:.2%} away from float32 math; rounding explains {bound:.2%}"
            return {"outcome": "wrong-numbers", "reason": reason, "error": error}
        worst = max(worst, error)
    return {"outcome": "passed", "error": worst}


def refusal(kernel: str, messages: list[str]) -> str:
    """The warnings under this kernel's heading. PyTorch explains every backend that it did not use."""
    reasons, wanted = [], False
    for message in messages:
        text = " ".join(re.sub(r"\(Triggered internally at .*", "", message, flags=re.DOTALL).split())
        if text.endswith("not used because:"):
            wanted = kernel in _HEADINGS and text.lower().startswith(_HEADINGS[kernel])
        elif wanted:
            reasons.append(text)
    return " ".join(reasons)


def outcome_of(error: BaseException) -> str:
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
        return "out-of-memory"
    return "no-device" if _NO_DEVICE.search(str(error)) else "crashed"


def summary(error: BaseException) -> str:
    """CUDA errors go on with advice on debugging."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _answer(channel: TextIO, message: dict[str, Any]) -> None:
    channel.write(f"\n{MARK}{json.dumps(message)}\n")
    channel.flush()


def main() -> None:
    if sys.argv[1:] == ["probe"]:
        _answer(sys.stdout, probe())
        return
    job = json.load(sys.stdin)
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What native code prints explains a crash, so it joins standard error.
    try:
        _answer(channel, {"bench": start(job["device"])})
    except Exception as error:
        outcome = "out-of-memory" if outcome_of(error) == "out-of-memory" else "no-device"
        _answer(channel, {"outcome": outcome, "reason": summary(error)})
        return
    for trial in job["trials"]:
        try:
            _answer(channel, attempt(trial, job["device"], job["dtype"]))
        except Stop as stop:
            _answer(channel, {"outcome": stop.args[0], "reason": stop.args[1]})
        except Exception as error:
            _answer(channel, {"outcome": outcome_of(error), "reason": summary(error)})


if __name__ == "__main__":
    # The modules beside this file must not stand in for any that torch imports.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    main()
