"""`headlint check`."""

import argparse
import sys
from importlib import import_module

from headlint.cli import options
from headlint.engine import run as engine
from headlint.engine.diagnostic import Severity

# Each is a module in `headlint.report` with `render(diagnostics, settings) -> str`.
FORMATS = ("full", "concise", "json")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument("--output-format", choices=FORMATS, default="full")
    options.add_rules(parser)
    options.add_targets(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = options.settings_from(arguments)
    found = engine.check(arguments.paths, settings)
    sys.stdout.write(import_module(f"headlint.report.{arguments.output_format}").render(found, settings))
    return int(any(one.severity.reaches(Severity(settings.fail_on)) for one in found))
