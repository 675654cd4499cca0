"""Two servers and three workers make one event of each delivery."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx

from kavach.agents.stores.database import Database
from kavach.agents.stores.rows import EventRow
from tests.durability.project import AUDITED, until
from tests.serve.senders import PAYING, push, serving


def test_racing_deliveries_a_killed_server_and_a_database_that_is_away(project, request):
    project.install(PAYING.replace("can Bank", f"{AUDITED}\n can Bank"))
    ids = [f"d{number}" for number in range(300 if request.config.getoption("thorough") else 12)]
    workers = [project.worker() for _ in range(3)]
    (first, one), (_, other) = serving(project), serving(project)
    with httpx.Client(timeout=60) as client, ThreadPoolExecutor(8) as pool:
        sends = [(url, id, f"{id} {turn}") for id in ids for turn, url in enumerate([one, other, one, other])]
        replies = [reply.json() for reply in pool.map(lambda send: push(client, *send), sends)]
        first.stop()
        assert len({reply["id"] for reply in replies}) == sum(reply["is_new"] for reply in replies) == len(ids)
        for done in range(len(ids)):  # only a hang uses the patience up
            until(lambda done=done: len(project.effects()) > done, 0.02)
        until(lambda: not project.unended(), 0.1)
        assert sorted(project.effects()) == sorted(f"mark {id}" for id in ids)

        name = project.env["DATABASE_URL"].rpartition("/")[2].partition("?")[0]
        with closing(Database(project.postgres.address())) as admin:
            admin.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            admin.run(f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '{name}'")
            assert push(client, other, "late").status_code == 503
            admin.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        until(lambda: push(client, other, "late").status_code == 202, 0.1)
        assert not push(client, other, ids[0], "new").json()["is_new"]
    until(lambda: "mark late" in project.effects())
    project.stop(*workers)
    assert len(project.rows(EventRow)) == len(project.effects()) == len(ids) + 1
    assert {entry["sender"] for entry in project.audit()} == {"webhook:push"}
