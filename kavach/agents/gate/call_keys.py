"""The keys by which an outside service knows a repeat of a call."""

from kavach.agents.digests import hashed
from kavach.agents.journal.journal import Journal
from kavach.agents.journal.step import Step
from kavach.agents.stores.cases import call_key_by_place


class CallKeys:
    """The call keys of one event.

    In an event with a key they derive from that key and the call's arguments. So the event gets the same ones when it
    starts over, after a drop or from a backup, in whatever order it makes its calls. Equal calls take the first of
    their keys that no call has that is under way or has succeeded.
    """

    def __init__(self, identity: str, journal: Journal, first_names: dict[str, str]) -> None:
        self._first_names = first_names
        self._identity = identity
        self._scope = "" if journal.row.has_old_keys else journal.row.scope
        self._taken = {e.call_key for e in journal.unclaimed.values() if e.is_effect or e.state == "started"}
        self._first_free: dict[tuple[str, str], int] = {}

    def take(self, step: Step, known: str = "") -> str:
        """`known` is that of the attempt which this one repeats."""
        entry = step.entry
        if not known and not self._scope:
            return call_key_by_place(self._identity, entry)
        if not known and step.joins:  # with the key of one that has failed, it would only fail again
            return hashed(self._identity, self._scope, entry.key, entry.same)
        key, call, name = known, (entry.name, same := _same(step)), self._first_names.get(entry.name, entry.name)
        while not known and (not key or key in self._taken):
            number = self._first_free[call] = self._first_free.get(call, -1) + 1
            key = hashed(self._identity, self._scope, name, same, str(number))
        self._taken.add(key)
        return key

    def give_back(self, step: Step) -> None:
        """For a call that has not succeeded."""
        self._taken.discard(step.entry.call_key)
        self._first_free.pop((step.entry.name, _same(step)), None)


def _same(step: Step) -> str:
    """A field or a parameter that has been added, and holds its default, leaves the key as it was."""
    return earliest.same if (earliest := step.likeness.earliest) else step.entry.same
