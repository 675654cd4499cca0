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

from kavach.agents.cluster.following import Following
from kavach.agents.cluster.leases import OVER, RESTING, Leases, Orphan, Standing
from kavach.agents.cluster.link import PAUSE, Link
from kavach.agents.cluster.storage import SharedStorage
from kavach.agents.events.event import Ending, failure
from kavach.agents.events.recovery import SENT, clash, is_set_aside, row_of_key, set_aside_ending
from kavach.agents.gate.approvals import Approvals, how_to_answer
from kavach.agents.gate.gated_call import GatedCall
from kavach.agents.instance import Started
from kavach.agents.journal import outcomes
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.masking import ErrorMasks, Shown
from kavach.agents.settings import Settings
from kavach.agents.stores import StoreError, Unreachable
from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.stores.rows import KEPT_FOR_MS, Answer, ApprovalRow, EventRow
from kavach.agents.stores.sqlite import FILE_NAME
from kavach.agents.stores.write_queue import WriteQueue
from kavach.check.symbols import Agent, Function
from kavach.check.types import ERROR
from kavach.interp.errors import Cancelled, Panic
from kavach.interp.tasks.tasks import current, sleep
from kavach.interp.values import Value

_PANICKED = "panicked: "


def random_key() -> str:
    return SENT + os.urandom(16).hex()


