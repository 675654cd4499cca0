"""The calls of one reply, from the model's text to one result each.

Each call has a slot, into which its result goes the moment that there is one. So however the work ends, `close` finds
what was finished, and fills the rest.
"""

from collections.abc import Callable
from contextlib import nullcontext
from itertools import groupby

from kavach.ai.answers.locate import Misfit
from kavach.ai.ask import unread_call
from kavach.ai.assistant import subtasks
from kavach.ai.assistant.budget import Account
from kavach.ai.assistant.events import Events
from kavach.ai.assistant.history import fitted_name
from kavach.ai.assistant.records import as_written, call_record, record
from kavach.ai.assistant.screening import known_secrets, noticing_echoes
from kavach.ai.assistant.seams import Stopped, mistake
from kavach.ai.assistant.team import Team
from kavach.ai.assistant.tools import Arguments, Tool, shortened
from kavach.ai.assistant.tracing import Tracing
from kavach.ai.live import live_outside
from kavach.ai.messages import Message, Reply, Stop, ToolCall, ToolResult
from kavach.data import json_text
from kavach.data.json_text import well_formed
from kavach.interp.effects import quotes_refusal
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine
from kavach.interp.printing import show
from kavach.interp.tasks.parallel import run_each
from kavach.interp.tasks.tasks import Scope, current
from kavach.interp.values import Record

AskPerson = Callable[[str, str, json_text.Tree, str, list[Record]], str | None]
"""Takes a role, a tool's name, its arguments, why it is asked, and the calls. Gives the reason for a refusal."""

_AT_ONCE = 16
_WHOLE = (Stop.END, Stop.TOOL_USE, Stop.OTHER)
_UNUSABLE = "The arguments cannot be used: "
_LONGEST_ERROR = 4000  # for a call that never reached its tool


class _Refused(Exception):
    """The call does not run. The text is for the model."""


class Slot:
    """One call of a tool, as a model wrote it, and what has come of it."""

    def __init__(self, call: ToolCall, tool: Tool | None, team: Team) -> None:
        self.call = call
        self.tool = tool
        self.target = team.targets.get(tool) if tool else None  # the assistant that a handoff goes to
        self.is_refused = False  # by a hook, a budget, a rule or a person
        self.arguments: Arguments | None = None
        self.objection = ""  # why it will not run, if that is known before its turn
        self.result: ToolResult | None = None
        self.is_announced = self.has_begun = self.is_reported = False

    @property
    def name(self) -> str:
        return self.tool.name if self.tool else self.call.name

    @property
    def tree(self) -> json_text.Tree:
        return self.arguments.tree if self.arguments else as_written(self.call.arguments)

    def shown(self) -> Record:
        return call_record(self.call.id, self.name, self.tree)

    def settle(self, text: str, is_error: bool) -> None:
        most = self.tool.most_chars if self.tool and self.has_begun else _LONGEST_ERROR
        text = known_secrets().without_echoes(text)  # before it is cut, which could leave a piece of one
        self.result = ToolResult(
            self.call.id, fitted_name(self.call.name), well_formed(shortened(text, most)), is_error
        )


