"""The scheduler, which decides which task runs next.

Every task is a greenlet that switches back here when it waits. The next to run is the one that became ready first.
Between rounds the scheduler fires the timers that are due and collects finished I/O. Those are the only two things
that can differ between runs, so a run is repeated exactly by repeating their order.

With nobody ready, the process waits for I/O or the next timer. A virtual clock jumps to that timer instead, unless
I/O is pending. With neither to wait for, the tasks are deadlocked.

A task that only computes never switches back. So while a deadline or a timeout is set, a thread rings the call
stack's alarm every few milliseconds, and the task's next call or loop comes to `_attend`. In a program with agents
it always does, so that such a task gives way: see `families.py`. A virtual clock does without, to keep tests exact.
"""

from __future__ import annotations

import signal
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from heapq import heapify, heappop, heappush
from time import monotonic_ns, sleep
from typing import TYPE_CHECKING

from greenlet import getcurrent

from kavach.interp.console import Console
from kavach.interp.errors import Exit, Interrupted, Panic
from kavach.interp.running import Fiber
from kavach.interp.tasks.clock import Clock
from kavach.interp.tasks.families import PausedFamilies
from kavach.interp.tasks.stack import CallStack

if TYPE_CHECKING:
    from queue import SimpleQueue

    from kavach.interp.tasks.outside import Outside
    from kavach.interp.tasks.tasks import Scope, Task

_TICK_NS = 10_000_000
_BREATH_NS = 1_000_000  # for threads and the asyncio loop, before a paused family computes again
_FIRST = 2**62
_SECONDS_TO_LOOK_UP = 1.0
_FREE_TICKS = 25  # how long tasks may compute before a virtual clock counts it, so that quick tests stay exact


class Timer:
    """An action that the scheduler will run at a set time."""

    __slots__ = ("action", "is_limit", "is_poll")

    def __init__(self, action: Callable[[], None], is_limit: bool, is_poll: bool) -> None:
        self.action: Callable[[], None] | None = action  # None once it has fired or been cleared
        self.is_limit = is_limit
        self.is_poll = is_poll


