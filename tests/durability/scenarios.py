"""The programs that the harness kills, and what each must have done once it has been run to its end.

Each takes job ids as arguments and sends them all at once. A job's first effect has an id that starts with the job's.
"""

from typing import NamedTuple

from tests.durability.project import AUDITED


class Scenario(NamedTuple):
    name: str
    program: str
    jobs: str
    effects: list[str]  # each must happen
    calls: dict[str, int]  # how many of these calls the audit log must know
    limited: dict[str, int] = {}  # noqa: RUF012 - exactly this many calls of the method get through
    needs_approval: tuple[str, ...] = ()
    resends: bool = False  # whether each run sends every job again, which only `once by` makes safe
    said: int = 0  # how many messages its conversations must hold


def program(agents, start="Desk.start(Bank: World())"):
    return f"""{agents}
fn main() ! Error {{
    const desk = {start}
    const _ = cli.args().parallel_map(id => print(desk.job(id) catch e => "failed: {{e}}"))
}}
"""


SEQUENTIAL = """
agent Desk {
    AUDITED
    can Bank, Random
    limit Bank.bonus { count <= 1 per day }
    on job(id: String) -> String ! Error {
        const _ = try Bank.mark("{id}-{random.uuid()}-{time.now_ms()}")
        const receipt = Bank.pay(id) catch "denied"
        for n in 1..=2 { const _ = Bank.bonus("{id}{n}") catch "refused" }
        receipt
    }
}"""

CONCURRENT = """
agent Desk {
    AUDITED
    can Bank, Clock
    limit Bank.bonus { count <= 3 per day }
    on job(id: String) -> String ! Error {
        const (send, receive) = Channel<Int>(capacity: 1)
        const slow = spawn time.sleep(1.hours) within 15.ms
        const workers = spawn {
            const _ = [1, 2].parallel_map(n => {
                const _ = Bank.pay("{id}{n}") catch "denied"
                send.put(n)
            })
            send.close()
        }
        let place = 0
        for n in receive {
            place += 1
            const _ = Bank.bonus("{id}{n}-came-{place}") catch "refused"
        }
        try workers.wait()
        slow.wait() catch _ => { const _ = try Bank.mark("{id}-late") }
        id
    }
}"""

SLEEPING = """
agent Desk {
    AUDITED
    can Bank, Clock
    on job(id: String) -> String ! Error once by id {
        const _ = Bank.pay("{id}1") catch "denied"
        time.sleep(30.ms)
        Bank.pay("{id}2") catch "denied"
    }
}"""

APPROVING = """
agent Desk {
    AUDITED
    can Bank
    limit Bank.pay { count <= 1 per event }
    approve Bank.pay by "finance"
    on job(id: String) -> String ! Error {
        const _ = try Bank.mark(id)
        const _ = Bank.pay("{id}1") catch "denied"
        Bank.pay("{id}2") catch "refused"
    }
}"""

CALLING = """
agent Billing {
    AUDITED
    can Bank
    on charge(id: String) -> String ! Error { Bank.pay(id) catch "denied" }
}
agent Desk {
    AUDITED
    can Billing.charge, Bank.mark
    on job(id: String) -> String ! Error {
        const receipt = try Billing.charge(id)
        const _ = try Bank.mark(id)
        receipt
    }
}"""

ASKING = """
agent Desk {
    model Model(name: "claude-haiku-5-5")
    AUDITED
    can Ai, Bank
    limit Ai { tokens <= 1_000_000 per day }
    on job(id: String) -> String ! Error once by id {
        const amount = try ask<Int>("How much for {id}?")
        const _ = Bank.pay("{id}-{amount}") catch "denied"
        try Bank.mark(id)
    }
}"""

