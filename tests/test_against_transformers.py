"""headlint beside the real library. scripts/compare_with_transformers.py covers every family."""

import json

import pytest

transformers = pytest.importorskip("transformers")
pytest.importorskip("torch")

import compare_with_transformers  # noqa: E402
import measure_families  # noqa: E402
from families import trial  # noqa: E402
from families.subject import Subject  # noqa: E402

from headlint.geometry import table  # noqa: E402

FAMILIES = [
    "llama",
    "mistral",
    "qwen2",
    "qwen3",
    "gemma2",
    "gpt_neox",
    "stablelm",
    "phi3",
    "gpt2",
    "gptj",
    "bert",
    "t5",
    "bart",
    "falcon",
    "deepseek_v3",
]


@pytest.mark.parametrize("family", FAMILIES)
def test_random_geometries_fail_exactly_when_headlint_gives_an_error(family):
    comparisons = compare_with_transformers.compare(family, edits=25, seed=7)
    assert [one for one in comparisons if one.verdict in ("missed", "false error")] == []
    assert {"caught", "spared"} & {one.verdict for one in comparisons}


@pytest.mark.parametrize("family", ["mistral", "gpt2", "llava"])
def test_the_shipped_table_is_what_the_script_measures(family):
    shipped = json.loads((table.FOLDER / f"transformers-{table.releases()[0]}.json").read_bytes())
    assert shipped["@version"] == transformers.__version__
    _, entry, _ = measure_families.measure_one(None, (family, transformers.CONFIG_MAPPING[family]))
    assert json.loads(json.dumps(entry)) == shipped[family]


def test_a_measured_family_leaves_no_probe_unexplained():
    assert measure_families.measure(Subject(transformers.StableLmConfig))[1] == []


@pytest.mark.parametrize("family", ["llama", "gemma2", "qwen3_next"])
def test_kv_bytes_match_a_real_cache(project, family):
    import torch

    config = {"model_type": family, "hidden_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
    config |= {"head_dim": 32, "num_hidden_layers": 4, "intermediate_size": 16, "vocab_size": 300}
    config |= {"num_experts": 2, "num_experts_per_tok": 1}
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(**config))
    cache = model(torch.zeros(1, 7, dtype=torch.long), use_cache=True).past_key_values
    real = sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.layers if hasattr(layer, "keys"))
    project.write("config.json", config)
    assert project.attention("--context", "7", "--kv-dtype", "fp32")[0]["kv_bytes_at_context"] == real


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_transformers_really_refuses_a_byte_order_mark(project, encoding):
    project.write("config.json", '{"model_type": "llama"}'.encode(encoding))
    with pytest.raises(OSError, match="not a valid JSON"):
        transformers.AutoConfig.from_pretrained(project.root)
    assert [finding["rule"] for finding in project.findings()] == ["unloadable-encoding"]


@pytest.mark.parametrize("family", ["phi3", "llama"])
@pytest.mark.parametrize(("heads", "expected"), [(32, []), (24, [("error", "rotary-factors")])])
def test_longrope_factors_must_match_the_head(project, family, heads, expected):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 48, "long_factor": [2.0] * 48}
    config = {"model_type": family, "hidden_size": 3072, "num_attention_heads": heads}
    config |= {"num_hidden_layers": 1, "rope_scaling": rope}
    project.write("config.json", config)
    assert trial.run(config).runs == (not expected)
    assert [(one["severity"], one["rule"]) for one in project.loud()] == expected


def test_no_key_that_transformers_saves_is_called_wrong(project):
    """Except a null that its model then crashes on, as a few class defaults have."""
    irregular = ["swin", "hiera", "lxmert", "llava", "gemma3"]
    for name in compare_with_transformers.runnable_families() + irregular:
        transformers.CONFIG_MAPPING[name]().save_pretrained(project.root / name)
    found = project.findings("--select", "ignored-key,conflicting-keys,per-layer-length,invalid-value")
    for one in found:
        assert "is null" in one["message"]
        assert not trial.run(json.loads((project.root / one["path"]).read_bytes())).runs
    assert "ministral/config.json" in [one["path"] for one in found]
