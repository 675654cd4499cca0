"""A client is not kept waiting for a signal, a turn or a long sleep."""

from tests.serve.served import Project

PROGRAM = """
use std.agents
use std.time

agent Desk {
    can Clock
    on ask(key: String) -> String? in turn by key { agents.wait_for(key, within: 3.days) }
    on tell(key: String, text: String) { agents.signal(key, text) }
    on nap(ms: Int) -> Int in turn by 1 / ms {
        time.sleep(ms.ms)
        ms
    }
}

fn main() { agents.serve(Desk.start()) }
"""


def test_each_gets_202_and_those_in_line_fill_no_place(kavach, in_cluster):
    with Project(kavach, PROGRAM, in_cluster).serving("--max-events", "3") as desk:
        asks = [desk.send("ask", key="a") for _ in range(4)]
        assert [(reply.status_code, reply.json()["state"]) for reply in asks] == [(202, "waiting")] * 4
        for text in "pq":
            assert desk.send("tell", key="a", text=text).status_code == 200
        assert [desk.end_of(reply.headers["location"])["result"] for reply in asks[:2]] == ["p", "q"]
        assert [desk.send("nap", ms=ms).status_code for ms in (0, 20, 60_000)] == [422, 200, 202]
