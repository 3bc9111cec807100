"""The layers that most decoders of transformers share, as far as their shapes go.

The interpreter reads this file, and tests hold the result against the real classes. It is never imported.
Fields that only older releases have are here too, since subclasses written for those use them.
"""

import torch
from torch import nn


def rotate_half(x):
    half = x.shape[-1] // 2
    return torch.cat((-x[..., half:], x[..., :half]), dim=-1)


def apply_rotary_pos_emb(q, k, cos, sin, position_ids=None, unsqueeze_dim=1):
    return q, k


def repeat_kv(hidden_states, n_rep):
    return hidden_states.repeat_interleave(n_rep, dim=-3)


def eager_attention_forward(module, query, key, value, attention_mask=None, scaling=1.0, **rest):
    groups = module.num_key_value_groups
    weights = (query @ repeat_kv(key, groups).mT * scaling).softmax(-1)
    return (weights @ repeat_kv(value, groups)).transpose(1, 2), weights


class RMSNorm(nn.Module):
    def __init__(self, hidden_size, eps=1e-6):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(hidden_size))

    def forward(self, hidden_states):
        return hidden_states * self.weight


class Attention(nn.Module):
    def __init__(self, config, layer_idx=None, **rest):
        super().__init__()
        self.config, self.layer_idx = config, layer_idx
        self.hidden_size = config.hidden_size
        self.num_heads = config.num_attention_heads
        self.num_key_value_heads = config.num_key_value_heads
        self.num_key_value_groups = self.num_heads // self.num_key_value_heads
        self.head_dim = getattr(config, "head_dim", None) or self.hidden_size // self.num_heads
        self.scaling = self.head_dim**-0.5
        self.o_proj = nn.Linear(self.num_heads * self.head_dim, self.hidden_size, bias=False)
        self._make_inputs(self.num_heads * self.head_dim, self.num_key_value_heads * self.head_dim)

    def _make_inputs(self, queries, keys):
        self.q_proj = nn.Linear(self.hidden_size, queries, bias=False)
        self.k_proj = nn.Linear(self.hidden_size, keys, bias=False)
        self.v_proj = nn.Linear(self.hidden_size, keys, bias=False)

    def _cut(self, states):
        return states.unflatten(-1, (-1, self.head_dim)).transpose(1, 2)

    def _inputs(self, x):
        return self._cut(self.q_proj(x)), self._cut(self.k_proj(x)), self._cut(self.v_proj(x))

    def forward(self, hidden_states, *more, **rest):
        mixed, weights = eager_attention_forward(self, *self._inputs(hidden_states), scaling=self.scaling)
        return self.o_proj(mixed.flatten(-2)), weights


class NormedAttention(Attention):
    def _make_inputs(self, queries, keys):
        super()._make_inputs(queries, keys)
        self.q_norm, self.k_norm = RMSNorm(self.head_dim), RMSNorm(self.head_dim)

    def _inputs(self, x):
        queries, keys, values = super()._inputs(x)
        return self.q_norm(queries), self.k_norm(keys), values


class Gemma2Attention(Attention):
    def __init__(self, config, layer_idx=None, **rest):
        super().__init__(config, layer_idx)
        self.scaling = config.query_pre_attn_scalar**-0.5


class Gemma3Attention(Gemma2Attention, NormedAttention):
    pass


class GraniteAttention(Attention):
    def __init__(self, config, layer_idx=None, **rest):
        super().__init__(config, layer_idx)
        self.scaling = config.attention_multiplier


class FusedAttention(Attention):
    def _make_inputs(self, queries, keys):
        self._parts = [queries, keys, keys]
        self.qkv_proj = nn.Linear(self.hidden_size, queries + 2 * keys, bias=False)

    def _inputs(self, x):
        return [self._cut(part) for part in self.qkv_proj(x).split(self._parts, dim=-1)]


class DecoderLayer(nn.Module):
    def __init__(self, config, layer_idx=None):
        super().__init__()
        self.hidden_size = config.hidden_size


class PreTrainedModel(nn.Module):
    def __init__(self, config, *more, **rest):
        super().__init__()
        self.config = config


class Model(PreTrainedModel):
    pass


class ForCausalLM(PreTrainedModel):
    pass
