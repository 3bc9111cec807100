"""An imported module is parsed without its functions' bodies. Once they are used, it is CPython's tree."""

import argparse
import ast
import dataclasses
import inspect
from pathlib import Path

import pytest

from headlint.readers import python_syntax
from headlint.source.syntax import deferred
from headlint.workspace.files import Workspace

AWKWARD = {
    "one line": "def f(): return 1\ndef g(\n  a,\n): x = 1; return x\n",
    "a decorator first": "def f():\n    @d\n    def g(): pass\n    return g\nX = 1\n",
    "no last line end": "class A:\n    def f(self):\n        return (1,\n  2)",
    "CRLF, tabs": "class A:\r\n\t@p\r\n\tasync def f(self):\r\n\t\t'''é\r\nb'''\r\n\t\treturn 'é'\r\nX\r\n",
    "CR": "def f():\r    a = 1\r    return a\r\rclass A:\r  def g():\r    b = 2\r    return b\rX\r",
    "comments": "def f():  # a\n\n# b\n    x = 1  # c\n    # d\n  # e\ndef g():\n    pass\n",
    "a continued line": "def f(): \\\n    return 1\ndef g():\n    return \\\n 2\n",
    "form feeds": "\fdef f():\n    return 1\n\f\ndef g():\n\f    return 2\n",
    "a byte-order mark": "\ufeffdef f():\n    return 1\n",
    "nested": "class A:\n  class B:\n    def f(self):\n      return 1\n  y\nif A:\n  def g():\n    pass\n",
}
REAL = {module.__name__: inspect.getsource(module) for module in (argparse, dataclasses)}


def places(tree):
    """A class ends where its last body does, which an outline does not keep."""
    nodes = [node for node in ast.walk(tree) if not isinstance(node, ast.ClassDef)]
    return [(type(node), *(getattr(node, name) for name in node._attributes)) for node in nodes]


@pytest.mark.parametrize("name", [*AWKWARD, *REAL])
def test_an_outline_fills_out_to_the_whole_tree(tmp_path, name):
    (disk := tmp_path / "m.py").write_bytes(raw := (AWKWARD | REAL)[name].encode())
    [piece] = deferred.read(Workspace(), disk)
    assert places(piece.tree) == places(ast.parse(raw))
    assert ast.dump(piece.tree) == ast.dump(ast.parse(raw))


def test_an_outline_of_a_summarised_file_parses_little(monkeypatch):
    disk, first, lengths = Path(argparse.__file__), Workspace(), []
    first.summary(deferred.bodies_in, disk)
    parse = ast.parse
    monkeypatch.setattr(ast, "parse", lambda text: lengths.append(len(text)) or parse(text))
    deferred.read(first.with_stores({}), disk)
    assert 0 < sum(lengths) < disk.stat().st_size / 2


@pytest.mark.parametrize("name", REAL)
def test_the_quick_walk_agrees_with_pythons(name):
    tree = ast.parse(REAL[name])
    silent = ast.expr_context | ast.operator | ast.cmpop | ast.boolop | ast.unaryop
    assert python_syntax.walk(tree) == [node for node in ast.walk(tree) if not isinstance(node, silent)]


def test_a_file_that_is_saved_during_a_run_is_read_whole(tmp_path):
    (disk := tmp_path / "m.py").write_text("def f():\n    a = 1\n    return a\n")
    (workspace := Workspace()).summary(deferred.bodies_in, disk)
    disk.write_text(text := "X = (\n1)\n")
    first = Workspace()
    first.summaries, first.view = workspace.summaries, workspace.view
    assert ast.dump(deferred.read(first, disk)[0].tree) == ast.dump(ast.parse(text))
