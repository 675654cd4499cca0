"""The natives of `std.http`."""

import re
from collections.abc import Callable, Coroutine
from typing import Any

from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.tasks import tasks
from kavach.interp.values import Record, Value
from kavach.natives.registry import native
from kavach.net.http import NoResponse, Response, TooLarge

BODY_LIMIT = 100_000_000
_USUAL_TIMEOUT_MS = 60_000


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
    from kavach.data.json_text import well_formed

    body: bytes = response.get("body")
    named = re.search(r'(?i)charset="?([\w.:-]+)', response.get("headers").get("content-type", ""))
    try:
        return well_formed(body.decode(named[1] if named else "utf-8", "replace")).removeprefix("\ufeff")
    except (LookupError, ValueError):
        return body.decode("utf-8-sig", "replace")


def _send(method: str, url: str, body: bytes, headers: dict[str, str], timeout_ms: int) -> Record:
    from kavach.net.client import Client

    client = current_machine().local(Client)
    return awaited(client.follow(method, url, headers, body, timeout_ms, BODY_LIMIT), BODY_LIMIT)


def awaited(sending: Coroutine[Any, Any, Response], limit: int) -> Record:
    """Waits for a request, and gives its `Response` or fails with its `HttpError`."""
    try:
        return make("std.http.Response", *tasks.wait_for(sending))
    except NoResponse as error:
        raise Failure(make(f"std.http.HttpError.{'Unknown' if error.sent else 'Unreachable'}", str(error))) from None
    except TooLarge:
        raise Failure(make("std.http.HttpError.TooLarge", limit)) from None


@native("std.http.Fake.new")
def fake(rule: Callable[[Record], Record]) -> Value:
    from kavach.natives.http_fake import Fake

    return Fake(rule)
