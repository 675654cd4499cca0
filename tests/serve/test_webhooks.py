"""Webhooks, as their senders and strangers meet them on a real server."""

import asyncio
import json
import re
import socket
import time
from urllib.parse import urlencode

import httpx
import pytest
from starlette.requests import Request

from kavach.host.serve.hooks import routes
from kavach.host.serve.metrics import Metrics
from kavach.host.serve.problems import Problem
from tests.command import Kavach
from tests.desk import eventually
from tests.serve import senders
from tests.serve.senders import SECRET
from tests.serve.served import Project

PROGRAM = """
use std.agents
use std.fs

type Charge { id: String, amount: Decimal }

fn note(text: String) ! Error { try fs.append_text("bank.txt", "{text}\\n") }

agent Desk {
    settings AgentSettings(audit: Audit())
    can Fs.write
    /// Takes a charge.
    on standard(body: Charge) ! Error {
        try note("{body.id} {body.amount}")
        if body.id == "boom" { panic("a slip") }
        if body.amount < 0 { fail Error("no refunds") }
    }
    on stripe(body: Json) ! Error { try note("{body}") }
    on github(body: Json) ! Error { try note("{body}") }
    on slack(body: Json) ! Error { try note("{body}") }
    on keyed(body: Charge) ! Error once by body.id { try note("{body.id}") }
    on plain() {}
}

fn main() ! Error {
    const key = try env("HOOK_SECRET")
    agents.serve(Desk.start(), webhooks: [
        "standard": Webhook.standard(key),
        "stripe": Webhook.stripe("whsec_the_new_one").also(key),
        "github": Webhook.github(key),
        "slack": Webhook.slack(key),
        "keyed": Webhook.standard(key),
    ])
}
"""


class Hooked(Project):
    def deliver(self, scheme, body, to=None, headers=(), **signing):
        """As from behind a proxy, by a name that the server does not know."""
        body = body if isinstance(body, str) else json.dumps(body)
        headers = getattr(senders, scheme)(body, **signing) | {"host": "hooks.example", **dict(headers)}
        return self.http.post(f"/hooks/Desk/{to or scheme}", content=body, headers=headers)

    def notes(self, word):
        """The lines with this word, once an event that was sent after all others has written its own."""
        last = f"last{time.monotonic_ns()}"
        assert self.deliver("stripe", {"id": last}).status_code == 202
        eventually(lambda: last in "".join(self.paid()))
        return [line for line in self.paid() if word in line]

    def log(self):
        return (self.kavach.folder / "serve.log").read_text()


@pytest.fixture(scope="module")
def desk(tmp_path_factory, own_environment):
    desk = Hooked(Kavach(tmp_path_factory.mktemp("hooks")), PROGRAM)
    desk.kavach.write({".env": f"HOOK_SECRET={SECRET}\n"})
    with desk.serving("--hooks-port", "0"):
        desk.public = desk.url
        desk.http.base_url = re.search(r"Serving Desk at (\S+),", desk.log())[1]
        yield desk
        shown = [desk.get(path).content for path in ("/openapi.json", "/metrics")]
    files = [path for path in desk.kavach.folder.rglob("*") if path.is_file() and path.name != ".env"]
    assert not any(SECRET[6:].encode() in each for each in [*shown, *[path.read_bytes() for path in files]])


def test_a_delivery_makes_one_event_with_its_money_exact_and_its_sender_in_the_log(desk):
    body = '{"id": "exact", "amount": 12345678901234567890.10, "unknown": [1]}'
    first, again = [desk.deliver("standard", body, id="m1", headers={"origin": "https://a.test"}) for _ in range(2)]
    event = first.json()["id"]
    assert (first.status_code, first.json()["is_new"]) == (202, True)
    assert (again.status_code, again.json()) == (202, {"id": event, "is_new": False})
    assert desk.deliver("standard", body, headers={"webhook-id": "m2"}, id="m1").status_code == 401
    assert desk.notes("exact") == ["exact 12345678901234567890.10"]
    assert eventually(lambda: re.search(f"{event}-1 .* sender=webhook:standard\n", desk.audit()))
    entry = json.loads(desk.kavach("audit", "--event", event, "--format", "json").out)
    assert (entry["sender"], entry["result"]) == ("webhook:standard", "done")
    assert (desk.get(f"/events/{event}").status_code, desk.get(f"/events/{event}", "watcher").status_code) == (404, 200)


