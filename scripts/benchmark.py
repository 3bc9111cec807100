"""Time headlint and its peers side by side, as whole processes, with peak memory.

pip install -e '.[dev,measure]' check-jsonschema
python scripts/benchmark.py --checkout path/to/Megatron-LM
"""

from __future__ import annotations

import argparse
import compileall
import importlib.util
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parent.parent
TOOLS = Path(sys.executable).parent
HEADLINT = [str(TOOLS / "headlint"), "check", "--isolated", "--smoke", "never"]
CLEAN = {
    "model_type": "llama",
    "hidden_size": 4096,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "num_hidden_layers": 32,
}


class Cost(NamedTuple):
    seconds: float
    # Of the largest process.
    megabytes: float


def cost(command: list[str], folder: Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{command} exited with {process.returncode}")
    return Cost(seconds, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10))


def compare(work: str, ours: list[str], peer: str, theirs: list[str], folder: Path, rounds: int) -> None:
    """The two take turns, so that a busy machine slows both alike."""
    turns = [(cost(ours, folder), cost(theirs, folder)) for _ in range(rounds)]
    mine, other = (
        Cost(statistics.median(one.seconds for one in side), max(one.megabytes for one in side))
        for side in zip(*turns, strict=True)
    )
    ratio = mine.seconds / other.seconds
    print(
        f"| {work} | {mine.seconds:.3g} s, {mine.megabytes:.0f} MB | {peer} | {other.seconds:.3g} s, "
        f"{other.megabytes:.0f} MB | {f'1/{1 / ratio:.1f}' if ratio < 1 else f'{ratio:.1f}x'} |",
        flush=True,
    )


def write_configs(folder: Path, count: int) -> None:
    """One in ten has an error, so that spans, fixes and the report are timed too."""
    for number in range(count):
        (folder / str(number)).mkdir(parents=True)
        config = {**CLEAN, "num_key_value_heads": 8 if number % 10 else 5, "vocab_size": 1000 + number}
        (folder / str(number) / "config.json").write_text(json.dumps(config, indent=2))


def write_functions(file: Path, count: int) -> None:
    """Each is tried against the released models, and has a fault for one."""
    body = "    return x.view(-1, config.hidden_size // config.num_attention_heads)\n"
    file.write_text("".join(f"def split{number}(config, x):\n{body}" for number in range(count)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="the short run gets five times as many")
    parser.add_argument("--checkout", type=Path, action="append", default=[], help="also timed against ruff")
    arguments = parser.parse_args()
    rounds = arguments.rounds
    spec = importlib.util.find_spec("transformers")
    if spec is None or spec.origin is None:
        sys.exit("transformers is not installed")
    library = str(Path(spec.origin).parent)
    for name in ("headlint", "rules"):  # As pip does when it installs.
        compileall.compile_dir(CHECKOUT / name, quiet=1)

    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    print("| work | headlint | peer | peer's cost | ratio |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "config.json").write_text(json.dumps(CLEAN, indent=2))
        write_configs(folder / "few", 1_000)
        write_configs(folder / "many", 10_000)
        one = [*HEADLINT, "config.json"]
        schema = str(CHECKOUT / "schemas/model-config.schema.json")
        validate = [str(TOOLS / "check-jsonschema"), "--schemafile", schema, "config.json"]
        load = [sys.executable, "-c", "import transformers; transformers.AutoConfig.from_pretrained('.')"]
        ruff = [str(TOOLS / "ruff"), "check", "--isolated", "--no-cache", "--no-respect-gitignore"]
        # Not beside the config, which would bring them along.
        (code := folder / "code").mkdir()
        write_functions(code / "short.py", 200)
        write_functions(code / "long.py", 2_000)
        compare("one clean config", one, "`check-jsonschema`", validate, folder, 5 * rounds)
        compare("one clean config", one, "`AutoConfig.from_pretrained`", load, folder, rounds)
        llama = [*HEADLINT, f"{library}/models/llama/modeling_llama.py"]
        compare("one modelling file", llama, "`check-jsonschema`, one config", validate, folder, 5 * rounds)
        sources = {"transformers' source": library} | {
            one.name: str(one.resolve()) for one in arguments.checkout
        }
        for name, path in sources.items():
            compare(name, [*HEADLINT, path], "`ruff check --no-cache`", [*ruff, path], folder, rounds)
        compare("2,000 functions", [*HEADLINT, "long.py"], "200", [*HEADLINT, "short.py"], code, rounds)
        compare("10,000 configs", [*HEADLINT, "many"], "1,000 configs", [*HEADLINT, "few"], folder, rounds)


if __name__ == "__main__":
    main()
