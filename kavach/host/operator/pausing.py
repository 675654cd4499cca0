"""Pauses an agent and resumes it. `agents/gate/pausing.py` says why no call starts in between."""

from collections.abc import Sequence
from time import monotonic, sleep
from typing import NamedTuple

from kavach.agents.stores.orders import pause_in
from kavach.agents.stores.rows import WHOLE_AGENT, Entry, Order, Resume
from kavach.host.operator.acts import Act, commit_act
from kavach.host.operator.logs import agent_of
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone

_PATIENCE_SECONDS = 5  # for the calls in flight
_LOOK_SECONDS = 0.05


class Paused(NamedTuple):
    """A paused agent."""

    order: Order
    is_new: bool  # or it was paused already
    under_way: list[Entry]  # calls that had started before, and have not ended


class Resumed(NamedTuple):
    """An agent that may go on."""

    order: Order | None  # None if it was not paused
    is_live: bool


def pause(visits: Sequence[Visit], agent: str, who: str, reason: str = "") -> Paused:
    visit = visit_to(visits, agent)
    earlier, order = pause_in(visit.store.find), Order(WHOLE_AGENT, who, visit.now, reason)
    if earlier is None:
        commit_act(visit, Act(who, "pause", reason=reason), [order])
    give_up = monotonic() + _PATIENCE_SECONDS
    while (under_way := visit.under_way()) and monotonic() < give_up:
        sleep(_LOOK_SECONDS)
    return Paused(earlier or order, earlier is None, under_way)


def resume(visits: Sequence[Visit], agent: str, who: str) -> Resumed:
    visit = visit_to(visits, agent)
    if order := pause_in(visit.store.find):
        commit_act(visit, Act(who, "resume"), [Resume(visit.now)])
    return Resumed(order, visit.is_live)


def visit_to(visits: Sequence[Visit], agent: str) -> Visit:
    names = [agent_of(visit) for visit in visits]
    found = [visit for visit, name in zip(visits, names, strict=True) if name == agent]
    if len(found) > 1:
        places = " and ".join([visit.place for visit in found])
        raise NotDone(f"{places} each have an agent `{agent}`", "name the folder that you mean, after the agent")
    if not found:
        others = f"these have one: {', '.join(sorted(set(names)))}" if names else "an agent has one once it has started"
        raise NotDone(f"there is no store of an agent `{agent}`", others)
    return found[0]
