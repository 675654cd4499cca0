"""The natives of `std.http`."""

import re
from collections.abc import Callable

from kavach.data.bodies import MEDIA_TYPES, encoded
from kavach.interp.errors import Panic
from kavach.interp.values import Record, Value
from kavach.natives.http_calls import Exchange
from kavach.natives.registry import native
from kavach.net.http import USUAL_TIMEOUT_MS, Request


@native("std.http.get", composite=True)
def get(url: str, headers: dict[str, str], retries: int) -> Record:
    return Exchange(Request("GET", url, headers, b""), USUAL_TIMEOUT_MS, retries).perform("get", url, headers)


@native("std.http.post", composite=True)
def post(url: str, body: bytes, headers: dict[str, str], retries: int) -> Record:
    return Exchange(Request("POST", url, headers, body), USUAL_TIMEOUT_MS, retries).perform("post", url, body, headers)


@native("std.http.post_json", composite=True)
def post_json(url: str, body: Value, headers: dict[str, str], retries: int) -> Record:
    return _post_encoded("post_json", url, body, headers, retries)


@native("std.http.post_form", composite=True)
def post_form(url: str, body: dict[str, str], headers: dict[str, str], retries: int) -> Record:
    return _post_encoded("post_form", url, body, headers, retries)


def _post_encoded(name: str, url: str, body: Value, headers: dict[str, str], retries: int) -> Record:
    typed = {} if "content-type" in map(str.lower, headers) else {"content-type": MEDIA_TYPES[name]}
    sent = Request("POST", url, typed | headers, encoded(name, body))
    return Exchange(sent, USUAL_TIMEOUT_MS, retries).perform(name, url, body, headers)


@native("std.http.request", composite=True)
def request(method: str, url: str, body: bytes, headers: dict[str, str], timeout: Record, retries: int) -> Record:
    if timeout.get("ms") <= 0:
        raise Panic("the `timeout` of a request must be more than 0")
    exchange = Exchange(Request(method.upper(), url, headers, body), timeout.get("ms"), retries)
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
