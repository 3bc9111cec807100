"""The command line: parsing and exit codes only. Each command is a module with `configure` and `run`."""

from __future__ import annotations

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module

from headlint import __version__
from headlint.core.errors import UsageError

_COMMANDS = {
    "check": "report faults in configs, recipes, launches and model source",
    "inspect": "show models side by side: heads, head size and KV cache",
    "smoke": "run each geometry through the flash kernel",
    "review": "post the findings as a GitHub review with suggestions",
    "server": "show the findings in an editor, as a language server",
    "rule": "list the rules, or explain one",
}
_USAGE_WIDTH = 100
_UNWRITABLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF)


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = _parser(argv)
    if sys.stderr is None:  # `print` would send what is meant for it to stdout.
        sys.stderr = io.StringIO()
    if sys.stdout is None:
        print("headlint: standard output is closed", file=sys.stderr)
        return 2
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = parser.parse_args(argv)
        status: int = import_module(f"headlint.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except UsageError as error:
        from headlint.core.text import printable

        print(f"headlint: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        _drop_output()
        return 141
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _UNWRITABLE and not error.filename:
            _drop_output()
            print(f"headlint: cannot write to standard output: {error.strerror}", file=sys.stderr)
            return 2
        from headlint.core.errors import described
        from headlint.core.text import printable

        print(f"headlint: internal error: {printable(described(error))}", file=sys.stderr)
        return 2
    return status


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    """Build only what these arguments need, since a short run is mostly its start."""
    # Asking for the terminal's width imports three compression libraries.
    width = None if {"-h", "--help"}.intersection(argv) else _USAGE_WIDTH
    formatter = partial(argparse.HelpFormatter, width=width)
    parser = argparse.ArgumentParser(
        "headlint", description="Lint the attention-head geometry of models.", formatter_class=formatter
    )
    parser.add_argument("--version", action="version", version=f"headlint {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    chosen = _COMMANDS.keys() & argv[:1]
    for name in chosen or _COMMANDS:
        summary = _COMMANDS[name]
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description, formatter_class=formatter)
        if chosen:
            import_module(f"headlint.cli.{name}").configure(command)
    return parser


def _drop_output() -> None:
    """Python flushes once more as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
