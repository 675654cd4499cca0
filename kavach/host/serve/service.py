"""What a server does with its agents, whichever protocol asks.

A promised result needs no store of its own. An event with a `once by` key keeps its result for 30 days, written in
the very commit that ends it. So an event is given a key before its id is handed out, and whenever the process dies,
the store holds either an event to take up or its result.
"""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from typing import TypeVar

from kavach.agents.context import AgentContext
from kavach.agents.events.event import Ending, Event
from kavach.agents.events.recovery import clash, row_of_key
from kavach.agents.instance import Started
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.local import LocalAgent
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import KEPT_FOR_MS, Answer, ApprovalRow, EventRow
from kavach.data import codec
from kavach.data.json_text import Tree
from kavach.host.serve.bridge import Bridge
from kavach.host.serve.feeds import Feeds, News, Reader
from kavach.host.serve.offers import Offer
from kavach.host.serve.problems import Problem
from kavach.host.serve.states import State, state_of, stored_state, unavailable
from kavach.host.serve.tokens import Token
from kavach.interp.errors import Panic
from kavach.interp.printing import show_plainly
from kavach.interp.tasks.tasks import Task, current, sleep
from kavach.interp.values import Value

T = TypeVar("T")

SERVED = "served as "  # starts a key that only keeps a result; no value prints so
NO_SUCH_EVENT = "there is no such event, or its result is no longer kept"
_QUIET_SECONDS = 15


def conflict(key: str | None, is_gone: bool) -> Problem:
    how = "to a handler that is gone" if is_gone else "with other arguments"
    return Problem(409, f"the key {key} was already sent {how}")


class Changed(Exception):
    """Ends a sender's wait, so that it looks at its event again."""


