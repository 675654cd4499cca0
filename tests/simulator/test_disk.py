"""The simulated write queue loses what the real one can lose, or the simulator would be kinder than a crash."""

from kavach.agents.stores.rows import Note
from tests.simulator.bank import Bank
from tests.simulator.disk import SimulatedQueue, new_store
from tests.simulator.model import Model
from tests.simulator.process import Process
from tests.simulator.world import World


def test_a_kill_loses_the_writes_that_nobody_waited_for():
    world, store, seen = World(0), new_store("notes"), []
    awaited, hurried = Note("first", "awaited"), Note("second", "hurried")

    def work():
        queue = SimulatedQueue(world, "desk", store)
        queue.write(awaited)
        seen.append(queue.find(Note))
        queue.sync()
        seen.append(queue.find(Note))
        queue.write(hurried)
        world.stop_after(0, by_kill=True)
        world.wait(1000)

    stores = {folder: new_store(folder) for folder in ("desk", "front")}
    Process(world, world.plan.edition, stores, Bank(world), Model(world)).run(work)
    assert seen == [[], [awaited]]
    assert store.find(Note) == [awaited]
