"""The tables of libraries against the libraries: on random shapes, the same result, or both refuse.

Each call is also followed with some of its sizes unknown, and with its leading axes unknown.
A case that starts with "?" need only be right where the library runs it, and may be unknown.
"""

import re
from collections import defaultdict
from functools import cache, partial
from typing import NamedTuple

import pytest
from library_cases import MISCALLED, REFUSED, Draw, Interpreter, Library, fits, is_known, really

from headlint.source.libraries import arrays, einops, kernels, linen, registry

DRAWS = 12
REDUCING = [
    "x, {axis}",
    "x, dim={axis}, keepdim={flag}",
    "x, axis={axis}, keepdims={flag}",
    "x, axis=({axes})",
]
ALLOCATING = ["{n}", "{shape}", "({shape})", "size=({shape})", "shape=({shape})", "?unseen(({shape})), float"]

# Arguments for each operation, which is tried as a method and in every module that has it.
# One library's arguments often mean something else to another, so all are given to all.
OPERATIONS = {
    "float double half bfloat16 cpu detach clone contiguous copy int long bool numpy": ["x"],
    "tanh sigmoid relu gelu silu swish elu mish softplus leaky_relu dropout normalize": ["x"],
    "abs neg negative exp log log1p erf cos sin square sqrt rsqrt reciprocal conj real": ["x"],
    "round floor ceil sign nan_to_num logical_not isnan isinf isfinite stop_gradient": ["x"],
    "tril triu tril_ triu_ requires_grad_ zero_ uniform_ normal_ dim ravel flatten squeeze": ["x"],
    "tensor array asarray as_tensor ascontiguousarray": ["x", "?[x]", "?[x, x]", "?[{n}, {n}]"],
    "zeros_like ones_like empty_like randn_like rand_like": ["x"],
    "dropout": ["x, 0.1, True"],
    "to type astype": ["x, float32"],
    "type_as": ["x, y"],
    "imag": ["?x * 1j"],
    "from_numpy": ["x.numpy()"],
    "Tensor FloatTensor": ["{n}, {shape}"],
    "fill_ clamp clamp_ clamp_min clamp_max full_like": ["x, 1"],
    "clip": ["x, 0, 1"],
    "copy_": ["x, y"],
    "masked_fill masked_fill_": ["x, y.bool(), 0", "?x, twin > 0, 0"],
    "index_copy index_copy_": [
        "x, -1, torch.arange(1), twin[..., :1] + 1",
        "x, 0, torch.arange(1), source=twin[:1] + 1",
    ],
    "scatter_": ["x, -1, x.long() * 0, x + 1"],
    "flip": ["x, ({axis},)"],
    "roll": ["x, {n}, {axis}"],
    "cumsum cumprod": ["x, {axis}", "?x"],
    "softmax log_softmax": ["x, {axis}", "x, axis={axis}"],
    "add sub subtract mul multiply div divide true_divide add_ sub_ mul_ div_": ["x, y", "x, {n}"],
    "maximum minimum pow power polar complex": ["x, y", "x, {n}"],
    "where": ["x, y, twin", "x.bool(), y, 0.0", "x, y.bool(), twin", "?x > 0, y, twin", "?x > 0"],
    "matmul": ["x, m", "x, weight.T", "?x, row", "?row, m"],
    "mm": ["x.reshape(-1, x.shape[-1]), weight.T"],
    "dot": ["x, weight.T", "?x, m", "?row, row"],
    "bmm": ["cube, other_cube"],
    "baddbmm": ["cube[..., :1], cube, other_cube"],
    "outer": ["row, weight[:, 0]", "?x, row"],
    "einsum": [
        "'...ij,...jk->...ik', x, m",
        "'bhqd, bhkd -> bhqk', q, k",
        "'bhqd,bgkd->bhgqk', [q, k]",
        "'...d,ed->...e', x, weight",
        "'bij->jb', cube",
        "?'bij,bjk', cube, other_cube",
    ],
    "linear": ["x, weight", "?x, row"],
    "layer_norm rms_norm": ["x, ({last},)", "x, [{tail}]", "x, row, 1e-5", "x, row, None, 1e-5"],
    "rope": ["q, 2 * {n}, traditional=False, base=1e4, scale=1.0, offset=0"],
    "size": ["x", "x, {axis}"],
    "zeros ones empty randn rand": ALLOCATING,
    "full": ["({shape}), 1.0"],
    "eye": ["{n}", "{n}, {n}"],
    "new_zeros new_ones new_empty": ["x, {shape}", "x, ({shape})"],
    "new_full": ["x, ({shape}), 1.0"],
    "arange": ["{n}", "{n}, 4 + {n}", "0, 4 + {n}, {n}", "0, 4 + {n}, step={n}", "?0, {n}, 0.5"],
    "view reshape": [
        "x, -1",
        "x, {recut}",
        "x, ({recut})",
        "x, (*x.shape[:-1], {cut_last})",
        "x, x.shape[:-2] + (-1,)",
        "?x, unseen(({recut}))",
    ],
    "view": ["?x, int8"],
    "view_as reshape_as": ["x, twin"],
    "unflatten": ["x, {axis}, ({cut})"],
    "flatten": ["x, {axis}", "x, {axis}, {later}", "x, start_dim={axis}", "x, end_axis={axis}"],
    "view_as_complex": ["x.unflatten(-1, (-1, 2))", "x"],
    "view_as_real": ["torch.polar(x, x)"],
    "swapaxes swapdims": ["x, {axis}, {other}"],
    "transpose": ["x, {order}", "x, ({order})", "x, dim0={axis}, dim1={other}", "x, axes=({order})", "x"],
    "permute permute_dims": ["x, {order}", "x, ({order})"],
    "t": ["weight"],
    "moveaxis movedim": ["x, {axis}, {other}", "?x, ({axes}), ({axes})"],
    "unsqueeze expand_dims": ["x, {between}", "x, axis=({axes})"],
    "squeeze": ["x[..., None], -1", "x[None, ..., None], axis=(0, -1)", "?x, {axis}", "?x, axis=({axes})"],
    "sum mean prod amax amin logsumexp var std any all": [*REDUCING, "?x, {axis}, {flag}", "?x"],
    "argmax argmin": REDUCING[:3],
    "max min": ["?x, axis={axis}, keepdims={flag}", "?x, y", "?x"],
    "norm": ["x, dim={axis}, keepdim={flag}", "?x, 2", "?x, 2, {axis}"],
    "unbind unstack": ["x", "x, {axis}", "x, axis={axis}"],
    "chunk": ["x, {n}", "x, {n}, {axis}", "x, chunks={n}, dim={axis}"],
    "split array_split tensor_split": [
        "x, {n}",
        "x, {n}, {axis}",
        "x, [{parts}], dim={axis}",
        "?x, [{cuts}], axis={axis}",
    ],
    "cat concat concatenate": ["[x, z], {axis}", "(x, twin)", "[x, z, x], axis={axis}", "?[x, z], axis=None"],
    "stack": ["[x, twin]", "(x, twin, x), {between}"],
    "expand broadcast_to": ["x, {wider}", "x, ({wider})", "x[..., None], *x.shape[:-1], -1, {n}"],
    "expand_as": ["y, x"],
    "repeat_interleave": ["x, {n}, {axis}", "x, repeats={n}, dim={axis}", "?x, {n}"],
    "repeat": ["x, {times}", "?x, ({times})", "x, {n}, axis={axis}"],
    "tile": ["x, ({times})", "x, ({n},)", "x, {n}"],
    "narrow": ["x, {axis}, {n} - 1, {n}"],
    "select": ["x, {axis}, 0", "?[x > 0], [y]"],
    "index_select": ["x, {axis}, torch.zeros({n}).long()"],
    "gather": ["x, {axis}, (x[..., :1] * 0).long()"],
    "pad": ["?x, (0, {n})", "x, ({n}, 0, 0, {n})", "x, ({pads})"],
}

