"""Waits for events that workers run. One task asks the store about all of them at once."""

from functools import partial

from kavach.agents.cluster.leases import RESTING, Leases
from kavach.agents.cluster.link import Link
from kavach.agents.stores import StoreError
from kavach.interp.effects import Direct
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import Line, Task, current, detach, sleep

_POLL_SECONDS = 0.02
_POLL_SECONDS_PER_EVENT = 0.0002
_SLOWEST_POLL_SECONDS = 0.25  # once nothing has changed for a while
_WITHOUT_WORKER_MS = 3_000
_STOPPED = "its agent has stopped here, and a worker goes on with it"


class Following:
    """The tasks of this process that wait for events of one agent."""

    def __init__(self, name: str, link: Link, leases: Leases) -> None:
        self._name = name
        self._link = link
        self._leases = leases
        self._machine = current_machine()
        self._lines: dict[int, Line] = {}  # each task brings the state and fence that it last saw
        self._poller: Task | None = None
        self._pause = _POLL_SECONDS
        self._look_for_worker = 0
        self._lacks_worker = False
        self._is_closed = False

    @property
    def resting(self) -> int:
        """How many tasks wait for an event that waits only for people and timers."""
        return sum(bool(seen) and seen[0] in RESTING for line in self._lines.values() for seen in line.values())

    def tell_again(self) -> None:
        """Gives each task that waits the state that it had last."""
        for task, seen in [waiter for line in self._lines.values() for waiter in line.items()]:
            task.wake(seen)

    def close(self) -> None:
        self._is_closed = True
        self._fail(StoreError(_STOPPED))

    def next(self, event: int, seen: tuple[str, int] | None) -> tuple[str, int] | None:
        """Waits until its state and fence are not those `seen`. None if it is gone. Raises `StoreError`."""
        if self._is_closed:
            raise StoreError(_STOPPED)
        line = self._lines.setdefault(event, Line())
        self._pause = _POLL_SECONDS
        if self._poller is None or self._poller.done:
            self._poller = detach(self._poll, Direct())
        try:
            found: tuple[str, int] | None = current().suspend(line, seen)
            return found
        finally:
            if not line and self._lines.get(event) is line:
                del self._lines[event]

    def _poll(self) -> None:
        self._look_for_worker = self._machine.clock.monotonic_ms() + _WITHOUT_WORKER_MS
        try:
            while self._lines:
                sleep(self._pause + len(self._lines) * _POLL_SECONDS_PER_EVENT)
                self._pause = min(self._pause * 1.05, _SLOWEST_POLL_SECONDS)
                if events := list(self._lines):
                    self._tell(events, self._link.insist(partial(self._states, events)))
        except StoreError as error:
            self._fail(error)

    def _states(self, events: list[int]) -> dict[int, tuple[str, int]]:
        self._link.attend()
        return self._leases.states(events)

    def _tell(self, events: list[int], states: dict[int, tuple[str, int]]) -> None:
        for event in events:
            for task, seen in list(self._lines.get(event, {}).items()):
                if states.get(event) != seen:
                    task.wake(states.get(event))
        now = self._machine.clock.monotonic_ms()
        if now >= self._look_for_worker and any(state == "queued" for state, _ in states.values()):
            self._look_for_worker = now + _WITHOUT_WORKER_MS
            for why in self._link.insist(partial(self._leases.refusals, events)):  # which a worker may have met
                self._link.note_refusal(why)
            lacked, self._lacks_worker = self._lacks_worker, not self._link.insist(self._leases.versions)
            if self._lacks_worker and not lacked:
                self._machine.console.write_error(
                    f"waiting for a worker of agent `{self._name}`: start one with `kavach worker`\n"
                )

    def _fail(self, error: StoreError) -> None:
        for task in [task for line in self._lines.values() for task in line]:
            task.interrupt(StoreError(*error.args))
