"""Workers that die, freeze or have another program, and servers that go away."""

import signal
import time

from kavach.agents.stores.rows import ApprovalRow, Entry, EventRow
from tests.cluster import servers
from tests.durability.project import desk, until
from tests.durability.scenarios import program

TWO_CALLS = 'const _ = Bank.pay(id) catch "denied"\ntry Bank.bonus("{id}2")'
APPROVED = 'can Bank, Random\napprove Bank.pay by "finance"'


def test_a_call_cut_off_by_a_kill_waits_for_an_operator_and_is_in_the_log(project):
    project.install(desk(TWO_CALLS))
    first = project.worker()
    project.set("hold-a")
    run = project.start("a").until(project.effects)
    first.stop()
    project.worker()
    request = run.request()
    assert (request.role, request.why) == ("operator", "it was cut off, and may have happened")
    assert 'in doubt  Bank.pay(id: "a")' in project.command("events").end().out
    project.answer(request, "denied")
    assert run.end().out == "r-a2\n"
    assert project.effects() == ["pay a", "bonus a2"]
    entries = project.audit()
    assert [each["result"].split(":")[0] for each in entries if "act" not in each] == ["cut off", "not run", '"r-a2"']
    assert [each["call"] for each in entries if "act" in each] == ["operator.deny"]


def test_a_frozen_worker_is_replaced_and_starts_nothing_when_it_wakes(project):
    project.install(desk('const _ = try Bank.mark(id)\ntry Bank.pay("{id}2")'))
    frozen = project.worker()
    project.set("hold-a")
    run = project.start("a").until(project.effects)
    frozen.send(signal.SIGSTOP)
    project.set("hold-a2")
    project.unset("hold-a")
    project.worker()
    until(lambda: "pay a2" in project.effects())
    journal = project.rows(Entry)
    frozen.send(signal.SIGCONT)
    frozen.until(lambda: "has let go of event Desk-1: another worker has taken it over" in frozen.errors)
    assert project.rows(Entry) == journal
    project.unset("hold-a2")
    assert run.end().out == "r-a2\n"
    assert project.effects() == ["mark a", "mark a", "pay a2"]
    assert len({key for method, _, key in project.ledger() if method == "mark"}) == 1


def test_a_second_signal_cuts_a_worker_off_and_its_event_goes_on_elsewhere(project):
    project.install(desk("try Bank.mark(id)"), heartbeat=20)
    first = project.worker()
    project.set("hold-a")
    run = project.start("a").until(project.effects)
    first.send(signal.SIGTERM)
    code, _, err = first.until(lambda: "Stopping" in first.errors).stop(signal.SIGTERM)
    assert (code, len(err.splitlines()), project.state()) == (128 + signal.SIGTERM, 2, "queued")
    project.unset("hold-a")
    project.worker()
    assert run.end().out == "r-a\n"


def test_a_store_that_is_silent_is_named(project):
    waits = 'for id in cli.args() {\nprint("started")\nwhile fs.exists("wait") { time.sleep(5.ms) }\n'
    project.install(desk("try Bank.pay(id)").replace("for id in cli.args() {", waits), heartbeat=1)
    project.set("wait")
    worker, run = project.worker(), project.start("a")
    run.until(lambda: run.output)
    with project.database.transaction() as session:
        session.run("SET LOCAL idle_in_transaction_session_timeout = 0")
        project.shared().run("LOCK TABLE @.leases", session=session)
        project.unset("wait")
        assert "was not accepted" in run.end().out and "can't be reached: it does not answer" in run.output
        worker.until(lambda: "can't be reached: it does not answer" in worker.errors)
    worker.until(lambda: "is back" in worker.errors)
    assert project.rows(EventRow) == project.effects() == []


