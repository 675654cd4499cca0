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
from functools import cached_property, partial
from typing import Any

from kavach.agents import answers, resends
from kavach.agents.audit.log import Collector, open_collector
from kavach.agents.cluster.edits import take_over
from kavach.agents.cluster.following import Following
from kavach.agents.cluster.leases import OVER, LeasedEvent, Leases, Orphan
from kavach.agents.cluster.link import PAUSE, Link
from kavach.agents.cluster.notices import SharedConnection
from kavach.agents.cluster.storage import clock_from
from kavach.agents.cluster.swaps import commit_swap, with_swap
from kavach.agents.config import AgentConfig
from kavach.agents.context import AgentContext
from kavach.agents.ending import Ending, not_accepted, panicked, stopped
from kavach.agents.events.recovery import stored_ending
from kavach.agents.gate.questions import how_to_answer
from kavach.agents.journal.outcomes import Unreadable, save_parameters
from kavach.agents.keys import Accepted, Conflict, Known, Send, Swap, decide, digests_of
from kavach.agents.masking import ErrorMasks
from kavach.agents.notices.starting import notifier_for
from kavach.agents.past import Past
from kavach.agents.started import Activity, Client, EventStatus, Piece, Sender, Started, T
from kavach.agents.stores import Store, StoreError, Unreachable
from kavach.agents.stores.cases import key_row
from kavach.agents.stores.orders import pause_in, paused_warning
from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.stores.rows import (
    ANY_TOKEN,
    PARAMETERS,
    SENT,
    SERVED,
    Answer,
    ApprovalRow,
    Change,
    Declared,
    EventRow,
    Key,
    R,
    Reader,
    Setting,
    Update,
)
from kavach.agents.stores.sqlite import FILE_NAME
from kavach.agents.turn_keys import line_of
from kavach.check.symbols import Function
from kavach.data import json_text
from kavach.interp.errors import Cancelled, Panic
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import current, sleep
from kavach.interp.values import Value

