"""A `within` or a `.timeout` inside an event. When it was set is journaled, and so is its running out."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from time import thread_time

from kavach.agents.gate.gate import Gate
from kavach.agents.journal.journal import DEADLINE
from kavach.agents.journal.replay_order import Action, ReplayOrder
from kavach.agents.stores.rows import Entry
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.scheduler import Timer
from kavach.interp.tasks.tasks import current

_GRACE_MS = 50  # how long a deadline waits for its turn before it stops a task that only computes
_LEAST_COMPUTED = 0.025  # seconds of CPU, by which computing is told from a process that has stood still


class Deadline:
    """A time limit inside an event, which outlasts a restart. It is among the event's `deadlines` until it is cleared.

    A `patient` one journals, as `requests`, the time that it had used when it was last paused.
    """

    def __init__(
        self, gate: Gate, order: ReplayOrder, deadlines: set[Deadline], key: str, ms: int, action: Action, patient: bool
    ) -> None:
        self._due: int | None = None  # while it counts down
        self._left = 0
        self._journal, self._now = journal, now = gate.journal, gate.storage.now
        self._order = order
        self._deadlines = deadlines
        self._scheduler, self._group = current().scheduler, current().group
        self._action = action
        self._timer: Timer | None = None
        self._ms = ms
        self._patient = patient
        self._is_paused = False
        deadlines.add(self)
        entry = journal.unclaimed.pop(key, None)
        if entry is None or entry.state == "new":
            entry = journal.put(Entry(journal.row.id, key, DEADLINE, state="started", at=now()))
        self._entry = entry
        order.expect(key, self._deliver, None)
        if entry.state == "ended":
            self._insist_later()
        else:
            left = ms - entry.requests if patient else entry.at + ms - now()
            self._due = now() + left
            order.set_resting(key, left > 0)
            self._set(left, self._run_out)

    @property
    def until(self) -> int | None:
        return None if self._is_paused else self._due

    @property
    def survives_a_stop(self) -> bool:
        """A patient one that was stopped each time that it began to count would never run out."""
        return not self._patient or self._is_paused

    def pause(self, paused: bool) -> None:
        if self._due is None or self._timer is None:
            return
        now, self._is_paused = self._now(), paused
        if paused:
            self._left = self._due - now
            self._scheduler.clear_timer(self._timer)
            self._entry = self._journal.put(self._entry._replace(requests=self._ms - self._left))
        else:
            self._due = now + self._left
            self._set(self._left, self._run_out)

    def clear(self) -> None:
        self._due = None
        self._deadlines.discard(self)
        self._order.forget(self._entry.key)
        if self._timer is not None:
            self._scheduler.clear_timer(self._timer)

    def _set(self, ms: int, action: Callable[[], None]) -> None:
        self._timer = self._scheduler.set_timer(ms * NS_PER_MS, action, is_limit=True)

    def _run_out(self) -> None:
        """In a replay it joins the queue behind all that was recorded."""
        self._due = None
        self._journal.end(self._entry, None)
        self._order.arrived(self._entry.key)
        self._insist_later()

    def _insist_later(self) -> None:
        """A replay first gives the tasks as long to compute as they had before."""
        patience = self._ms + _GRACE_MS if self._order.replaying else _GRACE_MS
        self._set(patience, partial(self._insist, self._order.handed_back, thread_time()))

    def _insist(self, handed_back: int, computed: float) -> None:
        """Goes out of turn only if the order is stuck behind a task that computes, and not just slow or stalled."""
        if self._order.handed_back != handed_back:
            self._insist_later()
        elif self._scheduler.is_computing(self._group) and thread_time() - computed >= _LEAST_COMPUTED:
            self._order.deliver_now(self._entry.key)
        else:
            self._set(_GRACE_MS, partial(self._insist, handed_back, computed))

    def _deliver(self) -> None:
        self.clear()
        self._action()
