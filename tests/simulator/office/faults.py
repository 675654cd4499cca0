"""Faults in state, turns, signals and schedules, put in on purpose by patching Kavach. The judge must find each."""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

from kavach.agents.events.turns import TurnTaker
from kavach.agents.schedules.firing import Firing
from kavach.agents.started import Started
from kavach.agents.stores import sqlite
from kavach.agents.stores.signals import BeginWait, SendSignal, TakeSignal, Waiter, Withdraw
from kavach.agents.stores.state_entries import StateEntries
from kavach.agents.stores.states import StateRow
from tests.simulator.faults import Patch, around


class Fault(NamedTuple):
    put_in: Callable[[], Patch]
    breaks: str  # the promise, as the judge names it
    first_seed: int  # at which the search begins, which only saves time


def _in_sql(old: str, new: str) -> Patch:
    return around(
        sqlite, "statements", lambda real, all: [(sql.replace(old, new), values) for sql, values in real(all)]
    )


def _in_commits(instead: Callable[[Any, Any], list[Any]]) -> Patch:
    """`instead` is given the store and each change."""

    def commit(real: Any, store: Any, changes: Any, **how: bool) -> None:
        real(store, [new for change in changes for new in instead(store, change)], **how)

    return around(sqlite.SqliteStore, "commit", commit)


def a_change_is_committed_before_its_journal_entry() -> Patch:
    def put(real: Any, entries: StateEntries, id: str, row: StateRow) -> None:
        if not entries._writes._world.is_killed:
            entries._writes.store.commit([row])
        real(entries, id, row)

    return around(StateEntries, "put", put)


def a_change_is_not_seen_until_it_is_committed() -> Patch:
    return around(StateEntries, "get", lambda _, entries, id: next(iter(entries._writes.find(StateRow, id=id)), None))


def nobody_waits_for_a_turn() -> Patch:
    return around(TurnTaker, "take", lambda *_: False)


def the_last_in_line_goes_first() -> Patch:
    return _in_sql("ORDER BY place LIMIT", "ORDER BY place DESC LIMIT")


def a_signal_stays_when_it_is_taken() -> Patch:
    return _in_commits(lambda _, change: [Withdraw(*change) if isinstance(change, TakeSignal) else change])


def the_newest_signal_goes_first() -> Patch:
    return _in_sql("ORDER BY s.place", "ORDER BY s.place DESC")


def a_signal_that_comes_first_is_not_kept() -> Patch:
    def is_lost(store: Any, change: Any) -> bool:
        return isinstance(change, SendSignal) and not store.find(Waiter, key=change.key)

    return _in_commits(lambda store, change: [] if is_lost(store, change) else [change])


def a_new_waiter_does_not_look_for_a_signal() -> Patch:
    return _in_commits(lambda _, change: [Waiter(*change) if isinstance(change, BeginWait) else change])


def a_signal_wakes_nobody() -> Patch:
    return around(sqlite, "_fill", lambda real, database: (real(database), database.execute("DROP TRIGGER signalled")))


def a_due_time_is_posted_twice() -> Patch:
    numbers = count()

    def post(real: Any, agent: Started, handler: Any, args: Any, origin: Any, id: str, swap: Any) -> Any:
        real(agent, handler, args, origin, f"{id} {next(numbers)}")
        return real(agent, handler, args, origin, id, swap)

    return around(Started, "post", post)


def a_due_time_passes_with_no_event() -> Patch:
    return around(Firing, "_fire", lambda _, f, table, first, now: f._agent.swap(table.passing(f._name, now)))


_ONCE = "every update counts exactly once"
FAULTS = [
    Fault(a_change_is_committed_before_its_journal_entry, _ONCE, 554),
    Fault(a_change_is_not_seen_until_it_is_committed, _ONCE, 432),
    Fault(nobody_waits_for_a_turn, "events of one turn do not overlap", 531),
    Fault(the_last_in_line_goes_first, "turns go in the order accepted", 531),
    Fault(a_signal_stays_when_it_is_taken, "a signal is taken at most once", 28),
    Fault(the_newest_signal_goes_first, "the oldest signal goes first", 432),
    Fault(a_signal_that_comes_first_is_not_kept, "no signal is lost", 28),
    Fault(a_new_waiter_does_not_look_for_a_signal, "a wait times out only with no signal", 28),
    Fault(a_signal_wakes_nobody, "a signal wakes its waiter", 1549),
    Fault(a_due_time_is_posted_twice, "a due time fires once", 83),
    Fault(a_due_time_passes_with_no_event, "no due time is missed", 83),
]
