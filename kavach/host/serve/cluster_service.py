"""What a server does with agents whose events run on workers. Any server can answer for any event."""

import os
from contextlib import suppress
from functools import partial

from kavach.agents.cluster.agent import ClusterAgent
from kavach.agents.cluster.leases import OVER, Standing
from kavach.agents.events.event import Ending
from kavach.agents.instance import Started
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import KEPT_FOR_MS, ApprovalRow
from kavach.data import json_text
from kavach.data.json_text import Tree
from kavach.host.serve.feeds import Reader
from kavach.host.serve.offers import Offer
from kavach.host.serve.problems import Problem
from kavach.host.serve.service import NO_SUCH_EVENT, SERVED, Changed, Service, conflict
from kavach.host.serve.states import State, stopped, stored_state, unavailable
from kavach.interp.tasks.tasks import current, sleep

_NEWS_SECONDS = 0.1


class ClusterService(Service):
    """An agent that keeps nothing still runs in the server."""

    @property
    def _shared(self) -> list[ClusterAgent]:
        return [agent for agent in self.context.instances if isinstance(agent, ClusterAgent)]

    def _count_running(self) -> int:
        return super()._count_running() + sum(agent.link.call(agent.leases.unfinished) for agent in self._shared)

    def _requests(self, **equal: str) -> list[tuple[Started, ApprovalRow]]:
        found = super()._requests(**equal)
        for agent in self._shared:
            requests = agent.link.call(partial(agent.leases.store.find, ApprovalRow, **equal))
            found += [(agent, request) for request in requests]
        return found

    def _send(self, offer: Offer, arguments: Tree, given_key: str | None, at_once: bool) -> State:
        if not isinstance(agent := offer.agent, ClusterAgent):
            return super()._send(offer, arguments, given_key, at_once)
        event, made_up = self._accept(agent, offer, arguments, given_key, streams=at_once)
        if at_once:
            with suppress(StoreError):  # it is accepted all the same
                return self._state(agent, event)
            return State(f"{agent.name}-{event}", "running")
        return self._wait_for(agent, event, made_up)

    def _state(self, agent: Started, event: int) -> State:
        if not isinstance(agent, ClusterAgent):
            return super()._state(agent, event)
        return _state_of(agent, agent.link.call(partial(agent.leases.standing, event)))

    def _send_and_relay(self, offer: Offer, arguments: Tree, reader: Reader) -> State:
        if not isinstance(agent := offer.agent, ClusterAgent):
            return super()._send_and_relay(offer, arguments, reader)
        return self._find_and_relay(agent, self._accept(agent, offer, arguments, None, streams=True)[0], reader)

    def _find_and_relay(self, agent: Started, event: int, reader: Reader) -> State:
        if not isinstance(agent, ClusterAgent):
            return super()._find_and_relay(agent, event, reader)
        told, place = None, 0
        while True:
            state = _state_of(agent, agent.link.insist(partial(agent.leases.standing, event)))
            if state != told and not state.is_over:
                reader.put_nowait(("state", (told := state).tree))
            news = agent.link.insist(partial(agent.leases.news, event, place))
            place = news[-1][0] if news else place
            for kind, data in [piece for _, pieces in news for piece in json_text.parse(pieces)]:
                reader.put_nowait((kind, data))
            if state.is_over:
                return state
            sleep(_NEWS_SECONDS)

    def _accept(
        self, agent: ClusterAgent, offer: Offer, arguments: Tree, given_key: str | None, streams: bool
    ) -> tuple[int, str | None]:
        """The event's number, and its key if that was made up here."""
        args, key = self._decode(offer, arguments, given_key)
        if len(self._senders) >= self._most_events:
            raise unavailable(f"{self._most_events:,} clients are waiting for a result, which is the most")
        made_up = SERVED + os.urandom(16).hex()
        try:
            event = agent.accept(offer.handler, args, key or made_up, resumes=True, streams=streams)
        except Unreadable as why:
            raise Problem(422, str(why), path="") from None
        if isinstance(event, Ending):
            rows = agent.link.call(partial(agent.leases.with_key, key or ""))
            raise conflict(key, all(each.row.handler != offer.handler.name for each in rows))
        return event, None if key else made_up

    def _wait_for(self, agent: ClusterAgent, event: int, made_up: str | None) -> State:
        """The event goes on whatever happens here, so a client that cannot be told its end is given its id."""
        task, name = current(), "running"

        def changed(state: str) -> None:
            nonlocal name
            if state == "waiting":
                name = state
                raise Changed

        self._senders.add(task)
        try:
            if self.context.is_closing:
                raise Changed
            standing = agent.following.wait(event, changed)
        except (Changed, StoreError):
            with suppress(StoreError):
                agent.link.call(partial(agent.leases.stream, event))
            return State(f"{agent.name}-{event}", name)
        finally:
            self._senders.remove(task)
        if standing is None:
            return stopped(f"{agent.name}-{event}", "it was dropped")
        if made_up and standing.state == "stopped":  # its client may send a new one
            agent.link.insist(partial(agent.leases.set_aside, event))
        elif made_up:
            agent.forget(made_up)
        return _state_of(agent, standing)


def _state_of(agent: ClusterAgent, standing: Standing | None) -> State:
    if standing is None or agent.storage.now() - (standing.row.ended or agent.storage.now()) >= KEPT_FOR_MS:
        raise Problem(404, NO_SUCH_EVENT)
    id, row = f"{agent.name}-{standing.row.id}", standing.row
    if standing.state not in OVER:
        return State(id, "waiting" if standing.state == "waiting" else "running")
    return stopped(id, standing.why or row.note) if standing.state == "stopped" else stored_state(agent, row)
