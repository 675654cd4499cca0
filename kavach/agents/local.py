"""An agent whose events run in the process that started it."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from kavach.agents import answers, resends
from kavach.agents.audit.log import AuditLog, Collector, open_collector
from kavach.agents.config import AgentConfig
from kavach.agents.context import AgentContext
from kavach.agents.ending import Ending, EndingKind, not_accepted, stopped
from kavach.agents.events.cancelling import places_given_up
from kavach.agents.events.event import Event
from kavach.agents.events.parking import first_end
from kavach.agents.events.recovery import stored_ending
from kavach.agents.events.roster import Roster
from kavach.agents.events.swaps import commit_swap
from kavach.agents.events.tending import Neighbours, Tending
from kavach.agents.events.tracked import Tracked, parked_activity
from kavach.agents.gate.approvals import Approvals
from kavach.agents.gate.cases import Cases
from kavach.agents.gate.gate import Resources
from kavach.agents.gate.totals import Plan, load_totals
from kavach.agents.journal.journal import Journal
from kavach.agents.journal.outcomes import Unreadable, save_parameters
from kavach.agents.journal.sources import drop_if_unneeded
from kavach.agents.journal.stopping import has_begun_effect
from kavach.agents.keys import Accepted, Conflict, Known, Send, Swap, decide, digests_of
from kavach.agents.notices.starting import notifier_for
from kavach.agents.started import Activity, Client, EventStatus, Piece, Sender, Started, T
from kavach.agents.stores import Store, StoreError
from kavach.agents.stores.cases import cut_off, let_go
from kavach.agents.stores.conversations import Conversations
from kavach.agents.stores.orders import pause_in, paused_warning
from kavach.agents.stores.rows import (
    ANY_TOKEN,
    DAY_MS,
    MOST_STRIKES,
    NEVER,
    PARAMETERS,
    SENT,
    SERVED,
    UNDER_WAY,
    Answer,
    ApprovalRow,
    Case,
    CaseState,
    Declared,
    Entry,
    EventRow,
    ForgetReceipts,
    Key,
    Reader,
    Update,
    forget_event,
)
from kavach.agents.stores.storage import LocalStorage
from kavach.agents.subjects import subjects_of
from kavach.agents.turn_keys import held_by_running_code
from kavach.check.symbols import Function
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import current, within
from kavach.interp.values import Value

_MOST_ANNOUNCED = 20  # of the requests that wait as it starts
_MOST_FIRST_ROUNDS = 50  # of waking, for which a start waits
_ALONE_MS = 1_000  # for which a server lets an event that may have caused a crash run alone
_LEFT = "the server died before its client had an answer, so the client may have sent it again"


class LocalAgent(Started):
    """An agent on one machine. Starting it runs its unparked events, until each has ended or rests."""

    runs_here = True

    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        context, settings, deployment = current_machine().local(AgentContext), config.settings, config.deployment
        stand_in = context.stand_in_store(config) if context.stand_in_store else None
        self._notifier = notifier_for(config)
        self._storage = storage = LocalStorage(config.name, settings, deployment.temporary, stand_in)
        self.is_durable = storage.is_durable
        self._console = current_machine().console
        self._recovered: dict[tuple[str, str], Tracked] = {}  # by handler and key, until a send claims it
        self._unclaimed: dict[tuple[str, str], deque[Tracked | int]] = {}  # with no key, by handler and arguments
        self._left: dict[tuple[str, str, str], list[int]] = {}  # by a killed server; by handler, arguments and token
        self._to_revive: set[int] = set()  # unfinished events, which keep their turns in conversations meanwhile
        self._audit: AuditLog | None = None
        self._collector: Collector | None = None
        self._approvals = Approvals(storage, deployment)
        try:
            self._resources = self._take_over()
        except BaseException:
            self._close_files()
            raise
        conversations = self._resources.conversations
        self._roster = Roster(self._resources)
        self._tending = Tending(self._resources, self._roster)
        self._awaited = current_machine().local(Neighbours).awaited
        conversations.goes_on = self._goes_on
        context.instances.append(self)
        if storage.is_stored:
            self._let_go_of_repeats()
        storage.requests.sync()
        if storage.is_durable:
            self._run_unfinished()
        else:
            conversations.release_all()
            self._tending.open()
            self._roster.reports_failures = True
        if storage.is_stored and (pause := pause_in(storage.requests.find)):
            self._console.write_error(paused_warning(config.name, pause, deployment.program))
        if self._notifier:
            self._notifier.start_in_folder(storage.now(), storage.is_durable)

    def _take_over(self) -> Resources:
        config, storage = self.config, self._storage
        settings, deployment = config.settings, config.deployment
        plan: Plan = {}
        if storage.disk:
            from kavach.agents.edits.start import take_over

            plan = take_over(config, storage.disk, storage.now())
            if config.parameters:  # from which `kavach limits` works a bound out
                row = Declared(PARAMETERS, save_parameters(config.declared.params, config.parameters))
                storage.disk.write(*{row} - {*storage.disk.find(Declared, name=PARAMETERS)})
        totals = load_totals(config.rules.limits, plan, storage, storage.totals)
        conversations = Conversations(storage.requests, storage.is_stored)
        if settings.audit_file is not None and not deployment.temporary:
            self._collector = open_collector(config)
            self._audit = AuditLog(settings.audit_file, settings, storage, self._collector)
        cases = Cases(storage.requests, storage.is_stored, self._approvals.wake_released)
        resources = Resources(
            config, storage, totals, self._approvals, conversations, self._audit, cases, config.parameters, plan
        )
        if not any(history.key for history in config.rules.histories):
            return resources
        from kavach.agents.gate.histories.kept import longest_within
        from kavach.agents.gate.histories.stored import LocalHistories

        storage.longest_within = longest_within(config.rules, config.parameters)
        return resources._replace(histories=LocalHistories(storage))

    def deliver(self, handler: Function, args: list[Value], sender: Sender | None = None) -> Ending:
        if refusal := self._refusal_in_own_turn(handler, args):
            return refusal
        send = self._send_from(handler, args, sender)
        try:
            found = self._without_key(send, is_mains=sender is None) if send.key is None else self._with_key(send)
        except (StoreError, Unreadable) as error:
            return self._not_accepted(handler, error)
        if isinstance(found, Conflict):
            return not_accepted(found.explain())
        if isinstance(tracked := found, Tracked):
            self._awaited[task := current()] = tracked
            try:
                tracked.follow(lambda: sender and sender.rest(tracked.is_resting))
            finally:
                del self._awaited[task]
            if tracked.ending and tracked.ending.is_kept and send.key is None:
                self._leave_unclaimed(tracked.row, tracked.row.id)
        return found.ending or stopped("the task was cancelled")

    @property
    def identity(self) -> str:
        return self._storage.identity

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
        return found.status() if isinstance(found, Tracked) else found

    def status(self, event: int, token: str | None = None) -> EventStatus | None:
        writes, tracked = self._storage.events, self._roster.find(event)
        for row in [tracked.row] if tracked else writes.find(EventRow, id=event):
            if token is None or row.token in (token, ANY_TOKEN) or writes.find(Reader, event=event, token=token):
                return tracked.status() if tracked else None if row.has_expired(self.now()) else self._stored(row)
        return None

    def follow(
        self, status: EventStatus, until: Callable[[Activity], bool], hear: Callable[[Piece], None] | None = None
    ) -> EventStatus:
        if status.ending or until(status.activity):
            return status
        tracked = self._roster.tracked(status.row)
        tracked.follow(lambda: until(tracked.activity), hear)
        return tracked.status()

    def said(self, status: EventStatus) -> list[Piece]:
        tracked = self._roster.tracked(status.row)
        tracked.stream()
        return list(tracked.past or ())

    def sleeps_until(self, event: int) -> int:
        if (tracked := self._roster.find(event)) and tracked.event:
            return first_end(tracked.event, self.now())
        return max([row.parked_until for row in self._storage.events.find(EventRow, id=event)], default=0)

    def ask_again(self) -> None:
        for tracked in self._roster.all():
            tracked.ask_again()

    def keep(self, status: EventStatus) -> EventStatus:
        """An event with a key keeps its result, in the commit that ends it. So one that has none is given one."""
        tracked = self._roster.tracked(status.row)
        tracked.stream()
        if status.row.once is None:
            self._roster.give_key(tracked, SERVED + self.config.event_id(status.row.id))
        tracked.wait_until_stored()
        return tracked.status()

    def release(self, status: EventStatus) -> None:
        row = status.row
        if row.once is None and status.ending and status.ending.is_kept:
            self._storage.events.write(row._replace(state="aside", once=SERVED + self.config.event_id(row.id)))
            self._storage.events.sync()

    def unfinished(self) -> int:
        count = partial(self._storage.events.store.count, EventRow, state="unfinished")
        return len(self._roster.live) + (count() - count(parked_until=0) if self.is_durable else 0)

    def in_memory(self) -> int:
        return len(self._roster.live) - (len(self._roster.queued) if self.config.rules.turns else 0)

    def is_running(self, handler: Function, args: list[Value], client: Client) -> bool:
        key = self._send_of(handler, args, client).key
        rows = self._storage.events.find(EventRow, once=key, handler=handler.name) if key else []
        return (handler.name, key) in self._roster.keyed or any(row.parked_until for row in rows)

    def _post(self, send: Send) -> EventStatus | Conflict:
        last = self._storage.last_event
        found = self._with_key(send)
        holder = self._roster.keyed.get((send.handler.name, send.key)) if isinstance(found, Conflict) else found
        if isinstance(holder, Tracked):  # also after a conflict, which tells the sender that the event is safe
            holder.wait_until_stored()
        if holder and holder.ending and holder.ending.kind is EndingKind.NOT_ACCEPTED:
            raise StoreError(f"the store of agent `{self.config.name}` cannot be written")
        return found if isinstance(found, Conflict) else EventStatus(found.row, is_new=found.row.id > last)

    def swap(self, swap: Swap) -> None:
        commit_swap(self._storage.events, swap)

    def read_events(self, look: Callable[[Store], T]) -> T:
        return look(self._storage.events.store)

    def watch_for_retries(self) -> None:
        self._tending.looks_when_idle = True
        self._tending.look_soon()

    def time_of_day(self) -> int:
        return current_machine().clock.now_ms()

    def requests(self, **equal: str) -> list[ApprovalRow]:
        return answers.requests(self._storage.requests.find, self.now(), (), **equal)

    @property
    def is_damaged(self) -> bool:
        return bool(self._storage.damage)

    def read(self, look: Callable[[Store], T]) -> T:
        return look(self._storage.requests.store)

    def waiting(self) -> list[ApprovalRow]:
        return self._approvals.waiting()

    def answer(self, answer: Answer) -> bool:
        return self._approvals.answer(answer)

    def now(self) -> int:
        return self._storage.now()

    def settle(self, elsewhere: bool = False) -> bool:
        woken = self._tending.look_now()
        busy = [event for event in self._events() if not event.is_idle]
        for event in busy:
            event.settle()
        return bool(busy or woken)

    def suspend(self) -> None:
        self._tending.close()
        self._tending.join()
        events = self._events()
        for event in events:
            event.suspend()
        for event in events:
            event.wait()
        for tracked in self._roster.all():
            tracked.let_go()

    def _events(self) -> list[Event]:
        return [tracked.event for tracked in self._roster.live.values() if tracked.event]

    def close(self) -> None:
        self._tending.close()
        if self.is_durable:  # a key may be written in the source, so that is kept no longer than an event needs it
            drop_if_unneeded(self._storage.events, self.config.version)
        self._close_files()

    def _close_files(self) -> None:
        try:
            try:
                self._storage.requests.flush(self._storage.requests.written)
            finally:
                for part in filter(None, [self._notifier, self._audit, self._collector, self._storage]):
                    part.close()
        except StoreError as error:
            self._console.write_error(f"warning: agent `{self.config.name}` has stopped, and {error}\n")

    # Finding the event of a send

    def _with_key(self, send: Send) -> Tracked | EventStatus | Conflict:
        writes, name = self._storage.events, send.handler.name
        live: dict[int, Tracked] = {}

        def events(key: str) -> list[EventRow]:
            tracked, recovered = self._roster.keyed.get((name, key)), self._recovered.pop((name, key), None)
            if send.token and recovered and recovered.ending:  # a client's resend tries a failed call again
                recovered = None
            if not tracked and recovered and writes.find(EventRow, id=recovered.row.id) == [recovered.row]:
                tracked = recovered  # it has ended or is parked, and no operator has forgotten it since
            live.update({tracked.row.id: tracked} if tracked else {})
            return [tracked.row] if tracked else writes.find(EventRow, once=key)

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
                if row.parked_until:
                    return self._roster.tracked(row)
                if runs_again:
                    return self._revive(self._resent(row, send))
                writes.write(Update(EventRow, {"id": row.id}, {"sent": self.now()}))
                return self._stored(row)
            case _:
                return decision

    def _without_key(self, send: Send, is_mains: bool) -> Tracked | EventStatus:
        """The first send that equals a recovered or unfinished event takes it up, and so does no work twice."""
        keeps = is_mains and self.is_durable and resends.keeps_receipts(self.config)
        for same in [(send.handler.name, each) for each in digests_of(self.config, send)] if self._unclaimed else ():
            while waiting := self._unclaimed.get(same):
                first = waiting.popleft()
                if not waiting:
                    del self._unclaimed[same]
                if isinstance(first, Tracked):
                    return first
                for row in self._storage.events.find(EventRow, id=first):  # unless an operator has dropped it
                    if row.ended is not None and not (keeps and resends.resumes(self.config, row)):
                        self._storage.events.write(*forget_event(row.id))
                        return self._accept(send, awaits_resend=keeps)
                    if row.state in ("done", "cancelled"):
                        return self._stored(row)
                    revived = self._revive(self._resent(row, send))
                    if isinstance(revived, EventStatus):
                        self._leave_unclaimed(row, row.id)
                    return revived
        return self._accept(send, awaits_resend=keeps)

    def _leave_unclaimed(self, row: EventRow, event: Tracked | int) -> None:
        self._unclaimed.setdefault((row.handler, row.digest), deque()).append(event)

    def _take_up_left(self, send: Send) -> Tracked | EventStatus | None:
        """A client whose server was killed sends again. If its first event had begun an effect, that one goes on."""
        digests = digests_of(self.config, send) if self._left else ()
        for id in [id for digest in digests for id in self._left.get((send.handler.name, digest, send.token), [])]:
            for row in [] if id in self._roster.live else self._storage.events.find(EventRow, id=id, state="aside"):
                is_same = not send.has_secrets or row.arguments == self._arguments_for(row._replace(arguments=""), send)
                if is_same and row.awaits_resend and row.strikes < MOST_STRIKES and self.now() - row.began < DAY_MS:
                    return self._revive(
                        self._resent(row, send)._replace(state="unfinished", once=None, awaits_resend=0)
                    )
        return None

    def _stored(self, row: EventRow) -> EventStatus:
        if row.parked_until:
            return EventStatus(row, parked_activity(row))
        return EventStatus(row, ending=stored_ending(self.config, row, bool(self._resources.cases.open_in(row.id))))

    # Running events

    def _accept(self, send: Send, round: int = 0, awaits_resend: bool = False) -> Tracked:
        storage, handler = self._storage, send.handler
        row = EventRow(storage.new_event(), handler.name, "", "", f"{self.config.name}.", "", storage.now(), send.key)
        row = row._replace(
            token=send.token,
            awaits_resend=int(awaits_resend),
            senders=send.senders,
            confined=send.confined,
            senders_turns=held_by_running_code(),
        )
        writes = storage.events if storage.is_durable or send.key is not None else None
        if writes:
            row = self._filled(row, send, round)
        journal = Journal(writes, row, True)
        if send.swap:
            commit_swap(storage.events, send.swap, row, subjects_of(self.config, row, send.args) * self.is_durable)
            journal.was_stored = True
        return self._roster.add(Event(self._resources, handler, journal, self.config.parameters, send.args))

    def _revive(self, row: EventRow) -> Tracked | EventStatus:
        tracked = self._roster.revive(row)
        return tracked.status() if tracked.ending else tracked

    def _goes_on(self, event: int) -> bool:
        if event in self._roster.live or event in self._to_revive:
            return True
        return self._roster.find(event) is not None or any(
            row.parked_until for row in self._storage.events.find(EventRow, id=event)
        )

    def _run_unfinished(self) -> None:
        """Parked events stay so, unless their waits have ended or the program is new. A server does not wait."""
        writes, is_serving = self._storage.events, current_machine().local(AgentContext).is_serving
        self._file_cut_off()
        for row in writes.find(EventRow, awaits_resend=1, token=""):
            if row.ended is not None:
                self._leave_unclaimed(row, row.id)
        found = self._recover(self._unparked(), is_serving)
        self._tending.open()
        for _ in range(0 if is_serving else _MOST_FIRST_ROUNDS):
            for tracked in (woken := self._tending.look_now()):
                self._offer_by_key(tracked)
            found += woken
            if not woken and not self._tending.is_sweeping:
                break
        for tracked in [] if is_serving else found:
            tracked.settle()
        for tracked in found:
            self._roster.warn(tracked)
        self._roster.reports_failures = True  # before the wait, in which another may fail
        writes.sync()

    def _unparked(self) -> list[EventRow]:
        """Those to replay now. A few that wait for people are among them, so that their requests are announced."""
        from kavach.agents.stores.sqlite import SqliteStore

        store = self._storage.events.store
        assert isinstance(store, SqliteStore)
        rows = [*store.find(EventRow, state="unfinished", parked_until=0), *store.find(EventRow, state="aside")]
        requests = store.first(ApprovalRow, _MOST_ANNOUNCED + 1, "asked", 0, NEVER, answer="")
        rows += [row for request in requests[:_MOST_ANNOUNCED] for row in store.find(EventRow, id=request.event)]
        found = {row.id: row for row in rows if row.ended is None}
        if len(requests) > _MOST_ANNOUNCED and not self.config.deployment.temporary:
            how = f"`kavach approvals{self.config.deployment.program}` lists them"
            self._console.write_error(f"More than {_MOST_ANNOUNCED} requests wait in `{self.config.name}`: {how}\n")
        for row in [row for row in store.without_key() if row.id not in found]:
            if row.token in ("", ANY_TOKEN):
                self._leave_unclaimed(row, self._roster.tracked(row))
            else:
                found[row.id] = row
        return sorted(found.values(), key=lambda row: (row.state == "aside", row.id))

    def _recover(self, rows: list[EventRow], is_serving: bool) -> list[Tracked]:
        """An event that was running at two crashes goes alone, so that it takes no other down with it again."""
        found, give_up = [], self.now() + _ALONE_MS
        self._to_revive = {row.id for row in rows}
        for row in sorted(map(self._unless_left, rows), key=lambda row: row.strikes < 2):
            self._to_revive.remove(row.id)
            found.append(tracked := self._roster.revive(row))
            if row.once is None:
                self._leave_unclaimed(tracked.row, row.id if tracked.ending else tracked)
            self._offer_by_key(tracked)
            if row.strikes >= 2:
                with suppress(Failure):  # its time is up
                    within(max(give_up - self.now(), 1), tracked.settle) if is_serving else tracked.settle()
        return found

    def _offer_by_key(self, tracked: Tracked) -> None:
        """The first send of its key gets how this run ends, and does not resume it after a failure."""
        row, ending = tracked.row, tracked.ending
        if row.once is not None and not row.once.startswith(SENT) and (ending is None or not ending.is_kept):
            self._recovered[row.handler, row.once] = tracked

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
            if not has_effect:  # a new event is to take its place, and must not wait for it
                self._storage.events.write(*places_given_up(self._storage.events.find, row.id))
            row = row._replace(state="aside", once=key, note=row.note or _LEFT, awaits_resend=int(has_effect))
        if row.token and row.awaits_resend:
            self._left.setdefault((row.handler, row.digest, row.token), []).append(row.id)
        return row