TOOL_LOOP = """
use std.assistant
agent Desk {
    AUDITED
    can Ai, Bank
    limit Bank.bonus { count <= 1 per day }
    on job(id: String) -> String ! Error once by id {
        const tools: [Tool] = [Bank.pay, Tool.of(Bank.bonus) with { timeout: 1.hours }]
        const answer = try ask<String>("Bank_pay {id}1 {id}2, Bank_bonus {id}3, Bank_bonus {id}4", tools: tools)
        try Bank.mark("{id}-{answer}")
    }
}"""

HANDOFF = """
use std.assistant
agent Desk {
    AUDITED
    can Ai, Bank
    on job(id: String) -> String ! Error once by id {
        const billing = Assistant(name: "billing", tools: [Bank.pay])
        const front = Assistant(name: "front", handoffs: [billing])
        const running = front.start<String>("transfer_to_billing -, Bank_pay {id}")
        const events = running.events()
        let seen = 0
        for _ in events { seen += 1 }
        const run = try running.wait()
        try Bank.mark("{id}-{run.assistant}-{seen}-{run.output}")
    }
}"""

CONVERSATION = """
use std.assistant
agent Desk {
    AUDITED
    can Ai, Bank
    on job(id: String) -> String ! Error once by id {
        const answer = try ask<String>("Bank_pay {id}", tools: [Bank.pay], conversation: "ours")
        try Bank.mark("{id}-{answer}")
    }
}"""

SCENARIOS = [
    scenario._replace(program=scenario.program.replace("AUDITED", AUDITED))
    for scenario in [
        Scenario(
            "sequential",
            program(SEQUENTIAL),
            "a",
            [r"mark a-\S+", "pay a", "bonus a1"],
            {"Random.uuid": 1, "Bank.mark": 1, "Bank.pay": 1, "Bank.bonus": 2},
            {"bonus": 1},
        ),
        Scenario(
            "concurrent",
            program(CONCURRENT),
            "a b",
            ["pay a1", "pay a2", "pay b1", "pay b2", "mark a-late", "mark b-late"],
            {"Bank.pay": 4, "Bank.bonus": 4, "Bank.mark": 2},
            {"bonus": 3},
        ),
        Scenario(
            "sleeping", program(SLEEPING), "a", ["pay a1", "pay a2"], {"Bank.pay": 2, "Clock.sleep": 1}, resends=True
        ),
        Scenario(
            "approving",
            program(APPROVING),
            "a",
            ["mark a", "pay a1"],
            {"Bank.mark": 1, "Bank.pay": 2},
            {"pay": 1},
            needs_approval=("pay a1",),
        ),
        Scenario(
            "calling",
            program(CALLING, "Desk.start(Billing: Billing.start(Bank: World()), Bank: World())"),
            "a",
            ["pay a", "mark a"],
            {"Billing.charge": 1, "Bank.pay": 1, "Bank.mark": 1},
        ),
        Scenario(
            "asking",
            program(ASKING),
            "a",
            [r"pay a-\d+", "mark a"],
            {"Ai.ask": 1, "Bank.pay": 1, "Bank.mark": 1},
            resends=True,
        ),
        Scenario(
            "tool_loop",
            program(TOOL_LOOP),
            "a",
            ["pay a1", "pay a2", "bonus a3", r"mark a-saw-7-\d+"],
            {"Ai.ask": 4, "Bank.pay": 2, "Bank.bonus": 2, "Bank.mark": 1},
            {"bonus": 1},
            resends=True,
        ),
        Scenario(
            "handoff",
            program(HANDOFF),
            "a",
            ["pay a", r"mark a-billing-\d+-saw-5-\d+"],
            {"Ai.ask": 3, "Bank.pay": 1, "Bank.mark": 1},
            resends=True,
        ),
        Scenario(
            "conversation",
            program(CONVERSATION),
            "a b",
            ["pay a", "pay b", r"mark [ab]-saw-3-\d+", r"mark [ab]-saw-7-\d+"],
            {"Ai.ask": 4, "Bank.pay": 2, "Bank.mark": 2},
            resends=True,
            said=8,
        ),
    ]
]
