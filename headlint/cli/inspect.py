"""`headlint inspect`."""

import argparse
import sys

from headlint.cli import options
from headlint.engine import run as engine
from headlint.report.json import dump


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument("--output-format", choices=["json"], default="json")


def run(arguments: argparse.Namespace) -> int:
    found, _ = engine.inspect(arguments.paths, options.settings_from(arguments))
    names = {"hidden_size": "width", "heads": "heads", "kv_heads": "kv_heads", "head_dim": "head_dim"}
    rows = [
        {"path": one.document.file.path, "component": one.component}
        | {name: getattr(getattr(one, field), "value", None) for name, field in names.items()}
        for one in found
    ]
    sys.stdout.write(dump("attention", rows))
    return 0
