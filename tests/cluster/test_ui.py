"""The page over a cluster, and the timelines that workers keep for it."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import pytest

from kavach.agents.audit.acts import Act
from kavach.agents.stores.postgres import PostgresStore
from kavach.ai.prices import Tariff
from kavach.host.operator.backups import in_cluster
from kavach.host.operator.backups.archive import Manifest
from kavach.host.operator.backups.copies import Located
from kavach.interp.effects import Tokens
from kavach.observe.timelines.arguments import kept_arguments
from kavach.observe.timelines.changes import MOST_STEPS, Asked, Began, Called, Ended, Usage, Viewer
from kavach.observe.timelines.file import TimelineFile
from kavach.observe.timelines.tables import TablesDestination, TimelineTables, copy_timelines
from tests.ai.fake_server import FakeServer, fails, hangs, says
from tests.ai.test_requests import streams
from tests.durability.project import desk, until
from tests.ui.chatting import Message
from tests.ui.site import client, give_answer

RULES = """
    can Ai, Bank, Clock
    limit Bank.pay { count <= 9 per day }
    approve Bank.bonus by "finance" within 1.days
"""
BODY = """
    if id == "nap" { time.sleep(1.hours) }
    if id == "doze" { time.sleep(3.seconds) }
    if id.starts_with("ask") { const _ = try ask<String>("Is {id} fine?") }
    const paid = try Bank.pay(id)
    if id.ends_with("big") { try Bank.bonus(id) } else { paid }
