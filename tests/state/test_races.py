"""Changes of a state happen exactly once, whatever is killed, and no effect follows from one that is not safe."""

import json
from contextlib import closing

import pytest

from kavach.agents.stores.rows import EventRow
from kavach.agents.stores.states import StateRow
from tests.cluster import servers
from tests.cluster.project import ClusterProject
from tests.durability.project import AUDITED, Project, until

COUNTER = """
agent Desk {
    can Bank, Console
    state counts: [String: Int]
    on job(id: Int) -> [Int] ! Error ONCE { BODY }
}

fn main() ! Error {
    const desk = Desk.start(Bank: World())
    const ids = (0..try Int(cli.args().first() ?? "0")).to_list()
    print((try ids.parallel_map(id => try desk.job(id), max: 25)).flat_map(each => each).sort())
}
"""
ADD = 'counts.update("a", n => (n ?? 0) + 1)'


def counter(body, once="once by id"):
    return COUNTER.replace("BODY", body).replace("ONCE", once)


def count(project):
    return sum(int(row.value) for row in project.rows(StateRow))


@pytest.fixture
def project(launcher, tmp_path):
    yield Project(launcher, tmp_path)
    launcher.kill_all()


def test_a_thousand_racing_updates_are_exact_through_kills(project):
    project.install(counter(f"(0..2).parallel_map(_ => [{ADD}, {ADD}]).flat_map(each => each)"))
    counts = []
    for kill_at in (12, 13, 12, 13):
        assert project.run("250", kill_at=kill_at).code == -9
        counts.append(count(project))
    assert 0 < counts[-1] < 1000
    assert project.run("250") == (0, f"{list(range(1, 1001))}\n", "")
    assert count(project) == 1000


def test_a_thousand_racing_updates_are_exact_on_three_workers_of_which_one_is_killed(launcher, tmp_path):
    project = ClusterProject(launcher, tmp_path, servers.shared_postgres(), servers.shared_temporal())
    body = f'const _ = try Bank.mark("start")\nconst got = (0..40).map(_ => {ADD})\nconst _ = try Bank.mark("end")\ngot'
    with closing(project.database):
        try:
            project.install(counter(body).replace("can Bank", f"{AUDITED}\ncan Bank"))
            project.set("hold-start")
            project.set("hold-end")
            workers = [project.worker("--max-events", "10") for _ in range(3)]
            sender = project.start("25").until(lambda: project.effects().count("mark start") >= 25)
            project.unset("hold-start")
            until(lambda: count(project) >= 200)
            workers[0].stop()
            project.unset("hold-end")
            assert sender.end()[:2] == (0, f"{list(range(1, 1001))}\n")
            assert (count(project), project.count("leases WHERE fence > 1") > 0) == (1000, True)
            logged = [int(entry["result"]) for entry in project.audit() if entry["call"] == "state.counts.update"]
            assert sorted(logged) == list(range(1, 1001))
        finally:
            launcher.kill_all()


@pytest.mark.parametrize("settings", ["", "settings AgentSettings(journal: false)"])
def test_what_is_printed_or_paid_before_a_kill_follows_from_stored_changes(launcher, tmp_path, settings):
    body = f'print({ADD})\nconst _ = try Bank.mark("{{{ADD}}}")\n[{ADD}]'
    for kill_at in range(0, 100, 2):  # just before each commit
        project = Project(launcher, tmp_path / str(kill_at))
        project.install(counter(body, once="").replace("can Bank", f"{settings}\ncan Bank"))
        code, out, _ = project.run("1", kill_at=kill_at)
        told = [line.strip("[]") for line in out.split()] + [effect.split()[1] for effect in project.effects()]
        assert max(map(int, told), default=0) <= count(project)
        if code == 0:
            break
        if not settings and "[3]" not in out:
            assert (project.do("run", "--resume", "--", "1").code, count(project)) == (0, 3)
    assert (code, out) == (0, "1\n[3]\n")


def test_each_change_and_signal_is_in_the_audit_log_once_wherever_the_run_is_killed(launcher, tmp_path, request):
    body = f'counts.set("b", 7)\nconst n = {ADD}\nagents.signal("go", n)\ncounts.remove("b")\n[counts.get("a") ?? 0]'
    for kill_at in range(2, 100) if request.config.getoption("thorough") else (8, 9):  # before and after a commit
        project = Project(launcher, tmp_path / str(kill_at))
        project.install(counter(body).replace("can Bank", f"{AUDITED}\ncan Bank"))
        if is_killed := project.run("1", kill_at=kill_at).code:
            assert project.run("1").out == "[1]\n"
        assert [(entry["shown"], entry["result"]) for entry in project.audit()] == [
            ('state.counts.set(key: "b", value: 7)', "done"),
            ('state.counts.update(key: "a")', "1"),
            ('agents.signal(key: "go", value: 1)', "done"),
            ('state.counts.remove(key: "b")', "done"),
        ]
        if not is_killed:
            break


def test_a_change_is_an_effect_so_the_send_of_a_main_that_did_not_finish_is_not_repeated(project):
    program = counter(f"[{ADD}]", once="")
    project.install(program.replace(".sort())", '.sort())\nconst _ = try act("end", "a", none)'))
    project.cut_off("end a", "1")
    assert (project.do("run", "--resume", "--", "1").out, count(project)) == ("[1]\n", 1)


def test_no_result_is_given_that_follows_from_a_change_which_cannot_be_stored(project):
    project.install(counter(f'counts.set("x".repeat(90_000), 0)\n[{ADD}]'))
    project.run()
    code, out, err = project.run("1", largest_file=100 * 1024)
    assert (code, out, count(project)) == (1, "", 0)
    assert "the store agents/Desk/store.db can't be written" in err
    assert project.run("1")[:2] == (0, "[1]\n")


def test_a_parked_event_and_its_trial_get_what_it_read_and_change_nothing_again(project):
    body = f'const (before, after) = (counts.get("a") ?? 0, {ADD})\nconst _ = try Bank.pay("a")\n[before, after]'
    program = counter(body).replace("    state", '    approve Bank.pay by "finance"\n    state')
    project.install(program)
    request = (run := project.start("1")).request()
    until(lambda: project.rows(EventRow)[0].parked_until)
    run.stop()
    for key in "ba":
        code, _, err = project.do("state", "set", "Desk.counts", key, "50")
        assert (code, "event Desk-1 has read the old value" in err) == (0, key == "a")
    project.install(program.replace("+ 1)", "+ 100)"))
    stored = project.rows(StateRow)
    assert [each["fate"] for each in json.loads(project.do("events", "check", "--format", "json").out)] == ["new"]
    project.answer(request)
    assert (project.run("1").out, project.rows(StateRow)) == ("[0, 1]\n", stored)


def test_a_failed_event_that_is_sent_again_repeats_no_change(project):
    project.install(counter(f'const first = {ADD}\nconst _ = try Bank.pay("a")\n[first, {ADD}]'))
    project.set("decline-a")
    assert (project.run("1").code, count(project)) == (1, 1)
    project.unset("decline-a")
    assert project.run("1").out == "[1, 2]\n"
