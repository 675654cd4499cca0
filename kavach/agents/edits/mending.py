"""`kavach store rename` and `forget` inside one store: for a handler, its keys, a method, a total, history or state.

Both go by the program as it is now, and touch only what that no longer has, or cannot use.
Names here are without the agent's.
"""

from collections.abc import Callable, Collection

from kavach.agents.edits import histories, renaming, unrecorded
from kavach.agents.edits.carrying import carry, wanted_by
from kavach.agents.edits.declaration import UNKNOWN, StoredTally, declaration_of, declared_methods, recorded, title_of
from kavach.agents.edits.forgetting import demand_ended, given_up_by
from kavach.agents.edits.losses import once_title
from kavach.agents.edits.states import StateEdits
from kavach.agents.settings import Deployment
from kavach.agents.stores import Find, StoreError
from kavach.agents.stores.past_calls import PastCall
from kavach.agents.stores.rows import Case, Change, Charge, Entry, EventRow, Key, Remove
from kavach.check import tree
from kavach.check.built_in import BUILT_IN_CAPABILITIES
from kavach.check.symbols import Agent
from kavach.check.types import Type


class Mending:
    """One command's work on a store. Each method gives the changes to commit together, or raises `StoreError`."""

    def __init__(self, program: tree.Program, agent: Agent, deployment: Deployment, find: Find) -> None:
        self._find = find
        record = recorded(find)
        self._first = [] if record else unrecorded.normalising(find)
        self._before = before = record or unrecorded.inferred(find, agent.name)
        self._now = declaration_of(program, agent, deployment)
        self._declared = set(declared_methods(program))
        self._wanted = wanted_by(program, agent, before.tallies)
        self._read = {tally.name for tally in carry(self._wanted, before.tallies).tallies if tally.span}
        self._histories = histories.matches(program, agent, before.histories)
        self._unread_histories = histories.unread(self._histories, before.histories)
        self._states, self._has_state = StateEdits(program, agent, before.states, find), agent.states.__contains__
        self.renamed_handler: str | None = None  # its new name, once `rename` has given it one

    def rename(self, old: str, new: str) -> list[Change]:
        handler = old.partition(" ")[0]
        if self._states.is_gone(old) and not (self._is_gone_handler(old) and new in self._now.handlers):
            self._before = self._before._replace(states=self._states.renamed(old, new))
            return self._with_record([])
        if self._has_changed_keys(handler) and old == once_title(handler, self._before.handlers[handler]):
            self._demand(new, [once_title(handler, self._now.handlers[handler])])
            if old == new and not self._before.handlers[handler].has_key_type_of(self._now.handlers[handler]):
                raise StoreError("keys cannot be carried over to another type", "make `once by` give the old type")
            self._before.handlers[handler] = self._now.handlers[handler]
            return self._with_record([])
        if tallies := [t for t in self._before.tallies if t.title == old and t.name not in self._read]:
            return self._rename_total(tallies, new)
        if any(each.title == old for each in self._unread_histories):
            record = histories.renamed(self._histories, self._before.histories, old, new)
            self._before = self._before._replace(histories=record)
            return self._with_record([])
        if self._is_gone_handler(old):
            return self._rename_handler(old, new)
        if methods := self._gone_methods(old):
            return self._rename_methods(methods, old, new)
        raise self._nothing(old)

    def forget(self, name: str) -> list[Change]:
        before = self._before
        if self._states.is_gone(name) or self._has_state(name):
            states, removed = self._states.without(name)
            if removed:
                self._before = before._replace(states=states)
                return self._with_record(removed)
        if self._is_gone_handler(name):
            demand_ended(self._find(EventRow, handler=name), f"{self._now.agent}.{name}")
            before.handlers.pop(name, None)
            return self._with_record(renaming.without_handler(self._find, name))
        if (old := before.handlers.get(name)) and (new := self._now.handlers.get(name)):
            loses_keys = self._has_changed_keys(name) or old.loses_key(new)
            if loses_keys or old.gains_key(new) or not old.is_comparable(new):
                before.handlers[name] = new
                keys = renaming.without_once_by(self._find, name) if loses_keys else []
                return self._with_record([*keys, *renaming.without_receipts(self._find, name)])
        methods = self._gone_methods(name)
        unread = [tally for tally in before.tallies if tally.name not in self._read]
        tallies = [t for t in unread if name in (t.title, t.target, t.method)]
        tallies += [tally for tally in before.tallies if tally.method in methods and tally not in tallies]
        targets = [name, *methods] * bool(methods)
        gone = [each for each in self._unread_histories if each.title == name or each.target in targets]
        if not methods and not tallies and not gone:
            return self.forget_calls(name, None)
        self._before = before._replace(histories=[each for each in before.histories if each not in gone])
        before.tallies[:] = [tally for tally in before.tallies if tally not in tallies]
        changes: list[Change] = [Remove(Charge, "total", tally.name) for tally in tallies]
        changes += [Remove(PastCall, "history", each.name) for each in gone if each.form]
        for method in methods:
            before.methods.pop(method, None)
            changes += renaming.without_method(self._find, method)
        return self._with_record(changes)

    def forget_calls(self, name: str, keys_of: Callable[[Type], Collection[str]] | None) -> list[Change]:
        """Of a history that rules read: those under the keys that are meant, or else those that cannot be read.

        It needs a running machine, as `forget` does.
        """
        for match in [match for match in self._histories if match.today.title == name]:
            if key := match.kept.key:
                if rows := histories.calls_to_forget(match, self._find, keys_of(key.value.type) if keys_of else None):
                    return [Remove(PastCall, "id", row.id) for row in rows]
                if keys_of:
                    raise StoreError(f"`{name}` has no call under that key", "`kavach limits` lists those that have")
                raise StoreError(f"each call in `{name}` can be read", "`--key VALUE` gives up all those of one key")
        if keys_of:
            raise StoreError(f"no rule reads a history `{name}`, so it has no key", "`kavach limits` lists them")
        raise self._nothing(name)

    def given_up(self, changes: list[Change]) -> str:
        """What those of `forget` would remove, in words."""
        return given_up_by(changes, self._find)

    def _with_record(self, changes: list[Change]) -> list[Change]:
        return [*self._first, *changes, self._before.as_row()]

    def _keep_first_name(self, old: str, new: str) -> None:
        self._before.first_names[new] = self._before.first_names.pop(old, old)

    def _nothing(self, name: str) -> StoreError:
        agent, first = self._now.agent, name.partition(" ")[0]
        if self._has_state(name):
            how = "to give up one, use `kavach state remove`; to give up all, take the state out of the program first"
            return StoreError(f"the program declares the state `{agent}.{name}`, and each of its entries fits", how)
        if first in self._now.handlers or first in self._declared or any(w.limit.target == first for w in self._wanted):
            how = "edit the program first. To clear one key, use `kavach events forget`"
            return StoreError(f"the store has nothing of `{agent}.{name}` that the program does not still declare", how)
        return StoreError(f"the store of `{agent}` has nothing of `{name}`", "a start that is refused gives the names")

    def _demand(self, new: str, possible: list[str]) -> None:
        if new not in possible:
            names = ", ".join([f"`{self._now.agent}.{name}`" for name in dict.fromkeys(possible)])
            hint = f"it has {names}" if names else "edit the program first"
            raise StoreError(f"the program has no `{self._now.agent}.{new}` that could take its place", hint)

    # Handlers

    def _is_gone_handler(self, name: str) -> bool:
        if name in self._now.handlers:
            return False
        return name in self._before.handlers or bool(
            self._find(EventRow, handler=name) or self._find(Key, handler=name)
        )

    def _has_changed_keys(self, name: str) -> bool:
        old, new = self._before.handlers.get(name), self._now.handlers.get(name)
        if not (old and new and old.once and new.once):
            return False
        return old.once == UNKNOWN or not old.has_key_of(new)

    def _rename_handler(self, old: str, new: str) -> list[Change]:
        self._demand(new, list(self._now.handlers))
        if self._keys_of(old) & self._keys_of(new):
            raise StoreError(f"`{old}` and `{new}` have each had an event with the same key, so they can't be merged")
        if signature := self._before.handlers.pop(old, None):
            self._before.handlers.setdefault(new, signature)
        self.renamed_handler = new
        self._keep_first_name(old, new)
        return self._with_record(renaming.of_handler(self._find, old, new))

    def _keys_of(self, handler: str) -> set[str]:
        keys = {key.hash for key in self._find(Key, handler=handler) if not key.is_free}
        return keys | {row.once for row in self._find(EventRow, handler=handler) if row.once}

    # Methods and totals

    def _gone_methods(self, name: str) -> list[str]:
        """That method, or all those of that capability, if the program no longer has it."""
        capabilities = {method.partition(".")[0] for method in self._declared}
        first = name.partition(".")[0]
        was_declared = any(method.partition(".")[0] == first for method in self._before.methods)
        if name in self._declared | capabilities or (first in BUILT_IN_CAPABILITIES and not was_declared):
            return []
        known = [*self._before.methods, *[tally.method for tally in self._before.tallies]]
        known += [case.name for case in self._find(Case)] + [name] * bool(self._find(Entry, name=name))
        return [each for each in dict.fromkeys(known) if name in (each, each.partition(".")[0])]

    def _rename_methods(self, methods: list[str], old: str, new: str) -> list[Change]:
        before, possible = self._before, list(self._now.methods)
        self._demand(new, possible if "." in old else [method.partition(".")[0] for method in possible])

        def renamed(name: str) -> str:
            return new + name.removeprefix(old) if old in (name, name.partition(".")[0]) else name

        changes: list[Change] = []
        for method in methods:
            if signature := before.methods.pop(method, None):
                before.methods.setdefault(renamed(method), signature)
            self._keep_first_name(method, renamed(method))
            changes += renaming.of_method(self._find, method, renamed(method))
        for place, tally in enumerate(before.tallies):
            forms = {renamed(method): form for method, form in tally.forms.items()}
            before.tallies[place] = tally._replace(
                method=renamed(tally.method), target=renamed(tally.target), forms=forms
            )
        self._before = before._replace(histories=[each.of_target(renamed(each.target)) for each in before.histories])
        return self._with_record(changes)

    def _rename_total(self, tallies: list[StoredTally], new: str) -> list[Change]:
        near = [
            (title_of(wanted.limit.target, wanted.limit.counts.shown, wanted.is_per_event), tally, wanted)
            for tally in tallies
            for wanted in self._wanted
            if wanted.may_be_in(tally)
            and (wanted.limit.measure, wanted.is_per_event) == (tally.measure, tally.is_per_event)
        ]
        self._demand(new, [title for title, _, _ in near])
        for title, tally, wanted in near:
            if title == new:
                tally.forms[wanted.method] = wanted.form
        return self._with_record([])
