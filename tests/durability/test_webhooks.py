"""A delivery makes one event, whatever becomes of the server. Settings that could not keep that promise are refused."""

import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from kavach.agents.stores.rows import DAY_MS, EventRow
from tests.serve.senders import PAYING, SECRET, push, serving, standard


@pytest.fixture(scope="module")
def client():
    with httpx.Client(timeout=60) as client:
        yield client


def test_a_kill_at_any_commit_loses_no_202_and_makes_no_second_event(project, client, request):
    project.install(PAYING)
    serving(project)[0].stop(signal.SIGTERM)
    points, answered = range(0, 24, 1 if request.config.getoption("thorough") else 3), []
    for point in points:
        server = project.command("serve", "--port", "0", kill_at=point)
        try:
            server, url = serving(project, server)
            answered += [f"k{point}"] * (push(client, url, f"k{point}").status_code == 202)
        except (AssertionError, httpx.TransportError):  # it has died
            pass
        server.stop()
    server, url = serving(project)
    is_new = {f"k{point}": push(client, url, f"k{point}", "2").json()["is_new"] for point in points}
    server.until(lambda: not project.unended())
    assert 0 < len(answered) < len(points)
    assert not any(is_new[id] for id in answered)
    assert len(project.rows(EventRow)) == len({*project.ledger()}) == len(points)  # a repeated call has the same key


def test_a_replay_runs_nothing_when_the_event_has_long_expired(project, client):
    project.install(PAYING)
    for days, ids, are_new in [(0, "a", [True]), (400, "ba", [True, False])]:
        server, url = serving(project, shift_ms=days * DAY_MS)
        assert [push(client, url, id, str(days)).json()["is_new"] for id in ids] == are_new
        server.until(lambda: not project.unended())
        assert "Made the token" not in server.stop(signal.SIGTERM).err
    assert project.effects() == ["mark a", "mark b"]
    assert len(project.rows(EventRow)) == 1


def test_a_server_that_is_full_or_stopping_answers_503(project, client):
    project.install(PAYING)
    project.set("hold-a")
    server, url = serving(project, project.command("serve", "--port", "0", "--max-events", "1"))
    assert [push(client, url, id).status_code for id in "aab"] == [202, 202, 503]
    server.until(project.effects).send(signal.SIGTERM)
    server.until(lambda: "topping" in server.errors)
    late = push(client, url, "c")
    assert (late.status_code, late.json()["detail"], late.headers["retry-after"]) == (
        503,
        "the server is stopping",
        "5",
    )
    project.unset("hold-a")
    assert (server.end().code, project.effects()) == (0, ["mark a"])


def test_a_store_that_cannot_grow_gives_503_and_each_202_is_kept(project, client):
    project.install(PAYING)
    serving(project)[0].stop(signal.SIGTERM)
    server, url = serving(project, largest_file=project.store.stat().st_size + 200_000)
    statuses = []
    while 503 not in statuses:
        statuses.append(push(client, url, len(statuses)).status_code)
    assert push(client, url, len(statuses) - 1).status_code == 503
    assert "got 503" in server.stop().err
    server, url = serving(project)
    again = [push(client, url, id).json()["is_new"] for id in range(len(statuses))]
    server.until(lambda: not project.unended())
    assert (set(statuses[:-1]), set(again[:-1])) == ({202}, {False})
    assert len({*project.ledger()}) == len(statuses)


def test_a_repeat_with_another_body_gets_no_202_while_the_first_is_not_stored(project, client):
    project.install(PAYING.replace("github", "standard"))
    server, url = serving(project)

    def status(id):
        body = f'{{"id": "{id}"}}'
        return client.post(url, content=body, headers=standard(body)).status_code

    with closing(sqlite3.connect(project.store, isolation_level=None)) as store, ThreadPoolExecutor(8) as pool:
        store.execute("CREATE TRIGGER refuse BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'no room'); END")
        assert {*pool.map(status, range(24))} == {503}
    server.stop()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (f'"{SECRET}"', '" ".trim()', "the secret of the webhook of `Desk.push` is empty"),
        (f'github("{SECRET}")', 'standard("whsec_")', "the secret of the webhook of `Desk.push` is empty"),
        (f'github("{SECRET}")', f'standard("{SECRET}!")', "the secret of the webhook of `Desk.push` cannot be read"),
        ("can Bank", "settings AgentSettings(journal: false)\n can Bank", "has no journal on disk, so a crash"),
        ("Push) ! Error", "Push) ! Error once by body.id within 1.days", "cannot have a `within`"),
        ('"push":', '"PUSHED".lower():', "agent `Desk` has no handler `pushed` for this webhook"),
    ],
)
def test_a_server_does_not_start_with(project, old, new, words):
    project.install(PAYING.replace(old, new))
    code, _, said = project.do("serve", "--port", "0")
    assert code != 0
    assert words in said
    assert SECRET not in said
