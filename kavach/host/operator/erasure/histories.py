"""What erasure does to stored histories.

Removing a call would make a rule that forbids by it into a permit, also for other people who share its history. So each
call stays, without the erased values. A rule that counts calls goes on as before, and one that reads those refuses.
"""

from collections.abc import Collection
from typing import NamedTuple

from kavach.agents.edits.declaration import recorded
from kavach.agents.gate.histories.values import erased
from kavach.agents.gate.limit_keys import hidden_key
from kavach.agents.stores.past_calls import EDITED, PastCall
from kavach.agents.stores.rows import Change, Setting, Update
from kavach.check.types import INT, STRING
from kavach.host.operator.erasure.holdings import Holdings
from kavach.host.operator.erasure.tables import Values
from kavach.host.operator.erasure.wanted import Wanted
from kavach.host.operator.logs import agent_of
from kavach.host.operator.typed_keys import keys_meant_by

_COLUMNS = ", ".join(PastCall._fields)
_LONGEST_MS = 100 * 365 * 86_400_000  # that a report gives


class Blanked(NamedTuple):
    """A history that rules read, and in which calls have lost values."""

    name: str  # as `kavach store forget` takes it
    calls: int
    until: int  # when the last of them leaves it


class PastCalls:
    """The calls of the erased events, and those under the value as a key, lose all values. Others lose that one."""

    def __init__(self, held: Holdings, wanted: Wanted, events: Collection[int]) -> None:
        select = f"SELECT {_COLUMNS} FROM @.past_calls WHERE"
        whole, others = held.store.among(f"{select} event IN", events), list[Values]()
        if wanted.is_searchable:
            keys = {hidden_key(key) for type in (STRING, INT) for key in keys_meant_by(wanted.value, type)}
            whole += held.store.among(f"{select} key IN", keys)
            others += held.store.holding(wanted, _COLUMNS, "past_calls", "arguments", "result")

        def has_it(text: str) -> bool:
            return wanted.without(text) != text

        texts = {PastCall(*row): test for rows, test in ((others, has_it), (whole, None)) for row in rows}
        self._held, self._rows, self.changes = held, list[PastCall](), list[Change]()
        for row, test in texts.items():
            arguments, result = erased(row.arguments, test), row.result and erased(row.result, test)
            if (arguments, result) != (row.arguments, row.result):
                size = len(f"{arguments}{result}".encode(errors="replace"))
                was: dict[str, int | str] = {"id": row.id, "result": row.result}  # a call in flight may yet get one
                self.changes.append(Update(PastCall, was, {"arguments": arguments, "result": result, "size": size}))
                self._rows.append(row)
        if self.changes:
            count = sum([int(row.value) for row in held.visit.store.find(Setting, name=EDITED)])
            self.changes.append(Setting(EDITED, str(count + 1)))

    def blanked(self) -> list[Blanked]:
        visit, found = self._held.visit, []
        record = recorded(visit.store.find) if self._rows else None
        for history in record.histories if record else ():
            ends = [row.at + min(history.span, _LONGEST_MS) for row in self._rows if row.history == history.name]
            if live := [end for end in ends if end > visit.now]:
                found.append(Blanked(f"{agent_of(visit)}.{history.title}", len(live), max(live)))
        return found