def test_a_user_who_may_not_read_the_store_is_not_told_that_it_is_empty(project):
    project.install(desk("try Bank.pay(id)"))
    assert "no agent of this program has ever started" in project.command("approvals").end().err
    project.run()
    project.database.run(f"CREATE USER {(user := project.env['DATABASE_URL'].rpartition('/')[2])}")
    project.env["DATABASE_URL"] = project.env["DATABASE_URL"].replace("kavach@", f"{user}@")
    for command in ("approvals", "events", "audit"):
        code, _, err = project.command(command).end()
        assert code == 1 and "permission denied" in err


def test_an_event_whose_workflow_is_lost_gets_another(project):
    project.install(desk("const _ = try Bank.mark(id)\ntry Bank.pay(id)"), heartbeat=1)
    assert project.run().code == 0
    run = project.start("a")
    project.histories(1, running=1)
    [(workflow,)] = project.shared().run("SELECT workflow FROM @.leases")
    until(lambda: not project.count("wakes"))
    assert project.temporal.command("workflow", "terminate", "-w", workflow).returncode == 0
    project.worker()
    run.until(project.effects)


def test_a_worker_that_only_computes_keeps_no_new_event(project):
    project.install(desk('const _ = try Bank.mark(id)\nwhile id == "spin" { }\nid'))
    project.worker()
    project.start("spin").until(project.effects)
    project.worker()
    assert project.run(*"abc").out == "a\nb\nc\n"


def test_a_store_that_was_away_without_a_restart_leaves_no_call_in_doubt(project):
    project.install(program(desk("try Bank.pay(id)").partition("fn main")[0]), heartbeat=4)
    workers, ids = [project.worker("--max-events", "4") for _ in range(2)], "abcdef"
    for id in ids:
        project.set(f"hold-{id}")
    run = project.start(*ids).until(lambda: len(project.effects()) == len(ids))
    name = project.env["DATABASE_URL"].rpartition("/")[2]
    servers.shared_database().run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    servers.shared_database().run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", name)
    time.sleep(7)  # in which the leases run out, and Temporal hands the events out again
    servers.shared_database().run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    until(lambda: all("is back" in worker.errors for worker in workers))
    for id in ids:
        project.unset(f"hold-{id}")
    assert sorted(run.end().out.split()) == [f"r-{id}" for id in ids]


def test_without_temporal_no_effect_starts_and_all_goes_on_when_it_is_back(fragile):
    named = f"Temporal at {fragile.temporal.address} can't be reached"
    away_and_back(fragile, fragile.temporal, named)


def test_without_the_store_no_effect_starts_and_the_call_in_flight_is_in_no_doubt(fragile):
    named = f"the store (PostgreSQL at 127.0.0.1:{fragile.postgres.port}) can't be reached"
    away_and_back(fragile, fragile.postgres, named)
    fragile.postgres.stop()
    code, _, err = fragile.command("approvals").end()
    assert code == 1 and named in err


def away_and_back(project, server, named):
    waits = 'for id in cli.args() {\nwhile fs.exists("wait-{id}") { time.sleep(5.ms) }\n'
    project.install(desk(TWO_CALLS).replace("for id in cli.args() {", waits))
    worker = project.worker()
    project.set("hold-a")
    project.set("wait-c")
    refused = project.start("b", "c").until(lambda: "bonus b2" in project.effects())
    until(lambda: project.rows(EventRow, awaits_resend=1))  # its sender has had the result
    run = project.start("a").until(lambda: "pay a" in project.effects())
    server.stop()
    project.unset("hold-a")
    project.unset("wait-c")
    worker.until(lambda: f"warning: {named}" in worker.errors)
    assert f"failed: `Desk.job` was not accepted: {named}" in refused.end().out
    for late in (project.start("d").end(), project.command("worker").end()):
        assert late.code == 1 and f"agent `Desk` cannot start: {named}" in late.err
    assert project.effects() == ["pay b", "bonus b2", "pay a"]
    server.start()
    assert run.end().out == "r-a2\n"
    assert project.effects() == ["pay b", "bonus b2", "pay a", "bonus a2"]
    worker.until(lambda: "is back" in worker.errors)


