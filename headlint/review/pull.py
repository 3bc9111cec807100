"""Which pull request to review, and what it already holds."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from headlint.core.errors import UsageError
from headlint.review.client import Client
from headlint.review.diff import Patch


class Wanted(NamedTuple):
    """What the flags and the workflow's event say. A fork's `workflow_run` names a branch and no number."""

    repository: str
    number: int | None
    commit: str | None = None
    branch: str | None = None


class Outdated(Exception):
    """The findings are about a commit that the pull request has left behind."""


def wanted(repository: str | None, number: int | None) -> Wanted:
    repository = repository or os.environ.get("GITHUB_REPOSITORY", "")
    if not re.fullmatch(r"[\w-][\w.-]*/[\w.-]+", repository, re.ASCII):
        raise UsageError("name the repository with --repo OWNER/NAME or GITHUB_REPOSITORY")
    name = os.environ.get("GITHUB_EVENT_PATH")
    try:
        event = json.loads(Path(name).read_bytes()) if name else {}
        if run := event.get("workflow_run"):
            branch = f"{run['head_repository']['owner']['login']}:{run['head_branch']}"
            return Wanted(repository, number, run["head_sha"], branch)
        if (pull := event.get("pull_request")) and number in (None, pull["number"]):
            return Wanted(repository, pull["number"], pull.get("head", {}).get("sha"))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(f"{name}: not a GitHub event: {type(error).__name__}: {error}") from None
    if number is None:
        raise UsageError("name the pull request with --pr NUMBER, or run on a pull_request event")
    return Wanted(repository, number)


class PullRequest:
    def __init__(self, client: Client, wanted: Wanted) -> None:
        self._client = client
        pulls = f"/repos/{wanted.repository}/pulls"
        if wanted.number is None:
            candidates = list(client.items(f"{pulls}?state=open&head={quote(wanted.branch or '', safe='')}"))
        else:
            candidates = [client.get(f"{pulls}/{wanted.number}")]
        current = [pull for pull in candidates if wanted.commit in (None, pull["head"]["sha"])]
        if not current:
            raise Outdated(f"{wanted.commit} is no longer the head of the pull request")
        self.commit: str = current[0]["head"]["sha"]
        self._path = f"{pulls}/{current[0]['number']}"

    def patches(self) -> dict[str, Patch]:
        """GitHub sends no patch for a binary file or a very large diff."""
        return {
            file["filename"]: Patch.parse(file.get("patch") or "")
            for file in self._client.items(f"{self._path}/files")
            if file.get("status") != "removed"
        }

    def bodies(self) -> list[str]:
        """Of every earlier review and review comment."""
        lists = (self._client.items(f"{self._path}/{kind}") for kind in ("reviews", "comments"))
        return [item.get("body") or "" for items in lists for item in items]

    def post(self, review: dict[str, Any]) -> None:
        self._client.post(f"{self._path}/reviews", review)
