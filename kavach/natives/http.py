"""The natives of `std.http`."""

import re
from collections.abc import Callable

from kavach.interp.errors import Panic
from kavach.interp.values import Record, Value
from kavach.natives.http_calls import Exchange
from kavach.natives.registry import native
from kavach.net.http import USUAL_TIMEOUT_MS, Request


@native("std.http.get", composite=True)
def get(url: str, headers: dict[str, str]) -> Record:
    return Exchange(Request("GET", url, headers, b""), USUAL_TIMEOUT_MS).perform("get", url, headers)


@native("std.http.post", composite=True)
def post(url: str, body: bytes, headers: dict[str, str]) -> Record:
    return Exchange(Request("POST", url, headers, body), USUAL_TIMEOUT_MS).perform("post", url, body, headers)


@native("std.http.post_json", composite=True)
def post_json(url: str, body: Value, headers: dict[str, str]) -> Record:
    from kavach.data import codec, json_text

    typed = {} if "content-type" in [name.lower() for name in headers] else {"content-type": "application/json"}
    sent = Request("POST", url, headers | typed, json_text.write(codec.encode(body)).encode())
    return Exchange(sent, USUAL_TIMEOUT_MS).perform("post_json", url, body, headers)


@native("std.http.request", composite=True)
def request(method: str, url: str, body: bytes, headers: dict[str, str], timeout: Record) -> Record:
    if timeout.get("ms") <= 0:
        raise Panic("the `timeout` of a request must be more than 0")
    exchange = Exchange(Request(method.upper(), url, headers, body), timeout.get("ms"))
    return exchange.perform("request", method, url, body, headers, timeout)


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


@native("std.http.Fake.new")
def fake(rule: Callable[[Record], Record]) -> Value:
    from kavach.natives.http_fake import Fake

    return Fake(rule)
