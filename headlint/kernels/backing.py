"""Decides whether `headlint check` runs the smoke test. Every run imports this file."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from headlint.core.settings import Settings
from headlint.geometry.attention import Attention

if TYPE_CHECKING:
    from headlint.kernels.results import Measurements

# One of these exists wherever an NVIDIA GPU can be used: on Linux, in WSL and on Windows.
DRIVER_FILES = (
    "/dev/nvidiactl",
    "/usr/lib/wsl/lib/libcuda.so.1",
    os.environ.get("SYSTEMROOT", "/Windows") + "/System32/nvcuda.dll",
)


def measure_for_check(settings: Settings, geometries: Callable[[], list[Attention]]) -> Measurements | None:
    if settings.smoke == "never" or (settings.smoke == "auto" and not _may_have_gpu()):
        return None
    from headlint.kernels.measure import measure

    return measure(geometries(), settings)


def _may_have_gpu() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and any(Path(file).exists() for file in DRIVER_FILES)
