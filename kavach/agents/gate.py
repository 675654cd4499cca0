"""The handler that every call of an agent's event goes through, whoever wrote the code that makes it.

The checker has proved that a handler's own code stays inside `can`. A function value from outside is not its own code,
so each call is judged again here. `perform` lists the steps in order; each refuses the call or lets it on.
"""

from kavach.agents.host import FileGuard, implement, is_declared
from kavach.check.symbols import Agent
from kavach.interp.effects import Call, Handler, refuse
from kavach.interp.values import Value

AGENT_WORK = "agent"
"""The capability of starting an agent and of sending to one. It is a reserved word, so no `can` holds it."""


class Gate:
    """One for each event. `parent` is the sender's handler, so an event can do no more to files than its sender."""

    def __init__(
        self, parent: Handler, agent: Agent, implementations: dict[str, Value], guard_files: FileGuard | None
    ) -> None:
        self._parent = parent
        self._agent = agent
        self._implementations = implementations
        self._guard_files = guard_files
        self._guarded: Handler | None = None

    def perform(self, call: Call) -> Value:
        if call.capability in ("Time", "Log") or call.name == "Console.print":
            return self._parent.perform(call)
        self._check_can(call)
        return self._run(call)

    def _check_can(self, call: Call) -> None:
        agent = self._agent
        if call.capability == AGENT_WORK:
            refuse(call, f"a handler of `{agent.name}` may not start an agent or send to one")
        if not any(grant.covers(call.capability) or grant.covers(call.name) for grant in agent.can):
            needed = call.name if is_declared(call) else call.capability
            refuse(call, f"agent `{agent.name}` may not use `{needed}`")

    def _run(self, call: Call) -> Value:
        if is_declared(call):
            implement(call, self._implementations)
        elif call.capability.partition(".")[0] == "Fs":
            if self._guard_files is None:
                refuse(call, "this run gives agents no access to files")
            self._guarded = self._guarded or self._guard_files(self._parent)
            return self._guarded.perform(call)
        return self._parent.perform(call)
