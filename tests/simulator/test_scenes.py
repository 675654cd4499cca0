"""Histories that are written out by hand, for races that few seeds come to."""

import pytest

from kavach.agents.answers import happened
from kavach.agents.events import tending
from kavach.agents.started import Client
from kavach.agents.stores.restored import Gap
from kavach.agents.stores.rows import AFTER_DOUBT, AGAIN, Answer, ApprovalRow, EventRow, Update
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
        self.world, self.store, self.front = World(0), new_store("desk"), new_store("front")
        self.world.calm_down()
        self.bank = Bank(self.world)
        self.bank._fate = lambda *_: Fate("the reply is lost", True)

    def run(self, edition, *steps):
        """Each step is given the agent, and is followed by a minute in which events are parked."""
        stores = {"desk": self.store, "front": self.front}
        self.process = Process(self.world, edition, stores, self.bank, Model(self.world))

        def work():
            for step in steps:
                step(self.process.agents["desk"])
                self.world.wait(MINUTE)

        with remembering_versions():
            self.process.run(work)

    def send(self, _):
        _, agent, handler = self.process.entrance
        agent.keep(agent.submit(handler, [0, "inv0", "ada", 400], Client("shop")))

    def approve(self, agent):
        for request in agent.waiting():
            assert agent.answer(Answer(request.id, "approved", "kim")), f"{request.id} is listed, and takes no answer"


class SendsTwice(Edition):
    """Its front sends a claim again if it fails."""

    @property
    def source(self):
        send = "Desk.claim(id, invoice, customer, amount)"
        return super().source.replace(f"try {send}", f"{send} catch _ => try {send}")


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


@pytest.mark.parametrize("is_keyed", [True, False])
def test_a_sender_that_is_woken_by_a_failure_hears_of_it_and_does_not_send_again(is_keyed):
    scene, edition = Scene(), Edition("plain", is_keyed, False, True, Rules(100))
    scene.run(edition, scene.send, lambda _: scene.world.wait(TO_ANSWER))
    assert [row.state for row in scene.front.find(EventRow)] == ["failed"]
    assert scene.store.find(ApprovalRow) == []


@pytest.mark.parametrize("is_keyed", [True, False])
def test_a_second_send_resumes_a_failed_event_once_however_often_its_sender_is_woken(is_keyed):
    scene, edition, asked = Scene(), SendsTwice("staged", is_keyed, False, True, Rules(100)), []
    scene.bank._fate = lambda *_: Fate("answered", True, 200)

    def let_requests_expire(agent):
        for _ in range(8):
            scene.world.wait(TO_ANSWER)
            asked.extend(agent.waiting())

    scene.run(edition, scene.send, scene.approve, let_requests_expire)
    assert len(scene.bank.ledger) == 1
    assert len(asked) == 5  # the handler's four tries, and the last of them once more
    assert [row.state for row in scene.front.find(EventRow)] == ["failed"]


def test_a_call_does_not_wait_for_an_approved_repeat_that_an_edit_has_taken_out_of_its_event():
    scene, edition = Scene(), Edition("asking", True, False, False, Rules(100))
    scene.bank._fate = lambda *_: Fate("answered", True, 200)
    scene.store.commit([Gap(0, 1, 0, True, True, []).as_row()])
    scene.run(edition._replace(field="optional"), scene.send, scene.approve)  # it is to run, once finance agrees
    scene.run(edition._replace(amount="value"), lambda _: None, scene.approve, scene.approve)
    assert len(scene.bank.ledger) == 1
    assert [row.state for row in scene.store.find(EventRow)] == ["done"]


def test_a_doubt_is_not_listed_while_its_repeat_waits_for_an_approval():
    scene, edition, listed = Scene(), Edition("plain", False, False, False, Rules(100)), []

    def make_it_follow_the_doubt(agent):
        assert scene.store.update(Update(ApprovalRow, {"event": 3, "purpose": AGAIN}, {"purpose": AFTER_DOUBT}))
        listed.extend(agent.waiting())

    repeat = scene.send, scene.approve  # the second event is to repeat the call of the first
    scene.run(edition, scene.send, scene.approve, *repeat, scene.send, make_it_follow_the_doubt)
    assert [(request.event, request.role) for request in listed] == [(2, "finance")]


def test_a_repeat_that_a_kill_has_cut_off_is_listed_though_another_call_waited_for_it():
    scene, edition = Scene(), Edition("plain", False, False, False, Rules())

    def kill_during_the_repeat(agent):
        scene.bank._fate = lambda *_: Fate("a hang", True, lasts=MINUTE)
        assert agent.answer(Answer(agent.waiting()[0].id, "approved", "kim"))
        scene.world.wait(1000)
        scene.world.stop_after(0, by_kill=True)

    scene.run(edition, scene.send, scene.send, scene.send, kill_during_the_repeat)
    visit = SimulatedVisit(scene.world, "desk", scene.store, is_live=False)
    (doubt,) = visit.waiting()
    assert visit.answer(doubt, Answer(doubt.id, "denied", "kim"))
