"""After an edit, a question to the project index is asked again only if its answer could differ."""

from pathlib import Path

import pytest

from headlint.source.index import keys, reach
from headlint.workspace.files import Workspace

FILES = {
    "layer.py": "from torch import nn\ndef make(n_heads):\n    return nn.MultiheadAttention(64, n_heads)\n",
    "train.py": "from layer import make\nmake(8)\n",
    "other.py": "LIMIT = 3\n",
}
ALL = {"_mentioning", "consumers", "entry_points"}


@pytest.mark.parametrize(
    ("name", "text", "asked", "differs"),
    [
        ("layer.py", FILES["layer.py"].replace("64", "96"), set(), set()),
        ("other.py", "BOUND = 3\n", {"_mentioning"}, set()),
        ("other.py", "def f(n_heads): ...\n", {"_mentioning", "consumers"}, {"_mentioning", "consumers"}),
        ("layer.py", "def make(n_heads): ...\n", ALL, set()),
        ("layer.py", "def make(n): ...\n", ALL, ALL),
    ],
)
def test_only_questions_that_rest_on_the_edit_are_asked_again(project, name, text, asked, differs):
    for file, code in FILES.items():
        project.write(file, code)
    saved, root = Workspace(), Path.cwd()
    saved.confine([root], lambda workspace, folder: sorted(folder.iterdir()))
    assert saved.ask(reach.entry_points, root / "train.py") == [""]
    assert len(saved.ask(keys.consumers, root, "n_heads")) == 1
    edited, known = saved.edited({root / name: text.encode()}), saved.answered.take()
    kept, again = known.without({read for read in known.reads if not edited.agrees(read)}), []
    now = {one: kept.present(one, lambda it: again.append(it) or edited.answer(it)) for one in known.given}
    assert now == {one: edited.answer(one) for one in known.given}
    assert {one[0].partition(":")[2] for one in again} == asked
    assert {one[0].partition(":")[2] for one in now if now[one] != known.given[one].digest} == differs
