"""A request to a model as a `Call`, which any handler may answer and the bottom one sends."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from kavach.ai.messages import Fault
from kavach.ai.meter import ModelMeter
from kavach.ai.settings import BadSetting, Settings
from kavach.ai.spending import Spending
from kavach.check.symbols import Function
from kavach.interp import effects
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine, make
from kavach.interp.values import Value

if TYPE_CHECKING:
    from kavach.ai.transport.client import Client


def model_call(
    function: Function, arguments: Sequence[Value], request: object, meter: ModelMeter, send: Callable[[Client], Any]
) -> effects.Call:
    def run() -> Any:
        from kavach.ai.transport.client import Client
        from kavach.ai.transport.endpoint import MissingKey

        machine = current_machine()
        try:
            outcome = send(Client(meter.tries))
        except MissingKey as missing:
            raise failure("NoKey", *missing.args) from None
        except BadSetting as bad:
            return Fault(0, str(bad))
        machine.local(Spending).add(meter, outcome)
        return outcome

    call = effects.Call("Ai", function.name, function, arguments, function.result, function.error, run, request, meter)
    if (url := meter.settings.api_url) and _is_computed(url):
        call.model_address = url.strip()
    return call


def _is_computed(api_url: str) -> bool:
    """Whether it is neither a constant of the program, nor the one in `[ai]`."""
    machine = current_machine()
    return api_url not in machine.program.model_addresses and api_url != machine.options.ai_defaults.get("api_url")


def fall_back(models: deque[Settings], fault: Fault) -> None:
    """Drops the first model, which gave `fault`, or fails if no other is worth trying."""
    if not fault.transient or len(models) == 1:
        raise failure("Failed", fault.status, fault.message)
    models.popleft()


def failure(variant: str, *fields: Value) -> Failure:
    return Failure(make(f"std.ai.AiError.{variant}", *fields))
