"""An event that waits for a person, a timer or its turn holds no worker."""

from kavach.agents.stores.rows import EventRow, Holder, MessageRow
from tests.durability.project import desk, until

APPROVED = 'can Bank, Clock\napprove Bank.pay when id.starts_with("big") by "finance"'


def test_an_approval_is_answered_with_all_workers_down_and_ends_on_another(project):
    project.install(desk('const _ = try Bank.bonus("before")\ntry Bank.pay(id)', APPROVED))
    first = project.worker()
    request = (run := project.start("big")).request()
    first.stop()
    assert f"{request.id} waits for finance" in project.command("approvals").end().out
    assert project.command("approve", request.id, "--as", "ada").end().code == 0
    assert project.effects() == ["bonus before"]
    project.worker()
    assert run.end().out == "r-big\n"
    assert project.effects() == ["bonus before", "pay big"]
    assert project.audit()[-1]["verdict"] == "approved by ada (finance)"


def test_waiting_events_leave_the_only_place_free(project):
    project.install(desk('if id == "late" { time.sleep(1.days) }\ntry Bank.pay(id)', APPROVED))
    project.worker("--max-events", "1")
    waiting = [project.start(id) for id in ("big1", "big2", "late")]
    until(lambda: sorted([project.state(n) or "" for n in (1, 2, 3)]) == ["sleeping", "waiting", "waiting"])
    assert project.run("a").out == "r-a\n"
    denied = waiting[0].request()
    assert project.command("deny", denied.id, "--as", "ada", "--reason", "no").end().code == 0
    assert "not approved by finance" in waiting[0].end().out
    late = next(row for row in project.rows(EventRow) if "late" in row.shown)
    assert project.command("events", "drop", f"Desk-{late.id}").end().code == 0
    assert waiting[2].end().out == f"failed: event Desk-{late.id} was dropped\n"
    assert len(project.histories(4, running=1)) >= 4
    assert project.effects() == ["pay a"]


def test_a_timer_brings_back_a_sleep_a_deadline_and_a_request_that_ran_out(project):
    body = """
        if id == "sleep" { time.sleep(1_500.ms) }
        if id == "deadline" { try (spawn time.sleep(1.days) within 1_500.ms).wait() }
        try Bank.pay(id)
    """
    project.install(desk(body, APPROVED + " within 2.seconds"))
    project.worker()
    runs = [project.start(id) for id in ("sleep", "deadline", "big")]
    assert [run.end().out for run in runs] == [
        "r-sleep\n",
        "failed: timed out after 1500 ms\n",
        'failed: Denied(reason: "not approved by finance within 2 seconds")\n',
    ]


def test_runs_of_a_conversation_take_turns_across_workers(project, model):
    body = 'try ask<String>("Bank_pay {id}", tools: [Bank.pay], conversation: "ours")'
    project.install("use std.assistant\n" + desk(body, APPROVED.replace("can", "can Ai,")))
    project.worker("--max-events", "1")
    project.worker("--max-events", "1")
    request = (first := project.start("big")).request()
    later = []
    for number, id in enumerate("abc", 2):
        later.append(project.start(id))
        until(lambda number=number: project.state(number) == "waiting")
    project.answer(request)
    assert [run.end().out.split("-")[1] for run in (first, *later)] == ["3", "7", "11", "15"]
    assert project.effects() == ["pay big", "pay a", "pay b", "pay c"]
    assert [said.position for said in project.rows(MessageRow)] == list(range(16))
    assert project.rows(Holder) == []


def test_code_lists_and_answers_the_requests_of_workers(project):
    answering = """
        for request in agents.waiting() { try agents.answer(request.id, true, "code") }
        for id in cli.args()"""
    project.install(desk("try Bank.pay(id)", APPROVED).replace("for id in cli.args()", answering))
    project.worker()
    (run := project.start("big")).request()
    assert project.run().code == 0
    assert run.end().out == "r-big\n"
    assert project.audit()[-1]["verdict"] == "approved by code (finance)"


def test_a_replay_after_a_wait_prints_nothing_again(project):
    body = (
        'const paying = spawn Bank.pay(id)\nconst _ = try Bank.mark(id)\nprint("before")\nprint(try paying.wait())\nid'
    )
    project.install(desk(body, APPROVED.replace("Clock", "Console")))
    worker = project.worker()
    project.answer((run := project.start("big")).request())
    assert run.end().out == "big\n"
    assert project.stop(worker)[0].out == "before\nr-big\n"


def test_the_timeout_of_a_tool_keeps_the_time_that_it_used_before_each_approval(project, model):
    slow = """use std.assistant
    /// Pays three times.
    fn slow(id: String) -> String ! Error {
        for n in 1..=3 {
            time.sleep(1_600.ms)
            const _ = try Bank.pay("big{n}")
        }
        id
    }"""
    body = 'const tools: [Tool] = [Tool.of(slow) with { timeout: 3.seconds }]\ntry ask<String>("slow a", tools: tools)'
    project.install(slow + desk(body, APPROVED.replace("can", "can Ai,")))
    project.worker()
    run = project.start("a")
    run.until(lambda: run.announced or run.has_ended)
    for request in project.waiting():
        project.answer(request)
    assert run.end().out.startswith("saw-3")
    assert project.effects() in ([], ["pay big1"])  # none on a machine that stalls


def test_an_event_that_waits_only_for_a_deadline_leaves_and_one_that_waits_for_nothing_stops(project):
    body = """
        const (send, receive) = Channel<Int>(capacity: 1)
        if id == "late" { return "{try receive.take().timeout(1.days)}" }
        for n in receive { send.put(n) }
        id
    """
    project.install(desk(body))
    project.worker("--max-events", "1")
    project.start("late")
    until(lambda: project.count("leases WHERE state = 'sleeping'"))
    assert "event Desk-2 was stopped, and is kept: deadlock" in project.run("stuck").out


def test_a_long_journal_is_not_replayed_for_a_short_sleep(project):
    body = "for _ in 1..=3_000 { const _ = time.now_ms() }\ntime.sleep(1_500.ms)\nid"
    project.install(desk(body, once="once by id"))
    project.worker()
    assert project.run("a").out == "a\n"
    assert project.count("leases WHERE fence = 1") == 1
