import json
import os
import re
from pathlib import Path
from typing import NamedTuple

import pytest
from checkpoints import SMOL
from commits import git

from headlint.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Project:
    """An empty working directory, and the real command line run in it."""

    def __init__(self, root, capsys):
        self.root = root
        # The last run's closing line. `Result.err` is the rest of stderr.
        self.summary = None
        self._capsys = capsys

    def write(self, name, content):
        """Text and bytes are written as they are; anything else as indented JSON."""
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=2) + "\n"
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run(self, *arguments):
        self._capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = self._capsys.readouterr()
        closing = re.search(r"(?:Checked|Found) [^\n\x1b]*\n\Z", err)
        self.summary = closing[0].strip() if closing else None
        return Result(status, out, err[: closing.start()] if closing else err)

    def findings(self, *arguments):
        result = self.run("check", "--output-format", "json", *arguments)
        assert result.status in (0, 1), result.err
        return json.loads(result.out)["findings"]

    def loud(self, *arguments):
        """The errors and warnings."""
        return [finding for finding in self.findings(*arguments) if finding["severity"] != "note"]

    def attention(self, *arguments):
        result = self.run("inspect", "--output-format", "json", *arguments)
        assert result.status == 0, result.err
        return json.loads(result.out)["attention"]


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    for name in ("FORCE_COLOR", "NO_COLOR", "GITHUB_STEP_SUMMARY", "HEADLINT_PYTHON"):
        monkeypatch.delenv(name, raising=False)
    # Or every check would start torch on a machine with a GPU.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    return Project(root, capsys)


@pytest.fixture
def repo(project, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    git("init")
    git("config", "user.name", "test")
    git("config", "user.email", "test@example.com")
    project.write("config.json", SMOL)
    return project


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parent.parent
