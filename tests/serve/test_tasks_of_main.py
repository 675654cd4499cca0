"""The tasks that `main` spawns go on beside the server."""

from tests.desk import eventually
from tests.serve.served import PROGRAM, Project


def spawning(kavach, tasks, in_cluster=False):
    helper = "fn wait_for(file: String) { while not fs.exists(file) { time.sleep(10.ms) } }\n"
    main = f'fn main() {{\nconst desk = Desk.start(Payments: Bank(file: "bank.txt"))\n{tasks}\nagents.serve(desk)\n}}'
    return Project(kavach, PROGRAM.partition("fn main()")[0] + helper + main, in_cluster)


def test_a_task_of_main_sends_while_the_server_runs_and_stops_with_it(kavach, in_cluster):
    tasks = 'const _ = spawn {\nwait_for("go")\ntry desk.pay("nightly", 1)\n}\nconst _ = spawn wait_for("never")'
    with spawning(kavach, tasks, in_cluster).serving() as desk:
        (kavach.folder / "go").touch()
        runs = 1 + in_cluster  # a worker runs `main` too
        eventually(lambda: len(desk.paid()) >= runs)
        assert desk.paid() == ["nightly"] * runs
        desk.child.terminate()
        assert desk.child.wait(60) == 0
    assert "error" not in (kavach.folder / "serve.log").read_text()


def test_its_failure_is_reported_at_once_and_the_server_goes_on(kavach):
    tasks = """
        const _ = spawn desk.refuse("early")
        time.sleep(1.ms)
        const _ = spawn {
            wait_for("go")
            try desk.refuse("late")
        }
    """
    log, report = kavach.folder / "serve.log", "error in a task nobody waited for: "
    with spawning(kavach, tasks).serving() as desk:
        eventually(lambda: f"{report}early (spawned at " in log.read_text())
        (kavach.folder / "go").touch()
        eventually(lambda: f"{report}late (spawned at " in log.read_text())
        assert desk.send("pay", customer="a", amount=1).json() == "paid 1"
        desk.child.terminate()
        assert desk.child.wait(60) == 0
    assert log.read_text().count(report) == 2
