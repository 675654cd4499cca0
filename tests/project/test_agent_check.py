from kavach.interp.tasks.tasks import sleep
from kavach.project import agent_check


def test_one_pause_of_the_process_does_not_fail_the_check(kavach, monkeypatch):
    pauses = [60, 0]
    monkeypatch.setattr(agent_check, "TIME_LIMIT_MS", 500)
    monkeypatch.setattr(agent_check, "model_problem", lambda model: sleep(pauses.pop(0)))
    kavach.write({"main.kav": 'agent Paused {\n    model Model(name: "m")\n    can Ai\n}\n'})
    assert (kavach("check", "main.kav").code, pauses) == (0, [])
