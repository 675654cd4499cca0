"""On one machine, an event that waits leaves memory, and is replayed when its wait ends."""

import signal
from contextlib import closing

from kavach.agents.stores.rows import EventRow
from kavach.agents.stores.running import ParkedSender, Woken
from kavach.observe.timelines.file import TimelineFile
from tests.durability.project import AUDITED, Project, until

MANY = f"""
agent Till {{
    {AUDITED}
    can Bank, Clock, Console
    approve Bank.pay by "boss"
    on pay(id: String) -> String ! Error {{
        print("begin {{id}}")
        const _ = try Bank.bonus(id)
        if id == "sleeper" {{ time.sleep(5.seconds) }}
        try Bank.pay(id)
    }}
}}

agent Desk {{
    can Till
    on job(id: String) -> String ! Error once by id {{ try Till.pay(id) }}
}}

fn main() ! Error {{
    const desk = Desk.start(Till: Till.start(Bank: World()))
    const sends = cli.args().map(id => spawn {{ print(desk.job(id) catch e => "failed: {{e}}") }})
    for send in sends {{ try send.wait() }}
}}
"""


def parked(project):
    return [row for row in project.rows(EventRow) if row.parked_until]


def timelines(project):
    with closing(TimelineFile(str(project.folder / "agents" / "Till"))) as file:
        return [row["state"] for row in file.events(100)]


def request_for(project, id):
    return until(lambda: next((each for each in project.waiting() if f'"{id}"' in each.call), None))


def test_events_and_their_senders_are_parked_and_go_on_once_whatever_ends_the_wait(launcher, tmp_path):
    project, ids = Project(launcher, tmp_path), ["sleeper", *[f"n{number}" for number in range(30)]]
    project.install(MANY)
    run = project.start(*ids).until(lambda: len(parked(project)) >= 60)
    project.answer(request_for(project, "n29"))
    project.answer(request_for(project, "n28"), "denied")
    project.answer(request_for(project, "sleeper"))
    run.until(lambda: "r-sleeper" in run.output and "r-n29" in run.output and "failed: " in run.output)
    assert run.output.count("begin") == len(run.announced) == len(ids)
    run.stop()

    project.answer(request_for(project, "n27"))
    again = project.run()
    assert "More than 20 requests wait in `Till`" in again.err
    assert (again.out, again.err.count("waiting for boss")) == ("", 20)
    assert sorted(project.effects()) == sorted([*[f"bonus {id}" for id in ids], "pay n27", "pay n29", "pay sleeper"])
    assert len(project.unended()) == 2 * 27

    late = project.start("late").until(lambda: len(timelines(project)) == 32)
    request_for(project, "late")
    late.stop(signal.SIGTERM)
    assert timelines(project).count("running") == 28

    for request in project.waiting():
        project.answer(request)
    assert project.run().code == 0
    assert len(project.effects()) == len(set(project.effects())) == 2 * len(ids) + 1
    assert (project.unended(), project.rows(Woken), project.rows(ParkedSender)) == ([], [], [])
