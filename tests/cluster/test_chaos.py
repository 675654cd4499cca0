"""Hundreds of events on three workers, while everything that can fail does."""

import asyncio
import signal
from collections import Counter

from kavach.agents.stores.rows import Entry, EventRow
from tests.ai.fake_server import FakeServer
from tests.durability.harness import effect_of
from tests.durability.project import AUDITED, until
from tests.durability.scenarios import program

EVENTS = 300
BONUSES = 270
FLOW = 45  # answers between two troubles
AGENT = f"""
agent Desk {{
    model Model(name: "claude-haiku-5-5")
    {AUDITED}
    can Ai, Bank
    limit Bank.bonus {{ count <= {BONUSES} per day }}
    on job(id: String) -> String ! Error once by id {{
        const _ = try ask<String>("Is {{id}} fine?")
        const _ = Bank.pay(id) catch "denied"
        const _ = Bank.bonus(id) catch "refused"
        id
    }}
}}"""


class Model:
    """It gives only so many answers, which keeps the events from ending before the test has done its worst."""

    def __init__(self):
        self.allowed = self.given = 0

    async def __call__(self, exchange):
        while self.given >= self.allowed:
            await asyncio.sleep(0.02)
        self.given += 1
        exchange.say("yes")

    def let_flow(self, answers):
        """Returns while the workers are at full speed, with half of these still to give."""
        self.allowed = self.given + answers
        for share in (6, 4, 2):  # in steps, each of which has its own patience
            until(lambda share=share: self.given >= self.allowed - answers + answers // share)


def test_no_effect_is_repeated_no_event_is_lost_and_the_limit_is_exact(fragile):
    project, model, ids = fragile, Model(), [f"e{number}" for number in range(EVENTS)]
    with FakeServer(model) as server:
        project.env |= {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        project.install(program(AGENT).replace('"failed: {e}"))', f'"failed: {{e}}"), max: {EVENTS})'))
        workers = [project.worker("--max-events", "10") for _ in range(3)]
        sender = project.start(*ids)
        for accepted in range(100, EVENTS + 1, 100):
            sender.until(lambda accepted=accepted: project.count("events") >= accepted)

        def replace(number):
            workers[number].stop()
            workers[number] = project.worker("--max-events", "10")

        model.let_flow(FLOW)
        replace(0)
        model.let_flow(FLOW)
        workers[1].send(signal.SIGSTOP)
        until(lambda: project.count("versions WHERE @.time_left(renewed, patience) > -3000") == 2)
        model.let_flow(FLOW)
        workers[1].send(signal.SIGCONT)
        for server in (project.temporal, project.postgres):
            model.let_flow(FLOW)
            server.stop()
            server.start()
        model.let_flow(FLOW)
        replace(2)
        model.allowed = 10**9
        operate_until_all_have_ended(project)

    effects = Counter(project.effects())
    assert set(effects.values()) == {1}
    assert {effect for effect in effects if effect.startswith("pay")} == {f"pay {id}" for id in ids}
    assert sum(effect.startswith("bonus") for effect in effects) == BONUSES
    assert sorted(row.result for row in project.rows(EventRow)) == sorted(f'{{"ok":"{id}"}}' for id in ids)
    assert project.rows(Entry) == []
    assert project.count("leases WHERE fence > 1") > 0
    told = sender.end().out.splitlines()
    assert len(told) == EVENTS and all(line in ids or "set aside" in line for line in told)
    logged = {effect_of(entry["shown"]) for entry in project.audit() if entry["result"] != "not run"}
    assert logged - {None} == set(effects)
    assert [result.code for result in project.stop(*workers)] == [0, 0, 0]


def operate_until_all_have_ended(project):
    """The operator looks each call in doubt up in the ledger."""

    def ended():
        for request in project.waiting():
            project.answer(request, "denied" if effect_of(request.call) in project.effects() else "approved")
        for row in project.rows(EventRow, state="aside"):
            project.command("events", "retry", f"Desk-{row.id}").end()
        return project.count("leases WHERE state = 'ended'")

    done = 0
    while done < EVENTS:
        until(lambda done=done: ended() > done, pause=0.2)
        done = ended()