SYNTAX = [
    *(f"x {sign} y" for sign in "+-*/"),
    *("x @ m", "x ** 2", "-x", "x * 0.5", "x.shape", "x.ndim", "x.T", "x.shape[{axis}]", "?x > y"),
    *["x[{steps}]"] * 8,
    *("x[..., {slice}]", "x[{slice}]", "x[None]", "x[..., None, :]", "?x[[0, 0]]", "?x[..., [0, 0]]"),
    *("?x[x > 0]", "?x[x[..., 0] > 0]", "?x[:, [0], ...]", "?x[0, ..., [0]]", "?x[[0], None]", "?x[True]"),
    *(
        "?x[unseen((0, 0))]",
        "?x[unseen(None)]",
        "?x[unseen(slice(1))]",
        "?x[unseen(...)]",
        "?q[:, unseen(None)]",
    ),
]
PATTERNS = [
    "rearrange(x, '... (h d) -> ... h d', h={n})",
    "rearrange(cube, 'b n (h d) -> (b h) n d', d={n})",
    "rearrange(cube, 'b n (three h d) -> three b h n d', three=2, h={n})",
    "rearrange(cube, 'b n (h d) -> b h n d', h={n}, d={n})",
    "rearrange(q, 'b h n d -> b n (h d)', h={n})",
    "rearrange(x, 'b ... d -> b (...) d')",
    "rearrange(x, 'b ... -> ... b')",
    "rearrange(x, '... d -> (... d)')",
    "rearrange(x, '... n d -> ... 1 d () n')",
    "rearrange(x, '... 1 d -> ... d')",
    "?rearrange([x, x], 'two ... -> ... two')",
    "repeat(k, 'b h n d -> b (h g) n d', g={n})",
    "repeat(x, '... d -> ... (d 2)')",
    "reduce(x, '... (d 2) -> ... d', 'sum')",
    "reduce(q, 'b (g h) n d -> b g d', reduction='mean', h={n})",
    "pack([q, k], 'b h * d')[0]",
    "pack([x, twin[0]], '* d')[0]",
    "pack([cube, cube[:, 0]], 'b * d')[0]",
    "einsum(q, k, 'batch head i dim, batch head j dim -> batch head i j')",
    "einsum(x, weight, '... inner, outer inner -> ... outer')",
]
ONLY_IN = {
    "torch": [
        *("x.mT", "x.data", "torch.polar(x, x).real", "x.transpose({axis}, {other})", "x.max({axis}).values"),
        *("x.numpy().repeat({n}, {axis})", "x.numpy().transpose({order})", "x.size()[:-1]"),
        *("F.pad(x, (0, {n}))", "x.repeat(({times}))", "x.squeeze({axis})"),
        *(f"x.{name}_({{axis}}, {{other}})" for name in ("transpose", "swapaxes", "swapdims")),
        *("weight.t_()", "x.unsqueeze_({between})", "x[None].squeeze_(0)"),
        *("?(x.unsqueeze_({between}), x)", "?(x.clone().transpose_(0, -1), x)"),
        *("?(x.resize_({shape}), x)", "?(x.resize_as_(m), x)"),
        "torch.from_numpy(x.numpy()).repeat({times})",
        "torch.arange(torch.div(4 + {n}, {n}, rounding_mode='floor'))",
        "nn.Linear({last}, {n})(x)",
        "nn.Linear(out_features={n}, in_features={last}).weight",
        "nn.Linear({n}, {n}).in_features, nn.Linear({n}, {n}).out_features",
        "nn.LazyLinear({n})(x)",
        "nn.LayerNorm({last})(x)",
        "F.layer_norm(x, nn.LayerNorm({last}).normalized_shape)",
        "nn.LayerNorm(({last},), elementwise_affine=False)(x)",
        "nn.RMSNorm({last})(x)",
        "nn.Embedding(5, {n})(x.long())",
        "nn.Conv1d(3 + {off}, {n}, 1)(cube).shape[:2]",
        "nn.Conv2d(q.shape[1] + {off}, {n}, 1)(q).shape[:2]",
        "nn.Conv3d(q.shape[1] + {off}, {n}, 1)(q[..., None]).shape[:2]",
        *(f"nn.{name}()(x)" for name in ("Dropout", "Identity", "ReLU", "GELU", "SiLU", "Tanh", "Sigmoid")),
        *(f"nn.{name}()(x)" for name in ("LeakyReLU", "ELU", "Mish", "Softplus", "Hardswish", "Softmax")),
        *("nn.GroupNorm(1, 3)(cube)", "nn.BatchNorm1d(3).eval()(cube)", "nn.InstanceNorm1d(5)(q[:, 0])"),
        *(f"nn.{name}2d(q.shape[1])(q)" for name in ("BatchNorm", "InstanceNorm")),
        "nn.BatchNorm3d(q.shape[1])(q[..., None])",
        *("nn.Parameter(x)", "nn.Buffer(x)", "nn.ParameterList([x, y])[1]"),
        "nn.Sequential(nn.Linear({last}, 4), nn.ReLU(), nn.Linear(4 + {off}, {n}))(x)",
        "nn.ModuleList([nn.Linear({last}, {n}), nn.Linear({last}, {n})])[-1](x)",
        "nn.ModuleDict(dict(one=nn.Linear({last}, {n}))).one(x)",
        "nn.MultiheadAttention({last}, {n})(cube, cube, cube)[0]",
        "nn.TransformerEncoderLayer({last}, {n}, 4)(cube)",
        "nn.TransformerDecoderLayer({last}, {n}, 4)(tgt=cube, memory=cube[:1])",
        "nn.Transformer({last}, {n}, 1, 1, 4)(cube[:1], cube)",
        "F.scaled_dot_product_attention(q, k, k)",
        "F.scaled_dot_product_attention(q, k, k[..., :1], enable_gqa={flag})",
        "flex_attention(q, k, k, enable_gqa={flag})",
        "Rearrange('... (h d) -> ... h d', h={n})(x)",
        "Reduce('... (h d) -> ... h', 'max', h={n})(x)",
        "Reduce('... (h d) -> ... h', reduction='max', d={n})(x)",
    ],
    "numpy": [
        "np.arange(np.maximum({n}, {n}))",
        "np.arange(np.minimum({n}, {n}))",
        "np.full((2, 3), 1).repeat({n}, 1)",
        "np.einsum('ij->ji', weight).repeat({n}, 1)",
        "x[..., np.newaxis]",
        "np.array([x, x])",
        *(f"np.random.{name}({{shape}})" for name in ("randn", "rand")),
        *(f"np.random.{name}(0, 1, ({{shape}}))" for name in ("normal", "uniform")),
        "np.random.default_rng(0).standard_normal(({shape})).repeat({n}, 1)",
        "np.random.RandomState(0).random(size={n})",
        *("?np.random.normal(x)", "?np.random.randn()"),
        "np.split(x, [{cuts}], axis={axis})",
        "x.max({axis}, keepdims={flag})",
    ],
    "jax": [
        "jax.random.normal(jax.random.key(0), ({shape}))",
        "jax.random.uniform(jax.random.key(0), shape=({shape}))",
        "jax.random.truncated_normal(jax.random.key(0), -2, 2, ({shape}))",
        "jax.nn.dot_product_attention(q.swapaxes(1, 2), k.swapaxes(1, 2), k.swapaxes(1, 2))",
    ],
    "flax": [
        # Whether these take fewer keys than queries depends on the release.
        "?linen.dot_product_attention(q.swapaxes(1, 2), k.swapaxes(1, 2), k.swapaxes(1, 2))",
        "nnx.dot_product_attention(q.swapaxes(1, 2), k.swapaxes(1, 2), k.swapaxes(1, 2))",
        "bound(linen.Dense({n}))(x)",
        "bound(linen.DenseGeneral(({n}, {n})))(x)",
        "bound(linen.DenseGeneral(features={n}, axis=(-2, -1)))(x)",
        "?bound(linen.DenseGeneral({n}, axis={axis}))(x)",
        "bound(linen.LayerNorm(1e-5))(x)",
        "bound(linen.RMSNorm())(x)",
        "bound(linen.Embed(5, {n}))(x.astype(int))",
        "bound(linen.Sequential([linen.Dense({n}), linen.relu]))(x)",
        "nnx.Linear({last}, {n}, rngs=nnx.Rngs(0))(x)",
        "nnx.LinearGeneral({last}, ({n}, {n}), rngs=nnx.Rngs(0))(x)",
        "nnx.LinearGeneral(({tail}), {n}, axis=(-2, -1), rngs=nnx.Rngs(0))(x)",
        "nnx.LayerNorm({last}, rngs=nnx.Rngs(0))(x)",
        "nnx.RMSNorm(num_features={last}, rngs=nnx.Rngs(0))(x)",
        "nnx.LayerNorm(3, feature_axes=1, reduction_axes=1, rngs=nnx.Rngs(0))(cube)",
        "nnx.RMSNorm({n}, use_scale=False, rngs=nnx.Rngs(0))(x)",
        "nnx.Param(x)[...]",
        "(nnx.MultiHeadAttention({n}, {last}, rngs=nnx.Rngs(0)), x)[1]",
        "(nnx.MultiHeadAttention({n}, 5, qkv_features={last}, rngs=nnx.Rngs(0)), x)[1]",
        "?(nnx.MultiHeadAttention({n}, 5, 12, rngs=nnx.Rngs(0)), x)[1]",
        *(
            f"(bound(linen.{name}({{n}}, qkv_features={{last}}))(x), x)[1]"
            for name in ("MultiHeadAttention", "MultiHeadDotProductAttention", "SelfAttention")
        ),
        "(Weighted({last}).init(jax.random.key(0), x), x)[1]",
        "(Weighted(size={last}).init_with_output(jax.random.key(0), x=x), x)[1]",
        "(Weighted({last}).apply(dict(), x, rngs=jax.random.key(0), mutable=True), x)[1]",
    ],
    "mlx": [
        *("mx.random.normal(({shape}))", "mx.random.uniform(0, 1, ({shape}))"),
        "nn.Linear({last}, {n})(x)",
        "nn.Linear(input_dims={n}, output_dims={n}).weight",
        "nn.LayerNorm({last})(x)",
        "nn.LayerNorm({last}, 1e-5, False)(x)",
        "nn.RMSNorm({last})(x)",
        "nn.Embedding(5, dims={n})(x.astype(mx.int32))",
        "nn.RoPE(2 * {n})(q)",
        "nn.Sequential(nn.Linear({last}, {n}), nn.GELU())(x)",
        "nn.MultiHeadAttention({last}, {n})(cube, cube, cube)",
        "?nn.MultiHeadAttention({last}, {n}, value_output_dims=5)(cube, cube, cube)",
        "nn.TransformerEncoderLayer({last}, {n})(cube, None)",
        "nn.Transformer({last}, {n}, 1, 1)(cube[:, :1], cube, None, None, None)",
        "mx.fast.scaled_dot_product_attention(q, k, k, scale=1.0)",
    ],
}
WEIGHTED = """
class Weighted(linen.Module):
    size: int

    @linen.compact
    def __call__(self, x):
        return x @ self.param("weight", linen.initializers.zeros, (self.size, 3))
"""
# These need a GPU, a mesh of devices, a tensor of one item, or a package that only wraps a kernel above.
NOT_RUN = {"cuda", "item", "with_sharding_constraint", "memory_efficient_attention"}


