"""Sends reach a worker, and come back as they would on one machine."""

import json
import signal
import time
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import pytest

import kavach
from kavach.agents.stores.rows import Entry, EventRow
from tests.durability.project import desk, until

PAY = "try Bank.pay(id)"


def test_a_worker_runs_the_event_and_nothing_is_left_of_it(project):
    project.install(desk('print("working on {id}")\n' + PAY))
    worker = project.worker()
    assert project.run("a", "b") == (0, "r-a\nr-b\n", "")
    assert project.effects() == ["pay a", "pay b"]
    assert [(entry["request"], entry["result"]) for entry in project.audit()] == [
        ("Desk-1-1", '"r-a"'),
        ("Desk-2-1", '"r-b"'),
    ]
    assert project.rows(EventRow) == project.rows(Entry) == []
    assert not (project.folder / "agents").exists()
    [(code, out, err)] = project.stop(worker)
    assert (code, out) == (0, "working on a\nworking on b\n")
    assert [line.split()[0] for line in err.splitlines()] == ["Taking", "Stopping."]


def test_a_sender_says_that_there_is_no_worker_and_waits_for_one(project):
    project.install(desk(PAY))
    run = project.start("a")
    run.until(lambda: "waiting for a worker of agent `Desk`: start one with `kavach worker`" in run.errors)
    assert "it waits for a worker" in project.command("events").end().out
    project.worker()
    assert run.end()[:2] == (0, "r-a\n")


def test_a_key_is_one_event_for_all_senders(project):
    project.install(desk(PAY, once="once by id"))
    project.worker()
    project.worker()
    runs = [project.start("a", "b", "a") for _ in range(3)]
    assert {run.end().out for run in runs} == {"r-a\nr-b\nr-a\n"}
    assert project.effects() == ["pay a", "pay b"]
    assert project.command("events", "forget", "a").end().code == 0
    assert project.run("a").out == "r-a\n"
    assert project.effects() == ["pay a", "pay b", "pay a"]


def test_a_key_with_other_arguments_is_refused(project):
    project.install(desk(PAY, once="once by 1"))
    project.worker()
    assert (
        project.run("a", "b").out == 'r-a\nfailed: the key 1 was already sent with other arguments: Desk.job(id: "a")\n'
    )


def test_a_failed_key_goes_on_from_the_call_that_failed(project):
    project.install(desk('const _ = try Bank.bonus("first")\n' + PAY, once="once by id"))
    project.worker()
    project.set("decline-a")
    assert project.run("a").out == "failed: Declined\n"
    project.unset("decline-a")
    assert project.run("a").out == "r-a\n"
    assert project.effects() == ["bonus first", "pay a", "pay a"]


@pytest.mark.parametrize("by", [signal.SIGKILL, signal.SIGTERM], ids=lambda by: by.name)
def test_an_equal_send_takes_up_the_event_of_a_sender_that_died(project, by):
    project.install(desk(PAY))
    project.worker()
    project.cut_off("pay a", "a", by=by)
    until(lambda: project.state() == "ended")
    assert project.run("a", "a").out == "r-a\nr-a\n"
    assert project.effects() == ["pay a", "pay a"]  # one for the first send and the one that died, one for the second


def test_an_equal_send_leaves_the_event_of_a_live_sender_alone(project):
    project.install(desk(PAY))
    project.worker()
    project.set("hold-a")
    first = project.start("a").until(lambda: project.effects() == ["pay a"])
    second = project.start("a").until(lambda: project.effects() == ["pay a", "pay a"])
    project.unset("hold-a")
    assert first.end().out == second.end().out == "r-a\n"


def test_a_sender_that_only_lost_its_connection_keeps_its_event(project):
    waits = 'for id in cli.args() {\nprint("started")\nwhile fs.exists("wait") { time.sleep(5.ms) }\n'
    project.install(desk(PAY).replace("for id in cli.args() {", waits))
    project.worker()
    project.set("hold-a")
    first = project.start("a").until(project.effects)
    first.send(signal.SIGSTOP)
    its_lock = (
        "FROM pg_locks, @.leases WHERE locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = sender"
    )
    assert project.shared().run(f"SELECT pg_terminate_backend(pid, 60000) {its_lock}") == [(True,)]
    project.set("wait")
    second = project.start("a")
    second.until(lambda: second.output)
    first.send(signal.SIGCONT)
    until(lambda: project.shared().run(f"SELECT 1 {its_lock}"))
    project.unset("wait")
    second.until(lambda: project.effects() == ["pay a", "pay a"])
    project.unset("hold-a")
    assert first.end().out == second.end().out == "started\nr-a\n"


def test_an_event_cannot_end_its_worker(project):
    project.install(desk('if id == "x" { cli.exit(3) }\n' + PAY))
    project.worker()
    failed, paid = project.run("x", "a").out.splitlines()
    assert "an event cannot end its process" in failed and paid == "r-a"


