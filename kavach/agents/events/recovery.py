"""What becomes of a stored event: it runs again, or its row says how it ended."""

from kavach.agents import confined_senders
from kavach.agents.config import AgentConfig
from kavach.agents.ending import Ending, EndingKind, ended, failure, stopped, stopped_and_kept
from kavach.agents.events.bridge import result_type
from kavach.agents.events.event import Event, changed
from kavach.agents.gate.gate import Resources
from kavach.agents.journal import outcomes
from kavach.agents.journal.journal import Journal
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.stores.rows import RETRIED, EventRow
from kavach.check.types import ERROR


def revive(resources: Resources, row: EventRow, is_new: bool = False, is_foreign: bool = False) -> Event | Ending:
    """Runs a stored event, unless it cannot or should not run. It does not wait: the event's task tries versions.

    One that `is_foreign` may be a newer program's, though its row names none.
    """
    from kavach.agents.events.fitting import Fitting

    agent, writes = resources.agent, resources.storage.events
    if row.is_set_aside:
        writes.write(row._replace(state="aside", note=row.why_set_aside))
        resources.cases.leave_behind(row, resources.storage.now())
        return set_aside(agent, row)
    try:
        confined_senders.loaded(row.confined)
        fitting = Fitting(resources, row, is_foreign)
    except Unreadable as why:
        writes.write(row._replace(note=changed(why)))
        resources.cases.leave_behind(row, resources.storage.now())
        return stopped_and_kept(agent.event_id(row.id), changed(why))
    handler, args, choose = fitting.handler, fitting.args, None if fitting.is_own else fitting.choose
    if fitting.is_todays_send:  # it may have a new parameter or field with a default
        row = row._replace(digest=agent.shown(handler, args).digests.public)
    return Event(resources, handler, Journal(writes, row, is_new), fitting.parameters, args, choose)


def stored_ending(agent: AgentConfig, row: EventRow, in_doubt: bool) -> Ending:
    """Of an event that is not running."""
    if row.result is None:
        when = ", which it gets when it is sent again or its agent next starts" * (row.note == RETRIED)
        return set_aside(agent, row) if row.is_set_aside else stopped((row.note or "it is not running") + when)
    try:
        return ended(outcomes.load(row.result, result_type(agent, row.handler), ERROR), in_doubt, row.effects)
    except Unreadable as why:
        return stopped(f"event {agent.event_id(row.id)} has ended, but its result cannot be read: {why}")


def set_aside(agent: AgentConfig, row: EventRow) -> Ending:
    id, program = agent.event_id(row.id), agent.deployment.program
    how = f"`kavach events retry {id}{program}` or `kavach events drop {id}{program}`"
    message = f"event {id} {row.set_aside_text} ({row.why_set_aside}): use {how}"
    return Ending(EndingKind.SET_ASIDE, failure(message), True, True, row.why_set_aside)
