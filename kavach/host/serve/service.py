"""What a server does with its agents, whichever protocol asks and wherever their events run."""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from kavach.agents.answers import AnsweredBefore
from kavach.agents.answers.queue import Mark, count_waiting, mark_of, oldest
from kavach.agents.answers.receipts import Receipt, receipt_for
from kavach.agents.context import AgentContext
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.keys import Conflict
from kavach.agents.started import Activity, Client, EventStatus, Piece, Started
from kavach.agents.stores import Store, StoreError
from kavach.agents.stores.orders import pause_in
from kavach.agents.stores.origins import Origin
from kavach.agents.stores.rows import ApprovalRow
from kavach.agents.triggers import Trigger
from kavach.check.types import Type
from kavach.data import codec
from kavach.data.json_text import Tree
from kavach.host.serve.answer_body import AnswerBody
from kavach.host.serve.bridge import Bridge
from kavach.host.serve.offers import Offer, offer
from kavach.host.serve.problems import Problem
from kavach.host.serve.states import State, state_of, stopped, unavailable
from kavach.host.serve.streams import Reader, Streams
from kavach.host.serve.tokens import Token
from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import current, sleep
from kavach.interp.values import Value

T = TypeVar("T")

_NO_SUCH_EVENT = "there is no such event for this token, or its result is no longer kept"
_NO_SUCH_REQUEST = "no such request waits for this token's roles: it may have been answered or withdrawn"
_LONG_SLEEP_MS = 30_000  # after which a client, or a proxy in between, may have given up


