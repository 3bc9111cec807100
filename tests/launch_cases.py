"""What the tests of launches share. `# <-` marks a line that must be reported."""

QWEN = {
    "architectures": ["Qwen3ForCausalLM"],
    "model_type": "qwen3",
    "hidden_size": 3584,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "num_hidden_layers": 28,
    "intermediate_size": 18944,
    "vocab_size": 152064,
}
MARK = " # <-"


def check(project, name, text, *flags):
    """Assert that the errors and warnings are on the marked lines, and return them."""
    project.write(name, text.replace(MARK, ""))
    found = project.loud(*flags, name)
    expected = [(name, number) for number, line in enumerate(text.split("\n"), 1) if MARK in line]
    assert [(one["path"], one["line"]) for one in found] == expected, [one["message"] for one in found]
    return found


def notes(project, *arguments):
    return [one["message"] for one in project.findings(*arguments) if one["rule"] == "unchecked-launch"]
