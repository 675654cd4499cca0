"""Makes an event of each time that a schedule is due. The rule is the same on one machine, in a cluster and in a test.

Each look starts from the store, so it does not matter what this process or any other did before, or failed to do.
While a cluster runs two versions of a program, the timetable is that of the version whose worker started last. Another
version fires only the schedules that the two have in common, and takes over once the first has no worker left.
"""

from contextlib import suppress
from functools import partial

from kavach.agents.context import AgentContext
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.keys import Conflict, Overtaken
from kavach.agents.schedules import wording
from kavach.agents.schedules.times import Times
from kavach.agents.schedules.timetable import Timetable, timetable_in
from kavach.agents.started import Started
from kavach.agents.stores import Store, StoreError, Unreachable
from kavach.agents.stores.orders import pause_in
from kavach.agents.stores.origins import Origin
from kavach.agents.stores.rows import NEVER, EventRow
from kavach.agents.wording import duration, moment, one_line
from kavach.check.symbols import Function
from kavach.data.scalars import DATE_TIME, read_date_time
from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.tasks.tasks import current, sleep

_LOOK_MS = 1_000  # a longer timer would miss that the clock is set, or that the machine is suspended
_NOTICED_MS = 60_000  # by which a run is late, or the clock is behind
_REMIND_MS = 3_600_000  # at the least, before a schedule says again that it waits


def put_in_force(agent: Started) -> None:
    """As an agent starts. A server gives way to the workers of another version. Raises `StoreError`."""
    while True:
        table, at_work = agent.read_events(timetable_in), agent.versions_at_work()
        with suppress(Overtaken):
            if agent.config.version in at_work or table.version not in at_work:
                _take_over(agent, table)
            return


def _take_over(agent: Started, table: Timetable) -> None:
    config, now = agent.config, agent.time_of_day()
    written = {handler.name: (each.cron, each.zone) for handler, each in config.rules.schedules.items()}
    if (swap := table.taken_over(config.version, written, now)).new != swap.old:
        agent.swap(swap)
    for name, line in [(name, line) for name, line in table.lines.items() if written.get(name) != line[:2]]:
        times = Times(line.cron, line.zone)
        if (first := times.next_after(line.after)) is not None and first <= now:
            missed = wording.counted(times, first, now + 1)
            _say(f"warning: the schedule of `{config.name}.{name}` was edited, so the old one skips {missed}")


def _say(words: str) -> None:
    scheduler = current().scheduler
    scheduler.console.write_error(one_line(scheduler.hide(words)) + "\n")


class Firing:
    """The work of the task that fires one handler's schedule in this process."""

    def __init__(self, agent: Started, handler: Function) -> None:
        schedule = agent.config.rules.schedules[handler]
        self._agent, self._handler, self._name = agent, handler, handler.name
        self._title = f"{agent.config.name}.{handler.name}"
        self._written = schedule.cron, schedule.zone
        self._times = Times(*self._written)
        self._trouble = ""  # that it has told of, and that lasts
        self._remind_at = NEVER

    def announce(self) -> None:
        table = self._agent.read_events(timetable_in)
        if table.has(self._name, self._written):
            _say(wording.standing(self._title, table.lines[self._name], self._agent.time_of_day()))

    def run(self) -> None:
        context = current_machine().local(AgentContext)
        while not context.is_closing:
            try:
                self._look()
            except Overtaken:
                sleep(0)
            except StoreError as error:
                trouble = error.server if isinstance(error, Unreachable) else "store"
                self._warn(trouble, f"cannot fire for now, and will catch up: {error}")
                self._sleep(_LOOK_MS)

    def _sleep(self, ms: int) -> None:
        """It may end sooner."""
        sleep(min(ms, _LOOK_MS) / 1000)

    def _wait_for(self, last_run: EventRow) -> None:
        """It may end sooner."""
        self._sleep(_LOOK_MS)

    def _look(self) -> None:
        table, now = self._agent.read_events(timetable_in), self._agent.time_of_day()
        if not table.has(self._name, self._written):
            return self._stand_by(table)
        line = table.lines[self._name]
        first = self._times.next_after(line.after) or NEVER
        if first > now:
            self._note_clock(line.after - now, first)
            self._sleep(first - now)
        elif last_run := self._agent.read_events(partial(self._last_run, [self._name, *line.follows])):
            self._note_wait(last_run, first, now)
            self._wait_for(last_run)
        else:
            self._fire(table, first, now)

    def _last_run(self, handlers: list[str], store: Store) -> EventRow | None:
        """One that has not ended. With no journal, one that has stopped is over, since nobody can retry it."""
        scheduled = partial(store.find, EventRow, token=Origin.SCHEDULE.value)
        rows = [row for row in (*scheduled(state="aside"), *scheduled(state="unfinished")) if row.handler in handlers]
        return next((row for row in rows if self._agent.config.settings.journal or not row.note), None)

    def _stand_by(self, table: Timetable) -> None:
        at_work = self._agent.versions_at_work()
        if self._agent.config.version in at_work and table.version not in at_work:
            _take_over(self._agent, table)
            return self.announce()
        self._warn("version", f"is not fired here while the schedules of version {table.version} are in force")
        self._sleep(_LOOK_MS)

    def _fire(self, table: Timetable, first: int, now: int) -> None:
        due = self._times.latest(first, now)
        swap, was_due = table.passing(self._name, due), f"`{self._title}` was due at {self._times.shown(due)}"
        args = [make(DATE_TIME, *read_date_time(moment(due)) or ()) for _ in self._handler.params[1:]]
        try:
            found = self._agent.post(self._handler, args, Origin.SCHEDULE, f"{self._name} {moment(due)}", swap)
        except (Panic, Unreadable) as error:  # of its `once by`
            found = Conflict(error.summary if isinstance(error, Panic) else str(error))
        if isinstance(found, Conflict) or not found.is_new:
            self._agent.swap(swap)
            why = found.summary if isinstance(found, Conflict) else f"event {found.row.name} has its key"
            _say(f"warning: {was_due}, and does not run: {why}")
        elif self._trouble or due > first or now - due >= _NOTICED_MS:
            _say(f"{was_due}, and runs now as event {found.row.name}.")
        if due > first:
            _say(f"warning: `{self._title}` skips {wording.counted(self._times, first, due)}")
        self._trouble = ""

    def _note_clock(self, behind: int, due: int) -> None:
        if behind < _NOTICED_MS:
            self._trouble = ""
        elif due != NEVER:
            rest = f"The clock is {duration(behind // 60_000 * 60_000)} behind the last time that its schedule passed"
            self._warn("clock", f"is not due until {self._times.shown(due)}. {rest}")

    def _note_wait(self, last_run: EventRow, first: int, now: int) -> None:
        is_paused = self._agent.read(lambda store: pause_in(store.find)) is not None
        why = wording.holding_up(last_run, is_paused, self._agent.config.deployment.program)
        if now >= self._remind_at:
            self._trouble = ""
        if self._trouble != why:
            self._remind_at = self._times.next_after(now + _REMIND_MS - _NOTICED_MS) or NEVER
            due = self._times.shown(self._times.latest(first, now))
            self._warn(why, f"was due at {due}, and waits for its last run. Event {last_run.name} {why}")

    def _warn(self, trouble: str, words: str) -> None:
        """Once, while that trouble lasts."""
        if self._trouble != trouble:
            self._trouble = trouble
            _say(f"warning: `{self._title}` {words}")
