"""Starting, filling up, stopping and dying."""

import json
import re
import shutil
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import httpx

from tests.ai.fake_server import FakeServer
from tests.command import ROOT
from tests.desk import eventually
from tests.serve.served import ASYNC, PROGRAM, Project


def test_every_event_that_got_a_202_ends_once_after_sigkill(kavach):
    desk, promised, numbers = Project(kavach), {}, count()

    def load():
        with suppress(httpx.TransportError):
            while True:
                name = f"c{next(numbers)}"
                promised[name] = desk.send("later", ASYNC, customer=name).headers["location"]

    with desk.serving(), ThreadPoolExecutor(8) as pool:
        senders = [pool.submit(load) for _ in range(8)]
        try:
            eventually(lambda: len(desk.paid()) >= 20)
        finally:
            desk.child.kill()
        for sender in senders:
            sender.result()
    assert promised.keys() - desk.paid()
    desk.tokens["op"] = kavach("token", "new", "op", "--role", "operator").out.strip()

    def state(name):
        for request in desk.get("/approvals", "op").json():  # a call that was cut off: the operator asks the bank
            desk.answer(request["id"], "op", approved=re.search(r'"(c\d+)"', request["call"])[1] not in desk.paid())
        return desk.get(promised[name]).json()

    with desk.serving():
        for name in promised:
            eventually(lambda name=name: state(name)["state"] in ("done", "failed"))
            end = desk.get(promised[name]).json()
            assert end.get("result") == "paid 1" or "not approved by operator" in end["problem"]["detail"]
    assert len(desk.paid()) == len(set(desk.paid())) and promised.keys() <= set(desk.paid())


def test_sigterm_ends_the_call_in_flight_and_suspends_the_rest(kavach):
    desk = Project(kavach)
    (hold := kavach.folder / "hold").touch()
    with ThreadPoolExecutor() as pool, desk.serving("--max-events", "2"):
        old = desk.send("later", ASYNC, customer="old")
        assert desk.end_of(old.headers["location"])["state"] == "done"
        waiting = desk.send("pay", {"Idempotency-Key": "k"}, customer="large", amount=600)
        sending = pool.submit(desk.send, "twice", customer="slow")
        eventually(lambda: "begun" in desk.paid())
        full = desk.send("pay", customer="extra", amount=1)
        assert (full.status_code, full.headers["retry-after"]) == (503, "5")
        assert desk.send("pay", {"Idempotency-Key": "k"}, customer="large", amount=600).json() == waiting.json()
        desk.child.terminate()
        eventually(lambda: desk.http.get("/healthz").status_code == 503)
        hold.unlink()
        assert (desk.child.wait(30), sending.result().status_code) == (0, 202)
    assert desk.paid() == ["old", "begun", "slow"]
    with desk.serving():
        assert desk.end_of(sending.result().headers["location"])["result"] == "paid 2"
        assert [request["by"] for request in json.loads(kavach("approvals", "--format", "json").out)] == ["finance"]
        assert desk.get(waiting.headers["location"]).json()["state"] == "waiting"
        for days, status in ((29, 200), (1, 404)):
            with closing(sqlite3.connect(kavach.folder / "agents/Desk/store.db")) as store, store:
                store.execute("UPDATE events SET ended = ended - ?", (days * 86_400_000,))
            assert desk.get(old.headers["location"]).status_code == status
    assert desk.paid() == ["old", "begun", "slow", "after"]


def test_a_second_signal_cuts_the_call_off_and_leaves_it_in_doubt(kavach):
    desk = Project(kavach)
    (kavach.folder / "hold").touch()
    with desk.serving(), ThreadPoolExecutor() as pool:
        pool.submit(desk.send, "twice", customer="slow")
        eventually(lambda: "begun" in desk.paid())
        desk.child.terminate()
        eventually(lambda: desk.http.get("/healthz").status_code == 503)
        assert desk.send("pay", customer="late", amount=1).status_code == 503
        desk.child.terminate()
        assert desk.child.wait(20) == 143
    assert kavach("run").code == 0
    assert ("waits for operator" in kavach("approvals").out, desk.paid()) == (True, ["begun"])


