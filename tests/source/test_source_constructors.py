"""The ways in which a layer comes by its numbers and its parts. torch confirms each verdict."""

import pytest
from attention_styles import TORCH
from source_cases import WIDE, outcome

SMALL = "SimpleNamespace(hidden_size=40, num_attention_heads=4, num_key_value_heads=2, head_dim=8)"
USE = f"\n\nfrom types import SimpleNamespace\nAttention({SMALL})(torch.ones(2, 3, 40))\n"


def verdicts(project, code):
    """The errors and warnings, with the text of their lines."""
    project.write("model.py", code)
    return [(one["rule"], code.split("\n")[one["line"] - 1].strip()) for one in project.loud()]


def assert_found(project, code, right, wrong, rule):
    assert verdicts(project, code) == []
    assert outcome(project, "model.py") is None
    [(found, line)] = verdicts(project, code.replace(right, wrong))
    assert (found, wrong in line) == (rule, True)
    assert outcome(project, "model.py")


LINEARS = {
    "empty": "class Dense(nn.Linear):\n    pass",
    "its own defaults": """\
class Dense(nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs, bias=False)""",
    "its own forward": """\
class Dense(nn.Linear):
    def forward(self, x):
        return nn.functional.linear(x, self.weight.to(x.dtype))""",
    "the base's forward": """\
class Dense(nn.Linear):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.gain = 2.0

    def forward(self, x):
        return super().forward(x) * self.gain""",
}


@pytest.mark.parametrize("subclass", LINEARS.values(), ids=LINEARS)
def test_a_subclass_of_linear(project, subclass):
    code = TORCH.replace("nn.Linear", "Dense").replace("class Attention", f"{subclass}\n\n\nclass Attention")
    right, wrong = "Dense(self.num_heads * self.head_dim,", "Dense(self.hidden_size,"
    assert_found(project, code + USE, right, wrong, "attention-width-as-hidden")


def test_a_subclass_that_gives_another_shape_is_not_taken_for_its_base(project):
    subclass = """\
class Gated(nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, 2 * outputs)

    def forward(self, x):
        value, gate = super().forward(x).chunk(2, dim=-1)
        return value * gate.sigmoid()"""
    code = TORCH.replace("nn.Linear", "Gated").replace("class Attention", f"{subclass}\n\n\nclass Attention")
    assert verdicts(project, code + USE) == []
    assert outcome(project, "model.py") is None


@pytest.mark.parametrize(
    "body",
    [
        "pass",
        "def forward(self, x):\n        return super().forward(x.float()).type_as(x)",
        "def forward(self, x):\n        return nn.functional.layer_norm(x, self.normalized_shape)",
    ],
    ids=["empty", "the base's forward", "its own forward"],
)
def test_a_subclass_of_layer_norm(project, body):
    right = "Norm(self.num_kv_heads * self.head_dim)"
    code = (
        TORCH.replace("class Attention", f"class Norm(nn.LayerNorm):\n    {body}\n\n\nclass Attention")
        .replace("        self.o_proj =", f"        self.k_norm = {right}\n        self.o_proj =")
        .replace("self.k_proj(states)", "self.k_norm(self.k_proj(states))")
    )
    wrong = "Norm(self.num_heads * self.head_dim)"
    assert_found(project, code + USE, right, wrong, "kv-sized-by-query-heads")


KEYS = {"hidden_size": 40, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}


def with_numbers(parameters, spelling):
    code = TORCH.replace("(self, config)", f"(self, {parameters})")
    for key, value in KEYS.items():
        code = code.replace(f"config.{key}", spelling.format(key=key, value=value))
    return code


DEFAULTS = {
    "parameters": with_numbers(", ".join(f"{key}={value}" for key, value in KEYS.items()), "{key}"),
    "get": with_numbers("**kwargs", 'kwargs.get("{key}", {value})'),
    "pop": with_numbers("**kwargs", 'kwargs.pop("{key}", {value})'),
}


