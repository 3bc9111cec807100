"""One grouped attention layer in the styles of four libraries, each with slips that can be put into it."""

TORCH = """\
import math

import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.hidden_size = config.hidden_size
        self.num_heads = config.num_attention_heads
        self.num_kv_heads = config.num_key_value_heads
        self.head_dim = config.head_dim
        self.q_proj = nn.Linear(self.hidden_size, self.num_heads * self.head_dim)
        self.k_proj = nn.Linear(self.hidden_size, self.num_kv_heads * self.head_dim)
        self.v_proj = nn.Linear(self.hidden_size, self.num_kv_heads * self.head_dim)
        self.o_proj = nn.Linear(self.num_heads * self.head_dim, self.hidden_size)

    def forward(self, states):
        batch, length, _ = states.shape
        query = self.q_proj(states).view(batch, length, self.num_heads, self.head_dim).transpose(1, 2)
        key = self.k_proj(states).view(batch, length, self.num_kv_heads, self.head_dim).transpose(1, 2)
        value = self.v_proj(states).view(batch, length, self.num_kv_heads, self.head_dim).transpose(1, 2)
        key = key.repeat_interleave(self.num_heads // self.num_kv_heads, dim=1)
        value = value.repeat_interleave(self.num_heads // self.num_kv_heads, dim=1)
        scores = query @ key.transpose(-2, -1) / math.sqrt(self.head_dim)
        mixed = torch.softmax(scores, dim=-1) @ value
        merged = mixed.transpose(1, 2).reshape(batch, length, self.num_heads * self.head_dim)
        return self.o_proj(merged)
"""

EINOPS = """\
import torch
from einops import rearrange, repeat
from torch import nn


class Attention(nn.Module):
    def __init__(self, config):
        super().__init__()
        width = config.hidden_size
        self.heads = config.num_attention_heads
        self.kv_heads = config.num_key_value_heads
        self.dim_head = config.head_dim
        self.scale = self.dim_head**-0.5
        self.to_q = nn.Linear(width, self.heads * self.dim_head)
        self.to_kv = nn.Linear(width, 2 * self.kv_heads * self.dim_head)
        self.to_out = nn.Linear(self.heads * self.dim_head, width)

    def forward(self, tokens):
        query = rearrange(self.to_q(tokens), "b n (h d) -> b h n d", h=self.heads)
        pair = rearrange(self.to_kv(tokens), "b n (h d) -> b h n d", h=self.kv_heads)
        key, value = repeat(pair, "b h n d -> b (h g) n d", g=self.heads // self.kv_heads).chunk(2, dim=-1)
        scores = torch.einsum("bhid,bhjd->bhij", query, key) * self.scale
        mixed = torch.einsum("bhij,bhjd->bhid", scores.softmax(dim=-1), value)
        merged = rearrange(mixed, "b h n d -> b n (h d)")
        return self.to_out(merged)
"""

FLAX = """\
import jax
import jax.numpy as jnp
from flax import nnx


class Attention(nnx.Module):
    def __init__(self, config, rngs):
        self.features = config.hidden_size
        self.num_heads = config.num_attention_heads
        self.num_kv_heads = config.num_key_value_heads
        self.head_dim = config.head_dim
        self.wq = nnx.Linear(self.features, self.num_heads * self.head_dim, rngs=rngs)
        self.wk = nnx.Linear(self.features, self.num_kv_heads * self.head_dim, rngs=rngs)
        self.wv = nnx.Linear(self.features, self.num_kv_heads * self.head_dim, rngs=rngs)
        self.wo = nnx.Linear(self.num_heads * self.head_dim, self.features, rngs=rngs)

    def __call__(self, inputs):
        query = self.wq(inputs).reshape(*inputs.shape[:-1], self.num_heads, self.head_dim)
        key = self.wk(inputs).reshape(*inputs.shape[:-1], self.num_kv_heads, self.head_dim)
        value = self.wv(inputs).reshape(*inputs.shape[:-1], self.num_kv_heads, self.head_dim)
        key = jnp.repeat(key, self.num_heads // self.num_kv_heads, axis=-2)
        value = jnp.repeat(value, self.num_heads // self.num_kv_heads, axis=-2)
        scores = jnp.einsum("...qhd,...khd->...hqk", query, key) / jnp.sqrt(self.head_dim)
        mixed = jnp.einsum("...hqk,...khd->...qhd", jax.nn.softmax(scores), value)
        merged = mixed.reshape(*mixed.shape[:-2], self.num_heads * self.head_dim)
        return self.wo(merged)
"""

MLX = """\
import mlx.core as mx
import mlx.nn as nn


class Attention(nn.Module):
    def __init__(self, config):
        super().__init__()
        width = config.hidden_size
        self.n_heads = config.num_attention_heads
        self.n_kv_heads = config.num_key_value_heads
        head_dim = config.head_dim
        self.scale = head_dim**-0.5
        self.q_proj = nn.Linear(width, self.n_heads * head_dim)
        self.k_proj = nn.Linear(width, self.n_kv_heads * head_dim)
        self.v_proj = nn.Linear(width, self.n_kv_heads * head_dim)
        self.o_proj = nn.Linear(self.n_heads * head_dim, width)

    def __call__(self, states):
        batch, length, _ = states.shape
        queries = self.q_proj(states).reshape(batch, length, self.n_heads, -1).transpose(0, 2, 1, 3)
        keys = self.k_proj(states).reshape(batch, length, self.n_kv_heads, -1).transpose(0, 2, 1, 3)
        values = self.v_proj(states).reshape(batch, length, self.n_kv_heads, -1).transpose(0, 2, 1, 3)
        mixed = mx.fast.scaled_dot_product_attention(queries, keys, values, scale=self.scale)
        merged = mixed.transpose(0, 2, 1, 3).reshape(batch, length, -1)
        return self.o_proj(merged)
"""

STYLES = {"torch": TORCH, "einops": EINOPS, "flax": FLAX, "mlx": MLX}

DERIVED = ("config.head_dim", "config.hidden_size // config.num_attention_heads", "derived-head-dim")
WIDTH, KV, SCALE = "attention-width-as-hidden", "kv-sized-by-query-heads", "softmax-scale"
# The right text, what takes the place of its first occurrence, and the rule that finds that.
SLIPS = {
    "torch": [
        DERIVED,
        ("length, self.num_heads * self.head_dim)", "length, self.hidden_size)", WIDTH),
        ("self.num_kv_heads * self.head_dim", "self.num_heads * self.head_dim", KV),
        ("sqrt(self.head_dim)", "sqrt(self.hidden_size)", SCALE),
    ],
    "einops": [
        DERIVED,
        ("Linear(self.heads * self.dim_head,", "Linear(width,", WIDTH),
        ("2 * self.kv_heads", "2 * self.heads", KV),
        ("self.dim_head**", "width**", SCALE),
    ],
    "flax": [
        DERIVED,
        ("[:-2], self.num_heads * self.head_dim)", "[:-2], self.features)", WIDTH),
        ("[:-1], self.num_kv_heads", "[:-1], self.num_heads", KV),
        ("sqrt(self.head_dim)", "sqrt(self.num_heads)", SCALE),
    ],
    "mlx": [
        DERIVED,
        ("Linear(self.n_heads * head_dim,", "Linear(width,", WIDTH),
        ("self.n_kv_heads * head_dim", "self.n_heads * head_dim", KV),
        ("head_dim**", "width**", SCALE),
    ],
}
