"""`http.Fake`, which answers a test's HTTP requests in place of the network."""

from collections.abc import Callable

from kavach.interp.effects import Call, Handler
from kavach.interp.machine import make
from kavach.interp.values import Record, Value
from kavach.natives.http_calls import Exchange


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
        if isinstance(call.detail, Exchange):
            return call.detail.answer_by(self._rule)
        url, headers = call.arguments  # of the web tool
        return self._rule(make("std.http.Request", "GET", url, headers, b""))
