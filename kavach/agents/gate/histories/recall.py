"""The histories as one call meets them: those that its rules read, and those that it joins when it starts."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from shlex import quote
from typing import NamedTuple

from kavach.agents.config import AgentConfig
from kavach.agents.digests import hashed
from kavach.agents.gate.arguments import Unjudged, bound_by, holds_nan, is_bound
from kavach.agents.gate.histories import values
from kavach.agents.gate.histories.attempts import Identity, identities
from kavach.agents.gate.histories.calls import Calls, Fields, Listing, Past
from kavach.agents.gate.histories.kept import Kept, kept_by, within_of
from kavach.agents.gate.histories.of_event import EventHistory
from kavach.agents.gate.histories.stored import Load, StoredHistories, Window
from kavach.agents.gate.limit_keys import hidden_key, normal_key
from kavach.agents.journal.echoes import from_journal
from kavach.agents.journal.journal import Journal
from kavach.agents.journal.outcomes import Outcome, parse
from kavach.agents.journal.step import Step
from kavach.agents.masking import Masks
from kavach.agents.stores.past_calls import MOST_BYTES, MOST_CALLS, PastCall
from kavach.agents.stores.rows import NEVER, Case
from kavach.agents.stores.storage import AgentStorage
from kavach.agents.wording import duration, one_line
from kavach.check import tree
from kavach.data.json_text import Tree
from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine
from kavach.interp.printing import show_plainly
from kavach.interp.values import Value


class _Key(NamedTuple):
    """An event's value of a `by`, as in a `PastCall`, and the windows of the histories that have that `by`."""

    key: str
    spelling: str
    withins: Mapping[tree.History, int]


class Histories:
    """The histories of one run of an event."""

    def __init__(
        self,
        agent: AgentConfig,
        storage: AgentStorage,
        stored: StoredHistories | None,
        journal: Journal,
        parameters: Sequence[Value],
        event: Mapping[str, Value],
        masks: Masks,
    ) -> None:
        self.agent, self.storage, self.stored, self.masks = agent, storage, stored, masks
        self.kept = kept_by(agent.rules, agent.histories)
        self._journal, self._parameters, self._event = journal, parameters, event
        self._lasting = Masks(masks.parent)
        self._lasting.learn_rotating(agent.declared.params, parameters)
        self.saver = values.Saver(masks, self._lasting)
        self.own: dict[Kept, EventHistory] = {}
        self._keys: dict[Kept, _Key] = {}

    def begin(self) -> None:
        """Takes in the calls that the journal says have started. Raises `StoreError`."""
        mine = [kept for kept in self.kept.values() if kept.key is None]
        self.own = {kept: EventHistory(kept, self._journal, self.saver, self._lasting) for kept in mine}

    def of(self, step: Step) -> "Recall | None":
        """None if no history has to do with the call."""
        call, rules = step.call, self.agent.rules
        joined = [kept for kept in self.kept.values() if is_bound(kept.target, call)]
        for history in self.own.values():
            if not step.entry.at:
                history.part_from(step.entry.key)
            elif history.kept not in joined:
                history.disown(step.entry.key)
        bound: list[tree.Rule] = [*bound_by(call, rules.limits), *bound_by(call, rules.approvals)]
        read = list(dict.fromkeys([history for rule in bound for history in rule.histories]))
        return Recall(self, step, read, joined) if read or joined else None

    def prepare_fresh_try(self, keys: Collection[str]) -> None:
        """The run has failed, and the next will try these steps afresh."""
        for history in self.own.values() if keys else ():
            history.prepare_fresh_try(keys)

    def key_of(self, kept: Kept) -> _Key:
        """Raises `Panic`."""
        if kept not in self._keys:
            assert kept.key is not None
            if missing := [name for name in kept.event if name not in self._event]:
                raise Panic(f"this event has no `{missing[0]}`")
            value = current_machine().evaluate(kept.key, *self._parameters, [self._event[name] for name in kept.event])
            if holds_nan([value]):
                raise Panic("it met a NaN")
            shown, withins = show_plainly(value), {each: within_of(each, self._parameters) for each in kept.histories}
            self._keys[kept] = _Key(hidden_key(normal_key(shown)), hashed(shown), withins)
        return self._keys[kept]

    def loader(self, kept: Kept) -> Load:
        return partial(values.load, kept, lasting=self._lasting)


