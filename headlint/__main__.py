import gc
import os
import sys


def run() -> int:
    """Run the command as a process of its own. A short run is mostly imports, which leave no garbage."""
    gc.set_threshold(100_000)
    from headlint.cli import main

    try:
        return main()
    finally:
        gc.freeze()


# CPython keeps frames in small blocks, and frees a block when its last call returns. Following code crosses
# the edge of one millions of times. A first frame this large takes a block with room for all the others.
run.__code__ = run.__code__.replace(co_stacksize=1 << 16)

if __name__ == "__main__":
    # `python -m` puts the working directory first, where a checked `ast.py` would stand in for Python's.
    if not sys.flags.safe_path and sys.path[0] == os.getcwd():  # noqa: PTH109
        del sys.path[0]
    sys.exit(run())
