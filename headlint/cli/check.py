"""`headlint check`."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from headlint.cli import options
from headlint.core.diagnostic import Diagnostic, Severity
from headlint.core.settings import Settings
from headlint.engine import run as engine

# Each is a module in `headlint.report` with `render(diagnostics, settings) -> str`.
FORMATS = ("full", "concise", "json", "github", "sarif", "rdjson", "gitlab")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument("--output-format", choices=FORMATS, default="full")
    group = parser.add_argument_group("fixes")
    group.add_argument("--fix", action="store_true", help="apply the fixes that change no number in a model")
    group.add_argument("--diff", action="store_true", help="print what --fix would change, and write nothing")
    group.add_argument(
        "--unsafe-fixes", action="store_true", help="let --fix and --diff change weight shapes and outputs"
    )
    options.add_rules(parser)
    options.add_targets(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = options.settings_from(arguments)
    if arguments.fix or arguments.diff:
        return _fix(arguments, settings)
    return _report(engine.check(arguments.paths, settings), arguments, settings)


def status(found: Sequence[Diagnostic], settings: Settings) -> int:
    return int(any(one.severity.reaches(Severity(settings.fail_on)) for one in found))


def _report(found: Sequence[Diagnostic], arguments: argparse.Namespace, settings: Settings) -> int:
    sys.stdout.write(import_module(f"headlint.report.{arguments.output_format}").render(found, settings))
    return status(found, settings)


def _fix(arguments: argparse.Namespace, settings: Settings) -> int:
    """What was done goes to stderr, so that stdout stays a report or a patch."""
    from headlint.core.text import printable
    from headlint.engine import rounds
    from headlint.report import diff
    from headlint.report.terminal import counted

    outcome = rounds.fix(
        lambda workspace: engine.check(arguments.paths, settings, workspace),
        unsafe=arguments.unsafe_fixes,
        write=not arguments.diff,
    )
    for path, draft in outcome.drafts.items():
        for title in outcome.titles[path]:
            done = "would fix" if arguments.diff else "fixed"
            print(printable(f"{draft.original.path}: {done}: {title}"), file=sys.stderr)
    for name, why in outcome.refused.items():
        print(printable(f"{name}: not fixed: {why}"), file=sys.stderr)
    if not arguments.diff:
        return _report(outcome.remaining, arguments, settings)
    sys.stdout.writelines(map(diff.unified, outcome.drafts.values()))
    if left := [one for one in outcome.remaining if one.severity is not Severity.NOTE]:
        held_back = 0 if arguments.unsafe_fixes else sum(not one.fix.safe for one in left if one.fix)
        hint = f"; `--unsafe-fixes` would fix {held_back}" if held_back else ""
        print(f"{counted(len(left), 'finding')} would remain{hint}.", file=sys.stderr)
    return 1 if outcome.drafts else status(outcome.remaining, settings)
