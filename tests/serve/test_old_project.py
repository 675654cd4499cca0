"""Every later version must serve the project in `format_1`, with the tokens, store and timelines that 7265d10 left.

It had paid `ada` under the key `order-1`, and `bo` was waiting for finance. `store.sql` is the same from a cluster.
Never write them again.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from time import time_ns

import pytest

from kavach.agents.stores.database import Database
from kavach.agents.stores.postgres import schema_for
from tests.desk import eventually
from tests.serve.served import Project

OLD = Path(__file__).parent / "format_1"
TOKENS = {
    "shop": "kav_6EIJBD8hEZCs4F5cyisKDthuZPpeYtxgWnhAAHQ1-Fw",
    "ada": "kav_kULMnD0G0UOR8hiJaDypKlcF8vd9vFVVN61KphIiflM",
    "lee": "kav_ruB4cErcFnoosbqsxXwSTPxQn4UnFQcJCV9Gqjgv3_Y",
}


@pytest.fixture
def old(kavach, in_cluster):
    project, agents = Project(kavach, (OLD / "main.kav").read_text(), in_cluster), kavach.folder / "agents"
    shutil.rmtree(agents)
    kavach.write({"agents/.serve/tokens.db": (OLD / "tokens.db").read_bytes()})
    just_ended = f"events SET ended = {time_ns() // 1_000_000} WHERE id = 1"  # so that its result is still kept
    if in_cluster:
        with closing(Database((kavach.folder / ".env").read_text().strip().partition("=")[2])) as database:
            database.run((OLD / "store.sql").read_text())
            database.run(f"UPDATE {schema_for('desk/Desk')}.{just_ended}")
    else:
        kavach.write({f"agents/Desk/{name}": (OLD / name).read_bytes() for name in ("store.db", "timelines.db")})
        with closing(sqlite3.connect(agents / "Desk/store.db")) as store, store:
            store.execute(f"UPDATE {just_ended}")
    project.tokens = TOKENS | {"watcher": kavach("token", "new", "watcher", "--watch").out.strip()}
    return project


def test_tokens_keys_requests_and_timelines_are_all_there(old):
    def listed(who):
        with old.page(who) as page:
            return [event["name"] for event in page.get("events").json()["events"]]

    rights = [line.partition("  made")[0] for line in old.kavach("token", "list").out.splitlines()]
    assert rights == ["ada  approves as finance", "lee  approves as legal", "shop  sends", "watcher  watches"]
    with old.serving():
        assert old.get("/events/Desk-1").json()["result"] == "paid 5"
        assert old.send("pay", {"Idempotency-Key": "order-1"}, customer="ada", amount=5).json() == "paid 5"
        assert [listed(who) for who in ("watcher", "ada", "lee", "shop")] == [["Desk-2", "Desk-1"], ["Desk-2"], [], []]
        assert old.answer("Desk-2-1").status_code == 200
        assert old.end_of("/events/Desk-2")["result"] == "paid 600"
        with old.page("watcher") as page:

            def verdicts(id):
                steps = page.get(f"events/{id}").json()["steps"]
                return [step["verdict_kind"] for step in steps if "verdict_kind" in step]

            assert (verdicts("Desk-1"), eventually(lambda: verdicts("Desk-2"))) == (["allowed"], ["approved"])
    assert old.paid() == ["bo"]
