"""An event as a client sees it."""

from contextlib import suppress
from typing import NamedTuple

from kavach.agents.config import AgentConfig
from kavach.agents.ending import EndingKind
from kavach.agents.journal import outcomes
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.masking import ErrorMasks, Masks
from kavach.agents.started import Activity, EventStatus
from kavach.agents.stores.rows import EventRow
from kavach.data import codec
from kavach.data.json_text import Tree
from kavach.host.serve.problems import Problem
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine
from kavach.interp.printing import show
from kavach.interp.values import Record, Value

FAILED = 424  # a status of its own: unlike the other 4xx, the handler ran, and may have had effects


class State(NamedTuple):
    """What `GET /events/ID` says."""

    id: str
    name: str  # "running", "waiting", "done", "failed" or "stopped"
    result: Tree = None
    problem: Problem | None = None

    @property
    def is_over(self) -> bool:
        return self.name not in ("running", "waiting")

    @property
    def tree(self) -> dict[str, Tree]:
        tree: dict[str, Tree] = {"id": self.id, "state": self.name}
        if self.problem:
            return tree | {"problem": self.problem.tree}
        return tree | {"result": self.result} if self.is_over else tree


def state_of(agent: AgentConfig, status: EventStatus, is_closing: bool) -> State:
    id, ending = agent.event_id(status.row.id), status.ending
    if ending is None:
        return State(id, "waiting" if status.activity is Activity.WAITING and not is_closing else "running")
    if not isinstance(failure := ending.outcome.problem, Failure):
        return State(id, "done", codec.encode(result_of(status), mask=True))
    masks = status.masks or _stored_masks(agent, status.row)
    failure = Failure(masks.secrets.without_any(failure.error))
    words = _hidden(ending.reason if ending.kind is EndingKind.SET_ASIDE else show(failure.error), masks)
    if ending.kind is EndingKind.NOT_ACCEPTED:
        raise unavailable(words)
    if ending.kind is not EndingKind.FAILED:
        return stopped(id, words)
    members: dict[str, Tree] = {"event": id}
    error = failure.cause
    if isinstance(error, Record) and error.variant.owner.qualified in current_machine().program.storable_errors:
        members |= {"error_type": error.variant.owner.name, "error": _hidden(codec.encode(error, mask=True), masks)}
    return State(id, "failed", problem=Problem(FAILED, words, None, **members))


def result_of(status: EventStatus) -> Value:
    """Of an event that is done, without echoes of its secrets. A stored result has lost those already."""
    assert status.ending is not None
    value = status.ending.outcome.value
    return status.masks.secrets.without_echoes(value) if status.masks else value


def unavailable(why: str) -> Problem:
    return Problem(503, why, {"Retry-After": "5"})


def stopped(id: str, why: str) -> State:
    return State(id, "stopped", problem=Problem(500, why, event=id))


def _stored_masks(agent: AgentConfig, row: EventRow) -> Masks:
    """The agent's secrets, and those that are still stored of an event that stopped."""
    masks, handler = Masks(current_machine().local(Masks)), agent.declared.handlers.get(row.handler)
    masks.learn_rotating(agent.declared.params, agent.parameters)
    if handler:
        with suppress(Unreadable):  # they have been wiped, and its failure was stored without them
            masks.learn_arguments(handler.params[1:], outcomes.load_fields(handler.params[1:], row.arguments))
    return masks


def _hidden(tree: Tree, masks: Masks) -> Tree:
    """An error may echo a key that its call was given."""
    if isinstance(tree, dict):
        return {key: _hidden(item, masks) for key, item in tree.items()}
    if isinstance(tree, list):
        return [_hidden(item, masks) for item in tree]
    return current_machine().local(ErrorMasks).hide(masks.hide(tree)) if isinstance(tree, str) else tree
