"""Backups that are taken while two agents are busy, on one machine and in a cluster."""

import signal
import zipfile
from contextlib import closing

from kavach.agents.stores.rows import SENT, Charge, Entry, EventRow
from kavach.agents.stores.sqlite import SqliteStore
from tests.backups.steps import back_up, lose_everything, restore, resume
from tests.cluster.project import ClusterProject
from tests.durability.project import AUDITED, until

PROGRAM = f"""
agent Billing {{
    {AUDITED}
    can Bank
    limit Bank.pay {{ count <= 1_000_000 per day }}
    on charge(id: String) -> String ! Error {{ try Bank.pay(id) }}
}}

agent Desk {{
    {AUDITED}
    can Billing
    limit Billing.charge {{ count <= 1_000_000 per day }}
    on job(id: String) -> String ! Error once by id {{ try Billing.charge(id) }}
}}

fn main() ! Error {{
    const desk = Desk.start(Billing: Billing.start(Bank: World()))
    for last in cli.args() {{
        const _ = [0, 1, 2, 3, 4, 5].parallel_map(lane => {{
            for n in 0..1_000_000 {{
                if fs.exists(last) {{ break }}
                const _ = desk.job("{{lane}}-{{n}}") catch e => panic("{{e}}")
            }}
            0
        }})
    }}
}}
"""


def stores_in(project, name):
    with zipfile.ZipFile(project.folder / name) as backup:
        for member in [member for member in backup.namelist() if member.endswith("store.db")]:
            with closing(SqliteStore(backup.extract(member, project.folder / f"{name}.parts"))) as store:
                yield {table: store.find(table) for table in (EventRow, Entry, Charge)}


def test_each_backup_has_both_agents_at_one_instant_and_a_restore_pays_nothing_again(project):
    project.install(PROGRAM)
    workers = [project.command("worker")] if isinstance(project, ClusterProject) else []
    run, names = project.start("stop"), [f"{n}.backup" for n in range(2 if workers else 4)]
    for name in names:
        paid = len(project.effects())
        run.until(lambda paid=paid: len(project.effects()) >= paid + 6)
        back_up(project, name)
    assert "stop it" in project.do("store", "restore", names[0]).err
    project.set("stop")
    assert run.end().code == 0
    for worker in workers:
        worker.stop(signal.SIGTERM)

    for name in names:
        billing, desk = stores_in(project, name)
        sends, payments = [sum(charge.calls for charge in each[Charge]) for each in (desk, billing)]
        open_sends = {SENT + entry.call_key for entry in desk[Entry] if entry.state == "started"}
        assert sends - len(open_sends) <= payments <= sends and payments > 0
        assert {row.once for row in billing[EventRow] if row.ended is None} <= open_sends

    effects = project.effects()
    lose_everything(project)
    restore(project, names[-1])
    for agent in ("Desk", "Billing"):
        resume(project, agent)
    project.unset("stop")
    if workers:
        project.command("worker")
    project.start("stop")
    until(lambda: len(project.waiting()) >= 6, 0.05)
    assert {request.agent for request in project.waiting()} == {"Billing"} and project.effects() == effects
