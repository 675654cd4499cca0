"""What an event has done, as its stored journal shows it."""

from kavach.agents.stores import Find
from kavach.agents.stores.rows import Case, Entry, EventRow


def effects_of(find: Find, row: EventRow) -> list[Entry]:
    """Its calls that are not safe to repeat and have happened, in order. An operator may have said that one did.

    The attempts of one call count as one. The entry of a call that a crash cut off may not name its case yet.
    """
    settled = [case for case in find(Case, event=row.id) if case.result]
    ids, calls = {case.id for case in settled}, {(case.key, case.call_key) for case in settled}
    effects = {
        entry.case_id or entry.key: entry
        for entry in sorted(find(Entry, event=row.id), key=lambda entry: entry.number)
        if entry.is_effect or entry.is_signal or entry.case_id in ids or (entry.key, entry.call_key) in calls
    }
    return list(effects.values())
