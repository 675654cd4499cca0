"""Erases the ended events that have an argument, and all that they have left behind.

A store, its timelines and its log cannot be changed in one step, and each step destroys evidence of whose data it
was. So every event that is found first gets a `Subject` row, which has only hashes, and those rows go last. An erasure
that is killed at any point finds the same events when it is run again.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from time import sleep
from typing import NamedTuple

from kavach.agents.audit.entries import Fields
from kavach.agents.audit.parsing import event_of
from kavach.agents.settings import Settings
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import Case, CaseState, Change, EventRow, Remove, Subject, Update
from kavach.agents.subjects import INCOMPLETE, line_of, places_of
from kavach.agents.wording import moment
from kavach.check.tree import Program
from kavach.host.operator.acts import Act, logged
from kavach.host.operator.erasure import rows
from kavach.host.operator.erasure.conversations import Memories
from kavach.host.operator.erasure.entries import reworded
from kavach.host.operator.erasure.failed_turns import WHY_CANCELLED, FailedTurns
from kavach.host.operator.erasure.finding import UNKNOWN, add_sent, in_the_log, sightings
from kavach.host.operator.erasure.histories import Blanked, PastCalls
from kavach.host.operator.erasure.holdings import Holdings, with_rotated
from kavach.host.operator.erasure.names import refuse_wrong_name
from kavach.host.operator.erasure.remains import Remnant, remains
from kavach.host.operator.erasure.states import States
from kavach.host.operator.erasure.timelines import erase_timelines
from kavach.host.operator.erasure.wanted import Wanted, values_shown
from kavach.host.operator.logs import agent_of, rewrite_logs
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone

_SETTLING = 0.6  # seconds in which a running agent writes what it has queued, timelines too
_MOST_NAMED = 10


class Erased(NamedTuple):
    """What an erasure has done, and what it has left."""

    events: list[str]
    cancelled: list[str]  # failed events of others, which cannot be resumed without what is gone
    conversations: int  # that were removed or shortened
    notes: int
    state_entries: int  # that were removed
    signals: int
    entries: int  # of audit logs, that were blanked
    mentions: int  # rows of other events, and entries of states, from which the value was taken
    histories: list[Blanked]
    doubts: list[Case]  # that stay open, with the arguments that the store has now lost
    remains: list[Remnant]
    was_searched: bool  # whether the value is one that a search for `remains` can tell from others

    @property
    def is_complete(self) -> bool:
        return all(each.is_part for each in self.remains)


def erase(
    visits: Sequence[Visit], name: str, value: str, who: str, agents: Mapping[str, Settings], program: Program | None
) -> Erased:
    """Raises `NotDone` before it changes anything, unless that is a `StoreError`. It blocks, so use a thread.

    `agents` and `program` are those of `Places`, and may be empty.
    """
    wanted = wanted_as(name, value)
    with ExitStack() as stack:
        holdings = [Holdings(visit, agents, [*map(agent_of, visits)], stack) for visit in visits]
        named = [settings.audit_file for settings in agents.values() if settings.audit_file and not settings.has_folder]
        logs = with_rotated(named)
        parts = _find(holdings, wanted, program)
        for part in parts:
            part.plan(who)
        if not any(part.events or part.changes for part in parts) and not _is_anywhere(holdings, logs, wanted):
            hint = "check how the value is spelled. It may have been erased already"
            raise NotDone(f"nothing is kept of an event with this value as `{wanted.name}`", hint)
        try:
            return _carry_out(parts, logs, wanted, who)
        except StoreError as error:
            raise StoreError(error.args[0], "the erasure is not finished: run it again once that is mended") from None


def wanted_as(name: str, value: str) -> Wanted:
    if not all(part.isidentifier() for part in name.split(".")):
        raise NotDone("the name must be that of a parameter or a field, such as `customer` or `order.customer`")
    if not value.strip():
        raise NotDone(f"`{name}` needs a value")
    return Wanted(name, value)


def _is_anywhere(holdings: list[Holdings], logs: list[str], wanted: Wanted) -> bool:
    return wanted.is_searchable and not all(each.is_part for each in remains(holdings, logs, wanted))


class _Part:
    """An erasure, as far as it concerns one agent."""

    def __init__(self, held: Holdings, wanted: Wanted, events: set[int], program: Program | None) -> None:
        self.held, self.events, self._wanted, self._program = held, events, wanted, program
        self.changes: list[Change] = []
        self.entries = self.mentions = 0
        self._since: dict[int, str] = {}  # when each event began, or the start of time
        self._failed: list[tuple[int, int]] = []  # the events that are held, each with when it ended

    def plan(self, who: str) -> None:
        """Works out the changes to the store. Raises `NotDone` if an unfinished event is in the way."""
        held, wanted, events = self.held, self._wanted, self.events
        self._refuse(self._unfinished(), "has this argument")
        self.memories = memories = Memories(held, wanted, events)
        readers = {event for name, event in memories.in_use if name in memories.removed | memories.shortened}
        self._refuse(readers - events, "is in a conversation that would be erased")
        cases, mentions = rows.cases_of(held, events), list(rows.blanking_mentions(held, wanted, events))
        self.states, self.signals = States(held, wanted, events, self._program), rows.removing_signals(held, events)
        mentions += [*self.states.blankings, *rows.blanking_signals(held, wanted, events)]
        mentions += rows.blanking_closed_requests(held, wanted, events)
        keys = list(rows.hiding_keys(held, wanted, has_events=bool(events)))
        self.doubts = [case for case in cases if case.state == CaseState.OPEN]
        self.mentions = memories.mentions + len(mentions) + (0 if events else len(keys))
        self.failed_turns = FailedTurns(held, memories.intact, events, who)
        self.changes = [*self.failed_turns.changes, *memories.changes, *mentions]
        self.changes += rows.emptying_cases(held, cases, wanted, memories.removed)
        self.changes += [*rows.removing_events(held, sorted(events)), *keys, *self.states.removals, *self.signals]
        self.past_calls = PastCalls(held, wanted, events)
        self.changes += self.past_calls.changes

    def _unfinished(self) -> set[int]:
        held, events = self.held, self.events
        found = held.store.among("SELECT id FROM @.events WHERE ended IS NULL AND id IN", events)
        if held.visit.is_live:  # an event without a journal has no row
            asking = "answer = '' AND NOT EXISTS (SELECT 1 FROM @.events e WHERE e.id = event)"
            found += held.store.among(f"SELECT event FROM @.requests WHERE {asking} AND event IN", events)
            for kept in [] if held.has_journal else held.timelines[:1]:
                found += kept.among(f"SELECT id FROM @.{kept.timelines} WHERE ended IS NULL AND id IN", events)
        return {event for (event,) in found}

    def _refuse(self, events: set[int], why: str) -> None:
        if events:
            ids = some([self.held.id(event) for event in sorted(events)])
            hint = "wait for the end, or use `kavach events cancel ID`. Then erase again"
            raise NotDone(f"nothing was erased, since an unfinished event {why}: {ids}", hint)

    def hold_failed(self) -> None:
        """No resend resumes one of the events from here on, unless `release_failed` follows."""
        sql = "SELECT id, ended FROM @.events WHERE state = 'failed' AND id IN"
        self._failed = self.held.store.among(sql, self.events | {*self.failed_turns.cancelled})
        self._change_state(self._failed, "failed", "cancelled")

    def release_failed(self) -> None:
        self._change_state(self._failed, "cancelled", "failed")

    def _change_state(self, events: list[tuple[int, int]], old: str, new: str) -> None:
        if events:
            rows_were: list[dict[str, int | str]] = [{"id": id, "ended": ended, "state": old} for id, ended in events]
            self.held.visit.store.commit([Update(EventRow, each, {"state": new}) for each in rows_were])

    def mark(self) -> None:
        """From here on the events are found by their hashes, and no resend resumes one that has failed."""
        wanted, changes = self._wanted, list[Change]()
        stored = self.held.store.among("SELECT event, at, hashes FROM @.subjects WHERE event IN", self.events)
        subjects = {event: Subject(event, 0, "") for event in self.events} | {r[0]: Subject(*r) for r in stored}
        for event, at, hashes in subjects.values():
            self._since[event] = moment(at)
            if not any(map(wanted.is_at, places_of(wanted.hash, hashes))):
                line = f"{line_of(UNKNOWN, [(wanted.name, wanted.value)])} {INCOMPLETE}"
                changes.append(Subject(event, at, f"{hashes}\n{line}".strip()))
            changes.append(Update(EventRow, {"id": event, "state": "failed"}, {"state": "cancelled"}))
        self.held.visit.store.commit(changes)

    def clear(self) -> None:
        held = self.held
        held.visit.store.commit(rows.dropping_sources(held, self._wanted))
        cancelled = {id for (id,) in held.store.each("SELECT id FROM @.events WHERE state = 'cancelled'")}
        for kept in held.timelines:
            self.mentions += erase_timelines(kept, self._wanted, self.events, cancelled)
        self.entries = rewrite_logs([held.visit], partial(reworded, self._wanted, self._is_erased), held.logs)

    def _is_erased(self, entry: Fields) -> bool:
        """A store that was removed gave out the same numbers, in entries from before these events began."""
        since = self._since.get(event_of(entry))
        return since is not None and entry["time"] >= since and self.held.has_written(entry)

    def finish(self, who: str) -> None:
        """Logs an act for each event, by which a restore knows it."""
        visit, act = self.held.visit, Act(who, "erase", subject=self._wanted.name)
        acts = [act._replace(event=event) for event in sorted(self.events)]
        cancels = [Act(who, "cancel", event, reason=WHY_CANCELLED) for event in self.failed_turns.cancelled]
        if acts or self.changes or self.entries or self.mentions:
            with ExitStack() as stack:
                entries = [
                    entry for each in (acts or [act]) + cancels for entry in stack.enter_context(logged(visit, each))
                ]
                visit.store.commit([*[Remove(Subject, "event", event) for event in self.events], *entries])


def _find(holdings: list[Holdings], wanted: Wanted, program: Program | None) -> list[_Part]:
    seen = [sightings(held, wanted) for held in holdings]
    places = {place for each in seen for its in each.values() for place in its}
    refuse_wrong_name(wanted, places, [held.visit for held in holdings], program)
    found = [
        (held, {event for event, its in each.items() if any(map(wanted.is_at, its))} | in_the_log(held, wanted, each))
        for held, each in zip(holdings, seen, strict=True)
    ]
    add_sent(found, wanted)
    return [_Part(held, wanted, events, program) for held, events in found]


def _settle(parts: list[_Part], wanted: Wanted, who: str) -> None:
    """Plans again, as an event may have come or been resumed since the search. A refusal leaves all as it was."""
    with ExitStack() as undo:
        for part in parts:
            undo.callback(part.release_failed)
            part.hold_failed()
        sleep(_SETTLING)
        for part in parts:
            part.events |= {event for event, its in sightings(part.held, wanted).items() if any(map(wanted.is_at, its))}
            part.plan(who)
        undo.pop_all()


def _carry_out(parts: list[_Part], logs: list[str], wanted: Wanted, who: str) -> Erased:
    holdings = [part.held for part in parts]
    if any(held.visit.is_live for held in holdings):
        _settle(parts, wanted, who)
    for part in parts:
        part.mark()
    for part in parts:
        part.held.visit.store.commit(part.changes)
    for part in parts:
        part.clear()
    entries = rewrite_logs([], partial(reworded, wanted, partial(_has_argument, wanted)), logs)
    busy = [tables.place for held in holdings for tables in held.tables if not tables.compact()]
    left = [Remnant(f"{path}-wal", trouble="another process keeps reading it, so it was not emptied") for path in busy]
    left += remains(holdings, logs, wanted) if wanted.is_searchable else []
    for part in [] if busy else parts:
        part.finish(who)
    return Erased(
        [part.held.id(event) for part in parts for event in sorted(part.events)],
        [part.held.id(event) for part in parts for event in part.failed_turns.cancelled],
        sum(len(part.memories.removed) + len(part.memories.shortened) for part in parts),
        sum(len(part.memories.notes) for part in parts),
        sum(len(part.states.removals) for part in parts),
        sum(len(part.signals) for part in parts),
        entries + sum(part.entries for part in parts),
        sum(part.mentions for part in parts),
        [history for part in parts for history in part.past_calls.blanked()],
        [case for part in parts for case in part.doubts],
        left,
        wanted.is_searchable,
    )


def _has_argument(wanted: Wanted, entry: Fields) -> bool:
    """For an agent with no store, which numbers its events from 1 in each run."""
    values = values_shown(shown) if wanted.may_be_in(shown := entry.get("shown", "")) else ()
    return any(wanted.is_at(place) and wanted.equals(text) for place, text in values)


def some(ids: Sequence[str]) -> str:
    """The first few."""
    return ", ".join(ids[:_MOST_NAMED]) + f" and {len(ids) - _MOST_NAMED:,} more" * (len(ids) > _MOST_NAMED)
