"""The changes that write a `ClosedRequest`."""

from collections.abc import Iterable

from kavach.agents.stores.closed_requests import ClosedRequest, Fate, Kind
from kavach.agents.stores.rows import AFTER_DOUBT, AFTER_SUCCESS, AGAIN, NEVER, Add, ApprovalRow, Change, Update
from kavach.agents.wording import clipped
from kavach.check.built_in import TOOL

LONGEST_TEXT = 2_000
_KINDS_BY_PURPOSE = {AGAIN: Kind.REPEAT, AFTER_DOUBT: Kind.AFTER_DOUBT, AFTER_SUCCESS: Kind.AFTER_SUCCESS}


def kind_of(request: ApprovalRow) -> Kind:
    if request.about:
        return Kind.DOUBT if request.until == NEVER else _KINDS_BY_PURPOSE[request.purpose]
    if request.is_review:
        return Kind.REVIEW
    return Kind.TOOL if request.name.partition(".")[0] == TOOL.partition(".")[0] else Kind.CALL


def summary_of(request: ApprovalRow, now: int) -> ClosedRequest:
    """What it asked, with no answer and no fate."""
    call, why = clipped(request.call, LONGEST_TEXT), clipped(request.why, LONGEST_TEXT)
    asking = request.id, request.asked, request.event, request.key, request.agent, request.role
    return ClosedRequest(*asking, kind_of(request), call, why, request.needed, request.about, now)


def keeping(closed: ClosedRequest, columns: Iterable[str]) -> list[Change]:
    """A stored row gets only these columns, since both the operator who answers a doubt and its call write it."""
    where: dict[str, int | str] = {"id": closed.id, "asked": closed.asked}
    return [Add(closed), Update(ClosedRequest, where, {column: getattr(closed, column) for column in columns})]


def losing_track(**where: int | str) -> Update:
    """For calls that have started, and whose outcome nobody will learn."""
    return Update(ClosedRequest, where | {"fate": Fate.STARTED}, {"fate": Fate.UNKNOWN})