def _eagerly(ones, code, variables, inputs):
    return eval(code, variables | {name: ones(shape) for name, shape in inputs.items()})


def _traced(code, variables, inputs):
    """JAX checks shapes without compiling anything. What is no array comes out by the side."""
    jax, results = variables["jax"], []
    abstract = {name: jax.ShapeDtypeStruct(tuple(shape), "float32") for name, shape in inputs.items()}
    jax.eval_shape(lambda tensors: results.append(eval(code, variables | tensors)), abstract)
    return results[0]


def _bound(layer):
    import jax

    return lambda x: layer.init_with_output(jax.random.key(0), x)[0]


def _library(name):
    """With the modules that its functions are in."""
    pytest.importorskip("einops")
    if name == "torch":
        torch = pytest.importorskip("torch")
        imports = """import torch, torch.nn.functional as F
from torch import nn, float32, int8
from torch.nn.attention.flex_attention import flex_attention
from einops.layers.torch import Rearrange, Reduce"""
        return Library(imports, "torch", partial(_eagerly, torch.ones)), ["torch", "F"]
    if name == "numpy":
        ones = pytest.importorskip("numpy").ones
        imports = "import numpy as np\nfrom numpy import float32, int8"
        return Library(imports, "numpy", partial(_eagerly, ones)), ["np"]
    if name == "mlx":
        ones = pytest.importorskip("mlx.core").ones
        imports = "import mlx.core as mx, mlx.nn as nn\nfrom mlx.core import float32, int8"
        return Library(imports, "mlx", partial(_eagerly, ones)), ["mx", "nn", "mx.fast"]
    pytest.importorskip(name)
    imports = "import jax, jax.numpy as jnp\nfrom jax.numpy import float32, int8"
    if name == "jax":
        return Library(imports, "numpy", _traced), ["jnp", "jax.nn", "jax.lax"]
    return Library(f"{imports}\nfrom flax import linen, nnx\n{WEIGHTED}", "numpy", _traced), ["linen", "nnx"]


