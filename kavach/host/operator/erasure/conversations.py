"""What erasure does to assistants' conversations and notes."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from kavach.agents.stores.conversations import new_edition
from kavach.agents.stores.rows import NEVER, Case, Change, CompactionRow, MessageRow, Note, Remove, Update
from kavach.agents.subjects import normal
from kavach.host.operator.erasure.finding import arguments_of, sends_of, sightings, without_hashes
from kavach.host.operator.erasure.holdings import Holdings
from kavach.host.operator.erasure.wanted import Wanted

_PREFIX = re.compile(r"^[A-Za-z]+[-_:/. ]")  # as in `chat-17`
_IN_USE = """
    SELECT conversation, event FROM @.holders UNION SELECT conversation, event FROM @.entries
    WHERE conversation <> '' AND event IN (SELECT id FROM @.events WHERE ended IS NULL)"""


class Memories:
    """The conversations and notes of some events, and the changes that remove them.

    One that is named after the value goes whole. Any other loses only what the events added, as others may share it.
    A summary may say the same in other words, so each compaction goes that was made after a message that changes.
    """

    def __init__(self, held: Holdings, wanted: Wanted, events: Collection[int]) -> None:
        self._held, self._wanted, self._events = held, wanted, {*events}
        run, among = held.store.run, held.store.among
        old = [arguments_of(*send[1:]) for send in sends_of(held, without_hashes(held, events))]
        self._values = {wanted.value, *[normal(text) for values in old for _, text in values if not text.isdigit()]}
        self.changes: list[Change] = []
        self.removed: set[str] = set()  # the conversations that go whole
        self.shortened: set[str] = set()
        self.in_use = run(_IN_USE)  # conversations, each with an unfinished event that has read it
        self.mentions = 0  # in the messages and notes of others
        self.intact: dict[str, int] = {}  # how many first messages stay as they are, in each conversation that changes

        joined = {name for (name,) in among("SELECT DISTINCT conversation FROM @.said WHERE event IN", events)}
        names = held.store.each("SELECT DISTINCT conversation FROM @.said")
        for name in sorted(joined | {name for (name,) in names if self._may_name(name)}):
            self._take_from(name, held.visit.store.find(MessageRow, conversation=name))
        self._blank_messages()
        for name, intact in self.intact.items():
            kept = [row for row in held.visit.store.find(CompactionRow, conversation=name) if row.position <= intact]
            self.changes += [Remove(CompactionRow, "conversation", name), *kept]
        self.changes += [new_edition()] if self.intact else []

        notes = run("SELECT name, event FROM @.notes")
        self.notes = [name for name, event in notes if event in self._events or self._is_their_note(name, event)]
        self.changes += [Remove(Note, "name", name) for name in self.notes]
        for name, text in held.store.holding(wanted, "name, text", "notes", "text") if wanted.is_distinctive else ():
            if name not in self.notes and (new := wanted.without(text)) != text:
                self._blank(Update(Note, {"name": name, "text": text}, {"text": new}))

    def _may_name(self, name: str) -> bool:
        return bool(self._values & _readings(name)) or (self._wanted.is_distinctive and self._wanted.is_in(name))

    def _is_theirs(self, name: str, writers: set[int]) -> bool:
        """By its name. An earlier release did not record the `writers`, and each is then 0."""
        if self._wanted.is_distinctive and self._wanted.is_in(name):
            return True
        if not self._may_name(name) or not writers <= self._events | {0}:
            return False
        return all(sightings(self._held, Wanted("", each)).keys() <= self._events for each in _readings(name))

    def _is_their_note(self, stored_name: str, writer: int) -> bool:
        scope, _, name = stored_name.partition("/")
        return self._is_theirs(unquote(scope), {writer}) or (self._wanted.is_distinctive and self._wanted.is_in(name))

    def _take_from(self, name: str, messages: list[MessageRow]) -> None:
        kept = [message for message in messages if message.event not in self._events]
        if not kept or self._is_theirs(name, {message.event for message in messages}):
            self.removed.add(name)
            self._changes_at(name, 0)
            self.changes.append(Remove(MessageRow, "conversation", name))
        elif len(kept) < len(messages):
            self.shortened.add(name)
            self.changes.append(Remove(MessageRow, "conversation", name))
            self._changes_at(name, len(kept))
            for position, message in enumerate(kept):
                new = message._replace(position=position, message=self._wanted.without_in_json(message.message))
                self.changes.append(new)
                if new != message:
                    self._changes_at(name, position)
            for case in [c for c in self._held.visit.store.find(Case, conversation=name) if c.told != NEVER]:
                told = sum(message.position < case.told for message in kept)
                self.changes.append(Update(Case, {"id": case.id}, {"told": told}))

    def _blank_messages(self) -> None:
        """Not in a conversation that an unfinished event has read, since its replay needs the same words."""
        wanted, skipped = self._wanted, {*self.removed, *self.shortened, *[name for name, _ in self.in_use]}
        rows = self._held.store.holding(wanted, "conversation, position, message", "said", "message")
        for name, position, text in rows if wanted.is_distinctive else ():
            if name not in skipped and (new := wanted.without_in_json(text)) != text:
                self._blank(Update(MessageRow, {"conversation": name, "position": position}, {"message": new}))
                self._changes_at(name, position)
        skipped -= self.shortened  # no event is in those, or the erasure is refused
        rows = self._held.store.holding(wanted, "conversation, position, messages", "compactions", "messages")
        for name, position, text in rows if wanted.is_distinctive else ():
            if name not in skipped and wanted.without_in_json(text) != text:
                self.mentions += name not in self.intact
                self._changes_at(name, position - 1)

    def _changes_at(self, name: str, position: int) -> None:
        self.intact[name] = min(position, self.intact.get(name, position))

    def _blank(self, change: Update) -> None:
        self.changes.append(change)
        self.mentions += 1


def _readings(name: str) -> set[str]:
    return {normal(name), normal(_PREFIX.sub("", name))} - {""}
