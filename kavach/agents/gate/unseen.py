"""Effects that succeeded inside a tool or a model's run that then failed, or a task that was no longer waited for.

Whoever tries that again does not know of them. So an equal call is no new one: it gets the first one's result, or if it
is idempotent runs again with the same key. A model that is given the failed run's prompt again may well choose other
arguments for the same thing, so such a call waits for an operator.
"""

from collections import deque
from collections.abc import Mapping

from kavach.agents.gate.cases import Cases
from kavach.agents.journal import echoes
from kavach.agents.journal.journal import Journal
from kavach.agents.journal.outcomes import Outcome
from kavach.agents.journal.step import Step
from kavach.agents.masking import Masks
from kavach.agents.stores.cases import changing, filed
from kavach.agents.stores.rows import FILED, CaseState, Entry
from kavach.agents.stores.storage import AgentStorage
from kavach.agents.wait import Wait, WaitKind
from kavach.interp.tasks.tasks import Line, Task, current
from kavach.interp.values import Record
from kavach.named_tuple import NamedTuple

_MOST_KEPT = 256


class _Effect(NamedTuple):
    step: int  # how many its event had made by then
    tasks: list[Task]  # that made it, and those above that one
    entry: Entry
    outcome: Outcome
    is_idempotent: bool

    @property
    def shown(self) -> str:
        """Only a send to another agent can have failed."""
        return f"whatever {self.entry.shown} did before it failed" if self.outcome.problem else self.entry.shown


class Unseen:
    """The latest effects of an event's tasks and tools. A replay notes the same ones."""

    def __init__(self, journal: Journal, cases: Cases, storage: AgentStorage, masks: Masks) -> None:
        self._journal, self._cases, self._storage, self._masks = journal, cases, storage, masks
        self._effects: deque[_Effect] = deque(maxlen=_MOST_KEPT)
        self._filed: dict[str, str] = {}  # the ids of their cases, by their entries' keys
        self._failed: dict[str, list[str]] = {}  # the cases of runs that failed, by their prompts
        self._retried: list[str] = []  # those whose prompt has been given again, until the next call
        self._overdue: list[Task] = []
        self._line = Line()  # the calls that wait for an equal one of an overdue task

    def note(self, number: int, step: Step, outcome: Outcome) -> None:
        """For a call whose task has had its result, or a send whose event failed and may have had effects."""
        call, value = step.call, outcome.value
        is_rejected = call.capability == "Net" and isinstance(value, Record) and value.get("status") >= 400
        # Doing these again is how a file is put right, or how a command or a server's tool is asked for news.
        is_meant_again = call.capability in ("Process", "Mcp") or (call.is_on_files and call.method != "append_text")
        if not (is_rejected or is_meant_again):
            self._effects.append(_Effect(number, step.caller.lineage(), step.entry, outcome, call.is_harmless))

    def after_failure(self, task: Task, since: int, prompt: str | None) -> list[str]:
        """For a tool, or the run of a `prompt`, in this task from that step on. Gives the calls that it had made."""
        made = [effect for effect in self._effects if effect.step > since and task in effect.tasks]
        self._file(made, repeats_idempotent=True)
        if made and prompt is not None:
            self._failed.setdefault(prompt, []).extend(self._filed[effect.entry.key] for effect in made)
        return [effect.shown for effect in made]

    def before_run(self, prompt: str) -> None:
        self._retried += self._failed.pop(prompt, ())

    def time_out(self, waiter: Task) -> None:
        """This task's wait has run out. If it was for another task, that one goes on."""
        self._overdue += [awaited for awaited in [waiter.awaited] if awaited and awaited not in self._overdue]

    def before(self, step: Step, others: Mapping[str, Step]) -> None:
        """Makes the cases agree with what this call's caller does not know."""
        if self._retried:
            self._hold_retried()
        if self._overdue:
            self._wait_for_overdue(step, others)

    def _hold_retried(self) -> None:
        retried = list(self._retried)  # they stay listed meanwhile, so that no other call can overtake this
        for case in filter(None, map(self._cases.get, retried)):
            if case.state in (CaseState.APPROVED, CaseState.PASSED) and case.result and not case.answer:
                self._cases.change(changing(case, case._replace(state=CaseState.HAPPENED)))
        self._retried = [id for id in self._retried if id not in retried]

    def _wait_for_overdue(self, step: Step, others: Mapping[str, Step]) -> None:
        """Waits for the equal calls of overdue tasks, and files those that have succeeded."""
        mine = step.caller.lineage()

        def is_repeated(entry: Entry, tasks: list[Task]) -> bool:
            is_equal = (entry.name, entry.same) == (
                step.entry.name,
                step.entry.same,
            ) and entry.number < step.entry.number
            return is_equal and any(task in tasks and task not in mine and not task.is_read for task in self._overdue)

        while any(is_repeated(other.entry, other.caller.lineage()) for other in others.values()):
            step.is_held = True
            step.rest(Wait(WaitKind.EVENT))
            current().suspend(self._line)
            step.rest(None)
            step.is_held = False
        unfiled = [
            effect for effect in self._effects if effect.entry.key not in self._filed and not effect.outcome.problem
        ]
        self._file([effect for effect in unfiled if is_repeated(effect.entry, effect.tasks)][:1], False)

    def step_closed(self) -> None:
        for task in list(self._line):
            task.wake()

    def _file(self, effects: list[_Effect], repeats_idempotent: bool) -> None:
        for effect in [effect for effect in effects if effect.entry.key not in self._filed]:
            if effect.entry.doubt == FILED:  # by an earlier run
                self._filed[effect.entry.key] = effect.entry.case_id
                continue
            entry, case = filed(self._journal.row, effect.entry, None, self._storage.now())
            self._filed[entry.key] = case.id
            state = CaseState.APPROVED if effect.is_idempotent and repeats_idempotent else CaseState.PASSED
            with self._storage.together():
                self._cases.put(case._replace(state=state, result=echoes.for_case(effect.outcome, self._masks)))
                self._journal.put(entry)
