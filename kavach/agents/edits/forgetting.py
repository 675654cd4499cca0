"""What `kavach store forget` gives up. That is never an unfinished event."""

from collections.abc import Sequence

from kavach.agents.edits.losses import listed
from kavach.agents.stores import Find, StoreError
from kavach.agents.stores.past_calls import PastCall
from kavach.agents.stores.rows import Case, CaseState, Change, Charge, EventRow, Key, MessageRow, Note, Remove
from kavach.agents.stores.signals import Signal
from kavach.agents.stores.states import StateRow, entries_of

_MOST_NAMED = 20
_PAST, _VALUE = "past call", "stored value"


def demand_ended(rows: Sequence[EventRow], name: str) -> None:
    """Raises `StoreError` if one of these events, which would go with `name`, is unfinished."""
    if ids := [row.name for row in sorted(rows, key=lambda row: row.id) if row.ended is None]:
        more = [f"{len(ids) - _MOST_NAMED:,} more"] * (len(ids) > _MOST_NAMED)
        why = f"`{name}` has unfinished events: {listed(ids[:_MOST_NAMED] + more)}"
        raise StoreError(why, "let them finish, or end each with `kavach events cancel ID`, and then forget it")


def given_up_by(changes: Sequence[Change], find: Find) -> str:
    """In words. Call it before they are committed."""
    removed = [change for change in changes if isinstance(change, Remove)]
    keys = {key for each in removed if each.table is Key for key in find(Key, **{each.column: each.value})}
    totals = [each.value for each in removed if (each.table, each.column) == (Charge, "total")]
    states = [each for each in removed if each.table is StateRow]
    values = sum([1 if e.column == "id" else sum(1 for _ in entries_of(find, str(e.value))) for e in states])
    calls = sum([len(find(PastCall, **{e.column: e.value})) for e in removed if e.table is PastCall])
    return _in_words(
        sum([each.table is EventRow for each in removed]),
        len(keys - {change for change in changes if isinstance(change, Key)}),
        sum([len(find(Charge, total=total)) for total in totals]),
        [case for each in removed if each.table is Case for case in find(Case, **{each.column: each.value})],
        [*_counted(calls, _PAST), *_counted(values, _VALUE)],
    )


def given_up_with(find: Find) -> str:
    """A whole store, in words."""
    conversations = len({row.conversation for row in find(MessageRow)})
    more = [*_counted(conversations, "conversation"), *_counted(len(find(Note)), "note")]
    more += [*_counted(len(find(PastCall)), _PAST), *_counted(len(find(StateRow)), _VALUE)]
    more += _counted(len(find(Signal)), "signal")
    return _in_words(len(find(EventRow)), len(find(Key)), len(find(Charge)), find(Case), more)


def _in_words(events: int, keys: int, charges: int, cases: list[Case], more: Sequence[str] = ()) -> str:
    parts = [*_counted(events, "ended event"), *_counted(keys, "key"), *_counted(charges, "charge"), *more]
    parts += _counted(sum([case.state == CaseState.DENIED for case in cases]), "denial")
    parts += [f"the doubt {case.asked_as} about {case.shown}" for case in cases if case.state == CaseState.OPEN]
    answered = [case for case in cases if case.state not in (CaseState.DENIED, CaseState.OPEN)]
    parts += _counted(len(answered), "answered doubt")
    return listed(parts) if parts else ""


def _counted(count: int, thing: str) -> list[str]:
    return [f"{count:,} {thing}" + "s" * (count > 1)] if count else []
