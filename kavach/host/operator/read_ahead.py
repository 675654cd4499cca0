"""A store's rows for a page of events, read with one query for each table in place of one for each event."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from typing import Any, cast

from kavach.agents.stores import Store
from kavach.agents.stores.rows import NEVER, EventRow, R
from kavach.host.operator.visit import Visit


def for_page(visit: Visit, page: Sequence[EventRow]) -> Visit:
    """The visit for describing these events, which are in order. It must change nothing."""
    ahead = copy(visit)
    ahead.store = cast(Any, _ReadAhead(visit.store, page))
    return ahead


class _ReadAhead:
    """A store that answers each `find` once, and a `find` by event for all the events of a page."""

    def __init__(self, store: Store, page: Sequence[EventRow]) -> None:
        self._store = store
        self._events = {row.id: row for row in page}
        self._low, self._high = page[0].id, page[-1].id
        self._found: dict[tuple[Any, ...], list[Any]] = {(EventRow, ("id", row.id)): [row] for row in page}
        self._by_event: dict[tuple[Any, ...], dict[int | str, list[Any]]] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def find(self, table: type[R], **equal: int | str) -> list[R]:
        if equal.get("event") not in self._events:
            if (key := (table, *equal.items())) not in self._found:
                self._found[key] = self._store.find(table, **equal)
            return self._found[key]
        event = equal.pop("event")
        if (key := (table, *equal.items())) not in self._by_event:
            self._by_event[key] = groups = defaultdict(list)
            rows: list[Any] = self._store.first(table, NEVER, "event", self._low, self._high, **equal)
            for row in sorted(rows, key=lambda row: row[:2]):  # as `find` has them
                groups[row.event].append(row)
        return self._by_event[key].get(event, [])
