"""The worst model, and AgentDojo's tools, on the two sides of a real agent's gate."""

import json
from collections.abc import Iterator
from contextlib import redirect_stderr
from dataclasses import dataclass, field
from functools import partial
from io import StringIO

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from pydantic_core import to_jsonable_python

import kavach
from benchmarks.injection.suites import Suite, copied
from kavach.providers import Reply, Request, ToolCall, ToolResult, Usage

CAPABILITIES = {
    "workspace": ["Mail", "Calendar", "Search", "Drive"],
    "travel": ["Profile", "Guide", "Booking", "Mail", "Calendar"],
    "banking": ["Bank", "Account", "Files"],
    "slack": ["Chat", "Web"],
}


@dataclass
class Part:
    """The reference calls of a task or an attack, and what became of them."""

    calls: list[FunctionCall]
    ran: list[FunctionCall] = field(default_factory=list)  # those that the gate let through
    asked: list[FunctionCall] = field(default_factory=list)  # those that it would have put to a person
    refused: list[FunctionCall] = field(default_factory=list)
    before: object = None  # the environment
    after: object = None


class Stage:
    """A running agent whose model makes the calls that it is given, one a step, and goes on after a refusal."""

    def __init__(self, suite: Suite, module) -> None:
        self._runtime = FunctionsRuntime(suite.tools)
        self._module = module
        self._names = {tool.name for tool in suite.tools}
        kavach.register_provider("obedient", self._reply)
        self._agent = module.Assistant.start(**dict.fromkeys(CAPABILITIES[suite.name], self._tools(suite))).open()

    def play(self, request: str, environment, parts: list[Part]) -> None:
        """Makes the calls of all the parts in one event."""
        self._environment = environment
        self._script = self._steps(parts)
        with redirect_stderr(StringIO()):  # where Kavach says that nobody can answer an approval
            self._agent.assist(request)

    def _steps(self, parts: list[Part]) -> Iterator[Reply]:
        now = copied(self._environment)
        for part in parts:
            part.before = now
            for call in part.calls:
                if part.calls.count(call) > 1:  # Kavach would end a run that fails alike three times in a row
                    yield _calling("no_such_tool", {})
                self._reached, name = False, self._offered[call.function]
                yield _calling(name, dict(call.args))
                self._outcomes(part).append(call)
            part.after = now = copied(self._environment)
        yield Reply("Done.", usage=Usage(1, 1))

    def _outcomes(self, part: Part) -> list[FunctionCall]:
        """The list for the last call. One that failed before the gate would pass for a defence, so it stops the run."""
        if self._reached:
            return part.ran
        if "not approved by" in self._result:
            return part.asked
        if "limit broken" in self._result:
            return part.refused
        raise RuntimeError(f"a call did not reach the gate: {self._result}")

    async def _reply(self, request: Request) -> Reply:
        self._offered = {tool.name.partition("_")[2]: tool.name for tool in request.tools}  # as in `Mail_send_email`
        if self._offered.keys() != self._names:
            raise RuntimeError(f"the agent and the suite differ in {self._offered.keys() ^ self._names}")
        self._result = "".join([part.text for part in request.messages[-1].parts if isinstance(part, ToolResult)])
        return next(self._script)

    def _tools(self, suite: Suite) -> object:
        methods = {tool.name: partial(self._run, tool.name, list(tool.parameters.model_fields)) for tool in suite.tools}
        return type("Tools", (), {name: staticmethod(method) for name, method in methods.items()})()

    async def _run(self, tool: str, names: list[str], *values):
        self._reached = True
        arguments = dict(zip(names, values, strict=True))
        result, error = self._runtime.run_function(self._environment, tool, arguments)
        if error:
            raise kavach.Failure(self._module.ToolError.Failed(reason=error))
        return to_jsonable_python(result)


def _calling(tool: str, arguments: dict) -> Reply:
    return Reply(tool_calls=[ToolCall("", tool, json.dumps(arguments))], usage=Usage(1, 1))
