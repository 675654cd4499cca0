"""An agent whose events run in the process that started it."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress

from kavach.agents import answers, resends
from kavach.agents.audit.log import AuditLog, open_collector
from kavach.agents.config import AgentConfig
from kavach.agents.context import AgentContext
from kavach.agents.ending import Ending, not_accepted, stopped
from kavach.agents.events.event import Event
from kavach.agents.events.recovery import revive, stored_ending
from kavach.agents.gate.approvals import Approvals
from kavach.agents.gate.cases import Cases
from kavach.agents.gate.gate import Resources
from kavach.agents.gate.totals import Plan, load_totals
from kavach.agents.journal.journal import Journal
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.journal.stopping import has_begun_effect
from kavach.agents.keys import Accepted, Conflict, Known, Send, decide, digests_of
from kavach.agents.masking import Masks, Shown
from kavach.agents.started import Activity, Client, EventStatus, Piece, Sender, Started, T
from kavach.agents.stores import Store, StoreError
from kavach.agents.stores.cases import cut_off, let_go
from kavach.agents.stores.conversations import Conversations
from kavach.agents.stores.rows import (
    ANY_TOKEN,
    DAY_MS,
    MOST_STRIKES,
    SENT,
    SERVED,
    UNDER_WAY,
    Answer,
    ApprovalRow,
    Case,
    CaseState,
    Entry,
    EventRow,
    ForgetReceipts,
    Key,
    Reader,
    Update,
    forget_event,
)
from kavach.agents.stores.storage import LocalStorage
from kavach.check.symbols import Function
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import current, sleep, within
from kavach.interp.values import Value

_ALONE_MS = 1_000  # for which a server lets an event that may have caused a crash run alone
_LEFT = "the server died before its client had an answer, so the client may have sent it again"


class LocalAgent(Started):
    """An agent on one machine. Starting it runs its unfinished events, until each has ended or rests."""

    runs_here = True

    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        context, settings, deployment = current_machine().local(AgentContext), config.settings, config.deployment
        stand_in = context.stand_in_store(config) if context.stand_in_store else None
        self._storage = storage = LocalStorage(config.name, settings, deployment.temporary, stand_in)
        self.is_durable = storage.is_durable
        self._console = current_machine().console
        self._running: dict[int, Event] = {}
        self._keyed: dict[tuple[str, str | None], Event] = {}  # those that run, by handler and key
        self._recovered: dict[tuple[str, str], Event] = {}  # by handler and key, until a send claims it
        self._unclaimed: dict[tuple[str, str], deque[Event | int]] = {}  # with no key, by handler and arguments
        self._left: dict[tuple[str, str, str], list[int]] = {}  # by a killed server; by handler, arguments and token
        self._to_revive: set[int] = set()  # unfinished events, which keep their turns in conversations meanwhile
        self._has_started = False
        self._audit = self._collector = None
        self._approvals = Approvals(storage, deployment)
        context.instances.append(self)
        plan: Plan = {}
        if storage.disk:
            from kavach.agents.edits.start import take_over

            plan = take_over(config, storage.disk, storage.now())
        totals = load_totals(config.rules.limits, plan, storage, storage.totals)
        conversations = Conversations(storage.requests, storage.is_stored)
        if settings.audit_file is not None and not deployment.temporary:
            self._collector = open_collector(config)
            self._audit = AuditLog(settings.audit_file, settings, storage, self._collector)
        cases = Cases(storage.requests, storage.is_stored, self._approvals.wake_released)
        self._resources = Resources(
            config, storage, totals, self._approvals, conversations, self._audit, cases, config.parameters, plan
        )
        if storage.is_stored:
            self._let_go_of_repeats()
        storage.requests.sync()
        if storage.is_durable:
            self._run_unfinished()
        conversations.release_all_but(self._running)
        self._has_started = True

    def deliver(self, handler: Function, args: list[Value], sender: Sender | None = None) -> Ending:
        send = self._send_from(handler, args, sender)
        try:
            found = self._without_key(send, is_mains=sender is None) if send.key is None else self._with_key(send)
        except (StoreError, Unreadable) as error:
            return self._not_accepted(handler, error)
        if isinstance(found, Conflict):
            return not_accepted(found.explain())
        if isinstance(event := found, Event):
            event.follow(lambda: sender and sender.rest(event.is_resting))
            if event.ending and event.ending.is_kept and send.key is None:
                self._leave_unclaimed(event.journal.row, event.journal.row.id)
        return found.ending or stopped("the task was cancelled")

    def forget(self, key: str) -> None:
        for row in [] if self._storage.is_closed else self._storage.events.find(EventRow, once=key):
            if row.ended is not None:
                self._storage.events.write(*forget_event(row.id))

    def forget_receipts(self) -> None:
        if self.is_durable:
            self._storage.events.write(ForgetReceipts())

    def submit(self, handler: Function, args: list[Value], client: Client) -> EventStatus | Conflict:
        send = self._send_of(handler, args, client)
        found = self._with_key(send) if send.key else self._take_up_left(send) or self._accept(send)
        return _status(found) if isinstance(found, Event) else found

    def status(self, event: int, token: str | None = None) -> EventStatus | None:
        writes, running = self._storage.events, self._running.get(event)
        for row in [running.journal.row] if running else writes.find(EventRow, id=event):
            if token is None or row.token in (token, ANY_TOKEN) or writes.find(Reader, event=event, token=token):
                return _status(running) if running else None if row.has_expired(self.now()) else self._stored(row)
        return None

    def follow(
        self, status: EventStatus, until: Callable[[Activity], bool], hear: Callable[[Piece], None] | None = None
    ) -> EventStatus:
        if status.ending or until(status.activity):
            return status
        event = self._running[status.row.id]
        if hear:
            event.feed().join(hear)
        try:
            event.follow(lambda: event.ending is None and until(event.activity))
        finally:
            if hear:
                event.feed().readers.remove(hear)
        return _status(event)

    def ask_again(self) -> None:
        for event in self._running.values():
            event.ask_again()

    def keep(self, status: EventStatus) -> EventStatus:
        """An event with a key keeps its result, in the commit that ends it. So one that has none is given one."""
        event, writes = self._running[status.row.id], self._storage.events
        event.feed()
        if status.row.once is None:
            event.journal.save(once=SERVED + event.id)
            self._keyed[status.row.handler, SERVED + event.id] = event
        if event.is_accepted:
            writes.sync()
        while not event.is_accepted and event.ending is None:
            sleep(0)  # the event's own task writes its row, and learns first whether that worked
            with suppress(StoreError):
                writes.sync()
        return _status(event)

    def release(self, status: EventStatus) -> None:
        row = status.row
        if row.once is None and status.ending and status.ending.is_kept:
            self._storage.events.write(row._replace(state="aside", once=SERVED + self.config.event_id(row.id)))
            self._storage.events.sync()

    def unfinished(self) -> int:
        return len(self._running)

    def is_running(self, handler: Function, args: list[Value], client: Client) -> bool:
        return (handler.name, self._send_of(handler, args, client).key) in self._keyed

    def requests(self, **equal: str) -> list[ApprovalRow]:
        return answers.requests(self._storage.requests.find, self.now(), (), **equal)

    def read(self, look: Callable[[Store], T]) -> T:
        return look(self._storage.requests.store)

    def waiting(self) -> list[ApprovalRow]:
        return self._approvals.waiting()

    def answer(self, answer: Answer) -> bool:
        return self._approvals.answer(answer)

    def now(self) -> int:
        return self._storage.now()

    def settle(self, elsewhere: bool = False) -> bool:
        busy = [event for event in self._running.values() if not event.is_idle]
        for event in busy:
            event.settle()
        return bool(busy)

    def suspend(self) -> None:
        events = list(self._running.values())
        for event in events:
            event.suspend()
        for event in events:
            event.wait()

    def close(self) -> None:
        try:
            try:
                self._storage.requests.flush(self._storage.requests.written)
            finally:
                for part in filter(None, [self._audit, self._collector, self._storage]):
                    part.close()
        except StoreError as error:
            self._console.write_error(f"warning: agent `{self.config.name}` has stopped, and {error}\n")

    # Finding the event of a send

    def _with_key(self, send: Send) -> Event | EventStatus | Conflict:
        writes, name = self._storage.events, send.handler.name
        live: dict[int, Event] = {}

        def events(key: str) -> list[EventRow]:
            event, recovered = self._keyed.get((name, key)), self._recovered.pop((name, key), None)
            if (
                not event
                and recovered
                and writes.find(EventRow, id=recovered.journal.row.id) == [recovered.journal.row]
            ):
                event = recovered  # it has ended, and no operator has forgotten it since
            live.update({event.journal.row.id: event} if event else {})
            return [event.journal.row] if event else writes.find(EventRow, once=key)

        match decision := decide(self.config, send, self.now(), events, lambda hash: writes.find(Key, hash=hash)):
            case Accepted(expired, round, key):
                if expired:
                    writes.write(*forget_event(expired.id))
                return self._accept(send._replace(key=key) if key else send, round)
            case Known(row, runs_again):
                if send.token and row.token not in (send.token, ANY_TOKEN):
                    writes.write(Reader(row.id, send.token))
                    writes.flush(writes.written)
                if row.id in live:
                    return live[row.id]
                if runs_again:
                    return self._revive(row._replace(arguments=self._arguments_for(row, send)))
                writes.write(Update(EventRow, {"id": row.id}, {"sent": self.now()}))
                return self._stored(row)
            case _:
                return decision

    def _without_key(self, send: Send, is_mains: bool) -> Event | EventStatus:
        """The first send that equals a recovered or unfinished event takes it up, and so does no work twice."""
        keeps = is_mains and self.is_durable and resends.keeps_receipts(self.config)
        for same in [(send.handler.name, each) for each in digests_of(self.config, send)] if self._unclaimed else ():
            while waiting := self._unclaimed.get(same):
                first = waiting.popleft()
                if not waiting:
                    del self._unclaimed[same]
                if isinstance(first, Event):
                    return first
                for row in self._storage.events.find(EventRow, id=first):  # unless an operator has dropped it
                    if row.ended is not None and not (keeps and resends.resumes(self.config, row)):
                        self._storage.events.write(*forget_event(row.id))
                        return self._accept(send, awaits_resend=keeps)
                    if row.state == "done":
                        return self._stored(row)
                    revived = self._revive(row._replace(arguments=self._arguments_for(row, send)))
                    if isinstance(revived, EventStatus):
                        self._leave_unclaimed(row, row.id)
                    return revived
        return self._accept(send, awaits_resend=keeps)

    def _leave_unclaimed(self, row: EventRow, event: Event | int) -> None:
        self._unclaimed.setdefault((row.handler, row.digest), deque()).append(event)

    def _take_up_left(self, send: Send) -> Event | EventStatus | None:
        """A client whose server was killed sends again. If its first event had begun an effect, that one goes on."""
        digests = digests_of(self.config, send) if self._left else ()
        for id in [id for digest in digests for id in self._left.get((send.handler.name, digest, send.token), [])]:
            for row in [] if id in self._running else self._storage.events.find(EventRow, id=id, state="aside"):
                is_same = not send.has_secrets or row.arguments == self._arguments_for(row._replace(arguments=""), send)
                if is_same and row.awaits_resend and row.strikes < MOST_STRIKES and self.now() - row.began < DAY_MS:
                    return self._revive(row._replace(state="unfinished", once=None, awaits_resend=0))
        return None

    def _stored(self, row: EventRow) -> EventStatus:
        return EventStatus(row, ending=stored_ending(self.config, row, bool(self._resources.cases.open_in(row.id))))

    # Running events

    def _accept(self, send: Send, round: int = 0, awaits_resend: bool = False) -> Event:
        storage, handler = self._storage, send.handler
        row = EventRow(storage.new_event(), handler.name, "", "", f"{self.config.name}.", "", storage.now(), send.key)
        row = row._replace(token=send.token, awaits_resend=int(awaits_resend))
        writes = storage.events if storage.is_durable or send.key is not None else None
        if writes:
            row = self._filled(row, send, round)
        journal = Journal(writes, row, True)
        return self._added(Event(self._resources, handler, journal, self.config.parameters, send.args))

    def _revive(self, row: EventRow) -> Event | EventStatus:
        found = revive(self._resources, row)
        return self._added(found) if isinstance(found, Event) else EventStatus(row, ending=found)

    def _added(self, event: Event) -> Event:
        row, event.on_end = event.journal.row, self._ended
        self._running[row.id] = event
        if row.once is not None:
            self._keyed[row.handler, row.once] = event
        return event

    def _ended(self, event: Event) -> None:
        row, ending = event.journal.row, event.ending
        del self._running[row.id]
        self._keyed.pop((row.handler, row.once), None)
        self._resources.conversations.release_all_but(self._running, self._to_revive)
        if self._has_started and not event.followers and ending and not ending.panic and ending.outcome.problem:
            words = current().shielded(lambda: _words(ending, event.masks))
            self._console.write_error(f"error in a task nobody waited for: {words} (event {event.id})\n")

    def _run_unfinished(self) -> None:
        """An event that was running at two crashes goes alone, so that it takes no other down with it again."""
        writes, is_serving = self._storage.events, current_machine().local(AgentContext).is_serving
        self._file_cut_off()
        for row in writes.find(EventRow, awaits_resend=1, token=""):
            if row.ended is not None:
                self._leave_unclaimed(row, row.id)
        rows = [row for state in ("unfinished", "aside") for row in writes.find(EventRow, state=state)]
        found: dict[int, Event | EventStatus] = {}
        give_up = self.now() + _ALONE_MS
        self._to_revive = {row.id for row in rows}
        for row in sorted(map(self._unless_left, rows), key=lambda row: row.strikes < 2):
            self._to_revive.remove(row.id)
            revived = found[row.id] = self._revive(row)
            if not isinstance(revived, Event):
                if row.once is None:
                    self._leave_unclaimed(row, row.id)
                continue
            if row.once is None:
                self._leave_unclaimed(revived.journal.row, revived)
            elif not row.once.startswith(SENT):
                self._recovered[row.handler, row.once] = revived
            if row.strikes >= 2:
                with suppress(Failure):  # its time is up
                    within(max(give_up - self.now(), 1), revived.settle) if is_serving else revived.settle()
        for number, each in found.items():
            if isinstance(each, Event) and not is_serving:
                each.settle()
            if (ending := each.ending) and ending.outcome.problem:  # nobody may be waiting to hear of it
                self._console.write_error(f"warning: {ending.warning(self.config.event_id(number), _words(ending))}\n")
        writes.sync()

    def _file_cut_off(self) -> None:
        """Before any event runs, since a call in doubt holds back the calls of others."""
        writes = self._storage.events
        under_way = [entry for doubt in UNDER_WAY for entry in writes.find(Entry, doubt=doubt)]
        for entry, _, changes in cut_off(writes.find, under_way, self.now()):
            with writes.together():
                writes.write(entry)
                self._resources.cases.change(*changes)
        writes.sync()

    def _let_go_of_repeats(self) -> None:
        """Without a journal, an event that was to repeat a call in doubt has gone with its process."""
        find = self._storage.requests.find
        for case in [case for state in (CaseState.RUNNING, CaseState.RESERVED) for case in find(Case, state=state)]:
            if not find(EventRow, id=case.event):
                self._resources.cases.change(*let_go(case))

    def _unless_left(self, row: EventRow) -> EventRow:
        """Sets aside a served event that has no key, and whose client was never given its id."""
        if row.once is None and row.token not in ("", ANY_TOKEN):
            has_effect = has_begun_effect(self._storage.events.find, row)
            key = SERVED + self.config.event_id(row.id)
            row = row._replace(state="aside", once=key, note=row.note or _LEFT, awaits_resend=int(has_effect))
        if row.token and row.awaits_resend:
            self._left.setdefault((row.handler, row.digest, row.token), []).append(row.id)
        return row


def _status(event: Event) -> EventStatus:
    return EventStatus(event.journal.row, event.activity, event.ending, event.masks)


def _words(ending: Ending, masks: Masks | None = None) -> str:
    assert isinstance(ending.outcome.problem, Failure)
    return Shown("", [], [], masks).result(ending.outcome.problem.error)
