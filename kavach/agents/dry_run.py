"""The handler of `run --dry-run`. It lies below every gate and confinement, so it gets only calls that they allow."""

from collections.abc import Callable
from random import Random
from typing import Protocol, cast

from kavach.agents.context import is_to_agent
from kavach.agents.masking import Shown
from kavach.check.built_in import SQL_READ, SQL_WRITE
from kavach.check.types import UNIT, Type
from kavach.data.samples.samples import NoSample, sample
from kavach.interp.effects import Call, Handler, refuse
from kavach.interp.machine import make
from kavach.interp.values import Value

_LONGEST_ARGUMENT = 80
_LONGEST_RESULT = 200


class MakesUp(Protocol):
    """The `detail` of a call that knows more of its result than the type."""

    def made_up(self, sample: Callable[[Type], Value]) -> Value: ...


class DryRun:
    """The effect handler that makes results up. Asks are for a handler above it, which calls `show`."""

    def __init__(self, parent: Handler, report: Callable[[str], None]) -> None:
        self._parent = parent
        self._report = report
        self._random = Random(0)

    def perform(self, call: Call) -> Value:
        if call.traits.is_real_in_dry_run or is_to_agent(call):
            return self._parent.perform(call)
        value = self._made_up(call)
        self.show(call, value)
        return value

    def show(self, call: Call, value: Value) -> None:
        shown = Shown.of(call)
        result = "()" if call.result == UNIT else shown.result(value, _LONGEST_RESULT)
        self._report(f"[dry run] {shown.text(_LONGEST_ARGUMENT)} -> {result}")

    def _made_up(self, call: Call) -> Value:
        """A request and a process succeed: a random status would only send the program down its path for errors."""
        if call.name == "Mcp.list":
            schema = make("Json.Object", {"type": make("Json.Text", "object")})
            return [make("std.mcp.Listed", "tool", "Stands for the server's tools.", schema)]
        if call.function and call.function.qualified == "std.mail.send":
            return "<dry-run@kavach.invalid>"
        match call.result.definition.qualified:
            case "std.http.Response":
                return make("std.http.Response", 200, {}, b"{}")
            case "std.process.Output":
                return make("std.process.Output", 0, "", "")
        try:
            if call.capability in (SQL_READ, SQL_WRITE):
                return cast(MakesUp, call.detail).made_up(lambda type: sample(type, self._random, call.method))
            return sample(call.result, self._random, call.method)
        except NoSample as why:
            refuse(call, f"the dry run has no answer: {why}")
