"""An agent as its senders see it, when its events run on workers.

Every event has a key, since its result must be kept until its sender has read it. One that the program gave none gets
a random one, which is forgotten then. If the sender dies first, the first equal send of a later run takes the event up.
"""

from __future__ import annotations

import json
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from kavach.agents.audit.log import Collector, open_collector
from kavach.agents.cluster.following import Following
from kavach.agents.cluster.leases import OVER, LeasedEvent, Leases, Orphan
from kavach.agents.cluster.link import PAUSE, Link
from kavach.agents.cluster.storage import clock_from
from kavach.agents.config import AgentConfig
from kavach.agents.context import AgentContext
from kavach.agents.ending import Ending, not_accepted, panicked, stopped
from kavach.agents.events.recovery import stored_ending
from kavach.agents.gate.approvals import how_to_answer
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.keys import SENT, SERVED, Accepted, Conflict, Known, decide
from kavach.agents.masking import ErrorMasks
from kavach.agents.started import Activity, Client, EventStatus, Piece, Sender, Started
from kavach.agents.stores import StoreError, Unreachable
from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.stores.rows import Answer, ApprovalRow, EventRow
from kavach.agents.stores.sqlite import FILE_NAME
from kavach.check.symbols import Function
from kavach.data import json_text
from kavach.interp.errors import Cancelled, Panic
from kavach.interp.machine import current_machine
from kavach.interp.printing import show_plainly
from kavach.interp.tasks.tasks import current, sleep
from kavach.interp.values import Value

_LOOK_SECONDS = 0.02
_NEWS_SECONDS = 0.1
_ACTIVITIES = {"waiting": Activity.WAITING, "sleeping": Activity.SLEEPING}


class Membership:
    """This process's part in its cluster. Get it from `machine.local`."""

    link: Link | None = None  # once an agent has started
    take_events: Callable[[ClusterAgent], None] | None = None  # a worker's, for each agent that starts


