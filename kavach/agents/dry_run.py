"""The handler of `run --dry-run`. It lies below every gate and confinement, so it gets only calls that they allow."""

from collections.abc import Callable
from random import Random

from kavach.agents.gate import AGENT_WORK
from kavach.agents.host import is_to_agent
from kavach.agents.showing import Shower
from kavach.interp.effects import Call, Handler, refuse
from kavach.interp.machine import make
from kavach.interp.samples import NoSample, sample
from kavach.interp.values import Value

_REAL = ("Console", "Fs.read", "Env", "Clock", "Random", "Time", "Log", AGENT_WORK)


class DryRun:
    """Only the capabilities known to change nothing stay real. Asks are for a handler above, which calls `show`."""

    def __init__(self, parent: Handler, report: Callable[[str], None]) -> None:
        self._parent = parent
        self._report = report
        self._shower = Shower()
        self._random = Random(0)

    def perform(self, call: Call) -> Value:
        if call.capability in _REAL or is_to_agent(call):
            value = self._parent.perform(call)
            if call.name == "Env.env":
                self._shower.hide(value)
        else:
            value = self._made_up(call)
            self.show(call, value)
        return value

    def show(self, call: Call, value: Value) -> None:
        self._report(f"[dry run] {self._shower.call(call)} -> {self._shower.result(call, value)}")

    def _made_up(self, call: Call) -> Value:
        """A request and a process succeed: a random status would only send the program down its path for errors."""
        match call.result.definition.qualified:
            case "std.http.Response":
                return make("std.http.Response", 200, {}, b"{}")
            case "std.process.Output":
                return make("std.process.Output", 0, "", "")
        try:
            return sample(call.result, self._random, call.method)
        except NoSample as why:
            refuse(call, f"the dry run has no answer: {why}")
