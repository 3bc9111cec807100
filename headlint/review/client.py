"""The few calls that a review makes to GitHub's REST API."""

from __future__ import annotations

import json
import re
import sys
import time
from collections.abc import Iterator
from email.message import Message
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from headlint import __version__
from headlint.core.errors import UsageError

_ATTEMPTS = 4
_LONGEST_WAIT = 300
_TIMEOUT = 30
_NEXT_PAGE = re.compile(r'<([^>]+)>\s*;\s*rel="next"')


class ApiError(Exception):
    """`status` is None when GitHub gave no usable answer, or a rate limit outlasted our patience."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class _Redirects(HTTPRedirectHandler):
    """A renamed repository redirects. urllib would drop the token, and turn a post into a read."""

    def __init__(self, url: str) -> None:
        self._url = url

    def redirect_request(self, request: Request, *answer: Any) -> Request:
        response, *_, target = answer
        if not target.startswith(f"{self._url}/"):
            response.close()
            raise ApiError("a redirect leads away from GITHUB_API_URL, and the token goes nowhere else")
        return Request(target, request.data, dict(request.header_items()))


class Client:
    def __init__(self, url: str, token: str) -> None:
        if not re.fullmatch(r"https?://[^/\s]+\S*", url):
            raise UsageError("GITHUB_API_URL is not an http or https address")
        # http.client would quote a bad header in its exception.
        if not re.fullmatch(r"[!-~]*", token):
            raise UsageError("the token holds a character that no GitHub token has")
        self._url = url.rstrip("/")
        self._token = token
        self._opener = build_opener(_Redirects(self._url))

    def get(self, path: str) -> Any:
        return self._call(self._url + path)[0]

    def post(self, path: str, payload: object) -> None:
        self._call(self._url + path, json.dumps(payload).encode())

    def items(self, path: str) -> Iterator[Any]:
        """Everything in a list, page after page."""
        url = f"{self._url}{path}{'&' if '?' in path else '?'}per_page=100"
        while True:
            page, headers = self._call(url)
            yield from page
            if not (link := _NEXT_PAGE.search(headers.get("link", ""))):
                return
            url = link[1]
            if not url.startswith(f"{self._url}/"):
                raise ApiError("the next page is not under GITHUB_API_URL, and the token goes nowhere else")

    def _call(self, url: str, body: bytes | None = None, attempt: int = 1) -> tuple[Any, Message]:
        try:
            with self._opener.open(self._request(url, body), timeout=_TIMEOUT) as response:
                return json.load(response), response.headers
        except HTTPError as error:
            with error:
                message = f"GitHub answered {error.code}: {self._explanation(error)}"
            wait = _rate_limit_wait(error, message, attempt)
            # A post that failed this way may still have gone through.
            if wait is None and error.code >= 500 and body is None:
                wait = attempt
            if wait is None:
                raise ApiError(message, error.code) from None
            if attempt == _ATTEMPTS or wait > _LONGEST_WAIT:
                raise ApiError(f"{message}; try again later") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = self._redacted(str(getattr(error, "reason", error)))
            raise ApiError(f"no usable answer from {self._url}: {cause}") from None
        print(f"headlint: GitHub is busy; trying again in {wait:.0f} s", file=sys.stderr)
        time.sleep(wait)
        return self._call(url, body, attempt + 1)

    def _request(self, url: str, body: bytes | None) -> Request:
        headers = {
            "Accept": "application/vnd.github+json",
            "Content-Type": "application/json",
            "User-Agent": f"headlint/{__version__}",
        }
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        return Request(url, body, headers)

    def _explanation(self, error: HTTPError) -> str:
        try:
            answer = json.load(error)
            text = "; ".join(map(str, [answer["message"], *answer.get("errors", ())]))
        except (OSError, HTTPException, ValueError, LookupError, TypeError):
            text = str(error.reason)
        return self._redacted(text)[:300]

    def _redacted(self, text: str) -> str:
        return text.replace(self._token, "***") if self._token else text


def _rate_limit_wait(error: HTTPError, message: str, attempt: int) -> float | None:
    """Seconds to wait, or None if this is no rate limit: a 403 can also mean no permission."""
    if error.code not in (403, 429):
        return None
    after, reset = error.headers.get("retry-after", ""), error.headers.get("x-ratelimit-reset", "")
    if after.isdecimal():
        return int(after)
    if error.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return 60 * attempt if error.code == 429 or "rate limit" in message.lower() else None
