"""The steps of one run of an event: its calls, its readings of the clock and of chance, and its deadlines.

A replay is no separate mode. The handler runs from its first line, and each step looks its key up in the journal: a
recorded outcome is handed back in its turn, and a step without one goes to the gate.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from kavach.agents.context import is_to_agent
from kavach.agents.digests import shape_of
from kavach.agents.events.bridge import Bridge
from kavach.agents.events.deadlines import Deadline
from kavach.agents.finished_call import FinishedCall, NoOutcome, Verdict, VerdictKind
from kavach.agents.forms import Likeness
from kavach.agents.gate.gate import Gate, Resources
from kavach.agents.gate.gated_call import GatedCall
from kavach.agents.gate.rules import ToolRequest
from kavach.agents.journal import echoes, outcomes
from kavach.agents.journal.journal import Journal
from kavach.agents.journal.outcomes import Outcome, Unreadable
from kavach.agents.journal.replay_order import ReplayOrder
from kavach.agents.journal.step import Step
from kavach.agents.keys import without_last_defaults
from kavach.agents.masking import Masks, Shown
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import FILED, OPERATOR, Entry
from kavach.agents.stores.signals import WAIT_FOR
from kavach.check.built_in import AGENT_WORK, CONFINEMENTS, STATE_CALLS, STORE, Journaled
from kavach.data.json_text import Tree
from kavach.interp.effects import Call, refuse
from kavach.interp.errors import Cancelled, Panic
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import Task, current
from kavach.interp.values import Value

if TYPE_CHECKING:
    from kavach.agents.events.tool_attempts import ToolAttempts

_LONGEST_STORED_ARGUMENT = 300


class Steps(ABC):
    """The effect handler of an event's tasks, and the keeper of their deadlines. `Event` starts and ends the run."""

    gate: Gate
    _order: ReplayOrder  # once the handler has begun

    def __init__(self, resources: Resources, journal: Journal) -> None:
        self._agent, self._storage = resources.agent, resources.storage
        self.journal, self.store = journal, resources.storage.identity
        self.id = resources.agent.event_id(journal.row.id)
        self.calls: dict[str, GatedCall] = {}  # that are open, by key
        self.deadlines: set[Deadline] = set()
        self.steps = 0  # replayed ones too
        self.was_parked = False  # its last run did all that follows from what it recorded
        self.talking: dict[Task, str] = {}  # the conversation in which a task has the turn
        self.conversation = ""  # that it opened last
        self.masks = Masks(current_machine().local(Masks))
        self._bridge: Bridge | None = None  # if the handler is of another version of the program
        self._ended_by: list[str] = []  # the failure, or the run of one ask's requests, that was handed back last
        self._tools: ToolAttempts | None = None  # once a tool has run that may use a state or a signal
        self._last_digest = ""
        self._last_failed = self._follows_doubt = self._has_used_state = False

    @property
    @abstractmethod
    def resumes(self) -> bool:
        """Whether its tasks are being stopped only to go on in a later run."""

    @abstractmethod
    def halt(self, why: str) -> None:
        """Stops the event, and keeps it."""

    @abstractmethod
    def _diverge(self, why: str) -> None:
        """Stops it, since its code does not fit its journal or the running program."""

    @abstractmethod
    def _rest(self, resting: bool) -> None: ...

    def _misfit(self, why: str) -> NoReturn:
        self._diverge(why)
        raise Cancelled

    def _stop(self, why: str) -> NoReturn:
        self.halt(why)
        raise Cancelled

    def perform(self, call: Call) -> Value:
        traits, bridge = call.traits, self._bridge
        if bridge:
            could, call = bridge.could(call), bridge.named(call)
            may = could and (self._agent.may(call) or self._has_ended_before(call) or bridge.is_gone(call))
        if traits.needs_permission and not (may if bridge else self._agent.may(call)):
            self._forbid(call)
        if traits.journaled is Journaled.READ:
            return self._read(call)
        if traits.journaled is Journaled.QUIET and self.is_repeating:
            return None
        if call.capability == CONFINEMENTS:
            call.confinements += self.gate.confinements
            return None
        return self._say(call) if traits.journaled in (Journaled.QUIET, Journaled.NEVER) else self._call(call)

    def _has_ended_before(self, call: Call) -> bool:
        """Whether the journal has this call's outcome, which is handed back though `can` has been narrowed since."""
        task, kind = current(), "read" if call.traits.journaled is Journaled.READ else "call"
        entry = self.journal.unclaimed.get(_step_key(task, kind, task.steps.get(kind, 0) + 1))
        return entry is not None and (entry.name, entry.state) == (call.name, "ended")

    @property
    def is_repeating(self) -> bool:
        """Whether an earlier run got further than this."""
        return self._order.replaying and (self.was_parked or self._order.has_more or bool(self.journal.unclaimed))

    def _forbid(self, call: Call) -> NoReturn:
        name = self._agent.name
        reason = f"agent `{name}` may not use `{call.name if call.is_declared else call.capability}`"
        if call.capability == AGENT_WORK:
            reason = f"a handler of `{name}` may not start an agent or send to one"
            reason = "only `main` may ask how the program is run" if call.method == "is_serving" else reason
        if not self.is_repeating:
            refused = FinishedCall(call, Shown.of(call, self.masks), NoOutcome.NOT_RUN)
            self._report(self.journal.next_number(), refused._replace(verdict=Verdict(VerdictKind.REFUSED, reason)))
        refuse(call, reason)

    def _report(self, number: int, finished: FinishedCall) -> None:
        """For a call that took no time."""
        now = self._storage.now()
        self.gate.report(finished._replace(id=f"{self.id}-{number}", began=now, ended=now))

    def _say(self, call: Call) -> Value:
        """Nothing is said of an outcome that a crash could lose."""
        if self.journal.writes:
            try:
                self.journal.writes.flush(self.journal.written)
            except StoreError as error:
                self._stop(str(error))
        return self.gate.outside.perform(call)

    def next_key(self, kind: str) -> str:
        """Each kind of step counts apart, so that adding a clock read moves no call."""
        task = current()
        self.steps += 1
        position = task.steps[kind] = task.steps.get(kind, 0) + 1
        return _step_key(task, kind, position)

    def coming_call(self) -> str:
        """The key that the running task's next call will have."""
        task = current()
        return _step_key(task, "call", task.steps.get("call", 0) + 1)

    def _read(self, call: Call) -> Value:
        """The clock and chance answer at once, so their order among other tasks' steps does not matter."""
        journal, storage, shown = self.journal, self._storage, Shown.of(call, self.masks)
        key, digest = self.next_key("read"), shown.digests.exact if journal.writes else ""
        entry = journal.unclaimed.pop(key, None)
        if entry is not None and entry.exact == digest:
            return self._recorded(entry, call).result()
        # The run's own stopwatch starts from 0 again after a restart, and the agent's time does not.
        is_stopwatch = call.name == "Time.monotonic_ms" and storage.is_durable
        outcome = Outcome(storage.now() if is_stopwatch else self.gate.outside.perform(call))
        number = journal.next_number() if call.traits.is_gated else 0
        with storage.together():
            if journal.writes:
                new = Entry(journal.row.id, key, call.name, digest, digest, "", number, "ended", storage.now())
                put = partial(journal.put, new._replace(outcome=outcomes.save(outcome)))
                if entry is None:
                    put()
                else:  # if this program proves to be the wrong one, the right one needs what it read
                    self._order.after_replay(key, put)
            if number:
                self._report(number, FinishedCall(call, shown, outcome))
        return outcome.value

    def _call(self, call: Call) -> Value:
        task, shown, order = current(), Shown.of(call, self.masks), self._order
        task.stop_if_cancelled()
        can_be_in_doubt = call.is_declared or not call.is_harmless
        entry, has_changed = self._claim(self.next_key("call"), call, shown, can_be_in_doubt)
        as_written = call
        if self._bridge and entry.state != "ended":
            call = self._as_of_today(self._bridge, call)
        id, joins = f"{self.id}-{entry.number}", self.gate.joins_by_key(call)
        if isinstance(call.detail, ToolRequest) and call.detail.announce:
            call.detail.announce(id)
        given = shown if call is as_written else Shown.of(call, self.masks)
        likeness, is_repeatable = Likeness(self._agent.forms, call, given, as_written, shown), joins or call.is_harmless
        step = Step(id, call, shown, given, likeness, entry, task, order, joins, is_repeatable, can_be_in_doubt)
        step.was_cut_off = entry.doubt == FILED and entry.state == "started"
        repeated = self._tools.repeat(self.gate, step) if self._tools else None
        gated = self.calls[entry.key] = repeated or self._way_for(step, has_changed)
        if gated.recall and entry.at:
            gated.recall.replay(self._as_trees(call, entry))
        if call.capability == "Net":
            call.put_in_doubt = lambda: None if self.resumes else gated.put_in_doubt()
        self.gate.steps[entry.key] = step
        self.gate.has_asked_model |= call.meter is not None
        self._rest(False)
        order.expect(entry.key, task.wake, None if entry.state == "ended" else gated.start)
        try:
            task.suspend()
        except BaseException:
            order.forget(entry.key)
            gated.abandon(self.resumes)
            raise
        finally:
            del self.calls[entry.key], self.gate.steps[entry.key]
            self.gate.unseen.step_closed()
            if self._tools:
                self._tools.note(step, lambda: gated.outcome or self._recorded(entry, as_written), bool(repeated))
        if (outcome := gated.outcome) is None:
            echoes.notice(outcome := self._recorded(entry, as_written), self.masks)
        if gated.recall:
            gated.recall.hand_back(outcome, self._as_trees(call, entry))
        self._note_handed_back(step.entry, call, outcome)
        may_be_effect = call.traits.is_gated and (outcome.problem is None or (joins and step.entry.doubt == FILED))
        if step.entry.call_key and may_be_effect and (task.parent or self.gate.has_asked_model):
            self.gate.unseen.note(self.steps, step, outcome)
        if call is not as_written and gated.outcome is not None and not isinstance(outcome.problem, Panic):
            outcome = self._read_outcome(outcomes.save(outcome), entry, as_written)
        return outcome.result()

    def _way_for(self, step: Step, has_changed: bool) -> GatedCall:
        if step.call.capability not in STATE_CALLS:
            return GatedCall(self.gate, step, self.halt, has_changed)
        from kavach.agents.events.state_call import StateCall

        self._has_used_state = True
        return StateCall(self.gate, step, self.halt, self._diverge, self._bridge)

    def _as_trees(self, call: Call, entry: Entry) -> Callable[[], dict[str, Tree]] | None:
        """What gives the arguments as JSON, if this is a replayed call in the types of another version."""
        bridge = self._bridge
        return partial(bridge.given, call) if bridge and entry.state == "ended" and bridge.todays(call) else None

    def _as_of_today(self, bridge: Bridge, call: Call) -> Call:
        try:
            crossed = bridge.outward(call)
        except Unreadable as why:
            self._misfit(f"It has come to a call that cannot be made, as {why}")
        self.masks.learn(crossed.function.params if crossed.function else (), crossed.arguments)
        return crossed

    def after_failure(self, since: int, prompt: str | None = None) -> list[str]:
        changes = self._tools.after_failure(since, is_run=prompt is not None) if self._tools else []
        return changes + self.gate.unseen.after_failure(current(), since, prompt)

    def tool_attempt(self, identity: Callable[[], tuple[str, ...]]) -> AbstractContextManager[None]:
        if not (self._bridge or self._agent.declared.states or self._agent.rules.uses_signals):
            return nullcontext()
        from kavach.agents.events.tool_attempts import ToolAttempts

        self._tools = self._tools or ToolAttempts()
        return self._tools.attempt(identity(), self.steps)

    def before_run(self, prompt: str) -> None:
        self.gate.unseen.before_run(prompt)

    def role_still_asked(self, name: str, call: Callable[[], Call]) -> str | None:
        """For a question about a tool that the program no longer puts, as this task's next call.

        It stands if an earlier run put it here, or if it has been denied in this event or under its key.
        """
        journal = self.journal
        recorded = journal.unclaimed.get(self.coming_call())
        if recorded and recorded.name != name:
            return None
        try:
            denials = self.gate.cases.denials_in(journal.row, name)
        except StoreError as error:
            self._stop(str(error))
        if not recorded and self._order.replaying:  # the earlier run passed here before it met its own denials
            denials = [case for case in denials if case.event != journal.row.id]
        asked = [(case.same, case.role) for case in denials]
        if recorded:  # one that has ended is replayed, whatever its role
            asked[:0] = [(recorded.same, request.role) for request in journal.requests.get(recorded.key, ())]
            asked += [(recorded.same, OPERATOR)] * (recorded.state != "new")
        same = Shown.of(call(), self.masks).digests.same if asked else ""
        return next((role for digest, role in asked if digest == same), None)

    def rest_current_call(self, resting: bool) -> None:
        """For the code of a call that waits for another event, which may wait for a person."""
        next(gated for gated in self.calls.values() if gated.task is current()).rest_for_event(resting)

    def _claim(self, key: str, call: Call, shown: Shown, can_be_in_doubt: bool) -> tuple[Entry, bool]:
        """The call's entry, and whether a masked argument has changed since an earlier run recorded it."""
        journal, digests, text = self.journal, shown.digests, shown.text(_LONGEST_STORED_ARGUMENT)
        is_kept = journal.writes is not None or can_be_in_doubt
        masked, exact = (digests.masked, digests.exact) if is_kept else ("", "")
        same = digests.same if is_kept and call.meter is None and call.traits.is_gated else ""
        held = [self.talking[task] for task in current().lineage() if task in self.talking] if self.talking else []
        conversation = held[-1] if held and self.conversation else self.conversation
        is_editable = call.is_declared or call.capability == "Foreign"  # an edit may change its parameters
        shape = shape_of(call.function) if call.function and is_editable else ""
        recorded = journal.unclaimed.pop(key, None)
        number = journal.next_number() if recorded is None else recorded.number
        new = Entry(
            journal.row.id,
            key,
            call.name,
            masked,
            exact,
            text,
            number,
            same=same,
            conversation=conversation,
            shape=shape,
        )
        if recorded is None:
            return new, False
        renamed = bool(same) and (recorded.name, recorded.same) == (call.name, same)  # one of its parameters
        if recorded.digest == masked or recorded.exact == exact or renamed or self._has_new_defaults(recorded, call):
            has_changed = recorded.same != same if recorded.same else recorded.exact != exact
            if recorded.state != "ended":
                recorded = recorded._replace(exact=exact, same=same, shape=shape, shown=text)
            return recorded, has_changed
        # One that is being tried afresh may differ. So may one that never began, and that the replay did not come to.
        if recorded.state == "new" and (recorded.attempts or not self._order.replaying):
            self.gate.withdraw_requests(key)
            return new._replace(attempts=recorded.attempts, requests=recorded.requests), False
        if echoes.differs_by_wiping(recorded, call.name, shown, self.masks):
            return recorded, False
        self._misfit(difference(recorded.shown, f"it now calls {text}"))

    def _has_new_defaults(self, recorded: Entry, call: Call) -> bool:
        """Whether it is the recorded send, to a handler that has gained last parameters with defaults since."""
        if recorded.name != call.name or call.function is None or not is_to_agent(call):
            return False
        params = call.function.params[-len(call.arguments) :]
        lists = without_last_defaults(params, list(call.arguments))
        return any(Shown(call.name, params, args, self.masks).digests.same == recorded.same for args in lists)

    def _recorded(self, entry: Entry, call: Call) -> Outcome:
        if entry.outcome is None:
            return Outcome(self.gate.outside.perform(call))
        return self._read_outcome(echoes.from_journal(entry.outcome, self.masks), entry, call)

    def _read_outcome(self, stored: str, entry: Entry, call: Call) -> Outcome:
        try:
            if self._bridge:
                return self._bridge.inward(stored, call)
            return outcomes.load(stored, call.result, call.error, call.meter)
        except Unreadable as why:
            self._misfit(difference(entry.shown or entry.name, f"its outcome cannot be read: {why}"))

    def _note_handed_back(self, entry: Entry, call: Call, outcome: Outcome) -> None:
        """After a call in doubt, steps that change nothing are tried afresh with it, so an operator's answer counts."""
        is_retried_too = self._follows_doubt and call.is_harmless and not entry.call_key and call.capability != STORE
        is_retried_too = is_retried_too and not entry.is_signal
        self._follows_doubt = is_retried_too or entry.doubt == FILED
        is_reask = call.meter is not None and bool(self._ended_by) and entry.digest == self._last_digest
        unusable = call.meter is not None and outcome.problem is None and not call.meter.answer(outcome.value)[0]
        unusable |= call.name == WAIT_FOR and not outcome.value  # its time ran out
        self._last_failed = outcome.problem is not None or unusable or is_reask or self._follows_doubt
        self._last_digest = entry.digest
        if is_reask or is_retried_too:
            self._ended_by.append(entry.key)
        else:
            self._ended_by = [entry.key] if self._last_failed or call.meter else []

    def set_limit(self, ms: int, action: Callable[[], None], patient: bool) -> Deadline:
        key, task = self.next_key("deadline"), current()

        def fire() -> None:
            self._ended_by = [*self._ended_by, key] if self._follows_doubt else [key]
            self._last_failed, self._last_digest = True, ""
            self.gate.unseen.time_out(task)
            action()

        return Deadline(self.gate, self._order, self.deadlines, key, ms, fire, patient)


def _step_key(task: Task, kind: str, position: int) -> str:
    path = ".".join(map(str, task.path)) if task.parent else ""
    return f"{path}/{kind}{position}"


def difference(recorded: str, now: str) -> str:
    return f"The journal has {recorded}, and {now}"
