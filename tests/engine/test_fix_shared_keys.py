"""A fix to a recipe leaves alone the working programs that take the same key. They are run with torch."""

import sys

import pytest
from source_cases import outcome, write

LAYER = """import torch
def layer(width, heads):
    return torch.nn.MultiheadAttention(width, heads)
"""
LOAD = "import yaml\nfrom pathlib import Path\nfrom model import layer\n"
LOAD += "cfg = yaml.safe_load(Path('base.yaml').read_text())\n"
BUILD = "layer(cfg['d_model'], cfg['n_heads'])"
BASE = "d_model: 64\nn_heads: 6\n"
FAULTY = {"model.py": LAYER, "base.yaml": BASE, "train.py": f"{LOAD}{BUILD}\n"}


def fixed(project):
    assert project.loud()
    project.run("check", "--fix", "--unsafe-fixes")
    return (project.root / "base.yaml").read_text()


def test_the_heads_change_if_nothing_else_takes_them(project):
    write(project, FAULTY | {"large.yaml": "d_model: 54\nn_heads: 6\n"})
    assert fixed(project) == "d_model: 64\nn_heads: 4\n"


@pytest.mark.parametrize(
    "working",
    [
        {"other.py": f"{LOAD}assert layer(54, cfg['n_heads']).head_dim == 9\n"},
        {
            "small.yaml": "d_model: 54\n",
            "other.py": f"{LOAD}cfg.update(yaml.safe_load(Path('small.yaml').read_text()))\n"
            f"assert {BUILD}.head_dim == 9\n",
        },
    ],
    ids=["another script", "an overlay"],
)
def test_the_width_changes_if_a_sound_model_has_the_heads(project, working):
    write(project, FAULTY | working)
    assert outcome(project, "train.py") and not outcome(project, "other.py")
    assert fixed(project) != BASE
    assert not outcome(project, "train.py") and not outcome(project, "other.py")


def test_no_fix_if_code_mends_the_numbers(project):
    fit = "def fit(cfg):\n    while cfg['d_model'] % cfg['n_heads']:\n        cfg['n_heads'] -= 1\n"
    write(project, FAULTY | {"util.py": fit, "train.py": f"{LOAD}import util\nutil.fit(cfg)\n{BUILD}\n"})
    assert not outcome(project, "train.py")
    assert fixed(project) == BASE


def test_no_fix_if_a_preset_may_replace_the_width(project, monkeypatch):
    script = """import argparse, presets
from model import layer
parser = argparse.ArgumentParser()
parser.add_argument("--dim", type=int, default=64)
parser.add_argument("--num_heads", type=int, default=8)
parser.add_argument("--size", default="small")
args = parser.parse_args()
presets.apply(args)
layer(args.dim, args.num_heads)
"""
    presets = "def apply(args):\n    if args.size == 'large':\n        args.dim = 96\n"
    command = "python train.py --size large --num_heads 6\n"
    write(project, {"model.py": LAYER, "presets.py": presets, "train.py": script, "run.sh": command})
    monkeypatch.setattr(sys, "argv", command.split()[1:])
    assert not outcome(project, "train.py")
    project.run("check", "--fix", "--unsafe-fixes")
    assert (project.root / "run.sh").read_text() == command


PARSER = """import argparse
from model import layer
parser = argparse.ArgumentParser()
parser.add_argument("--dim", type=int, default=64)
parser.add_argument("--num_heads", type=int, default=6)
args = parser.parse_args()
layer(args.dim, args.num_heads)
"""


@pytest.mark.parametrize(
    ("flags", "heads"),
    [
        ("--dim 96", 6),
        ("\\\n  --dim=96", 6),
        ('--dim "$1"', 6),
        ("--dim 96 --num_heads 6", 4),
        ("--epochs 96", 4),
    ],
)
def test_a_default_stays_if_a_working_command_takes_it(project, flags, heads):
    write(project, {"model.py": LAYER, "train.py": PARSER, "run.sh": f"python train.py {flags}\n"})
    assert project.run("check", "--fix", "--unsafe-fixes").status == 0
    assert f'"--num_heads", type=int, default={heads})' in (project.root / "train.py").read_text()


def test_a_key_stays_if_a_command_sets_the_other(project):
    write(project, FAULTY | {"run.sh": "python train.py --config base.yaml --d_model 54\n"})
    assert "n_heads: 6" in fixed(project)


def test_no_fix_rests_on_a_default_width_alone(project):
    net = f"{LAYER}class Net:\n    def __init__(self, dim=64, num_heads=8, depth=2):\n"
    net += "        self.body = layer(dim, num_heads)\n"
    write(project, {"model.py": net, "base.yaml": (overlay := "num_heads: 6\ndepth: 4\n")})
    assert fixed(project) == overlay


ODD_FILES = {
    "broken.yaml": "d_model: [\n",
    "list.json": '["d_model"]',
    "deep.json": '{"d_model": ' + "[" * 50_000,
    "deep.toml": "d_model = " + "[" * 50_000,
    "keys.yaml": "1: 2\nnull: d_model\n? [1]\n: 3\n",
    "binary.sh": b"--d_model \xff\xfe\0",
    "long.py": "def f(a):\n    if a: a.d_model\n" + "    elif a: pass\n" * 1500,
}


@pytest.mark.parametrize("name", ODD_FILES)
def test_an_odd_file_that_names_the_key_does_not_stop_a_fix(project, name):
    write(project, {"base.yaml": BASE, name: ODD_FILES[name]})
    (found,) = (one for one in project.loud() if one["path"] == "base.yaml")
    assert found["rule"] == "uneven-head-split" and found["fix"]
