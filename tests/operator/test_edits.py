"""Edits of a program, and `kavach store rename` and `forget`. Each test runs on one machine and in a cluster."""

from kavach.agents.stores.rows import Holder, Setting
from tests.durability.project import desk, until
from tests.edits.project import commands, edit, edited

PAY = 'Bank.pay(id) catch "refused"'
LIMITED = desk(PAY, "can Bank\nlimit Bank.pay { count <= 2 per hour by id.len() }", "once by id")


def worker(project, in_cluster):
    """Of whatever agent the program has."""
    if in_cluster:
        run = project.command("worker")
        return run.until(lambda: "Taking events of" in run.errors)
    return None


def run(project, in_cluster, *ids):
    working = worker(project, in_cluster)
    out = project.run(*ids).out.splitlines()
    if working:
        project.stop(working)
    return out


def follow(project, action):
    code, _, err = project.run()
    assert code == 1
    assert project.do(*commands(err)[action])[::2] == (0, "")


def identities(project):
    return [row.value for row in project.rows(Setting, name="identity")]


def test_a_renamed_agent_and_handler_keep_their_totals_keys_and_waiting_events(project, in_cluster):
    waiting = edited(LIMITED, ("can Bank", 'can Bank\napprove Bank.pay when id == "b" by "finance"'))
    project.install(waiting)
    working = worker(project, in_cluster)
    sender = project.start("a", "b")
    request, before = sender.request(), identities(project)
    sender.stop()
    project.install(edited(waiting, ("Desk", "Refunds"), ("job", "claim"), ("per hour", "per week")))
    if working:
        until(lambda: project.state(2) == "waiting")
        assert "a worker is running `desk/Desk`" in project.do("store", "rename", "Desk", "Refunds").err
        project.stop(working)
    follow(project, "rename")
    follow(project, "rename")
    assert project.do("approve", request.id, "--as", "olga").code == 0
    assert run(project, in_cluster, "a", "b", "c") == ["r-a", "r-b", "refused"]
    assert (project.effects(), identities(project)) == (["pay a", "pay b"], before)


def test_an_event_of_a_renamed_agent_keeps_its_turn_in_a_conversation(project, in_cluster):
    project.install(LIMITED)
    run(project, in_cluster, "a")
    project.change(Holder("Desk-1 0/talk1", "ours", 1))
    project.install(edited(LIMITED, ("Desk", "Refunds")))
    follow(project, "rename")
    assert project.rows(Holder) == [Holder("Refunds-1 0/talk1", "ours", 1)]


def test_a_dropped_event_has_the_same_call_keys_under_new_names(project, in_cluster):
    source = desk(
        "const _ = try Bank.mark(id)\ntry Bank.pay(id)", 'can Bank\napprove Bank.pay by "finance"', "once by id"
    )
    project.install(source)
    for edits in ([("job", "claim"), ("mark", "flag")], None):
        working = worker(project, in_cluster)
        request = (sender := project.start("a")).request()
        sender.stop()
        if working:
            project.stop(working)
        if edits:
            assert project.do("events", "drop", f"Desk-{request.event}").code == 0
            edit(project, *edits)
            follow(project, "rename")
            follow(project, "rename")
    [first, second] = [key for _, _, key in project.ledger()]
    assert first == second


def test_a_forgotten_handler_and_agent_start_afresh(project, in_cluster):
    project.install(LIMITED)
    run(project, in_cluster, "a")
    project.install(edited(LIMITED, ("job", "claim")))
    follow(project, "forget")
    assert run(project, in_cluster, "a", "b") == ["r-a", "refused"]
    project.install(edited(LIMITED, ("job", "claim"), ("Desk", "Refunds")))
    follow(project, "forget")
    assert run(project, in_cluster, "b") == ["r-b"]
    assert len(identities(project)) == 1


def test_an_unfinished_event_keeps_its_own_total_through_a_wider_target_and_a_rename(project, in_cluster):
    body = 'const _ = try Bank.pay(id)\nconst _ = try Bank.mark(id)\nBank.bonus(id) catch "refused"'
    rules = 'can Bank\nlimit Bank.pay { count <= 2 per event by event.id }\napprove Bank.mark by "finance"'
    project.install(source := desk(body, rules, "once by id"))
    working = worker(project, in_cluster)
    request = (sender := project.start("a")).request()
    sender.stop()
    if working:
        project.stop(working)
    project.install(edited(source, ("limit Bank.pay", "limit Bank"), ("id", "name")))
    project.answer(request)
    assert run(project, in_cluster, "a") == ["refused"]
    assert project.effects() == ["pay a", "mark a"]
