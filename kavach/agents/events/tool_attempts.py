"""Keeps the retry of a tool from changing a state or sending a signal a second time.

A tool may take money off a balance, and then lose the bank's reply. The gate sees to it that the retry pays only once,
so the balance must not change twice either. An attempt whose result the model never got is therefore remembered. When
the tool is called again with equal arguments, its equal calls get the outcomes that they had, and do not run. That
includes reads of the entries that it changed, so that a `get` and a `set` come out as before.

Nothing is stored for this. A replay meets the same attempts, and remembers the same.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from kavach.agents.digests import hash_of_value
from kavach.agents.gate.gate import Gate
from kavach.agents.gate.gated_call import GatedCall
from kavach.agents.journal.outcomes import Outcome
from kavach.agents.journal.step import Step
from kavach.agents.stores.rows import Entry
from kavach.check.built_in import SIGNALS, STATE_CALLS, STATE_READ
from kavach.interp.effects import Call
from kavach.interp.errors import Cancelled, Failure
from kavach.interp.tasks.tasks import current
from kavach.interp.values import ErrorValue

_MOST_KEPT = 256  # attempts that have succeeded
_Place = tuple[str, str] | None  # a state and the hash of a key, for a call that has them


class _Made(NamedTuple):
    """A call of a state, or a signal, that has succeeded in a tool."""

    name: str
    arguments: str  # a hash
    place: _Place
    is_change: bool
    outcome: Outcome
    stored: str | None  # as the journal has it


class _Attempt:
    """One run of a tool's code."""

    def __init__(self, identity: tuple[str, ...], step: int, earlier: list[_Made]) -> None:
        self.identity, self.step, self.tasks = identity, step, current().lineage()
        self.task = current()
        self.earlier = earlier  # what the attempt before it made, and this one has not come to
        self.made: list[_Made] = []
        self.read_again: set[_Place] = set()  # where it has been given what that one read
        self.has_changed = self.has_effect = False
        self.has_called_since = False  # outside, after a change
        self.may_have_undone = False  # it changed something on both sides of such a call
        self.ends_with_change = False  # a new one
        self.is_overtaken = False  # it is over, and other code of the event has changed one of its entries since

    def to_repeat(self) -> list[_Made]:
        calls = self.made + self.earlier
        changed = {each.place for each in calls if each.is_change}
        return [each for each in calls if each.is_change or (each.place and each.place in changed)]


class ToolAttempts:
    """The attempts of one event's tools."""

    def __init__(self) -> None:
        self._open: list[_Attempt] = []
        self._untold: list[_Attempt] = []  # whose results the model lacks
        self._succeeded: deque[_Attempt] = deque(maxlen=_MOST_KEPT)

    @contextmanager
    def attempt(self, identity: tuple[str, ...], step: int) -> Iterator[None]:
        """Raises `Failure` if it is a retry, and there is no telling whether the earlier changes still hold."""
        earlier = next((each for each in self._untold if each.identity == identity), None)
        if earlier and earlier.is_overtaken:
            raise Failure(ErrorValue("Not run: what its earlier attempt stored has been changed since"))
        if earlier:
            self._untold.remove(earlier)
        self._open.append(attempt := _Attempt(identity, step, earlier.to_repeat() if earlier else []))
        try:
            yield
        except (Failure, Cancelled) as problem:
            is_own_choice = isinstance(problem, Failure) and attempt.ends_with_change and not attempt.has_effect
            if attempt.to_repeat() and not (attempt.may_have_undone or is_own_choice):
                self._untold.append(attempt)
            raise
        else:
            if attempt.has_changed:
                attempt.earlier = []
                self._succeeded.append(attempt)
        finally:
            self._open.remove(attempt)

    def after_failure(self, since: int, is_run: bool) -> list[str]:
        """For a tool or a whole run, in this task from that step on. Gives the names of the changes that stand."""

        def is_inside(attempt: _Attempt) -> bool:
            return attempt.step >= since and current() in attempt.tasks

        for attempt in list(filter(is_inside, self._succeeded)) if is_run else ():
            self._succeeded.remove(attempt)
            self._untold.append(attempt)
        made = [each for attempt in filter(is_inside, self._untold) for each in attempt.made]
        return list(dict.fromkeys(each.name for each in made if each.is_change))

    def _innermost(self) -> _Attempt | None:
        tasks = current().lineage() if self._open else []
        return next((each for each in reversed(self._open) if each.task in tasks), None)

    def repeat(self, gate: Gate, step: Step) -> GatedCall | None:
        """The way of this call, if an earlier attempt has made it."""
        attempt, call = self._innermost(), step.call
        if not (attempt and any(each.name == call.name for each in attempt.earlier)):
            return None
        arguments, place = hash_of_value(list(call.arguments)), _place_of(call)
        for index, each in enumerate(attempt.earlier):
            # A value that is worked out from an old read must not be stored, even if it differs, as by a time in it.
            is_equal = each.arguments == arguments or (each.place == place and place in attempt.read_again)
            if each.name == call.name and is_equal:
                if not each.is_change:
                    attempt.read_again.add(place)
                return _RepeatedCall(gate, step, attempt.earlier.pop(index))
        return None

    def note(self, step: Step, outcome: Callable[[], Outcome], is_repeat: bool) -> None:
        """For each call of the event, however it has ended."""
        if step.call.capability in (*STATE_CALLS, SIGNALS):
            if step.entry.has_succeeded and (self._open or self._untold):
                self._note_own(step.call, step.entry, outcome(), is_repeat)
        elif step.call.traits.is_gated and (attempt := self._innermost()):
            attempt.has_effect |= bool(step.entry.call_key) and step.entry.has_succeeded
            attempt.has_called_since, attempt.ends_with_change = attempt.has_changed, False

    def _note_own(self, call: Call, entry: Entry, outcome: Outcome, is_repeat: bool) -> None:
        attempt, is_change, place = self._innermost(), call.capability != STATE_READ, _place_of(call)
        for other in self._untold if place and is_change and not is_repeat else ():
            other.is_overtaken |= any(each.place == place for each in other.to_repeat())
        if attempt:
            arguments = hash_of_value(list(call.arguments))
            attempt.made.append(_Made(call.name, arguments, place, is_change, outcome, entry.outcome))
        if attempt and is_change:
            attempt.may_have_undone |= attempt.has_called_since and not is_repeat
            attempt.has_changed, attempt.ends_with_change = True, not is_repeat


def _place_of(call: Call) -> _Place:
    has_key = call.capability in STATE_CALLS and call.arguments
    return (call.name.rpartition(".")[0], hash_of_value(call.arguments[0])) if has_key else None


class _RepeatedCall(GatedCall):
    """A call that gets the outcome which it had in an earlier attempt. Only the journal hears of it."""

    def __init__(self, gate: Gate, step: Step, earlier: _Made) -> None:
        super().__init__(gate, step, lambda _: None, False)
        self._earlier = earlier

    def start(self) -> None:
        step = self.step
        step.entry = self._gate.journal.end(step.entry._replace(at=self._began), self._earlier.stored)
        self.outcome = self._earlier.outcome
        step.order.arrived(step.entry.key)

    def abandon(self, resumes: bool) -> None:
        pass
