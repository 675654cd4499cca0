"""A call's arguments as a rule reads them, which may have been written for a sibling of that call."""

from collections.abc import Sequence
from typing import TypeVar

from kavach.agents.gate.places import Place, read_path, read_url
from kavach.check import tree
from kavach.check.siblings import ANY_REQUEST, binds, instead_of, methods_bound, place_of
from kavach.data.bodies import MEDIA_TYPES, encoded
from kavach.interp.effects import Call
from kavach.interp.equality import from_key
from kavach.interp.errors import Panic
from kavach.interp.machine import make
from kavach.interp.values import Value
from kavach.net.http import USUAL_TIMEOUT_MS

R = TypeVar("R", bound=tree.Rule)


class Unjudged(Panic):
    """A rule cannot be given a history that it reads. The message is the reason for which the call is refused."""


def http_method(call: Call) -> str:
    """Of a call of `Net`, in capitals."""
    return str(call.argument("method")).upper() if call.name == ANY_REQUEST else methods_bound(call.name)[0]


def bound_by(call: Call, rules: list[R]) -> list[R]:
    name, methods = call.name, _methods(call)
    return [rule for rule in rules if binds(rule.target, call.capability, name, methods)]


def is_bound(target: str, call: Call) -> bool:
    return binds(target, call.capability, call.name, _methods(call))


def _methods(call: Call) -> list[str] | None:
    return [http_method(call)] if call.method == "request" and call.name == ANY_REQUEST else None


def places(rule: tree.Rule, call: Call) -> Sequence[Place | None]:
    """The readings of the call's path or address. Only None, if the rule does not read that or it leads nowhere."""
    name = place_of(rule.target)
    if name is None or name not in rule.params:
        return [None]
    return places_of(call, name) or [None]


def places_of(call: Call, name: str) -> list[Place]:
    """The readings of the parameter that holds its path or address."""
    given = call.argument(name)
    return read_path(given, follows_link=call.name != "Fs.remove") if call.is_on_files else read_url(given)


def argument(target: str, name: str, call: Call, place: Place | None) -> Value:
    """For a rule on `target`. Panics if the call has nothing that can stand for this parameter."""
    if instead_of(target, name, call.name):
        raise Panic(f"it cannot read `{name}` in a call of `{call.name}`")
    if place and name == place_of(target):
        return place.text
    given = call.argument(name)
    match call.capability, name:
        case "Fs.write", "data" if given is None:
            return call.argument("text").encode()
        case "Sql.write", "statements" if given is None:
            return [make("std.sql.Statement", *map(call.argument, ("statement", "params", "changes")))]
        case "Net", "method":
            return http_method(call)
        case "Net", "timeout" if given is None:
            return make("Duration", USUAL_TIMEOUT_MS)
        case "Net", "body" if call.method not in MEDIA_TYPES:
            return given or b""
        case "Net", "body" if target != call.name:
            return encoded(call.method, given)
    return given


def holds_nan(values: list[Value]) -> bool:
    pending = list(values)
    while pending:
        value = pending.pop()
        if type(value) is float and value != value:
            return True
        if isinstance(value, dict):
            pending += [*[from_key(key) for key in value], *value.values()]
        elif isinstance(value, list | tuple):
            pending += value
    return False