def test_the_example_makes_a_first_token_and_pays_after_approval(kavach, monkeypatch):
    async def model(exchange):
        exchange.say("600")

    desk = Project(kavach, (ROOT / "examples/served/src/main.kav").read_text())
    shutil.rmtree(kavach.folder / "agents")
    with FakeServer(model) as fake:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", fake.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
        with desk.serving():
            desk.tokens["shop"] = re.search(r"kav_\S+", (kavach.folder / "serve.log").read_text())[0]
            desk.tokens["ada"] = kavach("token", "new", "ada", "--role", "finance").out.strip()
            assert desk.send("claim", id=1, customer="bo", note="600 euros").status_code == 202
            assert desk.answer("Desk-1-2").status_code == 200
            assert desk.end_of("/events/Desk-1")["result"] == "600 to bo, receipt-1"


def test_an_agent_without_a_journal_promises_nothing(kavach):
    with Project(kavach, PROGRAM.replace("AgentSettings(", "AgentSettings(journal: false, ")).serving() as desk:
        assert desk.send("later", ASYNC, customer="a").json() == "paid 1"


def test_what_cannot_be_served_says_why(kavach):
    kavach.write({"main.kav": 'print("hello")'})
    assert "`main` served no agent" in kavach("serve", "main.kav", "--port", "0").err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen on" in kavach("serve", "main.kav", "--port", taken.getsockname()[1]).err
    assert "needs an agent, not `Int`" in kavach.run("use std.agents\nagents.serve(1)").err


def test_an_event_whose_client_heard_that_it_stopped_waits_for_an_operator(kavach, in_cluster):
    paying = 'on divide(by: Int) -> String ! Error { try Payments.refund("{1 / by}", 1) }'
    source = PROGRAM.replace("on divide(by: Int) -> Int { 1 / by }", paying)
    project = Project(kavach, source, in_cluster)
    with project.serving():
        assert project.send("divide", by=0).status_code == 500
    kavach.write({"src/main.kav": source.replace("1 / by", "by")})
    with project.serving():
        assert (project.get("/events/Desk-1").json()["state"], project.paid()) == ("stopped", [])
    assert kavach("events").out.startswith("Desk-1 is set aside\n")
    assert kavach("events", "retry", "Desk-1").code == 0
    with project.serving():
        assert (project.end_of("/events/Desk-1")["result"], project.paid()) == ("paid 1", ["0"])


def test_idempotency_keys_and_their_denials_outlast_a_once_by_that_comes_and_goes(kavach, in_cluster):
    desk, pay = Project(kavach, in_cluster=in_cluster), "on pay(customer: String, amount: Decimal) -> String ! Error"
    lax = PROGRAM.replace("amount > 250", "amount > 900")

    def send(name, amount):
        return desk.send("pay", {"Idempotency-Key": name}, customer=name, amount=amount)

    with desk.serving():
        assert send("small", 5).json() == "paid 5"
        denied, dropped = send("denied", 600), send("dropped", 600)
        assert desk.answer(f"{denied.json()['id']}-1", approved=False).status_code == 200
        assert desk.end_of(denied.headers["location"])["state"] == "failed"
    assert kavach("deny", f"{dropped.json()['id']}-1", "--as", "fay").code == 0
    assert kavach("events", "drop", dropped.json()["id"]).code == 0
    for source in (lax.replace(pay, f"{pay} once by customer"), lax):
        kavach.write({"src/main.kav": source})
        if source is lax:
            assert kavach("store", "forget", "Desk.pay").code == 0
        with desk.serving():
            assert send("small", 5).json() == "paid 5"
            assert all("not approved by finance" in send(name, 600).text for name in ("denied", "dropped"))
    assert desk.paid() == ["small"]


def test_the_first_resend_asks_again_after_a_request_from_before_a_restart_has_expired(kavach):
    desk, key = Project(kavach), {"Idempotency-Key": "k"}
    with desk.serving():
        first = desk.send("pay", key, customer="ada", amount=600)
    with closing(sqlite3.connect(kavach.folder / "agents/Desk/store.db")) as store, store:
        store.execute("UPDATE requests SET until = asked")
        store.execute("UPDATE events SET parked_until = min(parked_until, 1)")
    with desk.serving():
        eventually(lambda: desk.get(first.headers["location"]).json()["state"] == "failed")
        assert desk.send("pay", key, customer="ada", amount=600).status_code == 202
