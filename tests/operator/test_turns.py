"""What an operator sees of turns and signals, and what a cancel or a retry does to them."""

import pytest

from kavach.agents.stores.rows import EventRow
from kavach.agents.stores.signals import Signal, Waiter
from kavach.agents.stores.turns import Turn
from tests.durability.project import until

PROGRAM = """
agent Desk {
    can Bank, Clock
    on job(id: String) -> String ! Error once by id in turn by "all" {
        const _ = try Bank.bonus(id)
        try Bank.pay("{id}-{agents.wait_for<String>("go", within: 3.days)}")
    }
    on other(id: String) -> String ! Error once by id {
        try Bank.pay("{id}-{agents.wait_for<String>("go", within: 3.days)}")
    }
    on tell(id: String) once by id { agents.signal("go", id) }
    on count(id: String) once by id { agents.signal("go", 7) }
}

/// Sends each line that is added to `sends.txt`.
fn main() ! Error {
    const desk = Desk.start(Bank: World())
    if cli.args().is_empty() { return }
    let sent = 0
    while true {
        for line in (try fs.read_text("sends.txt")).lines().skip(sent) {
            const id = line.split(" ")[1]
            sent += 1
            if line.starts_with("job") { spawn print(desk.job(id) catch e => "failed: {e}") }
            if line.starts_with("other") { spawn desk.other(id) }
            if line.starts_with("tell") { spawn desk.tell(id) }
            if line.starts_with("count") { spawn desk.count(id) }
        }
        time.sleep(10.ms)
    }
}
"""


def send(project, *lines):
    """Each is accepted before the next is sent."""
    for line in lines:
        with open(project.folder / "sends.txt", "a") as file:
            file.write(f"{line}\n")
        equal = {"once": f'"{line.split()[1]}"'} | ({"state": "unfinished"} if line.startswith("job") else {})
        until(lambda equal=equal: project.rows(EventRow, **equal))


def test_an_operator_sees_the_holder_and_a_cancel_or_a_failure_hands_its_turn_on(project):
    project.install(PROGRAM)
    project.set("sends.txt")
    project.set("decline-b-p")
    with project.live():
        run = project.start("send")
        send(project, "job a", "job b", "job c", "job d", "count n")
        run.until(lambda: any(each.misfits for each in project.rows(Signal)))
        shown = project.do("events").out
        assert shown.count("it waits for its turn, which Desk-1 has") == 3
        assert ', in Clock.wait_for(key: "go"' in shown and "it has left one from Desk-5, as it is no `String`" in shown
        assert project.do("events", "cancel", "Desk-3").code == project.do("events", "cancel", "Desk-1").code == 0
        send(project, "tell p")
        run.until(lambda: "Declined" in run.output and "bonus d" in project.effects())
        project.unset("decline-b-p")
        send(project, "job b")
        run.until(lambda: len(project.rows(Turn)) == 2)
        send(project, "tell q")
        run.until(lambda: "r-b-p" in run.output)
    assert project.effects() == ["bonus a", "bonus b", "pay b-p", "bonus d", "pay d-q", "pay b-p"]
    assert (project.rows(Turn), project.rows(Waiter), len(project.rows(Signal))) == ([], [], 1)


def test_a_holder_that_panics_keeps_its_turn_and_a_cancelled_waiter_passes_its_signal_on(project, in_cluster, request):
    if in_cluster and not request.config.option.thorough:
        pytest.skip("it runs in a cluster with --thorough")
    project.install(PROGRAM.replace("const _ = try Bank.bonus(id)", 'if id == "bad" { panic("oh") }'))
    project.set("sends.txt")
    with project.live():
        run = project.start("send")
        send(project, "job bad", "job a")
        run.until(lambda: "panicked" in run.output)
        assert "which Desk-1 has. Desk-1 cannot go on: retry or cancel it" in project.do("events").out
        assert project.do("events", "cancel", "Desk-1").code == 0
        run.until(lambda: len(project.rows(Waiter)) == 1)
        send(project, "other b")
        run.until(lambda: len(project.rows(Waiter)) == 2)
        assert project.do("pause", "Desk").code == 0
    with project.live():
        run = project.start("send")
        send(project, "tell p")
        run.until(lambda: [waiter.event for waiter in project.rows(Waiter) if waiter.signal] == [2])
        assert project.do("events", "cancel", "Desk-2").code == project.do("resume", "Desk").code == 0
        run.until(lambda: project.effects() == ["pay b-p"])
