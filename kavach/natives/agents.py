"""`std.agents`."""

from collections.abc import Callable

from kavach.agents import answers
from kavach.agents.context import AgentContext
from kavach.agents.started import Started, give_answer
from kavach.agents.stores.rows import Answer, ApprovalRow
from kavach.check.built_in import AGENT_WORK, CALL_KEY, DOUBT
from kavach.data import codec
from kavach.interp.errors import Failure, NotDone, Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.values import ErrorValue, Record
from kavach.natives.registry import native
from kavach.natives.time import utc

_LAST_MOMENT = 253_402_300_799_999  # of the year 9999


@native("std.agents.waiting")
def waiting() -> list[Record]:
    requests = [r for agent in current_machine().local(AgentContext).instances for r in agent.waiting()]
    return [_request(request) for request in sorted(requests, key=lambda request: request.asked)]


def _request(r: ApprovalRow) -> Record:
    times = utc(r.asked), utc(min(r.until, _LAST_MOMENT))
    return make("std.agents.Request", r.id, r.agent, r.call, r.role, r.why, *times, _doubt(r) if r.doubt else None)


def _doubt(request: ApprovalRow) -> Record:
    from datetime import datetime

    doubt = request.as_json()["doubt"]
    began = [utc(round(datetime.fromisoformat(each["began"]).timestamp() * 1000)) for each in doubt["attempts"]]
    return make("std.agents.Doubt", doubt["call"], doubt["call_key"], began, doubt["attempts"][-1]["approved_by"])


@native("std.agents.answer")
def answer(id: str, approved: bool, by: str, reason: str | None) -> None:
    _give(id, by, lambda _: Answer(id, "approved" if approved else "denied", by, reason or ""))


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
def serve(agent: Started) -> None:
    if current_machine().local(AgentContext).served.setdefault(agent.config.name, agent) is not agent:
        raise Panic(f"another `{agent.config.name}` is already served, and the two would share their addresses")


@native("std.agents.call_key", effect=CALL_KEY)
def call_key() -> None:
    """An agent's handler answers first, where there is a call."""
