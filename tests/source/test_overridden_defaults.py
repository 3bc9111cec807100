"""A faulty default that a script replaces before it is used is no error, whatever code takes it."""

import subprocess
import sys

import pytest
from source_cases import write

NUMBERS = {"dim": 256, "n_heads": 6, "n_kv_heads": 4}


def lines(form):
    return "".join(form.format(key, value) + "\n" for key, value in NUMBERS.items())


# A config module, and how code names one of its numbers.
CONFIGS = {
    "constants": (lines("{} = {}"), "config.{}".format),
    "capitals": (lines("{} = {}").upper(), lambda key: f"config.{key.upper()}"),
    "instance": ("class Config:\n" + lines("    {} = {}") + "cfg = Config()\n", "config.cfg.{}".format),
    "dict": (f"cfg = {NUMBERS}\n", "config.cfg['{}']".format),
    "attributes": (
        "from yacs.config import CfgNode\ncfg = CfgNode()\n" + lines("cfg.{} = {}"),
        "config.cfg.{}".format,
    ),
}
LAYER = "torch.nn.MultiheadAttention({dim}, {n_heads})"
USERS = {
    "a layer": f"def build():\n    return {LAYER}",
    "a layer that is built on import": f"layer = {LAYER}",
    "a config of transformers": "def build():\n    return transformers.LlamaConfig("
    "hidden_size={dim}, num_attention_heads={n_heads}, num_key_value_heads={n_kv_heads})",
    "an unknown library": "def build():\n    return other.Model("
    "dim={dim}, n_heads={n_heads}, n_kv_heads={n_kv_heads})",
}


def program(form, user, changed, start="if __name__ == '__main__':"):
    config, lookup = CONFIGS[form]
    model = USERS[user].format(**{key: lookup(key) for key in NUMBERS})
    return {
        "config.py": config,
        "model.py": f"import config, other, torch, transformers\n{model}\n",
        "train.py": f"import config\n{start}\n    {lookup(changed)} = 8\n    import model\n",
    }


def has_error(project):
    found = {one["severity"] for one in project.loud()}
    assert found
    return "error" in found


@pytest.mark.parametrize("form", CONFIGS)
@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("changed", ["n_heads", "depth"])
def test_only_an_override_of_the_geometry_spares_a_default(project, form, user, changed):
    write(project, program(form, user, changed))
    assert has_error(project) == (changed == "depth")


@pytest.mark.parametrize("form", CONFIGS)
def test_an_override_outside_a_main_block_counts_too(project, form):
    write(project, program(form, "a layer", "n_heads", start="if True:"))
    assert not has_error(project)


@pytest.mark.parametrize("form", CONFIGS)
def test_a_script_that_keeps_the_default_still_gets_an_error(project, form):
    files = program(form, "a layer that is built on import", "n_heads")
    write(project, files | {"evaluate.py": files["model.py"]})
    assert has_error(project)


SHARED = """from types import SimpleNamespace
log = []
cfg = SimpleNamespace(dim=256, n_heads=6)
"""
NET = """import config
def build():
    import torch
    return torch.nn.MultiheadAttention(config.cfg.dim, config.cfg.n_heads)
"""
# What a script does before it builds the model, and what the config module has for that.
STEPS = {
    "vars": ("vars(cfg).update(n_heads=8)", ""),
    "its dict": ("cfg.__dict__.update(n_heads=8)", ""),
    "an alias": ("same = cfg; same.n_heads = 8", ""),
    "an argument": ("config.tune(cfg)", "def tune(one):\n    one.n_heads = 8\n"),
    "a setter": ("config.use(8)", "def use(count):\n    cfg.n_heads = count\n"),
    "a new global": (
        "config.reset()",
        "def reset():\n    global cfg\n    cfg = SimpleNamespace(**{**vars(cfg), 'n_' + 'heads': 8})\n",
    ),
    "a new object": ("config.cfg = config.SimpleNamespace(dim=256, n_heads=8)", ""),
    "a key that is worked out": ("setattr(cfg, '_'.join(['n', 'heads']), 8)", ""),
    "only reading": ("print(cfg.dim, file=sys.stderr)", ""),
    "another key": ("cfg.depth = 8", ""),
    "another global": ("config.log.append(8)", "def note():\n    log.append(1)\n"),
    "an object of its own": ("mine = config.SimpleNamespace(); mine.n_heads = 8", ""),
    "a field of a layer": ("pass", "class Layer:\n    def __init__(self):\n        self.n_heads = 8\n"),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_default_is_an_error_exactly_if_cpython_keeps_it(project, name):
    step, more = STEPS[name]
    script = f"import sys, config\nfrom config import cfg\ndef prepare():\n    {step}\n"
    write(project, {"config.py": SHARED + more, "model.py": NET, "train.py": script})
    code = "import config, train; train.prepare(); print(config.cfg.n_heads)"
    assert has_error(project) == (int(subprocess.check_output([sys.executable, "-Bc", code])) == 6)


@pytest.mark.parametrize(("key", "is_error"), [("dim", False), ("depth", True)])
def test_a_recipe_that_sets_the_same_key_overrides_a_default(project, key, is_error):
    config = "from yacs.config import CfgNode\ncfg = CfgNode()\ncfg.net = CfgNode()\n" + lines(
        "cfg.net.{} = {}"
    )
    write(project, {"config.py": config, "large.yaml": f"net:\n  {key}: 384\n"})
    assert has_error(project) == is_error


def test_the_function_that_gives_a_default_does_not_override_it(project):
    write(project, {"config.py": "def add_defaults(cfg):\n" + lines("    cfg.net.{} = {}")})
    assert has_error(project)
