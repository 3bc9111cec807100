"""A rule's explanation in Markdown, for the terminal and for docs/rules/."""

from pathlib import PurePath

from headlint.engine.rule import Rule

_LANGUAGES = {".py": "python", ".yml": "yaml"}


def explain(rule: Rule) -> str:
    parts = [f"# {rule.id} ({rule.severity})", rule.explanation.strip()]
    for heading, found in (("Reported", True), ("Not reported", False)):
        if examples := [example for example in rule.examples if example.found == found]:
            parts.append(f"## {heading}")
        for example in examples:
            suffix = PurePath(example.name).suffix
            text = example.text.strip().replace("\ufeff", "<BOM>")
            parts.append(f"```{_LANGUAGES.get(suffix, suffix[1:])}\n{text}\n```")
    return "\n\n".join(parts) + "\n"
