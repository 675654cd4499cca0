"""Puts the unfinished events in line again, when a start finds that an `in turn by` has been added or changed."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from kavach.agents.config import AgentConfig
from kavach.agents.digests import hashed
from kavach.agents.edits.borrowed import code_of, shape_of_key
from kavach.agents.journal.outcomes import Unreadable, load_fields
from kavach.agents.stores import Find
from kavach.agents.stores.rows import Change, Declared, EventRow, Update
from kavach.agents.stores.turns import GIVEN, QUEUED, TAKEN, Turn
from kavach.agents.turn_keys import line_of
from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine

_RECORD = "turns"  # names the `Declared` row with a hash of the clauses by which the lines were made


def new_record(config: AgentConfig, find: Find) -> Declared | None:
    """What to store with the new lines. None if the last start had the same clauses."""
    rules, program = config.rules, current_machine().program
    clauses = [
        f"{handler.name} {rules.turns_written[handler]} {shape_of_key(key)} {code_of(program, key)}"
        for handler, key in rules.turns.items()
    ]
    today = f'"{hashed(*sorted(clauses))}"' if clauses else '""'
    stored = next((row.value for row in find(Declared, name=_RECORD)), '""')
    return None if today == stored else Declared(_RECORD, today)


def unended(find: Find) -> list[EventRow]:
    rows = [row for state in ("unfinished", "aside") for row in find(EventRow, state=state) if row.ended is None]
    return sorted(rows, key=lambda row: row.id)


def todays_lines(config: AgentConfig, rows: Iterable[EventRow]) -> dict[int, str]:
    """By event. One whose key the running program cannot work out is left out, and so stays where it is."""
    lines = {}
    for row in rows:
        if (handler := config.declared.handlers.get(row.handler)) and handler in config.rules.turns:
            with suppress(Unreadable, Panic):
                lines[row.id] = line_of(config, handler, load_fields(handler.params[1:], row.arguments)) or ""
    return lines


def lined_up(
    find: Find, lines: dict[int, str], running: Collection[int] = (), never_run: Collection[int] = ()
) -> list[Change]:
    """Each event that has begun holds the turn in its new line. The others wait behind those, the oldest first.

    Nothing else may change a line meanwhile. Only a cluster has events that are `running`, or have `never_run`.
    """
    stored, turns = {turn.event: turn for turn in find(Turn)}, list[Turn]()
    for row in unended(find):
        if old := stored.get(row.id):
            is_holder = old.state == TAKEN or (old.state == GIVEN and row.id in running)
            turns.append(Turn(row.id, lines.get(row.id, old.key), old.state if is_holder else QUEUED, row.id))
        elif row.id in lines and not row.is_set_aside:
            turns.append(Turn(row.id, lines[row.id], QUEUED if row.id in never_run else TAKEN, row.id))
    if all(turn.event in stored and turn.key == stored[turn.event].key for turn in turns):
        return []
    held = {turn.key for turn in turns if turn.state != QUEUED}
    firsts = {turn.key: turn.event for turn in reversed(turns) if turn.key not in held}
    return [*turns, *[Update(Turn, {"event": event}, {"state": GIVEN}) for event in firsts.values()]]
