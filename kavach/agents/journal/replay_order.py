"""The order in which outcomes are handed back, which makes an event with several tasks repeatable.

Left alone, the tasks of an event would race on the order in which their calls come back. Here an outcome is handed
back only when none of the event's tasks can run, and only one at a time. What the event does is then decided by the
list of outcomes alone, and a replay only has to hand back the same list. Until that list is used up nothing new may
start: a later outcome may cancel the task that asked for it, or show that the program has changed.
"""

from collections import deque
from collections.abc import Callable

from kavach.interp.tasks.scheduler import Scheduler

Action = Callable[[], object]


class ReplayOrder:
    """The queue from which an event's tasks get their outcomes, in an order that a replay can repeat."""

    def __init__(
        self,
        scheduler: Scheduler,
        group: object,
        recorded: list[str] | None,
        begun: list[str],
        astray: Callable[[str], None],
        rest: Callable[[bool], None],
    ) -> None:
        """`recorded` is None for a new event. `begun` are the calls that started and have no outcome.

        `astray` gets the key of one of those that nothing asked for. `rest` is told whether the event waits only
        for people and timers.
        """
        self._scheduler = scheduler
        self._group = group
        self._queue = deque(recorded or ())
        self._unasked = dict.fromkeys([*self._queue, *begun])
        self._astray = astray
        self._rest = rest
        self._expected: dict[str, Action] = {}
        self._resting: set[str] = set()
        self._held: dict[str, Action] = {}
        self.instead_of_going_on: Action | None = None  # for a replay that is to end where the journal does
        self.replaying = recorded is not None
        self.handed_back = 0
        self._look()

    @property
    def has_more(self) -> bool:
        return bool(self._queue)

    @property
    def first_unasked(self) -> str | None:
        return next(iter(self._unasked), None)

    def expect(self, key: str, deliver: Action, start: Action | None) -> None:
        """`start` begins the work that has no recorded outcome."""
        self._expected[key] = deliver
        self._unasked.pop(key, None)
        if start is not None:
            self.after_replay(key, start)

    def after_replay(self, key: str, action: Action) -> None:
        if self.replaying:
            self._held[key] = action
        else:
            action()

    def forget(self, key: str) -> None:
        self._expected.pop(key, None)
        self._held.pop(key, None)
        self._resting.discard(key)

    def arrived(self, key: str) -> None:
        self.set_resting(key, False)
        self._queue.append(key)
        self._look()

    def set_resting(self, key: str, resting: bool) -> None:
        if resting and key in self._expected:
            self._resting.add(key)
            self._look()
        elif key in self._resting:
            self._resting.remove(key)
            self._rest(False)

    def deliver_now(self, key: str) -> None:
        """For a deadline whose task only computes, so that the event would never come to its turn."""
        if deliver := self._expected.pop(key, None):
            deliver()

    def close(self) -> None:
        """The event has ended, and is told nothing more."""
        self._group = self.instead_of_going_on = None
        self._astray, self._rest = lambda _: None, lambda _: None

    def _look(self) -> None:
        if self._group is not None:
            self._scheduler.when_quiet(self._group, self._step)

    def _step(self) -> None:
        while self._queue:
            if self._queue[0] in self._unasked:
                self._astray(self._queue[0])
                return
            if deliver := self._expected.pop(self._queue.popleft(), None):  # otherwise its task was cancelled
                self.handed_back += 1
                deliver()
                self._look()
                return
        if key := self.first_unasked:
            self._astray(key)
            return
        if self.instead_of_going_on:
            self.instead_of_going_on()
            return
        self.replaying = False
        held, self._held = self._held, {}
        for start in held.values():
            start()
        if len(self._resting) == len(self._expected):
            self._rest(True)
