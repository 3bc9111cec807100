"""Geometry in the data files of projects that no dialect describes."""

import json
import random

import pytest

SPLIT, GROUPS = ("uneven-head-split", "warning"), ("uneven-kv-groups", "error")
# Each is sound with 8 in place of N, and faulty with 7.
FORMS = {
    "table.toml": ("[model]\nd_model = 512\nn_heads = N  # heads\n", SPLIT),
    "tables.toml": ("[[run]]\ndim = 96\nn_heads = 3\n[[run]]\ndim = 512\nn_heads = N\n", SPLIT),
    "dotted.toml": ("model.n_heads = 32\nmodel.n_kv_heads = N\n", GROUPS),
    "inline.toml": ("model = { d_model = 512, n_heads = N }\n", SPLIT),
    "top-list.yaml": ("- {d_model: 96, n_heads: 3}\n- d_model: 512\n  n_heads: N\n", SPLIT),
    "top-list.json": ('[1, {"d_model": 96, "n_heads": 3},\n{"d_model": 512, "n_heads": N}]', SPLIT),
    "list.yaml": ("models:\n  - d_model: 512\n    n_heads: N\n", SPLIT),
    "list.json": (
        '{"models": [{"model_type": "llama", "num_key_value_heads": N, "hidden_size": 4096}]}',
        GROUPS,
    ),
    "comments.json": ('{"url": "a//b,]", /* x */\n"model": {"d_model": 512, // y\n"n_heads": N,},}', SPLIT),
    "quoted.yaml": ('d_model: "512"\nn_heads: "N"\n', SPLIT),
    "quoted-megatron.yaml": ('--hidden-size: 512\n--num-attention-heads: "N"\n', (SPLIT[0], "error")),
    "upper.yaml": ("MODEL:\n  EMBED_DIM: 512\n  NUM_HEADS: N\n", SPLIT),
    "camel.json": ('{"hiddenSize": 512, "numHeads": N}', SPLIT),
    "dotted.yaml": ("a.d_model: 70\nb.d_model: 512\nb.n_heads: N\n", SPLIT),
    "prefix.yaml": ("text_width: 70\nvision_width: 512\nvision_num_heads: N\n", SPLIT),
    "infix.yaml": ("n_text_state: 512\nn_text_head: N\nn_text_layer: 4\n", SPLIT),
    "suffix.yaml": ("hidden_size_for_vit: 512\nnum_attention_heads_for_vit: N\n", SPLIT),
    "halves.yaml": ("d_model: 512\nenc_num_heads: N\n", SPLIT),
    "stages.yaml": ("embed_dims: [64, 512]\nnum_heads: [1, N]\n", SPLIT),
    "doubling.yaml": ("embed_dim: 100\ndepths: [2, 2]\nnum_heads: [5, N]\n", SPLIT),
    "no-width.yaml": ("num_heads: 32\nnum_kv_heads: N\n", GROUPS),
    "ambiguous.yaml": ("emb_dim: 2048\nn_heads: 32\nn_kv_groups: N\n", (GROUPS[0], "warning")),
    "speech.yaml": ("encoder_conf:\n  output_size: 512\n  attention_heads: N\n", SPLIT),
    "speech-decoder.yaml": ("encoder_conf: {output_size: 512}\ndecoder_conf:\n  attention_heads: N\n", SPLIT),
    "target.yaml": ("_target_: elsewhere.Net\nd_model: 512\nn_heads: N\n", SPLIT),
    "opaque-target.yaml": ("_target_: nets.Net\nd_model: 512\nn_heads: N\n", SPLIT),
}
OPAQUE = (
    "import elsewhere\nclass Net:\n def __init__(self, d_model, n_heads):\n  elsewhere.go(d_model, n_heads)\n"
)


def filled(text, count):
    start = text.rindex("N")
    while text[start + 1].isalpha():
        start = text.rindex("N", 0, start)
    return f"{text[:start]}{count}{text[start + 1 :]}", text.count("\n", 0, start) + 1


@pytest.mark.parametrize("name", FORMS)
def test_a_fault_is_found_at_its_line_and_fixed_in_place(project, name):
    text, (rule, severity) = FORMS[name]
    project.write("nets.py", OPAQUE)
    project.write(name, filled(text, 8)[0])
    assert project.loud(name) == []
    faulty, line = filled(text, 7)
    file = project.write(name, faulty)
    assert [(one["rule"], one["severity"], one["line"]) for one in project.loud(name)] == [
        (rule, severity, line)
    ]
    assert project.run("check", "--fix", "--unsafe-fixes", name).status == 0
    assert file.read_text() in [filled(text, count)[0] for count in (4, 5, 8)]


