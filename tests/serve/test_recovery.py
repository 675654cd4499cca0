"""What a server does with the events that a kill left unfinished. Each test runs on one machine and in a cluster."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.ai.fake_server import FakeServer
from tests.desk import eventually
from tests.serve.served import ASYNC, PROGRAM, Project

SOURCE = PROGRAM.replace("can Payments,", "can Ai, Payments,").replace(
    "    on echo(",
    """    on ask_first(customer: String) -> String ! Error { try Payments.refund(customer, try ask<Decimal>("Sum?")) }
    on pay_first(customer: String) -> String ! Error { "{try Payments.refund(customer, 7)}, {try ask<Int>("And?")}" }
    on echo(""",
)


@pytest.fixture
def model(monkeypatch):
    """It hangs until `answers` is set."""
    answers = threading.Event()

    async def step(exchange):
        while not answers.is_set():
            await asyncio.sleep(0.01)
        exchange.say("7")

    with FakeServer(step) as server:
        server.answers = answers
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
        yield server
        answers.set()


def test_a_server_answers_while_a_recovered_event_waits_for_its_provider(kavach, in_cluster, model):
    desk = Project(kavach, SOURCE, in_cluster)
    with desk.serving():
        location = desk.send("ask_first", ASYNC, customer="ada").headers["location"]
        eventually(lambda: model.requests)
        for process in filter(None, [desk.child, desk.worker]):
            process.kill()
    with desk.serving():
        eventually(lambda: len(model.requests) == 2)
        assert desk.http.get("/healthz").status_code == 200
        assert desk.get(location).json()["state"] == "running"
        assert desk.send("pay", customer="bo", amount=1).json() == "paid 1"
        model.answers.set()
        assert desk.end_of(location)["result"] == "paid 7"
    assert desk.paid() == ["bo", "ada"]


def cut_off(desk, model, handler):
    """Kills the server under a client that has no key and has had no 202."""
    with ThreadPoolExecutor() as pool, desk.serving():
        sending = pool.submit(desk.send, handler, customer="ada")
        eventually(lambda: model.requests)
        desk.child.kill()
        assert isinstance(sending.exception(), httpx.TransportError)
        model.answers.set()


@pytest.mark.parametrize(("handler", "result"), [("ask_first", "paid 7"), ("pay_first", "paid 7, 7")])
def test_a_client_that_was_cut_off_sends_again_and_is_paid_once(kavach, in_cluster, model, handler, result):
    cut_off(desk := Project(kavach, SOURCE, in_cluster), model, handler)
    with desk.serving():
        assert (desk.send(handler, customer="ada").json(), desk.paid()) == (result, ["ada"])
        assert (desk.send(handler, customer="ada").json(), desk.paid()) == (result, ["ada", "ada"])


def test_only_the_same_token_with_the_same_arguments_takes_the_event_up(kavach, in_cluster, model):
    cut_off(desk := Project(kavach, SOURCE, in_cluster), model, "pay_first")
    with desk.serving():
        for who, customer in (("rival", "ada"), ("shop", "bo"), ("shop", "ada")):
            assert desk.send("pay_first", desk.bearer(who), customer=customer).json() == "paid 7, 7"
    assert desk.paid() == ["ada", "ada", "bo"]


def test_a_restart_alone_does_not_run_an_event_whose_client_was_cut_off(kavach, model):
    cut_off(desk := Project(kavach, SOURCE), model, "ask_first")
    with desk.serving():
        assert desk.get("/events/Desk-1").json()["state"] == "stopped"
    assert (kavach("events").out.startswith("Desk-1 is set aside"), desk.paid()) == (True, [])
    assert kavach("events", "retry", "Desk-1").code == 0
    with desk.serving():
        assert (desk.end_of("/events/Desk-1")["result"], desk.paid()) == ("paid 7", ["ada"])


def test_an_event_that_got_a_202_is_not_taken_up_by_an_equal_send(kavach, in_cluster, model):
    desk = Project(kavach, SOURCE, in_cluster)
    with desk.serving():
        location = desk.send("pay_first", ASYNC, customer="ada").headers["location"]
        eventually(lambda: model.requests)
        desk.child.kill()
        model.answers.set()
    with desk.serving():
        assert desk.send("pay_first", customer="ada").json() == desk.end_of(location)["result"] == "paid 7, 7"
    assert desk.paid() == ["ada", "ada"]
