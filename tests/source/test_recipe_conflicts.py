"""Code that fails only with the numbers of a recipe is reported exactly when PyTorch fails."""

import pytest
from source_cases import outcome, write

CODE = """
import torch.nn.functional as F
from torch import nn

class Attention(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.heads, self.size = config.n_head, config.n_embd // config.n_head
        self.groups = {groups}
        self.all = nn.Linear(config.n_embd, (self.heads + 2 * self.groups) * self.size)
        self.out = nn.Linear({merged}, config.n_embd)

    def forward(self, x):
        batch, tokens, _ = x.shape
        qkv = self.all(x).view(batch, tokens, self.heads + 2 * self.groups, self.size).transpose(1, 2)
        q, rest = qkv[:, : self.heads], qkv[:, self.heads :]
        k, v = rest[:, : self.groups], rest[:, self.groups :]
        mixed = F.scaled_dot_product_attention(q, k, v, enable_gqa=True)
        return self.out(mixed.transpose(1, 2).reshape(batch, tokens, self.heads * self.size))
"""
RUN = """
import types, torch, attention
attention.Attention(types.SimpleNamespace(n_embd=96, n_head={heads}))(torch.ones(2, 5, 96))
"""


@pytest.mark.parametrize("heads", [6, 8])
@pytest.mark.parametrize(
    ("groups", "merged"), [(2, "config.n_embd"), (3, "config.n_embd"), (2, "16 * self.heads"), (2, "64")]
)
def test_a_conflict_is_reported_at_the_recipe(project, heads, groups, merged):
    code = CODE.format(groups=groups, merged=merged)
    write(project, {"attention.py": code, "small.yaml": f"model:\n  n_embd: 96\n  n_head: {heads}\n"})
    found = [(one["path"], one["line"]) for one in project.loud()]
    project.write("run.py", RUN.format(heads=heads))
    assert found == [("small.yaml", 3)] * bool(outcome(project, "run.py"))
