"""What a schedule says of itself: in the log of a server or a worker, and in `kavach events`."""

from itertools import islice

from kavach.agents.schedules.times import Times
from kavach.agents.schedules.timetable import Line
from kavach.agents.stores.rows import EventRow

_MOST_COUNTED = 1_000  # of the times that were missed


def standing(title: str, line: Line, now: int) -> str:
    times = Times(line.cron, line.zone)
    if (due := times.next_after(line.after)) is None:
        return f"`{title}` is never due again."
    if due > now:
        return f"`{title}` is next due at {times.shown(due)}."
    return f"`{title}` was due at {times.shown(times.latest(due, now))}, and has yet to run."


def counted(times: Times, first: int, end: int) -> str:
    """The due times from `first`, up to but not including `end`."""
    count = sum(1 for _ in islice(times.between(first, end), _MOST_COUNTED + 1))
    if count == 1:
        return f"the time {times.shown(first)}"
    number = f"over {_MOST_COUNTED:,}" if count > _MOST_COUNTED else f"{count:,}"
    return f"{number} times, from {times.shown(first)} to {times.shown(times.latest(first, end - 1))}"


def holding_up(row: EventRow, is_paused: bool, program: str) -> str:
    """Why the last run has not ended, and what an operator can do. `program` ends a command."""
    if row.is_set_aside or row.has_stopped:
        state = row.set_aside_text if row.is_set_aside else "has stopped"
        return f"{state}: use `kavach events retry {row.name}{program}` or `kavach events drop {row.name}{program}`"
    if is_paused:
        return f"is held by a pause, until `kavach resume {row.agent}{program}`"
    return f"is unfinished: `kavach events{program}` shows why"
