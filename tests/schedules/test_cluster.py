"""Schedules on real workers. A test moves the store's timetable back, so that times are due without a wait."""

import time
from collections import Counter

import pytest

from kavach.agents.cluster.swaps import commit_swap
from kavach.agents.schedules.timetable import timetable_in
from kavach.agents.stores.rows import DAY_MS, EventRow
from tests.durability.project import until

MONTH = (time.gmtime().tm_mon + 5) % 12 + 1  # half a year away, so that no time comes due by itself


def program(**days):
    """Each handler is due once a year, on its day of `MONTH`."""
    handlers = "".join(
        f"""on {name}(due: DateTime) -> String ! Error in turn by "{name}" at "0 9 {day} {MONTH} *" {{
            try Bank.mark("{name}-{{due.day}}")
        }}\n"""
        for name, day in days.items()
    )
    return f"agent Desk {{\ncan Bank\n{handlers}}}\nfn main() {{ agents.serve(Desk.start(Bank: World())) }}"


def miss_three_years(project):
    """As if no process had run for so long."""
    table = timetable_in(store := project.shared())
    lines = {name: line._replace(after=store.now() - 3 * 365 * DAY_MS) for name, line in table.lines.items()}
    commit_swap(store, table._swap(table.version, lines))


def start(project, *words, **options):
    process = project.command(*words, **options)
    return process.until(lambda: "is next due" in process.errors)


def done(project):
    return len(project.rows(EventRow, state="done"))


def test_three_workers_and_a_server_with_skewed_clocks_make_one_event_of_each_time(project):
    names = [f"job{number}" for number in range(8)]
    project.install(program(**dict.fromkeys(names, 1)))
    workers = [start(project, "worker", shift_ms=days * DAY_MS) for days in (-400, 0, 400)]
    server = start(project, "serve", "--port", "0", shift_ms=800 * DAY_MS)
    assert project.rows(EventRow) == []
    project.set("hold-job0-1")
    miss_three_years(project)
    until(lambda: project.effects())
    workers[0].stop()
    project.unset("hold-job0-1")
    until(lambda: done(project) == len(names), pause=0.05)
    project.stop(server, *workers[1:])
    assert Counter(row.handler for row in project.rows(EventRow)) == Counter(names)
    assert sorted(id for _, id, _ in set(project.ledger())) == sorted(f"{name}-1" for name in names)
    said = "".join(each.errors for each in (server, *workers))
    assert all(said.count(f"`Desk.{name}` skips 2 times") <= 1 for name in names) and "skips 2 times" in said


def test_in_a_rolling_deploy_the_newest_workers_schedules_are_in_force_while_it_lives(project):
    project.install(program(same=1, edited=2, named=3))
    old = start(project, "worker")
    project.install(program(same=1, edited=12, renamed=3))
    new = start(project, "worker")
    old.until(lambda: old.errors.count("is not fired here while the schedules of version") == 2)
    miss_three_years(project)
    until(lambda: done(project) == 3, pause=0.05)
    assert sorted(project.effects()) == ["mark edited-12", "mark renamed-3", "mark same-1"]

    project.stop(new)
    until(lambda: "named" in timetable_in(project.shared()).lines, pause=0.05)
    miss_three_years(project)
    old.until(lambda: done(project) == 5 and "has its key" in old.errors)
    assert sorted(project.effects()[3:]) == ["mark edited-2", "mark named-3"]


@pytest.mark.skipif("not config.getoption('thorough')", reason="it starts servers of its own: add `--thorough`")
def test_servers_that_are_away_lose_no_time(fragile):
    fragile.install(program(job=1))
    worker = start(fragile, "worker")
    fragile.postgres.stop()
    worker.until(lambda: "`Desk.job` cannot fire for now, and will catch up: the store" in worker.errors)
    fragile.temporal.stop()
    fragile.postgres.start()
    worker.until(lambda: ") is back" in worker.errors)
    miss_three_years(fragile)
    worker.until(lambda: "will catch up: Temporal" in worker.errors)
    fragile.set("decline-job-1")
    fragile.temporal.start()
    worker.until(lambda: "event Desk-1 from the schedule of `job` failed: Declined" in worker.errors)
    assert fragile.effects() == ["mark job-1"] and len(fragile.rows(EventRow)) == 1