class Scheduler:
    """Gives the tasks of one run their turns, and keeps their timers."""

    background: Scope  # holds the tasks that belong to the run and to no function

    def __init__(self, clock: Clock, console: Console, stack: CallStack) -> None:
        self.clock = clock
        self.console = console
        self.hide: Callable[[str], str] = str  # masks keys in errors that go to standard error, once an agent runs
        self.stack = stack
        self.ready: deque[Task] = deque()
        self.overdue: list[Task] = []  # their timeout has just run out
        self.running: Task | None = None
        self.ending: BaseException | None = None  # why the run is being cut short
        self.failed_assertion: Panic | None = None  # the first, in whichever task
        self.interrupt_hooks: list[Callable[[], object]] = []
        self.spare_fibers: list[Fiber] = []  # their tasks have ended
        self._hub = getcurrent()
        self._root: Task | None = None
        self._stopping = False
        self._holds_signals = self._has_set_alarm = False
        self._quiet: dict[object, Callable[[], None]] = {}
        self._after_round: deque[Callable[[], None]] = deque()
        self._outside: Outside | None = None
        self._timers: list[tuple[int, int, Timer]] = []
        self._timers_made = 0
        self.timers_set = 0
        self._held_at = -1  # when a timer that goes first last fired
        self._limits_set = self._polls_set = 0
        self._ticks: SimpleQueue[bool] | None = None
        self._tick_asked = False
        self._has_ticked = False
        self._busy_ticks = 0
        self._paused = PausedFamilies()
        self._shares_time = False
        self._cuts_round = False
        self._has_put_off = False  # a change of task, until the running one is no longer undivided
        stack.on_alarm = self._attend

    @property
    def outside(self) -> Outside:
        if self._outside is None:
            from kavach.interp.tasks.outside import Outside

            self._outside = Outside()
        return self._outside

    def run(self, root: Task) -> None:
        """Gives out turns until `root` has ended."""
        self._root = root
        while not root.done:
            try:
                self._stop_if_asked()
                self._round()
                if self._shares_time:
                    self._paused.end_round()
                if self._quiet and not self._stopping:
                    self._serve_quiet()
                while self._after_round:
                    self._after_round.popleft()()
                if not root.done and not self._gather():
                    if self.ending is not None and root.cancelled:
                        break  # a signal landed in the middle of some task's bookkeeping
                    root.interrupt(Panic("deadlock: every task is waiting on a channel or on another task"))
            except Exit as exit:
                self.end(exit)
        self._stopping = False  # the next root task cleans up after this one

    def pause(self) -> None:
        """Ends the running task's turn."""
        depth = self.stack.depth
        self._hub.switch()
        self.stack.depth = depth

    def when_quiet(self, group: object, action: Callable[[], None]) -> None:
        """Runs `action` between two rounds, once no task of the group is ready."""
        self._quiet[group] = action

    def after_round(self, action: Callable[[], None]) -> None:
        """Runs `action` once the tasks that are ready now have had their turns."""
        self._after_round.append(action)

    def waits_only_for(self, pending: int) -> bool:
        """Between rounds: whether no task can go on, and none will until so many of the waits outside have ended."""
        if self.ready or self.overdue or self._quiet or self._paused.families or self.ending is not None:
            return False
        return self.timers_set == self._polls_set and self.outside.pending == pending

    def share_time(self) -> bool:
        """From here on, families that compute for long give way. False if this run has none do so."""
        if not self._shares_time and not self.clock.virtual:
            self._shares_time = True
            self._ask_for_tick()
        return self._shares_time

    def ring_if_put_off(self) -> None:
        if self._has_put_off:
            self._has_put_off = False
            self.stack.ring()

    def is_computing(self, group: object) -> bool:
        """Whether a task of the group has its turn, or has given way in the middle of it."""
        return any(task is not None and task.group is group for task in (self.running, *self._paused.tasks()))

    def end(self, why: BaseException) -> None:
        """Cuts the run short: every task is cancelled. Only sets flags, so that a signal handler may call it."""
        self.ending = self.ending or why
        self._stopping = True
        self.stack.ring()

    def on_signal(self, number: int, _frame: object) -> None:
        """Ends the run. A running task is stopped on the spot, as it may be deep in a native that never looks up.

        In a program with agents it first has a moment to look up, since it may be halfway through recording a call.
        """
        interrupted, is_first = Interrupted(128 + number), self.ending is None
        self.end(interrupted)
        if getcurrent() is not self._hub and not self._holds_signals:
            if not (self._shares_time and is_first):
                raise interrupted
            self._has_set_alarm = True  # a thread could not get a turn while a native holds Python's lock
            signal.signal(signal.SIGALRM, lambda _, frame: self.on_signal(number, frame) if self._stopping else None)
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_TO_LOOK_UP)
        if self._outside is not None:
            self._outside.post(lambda: None)

    @contextmanager
    def holding_signals(self) -> Iterator[None]:
        """For a step that must not be cut in two, and does not wait. A signal then stops the task at its next wait."""
        self._holds_signals = True
        try:
            yield
        finally:
            self._holds_signals = False

    def set_timer(
        self,
        ns: int,
        action: Callable[[], None],
        is_limit: bool = False,
        goes_first: bool = False,
        is_poll: bool = False,
    ) -> Timer:
        """Timers that are due together fire in the order they were set. A limit fires even while a task computes.

        One that `goes_first` holds back the others of its moment until no task is ready. One that `is_poll` only looks
        in a store for news, so it may wait for the disk.
        """
        timer = Timer(action, is_limit, is_poll)
        self._polls_set += is_poll
        self._timers_made += 1
        self.timers_set += 1
        place = self._timers_made - _FIRST * goes_first
        heappush(self._timers, (self.clock.elapsed_ns() + max(ns, 0), place, timer))
        if is_limit:
            self._limits_set += 1
            self._ask_for_tick()
        return timer

    def clear_timer(self, timer: Timer) -> None:
        if timer.action is None:
            return
        timer.action = None
        self.timers_set -= 1
        self._limits_set -= timer.is_limit
        self._polls_set -= timer.is_poll
        if len(self._timers) > 2 * self.timers_set + 64:
            self._timers[:] = [entry for entry in self._timers if entry[2].action is not None]
            heapify(self._timers)

    def close(self) -> None:
        self.spare_fibers.clear()
        if self._has_set_alarm:
            signal.setitimer(signal.ITIMER_REAL, 0)
        if self._ticks is not None:
            self._ticks.put(False)
        if self._outside is not None:
            self._outside.close()

    def _round(self) -> None:
        """One turn for each task that is ready now, unless that takes long."""
        ready, paused = self.ready, self._paused.families
        self._cuts_round = False
        for _ in range(len(ready)):
            task = ready.popleft()
            if paused and task.family is not None and task.family.line is not None:
                task.family.line.append(task)
                continue
            self.running = task
            try:
                task.take_turn()
            finally:
                self.running = None
            if self._stopping or self._cuts_round:
                return

    def _serve_quiet(self) -> None:
        paused = self._paused.tasks() if self._paused.families else ()
        busy = {task.group for task in (*self.ready, *self.overdue, *paused)}
        for group in list(self._quiet):
            if group not in busy:
                self._quiet.pop(group)()

    def _stop_if_asked(self) -> None:
        if self._stopping and self._root is not None:
            self._stopping = False
            self._root.cancel()

    def _gather(self) -> bool:
        """Makes ready whoever can go on, waiting if nobody can yet. False when nobody ever will."""
        pending = self._outside is not None and self._outside.pending > 0
        due_in = self._fire_timers()
        if self.overdue:
            self._hurry_overdue()
        if self._paused.families:
            self.console.flush()
            if self._outside is not None:
                self._wait(0 if self.ready or not pending else _BREATH_NS)
            self._paused.resume_one(self.ready)
        elif self.ready or self._stopping or self._quiet:
            if pending:
                self._wait(0)
        elif due_in is None and not pending:
            return False
        elif due_in is not None and self.clock.virtual and not pending:
            self._busy_ticks = 0
            self.clock.advance(due_in)
        else:
            self.console.flush()
            self._wait(due_in)
        return True

    def _wait(self, ns: int | None) -> None:
        started = monotonic_ns()
        self.outside.wait(None if ns is None else ns / 1e9)
        waited = monotonic_ns() - started
        self.clock.advance(waited if ns is None else min(waited, ns))

    def _fire_timers(self) -> int | None:
        """Fires those that are due, and says how long it is until the next."""
        timers = self._timers
        now = self.clock.elapsed_ns() if timers else 0
        while timers:
            when, place, timer = timers[0]
            action = timer.action
            if action is not None and when > now:
                return when - now
            if action is not None and place < 0:
                self._held_at = when
            elif when == self._held_at == now and (self.ready or self._quiet or self.running):
                return 0
            heappop(timers)
            if action is not None:
                self.clear_timer(timer)
                action()
        return None

    def _attend(self) -> None:
        """Runs in a task that has heard the alarm."""
        task = self.running
        self._tick_asked = False
        if self._limits_set or self._shares_time:
            self._ask_for_tick()
        if task is None or type(getcurrent()) is not Fiber:  # a thread or a coroutine has called the program's code
            return
        self._stop_if_asked()
        if self._limits_set:
            self._busy_ticks += 1
            if self._busy_ticks > _FREE_TICKS:
                self.clock.advance(_TICK_NS)
            self._fire_timers()
        if self._has_ticked and self._shares_time:
            self._has_ticked = False
            self._cuts_round |= self._paused.count_tick(task.family)
        self._give_way(task)
        task.stop_if_cancelled()

    def _give_way(self, task: Task) -> None:
        """To tasks whose timeout has run out, and to all outside its family if that has computed for long."""
        family = task.family
        if task.is_undivided and self._shares_time:
            self._has_put_off = True
        elif self.overdue:
            self.ready.appendleft(task)
            self._hurry_overdue()
            self.pause()
        elif family is not None and self._paused.has_had_its_time(family):
            self._paused.pause(family, task)
            self._cuts_round = True
            if task.group is not None:
                task.group.gave_way()
            self.pause()

    def _hurry_overdue(self) -> None:
        while self.overdue:
            task = self.overdue.pop()
            ((task.family and task.family.line) or self.ready).appendleft(task)

    def _ask_for_tick(self) -> None:
        if self._ticks is None:
            from queue import SimpleQueue
            from threading import Thread

            self._ticks = SimpleQueue()
            Thread(target=self._tick, args=(self._ticks,), daemon=True).start()
        if not self._tick_asked and self._ticks.empty():
            self._tick_asked = True
            self._ticks.put(True)

    def _tick(self, requests: SimpleQueue[bool]) -> None:
        """Rings once for each request, so the thread rests while every task waits."""
        while requests.get():
            sleep(_TICK_NS / 1e9)
            self._has_ticked = True
            self.stack.ring()
