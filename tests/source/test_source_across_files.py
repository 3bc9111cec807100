"""What a config or an import means once other files of the project take part."""

import pytest
from source_cases import write

from headlint.source.index import reach
from headlint.workspace.files import Workspace

LAYER = """\
from torch import nn

class Mixer(nn.Module):
    def __init__(self, width=64, n_heads=4, n_kv=2, bias=False, window=8):
        super().__init__()
        self.attention = nn.MultiheadAttention(width, n_heads)

    def forward(self, x):
        return self.attention(x, x, x)
"""
GROUPED = """\
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, width, n_heads, n_kv_heads):
        super().__init__()
        self.h, self.g, self.d = n_heads, n_kv_heads, width // n_heads
        self.q, self.k = nn.Linear(width, width), nn.Linear(width, self.g * self.d)

    def forward(self, x):
        b, t, _ = x.shape
        q = self.q(x).view(b, t, self.h, self.d).transpose(1, 2)
        k = self.k(x).view(b, t, self.g, self.d).transpose(1, 2).repeat_interleave(self.h // self.g, 1)
        return (q @ k.transpose(-1, -2)).softmax(-1) @ k
"""
TINY = "config = {family}Config(hidden_size=8, num_attention_heads=4, num_key_value_heads=2, head_dim=256)\n"


def rules(project, *arguments):
    return [one["rule"] for one in project.findings(*arguments)]


@pytest.mark.parametrize(("more", "expected"), [("", ["uneven-head-split"]), ("layers: [1, 3]\n", [])])
def test_a_layers_default_counts_only_if_it_takes_the_whole_block(project, more, expected):
    block = "n_heads: 6\nn_kv: 6\nbias: true\nwindow: 4\n"
    write(project, {"layer.py": LAYER, "mixer.yaml": block + more})
    assert [one["rule"] for one in project.loud()] == expected


def test_each_run_of_a_sweep_is_judged(project):
    parser = "import hydra\n@hydra.main(config_path='.', config_name='main')\ndef main(cfg): ...\n"
    config = "model:\n  _target_: layer.Mixer\n  width: 64\n  n_heads: 4\n"
    write(project, {"layer.py": LAYER, "train.py": parser, "main.yaml": config})
    project.write("run.sh", "python train.py -m model.n_heads=2,6,8\n")
    assert [(one["rule"], one["column"]) for one in project.loud()] == [("uneven-head-split", 36)]
    many = ",".join(map(str, range(15)))
    project.write("run.sh", f"python train.py -m model.n_heads=2,6,8 seed={many} fold={many}\n")
    assert [(one["rule"], one["column"]) for one in project.loud()] == [("uneven-head-split", 36)]
    project.write("run.sh", "python -m train model.n_heads=2,6,8\n")
    assert project.loud() == []


def test_an_inherited_count_keeps_its_name(project):
    base = "width: 96\nn_heads: 8\nn_kv_heads: 4\n"
    write(project, {"net.py": GROUPED, "base.yaml": base, "six.yaml": "defaults: [base]\nn_heads: 6\n"})
    [finding] = project.loud()
    assert "4 KV heads (set elsewhere)" in finding["message"]
    assert "`n_kv_heads` of" in finding["message"]


@pytest.mark.parametrize("family", ["Gemma", "Olmo2"], ids=["modelled", "not modelled"])
@pytest.mark.parametrize(
    "later",
    ["vars(model.config).update(input())", "table = config.to_dict()\ntable.update(input())"],
    ids=["the config", "a copy"],
)
def test_a_change_after_the_model_is_built_hides_nothing(project, family, later):
    imports = f"from transformers import {family}Config, {family}ForCausalLM\n"
    project.write(
        "tiny.py", f"{imports}{TINY.format(family=family)}model = {family}ForCausalLM(config)\n{later}\n"
    )
    assert rules(project) == ["head-dim-drift"]


def test_a_change_to_a_copy_is_none_to_the_config(project):
    code = "table = LlamaConfig(hidden_size=64, num_attention_heads=4).to_dict()\ntable['hidden_size'] = 50\n"
    project.write("log.py", f"from transformers import LlamaConfig\n{code}")
    assert rules(project) == []
    project.write("log.py", f"from transformers import LlamaConfig\n{code}LlamaConfig(**table)\n")
    assert rules(project) == ["uneven-head-split"]


def test_an_optional_import_that_leads_back_to_its_own_file_ends(project):
    optional = "try:\n    from kernel import mix\nexcept ImportError:\n    mix = None\n"
    user = "from torch import nn\nfrom kernel import mix\nmix(3)\nmix.fast\nnn.MultiheadAttention(100, 8)\n"
    write(project, {"kernel.py": optional, "model.py": user})
    assert rules(project) == ["uneven-head-split"]


def test_a_global_that_a_parameter_hides_starts_nothing(project):
    code = "from torch import nn\nlayer = nn.MultiheadAttention(64, 8)\n"
    code += "def run({name}):\n    return layer(size=3)\n"
    for name, expected in (("layer", [""]), ("other", ["", "run"])):
        path = project.write("model.py", code.format(name=name))
        assert sorted(reach.entry_points(Workspace(), path)) == expected


@pytest.mark.parametrize(
    ("helpers", "expected"),
    [
        ("# The max of any size.\nsize = max(1, 2)\n", ["uneven-head-split"]),
        ("def max(a, b):\n    return b\n", []),
        ("from other import least as max\n", []),
    ],
)
def test_a_star_import_can_hide_a_built_in(project, helpers, expected):
    code = "from torch import nn\nfrom helpers import *\nnn.MultiheadAttention(max(100, 96), 8)\n"
    write(project, {"other.py": "def least(a, b):\n    return b\n", "helpers.py": helpers, "model.py": code})
    assert rules(project) == expected
