"""Schedules in a test, where the virtual clock fires them. Only a program that has one imports this module."""

from kavach.agents.context import AgentContext
from kavach.agents.ending import Ending
from kavach.agents.schedules.firing import Firing, put_in_force
from kavach.agents.schedules.timetable import timetable_in
from kavach.agents.started import Started
from kavach.agents.stores.origins import Origin
from kavach.agents.stores.rows import DAY_MS, EventRow
from kavach.agents.watch import EventRun, Watcher
from kavach.check.symbols import Function
from kavach.interp.errors import Cancelled, Panic
from kavach.interp.machine import Machine
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.tasks import Line, Task, current, detach

_START = 1_861_920_000_000  # Monday 2029-01-01 00:00 UTC, so that what fires does not depend on the day of the test
_MOST_TIMES = 100_000
_MOST_IDLE_TIMES = 1_000  # at which nothing else waits for the clock. Then the test is taken to be deadlocked
_LONGEST_WAIT_MS = 100 * 366 * DAY_MS


class VirtualSchedules(Watcher):
    """The schedules of all agents that one test starts."""

    def __init__(self, machine: Machine) -> None:
        self._context, self._clock = machine.local(AgentContext), machine.clock
        self._firings: dict[_VirtualFiring, Task] = {}
        self._asleep = Line()
        self._was_frozen = False
        self._times = self._idle_times = 0
        self.panic: Panic | None = None  # the first of a scheduled run, which has no sender to fail the test
        self._context.watchers.append(self)
        self._clock.freeze(_START)
        self._context.on_start, self._clock.on_freeze = self._begin, self._on_freeze

    def ended(self, run: EventRun, ending: Ending, now: int) -> None:
        if run.row.origin is Origin.SCHEDULE:
            self.panic = self.panic or ending.panic

    def stop(self) -> None:
        for task in self._firings.values():
            task.cancel()

    def sleep(self, ms: int) -> None:
        """A wait of the test that ends at a due time ends after what that time sets off."""
        task = current()
        if ms > _LONGEST_WAIT_MS or self._idle_times > _MOST_IDLE_TIMES:
            raise Cancelled
        timer = task.scheduler.set_timer(ms * NS_PER_MS, task.wake, goes_first=True)
        try:
            task.suspend(self._asleep)
        finally:
            task.scheduler.clear_timer(timer)
        self._idle_times += task.scheduler.timers_set <= len(self._asleep)

    def count_time(self) -> None:
        self._times += 1
        if self._times > _MOST_TIMES:
            hint = "wait for less time, or pass over it with `time.freeze`"
            current().scheduler.end(Panic(f"schedules fire at most {_MOST_TIMES:,} times in a test", hint=hint))

    def _begin(self, agent: Started) -> None:
        if agent.config.rules.schedules:
            put_in_force(agent)
        for handler in agent.config.rules.schedules:
            firing = _VirtualFiring(agent, handler, self)
            self._firings[firing] = detach(firing.run, self._context.outside)

    def _on_freeze(self) -> None:
        """The first says when the test takes place. Each later one is a jump of the clock."""
        for firing in [] if self._was_frozen else self._firings:
            firing.begin_at(self._clock.now_ms())
        self._was_frozen = True
        for task in list(self._asleep):
            task.wake()


class _VirtualFiring(Firing):
    """Looks only when there is something to see, so that a long wait costs nothing."""

    def __init__(self, agent: Started, handler: Function, schedules: VirtualSchedules) -> None:
        super().__init__(agent, handler)
        self._schedules = schedules

    def begin_at(self, moment: int) -> None:
        self._agent.swap(self._agent.read_events(timetable_in).passing(self._name, moment))

    def _sleep(self, ms: int) -> None:
        self._schedules.count_time()
        self._schedules.sleep(ms)

    def _wait_for(self, last_run: EventRow) -> None:
        self._schedules.count_time()
        status = self._agent.status(last_run.id)
        if status and status.ending:  # it has stopped, and a test has no operator
            raise Cancelled
        if status:
            self._agent.follow(status, lambda _: False)
