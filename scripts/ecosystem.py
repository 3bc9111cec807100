"""Run two revisions of headlint over a folder of checkouts, and print how the findings changed.

    python scripts/ecosystem.py CHECKOUTS main        # main against the working tree
    python scripts/ecosystem.py CHECKOUTS v1 v2

Each folder in CHECKOUTS is one repository. Exits with 0 if no finding changed, and 1 if any did.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

CHECKOUT = Path(__file__).resolve().parent.parent
# Settings can name plugins, and the code of other people's repositories must not run.
COMMAND = ("-P", "-m", "headlint", "check", "--isolated", "--smoke", "never", "--output-format", "json")

Row = dict[str, Any]


class Run(NamedTuple):
    findings: list[Row]
    seconds: float


def exported(revision: str | None, scratch: Path) -> Path:
    """A folder that holds headlint at `revision`; for None, the working tree."""
    if revision is None:
        return CHECKOUT
    archive = subprocess.run(["git", "-C", CHECKOUT, "archive", revision], stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"git cannot export `{revision}`")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(scratch, filter="data")
    return scratch


def check(headlint: Path, repository: Path) -> Run:
    start = time.perf_counter()
    environment = {**os.environ, "PYTHONPATH": str(headlint)}
    done = subprocess.run(
        [sys.executable, *COMMAND], cwd=repository, env=environment, capture_output=True, text=True
    )
    if not done.stdout:
        sys.exit(f"{repository}: headlint exited with {done.returncode}: {done.stderr.strip()}")
    return Run(json.loads(done.stdout)["findings"], time.perf_counter() - start)


def changes(old: Sequence[Row], new: Sequence[Row]) -> Iterator[tuple[str, Row]]:
    """What happened to each finding that differs. Rewording a message is no change."""
    before, after = ({row["fingerprint"]: row for row in rows} for rows in (old, new))
    yield from ((f"went: {row['severity']}", row) for name, row in before.items() if name not in after)
    for name, row in after.items():
        if name not in before:
            yield f"appeared: {row['severity']}", row
        elif before[name]["severity"] != row["severity"]:
            yield f"{before[name]['severity']} -> {row['severity']}", row


def report(runs: dict[str, tuple[Run, Run]]) -> int:
    by_rule: dict[str, list[str]] = defaultdict(list)
    for name, (old, new) in runs.items():
        for change, row in changes(old.findings, new.findings):
            by_rule[row["rule"]].append(f"  {name} {row['path']}:{row['line']} {change}: {row['message']}")
    for rule, lines in sorted(by_rule.items()):
        print(f"{rule} ({len(lines)})", *lines, "", sep="\n")
    width = max(map(len, runs))
    print(f"{'':{width}}  {'findings':^14}  {'seconds':^16}")
    for name, (old, new) in runs.items():
        counts = f"{len(old.findings):5} -> {len(new.findings):<5}"
        print(f"{name:{width}}  {counts}  {old.seconds:6.2f} -> {new.seconds:.2f}")
    changed = sum(map(len, by_rule.values()))
    then, now = (sum(pair[side].seconds for pair in runs.values()) for side in (0, 1))
    print(f"{changed} changed in {len(runs)} repositories; {then:.1f} s -> {now:.1f} s")
    return changed


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("old", help="a git revision of headlint")
    parser.add_argument("new", nargs="?", help="another (default: the working tree)")
    arguments = parser.parse_args(argv)
    repositories = sorted(folder for folder in arguments.checkouts.glob("*") if folder.is_dir())
    if not repositories:
        parser.error(f"{arguments.checkouts} holds no folders")
    with TemporaryDirectory() as scratch:
        old = exported(arguments.old, Path(scratch, "old"))
        new = exported(arguments.new, Path(scratch, "new"))
        runs = {folder.name: (check(old, folder), check(new, folder)) for folder in repositories}
    return int(bool(report(runs)))


if __name__ == "__main__":
    sys.exit(main())
