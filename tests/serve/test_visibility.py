"""Which events a token sees, through each door of a server. Each test runs on one machine and in a cluster."""

import json
from contextlib import closing

import pytest

from kavach.observe.timelines.changes import Asked, Began, Ended, Viewer
from kavach.observe.timelines.file import TimelineFile
from tests.desk import eventually
from tests.serve.served import ASYNC, PROGRAM, Project
from tests.ui.chatting import Message


def call_tool(desk, who, name, **arguments):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    headers = desk.bearer(who) | {"Accept": "application/json, text/event-stream"}
    return desk.http.post("/mcp", json=message, headers=headers).json()["result"]["content"][0]["text"]


def listed(page, holding=""):
    return [event["name"] for event in page.get("events", params={"q": holding}).json()["events"]]


def number(id):
    return id.removeprefix("Desk-")


def test_the_event_of_another_token_looks_like_one_that_never_was(desk):
    ended = desk.send("pay", ASYNC, customer="private", amount=1).headers["location"]
    assert desk.end_of(ended)["result"] == "paid 1"
    waiting = desk.send("pay", customer="private", amount=600)
    never = desk.get("/events/Desk-99999", "rival")
    for location in (ended, waiting.headers["location"]):
        for reply in (desk.get(location, "rival"), desk.get(f"{location}/stream", "rival")):
            assert (reply.status_code, reply.text) == (404, never.text)
        assert call_tool(desk, "rival", "event_result", id=location.removeprefix("/events/")) == never.text
        assert desk.get(location, "watcher").json() == desk.get(location).json()
    assert '"paid 1"' in desk.get(f"{ended}/stream", "watcher").text
    assert call_tool(desk, "shop", "event_result", id=ended.removeprefix("/events/")) == "paid 1"
    assert desk.answer(f"{waiting.json()['id']}-1", approved=False).status_code == 200


def test_a_call_over_mcp_belongs_to_its_token(desk):
    id = json.loads(call_tool(desk, "rival", "Desk-pay", customer="over mcp", amount=600))["id"]
    assert [desk.get(f"/events/{id}", who).status_code for who in ("rival", "shop")] == [200, 404]
    assert desk.answer(f"{id}-1", approved=False).status_code == 200


def test_each_token_has_idempotency_keys_of_its_own(desk):
    def pay(who, key, amount):
        return desk.send("pay", desk.bearer(who) | {"Idempotency-Key": key}, customer=key, amount=amount).json()

    for _ in range(2):
        assert [pay("shop", "order-1", 1), pay("rival", "order-1", 2)] == ["paid 1", "paid 2"]
        assert [pay("shop", "order-2", 3), pay("rival", "order-2", 3)] == ["paid 3", "paid 3"]
    assert [desk.paid().count(key) for key in ("order-1", "order-2")] == [2, 2]


def test_a_once_by_key_is_shared_but_a_conflict_tells_nothing_of_the_other_send(desk):
    assert desk.send("claim", id=70, customer="first in").json() == "paid 5"
    other = desk.send("claim", desk.bearer("rival"), id=70, customer="second in")
    assert (other.status_code, "first in" in other.text, "Desk-" in other.text) == (409, False, False)
    assert desk.send("claim", desk.bearer("rival"), id=70, customer="first in").json() == "paid 5"
    assert desk.paid().count("first in") == 1


def test_a_token_that_watches_reads_requests_but_neither_answers_nor_sends(desk):
    id = desk.send("pay", customer="watched", amount=600).json()["id"] + "-1"
    assert id in [request["id"] for request in desk.get("/approvals", "watcher").json()]
    assert desk.answer(id, "watcher").status_code == 403
    assert desk.send("pay", desk.bearer("watcher"), customer="watched", amount=1).status_code == 403
    desk.tokens["boss"] = desk.kavach("token", "new", "the boss", "--role", "legal", "--watch").out.strip()
    assert "the boss  approves as legal and watches " in desk.kavach("token", "list").out
    assert desk.answer(id, "boss").status_code == 403
    assert desk.answer(id, approved=False).status_code == 200
    assert "watched" not in desk.paid()


def test_a_token_needs_a_right(desk):
    code, _, err = desk.kavach("token", "new", "idle")
    assert (code, "a token needs a right" in err) == (1, True)


