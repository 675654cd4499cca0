"""One history. Each step is a send, a look by a person, an order or the threat of a stop, and then some time passes.

While the process is stopped, people may use its store, the program may be edited, a backup may be restored, and up to a
year may pass. After the last step nothing more goes wrong, and people answer all that they are shown, so everything
should come to an end.
"""

from difflib import unified_diff
from traceback import format_exc
from typing import NamedTuple

from tests.simulator.bank import Bank
from tests.simulator.clients import Clients
from tests.simulator.disk import new_store
from tests.simulator.facts import DAY, HOUR, MINUTE, SECOND, Crashed, History, Remark
from tests.simulator.inspector import Inspector
from tests.simulator.judge import Breach, judge
from tests.simulator.model import Model
from tests.simulator.operating import Operator
from tests.simulator.people import People
from tests.simulator.plan import Plan, edited, may_strand
from tests.simulator.process import Process
from tests.simulator.programs import Edition, remembering_versions
from tests.simulator.troubles import jump, threaten, wait_a_while
from tests.simulator.world import BEGINNING, World

_MOST_STOPS_WHEN_SAFE = 2  # after three, an event is set aside
_MOST_LAST_ROUNDS = 60


class Outcome(NamedTuple):
    """A history, and the promises that it broke."""

    seed: int
    plan: Plan
    history: History
    breaches: list[Breach]

    def __str__(self) -> str:
        plan = ", ".join([f"{name}={value}" for name, value in self.plan._asdict().items() if name != "edition"])
        return story(f"seed {self.seed}: {plan}", self.plan.edition.source, self.history, self.breaches)


def story(title: str, source: str, history: History, breaches: list[Breach]) -> str:
    lines = [title, "", source, *[f"{_time(at - BEGINNING)}  {fact}" for at, fact in history]]
    return "\n".join([*lines, "", *[f"BROKEN: {breach}" for breach in breaches]])


def _time(ms: int) -> str:
    return f"day {ms // DAY:3} {ms % DAY // HOUR:02}:{ms % HOUR // MINUTE:02}:{ms % MINUTE / SECOND:06.3f}"


def simulate(seed: int) -> Outcome:
    simulation = _Simulation(seed)
    world = simulation.world
    try:
        with remembering_versions():
            simulation.run()
    except Exception:
        world.note(Crashed(format_exc()))
    return Outcome(seed, world.plan, world.history, judge(world.history, world.plan.terms))


class _Simulation:
    def __init__(self, seed: int) -> None:
        self.world = world = World(seed)
        self._seed, self._plan, self._chance = seed, world.plan, world.chance
        self._editions = [world.plan.edition]
        self._is_deploy = False  # whether the next start is of another edition than the last
        self._stores = {folder: new_store(folder) for folder in ["desk", *["front"] * self._edition.has_front]}
        self._bank, self._model, self._clients = Bank(world), Model(world), Clients(world)
        self._people = People(world, self._stores, self._bank)
        self._operator, self._inspector = Operator(world, self._stores), Inspector(world, self._stores)
        self._steps, self._stops = world.plan.steps, 0

    @property
    def _edition(self) -> Edition:
        return self._editions[-1]

    def run(self) -> None:
        refusal = ""
        while True:
            self._process = Process(self.world, self._edition, self._stores, self._bank, self._model)
            if self._is_deploy:
                self._operator.check_deploy(self._process, any(may_strand(e, self._edition) for e in self._editions))
            self._process.run(self._live)
            if self.world.is_calm:
                break
            if self._process.refusal:
                assert self._process.refusal != refusal, f"the rename did not help: {refusal}"
                self._people.rename(self._process)
                self.world.jump(MINUTE)
            else:
                self._while_stopped()
            refusal = self._process.refusal
        for store in self._stores.values():
            store.close()

    def _live(self) -> None:
        self._clients.reconnect(self._process)
        self._inspector.after_start(self._is_deploy)
        self._is_deploy = False
        while self._steps:
            self._steps -= 1
            self._threaten()
            self._step()
            wait_a_while(self.world)
            self._inspector.inspect()
        self.world.wait(1)  # in which a stop that has come takes effect
        self._finish()

    def _step(self) -> None:
        clients, process, draw = self._clients, self._process, self._chance.random()
        self._operator.step(process)
        if clients.sent < len(self._plan.claims) and (draw < 0.3 or not clients.sent):
            clients.send(process, clients.sent)
        elif draw < 0.6 and self._may_resend():
            claim = self._chance.randrange(clients.sent)
            if claim not in clients.paid or self._chance.random() < 0.2:
                clients.send(process, claim)
        elif draw < 0.97:
            self._people.look(process)
        else:
            jump(self.world)

    def _may_resend(self) -> bool:
        """With no key, a resend is another event, whose call must wait for an operator."""
        return self._plan.terms.has_keys or not self._plan.is_safe

    def _threaten(self) -> None:
        if not self._plan.is_safe or self._stops < _MOST_STOPS_WHEN_SAFE:
            threaten(self.world)

    def _while_stopped(self) -> None:
        self._stops += 1
        self._people.visit(self._process)
        self._operator.visit(self._process, self._edition.agent)
        jump(self.world)
        while self.world.happens(self._plan.edit_rate * 0.7):
            self._edit()
        self._threaten()

    def _edit(self) -> None:
        before, (what, after) = self._edition, edited(self._plan, self._editions, self._seed, self._chance)
        self._editions.append(after)
        self._is_deploy = True
        lines = list(unified_diff(before.source.splitlines(), self._edition.source.splitlines(), n=0, lineterm=""))
        changes = "".join([f"\n    {line}" for line in lines[2:] if not line.startswith("@")])
        if changes:
            self.world.note(Remark(f"an edit: {what}", changes))
        if before.parameters != self._edition.parameters:
            self.world.note(Remark("the parameters change", f"{before.parameters} to {self._edition.parameters}"))

    def _finish(self) -> None:
        world, clients, process = self.world, self._clients, self._process
        world.calm_down()
        self._operator.resume_all(process)
        world.wait(20 * MINUTE)
        for _ in range(2 if self._plan.is_safe and self._may_resend() else 0):  # the first may get a recovered failure
            for claim in set(range(clients.sent)) - clients.paid:
                clients.send(process, claim)
            world.wait(4 * HOUR)
        for _ in range(_MOST_LAST_ROUNDS):
            world.wait(4 * HOUR)
            self._inspector.inspect()
            if not self._people.look(process) and not any(agent.unfinished() for agent in process.agents.values()):
                break
        self._people.finish(process)
