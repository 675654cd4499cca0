"""The histories of one event. They are in memory, and a replay builds them again.

A journal holds no arguments, but it does say which calls have started. So a run begins with all of those in its
histories, with their arguments unknown, and the replay fills each in as it comes to it. No call is ever judged without
them: at worst a rule meets an argument that is unknown, and refuses.

A replay comes to every such call before it lets a new one start, unless the event failed and tries some afresh. Nor can
it know where a link led. For those two cases the arguments are put in the journal, as entries named `TRIED`.
"""

import json
from collections.abc import Collection, Iterable

from kavach.agents.digests import hashed
from kavach.agents.gate.histories.attempts import Identity, has_variables, identities
from kavach.agents.gate.histories.calls import Calls, Fields, Past
from kavach.agents.gate.histories.kept import Kept
from kavach.agents.gate.histories.values import Saver, load, size_of, unknown
from kavach.agents.journal.journal import TRIED, Journal
from kavach.agents.journal.outcomes import holds_secret
from kavach.agents.masking import Masks
from kavach.agents.stores import StoreError
from kavach.agents.stores.past_calls import PastCall
from kavach.agents.stores.rows import Entry
from kavach.check.built_in import IN_TWO_PARTS
from kavach.check.siblings import binds

_UNKNOWN = "an earlier run made the call, and this one has not come to it"


class EventHistory:
    """The calls of one target that one event has made."""

    def __init__(self, kept: Kept, journal: Journal, saver: Saver, lasting: Masks) -> None:
        self.kept = kept
        self.calls = Calls()
        self._journal = journal
        self._saver = saver
        self._identities: dict[str, Identity] = {}  # by a call's id
        self._made_by: dict[tuple[int, int], list[str]] = {}  # the ids, by the step that first made them
        self._ids: dict[str, str] = {}  # by the key of each step that has started
        self._journaled: set[str] = set()  # the ids of those that an earlier run put in the journal
        self.open: set[str] = set()  # the keys of the steps that have started, and that a replay need not come to
        for row in [row for row in map(_row_in, journal.tried) if row.history == kept.name]:
            self._add(Identity.of_row(row), load(kept, row, lasting))
            self._journaled.add(row.id)
        started = [entry for entry in journal.unclaimed.values() if entry.at and entry.number]
        for entry in sorted([entry for entry in started if _may_be_of(kept, entry)], key=lambda entry: entry.number):
            known = self.find(entry, found := identities(entry))
            self.note(entry, known or self.put(entry, found, unknown(kept, _UNKNOWN)))

    def find(self, entry: Entry, found: list[Identity]) -> Past | None:
        """An earlier attempt at this step's call."""
        ids = [self._ids[entry.key]] if entry.at and entry.key in self._ids else []
        for each in found:
            ids += [id for id in self._made_by.get(each[:2], ()) if each.is_one_with(self._identities[id])]
        return next(filter(None, map(self.calls.by_id.get, ids)), None)

    def put(self, entry: Entry, found: list[Identity], arguments: Fields, result: Fields | None = None) -> Past:
        """It takes the place of an earlier attempt, and keeps that one's result unless it has another."""
        if before := self.find(entry, found):
            past = Past(before.id, before.began, 0, arguments, before.result, before.ended)
        else:  # it follows the calls that its step has made in earlier runs
            began = entry.number, len(self._made_by.get(found[0][:2], ()))
            past = Past(f"{found[0].call} {found[0].exact}", began, 0, arguments)
        if result:
            past.result, past.ended = result, (entry.turn or 0, 0)
        past.size = size_of([*arguments.values.values(), *(past.result.values.values() if past.result else ())])
        self._add(found[0], past)
        return past

    def _add(self, identity: Identity, past: Past) -> None:
        self.calls.put(past)
        if not self.calls.is_full and self._identities.setdefault(past.id, identity) is identity:
            self._made_by.setdefault(identity[:2], []).append(past.id)

    def note(self, entry: Entry, past: Past) -> None:
        """This step has started that call."""
        if not self.calls.is_full:
            self._ids[entry.key] = past.id
            self.open.add(entry.key)

    def replay(self, entry: Entry, arguments: Fields) -> None:
        """The replay has come to a call that an earlier run started."""
        known = self.find(entry, found := identities(entry))
        may_differ = entry.state != "ended" and has_variables(entry)
        if known and may_differ and not any(map(self._identities[known.id].is_one_with, found)):
            return self.part_from(entry.key)  # a variable has changed, so it will be made with other arguments
        if known and known.id in self._journaled and known.arguments.places:
            arguments.places = known.arguments.places
        self.note(entry, self.put(entry, found, arguments))

    def part_from(self, key: str) -> None:
        """The step with this key is another call than in an earlier run, and its entry will say so no more."""
        if key in self._ids:
            if self._ids[key] not in self._journaled:
                self.journal([key])
            del self._ids[key]

    def disown(self, key: str) -> None:
        """The step with this key has turned out not to be a call of this target."""
        self.calls.remove(self._ids.pop(key, ""))

    def journal(self, keys: Iterable[str]) -> None:
        """Stores the arguments of the calls that these steps have started."""
        journal, kept = self._journal, self.kept
        for key in keys if journal.writes else ():
            if past := self.calls.by_id.get(self._ids.get(key, "")):
                given, secret = past.arguments, [param.name for param in kept.params if holds_secret(param)]
                values = {name: value for name, value in given.values.items() if name not in secret}
                saved = self._saver.arguments(kept, Fields(values, {}, given.masked, given.places))
                who = self._identities[past.id]
                about = past.id, who.event, who.call, kept.name, "", "", who.same, who.exact
                row = PastCall(*about, *past.began, 0, 0, past.size, saved)
                journal.put(self._entry(past.id)._replace(outcome=json.dumps(row)))

    def unjournal(self, past: Past) -> None:
        """For a call that did not start after all."""
        self._journal.put(self._entry(past.id))

    def _entry(self, id: str) -> Entry:
        return Entry(self._journal.row.id, f"{TRIED} {hashed(self.kept.name, id)}", TRIED, state="ended")

    def prepare_fresh_try(self, keys: Collection[str]) -> None:
        """The run is over, and the next will try these steps afresh. It may go another way from there."""
        self.journal(sorted({*keys, *self.open}))


def _row_in(entry: Entry) -> PastCall:
    try:
        return PastCall(*json.loads(entry.outcome or ""))
    except (ValueError, TypeError):
        raise StoreError(f"the journal's entry `{entry.key}` is damaged") from None


def _may_be_of(kept: Kept, entry: Entry) -> bool:
    """An entry does not say which part of `Fs` or which HTTP method, but only a call with an effect has a call key."""
    capability = entry.name.partition(".")[0]
    if capability in IN_TWO_PARTS and not entry.shape:  # which a call of the program's own `Sql` has
        capability += ".write" if entry.call_key else ".read"
    return binds(kept.target, capability, entry.name, ["POST" if entry.call_key else "GET"])