def test_stripes_retry_has_a_new_timestamp_and_may_have_another_body(desk):
    for pending in (2, 1):
        reply = desk.deliver("stripe", {"id": "evt_1", "pending_webhooks": pending}, at=time.time() - pending * 60)
        assert (reply.status_code, reply.json()["is_new"]) == (202, pending == 2)
    assert desk.notes("evt_1") == ['{"id":"evt_1","pending_webhooks":2}']


def test_github_goes_by_the_body_since_no_other_header_is_signed(desk):
    form = urlencode({"payload": '{"ref": "é & +"}'})
    replies = [
        desk.deliver("github", form, id="1", headers={"content-type": "application/json", "x-github-event": "ping"}),
        desk.deliver("github", form, id="2"),
        desk.deliver("github", {"ref": "main"}, id="1"),
    ]
    assert [reply.json()["is_new"] for reply in replies] == [True, False, True]
    assert desk.deliver("github", {"zen": "Keep it simple.", "hook_id": 1, "ref": "ping"}).status_code == 200
    assert sorted(desk.notes('"ref"')) == ['{"ref":"main"}', '{"ref":"é & +"}']


def test_slack_gets_its_challenge_back_and_an_empty_200_for_the_rest(desk):
    assert desk.deliver("slack", {"type": "url_verification", "challenge": "T1<b>"}).text == "T1<b>"
    command = urlencode({"token": "old", "team": "T1", "text": "a b", "trigger_id": "1"})
    interaction = urlencode({"payload": '{"team": "T1", "actions": [1], "token": "old"}'})
    events = [{"team": "T1", "event_id": "Ev1", "n": n} for n in (1, 2)]
    for body in ["ssl_check=1&team=T1", command, command, interaction, *events]:
        reply = desk.deliver("slack", body)
        assert (reply.status_code, reply.content) == (200, b"")
    assert sorted(desk.notes("T1")) == [
        '{"team":"T1","actions":[1]}',
        '{"team":"T1","event_id":"Ev1","n":1}',
        '{"team":"T1","text":"a b","trigger_id":"1"}',
    ]


def test_once_by_is_the_key_and_no_token_can_take_it_first(desk):
    charge = {"id": "inv-7", "amount": 1}
    assert desk.send("keyed", body=charge).status_code == 404
    assert [desk.deliver("standard", charge, "keyed", id=id).json()["is_new"] for id in "ab"] == [True, False]
    assert desk.deliver("standard", charge | {"amount": 2}, "keyed", id="c").status_code == 409
    assert 'the delivery c got 409: the key "inv-7" was already sent with other arguments' in desk.log()
    assert desk.notes("inv-7") == ["inv-7"]


def test_a_stranger_learns_nothing_and_leaves_nothing(desk):
    body, before = {"id": "forged", "amount": 1}, desk.deliver("stripe", {"id": "before"}).json()["id"]
    replies = [
        desk.deliver("standard", body, secret="whsec_b3RoZXI="),
        desk.deliver("standard", body, at=time.time() - 400),
        desk.deliver("standard", "not json", secret="whsec_b3RoZXI="),
        desk.deliver("github", body, "standard"),
        *[desk.deliver("standard", body, to) for to in ("plain", "nothing", "standard/", "a/b")],
        desk.http.post("/hooks/Nobody/standard", headers=desk.bearer("shop")),
    ]
    assert len({(reply.status_code, reply.text, *reply.headers) for reply in replies}) == 1
    assert replies[0].status_code == 401
    assert desk.http.get("/hooks/Desk/standard").text == desk.http.get("/hooks/Desk/nothing").text
    assert desk.deliver("stripe", {"id": "after"}).json()["id"] == f"Desk-{int(before[5:]) + 1}"
    assert desk.log().count("at /hooks/Desk/standard, a request was refused, as its signature does not fit") == 1


