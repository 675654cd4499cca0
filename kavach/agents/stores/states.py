"""The entries of an agent's `state` maps, as rows. One table has all the maps."""

from collections.abc import Callable, Iterator

from kavach.named_tuple import NamedTuple

PAGE = 200  # rows


class StateRow(NamedTuple):
    """One key of one state, and its value."""

    id: str  # `state`, a space, and a hash that equal keys share
    state: str  # the name that the store has for it
    key: str  # JSON
    value: str  # JSON
    event: int = 0  # that wrote it last, unless an operator did


class PageAfter(str):
    """An `id` for `find` that matches the next `PAGE` rows after it."""


def entries_of(find: Callable[..., list[StateRow]], state: str) -> Iterator[StateRow]:
    """Those of one state, read a page at a time."""
    last = f"{state} "
    while rows := [row for row in find(StateRow, id=PageAfter(last)) if row.state == state]:
        yield from rows
        last = rows[-1].id


def has_entries(find: Callable[..., list[StateRow]], state: str) -> bool:
    return any(entries_of(find, state))


_COLUMNS = "state text NOT NULL, key text NOT NULL, value text NOT NULL, event bigint NOT NULL"
IN_SQLITE = [f"CREATE TABLE states (id text PRIMARY KEY, {_COLUMNS}) WITHOUT ROWID"]
IN_POSTGRES = [f'CREATE TABLE states (id text COLLATE "C" PRIMARY KEY, {_COLUMNS})']
