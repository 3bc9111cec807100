"""Idioms of converters, adapters, einops, Flax, MLX and Keras, and sound code that looks wrong."""

# ruff: noqa: E501 - A finding is marked on its own line, which cannot be wrapped.

from textwrap import dedent, indent

import pytest
from source_cases import GROUPED, WIDE, cases, found, marked, outcome

KV = "kv-sized-by-query-heads"
MODULE = """\
from einops import rearrange

class Attention(nn.Module):
    def __init__(self, config):
        self.heads, self.groups = config.num_attention_heads, config.num_key_value_heads
        self.head_dim = config.head_dim
        self.q_proj = nn.Linear(config.hidden_size, self.heads * self.head_dim)
        self.k_proj = nn.Linear(config.hidden_size, self.groups * self.head_dim)

    def _split(self, x, n):
        return x.view(1, -1, n, self.head_dim)

    def forward(self, x):
        b, t, _ = x.shape
"""


def method(body):
    return MODULE + indent(body, " " * 8) + "\n"


# `WRONG` marks the slip. With the right expression in its place the code is sound.
SLIPS = {
    "einops": (
        method('return rearrange(self.k_proj(x), "b t (h d) -> b h t d", h=WRONG)'),
        "self.heads",
        "self.groups",
    ),
    "inferred_size": (method("return self.k_proj(x).reshape(b, t, WRONG, -1)"), "self.heads", "self.groups"),
    "shared_helper": (
        method("q = self._split(self.q_proj(x), self.heads)\nk = self._split(self.k_proj(x), WRONG)"),
        "self.heads",
        "self.groups",
    ),
    "cache_class": (
        """
        class KVCache:
            def __init__(self, length, n_heads, head_dim):
                self.k_cache = torch.zeros(1, n_heads, length, head_dim)

        def setup(config):
            return KVCache(2048, WRONG, config.head_dim)
        """,
        "config.num_attention_heads",
        "config.num_key_value_heads",
    ),
    "converter": (
        """
        def permute(w, n_head):
            return w.reshape(n_head, 2, -1, w.shape[-1]).swapaxes(1, 2).reshape(w.shape)

        def convert(config, weights):
            for name, w in weights.items():
                if name.endswith("q_proj.weight"):
                    w = permute(w, config.num_attention_heads)
                if name.endswith("k_proj.weight"):
                    w = permute(w, WRONG)
                save(name, w)
        """,
        "config.num_attention_heads",
        "config.num_key_value_heads",
    ),
    "adapter": (
        """
        class Adapter(nn.Module):
            def __init__(self, config, rank):
                self.heads = config.num_attention_heads
                self.lora_v_A = nn.Linear(config.hidden_size, rank)
                self.lora_v_B = nn.Linear(rank, WRONG)
        """,
        "config.hidden_size",
        'config.num_key_value_heads * (getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads)',
    ),
    "flax": (
        """
        from functools import partial
        import flax.linen as nn

        class Attention(nn.Module):
            config: object

            def setup(self):
                config, dense = self.config, partial(nn.Dense, use_bias=False)
                self.q_proj = dense(config.num_attention_heads * config.head_dim)
                self.k_proj = dense(features=WRONG * config.head_dim)
        """,
        "config.num_attention_heads",
        "config.num_key_value_heads",
    ),
}


@pytest.mark.parametrize(("code", "wrong", "right"), SLIPS.values(), ids=SLIPS)
def test_a_slip_is_found_and_fixed_where_it_was_made(project, code, wrong, right):
    code = dedent(code)
    line = code[: code.index("WRONG")].count("\n") + 1
    assert found(project, code.replace("WRONG", wrong), GROUPED) == {(line, KV)}
    assert project.run("check", "--fix", "--unsafe-fixes").status == 0
    assert (project.root / "model.py").read_text() == code.replace("WRONG", right)
    assert found(project, code.replace("WRONG", right), GROUPED) == set()


