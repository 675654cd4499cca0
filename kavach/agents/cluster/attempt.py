"""One attempt at one event, on a worker: from its claim until the event ends, stops, or rests for long."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from kavach.agents.cluster.agent import ClusterAgent
from kavach.agents.cluster.fence import FencedStore, FencedWriteQueue
from kavach.agents.cluster.leases import Lease
from kavach.agents.cluster.storage import AttemptStorage, SharedAudit, SharedConversations, Windows
from kavach.agents.cluster.totals import SharedTotal
from kavach.agents.events.deadlines import Deadline
from kavach.agents.events.event import Ending, Event
from kavach.agents.events.recovery import revive
from kavach.agents.gate.approvals import Approvals
from kavach.agents.gate.gated_call import GatedCall
from kavach.agents.gate.limits import SPANS
from kavach.agents.instance import Instance
from kavach.agents.masking import Masks
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import KEPT_FOR_MS, EventRow
from kavach.agents.wording import one_line
from kavach.interp.errors import Failure
from kavach.interp.printing import show
from kavach.interp.tasks.tasks import current, sleep

_SHORT_WAIT_MS = 1_000  # a timer that is due this soon is waited for here, and 1 ms later for each step to replay
_LOOK_SECONDS = 0.02
_MOST_LOOKS_WHEN_STUCK = 25  # a task that has just come back from a thread looks stuck for a turn or two


class Parting(NamedTuple):
    """How an attempt leaves its event."""

    state: str
    seconds: float | None = None  # until the next attempt, unless something wakes it
    why: str = ""
    is_parked: bool = False


_CUT_SHORT = Parting("queued", 0)
_AFTER_TROUBLE = Parting("queued", 1)


class Attempt(Instance):
    """The agent as this attempt's event sees it, with books that write under the attempt's fence."""

    def __init__(self, agent: ClusterAgent, lease: Lease, ids: Iterator[int], windows: Windows) -> None:
        super().__init__(agent.declared, agent.parameters, agent.implementations, agent.settings)
        self.lease = lease
        self.leases = agent.leases
        self._link = agent.link
        self._is_foreign = lease.version != self.context.version
        self._store = FencedStore(agent.link, agent.leases.store, lease, self.context.version)
        self._writes = writes = FencedWriteQueue(self._store)
        self._event: Event | None = None
        self._in_threads = current().scheduler.outside.in_threads
        self.storage = storage = AttemptStorage(self.name, self.settings, writes, lease.now, agent.link, windows)
        storage.ids, storage.identity = ids, lease.identity
        rolling = {limit.total for limit in self.rules.limits if limit.window in SPANS}
        self.totals = {name: SharedTotal(name, writes, ids, lease.event, storage.weighed) for name in rolling}
        self.approvals = Approvals(storage, self.deployment._replace(ask_person=None))
        self.conversations = SharedConversations(writes, is_stored=False)
        if self.settings.audit_file is not None:
            self.audit = SharedAudit(storage, lease.event, self.settings.audit_format, agent.collector)

    def run(self) -> float | None:
        """Gives what the workflow needs: the seconds until the next attempt, or None if the event is over."""
        parting, row = _CUT_SHORT, None
        try:
            row = next(iter(self._store.find(EventRow, id=self.lease.event)), None)
            parting = Parting("ended") if row is None or row.ended is not None else self._run(row)
        except StoreError as error:
            self._store.lost = self._store.lost or error
        finally:
            parting = current().shielded(lambda: self._leave(parting, row))
        return parting.seconds

    def _run(self, row: EventRow) -> Parting:
        if self._is_foreign:
            struck = row._replace(strikes=row.strikes + 1)
            self._store.begin_trial(struck, lambda: self._event is None or not self._event.has_caught_up)
        current().trace = json.loads(self.lease.trace or "null")
        event = revive(self, row, is_new=self.lease.fence == 1, is_foreign=self._is_foreign)
        if isinstance(event, Ending):
            return self._over(event, self._machine.local(Masks))
        self._event, event.was_parked = event, self.lease.was_parked
        stuck = 0
        while True:
            event.wait(or_rest=True)
            if event.ending is not None:
                return self._over(event.ending, event.masks)
            is_idle = event.is_resting and not any(task.group is event for task in self._in_threads)
            stuck = stuck + 1 if is_idle and not event.calls and not event.deadlines else 0
            if stuck > _MOST_LOOKS_WHEN_STUCK:
                event.halt("deadlock: each of its tasks is waiting on a channel or on another task")
            elif is_idle and not stuck and (parting := self._parking(event)):
                return parting._replace(is_parked=True)
            sleep(_LOOK_SECONDS)

    def _over(self, ending: Ending, masks: Masks) -> Parting:
        problem = ending.outcome.problem
        words = masks.hide(show(problem.error)) if isinstance(problem, Failure) else ""
        if words and ending.panic is None and self._store.lost is None:
            id = f"event {self.name}-{self.lease.event}"
            self._warn(words if words.startswith(id) else f"{id} failed: {words}")
        return Parting("stopped", None, words) if ending.unfinished else Parting("ended")

    def _parking(self, event: Event) -> Parting | None:
        """None if the event had better stay."""
        if not all(gated.survives_a_stop for gated in event.calls.values()):
            return None
        if self.context.is_closing:
            return _CUT_SHORT
        waits: list[GatedCall | Deadline] = [*event.calls.values(), *event.deadlines]
        left = min([wait.until - self.storage.now() for wait in waits if wait.until is not None] + [KEPT_FOR_MS])
        if left <= _SHORT_WAIT_MS + event.steps or not all(deadline.survives_a_stop for deadline in event.deadlines):
            return None
        if self._link.is_down(self._link.temporal):
            return _AFTER_TROUBLE
        return Parting("waiting" if event.waits_for_person else "sleeping", left / 1000)

    def _leave(self, parting: Parting, row: EventRow | None) -> Parting:
        event = self._event
        if event is not None and event.ending is None:
            event.suspend()
            event.wait()
            if event.ending is None:
                for watcher in self.context.watchers:
                    watcher.parked(event)
        with suppress(StoreError):  # which is in `lost`
            try:
                self._writes.sync()
                if self._is_foreign and row is not None:
                    parting = self._end_trial(parting, row)
            finally:
                self.storage.close()
        if self._store.lost is not None:
            self._warn(f"this worker has let go of event {self.name}-{self.lease.event}: {self._store.lost}")
            parting = _AFTER_TROUBLE
        try:
            self._link.insist(lambda: self.leases.finish(self.lease, *parting))
        except StoreError:
            return _AFTER_TROUBLE  # the lease runs out by itself
        return parting

    def _end_trial(self, parting: Parting, row: EventRow) -> Parting:
        """All that another version leaves of an event that it could not replay is why."""
        if not self._store.is_on_trial():
            self._store.end_trial()
        elif parting.state != "stopped":
            self._store.end_trial([row])
        elif self.lease.version in self._link.insist(self.leases.versions):  # its own has come meanwhile
            self._store.end_trial([row])
            return _CUT_SHORT
        else:
            self._store.end_trial(
                [row._replace(note=row.note or parting.why.partition(" is kept: ")[2] or parting.why)]
            )
        return parting

    def _warn(self, words: str) -> None:
        self._machine.console.write_error(one_line(f"warning: {current().scheduler.hide(words)}") + "\n")