class ClusterAgent(Started):
    def __init__(
        self, agent: Agent, parameters: list[Value], implementations: dict[str, Value], settings: Settings
    ) -> None:
        super().__init__(agent, parameters, implementations, settings)
        context, cluster, name = self.context, self.deployment.cluster, settings.shared_as
        assert cluster is not None and name is not None
        if not settings.journal:
            raise StoreError("it has `journal: false`, and a cluster hands an event to a worker through its journal")
        if os.path.lexists(path := os.path.join(settings.folder, FILE_NAME)):
            how = f"`kavach store migrate{self.deployment.program}` moves it"
            raise StoreError(f"its totals, keys and events are in {path}, which a cluster does not read: {how}")
        self.link = link = context.link = context.link or Link(cluster)
        self.leases = Leases(store := link.call(partial(PostgresStore.create, link.database, name)))
        link.reach_temporal()
        writes = WriteQueue()
        writes.store = store
        self.storage: SharedStorage = SharedStorage(self.name, settings, writes, link.call(store.now))
        self.approvals = SharedApprovals(self)
        self.following = Following(self.name, link, self.leases)
        self._sending = 0
        self._orphans: dict[tuple[str, str], deque[Orphan]] = {}  # by handler and arguments
        link.call(link.attend)
        for handler, digest, orphan in link.call(self.leases.orphans):
            self._orphans.setdefault((handler, digest), deque()).append(orphan)
        context.instances.append(self)
        if context.take_events:
            self._open_collector()
            context.take_events(self)

    def close(self) -> None:
        self.following.close()
        if self.collector:
            self.collector.close()
        self.storage.close()

    @property
    def is_busy_elsewhere(self) -> bool:
        return self._sending > self.following.resting

    def forget(self, key: str) -> None:
        """If the store is away, the result expires with the others."""
        self.link.begin(partial(self.leases.forget, key))

    def deliver(
        self,
        handler: Function,
        args: list[Value],
        key: str | None = None,
        sender: GatedCall | None = None,
        resumes: bool = False,
    ) -> Ending:
        rejoins = sender is not None and sender.is_repeat and not resumes  # and so wants only to hear how it went
        if once := self.key_of(handler, args):
            key, resumes = once, not rejoins
        self._sending += 1
        try:
            if key is None:
                return self._deliver_unkeyed(handler, args, sender)
            return self._deliver_keyed(
                handler, args, sender, partial(self.accept, handler, args, key, resumes, rejoins)
            )
        finally:
            self._sending -= 1

    def _deliver_keyed(
        self, handler: Function, args: list[Value], sender: GatedCall | None, accept: Callable[[], int | Ending]
    ) -> Ending:
        try:
            event = accept() if sender is None else self._whenever_reachable(accept, sender)
        except (StoreError, Unreadable) as error:
            return self._not_accepted(handler, error)
        return event if isinstance(event, Ending) else self._follow(handler, args, event, sender)

    def _deliver_unkeyed(self, handler: Function, args: list[Value], sender: GatedCall | None) -> Ending:
        same, me = (handler.name, self._shown(handler, args).digests.exact), self.link.sender
        key = random_key()
        try:
            key = self._adopted(same) or key
            event = self.accept(handler, args, key, sender=me)
            ending = event if isinstance(event, Ending) else self._follow(handler, args, event, sender)
        except Cancelled:
            if current().scheduler.ending is None:  # the program no longer wants it
                self.link.begin(partial(self.leases.disown, key))
            raise
        except (StoreError, Unreadable) as error:
            if (ending := self._not_accepted(handler, error)).in_doubt:
                self._orphans.setdefault(same, deque()).append(Orphan(0, key, me))
            return ending
        if ending.unfinished:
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

    def accept(
        self,
        handler: Function,
        args: list[Value],
        key: str,
        resumes: bool = False,
        rejoins: bool = False,
        sender: int | None = None,
        streams: bool = False,
    ) -> int | Ending:
        """The number of the event with this key, which is safe in the store by now. Or why there can be none."""
        link, leases = self.link, self.leases
        link.reach_temporal()
        while True:
            try:
                known = {standing.row: standing for standing in link.call(partial(leases.with_key, key))}
            except Unreachable as error:
                raise Unreachable(*error.args) from None  # nothing was stored, whatever became of this
            if (row := row_of_key(self, handler, list(known))) is None:
                if rejoins and (dropped := link.call(partial(leases.dropped, handler.name, key))):
                    return self.ending_of(handler, dropped, None)
                new = EventRow(0, handler.name, "", "", "", "", 0, key)
                new = self._filled(new, handler, args, self._shown(handler, args))
                if wake := link.call(partial(leases.accept, new, self.context.version, sender, streams, _trace())):
                    link.send_soon(leases, wake)
                    return wake.event
            elif row.ended is not None and self.storage.now() - row.ended >= KEPT_FOR_MS:
                link.call(partial(leases.drop, known[row]))
            elif refusal := clash(self, row, handler, args):
                return refusal
            elif rejoins or not _goes_on(known[row], resumes) or link.call(partial(leases.resume, known[row])):
                return row.id

    def ending_of(self, handler: Function, event: int, standing: Standing | None) -> Ending:
        id = f"{self.name}-{event}"
        if standing is None:
            return Ending(failure(f"event {id} was dropped"), True)
        if standing.state == "stopped" and standing.why.startswith(_PANICKED) and not is_set_aside(standing.row):
            return Ending(failure(standing.why), True, True, Panic(standing.why.removeprefix(_PANICKED)))
        if standing.state == "stopped":
            is_aside = is_set_aside(standing.row)
            return set_aside_ending(self, standing.row) if is_aside else Ending(failure(standing.why), True, True)
        try:
            return Ending(outcomes.load(standing.row.result or "", handler.result, ERROR), standing.in_doubt)
        except Unreadable as why:
            return Ending(failure(f"event {id} has ended, but its result cannot be read: {why}"), True, True)

    def _follow(self, handler: Function, args: list[Value], event: int, sender: GatedCall | None) -> Ending:
        changed = partial(self._rest, event, sender) if sender else partial(self._announce, event, set())
        try:
            ending = self.ending_of(handler, event, self.following.wait(event, changed))
        except StoreError as error:
            return Ending(failure(f"the end of event {self.name}-{event} is not known: {error}"), True, True)
        finally:
            if sender:
                sender.rest(False)
        if ending.outcome.problem is not None:  # its words may echo a secret argument
            self._machine.local(ErrorMasks).learn([*self.declared.params, *handler.params[1:]], self.parameters + args)
        return ending

    def _rest(self, event: int, sender: GatedCall, state: str) -> None:
        """The sending event may then be let go of, so the store must first know to wake it."""
        is_resting, theirs = state in RESTING, sender.event.agent.settings.shared_as
        if is_resting and theirs:
            is_resting = self.link.insist(partial(self.leases.add_waiter, event, theirs, sender.entry.event))
        sender.rest(is_resting or self.context.is_closing)

    def _announce(self, event: int, announced: set[str], state: str) -> None:
        """A worker has said so itself."""
        if state == "waiting" and self.context.take_events is None:
            for request in self.link.insist(partial(self.leases.store.find, ApprovalRow, event=event, answer="")):
                if request.id not in announced:
                    announced.add(request.id)
                    self._machine.console.write_error(how_to_answer(request, self.deployment))

    def _whenever_reachable(self, accept: Callable[[], int | Ending], sender: GatedCall) -> int | Ending:
        """For another agent's send. Its key makes a second try safe, and a failure would be journaled for good."""
        while True:
            try:
                return accept()
            except Unreachable:
                sender.rest(self.context.is_closing)
                sleep(PAUSE)

    def _not_accepted(self, handler: Function, error: Exception) -> Ending:
        maybe = isinstance(error, Unreachable) and error.maybe_done
        how = "may or may not have been accepted" if maybe else "was not accepted"
        return Ending(failure(f"`{self.name}.{handler.name}` {how}: {error}"), maybe)

    def _shown(self, handler: Function, args: list[Value]) -> Shown:
        return Shown(f"{self.name}.{handler.name}", handler.params[1:], args)


def _goes_on(standing: Standing, resumes: bool) -> bool:
    """Whether a send with its key runs an event again that is over."""
    row = standing.row
    return standing.state in OVER and not is_set_aside(row) and row.state != "done" and (resumes or row.ended is None)


def _trace() -> str:
    """A task's `trace` is W3C headers, or a span that can give them."""
    trace: Any = current().trace
    return json.dumps(trace if isinstance(trace, dict) else trace.headers()) if trace else ""


class SharedApprovals(Approvals):
    """For code that answers requests, whichever worker made them."""

    def __init__(self, agent: ClusterAgent) -> None:
        super().__init__(agent.storage, agent.deployment)
        self._link, self._store = agent.link, agent.leases.store

    def waiting(self) -> list[ApprovalRow]:
        unanswered = self._link.insist(partial(self._store.find, ApprovalRow, answer=""))
        return [request for request in unanswered if request.until > self._storage.now()]

    def answer(self, answer: Answer, is_early: bool = False) -> bool:
        found = self._link.call(partial(self._store.find, ApprovalRow, id=answer.id))
        is_open = bool(found) and found[0].until > self._storage.now()
        return is_open and self._link.call(partial(self._store.answer, answer))
