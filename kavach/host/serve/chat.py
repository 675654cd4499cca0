"""Sends each message of the page's chat once, and says what has become of it.

The server keeps nothing for a chat. Before a browser first sends a message, it stores it with a random key and a
ticket, which names the agent's store and the time. With those the message is looked for in the store before every
send, which an `Idempotency-Key` alone would not do: that tries a failed event again, gives way to a `once by` whose
`within` may pass, and is forgotten by an agent with no journal.
"""

import os
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

from kavach.agents.digests import hashed
from kavach.agents.keys import Accepted, Known
from kavach.agents.started import Client, EventStatus, Piece, Started
from kavach.agents.stores.rows import KEPT_FOR_MS
from kavach.check.types import STRING
from kavach.data.json_text import Tree
from kavach.data.outlines import Outline, of_value
from kavach.host.serve.causes import Cause, cause_of
from kavach.host.serve.offers import Offer
from kavach.host.serve.problems import Problem
from kavach.host.serve.service import Service
from kavach.host.serve.states import State, result_of, state_of, unavailable
from kavach.host.serve.waits import Awaited, awaited_by
from kavach.interp.values import Value


class Ticket(NamedTuple):
    """Where and when a message was first to be sent."""

    store: str
    at: int  # by the agent's clock


class Message(NamedTuple):
    """A message, as its browser has kept it."""

    agent: str
    handler: str
    key: str
    ticket: Ticket
    arguments: dict[str, Tree]  # to send it, or to find it until its `event` is known
    event: int = 0


class NoEvent(StrEnum):
    """Why there is no event to show for a message."""

    ABSENT = "absent"  # it has made none, so it can be sent
    UNKNOWN = "unknown"  # it may have made one, of which nothing is left
    GONE = "gone"  # it made one, which is no longer kept


class Progress(NamedTuple):
    """Where the event of a message stands."""

    state: State
    status: EventStatus
    is_earlier: bool  # an equal message made it, by its handler's `once by`
    said: Sequence[Piece] = ()
    awaited: Sequence[Awaited] = ()
    result: Outline = None
    cause: Cause | None = None


class Chat:
    """The served handlers that take only text, and the messages to them."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._process = os.urandom(16).hex()
        self.offers = {names: offer for names, offer in service.offers.items() if _takes_only_text(offer)}

    def agents(self) -> Collection[str]:
        return self._service.context.served.keys()

    async def look(self, token: str, messages: list[Message]) -> tuple[list[Progress | NoEvent], dict[str, Ticket]]:
        """What has become of each, and for each agent the ticket of a message that is sent next. It runs nothing."""

        def work() -> tuple[list[Progress | NoEvent], dict[str, Ticket]]:
            self._check_open()
            found = [self._progress(message, self._find(token, message)) for message in messages]
            agents = self._service.context.served
            return found, {name: Ticket(self._store_of(agent), agent.now()) for name, agent in agents.items()}

        return await self._service.call(work)

    async def send(self, token: str, offer: Offer, message: Message) -> Progress | NoEvent:
        """Makes an event of the message, unless it has or may have made one. That event is then on disk."""

        def work() -> Progress | NoEvent:
            self._check_open()
            args, _ = self._service.decode(offer, message.arguments)
            found = self._find(token, message)
            if found is NoEvent.ABSENT:
                status = self._service.submit(offer, args, Client(token, message.key, streams=True))
                found = status if status.ending else offer.agent.keep(status)
            return self._progress(message, found)

        return await self._service.call(work)

    # These run in a task

    def _check_open(self) -> None:
        """A server that stops lets go of its events, which would look as if they had stopped."""
        if self._service.context.is_closing:
            raise unavailable("the server is stopping")

    def _store_of(self, agent: Started) -> str:
        return hashed("chat", agent.identity if agent.is_durable else self._process)

    def _find(self, token: str, message: Message) -> EventStatus | NoEvent:
        agent = self._service.context.served.get(message.agent)
        if agent is None or self._store_of(agent) != message.ticket.store:
            return NoEvent.GONE if message.event else NoEvent.UNKNOWN
        if message.event:
            return agent.status(message.event, token) or NoEvent.GONE
        offer = self.offers.get((message.agent, message.handler))
        args = offer and self._without_secrets(offer, message)
        return self._find_by_key(token, offer, args, message) if offer and args else NoEvent.UNKNOWN

    def _without_secrets(self, offer: Offer, message: Message) -> list[Value] | None:
        """The arguments, with a stand-in for each secret that the browser has not kept. None if they no longer fit."""
        stand_ins = {param.name: "" for param in offer.handler.params[1:] if param.secret}
        try:
            return self._service.decode(offer, stand_ins | message.arguments)[0]
        except Problem:
            self._check_open()
            return None

    def _find_by_key(self, token: str, offer: Offer, args: list[Value], message: Message) -> EventStatus | NoEvent:
        agent, handler, at, now = offer.agent, offer.handler, message.ticket.at, offer.agent.now()
        match agent.outcome_of_send(handler, args, Client(token, message.key), at):
            case Accepted():
                return NoEvent.ABSENT
            case Known(row, runs_again) if runs_again and row.ended is not None:  # it failed before this message
                return NoEvent.ABSENT
            case Known(row):
                is_another_senders = row.token != token  # whose event this token may read once it has sent its equal
                return agent.status(row.id, token) or (NoEvent.ABSENT if is_another_senders else NoEvent.GONE)
        may_be_replaced = now - at >= KEPT_FOR_MS or agent.config.has_lapsed(handler, at, now)
        return NoEvent.UNKNOWN if may_be_replaced else NoEvent.ABSENT

    def _progress(self, message: Message, found: EventStatus | NoEvent) -> Progress | NoEvent:
        if isinstance(found, NoEvent):
            return found
        agent, row = self._service.context.served[message.agent], found.row
        state = state_of(agent.config, found, is_closing=False)
        is_earlier = row.has_once_by_key and 0 < row.began < message.ticket.at
        if not state.is_over:
            return Progress(state, found, is_earlier, agent.said(found), awaited_by(agent, found))
        if state.problem:
            return Progress(state, found, is_earlier, cause=cause_of(agent, found, state))
        has_result = state.result is not None
        return Progress(state, found, is_earlier, result=of_value(result_of(found)) if has_result else "")


def _takes_only_text(offer: Offer) -> bool:
    params = offer.handler.params[1:]
    return bool(params) and all(param.type == STRING for param in params)
