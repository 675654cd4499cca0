"""Lists and answers the requests in a store that an operator visits."""

from collections.abc import Collection, Iterator
from itertools import islice

from kavach.agents.answers.deadlines import Deadlines, Kind
from kavach.agents.answers.queue import START, Mark, in_order
from kavach.agents.answers.receipts import Hindrance, Receipt, receipt_for
from kavach.agents.stores.rows import WITHHELD, Answer, ApprovalRow, Case
from kavach.agents.wording import when
from kavach.host.operator.acts import deliver
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone

_BATCH = 100


def waiting_in(visit: Visit, roles: Collection[str] | None = None, after: Mark = START) -> Iterator[ApprovalRow]:
    """The oldest first, read as they are needed. Without a journal, a request ends with the process that made it."""
    found = in_order(visit.store, visit.now, roles, after, visit.unfiled_doubts())
    return _without_orphans(visit, found) if visit.may_have_orphans else found


def _without_orphans(visit: Visit, found: Iterator[ApprovalRow]) -> Iterator[ApprovalRow]:
    while batch := list(islice(found, _BATCH)):
        sql = f"SELECT id FROM @.events WHERE id IN ({', '.join('?' * len(batch))})"
        stored = {id for (id,) in visit.store.read(sql, *[request.event for request in batch])}
        yield from [request for request in batch if request.about or request.event in stored]


def count_in(visit: Visit, roles: Collection[str] | None = None) -> int:
    return deadlines_in(visit, roles).count()


def deadlines_in(visit: Visit, roles: Collection[str] | None = None, kind: Kind | None = None) -> Deadlines:
    """The same requests as `waiting_in` gives, the most urgent first."""
    return Deadlines(visit.store, visit.now, roles, visit.unfiled_doubts(), visit.may_have_orphans, kind)


def answer_in(visit: Visit, request: ApprovalRow, answer: Answer) -> Receipt:
    """Raises `NotDone` if the answer does not count."""
    if request.answer == "expired" or (not request.answer and request.until <= visit.now):
        raise NotDone(f"request `{request.id}` ran out at {when(request.until)}, so its call is refused")
    if request.answer == WITHHELD:
        how = "it is listed again once the agent goes on and `operator` has let its call run"
        raise NotDone(f"request `{request.id}` is from a backup, and its call may have been made since", how)
    if not visit.answer(request, answer):
        rows: list[ApprovalRow | Case] = [*visit.store.find(Case, id=request.about), *visit.requests(id=request.id)]
        first = [f"{row.answer} by {row.who}".replace("happened", "settled", 1) for row in rows if row.who]
        raise NotDone(f"request `{request.id}` was already {first[0] if first else 'answered or withdrawn'}")
    deliver(visit)
    receipt = receipt_for(visit.store.find, request, answer.answer)
    if receipt.hindrance or receipt.is_open or visit.is_live:
        return receipt
    return receipt._replace(
        hindrance=Hindrance.IDLE, why=f"{request.agent} {visit.idle}. It acts on this {visit.later}."
    )