def test_a_share_of_the_heads_is_not_rewritten_for_all_its_uses(project):
    code = dedent("""\
        def allocate(config, shards):
            local = config.num_attention_heads // shards
            k_cache = torch.zeros(1, local, 8, config.head_dim)
        """)
    assert found(project, code, GROUPED) == {(2, KV)}
    project.run("check", "--fix", "--unsafe-fixes")
    assert (project.root / "model.py").read_text() == code


@cases(
    repeated_before_the_view=method(
        "return self.k_proj(x).repeat_interleave(self.heads // self.groups, dim=-1).view(b, t, self.heads, self.head_dim)"
    ),
    branch_without_groups="""
        def allocate(config, grouped):
            if grouped:
                k_cache = torch.zeros(1, config.num_key_value_heads, 8, config.head_dim)
            else:
                k_cache = torch.zeros(1, config.num_attention_heads, 8, config.head_dim)
    """,
    scaled_down_later="""
        def memory(config):
            kv_bytes = 2 * config.num_hidden_layers * config.num_attention_heads * config.head_dim
            kv_bytes = kv_bytes * config.num_key_value_heads // config.num_attention_heads
    """,
    named_for_the_query_heads="""
        def compare(config):
            mha_kv_cache = 2 * config.num_hidden_layers * config.num_attention_heads * config.head_dim
            kv_cache_scores = torch.zeros(config.num_hidden_layers, config.num_attention_heads, 8)
    """,
    weights_of_either_kind="""
        def convert(config, name, w):
            if "q_proj" in name or "k_proj" in name:
                w = w.float()
                if "q_proj" in name:
                    w = w.view(config.num_attention_heads, -1)
            if "attn" in name and "k_proj" not in name:
                w = w.view(config.num_attention_heads, -1)
    """,
    quotient_shown_beside_the_size="""
        def describe(config):
            return {"size": config.head_dim, "derived_size": config.hidden_size // config.num_attention_heads}
    """,
    scaled_embeddings="""
        def predict(config, ids):
            heads = config.num_attention_heads
            x = embed(ids) * config.hidden_size**0.5
            return (x @ table).softmax(-1)
    """,
)
def test_sound_code_is_quiet(project, code):
    assert found(project, code, WIDE) == set()


@cases(
    placeholder="""
        @dataclass
        class ModelArgs:
            dim: int = 4096
            n_head: int = 32
            head_dim: int = 64

            def __post_init__(self):
                self.head_dim = self.dim // self.n_head
    """,
    overwritten_argument="""
        @dataclass
        class ModelArgs:
            dim: int = 4096
            n_head: int = 32
            head_dim: int = 64

            def __post_init__(self):
                self.head_dim = self.dim // self.n_head  # <derived-head-dim>

        args = ModelArgs(head_dim=256)
    """,
    expected_to_fail="""
        from torch import nn

        @pytest.mark.xfail(raises=AssertionError)
        def test_uneven():
            nn.MultiheadAttention(10, 3)
    """,
    keras="from keras import layers\nembed_dim = 32\nnum_heads = 3\nlayers.MultiHeadAttention(num_heads, key_dim=embed_dim)",
    graph="from torch_geometric.nn import GATConv\nhidden_dim = 100\nnum_heads = 8\nGATConv(16, hidden_dim, heads=num_heads)",
    twice_the_width="from torch import nn\nHIDDEN_SIZE = 100\nNUM_HEADS = 8\nnn.MultiheadAttention(2 * HIDDEN_SIZE, NUM_HEADS)",
    twice_is_uneven_too="from torch import nn\nHIDDEN_SIZE = 50\nNUM_HEADS = 8  # <uneven-head-split>\nnn.MultiheadAttention(2 * HIDDEN_SIZE, NUM_HEADS)",
    another_width="from torch import nn\nEMBEDDING_DIM = 300\nHIDDEN_DIM = 256\nNUM_HEADS = 8\nnn.MultiheadAttention(HIDDEN_DIM, NUM_HEADS)",
    rounded_first="""
        from torch import nn

        class Encoder(nn.Module):
            def __init__(self, d_model=100, nhead=8):
                self.layer = nn.TransformerEncoderLayer(d_model // nhead * nhead, nhead)
    """,
    flax_fields="""
        import jax, jax.numpy as jnp

        class Attention(nn.Module):
            d_model: int = 512
            num_heads: int = 8

            def __call__(self, x, q, k):
                scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / jnp.sqrt(self.d_model)  # <softmax-scale>
                return jax.nn.softmax(scores)
    """,
)
def test_without_a_config(project, code):
    assert found(project, code) == marked(code)


