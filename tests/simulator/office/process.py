"""One run of the office, with its clients and its diary."""

from datetime import datetime

from kavach.agents.context import AgentContext
from kavach.agents.finished_call import FinishedCall, VerdictKind
from kavach.agents.journal.step import Step
from kavach.agents.keys import Conflict
from kavach.agents.schedules.firing import Firing, put_in_force
from kavach.agents.started import Client
from kavach.agents.starting import start
from kavach.agents.stores.rows import EventRow
from kavach.agents.stores.sqlite import SqliteStore
from kavach.agents.watch import EventRun
from kavach.interp.effects import Call, Direct
from kavach.interp.errors import Cancelled
from kavach.interp.machine import Machine, make
from kavach.interp.tasks.tasks import Task, current, sleep
from kavach.interp.values import Value
from tests.simulator.facts import HOUR, SECOND, Launched, Remark, Rules
from tests.simulator.office.facts import Counted, Fired, Job, Noted, Submitted
from tests.simulator.office.jobs import KEYS, Edition
from tests.simulator.process import AnyProcess
from tests.simulator.world import World


class _Firing(Firing):
    """A real one looks every second, which would take long for a year."""

    _waits = 0, 0  # for which event, and since when

    def _sleep(self, ms: int) -> None:
        sleep(ms / SECOND)

    def _wait_for(self, last_run: EventRow) -> None:
        self._waits = self._waits if self._waits[0] == last_run.id else (last_run.id, self._agent.now())
        self._sleep(min(max((self._agent.now() - self._waits[1]) // 10, SECOND), HOUR))


class OfficeProcess(AnyProcess):
    def __init__(self, world: World, edition: Edition, stores: dict[str, SqliteStore]) -> None:
        super().__init__(world, edition.source, stores)
        self._events: dict[Task, int] = {}

    def _start(self, machine: Machine) -> None:
        self._world.note(Launched(Rules()))
        machine.local(AgentContext).is_serving = True
        self.agents["desk"] = agent = start(self.program.agents[0], [], {"Diary": self._result_of(machine, "paper")})
        for handler in agent.config.rules.schedules:
            put_in_force(agent)
            self.spawn(_Firing(agent, handler).run)

    def send(self, id: int, job: Job) -> None:
        """It does not wait for the job's end."""
        agent, steps = self.agents["desk"], [str(step) for step in job.steps]
        status = agent.submit(agent.config.declared.handlers[job.handler], [id, job.turn, steps], Client("shop"))
        if isinstance(status, Conflict):
            self._world.note(Remark("a send is refused", f"job {id}: {status.summary}"))
        elif not status.ending and not agent.keep(status).ending:
            self._world.note(Submitted(id, status.row.id))

    def count(self) -> None:
        agent = self.agents["desk"]
        lines = [
            line.split() for line in agent.deliver(agent.config.declared.handlers["count"], [KEYS]).outcome.result()
        ]
        state = {key: marks for kind, key, *marks in lines if kind == "state"}
        self._world.note(Counted(state, [tuple(line) for line in lines if line[0] != "state"]))

    def calling(self, run: EventRun, step: Step) -> None:
        self._events[current()] = run.row.id

    def called(self, run: EventRun, finished: FinishedCall) -> None:
        """After a restore, a note fails if the operator is asked about it and answers too late."""
        if finished.verdict.kind is VerdictKind.REFUSED and finished.verdict.approvals:
            self._write(run.row.id, finished.call.argument("line"), is_refused=True)

    def perform(self, call: Call) -> Value:
        if call.capability != "Net":
            return Direct().perform(call)
        world, line = self._world, call.argument("body").decode()
        world.moment()
        is_refused = not line.startswith("due") and world.happens(world.plan.denial_rate / 5)
        self._write(self._events[current()], line, is_refused)
        world.wait(world.chance.randint(0, 5))
        if world.is_killed:
            raise Cancelled
        return make("std.http.Response", 402 if is_refused else 200, {}, b"")

    def _write(self, event: int, line: str, is_refused: bool) -> None:
        job, stage, results = line.split("|")
        if job == "due":
            self._world.note(Fired(event, int(datetime.fromisoformat(stage).timestamp() * 1000)))
        else:
            self._world.note(Noted(int(job), event, results.split(",")[:-1], stage == "end", is_refused))
