"""A run schedules the collector itself, and leaves a program that calls it as it was."""

import gc
import weakref

import headlint
from headlint.engine import garbage, workers
from headlint.source.project import Project

LAYER = "from torch import nn\ndef make():\n    return nn.MultiheadAttention(512, num_heads=8)\n"


def test_a_long_run_lets_go_of_each_files_values(project, monkeypatch):
    made, alive, start = [], [], Project.__init__

    def counted(self, *arguments, **named):
        alive.append(sum(one() is not None for one in made))
        made.append(weakref.ref(self))
        start(self, *arguments, **named)

    for number in range(workers.MANY_FILES):
        project.write(f"m{number}.py", LAYER)
    monkeypatch.setattr(workers, "_SERIAL_SECONDS", 1e9)
    monkeypatch.setattr(Project, "__init__", counted)
    assert project.loud() == []
    assert alive == [0] * workers.MANY_FILES


def test_the_callers_collector_is_left_as_it_was(project):
    project.write("m.py", LAYER)
    gc.freeze()
    try:
        headlint.check()
        assert gc.isenabled()
        assert gc.get_freeze_count()
    finally:
        gc.unfreeze()


def test_old_garbage_is_collected_once_memory_has_grown(monkeypatch):
    class Cycle:
        pass

    with garbage.deferred():
        cycle = Cycle()
        cycle.own, gone = cycle, weakref.ref(cycle)
        del cycle
    for name in ("_FEWEST_BLOCKS", "_blocks_after_scan", "_next_count"):
        monkeypatch.setattr(garbage, name, 0)
    assert gone()
    garbage.collect_if_due()
    assert not gone()
