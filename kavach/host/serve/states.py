"""An event as a client sees it."""

from typing import NamedTuple

from kavach.agents.events.event import Ending, Event
from kavach.agents.instance import Instance
from kavach.agents.journal import outcomes
from kavach.agents.journal.outcomes import Outcome, Unreadable
from kavach.agents.masking import ErrorMasks, Masks
from kavach.agents.stores.rows import EventRow
from kavach.check.types import ERROR
from kavach.data import codec
from kavach.data.json_text import Tree
from kavach.host.serve.problems import Problem
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine
from kavach.interp.printing import show
from kavach.interp.values import ErrorValue, Record

FAILED = 424  # a status of its own: unlike the other 4xx, the handler ran, and may have had effects


class State(NamedTuple):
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


def state_of(event: Event) -> State:
    if event.ending is None:
        return State(
            event.id, "waiting" if event.waits_for_person and not event.agent.context.is_closing else "running"
        )
    if not event.is_accepted:
        raise unavailable(_words(event.ending.outcome, event.masks))
    return ended(event.id, event.ending, event.masks)


def stored_state(agent: Instance, row: EventRow) -> State:
    """Of an event that is not running."""
    id, handler = f"{agent.name}-{row.id}", agent.declared.handlers.get(row.handler)
    if row.result is None:
        return stopped(id, row.note or "it is not running")
    if handler is None:
        return stopped(id, "it has ended, but the agent no longer has its handler")
    masks = Masks(current_machine().local(Masks))
    try:
        if row.state == "failed":
            masks.learn(agent.declared.params, outcomes.load_fields(agent.declared.params, row.parameters))
            masks.learn(handler.params[1:], outcomes.load_fields(handler.params[1:], row.arguments))
        return ended(id, Ending(outcomes.load(row.result, handler.result, ERROR)), masks)
    except Unreadable as why:
        return stopped(id, f"it has ended, but its result cannot be read: {why}")


def ended(id: str, ending: Ending, masks: Masks) -> State:
    failure = ending.outcome.problem
    if not isinstance(failure, Failure):
        return State(id, "done", codec.encode(ending.outcome.value, mask=True))
    words = _words(ending.outcome, masks)
    if ending.unfinished or ending.panic is not None:
        return stopped(id, words)
    members: dict[str, Tree] = {"event": id}
    error = failure.value.value if isinstance(failure.value, ErrorValue) else failure.value
    if isinstance(error, Record) and error.variant.owner.qualified in current_machine().program.storable_errors:
        members |= {"error_type": error.variant.owner.name, "error": _hidden(codec.encode(error, mask=True), masks)}
    return State(id, "failed", problem=Problem(FAILED, words, None, **members))


def unavailable(why: str) -> Problem:
    return Problem(503, why, {"Retry-After": "5"})


def stopped(id: str, why: str) -> State:
    return State(id, "stopped", problem=Problem(500, why, event=id))


def _words(outcome: Outcome, masks: Masks) -> str:
    assert isinstance(outcome.problem, Failure)
    words: str = _hidden(show(outcome.problem.error), masks)
    return words


def _hidden(tree: Tree, masks: Masks) -> Tree:
    """An error may echo a key that its call was given."""
    if isinstance(tree, dict):
        return {key: _hidden(item, masks) for key, item in tree.items()}
    if isinstance(tree, list):
        return [_hidden(item, masks) for item in tree]
    return current_machine().local(ErrorMasks).hide(masks.hide(tree)) if isinstance(tree, str) else tree
