"""What a run has spent, against its own budget and those of the runs that delegated to it."""

from __future__ import annotations

from kavach.ai.assistant.records import record, usage_record
from kavach.ai.assistant.seams import Stopped
from kavach.ai.messages import Reply
from kavach.ai.meter import RequestMeter, price
from kavach.ai.settings import Settings
from kavach.ai.spending import Spending
from kavach.check.types import INT
from kavach.interp import effects
from kavach.interp.machine import current_machine, make
from kavach.interp.values import Record, Value


class Account:
    def __init__(self, budget: Record, above: Account | None) -> None:
        self._tokens, self._cost, self._calls, time = budget
        self.time: int | None = None if time is None else time.get("ms")
        self._chain: list[Account] = [self, *(above._chain if above else ())]
        self._spending = Spending()
        self._calls_made = 0
        self._began: int | None = None

    def begin(self) -> None:
        if self.time is not None:
            if self.time <= 0:
                raise self.out_of_time()
            self._began = _now()

    def out_of_time(self) -> Stopped:
        return Stopped("OverBudget", f"the budget's `time` of {self.time} ms is spent")

    def usage(self) -> Record:
        return usage_record(self._spending.usage, self._spending.cost())

    def admit_request(self, model: Settings) -> None:
        for account in self._chain:
            tokens, most = account._spending.tokens, account._cost
            if account._tokens is not None and tokens >= account._tokens:
                raise Stopped("OverBudget", f"the budget of {account._tokens} `tokens` is spent: {tokens} were used")
            if most is None:
                continue
            cost = account._spending.cost()
            if cost is None or price(model.provider, model.name, effects.Tokens(1, 1)) is None:
                raise Stopped("OverBudget", f"the budget has a `cost`, but no price is known for `{model.name}`")
            if cost >= most:
                raise Stopped("OverBudget", f"the budget's `cost` of ${most:f} is spent: ${cost:f} was used")

    def add(self, meter: RequestMeter, reply: Reply) -> None:
        for account in self._chain:
            account._spending.add(meter, reply)

    def no_call_left(self) -> Stopped | None:
        for account in self._chain:
            if account._calls is not None and account._calls_made >= account._calls:
                return Stopped("OverBudget", f"the budget of {account._calls} `tool_calls` is spent")
        return None

    def count_call(self) -> None:
        for account in self._chain:
            account._calls_made += 1

    def left(self) -> Record:
        columns = zip(*[account._left() for account in self._chain], strict=True)
        tokens, cost, calls, ms = [min([n for n in column if n is not None], default=None) for column in columns]
        return record("Budget", tokens, cost, calls, None if ms is None else make("Duration", ms))

    def _left(self) -> list[Value]:
        cost = 0 if self._cost is None else self._spending.cost() or 0
        ms = 0 if self._began is None else _now() - self._began
        pairs = (
            (self._tokens, self._spending.tokens),
            (self._cost, cost),
            (self._calls, self._calls_made),
            (self.time, ms),
        )
        return [None if most is None else most - min(used, most) for most, used in pairs]


def _now() -> int:
    """As a call, so that a replay reads the same time."""
    ms: int = effects.perform(
        effects.Call("Time", "monotonic_ms", result=INT, run=current_machine().clock.monotonic_ms)
    )
    return ms
