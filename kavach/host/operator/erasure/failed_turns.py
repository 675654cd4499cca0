"""What erasure does to the failed events of others that have read a conversation which it changes.

A resend replays such an event. Its turn is over, and the journal has the model's replies, so the turn needs none of the
earlier messages: it is made to recall none. But a turn that compacted can be replayed only with the very same
messages, and its journal has the summary of them. So that event is cancelled.
"""

import json
from collections.abc import Collection, Mapping

from kavach.agents.events.cancelling import cancelled
from kavach.agents.stores.rows import Change, CompactionRow, Entry, EventRow, MessageRow, Order, Update
from kavach.host.operator.erasure.holdings import Holdings

WHY_CANCELLED = "it had summarised messages that have been erased"
_EMPTY = '{"ok":0}'  # the outcome of opening a conversation that has no messages
_OPENED = """
    SELECT event, key, conversation, outcome FROM @.entries WHERE name = 'store.open' AND outcome IS NOT NULL
    AND event IN (SELECT id FROM @.events WHERE ended IS NOT NULL)"""


class FailedTurns:
    """The events to cancel, and the changes for those and for the rest."""

    def __init__(self, held: Holdings, intact: Mapping[str, int], erased: Collection[int], who: str) -> None:
        """`intact` is how many first messages stay as they are, in each conversation that changes."""
        find, now = held.visit.store.find, held.visit.now
        opened = [
            (event, key, name)
            for event, key, name, outcome in held.store.run(_OPENED)
            if event not in erased and name in intact and json.loads(outcome).get("ok", 0) > intact[name]
        ]
        compactors = {event for name in {name for _, _, name in opened} for event in _compactors(held, name)}
        self.cancelled = sorted(compactors & {event for event, _, _ in opened})
        self.changes: list[Change] = [
            Update(Entry, {"event": event, "key": key}, {"outcome": _EMPTY}) for event, key, _ in opened
        ]
        for row in [row for event in self.cancelled for row in find(EventRow, id=event)]:
            self.changes += cancelled(find, row, Order(row.id, who, now, WHY_CANCELLED), now)


def _compactors(held: Holdings, conversation: str) -> set[int]:
    """The events whose turns stored a compaction."""
    ends = {row.position for row in held.visit.store.find(CompactionRow, conversation=conversation)}
    return {
        row.event for row in held.visit.store.find(MessageRow, conversation=conversation) if row.position + 1 in ends
    }
