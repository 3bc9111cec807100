"""Write docs/rules/ from the same text that `headlint rule` prints."""

from pathlib import Path

from headlint.engine import registry
from headlint.report.explanation import explain

FOLDER = Path(__file__).parent.parent / "docs" / "rules"


def pages() -> dict[str, str]:
    rules = registry.built_in().values()
    index = [
        "# Rules",
        "",
        "The severity is the rule's usual one; its page says when a finding is milder or graver.",
        "`python scripts/write_rule_pages.py` writes these pages from the docstrings in `rules/`.",
        "",
        "| rule | severity | finds |",
        "| --- | --- | --- |",
        *(f"| [{rule.id}]({rule.id}.md) | {rule.severity} | {rule.summary} |" for rule in rules),
    ]
    return {"README.md": "\n".join(index) + "\n", **{f"{rule.id}.md": explain(rule) for rule in rules}}


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for stale in FOLDER.glob("*.md"):
        stale.unlink()
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
