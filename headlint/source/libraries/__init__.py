"""What is known of libraries, by qualified name. Anything that is not here gives an unknown value."""

from __future__ import annotations

import builtins
from dataclasses import replace
from functools import lru_cache, partial

from headlint.launch.calls import is_launcher
from headlint.source import sizes
from headlint.source.execution import UNSET, Execution
from headlint.source.libraries import (
    arrays,
    attention_layers,
    einops,
    keras,
    kernels,
    layers,
    linen,
    python,
    stubbed,
    transformers,
    vllm,
)
from headlint.source.libraries.registry import FUNCTIONS, MAKERS, METHODS, first, strictly
from headlint.source.values import (
    Arguments,
    ArrayLibrary,
    Class,
    Dictionary,
    Imported,
    Instance,
    Items,
    Layer,
    Native,
    Partial,
    Size,
    Super,
    Tensor,
    Unknown,
    Value,
)

# Importing these fills the tables.
__all__ = ["attention_layers", "vllm"]

# These are known by name. Their source is never read, even where it lies beside the code.
KNOWN = {
    *("torch", "transformers", "timm", "numpy", "jax", "flax", "mlx", "einops", "flash_attn", "xformers"),
    *("keras", "tf_keras", "tensorflow"),
    *("math", "typing", "dataclasses", "argparse", "functools", "os", "json", "copy", "logging", "pytest"),
}
# A fragment, or a file that gets them from `import *`, still means these.
_CUSTOMARY = {"torch": "torch", "nn": "torch.nn", "F": "torch.nn.functional", "math": "math", "np": "numpy"}
_LAYERS: dict[str, ArrayLibrary] = {
    "torch.nn": "torch",
    "flax.linen": "numpy",
    "flax.nnx": "numpy",
    "mlx.nn": "mlx",
}
_PLAIN_BASES = ("Module", "object", "ABC", "NamedTuple", "Generic", "BaseModel", "GradientCheckpointingLayer")
_BASE = "<base>"
_CONTAINERS: dict[str, type] = {
    **dict.fromkeys(f"{python.bags.DICTS} {python.bags.BAGS}".split(), Dictionary),
    "builtins.list": Items,
}
# A known library leaves the objects and functions that it is given as they are, but for these.
_MAPS = ("vmap", "pmap", "shard_map", "vectorize", "scan", "singledispatch", "singledispatchmethod")
_WRITERS = (*_MAPS, "next", "shuffle", "parse_args", "__init__")
_READERS = {
    "logging",
    "warnings",
    "pprint",
    "abc",
    "itertools",
    "contextlib",
    "wandb",
    "tqdm",
    "re",
    "triton",
}
_READING_METHODS = ("info", "debug", "warning", "error", "log", "format", "dump", "dumps", "write", "join")
_CONSTANTS: dict[str, Value] = {"numpy.newaxis": None, "jax.numpy.newaxis": None, "mlx.core.newaxis": None}


def look_up(run: Execution, path: str) -> Value:
    package, _, rest = path.partition(".")
    if package == "builtins" and "." not in rest and not hasattr(builtins, rest):
        return (
            Imported(_CUSTOMARY.get(rest, rest))
            if rest in _CUSTOMARY or kernels.find(rest)
            else Unknown(rest)
        )
    if stub := stubbed.find(run, path):
        return stub
    if path in ("math.pi", "math.inf", "math.e"):
        return sizes.symbol()
    return _CONSTANTS[path] if path in _CONSTANTS else Imported(path)


def callable_at(run: Execution, path: str, call: Arguments) -> Value:
    """None if it is not modelled."""
    if is_launcher(path, call.named):
        run.log.launches.append((path, call))
    return transformers.callable_at(run, path) if path.startswith("transformers.") else _modelled(path)


@lru_cache(maxsize=4096)
def _modelled(path: str) -> Native | None:
    owner, _, name = path.rpartition(".")
    owner = "torch.nn" if owner.startswith("torch.nn.modules") else owner
    if owner in _CONTAINERS and name in METHODS[_CONTAINERS[owner]]:
        return Native(partial(_on_contents, name))
    if found := FUNCTIONS.get(path.removeprefix("builtins.")) or kernels.find(path) or keras.find(path):
        return Native(found, arrays.MODULES.get(owner))
    if operation := arrays.function(owner, name):
        return operation
    if owner in _LAYERS and name in MAKERS:
        return Native(partial(strictly, MAKERS[name]), _LAYERS[owner])
    return Native(einops.FUNCTIONS[name]) if path.startswith("einops.") and name in einops.FUNCTIONS else None


