"""The cache saves work, and whatever state it is in, it changes no result."""

import ast
import os
import random
import subprocess
import sys

import pytest
from commits import git
from fake_github import model

from headlint.engine import workers
from headlint.engine.cache import storage
from headlint.engine.checker import Checker

JSON = ("check", "--output-format", "json")


@pytest.fixture
def cold(project):
    project.write("a/config.json", model(num_key_value_heads=7))
    project.write("b/config.json", model())
    project.write("m.py", "from torch import nn\nnn.MultiheadAttention(512, 7)\n")
    project.write("serve.sh", "vllm serve ./b -tp 3\n")
    project.write("other.sh", "vllm serve acme/unknown -tp 2\n")
    return project.run(*JSON, "--no-cache")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache/headlint/results"


@pytest.fixture
def checked(monkeypatch):
    names, check = [], Checker.check
    monkeypatch.setattr(Checker, "check", lambda self, disk: names.append(disk.name) or check(self, disk))
    return names


def test_a_second_run_checks_only_what_an_edit_reaches(project, cold, folder, checked):
    assert not folder.exists()
    assert project.run(*JSON) == cold
    checked.clear()
    assert (project.run(*JSON), checked) == (cold, [])
    project.write("a/config.json", model())
    project.write("m.py", "")
    project.write("serve.sh", "vllm serve ./b -tp 2\n")
    project.run(*JSON)
    checked.clear()
    project.write("b/config.json", model(num_hidden_layers=3))
    project.run(*JSON)
    assert checked == ["config.json", "serve.sh"]


def test_it_goes_by_content_and_not_by_time(project, cold):
    project.run(*JSON)
    script = project.root / "serve.sh"
    times = script.stat().st_atime_ns, script.stat().st_mtime_ns
    script.write_text("vllm serve ./b -tp 2\n")
    os.utime(script, ns=times)
    assert "serve.sh" not in [one["path"] for one in project.loud()]


def test_other_settings_get_other_results(project, cold):
    project.run(*JSON)
    project.write(".headlint.yaml", "ignore: [uneven-kv-groups]")
    assert "uneven-kv-groups" not in [one["rule"] for one in project.loud()]


def test_damage_changes_no_result(project, cold, folder):
    project.run(*JSON)
    [file] = folder.iterdir()
    whole, draw = file.read_bytes(), random.Random(0)
    places = [draw.randrange(len(whole)) for _ in range(5)]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for damaged in (b"", whole[: len(whole) // 2], *flipped):
        file.write_bytes(damaged)
        assert project.run(*JSON) == cold


@pytest.mark.parametrize("fault", ["full", "no folder"])
def test_a_cache_that_cannot_be_written_changes_no_result(project, cold, folder, monkeypatch, fault):
    def full(*_):
        raise OSError(28, "No space left on device")

    if fault == "full":
        monkeypatch.setattr(type(folder), "write_bytes", full)
    else:
        folder.parent.parent.write_text("")
    assert project.run(*JSON) == project.run(*JSON) == cold


def test_runs_at_the_same_time_agree(project, cold, folder):
    command = [sys.executable, "-m", "headlint", *JSON]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [run.communicate()[0] for run in runs] == [cold.out] * 3
    assert (project.run(*JSON), len(list(folder.iterdir()))) == (cold, 1)


def test_it_is_bounded(project, cold, folder, monkeypatch):
    monkeypatch.setattr(storage, "MOST_FILES", 2)
    for rule in ("uneven-kv-groups", "uneven-head-split", "head-dim-drift"):
        project.run(*JSON, "--ignore", rule)
    assert len(list(folder.iterdir())) == 2
    monkeypatch.setattr(storage, "MOST_BYTES", 10)
    assert (project.run(*JSON), list(folder.iterdir())) == (cold, [])


def test_it_is_never_kept_in_the_project(project, cold, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.root / "cache"))
    assert project.run(*JSON) == cold
    assert not (project.root / "cache").exists()


def test_it_holds_no_secret(repo, folder):
    repo.write(".gitignore", ".env\n")
    repo.write(".env", "TOKEN=hf_s3cret\nTP=4\n")
    repo.write(
        "serve.sh", 'source .env\nvllm serve "acme/$TOKEN" -tp 2 &\nvllm serve . -tp $TP --api-key $TOKEN\n'
    )
    git("add", "-A")
    assert [one["rule"] for one in repo.loud()] == ["uneven-parallel-split"]
    [file] = folder.iterdir()
    assert b"config.json" in file.read_bytes()
    assert b"s3cret" not in file.read_bytes()


@pytest.fixture
def parsed(monkeypatch):
    texts, parse = [], ast.parse
    monkeypatch.setattr(ast, "parse", lambda text, **named: texts.append(text) or parse(text, **named))
    return texts


def test_what_workers_summarise_is_kept(project, monkeypatch, parsed):
    for number in range(40):
        project.write(f"m{number}.py", f"def f():\n    return {number}\n")
    monkeypatch.setattr(workers, "_SERIAL_SECONDS", -1)
    cold = project.run(*JSON)
    parsed.clear()
    assert (project.run(*JSON), parsed) == (cold, [])


def test_trying_fixes_leaves_the_saved_files_summary(project, parsed):
    sizes = (500, 502, 510, 514, 518)
    project.write(
        "m.py", "from torch import nn\n" + "".join(f"nn.MultiheadAttention({n}, 8)\n" for n in sizes)
    )
    assert [bool(one["fix"]) for one in project.loud()] == [True] * len(sizes)
    parsed.clear()
    project.run(*JSON)
    assert parsed == []