def test_a_signed_body_that_does_not_fit_is_reported_and_keeps_its_id_free(desk):
    reply = desk.deliver("standard", {"id": "unfit", "amount": "a\nlot"}, id="m3")
    assert (reply.status_code, reply.json()["path"]) == (422, "amount")
    assert "warning: at /hooks/Desk/standard, the delivery m3 got 422: amount: expected a number\n" in desk.log()
    for scheme, body in [("standard", "<xml/>"), ("github", "payload=%FF"), ("stripe", "[" * 100_000)]:
        assert desk.deliver(scheme, body).status_code == 400
    assert 'kavach_webhooks_total{agent="Desk",handler="standard",outcome="misfit"} 2.0' in desk.get("/metrics").text
    assert desk.deliver("standard", {"id": "unfit", "amount": 1}, id="m3").json()["is_new"]


def test_a_failure_is_reported_and_a_replay_does_not_try_it_again(desk):
    event = desk.deliver("standard", {"id": "minus", "amount": -1}, id="m4").json()["id"]
    eventually(lambda: f"event {event} from the webhook of `standard` failed" in desk.log())
    assert desk.deliver("standard", {"id": "minus", "amount": -1}, id="m4").json() == {"id": event, "is_new": False}
    assert desk.notes("minus") == ["minus -1"]
    assert desk.log().count(f"event {event} from") == 1


def test_a_panic_names_its_event_and_a_replay_uses_up_none_of_its_tries(desk):
    event = desk.deliver("standard", {"id": "boom", "amount": 1}, id="m5").json()["id"]
    told = f"event {event} from the webhook of `standard` has stopped at that panic. `kavach events retry {event}"
    eventually(lambda: told in desk.log())
    for _ in range(3):
        again = desk.deliver("standard", {"id": "boom", "amount": 1}, id="m5")
        assert again.json() == {"id": event, "is_new": False}
        assert desk.notes("boom") == ["boom 1"]
    assert desk.log().count("panic: a slip") == 1


def test_too_large_a_body_is_refused_before_it_is_sent(desk):
    with socket.create_connection(("127.0.0.1", httpx.URL(desk.public).port)) as sender:
        sender.sendall(b"POST /hooks/Desk/github HTTP/1.1\r\nHost: a.test\r\nContent-Length: 10000001\r\n\r\n")
        assert sender.recv(12) == b"HTTP/1.1 413"


def test_bodies_that_are_not_yet_verified_are_bounded_in_size_and_time(monkeypatch):
    monkeypatch.setattr(routes, "MOST_UNVERIFIED_BYTES", 1_000_000)
    monkeypatch.setattr(routes, "READING_SECONDS", 0.05)
    receive = routes.HookRoutes(None, [], Metrics(), print).route().endpoint

    async def status(size, stalls=False):
        pieces = asyncio.Queue()
        pieces.put_nowait({"type": "http.request", "body": bytes(size), "more_body": stalls})
        with pytest.raises(Problem) as refusal:
            await receive(Request({"type": "http", "path": "/hooks/a/b", "headers": []}, pieces.get))
        return refusal.value.status

    async def all_of_them():
        return [*await asyncio.gather(status(1_100_000, True), status(200_000), status(100_000)), await status(900_000)]

    assert asyncio.run(all_of_them()) == [408, 503, 401, 401]


def test_the_port_for_webhooks_has_no_other_route(desk):
    with httpx.Client(base_url=desk.public, headers=desk.bearer("shop")) as public:
        assert public.post("/hooks/Desk/github", content="{}", headers=senders.github("{}")).status_code == 202
        assert public.get("/healthz", headers={"host": "10.0.0.7"}).status_code == 200
        for path in ("/agents/Desk/plain", "/ui/", "/mcp", "/metrics", "/hooks", "/hooks%2f..%2fagents/Desk/plain"):
            assert public.post(path).status_code == (401 if "%" in path else 404)
    assert desk.send("plain").status_code == 200
    assert desk.send("plain", {"host": "hooks.example"}).status_code == 421


def test_openapi_describes_them(desk):
    paths = desk.get("/openapi.json").json()["paths"]
    hook = paths["/hooks/Desk/standard"]["post"]
    assert (hook["summary"], hook["security"], hook["parameters"][0]["name"]) == (
        "Takes a charge.",
        [],
        "webhook-signature",
    )
    assert hook["requestBody"]["content"]["application/json"]["schema"]["required"] == ["id", "amount"]
    assert "202" not in paths["/hooks/Desk/slack"]["post"]["responses"]
    assert [path for path in paths if path.startswith("/agents/")] == ["/agents/Desk/plain"]
