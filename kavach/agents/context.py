"""What one run gives its agents, and how an implementation of a declared capability is called."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING

from kavach.agents.settings import Deployment
from kavach.check.symbols import Grant
from kavach.check.types import Kind
from kavach.interp.effects import Call, Direct, Handler
from kavach.interp.running import current, current_machine
from kavach.interp.values import Value
from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    from kavach.agents.config import AgentConfig
    from kavach.agents.started import Started
    from kavach.agents.stores.write_queue import WriteQueue
    from kavach.agents.triggers import Trigger
    from kavach.agents.watch import Watcher
    from kavach.check.tree import Program
    from kavach.interp.tasks.tasks import Task

FileGuard = Callable[[Handler], Handler]


class Busy(Exception):
    """An assistant's run began another in its own conversation, which would wait for ever."""


class OffLimits(NamedTuple):
    """The absolute paths that no handler, workspace tool or sandboxed child may use. A path need not exist."""

    secret_files: tuple[str, ...] = ()  # neither read nor written
    secret_folders: tuple[str, ...] = ()
    code_files: tuple[str, ...] = ()  # not written, as a later run reads them as code or settings
    code_folders: tuple[str, ...] = ()


class AgentContext:
    """What the agents of one run share. Whoever starts the run fills in `machine.local(AgentContext)`."""

    def __init__(self) -> None:
        self.outside: Handler = Direct()  # the run's handler, with no gate or confinement on it
        self.guard_files: Callable[[tuple[Grant, ...]], FileGuard] | None = None  # or no agent gets at a file
        self.off_limits: Callable[[], OffLimits] = OffLimits
        self.dotenv_names: Collection[str] = ()  # of the variables that have their values from `.env`
        self.supplied: dict[str, Value] = {}  # a test's implementations, by capability
        self.supplied_below: dict[Task, dict[str, Value]] = {}  # those of each case of an eval, by its task
        self.deployment = Deployment()
        self.stand_in_store: Callable[[AgentConfig], WriteQueue | None] | None = None  # for a disk, in a test
        self.stand_in_agent: Callable[[AgentConfig], Value] | None = None  # for a run that is to start none
        self.instances: list[Started] = []
        self.on_start: Callable[[Started], None] | None = None  # fires an agent's schedules, in a run that does
        self.watchers: list[Watcher] = []
        self.served: dict[str, Started] = {}  # what `agents.serve` was given, by name
        self.webhooks: list[Trigger] = []  # that it was given too
        self.mailboxes: list[Trigger] = []
        self.is_closing = False  # events that a later run can take up start no further call
        self.is_serving = False  # `start` then does not wait for the events that it recovers
        self.has_main_finished = False
        self.version = ""  # of the program
        self.source: Callable[[], str] = str  # gives the program's files, as a store keeps them
        # Takes another version and its files. Gives it ready to run, or else why it cannot.
        self.load_version: Callable[[str, str], Program | str] = lambda *_: "this run can load no other version"
        self.closing: list[Callable[[], None]] = []  # what the agents need until they have closed

    def supplied_here(self) -> dict[str, Value]:
        above = current().lineage() if self.supplied_below else []
        return next((self.supplied_below[task] for task in above if task in self.supplied_below), self.supplied)

    def settle(self) -> None:
        """Waits until every event has ended, or waits only for people and timers."""
        while any(agent.settle() for agent in list(self.instances)):
            pass  # an event that went on may have woken one of another agent

    def main_finished(self) -> None:
        """The next run may send all that this one did."""
        self.has_main_finished = True
        for agent in self.instances if self.deployment.resends else ():
            agent.forget_receipts()

    def close(self) -> None:
        for agent in reversed(self.instances):
            agent.close()
        for close in self.closing:
            close()


class Implementation(ABC):
    """An implementation of a capability in Python. It raises a declared `Failure`, or a `Panic`, which is a doubt."""

    @abstractmethod
    def run(self, call: Call) -> Value: ...


class Supplied:
    """The effect handler that lets a test's own code call the implementations that its `with` gives."""

    def __init__(self, parent: Handler) -> None:
        self._parent = parent

    def perform(self, call: Call) -> Value:
        if call.run is None and call.is_declared:
            supplied = current_machine().local(AgentContext).supplied_here()
            if call.capability in supplied:  # the handlers below still decide whether it runs
                call.run = partial(_run_outside, supplied[call.capability], call)
        return self._parent.perform(call)


def is_to_agent(call: Call) -> bool:
    return call.function is not None and call.function.owner is not None and call.function.owner.kind is Kind.AGENT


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
