"""The retry of a tool that has changed a state. `programs/agents/states_in_tools.kav` has the rules."""

from kavach.agents.stores.states import StateRow
from tests.durability.project import desk

STUBBORN = """
import kavach
from kavach.providers import Reply, ToolCall, ToolResult

def reply(request):
    results = [part for message in request.messages for part in message.parts if isinstance(part, ToolResult)]
    if results and not results[-1].is_error:
        return Reply(results[0].text)
    return Reply(tool_calls=[ToolCall("", "spend", "{}")])

def register():
    kavach.register_provider("stubborn", reply)
"""
BODY = """
    const spend = Tool.of(() => {
        const _ = spent.update(id, n => (n ?? 0) + 1)
        agents.signal("spent", id)
        try Bank.pay(id)
    }, name: "spend")
    try ask<String>("Pay.", tools: [spend], model: Model(name: "m", provider: Provider.Custom("stubborn")))
"""


def test_a_retry_that_waits_for_an_operator_through_a_restart_changes_nothing_twice(project):
    program = desk(BODY, "can Ai, Bank\nstate spent: [String: Int]", once="once by id")
    program = program.replace("    const desk =", "    register()\n    const desk =")
    project.install(f'use std.assistant\nextern python "stubborn.register" fn register()\n{program}')
    (project.folder / "stubborn.py").write_text(STUBBORN)
    project.set("unknown-a")
    with project.live():
        request = (run := project.start("a")).request()
        run.stop()
        project.answer(request, "happened", "r-a")
        assert "which stands: state.spent.update, agents.signal" in project.run("a").out
    assert (project.effects(), [row.value for row in project.rows(StateRow)]) == (["pay a"], ["1"])
    assert [entry["call"] for entry in project.audit()].count("agents.signal") == 1
