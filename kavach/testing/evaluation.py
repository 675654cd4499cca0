"""Runs an `eval` against a model, and scores it.

A round runs every case once, on a new machine with a real clock. Each case has a task and fakes of its own.
"""

from collections.abc import Sequence
from decimal import Decimal
from math import ceil
from time import monotonic
from typing import NamedTuple

from kavach.agents.context import AgentContext, Supplied
from kavach.agents.masking import ErrorMasks
from kavach.ai.judging import VERDICT
from kavach.ai.messages import Fault, Request
from kavach.ai.spending import Spending
from kavach.check.built_in import SMTP, SQL_READ, SQL_WRITE
from kavach.check.tree import Eval
from kavach.interp.console import Console
from kavach.interp.effects import Call, Direct, Handler
from kavach.interp.errors import AssertionFailed, Exit, Failure, Interrupted, Panic
from kavach.interp.machine import Machine, RunOptions, current_machine
from kavach.interp.printing import show, show_plainly
from kavach.interp.running import current
from kavach.interp.values import Record, Value
from kavach.natives.http_fake import Faked
from kavach.natives.mail.fake import FakedMail, FakeMail
from kavach.natives.tasks import parallel_map
from kavach.natives.term_bars import Screen
from kavach.project.launch import Launch
from kavach.project.problems import BadInput

_BAD_SETUP = (401, 403, 404)
MOST_CASES = 100_000


class Run(NamedTuple):
    """The result of one case in one round. Both are counted from 1."""

    round: int
    number: int
    case: str
    seconds: float
    reasons: Sequence[str]  # why it failed


class Score:
    """The results of one eval on one model, with what they cost."""

    def __init__(self, evaluation: Eval, model: str | None) -> None:
        self.evaluation = evaluation
        self.model = model
        self.asked: dict[str, None] = {}  # the names of the models that got requests, other than as judges
        self.runs: list[Run] = []
        self.reasks = 0
        self.spending = Spending()
        self.judging = Spending()

    @property
    def failures(self) -> list[Run]:
        return [run for run in self.runs if run.reasons]

    @property
    def passed(self) -> int:
        return len(self.runs) - len(self.failures)

    def reaches(self, share: Decimal) -> bool:
        return self.passed >= share * len(self.runs)

    def percentile(self, percent: int) -> float:
        """The least time within which that share of the runs ended."""
        return sorted([run.seconds for run in self.runs])[ceil(len(self.runs) * percent / 100) - 1]


class _Tally:
    """Counts model requests, and stops all else that would leave the machine."""

    def __init__(self, parent: Handler, score: Score) -> None:
        self._parent = parent
        self._score = score
        self.stopped: Failure | Panic | None = None  # what says nothing of the model, so that no score is given
        self.key_hint = ""  # for a missing key. The error's own hint offers a dry run, which an eval does not have

    def perform(self, call: Call) -> Value:
        if call.capability in ("Net", "Mcp") and not getattr(call.detail, "is_local", False):
            advice = "give the eval `with Net = http.Fake(request => …)`, or a local MCP server"
            self.stopped = AssertionFailed(f"nothing fakes this call of `{call.name}`", hint=advice)
            raise self.stopped
        if call.capability == SMTP and not call.is_declared:
            self.stopped = AssertionFailed("nothing fakes this mail", hint="give the eval `with Smtp = mail.Fake()`")
            raise self.stopped
        if call.capability in (SQL_READ, SQL_WRITE) and not getattr(call.detail, "is_local", False):
            self.stopped = AssertionFailed("nothing fakes this database", hint="give the eval `with Sql = sql.Fake(…)`")
            raise self.stopped
        if call.meter is None:
            return self._parent.perform(call)
        score, request = self._score, call.detail
        is_judge = isinstance(request, Request) and request.answer.definition.qualified == VERDICT
        try:
            outcome = self._parent.perform(call)
        except Failure as failure:
            if isinstance(failure.value, Record) and failure.value.variant.name == "NoKey":
                self.stopped, variable = failure, current().scheduler.hide(failure.value[0])
                self.key_hint = f"set {variable} in the environment or in a `.env` file beside `kavach.toml`"
            raise
        if isinstance(outcome, Fault) and outcome.status in _BAD_SETUP:
            why = f"the provider answered {outcome.status}: {current_machine().local(ErrorMasks).hide(outcome.message)}"
            self.stopped = Panic(why, hint="check the model's name, address and key")
        (score.judging if is_judge else score.spending).add(call.meter, outcome)
        if isinstance(request, Request) and not is_judge:
            score.asked[request.model.name] = None
            score.reasks += request.is_reask
        return outcome


