"""A call's arguments as a rule reads them, which may have been written for a sibling of that call."""

from collections.abc import Sequence
from typing import TypeVar

from kavach.agents.gate.places import Place, read_path, read_url
from kavach.check import tree
from kavach.check.siblings import ANY_REQUEST, binds, instead_of, methods_bound, place_of
from kavach.interp.effects import Call
from kavach.interp.errors import Panic
from kavach.interp.machine import make
from kavach.interp.values import Value
from kavach.net.http import USUAL_TIMEOUT_MS

R = TypeVar("R", bound=tree.Rule)


def http_method(call: Call) -> str:
    """Of a call of `Net`, in capitals."""
    return str(call.argument("method")).upper() if call.name == ANY_REQUEST else methods_bound(call.name)[0]


def bound_by(call: Call, rules: list[R]) -> list[R]:
    if not rules:
        return []
    name = call.name
    methods = [http_method(call)] if name == ANY_REQUEST else None
    return [rule for rule in rules if binds(rule.target, call.capability, name, methods)]


def places(rule: tree.Rule, call: Call) -> Sequence[Place | None]:
    """The readings of the call's path or address. Only None, if the rule does not read that or it leads nowhere."""
    name = place_of(rule.target)
    if name is None or name not in rule.params:
        return [None]
    given = call.argument(name)
    found = read_path(given, follows_link=call.name != "Fs.remove") if call.is_on_files else read_url(given)
    return found or [None]


def argument(rule: tree.Rule, name: str, call: Call, place: Place | None) -> Value:
    """Panics if the call has nothing that can stand for this parameter."""
    if instead_of(rule.target, name, call.name):
        raise Panic(f"it cannot read `{name}` in a call of `{call.name}`")
    if place and name == place_of(rule.target):
        return place.text
    given = call.argument(name)
    match call.capability, name:
        case "Fs.write", "data" if given is None:
            return call.argument("text").encode()
        case "Net", "method":
            return http_method(call)
        case "Net", "timeout" if given is None:
            return make("Duration", USUAL_TIMEOUT_MS)
        case "Net", "body" if call.method != "post_json":
            return given or b""
        case "Net", "body" if rule.target != call.name:
            from kavach.data import codec, json_text

            return json_text.write(codec.encode(given)).encode()
    return given
