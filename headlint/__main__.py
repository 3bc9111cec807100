import gc
import sys

from headlint.cli import main


def run() -> int:
    """The command as a process of its own. A short run is mostly imports, which leave no garbage."""
    gc.set_threshold(50_000)
    try:
        return main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    sys.exit(run())