class Batch:
    def __init__(
        self, calls: list[ToolCall], team: Team, events: Events, account: Account, ask: AskPerson, prompt: str
    ) -> None:
        self._prompt = prompt  # of the run
        self._team, self._events, self._account, self._ask_person = team, events, account, ask
        by_name = {tool.name: tool for tool in team.tools.values()} | team.tools
        self.slots = [Slot(call, by_name.get(call.name), team) for call in calls]
        self.target: Record | None = None
        self.stop: Stopped | None = None

    def run(self, reply: Reply) -> None:
        if reply.stop is Stop.BAD_CALL:
            for slot in self.slots:
                slot.objection = f"Not run: {unread_call(reply)}. Make your calls again."
        elif reply.stop not in _WHOLE and isinstance(reply.message.parts[-1], ToolCall):
            self.slots[-1].objection = "Not run: your reply was cut off before this call was whole. Write less at once."
        for slot in self.slots:
            slot.objection = slot.objection or self._read(slot)
        if objection := self._plan():
            for slot in self.slots:
                slot.objection, slot.is_refused = objection, True
        handoffs = [slot for slot in self.slots if slot.target is not None]
        others = [slot for slot in self.slots if slot.target is None]
        for is_parallel, group in groupby(others, lambda slot: slot.tool is None or slot.tool.parallel):
            run_each(list(group), self._take_up, _AT_ONCE if is_parallel else 1, fatal=Panic)
        for slot in handoffs:
            if self.target is not None:
                slot.objection = f"Not run: the conversation has already gone to `{self.target.get('name')}`."
            self._take_up(slot)
            if slot.result and not slot.result.is_error:
                self.target = slot.target

    def close(self, why: str = "") -> Message:
        """The message of results. `why` is the reason that the run ended, if some are missing."""
        for slot in self.slots:
            if slot.result is None:
                slot.settle(f"{'Stopped, and may have had its effect' if slot.has_begun else 'Not run'}: {why}", True)
        return Message("user", tuple([slot.result for slot in self.slots if slot.result]))

    def report(self) -> None:
        for slot in self.slots:
            self._report(slot)

    def failures(self) -> set[tuple[str, str, str]]:
        """Each call with what went wrong, or nothing if any call went well."""
        failed = [(slot, slot.result.text) for slot in self.slots if slot.result and slot.result.is_error]
        if len(failed) < len(self.slots):
            return set()
        return {(slot.name, json_text.write(slot.tree), text) for slot, text in failed}

    def _read(self, slot: Slot) -> str:
        if slot.tool is None:
            known = f"The tools are: {', '.join(self._team.tools)}." if self._team.tools else "There are no tools."
            return f"There is no tool `{slot.name[:100]}`. {known}"
        try:
            slot.arguments = slot.tool.read(slot.call.arguments)
        except Misfit as misfit:
            return f"{_UNUSABLE}{misfit}"
        return ""

    def _plan(self) -> str:
        plans = self._team.all("plan")
        calls = [slot.shown() for slot in self.slots] if plans else []
        if plans:
            self._events.emit("PlanProposed", calls)
        try:
            roles = []
            for plan in plans:
                verdict = plan(calls)
                if verdict.variant.name == "Change":
                    raise mistake("`plan` gave `Permission.Change`, which only `permission` may give")
                roles += _roles(verdict, "The plan was refused")
            whole = [{"tool": slot.name, "arguments": slot.tree} for slot in self.slots]
            for role in dict.fromkeys(roles):
                self._ask(role, "plan", whole, "the assistant's `plan` asks", calls)
            self._ask_what_stands("plan", whole, self.slots)
        except _Refused as refusal:
            return str(refusal)
        return ""

    def _take_up(self, slot: Slot) -> None:
        self._announce(slot)
        with current_machine().local(Tracing).tool(slot):
            try:
                if slot.objection:
                    raise _Refused(slot.objection)
                self._admit(slot)
            except _Refused as refusal:
                slot.is_refused |= not slot.objection
                slot.settle(str(refusal), True)
            else:
                self._try(slot)
        self._report(slot)

    def _admit(self, slot: Slot) -> None:
        """The outermost `permission` is asked last, and people after that, so that they judge the final arguments."""
        assert slot.tool is not None
        roles: dict[str, str] = {}
        for permission in self._team.permissions():
            verdict = permission(slot.shown())
            if verdict.variant.name == "Change":
                try:
                    slot.arguments = slot.tool.take(verdict[0])
                except Misfit as misfit:
                    raise _Refused(f"Not run: the program changed the call. {_UNUSABLE}{misfit}") from None
            roles |= dict.fromkeys(_roles(verdict, "Refused"), "the assistant's `permission` asks")
        if slot.tool.approver is not None:
            roles[slot.tool.approver] = "the tool has `needs_approval`"
        for role, why in roles.items():
            self._afford(slot)
            self._ask(role, slot.name, slot.tree, why, [slot.shown()])
        self._ask_what_stands(slot.name, slot.tree, [slot])
        self._events.give_way()
        if self._afford(slot):
            self._account.count_call()

    def _afford(self, slot: Slot) -> bool:
        """Whether the call counts toward the budget, which has room for it."""
        if slot.target is not None:
            return False
        if stop := self._account.no_call_left():
            self.stop = stop
            raise _Refused(f"Not run: {stop.reason}")
        return True

    def _ask(self, role: str, name: str, arguments: json_text.Tree, why: str, calls: list[Record]) -> None:
        if (reason := self._ask_person(role, name, arguments, why, calls)) is not None:
            raise _Refused(f"Refused: {reason}")

    def _ask_what_stands(self, name: str, arguments: json_text.Tree, slots: list[Slot]) -> None:
        """An edit of the program releases no request, and lifts no denial."""
        while role := self._team.services.role_still_asked(name, arguments):
            self._ask(role, name, arguments, "it was asked before", [slot.shown() for slot in slots])

    def _try(self, slot: Slot) -> None:
        tool, arguments = slot.tool, slot.arguments
        assert tool is not None and arguments is not None
        group = current().group

        def identity() -> tuple[str, ...]:
            return self._prompt, tool.name, json_text.write(arguments.tree)

        def attempt() -> None:
            slot.has_begun = True
            with noticing_echoes(), group.tool_attempt(identity) if group else nullcontext():
                slot.settle(tool.attempt(slot.call.id, arguments), False)

        before = ""  # how the last attempt failed
        for left in range(tool.retries, -1, -1):
            current().stop_if_cancelled()
            steps = group.steps if group else 0
            try:
                if tool.timeout is None:
                    return attempt()
                with Scope() as scope:
                    subtasks.join(task := subtasks.begin(attempt, scope, tool.timeout))
                if slot.result is not None:
                    return None
                late = ", and may have had its effect" if task.cancelled else ""
                assert isinstance(task.problem, Failure)
                failure = task.problem
            except Failure as raised:
                failure, late = raised, ""
            if done := group and group.after_failure(steps):
                late += f". Before that, it had done this, which stands: {', '.join(done)}"
            text = show(known_secrets().without_echoes(failure.error)) + late
            slot.is_refused = _is_refusal(failure)
            if slot.is_refused and before:
                return slot.settle(f"{before}. Another attempt was refused: {text}", True)
            if not left or slot.is_refused:
                return slot.settle(text, True)
            before = text
        return None

    def _announce(self, slot: Slot) -> None:
        outside, are_heard = live_outside(), self._events.are_heard
        if not slot.is_announced and (outside or are_heard):
            slot.is_announced = True
            if outside:
                outside("tool_started", slot.name)
            if are_heard:
                self._events.emit("ToolStarted", slot.shown())

    def _report(self, slot: Slot) -> None:
        if slot.result and not slot.is_reported:
            self._announce(slot)
            slot.is_reported = True
            if outside := live_outside():
                outside("tool_finished", slot.name)
            self._events.emit("ToolFinished", record("ToolResult", *slot.result._replace(name=slot.name)))


def _roles(verdict: Record, refused: str) -> list[str]:
    if verdict.variant.name == "Deny":
        raise _Refused(f"{refused}: {verdict[0]}")
    return [verdict[0]] if verdict.variant.name == "Ask" else []


def _is_refusal(failure: Failure) -> bool:
    """Another attempt would only put the same question to a rule or a person."""
    return failure.cause.variant.name == "Denied" if isinstance(failure.cause, Record) else quotes_refusal(failure)
