"""What an event's store says of it now. Its timeline knows only what a process last wrote."""

from typing import NamedTuple

from kavach.agents.stores.rows import ApprovalRow, Case, Entry, EventRow
from kavach.host.operator.visit import Place
from kavach.host.ui.api import Json


class Question(NamedTuple):
    """A request of the event that waits for an answer."""

    id: str
    entry: str  # its call's key in the journal
    name: str
    role: str
    asked: int
    until: int
    case: str  # if it asks whether a call happened


class Settled(NamedTuple):
    """What a person has said of a call that was in doubt."""

    case: str
    entry: str
    request: str
    role: str
    answer: str  # "happened", "approved" or "denied"
    who: str
    at: int


class Present(NamedTuple):
    """The facts that tell a step which is under way from one that was cut off."""

    is_over: bool
    is_tended: bool = False  # a process runs it, or will when its wait ends
    is_cancelled: bool = False
    questions: tuple[Question, ...] = ()
    settled: tuple[Settled, ...] = ()
    ended_calls: tuple[str, ...] = ()  # the keys of its journal that have an outcome, unless it is tended


def present_of(place: Place, event: Json) -> Present:
    state, id = event["state"], event["id"]
    is_over = state in ("done", "failed", "ended")
    with place.visit() as visit:
        if visit is None:
            return Present(is_over)
        find, is_tended = visit.store.find, visit.is_live and state in ("running", "waiting", "sleeping")
        ended = [] if is_tended or is_over else find(Entry, event=id, state="ended")
        return Present(
            is_over,
            is_tended,
            state == "failed" and bool(find(EventRow, id=id, state="cancelled")),
            tuple(map(_question, visit.waiting(event=id))),
            tuple([_settled(case) for case in find(Case, event=id) if case.answer and case.attempts != "[]"]),
            tuple([entry.key for entry in ended]),
        )


def _question(request: ApprovalRow) -> Question:
    name = request.call.partition("(")[0]
    return Question(request.id, request.key, name, request.role, request.asked, request.until, request.about)


def _settled(case: Case) -> Settled:
    return Settled(case.id, case.key, case.request, case.role, case.answer, case.who, case.at)
