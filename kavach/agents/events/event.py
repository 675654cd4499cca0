"""One run of one event: the effect handler of its tasks, and the keeper of their deadlines.

A replay is no separate mode. The handler runs from its first line, and each step looks its key up in the journal: a
recorded outcome is handed back in its turn, and a step without one goes to the gate.
"""

import os
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NoReturn

from kavach.agents.context import is_declared, is_to_agent
from kavach.agents.digests import shape_of
from kavach.agents.ending import Ending, EndingKind, ended, failure, not_accepted, panicked, stopped, stopped_and_kept
from kavach.agents.events.deadlines import Deadline
from kavach.agents.events.feed import Feed
from kavach.agents.finished_call import FinishedCall, NoOutcome, Verdict, VerdictKind
from kavach.agents.gate.gate import Gate, Resources
from kavach.agents.gate.gated_call import GatedCall
from kavach.agents.gate.rules import ToolRequest
from kavach.agents.journal import echoes, outcomes
from kavach.agents.journal.journal import Journal
from kavach.agents.journal.outcomes import Outcome, Unreadable, is_secret
from kavach.agents.journal.replay_order import ReplayOrder
from kavach.agents.journal.step import Step
from kavach.agents.keys import without_last_defaults
from kavach.agents.masking import ErrorMasks, Masks, Shown
from kavach.agents.started import Activity
from kavach.agents.stores import StoreError
from kavach.agents.stores.cases import as_request, key_row, let_go
from kavach.agents.stores.rows import FILED, OPERATOR, Case, Entry, EventRow, clear_journal, forget_event
from kavach.agents.subjects import subjects_of
from kavach.agents.wait import WaitKind
from kavach.agents.watch import EventRun
from kavach.check.built_in import AGENT_WORK, STORE, Journaled
from kavach.check.symbols import Function
from kavach.interp.effects import Call, refuse
from kavach.interp.errors import Cancelled, Exit, Failure, Panic
from kavach.interp.machine import current_machine
from kavach.interp.running import task_folder
from kavach.interp.tasks.tasks import Line, Task, current, detach
from kavach.interp.values import Record, Value

_LONGEST_STORED_ARGUMENT = 300
_real = lru_cache(maxsize=16)(os.path.realpath)


