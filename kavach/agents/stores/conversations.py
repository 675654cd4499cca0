"""What assistants keep in an agent's store: conversations, their compactions, and notes.

A conversation only grows, so a journal need record no more of it than its length. Runs of one conversation take
turns. Whose turn it is is stored too: a replay skips the wait, and must still have the turn that it had.
"""

import os
from collections.abc import Callable

from kavach.agents.stores.rows import Change, CompactionRow, Holder, MessageRow, Note, Remove, Setting
from kavach.agents.stores.write_queue import WriteQueue
from kavach.interp.tasks.tasks import Line, current

_NAMED = "@.hashed(conversation) = @.hashed(?)"
_LAST = "ORDER BY position DESC LIMIT 1"


def new_edition() -> Setting:
    """Must be committed with any change to stored messages. It tells each process to forget those that it has read."""
    return Setting("edition", str(int.from_bytes(os.urandom(7))))


class Conversations:
    """An agent's stored conversations and notes, and the line of runs that wait for their turn in each."""

    def __init__(self, writes: WriteQueue, is_stored: bool) -> None:
        self.writes = writes
        self.goes_on: Callable[[int], bool] = lambda _: True  # of an event that had the turn in an earlier run
        self._holders = {holder.conversation: holder for holder in writes.find(Holder)} if is_stored else {}
        self._held_by: dict[int, set[str]] = {}  # the conversations in which each event has the turn
        for holder in self._holders.values():
            self._give_turn(holder)
        self._lines: dict[str, Line] = {}

    def take_turn(self, wanted: Holder, rest: Callable[[bool], None]) -> None:
        """Returns once all that the runs before it added can be read. `rest` is told while it waits for those."""
        if (holder := self._holders.get(wanted.conversation, wanted)) != wanted and not self.goes_on(holder.event):
            self.release(holder)
        if self._holders.get(wanted.conversation, wanted) != wanted:
            rest(True)
            current().suspend(self._lines.setdefault(wanted.conversation, Line()), wanted)
            rest(False)
        self._give_turn(wanted)
        self.writes.sync()

    def release(self, holder: Holder) -> None:
        """Hands the turn to whoever has waited longest."""
        name = holder.conversation
        if self._holders.get(name) != holder:
            return
        self.writes.write(Remove(Holder, "token", holder.token))
        self._held_by[holder.event].remove(name)
        if not self._held_by[holder.event]:
            del self._held_by[holder.event]
        if line := self._lines.get(name):
            task, wanted = next(iter(line.items()))
            self._give_turn(wanted)
            task.wake()
        else:
            del self._holders[name]
            self._lines.pop(name, None)

    def release_of(self, event: int) -> None:
        for name in sorted(self._held_by.get(event, ())):
            self.release(self._holders[name])

    def release_all(self) -> None:
        for holder in list(self._holders.values()):
            self.release(holder)

    def _give_turn(self, holder: Holder) -> None:
        self._holders[holder.conversation] = holder
        self._held_by.setdefault(holder.event, set()).add(holder.conversation)

    def edition(self) -> str:
        """While it stays the same, messages are only added. No other store has it."""
        sql = "SELECT value FROM @.settings WHERE name IN ('identity', 'edition') ORDER BY name"
        return " ".join([value for (value,) in self.writes.store.read(sql)])

    def length(self, conversation: str) -> int:
        last = self.writes.store.read(f"SELECT position FROM @.said WHERE {_NAMED} {_LAST}", conversation)
        return last[0][0] + 1 if last else 0

    def messages(self, conversation: str, start: int, end: int) -> list[str]:
        sql = f"SELECT message FROM @.said WHERE {_NAMED} AND position >= ? AND position < ? ORDER BY position"
        return [message for (message,) in self.writes.store.read(sql, conversation, start, end)]

    def compaction(self, conversation: str, length: int, least_window: int) -> CompactionRow | None:
        """The last that it had at this length, of those for a window of at least this size."""
        sql = f"SELECT * FROM @.compactions WHERE {_NAMED} AND position <= ? AND window_size >= ? {_LAST}"
        found = self.writes.store.read(sql, conversation, length, least_window)
        return CompactionRow(*found[0]) if found else None

    def adding(self, holder: Holder, messages: list[str], first: int) -> list[Change]:
        rows = [
            MessageRow(holder.conversation, first + at, message, holder.event) for at, message in enumerate(messages)
        ]
        return [*rows, Remove(Holder, "token", holder.token)]

    def notes(self) -> dict[str, str]:
        return {note.name: note.text for note in self.writes.find(Note)}
