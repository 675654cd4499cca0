"""`http.Fake`, which answers a test's HTTP requests in place of the network."""

from collections.abc import Callable

from kavach.data import codec, json_text
from kavach.interp.effects import Call, Handler
from kavach.interp.machine import make
from kavach.interp.values import Record, Value


class Fake:
    """A fake network that answers by calling a function."""

    def __init__(self, rule: Callable[[Record], Record]) -> None:
        self.rule = rule


class Faked:
    """The effect handler that gives each `Net` call to a `Fake`."""

    def __init__(self, parent: Handler, fake: Fake) -> None:
        self._parent = parent
        self._rule = fake.rule

    def perform(self, call: Call) -> Value:
        if call.capability != "Net":
            return self._parent.perform(call)
        body, headers = call.argument("body"), call.argument("headers") or {}
        if call.method == "post_json":
            body, headers = json_text.write(codec.encode(body)).encode(), {"content-type": "application/json"} | headers
        method = call.argument("method") or ("POST" if call.method.startswith("post") else "GET")
        return self._rule(make("std.http.Request", method.upper(), call.argument("url"), headers, body or b""))
