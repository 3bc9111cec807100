"""Count the launches in some projects that name a model and a size above 1, and why any was not judged.

python scripts/measure_launches.py [--config SETTINGS] [--list] [--break N] FOLDER...

With --break, one size is made wrong, in memory, in each of N judged files, and those found are counted.
"""

from __future__ import annotations

import argparse
import random
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from headlint.core.coverage import Remedy
from headlint.core.diagnostic import Severity
from headlint.core.errors import Unreadable
from headlint.core.settings import Settings
from headlint.core.text import Span, TextFile
from headlint.engine import discovery, run, settings_file
from headlint.engine.contents import Reader
from headlint.launch import prefilter
from headlint.launch.outcomes import LaunchOutcome
from headlint.launch.plan import Plan
from headlint.workspace.files import Workspace

JUDGED = "judged"
REASONS = {
    Remedy.HUB: "id not in the catalogue",
    Remedy.MODELS: "path with no config",
    Remedy.NONE: "no condition applies",
}
# No released model's heads divide by this.
WRONG_SIZE = "11"
# A size is found by its text, so that one which headlint misreads can be chosen too.
SIZE = re.compile(
    r"^[^#\n]*?(?:(?<!expert.)tensor.?(?:model.)?parallel.?size|\btp(?:.size)?|\b\w+_TP(?:_SIZE)?)"
    r"""(?:=\$\{\w+:-|: | = |[= ]|"?\s+- )"?(\d+)\b""",
    re.MULTILINE | re.IGNORECASE,
)


def status(outcome: LaunchOutcome) -> str:
    if not outcome.is_definite:
        return "names no model or no size"
    return JUDGED if outcome.judged else REASONS[outcome.remedy]


def launches(folder: Path, settings: Settings, *, listing: bool) -> Iterator[tuple[Path, LaunchOutcome]]:
    workspace = Workspace()
    reader = Reader(workspace, settings)
    plan = Plan(settings, reader.models)
    for file in discovery.discover(workspace, discovery.opened(workspace, [str(folder)], settings), settings):
        with suppress(Unreadable):
            # Following code takes most of the time, and only code that starts an engine counts here.
            if workspace.is_test(file) or (
                file.suffix == ".py" and not prefilter.has_size_setting(file.read_bytes())
            ):
                continue
            for document in reader.read(file).documents:
                for outcome in plan.launches(document):
                    yield file, outcome
                    for text in outcome.skipped if listing else ():
                        print(f"  {file.relative_to(folder)}: {status(outcome)}: {text}")
                for one in plan.refusals(document) if listing else ():
                    place = f"{file.relative_to(folder)}:{(one.key or one.start).span.line}"
                    print(f"  {place}: {one.severity}: {'; '.join([one.reason, *one.caveats])}")


def is_found(size: Span, settings: Settings) -> bool:
    text = size.file.text[: size.start] + WRONG_SIZE + size.file.text[size.end :]
    workspace = Workspace().edited({size.file.disk: text.encode()})
    found = run.check([str(size.file.disk)], settings, workspace)
    return any(one.severity is not Severity.NOTE and one.line == size.line for one in found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--config", help="settings whose `models` give further configs")
    parser.add_argument("--list", action="store_true", help="print each refusal, and all that was not judged")
    parser.add_argument("--break", dest="broken", type=int, default=0, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    settings = settings_file.load(arguments.config, isolated=not arguments.config)
    settings = replace(settings, smoke="never", no_cache=True)
    sizes, chooser, total = [], random.Random(arguments.seed), Counter[str]()
    for folder in arguments.folders:
        found = list(launches(folder.absolute(), settings, listing=arguments.list))
        counts = Counter(status(outcome) for _, outcome in found)
        print(f"{folder.name}: {dict(counts.most_common())}", flush=True)
        total += counts
        for disk in dict.fromkeys(file for file, outcome in found if status(outcome) == JUDGED):
            file = TextFile.of(disk, disk.read_text(encoding="utf-8"))
            if matches := list(SIZE.finditer(file.text)):
                sizes.append(Span(file, *chooser.choice(matches).span(1)))
    print(f"in all: {dict(total.most_common())}")
    if chosen := chooser.sample(sizes, min(arguments.broken, len(sizes))):
        missed = [f"{size.path}:{size.line}" for size in chosen if not is_found(size, settings)]
        print(
            f"{len(chosen) - len(missed)} of {len(chosen)} broken sizes found at their line; missed: {missed}"
        )


if __name__ == "__main__":
    main()
