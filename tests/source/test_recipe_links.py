"""Numbers give an error only in code that really gets them. Each program is run with torch."""

import sys

import pytest
from source_cases import outcome, write

LAYER = """import torch
def layer(dim, num_heads):
    return torch.nn.MultiheadAttention(dim, num_heads)
"""
START = "import argparse\nfrom model import layer\n"
END = "args = parser.parse_args()\nlayer(args.dim, args.num_heads)\n"


def flags(parser, width, heads):
    defaults = {"dim": width, "num_heads": heads}
    return "".join(
        f"{parser}.add_argument('--{key}', type=int, default={one})\n" for key, one in defaults.items()
    )


def agrees_with_torch(project, monkeypatch, files, words=""):
    """Return whether the program fails, after checking that it gets an error exactly then."""
    write(project, {"model.py": LAYER, "run.sh": f"python train.py {words}\n", **files})
    monkeypatch.setattr(sys, "argv", ["train.py", *words.split()])
    fails = bool(outcome(project, "train.py"))
    assert any(one["severity"] == "error" for one in project.loud()) == fails
    return fails


@pytest.mark.parametrize(("width", "fails"), [(96, False), (64, True)])
def test_subcommands_have_their_own_defaults(project, monkeypatch, width, fails):
    script = f"{START}parser = argparse.ArgumentParser()\ncommands = parser.add_subparsers()\n"
    for name, own in (("big", width), ("small", 64)):
        script += f"{name} = commands.add_parser('{name}')\n{flags(name, own, 8)}"
    assert agrees_with_torch(project, monkeypatch, {"train.py": script + END}, "big --num_heads 6") == fails


@pytest.mark.parametrize(("first", "fails"), [("@wide.args", False), ("", True)])
def test_a_file_of_arguments_may_set_the_width(project, monkeypatch, first, fails):
    script = (
        f"{START}parser = argparse.ArgumentParser(fromfile_prefix_chars='@')\n{flags('parser', 64, 8)}{END}"
    )
    files = {"train.py": script, "wide.args": "--dim\n96\n"}
    assert agrees_with_torch(project, monkeypatch, files, f"{first} --num_heads 6") == fails


@pytest.mark.parametrize(("module", "fails"), [("settings", False), ("base", True)])
def test_one_module_does_not_stand_for_another(project, monkeypatch, module, fails):
    files = {
        "base.py": "DIM = 100\nHEADS = 8\n",
        "settings.py": "from base import *\nHEADS = 4\n",
        "train.py": f"{START}import {module} as S\nlayer(S.DIM, S.HEADS)\n",
    }
    assert agrees_with_torch(project, monkeypatch, files) == fails


@pytest.mark.parametrize(("choice", "fails"), [("Mlp", False), ("Former", True)])
def test_a_recipe_may_choose_another_class_of_the_file(project, monkeypatch, choice, fails):
    nets = """import torch
from model import layer
class Former:
    def __init__(self, cfg):
        self.body = layer(cfg["d_model"], cfg["n_heads"])
class Mlp:
    def __init__(self, cfg):
        self.body = torch.nn.Linear(cfg["d_model"], 1)
"""
    script = "import nets, pathlib, yaml\ncfg = yaml.safe_load(pathlib.Path('a.yaml').read_text())\n"
    files = {
        "nets.py": nets,
        "a.yaml": f"arch: {choice}\nd_model: 100\nn_heads: 8\n",
        "train.py": f"{script}getattr(nets, cfg['arch'])(cfg)\n",
    }
    assert agrees_with_torch(project, monkeypatch, files) == fails


@pytest.mark.parametrize(("passed", "severity"), [("--dim 96", "warning"), ("--epochs 96", "error")])
def test_the_caller_of_a_wrapper_may_set_the_width(project, passed, severity):
    files = {
        "model.py": LAYER,
        "train.py": f"{START}parser = argparse.ArgumentParser()\n{flags('parser', 64, 8)}{END}",
        "wrapper.sh": 'python train.py --num_heads 6 "$@"\n',
        "run.sh": f"bash wrapper.sh {passed}\n",
    }
    write(project, files)
    assert [one["severity"] for one in project.loud()] == [severity]
