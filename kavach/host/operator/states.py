"""An operator's way to see the entries of an agent's states, and to mend one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from kavach.agents.edits.declaration import recorded
from kavach.agents.journal.crossing import as_tree, first_lost
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.masking import Shown
from kavach.agents.state import values
from kavach.agents.state.keys import id_of
from kavach.agents.state.operations import StateMap
from kavach.agents.stores.rows import Entry, EventRow, Remove
from kavach.agents.stores.sqlite import SqliteStore
from kavach.agents.stores.state_names import StoredState, stored_as
from kavach.agents.stores.states import StateRow, entries_of
from kavach.agents.wording import clipped
from kavach.check.symbols import State
from kavach.check.tree import Program
from kavach.check.types import Field, Type
from kavach.data import json_text
from kavach.host.operator.acts import Act, commit_act
from kavach.host.operator.bounds import quiet_machine
from kavach.host.operator.pausing import visit_to
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone, Panic
from kavach.interp.values import Value

_LONGEST_LOGGED = 1_000


def states_in(visits: Sequence[Visit]) -> Iterator[tuple[str, StoredState, int]]:
    """Each with its agent's name and its number of entries, unless it is empty and no longer declared."""
    for visit in visits:
        record = recorded(visit.store.find)
        for state in record.states if record else ():
            if record and ((count := visit.store.count(StateRow, state=state.name)) or state.is_declared):
                yield record.agent, state, count


class OpenState:
    """One state, such as `Desk.paid`. Keys and values are given as JSON, and text may go without its quotes."""

    def __init__(self, visits: Sequence[Visit], program: Program | None, name: str) -> None:
        agent, _, title = name.partition(".")
        if not title:
            raise NotDone(f"`{name}` names no state", "write the agent's name too, as in `Desk.paid`")
        self._visit, self._program, self._name = visit_to(visits, agent), program, name
        declared = next((each.states for each in program.agents if each.name == agent), {}) if program else {}
        record = recorded(self._visit.store.find)
        if (stored := stored_as(title, declared, record.states if record else ())) is None:
            raise NotDone(f"the store has no state `{name}`", "`kavach state` lists them")
        self._stored_as, self._declared = stored.name, declared.get(title)

    def entries(self) -> list[tuple[str, str]]:
        """Each key with its value."""
        return sorted([(row.key, row.value) for row in entries_of(self._visit.store.find, self._stored_as)])

    def get(self, key: str) -> StateRow:
        program, state = self._in_program()
        id = quiet_machine(program).run(lambda: id_of(self._stored_as, _typed("key", state.key, key)))
        for row in self._visit.store.find(StateRow, id=id):
            return row
        raise NotDone(f"`{self._name}` has no key {key}", f"`kavach state list {self._name}` lists them")

    def set(self, key: str, value: str, who: str, reason: str) -> None:
        program, state = self._in_program()

        def entry() -> StateRow:
            map, given = StateMap(state, self._stored_as, None, lambda: True), _typed("key", state.key, key)
            return map.entry(map.id_of(given), given, None, as_tree(_typed("value", state.value, value)), 0)

        try:
            row: StateRow = quiet_machine(program).run(entry)
        except Panic as panic:  # it is too large
            raise NotDone(panic.message) from None
        self._change("set", row, next(iter(self._visit.store.find(StateRow, id=row.id)), None), who, reason)

    def remove(self, key: str, who: str, reason: str) -> None:
        self._change("remove", row := self.get(key), row, who, reason)

    def readers(self, key: str) -> list[str]:
        """The ids of the events that have read this key and may still go on, with the value that they read."""
        program, state = self._in_program()
        name, params, find = f"state.{state.name}.get", [Field("key", state.key, state.span)], self._visit.store.find
        exact = quiet_machine(program).run(lambda: Shown(name, params, [_typed("key", state.key, key)]).digests.exact)
        events = sorted({entry.event for entry in find(Entry, name=name, exact=exact)})
        return [f"{row.agent}-{row.id}" for event in events for row in find(EventRow, id=event, state="unfinished")]

    def _change(self, how: str, row: StateRow, before: StateRow | None, who: str, reason: str) -> None:
        """Workers compare an entry as they commit. On one machine the agent does not, so it must not be running."""
        if self._visit.is_live and isinstance(self._visit.store, SqliteStore):
            raise NotDone(f"the agent of `{self._name}` is running, and could undo the change", "stop it first")
        short = partial(clipped, most=_LONGEST_LOGGED)
        result = f"was {short(before.value) if before else 'none'}" + f", is {short(row.value)}" * (how == "set")
        act = Act(who, f"state.{how}", result=result, reason=reason, subject=f"{self._name}, {short(row.key)}")
        commit_act(self._visit, act, [row if how == "set" else Remove(StateRow, "id", row.id)])

    def _in_program(self) -> tuple[Program, State]:
        if self._program is None or self._declared is None:
            hint = "name a program or a project that declares it, and passes `kavach check`"
            raise NotDone(f"the type of `{self._name}` is not known", hint)
        return self._program, self._declared


def _typed(what: str, type: Type, text: str) -> Value:
    """What an operator has typed, as a value. If it is JSON and fits as that, it is that."""
    why = None
    with suppress(json_text.JsonError):
        try:
            value = values.read(type, tree := json_text.parse(text))
            if lost := first_lost(tree, as_tree(value)):
                raise NotDone(f"the {what} has a field `{lost}`, and `{type}` has none")
            return value
        except Unreadable as error:
            why = error
    try:
        return values.read(type, text)
    except Unreadable as error:
        raise NotDone(f"the {what} {why or error}", "give it as JSON, as `kavach state list` shows it") from None
