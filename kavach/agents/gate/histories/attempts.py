"""Which calls are attempts at one call, and so have one place in a history."""

from typing import NamedTuple

from kavach.agents.stores.cases import first_step_of
from kavach.agents.stores.past_calls import PastCall
from kavach.agents.stores.rows import Case, Entry


class Identity(NamedTuple):
    """The step that first made a call, and the hashes of its arguments. A step that is tried afresh may have others."""

    event: int
    number: int
    same: str
    exact: str

    @classmethod
    def of_row(cls, row: PastCall) -> "Identity":
        return cls(row.event, int(row.call.partition("-")[2]), row.same, row.exact)

    @property
    def call(self) -> str:
        """As in a `PastCall`."""
        return f"{self.event}-{self.number}"

    def is_one_with(self, other: "Identity") -> bool:
        is_alike = self.exact == other.exact or (bool(self.same) and self.same == other.same)
        return is_alike and self[:2] == other[:2]


def identities(entry: Entry, case: Case | None = None) -> list[Identity]:
    """Those that a step's call may have in a history. A new place gets the first. `case` is one that it repeats."""
    own = Identity(entry.event, entry.number, entry.same, entry.exact)
    if not (case_id := case.id if case else entry.case_id):
        return [own]
    first = first_step_of(case_id)
    found = [Identity(*first, entry.same, entry.exact), own]
    if case and not has_variables(entry):  # its hashes differ only because its method has been edited
        found.append(Identity(*first, case.same, case.exact))
    return found


def has_variables(entry: Entry) -> bool:
    """Whether its arguments hold text from `env` or a key, so that a later run may make the step with others."""
    return entry.digest != entry.exact