NOT_MODELS = {
    "regression": {"output_size": 1, "num_heads": 4},
    "disk": {"WIDTH": 100, "HEADS": 3},
    "state-space": {"mamba_hidden_size": 100, "mamba_num_heads": 3},
    "other-tower": {"hidden_size": 100, "pooler_num_heads": 3},
    "search-space": {"d_model": [100, 200, 300], "n_heads": [3, 7]},
    "task-head": {"d_model": 100, "decoder_head": "mlp"},
    "head-channels": {"hidden_channels": 100, "num_head_channels": 32, "depth": 2},
    "results": {"rows": [{"d_model": 100, "n_heads": 3}] * 501},
    "tensor-names": {"model_type": "glm4_moe", "architectures": ["Glm4MoeForCausalLM"], "weights": ["a"]},
}


@pytest.mark.parametrize("name", NOT_MODELS)
def test_what_is_no_model_is_not_read(project, name):
    project.write("data.json", NOT_MODELS[name])
    assert project.findings() == []


def test_an_ambiguous_width_is_never_an_error(project):
    project.write("a.yaml", "dim: 3\nnum_heads: 8\n")
    project.write("b.yaml", "d_model: 3\nnum_heads: 8\n")
    assert [one["severity"] for one in project.loud()] == ["warning", "error"]


def test_stages_of_one_width_do_not_double_it(project):
    project.write("net.yaml", "embed_dim: 180\ndepths: [6, 6]\nnum_heads: [6, 6]\n")
    assert len(project.attention("net.yaml")) == 1


def test_one_odd_stage_does_not_double_the_width(project):
    project.write("net.yaml", "embed_dim: 180\ndepths: [6, 6, 6, 6]\nnum_heads: [6, 6, 6, 8]\n")
    assert [one["message"].split(",")[0] for one in project.loud()] == [
        "width 180 does not divide by 8 heads"
    ]


@pytest.mark.parametrize(
    ("name", "keys"), [("config.json", {}), ("small.json", {"model_type": "llama", "hidden_size": 64})]
)
def test_json_that_a_library_loads_is_strict(project, name, keys):
    project.write(name, "// note\n" + json.dumps(keys | {"n_heads": 8}))
    assert [one["rule"] for one in project.loud()] == ["syntax-error"]


@pytest.mark.parametrize(
    ("kernel", "severity"),
    [
        ("", "note"),
        ("use_flash_attn: false", "note"),
        ("use_flash_attn: true", "warning"),
        ("attn: flash", "warning"),
    ],
)
def test_an_odd_head_size_is_a_warning_if_the_recipe_names_flash(project, kernel, severity):
    project.write("net.yaml", f"model: {{d_model: 264, nhead: 12}}\n{kernel}\n")
    assert [(one["rule"], one["severity"]) for one in project.findings()] == [
        ("kernel-unfriendly-head-dim", severity)
    ]


@pytest.mark.parametrize(("name", "severity"), [("smoke_test.yml", "note"), ("latest.yml", "warning")])
def test_a_test_model_may_keep_the_real_head_size(project, name, severity):
    project.write(name, "d_model: 16\nn_heads: 8\nhead_dim: 128\n")
    assert [(one["rule"], one["severity"]) for one in project.findings()] == [("head-dim-drift", severity)]


def test_no_mix_of_keys_and_values_is_a_crash(project):
    keys = "num_heads n_head heads decoder_num_heads vit_n_heads num_kv_heads head_dim attention_head_dim"
    keys += " embed_dim hidden_size dim width decoder_embed_dim depths depth num_layers patch_size model_type"
    values = [0, 1, 3, 6, 96, -2, 2.5, None, True, "8", "x", [], [3, 6], [2, 2], [96, 0], [[1]], ["a", 2], {}]
    draw = random.Random(0)
    project.write("stages.yaml", "depths: [2, 2]\nnum_heads: [3, 6]\n")
    project.write("tower/stages.yaml", "vit_depths: [2, 2]\nvit_n_heads: [3, 6]\n")
    for number in range(600):
        block = {key: draw.choice(values) for key in draw.sample(keys.split(), draw.randint(1, 6))}
        project.write(f"{number}.{draw.choice(['json', 'yaml'])}", block)
    found = project.findings()
    assert len(found) > 20
    assert [one for one in found if one["rule"] == "internal-error" or "stages" in one["path"]] == []
