"""A local stand-in for GitHub's pull-request API over a real git repository, with its rules on comments."""

import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "ghs_secret0123456789"
PULLS = "/repos/acme/models/pulls"
_SUGGESTION = re.compile(r"^(`{3,})suggestion\n(.*?)^\1$", re.MULTILINE | re.DOTALL)


class FakeGitHub:
    """Pull request 7 is the newest commit against the first."""

    def __init__(self, root):
        self.root = root
        self.reviews, self.comments, self.requests = [], [], []
        # Per method, the (status, headers, body) to give before any real answer.
        self.faults = {"GET": [], "POST": []}
        self.page_size = 100
        self.private = False
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/api/v3"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.git("init", "-q")

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def git(self, *arguments):
        settings = [
            "user.name=Test",
            "user.email=test@example.com",
            "commit.gpgsign=false",
            "core.autocrlf=false",
        ]
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True).stdout.decode()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")

    @property
    def head(self):
        return self.git("rev-parse", "HEAD").strip()

    @property
    def base(self):
        return self.git("rev-list", "--max-parents=0", "HEAD").strip()

    def files(self):
        found = []
        for name in self.git("diff", "--name-only", "-z", self.base, "HEAD").split("\0")[:-1]:
            _, at, hunks = self.git("diff", self.base, "HEAD", "--", name).partition("\n@@")
            found.append(
                {"filename": name, "status": "modified"} | ({"patch": f"@@{hunks}"[:-1]} if at else {})
            )
        return found

    def answer(self, method, target, token, payload):
        self.requests.append((method, target))
        if self.faults[method]:
            return self.faults[method].pop(0)
        if "/acme/renamed/" in target:
            moved = self.url + target.removeprefix("/api/v3").replace("/renamed/", "/models/")
            return 301 if method == "GET" else 307, {"Location": moved}, {"message": "Moved"}
        if token != f"Bearer {TOKEN}" and (token or method == "POST" or self.private):
            return 401, {}, {"message": "Bad credentials"}
        url = urlsplit(target)
        path, query = url.path.removeprefix("/api/v3"), parse_qs(url.query)
        pull = {"number": 7, "head": {"sha": self.head}}
        if method == "POST" and path == f"{PULLS}/7/reviews":
            return self._create(payload)
        if path == f"{PULLS}/7":
            return 200, {}, pull
        lists = {
            PULLS: lambda: [pull] if query["head"] == ["forker:topic"] else [],
            f"{PULLS}/7/files": self.files,
            f"{PULLS}/7/reviews": lambda: self.reviews,
            f"{PULLS}/7/comments": lambda: self.comments,
        }
        if path not in lists:
            return 404, {}, {"message": "Not Found"}
        items, page = lists[path](), int(query.get("page", ["1"])[0])
        end = page * self.page_size
        links = {"Link": f'<{self.url}{path}?page={page + 1}>; rel="next"'} if end < len(items) else {}
        return 200, links, items[end - self.page_size : end]

    def _create(self, review):
        patches = {file["filename"]: file.get("patch", "") for file in self.files()}
        sound = review["event"] == "COMMENT" and review["commit_id"] == self.head
        sound &= all(0 < len(item["body"]) <= 65536 for item in [review, *review["comments"]])
        for comment in review["comments"]:
            first, last = comment.get("start_line", comment["line"]), comment["line"]
            headers = re.findall(
                r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", patches.get(comment["path"], ""), re.MULTILINE
            )
            sound &= any(int(at) <= first <= last < int(at) + int(size or 1) for at, size in headers)
            sound &= comment["side"] == "RIGHT"
            sound &= "start_line" not in comment or (first < last and comment["start_side"] == "RIGHT")
        if not sound:
            return 422, {}, {"message": "Unprocessable Entity", "errors": ["Line could not be resolved"]}
        self.reviews.append(review)
        self.comments += review["comments"]
        return 200, {}, {"id": len(self.reviews)}

    def commit_suggestions(self):
        """As one batch, in which no two may share a line and none may span a deleted one."""
        floor = {}
        for comment in sorted(self.comments, key=lambda comment: -comment["line"]):
            if match := _SUGGESTION.search(comment["body"]):
                path, first = self.root / comment["path"], comment.get("start_line", comment["line"])
                assert comment["line"] < floor.get(path, float("inf"))
                assert not any(first < line <= comment["line"] for line in self._after_deletions(path))
                floor[path] = first
                lines = path.read_bytes().splitlines(keepends=True)
                end = b"\r\n" if lines[0].endswith(b"\r\n") else b"\n"
                lines[first - 1 : comment["line"]] = [match[2].encode().replace(b"\n", end)]
                path.write_bytes(b"".join(lines))
        self.commit()

    def _after_deletions(self, path):
        diff = self.git("diff", "--unified=0", self.base, "HEAD", "--", path)
        hunks = re.findall(r"^@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", diff, re.MULTILINE)
        return [int(at) + (added == "0") for deleted, at, added in hunks if deleted != "0"]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        payload = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        token = self.headers.get("Authorization")
        status, headers, body = self.server.github.answer(self.command, self.path, token, payload)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


def serve(project, monkeypatch):
    """The body of a fixture: the server, and the environment of a `pull_request` workflow."""
    github = FakeGitHub(project.root)
    event = project.root.parent / "event.json"
    event.write_text(json.dumps({"pull_request": {"number": 7}}))
    monkeypatch.setenv("GITHUB_API_URL", github.url)
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/models")
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(event))
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("GH_TOKEN", raising=False)
    yield github
    github.close()


def model(padding=0, **changes):
    """A sound config, but for `changes`. Padding puts the KV heads out of the diff of the other keys."""
    config = {"model_type": "llama", "hidden_size": 4096, "num_attention_heads": 32}
    config |= {f"other_{number}": number for number in range(padding)}
    return config | {"num_key_value_heads": 8, "num_hidden_layers": 2} | changes
