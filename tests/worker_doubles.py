"""Interpreters that run the real smoke worker after changing what it will meet."""

import sys
import textwrap

from headlint.kernels import worker

# No torch: every trial passes, unless `trouble(head_dim)` is defined and does something else.
WITHOUT_TORCH = """
worker.probe = lambda: {"torch": os.environ.get("TORCH_BUILD", "2.0")}
worker.start = lambda device: {"torch": "2.0", "gpu": "Test GPU", "capability": "sm90"}
trouble = lambda size: None
worker.attempt = lambda trial, device, dtype: trouble(trial["shape"][2]) or {"outcome": "passed"}
"""

# Real torch, whose CPU answers to the name "cuda".
CPU_AS_CUDA = """
if sys.argv[2:] != ["probe"]:
    import torch

    class OnCpu(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            swap = lambda one: "cpu" if isinstance(one, str) and one == "cuda" else one
            return function(*map(swap, args), **{name: swap(one) for name, one in (kwargs or {}).items()})

    OnCpu().__enter__()
    torch.version.cuda = "13.0"
    torch.cuda.init = torch.cuda.synchronize = lambda: None
    torch.cuda.get_device_name = lambda: "Test GPU"
    torch.cuda.get_device_capability = lambda: (9, 0)
"""


def interpreter(folder, *changes):
    """Each start of the worker proper adds a character to the file `starts` beside the result."""
    folder.mkdir(exist_ok=True)
    script = folder / "double.py"
    script.write_text(
        "import importlib.util, os, sys, time\n"
        f"spec = importlib.util.spec_from_file_location('worker', {worker.__file__!r})\n"
        "worker = importlib.util.module_from_spec(spec)\n"
        "spec.loader.exec_module(worker)\n"
        "if sys.argv[2:] != ['probe']:\n"
        f"    with open({str(folder / 'starts')!r}, 'a') as starts: starts.write('.')\n"
        + "\n".join(map(textwrap.dedent, changes))
        + "\ndel sys.argv[0]\nworker.main()\n"
    )
    return executable(folder / "python3", f'"{sys.executable}" "{script}" "$@"')


def executable(path, command):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{command}\n")
    path.chmod(0o755)
    return path


def starts(python):
    counter = python.with_name("starts")
    return len(counter.read_text()) if counter.exists() else 0


def write_models(project, *sizes, heads=4, kv_heads=2):
    for size in sizes:
        config = {"hidden_size": size * heads, "num_attention_heads": heads, "num_key_value_heads": kv_heads}
        project.write(f"m{size:04}/config.json", config | {"head_dim": size})
