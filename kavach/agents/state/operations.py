"""What each method of a state does with its entries. The rule is the same on one machine and in a cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from kavach.agents.journal import outcomes
from kavach.agents.journal.crossing import as_tree
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.state import values
from kavach.agents.state.keys import id_of, rank
from kavach.agents.stores.states import StateRow
from kavach.agents.wording import clipped
from kavach.check.symbols import State
from kavach.data.json_text import Tree
from kavach.interp.errors import Panic
from kavach.interp.values import Value

MOST_KEY_BYTES = 100_000  # as JSON
MOST_VALUE_BYTES = 10_000_000
MOST_BYTES_OF_KEYS = 100_000_000  # that `keys` gives
_LONGEST_SHOWN = 100


class Operation(NamedTuple):
    """One call of a state's method, as the `detail` of its `Call`."""

    state: State
    method: str
    key: Value = None
    given: Value = None  # the value of `set`, or the function of `update`


class Found(NamedTuple):
    """A value as the program has it, and as the store does."""

    value: Value = None
    tree: Tree = None


class StateMap:
    """One state, as one version of the program uses it. What does not fit that raises `Unreadable`."""

    def __init__(self, state: State, name: str, today: State | None, is_latest: Callable[[], bool]) -> None:
        """The store has it under `name`. `today` is the running program's, if `state` is an earlier version's.

        A version that `is_latest` has removed the fields that it does not know. Any other must not lose them.
        """
        self.name = name
        self._state = state
        self._today = today
        self._is_latest = is_latest

    def id_of(self, key: Value) -> str:
        if self._today:
            with about(self._state.name, "key", text := outcomes.write(as_tree(key))):
                key = values.read(self._today.key, values.parse(text))
        return id_of(self.name, key)

    def read(self, row: StateRow | None) -> Found:
        if row is None:
            return Found()
        with about(self._state.name, "value of", row.key):
            return Found(values.read(self._state.value, tree := values.parse(row.value)), tree)

    def keys(self, stored: list[str]) -> list[Value]:
        if sum(map(len, stored)) > MOST_BYTES_OF_KEYS:
            raise Panic(f"the keys of the state `{self._state.name}` take more than {MOST_BYTES_OF_KEYS:,} bytes")
        return sorted(map(self._key, stored), key=rank)

    def _key(self, text: str) -> Value:
        """A key with a field that this version lacks would lead it to another entry, unless that has its default."""
        try:
            key = values.read(self._state.key, tree := values.parse(text))
            for name in values.unknown_fields(tree, as_tree(key)) if "{" in text else ():
                if not (self.id_of(key) == self._id_today(tree) if self._today else self._is_latest()):
                    raise Unreadable(f"would lose `{name}`")
                break
        except Unreadable as why:
            raise Unreadable(misfit(self._state.name, "key", text, why)) from None
        return key

    def _id_today(self, key: Tree) -> str:
        assert self._today is not None
        return id_of(self.name, values.read(self._today.key, key))

    def in_place_of(self, row: StateRow | None, value: Tree) -> Tree:
        """The value, with the fields of the entry that this version does not know."""
        if row is None or "{" not in row.value:
            return value
        with about(self._state.name, "value of", row.key):
            return self._over(value, values.parse(row.value))

    def entry(self, id: str, key: Value, row: StateRow | None, value: Tree, event: int) -> StateRow:
        """The one that is to follow `row`. A key stays as it was first spelled."""
        text = row.key if row else self._written(as_tree(key), "key", MOST_KEY_BYTES)
        if self._today:
            with about(self._state.name, "value of", text):
                values.read(self._today.value, value)
        return StateRow(id, self.name, text, self._written(value, "value", MOST_VALUE_BYTES), event)

    def _over(self, new: Tree, stored: Tree) -> Tree:
        try:
            known = as_tree(values.read(self._state.value, stored))
            if not any(values.unknown_fields(stored, known)) or self._has_only_defaults(stored, known):
                return new
            whole = values.with_unknown_fields(new, stored, known)
            values.read(self._state.value, whole)
            return whole
        except Unreadable:
            if self._today or not self._is_latest():
                raise
            return new

    def _has_only_defaults(self, stored: Tree, known: Tree) -> bool:
        """Whether today's type would fill the unknown fields in as they are."""
        try:
            return self._today is not None and bool(as_tree(values.read(self._today.value, known)) == stored)
        except Unreadable:
            return False

    def _written(self, tree: Tree, what: str, most: int) -> str:
        try:
            text = outcomes.write(tree)
        except Unreadable as why:
            raise Panic(str(why)) from None
        if len(text) * 4 > most and (size := len(text.encode(errors="surrogatepass"))) > most:
            message = f"a {what} of the state `{self._state.name}` may take {most:,} bytes, and this takes {size:,}"
            raise Panic(message, hint="spread it over several keys" if what == "value" else "")
        return text


def misfit(state: str, what: str, key: str, why: Unreadable) -> str:
    return f"in the state `{state}`, the {what} {clipped(key, _LONGEST_SHOWN)} {why}"


@contextmanager
def about(state: str, what: str, key: str) -> Iterator[None]:
    """Says which entry it is that cannot be read."""
    try:
        yield
    except Unreadable as why:
        raise Unreadable(misfit(state, what, key, why)) from None
