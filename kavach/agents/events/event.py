"""One run of one event: how it begins, rests and ends. `steps.py` has what its handler does in between."""

import os
from collections.abc import Callable
from functools import lru_cache

from kavach.agents.ending import Ending, EndingKind, ended, failure, not_accepted, panicked, stopped, stopped_and_kept
from kavach.agents.events.bridge import Bridge, Code
from kavach.agents.events.feed import Feed
from kavach.agents.events.steps import Steps, difference
from kavach.agents.events.turns import TurnTaker
from kavach.agents.gate.gate import Gate, Resources
from kavach.agents.journal import echoes, outcomes
from kavach.agents.journal.journal import Journal
from kavach.agents.journal.outcomes import Outcome, Unreadable, is_secret
from kavach.agents.journal.replay_order import ReplayOrder
from kavach.agents.journal.sources import drop_if_unneeded
from kavach.agents.masking import ErrorMasks
from kavach.agents.started import Activity
from kavach.agents.stores import StoreError
from kavach.agents.stores.cases import as_request, key_row, let_go
from kavach.agents.stores.rows import Case, EventRow, clear_journal, forget_event
from kavach.agents.stores.signals import Withdraw
from kavach.agents.stores.write_queue import WriteQueue
from kavach.agents.subjects import subjects_of
from kavach.agents.wait import WaitKind
from kavach.agents.watch import EventRun
from kavach.check.symbols import Function
from kavach.interp.errors import Cancelled, Exit, Failure, Panic
from kavach.interp.machine import current_machine
from kavach.interp.running import task_folder
from kavach.interp.tasks.tasks import Line, Live, Task, current, detach
from kavach.interp.values import Record, Value