def score_eval(launch: Launch, evaluation: Eval, model: str | None, rounds: int, jobs: int, console: Console) -> Score:
    """Raises `BadInput` if the eval cannot be run."""
    score = Score(evaluation, model)
    for number in range(1, rounds + 1):
        label = f"{evaluation.name}{f', {model}' if model else ''}{f', round {number}' if rounds > 1 else ''}"
        round = _Round(score, number, label, jobs)
        options = RunOptions(seed=0, model_override=model, keeps_judge=True)
        try:
            failed = launch.run(
                round.work, round.tally, options, console, launch.project.deployment._replace(temporary=True)
            )
        except Panic as panic:
            raise _unusable(evaluation, panic.message, panic.hint or "; ".join(panic.notes) or None) from None
        except Exit as exit:
            if isinstance(exit, Interrupted) or console.lost:
                raise
            raise _unusable(evaluation, f"it ended the program with `cli.exit({exit.code})`") from None
        if failed is not None:
            raise _unusable(evaluation, failed.message, round.tally.key_hint or failed.hint)
    return score


def _unusable(evaluation: Eval, why: str, hint: str | None = None) -> BadInput:
    span = evaluation.span
    return BadInput(f'eval "{evaluation.name}" has no score: {why}', span.source.path, span.line, hint)


class _Round:
    def __init__(self, score: Score, number: int, label: str, jobs: int) -> None:
        self._score = score
        self._evaluation = score.evaluation
        self._number = number
        self._label = label
        self._jobs = jobs
        self.tally = _Tally(Supplied(Direct()), score)

    def work(self, machine: Machine) -> None:
        context = machine.local(AgentContext)
        for name, body in self._evaluation.implementations:
            if name == "Net":
                current().handler = context.outside = Faked(context.outside, machine.evaluate(body))
            elif isinstance(value := machine.evaluate(body), FakeMail):
                current().handler = context.outside = FakedMail(context.outside, value)
            else:
                context.supplied[name] = value
        cases = machine.evaluate(self._evaluation.cases)
        if not cases or cases[MOST_CASES:]:
            raise Panic(f"it has more than the limit of {MOST_CASES:,} cases" if cases else "it has no cases")
        screen = machine.local(Screen)
        bar = screen.start(len(cases), self._label)

        def one(numbered: tuple[int, Value]) -> Run:
            run = self._run(machine, *numbered)
            if self.tally.stopped is not None:
                raise self.tally.stopped
            screen.advance(bar, 1)
            return run

        self._score.runs += parallel_map(list(enumerate(cases, 1)), one, self._jobs)

    def _run(self, machine: Machine, number: int, case: Value) -> Run:
        context, task, started = machine.local(AgentContext), current(), monotonic()
        own = context.supplied_below[task] = {}
        reasons: list[str] = []
        try:
            for name, body in self._evaluation.implementations:
                if name != "Net":
                    own[name] = machine.evaluate(body)
            machine.evaluate(self._evaluation.body, case)
            if task.failed_assertion is not None:
                raise task.failed_assertion
        except Failure as failure:
            reasons = [f"error: {show(failure.error)}"]
        except AssertionFailed as failed:
            reasons = failed.lines(callers=False, label="")
        except Panic as panic:
            reasons = panic.lines(callers=False)
        finally:
            del context.supplied_below[task]
        seconds, hide = monotonic() - started, machine.local(ErrorMasks).hide
        return Run(self._number, number, show_plainly(case, hide) if reasons else "", seconds, list(map(hide, reasons)))
