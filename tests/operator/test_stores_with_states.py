"""Every later version must open what `with_states` holds, whole. Never write it again.

It has the same events of `main.kav` in SQLite's format 6 and as a `pg_dump` of format 5. Payment 1 to `VENDOR` is done.
Payment 2 has the turn, has changed a state, and is parked until a signal comes. Payment 3 is in line, and its signal is
kept. The mailbox has had `LETTER`, the webhook has had the delivery `first`, and a schedule is in force.
"""

import json
import re
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import httpx

from kavach.agents.stores.postgres import PostgresStore, schema_for
from kavach.agents.stores.rows import Update
from kavach.agents.stores.signals import Signal, Waiter
from kavach.agents.stores.sqlite import SqliteStore
from kavach.agents.stores.states import StateRow
from kavach.agents.stores.turns import Turn
from tests.backups.steps import back_up, done, lose_everything, restore, resume, running
from tests.cluster.conftest import project as cluster
from tests.durability.project import Project, until
from tests.mail.conftest import imap
from tests.mail.servers import message
from tests.serve import senders

__all__ = ["cluster", "imap"]

FIXTURE = Path(__file__).parent / "with_states"
VENDOR = "acme@example.com"
LETTER = b"From: billing@vendor.example\r\nSubject: first\r\nMessage-ID: <1@vendor.example>\r\n\r\nHello\r\n"
DEFINITIONS = [
    "SELECT concat_ws(' ', table_name, column_name, data_type) FROM information_schema.columns WHERE table_schema = %s",
    "SELECT indexdef FROM pg_indexes WHERE schemaname = %s",
    "SELECT concat_ws(' ', trigger_name, action_condition) FROM information_schema.triggers WHERE trigger_schema = %s",
    "SELECT proname || regexp_replace(prosrc, '--[^\\n]*', '', 'g') FROM pg_proc WHERE pronamespace = %s::regnamespace",
]


def install(project, as_dump):
    """Its signal is made new, since one is kept only for 30 days."""
    project.install("")
    shutil.copy(FIXTURE / "main.kav", project.folder / "src")
    if as_dump:
        project.database.run((FIXTURE / "store.sql").read_text() + f"DELETE FROM {schema_for('desk/Desk')}.versions")
    else:
        project.store.parent.mkdir(parents=True)
        shutil.copy(FIXTURE / "store.db", project.store)
    holder = project if as_dump else Project(project.launcher, project.folder)
    (kept,) = holder.rows(Signal)
    holder.change(Update(Signal, {"id": kept.id}, {"at": max(kept.at, time.time_ns() // 1_000_000)}))


def definitions_in_file(path):
    SqliteStore(path).close()
    with closing(sqlite3.connect(path)) as file:
        return set(file.execute("SELECT name, sql FROM sqlite_schema"))


def definitions_in_schema(store):
    found = [text for sql in DEFINITIONS for (text,) in store.run(sql, store.schema)]
    return {" ".join(text.replace(store.schema, "").split()) for text in found}


def counts(project):
    return {tuple(json.loads(row.key)): int(row.value) for row in project.rows(StateRow, state="counts")}


def serve(project, imap):
    project.env |= {"IMAP_URL": imap.url, "HOOK_SECRET": senders.SECRET}
    server = project.command("serve", "--port", "0")
    return server.until(lambda: "/hooks" in server.errors)


def deliver(server, id):
    url = re.search(r"http://127.0.0.1:\d+", server.errors)[0]
    return httpx.post(f"{url}/hooks/Desk/order", content="{}", headers=senders.standard("{}", id=id)).json()


def finish(project):
    with running(project):
        out = project.run("confirm,second,2", f"pay,{VENDOR},2", f"pay,{VENDOR},3").out
    assert sorted(out.splitlines()) == ["21.00 first,second", "31.50 first,second,third"]
    assert counts(project)["begun", VENDOR] == 3
    assert [row for table in (Signal, Waiter, Turn) for row in project.rows(table)] == []


def test_once_opened_it_has_the_tables_and_rules_of_a_new_store(project, in_cluster, tmp_path):
    """So none of those changes without a new format."""
    install(project, in_cluster)
    if in_cluster:
        old, new = map(definitions_in_schema, [project.shared(), PostgresStore.create(project.database, "new")])
    else:
        SqliteStore.create(fresh := str(tmp_path / "new.db"))
        old, new = map(definitions_in_file, [str(project.store), fresh])
    assert old == new


def test_its_events_finish_after_a_restore_and_can_be_erased(project, in_cluster):
    install(project, in_cluster)
    assert "`Desk.new_year` " in done(project, "events").err
    back_up(project)
    lose_everything(project)
    restore(project)
    resume(project)
    finish(project)
    assert "removed 2 keys of a state" in done(project, "erase", f"vendor={VENDOR}").out
    assert counts(project) == {("letter", "first"): 1, ("order", ""): 1}


def test_its_events_finish_in_a_cluster_that_it_is_moved_to(cluster):
    install(cluster, as_dump=False)
    done(cluster, "store", "migrate")
    finish(cluster)


def test_its_letter_and_its_delivery_are_known_again(launcher, tmp_path, imap):
    install(project := Project(launcher, tmp_path), as_dump=False)
    arrived = max(time.time(), project.rows(Waiter)[0].since / 1000) + 3600
    for letter in (LETTER, message("second")):
        imap.deliver(letter, arrived)
    server = serve(project, imap)
    try:
        assert deliver(server, "first")["is_new"] is False
        until(lambda: ("letter", "second") in counts(project), 0.02)
    finally:
        server.stop(signal.SIGTERM)
    assert counts(project) == {("begun", VENDOR): 2, ("letter", "first"): 1, ("letter", "second"): 1, ("order", ""): 1}
