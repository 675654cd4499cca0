"""Five deploys while events wait at each kind of step. None needs an operator, and no call is made twice."""

import json
import signal

from kavach.agents.stores.rows import ApprovalRow, Entry, EventRow, Source, Update
from kavach.cache import digest
from tests.ai.fake_server import FakeServer, anthropic_reply
from tests.durability.project import until

FIRST = """
type Bill { id: String, amount: Int }

capability Books {
    fn post(bill: Bill) -> String ! BankError
}

type Ledger: Books {
    fn post(self, bill: Bill) -> String ! BankError { try act("post", bill.id, none) }
}

agent Clerk {
    can Books
    approve Books.post when bill.amount > 100 by "finance"
    on file(bill: Bill) -> Bill ! Error {
        const _ = try Books.post(bill)
        bill
    }
}

fn settle(bill: Bill) -> String ! Error { try Books.post(bill) }

agent Desk {
    can Ai, Bank, Books, Clerk, Clock
    approve Books.post when bill.amount > 100 by "finance"
    approve Bank.bonus by "finance"

    on job(kind: String, bill: Bill) -> String ! Error once by bill.id {
        const id = bill.id
        const _ = try Bank.mark("{id}.first")
        const _ = try Bank.pay("{id}.second")
        match kind {
            "approval" => try Books.post(bill)
            "timer" => {
                time.sleep(1.hours)
                try Books.post(bill with { amount: 1 })
            }
            "deadline" => try (spawn settle(bill) within 2.hours).wait()
            "agent" => (try Clerk.file(bill)).id
            "doubt" => Bank.pay(id) catch _ => try Bank.pay(id)
            _ => try ask<String>("Reward {id}", tools: [Bank.bonus], conversation: "{bill.amount}")
        }
    }
}

fn send(desk: Desk, kind: String, wave: Int) {
    if kind == "turn" { while not fs.exists("talking-{wave}") { time.sleep(10.ms) } }
    print(desk.job(kind, Bill(id: "{kind}{wave}", amount: 500 + wave)) catch e => "failed: {e}")
}

fn main() ! Error {
    const desk = Desk.start(Bank: World(), Books: Ledger(), Clerk: Clerk.start(Books: Ledger()))
    let tasks = []
    for wave in cli.args() {
        for kind in ["approval", "timer", "deadline", "agent", "doubt", "tools", "turn"] {
            tasks.push(spawn send(desk, kind, wave.len()))
        }
    }
    for task in tasks { try task.wait() }
}
"""
KINDS = ("approval", "timer", "deadline", "agent", "doubt", "tools", "turn")
DEPLOYS = {
    "prompt": ("Reward {id}", "Please reward {id}"),
    "fields": ("{ id: String, amount", '{ note: String = "", id: String, amount'),
    "order": (
        'const _ = try Bank.mark("{id}.first")\n        const _ = try Bank.pay("{id}.second")',
        'const _ = try Bank.pay("{id}.second")\n        const _ = try Bank.mark("{id}.first")',
    ),
    "rule": ("approve Bank.bonus", "limit Books.post { bill.note.len() + bill.amount < 600 }\napprove Bank.bonus"),
    "handler": ("    on job(", "    on ping() -> Int { 1 }\n    on job("),
}


async def model(exchange):
    """Gives a bonus for the id in the prompt."""
    last = exchange.json["messages"][-1]["content"]
    if isinstance(last, list) and last[0]["type"] == "tool_result":
        return exchange.send(200, anthropic_reply("rewarded"))
    id = (last if isinstance(last, str) else last[-1]["text"]).split()[-1]
    call = {"type": "tool_use", "id": f"t-{id}", "name": "Bank_bonus", "input": {"id": id}}
    exchange.send(200, anthropic_reply("", "tool_use") | {"content": [call]})


def send(project, waves):
    """Leaves an event of each wave waiting at each kind of step. Those that wait already are only joined."""
    project.set(f"unknown-doubt{waves}")
    run = project.start(*["x" * wave for wave in range(1, waves + 1)])

    def has(count, table, **equal):
        until(lambda: len(project.rows(table, **equal)) == count * waves or run.has_ended, 0.1)
        assert not run.has_ended, run.end()

    has(5, ApprovalRow)
    project.set(f"talking-{waves}")
    has(2, Entry, name="store.open")
    has(1, Entry, name="Clock.sleep")
    return run


def versions(project):
    return {f"{row.agent}-{row.id}": row.program for row in project.unended()}


def parked(project, in_cluster):
    """How many events of Desk's are in no process's memory."""
    if in_cluster:
        return project.count("leases WHERE state IN ('waiting', 'sleeping')")
    return len([row for row in project.unended() if row.parked_until and row.agent == "Desk"])


def version_of(project):
    return digest(repr([(project.folder / "src/main.kav").read_text()]).encode()).hex()[:12]


def forecast(project, server):
    made = project.ledger(), len(server.requests)
    code, out, err = project.do("events", "check", "--format", "json")
    assert (code, err) == (0, "") and (project.ledger(), len(server.requests)) == made
    return {each["id"]: each["fate"] for each in json.loads(out)}


def finish(project):
    """An hour passes, and people answer all that they are asked."""
    for entry in project.rows(Entry, name="Clock.sleep"):
        project.change(Update(Entry, {"event": entry.event, "key": entry.key}, {"at": entry.at - 3_600_000}))
    with project.live():
        run = project.start("x", "xx")
        while until(lambda: run.has_ended or project.waiting(), 0.1) and not run.has_ended:
            for request in project.waiting():
                project.answer(request, *(("happened", "settled") if request.about else ()))
        assert run.end().code == 0 and "failed" not in run.output and "stopped" not in run.errors
        until(
            lambda: not project.unended() and {row.version for row in project.rows(Source)} <= {version_of(project)},
            0.1,
        )


def test_five_deploys_in_a_row(project, in_cluster):
    with FakeServer(model) as server:
        project.env |= {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        project.install(program := FIRST)
        going_on, foretold = [], {}
        for waves, (old, new) in zip((1, 1, 1, 2, 2), DEPLOYS.values(), strict=True):
            running = [*([project.worker()] if in_cluster else []), send(project, waves)]
            until(lambda foretold=foretold: versions(project).items() >= foretold.items(), 0.1)
            if not going_on or len(going_on) == 4:  # the other deploys meet events that are still in memory
                until(lambda waves=waves: parked(project, in_cluster) >= 6 * waves, 0.1)
            assert program.count(old) == 1
            project.install(program := program.replace(old, new))
            before, fates = versions(project), forecast(project, server)  # beside the running program
            assert fates.keys() == before.keys() and set(fates.values()) <= {"new", "own"}
            going_on.append(list(fates.values()).count("new"))
            foretold = {id: version_of(project) if fate == "new" else before[id] for id, fate in fates.items()}
            for process in reversed(running):
                process.stop(signal.SIGTERM)
        finish(project)

    assert going_on == [7, 3, 0, 8, 8]
    last = {"doubt": "pay", "tools": "bonus", "turn": "bonus"}
    calls = [(f"{kind}{wave}", last.get(kind, "post")) for kind in KINDS for wave in (1, 2)]
    wanted = [each for id, call in calls for each in (f"mark {id}.first", f"pay {id}.second", f"{call} {id}")]
    assert sorted(project.effects()) == sorted(wanted)
    assert len(server.requests) == 2 * 2 * 2 and not project.rows(ApprovalRow)
    assert {row.state for row in project.rows(EventRow)} == {"done"}
    assert all(row.program == foretold[f"{row.agent}-{row.id}"] for row in project.rows(EventRow))
