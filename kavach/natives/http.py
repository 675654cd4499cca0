"""`std.http`."""

from __future__ import annotations

from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING

from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.tasks import tasks
from kavach.interp.values import Record, Value
from kavach.natives.registry import native

if TYPE_CHECKING:
    from kavach.net.http import Http, Response

BODY_LIMIT = 100_000_000
_USUAL_TIMEOUT_MS = 60_000
_MOST_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)


@native("std.http.get")
def get(url: str, headers: dict[str, str]) -> Record:
    return _send("GET", url, b"", headers, _USUAL_TIMEOUT_MS)


@native("std.http.post")
def post(url: str, body: bytes, headers: dict[str, str]) -> Record:
    return _send("POST", url, body, headers, _USUAL_TIMEOUT_MS)


@native("std.http.post_json")
def post_json(url: str, body: Value, headers: dict[str, str]) -> Record:
    from kavach.data import codec, json_text

    if "content-type" not in [name.lower() for name in headers]:
        headers = headers | {"content-type": "application/json"}
    return post(url, json_text.write(codec.encode(body)).encode(), headers)


@native("std.http.request")
def request(method: str, url: str, body: bytes, headers: dict[str, str], timeout: Record) -> Record:
    if timeout.get("ms") <= 0:
        raise Panic("the `timeout` of a request must be more than 0")
    return _send(method.upper(), url, body, headers, timeout.get("ms"))


@native("std.http.url_encode")
def url_encode(text: str) -> str:
    from urllib.parse import quote

    return quote(text, safe="", errors="replace")


@native("std.http.Response.text")
def text(response: Record) -> str:
    import re

    from kavach.ai.messages import well_formed

    body: bytes = response.get("body")
    named = re.search(r'(?i)charset="?([\w.:-]+)', response.get("headers").get("content-type", ""))
    try:
        return well_formed(body.decode(named[1] if named else "utf-8", "replace")).removeprefix("\ufeff")
    except (LookupError, ValueError):
        return body.decode("utf-8-sig", "replace")


def _send(method: str, url: str, body: bytes, headers: dict[str, str], timeout_ms: int) -> Record:
    from kavach.net.http import Http, NoResponse, TooLarge

    try:
        response = tasks.wait_for(_follow(current_machine().local(Http), method, url, body, headers, timeout_ms))
    except NoResponse as error:
        raise Failure(make(f"std.http.HttpError.{'Unknown' if error.sent else 'Unreachable'}", str(error))) from None
    except TooLarge:
        raise Failure(make("std.http.HttpError.TooLarge", BODY_LIMIT)) from None
    return make("std.http.Response", *response)


async def _follow(http: Http, method: str, url: str, body: bytes, headers: dict[str, str], timeout_ms: int) -> Response:
    """Follows redirects. Neither the caller's headers nor the body go to another origin, and HTTPS is never left."""
    from kavach.net.http import NoResponse, origin, parse_url, redirect_target

    deadline = monotonic() + timeout_ms / 1000
    response = await http.exchange(method, url, headers, body, timeout_ms=timeout_ms, limit=BODY_LIMIT)
    here = parse_url(url)
    for redirects in range(_MOST_REDIRECTS + 1):
        there = redirect_target(here, response) if response.status in _REDIRECTS else None
        if there is None or (here.scheme, there.scheme) == ("https", "http"):
            return response
        if redirects == _MOST_REDIRECTS:
            break
        if (response.status == 303 and method != "HEAD") or (response.status in (301, 302) and method == "POST"):
            method, body = "GET", b""
        if origin(there) != origin(here):
            if body or method not in ("GET", "HEAD"):
                return response
            headers = {}
        here = there
        left_ms = max(1, round((deadline - monotonic()) * 1000))
        try:
            response = await http.exchange(method, str(here), headers, body, timeout_ms=left_ms, limit=BODY_LIMIT)
        except NoResponse as error:
            raise NoResponse(f"after a redirect, {error}", sent=True) from None
    raise NoResponse(f"more than {_MOST_REDIRECTS} redirects, the last from {origin(here)}", sent=True)


@native("std.http.Fake.new")
def fake(rule: Callable[[Record], Record]) -> Value:
    from kavach.natives.http_fake import Fake

    return Fake(rule)