def test_a_scale_is_reported_once(project):
    code = """\
        class Attention(nn.Module):
            def __init__(self, dim, heads):
                self.qkv = nn.Linear(dim, 3 * dim)
                self.heads, self.scale = heads, dim**-0.5

        layer = Attention(256, 8)
        """
    project.write("model.py", dedent(code))
    assert [(one["rule"], one["severity"]) for one in project.findings()] == [("softmax-scale", "warning")]


def test_a_scale_is_not_fixed_to_a_quotient_that_the_config_overrides(project):
    code = """\
        class Attention(nn.Module):
            def __init__(self, config):
                self.width, self.heads = config.hidden_size, config.num_attention_heads

            def forward(self, x, q, k):
                q = q.view(1, -1, self.heads, x.shape[3]).transpose(1, 2)
                return (q @ k.mT / self.width**0.5).softmax(-1)
        """
    assert found(project, dedent(code), WIDE) == {(7, "softmax-scale")}
    project.run("check", "--fix", "--unsafe-fixes")
    assert (project.root / "model.py").read_text() == dedent(code)


@pytest.mark.parametrize(
    "projection",
    [
        "nn.Sequential(OrderedDict([('act', nn.GELU()), ('out', nn.Linear(64, 32))]))",
        "Stack(64, 32)",
        "filled(64, 32)",
    ],
)
def test_a_sequence_of_layers_that_is_not_all_in_sight(project, projection):
    code = f"""import torch
from collections import OrderedDict
from torch import nn

class Stack(nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)

def filled(inputs, outputs):
    layers = nn.Sequential()
    layers.linear = nn.Linear(inputs, outputs)
    return layers

class Attention(nn.Module):
    def __init__(self, num_heads, head_dim):
        super().__init__()
        self.num_heads, self.head_dim = num_heads, head_dim
        self.inner, self.outer = nn.Linear(32, num_heads * head_dim), {projection}
        self.last = nn.Linear(32, 32)

    def forward(self, x):
        q = self.inner(x).view(2, 3, self.num_heads, self.head_dim).transpose(1, 2)
        mixed = (q @ q.mT).softmax(-1) @ q
        return self.last(self.outer(mixed.transpose(1, 2).reshape(2, 3, self.num_heads * self.head_dim)))

Attention(4, 16)(torch.ones(2, 3, 32))
"""
    assert found(project, code) == set()
    assert outcome(project, "model.py") is None


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_default_that_also_sizes_the_queries_gets_no_fix(project, is_shared):
    queries = '    wq = unpermute(state["layers.0.self_attn.q_proj.weight"])\n' * is_shared
    code = f"""from transformers import AutoModelForCausalLM
def load(path):
    model = AutoModelForCausalLM.from_pretrained(path)
    config, state = model.config, model.state_dict()
    def unpermute(w, n_heads=config.num_attention_heads):
        return w.view(n_heads, 2, -1, config.hidden_size).transpose(1, 2)
{queries}    return unpermute(state["layers.0.self_attn.k_proj.weight"])
"""
    project.write("export.py", code)
    (one,) = project.loud()
    assert (one["rule"], bool(one["fix"])) == ("kv-sized-by-query-heads", not is_shared)
