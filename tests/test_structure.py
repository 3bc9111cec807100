"""Promises about the code itself, which import-linter cannot hold."""

import ast
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from headlint.engine import registry
from headlint.engine.notices import NOTICES

ROOT = Path(__file__).parent.parent
PACKAGE = sorted((ROOT / "headlint").rglob("*.py"))
PYTHONS_OWN = {name for kind in (str, int, float, list, dict, set, UnicodeEncodeError) for name in dir(kind)}


def nodes(file, kind):
    return [node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, kind)]


def test_no_two_classes_share_a_name():
    # The stubs stand for other libraries' classes, and are never imported.
    files = [file for file in PACKAGE if file.parent.name != "stubs"]
    names = Counter(node.name for file in files for node in nodes(file, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_package_names_no_rule():
    ids = registry.built_in().keys() - {notice.id for notice in NOTICES}
    named = [
        (file.name, node.value) for file in PACKAGE for node in nodes(file, ast.Constant) if node.value in ids
    ]
    assert named == []


def documented():
    page = (ROOT / "docs/writing-a-rule.md").read_text(encoding="utf-8")
    prose = re.sub(r"```.*?```", "", page, flags=re.DOTALL)
    return {word for code in re.findall(r"`([^`]+)`", prose) for word in re.findall(r"\w+", code)}


def is_about_code(file):
    return any(node.arg == "on" and ast.unparse(node.value) == "Site" for node in nodes(file, ast.keyword))


@pytest.mark.parametrize(
    "file",
    [file for file in sorted((ROOT / "rules").glob("*.py")) if not is_about_code(file)],
    ids=lambda file: file.stem,
)
def test_a_config_rule_uses_only_what_is_documented(file):
    imports = [
        node
        for node in nodes(file, ast.ImportFrom)
        if node.module.split(".")[0] not in sys.stdlib_module_names
    ]
    assert {node.module for node in imports} == {"headlint.api"}
    used = {node.attr for node in nodes(file, ast.Attribute)} - PYTHONS_OWN
    used |= {alias.name for node in imports for alias in node.names}
    assert used - documented() == set()
