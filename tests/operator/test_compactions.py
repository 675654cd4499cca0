"""A conversation's compactions through a crash, an erasure, a restore and a move.

Every later version must open what `with_compactions` holds, whole. Never write it again. It has the same conversation
of `main.kav` in SQLite's format 8 and as a `pg_dump` of format 7. Turns 0 to 11 have ended, with two summaries. The
process died in turn 12, after its summary and before its answer.
"""

import shutil
from pathlib import Path

import pytest

from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.stores.rows import CompactionRow, MessageRow
from kavach.agents.stores.sqlite import SqliteStore
from tests.ai.fake_server import FakeServer, says
from tests.assistant.talking import CHAT, Model, turns
from tests.backups.steps import back_up, done, lose_everything, restore, resume, running
from tests.cluster.conftest import project as cluster
from tests.durability.project import AUDITED, until
from tests.operator.test_erase import kept
from tests.operator.test_stores_with_briefs import install
from tests.operator.test_stores_with_states import definitions_in_file, definitions_in_schema

__all__ = ["cluster"]

FIXTURE = Path(__file__).parent / "with_compactions"
ADA = "ada@example.com"
alone = pytest.mark.parametrize("in_cluster", [False], ids=["local"], scope="session")


@pytest.fixture
def model():
    with FakeServer(model := Model()) as server:
        model.env = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        yield model


def install_fixture(project, as_dump, model):
    install(project, as_dump, FIXTURE)
    shutil.copy(FIXTURE / "main.kav", project.folder / "src")
    project.env |= model.env


def test_a_turn_that_died_after_its_summary_goes_on_without_another(project, in_cluster, model, tmp_path):
    install_fixture(project, in_cluster, model)
    if in_cluster:
        old, new = map(definitions_in_schema, [project.shared(), PostgresStore.create(project.database, "new")])
    else:
        SqliteStore.create(fresh := str(tmp_path / "new.db"))
        old, new = map(definitions_in_file, [str(project.store), fresh])
    assert old == new
    with running(project):
        assert project.run(*turns([13], size=1)).out == "ok\n"
        until(lambda: not project.unended())
    assert not model.summed_up and len(model.bodies) == 2 and "From turn 0 to turn" in model.last
    assert (len(project.rows(MessageRow)), len(project.rows(CompactionRow))) == (28, 3)


def test_they_outlast_a_move_and_a_restore(cluster, model):
    install_fixture(cluster, False, model)
    done(cluster, "store", "migrate")
    cluster.store.with_name("store.db.retired").unlink()
    back_up(cluster)
    lose_everything(cluster)
    restore(cluster)
    assert [row.position for row in cluster.rows(CompactionRow)] == [12, 18]


@alone
def test_a_restore_takes_back_those_of_later_turns(project, model):
    project.install(CHAT)
    project.env |= model.env
    project.run(*turns(range(6), size=400))
    before = project.rows(CompactionRow)
    back_up(project)
    project.run(*turns(range(6, 9), size=400))
    assert len(project.rows(CompactionRow)) > len(before) > 0
    restore(project)
    resume(project)
    assert project.rows(CompactionRow) == before


@alone
@pytest.mark.parametrize(
    ("mail", "turn"), [("bo@example.com", 6), (ADA, 6), ("bo@example.com", 9)], ids=["mentioned", "hers", "recent"]
)
def test_an_erasure_removes_each_later_summary_and_a_running_agent_forgets_the_words(project, model, mail, turn):
    wait = 'if send == "wait" { while not fs.exists("go") { time.sleep(10.ms) }\ncontinue }\nconst words'
    project.install(CHAT.replace("const words", wait).replace("can Ai", f"{AUDITED}\ncan Ai"))
    project.env |= model.env
    model.instead[2] = says("From turn 0 to turn 6, at Elm Street.")
    sends = [*turns(range(9), size=400), *turns([9, 10], size=1), "wait", *turns([11], size=1)]
    sends[turn] = sends[turn].replace("bo@example.com", mail) + f" {ADA}"
    with running(project):
        run = project.start(*sends).until(lambda: len(project.rows(MessageRow)) == 22 and not project.unended())
        compactions, asked = project.rows(CompactionRow), len(model.bodies)
        assert "Elm Street" in model.last and len(compactions) == 2
        project.do("erase", f"mail={ADA}")
        assert project.rows(CompactionRow) == compactions[: 1 if turn == 6 else 2]
        project.set("go")
        assert run.end().out == "ok\n" * 12
    sent = str(model.bodies[asked:])
    assert ("Elm Street" in sent + kept(project)) == (turn == 9) and ADA not in sent + kept(project)
    assert ("turn 6 x" in sent + kept(project)) == (mail != ADA)


def test_an_erasure_leaves_a_failed_event_to_be_resent_unless_it_wrote_a_summary(project, in_cluster, model):
    program = CHAT.replace("String ! Error {", "String ! Error once by text {").replace("can Ai", "can Ai, Fs.read")
    project.install(program.replace('"room")).output', '"room")).output + (try fs.read_text("{text.len()}"))'))
    project.env |= model.env
    model.instead[1] = says("At Elm Street.")
    (project.folder / "407").write_text("")  # a turn of any other length fails after its answer
    summing_up, later = [*turns([5], size=401), *turns([6], size=1)]
    speaker = ADA if in_cluster else "bo@example.com"  # so that a turn is removed, or only blanked
    with running(project):
        project.run(f"3000,{speaker},{ADA} {'x' * 391}", *turns(range(1, 5), size=400), summing_up, later)
        assert [row.position for row in project.rows(CompactionRow)] == [12] and "Elm Street" in kept(project)
        assert "summarised those messages: Desk-6\n" in project.do("erase", f"mail={ADA}").out
        assert "Elm Street" not in kept(project)

        (project.folder / "8").write_text("!")
        asked = len(model.bodies)
        first, second = project.run(summing_up, later).out.splitlines()
    assert "it had summarised messages that have been erased" in first and second == "ok!"
    assert len(model.bodies) == asked and not project.unended()
