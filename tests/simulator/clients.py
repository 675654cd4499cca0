"""Clients, who send claims and send them again.

A `calling` client sends as a program does. The others come through a server: a `waiting` one holds its connection
open, and a `polling` one is given the event's id, and asks after it again when the process has restarted.
"""

from kavach.agents.ending import Ending
from kavach.agents.keys import Conflict
from kavach.agents.started import Client, EventStatus, Started
from kavach.interp.errors import Failure
from kavach.interp.printing import show
from tests.simulator.facts import Accepted, NotFound, Sent, Told
from tests.simulator.process import Process
from tests.simulator.world import World

_TOKEN = "shop"


class Clients:
    """The clients of one history."""

    def __init__(self, world: World) -> None:
        self.sent = 0  # how many of the claims, which are sent in order
        self.paid: set[int] = set()  # the claims whose clients have a receipt
        self._world = world
        self._sends = 0
        self._polled: dict[int, tuple[int, int]] = {}  # the claim and the event of each send that has no answer yet

    def send(self, process: Process, claim: int) -> None:
        self.sent, self._sends = max(self.sent, claim + 1), self._sends + 1
        send = self._sends
        self._world.note(Sent(send, claim, self._world.plan.claims[claim]))
        process.spawn(lambda: self._send(process, send, claim))

    def reconnect(self, process: Process) -> None:
        for send in self._polled:
            process.spawn(lambda send=send: self._poll(process.entrance[1], send))  # type: ignore[misc]

    def _send(self, process: Process, send: int, claim: int) -> None:
        world, (folder, agent, handler) = self._world, process.entrance
        args = [claim, *world.plan.claims[claim]]
        if world.plan.client == "calling":
            return self._hear(send, claim, agent.deliver(handler, args))
        status = agent.submit(handler, args, Client(_TOKEN))
        if isinstance(status, Conflict):
            return world.note(Told(send, claim, status.summary, False))
        if world.plan.client == "polling" and not status.ending:
            status = agent.keep(status)
            if not status.ending and not world.is_killed:
                self._polled[send] = claim, status.row.id
                world.note(Accepted(send, f"{folder}-{status.row.id}"))
        self._follow(agent, send, claim, status)

    def _poll(self, agent: Started, send: int) -> None:
        claim, event = self._polled[send]
        self._follow(agent, send, claim, agent.status(event, _TOKEN))

    def _follow(self, agent: Started, send: int, claim: int, status: EventStatus | None) -> None:
        status = status and agent.follow(status, lambda _: False)
        if status is None:
            self._world.note(NotFound(send))
        elif status.ending:
            if send not in self._polled:
                agent.release(status)
            self._hear(send, claim, status.ending)
        if not self._world.is_killed and (status is None or status.ending):
            self._polled.pop(send, None)

    def _hear(self, send: int, claim: int, ending: Ending) -> None:
        self._world.moment()
        problem = ending.outcome.problem
        text = show(problem.error) if isinstance(problem, Failure) else ending.outcome.value
        text = text if isinstance(text, str) else text[0]  # the result of a handler that is gone comes as `Json`
        self._world.note(Told(send, claim, text, problem is None))
        if problem is None and "receipt" in text and not self._world.is_killed:
            self.paid.add(claim)
