"""What else a worker does while an event computes, or after `main` has returned."""

from tests.durability.project import desk


def test_an_event_that_only_computes_gives_way_to_the_others_and_to_a_stop(project):
    project.install(desk('const _ = try Bank.mark(id)\nwhile id == "spin" { }\nid'))
    worker = project.worker()
    project.start("spin").until(project.effects)
    assert project.run(*"abc").out == "a\nb\nc\n"
    assert (project.stop(worker)[0].code, project.state()) == (0, "queued")


def test_the_tasks_of_main_go_on_until_the_worker_stops(project):
    tasks = """
    const _ = spawn {
        while not fs.exists("go") { time.sleep(10.ms) }
        try fs.read_text("missing")
    }
    const _ = spawn { time.sleep(1.days) }
    for id in"""
    project.install(desk("id").replace("    for id in", tasks))
    worker = project.worker()
    project.set("go")
    worker.until(lambda: 'error in a task nobody waited for: NotFound(path: "missing")' in worker.errors)
    assert project.stop(worker)[0].code == 0
