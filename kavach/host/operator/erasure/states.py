"""What erasure does to the entries of an agent's states.

An entry under the value is about that person or thing, so it goes. Any other may be a total that other people share, so
it stays and loses only the value. It must still fit its type then, or it would stop each event that reads it.
"""

from collections.abc import Collection
from io import StringIO

from kavach.agents.edits.declaration import recorded
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.state import values
from kavach.agents.stores.rows import Change, Remove, Update
from kavach.agents.stores.states import StateRow
from kavach.agents.subjects import values_in
from kavach.check.tree import Program
from kavach.check.types import Type
from kavach.host.operator.erasure.holdings import Holdings
from kavach.host.operator.erasure.wanted import Wanted
from kavach.interp.console import Console
from kavach.interp.errors import Panic
from kavach.interp.machine import Machine
from kavach.natives.registry import StandardLibrary


class States:
    """The changes to one agent's states. With no `program`, no value can be checked, and so none is changed."""

    def __init__(self, held: Holdings, wanted: Wanted, events: Collection[int], program: Program | None) -> None:
        self.removals: list[Change] = []
        self.blankings: list[Change] = []
        mentions: list[StateRow] = []
        for found in held.store.holding(wanted, ", ".join(StateRow._fields), "states", "key", "value"):
            row = StateRow(*found)
            if _is_under(wanted, row.key, row.event in events):
                self.removals.append(Remove(StateRow, "id", row.id))
            elif (blanked := wanted.without_in_value(row.value)) != row.value:
                mentions.append(row._replace(value=blanked))
                self.blankings.append(Update(StateRow, {"id": row.id, "value": row.value}, {"value": blanked}))
        fits = _fitting(held, mentions, program) if mentions and program else []
        self.blankings = [change for change, is_fit in zip(self.blankings, fits, strict=False) if is_fit]


def _is_under(wanted: Wanted, key: str, is_of_an_erased_event: bool) -> bool:
    """A short value may mean something else in a key, and so may a name inside a longer text."""
    try:
        parts = [text for _, text in values_in([("", values.parse(key))])]
    except Unreadable:
        return False
    if any(map(wanted.equals, parts)):
        return wanted.is_searchable or is_of_an_erased_event
    return (wanted.is_distinctive or (wanted.is_searchable and is_of_an_erased_event)) and any(map(wanted.is_in, parts))


def _fitting(held: Holdings, rows: list[StateRow], program: Program) -> list[bool]:
    """Whether each value fits the type that the program gives its state."""
    record, types = recorded(held.visit.store.find), dict[str, Type]()
    for agent in [agent for agent in program.agents if record and agent.name == record.agent]:
        assert record is not None
        types |= {each.name: agent.states[each.title].value for each in record.states if each.title in agent.states}

    def fits(row: StateRow) -> bool:
        try:
            values.read(types[row.state], values.parse(row.value))
        except (Unreadable, Panic):  # an invariant may panic
            return False
        return True

    machine = Machine(program, StandardLibrary(), console=Console(StringIO(), StringIO()))
    found: list[bool] = machine.run(lambda: [row.state in types and fits(row) for row in rows])
    return found
