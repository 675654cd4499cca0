"""Histories that are written out by hand, for races that few seeds come to."""

from kavach.agents.answers import happened
from kavach.agents.events import tending
from kavach.agents.started import Client
from kavach.agents.stores.rows import ApprovalRow, EventRow, Update
from kavach.agents.stores.running import ParkedSender
from tests.simulator.bank import Bank, Fate
from tests.simulator.disk import new_store
from tests.simulator.facts import MINUTE, TO_ANSWER, Rules
from tests.simulator.model import Model
from tests.simulator.process import Process
from tests.simulator.programs import Edition, remembering_versions
from tests.simulator.visit import SimulatedVisit
from tests.simulator.world import World


class Scene:
    """A desk to which nothing happens by chance. Its bank loses every reply."""

    def __init__(self):
        self.world, self.store = World(0), new_store("desk")
        self.world.calm_down()
        self.bank = Bank(self.world)
        self.bank._fate = lambda *_: Fate("the reply is lost", True)

    def run(self, edition, *steps):
        """Each step is given the agent, and is followed by a minute in which events are parked."""
        self.process = Process(self.world, edition, {"desk": self.store}, self.bank, Model(self.world))

        def work():
            for step in steps:
                step(self.process.agents["desk"])
                self.world.wait(MINUTE)

        with remembering_versions():
            self.process.run(work)

    def send(self, agent):
        agent.keep(agent.submit(self.process.entrance[2], [0, "inv0", "ada", 400], Client("shop")))


def test_an_event_that_stops_as_it_is_woken_is_at_no_moment_taken_for_parked():
    scene, endings = Scene(), []

    def wake_unreadable(agent):
        scene.store.commit([Update(EventRow, {"id": 1}, {"arguments": "{}", "parked_until": 1})])
        scene.process.poll()
        scene.world.wait(1)  # less than a commit takes
        endings.append(agent.status(1).ending)

    scene.run(Edition("plain", True, False, False, Rules(100)), scene.send, wake_unreadable)
    assert endings[0] and endings[0].is_kept


def test_a_call_that_may_equal_a_settled_one_waits_though_another_event_has_taken_the_result():
    scene, edition, asked = Scene(), Edition("looping", False, False, False, Rules()), []

    def settle_with_one_event_late(agent):
        (request,) = [each for each in agent.waiting() if each.event == 1]
        scene.store.commit([Update(EventRow, {"id": 2}, {"parked_until": 0})])  # so no round wakes it
        assert agent.answer(happened(scene.process.program, request, "receipt1", "kim"))

    scene.run(edition, scene.send)
    scene.run(edition._replace(field="required"), scene.send, settle_with_one_event_late)
    scene.run(edition._replace(field="required"), lambda _: None, lambda agent: asked.extend(agent.waiting()))
    assert len(scene.bank.ledger) == 1
    assert [(each.event, each.as_json()["doubt"]["has_happened"]) for each in asked] == [(2, True)]


def test_woken_events_that_cannot_be_parked_again_keep_no_other_from_being_woken(monkeypatch):
    monkeypatch.setattr(tending, "_MOST_LIVE", 1)
    scene, edition, left = Scene(), Edition("chatting", False, False, False, Rules(100)), []
    scene.run(edition, scene.send, scene.send)  # the second waits for its turn
    (request,) = scene.store.find(ApprovalRow)
    scene.store.commit([Update(EventRow, {"id": 2}, {"parked_until": 1})])
    scene.run(edition, lambda _: scene.world.wait(TO_ANSWER), lambda _: left.extend(scene.store.find(ApprovalRow)))
    assert left and request not in left


def test_the_retry_of_a_parked_event_wakes_those_that_are_parked_behind_it():
    scene = Scene()
    scene.run(Edition("plain", True, False, False, Rules(100)), scene.send)
    scene.store.commit([ParkedSender("1 front 1", 1, "front", 1)])
    SimulatedVisit(scene.world, "desk", scene.store, is_live=False).retry(*scene.store.find(EventRow))
    assert [each.is_due for each in scene.store.find(ParkedSender)] == [1]
