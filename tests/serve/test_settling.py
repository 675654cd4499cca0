"""Answers over HTTP and through the page's API. Each test runs on one machine and in a cluster."""

import json

import jsonschema
import pytest

from tests.command import Kavach
from tests.desk import eventually
from tests.serve.served import Project

LOSSY_BANK = """
use std.agents
use std.fs

type PayError = Unknown | Denied(reason: String)
type Receipt { id: String, fee: Decimal }

capability Payments {
    fn refund(customer: String, amount: Decimal) -> Receipt ! PayError
    fn notify(customer: String) ! PayError
}

/// It loses its reply to the first call about each customer.
type Bank: Payments {
    fn refund(self, customer: String, amount: Decimal) -> Receipt ! PayError uses Fs {
        try self.notify(customer)
        Receipt(id: "second", fee: 0)
    }

    fn notify(self, customer: String) ! PayError uses Fs {
        const before = fs.read_text("bank.txt") catch _ => ""
        fs.append_text("bank.txt", "{customer}\\n") catch _ => { fail PayError.Unknown }
        if not before.contains("{customer}\\n") { fail PayError.Unknown }
    }
}

agent Desk {
    can Payments
    approve Payments.refund when amount > 250 by "finance"

    on pay(customer: String, amount: Decimal) -> Receipt ! Error {
        Payments.refund(customer, amount) catch _ => try Payments.refund(customer, amount)
    }
    on try_once(customer: String) -> Receipt ! Error { try Payments.refund(customer, 5) }
    on tell(customer: String) ! Error { try Payments.notify(customer) }
}

fn main() { agents.serve(Desk.start(Payments: Bank())) }
"""
RECEIPT = {"id": "first", "fee": 1}


@pytest.fixture(scope="module")
def bank(tmp_path_factory, own_environment, in_cluster):
    with Project(Kavach(tmp_path_factory.mktemp("bank")), LOSSY_BANK, in_cluster).serving() as project:
        yield project


@pytest.fixture(params=["http", "page"])
def door(request):
    return request.param


def request_about(bank, who, customer):
    return eventually(lambda: [r for r in bank.get("/approvals", who).json() if f'"{customer}"' in r["call"]])[0]


def answer(bank, door, who, id, body):
    """`body` is an object, or its JSON text."""
    text, as_json = body if isinstance(body, str) else json.dumps(body), {"Content-Type": "application/json"}
    if door == "http":
        return bank.http.post(f"/approvals/{id}", content=text, headers=bank.bearer(who) | as_json)
    with bank.page(who) as page:
        asked = page.get(f"requests/{id}").json()["asked"]
        return page.post(f"requests/{id}/answer", content=f'{{"asked": {asked}, {text[1:]}', headers=as_json)


def test_an_approval_with_anything_more_changes_nothing(bank, door):
    bank.send("pay", customer=f"more {door}", amount=9000)
    request = request_about(bank, "ada", f"more {door}")
    for body, path in [
        ({"approved": True, "amount": 6000}, "amount"),
        ({"approved": True, "result": RECEIPT}, "result"),
        ({"approved": True, "happened": True}, "happened"),
        ({"approved": True, "reason": 1}, "reason"),
        ({"approve": True}, "approve"),
        ({"reason": "fine"}, "approved"),
    ]:
        reply = answer(bank, door, "ada", request["id"], body)
        assert (reply.status_code, reply.json()["path"]) == (422, path)
    assert answer(bank, door, "ada", request["id"], {"happened": True, "result": RECEIPT}).status_code == 422
    assert (request_about(bank, "ada", f"more {door}"), f"more {door}" in bank.paid()) == (request, False)