class Event(Steps):
    """One run of a handler. It replays the journal, and sends each new call to the gate.

    It begins at the next turn, in a task of its own.
    """

    _is_watched = True

    def __init__(
        self,
        resources: Resources,
        handler: Function,
        journal: Journal,
        parameters: list[Value],
        args: list[Value],
        choose: Callable[[], Code] | None = None,
    ) -> None:
        """`choose` gives the code to run, if that may not be `handler`'s. It may wait, and raise `Unreadable`."""
        super().__init__(resources, journal)
        agent, storage, id, masks = self._agent, self._storage, self.id, self.masks
        self.ending: Ending | None = None
        self.on_end: Callable[[Event], None] | None = None  # is called in its task, once it has an ending
        self.on_rest: Callable[[Event, bool], None] | None = None  # hears that it rests, and whether that is new
        self.is_resting = False
        self.is_queued = False  # it waits for its turn, so its handler has not begun
        self._has_begun = False
        self.is_accepted = False  # its row is as safe as its agent's journal can make it
        self.live: Live | None = None
        masks.learn_rotating(agent.declared.params, parameters)
        masks.learn_arguments(handler.params[1:], args)
        self._handler, self._parameters, self._args, self._choose = handler, parameters, args, choose
        journal.row, folder = _placed(journal.row, agent.deployment.root)
        waits = {} if journal.is_new else {f"{id}-{number}": since for number, since in journal.waits().items()}
        where = storage.is_durable, waits, storage.shared, storage.attempt, storage.now
        run = EventRun(id, agent, journal.row, args, masks, journal.is_new, *where)
        if agent.declared.handlers.get(handler.name) is not handler:
            resources = resources._replace(agent=agent.with_handler(handler))
        self.gate = gate = Gate(resources, journal, run, folder)
        gate.watchers = gate.watchers if self._is_watched else []
        storage.saw(max([journal.row.began, *[entry.at for entry in journal.unclaimed.values()]]))
        self._turn = TurnTaker(gate)
        self._feed: Feed | None = None
        self._waiting = Line()  # each task brings the test that ends its wait
        self._halted: str | None = None
        self._root = detach(self._live, self, agent.model, handler.span)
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
    def has_waits(self) -> bool:
        """Whether it waits for a call, or for its turn."""
        return self.is_queued or bool(self.calls)

    @property
    def activity(self) -> Activity:
        if self.is_queued:
            return Activity.WAITING
        if not self.is_resting or not self.calls:
            return Activity.RUNNING
        waits = [gated.step.wait for gated in self.calls.values()]
        return Activity.SLEEPING if all(wait and wait.kind is WaitKind.TIMER for wait in waits) else Activity.WAITING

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

    def ask_again(self) -> None:
        for task, until in list(self._waiting.items()):
            if self._root.done or until():
                task.wake()

    def halt(self, why: str) -> None:
        self._halted = self._halted or why
        self.suspend()

    def _diverge(self, why: str) -> None:
        self.halt(changed(why))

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

    # The run

    def _live(self) -> None:
        root, machine, journal = current(), current_machine(), self.journal
        outcome = Outcome()
        for watcher in () if journal.is_new else self.gate.watchers:
            watcher.resumed(self.gate.run, self.was_parked)
        try:
            begun = [] if journal.row.ended_by else journal.begun()  # a fresh try may go another way
            with self._storage.together():
                journal.begin()
                self._turn.join(self._handler, is_of_another_version=self._choose is not None)
            if self.gate.histories:
                self.gate.histories.begin()
            if journal.is_new and self._storage.is_stored:
                self._storage.requests.write(*subjects_of(self._agent, journal.row, self._args))
            if journal.requests:
                self.gate.keep_denials(journal.unclaimed.values())
            self._storage.events.sync()
            code = self._code_unless_halted()
            root.group, self.is_accepted = self, True
            if code is not None and self._turn.take(self._queue):
                self.was_parked = False  # if it was, that was before its first line
            recorded = None if journal.is_new else journal.recorded_order()
            self._order = ReplayOrder(root.scheduler, self, recorded, begun, self._astray, self._rest)
            self._has_begun = True
            if code is not None:
                outcome = Outcome(machine.evaluate(code.body, *code.parameters, *code.args))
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
        if self._has_begun and self._halted is None and not isinstance(outcome.problem, Panic):
            unasked = self._unasked(self._order.first_unasked, "it now ends without that call")
            self._halted = unasked and changed(unasked)
        self.ending = ending = root.shielded(lambda: self._conclude(outcome))
        for watcher in self.gate.watchers:
            watcher.ended(self.gate.run, ending, self._storage.now())
        if self.on_end:
            self.on_end(self)

    def _queue(self, is_queued: bool) -> None:
        self.is_queued = is_queued
        for watcher in self.gate.watchers:
            watcher.queued(self.gate.run, is_queued)
        self._rest(is_queued)
        self.journal.set_resting(is_queued)

    def _code_unless_halted(self) -> Code | None:
        """An event that the running version takes up is that version's from then on."""
        try:
            code = self._take_code()
        except Unreadable as why:
            self._halted = changed(why)
            return None
        if self._choose and (before := self.journal.row.program) != code.version:
            self.journal.save(program=code.version)
            self._leave_version(before)
        self._choose = None
        return code

    def _take_code(self) -> Code:
        if self._choose is None:
            body = current_machine().program.bodies[self._handler]
            return Code(self._agent.version, body, self._parameters, self._args)
        code = self._choose()
        if bridge := code.bridge:
            self._bridge = bridge
            self.masks.learn_rotating(bridge.declared.params, code.parameters)
            self.masks.learn_arguments(bridge.handler.params[1:], code.args)
        return code

    def _leave_version(self, version: str) -> None:
        """In a cluster another process may be running it, so there the workers drop sources."""
        if version and self._storage.shared is None:
            drop_if_unneeded(self._storage.events, version)

    def _unasked(self, key: str | None, now: str) -> str | None:
        """Words for a recorded step that the handler has not come to, if there is one."""
        entry = self.journal.unclaimed[key] if key else None
        return entry and difference(entry.shown or f"a {entry.name}", now)

    def _astray(self, key: str) -> None:
        if self._root.group is self and (why := self._unasked(key, "it no longer gets there")):
            self._diverge(why)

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
        if self._has_begun:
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
            ended_by = self._to_try_afresh() if self._last_failed else ""
            journal.set_resting(False)
            journal.save(state=state, note=panic.summary, ended_by=ended_by)
            ending = panicked(panic, is_kept=journal.writes is not None)
        else:
            ending = ended(outcome, bool(doubts), journal.effects)
            self._record_end(outcome)
            if self._bridge:
                ending = self._for_senders(ending, self._bridge)
                self._leave_version(journal.row.program)
            for case in [] if self._agent.deployment.temporary else doubts:
                how = f": `kavach approvals{self._agent.deployment.program}` shows it" * self._storage.is_stored
                console.write_error(f"warning: event {self.id} has ended, and {case.shown} may have happened{how}\n")
        if not (ending.is_kept and self._storage.is_durable):
            self._give_up_places()
        try:
            self._storage.requests.sync()
            if ending.is_kept:
                self.gate.cases.leave_behind(journal.row, self._storage.now())
        except StoreError as error:
            if self._halted is None and self._has_used_state and self._storage.states.has_uncommitted:
                why = f"event {self.id} gives no result, since a change of state may yet be lost: {error}"
                return stopped(why, ending.is_kept)
            if self._halted is None:
                console.write_error(f"warning: event {self.id} has ended, but {error}\n")
        return ending

    def _to_try_afresh(self) -> str:
        """The `ended_by` of its row. Its histories first store the calls that the next run may not come to."""
        if self.gate.histories:
            self.gate.histories.prepare_fresh_try(self._ended_by)
        return " ".join(self._ended_by)

    def _for_senders(self, ending: Ending, bridge: Bridge) -> Ending:
        """One whose result they cannot read is no failure, since all its effects have happened."""
        try:
            return ending._replace(outcome=bridge.for_senders(ending.outcome, self.journal.row.handler))
        except Unreadable as why:
            return stopped(f"event {self.id} has ended, but its result cannot be read: {why}", is_kept=False)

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
        if journal.writes and (self.is_accepted or journal.was_stored):
            journal.suspend(why)
            ending = stopped_and_kept(self.id, why)
            return ending if self.is_accepted else ending._replace(kind=EndingKind.NOT_ACCEPTED)
        if journal.writes:
            self._forget(journal.writes)
        if self.is_accepted:
            return stopped(f"event {self.id} was stopped: {why}", is_kept=False)
        return not_accepted(f"event {self.id} was not accepted: {why}")

    def _give_up_places(self) -> None:
        """Its turn, and any wait of an earlier run that this one has not come to. Call it in its last commit."""
        self._turn.leave()
        while self.journal.waiters:
            self._storage.events.write(Withdraw(*self.journal.waiters.popitem()))

    def _withdraw_requests(self) -> None:
        """Those of an earlier run, whose calls this one has not made."""
        for key in list(self.journal.requests):
            self.gate.withdraw_requests(key)

    def _forget(self, writes: WriteQueue) -> None:
        with writes.together():
            self._give_up_places()
            self._withdraw_requests()
            writes.write(*forget_event(self.journal.row.id))

    def _record_end(self, outcome: Outcome) -> None:
        journal, writes = self.journal, self.journal.writes
        if writes is None:
            return
        is_receipt = journal.row.awaits_resend and journal.effects and not self.gate.context.has_main_finished
        if journal.row.once is None and not is_receipt:
            self._forget(writes)
            return
        try:
            result = (self._bridge.stored if self._bridge else outcomes.save)(echoes.as_result(outcome, self.masks))
        except Unreadable as why:
            result = outcomes.save(failure(f"event {self.id} has ended, but {why}"))
        wiped = echoes.wiped_entries(writes, journal.row.id, self.masks) if outcome.problem else []
        now = self._storage.now()
        with writes.together():
            self._give_up_places()
            journal.row = journal.row._replace(effects=journal.effects, ended=now)
            if journal.row.has_lasting_key:
                writes.write(key_row(journal.row))
            if outcome.problem is None:
                self._withdraw_requests()
                writes.write(*clear_journal(journal.row.id))
                journal.save(state="done", result=result, arguments="{}", parameters="{}")
            else:
                writes.write(*wiped)
                by_a_call = self._last_failed or _is_ai_error(outcome.problem)
                ended_by = self._to_try_afresh() if by_a_call else ""
                arguments = "" if any(map(is_secret, self._handler.params[1:], self._args)) else journal.row.arguments
                journal.save(state="failed", strikes=0, result=result, ended_by=ended_by, arguments=arguments)


