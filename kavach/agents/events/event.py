"""One run of one event: the effect handler of its tasks, and the keeper of their deadlines.

A replay is no separate mode. The handler runs from its first line, and each step looks its key up in the journal: a
recorded outcome is handed back in its turn, and a step without one goes to the gate.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from kavach.agents.audit.entries import call_fields
from kavach.agents.context import AGENT_WORK, is_declared
from kavach.agents.events.deadlines import Deadline
from kavach.agents.gate.doubt import CALL_KEY, STORE, TOOL
from kavach.agents.gate.gated_call import GatedCall
from kavach.agents.gate.limits import load_totals
from kavach.agents.gate.rules import ToolRequest
from kavach.agents.journal import outcomes
from kavach.agents.journal.journal import MOST_STRIKES, Journal
from kavach.agents.journal.outcomes import Outcome, Unreadable
from kavach.agents.journal.replay_order import ReplayOrder
from kavach.agents.masking import ErrorMasks, Masks, Shown
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import ApprovalRow, Entry, Remove, clear_journal, forget_event
from kavach.agents.watch import Step
from kavach.agents.wording import one_line
from kavach.check.symbols import Function
from kavach.interp.effects import Call, Handler, Tokens, refuse
from kavach.interp.errors import Cancelled, Exit, Failure, Panic
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import Line, Task, current, detach
from kavach.interp.values import ErrorValue, Record, Value

if TYPE_CHECKING:
    from kavach.agents.instance import Instance

_FREE = ("Time", "Log", CALL_KEY, STORE, TOOL)  # need no permission
_LONGEST_STORED_ARGUMENT = 300


class Ending(NamedTuple):
    """How a run of an event ended, as its senders see it."""

    outcome: Outcome
    in_doubt: bool = False  # some effect of it may have happened unseen, or may yet
    unfinished: bool = False
    panic: Panic | None = None  # a sender in Kavach sees only the failure in `outcome`


class Event:
    """It can do no more to files than the task that makes it: its sender, or after a restart its agent's starter."""

    def __init__(
        self, agent: Instance, handler: Function, journal: Journal, parameters: list[Value], args: list[Value]
    ) -> None:
        self.agent = agent
        self.journal = journal
        self.id = f"{agent.name}-{journal.row.id}"
        self.parameters = parameters
        self.named_arguments = {param.name: value for param, value in zip(handler.params[1:], args, strict=True)}
        self.calls: dict[str, GatedCall] = {}
        self.deadlines: set[Deadline] = set()
        self.ending: Ending | None = None
        self.steps = 0  # replayed ones too
        self.is_resting = False
        self.was_parked = False  # its last run did all that follows from what it recorded
        self.is_accepted = False  # its row is as safe as its agent's journal can make it
        self.live: Callable[[str, str], None] | None = None
        self.masks = Masks(current_machine().local(Masks))
        self.masks.learn([*agent.declared.params, *handler.params[1:]], [*parameters, *args])
        own = load_totals(agent.rules.limits, agent.storage, journal.writes, journal.row.id, journal.is_new)
        self.totals = ChainMap(own, agent.totals) if own else agent.totals
        self._handler = handler
        self._outside = current().handler
        agent.storage.saw(max([journal.row.began, *[entry.at for entry in journal.unclaimed.values()]]))
        self._guarded: Handler | None = None
        self._watchers = Line()
        self._followers: list[Callable[[bool], None]] = []
        self._halted: str | None = None
        self._ended_by: list[str] = []  # the failure, or the run of one ask's requests, that was handed back last
        self._last_digest = ""
        self._last_failed = False
        self._root = detach(lambda: self._live([*parameters, *args]), self, agent.model, handler.span)
        self._root.on_end = self._on_end

    def nest_in(self, trace: object) -> None:
        """Sets the `trace` of its tasks, before the first has its turn."""
        self._root.trace = trace

    @property
    def is_idle(self) -> bool:
        return self._root.done or self.is_resting

    @property
    def waits_for_person(self) -> bool:
        return self.is_resting and any(gated.call.capability != "Clock" for gated in self.calls.values())

    @property
    def has_caught_up(self) -> bool:
        """Whether this program has replayed all that earlier runs recorded, and found it to be its own."""
        is_over = self.ending is not None and not self.ending.unfinished
        return is_over or (self.is_accepted and not self.order.replaying and self._halted is None)

    @property
    def resumes(self) -> bool:
        root = self._root
        return self.agent.storage.is_durable and (root.cancelled or root.scheduler.ending is not None)

    def follow(self, rest: Callable[[bool], None]) -> None:
        """Waits for the end, and tells `rest` each time that the event begins or ceases to rest."""
        self._followers.append(rest)
        try:
            rest(self.is_resting)
            self.wait()
        finally:
            self._followers.remove(rest)

    def set_resting(self, resting: bool) -> None:
        if resting != self.is_resting:
            self.is_resting = resting
            for follower in self._followers:
                follower(resting)

    def wait(self, or_rest: bool = False) -> None:
        """Until the run has ended, or with `or_rest` waits only for people and timers."""
        while not self._root.done and not (or_rest and self.is_resting):
            current().suspend(self._watchers, or_rest)

    def halt(self, why: str) -> None:
        """Stops the event, and keeps it."""
        self._halted = self._halted or why
        self.suspend()

    def suspend(self) -> None:
        """Stops it as the end of the run would, so that a later run can take it up."""
        self._root.cancel()
        for gated in self.calls.values():
            gated.caller.interrupt(Cancelled())  # even one that is cleaning up

    def _stop(self, why: str) -> NoReturn:
        self.halt(why)
        raise Cancelled

    # The steps

    def perform(self, call: Call) -> Value:
        capability = call.capability
        if capability not in _FREE and call.name != "Console.print" and not self.agent.may(call):
            self._forbid(call)
        if capability in ("Time", "Random"):
            return self._read(call)
        if capability in ("Console", "Log") and call.method != "prompt":
            return self._say(call)
        return self._outside.perform(call) if capability == CALL_KEY else self._call(call)

    @property
    def is_repeating(self) -> bool:
        """Whether an earlier run got further than this."""
        return self.order.replaying and (self.was_parked or self.order.has_more or bool(self.journal.unclaimed))

    def _forbid(self, call: Call) -> NoReturn:
        name = self.agent.name
        reason = f"agent `{name}` may not use `{call.name if is_declared(call) else call.capability}`"
        if call.capability == AGENT_WORK:
            reason = f"a handler of `{name}` may not start an agent or send to one"
        if not self.is_repeating:
            self.report(
                f"{self.id}-{self.journal.next_number()}",
                call,
                Shown.of(call, self.masks),
                f"refused: {reason}",
                "not run",
            )
        refuse(call, reason)

    def run_outside(self, call: Call) -> Value:
        """Runs a call that the gate has let through."""
        if call.capability.partition(".")[0] != "Fs":
            return self._outside.perform(call)
        if self.agent.guard_files is None:
            refuse(call, "this run gives agents no access to files")
        self._guarded = self._guarded or self.agent.guard_files(self._outside)
        return self._guarded.perform(call)

    def report(
        self,
        id: str,
        call: Call,
        shown: Shown,
        verdict: str,
        result: Outcome | str,
        used: Tokens | None = None,
        replacing: int | None = None,
        began: int | None = None,
    ) -> None:
        agent = self.agent
        for watcher in agent.context.watchers:
            now = agent.storage.now()
            watcher.called(self, Step(id, call, shown, verdict, result, used, began or now, now))
        if agent.audit:
            agent.audit.record(call_fields(self, id, call, shown, verdict, result, used), replacing)
        elif verdict.startswith("would") or (agent.deployment.dry_run and verdict.startswith("refused")):
            prefix = "[dry run] " if agent.deployment.dry_run else f"{agent.name}: "
            current_machine().console.write_error(one_line(f"{prefix}{shown.text(200)} -> {verdict}") + "\n")

    def _say(self, call: Call) -> Value:
        if self.is_repeating and (call.capability == "Log" or call.method in ("print", "write")):
            return None
        if self.journal.writes:
            try:
                self.journal.writes.flush(
                    self.journal.written
                )  # so nothing is said of an outcome that a crash could lose
            except StoreError as error:
                self._stop(str(error))
        return self._outside.perform(call)

    def next_key(self, kind: str) -> str:
        """Each kind of step counts apart, so that adding a clock read moves no call."""
        task = current()
        self.steps += 1
        position = task.steps[kind] = task.steps.get(kind, 0) + 1
        return f"{'.'.join(map(str, task.path))}/{kind}{position}"

    def _read(self, call: Call) -> Value:
        """The clock and chance answer at once, so their order among other tasks' steps does not matter."""
        journal, shown = self.journal, Shown.of(call, self.masks)
        key, digest = self.next_key("read"), shown.digests.exact if journal.writes else ""
        entry = journal.unclaimed.pop(key, None)
        is_stopwatch = call.name == "Time.monotonic_ms" and self.agent.storage.is_durable
        if entry is not None and entry.exact == digest:
            return self._recorded(entry, call).result()
        # The run's own stopwatch starts from 0 again after a restart, and the agent's time does not.
        outcome = Outcome(self.agent.storage.now() if is_stopwatch else self._outside.perform(call))
        number = journal.next_number() if call.capability == "Random" else 0
        with self.agent.storage.together():
            if journal.writes:
                stored = outcomes.save(outcome)
                new = Entry(journal.row.id, key, call.name, digest, digest, "", number, "ended", outcome=stored)
                new = new._replace(at=self.agent.storage.now())
                if entry is None:
                    journal.put(new)
                else:  # if this program proves to be the wrong one, the right one needs what it read
                    self.order.after_replay(key, partial(journal.put, new))
            if number:
                self.report(f"{self.id}-{number}", call, shown, "allowed", outcome)
        return outcome.value

    def _call(self, call: Call) -> Value:
        task, line, shown = current(), Line(), Shown.of(call, self.masks)
        task.stop_if_cancelled()
        entry = self._claim(self.next_key("call"), call, shown)
        if isinstance(call.detail, ToolRequest) and call.detail.announce:
            call.detail.announce(f"{self.id}-{entry.number}")
        gated = self.calls[entry.key] = GatedCall(self, call, shown, entry)
        self.set_resting(False)
        self.order.expect(entry.key, task.wake, None if entry.state == "ended" else gated.start)
        try:
            task.suspend(line)
        except BaseException:
            self.order.forget(entry.key)
            gated.abandon(self.resumes)
            raise
        finally:
            del self.calls[entry.key]
        outcome = gated.outcome or self._recorded(entry, call)
        self._note_handed_back(entry, call, outcome)
        return outcome.result()

    def rest_current_call(self, resting: bool) -> None:
        """For the code of a call that waits for another event, which may wait for a person."""
        next(gated for gated in self.calls.values() if gated.task is current()).rest(resting)

    def _claim(self, key: str, call: Call, shown: Shown) -> Entry:
        journal = self.journal
        masked, exact = shown.digests if journal.writes else ("", "")
        text = shown.text(_LONGEST_STORED_ARGUMENT)
        recorded = journal.unclaimed.pop(key, None)
        if recorded is None:
            return Entry(journal.row.id, key, call.name, masked, exact, text, journal.next_number())
        if recorded.digest == masked or recorded.exact == exact:
            return recorded
        if recorded.state == "new" and recorded.attempts:  # it is being tried afresh, so it may differ
            self.withdraw_requests(key)
            return recorded._replace(name=call.name, digest=masked, exact=exact, shown=text)
        self._stop(_changed(recorded.shown, f"it now calls {text}"))

    def withdraw_requests(self, key: str) -> bool:
        """Those that an earlier run made for this call. Says whether there were any."""
        found = [self.journal.requests.pop(each) for each in list(self.journal.requests) if each[0] == key]
        if found:
            self.agent.storage.requests.write(*[Remove(ApprovalRow, "id", request.id) for request in found])
        return bool(found)

    def _recorded(self, entry: Entry, call: Call) -> Outcome:
        if entry.outcome is None:
            return Outcome(self._outside.perform(call))
        try:
            return outcomes.load(entry.outcome, call.result, call.error, call.meter)
        except Unreadable as why:
            self._stop(_changed(entry.shown or entry.name, f"its outcome cannot be read: {why}"))

    def _note_handed_back(self, entry: Entry, call: Call, outcome: Outcome) -> None:
        is_reask = call.meter is not None and bool(self._ended_by) and entry.digest == self._last_digest
        unusable = call.meter is not None and outcome.problem is None and not call.meter.answer(outcome.value)[0]
        self._last_failed = outcome.problem is not None or unusable or is_reask
        self._last_digest = entry.digest
        if is_reask:
            self._ended_by.append(entry.key)
        else:
            self._ended_by = [entry.key] if self._last_failed or call.meter else []

    def set_limit(self, ms: int, action: Callable[[], None], patient: bool) -> Deadline:
        key = self.next_key("deadline")

        def fire() -> None:
            self._ended_by, self._last_failed, self._last_digest = [key], True, ""
            action()

        return Deadline(self, key, ms, fire, patient)

    # The run

    def _live(self, values: list[Value]) -> None:
        root, machine = current(), current_machine()
        outcome = Outcome()
        try:
            begun = [] if self.journal.row.ended_by else self.journal.begun()  # a fresh try may go another way
            self.journal.begin()
            self.agent.storage.events.sync()
            recorded = None if self.journal.is_new else self.journal.recorded_order()
            self.order: ReplayOrder = ReplayOrder(root.scheduler, self, recorded, begun, self._astray, self._rest)
            root.group, self.is_accepted = self, True
            outcome = Outcome(machine.evaluate(machine.program.bodies[self._handler], *values))
        except (Failure, Panic) as problem:
            outcome = Outcome(problem=problem)
        except StoreError as error:
            self._halted = str(error)
        except BaseException as why:
            if self._halted is None:
                if isinstance(root.scheduler.ending or why, Cancelled | Exit):  # a fault of ours counts as a crash
                    self.journal.suspend()
                raise
        started, root.group = root.group is not None, None
        if started and not isinstance(outcome.problem, Panic) and (key := self.order.first_unasked):
            self._halted = self._halted or _changed(self.journal.unclaimed[key].shown, "it now ends without that call")
        self.ending = ending = root.shielded(lambda: self._conclude(outcome, started))
        self.agent.ended(self)
        is_unheard = self.agent.has_started and not self._followers and not isinstance(outcome.problem, Panic)
        if is_unheard and isinstance(unheard := ending.outcome.problem, Failure):
            words = root.shielded(lambda: Shown("", [], [], self.masks).result(unheard.error))
            machine.console.write_error(f"error in a task nobody waited for: {words} (event {self.id})\n")

    def _astray(self, key: str) -> None:
        if self._root.group is self:
            entry = self.journal.unclaimed[key]
            self.halt(_changed(entry.shown or f"a {entry.name}", "it no longer gets there"))

    def _rest(self, resting: bool) -> None:
        if not resting:
            self.set_resting(False)
        elif self._root.group is self and not self._root.cancelled:
            self.set_resting(True)
            self.journal.set_resting(True)
            self._wake_watchers(only_for_rest=True)

    def _on_end(self, root: Task) -> None:
        """Also undoes the references back to the event, so that it is freed without the cycle collector."""
        self._wake_watchers()
        root.handler = self._outside
        if self.is_accepted:
            self.order.close()

    def _wake_watchers(self, only_for_rest: bool = False) -> None:
        for task in [task for task, or_rest in self._watchers.items() if or_rest or not only_for_rest]:
            task.wake()

    def _conclude(self, outcome: Outcome, started: bool) -> Ending:
        journal, console = self.journal, current_machine().console
        in_doubt = any(journal.doubts.values())
        if outcome.problem is not None:
            current_machine().local(ErrorMasks).inherit(self.masks)
        if self._halted is not None:
            ending = self._keep_halted(self._halted, started)
        elif isinstance(outcome.problem, Panic):
            outcome.problem.mask(self.masks.hide)
            console.write_error(outcome.problem.report(callers=False) + "\n")
            state = "aside" if journal.row.strikes >= MOST_STRIKES else "unfinished"
            ended_by = " ".join(self._ended_by) if self._last_failed else ""
            journal.set_resting(False)
            journal.save(state=state, note=outcome.problem.summary, ended_by=ended_by)
            ending = Ending(failure(outcome.problem.summary), True, journal.writes is not None, outcome.problem)
        else:
            ending = Ending(outcome, in_doubt)
            self._record_end(outcome)
            for entry in [entry for doubts in journal.doubts.values() for entry in doubts.values()]:
                if not self.agent.deployment.temporary:
                    console.write_error(f"warning: event {self.id} has ended, and {entry.shown} may have happened\n")
        try:
            self.agent.storage.requests.sync()
        except StoreError as error:
            if self._halted is None:
                console.write_error(f"warning: event {self.id} has ended, but {error}\n")
        return ending

    def _keep_halted(self, why: str, started: bool) -> Ending:
        journal = self.journal
        if journal.writes is None or (self.journal.is_new and not started):
            if journal.writes:
                journal.writes.write(*forget_event(journal.row.id))
            return Ending(failure(f"event {self.id} was {'stopped' if started else 'not accepted'}: {why}"), started)
        journal.suspend(why)
        return Ending(failure(f"event {self.id} was stopped, and is kept: {why}"), True, True)

    def _record_end(self, outcome: Outcome) -> None:
        journal, writes = self.journal, self.journal.writes
        if writes is None:
            return
        if journal.row.once is None:
            writes.write(*forget_event(journal.row.id))
            return
        try:
            result = outcomes.save(outcome)
        except Unreadable as why:
            result = outcomes.save(failure(f"event {self.id} has ended, but {why}"))
        now = self.agent.storage.now()
        with writes.together():
            if outcome.problem is None:
                writes.write(*clear_journal(journal.row.id))
                journal.save(state="done", ended=now, result=result, arguments="{}", parameters="{}")
            else:
                by_a_call = self._last_failed or _is_ai_error(outcome.problem)
                ended_by = " ".join(self._ended_by) if by_a_call else ""
                journal.save(state="failed", strikes=0, ended=now, result=result, ended_by=ended_by)


def _is_ai_error(problem: Failure | Panic) -> bool:
    value = problem.value if isinstance(problem, Failure) else None
    return isinstance(value, Record) and value.variant.owner.qualified == "std.ai.AiError"


def failure(message: str) -> Outcome:
    return Outcome(problem=Failure(ErrorValue(message)))


def _changed(recorded: str, now: str) -> str:
    advice = "Run the program as it was to finish the event, or drop it with `kavach events drop`"
    return f"the program has changed. The journal has {recorded}, and {now}. {advice}"