def test_a_call_that_happened_gives_its_result_to_the_repeat_that_waits(bank, door):
    customer = f"happened {door}"
    location = bank.send("pay", customer=customer, amount=600).headers["location"]
    assert bank.answer(request_about(bank, "ada", customer)["id"]).status_code == 200
    eventually(lambda: request_about(bank, "olga", customer)["doubt"]["is_waiting"])
    request = request_about(bank, "olga", customer)
    doubt, (attempt,) = request["doubt"], request["doubt"]["attempts"]
    assert (doubt["is_repeat"], attempt["approved_by"]) == (True, ["ada (finance)"])
    described = bank.get("/openapi.json").json()["components"]["schemas"]
    jsonschema.validate(request, described["Request"])
    for body, path in [
        ({"happened": True, "result": {"id": "first", "fee": "high"}}, "result"),
        ({"happened": True}, "result"),
        ({"happened": False}, "happened"),
        ({"happened": True, "result": RECEIPT, "fee": 1}, "fee"),
    ]:
        reply = answer(bank, door, "olga", request["id"], body)
        assert (reply.status_code, reply.json()["path"]) == (422, path)
    exact = '{"id":"first","fee":0.10000000000000000001}'
    jsonschema.validate(json.loads(body := f'{{"happened": true, "result": {exact}}}'), described["Answer"])
    assert answer(bank, door, "olga", request["id"], body).status_code == 200
    assert bank.end_of(location)["state"] == "done"
    assert exact in bank.get(location).text
    assert bank.paid().count(customer) == 1


@pytest.mark.parametrize(("approved", "state", "calls"), [(True, "done", 2), (False, "failed", 1)])
def test_a_call_that_did_not_happen_is_run_or_refused(bank, approved, state, calls):
    location = bank.send("pay", customer=f"not {state}", amount=5).headers["location"]
    assert bank.answer(request_about(bank, "olga", f"not {state}")["id"], "olga", approved=approved).status_code == 200
    assert (bank.end_of(location)["state"], bank.paid().count(f"not {state}")) == (state, calls)


def test_a_doubt_outlasts_its_event_and_a_method_with_no_result_needs_none(bank, door):
    customer = f"told {door}"
    event = bank.send("tell", customer=customer).json()["event"]
    request = request_about(bank, "olga", customer)
    assert (request["until"], request["doubt"]["is_waiting"]) == (None, False)
    assert bank.answer(request["id"], "ada", happened=True).status_code == 404
    with bank.page("olga") as page:
        timeline = f"events/{event}"
        eventually(lambda: page.get(timeline).json().get("event", {}).get("state") == "failed")
        (step,) = page.get(timeline).json()["steps"]
        assert step["doubt"] == {"is_open": True, "request": request["id"]}
        assert answer(bank, door, "olga", request["id"], {"happened": True}).status_code == 200
        eventually(lambda: page.get(timeline).status_code == 200)
    assert request["id"] not in [each["id"] for each in bank.get("/approvals", "olga").json()]
    assert bank.answer(request["id"], "olga", happened=True).status_code in (404, 409)


def try_once(bank, who, key, customer):
    return bank.send("try_once", bank.bearer(who) | {"Idempotency-Key": key}, customer=customer)


def test_a_doubt_under_one_tokens_key_holds_back_no_other_call_under_an_equal_key_of_another(bank):
    assert try_once(bank, "shop", "order-1", "the shop's").json()["error"]
    assert try_once(bank, "rival", "order-1", "the rival's").json()["error"]
    assert bank.answer(request_about(bank, "olga", "the rival's")["id"], "olga", approved=False).status_code == 200
    settled = bank.answer(request_about(bank, "olga", "the shop's")["id"], "olga", happened=True, result=RECEIPT)
    assert settled.status_code == 200
    assert try_once(bank, "shop", "order-1", "the shop's").json() == RECEIPT
    assert "Denied" in try_once(bank, "rival", "order-1", "the rival's").text
    assert [bank.paid().count(customer) for customer in ("the shop's", "the rival's")] == [1, 1]


def test_an_equal_call_under_an_equal_key_of_another_token_is_not_a_repeat_of_a_doubt(bank):
    assert try_once(bank, "shop", "order-2", "of both").json()["error"]
    request = request_about(bank, "olga", "of both")
    assert try_once(bank, "rival", "order-2", "of both").json() == {"id": "second", "fee": 0}
    assert request_about(bank, "olga", "of both") == request
    assert bank.answer(request["id"], "olga", happened=True, result=RECEIPT).status_code == 200
    assert [try_once(bank, who, "order-2", "of both").json()["id"] for who in ("shop", "rival")] == ["first", "second"]
    assert bank.paid().count("of both") == 2