_LOOK_SECONDS = 0.02
_MOST_SAID = 1000
_NEWS_SECONDS = 0.1
_LEAST_PATIENCE_MS = 5_000  # with a silent worker that has the turn to send notices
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
        self._notifier = notifier_for(config, runs_events=member.take_events is not None)
        if member.link is None:
            member.link = Link(cluster)
            self.context.closing.append(member.link.close)
        self.link = link = member.link
        self.leases = Leases(store := link.call(partial(PostgresStore.create, link.database, name)))
        link.reach_temporal()
        self.plan = take_over(config, link, store)
        self.collector: Collector | None = None
        self._clock = clock_from(link.call(store.now))
        self._following = Following(config.name, link, self.leases)
        self._is_worker = member.take_events is not None
        self._sending = 0
        self._said: dict[
            int, tuple[int, Past]
        ] = {}  # by event, with the place of its last news; the longest unused first
        self._orphans: dict[tuple[str, str], deque[Orphan]] = {}  # by handler and arguments
        link.call(link.attend)
        if config.parameters:
            self._commit(Declared(PARAMETERS, save_parameters(config.declared.params, config.parameters)))
        for handler, digest, orphan in link.call(self.leases.orphans):
            self._orphans.setdefault((handler, digest), deque()).append(orphan)
        if pause := link.call(partial(pause_in, store.find)):
            machine.console.write_error(paused_warning(config.name, pause, config.deployment.program))
        self.context.instances.append(self)
        if member.take_events:
            self.collector = open_collector(config)
            member.take_events(self)
        if self._notifier:
            self._notifier.start(SharedConnection(store, max(cluster.heartbeat * 1000, _LEAST_PATIENCE_MS)))

    def deliver(self, handler: Function, args: list[Value], sender: Sender | None = None) -> Ending:
        if refusal := self._refusal_in_own_turn(handler, args):
            return refusal
        rejoins = sender is not None and sender.is_repeat and not sender.is_afresh  # only to hear how it went
        send = self._send_from(handler, args, sender, resumes=not rejoins)
        self._sending += 1
        try:
            if send.key is None:
                return self._deliver_unkeyed(send._replace(resumes=False, is_key_random=True), sender)
            find = partial(self._with_key, send, rejoins)
            return self._end_of(handler, args, self._whenever_reachable(find, sender) if sender else find(), sender)
        except (StoreError, Unreadable) as error:
            return self._not_accepted(handler, error)
        finally:
            self._sending -= 1

    @cached_property
    def identity(self) -> str:
        return self.link.insist(partial(self.leases.store.find, Setting, name="identity"))[0].value

    def forget(self, key: str) -> None:
        """If the store is away, the result expires with the others."""
        self.link.begin(partial(self.leases.forget, key))

    def forget_receipts(self) -> None:
        with suppress(StoreError):  # the next run then asks, which is safe
            self.link.call(partial(self.leases.forget_receipts, self.link.sender))

    def submit(self, handler: Function, args: list[Value], client: Client) -> EventStatus | Conflict:
        send = self._send_of(handler, args, client)
        if send.key:
            return self._with_key(send, streams=client.streams)
        key = self._left_by_a_server(send) or SERVED + os.urandom(16).hex()
        return self._with_key(
            send._replace(key=key, resumes=False, is_key_random=True), sender=self.link.sender, streams=client.streams
        )

    def status(self, event: int, token: str | None = None) -> EventStatus | None:
        leased = self.link.call(partial(self.leases.find, event))
        if leased is None or leased.state in OVER:
            self._said.pop(event, None)
        if leased is None or leased.row.has_expired(self.now()):
            return None
        may_read = (
            token is None or leased.row.token in (token, ANY_TOKEN) or self._find(Reader, event=event, token=token)
        )
        return self._status(leased) if may_read else None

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

    def said(self, status: EventStatus) -> list[Piece]:
        """Only what is new is read, since a chat asks again and again."""
        place, past = self._said.pop(status.row.id, (0, Past()))
        news = self.link.call(partial(self.leases.news, status.row.id, place))
        for piece in _pieces(news):
            past.add(piece)
        self._said[status.row.id] = news[-1][0] if news else place, past
        if len(self._said) > _MOST_SAID:
            del self._said[next(iter(self._said))]
        return list(past)

    def sleeps_until(self, event: int) -> int:
        sql = "SELECT due FROM @.leases WHERE event = %s AND state = 'sleeping'"
        return max([due for (due,) in self.link.call(partial(self.leases.store.run, sql, event))], default=0)

    def ask_again(self) -> None:
        self._following.tell_again()

    def keep(self, status: EventStatus) -> EventStatus:
        """It is safe already, and has a key."""
        with suppress(StoreError):
            self.link.call(partial(self.leases.keep, status.row.id))
        return status

    def release(self, status: EventStatus) -> None:
        if status.row.ended is None:
            self.link.insist(partial(self.leases.set_aside, status.row.id))
            self.link.insist(partial(self.leases.disown, status.row.once or ""))
        else:
            self.forget(status.row.once or "")

    def unfinished(self) -> int:
        return self.link.call(self.leases.unfinished)

    def _post(self, send: Send) -> EventStatus | Conflict:
        return self._with_key(send)

    def swap(self, swap: Swap) -> None:
        self.link.call(partial(commit_swap, self.leases.store, swap))

    def time_of_day(self) -> int:
        return self.link.call(self.leases.store.now)

    def versions_at_work(self) -> set[str]:
        return self.link.call(self.leases.versions)

    def requests(self, **equal: str) -> list[ApprovalRow]:
        return self.link.call(partial(answers.requests, self.leases.store.find, self.now(), (), **equal))

    def read(self, look: Callable[[Store], T]) -> T:
        return self.link.call(partial(look, self.leases.store))

    def waiting(self) -> list[ApprovalRow]:
        unanswered = self.link.insist(partial(answers.requests, self.leases.store.find, self.now(), answer=""))
        return [request for request in unanswered if request.until > self.now()]

    def answer(self, answer: Answer) -> bool:
        store, now = self.leases.store, self.now()
        return any(
            self.link.call(partial(answers.give, store, each, answer, now)) for each in self.requests(id=answer.id)
        )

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
        if self._notifier:
            self._notifier.close()
        if self.collector:
            self.collector.close()

    # Finding the event of a send

    def _find(self, table: type[R], **equal: int | str) -> list[R]:
        return self.link.call(partial(self.leases.store.find, table, **equal))

    def _commit(self, *changes: Change) -> None:
        self.link.call(partial(self.leases.store.commit, changes))

    def _with_key(
        self, send: Send, rejoins: bool = False, sender: int | None = None, streams: bool = False
    ) -> EventStatus | Conflict:
        """The event is safe in the store by then. Each time that another sender comes first, this looks again."""
        link, leases, name = self.link, self.leases, send.handler.name
        known: dict[EventRow, LeasedEvent] = {}
        line = line_of(self.config, send.handler, send.args)

        def events(key: str) -> list[EventRow]:
            found = link.call(partial(leases.with_key, key))
            known.update({leased.row: leased for leased in found})
            return [leased.row for leased in found]

        link.reach_temporal()
        while True:
            try:
                decision = decide(self.config, send, self.now(), events, lambda hash: self._find(Key, hash=hash))
            except Unreachable as error:
                raise Unreachable(error.server, error.why) from None  # nothing was stored, whatever became of this
            match decision:
                case Accepted(EventRow() as expired):
                    free = key_row(expired)._replace(is_free=1, round=decision.round)
                    link.call(partial(leases.drop, known[expired], [free] if expired.given_key else []))
                case Accepted(_, round, other_key):
                    key = other_key or send.key or ""
                    new = EventRow(0, name, "", "", "", "", 0, key, token=send.token)
                    if rejoins and (dropped := link.call(partial(leases.dropped, name, key))):
                        return EventStatus(new._replace(id=dropped), ending=self._dropped(dropped))
                    new = self._filled(new, send._replace(key=key), round)
                    accept = partial(leases.accept, new, self.context.version, sender, streams, _trace(), line)
                    if wake := link.call(partial(with_swap, leases.store, send.swap, accept) if send.swap else accept):
                        link.send_soon(leases, wake)
                        return EventStatus(new._replace(id=wake.event), is_new=True)
                case Known(row, runs_again):
                    if send.token and row.token not in (send.token, ANY_TOKEN):
                        self._commit(Reader(row.id, send.token))
                    if rejoins or not runs_again or known[row].state not in OVER:
                        if row.ended is not None and row.given_key:
                            self._commit(Update(EventRow, {"id": row.id}, {"sent": self.now()}))
                        return self._status(known[row])
                    if link.call(partial(leases.resume, known[row], resent=self._resent(row, send), line=line)):
                        return EventStatus(row)
                case _:
                    return decision

    def _left_by_a_server(self, send: Send) -> str | None:
        """The key of an equal event of this token's, whose server died before the client had an answer."""
        row = self._filled(EventRow(0, send.handler.name, "", "", "", "", 0, token=send.token), send, 0)
        self.link.call(self.link.attend)
        for orphan, arguments in self.link.call(partial(self.leases.left_by_a_server, row)):
            is_same = not send.has_secrets or arguments == row.arguments
            if is_same and self.link.call(partial(self.leases.adopt, orphan, self.link.sender)):
                return orphan.key
        return None

    def _deliver_unkeyed(self, send: Send, sender: Sender | None) -> Ending:
        handler, args, me = send.handler, send.args, self.link.sender
        alike = ((handler.name, digest) for digest in digests_of(self.config, send))
        same, key, keeps = next(alike), SENT + os.urandom(16).hex(), not sender and resends.keeps_receipts(self.config)
        try:
            send = send._replace(key=key)
            if self._orphans and (adopted := next(filter(None, map(self._adopted, [same, *alike])), None)):
                send = self._unless_fresh(send, adopted, keeps)
            key = send.key or ""
            ending = self._end_of(handler, args, self._with_key(send, sender=me), sender)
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
                self.link.insist(partial(self.leases.forget, key, keeps))
        return ending

    def _unless_fresh(self, send: Send, adopted: str, keeps: bool) -> Send:
        """Gives the send the adopted event's key, unless an earlier run had its result and it is to run again."""
        for row in self._find(EventRow, once=adopted, awaits_resend=1):
            if keeps and resends.resumes(self.config, row):
                return send._replace(key=adopted, resumes=True)
            self.link.call(partial(self.leases.forget, adopted))
            return send
        return send._replace(key=adopted)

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
            return not_accepted(found.explain())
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
            for piece in _pieces(news):
                hear(piece)
            if is_last:
                return status
            sleep(_NEWS_SECONDS)
        return None


def _pieces(news: list[tuple[int, str]]) -> list[Piece]:
    return [(kind, data) for _, pieces in news for kind, data in json_text.parse(pieces)]


def _trace() -> str:
    """A task's `trace` is W3C headers, or a span that can give them."""
    trace: Any = current().trace
    return json.dumps(trace if isinstance(trace, dict) else trace.headers()) if trace else ""
