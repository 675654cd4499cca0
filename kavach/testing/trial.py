"""Runs one test: on a new machine, with a seed, a virtual clock, and nothing that reaches a model or the network."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from kavach.agents.context import AgentContext, Supplied
from kavach.check.built_in import SQL_READ, SQL_WRITE
from kavach.check.tree import Test
from kavach.interp.console import Console
from kavach.interp.effects import Call, Direct, Handler
from kavach.interp.errors import AssertionFailed, Exit, Interrupted, Panic
from kavach.interp.machine import Machine, RunOptions
from kavach.interp.tasks.tasks import current
from kavach.interp.values import Value
from kavach.natives.ai.functions import Recorded
from kavach.natives.mail.fake import FakedMail, FakeMail
from kavach.project.launch import Launch

if TYPE_CHECKING:
    from kavach.natives.ai.fakes import Scripted
    from kavach.testing.recording import RecordedTest

_HOW_TO_FAKE = {
    "Ai": ("ask", "give the test `with Ai = ai.Script([ai.reply(…)])`, after `use std.ai`"),
    "Net": ("HTTP request", "give the test `with Net = http.Fake(request => …)`, after `use std.http`"),
    "Smtp": ("mail", "give the test `with Smtp = mail.Fake()`"),
    **dict.fromkeys((SQL_READ, SQL_WRITE), ("database", 'give the test `with Sql = sql.Fake("create table …")`')),
    "Mcp": ("MCP server, which is on another machine", "give the code a local server, or tools of the test's own"),
}


class _Offline:
    """Keeps its first panic, since a task or an agent may turn that into an error that the test catches."""

    def __init__(self, parent: Handler) -> None:
        self._parent = parent
        self.stopped: Panic | None = None

    def perform(self, call: Call) -> Value:
        if call.capability not in _HOW_TO_FAKE or call.is_declared or getattr(call.detail, "is_local", False):
            return self._parent.perform(call)
        what, how = _HOW_TO_FAKE[call.capability]
        panic = AssertionFailed(f"nothing fakes this {what}", hint=how)
        self.stopped = self.stopped or panic
        raise panic


def run_test(
    launch: Launch,
    test: Test,
    seed: int,
    console: Console,
    may_exit: bool = False,
    prepare: Callable[[Machine], None] | None = None,
    record: bool = False,
) -> list[str]:
    """Why the test failed, as lines; none if it passed. With `may_exit`, `cli.exit(0)` is a pass."""
    offline = _Offline(Supplied(Direct()))
    scripts: list[Scripted] = []
    recordings: list[RecordedTest] = []

    def work(machine: Machine) -> None:
        context = machine.local(AgentContext)
        if prepare:
            prepare(machine)
        schedules = None
        if any(rules.schedules for rules in launch.program.rules.values()):
            from kavach.testing.schedules import VirtualSchedules

            schedules = VirtualSchedules(machine)
        for name, body in test.implementations:
            value = machine.evaluate(body)
            if isinstance(value, Recorded):
                from kavach.testing.recording import RecordedTest

                recordings.append(RecordedTest(context.outside, test, launch.program.tests, record))
                current().handler = context.outside = recordings[-1].handler
            elif name == "Ai":
                from kavach.natives.ai.fakes import Scripted

                scripts.append(Scripted(context.outside, value))
                current().handler = context.outside = scripts[-1]
            elif name == "Net":
                from kavach.natives.http_fake import Faked

                current().handler = context.outside = Faked(context.outside, value)
            elif isinstance(value, FakeMail):
                current().handler = context.outside = FakedMail(context.outside, value)
            else:
                context.supplied[name] = value
        try:
            machine.evaluate(test.body)
        finally:
            if schedules:
                schedules.stop()
        if in_a_task := current().scheduler.failed_assertion:
            raise in_a_task
        if schedules and schedules.panic:
            raise schedules.panic

    reasons: list[str] = []
    options, deployment = RunOptions(seed=seed, virtual_clock=True), launch.project.deployment._replace(temporary=True)
    try:
        if failed := launch.run(work, offline, options, console, deployment):
            reasons = [f"error: {failed.message}", *([f"hint: {failed.hint}"] if failed.hint else [])]
    except Panic as panic:
        reasons = _explain(panic)
    except Exit as exit:
        if isinstance(exit, Interrupted) or console.lost:
            raise
        if exit.code or not may_exit:
            reasons = [f"it ended the program with `cli.exit({exit.code})`"]
    if offline.stopped is not None:
        return _explain(offline.stopped)
    if recordings:
        return recordings[0].finish(reasons)
    return reasons or [why for script in scripts if (why := script.unused())]


def _explain(panic: Panic) -> list[str]:
    return (panic.details() if isinstance(panic, AssertionFailed) else panic.report()).split("\n")
