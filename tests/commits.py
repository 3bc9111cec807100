"""Real git in the working directory, and edits to commit there."""

import subprocess

from checkpoints import SMOL

RECUT = SMOL | {"num_attention_heads": 18, "num_key_value_heads": 6}
UNEVEN = SMOL | {"num_key_value_heads": 2}


def git(*arguments, check=True):
    return subprocess.run(["git", *arguments], check=check, capture_output=True, text=True)


def commit():
    git("add", "-A")
    git("commit", "-m", "Save")
