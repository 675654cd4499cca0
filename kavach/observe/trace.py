"""The handler of `run --trace`. It lies below every gate, and hears of refusals and resends as a watcher."""

import time
from collections.abc import Callable
from decimal import Decimal

from kavach.agents.finished_call import FinishedCall, NoOutcome, tokens_used
from kavach.agents.journal.outcomes import Outcome
from kavach.agents.masking import Masks, Shown
from kavach.agents.wording import clipped, one_line
from kavach.ai.meter import ModelMeter
from kavach.ai.spending import Spending
from kavach.ai.transport.endpoint import without_key
from kavach.interp.effects import Call, Handler, Watchers
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import Machine, current_machine
from kavach.interp.values import Value

_LONGEST = 200


class Trace:
    """The effect handler that writes a line for each call. A call gets its line when it ends, since calls overlap."""

    def __init__(self, parent: Handler, report: Callable[[str], None]) -> None:
        self._parent = parent
        self._report = report
        self._started = time.monotonic()
        self._spending = Spending()
        self._requests = 0
        self._running: set[Call] = set()

    def watch(self, machine: Machine) -> None:
        machine.local(Watchers).append(self._remark)

    def perform(self, call: Call) -> Value:
        if not call.traits.is_traced:
            return self._parent.perform(call)
        started = time.monotonic()
        result: Outcome | NoOutcome = NoOutcome.CANCELLED
        self._requests += call.meter is not None
        self._running.add(call)
        try:
            value = self._parent.perform(call)
            self._spending.add(call.meter, value)
            result = Outcome(value)
            return value
        except (Failure, Panic) as problem:
            result = Outcome(problem=problem)
            raise
        finally:
            self._running.remove(call)
            self._say(f"{_named(call)} -> {_result(call, result)} [{time.monotonic() - started:.2f} s]")

    def finish(self) -> None:
        usage, requests = self._spending.usage, f"{self._requests} model request{'s' * (self._requests != 1)}"
        spent = _spent(usage.input, usage.output, self._spending.cost())
        self._say(f"total: {requests}, {spent}, {time.monotonic() - self._started:.2f} s")

    def _remark(self, text: str, call: Call | None) -> None:
        if call not in self._running:
            text = current_machine().local(Masks).hide(text)
            self._say(text if call is None else f"{_named(call)} -> {text}")

    def _say(self, line: str) -> None:
        self._report(f"[trace] {one_line(line)}")


def _named(call: Call) -> str:
    shown = Shown.of(call)
    return f"{call.meter.model}: {_masked(call, shown.text())}" if call.meter else shown.text(_LONGEST)


def _result(call: Call, result: Outcome | NoOutcome) -> str:
    text, used = _masked(call, FinishedCall(call, Shown.of(call), result).result_text()), tokens_used(call, result)
    return f"{text} ({_spent(*used[:2], call.meter.measure(True, used))})" if used and call.meter else text


def _masked(call: Call, text: str) -> str:
    """The model's key goes before the text is cut, which could leave a piece of it."""
    return clipped(without_key(text, call.meter.settings) if isinstance(call.meter, ModelMeter) else text, _LONGEST)


def _spent(sent: int, received: int, cost: Decimal | None) -> str:
    return f"{sent:,} tokens in, {received:,} out, {'no known price' if cost is None else f'${cost:.6f}'}"