class Service:
    """The work behind the HTTP routes, the MCP tools and the page's chat. It knows an agent only as a `Started`."""

    def __init__(self, context: AgentContext, offers: list[Offer], most_events: int) -> None:
        self.context = context
        self.offers = {(offer.agent.config.name, offer.handler.name): offer for offer in offers}
        self._most_events = most_events
        self._bridge = Bridge()
        self._clients = 0  # that wait for a result from a cluster
        self._streams = Streams(self._bridge)

    async def running(self) -> int:
        return await self.call(lambda: sum(agent.unfinished() for agent in self.context.instances))

    async def send(
        self, token: Token, offer: Offer, arguments: Callable[[], Tree], key: str | None = None, at_once: bool = False
    ) -> State:
        """The event's end; or, once it is on disk, its state if it waits for a person or `at_once` is set."""
        return await self.call(lambda: self._send(offer, arguments(), Client(token.name, key, at_once)))

    async def post(self, webhook: Trigger, body: Tree, id: str) -> EventStatus | Conflict:
        """Makes an event of a delivery, unless its key has made one. It is then on disk."""
        return await self.call(lambda: self._post(offer(webhook.agent, webhook.handler), body, id))

    async def state(self, token: Token, id: str) -> State:
        return await self.call(lambda: self._state(*self._find(id, None if token.watches else token.name)))

    async def follow(self, token: Token, id: str) -> Callable[[Reader], Callable[[], None]]:
        """The way for a reader to join the event's stream, if the token may read it."""
        id = (await self.state(token, id)).id
        return partial(self._streams.join, id, partial(self._relay, id))

    async def requests(self, token: Token, most: int, after: Mark) -> list[ApprovalRow]:
        """The oldest that wait, of those that the token may see."""
        roles = None if token.watches else token.roles

        def work() -> list[ApprovalRow]:
            look = partial(oldest, most=most, roles=roles, after=after)
            return [r for agent in self.context.instances for r in agent.read(partial(look, now=agent.now()))]

        return sorted(await self.call(work), key=mark_of)[:most]

    async def waiting(self) -> int:
        agents = self.context.instances
        return await self.call(lambda: sum([each.read(partial(count_waiting, now=each.now())) for each in agents]))

    async def hold_ups(self) -> dict[str, tuple[bool, int]]:
        """For each agent, whether it is paused and how many of its events have stopped."""

        def look(store: Store) -> tuple[bool, int]:
            return pause_in(store.find) is not None, store.stopped()

        return await self.call(lambda: {agent.config.name: agent.read(look) for agent in self.context.instances})

    async def request(self, token: Token, id: str) -> ApprovalRow:
        def work() -> ApprovalRow:
            agent, request = self._request(token, id)
            if request.answer or request.until <= agent.now():
                raise Problem(404, _NO_SUCH_REQUEST)
            return request

        return await self.call(work)

    async def answer(self, token: Token, id: str, body: AnswerBody) -> Receipt:
        def work() -> Receipt:
            agent, request = self._request(token, id)
            if request.role not in token.roles:
                raise Problem(403, f"this request is for the role `{request.role}`, which the token lacks")
            answer = body.answer_to(request, token.name, lambda check: check(current_machine().program))
            try:
                if not agent.answer(answer):
                    raise Problem(409, "the request has been answered, or has run out of time")
            except AnsweredBefore as again:
                raise Problem(409, "; ".join(again.args)) from None
            return agent.read(lambda store: receipt_for(store.find, request, body.word))

        return await self.call(work)

    def has_room(self) -> bool:
        """Whether this process may hold another event."""
        return (
            not self.context.is_closing and sum(each.in_memory() for each in self.context.instances) < self._most_events
        )

    def close(self) -> None:
        """Takes no more events, and waits for the calls in flight. Then lets go of every client."""
        self.context.is_closing = True
        for agent in self.context.instances:
            agent.ask_again()
        self.context.settle()
        sleep(0)  # in which the followers of the events that have just ended tell how
        self._streams.close()

    def _request(self, token: Token, id: str) -> tuple[Started, ApprovalRow]:
        """A request that the token may not see is refused as if there were none."""
        found = [(agent, r) for agent in self.context.instances for r in agent.requests(id=id) if token.sees(r)]
        if not found:
            raise Problem(404, _NO_SUCH_REQUEST)
        if len(found) > 1:
            raise Problem(409, "several running agents have a request with this id")
        return found[0]

    async def call(self, work: Callable[[], T]) -> T:
        """Does `work` in a task, where it can use the agents."""
        try:
            return await self._bridge.call(work)
        except StoreError as error:
            raise unavailable(str(error)) from None

    # These run in a task

    def _post(self, offer: Offer, body: Tree, id: str) -> EventStatus | Conflict:
        (param,), agent = offer.handler.params[1:], offer.agent
        args, _ = self.decode(offer, body, param.type)
        self._check_room(offer, args, Client(Origin.WEBHOOK, id))
        try:
            return agent.post(offer.handler, args, Origin.WEBHOOK, id)
        except Unreadable as why:
            raise Problem(422, str(why), path="") from None

    def _send(self, offer: Offer, arguments: Tree, client: Client) -> State:
        """A client that `streams` has asked for the event's id at once."""
        agent, (args, once) = offer.agent, self.decode(offer, arguments)
        status = self.submit(offer, args, client)
        latest = status if client.streams and agent.is_durable else self._wait(agent, status)
        if latest is None:
            return stopped(agent.config.event_id(status.row.id), "it was dropped")
        if latest.ending is None:
            latest = agent.keep(latest)
        elif once is None and client.key is None:
            agent.release(latest)
        return self._state(agent, latest)

    def decode(self, offer: Offer, arguments: Tree, sole: Type | None = None) -> tuple[list[Value], str | None]:
        """The arguments and the `once by` key of a send that may go ahead. `sole` is the type of a lone one."""
        try:
            args = [codec.decode(sole, arguments)] if sole else list(codec.decode(offer.arguments, arguments))
            key = offer.agent.config.key_of(offer.handler, args)
            offer.agent.config.turn_of(offer.handler, args)  # which may panic too
        except codec.Mismatch as mismatch:
            raise Problem(422, str(mismatch), path=mismatch.path) from None
        except Panic as panic:
            raise Problem(422, current().scheduler.hide(panic.summary), path="") from None
        if self.context.is_closing:
            raise unavailable("the server is stopping")
        return args, key

    def _check_room(self, offer: Offer, args: list[Value], client: Client) -> None:
        """The cap is on what holds this process's memory: events that run here, or else the clients that wait."""
        agent, most = offer.agent, self._most_events
        if not agent.runs_here and self._clients >= most:
            raise unavailable(f"{most:,} clients are waiting for a result, which is the most")
        running = sum(each.in_memory() for each in self.context.instances)
        if agent.runs_here and running >= most and not agent.is_running(offer.handler, args, client):
            raise unavailable(f"{most:,} events are running, which is the most")

    def submit(self, offer: Offer, args: list[Value], client: Client) -> EventStatus:
        """Sends without waiting, if there is room."""
        self._check_room(offer, args, client)
        try:
            found = offer.agent.submit(offer.handler, args, client)
        except Unreadable as why:
            raise Problem(422, str(why), path="") from None
        if isinstance(found, Conflict):
            raise Problem(409, found.summary)
        return found

    def _wait(self, agent: Started, status: EventStatus) -> EventStatus | None:
        """Until the event is over, or may take longer than a client would stay."""

        def is_long(activity: Activity) -> bool:
            is_left = self.context.is_closing and (activity is Activity.SLEEPING or not agent.runs_here)
            if not agent.is_durable or is_left or activity is not Activity.SLEEPING:
                return agent.is_durable and (is_left or activity is Activity.WAITING)
            return agent.sleeps_until(status.row.id) - agent.now() > _LONG_SLEEP_MS

        self._clients += not agent.runs_here
        try:
            return agent.follow(status, is_long)
        except StoreError:  # the event goes on, so the client is given its id
            return status
        finally:
            self._clients -= not agent.runs_here

    def _relay(self, id: str, tell: Callable[[Piece], None]) -> None:
        """Tells all that the event has said and says, up to `end`."""
        told: list[State] = []

        def changed(activity: Activity) -> bool:
            if [state := self._state(agent, EventStatus(status.row, activity))] != told:
                told[:] = [state]
                tell(("state", state.tree))
            return False

        try:
            agent, status = self._find(id, None)
            if (last := agent.follow(status, changed, tell)) is None:
                raise Problem(404, _NO_SUCH_EVENT)
            tell(("end", self._state(agent, last).tree))
        except Problem as problem:
            tell(("refused", problem.tree))
        except StoreError as error:
            tell(("refused", unavailable(str(error)).tree))

    def _find(self, id: str, sender: str | None) -> tuple[Started, EventStatus]:
        """An event that `sender` did not send is refused as if there were none. With None, any is found."""
        match = re.fullmatch(r"(.+)-([1-9][0-9]{0,17})", id)
        if match and (agent := self.context.served.get(match[1])) and (status := agent.status(int(match[2]), sender)):
            return agent, status
        raise Problem(404, _NO_SUCH_EVENT)

    def _state(self, agent: Started, status: EventStatus) -> State:
        return state_of(agent.config, status, self.context.is_closing)
