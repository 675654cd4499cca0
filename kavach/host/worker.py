"""A worker's life: it runs `main`, and takes events for each agent that starts, until it is told to stop."""

from __future__ import annotations

from typing import NoReturn

from kavach.agents.cluster.agent import ClusterAgent
from kavach.agents.cluster.attempt import Attempt
from kavach.agents.cluster.worker import AgentWorker
from kavach.agents.context import AgentContext
from kavach.agents.events.event import Event
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import News
from kavach.data import json_text
from kavach.host.serve import feeds
from kavach.host.stopping import STOPPING, on_first_signal
from kavach.interp.effects import Call, Handler
from kavach.interp.errors import Exit, Panic
from kavach.interp.machine import Machine
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.scheduler import Timer
from kavach.interp.tasks.tasks import Line, Task, current, detach
from kavach.interp.values import Value

_NEWS_NS = 100 * NS_PER_MS


def work(machine: Machine, most_events: int) -> NoReturn:
    """The work of the root task. Raises `StoreError`, or what `main` failed with."""
    context, root, say = machine.local(AgentContext), current(), machine.console.write_error
    workers: list[AgentWorker] = []
    reasons: list[BaseException] = []  # to stop
    line = Line()

    def stop(why: BaseException) -> None:
        reasons.append(why)
        if line:
            root.wake()

    def give_up(why: BaseException) -> None:
        stop(why)
        begin_to_stop()

    def take_events(agent: ClusterAgent) -> None:
        workers.append(AgentWorker(agent, most_events, lambda why: give_up(StoreError(why))))
        say(f"Taking events of {agent.name}, at most {most_events:,} at a time, with version {context.version}.\n")

    def main_ended(main: Task) -> None:
        if main.problem is not None and not main.cancelled:
            give_up(main.problem)
        elif not workers:
            give_up(StoreError("`main` started no agent that keeps a journal, so this worker would have nothing to do"))

    context.take_events, context.outside = take_events, _NoExit(context.outside)
    context.watchers.append(_Relays())
    begin_to_stop = on_first_signal(lambda: stop(Exit(0)))
    body = machine.program.main
    assert body is not None
    main = detach(lambda: machine.evaluate(body), root.handler)
    main.on_end = main_ended
    root.scheduler.outside.pending += 1
    try:
        root.suspend(line)
    finally:
        root.scheduler.outside.pending -= 1
    context.is_closing = True
    main.cancel()
    if isinstance(reasons[0], Exit):
        say(STOPPING)
    for worker in workers:
        worker.begin_to_stop()
    for worker in workers:
        worker.join()
    raise reasons[0]


class _NoExit:
    """For events. One that ended its worker would go on to end each of the others."""

    def __init__(self, parent: Handler) -> None:
        self._parent = parent

    def perform(self, call: Call) -> Value:
        if call.name == "Console.exit":
            raise Panic("in a cluster, an event cannot end its process")
        return self._parent.perform(call)


class _Relay:
    """Passes what an event says to the store, a few times a second, where a server reads it."""

    def __init__(self, event: Event) -> None:
        self._storage = event.agent.storage
        self._event = event
        self._scheduler = current().scheduler
        self._pieces: list[feeds.News] = []
        self._timer: Timer | None = None

    def put_nowait(self, news: feeds.News) -> None:
        if self._event.is_repeating:
            return
        self._pieces.append(news)
        self._timer = self._timer or self._scheduler.set_timer(_NEWS_NS, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._scheduler.clear_timer(self._timer)
            pieces = json_text.write([list(piece) for piece in self._pieces])
            self._storage.requests.write(News(next(self._storage.ids), self._event.journal.row.id, pieces))
        self._pieces, self._timer = [], None


class _Relays(feeds.Feeds):
    def __init__(self) -> None:
        super().__init__()
        self._relays: dict[Event, _Relay] = {}

    def began(self, event: Event) -> None:
        if isinstance(event.agent, Attempt) and event.agent.lease.streams:
            self._relays[event] = _Relay(event)
            self.of(event).join(self._relays[event])

    def ended(self, event: Event) -> None:
        super().ended(event)
        if relay := self._relays.pop(event, None):
            relay.flush()

    parked = ended
