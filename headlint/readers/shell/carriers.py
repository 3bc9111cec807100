"""The commands that run another script: one that is written in them, or one in a file."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from headlint.readers.traced import EMPTY, Text

_SHELLS = ("sh", "bash", "zsh", "dash")
# These take a script as one word, or on their input.
_CARRIERS = (*_SHELLS, "ssh", "tmux", "screen", "su", "sbatch")
_SUFFIXES = (".sh", ".bash", ".slurm", ".sbatch")
# Other programs, such as `chmod` or `cp`, only handle the file that they are given.
_BEFORE_FILE = re.compile(rf"(.*/)?({'|'.join(_SHELLS)}|exec|env|nohup|time|sudo|srun|sbatch)|-.*|\w+=.*")


class Carried(NamedTuple):
    script: Text
    before: Sequence[Text] = ()
    arguments: Sequence[Text] = ()


def flag_and_value(word: Text) -> list[Text]:
    """`--env=A=1` as two words. Any other is left whole."""
    equals = word.chars.find("=") if word.chars.startswith("--") else -1
    return [word] if equals < 0 else [word[:equals], word[equals + 1 :]]


def inline_script(words: Sequence[Text], given: Text | None) -> Carried | None:
    """The script that `bash -c`, `ssh` and the like are given."""
    names = [posixpath.basename(word.chars) for word in words]
    if (carrier := next((index for index, name in enumerate(names) if name in _CARRIERS), None)) is None:
        return None
    before, rest = words[:carrier], words[carrier + 1 :]
    if names[carrier] in _SHELLS:
        option = next((n for n, word in enumerate(rest) if re.fullmatch(r"-[a-z]*c[a-z]*", word.chars)), None)
        if operands := [] if option is None else [word for word in rest[option + 1 :] if word.chars != "--"]:
            return Carried(operands[0], before, operands[2:])
    elif len((longest := max(rest, key=len, default=EMPTY)).chars.split()) > 2:
        return Carried(longest[len("--wrap=") :] if longest.chars.startswith("--wrap=") else longest, before)
    return Carried(given, before) if given else None


def script_file(words: Sequence[Text]) -> Carried | None:
    """With the file's name as its script."""
    for index, word in enumerate(words):
        if word.chars.endswith(_SUFFIXES):
            return Carried(word, words[: index + 1], words[index + 1 :])
        if not _BEFORE_FILE.fullmatch(word.chars):
            break
    return None
