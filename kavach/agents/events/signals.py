"""`agents.signal` and `agents.wait_for`, as calls of an event. `stores/signals.py` says who gets which signal.

A signal is stored in the commit that has its call's outcome. A wait's outcome is journaled while its signal is still
held for it, and the signal goes only when the waiting task is handed that outcome. A task that is cancelled in between
gives the signal back. A replay comes to the same end, and then writes whichever of the two a crash has lost.
"""

from kavach.agents.digests import hashed
from kavach.agents.events.event import Event
from kavach.agents.journal import outcomes
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.journal.step import Step
from kavach.agents.stores.rows import NEVER, Change
from kavach.agents.stores.signals import BeginWait, PassOver, SendSignal, Signal, TakeSignal, Waiter, Withdraw
from kavach.agents.wait import Wait, WaitKind
from kavach.agents.wording import one_line
from kavach.check.built_in import SIGNALS
from kavach.check.symbols import Dispatch, Function
from kavach.check.types import NEVER as NO_ERROR
from kavach.check.types import STRING, UNIT, Field, Type, list_of
from kavach.data import codec
from kavach.interp.effects import Call, perform
from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import current
from kavach.interp.values import Record, Value


def send(key: str, value: Value) -> None:
    event = _event("signal")
    storage, changes = event.gate.storage, list[Change]()

    def store() -> None:
        stored = outcomes.write({"value": codec.encode(event.masks.secrets.without_any(value), for_store=True)})
        changes.append(SendSignal(next(storage.ids), hashed(key), event.journal.row.id, storage.now(), stored))

    call = _call(SIGNALS, "signal", {"key": key, "value": value}, UNIT)
    call.run, call.detail = store, changes
    try:
        perform(call)
    finally:
        storage.wakes.follow(storage.events)


def wait_for(type: Type, key: str, within: Record) -> Value:
    """The call gives a list, so that the journal can tell a JSON `null` from no signal at all."""
    event = _event("wait_for")
    wait = _Wait(event, type, hashed(key), max(within[0], 0))
    call = _call("Clock", "wait_for", {"key": key, "within": within}, list_of(type))
    call.run, call.detail = wait.run, wait
    try:
        found = perform(call)
    except BaseException:
        if not event.resumes:
            wait.abandon()
        raise
    wait.end(TakeSignal if found else Withdraw)
    return found[0] if found else None


class _Wait:
    """One call of `wait_for`, in one run of its event."""

    def __init__(self, event: Event, type: Type, key: str, ms: int) -> None:
        self._event, self._type, self._key, self._ms = event, type, key, ms
        self._journal, self._storage = event.journal, event.gate.storage
        self._step_key = event.coming_call()
        self._id = f"{event.journal.row.id} {self._step_key} {key}"
        self._recorded = event.journal.unclaimed.get(self._step_key)
        self._step: Step | None = None  # once it has got past the gate

    def run(self) -> list[Value]:
        storage, writes, row = self._storage, self._storage.events, self._journal.row
        self._step = step = self._event.gate.steps[self._step_key]
        until = min(step.entry.at + self._ms, NEVER)
        type = hashed(row.program, _name(self._type))  # an edit may change what fits it
        self._journal.waiters[self._id] = self._key
        writes.write(BeginWait(self._id, self._key, row.id, self._step_key, step.entry.at, until, type))
        while True:
            is_last_look = storage.now() >= until
            writes.sync()
            if held := self._held():
                if found := self._read(step, held, type):
                    return found
            elif is_last_look:
                return []
            else:
                step.rest(Wait(WaitKind.SIGNAL, until))
                storage.wakes.wait(row.id, self._held, lambda: until - storage.now())
                step.rest(None)

    def _held(self) -> int:
        return next((waiter.signal for waiter in self._storage.events.find(Waiter, id=self._id)), 0)

    def _read(self, step: Step, id: int, type: str) -> list[Value]:
        """Its value; or nothing, and it has been passed over. An operator may have erased it."""
        writes, why = self._storage.events, ""
        signals = writes.find(Signal, id=id)
        try:
            for signal in signals:
                return [outcomes.restore(self._type, outcomes.parse(signal.value)["value"])]
        except (Unreadable, Panic) as misfit:  # an invariant may panic
            why = f"it is no `{self._type}`: {misfit.summary}" if isinstance(misfit, Panic) else str(misfit)
        writes.write(PassOver(self._id, self._key, type, why := self._event.masks.hide(why)))
        self._storage.wakes.follow(writes)
        for signal in [signal for signal in signals if not signal.misfits]:
            sender = self._event.gate.agent.event_id(signal.event)
            words = f"event {self._event.id} leaves a signal from {sender} in {step.entry.shown}, as {why}"
            current_machine().console.write_error(one_line(f"warning: {words}") + "\n")
        return []

    def abandon(self) -> None:
        """Its task will never have the outcome. So the journal must not give it to a run that goes another way."""
        entry = self._step.entry if self._step else self._recorded
        with self._storage.together():
            if entry and entry.has_succeeded and self._id in self._journal.waiters:
                self._journal.put(entry._replace(state="new", turn=None, outcome=None))
            self.end(Withdraw)

    def end(self, how: type[TakeSignal] | type[Withdraw]) -> None:
        """Unless an earlier run has."""
        if self._journal.waiters.pop(self._id, None):
            self._storage.events.write(how(self._id, self._key))
            if how is Withdraw:
                self._storage.wakes.follow(self._storage.events)


def _event(function: str) -> Event:
    if not isinstance(group := current().group, Event):
        raise Panic(f"only an agent's handler can call `agents.{function}`", hint="send to a handler that calls it")
    return group


def _call(capability: str, method: str, given: dict[str, Value], result: Type) -> Call:
    """Its function is made here, since the handler may be of another version than the running program."""
    span = current_machine().program.library_functions["ask"].span
    params = [Field(name, STRING, span) for name in given]
    function = Function(method, "std.agents", span, Dispatch.NATIVE, None, (), params, result, NO_ERROR, None)
    return Call(capability, method, function, list(given.values()), result)


def _name(type: Type) -> str:
    return f"{type.definition.qualified}<{','.join(map(_name, type.args))}>"
