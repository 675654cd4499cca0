"""One attempt at one event, on a worker: from its claim until the event ends, stops, or rests for long."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from kavach.agents.cluster.agent import ClusterAgent
from kavach.agents.cluster.fence import FencedStore, FencedWriteQueue
from kavach.agents.cluster.leases import Lease, Parting
from kavach.agents.cluster.storage import ClusterStorage, SharedAudit, SharedCases, SharedConversations, Windows
from kavach.agents.cluster.totals import shared_totals
from kavach.agents.ending import Ending
from kavach.agents.events.event import Event
from kavach.agents.events.parking import is_idle, park, parking, survives_a_stop
from kavach.agents.events.recovery import revive
from kavach.agents.gate.approvals import Approvals
from kavach.agents.gate.gate import Resources
from kavach.agents.journal.outcomes import Unreadable, load_parameters
from kavach.agents.masking import Masks
from kavach.agents.started import Piece
from kavach.agents.stores import StoreError
from kavach.agents.stores.cases import cut_off
from kavach.agents.stores.rows import PARAMETERS, PAUSED, Change, Declared, Entry, EventRow
from kavach.agents.stores.running import News
from kavach.agents.wording import one_line
from kavach.data import json_text
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine
from kavach.interp.printing import show
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.scheduler import Timer
from kavach.interp.tasks.tasks import current, sleep
from kavach.interp.values import Value

if TYPE_CHECKING:
    from kavach.agents.cluster.histories import WorkerHistories

_LOOK_SECONDS = 0.02
_MOST_LOOKS_WHEN_STUCK = 25  # a task that has just come back from a thread looks stuck for a turn or two
_NEWS_NS = 100 * NS_PER_MS
_CUT_SHORT = Parting("queued", 0)
_AFTER_TROUBLE = Parting("queued", 1)


class Attempt:
    """One worker's try at an event. It gives the event storage that writes under its fence, and says when to leave."""

    def __init__(
        self,
        agent: ClusterAgent,
        lease: Lease,
        ids: Iterator[int],
        windows: Windows,
        histories: "WorkerHistories | None",
        send_wakes: Callable[[], None],
    ) -> None:
        config, self._link, self._leases, self._context = agent.config, agent.link, agent.leases, agent.context
        self._lease = lease
        self._id = config.event_id(lease.event)
        self._store = FencedStore(agent.link, agent.leases.store, lease)
        self._writes = writes = FencedWriteQueue(self._store)
        self._storage = storage = ClusterStorage(writes, lease, agent.link, ids, windows)
        storage.wakes.on_commit = send_wakes
        self._scheduler = current().scheduler
        self._event: Event | None = None
        self._pieces: list[Piece] = []  # that the store does not have yet
        self._news_timer: Timer | None = None
        totals = shared_totals(config.rules.limits, agent.plan, writes, ids, lease.event, storage.weighed)
        approvals, audit = Approvals(storage, config.deployment._replace(ask_person=None)), None
        if config.settings.audit_file is not None:
            audit = SharedAudit(storage, lease.event, config.settings.audit_format, agent.collector)
        conversations = SharedConversations(writes, False)
        cases = SharedCases(writes, agent.link, agent.leases, lease.has_gap, approvals.wake_released)
        self._histories = shared = histories.for_attempt(writes, storage) if histories else None
        self._resources = Resources(
            config, storage, totals, approvals, conversations, audit, cases, config.parameters, agent.plan, shared
        )

    def run(self) -> float | None:
        """Gives what the workflow needs: the seconds until the next attempt, or None if the event is over."""
        parting = _CUT_SHORT
        try:
            row = self._lease.row
            parting = Parting("ended") if row is None or row.ended is not None else self._run(row)
        except StoreError as error:
            self._store.lost = self._store.lost or error
        finally:
            parting = current().shielded(lambda: self._leave(parting))
        return parting.seconds

    def _cut_off(self) -> list[Change]:
        """Files the calls that earlier attempts left under way."""
        entries = self._store.find(Entry, event=self._lease.event) if self._lease.fence > 1 else []
        found = cut_off(self._store.find, entries, self._storage.now())
        return [change for entry, _, changes in found for change in (entry, *changes)]

    def _todays_parameters(self) -> list[Value]:
        """Those of the last start, wherever that was."""
        config = self._resources.agent
        for stored in self._store.find(Declared, name=PARAMETERS) if config.parameters else ():
            with suppress(Unreadable):  # another version wrote them
                return load_parameters(config.declared.params, stored.value, config.parameters)
        return config.parameters

    def _run(self, row: EventRow) -> Parting:
        filed = self._cut_off()  # under any version of the program, since a doubt holds back other events' calls
        self._resources = self._resources._replace(parameters=self._todays_parameters())
        row = row._replace(program=row.program or self._lease.version)  # which is all that an older store has
        if filed:
            self._store.commit(filed)
        current().trace = json.loads(self._lease.trace or "null")
        event = revive(self._resources, row, self._lease.fence == 1, self._lease.version != self._context.version)
        if isinstance(event, Ending):
            return self._over(row, event, current_machine().local(Masks))
        self._event, event.was_parked = event, self._lease.was_parked
        if self._lease.streams:
            event.feed().join(self._hear)
            recorded = event.journal.unclaimed.values()
            if any(entry.name.startswith("Ai.") and entry.state == "started" for entry in recorded):
                self._tell(("restart", {}))  # the last worker was cut off amid a model's reply
        stuck = 0
        while True:
            event.settle()
            if event.ending is not None:
                return self._over(row, event.ending, event.masks)
            if self._context.is_closing and event.is_resting and self._scheduler.is_computing(event):
                return _CUT_SHORT
            rests = is_idle(event)
            stuck = stuck + 1 if rests and not event.has_waits and not event.deadlines else 0
            if stuck > _MOST_LOOKS_WHEN_STUCK:
                event.halt("deadlock: each of its tasks is waiting on a channel or on another task")
            elif rests and not stuck and (parting := self._parking(event)):
                return parting._replace(is_parked=True)
            sleep(_LOOK_SECONDS)

    def _over(self, row: EventRow, ending: Ending, masks: Masks) -> Parting:
        problem = ending.outcome.problem
        if ending.panic:  # which has been printed
            if row.origin and self._store.lost is None:
                self._warn(ending.warning(self._resources.agent, row, ""))
            return Parting("stopped", None, True, masks.hide(ending.panic.located))
        words = masks.hide(show(problem.error)) if isinstance(problem, Failure) else ""
        if words and self._store.lost is None:
            self._warn(ending.warning(self._resources.agent, row, words))
        return Parting("stopped", why=words) if ending.is_kept else Parting("ended")

    def _parking(self, event: Event) -> Parting | None:
        """None if the event had better stay."""
        if self._context.is_closing:
            return _CUT_SHORT if survives_a_stop(event) else None
        if (parked := parking(event, now := self._storage.now())) is None:
            return None
        if self._link.is_down(self._link.temporal):
            return _AFTER_TROUBLE
        seconds = (parked.until - now) / 1000
        return Parting("waiting", seconds, why=PAUSED) if parked.state == PAUSED else Parting(parked.state, seconds)

    def _leave(self, parting: Parting) -> Parting:
        event = self._event
        if event is not None and event.ending is None:
            park(event)
        self._write_news()
        with suppress(StoreError):  # which is in `lost`
            try:
                self._writes.sync()
                if parting.state == "stopped" and self._has_own_worker():
                    parting = _CUT_SHORT
            finally:
                self._writes.close()
        if self._histories:
            self._histories.close()
        if self._store.lost is not None:
            self._warn(f"this worker has let go of event {self._id}: {self._store.lost}")
            parting = _AFTER_TROUBLE
        try:
            self._link.insist(lambda: self._leases.finish(self._lease, parting))
        except StoreError:
            return _AFTER_TROUBLE  # the lease runs out by itself
        return parting

    def _has_own_worker(self) -> bool:
        """Whether the event is of another version, and a worker of that one has come since the claim."""
        is_foreign = self._store.version != self._context.version
        return is_foreign and self._store.version in self._link.insist(self._leases.versions)

    def _hear(self, piece: Piece) -> None:
        if self._event and not self._event.is_repeating:
            self._tell(piece)

    def _tell(self, piece: Piece) -> None:
        """What the event says goes to the store a few times a second, where a server reads it."""
        self._pieces.append(piece)
        self._news_timer = self._news_timer or self._scheduler.set_timer(_NEWS_NS, self._write_news)

    def _write_news(self) -> None:
        if self._news_timer:
            self._scheduler.clear_timer(self._news_timer)
            pieces = json_text.write([list(piece) for piece in self._pieces])
            self._writes.write(News(next(self._storage.ids), self._lease.event, pieces))
        self._pieces, self._news_timer = [], None

    def _warn(self, words: str) -> None:
        self._scheduler.console.write_error(one_line(f"warning: {self._scheduler.hide(words)}") + "\n")
