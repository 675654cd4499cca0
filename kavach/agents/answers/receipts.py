"""What a person is told once their answer is stored: whether more approvals are needed, and whether anything runs."""

from enum import StrEnum

from kavach.agents.answers import approvals_of, is_about_a_doubt
from kavach.agents.stores import Find
from kavach.agents.stores.orders import pause_in
from kavach.agents.stores.rows import NEVER, RETRIED, ApprovalRow, EventRow, Order
from kavach.data.json_text import Tree
from kavach.named_tuple import NamedTuple


class Hindrance(StrEnum):
    """Why an event does not act on an answer now."""

    STOPPED = "stopped"
    PAUSED = "paused"
    CANCELLED = "cancelled"
    ENDED = "ended"
    IDLE = "idle"  # no process runs its agent


class Hold(NamedTuple):
    """A hindrance, with who has caused it and why."""

    hindrance: Hindrance
    who: str = ""
    reason: str = ""
    can_be_resent: bool = False  # its event has failed, and goes on if it is sent again with its key


class Receipt(NamedTuple):
    """Where a request stands after an answer."""

    id: str
    answer: str  # "approved", "denied" or "happened"
    approvals: int
    needed: int
    is_open: bool  # it waits for more approvals
    hindrance: Hindrance | None = None
    why: str = ""  # in a sentence

    @property
    def notes(self) -> list[str]:
        """As sentences. There are none if the event simply goes on."""
        more = self.needed - self.approvals
        wanted = f" It waits for {more} more {'person' if more == 1 else 'people'}." * self.is_open
        is_counted = self.needed > 1 and self.answer == "approved"
        return [f"That is {self.approvals} of {self.needed} approvals.{wanted}"] * is_counted + [self.why] * bool(
            self.why
        )

    @property
    def tree(self) -> dict[str, Tree]:
        counts = {"approvals": self.approvals, "needed": self.needed, "is_open": self.is_open}
        held = {"held": self.hindrance and self.hindrance.value, "note": " ".join(self.notes)}
        return {"id": self.id, "answer": self.answer} | counts | held


def receipt_for(find: Find, request: ApprovalRow, answer: str) -> Receipt:
    """For an answer that has counted. `request` is as it was before that, and its event may since have removed it."""
    stored = [] if is_about_a_doubt(request) else find(ApprovalRow, id=request.id, asked=request.asked)
    approvals = sum([each.answer == "approved" for each in approvals_of(stored[0] if stored else request, 0)])
    if answer == "approved" and not stored:
        approvals = request.needed
    is_open = bool(stored) and not stored[0].answer
    return Receipt(request.id, answer, approvals, request.needed, is_open, *_hindrance(find, request))


def hold_on(find: Find, event: int, call_waits: bool) -> Hold | None:
    """What the store shows to be in the way of an event. One without a journal has no row while its call waits."""
    row = next(iter(find(EventRow, id=event)), None)
    if not call_waits and (row is None or row.ended is not None):
        return Hold(Hindrance.ENDED, can_be_resent=row is not None and row.state == "failed")
    if row and (orders := find(Order, event=row.id)):
        return Hold(Hindrance.CANCELLED, orders[0].who, orders[0].reason)
    if row and row.ended is None and row.note != RETRIED and (row.note or row.state == "aside"):
        return Hold(Hindrance.STOPPED, reason=row.why_set_aside)
    if pause := pause_in(find):
        return Hold(Hindrance.PAUSED, pause.who, pause.reason)
    return None


def _hindrance(find: Find, request: ApprovalRow) -> tuple[Hindrance | None, str]:
    if (hold := hold_on(find, request.event, call_waits=request.until != NEVER)) is None:
        return None, ""
    resend = " Send it again with its key, and it goes on from there." * hold.can_be_resent
    reason = f": {hold.reason}" if hold.reason else "."
    words = {
        Hindrance.ENDED: f"Its event has ended, so nothing runs now.{resend}",
        Hindrance.CANCELLED: f"Nothing will run, as {hold.who} has cancelled its event.",
        Hindrance.STOPPED: f"Nothing will run yet, as its event is stopped{reason}",
        Hindrance.PAUSED: f"Nothing will run yet, as {hold.who} has paused {request.agent}{reason}",
    }
    return hold.hindrance, words[hold.hindrance]