def test_a_request_for_another_role_looks_like_one_that_never_was(desk):
    id = desk.send("pay", customer="hidden", amount=600).json()["id"] + "-1"
    theirs, never = desk.answer(id, "lee"), desk.answer("Desk-99999-1", "lee")
    assert (theirs.status_code, theirs.text) == (404, never.text)
    assert desk.answer(id, approved=False).status_code == 200


def test_the_page_shows_a_sender_its_own_events_and_a_role_those_that_asked_it(desk):
    small = desk.send("pay", ASYNC, customer="paged", amount=1).json()["id"]
    large = desk.send("pay", desk.bearer("rival"), customer="paged", amount=600).json()["id"]
    assert desk.answer(f"{large}-1").status_code == 200
    with desk.page("watcher") as page:
        for id in (small, large):
            eventually(lambda id=id: page.get(f"events/{id}").json().get("steps"))
    for who, seen in {"shop": [small], "rival": [large], "ada": [large], "lee": [], "watcher": [large, small]}.items():
        with desk.page(who) as page:
            assert listed(page, "paged") == [id for id in listed(page) if id in (small, large)] == seen
            never = page.get("events/Desk-99999")
            for id in (small, large):
                reply = page.get(f"events/{id}")
                assert reply.status_code == 200 if id in seen else (reply.status_code, reply.text) == (404, never.text)
                for part in ("arguments", "result", "step?key=x"):
                    assert id in seen or page.get(f"events/{id}/{part}").text == never.text
            assert page.get("limits").status_code == (200 if who == "watcher" else 403)


def test_a_chat_belongs_to_its_token(desk):
    with desk.page("rival") as page:
        id = Message(page, "Desk.later", customer="chatty").send().ending()["event"]
    with desk.page("rival") as again, desk.page("shop") as other:
        assert eventually(lambda: listed(again, "chatty")) == [id]
        assert listed(other, "chatty") == []


def test_no_token_sees_what_main_sent_unless_it_watches(kavach):
    main = """const desk = Desk.start(Payments: Bank(file: "bank.txt"))
    const _ = desk.claim(1, "main") catch _ => ""
    agents.serve(desk)"""
    source = PROGRAM.replace('agents.serve(Desk.start(Payments: Bank(file: "bank.txt")))', main)
    with Project(kavach, source).serving() as desk:
        assert [desk.get("/events/Desk-1", who).status_code for who in ("shop", "watcher")] == [404, 200]


def test_a_timeline_gives_the_numbers_of_a_refusal(kavach, in_cluster):
    source = PROGRAM.replace("    approve ", "    limit Payments.refund { sum(amount) <= 10 per day }\n    approve ")
    with Project(kavach, source, in_cluster).serving() as desk, desk.page("watcher") as page:
        assert [desk.send("pay", customer="a", amount=amount).status_code for amount in (7, 4.5)] == [200, 424]
        (step,) = eventually(lambda: [s for s in page.get("events/Desk-2").json().get("steps", ()) if "ended" in s])
    assert step["numbers"] == {"used": "7", "asked": "4.5", "allowed": "10"}


@pytest.mark.parametrize("in_one_batch", [True, False])
def test_the_events_of_others_push_none_out_of_a_list(tmp_path, in_one_batch):
    changes = [Began(1, "Desk-1", "", 1, True, token="shop"), Asked(1, "finance"), Asked(1, "finance")]
    changes += [Ended(1, 2, "done", ""), Asked(1, "operator")]
    changes += [Began(id, f"Desk-{id}", "", id, True, token="rival") for id in (2, 3)]
    with closing(TimelineFile.create(str(tmp_path))) as file:
        for batch in [changes] if in_one_batch else [[change] for change in changes]:
            file.write(batch, 9)
        for viewer in (Viewer("shop"), Viewer(roles=["finance"]), Viewer(roles=["legal", "operator"])):
            assert [event["id"] for event in file.events(1, viewer=viewer)] == [1]
        file.write([Began(1, "Desk-1", "", 9, True)], 9)  # a new store gives the number out again
        assert file.events(9, viewer=Viewer("shop", ["finance"])) == []
