"""One history of the office. After the last step nothing more goes wrong, every job should end, and all is counted."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from traceback import format_exc
from typing import NamedTuple

from kavach.agents.stores.rows import Answer, EventRow
from tests.simulator import facts
from tests.simulator.disk import new_store
from tests.simulator.facts import DAY, MINUTE, History, Remark
from tests.simulator.judge import Breach
from tests.simulator.office.facts import Job, Noted
from tests.simulator.office.jobs import Edition, jobs_of
from tests.simulator.office.judge import judge
from tests.simulator.office.process import OfficeProcess
from tests.simulator.operating import Operator
from tests.simulator.programs import remembering_versions
from tests.simulator.simulation import story
from tests.simulator.troubles import jump, threaten, wait_a_while
from tests.simulator.visit import SimulatedVisit
from tests.simulator.world import World

_TYPING_MS = 50  # in which an event that has just begun to run stores that
_DROP_RATE, _RETRY_RATE = 0.05, 0.3
_SPARE_ROUNDS = 10


class Outcome(NamedTuple):
    """A history, and the promises that it broke."""

    seed: int
    edition: Edition
    jobs: list[Job]
    history: History
    breaches: list[Breach]

    def __str__(self) -> str:
        jobs = [
            f"job {id}: {job.handler} {job.turn}: {', '.join(map(str, job.steps))}" for id, job in enumerate(self.jobs)
        ]
        return story(f"seed {self.seed}: {self.edition}", "\n".join([*jobs, ""]), self.history, self.breaches)

    def contents(self) -> Iterator[str]:
        """What it held, beside the facts that the refund desk has too."""
        ends = {fact.job: fact.results for _, fact in self.history if isinstance(fact, Noted) and fact.is_end}
        for id, results in ends.items():
            yield from ["jobs: ended", *["jobs: ended in a turn"] * bool(self.jobs[id].turn)]
            for step, result in zip(self.jobs[id].steps, results, strict=True):
                yield f"steps: {step.verb}" + f", {result}" * (result in ("none", "gave up"))


def simulate(seed: int) -> Outcome:
    simulation = _Simulation(seed)
    world, first = simulation.world, simulation.edition
    try:
        with remembering_versions():
            simulation.run()
    except Exception:
        world.note(facts.Crashed(format_exc()))
    return Outcome(
        seed, first, simulation.jobs, world.history, judge(world.history, simulation.jobs, first.has_schedule)
    )


class _Simulation:
    def __init__(self, seed: int) -> None:
        self.world = world = World(seed)
        self._chance = chance = world.chance
        rates = {"stop_rate": [0, 0.2, 0.5], "order_rate": [0, 0, 0.1], "restore_rate": [0, 0, 0.4]}
        world.plan = world.plan._replace(**{name: chance.choice(choices) for name, choices in rates.items()})
        world.claims = defaultdict(lambda: -1)  # the diary says which event is which job
        self.jobs, self.edition = jobs_of(chance), Edition(has_schedule=chance.random() < 0.3)
        self._stores = {"desk": new_store("desk")}
        self._operator = Operator(world, self._stores)
        self._steps, self._sent = world.plan.steps, 0
        self._dropped: set[int] = set()  # a job whose key is free would be another event, so it is not sent again

    def run(self) -> None:
        is_deploy = False
        while True:
            self._process = process = OfficeProcess(self.world, self.edition, self._stores)
            if is_deploy:
                self._operator.check_deploy(process, may_strand=False)
            process.run(self._live)
            assert not process.refusal, process.refusal
            if self.world.is_calm:
                return self._stores["desk"].close()
            self._look_at_events(is_live=False)
            self._operator.visit(process, "Office")
            jump(self.world)
            if is_deploy := self.world.happens(self.world.plan.edit_rate):
                self.edition = self.edition.edited(self._chance)
                self.world.note(Remark("an edit", str(self.edition)))
            threaten(self.world)

    def _live(self) -> None:
        while self._steps:
            self._steps -= 1
            threaten(self.world)
            self._step()
            wait_a_while(self.world)
        self.world.wait(1)  # in which a stop that has come takes effect
        self._finish()

    def _step(self) -> None:
        self._operator.step(self._process)
        draw = self._chance.random()
        if self._sent < len(self.jobs) and (draw < 0.4 or not self._sent):
            for _ in range(min(self._chance.choice([1, 1, 3]), len(self.jobs) - self._sent)):
                self._send(self._sent)
                self._sent += 1
        elif draw < 0.6:
            self._send(self._chance.randrange(self._sent))
        elif draw < 0.97:
            self._look()
        else:
            jump(self.world)

    def _send(self, id: int) -> None:
        if id not in self._dropped:
            self._process.spawn(partial(self._process.send, id, self.jobs[id]))

    def _look(self) -> None:
        """A note may always be written again, so the operator lets each one run that is in question."""
        agent = self._process.agents["desk"]
        for request in agent.waiting():
            self.world.note(Remark("the operator approves", request.call))
            self._process.spawn(partial(agent.answer, Answer(request.id, "approved", "kim")))
        self.world.wait(_TYPING_MS)
        self._look_at_events(is_live=True)

    def _look_at_events(self, is_live: bool) -> None:
        world, visit = self.world, SimulatedVisit(self.world, "desk", self._stores["desk"], is_live)
        for row in [] if world.is_killed else visit.store.find(EventRow):
            origin, job = world.origin(f"desk-{row.id}"), re.search(r"\(id: (\d+)", row.shown)
            if row.state == "aside":
                world.note(facts.Listed(origin, visit.why_unfinished(row)))
            if job and row.ended is None and not is_live and world.happens(_DROP_RATE):
                world.note(facts.Dropped(origin))
                self._dropped.add(int(job[1]))
                visit.drop(row)
            elif row.state == "aside" or (row.state == "failed" and not is_live and world.happens(_RETRY_RATE)):
                world.note(facts.Retried(origin))
                visit.retry(row)
                if is_live and job:  # on one machine, that is what makes it run
                    self._send(int(job[1]))

    def _finish(self) -> None:
        world, agent = self.world, self._process.agents["desk"]
        world.calm_down()
        self._operator.resume_all(self._process)
        steps = [step for job in self.jobs for step in job.steps]
        for _ in range(_SPARE_ROUNDS + 2 * len(self.jobs) + len(steps) + sum(step.ms for step in steps) // DAY):
            for id in range(self._sent):
                self._send(id)
            world.wait(MINUTE)
            self._look()
            world.wait(MINUTE)
            if not agent.unfinished():
                break
            world.wait(MINUTE if agent.waiting() else DAY)
        running = [f"desk-{row.id}" for row in self._stores["desk"].find(EventRow) if row.ended is None]
        world.note(facts.Finished(running, []))
        self._process.count()