def test_an_answer_given_while_temporal_is_away_is_acted_on(fragile):
    fragile.install(desk("try Bank.pay(id)", APPROVED))
    fragile.worker()
    request = (run := fragile.start("a")).request()
    fragile.temporal.stop()
    assert fragile.command("approve", request.id, "--as", "ada").end().code == 0
    fragile.temporal.start()
    assert run.end().out == "r-a\n"


def test_another_version_changes_nothing_of_an_event_that_it_cannot_replay_and_has_no_source_for(project):
    old = desk('const n = random.int(0, 1_000_000)\nconst _ = try Bank.mark("{n}")\ntry Bank.pay(id)', APPROVED)
    project.install(old)
    first = project.worker()
    request = (run := project.start("a")).request()
    project.stop(first)
    project.answer(request)
    project.lose_sources()
    before = project.rows(Entry), project.rows(ApprovalRow)
    project.install(old.replace("random.int(0, 1_000_000)", "random.int(-9, -1)"))
    wrong = project.worker()
    assert "event Desk-1 was stopped, and is kept: the program has changed" in run.end().out
    assert (project.rows(Entry), project.rows(ApprovalRow)) == before
    assert "the program has changed" in project.command("events").end().out
    project.install(old)
    project.worker()
    until(lambda: project.state() == "ended")
    assert project.run("a").out == "r-a\n"
    assert [effect.split()[0] for effect in project.effects()] == ["mark", "pay"]
    assert wrong.errors.count("the program has changed") == 1


def test_each_version_gets_its_own_events_while_it_has_a_worker(project):
    for version in ("old", "new"):
        project.install(desk(f'"{version}"'), heartbeat=20)
        project.worker()
    for version in ("old", "new"):
        project.install(desk(f'"{version}"'), heartbeat=20)
        assert project.run(*"abcdef").out == f"{version}\n" * 6


def test_a_new_version_finishes_an_event_whose_calls_are_the_same(project):
    project.install(old := desk("const _ = try Bank.mark(id)\ntry Bank.pay(id)", APPROVED))
    first = project.worker()
    request = (run := project.start("a")).request()
    project.stop(first)
    project.install(old.replace("try Bank.pay(id)", '"new {try Bank.pay(id)}"'))
    project.worker()
    project.answer(request)
    assert run.end().out == "new r-a\n"
    assert project.effects() == ["mark a", "pay a"]


def test_an_old_worker_does_not_drop_an_argument_that_it_lacks(project):
    project.install(old := desk("try Bank.pay(id)"))
    project.worker()
    new = old.replace("job(id: String)", 'job(id: String, unit: String = "eur")').replace("pay(id)", "pay(id + unit)")
    project.install(new.replace("desk.job(id)", 'desk.job(id, "yen")'))
    assert "`unit` would be lost. It waits for a worker of its own version" in project.run("a").out
    assert project.effects() == []
    project.worker()
    assert until(project.effects) == ["pay ayen"]


def test_a_lease_that_lapses_for_a_moment_puts_a_live_call_in_no_doubt(project):
    body = 'if id == "b" { while not fs.exists("go") { time.sleep(200.ms) } }\ntry Bank.mark(id)'
    project.install(desk(body, "can Bank, Clock, Fs.read", "once by id"))
    project.worker()
    project.set("hold-a")
    first = project.start("a").until(project.effects)
    second = project.start("b").until(lambda: project.state(2) == "running")
    with project.database.transaction() as session:  # a renewal skips a lease that is locked
        session.run("SET LOCAL idle_in_transaction_session_timeout = '1min'")
        project.shared().run("SELECT 1 FROM @.leases WHERE event = 1 FOR UPDATE", session=session)
        until(lambda: project.state() == "queued", 0.1)
        project.set("go")
        assert second.end().out == "r-b\n"
    project.unset("hold-a")
    assert (first.end().out, project.count("cases WHERE state = 'open'")) == ("r-a\n", 0)
