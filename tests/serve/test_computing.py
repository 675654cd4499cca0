"""A handler that only computes holds up neither the server, nor other events, nor a stop."""

import signal

from tests.desk import eventually
from tests.serve.served import ASYNC, Project

PROGRAM = """
use std.agents
use std.fs

agent Desk {
    can Fs.write
    on ping() -> Int { 1 }
    on spin() ! Error {
        try fs.append_text("bank.txt", "spinning\\n")
        while true { }
    }
}

fn main() { agents.serve(Desk.start()) }
"""


def test_the_server_answers_and_stops_cleanly(kavach, in_cluster):
    project = Project(kavach, PROGRAM, in_cluster)
    with project.serving():
        assert project.send("spin", ASYNC).status_code == 202
        eventually(project.paid)
        assert project.http.get("/healthz").status_code == 200
        assert project.send("ping").status_code == 200
        project.child.send_signal(signal.SIGTERM)
        assert project.child.wait(60) == 0
    assert "is unfinished" in kavach("events").out