def method(run: Execution, owner: Value, name: str) -> Value:
    found: Value = UNSET
    if isinstance(owner, (Tensor, Unknown)):
        found = arrays.member(run, owner, name)
    elif isinstance(owner, Class) and name == "apply" and "torch.autograd.Function" in owner.foreign_bases:
        return Native(partial(_with_own_gradient, owner))
    elif isinstance(owner, (Instance, Class)):
        found = transformers.member(run, owner, name)
    elif isinstance(owner, str):
        found = python.text.of_path(owner, name)
    elif isinstance(owner, Size) and name in arrays.CASTS:
        return Partial(Native(first), (owner,))
    elif isinstance(owner, Super) and name in ("__setattr__", "__delattr__", "__getattribute__"):
        return Partial(Imported(f"builtins.object.{name}"), (owner.of,))
    if found is UNSET and isinstance(owner, Instance) and owner.cls:
        found = _of_container_base(run, owner, owner.cls, name)
    if found is UNSET and isinstance(owner, Instance) and owner.cls:
        found = _of_library_base(run, owner, owner.cls, name)
    if found is UNSET and isinstance(owner, (Instance, Layer)):
        found = layers.member(owner, name)
    if found is UNSET and name in METHODS.get(type(owner), ()):
        return Partial(Native(METHODS[type(owner)][name]), (owner,))
    return found


def _with_own_gradient(cls: Class, run: Execution, call: Arguments) -> Value:
    """Follow an autograd function that is handed a layer's method, as gradient checkpointing is."""
    if not any(isinstance(one, Partial) for one in call.positional):
        return run.call(Unknown("apply"), call)
    return run.call(Partial(run.attribute(cls, "forward", call.at), (Unknown(),)), call)


def _on_contents(name: str, run: Execution, call: Arguments) -> Value:
    """Call a method as `dict.get(self, key)` does."""
    contents = getattr(owner := call.get(0), "contents", owner)
    if not isinstance(contents, (Dictionary, Items)):
        return run.call(Unknown(), call)
    return run.call(run.attribute(contents, name, call.at), replace(call, positional=call.positional[1:]))


def _of_container_base(run: Execution, instance: Instance, cls: Class, name: str) -> Value:
    """A subclass of a dict, a list or an attribute bag holds one, and has its methods."""
    base = next((path for path in cls.foreign_bases if path in _CONTAINERS), "")
    if base and name == "__new__":
        return Native(lambda run, call: run.alter(instance, "contents", run.call(Imported(base), call)))
    found = method(run, instance.contents, name) if base else UNSET
    return (
        Unknown(name) if found is UNSET and base and (hasattr(dict, name) or hasattr(list, name)) else found
    )


def _of_library_base(run: Execution, instance: Instance, cls: Class, name: str) -> Value:
    """A subclass of a library's layer holds that layer, and has its members."""
    if name in linen.MODULE and "flax.linen.Module" in cls.foreign_bases:
        return Partial(Native(linen.MODULE[name]), (instance,))
    base = next((path for path in cls.foreign_bases if path.rpartition(".")[0] in _LAYERS), "")
    if not (maker := base and _modelled(base)):
        return UNSET
    if name == "__init__":
        return Native(lambda run, call: run.store(instance.fields, _BASE, run.call(maker, call)))
    layer = instance.fields.get(_BASE, UNSET)
    children = (one for one in instance.fields.values() if isinstance(one, (Layer, Instance, Items, Unknown)))
    if isinstance(layer, Items) and any(one is not layer for one in children):
        return Unknown(name)  # A `Sequential` also runs the layers that are set on it as fields.
    return layer if layer is UNSET or name in ("forward", "__call__") else method(run, layer, name)


def knows_base(path: str) -> bool:
    return path.endswith(_PLAIN_BASES) or path in _CONTAINERS or transformers.is_config_base(path)


def only_reads(path: str) -> bool:
    """A path that starts with a dot names a method of an object that is not known."""
    package, name = path.partition(".")[0], path.rpartition(".")[2]
    if package == "builtins":
        return path.count(".") == 1 and name not in _WRITERS
    return name in _READING_METHODS or ((package in KNOWN or package in _READERS) and name not in _WRITERS)
