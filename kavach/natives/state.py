"""The methods of a `state`. Each is a call, which the running event carries out in `agents/events/state_call.py`."""

from functools import lru_cache, partial
from typing import NoReturn

from kavach.agents.state.operations import Operation
from kavach.check.built_in import STATE_READ, STATE_WRITE
from kavach.check.symbols import Dispatch, Function, State
from kavach.check.types import NEVER, UNIT, Field, list_of, optional
from kavach.interp.compile.bodies import away_from_its_agent
from kavach.interp.effects import Call, perform
from kavach.interp.values import Value
from kavach.natives.registry import native

_SHOWN = {"keys": 0, "get": 1, "remove": 1, "update": 1, "set": 2}  # how many of its arguments are data


@lru_cache(maxsize=256)
def _signature(state: State, method: str) -> Function:
    params = [Field("key", state.key, state.span), Field("value", state.value, state.span)][: _SHOWN[method]]
    result = {"get": optional(state.value), "update": state.value, "keys": list_of(state.key)}.get(method, UNIT)
    return Function(method, "prelude", state.span, Dispatch.NATIVE, None, (), params, result, NEVER, None)


def _outside_its_agent(state: State) -> NoReturn:
    raise away_from_its_agent(state)


def _call(method: str, state: State, *args: Value) -> Value:
    capability, function = STATE_READ if method in ("get", "keys") else STATE_WRITE, _signature(state, method)
    call = Call(capability, f"{state.name}.{method}", function, args[: _SHOWN[method]], function.result)
    call.run, call.detail = partial(_outside_its_agent, state), Operation(state, method, *args)
    return perform(call)


for _method in _SHOWN:
    native(f"State.{_method}", composite=True)(partial(_call, _method))