class ClusterAgent(Started):
    """An agent in a cluster. A send is stored in PostgreSQL, and Temporal hands its event to a worker."""

    is_durable, runs_here = True, False

    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._machine = machine = current_machine()
        self.context, member = machine.local(AgentContext), machine.local(Membership)
        cluster, name = config.deployment.cluster, config.settings.shared_as
        assert cluster is not None and name is not None
        if not config.settings.journal:
            raise StoreError("it has `journal: false`, and a cluster hands an event to a worker through its journal")
        if os.path.lexists(path := os.path.join(config.settings.folder, FILE_NAME)):
            how = f"`kavach store migrate{config.deployment.program}` moves it"
            raise StoreError(f"its totals, keys and events are in {path}, which a cluster does not read: {how}")
        if member.link is None:
            member.link = Link(cluster)
            self.context.closing.append(member.link.close)
        self.link = link = member.link
        self.leases = Leases(store := link.call(partial(PostgresStore.create, link.database, name)))
        link.reach_temporal()
        self.collector: Collector | None = None
        self._clock = clock_from(link.call(store.now))
        self._following = Following(config.name, link, self.leases)
        self._is_worker = member.take_events is not None
        self._sending = 0
        self._orphans: dict[tuple[str, str], deque[Orphan]] = {}  # by handler and arguments
        link.call(link.attend)
        for handler, digest, orphan in link.call(self.leases.orphans):
            self._orphans.setdefault((handler, digest), deque()).append(orphan)
        self.context.instances.append(self)
        if member.take_events:
            self.collector = open_collector(config)
            member.take_events(self)

    def deliver(self, handler: Function, args: list[Value], sender: Sender | None = None) -> Ending:
        rejoins = sender is not None and sender.is_repeat and not sender.is_afresh  # only to hear how it went
        once = self.config.key_of(handler, args)
        key, resumes = (once, not rejoins) if once or not sender else (sender.key, sender.is_afresh)
        self._sending += 1
        try:
            if key is None:
                return self._deliver_unkeyed(handler, args, sender)
            find = partial(self._with_key, handler, args, key, resumes, rejoins)
            return self._end_of(handler, args, self._whenever_reachable(find, sender) if sender else find(), sender)
        except (StoreError, Unreadable) as error:
            return self._not_accepted(handler, error)
        finally:
            self._sending -= 1

    def forget(self, key: str) -> None:
        """If the store is away, the result expires with the others."""
        self.link.begin(partial(self.leases.forget, key))

    def submit(self, handler: Function, args: list[Value], client: Client) -> EventStatus | Conflict:
        key, streams = self.config.key_of(handler, args) or (client.key and show_plainly(client.key)), client.streams
        return self._with_key(handler, args, key or SERVED + os.urandom(16).hex(), resumes=True, streams=streams)

    def status(self, event: int, token: str | None = None) -> EventStatus | None:
        leased = self.link.call(partial(self.leases.find, event))
        return self._status(leased) if leased and not leased.row.has_expired(self.now()) else None

    def follow(
        self, status: EventStatus, until: Callable[[Activity], bool], hear: Callable[[Piece], None] | None = None
    ) -> EventStatus | None:
        if hear and not status.ending:
            return self._relay(status.row.id, until, hear)
        seen: tuple[str, int] | None = ("queued", 0)
        while status.ending is None and not until(status.activity):
            seen = self._following.next(status.row.id, seen)
            if seen and seen[0] not in OVER:
                status = status._replace(activity=_ACTIVITIES.get(seen[0], Activity.RUNNING))
            elif leased := self.link.insist(partial(self.leases.find, status.row.id)):  # it may be over no longer
                status, seen = self._status(leased), (leased.state, leased.fence)
            else:
                return None
        return status

    def ask_again(self) -> None:
        self._following.tell_again()

    def keep(self, status: EventStatus) -> EventStatus:
        """It is safe already, and has a key."""
        with suppress(StoreError):
            self.link.call(partial(self.leases.stream, status.row.id))
        return status

    def release(self, status: EventStatus) -> None:
        if status.row.ended is None:
            self.link.insist(partial(self.leases.set_aside, status.row.id))
        else:
            self.forget(status.row.once or "")

    def unfinished(self) -> int:
        return self.link.call(self.leases.unfinished)

    def requests(self, **equal: str) -> list[ApprovalRow]:
        return self.link.call(partial(self.leases.store.find, ApprovalRow, **equal))

    def waiting(self) -> list[ApprovalRow]:
        unanswered = self.link.insist(partial(self.leases.store.find, ApprovalRow, answer=""))
        return [request for request in unanswered if request.until > self.now()]

    def answer(self, answer: Answer) -> bool:
        is_open = any(request.until > self.now() for request in self.requests(id=answer.id))
        return is_open and self.link.call(partial(self.leases.store.answer, answer))

    def now(self) -> int:
        return self._clock()

    def settle(self, elsewhere: bool = False) -> bool:
        if is_busy := elsewhere and self._sending > self._following.resting:
            sleep(_LOOK_SECONDS)
        return is_busy

    def suspend(self) -> None:
        """None runs here."""

    def close(self) -> None:
        self._following.close()
        if self.collector:
            self.collector.close()

    # Finding the event of a send

    def _with_key(
        self,
        handler: Function,
        args: list[Value],
        key: str,
        resumes: bool = False,
        rejoins: bool = False,
        sender: int | None = None,
        streams: bool = False,
    ) -> EventStatus | Conflict:
        """The event is safe in the store by then. Each time that another sender comes first, this looks again."""
        link, leases = self.link, self.leases
        link.reach_temporal()
        while True:
            try:
                known = {leased.row: leased for leased in link.call(partial(leases.with_key, key))}
            except Unreachable as error:
                raise Unreachable(*error.args) from None  # nothing was stored, whatever became of this
            match decision := decide(self.config, handler, args, list(known), self.now(), resumes):
                case Accepted(EventRow() as expired):
                    link.call(partial(leases.drop, known[expired]))
                case Accepted():
                    new = EventRow(0, handler.name, "", "", "", "", 0, key)
                    if rejoins and (dropped := link.call(partial(leases.dropped, handler.name, key))):
                        return EventStatus(new._replace(id=dropped), ending=self._dropped(dropped))
                    new = self._filled(new, handler, args)
                    if wake := link.call(partial(leases.accept, new, self.context.version, sender, streams, _trace())):
                        link.send_soon(leases, wake)
                        return EventStatus(new._replace(id=wake.event))
                case Known(row, runs_again):
                    if rejoins or not runs_again or known[row].state not in OVER:
                        return self._status(known[row])
                    if link.call(partial(leases.resume, known[row])):
                        return EventStatus(row)
                case _:
                    return decision

    def _deliver_unkeyed(self, handler: Function, args: list[Value], sender: Sender | None) -> Ending:
        same, me = (handler.name, self.config.shown(handler, args).digests.exact), self.link.sender
        key = SENT + os.urandom(16).hex()
        try:
            key = self._adopted(same) or key
            ending = self._end_of(handler, args, self._with_key(handler, args, key, sender=me), sender)
        except Cancelled:
            if current().scheduler.ending is None:  # the program no longer wants it
                self.link.begin(partial(self.leases.disown, key))
            raise
        except (StoreError, Unreadable) as error:
            if (ending := self._not_accepted(handler, error)).in_doubt:
                self._orphans.setdefault(same, deque()).append(Orphan(0, key, me))
            return ending
        if ending.is_kept:
            self._orphans.setdefault(same, deque()).append(Orphan(0, key, me))
        else:
            with suppress(StoreError):
                self.link.insist(partial(self.leases.forget, key))
        return ending

    def _adopted(self, same: tuple[str, str]) -> str | None:
        """The key of an equal event that nobody waits for."""
        me, orphans = self.link.sender, self._orphans.get(same)
        while orphans:
            orphan = orphans.popleft()
            try:
                if orphan.sender == me or self.link.call(partial(self.leases.adopt, orphan, me)):
                    return orphan.key
            except StoreError:
                orphans.appendleft(orphan)
                raise
        return None

    def _whenever_reachable(self, find: Callable[[], EventStatus | Conflict], sender: Sender) -> EventStatus | Conflict:
        """For another agent's send. Its key makes a second try safe, and a failure would be journaled for good."""
        while True:
            try:
                return find()
            except Unreachable:
                sender.rest(self.context.is_closing)
                sleep(PAUSE)

    # Following it

    def _status(self, leased: LeasedEvent) -> EventStatus:
        row = leased.row
        if leased.state not in OVER:
            return EventStatus(row, _ACTIVITIES.get(leased.state, Activity.RUNNING))
        if leased.state == "stopped" and not row.is_set_aside:
            return EventStatus(
                row, ending=panicked(Panic(leased.why), True) if leased.is_panic else stopped(leased.why)
            )
        return EventStatus(row, ending=stored_ending(self.config, row, leased.in_doubt))

    def _dropped(self, event: int) -> Ending:
        return stopped(f"event {self.config.event_id(event)} was dropped", is_kept=False)

    def _end_of(
        self, handler: Function, args: list[Value], found: EventStatus | Conflict, sender: Sender | None
    ) -> Ending:
        if isinstance(found, Conflict):
            return not_accepted(found.explain(handler))
        event, config = found.row.id, self.config
        changed = partial(self._rest, event, sender) if sender else partial(self._announce, event, set())
        try:
            status = self.follow(found, changed)
        except StoreError as error:
            return stopped(f"the end of event {config.event_id(event)} is not known: {error}")
        finally:
            if sender:
                sender.rest(False)
        ending = (status and status.ending) or self._dropped(event)
        if ending.outcome.problem is not None:  # its words may echo a secret argument
            params = [*config.declared.params, *handler.params[1:]]
            self._machine.local(ErrorMasks).learn(params, config.parameters + args)
        return ending

    def _rest(self, event: int, sender: Sender, activity: Activity) -> bool:
        """The sending event may then be let go of, so the store must first know to wake it."""
        is_resting = activity is not Activity.RUNNING
        if is_resting and sender.shared_as:
            is_resting = self.link.insist(partial(self.leases.add_waiter, event, sender.shared_as, sender.event))
        sender.rest(is_resting or self.context.is_closing)
        return False

    def _announce(self, event: int, announced: set[str], activity: Activity) -> bool:
        """Says how to answer the event's requests. A worker has said so itself."""
        if activity is Activity.WAITING and not self._is_worker:
            for request in self.link.insist(partial(self.leases.store.find, ApprovalRow, event=event, answer="")):
                if request.id not in announced:
                    announced.add(request.id)
                    self._machine.console.write_error(how_to_answer(request, self.config.deployment))
        return False

    def _relay(
        self, event: int, until: Callable[[Activity], bool], hear: Callable[[Piece], None]
    ) -> EventStatus | None:
        """Passes on what a worker has put in the store for those who listen."""
        place = 0
        while leased := self.link.insist(partial(self.leases.find, event)):
            status = self._status(leased)
            is_last = status.ending or until(status.activity)
            news = self.link.insist(partial(self.leases.news, event, place))
            place = news[-1][0] if news else place
            for kind, data in [piece for _, pieces in news for piece in json_text.parse(pieces)]:
                hear((kind, data))
            if is_last:
                return status
            sleep(_NEWS_SECONDS)
        return None


def _trace() -> str:
    """A task's `trace` is W3C headers, or a span that can give them."""
    trace: Any = current().trace
    return json.dumps(trace if isinstance(trace, dict) else trace.headers()) if trace else ""
