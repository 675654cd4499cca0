"""Closes requests: removes each from the queue, and keeps its answers and what became of its call."""

import json
from collections.abc import Collection, Iterable
from typing import Any

from kavach.agents.answers import approvals_of, is_about_a_doubt, with_answers
from kavach.agents.finished_call import FinishedCall, NoOutcome, VerdictKind
from kavach.agents.stores.closed_requests import ClosedRequest, Fate
from kavach.agents.stores.closing import LONGEST_TEXT, keeping, summary_of
from kavach.agents.stores.rows import ApprovalRow, Change, Entry, Remove, Update
from kavach.agents.wording import clipped
from kavach.named_tuple import NamedTuple

OWN_FATES = {"denied": Fate.DENIED, "expired": Fate.EXPIRED}  # by a request's answer


class Sequel(NamedTuple):
    """What became of a call, as those columns of a `ClosedRequest`."""

    fate: Fate
    text: str = ""
    who: str = ""
    numbers: str = ""
    call_key: str = ""

    @property
    def columns(self) -> dict[str, Any]:
        return self._asdict() | {"text": clipped(self.text, LONGEST_TEXT)}


WITHDRAWN = Sequel(Fate.WITHDRAWN)


def closing(requests: Iterable[ApprovalRow], sequel: Sequel, now: int) -> list[Change]:
    """One that was denied, or whose time ran out, keeps that as its fate."""
    changes: list[Change] = []
    for request in requests:
        own = Sequel(OWN_FATES[request.answer]) if request.answer in OWN_FATES else sequel
        closed, columns = summary_of(request, now)._replace(**own.columns), ["at", *Sequel._fields]
        if not is_about_a_doubt(request):  # whose answer is kept by whoever gives it
            closed = with_answers(closed, approvals_of(request, now))
            columns.append("answers")
        changes += [Remove(ApprovalRow, "id", request.id), *keeping(closed, columns)]
    return changes


def following_up(entry: Entry, sequel: Sequel, now: int) -> Update:
    """For the requests that were closed when this call started, in this run or an earlier one."""
    started: dict[str, int | str] = {"event": entry.event, "key": entry.key, "fate": Fate.STARTED}
    return Update(ClosedRequest, started, sequel.columns | {"at": now})


def sequel_of(finished: FinishedCall, requests: Collection[ApprovalRow], call_key: str, in_doubt: bool) -> Sequel:
    """For a call that is over. What another role said against it is left out, as it is not this one's to read."""
    verdict = finished.verdict
    if verdict.kind is VerdictKind.SETTLED:
        return Sequel(Fate.SETTLED, finished.result_text())
    if verdict.kind is VerdictKind.REFUSED:
        if verdict.who or any(request.refusal for request in requests):
            return Sequel(Fate.NOT_APPROVED)
        numbers = verdict.numbers and {name: format(n, "f") for name, n in verdict.numbers._asdict().items()}
        return Sequel(Fate.REFUSED, verdict.reason, numbers=json.dumps(numbers) if numbers else "")
    if in_doubt or isinstance(finished.result, NoOutcome):
        return Sequel(Fate.UNKNOWN, finished.result_text(), call_key=call_key)
    return Sequel(Fate.FAILED if finished.has_failed else Fate.RAN, finished.result_text())
