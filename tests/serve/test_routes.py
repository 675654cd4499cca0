"""The routes of `kavach serve`. Each test runs against a local agent and against a cluster."""

import json
import re

import pytest

from tests.desk import eventually
from tests.serve.served import ASYNC, PROGRAM, Project


def request_of(desk, reply):
    (found,) = [r for r in desk.get("/approvals", "ada").json() if r["id"].startswith(reply.json()["id"] + "-")]
    return found


def test_a_result_keeps_its_digits(desk):
    body = '{"part": {"name": "a", "weight": 0.10000000000000000001}}'
    reply = desk.http.post("/agents/Desk/echo", content=body, headers=desk.bearer("shop"))
    assert (reply.status_code, reply.text) == (200, '{"name":"a","parts":[],"weight":0.10000000000000000001}')


def test_a_misfit_names_its_path(desk):
    reply = desk.send("echo", part={"name": "a", "parts": [{"name": 1}]})
    assert (reply.status_code, reply.json()["path"]) == (422, "part.parts[0].name")


def test_a_failure_holds_the_typed_error(desk):
    reply = desk.send("pay", customer="x", amount=13)
    assert (reply.status_code, reply.headers["content-type"]) == (424, "application/problem+json")
    assert (reply.json()["error_type"], reply.json()["error"]) == ("PayError", {"Declined": {"code": 51}})
    later = desk.send("pay", ASYNC, customer="x", amount=13).headers["location"]
    assert desk.end_of(later)["problem"]["error"] == desk.get(later).json()["problem"]["error"] == reply.json()["error"]


def test_a_panic_fails_only_its_event(desk):
    reply = desk.send("divide", by=0)
    assert reply.status_code == 500 and reply.json()["detail"].startswith("panicked: ")
    assert desk.get(f"/events/{reply.json()['event']}").json()["state"] == "stopped"
    assert desk.send("divide", by=1).json() == 1


@pytest.mark.parametrize("words", ["panicked: customer", "event Desk-1 was stopped, and is kept: customer"])
def test_a_failure_is_one_whatever_it_says(desk, words):
    for headers in ({}, {"Idempotency-Key": words}):
        reply = desk.send("refuse", headers, words=words)
        assert (reply.status_code, reply.json()["detail"]) == (424, words)
    assert desk.get(f"/events/{reply.json()['event']}").json()["state"] == "failed"


def test_a_key_outlasts_a_new_parameter_with_a_default(kavach, in_cluster):
    desk = Project(kavach, in_cluster=in_cluster)
    with desk.serving():
        assert desk.send("claim", id=1, customer="ada").json() == "paid 5"
    kavach.write({"src/main.kav": PROGRAM.replace("Int, customer: String", 'Int, customer: String, by: String = ""')})
    with desk.serving():
        again, other = desk.send("claim", id=1, customer="ada"), desk.send("claim", id=1, customer="ada", by="bo")
    assert (again.status_code, again.json(), other.status_code, desk.paid()) == (200, "paid 5", 409, ["ada"])


def test_the_keys_of_a_renamed_handler_hold_once_they_are_carried_over(kavach, in_cluster):
    desk = Project(kavach, in_cluster=in_cluster)
    with desk.serving():
        assert desk.send("claim", id=1, customer="ada").json() == "paid 5"
    kavach.write({"src/main.kav": PROGRAM.replace("on claim(", "on demand(")})
    assert kavach("store", "rename", "Desk.claim", "Desk.demand").code == 0
    with desk.serving():
        reply = desk.send("demand", id=1, customer="ada")
    assert (reply.json(), desk.paid()) == ("paid 5", ["ada"])


def test_only_an_event_with_a_key_or_a_202_is_kept(desk):
    plain = desk.send("pay", customer="x", amount=13).json()["event"]
    keyed = desk.send("pay", {"Idempotency-Key": "kept"}, customer="x", amount=13).json()["event"]
    eventually(lambda: desk.get(f"/events/{plain}").status_code == 404)
    assert desk.get(f"/events/{keyed}").json()["state"] == "failed"
    assert [desk.get(f"/events/{id}").status_code for id in ("Desk-99999", "Other-1", "Desk")] == [404] * 3


def test_keys_make_a_repeat_do_nothing(desk):
    for key in ("k1", '"k1"'):
        assert desk.send("pay", {"Idempotency-Key": key}, customer="keyed", amount=3).json() == "paid 3"
        assert desk.send("claim", id=1, customer="once").json() == "paid 5"
    assert desk.send("pay", {"Idempotency-Key": "k1"}, customer="keyed", amount=4).status_code == 409
    assert desk.send("claim", id=1, customer="other").status_code == 409
    assert [desk.paid().count(name) for name in ("keyed", "once", "other")] == [1, 1, 0]


def test_only_the_role_approves_and_the_log_names_the_token(desk):
    reply = desk.send("pay", customer="large", amount=600)
    assert (reply.status_code, reply.json()["state"]) == (202, "waiting")
    request = request_of(desk, reply)
    assert request in json.loads(desk.kavach("approvals", "--format", "json").out)
    assert desk.get("/approvals", "lee").json() == []
    assert desk.get("/approvals", "shop").status_code == 403
    assert [desk.answer(request["id"], who).status_code for who in ("shop", "lee")] == [403, 404]
    assert desk.answer(request["id"], approved="yes").status_code == 422
    leaving = desk.stream(reply.headers["location"])
    assert next(leaving)[1]["state"] == "waiting"
    leaving.close()
    assert request_of(desk, reply) == request and "large" not in desk.paid()
    assert desk.answer(request["id"]).status_code == 200
    assert desk.end_of(reply.headers["location"]) == reply.json() | {"state": "done", "result": "paid 600"}
    assert [kind for kind, _ in desk.stream(reply.headers["location"])] == ["end"]
    assert desk.answer(request["id"], approved=False).status_code == 404
    assert desk.paid().count("large") == 1
    assert "approved by ada (finance)" in desk.audit()


