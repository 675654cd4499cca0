"""What the cases of an agent need of an event that stops, is set aside or is dropped."""

import json

from kavach.agents.journal import echoes
from kavach.agents.stores import Find
from kavach.agents.stores.cases import UNTOLD, attempt_of, let_go, new_case
from kavach.agents.stores.rows import Add, Case, CaseState, Change, Entry, EventRow


def left_behind(find: Find, row: EventRow, now: int) -> list[Change]:
    """Its doubts go to an operator, and no other call waits for a repeat that it was to make."""
    return [*[change for case in find(Case, event=row.id) for change in let_go(case)], *_untold(find, row, now)]


def has_begun_effect(find: Find, row: EventRow) -> bool:
    """Whether its journal has a call that another event would make over again."""
    return any(entry.call_key or entry.is_signal for entry in find(Entry, event=row.id))


def _untold(find: Find, row: EventRow, now: int) -> list[Add]:
    """It gives up its turn in a conversation, so later turns would not know what it has done there."""
    entries = sorted(find(Entry, event=row.id), key=lambda entry: entry.number)
    told = {entry.conversation: entry.number for entry in entries if entry.name == "store.add" and entry.has_succeeded}
    found = []
    for entry in [e for e in entries if e.conversation and e.is_effect and e.number > told.get(e.conversation, 0)]:
        case = new_case(id := f"{row.agent}-{row.id}-{entry.number}.untold", row, entry, CaseState.HAPPENED, now)
        case = case._replace(scope=UNTOLD, once="", asked_as=id, call_key=entry.call_key)
        found.append(
            Add(case._replace(attempts=json.dumps([attempt_of(entry)]), result=echoes.wiped(entry.outcome or "")))
        )
    return found