class Event:
    """One run of a handler. It replays the journal, and sends each new call to the gate.

    It begins at the next turn, in a task of its own.
    """

    def __init__(
        self, resources: Resources, handler: Function, journal: Journal, parameters: list[Value], args: list[Value]
    ) -> None:
        agent, storage = self._agent, self._storage = resources.agent, resources.storage
        self.journal = journal
        self.id = id = agent.event_id(journal.row.id)
        self.calls: dict[str, GatedCall] = {}  # that are open, by key
        self.deadlines: set[Deadline] = set()
        self.ending: Ending | None = None
        self.on_end: Callable[[Event], None] | None = None  # is called in its task, once it has an ending
        self.on_rest: Callable[[Event, bool], None] | None = None  # hears that it rests, and whether that is new
        self.steps = 0  # replayed ones too
        self.followers = 0
        self.is_resting = False
        self.was_parked = False  # its last run did all that follows from what it recorded
        self.is_accepted = False  # its row is as safe as its agent's journal can make it
        self.talking: dict[Task, str] = {}  # the conversation in which a task has the turn
        self.conversation = ""  # that it opened last
        self.live: Callable[[str, str], None] | None = None
        self.masks = masks = Masks(current_machine().local(Masks))
        masks.learn_rotating(agent.declared.params, parameters)
        masks.learn_arguments(handler.params[1:], args)
        self._args = args
        journal.row, folder = _placed(journal.row, agent.deployment.root)
        waits = {f"{id}-{number}": since for number, since in journal.waits().items()}
        where = storage.is_durable, waits, storage.shared, storage.attempt
        run = EventRun(id, agent, journal.row, args, masks, journal.is_new, *where)
        self.gate = gate = Gate(resources, journal, run, folder)
        storage.saw(max([journal.row.began, *[entry.at for entry in journal.unclaimed.values()]]))
        self._handler = handler
        self._feed: Feed | None = None
        self._waiting = Line()  # each task brings the test that ends its wait
        self._halted: str | None = None
        self._ended_by: list[str] = []  # the failure, or the run of one ask's requests, that was handed back last
        self._last_digest = ""
        self._last_failed = self._follows_doubt = False
        self._root = detach(lambda: self._live([*parameters, *args]), self, agent.model, handler.span)
        self._root.on_end = self._on_end
        if folder:
            self._root.folder = folder
        for watcher in gate.watchers:
            watcher.began(run)
        self._root.trace = run.trace

    @property
    def is_idle(self) -> bool:
        return self._root.done or self.is_resting

    @property
    def activity(self) -> Activity:
        if not self.is_resting or not self.calls:
            return Activity.RUNNING
        waits = [gated.step.wait for gated in self.calls.values()]
        return Activity.SLEEPING if all(wait and wait.kind is WaitKind.TIMER for wait in waits) else Activity.WAITING

    @property
    def has_caught_up(self) -> bool:
        """Whether this program has replayed all that earlier runs recorded, and found it to be its own."""
        is_over = self.ending is not None and not self.ending.is_kept
        return is_over or (self.is_accepted and not self._order.replaying and self._halted is None)

    @property
    def resumes(self) -> bool:
        root = self._root
        return self._storage.is_durable and (root.cancelled or root.scheduler.ending is not None)

    def feed(self) -> Feed:
        """From here on, the event's models are asked to stream."""
        if self._feed is None:
            self._feed = Feed(self.masks)
            self.gate.watchers, self.live = [*self.gate.watchers, self._feed], self._feed.hear
        return self._feed

    def wait(self, until: Callable[[], object] = lambda: False) -> None:
        """Until the run has ended, or `until` holds. That is asked now, and when the event begins or ceases to rest."""
        while not self._root.done and not until():
            current().suspend(self._waiting, until)

    def settle(self) -> None:
        """Waits until the run has ended, or waits only for people and timers."""
        self.wait(lambda: self.is_resting)

    def follow(self, until: Callable[[], object]) -> None:
        """Like `wait`, for someone who passes the ending on."""
        self.followers += 1
        try:
            self.wait(until)
        finally:
            self.followers -= 1

    def ask_again(self) -> None:
        for task, until in list(self._waiting.items()):
            if self._root.done or until():
                task.wake()

    def halt(self, why: str) -> None:
        """Stops the event, and keeps it."""
        self._halted = self._halted or why
        self.suspend()

    def suspend(self) -> None:
        """Stops it as the end of the run would, so that a later run can take it up."""
        self._root.cancel()
        for gated in self.calls.values():
            gated.step.caller.interrupt(Cancelled())  # even one that is cleaning up

    def gave_way(self) -> None:
        """A process that is stopping does not wait for computing that a later run can do again."""
        if self.gate.context.is_closing and self._storage.is_durable:
            under_way = [gated for gated in self.calls.values() if gated.task is not None]
            if all(gated.step.wait and gated.survives_a_stop for gated in under_way):
                self._rest(True)

    def _stop(self, why: str) -> NoReturn:
        self.halt(why)
        raise Cancelled

    # The steps

    def perform(self, call: Call) -> Value:
        traits = call.traits
        if traits.needs_permission and not self._agent.may(call):
            self._forbid(call)
        if traits.journaled is Journaled.READ:
            return self._read(call)
        if traits.journaled is Journaled.QUIET and self.is_repeating:
            return None
        return self._say(call) if traits.journaled in (Journaled.QUIET, Journaled.NEVER) else self._call(call)

    @property
    def is_repeating(self) -> bool:
        """Whether an earlier run got further than this."""
        return self._order.replaying and (self.was_parked or self._order.has_more or bool(self.journal.unclaimed))

    def _forbid(self, call: Call) -> NoReturn:
        name = self._agent.name
        reason = f"agent `{name}` may not use `{call.name if is_declared(call) else call.capability}`"
        if call.capability == AGENT_WORK:
            reason = f"a handler of `{name}` may not start an agent or send to one"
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
        task, line, shown, order = current(), Line(), Shown.of(call, self.masks), self._order
        task.stop_if_cancelled()
        can_be_in_doubt = is_declared(call) or not call.is_harmless
        entry, has_changed = self._claim(self.next_key("call"), call, shown, can_be_in_doubt)
        id, joins = f"{self.id}-{entry.number}", self.gate.joins_by_key(call)
        if isinstance(call.detail, ToolRequest) and call.detail.announce:
            call.detail.announce(id)
        step = Step(id, call, shown, entry, task, order, joins, joins or call.is_harmless, can_be_in_doubt)
        step.was_cut_off = entry.doubt == FILED and entry.state == "started"
        gated = self.calls[entry.key] = GatedCall(self.gate, step, self.halt, has_changed)
        if call.capability == "Net":
            call.put_in_doubt = lambda: None if self.resumes else gated.put_in_doubt()
        self.gate.steps[entry.key] = step
        self.gate.has_asked_model |= call.meter is not None
        self._rest(False)
        order.expect(entry.key, task.wake, None if entry.state == "ended" else gated.start)
        try:
            task.suspend(line)
        except BaseException:
            order.forget(entry.key)
            gated.abandon(self.resumes)
            raise
        finally:
            del self.calls[entry.key], self.gate.steps[entry.key]
            self.gate.unseen.step_closed()
        if (outcome := gated.outcome) is None:
            echoes.notice(outcome := self._recorded(entry, call), self.masks)
        self._note_handed_back(step.entry, call, outcome)
        may_be_effect = outcome.problem is None or (joins and step.entry.doubt == FILED)
        if step.entry.call_key and may_be_effect and (task.parent or self.gate.has_asked_model):
            self.gate.unseen.note(self.steps, step, outcome)
        return outcome.result()

    def after_failure(self, since: int, prompt: str | None = None) -> list[str]:
        return self.gate.unseen.after_failure(current(), since, prompt)

    def before_run(self, prompt: str) -> None:
        self.gate.unseen.before_run(prompt)

    def role_still_asked(self, name: str, call: Callable[[], Call]) -> str | None:
        """For a question about a tool that the program no longer puts, as this task's next call.

        It stands if an earlier run put it here, or if it has been denied in this event or under its key.
        """
        journal, task = self.journal, current()
        recorded = journal.unclaimed.get(_step_key(task, "call", task.steps.get("call", 0) + 1))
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
        is_editable = is_declared(call) or call.capability == "Foreign"  # an edit may change its parameters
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
        if recorded.state == "new" and recorded.attempts:  # it is being tried afresh, so it may differ
            self.gate.withdraw_requests(key)
            return new._replace(attempts=recorded.attempts, requests=recorded.requests), False
        if echoes.differs_by_wiping(recorded, call.name, shown, self.masks):
            return recorded, False
        self._stop(_changed(recorded.shown, f"it now calls {text}"))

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
        try:
            return outcomes.load(echoes.from_journal(entry.outcome, self.masks), call.result, call.error, call.meter)
        except Unreadable as why:
            self._stop(_changed(entry.shown or entry.name, f"its outcome cannot be read: {why}"))

    def _note_handed_back(self, entry: Entry, call: Call, outcome: Outcome) -> None:
        """After a call in doubt, steps that change nothing are tried afresh with it, so an operator's answer counts."""
        is_retried_too = self._follows_doubt and call.is_harmless and not entry.call_key and call.capability != STORE
        self._follows_doubt = is_retried_too or entry.doubt == FILED
        is_reask = call.meter is not None and bool(self._ended_by) and entry.digest == self._last_digest
        unusable = call.meter is not None and outcome.problem is None and not call.meter.answer(outcome.value)[0]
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

    # The run

    def _live(self, values: list[Value]) -> None:
        root, machine, journal = current(), current_machine(), self.journal
        outcome = Outcome()
        try:
            begun = [] if journal.row.ended_by else journal.begun()  # a fresh try may go another way
            journal.begin()
            if journal.is_new and self._storage.is_stored:
                self._storage.requests.write(*subjects_of(self._agent, journal.row, self._args, self._storage.identity))
            if journal.requests:
                self.gate.keep_denials(journal.unclaimed.values())
            self._storage.events.sync()
            recorded = None if journal.is_new else journal.recorded_order()
            self._order: ReplayOrder = ReplayOrder(root.scheduler, self, recorded, begun, self._astray, self._rest)
            root.group, self.is_accepted = self, True
            outcome = Outcome(machine.evaluate(machine.program.bodies[self._handler], *values))
        except (Failure, Panic) as problem:
            outcome = outcomes.of_problem(problem)
        except StoreError as error:
            self._halted = str(error)
        except BaseException as why:
            if self._halted is None:
                if isinstance(root.scheduler.ending or why, Cancelled | Exit):  # a fault of ours counts as a crash
                    journal.suspend()
                raise
        root.group = None
        if self.is_accepted and not isinstance(outcome.problem, Panic) and (key := self._order.first_unasked):
            self._halted = self._halted or _changed(journal.unclaimed[key].shown, "it now ends without that call")
        self.ending = ending = root.shielded(lambda: self._conclude(outcome))
        for watcher in self.gate.watchers:
            watcher.ended(self.gate.run, ending, self._storage.now())
        if self.on_end:
            self.on_end(self)

    def _astray(self, key: str) -> None:
        if self._root.group is self:
            entry = self.journal.unclaimed[key]
            self.halt(_changed(entry.shown or f"a {entry.name}", "it no longer gets there"))

    def _rest(self, resting: bool) -> None:
        if resting and (self._root.group is not self or self._root.cancelled):
            return
        if resting and self.on_rest:
            self.on_rest(self, not self.is_resting)
        if resting != self.is_resting:
            self.is_resting = resting
            self.ask_again()
        if resting:
            self.journal.set_resting(True)

    def _on_end(self, root: Task) -> None:
        """Also undoes the references back to the event, so that it is freed without the cycle collector."""
        self.ask_again()
        root.handler = self.gate.outside
        if self.is_accepted:
            self._order.close()

    def _conclude(self, outcome: Outcome) -> Ending:
        journal, console, doubts = self.journal, current_machine().console, self._leave_doubts()
        if outcome.problem is not None:
            current_machine().local(ErrorMasks).inherit(self.masks)
        if self._halted is not None:
            ending = self._keep_halted(self._halted)
        elif isinstance(panic := outcome.problem, Panic):
            panic.mask(self.masks.hide)
            console.write_error(panic.report(callers=False) + "\n")
            state = "aside" if journal.row.is_set_aside else "unfinished"
            ended_by = " ".join(self._ended_by) if self._last_failed else ""
            journal.set_resting(False)
            journal.save(state=state, note=panic.summary, ended_by=ended_by)
            ending = panicked(panic, is_kept=journal.writes is not None)
        else:
            ending = ended(outcome, bool(doubts), journal.effects)
            self._record_end(outcome)
            for case in [] if self._agent.deployment.temporary else doubts:
                how = f": `kavach approvals{self._agent.deployment.program}` shows it" * self._storage.is_stored
                console.write_error(f"warning: event {self.id} has ended, and {case.shown} may have happened{how}\n")
        try:
            self._storage.requests.sync()
            if ending.is_kept:
                self.gate.cases.leave_behind(journal.row, self._storage.now())
        except StoreError as error:
            if self._halted is None:
                console.write_error(f"warning: event {self.id} has ended, but {error}\n")
        return ending

    def _leave_doubts(self) -> list[Case]:
        """The run is over, so what it has left in doubt is for an operator."""
        try:
            if not self.journal.is_new:
                self.gate.cases.free_reserved(self.journal.row)
            doubts = self.gate.cases.open_in(self.journal.row.id) if self.journal.cases else []
        except StoreError:  # of which the end tells
            return []
        for case in [case for case in doubts if case.quiet_until]:
            self.gate.cases.change(*let_go(case))
            for watcher in self.gate.watchers:
                watcher.asked(self.gate.run, as_request(case))
        return doubts

    def _keep_halted(self, why: str) -> Ending:
        journal = self.journal
        if journal.writes and (self.is_accepted or not journal.is_new):
            journal.suspend(why)
            ending = stopped_and_kept(self.id, why)
            return ending if self.is_accepted else ending._replace(kind=EndingKind.NOT_ACCEPTED)
        if journal.writes:
            journal.writes.write(*forget_event(journal.row.id))
        if self.is_accepted:
            return stopped(f"event {self.id} was stopped: {why}", is_kept=False)
        return not_accepted(f"event {self.id} was not accepted: {why}")

    def _record_end(self, outcome: Outcome) -> None:
        journal, writes = self.journal, self.journal.writes
        if writes is None:
            return
        is_receipt = journal.row.awaits_resend and journal.effects and not self.gate.context.has_main_finished
        if journal.row.once is None and not is_receipt:
            writes.write(*forget_event(journal.row.id))
            return
        try:
            result = outcomes.save(echoes.as_result(outcome, self.masks))
        except Unreadable as why:
            result = outcomes.save(failure(f"event {self.id} has ended, but {why}"))
        wiped = echoes.wiped_entries(writes, journal.row.id, self.masks) if outcome.problem else []
        now = self._storage.now()
        with writes.together():
            journal.row = journal.row._replace(effects=journal.effects, ended=now)
            if journal.row.given_key:
                writes.write(key_row(journal.row))
            if outcome.problem is None:
                writes.write(*clear_journal(journal.row.id))
                journal.save(state="done", result=result, arguments="{}", parameters="{}")
            else:
                writes.write(*wiped)
                by_a_call = self._last_failed or _is_ai_error(outcome.problem)
                ended_by = " ".join(self._ended_by) if by_a_call else ""
                arguments = "" if any(map(is_secret, self._handler.params[1:], self._args)) else journal.row.arguments
                journal.save(state="failed", strikes=0, result=result, ended_by=ended_by, arguments=arguments)


def _step_key(task: Task, kind: str, position: int) -> str:
    return f"{'.'.join(map(str, task.path))}/{kind}{position}"


def _placed(row: EventRow, root: str) -> tuple[EventRow, str | None]:
    """The row with the folder where its event began; and that folder, unless it is this process's working folder.

    One inside the project is stored from there, so that it moves with the project.
    """
    here, root = os.getcwd(), _real(os.path.abspath(root))
    if not row.folder:
        folder = task_folder() or here
        is_inside = folder == root or folder.startswith(root + os.sep)
        row = row._replace(folder=(folder[len(root) + 1 :] or os.curdir) if is_inside else folder)
    folder = os.path.normpath(os.path.join(root, row.folder))
    return row, None if folder == here else folder


def _is_ai_error(problem: Failure | Panic) -> bool:
    value = problem.value if isinstance(problem, Failure) else None
    return isinstance(value, Record) and value.variant.owner.qualified == "std.ai.AiError"


def _changed(recorded: str, now: str) -> str:
    advice = "Run the program as it was to finish the event, or drop it with `kavach events drop`"
    return f"the program has changed. The journal has {recorded}, and {now}. {advice}"