def test_a_panic_is_kept_and_set_aside_until_an_operator_retries(project):
    project.install(desk('if (try Bank.mark(id)) == "r-a" { panic("no") }\n"fine"', once="once by id"))
    project.worker()
    first, second, *later = project.run("a", "a", "a", "a", "a").out.splitlines()
    assert first == second and first.startswith("failed: panicked: no at ")
    assert "Desk-1 is set aside after 3 tries" in later[-1] and "`kavach events retry Desk-1`" in later[-1]
    assert project.command("events").end().out.startswith("Desk-1 is set aside after 3 tries")
    assert "as soon as a worker of Desk is free" in project.command("events", "retry", "Desk-1").end().out
    until(lambda: project.state() == "stopped")
    assert [row.strikes for row in project.rows(EventRow)] == [1]
    assert project.effects() == ["mark a"]


def test_python_sends_to_the_workers(project, monkeypatch):
    project.install(desk(PAY).replace("agent Desk", "pub agent Desk"))
    source = project.folder / "src" / "main.kav"
    source.write_text(
        source.read_text().replace("type BankError", "pub type BankError").replace("capability", "pub capability")
    )
    project.worker()
    monkeypatch.setenv("DATABASE_URL", project.env["DATABASE_URL"])

    class Unused:
        pay = bonus = mark = lambda self, id: pytest.fail("the sender ran an effect")

    with kavach.load(project.folder) as module, module.Desk.start(Bank=Unused()) as agent:
        assert agent.job("a") == "r-a"
        project.set("decline-b")
        with pytest.raises(kavach.Failure, match="Declined"):
            agent.job("b")
        project.set("hold-c")
        with ThreadPoolExecutor(2) as threads:
            last = threads.submit(agent.job, "c")
            until(lambda: "pay c" in project.effects())
            threads.submit(lambda: time.sleep(0.2) or project.unset("hold-c"))
            agent.close()  # which waits for the send
            assert last.result() == "r-c"
    assert project.effects() == ["pay a", "pay b", "pay c"]


def test_a_stopping_worker_ends_its_call_and_leaves_the_rest_to_another(project):
    project.install(desk(f'const _ = {PAY}\ntry Bank.bonus("next")'), heartbeat=20)
    first = project.worker()
    project.set("hold-a")
    run = project.start("a").until(project.effects)
    first.send(signal.SIGTERM)
    first.until(lambda: "Stopping" in first.errors)
    project.unset("hold-a")
    assert first.end().code == 0
    assert project.effects() == ["pay a"] and project.count("leases WHERE state = 'queued'") == 1
    project.worker()
    assert run.end().out == "r-next\n"
    assert project.effects() == ["pay a", "bonus next"]


def test_temporal_holds_no_prompt_argument_result_key_or_secret(project, model):
    body = """
        const answer = try ask<String>("PROMPT-{id}")
        const _ = try Bank.pay("PAYEE-{answer}")
        if id.ends_with("2") { panic("PANIC-TEXT") }
        if id.ends_with("3") { fail "FAILURE-TEXT" }
        "RESULT-TEXT"
    """
    rules = 'model Model(name: "claude-haiku-5-5")\ncan Ai, Bank\napprove Bank.pay by "ROLE-NAME"'
    program = desk(body, rules, "once by id").replace("job(id: String)", "job(id: String, secret pin: String)")
    project.install(program.replace("desk.job(id)", 'desk.job(id, "SECRET-PIN")'))
    project.worker()
    run = project.start("KEY-1", "KEY-2", "KEY-3")
    for number in (1, 2, 3):
        project.answer(run.request(number))
    assert [word in run.end().out for word in ("RESULT-TEXT", "PANIC-TEXT", "FAILURE-TEXT")] == [True] * 3
    histories = project.histories(3)
    assert all('"KavachEvent"' in history and '"attempt"' in history for history in histories)
    words = ["PROMPT-", "PAYEE-", "-TEXT", "ROLE-NAME", "SECRET-PIN", "KEY-", "not-a-real-key", "Desk"]
    assert [word for word in words for history in histories if word in history] == []
    payloads = [payload for history in histories for payload in payloads_in(json.loads(history))]
    assert {type(json.loads(b64decode(p["data"]))) for p in payloads if "data" in p} == {int, float}
    assert "SECRET-PIN" not in project.postgres.log.read_text()


def payloads_in(tree):
    if isinstance(tree, dict):
        yield from tree.get("payloads", [])
    for item in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from payloads_in(item)


def test_a_worker_keeps_to_the_folders_of_each_sender_that_ran_the_event(project):
    body = 'const _ = try Bank.pay(id)\n["a", "b", "c"].filter(name => fs.exists("{name}/file")).join("")'
    program = desk(body, "can Bank, Fs.read", "once by id")

    def send_within(folders):
        sender = f"fn send(desk: Desk, id: String) -> String ! Error uses Fs.read({folders}) {{ try desk.job(id) }}"
        project.install(program.replace("desk.job(id)", "send(desk, id)") + sender)
        return project.run("x").out

    for name in "abc":
        (project.folder / name).mkdir()
        (project.folder / name / "file").touch()
    project.install(program)
    project.worker()
    project.set("decline-x")
    assert send_within('"a", "b"') == "failed: Declined\n"
    project.unset("decline-x")
    assert send_within('"b", "c"') == "b\n"
