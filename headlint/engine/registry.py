"""Loads the built-in rules and the plugins, all in the same way."""

from __future__ import annotations

import importlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType

from headlint.core import bundled
from headlint.core.errors import UsageError, unknown_name
from headlint.core.settings import Settings
from headlint.engine.notices import NOTICES
from headlint.engine.rule import Check, Rule


@cache
def built_in() -> dict[str, Rule]:
    found = [rule for module in _modules_at(bundled.RULES) for rule in _rules_in(module)]
    return {rule.id: rule for rule in sorted([*found, *NOTICES], key=lambda rule: rule.id)}


def known(settings: Settings) -> dict[str, Rule]:
    rules = dict(built_in())
    for plugin in settings.plugins:
        for rule in _plugin_rules(plugin, settings.root):
            if not re.fullmatch(r"[\w.-]+/[\w.-]+", rule.id):
                raise UsageError(f"plugin `{plugin}`: `{rule.id}` needs a prefix, as in `acme/max-heads`")
            if rule.id in rules:
                raise UsageError(f"plugin `{plugin}`: another rule is already called `{rule.id}`")
            rules[rule.id] = rule
    return rules


def selected(settings: Settings) -> dict[str, Rule]:
    rules = known(settings)
    for name in settings.rules_named():
        # Settings stay valid when their plugins are switched off.
        if name not in rules and not ("/" in name and settings.plugins_off):
            raise UsageError(unknown_name("rule", name, rules))
    # Selecting a few rules must not make an unreadable file pass.
    always = {notice.id for notice in NOTICES}
    wanted = {*settings.select, *always} if settings.select else set(rules)
    return {name: rule for name, rule in rules.items() if name in wanted and name not in settings.ignore}


def is_path(plugin: str) -> bool:
    """As opposed to the name of an installed module."""
    return "/" in plugin or plugin.endswith(".py")


def _plugin_rules(plugin: str, root: Path) -> list[Rule]:
    try:
        modules = list(_modules_at(root / plugin) if is_path(plugin) else _installed(plugin))
    except Exception as error:
        local = isinstance(error, ModuleNotFoundError) and error.name == plugin and (root / plugin).is_dir()
        cause = f"did you mean `./{plugin}`?" if local else f"{type(error).__name__}: {error}"
        raise UsageError(f"plugin `{plugin}` could not be loaded: {cause}") from error
    checks = [rule for module in modules for rule in _rules_in(module)]
    if not checks:
        raise UsageError(f"plugin `{plugin}` defines no rule")
    # A package may import a rule that one of its modules defines.
    return list({rule.checks[0].function: rule for rule in checks}.values())


def _installed(name: str) -> Iterator[ModuleType]:
    import pkgutil

    package = importlib.import_module(name)
    yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if not found.name.startswith("_"):
            yield importlib.import_module(f"{name}.{found.name}")


def _modules_at(path: Path) -> Iterator[ModuleType]:
    for file in sorted(path.glob("[!_.]*.py")) if path.is_dir() else [path]:
        spec = importlib.util.spec_from_file_location(f"headlint_rule_{file.stem}_{abs(hash(file))}", file)
        if spec is None or spec.loader is None:
            raise FileNotFoundError(f"no folder or Python file at {file}")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        yield module


def _rules_in(module: ModuleType) -> Iterator[Rule]:
    by_id: dict[str, list[Check]] = {}
    for member in vars(module).values():
        if isinstance(check := getattr(member, "headlint_check", None), Check):
            by_id.setdefault(check.rule, []).append(check)
    for name, checks in by_id.items():
        explanation = module.__doc__ or checks[0].function.__doc__ or name
        yield Rule(name, checks[0].severity, explanation.lstrip(), checks, getattr(module, "EXAMPLES", ()))
