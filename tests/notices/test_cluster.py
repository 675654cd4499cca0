"""Notices from the workers of a real cluster."""

import signal
from contextlib import closing

from kavach.agents.stores.rows import Notice
from tests.cluster import servers
from tests.cluster.project import ClusterProject
from tests.durability.project import until
from tests.notices.project import install, notice_of


def test_in_a_cluster_one_worker_sends_and_another_takes_over(launcher, tmp_path, hook, mail):
    project = ClusterProject(launcher, tmp_path, servers.shared_postgres(), servers.shared_temporal())
    install(project, f"{hook.address} {mail.address}", hook.address)
    mail.start()
    hook.status = 503
    with closing(project.database), project.live():  # whose worker has the turn, and is killed at the end
        variables, project.env = project.env, {"DATABASE_URL": project.env["DATABASE_URL"]}  # a sender needs no address
        request = project.start("acme-4711").request()
        project.env = variables
        until(lambda: mail.got and project.count("notices") == 1)
    with closing(project.database):
        hook.status, workers = 200, [project.command("worker") for _ in range(2)]
        try:
            until(lambda: all("Taking events" in worker.errors for worker in workers) and not project.rows(Notice))
            project.set("panic-b")
            project.run("b")
            until(lambda: len(hook.got) == 2)
            for worker in workers:
                worker.send(signal.SIGTERM)
            assert [worker.end().code for worker in workers] == [0, 0]
        finally:
            launcher.kill_all()
    assert mail.got == hook.got[:1] == [notice_of(request)]
    assert len(hook.got) == 2 and "Bank.pay may have happened" in hook.got[1] and "Desk-2: job has" in hook.got[1]
