"""The model against three workers of a cluster, one of which is killed on the way."""

import json
from random import Random

from tests.cluster.conftest import project
from tests.durability.project import until
from tests.history_model.jobs import Timing, jobs_of, rivals
from tests.history_model.model import Model

__all__ = ["project"]

TIMING = Timing(long=3_600_000, short=3_600_000, beat=100, pause=100, spread=500)  # no call grows old
# A payment takes a while to be recorded, in which another worker would not see it if it did not have to wait.
SLOW_RECORD = """
    CREATE FUNCTION @.slowly() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.3); RETURN NEW; END $$;
    CREATE TRIGGER slowly AFTER INSERT ON @.past_calls FOR EACH ROW
        WHEN (starts_with(NEW.history, 'Bank.pay') AND NEW.result = '') EXECUTE FUNCTION @.slowly()"""


def test_earlier_and_tried_agree_with_the_model(project):
    chance, diary = Random(7), project.folder / "diary.txt"
    jobs = rivals(6) + jobs_of(chance, 7, 2, TIMING)
    project.install("", heartbeat=2)
    (project.folder / "src" / "main.kav").write_text(TIMING.program)
    workers = [project.command("worker", "--max-events", "3") for _ in range(3)]
    until(lambda: all("Taking events of Desk" in worker.errors for worker in workers))
    project.shared().run(SLOW_RECORD)
    diary.touch()
    sender = project.start(*map(json.dumps, jobs))

    def note(word):
        with open(diary, "a") as file:
            file.write(f"0 {word} -\n")

    def answer_until(condition):
        def answer():
            for request in project.waiting():
                project.answer(request, chance.choice(["approved", "approved", "denied"]))
            return condition()

        until(answer, 0.1)

    for share in (0.25, 0.5):  # of the calls; each step has its own patience
        calls = share * sum(len(lane) for job in jobs for lane in job["lanes"])
        answer_until(lambda calls=calls: diary.read_text().count(" asked ") >= calls)
    note("killing")
    max(workers, key=lambda worker: worker.errors.count(" sees ")).stop()
    note("killed")
    workers.append(project.worker("--max-events", "3"))
    answer_until(lambda: sender.has_ended)

    assert sorted(sender.output.split()) == sorted(job["id"] for job in jobs)
    model = Model(jobs, TIMING, diary.read_text(), "".join(worker.errors for worker in workers))
    assert model.breaches == []
    assert sum(" sees " in worker.errors for worker in workers) >= 3
    assert all(
        model.counts[f"items of `{word}`, {scope}"] for word in ("earlier", "tried") for scope in ("event", "long")
    )
