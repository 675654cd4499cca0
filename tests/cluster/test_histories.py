"""Histories that workers share."""

from kavach.agents.stores.past_calls import PastCall
from kavach.agents.stores.rows import Remove, Update
from tests.durability.scenarios import program

DESK = """
agent Desk {
    can Bank
    limit Bank.pay { tried(Bank.pay, by: "all", within: 1.days).all(p => p.id != id), count <= 100 per day }
    limit Bank.bonus { earlier(Bank.pay, by: "all", within: 1.days).any(p => p.result == "r-{id}") }
    approve Bank.mark when tried(Bank.mark, by: "all", within: 1.hours).len() >= 3 by "owner" within 1.ms
    on job(id: String) -> String ! Error {
        if id.starts_with("?") { return try Bank.bonus(id.replace("?", "")) }
        const _ = Bank.mark(id) catch "refused"
        const _ = try Bank.pay(id)
        try Bank.bonus(id)
    }
}"""


def test_of_equal_calls_on_two_workers_one_passes_and_each_worker_sees_every_change(project):
    project.install(program(DESK))
    for _ in range(2):
        project.worker("--max-events", "4")
    answers = project.run(*"aaaabbbbcccc").out.splitlines()
    assert sorted(answer for answer in answers if "limit broken: tried" not in answer) == ["r-a", "r-b", "r-c"]
    assert sorted(effect for effect in project.effects() if "pay" in effect) == ["pay a", "pay b", "pay c"]
    assert sum("mark" in effect for effect in project.effects()) == 3

    rows = {row.result[-4]: row for row in project.rows(PastCall) if row.result}
    project.change(
        Remove(PastCall, "id", rows["a"].id),
        Update(PastCall, {"id": rows["b"].id}, {"result": rows["b"].result.replace("r-b", "r-d")}),
    )
    answers = project.run(*["?a", "?b", "?c", "?d"] * 3).out.splitlines()
    assert sorted(answer for answer in answers if "limit broken: earlier" not in answer) == ["r-c"] * 3 + ["r-d"] * 3
