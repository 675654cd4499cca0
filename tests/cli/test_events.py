"""`kavach events`."""

from tests.desk import eventually, output, paid, program, project, running

SEND = 'Pay.send(to: "ada", amount: 400)'
PANICS = "const receipt = try Pay.send(to, amount)\n[receipt][amount]"


def listed(kavach):
    return [line for line in kavach("events").out.splitlines() if not line.startswith("  began")]


def test_a_running_event_is_left_alone_and_a_killed_one_is_in_doubt(kavach):
    project(kavach, rules="")
    kavach.write({"stall": ""})
    event = '  event     Desk.pay(to: "ada", amount: 400)'
    with running(kavach):
        eventually(lambda: paid(kavach))
        assert listed(kavach) == ["Desk-1 is running", event]
        for action in ("drop", "retry"):
            code, _, err = kavach("events", action, "Desk-1")
            assert (code, err.splitlines()[0]) == (1, "error: a live process is running event `Desk-1`")
    why = "  why       its process ended first; it goes on when the agent next starts"
    assert listed(kavach) == ["Desk-1 is unfinished", event, why, f"  in doubt  {SEND}"]
    with running(kavach) as child:
        child.stderr.readline()
        assert listed(kavach)[2:] == ["  waits     for operator to answer Desk-1-1", f"  in doubt  {SEND}"]
    assert kavach("events", "drop", "Desk-1").out.splitlines()[1:] == [f"in doubt, and may have happened: {SEND}"]
    assert kavach("events") == (0, "", "No event is unfinished.\n")
    assert kavach("approvals").out == ""


def test_a_set_aside_event_waits_for_a_retry(kavach):
    project(kavach, rules="", body=PANICS)
    kavach("run")
    project(kavach, "", rules="", body=PANICS)
    for _ in range(3):
        err = kavach("run").err
    assert "`kavach events retry Desk-1`" in err
    state, _, why = listed(kavach)
    assert state == "Desk-1 is set aside after 3 tries"
    assert "panicked: " in why
    project(kavach, rules="")
    assert "set aside" in kavach("run").out
    assert kavach("events", "retry", "Desk-1").code == 0
    assert kavach("run") == (0, "paid 400\n", "")
    assert (paid(kavach), listed(kavach)) == ([400], [])


def test_an_event_that_has_stopped_can_be_dropped_beside_a_live_process(kavach):
    project(kavach, 'pay(desk, "ada", 400)\nwhile fs.exists("stay") { time.sleep(10.ms) }', rules="", body=PANICS)
    kavach.write({"stay": ""})
    with running(kavach) as child:
        assert "panicked" in child.stdout.readline()
        assert kavach("events", "drop", "Desk-1") == (0, 'dropped Desk-1: Desk.pay(to: "ada", amount: 400)\n', "")
        (kavach.folder / "stay").unlink()
        output(child)
    assert listed(kavach) == []


def test_a_forgotten_key_runs_again(kavach):
    project(kavach, 'pay(desk, "ada", 4)\npay(desk, "bo", 5)', once="once by to")
    kavach("run")
    assert kavach("events", "forget", "ada").out == 'forgot the key "ada": Desk.pay(to: "ada", amount: 4)\n'
    assert kavach("events", "forget", "ada") == (1, "", "error: no event has the key ada\n")
    kavach("run")
    assert paid(kavach) == [4, 5, 4]


def test_the_key_of_an_unfinished_event_is_not_forgotten(kavach):
    project(kavach, rules="", body=PANICS, once="once by amount")
    kavach("run")
    code, _, err = kavach("events", "forget", "400")
    assert code == 1
    assert "`kavach events drop Desk-1`" in err


def test_a_key_of_two_handlers_needs_one_named(kavach):
    other = "on note(id: Int) once by id {}"
    source = program('pay(desk, "ada", 7)\ntry desk.note(7)', other, 'folder: "kept"', once="once by amount")
    assert kavach.run(source).code == 0
    assert "add `--of Desk.note` or `--of Desk.pay`" in kavach("events", "forget", "7", "main.kav").err
    assert (
        kavach("events", "forget", "7", "--of", "Desk.note", "main.kav").out == "forgot the key 7: Desk.note(id: 7)\n"
    )
    kavach("run", "main.kav")
    assert paid(kavach) == [7]
