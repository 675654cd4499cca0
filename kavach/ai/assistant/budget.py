"""What a run has spent, against each budget that binds it.

Those are the budgets of the assistants on the path from the first to the active one, and all that bind the run that
delegated to this one. So neither a handoff nor a delegate sheds a budget. An assistant that hands back and gets the
conversation again goes on with what it had left.
"""

from __future__ import annotations

from kavach.ai.assistant.records import record, usage_record
from kavach.ai.assistant.seams import Stopped, mistake
from kavach.ai.messages import Fault, Reply
from kavach.ai.meter import RequestMeter
from kavach.ai.prices import Tariff
from kavach.ai.settings import Settings
from kavach.ai.spending import Spending
from kavach.ai.tiers import tier_asked
from kavach.check.types import INT
from kavach.interp import effects
from kavach.interp.equality import to_key
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine, make
from kavach.interp.tasks.tasks import Limit, Task
from kavach.interp.values import ErrorValue, Record, Value


class _Share:
    """One assistant's budget and `max_steps`, and what was spent while they bound the run."""

    def __init__(self, assistant: Record, is_first: bool) -> None:
        self._tokens, self._cost, self._calls, time = assistant.get("budget")
        self._time: int | None = None if time is None else time.get("ms")
        self._most_steps: int = assistant.get("max_steps")
        self._whose = "" if is_first else f"in `{assistant.get('name')}`, "
        self.spending = Spending()  # with the tries that broke off
        self.calls_made = 0
        self.deadline: Limit | None = None
        self.timed_out = Failure(ErrorValue("the budget's `time` is spent"))
        self._steps = 0
        self._earlier_ms = 0
        self._began: int | None = None

    def bind(self, worker: Task) -> None:
        if self.deadline is not None:
            worker.lift_deadline(self.deadline, False)
        elif self._time is not None:
            self.deadline = worker.set_deadline(self._time, patient=True, reason=self.timed_out)

    def begin(self) -> None:
        if self._most_steps < 1:
            raise mistake(f"{self._whose}`max_steps` must be at least 1")
        if self._time is not None:
            if self._time <= 0:
                raise self.out_of_time()
            self._began = _now()

    def leave(self, worker: Task) -> None:
        if self.deadline is not None:
            worker.lift_deadline(self.deadline, True)
            self._earlier_ms, self._began = self._used_ms(), None

    def out_of_time(self) -> Stopped:
        return self._over(f"the budget's `time` of {self._time} ms is spent")

    def take_step(self) -> None:
        if (steps := self._steps) == self._most_steps:
            raise Stopped("MaxSteps", f"{self._whose}there is no answer after {steps} step{'s' * (steps > 1)}")
        self._steps += 1

    def admit_request(self, model: Settings) -> None:
        tokens, most = self.spending.tokens, self._cost
        if self._tokens is not None and tokens >= self._tokens:
            raise self._over(f"the budget of {self._tokens} `tokens` is spent: {tokens} were used")
        if most is None:
            return
        cost, tariff, tier = self.spending.cost(), Tariff.of(model), tier_asked(model.extra)
        if cost is None or tariff.price(effects.Tokens(1, 1, tier=tier)) is None:
            raise self._over(f"the budget has a `cost`, but {self.spending.why_unpriced or tariff.why_unpriced(tier)}")
        if cost >= most:
            raise self._over(f"the budget's `cost` of ${most:f} is spent: ${cost:f} was used")

    def no_call_left(self) -> Stopped | None:
        if self._calls is not None and self.calls_made >= self._calls:
            return self._over(f"the budget of {self._calls} `tool_calls` is spent")
        return None

    def left(self) -> list[Value]:
        cost = 0 if self._cost is None else self.spending.cost() or 0
        pairs = (
            (self._tokens, self.spending.tokens),
            (self._cost, cost),
            (self._calls, self.calls_made),
            (self._time, self._used_ms()),
        )
        return [None if most is None else most - min(used, most) for most, used in pairs]

    def _used_ms(self) -> int:
        return self._earlier_ms + (0 if self._began is None else _now() - self._began)

    def _over(self, reason: str) -> Stopped:
        return Stopped("OverBudget", self._whose + reason)


class Account:
    """The budgets of one run."""

    _worker: Task  # which takes the run's steps, and is stopped when a `time` is spent

    def __init__(self, assistant: Record, above: Account | None) -> None:
        self._first = _Share(assistant, is_first=True)
        self._targets: dict[Value, _Share] = {}  # of each that was handed the conversation
        self._path = [self._first]
        # The answered requests of this run, and of each that it works for.
        self._answered: list[Spending] = [Spending(), *(above._answered if above else ())]
        self._above: list[_Share] = above._binding if above else []

    @property
    def _binding(self) -> list[_Share]:
        return [*self._path, *self._above]

    def bind(self, worker: Task) -> None:
        self._worker = worker
        self._first.bind(worker)

    def begin(self) -> None:
        self._first.begin()

    def follow(self, targets: list[Record]) -> None:
        """After a handoff. `targets` lead from the first assistant, which is not among them, to the active one."""
        before, self._path = self._path, [self._first, *map(self._share_of, targets)]
        for share in before:
            if share not in self._path:
                share.leave(self._worker)
        for share in self._path:
            if share not in before:
                share.begin()
                share.bind(self._worker)

    def _share_of(self, target: Record) -> _Share:
        """An assistant that is reached by two ways has one, even if each way made its own value."""
        key = target.get("name"), target.get("max_steps"), to_key(target.get("budget"))
        if key not in self._targets:
            self._targets[key] = _Share(target, is_first=False)
        return self._targets[key]

    def close(self) -> None:
        for share in self._targets.values():
            if share.deadline is not None:
                share.deadline.clear()

    def out_of_time(self) -> Stopped:
        """Once the worker has been stopped."""
        spent = [share for share in self._targets.values() if share.timed_out is self._worker.problem]
        return (spent[0] if spent else self._first).out_of_time()

    def usage(self) -> Record:
        return usage_record(self._answered[0].usage, self._answered[0].cost())

    def take_step(self) -> None:
        """A delegate's steps are its own."""
        for share in self._path:
            share.take_step()

    def admit_request(self, model: Settings) -> None:
        for share in self._binding:
            share.admit_request(model)

    def add(self, meter: RequestMeter, outcome: Reply | Fault) -> None:
        for share in self._binding:
            share.spending.add(meter, outcome)
            share.spending.add_wasted(meter)
        for spending in self._answered:
            spending.add(meter, outcome)

    def no_call_left(self) -> Stopped | None:
        return next(filter(None, [share.no_call_left() for share in self._binding]), None)

    def count_call(self) -> None:
        for share in self._binding:
            share.calls_made += 1

    def left(self) -> Record:
        columns = zip(*[share.left() for share in self._binding], strict=True)
        tokens, cost, calls, ms = [min([n for n in column if n is not None], default=None) for column in columns]
        return record("Budget", tokens, cost, calls, None if ms is None else make("Duration", ms))


def _now() -> int:
    """As a call, so that a replay reads the same time."""
    ms: int = effects.perform(
        effects.Call("Time", "monotonic_ms", result=INT, run=current_machine().clock.monotonic_ms)
    )
    return ms
