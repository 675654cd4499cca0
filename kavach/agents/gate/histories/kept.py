"""What an agent keeps for its histories. Those that differ only in their word or their `within` share it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from kavach.agents.stores.past_calls import StoredAs
from kavach.check import tree
from kavach.check.siblings import place_of
from kavach.check.types import Field
from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine
from kavach.interp.values import Value

RESULT = "result"


class Kept:
    """The calls of one target under one `by`, and which of their fields the rules read."""

    def __init__(self, histories: list[tree.History], stored_as: StoredAs | None) -> None:
        first, earlier = histories[0], [history for history in histories if history.word == "earlier"]
        self.histories = histories
        self.optional = {param.name: param for param in first.optional}
        self.name = stored_as.name if stored_as else first.name  # in the store
        self.target, self.key, self.event = first.target, first.key, first.event
        self._stored_names = dict(stored_as.fields) if stored_as else {}
        self._names = {stored: name for name, stored in self._stored_names.items()}
        self.has_earlier = bool(earlier)
        self.read = {name for history in histories for name in history.fields}
        self.parts = frozenset([part for history in histories for part in history.parts])
        fields = {field.name: field for history in histories for field in history.item.definition.variants[0].fields}
        self.result: Field | None = fields.pop(RESULT, None) if earlier else None
        self.params = list(fields.values())
        self.place = place_of(self.target) if place_of(self.target) in fields else None  # the path or the address

    def stored_name(self, field: str) -> str:
        return self._stored_names.get(field, field)

    def todays_name(self, stored: str) -> str:
        """A field that is gone gets a name that no other has."""
        return self._names.get(stored) or stored + " (gone)" * (stored in self._stored_names)


@lru_cache(maxsize=64)
def kept_by(rules: tree.Rules, stored: tuple[StoredAs, ...] = ()) -> Mapping[str, Kept]:
    """By `History.name`."""
    alike: dict[str, list[tree.History]] = {}
    for history in rules.histories:
        alike.setdefault(history.name, []).append(history)
    names = {each.history: each for each in stored}
    return {name: Kept(histories, names.get(name)) for name, histories in alike.items()}


def within_of(history: tree.History, parameters: Sequence[Value]) -> int:
    """In milliseconds, for a history with a `by` and an agent with these parameters. Raises `Panic`."""
    assert history.within is not None
    within: int = current_machine().evaluate(history.within, *parameters, [])[0]
    if within <= 0:
        raise Panic("its `within` is not above zero")
    return within


def longest_within(rules: tree.Rules, parameters: Sequence[Value]) -> int:
    """Of all the agent's histories. One that cannot be worked out is reported when a call meets it."""
    longest = 0
    for history in [history for history in rules.histories if history.within]:
        with suppress(Panic):
            longest = max(longest, within_of(history, parameters))
    return longest