def test_a_denial_gives_its_reason(desk):
    reply = desk.send("pay", customer="denied", amount=600)
    desk.answer(request_of(desk, reply)["id"], approved=False, reason="no receipt")
    assert "no receipt" in desk.end_of(reply.headers["location"])["problem"]["error"]["Denied"]["reason"]
    assert "denied" not in desk.paid()


GOOD = b'{"customer": "refused", "amount": 1}'
LARGE = GOOD + b" " * 10_000_000


@pytest.mark.parametrize(
    ("status", "who", "headers", "body"),
    [
        (401, None, {}, GOOD),
        (401, None, {"Authorization": "Bearer kav_unknown"}, GOOD),
        (403, "ada", {}, GOOD),
        (403, "shop", {"Origin": "http://other.test"}, GOOD),
        (403, "shop", {"Origin": "http://127.0.0.1:1"}, GOOD),
        (403, "shop", {"Origin": "null"}, GOOD),
        (421, "shop", {"Host": "other.test"}, GOOD),
        (421, "shop", {"Host": "localhost.other.test"}, GOOD),
        (413, "shop", {}, LARGE),
        (413, "shop", {}, [LARGE]),
        (400, "shop", {}, GOOD[:-1]),
        (400, "shop", {}, GOOD.replace(b"ref", b"\xff")),
        (400, "shop", {}, b"[" * 100_000),
        (400, "shop", {"Idempotency-Key": "k" * 256}, GOOD),
        (422, "shop", {}, b"[]"),
        (422, "shop", {}, GOOD.replace(b"1", b"1e999999999")),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_refused_request_starts_no_event(desk, status, who, headers, body):
    def number():
        return int(desk.send("pay", customer="x", amount=13).json()["event"].removeprefix("Desk-"))

    before, paid = number(), desk.paid()
    reply = desk.http.post("/agents/Desk/pay", content=body, headers=(desk.bearer(who) if who else {}) | headers)
    assert (reply.status_code, reply.json()["status"]) == (status, status)
    assert (number(), desk.paid()) == (before + 1, paid)


def test_only_health_needs_no_token(desk):
    paths = ["/events/Desk-1", "/events/Desk-1/stream", "/approvals", "/openapi.json", "/metrics", "/mcp"]
    assert {desk.http.get(path).status_code for path in paths} == {401}
    assert desk.http.post("/approvals/Desk-1-1", json={"approved": True}).status_code == 401
    assert desk.http.post("/mcp", json={}, headers=desk.bearer("ada")).status_code == 403
    assert desk.http.get("/healthz", headers={"Host": "desk.test", "Origin": "https://desk.test"}).status_code == 200
    assert desk.http.get("/ui/").status_code == 200


def test_a_token_is_kept_as_a_hash_and_can_be_revoked(desk):
    desk.tokens["brief"] = secret = desk.kavach("token", "new", "brief", "--send").out.strip()
    files = list((desk.kavach.folder / "agents/.serve").iterdir())
    assert files and not any(secret.encode() in file.read_bytes() or file.stat().st_mode & 0o077 for file in files)
    assert desk.kavach("token", "new", "brief", "--send").code == 1
    assert desk.kavach("token", "new", "both", "--send", "--role", "finance").code == 2
    assert re.search(r"ada  approves as finance .*\nbrief  sends ", desk.kavach("token", "list").out)
    assert desk.get("/metrics", "brief").status_code == 200
    assert desk.kavach("token", "revoke", "brief").code == 0
    assert desk.get("/metrics", "brief").status_code == 401


def test_a_handler_cannot_read_the_tokens(desk):
    assert desk.send("size", path="kavach.toml").status_code == 200
    assert desk.send("size", path="agents/.serve/tokens.db").status_code == 424


def test_metrics_count_the_events_and_calls_of_this_process(desk):
    def counts():
        lines = r'^(kavach_calls_total.*refund.*"allowed"}|kavach_event_seconds_count.*"pay",outcome="done"}) (.*)'
        return [float(number) for _, number in re.findall(lines, desk.get("/metrics").text, re.M)]

    desk.send("pay", customer="x", amount=1)
    before = counts()
    desk.send("pay", customer="x", amount=1)
    assert counts() == ([] if desk.in_cluster else [before[0] + 1, before[1] + 1])


def test_metrics_count_what_waits(desk):
    def gauges():
        found = re.findall(r"^kavach_(?:events_running|approvals_waiting) (.*)", desk.get("/metrics").text, re.M)
        return list(map(float, found))

    running, waiting = gauges()
    reply = desk.send("pay", customer="counted", amount=600)
    assert gauges() == [running + 1, waiting + 1]
    desk.answer(request_of(desk, reply)["id"], approved=False)
    desk.end_of(reply.headers["location"])
    assert gauges() == [running, waiting]
