"""Carries an agent's states over an edit, and finds the entries that the edit would lose or could not read.

The entries of a state are read only when its type has changed, and none is ever rewritten.
"""

from collections.abc import Callable, Iterator, Sequence

from kavach.agents.digests import hashed, variants_in
from kavach.agents.edits.borrowed import code_of
from kavach.agents.edits.losses import Loss, listed
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.state import values
from kavach.agents.state.keys import id_of
from kavach.agents.state.operations import misfit
from kavach.agents.stores import Find, StoreError
from kavach.agents.stores.rows import Change, Remove
from kavach.agents.stores.state_names import StoredState, stored_as
from kavach.agents.stores.states import StateRow, entries_of, has_entries
from kavach.check import tree
from kavach.check.symbols import Agent, State
from kavach.check.types import Field, Type, Variant
from kavach.data import codec
from kavach.data.json_text import Tree
from kavach.data.misfits import Misfits, Mismatch


class _Fitting(codec.Stored):
    """Reads the entries of a state that the last start declared as `before`, and notes the fields that are gone."""

    def __init__(self, before: StoredState) -> None:
        super().__init__()
        self.gone: set[str] = set()
        self._before = before.fields

    def tidier(self, owner: Type, variant: Variant) -> Callable[[dict[str, Tree]], dict[str, Tree]]:
        """A field that replaces another in one edit may be that one renamed, which a default would falsify."""
        names = {field.name for field in variant.fields}
        before = set(self._before.get(variant.qualified) or [name for each in self._before.values() for name in each])

        def check(given: dict[str, Tree]) -> dict[str, Tree]:
            if not variant.owner.in_library and (lost := (given.keys() - names) & before):
                if gained := names - before - given.keys():
                    raise Misfits([Mismatch("", f"a field `{min(gained)}` where it has `{min(lost)}`")])
                self.gone |= lost
            return given

        return check

    def misfits(self, state: State, rows: Iterator[StateRow]) -> Iterator[tuple[StateRow, str]]:
        """Each with the reason."""
        for row in rows:
            what = "key"
            try:
                if id_of(row.state, values.read(state.key, values.parse(row.key), self)) != row.id:
                    raise Unreadable(f"would not be found as a `{state.key}`, whose fields or defaults have changed")
                what = "value of"
                values.read(state.value, values.parse(row.value), self)
            except Unreadable as why:
                yield row, misfit(state.name, what, row.key, why)


def _described(program: tree.Program, state: State, record: StoredState) -> StoredState:
    """The record, with the type that the program gives the state."""
    variants = variants_in([Field("", type, state.span) for type in (state.key, state.value)])
    fields = [field for variant in variants for field in variant.fields]
    code = [body for body in [*map(program.invariants.get, variants), *map(program.defaults.get, fields)] if body]
    parts = [f"{v.qualified}({[f'{f.name}: {f.type} {f.required}' for f in v.fields]})" for v in variants]
    parts += [rule for variant in variants for rule in variant.invariants]
    type = f"[{state.key}: {state.value}]"
    shape = hashed(type, *parts, *[body.value.span.text for body in code], code_of(program, *code))[:16]
    names = {variant.qualified: [field.name for field in variant.fields] for variant in variants}
    former = [title for title in [*record.former_titles, record.title] if title != state.name]
    return StoredState(record.name, state.name, former, type, shape, names)


class StateEdits:
    """An agent's states as a program declares them, beside those that its store has recorded."""

    def __init__(self, program: tree.Program, agent: Agent, stored: Sequence[StoredState], find: Find) -> None:
        self._program, self._agent, self._stored, self._find = program, agent, stored, find
        self._before: dict[State, StoredState] = {}
        for title, state in agent.states.items():
            record, name = stored_as(title, agent.states, stored), title
            while name in [each.name for each in stored]:
                name += "'"
            is_free = record is not None and record not in self._before.values()
            self._before[state] = record if record and is_free else StoredState(name, title, is_declared=False)
        self._gone = [each for each in stored if each not in self._before.values()]

    def fit(self) -> tuple[list[StoredState], list[Loss], list[str]]:
        """For a start: what to record, what would be lost, and the warnings.

        A state that is no longer declared stays in the record, so that it finds its entries if it is put back.
        """
        agent, record, losses, warnings = self._agent.name, [], [], []
        for state, before in self._before.items():
            record.append(today := _described(self._program, state, before))
            if today.shape != before.shape:
                fitting = _Fitting(before)
                found = fitting.misfits(state, entries_of(self._find, before.name))
                for _, why in found:
                    losses.append(self._unreadable(state, why, 1 + sum(1 for _ in found)))
                if fitting.gone:
                    names = listed([f"`{name}`" for name in sorted(fitting.gone)])
                    warnings.append(f"the state `{agent}.{state.name}` still stores {names}, which its type has lost")
        fresh = [today for today, before in zip(record, self._before.values(), strict=True) if not before.shape]
        for old in [old for old in self._gone if has_entries(self._find, old.name)]:
            heirs = [new for new in fresh if new.type == old.type] or (fresh if old.is_declared else [])
            if heirs:
                why = f"its store has entries of the state `{old.title}`, which is gone, and `{heirs[0].title}` is new"
                losses.append(Loss(why, f"{agent}.{old.title}", f"{agent}.{heirs[0].title}", f"{agent}.{old.title}"))
            elif old.is_declared:
                warnings.append(f"the state `{agent}.{old.title}` is no longer declared, and its entries are kept")
        return [*record, *[old._replace(is_declared=False) for old in self._gone]], losses, warnings

    def _unreadable(self, state: State, why: str, count: int) -> Loss:
        name = f"{self._agent.name}.{state.name}"
        more = f", and {count - 1:,} more of its entries do{'es' * (count == 2)} not fit" if count > 1 else ""
        how = "Give a new field a default, or put the type back, or mend an entry with `kavach state set`"
        return Loss(f"{why}{more}. {how}", "", "", name)

    # `kavach store rename` and `forget`

    def is_gone(self, title: str) -> bool:
        return any(old.title == title for old in self._gone)

    def renamed(self, old: str, new: str) -> list[StoredState]:
        """The record after the state `old`, which `is_gone`, has become `new`. Raises `StoreError`."""
        if new not in self._agent.states:
            raise StoreError(f"the program has no state `{self._agent.name}.{new}`", "edit the program first")
        own = self._before[self._agent.states[new]]
        if has_entries(self._find, own.name):
            raise StoreError(f"the state `{new}` has entries of its own, and two states can't be merged")
        gone = next(each for each in self._gone if each.title == old)
        heir = gone._replace(title=new, former_titles=[*gone.former_titles, old])
        return [heir if each is gone else each for each in self._stored if each != own]

    def without(self, title: str) -> tuple[list[StoredState], list[Change]]:
        """The record and the changes that give up a state that `is_gone`, or else its entries that do not fit."""
        if gone := [old for old in self._gone if old.title == title]:
            left = [each for each in self._stored if each not in gone]
            return left, [Remove(StateRow, "state", each.name) for each in gone]
        before = self._before[state := self._agent.states[title]]
        found = _Fitting(before).misfits(state, entries_of(self._find, before.name))
        return list(self._stored), [Remove(StateRow, "id", row.id) for row, _ in found]