def _placed(row: EventRow, root: str) -> tuple[EventRow, str | None]:
    """The row with the folder where its event began; and that folder, unless it is this process's working folder.

    One inside the project is stored from there, so that it moves with the project.
    """
    here = os.getcwd()
    stored, folder = _folders(row.folder, root, here, task_folder() or here)
    return row if row.folder else row._replace(folder=stored), None if folder == here else folder


@lru_cache(maxsize=64)
def _folders(stored: str, root: str, here: str, senders: str) -> tuple[str, str]:
    """An event's folder as its row has it, and in full. With none `stored` yet, it is its sender's."""
    root = os.path.realpath(os.path.normpath(os.path.join(here, root)))
    if not stored:
        is_inside = senders == root or senders.startswith(root + os.sep)
        stored = (senders[len(root) + 1 :] or os.curdir) if is_inside else senders
    return stored, os.path.normpath(os.path.join(root, stored))


def _is_ai_error(problem: Failure | Panic) -> bool:
    value = problem.value if isinstance(problem, Failure) else None
    return isinstance(value, Record) and value.variant.owner.qualified == "std.ai.AiError"


def changed(why: object) -> str:
    """Why an event is stopped that an edit keeps from going on."""
    advice = "Run the program as it was to finish the event, or drop it with `kavach events drop`"
    return f"the program has changed. {why}. {advice}"