class Outcome(NamedTuple):
    code: str
    inputs: dict
    real: object
    said: object
    without_sizes: object
    without_axes: object


def _calls(modules, variables, tensor_has):
    """Each function and method that the library has, with each case for it."""
    for names, forms in OPERATIONS.items():
        for name, form in ((name, form) for name in names.split() for form in forms):
            mark, arguments = "?" * form.startswith("?"), form.lstrip("?")
            for module in modules:
                found = getattr(eval(module, variables), name, None)
                is_function = callable(found) and (name.endswith("Tensor") or not isinstance(found, type))
                if is_function and arrays.function(eval(module, variables).__name__, name):
                    yield f"{module}.{name}", f"{mark}{module}.{name}({arguments})"
            if (method := re.fullmatch(r"(\w+(?:\[.*?\])?)(?:, (.*))?", arguments)) and tensor_has(name):
                yield f"x.{name}", f"{mark}{method[1]}.{name}({method[2] or ''})"


@cache
def outcomes(name):
    """By case; and the functions and methods that no case could call."""
    library, modules = _library(name)
    imports = f"{library.imports}\nfrom einops import einsum, pack, rearrange, reduce, repeat\n"
    variables = {"unseen": lambda value: value, "bound": _bound}
    exec(imports, variables)
    interpreter = Interpreter(f"{imports}bound = lambda layer: layer", library.kind)

    def has_method(method):
        return really(library, variables, f"callable(x.{method})", {"x": [1]}) is True

    calls = list(_calls(modules, variables, has_method if name != "flax" else lambda _: False))
    shared = SYNTAX + PATTERNS * (name == "torch") if name != "flax" else []
    found, called = defaultdict(list), set()
    for callee, case in [*calls, *((one, one) for one in shared + ONLY_IN[name])]:
        # A case that is listed again gets other draws, and a new case changes no other's.
        number = len(found[case])
        is_plain = re.fullmatch(r"[\w.]+\(x?\)", case) and "squeeze" not in case
        drawn = []
        for seed in range(2 if is_plain else DRAWS // 2 if "x" in name and name != "mlx" else DRAWS):
            draw = Draw(f"{case} {seed} {number}")
            code = case.lstrip("?").format_map(draw)
            inputs = {key: draw.inputs[key] for key in re.findall(r"\w+", code) if key in draw.inputs}
            if (real := really(library, variables, code, inputs)) != MISCALLED:
                drawn.append((code, inputs, real))
        # Else these are another library's arguments.
        if any(real != REFUSED for *_, real in drawn):
            called.add(callee)
            for code, inputs, real in drawn:
                said = (interpreter.follow(code, inputs, hide) for hide in (None, "sizes", "axes"))
                found[case].append(Outcome(code, inputs, real, *said))
    wanted = {callee for callee, _ in calls} | set(ONLY_IN[name]) | {one for one in shared if one[0] != "?"}
    return found, wanted - called


@pytest.fixture(params=ONLY_IN)
def library(request, monkeypatch):
    if request.param == "torch":
        flex = pytest.importorskip("torch.nn.attention.flex_attention")
        monkeypatch.setattr(flex, "_FLEX_ATTENTION_DISABLE_COMPILE_DEBUG", True)
    return request.param


def first_of_each(library, is_wrong, *, vague_too=False):
    cases = [drawn for case, drawn in outcomes(library)[0].items() if vague_too or not case.startswith("?")]
    wrong = (next(filter(is_wrong, drawn), None) for drawn in cases)
    return "\n".join(str(tuple(one)) for one in wrong if one)


def _runs_short(one):
    """Code is taken to cut an axis of unknown size into no more than it holds."""
    if not isinstance(one.real, list) or not re.search(r"chunk|split", one.code):
        return False
    count = re.search(r"chunk\(.*?(\d)", one.code)
    return len(one.real) < int(count[1]) if count else any(0 in part for part in one.real)


def test_what_runs_is_never_refused_and_never_gets_a_wrong_size(library):
    def is_wrong(one):
        said = one.said, one.without_sizes, one.without_axes
        said = said[:1] if _runs_short(one) else said
        return one.real != REFUSED and not all(fits(each, one.real) for each in said)

    assert not (wrong := first_of_each(library, is_wrong, vague_too=True)), wrong


def test_what_is_refused_gets_no_shape(library):
    def is_wrong(one):
        return one.real == REFUSED != one.said and is_known(one.said)

    assert not (wrong := first_of_each(library, is_wrong)), wrong


def test_what_runs_on_known_shapes_gives_a_known_shape(library):
    def is_wrong(one):
        return one.real != REFUSED and not is_known(one.said)

    assert not (wrong := first_of_each(library, is_wrong)), wrong


def test_most_refusals_are_found_and_most_last_axes_survive_unknown_leading_ones(library):
    every = [one for case, drawn in outcomes(library)[0].items() if case[0] != "?" for one in drawn]
    refused = [one.said == REFUSED for one in every if one.real == REFUSED]
    tensors = [one.without_axes for one in every if isinstance(one.real, tuple) and one.real]
    kept = [bool(said) and is_known(said[-1]) for said in tensors]
    assert sum(refused) >= 0.95 * len(refused) > 0
    assert sum(kept) >= 0.5 * len(kept) > 0


def test_each_function_and_method_of_the_library_is_called(library):
    assert sorted(outcomes(library)[1]) == []


def test_each_entry_of_a_table_has_a_case():
    words = set(
        re.findall(r"\w+", " ".join([*OPERATIONS, *PATTERNS, WEIGHTED, *map(" ".join, ONLY_IN.values())]))
    )
    paths = [*kernels._KERNELS, *(one for one in registry.FUNCTIONS if ".random." in one)]
    listed = {*arrays.OPERATIONS, *registry.MAKERS, *einops.FUNCTIONS, *linen.MODULE}
    listed |= {one.split(".")[-1] for one in paths}
    assert listed - words - NOT_RUN == set()
