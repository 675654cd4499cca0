"""A running agent. Starting one and sending to one are calls like any other, which is how an event refuses them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from kavach.agents.context import AGENT_WORK, AgentContext, Implementation
from kavach.agents.events.event import Ending, Event
from kavach.agents.events.recovery import SENT
from kavach.agents.gate.doubt import Inside
from kavach.agents.gate.gated_call import GatedCall
from kavach.agents.journal import outcomes
from kavach.agents.journal.journal import Journal
from kavach.agents.masking import ErrorMasks, Masks, Shown
from kavach.agents.settings import Settings
from kavach.agents.stores.rows import EventRow
from kavach.check.symbols import Agent, Function, Grant
from kavach.check.types import ERROR
from kavach.extras import needs_extra
from kavach.interp.effects import Call, perform
from kavach.interp.errors import Exit
from kavach.interp.machine import current_machine
from kavach.interp.printing import show_plainly
from kavach.interp.tasks.tasks import current
from kavach.interp.values import Value

if TYPE_CHECKING:
    from kavach.agents.audit.log import Audit, Collector
    from kavach.agents.gate.approvals import Approvals
    from kavach.agents.gate.limits import Totals
    from kavach.agents.stores.conversations import Conversations
    from kavach.agents.stores.storage import AgentStorage


class Instance:
    """What an event needs of its agent. A subclass says where these four are kept."""

    storage: AgentStorage
    totals: Totals
    approvals: Approvals
    conversations: Conversations

    def __init__(
        self, agent: Agent, parameters: list[Value], implementations: dict[str, Value], settings: Settings
    ) -> None:
        self._machine = machine = current_machine()
        self.context = context = machine.local(AgentContext)
        self.declared = agent
        self.name = agent.name
        self.settings = settings
        self.deployment = context.deployment
        self.rules = machine.program.rules[agent]
        self.model = machine.evaluate(machine.program.models[agent]) if agent in machine.program.models else None
        self.audit: Audit | None = None
        self.has_started = False
        self.running: dict[int, Event] = {}
        self.keyed: dict[tuple[str, str], Event] = {}
        self.parameters = parameters
        self.implementations = implementations
        files = tuple(grant for grant in agent.can if Grant("Fs").covers(grant.name))
        self.guard_files = context.guard_files(files) if files and context.guard_files else None

    # What the gate asks of the agent

    def may(self, call: Call) -> bool:
        return any(grant.covers(call.capability) or grant.name == call.name for grant in self.declared.can)

    def joins_by_key(self, call: Call) -> bool:
        """Whether this is a send to an agent that would know it again after a crash."""
        target = self.implementations.get(call.capability)
        return isinstance(target, Started) and target.storage.is_durable and self.storage.is_durable

    def implementation(self, gated: GatedCall, inside: Inside) -> Callable[[], Value] | None:
        call = gated.call
        target = self.implementations.get(call.capability)
        if isinstance(target, Implementation):
            return lambda: target.run(call)
        if not isinstance(target, Started):
            return None if target is None else lambda: self._machine.call_method(target, call.method, *call.arguments)

        def send() -> Value:
            key = SENT + gated.call_key() if self.joins_by_key(call) else None
            current().handler = self.context.outside
            handler = target.declared.handlers[call.method]
            ending = target.deliver(handler, list(call.arguments), key, gated, gated.is_afresh)
            inside.met_doubt |= ending.in_doubt
            return ending.outcome.result()

        return send

    def after_send(self, gated: GatedCall) -> None:
        """Once a success is safe here, the other agent need not remember it. A failure may yet be resumed."""
        if self.joins_by_key(gated.call):
            target: Started = self.implementations[gated.call.capability]
            self.storage.events.then(lambda: target.forget(SENT + gated.call_key()))

    # Its events

    def launch(self, handler: Function, journal: Journal, parameters: list[Value], args: list[Value]) -> Event:
        row = journal.row
        event = self.running[row.id] = Event(self, handler, journal, parameters, args)
        if row.once is not None:
            self.keyed[row.handler, row.once] = event
        for watcher in self.context.watchers:
            watcher.began(event)
        return event

    def ended(self, event: Event) -> None:
        row = event.journal.row
        del self.running[row.id]
        self.conversations.release_all_but(self.running)
        if row.once is not None:
            del self.keyed[row.handler, row.once]
        for watcher in self.context.watchers:
            watcher.ended(event)


class Started(Instance, ABC):
    """The value that `start` gives."""

    def __init__(
        self, agent: Agent, parameters: list[Value], implementations: dict[str, Value], settings: Settings
    ) -> None:
        machine = current_machine()
        super().__init__(agent, parameters, machine.local(AgentContext).supplied_here() | implementations, settings)
        machine.local(Masks).learn_fields(list(self.implementations.values()))
        current().scheduler.hide = machine.local(ErrorMasks).hide
        self.collector: Collector | None = None

    def send(self, function: Function, args: list[Value]) -> Value:
        """Runs a handler as an event, and waits for it. `args` do not include the agent."""
        handler = self.declared.handlers[function.name]

        def run() -> Value:
            current().stop_if_cancelled()
            return self.deliver(handler, args).outcome.result()

        return perform(Call(AGENT_WORK, "send", None, args, handler.result, ERROR, run))

    def key_of(self, handler: Function, args: list[Value]) -> str | None:
        """What the handler's `once by` gives."""
        once = self.rules.once.get(handler)
        return show_plainly(self._machine.evaluate(once, *self.parameters, *args)) if once else None

    @abstractmethod
    def deliver(
        self,
        handler: Function,
        args: list[Value],
        key: str | None = None,
        sender: GatedCall | None = None,
        resumes: bool = False,
    ) -> Ending:
        """`sender`, another agent's call, is told whether the event waits only for people and timers.

        `resumes` says that a failed event with this key goes on, rather than giving its failure again.
        """

    @abstractmethod
    def forget(self, key: str) -> None:
        """Drops the event with this key, if it has ended. It does not wait."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    def is_busy_elsewhere(self) -> bool:
        """Whether a send of this process waits for an event that a worker runs, or has yet to take."""
        return False

    def _filled(self, row: EventRow, handler: Function, args: list[Value], shown: Shown) -> EventRow:
        """A new event's row, with all that running it from the store needs."""
        return row._replace(
            arguments=outcomes.save_fields(handler.params[1:], args),
            parameters=outcomes.save_fields(self.declared.params, self.parameters),
            shown=shown.text(300),
            digest=shown.digests.exact,
        )

    def _open_collector(self) -> None:
        if self.settings.otlp and self.deployment.otlp:
            try:
                from kavach.agents.audit.otlp import OtlpCollector
            except ImportError:
                why = needs_extra(f"agent `{self.name}` has `otlp: true`, which", "otel")
                self._machine.console.write_error(f"error: {why}\n")
                raise Exit(1) from None
            self.collector = OtlpCollector(self.deployment.otlp, self.name)
