"""Runs models on the meta device, where tensors have shapes and no values."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any
from unittest import mock

import torch
import transformers
from torch import _meta_registrations as python_kernels
from torch._decomp import global_decomposition_table
from torch.fx.experimental import _config as shape_config
from torch.utils._pytree import tree_map_only

# What a meta tensor is taken to hold when a model asks.
_ANSWERS = {
    "item": lambda tensor: torch.zeros((), dtype=tensor.dtype, device="cpu").item(),
    "__bool__": lambda tensor: False,
    "__int__": lambda tensor: 0,
    "__index__": lambda tensor: 0,
    "__float__": lambda tensor: 0.0,
    "tolist": lambda tensor: _zeros(tensor).tolist(),
}
_COUNTING = (torch.arange, torch.tensor, torch.as_tensor)
_FILLING = (torch.ones, torch.zeros, torch.full, torch.empty)
_WHOLE_NUMBERS = (torch.long, torch.int, torch.bool)
# The largest tensor that keeps its values.
_MOST = 1 << 16
_SLOW_TO_FILL = (torch.nn.Linear, torch.nn.Embedding, torch.nn.modules.conv._ConvNd)
# Operators whose C++ code, shared by all devices, reads no values.
_PLAIN = re.compile(
    r"aten::((new_)?(empty|zeros|ones|full)(_like)?|(rsub|mul|add|div)\.Scalar|stack|_unsafe_view|mean|sum"
    r"|embedding|repeat|abs|masked_fill\.Scalar)"
)


@cache
def prefer_native_kernels() -> None:
    """torch lays Python shape functions over its C++ ones. They take a hundred times as long."""
    shape_config.meta_nonzero_assume_all_nonzero = True
    library = python_kernels._meta_lib_dont_use_me_use_register_meta
    replaced = set(library._op_impls)
    library._destroy()
    library = python_kernels._meta_lib_dont_use_me_use_register_meta = torch.library.Library(
        "aten", "IMPL", "Meta"
    )
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    for kind in ("meta", "post_autograd", "pre_autograd"):
        for operator, kernel in global_decomposition_table[kind].items():
            name = operator.name()
            if (entry := f"aten/{name.partition('::')[2]}/Meta") not in replaced:
                continue
            replaced.remove(entry)
            shared = _PLAIN.fullmatch(name) and has_kernel(name, "CompositeExplicitAutograd")
            if not shared and not has_kernel(name, "Meta"):
                library.impl(operator, kernel)


@contextmanager
def without_values() -> Iterator[None]:
    """Some fifty families ask for a value. Initial weights cost only time."""

    def answering(name: str, answer: Any) -> Any:
        real = getattr(torch.Tensor, name)
        return lambda tensor: answer(tensor) if tensor.is_meta else real(tensor)

    def skipped(*_: Any) -> None:
        pass

    replaced = [(torch.Tensor, name, answering(name, answer)) for name, answer in _ANSWERS.items()]
    replaced += [
        (transformers.PreTrainedModel, "init_weights", skipped),
        (torch, "autocast", lambda *_, **__: nullcontext()),
        *((layer, "reset_parameters", skipped) for layer in _SLOW_TO_FILL),
    ]
    with ExitStack() as patches, torch.no_grad():
        for owner, name, stand_in in replaced:
            patches.enter_context(mock.patch.object(owner, name, stand_in))
        yield


@contextmanager
def building() -> Iterator[None]:
    """A single count that a model stores as a tensor, such as a padding, keeps its value."""
    real = torch.tensor

    def tensor(data: Any, device: Any = None, **kwargs: Any) -> Any:
        return real(data, device=device or ("cpu" if type(data) is int else "meta"), **kwargs)

    with torch.device("meta"), mock.patch.object(torch, "tensor", tensor):
        yield


class RealIndices(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Keeps masks, lengths and grids real until they meet the model, since they steer loops and splits."""

    operations = 0

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self.operations += 1
        if function in _COUNTING or (function in _FILLING and kwargs.get("dtype") in _WHOLE_NUMBERS):
            function = torch.zeros if function is torch.empty else function
            kwargs = {**kwargs, "device": "cpu"}
        if (
            function in _FILLING
            and (hollow := function(*args, **{**kwargs, "device": "meta"})).numel() > _MOST
        ):
            return hollow
        if function is torch.Tensor.to and not args[0].is_meta:
            return args[0].to(function(*args, **kwargs).dtype)
        result = _wherever_it_works(function, args, kwargs)
        large = isinstance(result, torch.Tensor) and not result.is_meta and result.numel() > _MOST
        return result.to("meta") if large else result


def _wherever_it_works(function: Any, args: Any, kwargs: Any) -> Any:
    """As the tensors are; if real and meta ones meet, on meta; if that needs values, on zeros."""
    for move in (None, _hollow):
        try:
            return _with(move, function, args, kwargs) if move else function(*args, **kwargs)
        except (RuntimeError, TypeError) as error:
            if not re.search("meta|device|data-dependent", str(error), re.IGNORECASE):
                raise
    return _with(_zeros, function, args, kwargs)


def _hollow(tensor: Any) -> Any:
    return tensor.to("meta")


def _zeros(tensor: Any) -> Any:
    if tensor.numel() > 256 * _MOST:
        raise MemoryError("the model needs the values of a large tensor")
    return torch.zeros(tensor.shape, dtype=tensor.dtype, device="cpu") if tensor.is_meta else tensor


def _with(move: Any, function: Any, args: Any, kwargs: Any) -> Any:
    args, kwargs = tree_map_only(torch.Tensor, move, (args, kwargs))
    return function(*args, **kwargs)
