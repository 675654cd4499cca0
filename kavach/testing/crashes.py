"""Finds what a crash would do to the agents of a test.

After a crash a store holds every commit up to some point, and none after it. So the test runs with its commits
noted in order, and each point in that list is one crash: the agents start again on stores that hold just those
commits, and the real recovery takes up their events. No effect runs a second time. A call that gets through the
gate is given the outcome that it had in the test, and is reported if it had begun before the cut.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from io import StringIO
from typing import NamedTuple

from kavach.agents.config import AgentConfig
from kavach.agents.context import AgentContext
from kavach.agents.ending import Ending
from kavach.agents.finished_call import FinishedCall
from kavach.agents.journal import outcomes
from kavach.agents.journal.outcomes import Outcome
from kavach.agents.journal.step import Step
from kavach.agents.started import Started
from kavach.agents.starting import start
from kavach.agents.stores.rows import NEVER, Change, Entry
from kavach.agents.stores.write_queue import WriteQueue
from kavach.agents.wait import Wait, WaitKind
from kavach.agents.watch import EventRun, Watcher
from kavach.check.built_in import Journaled
from kavach.check.symbols import Agent
from kavach.interp.console import Console
from kavach.interp.effects import Call, Direct
from kavach.interp.errors import Panic
from kavach.interp.machine import Machine, RunOptions
from kavach.interp.tasks.tasks import Task, current
from kavach.interp.values import Value
from kavach.project.launch import Launch
from kavach.syntax.hidden import printable

Commit = list[tuple[int, Change]]  # each change with the number of its agent
Place = tuple[int, int, str]  # of a call: its agent's number, its event, and its key in the journal

_WAITS = "would wait for an operator"
_REPEATS = "would repeat"
_SAFE = "would repeat, which is safe"
_STOPS = "would not recover"
_BUILT_IN_WAITS = "is built in, and would wait for an operator"
_HINTS = {
    _WAITS: "if the other side ignores a second call with the same `agents.call_key()`, mark the method `idempotent`",
    _BUILT_IN_WAITS: "if a second such call would do no harm, make it inside an `idempotent fn` of a capability of your"
    " own. Otherwise the wait is right, since only a person can find out whether it happened",
    _REPEATS: "an agent keeps a journal in a project, or with a `folder` in its `settings`, unless `journal` is off",
}


class Report(NamedTuple):
    """What crashes would do to a test."""

    reasons: list[str]  # why the test fails
    notes: list[str]


class _Started(NamedTuple):
    agent: Agent
    parameters: str
    targets: dict[str, int]  # the durable agents that it sends to


class _NotingWriteQueue(WriteQueue):
    def __init__(self, crashes: Crashes, number: int) -> None:
        self._crashes, self._number = crashes, number

    def write(self, *changes: Change) -> None:
        super().write(*changes)
        with self._crashes.one_commit() as commit:
            commit += [(self._number, change) for change in changes]

    def together(self) -> AbstractContextManager[object]:
        return self._crashes.one_commit()


class Crashes(Watcher):
    """The commits of one test. `prepare` its machine, and once it has passed, ask for the `report`."""

    def __init__(self) -> None:
        self.commits: list[Commit] = []
        self.started: list[_Started] = []
        self._numbers: dict[AgentConfig, int] = {}
        self._open: Commit | None = None
        self._found: dict[tuple[str, str], str] = {}  # by what would happen and to which call: when

    def prepare(self, machine: Machine) -> None:
        context = machine.local(AgentContext)
        context.stand_in_store = self._store
        context.watchers.append(self)

    def _store(self, agent: AgentConfig) -> WriteQueue | None:
        if not (agent.settings.has_folder and agent.settings.journal):
            return None
        known = self._numbers
        others = {name: to.config for name, to in agent.implementations.items() if isinstance(to, Started)}
        targets = {name: known[to] for name, to in others.items() if to in known}
        known[agent] = len(self.started)
        parameters = outcomes.save_fields(agent.declared.params, agent.parameters)
        self.started.append(_Started(agent.declared, parameters, targets))
        return _NotingWriteQueue(self, known[agent])

    @contextmanager
    def one_commit(self) -> Iterator[Commit]:
        if self._open is not None:
            yield self._open
            return
        commit: Commit = []
        self._open = commit
        try:
            yield commit
        finally:
            self._open = None
            if commit:
                self.commits.append(commit)

    def called(self, run: EventRun, finished: FinishedCall) -> None:
        if not run.is_durable and isinstance(finished.result, Outcome) and not finished.call.is_harmless:
            why = f"`{run.agent.name}` keeps no journal, so an event that is sent again starts over"
            self._found.setdefault((_REPEATS, finished.shown.text(200)), why)

    def report(self, launch: Launch, seed: int) -> Report:
        ended = {place: entry for place, entry in _entries(self.commits) if entry.state == "ended"}
        for cut in range(1, len(self.commits) + 1):
            for finding in _Recovery(self.started, self.commits[:cut], ended).run(launch, seed):
                self._found.setdefault(finding, f"after a crash at journal write {cut} of {len(self.commits)}")
        lines = [(what, printable(f"{call} {what}: {when}")) for (what, call), when in self._found.items()]
        hints = [f"hint: {hint}" for what, hint in _HINTS.items() if any(what == each for each, _ in lines)]
        reasons = [line for what, line in lines if what != _SAFE]
        return Report(reasons + hints, [line for what, line in lines if what == _SAFE])


def _entries(commits: list[Commit]) -> list[tuple[Place, Entry]]:
    changes = [each for commit in commits for each in commit]
    return [((number, row.event, row.key), row) for number, row in changes if isinstance(row, Entry)]


class _Recovery(Watcher):
    """The run after one crash, and the handler that stands for the world in it."""

    def __init__(self, started: list[_Started], commits: list[Commit], ended: dict[Place, Entry]) -> None:
        self._started, self._commits, self._ended = started, commits, ended
        self._begun = {place for place, entry in _entries(commits) if entry.state == "started"}
        self._numbers: dict[AgentConfig, int] = {}
        self._calls: dict[Task, tuple[EventRun, Step]] = {}
        self._found: list[tuple[str, str]] = []

    def run(self, launch: Launch, seed: int) -> list[tuple[str, str]]:
        options = RunOptions(seed=seed, virtual_clock=True)
        deployment = launch.project.deployment._replace(temporary=True)
        try:
            launch.run(self._restart, self, options, Console(StringIO(), StringIO()), deployment)
        except Panic as panic:
            self._found.append((_STOPS, f"the test's agents ({panic.message})"))
        return self._found

    def _restart(self, machine: Machine) -> None:
        context = machine.local(AgentContext)
        context.stand_in_store = self._store
        context.watchers.append(self)
        for agent, parameters, targets in self._started:
            given = {name: context.instances[number] for name, number in targets.items()}
            start(agent, outcomes.load_fields(agent.params, parameters), given)
        context.settle()
        for number, instance in enumerate(context.instances):
            cut_off = [r for r in instance.waiting() if r.until != NEVER and (number, r.event, r.key) in self._begun]
            declared = {each.name for each in self._started[number].agent.needs}
            for request in [r for r in cut_off if r.asks_to_repeat]:
                is_declared = request.name.partition(".")[0] in declared
                self._found.append((_WAITS if is_declared else _BUILT_IN_WAITS, request.call))

    def _store(self, agent: AgentConfig) -> WriteQueue:
        self._numbers[agent] = number = len(self._numbers)
        writes = WriteQueue()
        writes.write(*[change for commit in self._commits for owner, change in commit if owner == number])
        return writes

    def calling(self, run: EventRun, step: Step) -> None:
        self._calls[current()] = run, step

    def ended(self, run: EventRun, ending: Ending, now: int) -> None:
        if ending.is_kept and ending.panic is None:
            self._found.append((_STOPS, f"{run.row.shown} ({ending.reason})"))

    def perform(self, call: Call) -> Value:
        run, step = self._calls.get(current(), (None, None))
        reaches_out = call.traits.needs_permission and call.traits.journaled is Journaled.CALL
        if run is None or step is None or step.call is not call or step.joins or not reaches_out:
            return Direct().perform(call)
        place = self._numbers[run.agent], step.entry.event, step.entry.key
        is_effect = call.meter or not call.is_harmless or (call.function and call.function.idempotent)
        if place in self._begun and is_effect:
            self._found.append((_SAFE, call.name) if call.is_harmless else (_REPEATS, step.shown.text(200)))
        known = self._ended.get(place)
        if known is not None and known.outcome is not None and known.digest == step.entry.digest:
            return outcomes.load(known.outcome, call.result, call.error, call.meter).result()
        step.rest(Wait(WaitKind.SERVICE))  # the test never saw this call end, so the event can be followed no further
        return current().suspend()
