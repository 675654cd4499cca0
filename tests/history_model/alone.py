"""One seed's jobs on one machine: the real interpreter, gate and store, on the simulator's clock and disk."""

import json
from contextlib import closing, suppress
from io import StringIO

from kavach.agents.context import AgentContext
from kavach.agents.stores.rows import Answer
from kavach.interp.console import Console
from kavach.interp.effects import Direct
from kavach.interp.errors import Exit
from kavach.interp.machine import RunOptions
from kavach.interp.tasks.tasks import current, detach
from kavach.project.launch import Launch
from kavach.project.project import Project
from tests.history_model.jobs import Timing, jobs_of
from tests.history_model.model import Model
from tests.simulator.disk import SimulatedQueue, new_store
from tests.simulator.process import DEPLOYMENT
from tests.simulator.programs import checked
from tests.simulator.world import World

TIMING = Timing(long=12_000, short=2_000, beat=200, pause=2_000, spread=20_000)
_PROGRAM = TIMING.program.replace("agent Desk {", 'agent Desk {\n    settings AgentSettings(folder: "desk")')
_MOST_KILLS = 2  # a third could set an event aside
_MOST_LOOKS = 200


def judged(seed):
    run = _Run(seed)
    with closing(run.store):
        while not run.is_over:
            run.live()
    return Model(run.jobs, TIMING, "".join(run.diary), run.errors.getvalue())


class _Run:
    """It outlasts each process, and is the bottom effect handler of their tasks."""

    def __init__(self, seed):
        self.world, self.store = World(seed), new_store("desk")
        self.jobs = jobs_of(self.world.chance, 4, 2, TIMING)
        self.diary, self.errors, self.is_over = [], _Errors(self.world), False
        self._began, self._kills, self._ended = self.world.now, self.world.chance.randint(0, _MOST_KILLS), set()

    def perform(self, call):
        if call.name != "Fs.append_text":
            return Direct().perform(call)
        self.world.moment()
        self.diary += [call.arguments[1]] * (not self.world.is_killed)
        return self.world.moment()

    def live(self):
        """One process. It sends each job that has not ended."""
        world, options = self.world, RunOptions(seed=0, virtual_clock=True)
        if self._kills:
            self._kills -= 1
            world.stop_after(world.chance.randint(0, 600), by_kill=True)
        with suppress(Exit):
            launch = Launch(checked(_PROGRAM), [], Project(), "")
            launch.run(self._work, self, options, Console(StringIO(), self.errors), DEPLOYMENT)
        self.diary += [f"{world.now} {word} -\n" for word in ("killing", "killed") if world.is_killed]
        world.leave()
        world.jump(world.chance.randint(1, 3_000))

    def _work(self, machine):
        world, scheduler, functions = self.world, current().scheduler, {f.name: f for f in machine.program.bodies}
        scheduler._ask_for_tick = lambda: None  # its thread goes by the real clock
        world.enter(scheduler)
        machine.local(AgentContext).stand_in_store = lambda _: SimulatedQueue(world, "desk", self.store)
        desk = machine.evaluate(machine.program.bodies[functions["desk"]])

        def send(job):
            world.wait(max(self._began + job["after"] - world.now, 0))
            machine.evaluate(machine.program.bodies[functions["send"]], desk, json.dumps(job))
            self._ended |= set() if world.is_killed else {job["id"]}

        for job in [job for job in self.jobs if job["id"] not in self._ended]:
            detach(lambda job=job: send(job), self)
        for _ in range(_MOST_LOOKS):
            world.wait(world.chance.randint(1, 6_000))  # at times so long that an event is parked
            for request in desk.waiting():
                desk.answer(Answer(request.id, world.chance.choice(["approved", "approved", "denied"]), "kim"))
            if len(self._ended) == len(self.jobs):
                self.is_over = True
                raise Exit(0)
        raise AssertionError(f"only {self._ended} have ended:\n{''.join(self.diary)}{self.errors.getvalue()}")


class _Errors(StringIO):
    """Standard error, which a killed process can write no more."""

    def __init__(self, world):
        super().__init__()
        self._world = world

    def write(self, text):
        return super().write(text * (not self._world.is_killed))
