"""`headlint rule`."""

import argparse

from headlint.cli import options
from headlint.core.errors import UsageError, unknown_name
from headlint.engine import registry
from headlint.report.explanation import explain
from headlint.report.terminal import paint


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="the rule to explain")
    options.add_settings(parser)
    options.add_no_plugins(parser)


def run(arguments: argparse.Namespace) -> int:
    rules = registry.known(options.settings_from(arguments))
    if arguments.id is None:
        width = max(map(len, rules))
        for rule in rules.values():
            print(f"{rule.id:{width}}  {paint(f'{rule.severity:7}', rule.severity)}  {rule.summary}")
    elif arguments.id in rules:
        print(explain(rules[arguments.id]), end="")
    else:
        raise UsageError(unknown_name("rule", arguments.id, rules))
    return 0
