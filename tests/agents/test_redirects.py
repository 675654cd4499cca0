"""In a handler, rules judge each redirect before it is sent."""

import re

import pytest

from tests.ai.fake_server import FakeServer, drops, hangs, sends

PROGRAM = """
use std.agents
use std.cli
use std.http
use std.time
agent Desk {
    settings AgentSettings(folder: "desk")
    can Net, Console, Clock
    RULES
    on job(url: String) -> String ! Error { BODY }
}
fn get(url: String) -> String { "{http.get(url).status}" catch e => "{e}" }
fn pay(url: String) -> String { "{http.post_json(url, 100, headers: ["x-token": "t0"]).status}" catch e => "{e}" }
const desk = Desk.start()
for url in cli.args() {
    const done = Shared(false)
    const job = spawn {
        print(desk.job(url) catch e => "{e}")
        done.set(true)
    }
    // A doubt is listed before the handler goes on, so wait for a call that is held.
    while not done.get() and agents.waiting().all(r => r.why == "it may have happened") { time.sleep_ms(5) }
    job.cancel()
}
for request in agents.waiting() { print("{request.id} for {request.by}: {request.call}") }
"""
PUBLIC = 'limit Net { url.contains("/public/") }'
TWICE = "print(pay(url))\n pay(url)"


def moved(status, to):
    return sends(status, headers={"location": to})


def run(kavach, rules, body, *urls):
    program = PROGRAM.replace("RULES", rules).replace("BODY", body)
    result = kavach.run(program, "--", *urls)
    assert result.code == 0, result.err
    return result.out.splitlines()


def sent(server):
    return [f"{request.method} {request.path}" for request in server.requests]


def test_a_limit_refuses_a_redirect(kavach):
    with FakeServer(moved(302, "b"), moved(301, "/public/%2e%2e/admin"), sends(200)) as server:
        (told,) = run(kavach, PUBLIC, "get(url)", f"{server.url}/public/a")
    assert told.startswith('Denied(reason: "limit broken')
    assert sent(server) == ["GET /public/a", "GET /public/b"]


def test_each_redirect_counts_and_a_loop_ends(kavach):
    with FakeServer(moved(302, "/")) as server:
        assert "limit broken" in run(kavach, "limit Net.get { count <= 3 per event }", "get(url)", server.url)[0]
        assert len(server.requests) == 3
        assert "more than 10 redirects" in run(kavach, "", "get(url)", server.url)[0]
        assert len(server.requests) == 3 + 11


def test_an_allowed_post_goes_on_as_it_does_outside_an_agent(kavach):
    with FakeServer(sends(200)) as other, FakeServer(moved(307, "/b"), moved(303, other.url)) as server:
        assert run(kavach, "limit Net.post { count <= 2 per event }", "pay(url)", server.url) == ["200"]
    assert [(each.method, each.body, each.headers.get("x-token")) for each in server.requests + other.requests] == [
        ("POST", b"100", "t0"),
        ("POST", b"100", "t0"),
        ("GET", b"", None),
    ]


def test_a_redirect_waits_for_a_person_through_a_restart(kavach):
    rule = 'approve Net.post when url.ends_with("/big") by "finance"'
    with FakeServer(moved(307, "/big"), sends(200)) as server:
        (waiting,) = run(kavach, rule, "pay(url)", f"{server.url}/small")
        assert f'for finance: Net.post_json(url: "{server.url}/big", body: 100' in waiting
        assert sent(server) == ["POST /small"]
        assert kavach("approve", waiting.split()[0], "main.kav", "--as", "kim").code == 0
        assert run(kavach, rule, "pay(url)") == []
    assert sent(server) == ["POST /small", "POST /big"]
    assert (server.requests[1].body, server.requests[1].headers["x-token"]) == (b"100", "t0")


@pytest.mark.parametrize(
    ("steps", "told"),
    [
        ([moved(303, "/admin")], 'Unknown.message: "after a redirect, the next request was refused: limit broken'),
        ([moved(307, "/admin")], 'Unknown.message: "after a redirect, the next request was refused: limit broken'),
        ([moved(303, "done"), drops()], 'Unknown.message: "after a redirect, no whole response'),
        ([moved(303, "done"), sends(504)], "504"),
        ([moved(307, "again"), sends(504)], "504"),
    ],
)
def test_a_post_whose_redirect_goes_wrong_is_not_repeated_unasked(kavach, steps, told):
    with FakeServer(*steps) as server:
        first, waiting = run(kavach, PUBLIC, TWICE, f"{server.url}/public/pay")
    assert re.match(told, first)
    assert "for operator: Net.post_json" in waiting
    assert sent(server).count("POST /public/pay") == 1


def test_a_post_that_is_given_up_during_its_redirect_is_in_doubt(kavach):
    body = """
        const first = spawn pay(url)
        while get(url + "/is-there") != "200" { time.sleep_ms(5) }
        first.cancel()
        time.sleep_ms(1)
        pay(url)
    """

    async def answer(exchange):
        if exchange.path == "/done":
            await hangs(exchange)
        elif exchange.method == "POST":
            await moved(303, "/done")(exchange)
        else:
            exchange.send(200 if "GET /done" in sent(server) else 404)

    with FakeServer(answer) as server:
        (waiting,) = run(kavach, "", body, f"{server.url}/pay")
    assert "for operator: Net.post_json" in waiting
    assert sent(server).count("POST /pay") == 1


@pytest.mark.parametrize("steps", [[moved(303, "done"), sends(200)], [moved(307, "again"), sends(402)]])
def test_a_post_whose_end_is_known_leaves_no_doubt(kavach, steps):
    with FakeServer(*steps, *steps) as server:
        first, second = run(kavach, PUBLIC, TWICE, f"{server.url}/public/pay")
    assert first == second
    assert len(server.requests) == 4


def test_a_replay_follows_no_redirect_that_the_first_run_gave_back(kavach):
    with FakeServer(sends(200)) as other, FakeServer(moved(307, "/b"), moved(307, other.url), sends(200)) as server:
        rule, body = 'approve Net.get by "owner"', '"{pay(url)} {get(url)}"'
        (waiting,) = run(kavach, rule, body, server.url)
        assert run(kavach, rule, body) == [waiting]
    assert sent(server) + sent(other) == ["POST /", "POST /b"]