class Service:
    def __init__(self, context: AgentContext, offers: list[Offer], feeds: Feeds, most_events: int) -> None:
        self.context = context
        self.offers = {(offer.agent.name, offer.handler.name): offer for offer in offers}
        self._feeds = feeds
        self._most_events = most_events
        self._bridge = Bridge()
        self._senders: set[Task] = set()
        self._readers: set[Reader] = set()

    async def running(self) -> int:
        return await self._call(self._count_running)

    @property
    def _running_here(self) -> int:
        return sum(len(agent.running) for agent in self.context.instances)

    async def send(
        self, offer: Offer, arguments: Callable[[], Tree], key: str | None = None, at_once: bool = False
    ) -> State:
        """The event's end; or, once it is on disk, its state if it waits for a person or `at_once` is set."""
        return await self._call(lambda: self._send(offer, arguments(), key, at_once))

    async def state(self, id: str) -> State:
        return await self._call(lambda: self._state(*self._named(id)))

    def follow(self, id: str) -> AsyncGenerator[News, None]:
        """All that the event has said and says, up to `end`. An empty kind only shows that the server is alive."""
        return self._read(lambda reader: self._find_and_relay(*self._named(id), reader))

    def send_and_follow(self, offer: Offer, arguments: Tree) -> AsyncGenerator[News, None]:
        return self._read(lambda reader: self._send_and_relay(offer, arguments, reader))

    async def requests(self) -> list[ApprovalRow]:
        found = await self._call(lambda: self._requests(answer=""))
        return sorted([r for agent, r in found if r.until > agent.storage.now()], key=lambda request: request.asked)

    async def answer(self, token: Token, id: str, approved: bool, reason: str) -> None:
        def work() -> None:
            found = self._requests(id=id)
            if not found:
                raise Problem(404, "no such request is waiting: it may have been answered or withdrawn")
            if len(found) > 1:
                raise Problem(409, "several running agents have a request with this id")
            [(agent, request)] = found
            if request.role not in token.roles:
                raise Problem(403, f"this request is for the role `{request.role}`, which the token lacks")
            if not agent.approvals.answer(Answer(id, "approved" if approved else "denied", token.name, reason)):
                raise Problem(409, "the request has been answered, or has run out of time, or its event is stopped")

        await self._call(work)

    def close(self) -> None:
        """Takes no more events, and waits for the calls in flight. Then lets go of every client."""
        self.context.is_closing = True
        for task in self._senders:
            task.interrupt(Changed())
        self.context.settle()
        sleep(0)  # in which the followers of the events that have just ended tell how
        for reader in self._readers:
            reader.put_nowait(None)

    def _requests(self, **equal: str) -> list[tuple[Started, ApprovalRow]]:
        return [
            (a, r) for a in self.context.instances if a.running for r in a.storage.requests.find(ApprovalRow, **equal)
        ]

    def _count_running(self) -> int:
        return self._running_here

    async def _call(self, work: Callable[[], T]) -> T:
        try:
            return await self._bridge.call(work)
        except StoreError as error:
            raise unavailable(str(error)) from None

    async def _read(self, relay: Callable[[Reader], State]) -> AsyncGenerator[News, None]:
        reader: Reader = asyncio.Queue()

        def work() -> None:
            try:
                reader.put_nowait(("end", relay(reader).tree))
            except (Problem, StoreError) as error:
                problem = error if isinstance(error, Problem) else unavailable(str(error))
                reader.put_nowait(("refused", problem.tree))
            reader.put_nowait(None)

        self._readers.add(reader)
        task = self._bridge.start(work)
        try:
            while True:
                try:
                    news = await asyncio.wait_for(reader.get(), _QUIET_SECONDS)
                except TimeoutError:
                    news = "", {}
                if news is None:
                    return
                yield news
        finally:
            self._readers.remove(reader)
            self._bridge.cancel(task)

    # These run in a task

    def _send(self, offer: Offer, arguments: Tree, given_key: str | None, at_once: bool) -> State:
        event = self._submit(offer, arguments, given_key)
        if isinstance(event, State):
            return event
        if not offer.agent.storage.is_durable:
            event.follow(lambda _: None)
        elif at_once or self._wait(event):
            self._promise(event)
        elif event.ending and event.ending.unfinished and event.is_accepted and event.journal.row.once is None:
            self._set_aside(event)
        return state_of(event)

    def _state(self, agent: Started, event: int) -> State:
        return state_of(found) if isinstance(found := self._find(agent, event), Event) else found

    def _send_and_relay(self, offer: Offer, arguments: Tree, reader: Reader) -> State:
        return self._relay(self._submit(offer, arguments, None), reader)

    def _find_and_relay(self, agent: Started, event: int, reader: Reader) -> State:
        return self._relay(self._find(agent, event), reader)

    def _relay(self, event: Event | State, reader: Reader) -> State:
        if isinstance(event, State):
            return event
        told: list[State] = []

        def changed(_: bool) -> None:
            if event.ending is None and [state := state_of(event)] != told:
                told[:] = [state]
                reader.put_nowait(("state", state.tree))

        feed = self._feeds.of(event)
        changed(True)
        feed.join(reader)
        try:
            event.follow(changed)
        finally:
            feed.readers.remove(reader)
        return state_of(event)

    def _decode(self, offer: Offer, arguments: Tree, given_key: str | None) -> tuple[list[Value], str | None]:
        """The arguments and the key of a send that may go ahead."""
        try:
            args: list[Value] = list(codec.decode(offer.arguments, arguments))
            key = offer.agent.key_of(offer.handler, args) or (None if given_key is None else show_plainly(given_key))
        except codec.Mismatch as mismatch:
            raise Problem(422, str(mismatch), path=mismatch.path) from None
        except Panic as panic:
            raise Problem(422, current().scheduler.hide(panic.summary), path="") from None
        if self.context.is_closing:
            raise unavailable("the server is stopping")
        return args, key

    def _submit(self, offer: Offer, arguments: Tree, given_key: str | None) -> Event | State:
        agent, handler = offer.agent, offer.handler
        assert isinstance(agent, LocalAgent)
        args, key = self._decode(offer, arguments, given_key)
        if self._running_here >= self._most_events and (handler.name, key) not in agent.keyed:
            raise unavailable(f"{self._most_events:,} events are running, which is the most")
        try:
            event = agent.submit(handler, args, key)
        except Unreadable as why:
            raise Problem(409, f"the event of this key cannot be read: {why}") from None
        return self._known(offer, args, key or "") if isinstance(event, Ending) else event

    def _known(self, offer: Offer, args: list[Value], key: str) -> State:
        """Why a send with this key started nothing."""
        agent, handler = offer.agent, offer.handler
        event = agent.keyed.get((handler.name, key))
        row = event.journal.row if event else row_of_key(agent, handler, agent.storage.events.find(EventRow, once=key))
        assert row is not None
        if clash(agent, row, handler, args):
            raise conflict(key, row.handler != handler.name)
        return stored_state(agent, row)

    def _wait(self, event: Event) -> bool:
        """False once the event has ended. True once it rests, and may for longer than a client would stay."""
        task = current()

        def rests_long() -> bool:
            return event.waits_for_person or (self.context.is_closing and event.is_resting and bool(event.calls))

        self._senders.add(task)
        try:
            while event.ending is None and not rests_long():
                with suppress(Changed):
                    event.follow(lambda resting: task.interrupt(Changed()) if resting else None)
        finally:
            self._senders.remove(task)
        return event.ending is None

    def _promise(self, event: Event) -> None:
        """Returns once the event and its key are on disk, or it has ended."""
        journal, agent = event.journal, event.agent
        self._feeds.of(event)
        if journal.row.once is None:
            journal.save(once=SERVED + event.id)
            agent.keyed[journal.row.handler, SERVED + event.id] = event
        if event.is_accepted:
            agent.storage.events.sync()
        while not event.is_accepted and event.ending is None:
            sleep(0)  # the event's own task writes its row, and learns first whether that worked
            with suppress(StoreError):
                agent.storage.events.sync()

    def _set_aside(self, event: Event) -> None:
        """Its client is told that it stopped, and may send a new one, so only an operator may let this one go on."""
        event.journal.save(state="aside", once=SERVED + event.id)
        event.agent.storage.events.sync()

    def _named(self, id: str) -> tuple[Started, int]:
        match = re.fullmatch(r"(.+)-([1-9][0-9]{0,17})", id)
        if not match or match[1] not in self.context.served:
            raise Problem(404, NO_SUCH_EVENT)
        return self.context.served[match[1]], int(match[2])

    def _find(self, agent: Started, number: int) -> Event | State:
        if event := agent.running.get(number):
            return event
        for row in agent.storage.events.find(EventRow, id=number):
            if row.ended is None or agent.storage.now() - row.ended < KEPT_FOR_MS:
                return stored_state(agent, row)
        raise Problem(404, NO_SUCH_EVENT)