class Recall:
    """What one call has to do with histories. It is in each once, however often it is tried, and never sees itself."""

    def __init__(self, histories: Histories, step: Step, read: list[tree.History], joined: list[Kept]) -> None:
        self._all = histories
        self._step = step
        self._read = read
        self._own = [histories.own[kept] for kept in joined if kept.key is None]
        self._stored = [kept for kept in joined if kept.key is not None]
        self._identities: list[Identity] = []
        self._calls: dict[tree.History, Calls] = {}  # as they were last read
        self._attempts: dict[Kept, list[PastCall]] = {}  # earlier ones at this call
        self._itself: set[str] = set()  # the ids of those, and of the like in the event's own histories
        self._rows: dict[Kept, PastCall] = {}  # that it has written
        self._undoing: list[Callable[[], object]] = []  # for the last thing that it wrote

    # Judging

    @cached_property
    def _keys(self) -> dict[Kept, _Key | str]:
        """For each `by` that it meets: its event's value, or why there is none."""
        keys: dict[Kept, _Key | str] = {}
        for kept in [*self._stored, *[self._all.kept[history.name] for history in self._read if history.key]]:
            try:
                keys[kept] = self._all.key_of(kept)
            except Panic as panic:
                cause = one_line(self._all.masks.hide(panic.message))
                keys[kept] = f"`{kept.histories[0].text}` could not be worked out, because {cause}"
        return keys

    @property
    def obstacles(self) -> list[str]:
        """Why a history that rules count on could not keep this call."""
        return [key for kept in self._stored if isinstance(key := self._keys[kept], str)]

    def locking(self) -> AbstractContextManager[object]:
        """Meanwhile nobody else judges or adds a call under its keys. No task may wait in here."""
        keys = {key.key for key in self._keys.values() if not isinstance(key, str)}
        return self._all.stored.locking(keys) if keys and self._all.stored else nullcontext()

    def read(self, case: Case | None) -> None:
        """Takes the histories as they are now. `case` is the one that this call repeats. Raises `StoreError`."""
        self._find_itself(case)
        histories = self._all
        for history in self._read:
            if (kept := histories.kept[history.name]).key is None:
                self._calls[history] = histories.own[kept].calls
            elif not isinstance(key := self._keys[kept], str):
                assert histories.stored is not None
                window = Window(kept.name, key.key, key.withins[history])
                self._calls[history] = histories.stored.open(window, histories.storage.now(), histories.loader(kept))

    def _find_itself(self, case: Case | None) -> None:
        entry, stored = self._step.entry, self._all.stored
        self._identities = found = identities(entry, case)
        if entry.attempts or len(found) > 1:
            self._attempts = {kept: stored.attempts(kept.name, found) for kept in self._stored if stored}
            self._itself = {past.id for history in self._own if (past := history.find(entry, found))}
            self._itself |= {row.id for rows in self._attempts.values() for row in rows}

    @property
    def state(self) -> object:
        """Equal for as long as the histories that were last read have not changed."""
        return [(calls, calls.changes) for calls in self._calls.values()], self._itself

    def has_two_readings(self, history: tree.History) -> bool:
        """Whether the path or the address of some call in it has."""
        calls = self._calls.get(history)
        return calls is not None and calls.listing(history, None, ()).doubles > 0

    def has_other_spellings(self, history: tree.History) -> bool:
        """Whether it has calls under a key that differs from this event's only in its letter case or the like."""
        key = self._keys.get(self._all.kept[history.name])
        return isinstance(key, _Key) and self._calls[history].has_other_spellings(key.spelling)

    def listing(self, history: tree.History, is_exact: bool) -> Listing:
        """With `is_exact`, only of the calls whose key is spelled as this event's. Raises `Unjudged`."""
        key = self._keys.get(self._all.kept[history.name])
        if isinstance(key, str):
            raise Unjudged(key)
        calls = self._calls[history]
        if calls.is_full:
            most = f"{MOST_CALLS:,} calls or {MOST_BYTES // 1_000_000} MB"
            raise Unjudged(f"`{history.text}` has more than {most}. {self._way_out(history, key, 'fewer are left')}")
        listing = calls.listing(history, key.spelling if key and is_exact else None, self._itself)
        if listing.flaws:
            flaw = one_line(self._all.masks.hide(next(iter(listing.flaws.values()))))
            way_out = self._way_out(history, key, "that call has left it")
            raise Unjudged(f"`{history.text}` has a call whose {flaw}. {way_out}")
        return listing

    def _way_out(self, history: tree.History, key: _Key | None, until: str) -> str:
        if key is None:
            return "A new event begins with an empty history"
        command = f"kavach store forget {quote(f'{self._all.agent.name}.{history.name}')} [--key VALUE]"
        return f"Wait until {until}, within {duration(key.withins[history])}, or give calls up with `{command}`"

    # Recording

    def start(self, now: int) -> None:
        """Comes after `read`, and is committed with the intent."""
        entry, self._undoing = self._step.entry, []
        for history in self._own:
            before = history.find(entry, self._identities)
            past = history.put(entry, self._identities, values.arguments_of(history.kept, self._step.call))
            history.note(entry, past)
            self._undoing.append(partial(self._take_back, history, past, before))
            if self._has_link(past):
                history.journal([entry.key])
        for kept in self._stored:
            if found := self._row(kept, now):
                self._write(kept, found[0]._replace(at=now), found[1])

    def _has_link(self, past: Past) -> bool:
        return self._step.call.is_on_files and len(past.arguments.places) > 1

    def _take_back(self, history: EventHistory, past: Past, before: Past | None) -> None:
        if before:
            return history.calls.put(before)
        history.disown(self._step.entry.key)
        if self._has_link(past):
            history.unjournal(past)

    def _row(self, kept: Kept, now: int) -> tuple[PastCall, PastCall | None] | None:
        """This call's, and that of an earlier attempt, whose place it takes. None if the event has no key for it."""
        if isinstance(key := self._keys[kept], str):
            return None
        histories, who = self._all, self._identities[0]
        saved = histories.saver.arguments(kept, values.arguments_of(kept, self._step.call, is_to_store=True))
        if before := next((row for row in self._attempts.get(kept, ()) if row.spelling == key.spelling), None):
            return before._replace(same=who.same, exact=who.exact, arguments=saved), before
        number = next(histories.storage.ids)
        about = str(number), who.event, who.call, kept.name, key.key, key.spelling, who.same, who.exact
        return PastCall(*about, now, number, now, 0, 0, saved), None

    def _write(self, kept: Kept, row: PastCall, before: PastCall | None) -> None:
        assert self._all.stored is not None
        withins = set(self._all.key_of(kept).withins.values())
        until, size = min(row.at + max(withins), NEVER), len(f"{row.arguments}{row.result}".encode(errors="replace"))
        self._rows[kept] = row = row._replace(until=max(until, row.until), size=size)
        write = partial(self._all.stored.write, withins=withins, load=self._all.loader(kept))
        write(row)
        self._undoing.append(partial(write, before or row, is_removal=before is None))

    def undo(self) -> None:
        """For a call that did not start after all, or for a success of which the program will never learn."""
        while self._undoing:
            self._undoing.pop()()
        self._rows = {}

    def take_over(self, case: Case | None) -> None:
        """Comes before `end`, for a call that does not run since it gets the result of one that happened."""
        self._find_itself(case)

    def end(self, value: Value, has_succeeded: bool) -> None:
        """Is committed with the outcome."""
        self._undoing, now = [], self._all.storage.now()
        for kept in self._stored if has_succeeded else ():
            row = self._rows.get(kept)
            if row and not kept.has_earlier:
                continue
            if found := (row, row) if row else self._row(kept, now):
                result = values.result_of(kept, value, is_to_store=True)
                saved = self._all.saver.result(kept, result) if kept.has_earlier else ""
                self._write(kept, found[0]._replace(result=saved, ended=now), found[1])

    # The event's own histories, which change at the same points of a run and of its replay

    def replay(self, trees: Callable[[], Mapping[str, Tree]] | None) -> None:
        """For a call that an earlier run started. `trees` gives its arguments if they are of another version."""
        for history in self._own:
            history.replay(self._step.entry, self._replayed(history.kept, trees))

    def _replayed(self, kept: Kept, trees: Callable[[], Mapping[str, Tree]] | None) -> Fields:
        step = self._step
        if trees:
            fields = values.from_trees(kept, kept.params, given := trees(), given)
        else:
            fields = values.arguments_of(kept, step.call)
        if step.entry.exact != step.shown.digests.exact and step.entry.same != step.shown.digests.same:
            values.mask_changed(fields, self._all.masks)
        return fields

    def hand_back(self, outcome: Outcome, trees: Callable[[], Mapping[str, Tree]] | None) -> None:
        """The program gets the outcome. With `trees`, that is of another version too."""
        entry = self._step.entry
        for history in self._own:
            history.open.discard(entry.key)
            if outcome.problem is None:
                known = history.find(entry, found := self._identities or identities(entry))
                if history.kept.has_earlier or not known:
                    arguments = known.arguments if known else self._replayed(history.kept, trees)
                    history.put(entry, found, arguments, self._result(history.kept, outcome, is_foreign=bool(trees)))

    def _result(self, kept: Kept, outcome: Outcome, is_foreign: bool) -> Fields:
        if not (is_foreign and kept.result):
            return values.result_of(kept, outcome.value)
        stored = parse(from_journal(self._step.entry.outcome or "{}", self._all.masks))
        return values.result_from_tree(kept, kept.result, stored.get("ok"))
