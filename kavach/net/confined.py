"""Judges a request by the hosts of the `Net("…")` grants around it.

The host that is judged is the one that the client's own parser finds, so no spelling of an address gets round it.
"""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from kavach.check.hosts import USUAL_PORTS
from kavach.interp.confinements import Confinement, host_refusal
from kavach.interp.effects import Call, Handler, refuse
from kavach.interp.running import current
from kavach.interp.values import Value


class ConfinedHosts:
    """The effect handler for `uses Net("api.example.com")`. It leaves an event's requests to the gate."""

    def __init__(self, parent: Handler) -> None:
        self._parent = parent

    def perform(self, call: Call) -> Value:
        if current().group is None and (reason := call_refusal(call, call.confinements)):
            refuse(call, reason)
        return self._parent.perform(call)


def call_refusal(call: Call, around: Iterable[Confinement]) -> str | None:
    """Why these confinements refuse the call. None if they admit it, or if it has no `address`."""
    url = call.address
    return None if url is None else request_refusal(url, call.argument("headers") or {}, around)


def request_refusal(url: str, headers: Mapping[str, str], around: Iterable[Confinement]) -> str | None:
    """The reason quotes no more of the address than its host and port, and no header."""
    around = [each for each in around if each.hosts is not None]
    if not around:
        return None
    from kavach.net.urls import as_sent

    if (sent := as_sent(url)) is None:
        return host_refusal(around, "", 0, "the host of an address that is not a valid URL")
    parts = urlsplit(sent)
    host, port = parts.hostname or "", USUAL_PORTS[parts.scheme] if parts.port is None else parts.port
    if reason := host_refusal(around, host, port):
        return reason
    for value in [value.strip() for name, value in headers.items() if name.lower() == "host"]:
        # A server that is shared among sites goes by this header.
        named = re.fullmatch(r"(\[.*\]|[^:]*)(?::([0-9]{1,5}))?", value)
        other = named[1] if named else ""
        usual = port if other.strip("[]").lower() == host else USUAL_PORTS[parts.scheme]
        if reason := host_refusal(around, other, int((named and named[2]) or usual), "the host in the `Host` header"):
            return reason
    return None
