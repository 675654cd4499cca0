"""What is kept of events, and what keeping it may never cost them."""

import sqlite3
from contextlib import closing

import pytest

from kavach.ai.prices import Tariff
from kavach.interp.effects import Tokens
from kavach.observe.timelines.changes import MOST_STEPS, Began, Called, Ended, Usage
from kavach.observe.timelines.file import TimelineFile
from kavach.observe.timelines.steps import MOST_LATE
from tests import desk
from tests.ai.fake_server import FakeServer, says

THREE = 'for amount in [1, 2, 3] { pay(desk, "ada", amount) }'
PAID = (0, "paid 1\npaid 2\npaid 3\n", "")


def file(kavach):
    return kavach.folder / "agents/Desk/timelines.db"


def kept(kavach):
    with closing(TimelineFile(str(file(kavach).parent))) as timelines:
        timelines.price()
        return [event | {"kept": timelines.steps(event["id"])} for event in timelines.events(100)]


def test_only_the_last_events_are_kept_and_0_keeps_none(kavach):
    desk.project(kavach, THREE, manifest="[agents]\nhistory = 2")
    assert kavach("run") == PAID
    assert [(e["name"], e["state"], e["result"]) for e in kept(kavach)] == [
        ("Desk-3", "done", '"paid 3"'),
        ("Desk-2", "done", '"paid 2"'),
    ]
    assert file(kavach).stat().st_mode & 0o777 == 0o600
    assert b"amount: 1" not in file(kavach).read_bytes()
    desk.project(kavach, THREE, manifest="[agents]\nhistory = 0")
    assert kavach("run") == PAID
    assert list(file(kavach).parent.glob("timelines*")) == []


def test_a_dry_run_keeps_nothing(kavach):
    desk.project(kavach, THREE)
    assert kavach("run", "--dry-run").code == 0
    assert not file(kavach).exists()


def test_a_refusal_and_the_failure_that_it_causes(kavach):
    desk.project(kavach, rules="limit Pay.send { amount < 10 }")
    kavach("run")
    (event,) = kept(kavach)
    assert event["state"] == "failed"
    assert [(s["state"], s["reason"]) for s in event["kept"]] == [("refused", "limit broken: amount < 10")]


def test_an_event_that_goes_on_after_a_restart_has_each_step_once(kavach):
    desk.project(kavach, body="const _ = try Pay.send(to, 1)\ntry Pay.send(to, amount)")
    with desk.running(kavach) as child:
        (request,) = desk.eventually(lambda: desk.waiting(kavach))
        child.terminate()
        child.wait()
    kavach("approve", request["id"], "--as", "pat")
    assert kavach("run").out == "paid 400\n"
    (event,) = kept(kavach)
    assert [step["verdict_kind"] for step in event["kept"] if step["kind"] == "call"] == ["allowed", "approved"]


def test_secrets_are_masked_before_text_is_cut_and_cost_is_kept(kavach, monkeypatch):
    monkeypatch.setenv("PIN", "pin-0123456789")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-0123456789")
    source = """
        agent Desk {
            can Ai, Env
            on tell() -> String ! Error {
                const _ = try ask<String>("{"x".repeat(3_991)}{try env("PIN")}")
                "sent {try env("PIN")}"
            }
        }
        print(try Desk.start().tell())
    """
    with FakeServer(says("pin-0123456789 and key-0123456789")) as model:
        manifest = f'[ai]\nprovider = "anthropic"\nmodel = "claude-haiku-5-5"\napi_url = "{model.url}"'
        kavach.write({"kavach.toml": manifest, "src/main.kav": source})
        assert kavach("run").err == ""
    (event,) = kept(kavach)
    (ask,) = [step for step in event["kept"] if "prompt" in step]
    assert (ask["prompt"][3_990:], ask["result"]) == ("x<env PIN>", "<env PIN> and <secret>")
    assert event["tokens"] == 18
    assert event["cost"] == pytest.approx(ask["cost"])
    assert ask["cost"] > 0
    assert not any(piece in file(kavach).read_bytes() for piece in (b"pin-0", b"key-0"))


def test_spend_outlasts_its_timelines_and_an_unknown_price_is_not_0(tmp_path):
    with closing(TimelineFile.create(str(tmp_path))) as timelines:
        for id, provider in ((1, "Anthropic"), (2, "Ollama")):
            ask = Called(id, id, {"name": "Ai.ask"}, Usage(Tariff(provider, "home-made"), Tokens(10, 5)))
            timelines.write([Began(id, f"Desk-{id}", "", id, True), ask, Ended(id, id, "done", "")], history=1)
        timelines.price()
        timelines.price()
        (spent,) = timelines.spend()
        assert [spent[name] for name in ("began", "requests", "tokens", "cost", "unpriced")] == [0, 2, 30, 0, 1]
        assert [(event["id"], event["unpriced"]) for event in timelines.events(9)] == [(2, 0)]


def test_a_timeline_is_bounded(kavach):
    body = 'for _ in 0..700 { const _ = Pay.send("x".repeat(9_000), 1) catch _ => "" }\n"done"'
    desk.project(kavach, rules="limit Pay.send { amount < 0 }", settings="journal: false", body=body)
    assert kavach("run") == (0, "done\n", "")
    (event,) = kept(kavach)
    assert (event["steps"], len(event["kept"])) == (700, MOST_STEPS + MOST_LATE)
    assert file(kavach).stat().st_size < 500_000


def test_a_damaged_file_is_started_again(kavach):
    desk.project(kavach, THREE)
    kavach.write({"agents/Desk/timelines.db": "not a database " * 99})
    assert kavach("run") == PAID
    assert len(kept(kavach)) == 3


@pytest.mark.parametrize("cause", ["unable to open", "has format 99"])
def test_a_file_that_cannot_be_written_costs_one_warning_and_no_event(kavach, cause):
    desk.project(kavach, THREE)
    file(kavach).parent.mkdir(parents=True)
    if "format" in cause:
        with closing(sqlite3.connect(file(kavach))) as database:
            database.execute("PRAGMA user_version = 99")
    else:
        file(kavach).mkdir()
    code, out, err = kavach("run")
    assert (code, out) == PAID[:2]
    assert err.count("warning: timelines of agent `Desk` are being lost") == 1
    assert cause in err


def test_whole_events_in_one_batch_are_kept_as_they_would_be_a_change_at_a_time(tmp_path):
    changes = [Began(n, f"Desk-{n}", "Desk.job()", n, True) for n in range(1, 71)]
    changes += [Called(n, 80, {"name": name} if name else None, None) for name in ("b", "", "a") for n in range(2, 71)]
    changes += [Ended(n, 90 + n, "done", str(n)) for n in range(1, 70)]

    def kept(name, batches):
        (tmp_path / name).mkdir()
        with closing(TimelineFile.create(str(tmp_path / name))) as timelines:
            for batch in batches:
                timelines.write(batch, 100)
        with closing(sqlite3.connect(tmp_path / name / "timelines.db")) as file:
            queries = (
                "SELECT id, name, shown, began, ended, state, result, steps FROM events",
                "SELECT event, fields FROM steps ORDER BY event, id",
            )
            return [file.execute(query).fetchall() for query in queries]

    events, steps = kept("together", [changes, changes, changes[:1], changes[-69:-68]])
    assert [events, steps] == kept("apart", [[change] for change in changes])
    assert (len(events), len(steps)) == (70, 138)
