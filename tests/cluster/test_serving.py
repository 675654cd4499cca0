"""`kavach serve` in front of workers."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache

import httpx
import pytest

from kavach.agents.stores.rows import EventRow
from tests.ai.fake_server import FakeServer
from tests.ai.test_requests import HEAD, START, events, piece, streams
from tests.durability.project import AUDITED, PATIENCE, until

PROGRAM = f"""
agent Desk {{
    model Model(name: "claude-haiku-5-5")
    {AUDITED}
    can Ai, Bank
    approve Bank.pay when id == "big" by "finance"
    on job(id: String) -> String ! Error {{ try Bank.pay(id) }}
    on talk(text: String) -> String ! Error {{
        const _ = try Bank.mark(text)
        try ask<String>("{{text}}")
    }}
    on burn(id: String) -> String {{ panic("on fire") }}
}}
agent Echo {{
    settings AgentSettings(state: false, journal: false)
    on say(text: String) -> String {{ text }}
}}
fn main() {{
    agents.serve(Desk.start(Bank: World()))
    agents.serve(Echo.start())
}}
"""
ASYNC = {"Prefer": "respond-async"}


@pytest.fixture
def serve():
    """Gives the server's process, a client that sends and one that approves."""
    with ExitStack() as stack:

        @cache
        def token(project, *words):
            return project.command("token", "new", *words).end().out.strip()

        def start(project, name):
            tokens = [token(project, "shop", "--send"), token(project, name, "--role", "finance")]
            server = project.command("serve", "--port", "0")
            url = re.search(r"at (http://\S+),", server.until(lambda: "Serving" in server.errors).errors)[1]
            clients = [
                httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=PATIENCE)
                for token in tokens
            ]
            return server, *map(stack.enter_context, clients)

        yield start


def job(client, id, **headers):
    return client.post("/agents/Desk/job", json={"id": id}, headers=headers)


def ended(client, location):
    return until(lambda: (state := client.get(location).json())["state"] not in ("running", "waiting") and state, 0.05)


def test_results_failures_and_keys(project, serve):
    project.install(PROGRAM)
    project.worker()
    _, shop, _ = serve(project, "ada")
    assert job(shop, "a").json() == "r-a"
    project.set("decline-b")
    failed = job(shop, "b")
    assert (failed.status_code, failed.json()["error_type"]) == (424, "BankError")
    until(lambda: not project.rows(EventRow))
    key = {"Idempotency-Key": "k"}
    assert [job(shop, id, **key).status_code for id in "ccd"] == [200, 200, 409]
    assert project.effects() == ["pay a", "pay b", "pay c"]
    assert shop.post("/agents/Echo/say", json={"text": "here"}).json() == "here"
    assert shop.get("/events/Desk-99").status_code == 404
    stopped = shop.post("/agents/Desk/burn", json={"id": "x"})
    assert stopped.status_code == 500 and "on fire" in stopped.json()["detail"]
    assert "is set aside" in project.command("events").end().out


def test_any_server_answers_for_an_event_that_waits_for_a_person(project, serve):
    project.install(PROGRAM)
    project.worker()
    first, shop, _ = serve(project, "ada")
    promised = job(shop, "big")
    assert (promised.status_code, promised.json()["state"]) == (202, "waiting")
    first.stop()
    _, shop, finance = serve(project, "bo")
    assert re.search(r"^kavach_approvals_waiting 1", shop.get("/metrics").text, re.M)
    [request] = finance.get("/approvals").json()
    answer = f"/approvals/{request['id']}"
    assert [client.post(answer, json={"approved": True}).status_code for client in (shop, finance)] == [403, 200]
    assert ended(shop, promised.headers["location"])["result"] == "r-big"
    assert project.audit()[-1]["verdict"] == "approved by bo (finance)"


def test_a_stopping_server_gives_its_clients_the_ids_of_their_events(project, serve):
    project.install(PROGRAM)
    server, shop, _ = serve(project, "ada")
    with ThreadPoolExecutor(1) as thread:
        reply = thread.submit(job, shop, "a")
        until(lambda: project.rows(EventRow))
        assert server.stop(signal.SIGTERM).code == 0
        assert reply.result().status_code == 202
    project.worker()
    assert ended(serve(project, "bo")[1], reply.result().headers["location"])["result"] == "r-a"


def test_a_stream_has_what_the_model_says_on_a_worker(project, serve):
    with FakeServer(streams("Hello", " there")) as model:
        project.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        project.install(PROGRAM)
        project.worker()
        _, shop, _ = serve(project, "ada")
        project.set("hold-hi")
        location = shop.post("/agents/Desk/talk", json={"text": "hi"}, headers=ASYNC).headers["location"]
        with shop.stream("GET", f"{location}/stream") as reply:
            lines = reply.iter_lines()
            assert next(lines) == "event: state"
            project.unset("hold-hi")
            news = re.findall(r"event: (\w+)\ndata: (.*)", "\n".join(lines))
    assert "".join(json.loads(data)["text"] for kind, data in news if kind == "text") == "Hello there"
    assert [json.loads(data)["call"] for kind, data in news if kind == "call"] == ["Bank.mark", "Ai.ask"]
    assert (news[-1][0], json.loads(news[-1][1])["result"]) == ("end", "Hello there")


def test_a_stream_takes_back_what_a_model_had_said_to_a_worker_that_died(project, serve):
    async def begins(exchange):
        exchange.writer.write(HEAD + START + events(piece("Hel")))
        await exchange.reader.read()

    with FakeServer(begins, streams("Hello")) as model:
        project.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        project.install(PROGRAM)
        first, (_, shop, _) = project.worker(), serve(project, "ada")
        location = shop.post("/agents/Desk/talk", json={"text": "hi"}, headers=ASYNC).headers["location"]
        with shop.stream("GET", f"{location}/stream") as reply:
            lines = reply.iter_lines()
            assert "event: text" in lines
            first.stop()
            project.worker()
            heard = [line for line in lines if line in ("event: restart", "event: text", "event: end")]
    assert heard == ["event: restart", "event: text", "event: end"]


def test_a_stream_tells_of_each_tool_once_though_its_event_is_replayed(project, model, serve):
    asking = 'try ask<String>("Bank_bonus x, Bank_pay big", tools: [Bank.bonus, Bank.pay])'
    project.install("use std.assistant\n" + PROGRAM.replace("try Bank.pay(id)", asking))
    project.worker()
    _, shop, _ = serve(project, "ada")
    with shop.stream("GET", f"{job(shop, 'a', **ASYNC).headers['location']}/stream") as reply:
        until(lambda: project.state() == "waiting")
        project.answer(*project.waiting())
        news = re.findall(r"event: tool_started\ndata: (.*)", reply.read().decode())
    assert [json.loads(data)["name"] for data in news] == ["Bank_bonus", "Bank_pay"]


def test_a_server_names_what_it_cannot_reach_and_recovers(fragile, serve):
    fragile.install(PROGRAM)
    fragile.worker()
    _, shop, _ = serve(fragile, "ada")
    for server, name in ((fragile.temporal, "Temporal"), (fragile.postgres, "PostgreSQL")):
        server.stop()
        refused = job(shop, "lost")
        assert refused.status_code == 503 and f"{name} at 127.0.0.1:{server.port}" in refused.json()["detail"]
        server.start()
        assert until(lambda name=name: job(shop, name).status_code == 200, 0.1)
    assert fragile.effects() == ["pay Temporal", "pay PostgreSQL"]
