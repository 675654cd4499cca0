"""`retries:` and `post_form` against a server, and what an agent makes of a request that was tried several times."""

import pytest

from tests.agents.test_redirects import moved, run, sent
from tests.ai.fake_server import FakeServer, drops, fails, sends

PAY = 'http.post_form(url, ["to": "a&b=ü", "sum": "1.10"], headers: ["Idempotency-Key": "k1"], retries: 2)'
TOLD = f'const status = {PAY}.status catch e => {{ return "{{e}}" }}\n "{{status}}"'


def test_each_try_is_the_same_request_and_the_rules_count_one_call(kavach):
    rules = 'limit Net.post { count <= 1 per event }\n limit Net.post { body == "to=a%26b%3D%C3%BC&sum=1.10".bytes() }'
    with FakeServer(fails(503), fails(409), sends(201)) as server:
        assert run(kavach, rules, TOLD, server.url) == ["201"]
    tries = [(each.body, each.headers["idempotency-key"], each.headers["content-type"]) for each in server.requests]
    assert tries == [(b"to=a%26b%3D%C3%BC&sum=1.10", "k1", "application/x-www-form-urlencoded")] * 3


@pytest.mark.parametrize(
    ("steps", "told", "is_in_doubt"),
    [
        ([drops(), sends(200)], "200", False),
        ([fails(429)], "429", False),
        ([fails(429), sends(400)], "400", False),
        ([fails(504), fails(429)], "429", True),
        ([fails(504), sends(401)], "401", True),
        ([fails(429), fails(429), drops()], "Unknown", True),
        ([fails(504), moved(307, "/b"), sends(200)], "200", False),
    ],
)
def test_a_try_that_may_have_happened_leaves_a_doubt_unless_a_later_one_succeeds(kavach, steps, told, is_in_doubt):
    with FakeServer(*steps) as server:
        first, *waiting = run(kavach, "", TOLD, server.url)
    assert first.startswith(told)
    assert ["for operator: Net.post_form" in line for line in waiting] == [True] * is_in_doubt


def test_a_get_leaves_no_doubt_and_redirects_share_its_retries(kavach):
    with FakeServer(fails(503), moved(302, "/b"), fails(503)) as server:
        assert run(kavach, "", '"{(try http.get(url, retries: 2)).status}"', server.url) == ["503"]
    assert sent(server) == ["GET /", "GET /", "GET /b", "GET /b"]


def test_a_request_that_can_never_be_sent_is_not_tried_again(kavach):
    program = 'use std.http\nprint("{http.get("nowhere", retries: 10).status}" catch e => "{e}")'
    assert kavach.run(program).out.startswith("Unreachable")


IMPLEMENTED = """
use std.agents
use std.cli
use std.http
type PayError = Failed | Denied(reason: String)
capability Payments { idempotent fn pay(cents: Int) ! PayError }
type Bank: Payments {
    url: String
    fn pay(self, cents: Int) ! PayError uses Net {
        const headers = ["Idempotency-Key": agents.call_key() ?? ""]
        const status = http.post_json(self.url, cents, headers: headers, retries: 1).status catch _ => 0
        if status != 200 { fail PayError.Failed }
    }
}
agent Desk {
    can Payments
    on job() ! Error { try Payments.pay(5) }
}
Desk.start(Payments: Bank(url: cli.args()[0])).job() catch _ => {}
"""


@pytest.mark.parametrize(("first", "is_in_doubt"), [(429, False), (504, True)])
def test_the_doubt_passes_to_the_capability_whose_implementation_made_the_tries(kavach, first, is_in_doubt):
    with FakeServer(fails(first), fails(429)) as server:
        result = kavach.run(IMPLEMENTED, "--", server.url)
    assert result.code == 0, result.err
    assert ("Payments.pay(cents: 5) may have happened" in result.err) == is_in_doubt
    one, other = [request.headers["idempotency-key"] for request in server.requests]
    assert one == other
