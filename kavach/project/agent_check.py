"""Checks each agent's `model` and `settings` before anything runs, by working them out, as they are pure."""

from collections.abc import Callable
from io import StringIO

from kavach.agents.settings import problem, written_settings
from kavach.ai.validation import model_problem
from kavach.check.tree import Body, Program, Rules
from kavach.interp.console import Console
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import Machine
from kavach.interp.tasks.tasks import current
from kavach.interp.values import Value
from kavach.natives.registry import StandardLibrary
from kavach.syntax.diagnostic import Diagnostic, Note

TIME_LIMIT_MS = 2_000


def check_agents(program: Program) -> list[Diagnostic]:
    """Also fills in each agent's `Rules.written`."""
    machine = Machine(program, StandardLibrary(), console=Console(StringIO(), StringIO()))
    found = []
    for agent, rules in program.rules.items():

        def keep(settings: Value, rules: Rules = rules) -> str | None:
            rules.written = written_settings(settings)
            return problem(rules.written)

        for word, body, judge in (
            ("model", program.models.get(agent), model_problem),
            ("settings", rules.settings, keep),
        ):
            if body is not None:
                found.append(_check(machine, f"the `{word}` of agent `{agent.name}`", body, judge))
        if agent.states and rules.written.get("state", True):  # it is to remember, also outside a project
            rules.written = {"state": True, "journal": True} | rules.written
    return [diagnostic for diagnostic in found if diagnostic]


def _check(machine: Machine, subject: str, body: Body, judge: Callable[[Value], str | None]) -> Diagnostic | None:
    span = body.value.span

    def work() -> str | None:
        current().set_deadline(TIME_LIMIT_MS)
        return judge(machine.evaluate(body))

    try:
        try:
            wrong = machine.run(work)
        except Failure:  # the time may have gone to a pause of the whole process, and not to this expression
            wrong = machine.run(work)
    except Panic as panic:
        notes = tuple(Note("it panics here", site.span) for site in panic.sites[:1])
        return Diagnostic(f"{subject} panics: {panic.message}", span, notes)
    except Failure:  # pure code cannot fail, so this is the deadline
        message = f"{subject} takes more than {TIME_LIMIT_MS:,} ms to work out"
        return Diagnostic(message, span, hint=Note("look for a loop that never ends"))
    return Diagnostic(f"{subject} cannot be used: {wrong}", span) if wrong else None
