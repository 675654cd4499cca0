"""The way of a call of a state's method. It passes no gate and has no intent: its change is committed with its outcome.

So after a crash the journal has the outcome just if the store has the change, and the call is never in doubt.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from kavach.agents.events.bridge import Bridge
from kavach.agents.finished_call import NoOutcome, Verdict
from kavach.agents.gate.admission import wait_for_next_run
from kavach.agents.gate.gate import Gate
from kavach.agents.gate.gated_call import GatedCall
from kavach.agents.journal import echoes, outcomes
from kavach.agents.journal.crossing import as_tree
from kavach.agents.journal.outcomes import Outcome, Unreadable
from kavach.agents.journal.step import Step
from kavach.agents.state.operations import Found, Operation, StateMap
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import PROGRAM, Declared
from kavach.agents.stores.state_names import states_in, stored_as
from kavach.agents.stores.states import StateRow
from kavach.check.built_in import STATE_WRITE
from kavach.interp.errors import Cancelled, Panic
from kavach.interp.machine import current_machine
from kavach.interp.tasks.families import as_family
from kavach.interp.tasks.tasks import Task, current
from kavach.interp.values import Value

_CHANGE = "state"  # as the call key of a change, which makes it one of its event's effects


class _Lines(dict[tuple[str, str], deque[Task]]):
    """The tasks of this process that want to change each entry, in the order in which they came."""

    @contextmanager
    def first_for(self, store: str, id: str) -> Iterator[None]:
        line, task = self.setdefault((store, id), deque()), current()
        line.append(task)
        try:
            while line[0] is not task:
                task.suspend()
            yield
        finally:
            line.remove(task)
            if line:
                line[0].wake()
            else:
                del self[store, id]


class StateCall(GatedCall):
    """One call of a state's method. It calls `halt` if the store fails it, and `diverge` if an entry does not fit."""

    def __init__(
        self, gate: Gate, step: Step, halt: Callable[[str], None], diverge: Callable[[str], None], bridge: Bridge | None
    ) -> None:
        super().__init__(gate, step, halt, False)
        assert isinstance(step.call.detail, Operation)
        self._operation = step.call.detail
        self._diverge = diverge
        self._bridge = bridge
        self._entries = gate.storage.states
        self._is_open = False  # the watchers have heard that it began, and not that it ended

    @property
    def survives_a_stop(self) -> bool:
        return True

    def _release_caller(self, _: Task) -> None:
        if self.outcome is None and self.task is not None:
            self.step.caller.interrupt(Cancelled())

    def abandon(self, resumes: bool) -> None:
        task, self.task = self.task, None
        if task is not None:
            task.cancel()
        self._report(NoOutcome.CANCELLED)

    def _pass(self) -> None:
        gate, call = self._gate, self.step.call
        wait_for_next_run(gate, self.step)
        self._is_open = True
        for watcher in gate.watchers:
            watcher.calling(gate.run, self.step)
        if (self._bridge.declared if self._bridge else gate.agent.declared).name == self._operation.state.agent:
            call.run = self._perform
        try:
            try:
                gate.outside.perform(call)
            except Panic as panic:
                self._record(outcome := Outcome(problem=panic), outcomes.save(outcome))
                self._hand_back(outcome)
        except StoreError as error:
            self._halt(str(error))
        except Unreadable as why:
            self._diverge(f"It has come to a call that cannot be made: {gate.run.masks.hide(str(why))}")
        finally:
            call.run = None  # which leads back here

    def _perform(self) -> Value:
        _, method, key, _ = self._operation
        map, entries = self._map(), self._entries
        if method == "keys":
            keys = map.keys(entries.keys(map.name))
            self._record(*(ended := self._ending(Found(keys, as_tree(keys)))))
        elif method == "get":
            self._record(*(ended := self._ending(map.read(entries.get(map.id_of(key))))))
        else:
            ended = self._change(map, map.id_of(key))
        self._hand_back(ended[0])
        return ended[0].value

    def _change(self, map: StateMap, id: str) -> tuple[Outcome, str]:
        _, method, key, given = self._operation
        journal, tries = self._gate.journal, []
        with_extras = self._bridge.with_extras if self._bridge else lambda value: value

        def work_out(row: StateRow | None) -> Callable[[], None]:
            new, found = None, Found()
            if method == "update":  # the entry's own unknown fields are newer than any that the event read before
                value = as_family(partial(given, map.read(row).value))  # so that it gives way if it computes for long
                found = Found(value, with_extras(map.in_place_of(row, as_tree(value))))
                new = map.entry(id, key, row, found.tree, journal.row.id)
            elif method == "set":
                new = map.entry(id, key, row, map.in_place_of(row, with_extras(as_tree(given))), journal.row.id)
            tries.append(self._ending(found))
            current().stop_if_cancelled()
            return partial(write, new)

        def write(row: StateRow | None) -> None:
            self._entries.put(id, row)
            if len(tries) > 1:  # what an earlier try wrote of the event's row has gone with it
                journal.save()
            self._record(*tries[-1])
            self._log_change(tries[-1][0])

        with current_machine().local(_Lines).first_for(self._storage.identity, id):
            self._entries.change(id, work_out)
        journal.effects += 1
        return tries[-1]

    def _map(self) -> StateMap:
        agent, state, bridge = self._gate.agent, self._operation.state, self._bridge
        record = stored_as(state.name, (bridge.declared if bridge else agent.declared).states, agent.states)

        def is_latest() -> bool:
            """In a cluster another version may have started since this one."""
            if bridge or record is None or self._storage.shared is None:
                return bridge is None
            latest = [s for row in self._storage.events.find(Declared, name=PROGRAM) for s in states_in(row.value)]
            return (record.name, record.shape) in [(each.name, each.shape) for each in latest]

        today = bridge.todays_state(state) if bridge else None
        return StateMap(state, record.name if record else state.name, today, is_latest)

    def _ending(self, found: Found) -> tuple[Outcome, str]:
        """The outcome, and how the journal is to have it. An earlier version's has the fields that it lacks too."""
        outcome = Outcome(found.value)
        if self._bridge is None:
            return outcome, outcomes.save(outcome) if self._gate.journal.writes else ""
        return self._bridge.inward(stored := outcomes.write({"ok": found.tree}), self.step.call), stored

    def _record(self, outcome: Outcome, stored: str) -> None:
        step, masks, has_succeeded = self.step, self._gate.run.masks, outcome.problem is None
        kept = None if has_succeeded else "{}"  # an entry with no outcome counts as a success
        if stored:
            kept = echoes.for_journal(stored, echoes.notice(outcome, masks), masks)
        call_key = _CHANGE if step.call.capability == STATE_WRITE and has_succeeded else ""
        entry = step.entry._replace(at=self._began, call_key=call_key, conversation="")
        step.entry = self._gate.journal.end(entry, kept, is_progress=has_succeeded)

    def _hand_back(self, outcome: Outcome) -> None:
        if not self._storage.is_durable:  # with no journal, nothing else would keep a `print` behind the disk
            self._entries.flush()
        self._report(outcome)
        self.outcome, self.task = outcome, None
        self.step.order.arrived(self.step.entry.key)

    def _report(self, result: Outcome | NoOutcome) -> None:
        was_open, self._is_open = self._is_open, False
        for watcher in self._gate.watchers if was_open else ():
            watcher.called(self._gate.run, self._finished(Verdict(), result))
