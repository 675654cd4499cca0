"""`std.agents`."""

from collections.abc import Callable

from kavach.agents import answers
from kavach.agents.answers.details import details_of, review_of
from kavach.agents.context import AgentContext
from kavach.agents.masking import Shown
from kavach.agents.started import Started, give_answer
from kavach.agents.stores.rows import Answer, ApprovalRow
from kavach.check.built_in import AGENT_WORK, CALL_KEY, DOUBT, REVIEW
from kavach.check.types import Type
from kavach.data import codec
from kavach.data.json_text import Tree
from kavach.interp.effects import Call, perform, refuse
from kavach.interp.errors import Failure, NotDone, Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.values import ErrorValue, Record, Value
from kavach.natives.registry import native
from kavach.natives.time import utc

_NO_AGENT = "only an agent's handler can wait for a review"
_LAST_MOMENT = 253_402_300_799_999  # of the year 9999


@native("std.agents.waiting")
def waiting() -> list[Record]:
    requests = [r for agent in current_machine().local(AgentContext).instances for r in agent.waiting()]
    return [_request(request) for request in sorted(requests, key=lambda request: request.asked)]


def _request(r: ApprovalRow) -> Record:
    times = utc(r.asked), utc(min(r.until, _LAST_MOMENT))
    asked = r.id, r.agent, r.call, r.role, r.why, *times, _doubt(r) if r.doubt else None
    given = [make("std.agents.Approval", a.by, utc(a.at), a.reason) for a in answers.approvals_of(r, r.asked)]
    details, review = details_of(r), review_of(r)
    arguments, sent = _by_name(details), _by_name(details.get("event", {}))
    value = codec.to_json(review.value) if review else None
    return make("std.agents.Request", *asked, r.needed, given, arguments, details.get("doc", ""), sent, value)


def _by_name(holder: dict[str, Tree]) -> dict[str, Record]:
    return {name: codec.to_json(tree) for name, tree in holder.get("arguments", {}).items()}


def _doubt(request: ApprovalRow) -> Record:
    from datetime import datetime

    doubt = request.as_json()["doubt"]
    began = [utc(round(datetime.fromisoformat(each["began"]).timestamp() * 1000)) for each in doubt["attempts"]]
    return make("std.agents.Doubt", doubt["call"], doubt["call_key"], began, doubt["attempts"][-1]["approved_by"])


@native("std.agents.answer")
def answer(id: str, approved: bool, by: str, reason: str | None, value: Record | None) -> None:
    program, tree = current_machine().program, answers.NO_RESULT if value is None else codec.encode(value)
    _give(id, by, lambda request: answers.decision(program, request, approved, by, reason or "", tree))


class Reviewer:
    """A test's stand-in for the people who review values."""

    def __init__(self, rule: Callable[[Record], Record]) -> None:
        self._rule = rule

    def review(self, type: Type, value: Value, shown: Tree) -> Value:
        from kavach.agents.answers.corrections import apply_correction, read_correction

        try:
            correction = read_correction(type, shown, codec.encode(self._rule(codec.to_json(shown))))
            return apply_correction(type, value, correction) if correction else value
        except codec.Mismatch as mismatch:
            raise Panic(f"the value that the test's reviewer gave is no `{type}`: {mismatch}") from None


@native("std.agents.Reviewer.new")
def new_reviewer(rule: Callable[[Record], Record]) -> Value:
    return Reviewer(rule)


@native("std.agents.review", typed=True, composite=True)
def review(types: tuple[Type, ...], value: Value, by: str, about: str, within: Record) -> Value:
    from kavach.agents.gate.reviewing import Review
    from kavach.agents.gate.rules import Need

    machine = current_machine()
    function = machine.program.library_functions["std.agents.review"]
    call = Call(REVIEW, "review", function, [value, by, about, within], types[0], function.error)
    asked = Review(Need(by, about, within[0]), types[0], value)
    if fake := machine.local(AgentContext).supplied_here().get("Review"):
        call.run = lambda: fake.review(types[0], value, Shown.of(call).tree()["value"])
    else:
        call.detail = asked
        call.run = lambda: asked.left if asked.is_answered else refuse(call, _NO_AGENT)
    return perform(call)


@native("std.agents.signal")
def signal(key: str, value: Value) -> None:
    from kavach.agents.events import signals

    signals.send(key, value)


@native("std.agents.wait_for", typed=True, composite=True)
def wait_for(types: tuple[Type, ...], key: str, within: Record) -> Value:
    from kavach.agents.events import signals

    return signals.wait_for(types[0], key, within)


@native("std.agents.settle")
def settle(id: str, by: str, result: Record | None) -> None:
    tree = answers.NO_RESULT if result is None else codec.encode(result)
    _give(id, by, lambda request: answers.happened(current_machine().program, request, tree, by))


def _give(id: str, by: str, answer: Callable[[ApprovalRow], Answer]) -> None:
    try:
        give_answer(current_machine().local(AgentContext).instances, id, by, answer)
    except NotDone as error:
        raise Failure(ErrorValue(error.args[0])) from None


@native("std.agents.nothing_happened", effect=DOUBT)
def nothing_happened() -> None:
    """An agent's handler answers first, where there is a call."""


@native("std.agents.serve", effect=AGENT_WORK)
def serve(agent: Started, webhooks: dict[str, Record], mailboxes: dict[str, Record]) -> None:
    context = current_machine().local(AgentContext)
    if context.served.setdefault(agent.config.name, agent) is not agent:
        raise Panic(f"another `{agent.config.name}` is already served, and the two would share their addresses")
    if webhooks or mailboxes:
        from kavach.agents.triggers import triggers_of

        context.webhooks += triggers_of(agent, "webhook", webhooks)
        context.mailboxes += triggers_of(agent, "mailbox", mailboxes)
        if len({hook.handler for hook in context.webhooks}) < len(context.webhooks):
            raise Panic("a handler has been given two webhooks", hint="for a second secret, write `.also(secret)`")


@native("std.agents.is_serving", effect=AGENT_WORK)
def is_serving() -> bool:
    return current_machine().local(AgentContext).is_serving


@native("std.agents.call_key", effect=CALL_KEY)
def call_key() -> None:
    """An agent's handler answers first, where there is a call."""
