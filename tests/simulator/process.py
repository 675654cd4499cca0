"""One run of the program, from its start until it is stopped, with the simulated world as all that is outside it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from io import StringIO

from kavach.agents.config import AgentConfig
from kavach.agents.context import AgentContext
from kavach.agents.finished_call import FinishedCall
from kavach.agents.journal.step import Step
from kavach.agents.settings import Deployment
from kavach.agents.started import Started
from kavach.agents.starting import CannotStart, start
from kavach.agents.stores.rows import ApprovalRow
from kavach.agents.stores.sqlite import SqliteStore
from kavach.agents.watch import EventRun, Watcher
from kavach.ai.messages import Request
from kavach.check.symbols import Function
from kavach.interp.console import Console
from kavach.interp.effects import Call, Direct
from kavach.interp.errors import Exit
from kavach.interp.machine import Machine, RunOptions
from kavach.interp.tasks.tasks import Task, current, detach
from kavach.interp.values import Value
from kavach.project.launch import Launch
from kavach.project.project import Project
from tests.simulator.bank import Bank
from tests.simulator.disk import SimulatedQueue
from tests.simulator.facts import Began, Expired, Launched, Origin, Remark, Stopped
from tests.simulator.model import Model
from tests.simulator.programs import Edition, checked
from tests.simulator.world import World

DEPLOYMENT = Deployment(temporary=True, resends="resume")


class AnyProcess(Watcher, ABC):
    """A process, and the bottom effect handler of its tasks. Agents and stores go by the names of their folders."""

    def __init__(self, world: World, source: str, stores: dict[str, SqliteStore]) -> None:
        self.program = checked(source)
        self.agents: dict[str, Started] = {}
        self.refusal = ""  # why an agent would not start
        self._world, self._stores = world, stores

    def run(self, work: Callable[[], None]) -> None:
        """Starts the agents, and does `work` until the process is stopped."""

        def live(machine: Machine) -> None:
            scheduler, context = current().scheduler, machine.local(AgentContext)
            scheduler._ask_for_tick = lambda: None  # type: ignore[method-assign]  # its thread goes by the real clock
            self._world.enter(scheduler)
            context.stand_in_store = lambda config: SimulatedQueue(self._world, f := _folder(config), self._stores[f])
            context.watchers.append(self)
            self._start(machine)
            work()
            raise Exit(0)

        options, console = RunOptions(seed=0, virtual_clock=True), Console(StringIO(), _Errors(self._world))
        try:
            Launch(self.program, [], Project(), "").run(live, self, options, console, DEPLOYMENT)
        except CannotStart as refused:
            self.refusal = refused.why
            self._world.note(Stopped("a refused start"))
        except Exit:
            pass
        finally:
            self._world.leave()

    def spawn(self, work: Callable[[], None]) -> None:
        detach(work, self)

    def poll(self) -> None:
        """Has each agent look for what other processes have written. On a real clock it does that all the time."""
        for agent in self.agents.values():
            self.spawn(agent.settle)

    @abstractmethod
    def _start(self, machine: Machine) -> None: ...

    @abstractmethod
    def perform(self, call: Call) -> Value: ...

    def _result_of(self, machine: Machine, function: str) -> Value:
        return machine.evaluate(next(body for each, body in self.program.bodies.items() if each.name == function))


class Process(AnyProcess):
    """A process of the refund desk."""

    def __init__(
        self, world: World, edition: Edition, stores: dict[str, SqliteStore], bank: Bank, model: Model
    ) -> None:
        super().__init__(world, edition.source, stores)
        self._edition, self._bank, self._model = edition, bank, model
        self._origins: dict[Task, Origin] = {}
        self._new: set[str] = set()  # the events that have been accepted, and have not come to a call
        self._asked: dict[str, int] = {}  # when each call made its last request

    @property
    def entrance(self) -> tuple[str, Started, Function]:
        """Where clients send: the folder, its agent, and the handler."""
        folder = "front" if self._edition.has_front else "desk"
        handlers = self.agents[folder].config.declared.handlers
        return folder, self.agents[folder], handlers["forward" if self._edition.has_front else self._edition.handler]

    def _start(self, machine: Machine) -> None:
        edition = self._edition
        self._world.note(Launched(edition.rules, edition.field))
        machine.local(AgentContext).is_serving = self._world.plan.client != "calling"
        declared = {agent.name: agent for agent in self.program.agents}
        bank = self._result_of(machine, "bank")
        self.agents["desk"] = start(declared[edition.agent], [*edition.parameters], {"Payments": bank})
        if edition.has_front:
            self.agents["front"] = start(declared["Front"], [], {edition.agent: self.agents["desk"]})

    def began(self, run: EventRun) -> None:
        if not self._world.is_killed:
            self._world.claims[_event(run)] = run.args[0]
            self._new |= {_event(run)} if run.is_new else set()

    def calling(self, run: EventRun, step: Step) -> None:
        self._origins[current()] = Origin(run.args[0], _event(run))
        if _event(run) in self._new:  # by now its id is stored
            self._new.remove(_event(run))
            self._world.note(Began(self._origins[current()]))

    def asked(self, run: EventRun, request: ApprovalRow) -> None:
        self._asked["-".join(request.id.split("-")[:3]).partition(".")[0]] = request.asked

    def called(self, run: EventRun, finished: FinishedCall) -> None:
        if any(each.answer == "expired" for each in finished.verdict.approvals) and finished.id in self._asked:
            self._world.note(Expired(Origin(run.args[0], _event(run)), self._asked[finished.id]))

    def perform(self, call: Call) -> Value:
        if call.capability == "Net":
            key = call.argument("headers").get("Idempotency-Key", "")
            return self._bank.post(self._origins[current()], call.argument("body"), key)
        if isinstance(call.detail, Request):
            return self._model.answer(call.detail)
        return Direct().perform(call)


class _Errors(StringIO):
    """Standard error, which goes into the history for whoever reads that."""

    def __init__(self, world: World) -> None:
        super().__init__()
        self._world = world

    def write(self, text: str) -> int:
        if text:
            self._world.note(Remark("standard error", text.rstrip()))
        return len(text)


def _folder(config: AgentConfig) -> str:
    return os.path.basename(config.settings.folder)


def _event(run: EventRun) -> str:
    return f"{_folder(run.agent)}-{run.row.id}"
