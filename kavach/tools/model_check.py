"""Works out each agent's `model`, which is pure, so that a bad one is found before anything runs."""

from io import StringIO

from kavach.ai.validation import model_problem
from kavach.check.tree import Body, Program
from kavach.interp.console import Console
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import Machine
from kavach.interp.tasks import current
from kavach.natives.registry import StandardLibrary
from kavach.syntax.diagnostic import Diagnostic, Note

TIME_LIMIT_MS = 2_000


def check_models(program: Program) -> list[Diagnostic]:
    machine = Machine(program, StandardLibrary(), console=Console(StringIO(), StringIO()))
    found = [_check(machine, agent.name, body) for agent, body in program.models.items()]
    return [diagnostic for diagnostic in found if diagnostic]


def _check(machine: Machine, agent: str, body: Body) -> Diagnostic | None:
    subject, span = f"the `model` of agent `{agent}`", body.value.span

    def work() -> str | None:
        current().set_deadline(TIME_LIMIT_MS)
        return model_problem(machine.evaluate(body))

    try:
        wrong = machine.run(work)
    except Panic as panic:
        notes = tuple(Note("it panics here", site.span) for site in panic.sites[:1])
        return Diagnostic(f"{subject} panics: {panic.message}", span, notes)
    except Failure:  # pure code cannot fail, so this is the deadline
        message = f"{subject} takes more than {TIME_LIMIT_MS:,} ms to work out"
        return Diagnostic(message, span, hint=Note("look for a loop that never ends"))
    return Diagnostic(f"{subject} cannot be used: {wrong}", span) if wrong else None
