"""What one run gives its agents, and how an implementation of a declared capability is called."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from kavach.agents.settings import Deployment
from kavach.check.symbols import Dispatch, Grant
from kavach.check.types import Kind
from kavach.interp.effects import Call, Direct, Handler
from kavach.interp.running import current, current_machine
from kavach.interp.values import Value

if TYPE_CHECKING:
    from kavach.agents.cluster.agent import ClusterAgent
    from kavach.agents.cluster.link import Link
    from kavach.agents.instance import Instance, Started
    from kavach.agents.stores.write_queue import WriteQueue
    from kavach.agents.watch import Watcher
    from kavach.interp.tasks.tasks import Task

AGENT_WORK = "agent"
"""The capability of starting an agent and of sending to one. It is a reserved word, so no `can` holds it."""

FileGuard = Callable[[Handler], Handler]


class AgentContext:
    """Whoever starts a run fills in `machine.local(AgentContext)`. Without `guard_files`, no agent gets at a file."""

    def __init__(self) -> None:
        self.outside: Handler = Direct()  # the run's handler, with no gate or confinement on it
        self.guard_files: Callable[[tuple[Grant, ...]], FileGuard] | None = None
        self.supplied: dict[str, Value] = {}  # a test's implementations, by capability
        self.supplied_below: dict[Task, dict[str, Value]] = {}  # those of each case of an eval, by its task
        self.deployment = Deployment()
        # Given an agent, its parameters and its implementations: what it takes for its disk, in a run that has none.
        self.stand_in_store: Callable[[Instance, list[Value], dict[str, Value]], WriteQueue | None] | None = None
        self.instances: list[Started] = []
        self.watchers: list[Watcher] = []
        self.served: dict[str, Started] = {}  # what `agents.serve` was given, by name
        self.is_closing = False  # events that a later run can take up start no further call
        self.version = ""  # of the program, in a cluster
        self.link: Link | None = None  # to the cluster, once an agent has started in it
        self.take_events: Callable[[ClusterAgent], None] | None = None  # a worker's, for each agent that starts

    def supplied_here(self) -> dict[str, Value]:
        above = current().lineage() if self.supplied_below else []
        return next((self.supplied_below[task] for task in above if task in self.supplied_below), self.supplied)

    def settle(self) -> None:
        """Waits until every event has ended, or waits only for people and timers."""
        while busy := [e for agent in self.instances for e in agent.running.values() if not e.is_idle]:
            for event in busy:
                event.wait(or_rest=True)

    def close(self) -> None:
        for agent in reversed(self.instances):
            agent.close()
        if self.link:
            self.link.close()


class Implementation(ABC):
    """One that is no Kavach value. It raises a declared `Failure`, or a `Panic`, which leaves the call in doubt."""

    @abstractmethod
    def run(self, call: Call) -> Value: ...


class Supplied:
    """Lets a test's own code call the implementations that its `with` gives."""

    def __init__(self, parent: Handler) -> None:
        self._parent = parent

    def perform(self, call: Call) -> Value:
        if call.run is None and is_declared(call):
            implement(call, current_machine().local(AgentContext).supplied_here())
        return self._parent.perform(call)


def is_declared(call: Call) -> bool:
    """Whether it calls a declared capability or another agent."""
    return call.function is not None and call.function.dispatch is Dispatch.CAPABILITY


def is_to_agent(call: Call) -> bool:
    return call.function is not None and call.function.owner is not None and call.function.owner.kind is Kind.AGENT


def implement(call: Call, implementations: dict[str, Value]) -> None:
    """Says what the call runs. The handlers below still decide whether it does."""
    if call.capability in implementations:
        call.run = partial(_run_outside, implementations[call.capability], call)


def _run_outside(implementation: Value, call: Call) -> Value:
    """An implementation answers to its own `uses`: the caller's gate, folders and model do not reach into it."""
    machine, task = current_machine(), current()
    before = task.handler, task.model
    task.handler, task.model = machine.local(AgentContext).outside, None
    try:
        if is_to_agent(call):
            return implementation.send(call.function, list(call.arguments))
        return machine.call_method(implementation, call.method, *call.arguments)
    finally:
        task.handler, task.model = before