@pytest.mark.parametrize("code", DEFAULTS.values(), ids=DEFAULTS)
@pytest.mark.parametrize(
    ("right", "wrong", "rule"),
    [
        ("length, self.num_heads * self.head_dim)", "length, self.hidden_size)", "attention-width-as-hidden"),
        (
            "k_proj = nn.Linear(self.hidden_size, self.num_kv_heads",
            "k_proj = nn.Linear(self.hidden_size, self.num_heads",
            "kv-sized-by-query-heads",
        ),
    ],
    ids=["width", "keys"],
)
def test_numbers_that_are_defaults(project, code, right, wrong, rule):
    assert_found(project, code + "\nAttention()(torch.ones(2, 3, 40))\n", right, wrong, rule)
    assert [one["severity"] for one in project.loud()] == ["error"]
    # Nothing shows that anyone leaves them as they are.
    project.write("model.py", code.replace(right, wrong))
    assert [(one["rule"], one["severity"]) for one in project.loud()] == [(rule, "warning")]


QUOTIENT = "self.head_dim = self.hidden_size // self.num_heads"
GUARDS = [
    "if self.head_dim * self.num_heads != self.hidden_size:\n            raise ValueError('uneven')",
    "assert self.head_dim * self.num_heads == self.hidden_size",
]


@pytest.mark.parametrize("guard", ["pass", *GUARDS])
def test_no_fix_leaves_a_guard_below_it_to_raise(project, guard):
    code = TORCH.replace("self.head_dim = config.head_dim", f"{QUOTIENT}\n        {guard}")
    project.write("config.json", WIDE)
    assert verdicts(project, code) == [("derived-head-dim", QUOTIENT)]
    project.run("check", "--fix", "--unsafe-fixes")
    fixed = (project.root / "model.py").read_text()
    assert fixed != code or guard != "pass"
    assert len(project.loud()) == (fixed == code)
    project.write("model.py", fixed + USE)
    assert outcome(project, "model.py") is None


PRESETS = """\
from dataclasses import dataclass


@dataclass
class Sizes:
    n_layer: int = 32
    n_head: int = 32
    dim: int = 4096
    n_local_heads: int = -1
    head_dim: int = 64

    def __post_init__(self):
        if self.n_local_heads == -1:
            self.n_local_heads = self.n_head
        self.head_dim = self.dim // self.n_head

    @classmethod
    def named(cls, name):
        return cls(**PRESETS[name])


PRESETS = {
    "7B": dict(n_layer=32, n_head=32, dim=4096),
    "70B": dict(n_layer=80, n_head=64, dim=8192, n_local_heads=8),
}
"""


def test_inspect_shows_presets_as_their_class_completes_them(project):
    layer = TORCH.replace("(self, config)", "(self, config: Sizes)").replace(
        "config.hidden_size", "config.dim"
    )
    layer = layer.replace("num_attention_heads", "n_head").replace("num_key_value_heads", "n_local_heads")
    project.write("model.py", f"{PRESETS}\n{layer}")
    rows = {row["component"].rpartition(".")[2]: row for row in project.attention()}
    for name, heads, groups, layers in [("7B", 32, 32, 32), ("70B", 64, 8, 80)]:
        row = rows[name]
        assert (row["heads"], row["kv_heads"], row["head_dim"]) == (heads, groups, 128)
        assert row["kv_bytes_per_token"] == 2 * layers * groups * 128 * 2


def test_two_presets_with_the_same_fault_are_each_an_error(project):
    code = (
        "from torch import nn\nclass Net(nn.Module):\n    def __init__(self, decoder_dim, decoder_heads):\n"
    )
    code += "        self.layer = nn.MultiheadAttention(decoder_dim, decoder_heads)\n"
    preset = "def {}():\n    return Net(decoder_dim=520, decoder_heads=16)\n"
    project.write("m.py", code + preset.format("base") + preset.format("large"))
    assert [(one["line"], one["severity"]) for one in project.loud()] == [(6, "error"), (8, "error")]