"""
PROGRAM = desk(BODY, RULES).replace("    for id in", "    agents.serve(desk)\n    for id in")


@pytest.fixture(scope="module")
def model():
    with FakeServer(says("yes")) as server:
        yield server


def install(project, model, more="", **options):
    project.install(PROGRAM, **options)
    project.env["ANTHROPIC_API_KEY"] = "key-0123456789"
    with open(project.folder / "kavach.toml", "a") as manifest:
        manifest.write(f'[ai]\nprovider = "anthropic"\nmodel = "claude-haiku-5-5"\napi_url = "{model.url}"\n{more}\n')


@contextmanager
def page(project):
    run = project.command("ui", "--as", "pat")
    run.until(lambda: "Open this address" in run.errors and run._out.read_text())
    with client(run._out.read_text().strip()) as http:
        yield http
    run.stop()


def states(http, **filters):
    return {e["name"]: e["state"] for e in http.get("events", params=filters).json()["events"]}


def spend(http):
    return http.get("spend?today=0&starts=0").json()["today"]


def timeline(http, id, state, steps):
    """Once it has come that far."""

    def look():
        found = http.get(f"events/Desk-{id}").json()
        found["calls"] = [step for step in found.get("steps", ()) if "verdict_kind" in step]
        return "event" in found and (found["event"]["state"], len(found["calls"])) == (state, steps) and found

    return until(look)


def waiting(http):
    (request,) = until(lambda: http.get("inbox").json()["requests"])
    return request


def approve(http, request=None):
    return give_answer(http, request or waiting(http), approved=True)


def test_a_write_is_a_diff_that_a_worker_keeps_and_a_changed_file_is_asked_about_again(project):
    rules = 'can Bank, Fs("./notes")\n    approve Fs.write by "finance"'
    project.install("use std.fs\n" + desk('try fs.write_text("notes/rates", "rate 6\\n")\n        id', rules))
    (project.folder / "notes").mkdir()
    file = project.folder / "notes/rates"

    def diff(request):
        change = http.get(f"requests/{request['id']}").json()["values"]["arguments"]["rows"][1]["value"]
        return [row["value"]["sign"] + row["value"]["parts"][0]["text"] for row in change["parts"][0]["rows"]]

    file.write_text("rate 5\n")
    sender, _ = project.start("a"), project.worker()
    with page(project) as http:
        first = waiting(http)
        file.write_text("rate 5\nfee 2\n")
        assert diff(first) == ["-rate 5", "+rate 6"]
        approve(http, first)
        (second,) = until(lambda: [r for r in http.get("inbox").json()["requests"] if r["asked"] != first["asked"]])
        assert (diff(second), file.read_text()) == (["-rate 5", "-fee 2", "+rate 6"], "rate 5\nfee 2\n")
        approve(http, second)
        assert (sender.end().out, file.read_text()) == ("a\n", "rate 6\n")


def test_an_event_is_followed_and_answered_across_two_workers(project, model):
    install(project, model)
    with page(project) as http:
        assert (http.get("inbox").json()["problems"], states(http)) == ([], {})
        sender = project.start("ask-big")
        assert timeline(http, 1, "queued", 0)["event"]["shown"] == 'Desk.job(id: "ask-big")'
        first = project.worker()
        steps = timeline(http, 1, "waiting", 2)["steps"]
        assert [step["request"] for step in steps if step["kind"] == "wait"] == ["Desk-1-3"]
        assert (states(http, state="waiting"), states(http, state="running")) == ({"Desk-1": "waiting"}, {})
        project.stop(first)
        request = waiting(http)
        assert http.get("inbox").json()["requests"][0]["values"] == [["id", "ask-big"]]
        assert approve(http, request).json()["status"]["hold"]["hindrance"] == "idle"
        assert not give_answer(http, request, approved=False).json()["counted"]
        assert states(http) == {"Desk-1": "queued"}
        second = project.worker()
        assert sender.end().out == "r-ask-big\n"
        assert "timelines" not in project.stop(second)[0].err
        found, limits, spent = timeline(http, 1, "done", 3), http.get("limits").json()["limits"], spend(http)
        for phrase in ("ASK-BÍG fine", "pat", "r-ask-big"):
            assert states(http, q=phrase) == {"Desk-1": "done"}
        assert states(http, q="ask-small") == {}
    used, (ask, _, bonus) = found["event"]["use"], found["calls"]
    assert [step["verdict_kind"] for step in found["calls"]] == ["allowed", "allowed", "approved"]
    assert [step["state"] for step in found["steps"] if step["kind"] == "wait"] == ["done"]
    assert (found["event"]["steps"], used["tokens"], bonus["began"]) == (3, 18, request["asked"])
    assert (spent["requests"], spent["cost"]) == (1, used["cost"])
    assert used["cost"] == ask["use"]["cost"] > 0
    assert [(total["key"], total["used"]) for total in limits[0]["totals"]] == [("", "1")]
    assert not (project.folder / "agents").exists()


def test_tries_and_a_request_that_a_killed_worker_had_in_flight(project):
    def requests():
        steps = http.get("events/Desk-1").json().get("steps", ())
        return [(step["kind"], step["state"]) for step in steps if step["kind"] in ("model", "try")]

    with FakeServer(fails(500), hangs, says("yes")) as model, ExitStack() as stack:
        install(project, model)
        http = stack.enter_context(page(project))
        first, sender = project.worker(), project.start("ask")
        until(lambda: requests() == [("model", "running"), ("try", "failed"), ("try", "running")])
        first.stop()
        project.worker()
        assert sender.end().out == "r-ask\n"
        used = timeline(http, 1, "done", 2)["event"]["use"]
        assert requests() == [("model", "cut_off"), ("try", "failed"), ("try", "cut_off"), ("model", "done")]
    assert (used["estimated"], used["unknown"]) == (2, 0)


def test_events_that_run_sleep_stop_and_are_dropped(project, model):
    install(project, model)
    project.set("hold-slow")
    project.set("panic-bad")
    project.worker()
    with page(project) as http:
        for number, (id, state) in enumerate({"nap": "sleeping", "slow": "running", "bad": "stopped"}.items(), 1):
            project.start(id)
            until(lambda: states(http).get(f"Desk-{number}") == state)  # noqa: B023
        until(lambda: project.shared().run("SELECT 1 FROM @.timelines WHERE id = 1"))
        assert project.command("events", "drop", "Desk-1").end().code == 0
        assert states(http) == {"Desk-1": "ended", "Desk-2": "running", "Desk-3": "stopped"}


def test_a_sleep_that_held_no_worker_is_drawn_whole(project, model):
    install(project, model)
    project.worker()
    assert project.run("doze").code == 0
    with page(project) as http:
        sleep, _ = timeline(http, 1, "done", 2)["calls"]
    assert sleep["ended"] - sleep["began"] > 2_000


def test_only_the_last_events_are_kept_and_0_keeps_none(project, model):
    for history, kept in ((2, {"Desk-2": "done", "Desk-3": "done"}), (0, {})):
        install(project, model, f"[agents]\nhistory = {history}")
        worker = project.worker()
        assert project.run("ask", "b", "c").code == 0
        project.stop(worker)
        with page(project) as http:
            assert states(http) == kept
        tables = "timelines", "timeline_steps", "timeline_spend"
        assert [len(project.shared().run(f"SELECT 1 FROM @.{t}")) for t in tables] == [history, history, history // 2]


def test_timelines_that_cannot_be_written_cost_one_warning_and_no_event(project, model):
    install(project, model)
    worker = project.worker()
    project.shared().run("DROP TABLE @.timeline_steps")
    assert project.run("a", "b").out == "r-a\nr-b\n"
    assert project.stop(worker)[0].err.count("warning: timelines of agent `Desk` are being lost") == 1


def test_no_event_waits_for_timelines_and_a_batch_that_is_refused_is_sent_again(project, model):
    install(project, model)
    project.worker()
    with project.database.transaction() as session:
        session.run("SET LOCAL idle_in_transaction_session_timeout = 0")
        session.run(f"SET LOCAL search_path = {project.shared().schema}")
        project.shared().run("SELECT @.take_lock('timelines')", session=session)
        assert project.run("a", "b").out == "r-a\nr-b\n"
        waiters = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()"
        [(writer,)] = until(lambda: project.database.run(waiters))
        project.database.run("SELECT pg_cancel_backend(%s)", writer)
    with page(project) as http:
        until(lambda: states(http) == {"Desk-1": "done", "Desk-2": "done"})


def test_the_page_names_a_store_that_is_down_and_recovers(fragile, model):
    install(fragile, model)
    fragile.worker()
    fragile.start("big")
    with page(fragile) as http:
        request = waiting(http)
        fragile.postgres.stop()
        down = f"the store (PostgreSQL at 127.0.0.1:{fragile.postgres.port}) can't be reached"
        for path in ("inbox", "events", "limits"):
            (problem,) = http.get(path).json()["problems"]
            assert down in problem
        for refusal in (http.get("events/Desk-1"), approve(http, request)):
            assert (refusal.status_code, down in refusal.json()["detail"]) == (503, True)
        with page(fragile) as later:
            fragile.postgres.start()
            assert later.get("inbox").json()["count"] == 1
        assert approve(http, request).json()["counted"]
        until(lambda: states(http) == {"Desk-1": "done"})


def test_a_program_that_fails_the_check_hides_no_request(project, model):
    install(project, model)
    project.worker()
    project.start("big").request()
    (project.folder / "src/main.kav").write_text("agent {")
    with page(project) as http:
        assert approve(http).json()["status"]["hold"] is None


@pytest.fixture
def streaming_model():
    with FakeServer(streams("It is ", "fine.")) as server:
        yield server


def test_chat_under_serve(project, streaming_model):
    install(project, streaming_model)
    sends, approves = (
        project.command("token", "new", *words).end().out.strip()
        for words in (["app", "--send"], ["pat", "--role", "finance"])
    )
    project.worker()
    assert project.run("other").code == 0
    server = project.command("serve", "--port", "0")
    address = until(lambda: re.search(r"http://\S+/ui/", server.errors))[0]
    with client(address, sends) as sender, client(address, approves) as approver:
        assert [each["handler"] for each in sender.get("chat/handlers").json()["handlers"]] == ["job"]
        message = Message(sender, "Desk.job", id="ask-big").send()
        news = message.once(lambda news: news["waits"] == [{"kind": "person", "role": "finance"}] and news["steps"][1:])
        assert [(step["text"], step["call"]) for step in news["steps"]] == [("It is fine.", "Ai.ask"), ("", "Bank.pay")]
        assert approve(approver).json()["counted"]
        done = {"state": "done", "event": "Desk-2", "isEarlier": False, "result": {"text": "r-ask-big"}}
        assert message.ending() == done == message.send().news()
        timeline(sender, 2, "done", 3)
        assert states(sender) == {"Desk-2": "done"}


def test_a_move_takes_timelines_and_spend_along(project, model):
    install(project, model, in_cluster=False)
    run = project.start("ask", "ask-big")
    run.until(lambda: run.announced)
    project.stop(run)
    with page(project) as http:
        before = timeline(http, 1, "done", 2), spend(http)
    install(project, model)
    assert project.command("store", "migrate").end().code == 0
    with page(project) as http:
        after = timeline(http, 1, "done", 2), spend(http)
        kept = [(t["event"], [step | {"place": 0} for step in t["steps"]], spent) for t, spent in (before, after)]
        assert kept[0] == kept[1]
        assert states(http) == {"Desk-1": "done", "Desk-2": "queued"}
        project.worker()
        approve(http)
        assert timeline(http, 2, "done", 3)["event"]["use"]["tokens"] == 18


def test_a_damaged_file_of_timelines_stops_no_move(project, model):
    install(project, model, in_cluster=False)
    project.run("a")
    (project.store.parent / "timelines.db").write_text("not a database " * 99)
    install(project, model)
    code, out, err = project.command("store", "migrate").end()
    assert (code, out[:10]) == (0, "moved Desk")
    assert "timelines are left behind" in err


@pytest.mark.parametrize("manifest", ["", "[cluster]\n"])
def test_the_page_without_the_extra(kavach, manifest):
    kavach.write({"kavach.toml": f'[package]\nname = "desk"\nversion = "0.1.0"\n{manifest}', "src/main.kav": ""})
    script = "import sys; sys.modules.update(psycopg=None, temporalio=None); from kavach.cli import main; main()"
    with subprocess.Popen([sys.executable, "-c", script, "ui"], cwd=kavach.folder, stdout=subprocess.PIPE) as child:
        try:
            with client(child.stdout.readline().decode().strip()) as http:
                problems = [problem for path in ("inbox", "limits") for problem in http.get(path).json()["problems"]]
        finally:
            child.kill()
    assert ["needs the extra `cluster`" in problem for problem in problems] == [True, True] * bool(manifest)


# The tables, where the order of batches can be chosen


@pytest.fixture
def store(project):
    return PostgresStore.create(project.database, "desk/Desk")


def write(store, *batches, history=100):
    with closing(TablesDestination(store)) as destination:
        for batch in batches:
            destination.write(batch, history)


def run_of(event, attempt, text, state=None, steps=1):
    step = Called(event, 5, {"name": text}, Usage(Tariff("Anthropic", "home-made"), Tokens(10, 5)), attempt)
    end = [Ended(event, 9, state, text, attempt)] if state else []
    return [Began(event, f"Desk-{event}", text, 1, attempt == 1, attempt), *[step] * steps, *end]


@pytest.mark.parametrize("order", [1, -1])
def test_the_later_attempt_says_how_an_event_ended(store, order):
    write(store, *[run_of(1, 1, "a", "stopped"), run_of(1, 2, "b"), run_of(1, 3, "c", "done")][::order])
    (event,) = (tables := TimelineTables(store)).events(9)
    assert [event[name] for name in ("state", "result", "steps", "tokens", "unpriced")] == ["done", "c", 3, 45, 3]
    assert [step["name"] for step in tables.steps(1)] == ["a", "b", "c"]


def test_any_text_is_kept(store):
    text = "a\0b\1 '%s' @. \\u0000 \"é😀"
    write(store, run_of(1, 1, text, "done"), run_of(2, 1, "other", "done"))
    (event,) = TimelineTables(store).event(1)
    assert event["shown"] == event["result"] == TimelineTables(store).steps(1)[0]["name"] == text


def test_a_timeline_of_many_attempts_is_bounded(store):
    write(store, *[run_of(1, attempt, "a", steps=400) for attempt in (1, 2, 3)])
    assert len(TimelineTables(store).steps(1)) == MOST_STEPS + 400


def test_a_timeline_with_no_end_goes_once_its_event_has(store):
    write(store, run_of(1, 1, "a") + run_of(2, 1, "b"), history=1)
    assert [(event["id"], event["state"]) for event in TimelineTables(store).events(9)] == [(2, "ended")]
    write(store, [Ended(2, 9, "done", "late", 1)])
    assert TimelineTables(store).event(2)[0]["result"] == "late"


def test_workers_that_write_the_same_events_lose_nothing(store):
    def work(attempt):
        batch = [change for event in range(1, 21)[:: (-1) ** attempt] for change in run_of(event, attempt, "a", "done")]
        write(store, *[batch] * 5)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(1, 5)))
    assert {event["steps"] for event in TimelineTables(store).events(99)} == {20}
    assert [hour["requests"] for hour in TimelineTables(store).spend()] == [400]


def test_a_move_keeps_who_sees_each_timeline(store, tmp_path):
    with closing(TimelineFile.create(str(tmp_path))) as file:
        file.write([Began(1, "Desk-1", "", 1, True, token="shop"), Asked(1, "finance"), *run_of(2, 1, "b", "done")], 9)
    store.run("SELECT setval('@.event_numbers', 3)")
    with store.database.transaction() as session:
        assert copy_timelines(str(tmp_path), 9, store, session) is None
    viewers = Viewer("shop"), Viewer(roles=["finance"]), Viewer("rival", ["legal"]), None
    assert [[e["id"] for e in TimelineTables(store).events(1, viewer=each)] for each in viewers] == [[1], [1], [], [2]]


def test_all_of_a_timeline_moves_to_a_cluster_and_comes_back_from_its_backup(store, tmp_path):
    def told(kept):
        steps = [step["name"] for step in kept.steps(2)]
        return kept.events(9), kept.arguments(2), steps, kept.spend(), kept.trimmed(Viewer("shop"))

    cut = Usage(Tariff("Anthropic", "home-made"), Tokens(10, 5), is_estimate=True)
    old = [Began(1, "Desk-1", "", 1, True, token="shop"), Ended(1, 1, "done", "")]
    new = Began(2, "Desk-2", "", 2, True, arguments=kept_arguments({"to": "Émile"}))
    with closing(TimelineFile.create(str(tmp_path))) as file:
        file.write([*old, new, Called(2, 10**6, {"name": "asking"}, cut, key="a"), Ended(2, 9, "done", "")], 1)
        file.price()
        before = told(file)
    store.run("SELECT setval('@.event_numbers', 3)")
    with store.database.transaction() as session:
        assert copy_timelines(str(tmp_path), 9, store, session) is None
    assert told(TimelineTables(store)) == before
    agents, manifest = [Located("Desk", store.name)], Manifest("1", 0, "desk", True, [])
    in_cluster.copy_all(store.database, agents, str(tmp_path))
    store.database.run(f"DROP SCHEMA {store.schema} CASCADE")
    in_cluster.restore_all(store.database, agents, manifest, str(tmp_path), Act("kim", "restore"), 1)
    assert told(TimelineTables(store)) == before
    write(store, [Called(2, 9, {"name": "answered"}, None, 1, "a")])
    assert [step["name"] for step in TimelineTables(store).steps(2)] == ["answered"]
