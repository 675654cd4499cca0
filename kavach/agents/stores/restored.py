"""What a restored store knows about the time that it has lost.

Between a backup and its restore, the agent may have made calls of which the store has no record. So a call that may be
one of those gets an open case before it runs, and an operator says whether it happened.
"""

import json
from collections.abc import Sequence
from enum import StrEnum

from kavach.agents.digests import hashed
from kavach.agents.stores import Find
from kavach.agents.stores.cases import new_case, next_request
from kavach.agents.stores.rows import KEPT_FOR_MS, SENT, Case, CaseState, Declared, Entry, EventRow
from kavach.agents.wording import when
from kavach.named_tuple import NamedTuple
from kavach.syntax.hidden import as_first_written

OUTDATED = "outdated"  # begins the name of each `outdated_mark`, and is its value
ERASED = "erased"  # the same for an `erased_mark`
RECONCILED = "reconciled"  # and for a `reconciled_mark`
SPENT = "spent"  # and for a `spent_mark`
GAP_RECORD = "restored"  # names the `Declared` row
_SUPPOSED = ".restored"  # ends the id of a case


class Trace(StrEnum):
    """What an audit log shows of a call in the gap."""

    MADE = "logged"
    DENIED = "denied"  # by a person
    SENT = "sent"  # to this agent, as the sender's log has it


_SAID = {
    Trace.MADE: "The audit log has an equal call",
    Trace.DENIED: "An equal call was denied since",
    Trace.SENT: "Another agent's audit log has the send of an equal event",
}


class Gap(NamedTuple):
    """The time from a backup to its restore, and the kinds of event that may have run in it unrecorded."""

    since: int
    until: int
    first_number: int  # no event or request from before the restore has this number, or a higher one
    has_lost_keys: bool  # any event with a key
    has_lost_sends: bool  # any event that another agent sends
    careful_agents: list[str]  # that ask about their own calls, so that a send to them needs no question
    is_reconciled: bool = False  # an operator has ended the questions, except about calls that the audit log shows
    follows_a_loss: bool = False  # an earlier restore lost keys or sends, and what its logs showed still counts
    survivors: Sequence[str] = ()  # the agents whose states and signals have lived through the gap

    def as_row(self) -> Declared:
        return Declared(GAP_RECORD, json.dumps(self._asdict()))


def gap_in(find: Find) -> Gap | None:
    return next((Gap(**json.loads(row.value)) for row in find(Declared, name=GAP_RECORD)), None)


def outdated_mark(event: int) -> Declared:
    """Says that an event's journal is from a backup, and that the event may have gone on since."""
    return Declared(f"{OUTDATED} {event}", OUTDATED)


def erased_mark(event: int) -> Declared:
    """Says that an event was erased, so that a restore does not bring it back."""
    return Declared(f"{ERASED} {event}", ERASED)


def spent_mark(event: int) -> Declared:
    """Says that a dropped event had used a state or a signal. A restore that brought it back would do that again."""
    return Declared(f"{SPENT} {event}", SPENT)


def reconciled_mark(agent: str) -> Declared:
    """Says that another agent of the same restore has ended its questions."""
    return Declared(f"{RECONCILED} {agent}", RECONCILED)


def logged_mark(trace: Trace, shown: str, request: str, time: str, who: str = "") -> Declared:
    """Says that an audit log has this call in the gap. Of its arguments it keeps only a hash."""
    said = f"{request} at {time[:19].replace('T', ' ')} UTC" + f", by {who}" * bool(who)
    return Declared(_logged_name(trace, shown), said)


def _logged_name(trace: Trace, shown: str) -> str:
    """A log in text has escaped some characters, and not the same ones in every release."""
    return f"{trace} " + hashed(as_first_written(shown).replace("|", r"\u{7C}"))


def why_it_may_have_happened(find: Find, gap: Gap, row: EventRow, shown: str, sent: str, receiver: str) -> str:
    """For a call with an effect. Empty if nobody need be asked whether it was made in the gap.

    The call is `shown`, and its event `sent`, as an audit log has them. A send to a stored agent has a `receiver`.
    """
    is_sent = bool(row.scope) and (row.once or "").startswith(SENT)
    is_outdated = row.id < gap.first_number and bool(find(Declared, name=outdated_mark(row.id).name))
    is_unsure = is_outdated or (gap.has_lost_keys and row.given_key) or (gap.has_lost_sends and is_sent)
    if not (is_unsure or (gap.follows_a_loss and (row.given_key or is_sent))):
        return ""
    calls = {Trace.MADE: shown, Trace.DENIED: shown, Trace.SENT: sent} if row.began < gap.until + KEPT_FOR_MS else {}
    found = {trace: mark.value for trace in calls for mark in find(Declared, name=_logged_name(trace, calls[trace]))}
    asks = bool(is_unsure) and not gap.is_reconciled
    if receiver in gap.careful_agents:  # which is left to ask, if it has the same grounds to
        if Trace.MADE in found and Trace.DENIED not in found:
            return ""
        asks = asks and bool(find(Declared, name=reconciled_mark(receiver).name))
    why = f"it may have happened after the backup of {when(gap.since)}, from which the store was restored"
    return ". ".join([why, *[f"{_SAID[trace]}: {found[trace]}" for trace in found]]) if asks or found else ""


def supposed(row: EventRow, entry: Entry, earlier: Case | None, gap: Gap, why: str, now: int) -> tuple[Entry, Case]:
    """The entry of a call that may have been made in the gap, and its open case.

    That is the `earlier` one if an operator had let the call run before the backup.
    """
    entry, id = next_request(row, entry)
    case = earlier or new_case(id + _SUPPOSED, row, entry, CaseState.OPEN, now)._replace(
        conversation="", attempts=json.dumps([[gap.since, []]])
    )
    case = case._replace(event=row.id, key=entry.key, state=CaseState.OPEN, at=now, quiet_until=0, asked_as=id)
    return entry._replace(case_id=case.id), case._replace(request="", answer="", who="", reason=why)


def is_about_the_gap(case: Case, gap: Gap) -> bool:
    """Whether an open case was opened since the restore, with no try of its call since then."""
    return is_supposed(case) or json.loads(case.attempts)[-1][0] < gap.until <= case.at


def is_supposed(case: Case) -> bool:
    """Whether no try of its call is known. Such a call has no approvals yet, and is in no total."""
    return case.id.endswith(_SUPPOSED) and len(json.loads(case.attempts)) == 1
