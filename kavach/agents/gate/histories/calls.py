"""A history in memory. Each call is read once, and put into the lists that rules are given."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from heapq import heappop, heappush

from kavach.agents.gate.places import Place
from kavach.agents.stores.past_calls import is_too_much
from kavach.check import tree
from kavach.check.siblings import place_of
from kavach.interp.machine import current_machine
from kavach.interp.values import Record, Value
from kavach.light_dataclass import field, light_dataclass


@light_dataclass
class Fields:
    """What is known of a call's arguments or its result, as far as rules read them."""

    values: dict[str, Value] = field(default_factory=dict)
    flaws: dict[str, str] = field(default_factory=dict)  # why each of the others cannot be read
    masked: Collection[str] = ()  # these values have `<secret>` where the call had a text that is no longer known
    places: Sequence[Place] = ()  # the readings of its path or address


@light_dataclass
class Past:
    """One call in a history."""

    id: str
    began: tuple[int, int]  # its place in `tried`
    size: int  # in bytes
    arguments: Fields
    result: Fields | None = None  # once it has succeeded
    ended: tuple[int, int] = (0, 0)  # its place in `earlier`
    at: int = 0  # from which `within` counts
    spelling: str = ""  # as in a `PastCall`
    row: int = 0  # a hash of the row that it was read from


class Listing:
    """The calls that one `earlier(…)` or `tried(…)` gives, as records and oldest first."""

    def __init__(self, history: tree.History, calls: Iterable[Past]) -> None:
        variant = history.item.definition.variants[0]
        self.first: list[Record] = []  # with the first reading of each path or address
        self.last: list[Record] = []
        self.doubles = 0  # how many calls have two readings
        self.places: dict[int, Place] = {}  # by the `id` of their texts
        self.flaws: dict[str, str] = {}  # why some calls cannot be read, by their ids
        self._orders: list[tuple[int, int, str]] = []
        self._is_earlier = history.word == "earlier"
        self._read = history.fields
        self._names = [field.name if field.name in history.fields else "" for field in variant.fields]
        self._make = current_machine().record_class(variant)
        place = place_of(history.target)
        self._place = self._names.index(place) if place in history.fields else None
        for past in sorted(calls, key=self._order):
            self.add(past)

    def _order(self, past: Past) -> tuple[int, int, str]:
        return *(past.ended if self._is_earlier else past.began), past.id

    def add(self, past: Past) -> None:
        arguments, result = past.arguments, past.result if self._is_earlier else None
        if self._is_earlier and result is None:
            return
        values = arguments.values | result.values if result else arguments.values
        first = last = self._make(map(values.get, self._names))
        if self._place is not None and (places := arguments.places):
            self.places |= {id(place.text): place for place in places}
            first[self._place] = places[0].text
            if len(places) > 1:
                self.doubles += 1
                last = self._make(first)
                last[self._place] = places[-1].text
        if flaw := self._flaw(arguments, result):
            self.flaws[past.id] = flaw
        index = bisect_left(self._orders, order := self._order(past))
        self._orders.insert(index, order)
        self.first.insert(index, first)
        self.last.insert(index, last)

    def remove(self, past: Past) -> None:
        if self._is_earlier and past.result is None:
            return
        index = bisect_left(self._orders, self._order(past))
        self.doubles -= self.first[index] is not self.last[index]
        del self._orders[index], self.first[index], self.last[index]
        self.flaws.pop(past.id, None)
        for place in past.arguments.places:
            self.places.pop(id(place.text), None)

    def _flaw(self, arguments: Fields, result: Fields | None) -> str | None:
        """A masked text equals nothing. So it can stand in `earlier`, which grants, and not in `tried`."""
        for name in self._read:
            if why := arguments.flaws.get(name) or (result and result.flaws.get(name)):
                return f"`{name}` cannot be read: {why}"
            if name in arguments.masked and not self._is_earlier:
                return f"`{name}` cannot be read: it held a secret that is no longer known"
        return None


class Calls:
    """The calls of a history for one event, or for one value of its `by`. Once there are too many it holds none."""

    def __init__(self) -> None:
        self.by_id: dict[str, Past] = {}
        self.changes = 0
        self.seen = ""  # how far a store has been read, as in `Found`
        self.clear()

    def clear(self, is_full: bool = False) -> None:
        self.changes += 1
        self.by_id, self.size, self.is_full = {}, 0, is_full
        self._listings: dict[tree.History, Listing] = {}
        self._spellings: Counter[str] = Counter()
        self._ages: list[tuple[int, str]] = []  # a heap

    def put(self, past: Past) -> None:
        """It takes the place of the one with its id."""
        if self.is_full:
            return
        before = self.remove(past.id)
        self.changes += 1
        self.by_id[past.id] = past
        self.size += past.size
        if is_too_much(len(self.by_id), self.size):
            return self.clear(is_full=True)
        self._spellings[past.spelling] += 1
        if past.at and (before is None or before.at != past.at):
            heappush(self._ages, (past.at, past.id))
        for listing in self._listings.values():
            listing.add(past)

    def remove(self, id: str) -> Past | None:
        if past := self.by_id.pop(id, None):
            self.changes += 1
            self.size -= past.size
            self._spellings[past.spelling] -= 1
            if not self._spellings[past.spelling]:
                del self._spellings[past.spelling]
            for listing in self._listings.values():
                listing.remove(past)
        return past

    def drop_until(self, moment: int) -> None:
        while self._ages and self._ages[0][0] <= moment:
            if (past := self.by_id.get(heappop(self._ages)[1])) and past.at <= moment:
                self.remove(past.id)

    def has_other_spellings(self, spelling: str) -> bool:
        return self._spellings[spelling] < len(self.by_id)

    def listing(self, history: tree.History, spelling: str | None, without: Collection[str]) -> Listing:
        """Of the calls with this spelling of the key, or with None of all. Only leaving one out costs a new listing."""
        if (spelling is not None and self.has_other_spellings(spelling)) or any(id in self.by_id for id in without):
            wanted = [p for p in self.by_id.values() if spelling in (None, p.spelling) and p.id not in without]
            return Listing(history, wanted)
        if history not in self._listings:
            self._listings[history] = Listing(history, self.by_id.values())
        return self._listings[history]
