"""`std.agents`."""

from kavach.agents.context import AgentContext
from kavach.agents.started import Started
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import Answer
from kavach.check.built_in import AGENT_WORK, CALL_KEY
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.values import ErrorValue, Record
from kavach.natives.registry import native
from kavach.natives.time import utc

_LAST_MOMENT = 253_402_300_799_999  # of the year 9999


@native("std.agents.waiting")
def waiting() -> list[Record]:
    requests = [r for agent in current_machine().local(AgentContext).instances for r in agent.waiting()]
    return [
        make("std.agents.Request", r.id, r.agent, r.call, r.role, r.why, utc(r.asked), utc(min(r.until, _LAST_MOMENT)))
        for r in sorted(requests, key=lambda request: request.asked)
    ]


@native("std.agents.answer")
def answer(id: str, approved: bool, by: str, reason: str | None) -> None:
    if not by.strip():
        raise Failure(ErrorValue("an answer needs the name of whoever gives it"))
    given = Answer(id, "approved" if approved else "denied", by, reason or "")
    try:
        for agent in current_machine().local(AgentContext).instances:
            if agent.answer(given):
                return
    except StoreError as error:
        raise Failure(ErrorValue(str(error))) from None
    raise Failure(ErrorValue(f"no request `{id}` is waiting: it may have been answered or withdrawn"))


@native("std.agents.serve", effect=AGENT_WORK)
def serve(agent: Started) -> None:
    if current_machine().local(AgentContext).served.setdefault(agent.config.name, agent) is not agent:
        raise Panic(f"another `{agent.config.name}` is already served, and the two would share their addresses")


@native("std.agents.call_key", effect=CALL_KEY)
def call_key() -> None:
    """An agent's handler answers first, where there is a call."""
