"""How many configs that fail in real transformers run after `headlint check --fix --unsafe-fixes`.

CASES is a folder of `NAME/config.json`. Those that already run are not counted.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from families import trial


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, metavar="CASES")
    parser.add_argument("--sample", type=int, default=150, help="failing configs to try (default: 150)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--bar", type=float, default=0.9, help="the share below which the exit status is 1")
    arguments = parser.parse_args()

    cases = sorted(arguments.cases.glob("*/config.json"))
    random.Random(arguments.seed).shuffle(cases)
    with tempfile.TemporaryDirectory() as scratch:
        copies = _failing(cases, arguments.sample, Path(scratch))
        if not copies:
            parser.error(f"no {arguments.cases}/*/config.json fails in transformers")
        command = ["check", "--isolated", "--fix", "--unsafe-fixes", "--smoke", "never", scratch]
        done = subprocess.run([sys.executable, "-m", "headlint", *command], capture_output=True, text=True)
        if done.returncode not in (0, 1):
            sys.exit(done.stderr)
        running = 0
        for case, copy in copies.items():
            outcome = _trial(copy)
            running += outcome.runs
            if not outcome.runs:
                state = "no fix" if copy.read_bytes() == case.read_bytes() else "fixed, and still fails"
                print(f"{case.parent.name}: {state}: {outcome.error}")
    print(f"{running} of {len(copies)} failing configs run after the fix ({running / len(copies):.1%})")
    return int(running < arguments.bar * len(copies))


def _failing(cases: list[Path], most: int, scratch: Path) -> dict[Path, Path]:
    """The first cases that fail, each with a copy under `scratch`."""
    copies: dict[Path, Path] = {}
    for case in cases:
        if len(copies) < most and not _trial(case).runs:
            (scratch / case.parent.name).mkdir()
            copies[case] = Path(shutil.copyfile(case, scratch / case.parent.name / case.name))
    return copies


def _trial(config: Path) -> trial.Outcome:
    return trial.run(json.loads(config.read_bytes()))


if __name__ == "__main__":
    sys.exit(main())
